"""Splitting rows for validation, with every group kept whole."""

from dataclasses import replace

import numpy as np

from ..estimators.predictors import Matrix
from ..estimators.problem import Problem

Fold = tuple[Matrix, Matrix]  # training rows, test rows


def balanced_parts(problem: Problem, shares: list[float]) -> Matrix:
    """A part for each row, such that each part gets about its share of every class."""
    rng = np.random.default_rng(problem.seed)
    _, group = np.unique(problem.groups, return_inverse=True)
    strata = (
        problem.target
        if problem.classes
        else problem.target.argsort().argsort() * 3 // len(problem)
    )
    content = np.zeros((group.max() + 1, strata.max() + 1))
    np.add.at(content, (group, strata), 1)
    content /= np.maximum(content.sum(axis=0), 1)
    order = rng.permutation(len(content))
    held = np.zeros((len(shares), content.shape[1]))
    part = np.zeros(len(content), int)
    # Largest groups first, each to the part that most lacks what it holds.
    for number in order[np.argsort(-content[order].max(axis=1), kind="stable")]:
        need = (held + content[number] / 2) @ content[number] + 1e-9 * held.sum(axis=1)
        part[number] = np.argmin(need / shares)
        held[part[number]] += content[number]
    return np.asarray(part[group])


def k_folds(problem: Problem, count: int) -> list[Fold]:
    return _each_left_out(balanced_parts(problem, [1 / count] * count))


def inner_folds(problem: Problem, count: int) -> list[Fold]:
    """Within training rows, which may all be of one group; that must then be split."""
    single = len(np.unique(problem.groups)) < 2
    return k_folds(replace(problem, groups=np.arange(len(problem))) if single else problem, count)


def _each_left_out(parts: Matrix) -> list[Fold]:
    return [(np.flatnonzero(parts != p), np.flatnonzero(parts == p)) for p in np.unique(parts)]


def outer_folds(problem: Problem, scheme: str) -> list[Fold]:
    if scheme == "leave-one-out":
        return _each_left_out(problem.groups)
    if scheme == "split":
        return _each_left_out(balanced_parts(problem, [0.7, 0.3]))[1:]
    return k_folds(problem, 5)
