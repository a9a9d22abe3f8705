"""Scores of predictions, and their intervals."""

import numpy as np

from ....analysis.arrays import Integers
from ....analysis.geometry.matching import precision_recall_f1
from ..estimators.predictors import Matrix

FEWEST_GROUPS_TO_RESAMPLE = 8


def confusion(y_true: Matrix, y_pred: Matrix, classes: int) -> Integers:
    """Counts with the surveyed class down the rows and the predicted one across."""
    return np.bincount(y_true * classes + y_pred, minlength=classes**2).reshape(classes, classes)


def class_scores(
    y_true: Matrix, y_pred: Matrix, classes: int, ordered: bool = False
) -> dict[str, float]:
    """Accuracy, balanced accuracy and macro F1 of class numbers, over the classes that occur.

    `ordered` adds quadratic kappa and the share that is within one grade.
    """
    counts = confusion(y_true, y_pred, classes)
    surveyed = counts.sum(axis=1)
    predicted = counts.sum(axis=0)
    _, recall, f1 = precision_recall_f1(counts.diagonal(), predicted, surveyed)
    scores = {
        "accuracy": counts.trace() / len(y_true),
        "balanced_accuracy": recall[surveyed > 0].mean(),
        "macro_f1": f1[surveyed + predicted > 0].mean(),
    }
    if ordered:
        apart = np.subtract.outer(np.arange(classes), np.arange(classes)) ** 2
        by_chance = (apart * np.outer(surveyed, predicted)).sum() / len(y_true)
        scores["quadratic_kappa"] = 1 - (apart * counts).sum() / by_chance if by_chance else 0
        scores["within_one_grade"] = counts[apart <= 1].sum() / len(y_true)
    return {name: float(value) for name, value in scores.items()}


def rating_scores(y_true: Matrix, y_pred: Matrix) -> dict[str, float]:
    """Lin's (1989) concordance, and errors in points of the rating."""
    covariance = np.mean((y_true - y_true.mean()) * (y_pred - y_pred.mean()))
    spread = y_true.var() + y_pred.var() + (y_true.mean() - y_pred.mean()) ** 2
    return {
        "concordance": float(2 * covariance / spread) if spread else 0.0,
        "rmse": float(np.sqrt(np.mean((y_pred - y_true) ** 2))),
        "bias": float(np.mean(y_pred - y_true)),
    }


def all_scores(
    y_true: Matrix, y_pred: Matrix, classes: int, ordered: bool = False
) -> dict[str, float]:
    """`class_scores`, or `rating_scores` if `classes` is 0."""
    return (
        class_scores(y_true, y_pred, classes, ordered) if classes else rating_scores(y_true, y_pred)
    )


def main_score(y_true: Matrix, y_pred: Matrix, classes: int) -> float:
    """Macro F1, or Lin's concordance if `classes` is 0."""
    return all_scores(y_true, y_pred, classes)["macro_f1" if classes else "concordance"]


def intervals(
    y_true: Matrix, y_pred: Matrix, groups: Integers, classes: int, ordered: bool
) -> dict[str, list[float]]:
    """95% intervals from resampling whole groups, or rows if there are too few groups."""
    if len(np.unique(groups)) < FEWEST_GROUPS_TO_RESAMPLE:
        groups = np.arange(len(y_true))
    _, group = np.unique(groups, return_inverse=True)
    rng = np.random.default_rng(0)
    count = group.max() + 1
    draws = []
    for _ in range(500):
        times = np.bincount(rng.integers(count, size=count), minlength=count)[group]
        draws.append(all_scores(y_true.repeat(times), y_pred.repeat(times), classes, ordered))
    return {
        name: np.percentile([d[name] for d in draws], [2.5, 97.5]).tolist() for name in draws[0]
    }
