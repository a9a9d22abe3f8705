"""How well some bands classify unseen rows: accuracy with all classes weighing the same."""

from collections.abc import Callable

import numpy as np

from ...analysis.arrays import Integers
from ..classifier.estimators.methods import METHODS
from ..classifier.estimators.pipeline import verdicts
from ..classifier.estimators.problem import Problem
from ..classifier.validation.folds import Fold
from ..classifier.validation.selection import Candidate

Scorer = Callable[[Integers], float]  # takes the bands' numbers


class Discriminant:
    """A scorer by shrinkage LDA. Each fold's covariances are computed once; calls slice them."""

    def __init__(self, problem: Problem, folds: list[Fold]) -> None:
        self.shrinkage = 1 / len(problem)
        means = []
        covariances = []
        absent = []
        for fold in folds:
            seen = problem.take(fold.training)
            members = np.eye(problem.classes)[seen.target]
            means.append(seen.rows.T @ members / np.maximum(seen.counts, 1))
            spread = seen.rows - means[-1].T[seen.target]
            covariances.append(spread.T * seen.weights @ spread / len(seen))
            absent.append(np.where(seen.counts, 0, np.inf))
        self.means = np.array(means)
        self.covariances = np.array(covariances)
        self.absent = np.array(absent)
        unseen = problem.take(np.concatenate([test for _, test in folds]))
        self.columns = unseen.rows.T.copy()
        self.y_true = unseen.target
        self.weights = unseen.weights / len(unseen)
        fold_of_row = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        self.own_fold = fold_of_row, slice(None), np.arange(len(fold_of_row))

    def __call__(self, bands: Integers) -> float:
        means = self.means[:, bands]
        covariances = self.covariances[:, bands[:, None], bands]
        sphere = self.shrinkage * covariances.trace(axis1=1, axis2=2) / len(bands) + 1e-12
        identity = np.eye(len(bands))
        covariances = (1 - self.shrinkage) * covariances + sphere[:, None, None] * identity
        slopes = np.linalg.solve(covariances, means)
        bias = (slopes * means).sum(axis=1) / 2 + self.absent
        scores = slopes.transpose(0, 2, 1) @ self.columns[bands] - bias[..., None]
        return float(self.weights @ (scores[self.own_fold].argmax(axis=1) == self.y_true))


def boosting(problem: Problem, folds: list[Fold]) -> Scorer:
    """The grapevine study's scorer, which fits XGBoost to each fold at every call."""
    booster = Candidate("xgboost", METHODS["xgboost"].settings[0])
    unseen = problem.take(np.concatenate([test for _, test in folds]))

    def scorer(bands: Integers) -> float:
        few = problem.of_columns(bands)
        y_pred = []
        for training, test in folds:
            predictor = booster.fit(few.take(training))
            y_pred.append(verdicts(predictor.scores(few.rows[test])))
        return float(np.average(np.concatenate(y_pred) == unseen.target, weights=unseen.weights))

    return scorer
