"""The banana study's two partial least squares classifiers, as scikit-learn estimators.

Both end as one weight for each feature. With more than two classes, each is set against the rest.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ....analysis.arrays import Floats
from .predictors import Matrix

_MOST_STEPS = 50


class _ComponentClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`rotations_` turn centred rows into components, for each class that is set apart."""

    balanced: bool  # whether all classes weigh the same

    def _fit_side(self, rows: Floats, side: Matrix, weights: Floats) -> tuple[Floats, Floats]:
        """The rotation, and the logit's intercept and slopes."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from samples by features, and their labels, of which two at least must differ."""
        rows, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, target = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("It takes more than one class.")
        weights = compute_sample_weight("balanced" if self.balanced else None, y)
        self.centre_ = np.average(rows, axis=0, weights=weights)
        apart = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        fitted = [
            self._fit_side(rows - self.centre_, (target == n).astype(float), weights) for n in apart
        ]
        self.rotations_ = [rotation for rotation, _ in fitted]
        self.logits_ = [logit for _, logit in fitted]
        self.coef_ = np.array([rotation @ logit[1:] for rotation, logit in fitted])
        self.intercept_ = np.array([logit[0] for _, logit in fitted]) - self.coef_ @ self.centre_
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Log-odds of each class against the rest; of two classes, a vector for the second."""
        check_is_fitted(self)
        scores = validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_
        return np.asarray(scores[:, 0] if len(self.classes_) == 2 else scores)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Probabilities, with a column for each of `classes_`."""
        scores = self.decision_function(X)
        both = np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores
        return np.asarray(softmax(both, axis=1))

    def predict(self, X: ArrayLike) -> Matrix:
        """The likeliest of `classes_` for each sample."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class PLSLogisticClassifier(_ComponentClassifier):
    """PLS-PLR: Bastien's PLS, in which every regression is a ridge logistic one.

    `penalty` is the λ in: log-likelihood - λ (sum of the squared slopes).
    """

    def __init__(self, n_components: int = 2, penalty: float = 0.1, balanced: bool = False) -> None:
        self.n_components = n_components
        self.penalty = penalty
        self.balanced = balanced

    def _fit_side(self, rows: Floats, side: Matrix, weights: Floats) -> tuple[Floats, Floats]:
        components = _Components(rows, weights)
        known = np.ones((len(rows), 1))
        logit: Floats = np.zeros(1)
        for _ in range(self.n_components):
            # A feature weighs as much as its slope in a regression on it and the components so far.
            slopes = _slopes_beside(known, logit, components.rest, side, weights, self.penalty)
            if not components.add(slopes):
                break
            known = np.column_stack([known[:, 0], rows @ components.rotation])
            logit = _ridge_logit(known, side, weights, self.penalty)
        return components.rotation, logit


class TrilinearPLSClassifier(_ComponentClassifier):
    """NPLS-DA: Bro's trilinear PLS1, then a logit with no intercept.

    A row holds `depth` values for the first band, then as many for the second, and so on.
    """

    def __init__(self, n_components: int = 7, depth: int = 1, balanced: bool = False) -> None:
        self.n_components = n_components
        self.depth = depth
        self.balanced = balanced

    def _fit_side(self, rows: Floats, side: Matrix, weights: Floats) -> tuple[Floats, Floats]:
        rest = rows - rows.mean(axis=0)
        left = side - side.mean()
        directions = []
        slopes = []
        for _ in range(self.n_components):
            covariances = (left @ rest).reshape(-1, self.depth)
            by_band, strength, by_moment = np.linalg.svd(covariances, full_matrices=False)
            if strength[0] < 1e-9:
                break
            directions.append(np.outer(by_band[:, 0], by_moment[0]).ravel())
            scores = rest @ directions[-1]
            slopes.append(scores @ left / (scores @ scores))
            left = left - slopes[-1] * scores
            rest = rest - np.outer(scores, directions[-1])
        # Undo the deflations, last first, so that the sum applies to the rows as they are.
        summed = np.zeros(rows.shape[1])
        for direction, slope in zip(directions[::-1], slopes[::-1], strict=True):
            summed += direction * (slope - direction @ summed)
        rotation = summed[:, None]
        # The slight penalty keeps the slope finite where the classes are wholly apart.
        steepness = _ridge_logit(rows @ rotation, side, weights, 0.01, intercept=False)
        return rotation, np.hstack([0, steepness])


class _Components:
    """Uncorrelated components, and the `rest` of the rows that they leave unexplained."""

    def __init__(self, rows: Floats, weights: Floats) -> None:
        self.rest = rows.copy()
        self.weights = weights
        self.rotation = self.loadings = np.zeros((rows.shape[1], 0))

    def add(self, direction: Floats) -> bool:
        """Add the component along `direction`; False if nothing is left along it."""
        direction = direction / max(float(np.linalg.norm(direction)), 1e-300)
        scores = self.rest @ direction
        if (size := self.weights @ scores**2) < 1e-12:
            return False
        loading = (self.weights * scores) @ self.rest / size
        self.rest -= np.outer(scores, loading)
        direct = direction - self.rotation @ (self.loadings.T @ direction)
        self.rotation = np.column_stack([self.rotation, direct])
        self.loadings = np.column_stack([self.loadings, loading])
        return True


def _ridge_logit(
    terms: Floats, side: Matrix, weights: Floats, penalty: float, intercept: bool = True
) -> Floats:
    """By Newton's method. With `intercept`, the first term is the constant and goes unpenalised."""
    logit = np.zeros(terms.shape[1])
    ridge = np.full(len(logit), 2.0 * penalty)
    if intercept:
        ridge[0] = 1e-9
    for _ in range(_MOST_STEPS):
        chance = expit(terms @ logit)
        curvature = (terms.T * weights * chance * (1 - chance)) @ terms + np.diag(ridge)
        step = np.linalg.solve(curvature, (weights * (side - chance)) @ terms - ridge * logit)
        logit += step
        if np.abs(step).max(initial=0) < 1e-8:
            break
    return logit


def _slopes_beside(
    known: Floats, start: Floats, extra: Floats, side: Matrix, weights: Floats, penalty: float
) -> Floats:
    """Each column of `extra`'s slope in `_ridge_logit` on `known` and it, all fitted together."""
    size = known.shape[1]
    logits = np.tile(np.hstack([start, 0]), (extra.shape[1], 1))
    ridge = np.hstack([1e-9, np.full(size, 2.0 * penalty)])
    pairs = (known[:, :, None] * known[:, None]).reshape(len(known), -1)
    curvature = np.empty((len(logits), size + 1, size + 1))
    for _ in range(_MOST_STEPS):
        sums = known @ logits[:, :-1].T + extra * logits[:, -1]
        chance = 0.5 + 0.5 * np.tanh(sums / 2)
        error = weights[:, None] * (side[:, None] - chance)
        spread = weights[:, None] * chance * (1 - chance)
        curvature[:, :-1, :-1] = (spread.T @ pairs).reshape(-1, size, size)
        spread *= extra
        curvature[:, -1, :-1] = curvature[:, :-1, -1] = spread.T @ known
        curvature[:, -1, -1] = np.einsum("ij,ij->j", spread, extra)
        gradient = np.column_stack([error.T @ known, np.einsum("ij,ij->j", error, extra)])
        step = np.linalg.solve(curvature + np.diag(ridge), (gradient - ridge * logits)[..., None])
        logits += step[..., 0] / np.maximum(np.abs(step).max(axis=1) / 5, 1)
        if np.abs(step).max() < 1e-3:
            break
    return logits[:, -1]


def fit_figures(side: Matrix, chance: Floats) -> dict[str, float]:
    """A binary model's deviance and its three pseudo-R²."""

    def log_likelihood(p: Floats) -> float:
        return float(np.log(np.where(side, p, 1 - p).clip(1e-300)).sum())

    fitted = log_likelihood(chance)
    null = log_likelihood(side.mean())
    cox_snell = 1 - np.exp(2 * (null - fitted) / len(side))
    return {
        "Deviance": -2 * fitted,
        "McFadden": 1 - fitted / null,
        "Cox\N{EN DASH}Snell": cox_snell,
        "Nagelkerke": cox_snell / (1 - np.exp(2 * null / len(side))),
    }
