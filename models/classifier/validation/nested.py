"""Nested validation: the whole procedure of choosing and fitting is scored on rows it never saw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ....analysis.arrays import Floats, Integers
from ....analysis.blocks import map_blocks
from ..estimators.pipeline import Pipeline
from ..estimators.predictors import Matrix
from ..estimators.problem import Problem
from .folds import Fold
from .selection import Candidate, fit_pipelines, fitting_quietly, select


@dataclass(frozen=True)
class FoldResult:
    """One run of the procedure, and its predictions for the rows held out from it."""

    fold: Fold
    chosen: Candidate
    pipeline: Pipeline
    y_pred: Matrix
    probabilities: Floats
    y_pred_by_method: dict[str, Matrix]


@dataclass(frozen=True)
class Validated:
    """The results of all folds, which its properties join end to end."""

    final: FoldResult  # fitted on all training rows
    results: list[FoldResult]
    problem: Problem  # training rows, then any separate test rows

    @property
    def rows(self) -> Integers:
        """The held-out rows, in the order of `y_pred` and `probabilities`."""
        return np.concatenate([result.fold.test for result in self.results])

    @property
    def y_true(self) -> Matrix:
        """The held-out rows' surveyed class numbers or ratings."""
        return np.asarray(self.problem.target[self.rows])

    @property
    def y_pred(self) -> Matrix:
        """Their predicted class numbers or ratings, by the method that each fold chose."""
        return np.concatenate([result.y_pred for result in self.results])

    @property
    def probabilities(self) -> Floats:
        """Their calibrated probabilities, with a column for each class."""
        return np.concatenate([result.probabilities for result in self.results])

    @property
    def titles(self) -> list[str]:
        """The titles of the methods that were compared."""
        return list(self.results[0].y_pred_by_method)

    def y_pred_by(self, title: str) -> Matrix:
        """As `y_pred`, had every fold chosen the method with this title."""
        return np.concatenate([result.y_pred_by_method[title] for result in self.results])


def with_final(folds: list[Fold], training: Integers) -> list[Fold]:
    """The folds, ending in one that trains on everything, as that of a test table already does."""
    if len(folds[0].training) == len(training):
        return folds
    return [*folds, Fold(training, training[:0])]


def validate(
    problem: Problem,
    training: Integers,
    folds: list[Fold],
    among: Callable[[Integers], list[Candidate]],
) -> Validated:
    """Run the procedure on each fold, and on all of `training` for the model that is kept.

    `among` gives the candidates for a fold, from the numbers of its training rows.
    """

    def run(fold: Fold) -> FoldResult:
        seen = problem.take(fold.training)
        unseen = problem.rows[fold.test]
        tuned = select(seen, among(fold.training))
        best = int(np.argmax([one.merit for one in tuned]))
        if not len(unseen):  # there is nothing to compare the others on
            tuned = [tuned[best]]
            best = 0
        pipelines = fit_pipelines(seen, tuned)
        by_method = {
            one.candidate.title: pipeline.predict(unseen)[0]
            for one, pipeline in zip(tuned, pipelines, strict=True)
        }
        y_pred, probabilities = pipelines[best].predict(unseen)
        return FoldResult(
            fold=fold,
            chosen=tuned[best].candidate,
            pipeline=pipelines[best],
            y_pred=y_pred,
            probabilities=probabilities,
            y_pred_by_method=by_method,
        )

    with fitting_quietly():
        results = list(map_blocks(run, with_final(folds, training)))
    return Validated(results[-1], results[: len(folds)], problem)
