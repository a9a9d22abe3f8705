"""What a model relies on, and whether more labels would help."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from ....analysis.arrays import Floats
from ....analysis.blocks import map_blocks
from ..estimators.pipeline import verdicts
from ..estimators.predictors import Matrix
from ..estimators.trees import grow_forest
from ..validation.nested import FoldResult, Validated
from ..validation.scores import main_score
from ..validation.selection import Tuned, fit_pipelines

_MOST_SHUFFLED_FEATURES = 100
_MOST_SHUFFLED_ROWS = 300


def gini_importance(validated: Validated, features: list[str]) -> pd.Series:
    """From a random forest, whichever method was chosen; most important first."""
    problem = validated.problem.take(validated.final.fold.training)
    forest = grow_forest(replace(problem, rows=validated.final.pipeline.scaled(problem.rows)))
    importances = pd.Series(forest.feature_importances_, features)
    return importances.sort_values(ascending=False, kind="stable")


def permutation_importance(
    validated: Validated, features: list[str], ranked: list[str]
) -> pd.Series:
    """The drop in the main score on held-out rows when one feature is shuffled."""
    problem = validated.problem
    names = ranked[:_MOST_SHUFFLED_FEATURES]
    rng = np.random.default_rng(problem.seed)
    most = max(1, 5 * _MOST_SHUFFLED_ROWS // len(validated.results))
    # Few rows are each used several times, so that one lucky shuffle does not decide.
    tests = [result.fold.test for result in validated.results]
    held_out = [np.resize(rng.permutation(test), min(most, 5 * len(test))) for test in tests]
    donors = [rng.choice(validated.rows, len(rows)) for rows in held_out]
    y_true = problem.target[np.concatenate(held_out)]

    def score(columns: list[int]) -> float:
        y_pred = []
        for result, rows, donor in zip(validated.results, held_out, donors, strict=True):
            shuffled = problem.rows[rows]
            shuffled[:, columns] = problem.rows[donor[:, None], columns]
            y_pred.append(verdicts(result.pipeline.scores(shuffled)))
        return main_score(y_true, np.concatenate(y_pred), problem.classes)

    each_column = [[features.index(name)] for name in names]
    intact, *shuffled = map_blocks(score, [[], *each_column])
    return (intact - pd.Series(shuffled, names)).sort_values(ascending=False, kind="stable")


def learning_curve(validated: Validated) -> tuple[Floats, Floats]:
    """Training sizes, and the main score on the held-out rows when each fold trains on fewer."""
    problem = validated.problem
    shares = np.array([0.2, 0.4, 0.7])

    def predict(task: tuple[float, FoldResult]) -> Matrix:
        share, result = task
        rows = np.random.default_rng(problem.seed).permutation(result.fold.training)
        fewer = problem.take(rows[: max(4, round(share * len(rows)))])
        (pipeline,) = fit_pipelines(fewer, [Tuned(result.chosen, result.pipeline.calibration)])
        y_pred, _ = pipeline.predict(problem.rows[result.fold.test])
        return y_pred

    predicted = list(map_blocks(predict, list(product(shares, validated.results))))
    by_share = [*np.concatenate(predicted).reshape(len(shares), -1), validated.y_pred]
    size = np.mean([len(result.fold.training) for result in validated.results])
    scores = [main_score(validated.y_true, one, problem.classes) for one in by_share]
    return size * np.append(shares, 1), np.array(scores)
