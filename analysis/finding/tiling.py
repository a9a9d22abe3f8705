"""Overlapping tiles over a resampled image, and joining what is found in them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window, subdivide

from ..geometry.boxes import Boxes
from ..geometry.matching import overlapping
from ..imagery.reader import Pixels, bounds_of, covering, grown, overlap, slices_within
from ..imagery.resampled import Resampled

_MOST_STRIP_VALUES = 40_000_000
_MEMORY = 800 * 2**20


@dataclass(frozen=True)
class Strip:
    """Tiles that are read together: one from a tiled file, or a row of them from a striped one."""

    view: Resampled
    window: Window
    tile_width: int
    margin: int
    stride: int

    def tiles(self) -> Iterator[tuple[Window, Window, Pixels]]:
        """Each tile that has data: its core, the core with its margin, and the pixels of that."""
        around = self._with_margin(self.window)
        values = self.view.read(around)
        for core in subdivide(self.window, self.window.height, self.tile_width):
            if not np.isnan(values[0][slices_within(core, around)]).all():
                tile = self._with_margin(core)
                pixels = values[:, *slices_within(tile, around)]
                yield core, tile, pixels if tile == around else pixels.copy()

    def _with_margin(self, core: Window) -> Window:
        """Networks take multiples of their stride, so the image's far edges are padded to one."""
        whole = self.view.whole
        padded = Window(0, 0, *(_multiple(n, self.stride) for n in (whole.width, whole.height)))
        wider = Window(
            core.col_off,
            core.row_off,
            *(_multiple(n, self.stride) for n in (core.width, core.height)),
        )
        return overlap(grown(wider, self.margin), padded)


def _multiple(length: float, stride: int) -> int:
    return stride * math.ceil(length / stride)


def strips(
    view: Resampled,
    tile: int,
    margin: int,
    area: Window | None = None,
    batch: int = 1,
    stride: int = 16,
) -> list[Strip]:
    """Tiles of about equal size, at most `tile` wide, in strips of at least `batch`.

    With `area`, only the tiles around it; they lie where they would without it.
    """
    whole = view.whole
    height, width = (
        _multiple(n / math.ceil(n / tile), stride) for n in (whole.height, whole.width)
    )
    if view.source.striped:
        values = len(view.source.bands) * (height + 2 * margin) * width
        batch = max(batch, _MOST_STRIP_VALUES // values)
    if area is not None:
        tiles = covering(np.divide(bounds_of(grown(area, margin)), [width, height] * 2).tolist())
        whole = overlap(Window(*np.multiply(tiles.flatten(), [width, height] * 2).tolist()), whole)
    return (
        [Strip(view, w, width, margin, stride) for w in subdivide(whole, height, batch * width)]
        if whole
        else []
    )


def strips_at_once(some: list[Strip], working_bytes: int) -> int:
    """How many strips fit in memory, given what the work on one tile takes."""
    pixels = (
        max(len(s.view.source.bands) * s.window.width * s.window.height for s in some)
        if some
        else 0
    )
    return max(2, _MEMORY // (5 * pixels + working_bytes))


def depth_in(core: Window, whole: Window, centres: NDArray[Any]) -> NDArray[Any]:
    """How far points lie inside a core from its nearest seam; negative outside it."""
    left, top, width, height = core.flatten()
    # The image's own edges are no seams.
    low = [left or -np.inf, top or -np.inf]
    high = [
        end if end < last else np.inf
        for end, last in ((left + width, whole.width), (top + height, whole.height))
    ]
    return np.asarray(np.minimum(centres - low, high - centres).min(axis=1))


def without_doubles(
    boxes: Boxes, scores: NDArray[Any], near_seam: NDArray[np.bool_], most_overlap: float
) -> NDArray[np.bool_]:
    """Which boxes stay when, near seams, the best of any that overlap too much wins."""
    rows = np.flatnonzero(near_seam)
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    shapes = shapely.box(*boxes[rows].T)
    pairs = overlapping(shapes, shapes, most_overlap)
    pairs = pairs.where(pairs.found < pairs.reference)
    kept = np.ones(len(boxes), bool)
    for better, worse in zip(rows[pairs.found], rows[pairs.reference], strict=True):
        if kept[better]:
            kept[worse] = False
    return kept
