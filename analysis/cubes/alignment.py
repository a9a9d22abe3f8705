"""Aligning all of a cube's bands to one of them."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import shapely
from rasterio.transform import Affine
from rasterio.windows import Window, subdivide
from threadpoolctl import threadpool_limits

from ..arrays import Floats
from ..blocks import map_blocks
from ..errors import PhytoscopeError
from ..geometry.shapes import transformed
from ..imagery.products import inside, warp_plan, write_stack
from ..imagery.reader import BLOCK_PIXELS, Imagery, Pixels, bounds_of, grown
from ..imagery.resampled import Resampled
from ..imagery.writer import created_like, windows_like, write_stored
from .registration import Fit, Template, pyramid

_MOST_KEYS = 20
_KEYS_USED = 6
_LARGEST_SIDE = 2048
_BANDS_AT_ONCE = 4
_HALF = Affine.translation(0.5, 0.5)


@dataclass(frozen=True)
class Alignment:
    """Each band's drift from the band at place `template`, and a table with a row for each."""

    template: int
    warps: list[Affine]  # from a place in the template to the same place in each band
    table: pd.DataFrame


def quick_to_read_by_band(cube: Imagery, scratch: Path) -> Imagery:
    """The cube, or a copy of it if reading one band would mean reading them all."""
    if not cube.is_cube or cube.files[0].by_band:
        return cube
    write_stack(cube, scratch)
    bands = tuple(replace(band, path=scratch, index=n) for n, band in enumerate(cube.bands, 1))
    file = replace(
        cube.files[0],
        path=scratch,
        indexes=tuple(range(1, len(bands) + 1)),
        alpha=None,
        masked=False,
        by_band=True,
    )
    return replace(cube, bands=bands, files=(file,))


def _alone(cube: Imagery, name: str) -> Imagery:
    """One band with its own nodata, which has drifted with it."""
    return cube.select([name], "This").alone()


def band_number(cube: Imagery, asked: str) -> int:
    """The place among the cube's bands of the one with this number in the file, or this name."""
    numbers = list(range(1, len(cube.bands) + 1))
    if len(cube.files) == 1:
        numbers = [band.index for band in cube.bands]
    if asked.isdigit() and int(asked) in numbers:
        return numbers.index(int(asked))
    (found,) = cube.select([asked.lower().replace(" ", "")], "TEMPLATE").bands
    return [(band.path, band.index) for band in cube.bands].index((found.path, found.index))


def clearest_band(cube: Imagery) -> int:
    """The place of the band whose edges stand out most from its noise, at the image's centre."""
    width = 256
    height = 128
    left = max(0, cube.width - width) // 2
    top = max(0, cube.height - height) // 2
    values = cube.read(Window(left, top, min(width, cube.width), min(height, cube.height)))
    edges = values[:, :, 4:] - values[:, :, :-4]
    noise = np.diff(values, 2, axis=2)
    ratio = np.nansum(edges**2, axis=(1, 2)) / (np.nansum(noise**2, axis=(1, 2)) + 1e-30)
    return int(ratio.argmax())


def align(cube: Imagery, template: int) -> Alignment:
    """Each band's affine drift from the band at place `template`. Raises if none can be fitted.

    A few key bands are aligned one by one, outwards from the template; then all others at once.
    """
    if min(cube.width, cube.height) < 24 or len(cube.bands) < 2:
        raise PhytoscopeError(
            f"{cube.name} is too small to align: it takes two bands and 24 pixels a side."
        )
    shrink = Fraction(1, math.ceil(max(cube.width, cube.height) / _LARGEST_SIDE))

    def read(band: int) -> Pixels:
        view = Resampled(_alone(cube, cube.band_names[band]), shrink, shrink)
        return np.asarray(view.read(view.whole)[0])

    def nearest_keys(band: int) -> list[int]:
        by_distance = np.argsort(np.abs(np.subtract(keys, band)), kind="stable")
        return list(dict.fromkeys([*by_distance[:_KEYS_USED].tolist(), 0]))

    # A camera's few bands are far apart in wavelength, and there is time to look at more pixels.
    reference = Template(pyramid(read(template)), 24_000 if cube.is_cube else 250_000)
    keys = [template]
    count = len(cube.bands)
    fits = {template: Fit(np.eye(3), correlation=1.0, converged=True)}
    spaced = np.unique(np.linspace(0, count - 1, _MOST_KEYS).round().astype(int))
    with threadpool_limits(1):
        for band in sorted(set(spaced.tolist()) - {template}, key=lambda n: abs(n - template)):
            planes = pyramid(read(band))
            if (fit := reference.fit(planes, nearest_keys(band), thorough=True)).converged:
                reference.add(planes, fit.warp)
                keys.append(band)
                fits[band] = fit

    def follow(band: int) -> Fit:
        """A cube drifts smoothly, so the keys on either side nearly tell where a band lies."""
        levels = pyramid(read(band))
        using = nearest_keys(band)
        if cube.is_cube:
            fit = reference.fit_from(_interpolated(fits, band), levels, using)
            # A poorer fit than the keys' may be a shift by one row of plants.
            usual = min(fits[keys[n]].correlation for n in using[:2])
            if fit.converged and fit.correlation > 0.9 * usual:
                return fit
        return reference.fit(levels, using, thorough=not cube.is_cube)

    rest = [band for band in range(count) if band not in fits]
    fits |= zip(rest, list(map_blocks(follow, rest)), strict=True)
    in_order = [fits[band] for band in range(count)]
    return _assembled(cube, template, in_order, Affine.scale(float(shrink)))


def _interpolated(fits: dict[int, Fit], band: int) -> Floats:
    known = sorted(fits)
    terms = np.array([fits[number].warp.ravel() for number in known]).T
    return np.reshape([np.interp(band, known, term) for term in terms], (3, 3))


def _assembled(cube: Imagery, template: int, fits: list[Fit], zoom: Affine) -> Alignment:
    good = {band: fit for band, fit in enumerate(fits) if fit.converged}
    if len(good) < 2:
        raise PhytoscopeError(
            f"No band of {cube.name} could be aligned to {cube.band_names[template]}. Choose "
            "another TEMPLATE."
        )
    warps = []
    for band, fit in enumerate(fits):
        if fit.converged:
            matrix = fit.warp
        elif cube.is_cube:  # it drifts smoothly, so a band that failed lies between its neighbours
            matrix = _interpolated(good, band)
        else:
            matrix = np.eye(3)
        warps.append(~zoom * _HALF * Affine(*matrix[:2].ravel()) * ~_HALF * zoom)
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
    """Maps a first band and a window to the aligned pixels of a few bands from that one on."""

    cube: Imagery
    warps: list[Affine]
    common: shapely.Geometry  # the ground that every band saw

    def __call__(self, task: tuple[int, Window]) -> Pixels:
        first, window = task
        names = self.cube.band_names[first : first + _BANDS_AT_ONCE]
        kept = inside(self.common, window)
        result = np.empty((len(names), *kept.shape), np.float32)
        border = np.flatnonzero(~kept)
        for out, name, warp in zip(result, names, self.warps[first:], strict=False):
            if kept.any():
                source, matrix = warp_plan(warp, window, self.cube.whole)
                plane = _alone(self.cube, name).read_stored(source)[0]
                cv2.warpAffine(plane, matrix, kept.shape[::-1], out)
            out.ravel()[border] = np.nan
        return result


def write_aligned(cube: Imagery, alignment: Alignment, path: Path) -> None:
    """Write the cube with its drift undone, and nodata wherever any band did not see."""
    frame = shapely.box(*bounds_of(grown(cube.whole, -1)))
    common = shapely.intersection_all([transformed(frame, ~warp) for warp in alignment.warps])
    step = windows_like(cube, cube.whole)[0].height
    height = step * max(1, BLOCK_PIXELS // (step * cube.width))
    windows = subdivide(cube.whole, height, cube.width)
    tasks = list(product(range(0, len(cube.bands), _BANDS_AT_ONCE), windows))
    with created_like(path, cube, cube.whole, cube.transform) as dataset:
        blocks = map_blocks(_Warping(cube, alignment.warps, common), tasks, most_at_once=4)
        for values, (first, window) in zip(blocks, tasks, strict=True):
            write_stored(dataset, values, window, first + 1)
