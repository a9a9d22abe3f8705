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

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Any) -> "Problem":
        return replace(
            self, rows=self.rows[rows], target=self.target[rows], groups=self.groups[rows]
        )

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
