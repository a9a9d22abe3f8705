"""Putting features on one scale, and noticing rows unlike those seen in training."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....analysis.arrays import Flags, Floats, Integers

_MOST_AXES = 40


@dataclass(frozen=True)
class Scaling:
    """Fills gaps with the median, clips wild values and standardises."""

    median: Floats
    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats

    @classmethod
    def fit(cls, rows: Floats) -> "Scaling":
        """Learn each column's limits, mean and deviation. NaN marks a missing value."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a column may be empty in one fold
            percentile = np.nanpercentile if np.isnan(rows).any() else np.percentile
            lower, median, upper = np.nan_to_num(percentile(rows, [2, 50, 98], axis=0))
        # A ratio whose divisor nears zero can be a million times its usual size.
        reach = np.where(upper > lower, upper - lower, np.finfo(np.float32).max)
        low = lower - reach
        high = upper + reach
        tame = np.clip(np.where(np.isnan(rows), median, rows), low, high)
        deviation = tame.std(axis=0)
        deviation = np.where(deviation > 1e-12, deviation, 1)
        return cls(median=median, low=low, high=high, mean=tame.mean(axis=0), deviation=deviation)

    def __call__(self, rows: Floats) -> Floats:
        tame = np.clip(np.where(np.isnan(rows), self.median, rows), self.low, self.high)
        return np.asarray((tame - self.mean) / self.deviation)


@dataclass(frozen=True)
class Familiarity:
    """A Mahalanobis distance from the training rows, and how far is too far.

    Another date or camera changes how features go together even where each stays in its range.
    """

    axes: Floats
    variances: Floats  # along each axis, then of all that is left
    limit: Floats

    @classmethod
    def fit(cls, scaled: Floats, folds: Sequence[tuple[Integers, Integers]]) -> "Familiarity":
        """The limit comes from rows that the axes never saw, as new plants will be."""
        unseen = [cls._of(scaled[seen], np.inf).distances(scaled[test]) for seen, test in folds]
        return cls._of(scaled, 1.2 * float(np.percentile(np.hstack(unseen), 99)))

    @classmethod
    def _of(cls, scaled: Floats, limit: float) -> "Familiarity":
        _, singular, axes = np.linalg.svd(scaled[:: 1 + len(scaled) // 5000], full_matrices=False)
        variances = singular**2 / (singular**2).sum().clip(1e-12) * scaled.shape[1]
        count = min(_MOST_AXES, max(1, len(scaled) // 5), len(axes))
        rest = variances[count:].sum() / max(scaled.shape[1] - count, 1)
        return cls(axes[:count], np.append(variances[:count], rest) + 0.01, np.array(limit))

    def distances(self, scaled: Floats) -> Floats:
        """Each scaled row's distance from the centre of the training rows."""
        along = np.square(scaled @ self.axes.T)
        rest = np.square(scaled).sum(axis=1) - along.sum(axis=1)
        return np.asarray(np.sqrt(np.column_stack([along, rest.clip(0)]) @ (1 / self.variances)))

    def is_unfamiliar(self, scaled: Floats) -> Flags:
        """Which scaled rows lie beyond the limit."""
        return np.asarray(self.distances(scaled) > self.limit)
