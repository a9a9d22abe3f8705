"""The methods: how each is fitted, and the settings among which it is tuned."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC, SVR

from . import trees
from .predictors import Matrix, Predictor
from .problem import Problem


@dataclass(frozen=True)
class Method:
    title: str
    fit: Callable[..., Predictor]
    settings: list[dict[str, Any]]  # in order of preference
    rates: bool = True  # whether it can learn ratings too
    automatic: bool = True  # whether METHOD=auto tries it


def _linear(weights: Matrix, bias: Matrix, problem: Problem) -> dict[str, Matrix]:
    """From scikit-learn's layout, in which two classes share one row."""
    weights, bias = np.atleast_2d(weights), np.atleast_1d(bias)
    if problem.classes == 2:
        weights, bias = np.vstack([0 * weights, weights]), np.hstack([0, bias])
    return {"weights": weights.T, "bias": bias}


def _fit_logistic(problem: Problem, c: float) -> Predictor:
    model = LogisticRegression(C=c, max_iter=300) if problem.classes else Ridge(1 / c)
    model.fit(problem.rows, problem.target, problem.weights)
    return Predictor("linear", _linear(model.coef_, model.intercept_, problem))


def _fit_lda(problem: Problem, shrinkage: float) -> Predictor:
    """Equal priors, and a covariance drawn towards a sphere, as in scikit-learn's lsqr solver."""
    means = np.array(
        [problem.rows[problem.target == c].mean(axis=0) for c in range(problem.classes)]
    )
    spread = (problem.rows - means[problem.target]) * np.sqrt(problem.weights / len(problem))[
        :, None
    ]
    sphere = max(shrinkage * np.square(spread).sum() / spread.shape[1], 1e-12)
    # Solving in the rows' own space keeps spectra of thousands of bands quick.
    _, singular, axes = np.linalg.svd(spread, full_matrices=False)
    along = 1 / ((1 - shrinkage) * singular**2 + sphere) - 1 / sphere
    weights = means / sphere + (means @ axes.T * along) @ axes
    return Predictor("linear", {"weights": weights.T, "bias": -(weights * means).sum(axis=1) / 2})


def _fit_svm(problem: Problem, c: float, width: float) -> Predictor:
    gamma = 1 / (width * max(problem.rows.var(axis=0).sum(), 1e-12))
    if problem.classes:
        # Each class against the rest; with two classes, the second against the first.
        sides = [problem.target == n for n in range(problem.classes == 2, problem.classes)]
        machines = [
            SVC(C=c, gamma=gamma, class_weight="balanced").fit(problem.rows, s) for s in sides
        ]
    else:
        spread = max(problem.target.std(), 1e-12)
        machines = [
            SVR(C=c * spread, gamma=gamma, epsilon=spread / 10).fit(problem.rows, problem.target)
        ]
    weights = np.zeros((len(machines), len(problem)))
    for row, machine in zip(weights, machines, strict=True):
        row[machine.support_] = machine.dual_coef_[0]
    used = weights.any(axis=0)
    arrays = _linear(weights[:, used], np.hstack([m.intercept_ for m in machines]), problem)
    return Predictor("radial", arrays | {"vectors": problem.rows[used], "gamma": np.array(gamma)})


def _fit_knn(problem: Problem, k: int) -> Predictor:
    values = problem.target[:, None]
    if problem.classes:
        values = np.eye(problem.classes)[problem.target] * problem.weights[:, None]
    arrays = {"vectors": problem.rows, "values": values, "count": np.array(min(k, len(problem)))}
    return Predictor("neighbours", arrays | problem.votes)


def _fit_network(problem: Problem, **settings: int) -> Predictor:
    from . import networks  # imports torch

    return (networks.fit_mlp if "width" in settings else networks.fit_cnn)(problem, **settings)


METHODS = {
    "logistic": Method(
        "Logistic regression", _fit_logistic, [{"c": c} for c in (0.1, 0.01, 1, 10)]
    ),
    "lda": Method(
        "Shrinkage LDA", _fit_lda, [{"shrinkage": s} for s in (0.1, 0.5, 0.01, 1e-4)], False
    ),
    "svm": Method(
        "RBF support vector machine",
        _fit_svm,
        [{"c": c, "width": w} for c, w in ((1, 1), (10, 1), (10, 8), (100, 8))],
    ),
    "knn": Method("k-nearest neighbours", _fit_knn, [{"k": k} for k in (7, 3, 15)]),
    "tree": Method("Decision tree", trees.fit_tree, [{"depth": d} for d in (4, 2, 8)]),
    "forest": Method("Random forest", trees.fit_forest, [{"trees": 100}]),
    "lightgbm": Method("LightGBM", trees.fit_lightgbm, [{"leaves": 15}]),
    "xgboost": Method("XGBoost", trees.fit_xgboost, [{"depth": 4}]),
    "mlp": Method(
        "Sigmoid MLP",
        _fit_network,
        [{"width": 392, "depth": 2, "epochs": 0, "batch": 64}],
        False,
        False,
    ),
    "cnn": Method("1D CNN", _fit_network, [{"epochs": 0, "batch": 64}], False, False),
}
