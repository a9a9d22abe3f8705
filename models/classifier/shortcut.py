"""A much quicker way through a sigmoid MLP, for the millions of pixels of one image.

An image's spectra, and so each layer's sums, vary in only a few dozen directions. Each wide matrix
is replaced by two thin ones along those. Pixels near a tie, or unlike the sample from which the
directions came, still go through the whole network.
"""

from dataclasses import dataclass

import numpy as np

from .model import Pipeline
from .predictors import Matrix, dense_layers

_RANKS = (12, 20, 32, 48, 72)
_MOST_ERROR = 0.01  # of a probability, in 999 of 1,000 sampled pixels


@dataclass(frozen=True)
class Shortcut:
    """Works on pixels as columns, in float32, with tanh(z / 2) standing for each sigmoid."""

    pipeline: Pipeline
    thin: list[tuple[Matrix, Matrix]]  # down, then up with the bias as a last column
    last: tuple[Matrix, Matrix]
    tie: float = 0.0
    reach: Matrix | None = None  # the sample's range along the first layer's directions

    def scores(self, pixels: Matrix) -> Matrix:
        """As the pipeline's, for pixels given as (bands, pixels)."""
        scores, reduced = self._approximate(pixels)
        ordered = np.sort(scores, axis=1)
        doubtful = ordered[:, -1] - ordered[:, -2] < self.tie
        if self.reach is not None:
            doubtful |= ((reduced < self.reach[0]) | (reduced > self.reach[1])).any(axis=0)
        scores[doubtful] = self.pipeline.scores(pixels.T[doubtful])
        return scores

    def _approximate(self, pixels: Matrix) -> tuple[Matrix, Matrix]:
        scaling, first = self.pipeline.scaling, pixels
        values = np.minimum(pixels, scaling.high.astype(np.float32)[:, None])
        np.maximum(values, scaling.low.astype(np.float32)[:, None], out=values)
        for number, (down, up) in enumerate(self.thin):
            reduced = np.ones((len(down) + 1, values.shape[1]), np.float32)
            np.matmul(down, values, out=reduced[:-1])
            first = first if number else reduced[:-1]
            values = up @ reduced
            np.tanh(values, out=values)
        return (self.last[0] @ values + self.last[1]).T.astype(float), first


def find_shortcut(pipeline: Pipeline, sample: Matrix) -> Shortcut | None:
    """The thinnest shortcut that is accurate on half of the sample, fitted on the other half."""
    if "sigmoid" not in pipeline.predictor.arrays or sample.shape[1] < 2000:
        return None
    fitting, checking = sample[:, ::2], np.ascontiguousarray(sample[:, 1::2])
    scaling, exact = pipeline.scaling, pipeline.scores(checking.T)
    values = np.clip(fitting.T, scaling.low, scaling.high)
    gain, shift = 1 / scaling.deviation, -scaling.mean / scaling.deviation
    layers = []
    for weights, bias in dense_layers(pipeline.predictor.arrays):
        weights, bias = gain[:, None] * weights, shift @ weights + bias
        sums = values @ weights
        middle = sums.mean(axis=0)
        layers.append(
            (weights, bias, middle, np.linalg.eigh((sums - middle).T @ (sums - middle))[1][:, ::-1])
        )
        values = np.tanh((sums + bias) / 2)
        gain = shift = np.full(len(bias), 0.5)
    last = (layers[-1][0].T.astype(np.float32), layers[-1][1].astype(np.float32)[:, None])
    for rank in (rank for rank in _RANKS if 3 * rank < len(layers[0][1])):
        thin = [
            _thinned(weights, bias, middle, axes[:, :rank])
            for weights, bias, middle, axes in layers[:-1]
        ]
        scores, reduced = Shortcut(pipeline, thin, last)._approximate(checking)
        error = np.abs(pipeline.probabilities(scores) - pipeline.probabilities(exact))
        if np.percentile(error.max(axis=1), 99.9) < _MOST_ERROR:
            low, high = reduced.min(axis=1, keepdims=True), reduced.max(axis=1, keepdims=True)
            reach = np.stack([low - (high - low) / 4, high + (high - low) / 4])
            return Shortcut(
                pipeline, thin, last, 3 * float(np.percentile(np.abs(scores - exact), 99.9)), reach
            )
    return None


def _thinned(weights: Matrix, bias: Matrix, middle: Matrix, axes: Matrix) -> tuple[Matrix, Matrix]:
    up = np.column_stack([axes, bias + middle - axes @ (middle @ axes)]) / 2
    return np.ascontiguousarray((weights @ axes).T, np.float32), up.astype(np.float32)
