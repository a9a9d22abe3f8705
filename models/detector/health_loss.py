"""The loss of a head that judges each plant's health."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

FOCAL_GAMMA = 2
PSEUDO_LABEL_CONFIDENCE = 0.85


@dataclass(frozen=True)
class HealthLoss:
    """The health head's loss. Without `class_weights` it is plain cross-entropy."""

    class_weights: Tensor | None
    pseudo_labels: bool
    contrastive: bool

    def __call__(self, features: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        """`labels` are class numbers, and -1 for plants of unknown health."""
        known = labels >= 0
        loss = self._classification(logits[known], labels[known])
        if self.pseudo_labels:
            confidence, guess = logits.detach().softmax(dim=1).max(dim=1)
            sure = ~known & (confidence > PSEUDO_LABEL_CONFIDENCE)
            loss = loss + 0.5 * self._classification(logits[sure], guess[sure])
        if self.contrastive:
            loss = loss + 0.1 * supervised_contrastive_loss(features[known], labels[known])
        return loss

    def _classification(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = functional.cross_entropy(logits, labels, reduction="none")
        if self.class_weights is not None:
            weights = self.class_weights.to(logits.device)[labels]
            losses = weights * (1 - (-losses).exp()) ** FOCAL_GAMMA * losses
        return losses.sum() / max(len(labels), 1)


def supervised_contrastive_loss(
    features: Tensor, labels: Tensor, temperature: float = 0.1
) -> Tensor:
    """Pulls regions of one class together (Khosla and others 2020)."""
    unit = functional.normalize(features, dim=1)
    others = ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    similarity = (unit @ unit.T / temperature).masked_fill(~others, -1e4)
    alike = (labels[:, None] == labels) & others
    losses = -(similarity.log_softmax(dim=1) * alike).sum(dim=1) / alike.sum(dim=1).clamp(min=1)
    return losses.sum() / alike.any(dim=1).sum().clamp(min=1)
