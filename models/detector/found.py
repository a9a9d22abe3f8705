"""Plants that a network has found."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Found:
    """Plants in one pixel grid. `health` and `masks` have no columns without their heads."""

    boxes: NDArray[Any]
    scores: NDArray[Any]
    health: NDArray[Any]
    masks: NDArray[Any]

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: Any) -> "Found":
        return Found(*(getattr(self, field.name)[rows] for field in fields(self)))

    def moved(self, right: float, down: float) -> "Found":
        boxes = self.boxes + np.array([right, down, right, down], float)
        return Found(boxes, self.scores, self.health, self.masks)

    @staticmethod
    def joined(parts: "list[Found]") -> "Found":
        filled = [part for part in parts if len(part)]
        if not filled:
            return Found(np.zeros((0, 4)), np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0, 0)))
        names = [field.name for field in fields(Found)]
        return Found(*(np.concatenate([getattr(part, name) for part in filled]) for name in names))
