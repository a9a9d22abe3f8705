"""Rows and what is to be learned from them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .predictors import Matrix


@dataclass(frozen=True)
class Problem:
    """`target` holds class numbers, or ratings if `classes` is 0. A group is never split."""

    rows: Matrix
    target: Matrix
    groups: Matrix
    classes: int
    seed: int = 0
    errors: Matrix | None = None  # how each row might differ in another flight

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Any) -> "Problem":
        errors = None if self.errors is None else self.errors[rows]
        return replace(
            self,
            rows=self.rows[rows],
            target=self.target[rows],
            groups=self.groups[rows],
            errors=errors,
        )

    def of_columns(self, columns: Matrix) -> "Problem":
        return replace(self, rows=self.rows[:, columns], errors=None)

    def shaken(self) -> "Problem":
        """The rows to fit on: with their errors added and, if they are few, also taken away."""
        if self.errors is None:
            return self
        signs = (1, -1) if len(self) < 1000 else (1,)
        rows = np.vstack([self.rows + sign * self.errors for sign in signs])
        return replace(self.take(np.tile(np.arange(len(self)), len(signs))), rows=rows, errors=None)

    @property
    def counts(self) -> Matrix:
        return np.bincount(self.target, minlength=self.classes)

    @property
    def weights(self) -> Matrix:
        """Balanced: every class weighs the same in all."""
        if not self.classes:
            return np.ones(len(self))
        return np.asarray(len(self) / (np.count_nonzero(self.counts) * self.counts[self.target]))

    @property
    def votes(self) -> dict[str, Matrix]:
        """The mark of a predictor whose scores are shares of votes."""
        return {"votes": np.array(1)} if self.classes else {}
