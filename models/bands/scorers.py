"""How well some bands classify unseen rows: accuracy with all classes weighing the same."""

from collections.abc import Callable

import numpy as np

from ..classifier.estimators.methods import METHODS
from ..classifier.estimators.pipeline import verdicts
from ..classifier.estimators.predictors import Matrix
from ..classifier.estimators.problem import Problem
from ..classifier.validation.folds import Fold
from ..classifier.validation.selection import Candidate

Judge = Callable[[Matrix], float]  # takes the bands' numbers


class Discriminant:
    """Shrinkage LDA. Each fold's covariances are computed once, and a judgement slices them."""

    def __init__(self, problem: Problem, folds: list[Fold]) -> None:
        self.shrinkage = 1 / len(problem)
        means = []
        covariances = []
        absent = []
        for seen in (problem.take(training) for training, _ in folds):
            members = np.eye(problem.classes)[seen.target]
            means.append(seen.rows.T @ members / np.maximum(seen.counts, 1))
            spread = seen.rows - means[-1].T[seen.target]
            covariances.append(spread.T * seen.weights @ spread / len(seen))
            absent.append(np.where(seen.counts, 0, np.inf))
        self.means, self.covariances, self.absent = map(np.array, (means, covariances, absent))
        unseen = problem.take(np.concatenate([test for _, test in folds]))
        self.columns = unseen.rows.T.copy()
        self.truth = unseen.target
        self.weights = unseen.weights / len(unseen)
        fold = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])
        self.own_fold = fold, slice(None), np.arange(len(fold))

    def __call__(self, bands: Matrix) -> float:
        means = self.means[:, bands]
        covariances = self.covariances[:, bands[:, None], bands]
        sphere = self.shrinkage * covariances.trace(axis1=1, axis2=2) / len(bands) + 1e-12
        covariances = (1 - self.shrinkage) * covariances + sphere[:, None, None] * np.eye(
            len(bands)
        )
        slopes = np.linalg.solve(covariances, means)
        bias = (slopes * means).sum(axis=1) / 2 + self.absent
        scores = slopes.transpose(0, 2, 1) @ self.columns[bands] - bias[..., None]
        return float(self.weights @ (scores[self.own_fold].argmax(axis=1) == self.truth))


def boosting(problem: Problem, folds: list[Fold]) -> Judge:
    """The grapevine study's judge: XGBoost."""
    booster = Candidate("xgboost", METHODS["xgboost"].settings[0])
    unseen = problem.take(np.concatenate([test for _, test in folds]))

    def judge(bands: Matrix) -> float:
        few = problem.of_columns(bands)
        said = [verdicts(booster.fit(few.take(a)).scores(few.rows[b])) for a, b in folds]
        return float(np.average(np.concatenate(said) == unseen.target, weights=unseen.weights))

    return judge
