"""What a model relies on, and whether more labels would help."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ....analysis.blocks import map_blocks
from ..estimators.pipeline import verdicts
from ..estimators.predictors import Matrix
from ..estimators.trees import grow_forest
from ..validation.nested import Trial, Validated
from ..validation.scores import main_score
from ..validation.selection import fit_pipelines

_MOST_SHUFFLED_FEATURES = 100
_MOST_SHUFFLED_ROWS = 300


def gini_importance(validated: Validated, features: list[str]) -> pd.Series:
    """From a random forest, whichever method was chosen; most important first."""
    problem = validated.problem.take(validated.final.fold[0])
    forest = grow_forest(replace(problem, rows=validated.final.pipeline.scaled(problem.rows)))
    return pd.Series(forest.feature_importances_, features).sort_values(
        ascending=False, kind="stable"
    )


def permutation_importance(
    validated: Validated, features: list[str], ranked: list[str]
) -> pd.Series:
    """The drop in the main score on held-out rows when one feature is shuffled."""
    problem = validated.problem
    names = ranked[:_MOST_SHUFFLED_FEATURES]
    rng = np.random.default_rng(problem.seed)
    most = max(1, 5 * _MOST_SHUFFLED_ROWS // len(validated.trials))
    # Few rows are each used several times, so that one lucky shuffle does not decide.
    held_out = [
        np.resize(rng.permutation(t.fold[1]), min(most, 5 * len(t.fold[1])))
        for t in validated.trials
    ]
    donors = [rng.choice(validated.rows, len(rows)) for rows in held_out]
    truth = problem.target[np.concatenate(held_out)]

    def score(columns: list[int]) -> float:
        said = []
        for trial, rows, donor in zip(validated.trials, held_out, donors, strict=True):
            shuffled = problem.rows[rows]
            shuffled[:, columns] = problem.rows[donor[:, None], columns]
            said.append(verdicts(trial.pipeline.scores(shuffled)))
        return main_score(truth, np.concatenate(said), problem.classes)

    intact, *shuffled = map_blocks(score, [[], *([features.index(name)] for name in names)])
    return (intact - pd.Series(shuffled, names)).sort_values(ascending=False, kind="stable")


def learning_curve(validated: Validated) -> tuple[Matrix, Matrix]:
    """Training sizes, and the main score on the held-out rows when each fold trains on fewer."""
    problem = validated.problem
    shares = np.array([0.2, 0.4, 0.7])

    def said(task: tuple[float, Trial]) -> Matrix:
        share, trial = task
        rows = np.random.default_rng(problem.seed).permutation(trial.fold[0])
        fewer = problem.take(rows[: max(4, round(share * len(rows)))])
        (pipeline,) = fit_pipelines(fewer, [(trial.chosen, 0, trial.pipeline.calibration)])
        return pipeline.predict(problem.rows[trial.fold[1]])[0]

    results = list(map_blocks(said, [(share, t) for share in shares for t in validated.trials]))
    by_share = [*np.concatenate(results).reshape(len(shares), -1), validated.said]
    size = np.mean([len(trial.fold[0]) for trial in validated.trials])
    scores = [main_score(validated.truth, one, problem.classes) for one in by_share]
    return size * np.append(shares, 1), np.array(scores)
