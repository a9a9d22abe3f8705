"""Aligning all of a cube's bands to one of them."""

from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import shapely
from rasterio.transform import Affine
from rasterio.windows import Window
from threadpoolctl import threadpool_limits

from ..blocks import map_blocks
from ..errors import PhytoscopeError
from ..imagery.opening import band_by_band
from ..imagery.products import inside, warp_plan, write_stack
from ..imagery.reader import BLOCK_PIXELS, Imagery, Pixels, bounds_of, grid, grown
from ..imagery.resampled import Resampled
from ..imagery.writer import created_like, windows_like, write_stored
from ..plants.geometry import transformed
from .registration import Fit, Template, pyramid

_MOST_KEYS, _KEYS_USED, _LARGEST_SIDE, _BANDS_AT_ONCE = 20, 6, 2048, 4
_HALF = Affine.translation(0.5, 0.5)


@dataclass(frozen=True)
class Alignment:
    template: int
    warps: list[Affine]  # from a place in the template to the same place in each band
    table: pd.DataFrame


def quick_to_read_by_band(cube: Imagery, scratch: Path) -> Imagery:
    """The cube, or a copy of it if reading one band would mean reading them all."""
    if not cube.is_cube or band_by_band(cube):
        return cube
    write_stack(cube, scratch)
    bands = tuple(replace(band, path=scratch, index=n) for n, band in enumerate(cube.bands, 1))
    file = replace(
        cube.files[0],
        path=scratch,
        indexes=tuple(range(1, len(bands) + 1)),
        alpha=None,
        masked=False,
    )
    return replace(cube, bands=bands, files=(file,))


def _alone(cube: Imagery, name: str) -> Imagery:
    """One band with its own nodata, which has drifted with it."""
    return replace(cube, is_cube=True).select([name], "This")


def band_number(cube: Imagery, asked: str) -> int:
    """The place among the cube's bands of the one with this number in the file, or this name."""
    numbers = (
        [band.index for band in cube.bands]
        if len(cube.files) == 1
        else range(1, len(cube.bands) + 1)
    )
    if asked.isdigit() and int(asked) in numbers:
        return numbers.index(int(asked))
    (found,) = cube.select([asked.lower().replace(" ", "")], "TEMPLATE").bands
    return [(band.path, band.index) for band in cube.bands].index((found.path, found.index))


def clearest_band(cube: Imagery) -> int:
    """The band whose edges stand out most from its noise."""
    side = 256
    values = cube.read(
        Window(
            max(0, cube.width - side) // 2,
            max(0, cube.height - side // 2) // 2,
            min(side, cube.width),
            min(side // 2, cube.height),
        )
    )
    edges, noise = values[:, :, 4:] - values[:, :, :-4], np.diff(values, 2, axis=2)
    ratio = np.nansum(edges**2, axis=(1, 2)) / (np.nansum(noise**2, axis=(1, 2)) + 1e-30)
    return int(ratio.argmax())


def align(cube: Imagery, template: int) -> Alignment:
    """Align a few key bands one by one, outwards from the template; then all others at once."""
    if min(cube.width, cube.height) < 24 or len(cube.bands) < 2:
        raise PhytoscopeError(
            f"{cube.name} is too small to align: it takes two bands and 24 pixels a side."
        )
    shrink = Fraction(1, -(-max(cube.width, cube.height) // _LARGEST_SIDE))

    def levels(band: int) -> list[Pixels]:
        view = Resampled(_alone(cube, cube.band_names[band]), shrink, shrink)
        return pyramid(view.read(view.whole)[0])

    def nearest_keys(band: int) -> list[int]:
        by_distance = np.argsort(np.abs(np.subtract(keys, band)), kind="stable")
        return list(dict.fromkeys([*by_distance[:_KEYS_USED].tolist(), 0]))

    # A camera's few bands are far apart in wavelength, and there is time to look at more pixels.
    reference = Template(levels(template), 24_000 if cube.is_cube else 250_000)
    keys, count = [template], len(cube.bands)
    fits = {template: Fit(np.eye(3), 1.0, True)}
    spaced = np.unique(np.linspace(0, count - 1, _MOST_KEYS).round().astype(int))
    with threadpool_limits(1):
        for band in sorted(set(spaced.tolist()) - {template}, key=lambda n: abs(n - template)):
            planes = levels(band)
            if (fit := reference.fit(planes, nearest_keys(band), thorough=True)).converged:
                reference.add(planes, fit.warp)
                keys.append(band)
                fits[band] = fit
        rest = [band for band in range(count) if band not in fits]
        fits |= zip(
            rest,
            map_blocks(lambda n: reference.fit(levels(n), nearest_keys(n), not cube.is_cube), rest),
            strict=True,
        )
    return _assembled(
        cube, template, [fits[band] for band in range(count)], Affine.scale(float(shrink))
    )


def _assembled(cube: Imagery, template: int, fits: list[Fit], zoom: Affine) -> Alignment:
    good = np.flatnonzero([fit.converged for fit in fits])
    if len(good) < 2:
        raise PhytoscopeError(
            f"No band of {cube.name} could be aligned to {cube.band_names[template]}. Choose "
            "another TEMPLATE."
        )
    # A cube drifts smoothly, so a band that failed lies between its neighbours. A camera's do not.
    terms = np.array([fit.warp[:2].ravel() for fit in fits])
    for band in np.setdiff1d(range(len(fits)), good):
        terms[band] = (
            [np.interp(band, good, t) for t in terms[good].T] if cube.is_cube else terms[template]
        )
    warps = [~zoom * _HALF * Affine(*one) * ~_HALF * zoom for one in terms]
    middle = np.array([cube.width, cube.height]) / 2
    shifts = np.array([warp * middle for warp in warps]) - middle
    table = pd.DataFrame(
        {
            "band": cube.band_names,
            "shift_x": shifts[:, 0],
            "shift_y": shifts[:, 1],
            "rotation": [np.degrees(np.arctan2(w.d - w.b, w.a + w.e)) for w in warps],
            "correlation": [fit.correlation for fit in fits],
            "converged": [int(fit.converged) for fit in fits],
        }
    )
    table[list("abcdef")] = [warp[:6] for warp in warps]
    return Alignment(template, warps, table)


@dataclass(frozen=True)
class _Warping:
    cube: Imagery
    warps: list[Affine]
    common: Any  # the ground that every band saw

    def __call__(self, task: tuple[int, Window]) -> Pixels:
        first, window = task
        names, kept = (
            self.cube.band_names[first : first + _BANDS_AT_ONCE],
            inside(self.common, window),
        )
        result = np.full((len(names), *kept.shape), np.nan, np.float32)
        for out, name, warp in zip(result, names, self.warps[first:], strict=False):
            if kept.any():
                source, matrix = warp_plan(warp, window, grown(self.cube.whole, 2))
                plane = _alone(self.cube, name).read_stored(source)[0]
                np.copyto(out, cv2.warpAffine(plane, matrix, kept.shape[::-1]), where=kept)
        return result


def write_aligned(cube: Imagery, alignment: Alignment, path: Path) -> None:
    frame = shapely.box(*bounds_of(grown(cube.whole, -1)))
    common = shapely.intersection_all([transformed(frame, ~warp) for warp in alignment.warps])
    step = windows_like(cube, cube.whole)[0].height
    windows = grid(cube.whole, step * max(1, BLOCK_PIXELS // (step * cube.width)), cube.width)
    tasks = [
        (first, window) for first in range(0, len(cube.bands), _BANDS_AT_ONCE) for window in windows
    ]
    with created_like(path, cube, cube.whole, cube.transform) as dataset:
        blocks = map_blocks(_Warping(cube, alignment.warps, common), tasks, most_at_once=4)
        for values, (first, window) in zip(blocks, tasks, strict=True):
            write_stored(dataset, values, window, first + 1)
