"""What each head of the network is taught."""

from typing import TYPE_CHECKING

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.models.detection.roi_heads import fastrcnn_loss
from torchvision.ops import box_iou

from ....analysis.arrays import Floats
from ..backbones import STRIDE
from ..crops import Crop
from ..devices import half_precision
from ..health_loss import HealthLoss

if TYPE_CHECKING:
    from .network import PlantRCNN

MASK_SIZE = 20
AREA_CELL = 4
_BARE_WEIGHT = 0.7
_MOST_PROPOSALS = 128
_MOST_MASKS = 12


def training_loss(network: "PlantRCNN", crops: list[Crop], health_loss: HealthLoss) -> Tensor:
    """The sum of all heads' losses on a batch of crops."""
    device = network.rpn.head.cls_logits.bias.device

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device)

    pixels = tensor(np.stack([crop.pixels for crop in crops]))
    # bfloat16 has float32's range, so unlike float16 it needs no scaling of the loss.
    mixed = device.type == "cuda" and half_precision(device) == torch.bfloat16
    with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
        features = network.backbone(pixels.contiguous(memory_format=torch.channels_last)).float()
    anchors = network.anchors(features)
    logits, offsets = network.first_stage(features)
    plants = [tensor(crop.boxes) for crop in crops]
    taught = [tensor(crop.background) for crop in crops]
    loss = _first_stage_loss(network, logits, offsets, anchors, plants=plants, taught=taught)

    if network.health_areas:
        loss = loss + _area_loss(network.health_areas(features), crops)

    proposals = []
    with torch.no_grad():
        for logit, offset, marked, background in zip(logits, offsets, plants, taught, strict=True):
            proposed, _ = network.proposals(logit, offset, anchors, least=0.02)
            proposals.append(_teachable(proposed, marked, background))
    whole = [tensor(crop.centred) for crop in crops]
    targets = [
        {"boxes": boxes, "labels": torch.where(inside, 1, -1)}
        for boxes, inside in zip(plants, whole, strict=True)
    ]
    boxes, matched, labels, wanted = network.roi_heads.select_training_samples(proposals, targets)
    if not sum(map(len, boxes)):
        return loss
    features = features.contiguous()
    regions = network.pooled(features, boxes)
    loss = loss + sum(fastrcnn_loss(*network.second_stage(regions), labels, wanted))

    hits = [label == 1 for label in labels]
    which = [rows[hit].cpu().numpy() for rows, hit in zip(matched, hits, strict=True)]
    if network.health_features and network.health_logits:
        health = np.concatenate(
            [crop.health[rows] for crop, rows in zip(crops, which, strict=True)]
        )
        described = network.health_features(regions[torch.cat(hits)])
        loss = loss + health_loss(described, network.health_logits(described), tensor(health))
    if network.roi_heads.mask_head and any(map(len, which)):
        chosen = [some[hit][:_MOST_MASKS] for some, hit in zip(boxes, hits, strict=True)]
        masks = [
            _mask(crop.outlines[row], box)
            for crop, rows, some in zip(crops, which, chosen, strict=True)
            for row, box in zip(rows, some.cpu().numpy(), strict=False)
        ]
        predicted = network.mask_logits(features, chosen)
        loss = loss + functional.binary_cross_entropy_with_logits(
            predicted, tensor(np.stack(masks))
        )
    return loss


def _first_stage_loss(
    network: "PlantRCNN",
    logits: Tensor,
    offsets: Tensor,
    anchors: Tensor,
    plants: list[Tensor],
    taught: list[Tensor],
) -> Tensor:
    """Every anchor learns how near it is to a plant's centre.

    The stock loss samples 256 anchors an image, which wastes most of a forward pass that a CPU has
    paid dearly for.
    """
    cells = (anchors[:, :2] + anchors[:, 2:]) / 2
    nearness = torch.zeros_like(logits)
    wanted = torch.zeros_like(offsets)
    for number, boxes in enumerate(plants):
        if len(boxes):
            spread = ((boxes[:, 2:] - boxes[:, :2]) / 5).clamp(min=STRIDE / 2)
            away = (cells[:, None] - (boxes[:, :2] + boxes[:, 2:]) / 2) / spread
            nearness[number], nearest = (-away.square().sum(dim=2) / 2).exp().max(dim=1)
            wanted[number] = network.rpn.box_coder.encode_single(boxes[nearest], anchors)
    background = torch.stack(taught)[:, STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE].flatten(1)
    counted = background | (nearness > 0.1)
    centre = functional.binary_cross_entropy_with_logits(logits, nearness, reduction="none")
    box = (offsets - wanted).abs().sum(dim=2) * nearness * (nearness > 0.1)
    return ((centre * counted).sum() + box.sum()) / nearness.sum().clamp(min=8)


def _area_loss(logits: Tensor, crops: list[Crop]) -> Tensor:
    """Each cell learns the classes of the boxes over it. Under unknown plants it learns nothing."""
    middles = (np.arange(logits.shape[-1]) + 0.5) * AREA_CELL
    targets = []
    for crop in crops:
        left, top, right, bottom = crop.boxes.T[..., None]
        across = (middles > left) & (middles < right)
        down = (middles > top) & (middles < bottom)
        votes = np.einsum("pc,py,px->cyx", np.eye(logits.shape[1])[crop.health + 1], down, across)
        total = votes.sum(axis=0)
        taught = crop.background[AREA_CELL // 2 :: AREA_CELL, AREA_CELL // 2 :: AREA_CELL]
        # Where few plants are rated, bare ground would otherwise swamp them.
        rated_share = (crop.health >= 0).mean() if len(crop.health) else 1
        votes[0] = np.where(taught & (total == 0), _BARE_WEIGHT * rated_share, 0)
        targets.append(votes / np.maximum(total, 1))
    target = torch.from_numpy(np.stack(targets)).to(logits)
    return -2 * (target * logits.log_softmax(dim=1)).sum() / target.sum().clamp(min=100)


def _teachable(proposals: Tensor, plants: Tensor, background: Tensor) -> Tensor:
    """Drop proposals that might be an unmarked plant, which must never count as a mistake."""
    x, y = ((proposals[:, :2] + proposals[:, 2:]) / 2).long().clamp(0, len(background) - 1).T
    known = background[y, x]
    if len(plants):
        known = known | (box_iou(proposals, plants).amax(dim=1) > 0.3)
    return proposals[known][:_MOST_PROPOSALS]


def _mask(outline: Floats, box: Floats) -> np.ndarray:
    """The share of each of a box's cells that the outline covers."""
    fine = 4 * MASK_SIZE
    corners = (outline - box[:2]) / (box[2:] - box[:2]) * fine - 0.5
    blank = np.zeros((fine, fine), np.float32)
    drawn = cv2.fillPoly(blank, [corners.round().astype(np.int32)], (1,))
    return cv2.resize(drawn, (MASK_SIZE, MASK_SIZE), interpolation=cv2.INTER_AREA)
