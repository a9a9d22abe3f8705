"""RoIAlign with one sample to a cell. torchvision's took a quarter of a training step on a CPU."""

import torch
from torch import Tensor
from torch.nn import functional


def aligned_regions(features: Tensor, boxes: list[Tensor], size: int, scale: float) -> Tensor:
    """As `roi_align(features, boxes, size, scale, 1, aligned=True)`, but all channels at once."""
    _, channels, height, width = features.shape
    corners = torch.cat(boxes).detach() * scale - 0.5
    image = torch.cat(
        [torch.full_like(some[:, 0], n, dtype=torch.long) for n, some in enumerate(boxes)]
    )
    x, across = _neighbours(corners[:, 0::2], size, width)
    y, down = _neighbours(corners[:, 1::2], size, height)
    rows = image[:, None, None] * height + y
    # Regions, then a cell's row and column, then its four neighbours.
    places = rows[:, :, None, :, None] * width + x[:, None, :, None, :]
    weights = down[:, :, None, :, None] * across[:, None, :, None, :]
    cells = functional.embedding_bag(
        places.reshape(-1, 4),
        features.permute(0, 2, 3, 1).reshape(-1, channels).contiguous(),
        per_sample_weights=weights.reshape(-1, 4),
        mode="sum",
    )
    return cells.reshape(-1, size, size, channels).permute(0, 3, 1, 2)


def _neighbours(ends: Tensor, size: int, length: int) -> tuple[Tensor, Tensor]:
    """Along one axis: the two places around each cell's centre, and their weights."""
    steps = (torch.arange(size, device=ends.device) + 0.5) / size
    centres = (ends[:, :1] + steps * (ends[:, 1:] - ends[:, :1])).nan_to_num(-2.0)
    within = centres.clamp(0, length - 1)
    weights = torch.stack([1 - within.frac(), within.frac()], dim=2)
    seen = (centres >= -1) & (centres <= length)
    return torch.stack([within.floor(), within.ceil()], dim=2).long(), weights * seen[..., None]
