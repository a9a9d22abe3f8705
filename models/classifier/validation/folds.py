"""Splitting rows for validation, with every group kept whole."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....analysis.arrays import Integers
from ..estimators.problem import Problem


class Fold(NamedTuple):
    """The numbers of the rows to train on, and of those held out."""

    training: Integers
    test: Integers


def balanced_parts(problem: Problem, shares: list[float]) -> Integers:
    """A part for each row, such that each part gets about its share of every class."""
    rng = np.random.default_rng(problem.seed)
    _, group = np.unique(problem.groups, return_inverse=True)
    strata = problem.target
    if not problem.classes:  # ratings are balanced by thirds
        strata = problem.target.argsort().argsort() * 3 // len(problem)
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
    """Stratified folds of whole groups: `count` of them, or fewer if groups are too few."""
    return _each_left_out(balanced_parts(problem, [1 / count] * count))


def inner_folds(problem: Problem, count: int) -> list[Fold]:
    """Within training rows, which may all be of one group; that must then be split."""
    if len(np.unique(problem.groups)) < 2:
        problem = replace(problem, groups=np.arange(len(problem)))
    return k_folds(problem, count)


def _each_left_out(parts: Integers) -> list[Fold]:
    return [Fold(np.flatnonzero(parts != p), np.flatnonzero(parts == p)) for p in np.unique(parts)]


def outer_folds(problem: Problem, scheme: str) -> list[Fold]:
    """The folds of "leave-one-out" (by group), of "split" (70/30), or else five."""
    if scheme == "leave-one-out":
        return _each_left_out(problem.groups)
    if scheme == "split":
        return _each_left_out(balanced_parts(problem, [0.7, 0.3]))[1:]
    return k_folds(problem, 5)
