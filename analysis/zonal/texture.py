"""Texture inside polygons: how much a value differs from its surroundings, at four sizes."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import subdivide

from ..geometry.boxes import without_corners
from ..geometry.shapes import Numbers, transformed
from ..imagery.indices import Planes
from ..imagery.reader import BLOCK_PIXELS, Pixels, covering, grown
from ..imagery.resampled import Resampled
from .pixels import Group, counted_up, pixel_runs
from .recipe import TEXTURES

_REACHES = [int(name.removeprefix("grain")) for name in TEXTURES]


@dataclass(frozen=True)
class Texturing:
    """Maps a group of polygons to each name's grain at 1, 2, 4 and 8 pixels of `pixel_size`.

    Grain is the mean absolute difference between two box averages: over that reach, and over the
    next smaller one. Lesions and wilted leaves change it where they barely move the mean.
    """

    names: list[str]
    pixel_size: float
    trim_corners: bool

    @property
    def columns(self) -> list[str]:
        """The names of a row's values, such as ndvi_grain4."""
        return [f"{name}_{kind}" for name in self.names for kind in TEXTURES]

    def __call__(self, group: Group) -> NDArray[np.float64]:
        view = Resampled.at(group.image, self.pixel_size)
        shapes = transformed(group.shapes, view.zoom)
        shapes = without_corners(shapes) if self.trim_corners else shapes
        limits = [view.whole.width, view.whole.height] * 2
        area = covering(np.clip(shapely.total_bounds(shapes), 0, limits))
        margin = _REACHES[-1]
        sums = np.zeros((len(shapes), len(self.columns)))
        counts = np.zeros_like(sums)
        for window in subdivide(area, *group.image.window_shape(2 * BLOCK_PIXELS)):
            runs = pixel_runs(shapes, window)
            sizes = runs.counts(len(shapes))
            if not sizes.any():
                continue
            wider = grown(window, margin)
            row, column = np.divmod(runs.start, window.width)
            places = counted_up((row + margin) * wider.width + column + margin, runs.length)
            planes = Planes.of(group.image, view.read(wider))
            grains = np.abs(
                [grain for name in self.names for grain in _grains(planes[name], places)]
            )
            known = np.isfinite(grains)
            starts = (np.cumsum(sizes) - sizes)[sizes > 0]
            grains[~known] = 0
            sums[sizes > 0] += np.add.reduceat(grains, starts, axis=1).T
            counts[sizes > 0] += np.add.reduceat(known, starts, axis=1, dtype=np.int32).T
        return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def _grains(plane: Pixels, places: Numbers) -> list[Pixels]:
    """Differences between successive averages, at these places of the flattened plane."""
    known = np.isfinite(plane)
    boxes = [(2 * reach + 1,) * 2 for reach in _REACHES]
    own = plane.take(places)
    averages: list[Any]
    if known.all():
        averages = [cv2.blur(plane, box).take(places) for box in boxes]
    else:
        filled = np.where(known, plane, np.float32(0))
        weight = known.astype(np.float32)
        missing = np.where(np.isfinite(own), np.float32(0), np.float32(np.nan))
        averages = [
            cv2.blur(filled, box).take(places) / (cv2.blur(weight, box).take(places) + missing)
            for box in boxes
        ]
    return [finer - coarser for finer, coarser in pairwise([own, *averages])]
