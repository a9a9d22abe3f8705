"""Overlapping tiles over a resampled image, and joining what is found in them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.windows import Window, subdivide

from ..arrays import Flags, Floats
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
        padded = _padded(self.view.whole, self.stride)
        return overlap(grown(_padded(core, self.stride), self.margin), padded)


def _padded(window: Window, stride: int) -> Window:
    left, top, width, height = window.flatten()
    return Window(left, top, _multiple(width, stride), _multiple(height, stride))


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
    height = _multiple(whole.height / math.ceil(whole.height / tile), stride)
    width = _multiple(whole.width / math.ceil(whole.width / tile), stride)
    if view.source.striped:
        values = len(view.source.bands) * (height + 2 * margin) * width
        batch = max(batch, _MOST_STRIP_VALUES // values)
    if area is not None:
        sides = [width, height] * 2
        in_tiles = covering(np.divide(bounds_of(grown(area, margin)), sides).tolist())
        in_pixels = Window(*np.multiply(in_tiles.flatten(), sides).tolist())
        whole = overlap(in_pixels, whole)
    windows = subdivide(whole, height, batch * width) if whole else []
    return [Strip(view, w, tile_width=width, margin=margin, stride=stride) for w in windows]


def strips_at_once(some: list[Strip], working_bytes: int) -> int:
    """How many strips fit in memory, given what the work on one tile takes."""
    sizes = (len(s.view.source.bands) * s.window.width * s.window.height for s in some)
    return max(2, _MEMORY // (5 * max(sizes, default=0) + working_bytes))


def depth_in(core: Window, whole: Window, centres: Floats) -> Floats:
    """How far points lie inside a core from its nearest seam; negative outside it."""
    left, top, right, bottom = bounds_of(core)
    # The image's own edges are no seams.
    low = [left or -np.inf, top or -np.inf]
    high = [right if right < whole.width else np.inf, bottom if bottom < whole.height else np.inf]
    return np.asarray(np.minimum(centres - low, high - centres).min(axis=1))


def without_doubles(boxes: Boxes, scores: Floats, near_seam: Flags, most_overlap: float) -> Flags:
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
