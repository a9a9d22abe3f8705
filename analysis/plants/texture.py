"""Texture inside polygons: how much a value differs from its surroundings, at four sizes."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from ..imagery.indices import Planes
from ..imagery.reader import BLOCK_PIXELS, Pixels, grid, grown, slices_within
from .pixels import Group, pixel_runs
from .recipe import TEXTURES

_REACHES = [int(name.removeprefix("grain")) for name in TEXTURES]


@dataclass(frozen=True)
class Texturing:
    """Maps a group of polygons to each name's grain at 1, 2, 4 and 8 pixels.

    Grain is the mean absolute difference between two box averages: over that reach, and over the
    next smaller one. Lesions and wilted leaves change it where they barely move the mean.
    """

    names: list[str]

    @property
    def columns(self) -> list[str]:
        return [f"{name}_{kind}" for name in self.names for kind in TEXTURES]

    def __call__(self, group: Group) -> NDArray[np.float64]:
        sums = np.zeros((len(group.rows), len(self.columns)))
        counts = np.zeros_like(sums)
        for window in grid(group.window, *group.image.window_shape(2 * BLOCK_PIXELS)):
            runs = pixel_runs(group.shapes, window)
            sizes, positions = runs.counts(len(group.rows)), runs.positions()
            if not len(positions):
                continue
            starts = (np.cumsum(sizes) - sizes)[sizes > 0]
            wider = grown(window, _REACHES[-1])
            planes = Planes.of(group.image, group.image.read(wider))
            for first, name in enumerate(self.names):
                for column, grain in enumerate(_grains(planes[name]), first * len(TEXTURES)):
                    values = grain[slices_within(window, wider)].ravel().take(positions)
                    known = np.isfinite(values)
                    sums[sizes > 0, column] += np.add.reduceat(
                        np.where(known, values, 0), starts, dtype=float
                    )
                    counts[sizes > 0, column] += np.add.reduceat(known, starts, dtype=np.intp)
        return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def _grains(plane: Pixels) -> list[Pixels]:
    known = np.isfinite(plane)
    filled, weight = np.where(known, plane, np.float32(0)), known.astype(np.float32)
    averages = [plane]
    with np.errstate(all="ignore"):
        for reach in _REACHES:
            box = (2 * reach + 1,) * 2
            averages.append(np.where(known, cv2.blur(filled, box) / cv2.blur(weight, box), np.nan))
        return [np.abs(finer - coarser) for finer, coarser in pairwise(averages)]
