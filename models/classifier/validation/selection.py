"""Choosing, tuning and calibrating a method, on training rows alone."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from ....analysis.arrays import Floats, Integers
from ....analysis.errors import PhytoscopeError, listed
from ..estimators.methods import METHODS
from ..estimators.pipeline import Pipeline, softmax, verdicts
from ..estimators.predictors import Predictor
from ..estimators.preprocessing import Preprocessing
from ..estimators.problem import Problem
from ..estimators.scaling import Scaling
from .folds import inner_folds
from .scores import main_score

_NEVER = -30.0  # the score of a class that training never saw


@dataclass(frozen=True)
class Candidate:
    """One of `METHODS`, with one choice of its settings and of preprocessing."""

    method: str
    settings: dict[str, Any]
    rank: int = 0  # in the method's order of preference

    preprocessing: Preprocessing = field(default_factory=Preprocessing)

    @property
    def title(self) -> str:
        """The method and its preprocessing in words, without the settings."""
        steps = str(self.preprocessing)
        return METHODS[self.method].title + (f" after {steps}" if steps else "")

    def __str__(self) -> str:
        settings = ", ".join(f"{name} = {value}" for name, value in self.settings.items())
        return f"{self.title} ({settings})"

    def fit(self, scaled: Problem) -> Predictor:
        """Fit, coping with folds that lack a class."""
        present, target = np.unique(scaled.target, return_inverse=True)
        if len(present) == 1:
            bias = present
            if scaled.classes:
                bias = np.where(np.arange(scaled.classes) == present, 0, _NEVER)
            weights = np.zeros((scaled.rows.shape[1], len(bias)))
            return Predictor("linear", {"weights": weights, "bias": bias})
        if not scaled.classes or len(present) == scaled.classes:
            return METHODS[self.method].fit(scaled, **self.settings)
        fitted = self.fit(replace(scaled, target=target, classes=len(present)))
        return _Widened(fitted.kind, fitted.arrays, present, scaled.classes)


@dataclass(frozen=True)
class _Widened(Predictor):
    """Only ever used within validation: the saved model has seen every class."""

    present: Integers
    classes: int

    def scores(self, rows: Floats) -> Floats:
        scores = np.full((len(rows), self.classes), _NEVER)
        scores[:, self.present] = super().scores(rows)
        return scores


@dataclass(frozen=True)
class Tuned:
    """A candidate, with the calibration and the merit that inner validation gave it."""

    candidate: Candidate
    calibration: Floats
    merit: float = 0.0


def candidates(
    methods: Sequence[str], fixed: Mapping[str, Any], preprocessings: Sequence[Preprocessing]
) -> list[Candidate]:
    """The methods and settings to choose among. `fixed` settings are the user's, and not tuned."""
    found = []
    for name in methods:
        usual = METHODS[name].settings
        if unknown := set(fixed) - set(usual[0]):
            raise PhytoscopeError(
                f"SETTINGS: {name} has no setting {listed(unknown)}, only {listed(usual[0])}. "
                "Choose a METHOD that has."
            )
        fractional = ["c", "shrinkage", "lambda"]
        if name == "svm":  # the width of its kernel, not of a layer
            fractional.append("width")
        if counts := [n for n in fixed if n not in fractional and not isinstance(fixed[n], int)]:
            raise PhytoscopeError(f"SETTINGS: {listed(counts)} must be a whole number.")
        every = [settings | dict(fixed) for settings in usual]
        distinct = [one for number, one in enumerate(every) if one not in every[:number]]
        found += [
            Candidate(name, one, rank, steps)
            for steps in preprocessings
            for rank, one in enumerate(distinct)
        ]
    return found


def select(problem: Problem, among: list[Candidate]) -> list[Tuned]:
    """The best settings of each method and preprocessing, by inner validation."""
    if len(problem) < 1000:  # small tables get more folds, to steady the choice
        fold_count = 4
    elif len(among) > 1:
        fold_count = 3
    else:
        fold_count = 2
    scores = np.zeros((len(among), len(problem), max(problem.classes, 1)))
    tried = [Tuned(candidate, calibration=np.zeros(0)) for candidate in among]
    for training, test in inner_folds(problem, fold_count):
        for number, pipeline in enumerate(fit_pipelines(problem.take(training), tried)):
            scores[number, test] = pipeline.scores(problem.rows[test])
    calibrations = [_calibration(one, problem) for one in scores]
    merits = [
        _merit(one, fitted, problem) for one, fitted in zip(scores, calibrations, strict=True)
    ]
    # A less usual setting must win by more than luck. The weakly regularised ones come last,
    # since they fit one flight's calibration and fail on the next.
    ranks = [candidate.rank for candidate in among]
    merits = list(merits - 0.25 * np.sqrt(np.divide(ranks, len(problem))))
    best: dict[str, int] = {}
    for number in np.argsort(np.negative(merits), kind="stable"):
        best.setdefault(among[number].title, int(number))
    return [Tuned(among[n], calibrations[n], merits[n]) for n in sorted(best.values())]


def fit_pipelines(problem: Problem, tuned: list[Tuned]) -> list[Pipeline]:
    """Fit each candidate to the unscaled problem. Those with one preprocessing share its work."""
    prepared = cache(partial(scaled_problem, problem))
    pipelines = []
    for one in tuned:
        steps = one.candidate.preprocessing
        scaling, scaled = prepared(steps)
        pipelines.append(Pipeline(scaling, one.candidate.fit(scaled), one.calibration, steps))
    return pipelines


def scaled_problem(problem: Problem, steps: Preprocessing) -> tuple[Scaling, Problem]:
    """The scaling that is fitted to the augmented, preprocessed rows; and those rows, scaled."""
    problem = problem.augmented()
    rows = steps(problem.rows)
    scaling = Scaling.fit(rows)
    return scaling, replace(problem, rows=scaling(rows))


def _merit(scores: Floats, calibration: Floats, problem: Problem) -> float:
    """The main score, less the Brier score, which tells apart candidates that nearly tie."""
    merit = main_score(problem.target, verdicts(scores), problem.classes)
    if problem.classes:
        probabilities = softmax(calibration[0] * scores + calibration[1:])
        one_hot = np.eye(problem.classes)[problem.target]
        merit -= np.square(probabilities - one_hot).sum(axis=1).mean()
    return merit


def _calibration(scores: Floats, problem: Problem) -> Floats:
    """Platt's scaling for any number of classes, fitted to scores of unseen rows."""
    if not problem.classes:
        return np.array([1.0, 0.0])
    centred = (scores - scores.max(axis=1, keepdims=True)).clip(_NEVER)
    # As Platt advises, a class of n rows is never more than (n + 1) / (n + 2) certain.
    doubt = 1 / (problem.counts[problem.target, None] + 2)
    is_true = np.eye(problem.classes, dtype=bool)[problem.target]
    wanted = np.where(is_true, 1 - doubt, doubt / (problem.classes - 1))

    def loss(terms: Floats) -> tuple[float, Floats]:
        probabilities = softmax(terms[0] * centred + terms[1:])
        excess = probabilities - wanted
        gradient = np.hstack([(excess * centred).sum(), excess.sum(axis=0)])
        cross_entropy = -(wanted * np.log(probabilities + 1e-300)).sum()
        return cross_entropy / len(problem), gradient / len(problem)

    bounds = [(0, 100)] + [(-20, 20)] * problem.classes
    start = np.hstack([0.5, np.zeros(problem.classes)])
    return np.asarray(minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x)


@contextmanager
def fitting_quietly() -> Iterator[None]:
    """One thread for each fit, which also makes results the same on any number of cores."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
