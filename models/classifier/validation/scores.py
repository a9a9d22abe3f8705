"""Scores of predictions, and their intervals."""

import numpy as np

from ....analysis.geometry.matching import precision_recall_f1
from ..estimators.predictors import Matrix

FEWEST_GROUPS_TO_RESAMPLE = 8


def confusion(truth: Matrix, said: Matrix, classes: int) -> Matrix:
    """Counts with the surveyed class down the rows and the predicted one across."""
    return np.bincount(truth * classes + said, minlength=classes**2).reshape(classes, classes)


def class_scores(
    truth: Matrix, said: Matrix, classes: int, ordered: bool = False
) -> dict[str, float]:
    counts = confusion(truth, said, classes)
    surveyed = counts.sum(axis=1)
    predicted = counts.sum(axis=0)
    _, recall, f1 = precision_recall_f1(counts.diagonal(), predicted, surveyed)
    scores = {
        "accuracy": counts.trace() / len(truth),
        "balanced_accuracy": recall[surveyed > 0].mean(),
        "macro_f1": f1[surveyed + predicted > 0].mean(),
    }
    if ordered:
        apart = np.subtract.outer(np.arange(classes), np.arange(classes)) ** 2
        by_chance = (apart * np.outer(surveyed, predicted)).sum() / len(truth)
        scores["quadratic_kappa"] = 1 - (apart * counts).sum() / by_chance if by_chance else 0
        scores["within_one_grade"] = counts[apart <= 1].sum() / len(truth)
    return {name: float(value) for name, value in scores.items()}


def rating_scores(truth: Matrix, said: Matrix) -> dict[str, float]:
    """Lin's (1989) concordance, and errors in points of the rating."""
    covariance = np.mean((truth - truth.mean()) * (said - said.mean()))
    spread = truth.var() + said.var() + (truth.mean() - said.mean()) ** 2
    return {
        "concordance": float(2 * covariance / spread) if spread else 0.0,
        "rmse": float(np.sqrt(np.mean((said - truth) ** 2))),
        "bias": float(np.mean(said - truth)),
    }


def all_scores(
    truth: Matrix, said: Matrix, classes: int, ordered: bool = False
) -> dict[str, float]:
    return class_scores(truth, said, classes, ordered) if classes else rating_scores(truth, said)


def main_score(truth: Matrix, said: Matrix, classes: int) -> float:
    return all_scores(truth, said, classes)["macro_f1" if classes else "concordance"]


def intervals(
    truth: Matrix, said: Matrix, groups: Matrix, classes: int, ordered: bool
) -> dict[str, list[float]]:
    """95% intervals from resampling whole groups, or rows if there are too few groups."""
    if len(np.unique(groups)) < FEWEST_GROUPS_TO_RESAMPLE:
        groups = np.arange(len(truth))
    _, group = np.unique(groups, return_inverse=True)
    rng = np.random.default_rng(0)
    count = group.max() + 1
    draws = []
    for _ in range(500):
        times = np.bincount(rng.integers(count, size=count), minlength=count)[group]
        draws.append(all_scores(truth.repeat(times), said.repeat(times), classes, ordered))
    return {
        name: np.percentile([d[name] for d in draws], [2.5, 97.5]).tolist() for name in draws[0]
    }
