"""The minimum noise fraction transform (Green and others 1988), in two passes over a cube."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window
from threadpoolctl import threadpool_limits

from ..blocks import map_blocks
from ..errors import PhytoscopeError
from ..imagery.reader import Imagery, Pixels, overlap
from ..imagery.writer import windows_like, write_like

Matrix = NDArray[Any]
# A component of pure noise has an eigenvalue of 1; above this, a third of it is signal.
_LEAST_EIGENVALUE = 1.5
_SMALL_CUBE = 2**23


@dataclass(frozen=True)
class Transform:
    mean: Matrix
    eigenvalues: Matrix  # signal plus noise over noise, largest first
    forward: Matrix  # components x bands
    inverse: Matrix  # bands x components

    @property
    def signal_components(self) -> int:
        return max(1, int((self.eigenvalues > _LEAST_EIGENVALUE).sum()))


@dataclass(frozen=True)
class _Scatter:
    """Maps a window to the count, sum and products of its pixels, and of their differences."""

    cube: Imagery
    centre: Matrix  # near the mean, which keeps float32 sums exact enough

    def __call__(self, window: Window) -> list[tuple[int, Matrix, Matrix]]:
        left, top, width, height = window.flatten()
        values = self.cube.read(overlap(Window(left, top, width + 1, height + 1), self.cube.whole))
        values = values.astype(self.centre.dtype, copy=False)
        differences = values[:, :-1, :-1] - values[:, 1:, 1:]
        return [_sums(values[:, :height, :width] - self.centre[:, None, None]), _sums(differences)]


def _sums(values: Matrix) -> tuple[int, Matrix, Matrix]:
    values = values.reshape(len(values), -1)
    invalid = np.flatnonzero(np.isnan(values[0]))
    values[:, invalid] = 0
    return (
        values.shape[1] - len(invalid),
        values.sum(axis=1).astype(float),
        (values @ values.T).astype(float),
    )


def fit_transform(cube: Imagery) -> Transform:
    """Noise is half the covariance of each pixel's difference from its lower-right neighbour."""
    # Few pixels make the noise matrix nearly singular, which takes float64; there it is cheap.
    small = cube.width * cube.height * len(cube.bands) < _SMALL_CUBE
    centre = cube.sample().mean(axis=1, dtype=float).astype(float if small else np.float32)
    totals: list[list[Any]] = [[0, 0, 0], [0, 0, 0]]
    with threadpool_limits(1):
        for parts in map_blocks(_Scatter(cube, centre), cube.windows(), most_at_once=4):
            totals = [
                [a + b for a, b in zip(*pair, strict=True)]
                for pair in zip(totals, parts, strict=True)
            ]
    if totals[1][0] <= len(cube.bands):
        raise PhytoscopeError(
            f"{cube.name} has fewer valid pixels than bands, too few to measure its noise. Use a "
            "larger cube."
        )
    signal, noise = ((products - np.outer(s, s) / n) / (n - 1) for n, s, products in totals)
    variances, axes = np.linalg.eigh(noise / 2)
    real = (
        variances > variances[-1] * 1e-13
    )  # constant and repeated bands have no noise of their own
    if not variances[-1] > 0:
        raise PhytoscopeError(f"{cube.name} is the same everywhere. Choose another cube.")
    root, axes = np.sqrt(variances[real]), axes[:, real]
    eigenvalues, turn = np.linalg.eigh((axes / root).T @ signal @ (axes / root))
    turn = turn[:, ::-1]
    mean = centre + totals[0][1] / totals[0][0]
    return Transform(mean, eigenvalues[::-1], (axes / root @ turn).T, axes * root @ turn)


@dataclass(frozen=True)
class _Projecting:
    cube: Imagery
    mean: Pixels
    forward: Pixels
    inverse: Pixels | None
    scale: float

    def __call__(self, window: Window) -> Pixels:
        values = self.cube.read(window).reshape(len(self.mean), -1)
        values -= self.mean
        result = self.forward @ values
        if self.inverse is not None:
            result = np.matmul(self.inverse * self.scale, result, out=values)
            result += self.mean * self.scale
        return result.reshape(-1, window.height, window.width)


def write_projected(
    cube: Imagery, transform: Transform, count: int, like: Imagery, restored: bool, path: Path
) -> None:
    """Write the first `count` components, or with `restored` the cube made from them alone."""
    mean, forward, inverse = (
        a.astype(np.float32)
        for a in (transform.mean[:, None], transform.forward[:count], transform.inverse[:, :count])
    )
    projecting = _Projecting(
        cube, mean, forward, inverse if restored else None, 1 / like.bands[0].gain
    )
    windows = windows_like(cube, cube.whole)
    with threadpool_limits(1):
        blocks = zip(windows, map_blocks(projecting, windows, most_at_once=3), strict=True)
        write_like(path, like, cube.whole, cube.transform, blocks)
