"""A much quicker way through a sigmoid MLP, for the millions of pixels of one image.

Over one image's spectra, most of a layer's units repeat what a few dozen others say. Only those are
kept, and the next layer is refitted to them. Pixels near a tie, or unlike the sample on which this
was done, still go through the whole network.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import scipy.linalg

from .estimators.pipeline import Pipeline
from .estimators.predictors import Matrix, dense_layers

_WIDTHS = (24, 36, 54, 80, 120)
_MOST_ERROR = 0.01  # of a probability, in 999 of 1,000 sampled pixels


@dataclass(frozen=True)
class Shortcut:
    """Works on pixels as columns, in float32, with tanh(z / 2) standing for each sigmoid."""

    pipeline: Pipeline
    projection: Matrix  # onto the few directions in which the first layer's sums vary
    layers: list[tuple[Matrix, Matrix]]
    reach: Matrix  # the lowest and highest first-layer sums for which it is trusted
    tie: float = 0.0

    def scores(self, pixels: Matrix) -> Matrix:
        """As the pipeline's, for pixels given as (bands, pixels). NaN stays NaN."""
        scores, strange = self.approximate(pixels)
        contenders = (scores >= scores.max(axis=0) - self.tie).sum(axis=0)
        if (doubtful := strange | (contenders > 1)).any():
            scores[:, doubtful] = self.pipeline.scores(pixels.T[doubtful]).T
        return scores.T

    def approximate(self, pixels: Matrix) -> tuple[Matrix, Matrix]:
        """Scores as (classes, pixels), and which pixels are out of reach."""
        low, high = (
            limit.astype(np.float32)
            for limit in (self.pipeline.scaling.low, self.pipeline.scaling.high)
        )
        if (np.fmin.reduce(pixels, 1) < low).any() or (np.fmax.reduce(pixels, 1) > high).any():
            pixels = pixels.clip(low[:, None], high[:, None])
        sums = self.layers[0][0] @ (self.projection @ pixels) + self.layers[0][1]
        strange = ((sums < self.reach[0]) | (sums > self.reach[1])).any(axis=0)
        for weights, bias in self.layers[1:]:
            sums = weights @ np.tanh(sums) + bias
        return sums, strange


def find_shortcut(pipeline: Pipeline, sample: Matrix) -> Shortcut | None:
    """The narrowest shortcut that is accurate on half of the sample, fitted on the other half."""
    plain = pipeline.preprocessing.steps == "none"
    if not plain or "sigmoid" not in pipeline.predictor.arrays or sample.shape[1] < 2000:
        return None
    layers, checking = dense_layers(pipeline.predictor.arrays), sample[:, 1::2]
    values, sums, needed = pipeline.scaling(sample.T[::2]).astype(np.float32), [], []
    for weights, bias in layers:
        sums.append(values @ weights + bias)
        values = (1 + np.tanh(sums[-1] / 2)) / 2
        centred = values - values.mean(axis=0)
        needed.append(scipy.linalg.qr(centred.T @ centred, mode="r", pivoting=True)[1])
    exact = pipeline.scores(checking.T)
    for width in (width for width in _WIDTHS if 2 * width < len(needed[0])):
        shortcut = _narrowed(pipeline, sums, [units[:width] for units in needed[:-1]])
        scores = shortcut.approximate(checking)[0].T
        error = np.abs(pipeline.probabilities(scores) - pipeline.probabilities(exact))
        if np.percentile(error.max(axis=1), 99.9) < _MOST_ERROR:
            return replace(shortcut, tie=3 * float(np.percentile(np.abs(scores - exact), 99.9)))
    return None


def _narrowed(pipeline: Pipeline, sums: list[Matrix], kept: list[Matrix]) -> Shortcut:
    """`sums` are each layer's on the sample, and `kept` each hidden layer's units."""
    scaling, (weights, bias) = pipeline.scaling, dense_layers(pipeline.predictor.arrays)[0]
    weights = weights[:, kept[0]] / scaling.deviation[:, None]
    first, shift = sums[0][:, kept[0]], bias[kept[0]] - scaling.mean @ weights
    variances, axes = np.linalg.eigh(np.cov(first.T))
    axes, middle = (
        axes[:, np.cumsum(variances) > 1e-6 * variances.sum()],
        first.mean(axis=0) - shift,
    )
    layers = [(axes.T / 2, (shift + middle - axes @ (middle @ axes)) / 2)]
    wanted = [some[:, units] / 2 for some, units in zip(sums, kept, strict=False)] + [sums[-1]]
    for before, after in pairwise(wanted):
        terms = np.column_stack([np.tanh(before), np.ones(len(before))])
        fitted = np.linalg.solve(terms.T @ terms + 1e-6 * np.eye(terms.shape[1]), terms.T @ after)
        layers.append((fitted[:-1], fitted[-1]))
    low, high = wanted[0].min(axis=0), wanted[0].max(axis=0)
    reach = np.stack([low - (high - low) / 4, high + (high - low) / 4])[..., None]
    return Shortcut(
        pipeline,
        (weights @ axes).T.astype(np.float32),
        [(w.T.astype(np.float32), b.astype(np.float32)[:, None]) for w, b in layers],
        reach,
    )
