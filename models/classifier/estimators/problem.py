"""Rows and what is to be learned from them."""

from dataclasses import dataclass, replace

import numpy as np

from ....analysis.arrays import Flags, Floats, Integers
from .predictors import Matrix


@dataclass(frozen=True)
class Problem:
    """`target` holds class numbers, or ratings if `classes` is 0. A group is never split."""

    rows: Floats
    target: Matrix
    groups: Integers
    classes: int
    seed: int = 0
    errors: Floats | None = None  # how each row might differ in another flight

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Integers | Flags) -> "Problem":
        """The problem of these rows alone, given by number or as a mask."""
        errors = None if self.errors is None else self.errors[rows]
        return replace(
            self,
            rows=self.rows[rows],
            target=self.target[rows],
            groups=self.groups[rows],
            errors=errors,
        )

    def of_columns(self, columns: Integers) -> "Problem":
        """The problem of the features with these numbers, without its `errors`."""
        return replace(self, rows=self.rows[:, columns], errors=None)

    def augmented(self) -> "Problem":
        """The rows to fit on: with their errors added and, if they are few, also taken away."""
        if self.errors is None:
            return self
        signs = (1, -1) if len(self) < 1000 else (1,)
        rows = np.vstack([self.rows + sign * self.errors for sign in signs])
        repeated = self.take(np.tile(np.arange(len(self)), len(signs)))
        return replace(repeated, rows=rows, errors=None)

    @property
    def counts(self) -> Integers:
        """How many rows each class has. Not for ratings."""
        return np.bincount(self.target, minlength=self.classes)

    @property
    def weights(self) -> Floats:
        """A weight for each row, such that every class weighs the same in all; 1 for ratings."""
        if not self.classes:
            return np.ones(len(self))
        return np.asarray(len(self) / (np.count_nonzero(self.counts) * self.counts[self.target]))

    @property
    def sides(self) -> list[Flags]:
        """Each class's rows against the rest; with two classes, only the second's."""
        apart = [1] if self.classes == 2 else range(self.classes)
        return [self.target == number for number in apart]

    @property
    def votes(self) -> dict[str, Matrix]:
        """The mark of a predictor whose scores are shares of votes."""
        return {"votes": np.array(1)} if self.classes else {}
