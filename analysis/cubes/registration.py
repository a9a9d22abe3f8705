"""One band's affine drift, by enhanced correlation (ECC) against bands that are already aligned.

ECC fits a band to a gain times one template. Across the red edge that gain passes through zero and
changes sign, and the fit fails. Here the template is the blend of several aligned bands that best
resembles the band, refitted at every step. Only the pixels on the strongest edges are used.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from ..arrays import Floats
from ..imagery.reader import Pixels

_COARSEST_SIDE = 64
_MOST_STEPS = 25
_MOST_STARTS = 4
_RIM = 5
_ROW = 64  # OpenCV takes points as a map, of limited width
_LEAST_CORRELATION = 0.3
_MOST_UNCERTAINTY = 0.25


@dataclass(frozen=True)
class Fit:
    """Where a band lies, how well it matches the template there, and whether to trust that."""

    warp: Floats  # 3 x 3, from a template pixel's centre to the band's
    correlation: float
    converged: bool


def pyramid(plane: Pixels) -> list[Pixels]:
    """Ever coarser copies, each with only its edges left.

    Smoothing stops noise from pulling the fit towards half pixels. Taking out broad shades stops a
    patch that is brighter in one band than in the others from pulling it towards that patch.
    """
    known = np.isfinite(plane)
    smooth = _blurred if known.all() else _smoothed
    levels = [smooth(plane, 1.0)]
    while min(levels[-1].shape) >= 2 * _COARSEST_SIDE:
        levels.append(np.ascontiguousarray(smooth(levels[-1], 1.0)[::2, ::2]))
    for level in levels:
        level -= smooth(level, 3.0)
    # Near the edge of the data the blurs are lopsided, and differently so in each band.
    finest = levels[0]
    finest[:_RIM] = finest[-_RIM:] = finest[:, :_RIM] = finest[:, -_RIM:] = np.nan
    if smooth is _smoothed:
        finest[cv2.erode(known.view(np.uint8), np.ones((2 * _RIM + 1,) * 2)) == 0] = np.nan
    return levels


def _blurred(plane: Pixels, reach: float) -> Pixels:
    return np.asarray(cv2.GaussianBlur(plane, (int(4 * reach + 1),) * 2, reach), np.float32)


def _smoothed(plane: Pixels, reach: float) -> Pixels:
    """A blur in which nodata neither spreads nor counts."""
    missing = np.isnan(plane)
    weight = np.where(missing, np.float32(np.nan), _blurred((~missing).astype(np.float32), reach))
    return np.asarray(_blurred(np.nan_to_num(plane), reach) / weight, np.float32)


def _at(plane: Pixels, points: Floats, warp: Floats) -> Floats:
    x, y = (warp[:2].astype(np.float32) @ points).reshape(2, -1, _ROW)
    return np.asarray(cv2.remap(plane, x, y, cv2.INTER_LINEAR, borderValue=(np.nan,)).ravel())


def _edges(plane: Pixels) -> Pixels:
    steepness = cv2.magnitude(cv2.Scharr(plane, -1, 1, 0), cv2.Scharr(plane, -1, 0, 1))
    return np.asarray(np.nan_to_num(steepness))


def _scaled(warp: Floats, level: int) -> Floats:
    result = warp.copy()
    result[:2, 2] /= 2.0**level
    return result


def _shift(x: float, y: float) -> Floats:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


class Template:
    """Aligned bands, kept only as values and slopes at chosen points of each pyramid level."""

    def __init__(self, levels: list[Pixels], points: int) -> None:
        self.points = [
            _strong_points(level, points >> min(2 * n, 4)) for n, level in enumerate(levels)
        ]
        self.shapes = [level.shape for level in levels]
        self.samples: list[list[Floats]] = [[] for _ in levels]
        self.coarsest: list[Floats] = []
        self.add(levels, np.eye(3))

    def add(self, levels: list[Pixels], warp: Floats) -> None:
        """Take in a band's pyramid, which `warp` aligns, as the next band to blend from."""
        back = _scaled(warp, len(levels) - 1)[:2]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        aligned = cv2.warpAffine(levels[-1], back, levels[-1].shape[::-1], flags=flags)
        self.coarsest.append(np.nan_to_num(aligned))
        for number, (level, points) in enumerate(zip(levels, self.points, strict=True)):
            steps = ((0, 0), (0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5))
            here, right, left, below, above = (
                _at(level, points, _scaled(warp, number) @ _shift(x, y)) for x, y in steps
            )
            self.samples[number].append(np.stack([here, right - left, below - above]))

    def fit(self, levels: list[Pixels], using: list[int], thorough: bool) -> Fit:
        """Align a band to a blend of these of the added bands, the likest first.

        Rows and plots repeat, so a shift by a whole period fits nearly as well as the true one.
        `thorough` follows several likely shifts to the end, and not just until one converges.
        """
        fits = []
        top = len(levels) - 1
        for x, y in self._likely_shifts(levels[top], using):
            fit = self._descended(levels, top, using, _shift(x, y))
            fits.append(fit)
            if fit.converged and not thorough:
                break
        return max(fits, key=lambda one: (one.converged, one.correlation))

    def fit_from(self, start: Floats, levels: list[Pixels], using: list[int]) -> Fit:
        """As `fit`, for a band that lies within a few pixels of `start`."""
        top = min(2, len(levels) - 1)
        return self._descended(levels, top, using, _scaled(start, top))

    def _descended(self, levels: list[Pixels], top: int, using: list[int], warp: Floats) -> Fit:
        fit = self._refined(levels[top], top, using, warp)
        for number in reversed(range(top)):
            fit = self._refined(levels[number], number, using, _scaled(fit.warp, -1))
        return fit

    def _likely_shifts(self, coarsest: Pixels, using: list[int]) -> list[tuple[int, int]]:
        """The whole-pixel shifts at which some blend of the bands fits best."""
        reach = min(coarsest.shape) // 5
        padded = np.pad(np.nan_to_num(coarsest), reach)
        # Over uncorrelated blends, the squared correlations add up to that of the best blend.
        bands = np.stack([self.coarsest[n].ravel() for n in using[:4]])
        blends = (np.linalg.eigh(bands @ bands.T)[1].T @ bands).reshape(-1, *coarsest.shape)
        correlations = [cv2.matchTemplate(padded, blend, cv2.TM_CCORR_NORMED) for blend in blends]
        likeness = np.square(correlations).sum(axis=0)
        y, x = np.nonzero(likeness == ndimage.maximum_filter(likeness, 3))
        best = np.argsort(-likeness[y, x], kind="stable")[:_MOST_STARTS]
        return list(zip(x[best] - reach, y[best] - reach, strict=True))

    def _refined(self, plane: Pixels, level: int, using: list[int], warp: Floats) -> Fit:
        samples = np.stack([self.samples[level][n] for n in using])
        points = self.points[level]
        known = np.asarray(np.isfinite(samples).all(axis=(0, 1)))
        half = np.array(self.shapes[level][::-1]) / 2
        centred = np.array([[1 / half[0], 0, -1], [0, 1 / half[1], -1], [0, 0, 1]])
        terms = centred.astype(np.float32) @ points
        step: Floats = np.zeros((2, 3))
        pace = 1.0
        for _ in range(_MOST_STEPS):
            seen = _at(plane, points, warp)
            unseen = np.flatnonzero(~known | np.isnan(seen))
            seen[unseen] = samples[:, :, unseen] = 0
            if len(seen) - len(unseen) < 100 or not seen.any():
                return Fit(warp, correlation=0.0, converged=False)
            known[unseen] = False
            values = samples[:, 0]
            blend = _solved(values, seen)[0].astype(np.float32)
            blended = (blend @ samples.reshape(len(blend), -1)).reshape(3, -1)
            motion = (blended[1:, None] * terms).reshape(6, -1)
            solution, variances = _solved(np.vstack([motion, values]), seen)
            # Sharp edges make steps overshoot, so each turning back halves their length.
            if np.vdot(step.ravel(), solution[:6]) < 0:
                pace /= 2
            step = pace * solution[:6].reshape(2, 3)
            warp = warp @ (np.eye(3) - np.vstack([step @ centred, np.zeros(3)]))
            if settled := np.abs(step).sum(axis=1).max() < (0.1 if level else 0.01):
                break
        correlation = float(np.linalg.norm(blended[0]) / np.linalg.norm(seen))
        precise = variances[:6].sum() < _MOST_UNCERTAINTY**2
        plausible = np.abs(warp[:2, :2] - np.eye(2)).max() < 0.2
        converged = settled and precise and plausible and correlation > _LEAST_CORRELATION
        return Fit(warp, correlation, bool(converged))


def _solved(rows: Floats, wanted: Floats) -> tuple[Floats, Floats]:
    """The least-squares weights of `rows`, and their variances."""
    products = (rows @ rows.T).astype(float)
    aims = (rows @ wanted).astype(float)
    size = np.sqrt(products.diagonal()) + 1e-30
    scale = np.outer(size, size)
    inverse = np.linalg.inv(products / scale + 1e-5 * np.eye(len(size))) / scale
    weights = inverse @ aims
    residual = max(float(wanted @ wanted) - weights @ aims, 0)
    return weights, inverse.diagonal() * residual / len(wanted)


def _strong_points(plane: Pixels, count: int) -> Floats:
    """The steepest pixel of each cell of a grid, so that the points cover the whole image."""
    side = max(1, round((plane.size / count) ** 0.5))
    rows = plane.shape[0] // side
    columns = plane.shape[1] // side
    # Choosing by smoothed edges keeps the template's own noise out of the choice.
    steep = _edges(_smoothed(plane, 1.5))[: rows * side, : columns * side]
    cells = steep.reshape(rows, side, columns, side).transpose(0, 2, 1, 3)
    best = cells.reshape(rows, columns, -1).argmax(axis=2)
    y, x = np.indices((rows, columns)) * side + np.divmod(best, side)
    points = np.stack([x.ravel(), y.ravel(), np.ones(x.size)], dtype=np.float32)
    return points[:, : x.size - x.size % _ROW].copy()
