"""The methods: how each is fitted, and the settings among which it is tuned."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, SVR

from ....analysis.arrays import Floats
from ....analysis.errors import PhytoscopeError
from ....analysis.packages import why_unusable
from ....analysis.progress import log
from ....analysis.spectra.columns import MOMENTS
from . import trees
from .pls import PLSLogisticClassifier, TrilinearPLSClassifier
from .predictors import Matrix, Predictor
from .problem import Problem


@dataclass(frozen=True)
class Method:
    """A way of learning. `fit` takes a scaled problem, and one of the `settings` as keywords."""

    title: str
    fit: Callable[..., Predictor]
    settings: list[dict[str, Any]]  # in order of preference
    rates: bool = True  # whether it can learn ratings too
    automatic: bool = True  # whether METHOD=auto tries it
    package: str = ""  # that it alone needs, and that some computers lack


def _linear(weights: Floats, bias: Floats, problem: Problem) -> dict[str, Matrix]:
    """From scikit-learn's layout, in which two classes share one row."""
    weights = np.atleast_2d(weights)
    bias = np.atleast_1d(bias)
    if problem.classes == 2:
        weights = np.vstack([0 * weights, weights])
        bias = np.hstack([0, bias])
    return {"weights": weights.T, "bias": bias}


def _fit_logistic(problem: Problem, c: float) -> Predictor:
    model = LogisticRegression(C=c, max_iter=300) if problem.classes else Ridge(1 / c)
    model.fit(problem.rows, problem.target, problem.weights)
    return Predictor("linear", _linear(model.coef_, model.intercept_, problem))


def _fit_lda(problem: Problem, shrinkage: float) -> Predictor:
    """Equal priors, and a covariance drawn towards a sphere, as in scikit-learn's lsqr solver."""
    members = (problem.rows[problem.target == number] for number in range(problem.classes))
    means = np.array([rows.mean(axis=0) for rows in members])
    root_weights = np.sqrt(problem.weights / len(problem))
    spread = (problem.rows - means[problem.target]) * root_weights[:, None]
    sphere = max(shrinkage * np.square(spread).sum() / spread.shape[1], 1e-12)
    # Solving in the rows' own space keeps spectra of thousands of bands quick.
    _, singular, axes = np.linalg.svd(spread, full_matrices=False)
    along = 1 / ((1 - shrinkage) * singular**2 + sphere) - 1 / sphere
    weights = means / sphere + (means @ axes.T * along) @ axes
    return Predictor("linear", {"weights": weights.T, "bias": -(weights * means).sum(axis=1) / 2})


def _fit_svm(problem: Problem, c: float, width: float) -> Predictor:
    return Predictor("radial", _machines(problem, c, width))


def _fit_linear_svm(problem: Problem, c: float) -> Predictor:
    arrays = _machines(problem, c, kernel="linear")
    weights = arrays["vectors"].T @ arrays["weights"]
    return Predictor("linear", {"weights": weights, "bias": arrays["bias"]})


def _fit_polynomial_svm(problem: Problem, c: float, degree: int) -> Predictor:
    arrays = _machines(problem, c, kernel="poly", degree=degree)
    return Predictor("polynomial", arrays | {"degree": np.array(degree)})


def _machines(problem: Problem, c: float, width: float = 1, **kernel: Any) -> dict[str, Matrix]:
    gamma = 1 / (width * max(problem.rows.var(axis=0).sum(), 1e-12))
    if problem.classes:
        machines = [
            SVC(C=c, gamma=gamma, class_weight="balanced", **kernel).fit(problem.rows, side)
            for side in problem.sides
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
    return arrays | {"vectors": problem.rows[used], "gamma": np.array(gamma)}


def _fit_components(
    problem: Problem, model: PLSLogisticClassifier | TrilinearPLSClassifier
) -> Predictor:
    model.fit(problem.rows, problem.target)
    return Predictor("linear", _linear(model.coef_, model.intercept_, problem))


def _fit_plsplr(problem: Problem, **settings: Any) -> Predictor:
    model = PLSLogisticClassifier(settings["components"], settings["lambda"], balanced=True)
    return _fit_components(problem, model)


def _fit_npls(problem: Problem, components: int) -> Predictor:
    return _fit_components(problem, TrilinearPLSClassifier(components, len(MOMENTS), balanced=True))


def _fit_small_mlp(layers: tuple[int, ...], problem: Problem, epochs: int) -> Predictor:
    model = MLPClassifier(
        layers,
        batch_size=min(32, len(problem)),
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=problem.seed,
    ).fit(problem.rows, problem.target, problem.weights)
    last = _linear(model.coefs_[-1].T, model.intercepts_[-1], problem)
    weights = [*model.coefs_[:-1], last["weights"]]
    biases = [*model.intercepts_[:-1], last["bias"]]
    arrays = {f"weights{n}": array for n, array in enumerate(weights)}
    arrays |= {f"bias{n}": array for n, array in enumerate(biases)}
    return Predictor("layers", arrays)


def _fit_cubist(problem: Problem, committees: int) -> Predictor:
    from .rules import fit_cubist

    return fit_cubist(problem, committees)


def _fit_knn(problem: Problem, k: int) -> Predictor:
    values = problem.target[:, None]
    if problem.classes:
        values = np.eye(problem.classes)[problem.target] * problem.weights[:, None]
    arrays = {"vectors": problem.rows, "values": values, "count": np.array(min(k, len(problem)))}
    return Predictor("neighbours", arrays | problem.votes)


def _fit_mlp(problem: Problem, **settings: int) -> Predictor:
    from . import networks  # imports torch

    return networks.fit_mlp(problem, **settings)


def _fit_cnn(problem: Problem, **settings: int) -> Predictor:
    from . import networks

    return networks.fit_cnn(problem, **settings)


_on_request = partial(Method, rates=False, automatic=False)
METHODS = {
    "logistic": Method(
        "Logistic regression", _fit_logistic, [{"c": c} for c in (0.1, 0.01, 1, 10)]
    ),
    "lda": Method(
        "Shrinkage LDA", _fit_lda, [{"shrinkage": s} for s in (0.1, 0.5, 0.01, 1e-4)], rates=False
    ),
    "svm": Method(
        "RBF support vector machine",
        _fit_svm,
        [{"c": c, "width": w} for c, w in ((1, 1), (10, 1), (10, 8), (100, 8))],
    ),
    "knn": Method("k-nearest neighbours", _fit_knn, [{"k": k} for k in (7, 3, 15)]),
    "tree": Method("Decision tree", trees.fit_tree, [{"depth": d} for d in (4, 2, 8)]),
    "forest": Method("Random forest", trees.fit_forest, [{"trees": 100}]),
    "lightgbm": Method("LightGBM", trees.fit_lightgbm, [{"leaves": 15}], package="lightgbm"),
    "xgboost": Method("XGBoost", trees.fit_xgboost, [{"depth": 4}], package="xgboost"),
    "mlp": _on_request(
        "Sigmoid MLP",
        _fit_mlp,
        [{"width": 392, "depth": 2, "epochs": 0, "batch": 64}],
        package="torch",
    ),
    "cnn": _on_request("1D CNN", _fit_cnn, [{"epochs": 0, "batch": 64}], package="torch"),
    "plsplr": _on_request(
        "PLS-PLR",
        _fit_plsplr,
        [{"components": n, "lambda": penalty} for n in (2, 4, 7) for penalty in (0.1, 1.0, 10.0)],
    ),
    "npls": _on_request("NPLS-DA", _fit_npls, [{"components": n} for n in (7, 3, 12)]),
    "linear-svm": _on_request("Linear SVM", _fit_linear_svm, [{"c": c} for c in (1, 0.1, 0.01)]),
    "polynomial-svm": _on_request(
        "Polynomial SVM", _fit_polynomial_svm, [{"c": c, "degree": 2} for c in (91, 10, 1)]
    ),
    "mlp-22": _on_request("ReLU MLP, 22 units", partial(_fit_small_mlp, (22,)), [{"epochs": 300}]),
    "mlp-64-8": _on_request(
        "ReLU MLP, 64 and 8 units", partial(_fit_small_mlp, (64, 8)), [{"epochs": 350}]
    ),
    "cubist": _on_request(
        "Cubist", _fit_cubist, [{"committees": n} for n in (5, 1)], package="cubist"
    ),
}
# Neighbouring bands say nearly the same, which suits these and wastes the splits of trees.
FOR_SPECTRA = ("logistic", "lda", "svm")


def usable_methods(names: list[str]) -> list[str]:
    """The methods whose packages load here. Having none is an error."""
    faults = {name: why_unusable(METHODS[name].package) for name in names if METHODS[name].package}
    found = [name for name in names if not faults.get(name)]
    for name, fault in faults.items():
        if fault and not found:
            raise PhytoscopeError(f"METHOD={name} cannot be used. {fault}")
        if fault:
            log.warning(f"Going on without {METHODS[name].title}. {fault}")
    return found
