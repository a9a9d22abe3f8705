"""Three ways of choosing bands, and their vote. Rows come standardised."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE, SequentialFeatureSelector
from sklearn.linear_model import RidgeClassifier

from ...analysis.arrays import Integers
from ...analysis.packages import why_unusable
from ..classifier.estimators.problem import Problem
from ..classifier.estimators.trees import grow_xgboost
from ..classifier.validation.folds import inner_folds


def voted_bands(problem: Problem, count: int, as_studied: bool) -> Integers:
    """The `count` bands with most votes; of equals, those that some voter ranks highest."""
    bands = problem.rows.shape[1]
    if count >= bands:
        return np.arange(bands)
    forest = RandomForestClassifier(class_weight="balanced", random_state=problem.seed)
    if as_studied:
        adding = SequentialFeatureSelector(
            forest, n_features_to_select=count, cv=inner_folds(problem, 3)
        )
        forward = adding.fit(problem.rows, problem.target).get_support(indices=True)
        dropping = RFE(forest, n_features_to_select=count)
    else:
        forward = forward_order(problem, count)
        ridge = RidgeClassifier(class_weight="balanced")
        dropping = RFE(ridge, n_features_to_select=count, step=0.05)
    survivors = dropping.fit(problem.rows, problem.target).get_support(indices=True)
    votes = np.zeros(bands)
    best_rank = np.full(bands, bands)
    important = np.zeros(0, int) if why_unusable("xgboost") else _by_importance(problem)[:count]
    for choice in (important, forward, survivors):
        votes[choice] += 1
    rankings = [important] if as_studied else [important, forward]
    for ranked in rankings:
        best_rank[ranked] = np.minimum(best_rank[ranked], np.arange(len(ranked)))
    return np.sort(np.lexsort([best_rank, -votes])[:count])


def _by_importance(problem: Problem) -> Integers:
    """The bands that XGBoost splits on, by their total gain."""
    booster, _ = grow_xgboost(problem, depth=4)
    gains = booster.get_score(importance_type="total_gain")
    names = sorted(gains, key=gains.get, reverse=True)
    return np.array([int(name.removeprefix("f")) for name in names], int)


def forward_order(problem: Problem, count: int) -> Integers:
    """Bands in the order in which each most improves a ridge regression on the classes.

    Growing one Cholesky factor gives every band's gain at once, without refitting.
    """
    weights = problem.weights
    rows = (problem.rows - np.average(problem.rows, 0, weights)) * np.sqrt(weights)[:, None]
    aims = rows.T @ (np.eye(problem.classes)[problem.target] * np.sqrt(weights)[:, None])
    left = np.square(rows).sum(axis=0) + 1
    order = []
    factor = np.zeros((min(count, len(left)), len(left)))
    for row in factor:
        gains = np.square(aims).sum(axis=1) / left
        best = int(gains.argmax())
        order.append(best)
        row[:] = (rows[:, best] @ rows - factor[:, best] @ factor) / np.sqrt(left[best])
        aims -= np.outer(row, aims[best] / np.sqrt(left[best]))
        left -= row**2
        left[best] = -1  # which makes its gain negative from now on
    return np.array(order)
