"""Nested validation: the whole procedure of choosing and fitting is scored on rows it never saw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ....analysis.blocks import map_blocks
from ..estimators.pipeline import Pipeline
from ..estimators.predictors import Matrix
from ..estimators.problem import Problem
from .folds import Fold
from .selection import Candidate, fit_pipelines, fitting_quietly, select


@dataclass(frozen=True)
class Trial:
    """One run of the procedure, and what it said of the rows held out from it."""

    fold: Fold
    chosen: Candidate
    pipeline: Pipeline
    said: Matrix
    probabilities: Matrix
    said_by_method: dict[str, Matrix]


@dataclass(frozen=True)
class Validated:
    final: Trial  # fitted on all training rows
    trials: list[Trial]
    problem: Problem  # training rows, then any separate test rows

    @property
    def rows(self) -> Matrix:
        """The held-out rows, in the order of `said` and `probabilities`."""
        return np.concatenate([trial.fold[1] for trial in self.trials])

    @property
    def truth(self) -> Matrix:
        return np.asarray(self.problem.target[self.rows])

    @property
    def said(self) -> Matrix:
        return np.concatenate([trial.said for trial in self.trials])

    @property
    def probabilities(self) -> Matrix:
        return np.concatenate([trial.probabilities for trial in self.trials])

    def said_by(self, title: str) -> Matrix:
        return np.concatenate([trial.said_by_method[title] for trial in self.trials])


def with_final(folds: list[Fold], training: Matrix) -> list[Fold]:
    """The folds, ending in one that trains on everything, as that of a test table already does."""
    return folds if len(folds[0][0]) == len(training) else [*folds, (training, training[:0])]


def validate(
    problem: Problem,
    training: Matrix,
    folds: list[Fold],
    among: Callable[[Matrix], list[Candidate]],
) -> Validated:
    """Run the procedure on each fold, and on all of `training` for the model that is kept.

    `among` gives the candidates for a fold, from the numbers of its training rows.
    """

    def run(fold: Fold) -> Trial:
        seen = problem.take(fold[0])
        unseen = problem.rows[fold[1]]
        selection = select(seen, among(fold[0]))
        tuned = selection.tuned if len(unseen) else [selection.tuned[selection.best]]
        pipelines = fit_pipelines(seen, tuned)
        best = selection.best if len(unseen) else 0
        by_method = {
            candidate.title: pipeline.predict(unseen)[0]
            for (candidate, _, _), pipeline in zip(tuned, pipelines, strict=True)
        }
        return Trial(
            fold, tuned[best][0], pipelines[best], *pipelines[best].predict(unseen), by_method
        )

    with fitting_quietly():
        trials = list(map_blocks(run, with_final(folds, training)))
    return Validated(trials[-1], trials[: len(folds)], problem)
