"""What a network must do to be a detector. The rest of the package knows no more of it."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...analysis.imagery.reader import Pixels
from .backbones import Trunk
from .crops import Crop
from .found import Found
from .health_loss import HealthLoss


@dataclass(frozen=True)
class Prediction:
    """What a network sees in one tile."""

    found: Found
    areas: NDArray[np.uint8] | None  # each pixel's health class from 1, or 0 for no plant


class Network(Protocol):
    """It takes standardised bands, at the detector's pixel size, with NaN for nodata."""

    stride: int  # a tile's sides must be multiples of this
    backbone: Trunk  # the pretrained part, which training may freeze

    @property
    def module(self) -> nn.Module:
        """That which holds all of its weights."""

    def loss(self, crops: list[Crop], health_loss: HealthLoss) -> Tensor:
        """What one step of training minimises."""

    def predict(
        self,
        tiles: Pixels,
        threshold: float,
        overlap: float,
        half: torch.dtype | None = None,
        areas: bool = False,
    ) -> list[Prediction]:
        """For each of a batch of tiles, the plants that score at least `threshold`.

        No two overlap by more than the IoU `overlap`. `half` is the 16-bit arithmetic to use.
        """

    def for_inference(self) -> Self:
        """A copy that predicts more quickly, and can no longer be trained or saved."""
