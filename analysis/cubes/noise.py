"""The minimum noise fraction transform (Green and others 1988), in two passes over a cube."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.windows import Window, subdivide

from ..arrays import Flags, Floats
from ..blocks import map_blocks
from ..errors import PhytoscopeError
from ..imagery.reader import Imagery, Pixels, overlap
from ..imagery.writer import windows_like, write_like

# A component of pure noise has an eigenvalue of 1; above this, a third of it is signal.
_LEAST_EIGENVALUE = 1.5
_SMALL_CUBE = 2**23
_CHAIN = 8
_COSINES = np.cos(np.pi / _CHAIN * np.outer(np.arange(_CHAIN), np.arange(_CHAIN) + 0.5))
_COSINES /= np.linalg.norm(_COSINES, axis=1, keepdims=True)


@dataclass(frozen=True)
class Transform:
    """From spectra less their `mean` to components in order of signal to noise, and back."""

    mean: Floats
    eigenvalues: Floats  # signal plus noise over noise, largest first
    forward: Floats  # components x bands
    inverse: Floats  # bands x components

    @property
    def signal_components(self) -> int:
        """How many components are over a third signal; at least one."""
        return max(1, int((self.eigenvalues > _LEAST_EIGENVALUE).sum()))


@dataclass(frozen=True)
class _Scatter:
    """Maps a window to the `_sums` of its pixels, and of their differences.

    Along a diagonal chain of pixels, cosines diagonalise both sums of products. So each cosine's
    products are computed once and serve both, which nearly halves the arithmetic.
    """

    cube: Imagery
    centre: Floats  # near the mean, which keeps float32 sums exact enough

    def __call__(self, window: Window) -> Floats:
        left, top, width, height = window.flatten()
        values = self.cube.read(overlap(Window(left, top, width + 1, height + 1), self.cube.whole))
        values = values.astype(self.centre.dtype, copy=False)
        totals, chained = self._of_chains(values, height, width)
        # What is left: the edges, chains that touch nodata, and the step from chain to chain.
        flat = values.reshape(len(values), -1)
        rows, columns = values.shape[1:]
        y, x = np.nonzero(~chained)
        totals[0] += _sums(flat.take(y * columns + x, axis=1) - self.centre[:, None])
        chained[_CHAIN - 1 :: _CHAIN] = False
        y, x = np.nonzero(~chained[: rows - 1, : columns - 1])
        starts = y * columns + x
        totals[1] += _sums(flat.take(starts, axis=1) - flat.take(starts + columns + 1, axis=1))
        return totals

    def _of_chains(self, values: Floats, height: int, width: int) -> tuple[Floats, Flags]:
        """Both sums within whole chains, and which of the window's pixels are in one."""
        bands = len(values)
        strips = height // _CHAIN
        starts = max(width - _CHAIN + 1, 0)
        band, row, column = values.strides
        chains = np.lib.stride_tricks.as_strided(
            values, (bands, strips, _CHAIN, starts), (band, _CHAIN * row, row + column, column)
        )
        waves = np.empty((_CHAIN, bands, strips, starts), values.dtype)
        np.matmul(_COSINES.astype(values.dtype), chains, out=waves.transpose(1, 2, 0, 3))
        waves[0] -= _CHAIN**0.5 * self.centre[:, None, None]
        chained = np.zeros((height, width), bool)
        whole = ~np.isnan(waves[0, 0])
        for step in range(_CHAIN):
            chained[step : strips * _CHAIN : _CHAIN, step : step + starts] = whole
        sums = np.array([_sums(wave) for wave in waves], float)
        totals = []
        for effect in (_COSINES, -np.diff(_COSINES)):  # each cosine as pixels, and as differences
            total = np.tensordot(np.square(effect).sum(axis=1), sums, 1)
            total[-1] = total[:, -1] = effect.sum(axis=1) @ sums[:, -1]
            total[-1, -1] = effect.shape[1] * whole.sum()
            totals.append(total)
        return np.array(totals), chained


def _sums(values: Floats) -> Floats:
    """The bands' products; in one more row and column, their sums; and in the corner, the count."""
    values = values.reshape(len(values), -1)
    valid = ~np.isnan(values[0])
    values[:, np.flatnonzero(~valid)] = 0
    sums = np.empty((len(values) + 1,) * 2, values.dtype)
    sums[:-1, :-1] = values @ values.T
    sums[-1, -1] = valid.sum()
    sums[-1, :-1] = sums[:-1, -1] = values @ valid.astype(values.dtype)
    return sums


def _covariance(sums: Floats) -> Floats:
    """The bands' sample covariance, from their `_sums`."""
    products = sums[:-1, :-1]
    totals = sums[-1, :-1]
    count = sums[-1, -1]
    return np.asarray((products - np.outer(totals, totals) / count) / (count - 1))


def fit_transform(cube: Imagery) -> Transform:
    """The cube's transform. Raises if the cube is uniform, or has too few valid pixels.

    Noise is half the covariance of each pixel's difference from its lower-right neighbour.
    """
    # Few pixels make the noise matrix nearly singular, which takes float64; there it is cheap.
    small = cube.width * cube.height * len(cube.bands) < _SMALL_CUBE
    centre = cube.sample(2).mean(axis=1, dtype=float).astype(float if small else np.float32)
    height, width = cube.window_shape()
    windows = subdivide(cube.whole, height - height % _CHAIN or height, width)
    totals = np.asarray(sum(map_blocks(_Scatter(cube, centre), windows, most_at_once=4)))
    of_pixels, of_differences = totals
    if of_differences[-1, -1] <= len(cube.bands):
        raise PhytoscopeError(
            f"{cube.name} has fewer valid pixels than bands, too few to measure its noise. Use a "
            "larger cube."
        )
    signal = _covariance(of_pixels)
    variances, axes = np.linalg.eigh(_covariance(of_differences) / 2)
    # Constant and repeated bands have no noise of their own.
    real = variances > variances[-1] * 1e-13
    if not variances[-1] > 0:
        raise PhytoscopeError(f"{cube.name} is the same everywhere. Choose another cube.")
    root = np.sqrt(variances[real])
    axes = axes[:, real]
    eigenvalues, turn = np.linalg.eigh((axes / root).T @ signal @ (axes / root))
    turn = turn[:, ::-1]
    mean = centre + of_pixels[-1, :-1] / of_pixels[-1, -1]
    return Transform(mean, eigenvalues[::-1], (axes / root @ turn).T, axes * root @ turn)


@dataclass(frozen=True)
class _Projecting:
    """Maps a window to its components or, given `inverse`, to the bands made from them."""

    cube: Imagery
    mean: Pixels
    forward: Pixels
    inverse: Pixels | None
    scale: float

    def __call__(self, window: Window) -> Pixels:
        values = self.cube.read(window).reshape(len(self.mean), -1)
        # A last component of ones lets the product add the mean back, which saves a pass.
        components = np.empty((len(self.forward) + 1, values.shape[1]), np.float32)
        components[-1] = 1
        result = np.matmul(self.forward, values, out=components[:-1])
        result -= self.forward @ self.mean
        if self.inverse is not None:
            back = np.hstack([self.inverse, self.mean]) * self.scale
            result = np.matmul(back, components, out=values)
        return np.asarray(result.reshape(-1, window.height, window.width))


def write_projected(
    cube: Imagery, transform: Transform, count: int, like: Imagery, restored: bool, path: Path
) -> None:
    """Write the first `count` components, or with `restored` the cube made from them alone."""
    projecting = _Projecting(
        cube,
        mean=transform.mean[:, None].astype(np.float32),
        forward=transform.forward[:count].astype(np.float32),
        inverse=transform.inverse[:, :count].astype(np.float32) if restored else None,
        scale=1 / like.bands[0].gain,
    )
    windows = windows_like(cube, cube.whole)
    blocks = zip(windows, map_blocks(projecting, windows, most_at_once=3), strict=True)
    write_like(path, like, cube.whole, cube.transform, blocks)
