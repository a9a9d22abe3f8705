"""Reflectance from raw counts, with white and dark references."""

from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ..blocks import map_blocks
from ..errors import PhytoscopeError
from ..imagery.reader import Imagery, Pixels
from ..imagery.writer import windows_like, write_like
from ..provenance import warn


def as_floats(image: Imagery) -> Imagery:
    """The image described as float32, for writing values such as its `read` gives."""
    scale = 255 if image.units == "colour" else 1
    bands = tuple(replace(band, gain=1 / scale, offset=0.0) for band in image.bands)
    return replace(image, bands=bands, dtype="float32")


def _reference(reference: Imagery, cube: Imagery, by_column: bool) -> Pixels:
    """A reference's mean for each band, and for each column if it has the cube's width."""
    if reference.band_names != cube.band_names:
        raise PhytoscopeError(
            f"{reference.name} and {cube.name} have different bands. Use references from the same "
            "camera and settings."
        )
    total = np.zeros((len(cube.bands), 1, reference.width))
    count = np.zeros(reference.width)
    for window in reference.windows():
        values = reference.read_stored(window)
        columns = window.toslices()[1]
        total[:, 0, columns] += np.nansum(values, axis=1, dtype=float)
        count[columns] += np.count_nonzero(~np.isnan(values[0]), axis=0)
    if not (by_column and reference.width == cube.width):
        total = total.sum(axis=2, keepdims=True)
        count = count.sum()
    # A dark frame of zeros reads as nodata.
    mean = total / np.maximum(count, 1)
    return np.broadcast_to(mean, (len(total), 1, cube.width)).astype(np.float32)


@dataclass(frozen=True)
class _Calibrating:
    cube: Imagery
    dark: Pixels
    gain: Pixels

    def __call__(self, window: Window) -> Pixels:
        values = self.cube.read_stored(window)
        columns = window.toslices()[1]
        values -= self.dark[..., columns]
        values *= self.gain[..., columns]
        return values


def write_reflectance(
    cube: Imagery, white: Imagery, dark: Imagery | None, panel: float, by_column: bool, path: Path
) -> None:
    """Write `panel` * (cube - dark) / (white - dark), less the bands that have no light in white.

    With `by_column`, a reference as wide as the cube calibrates each column by itself.
    """
    bright = _reference(white, cube, by_column)
    black = _reference(dark, cube, by_column) if dark else np.zeros_like(bright)
    lit = bright > black
    good = lit.mean(axis=(1, 2)) > 0.9
    if good.mean() < 0.5:
        raise PhytoscopeError(
            "WHITE is not brighter than DARK in most bands. Check that they are not swapped."
        )
    if not good.all():
        warn(f"{(~good).sum()} bands have no light in WHITE, and are left out.")
    cube = cube.select(list(compress(cube.band_names, good)), "This")
    gain = np.float32(panel) / np.where(lit, bright - black, np.float32(np.nan))
    windows = windows_like(cube, cube.whole)
    blocks = map_blocks(_Calibrating(cube, black[good], gain[good]), windows, most_at_once=3)
    like = as_floats(replace(cube, units="reflectance"))
    write_like(path, like, cube.whole, cube.transform, zip(windows, blocks, strict=True))
