"""torchvision's Mask R-CNN, slimmed: one pyramid level, one anchor and small heads."""

import copy
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.rpn import AnchorGenerator, RPNHead
from torchvision.ops import MultiScaleRoIAlign, nms

from ....analysis.errors import present
from ....analysis.geometry.boxes import box_centres
from ....analysis.imagery.reader import Pixels
from ..architecture import Prediction
from ..backbones import STRIDE, build_trunk
from ..crops import Crop
from ..found import Found
from ..health_loss import HealthLoss
from ..settings import Settings
from .inference import optimise_for_inference
from .losses import AREA_CELL, MASK_SIZE, training_loss
from .regions import aligned_regions

_POOL = 5
_HIDDEN = 256
_LEAST_VOTE = 0.2
_VOTERS = 10
_AGREEMENT = 0.45


class PlantRCNN(MaskRCNN):  # type: ignore[misc]
    """The `Network` of the architecture `fast`."""

    stride = 16

    def __init__(self, settings: Settings) -> None:
        plant_pixels = settings.plant_pixels
        classes = len(settings.classes)
        trunk = build_trunk(settings.backbone, len(settings.bands))
        width = trunk.out_channels
        super().__init__(
            trunk,
            rpn_anchor_generator=AnchorGenerator(((plant_pixels,),), ((1.0,),)),
            rpn_head=RPNHead(width, 1),
            box_roi_pool=MultiScaleRoIAlign(["0"], _POOL, 1),
            box_head=TwoMLPHead(width * _POOL**2, _HIDDEN),
            box_predictor=FastRCNNPredictor(_HIDDEN, 2),
            box_batch_size_per_image=96,
            box_positive_fraction=0.5,
            mask_head=MaskRCNNHeads(width, (32, 32), 1),
            mask_predictor=MaskRCNNPredictor(32, 32, 1),
        )
        self.plant_pixels = plant_pixels
        self.voting = not settings.points  # whose boxes all have one size
        nn.init.constant_(self.rpn.head.cls_logits.bias, -2.0)
        self.roi_heads.mask_roi_pool = None  # `pooled` serves every head
        if not settings.masks:
            self.roi_heads.mask_head = self.roi_heads.mask_predictor = None
        self.health_features = self.health_logits = self.health_areas = None
        if classes:
            self.health_features = TwoMLPHead(width * _POOL**2, _HIDDEN // 2)
            self.health_logits = nn.Linear(_HIDDEN // 2, classes)
            # Where plants merge, boxes cover the canopy badly; this head labels the ground itself.
            self.health_areas = nn.Sequential(
                nn.Conv2d(width, 64, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(64, (classes + 1) * (STRIDE // AREA_CELL) ** 2, 1),
                nn.PixelShuffle(STRIDE // AREA_CELL),
            )

    @property
    def module(self) -> nn.Module:
        """The network itself, which is a torch module."""
        return self

    def loss(self, crops: list[Crop], health_loss: HealthLoss) -> Tensor:
        """The sum of all heads' losses."""
        return training_loss(self, crops, health_loss)

    def predict(
        self,
        tiles: Pixels,
        threshold: float,
        overlap: float,
        half: torch.dtype | None = None,
        areas: bool = False,
    ) -> list[Prediction]:
        """The trunk takes the tiles together, and the heads take them one by one."""
        predictions = []
        for features in self.features_of(tiles, half)[:, None]:
            found = self.find(features, threshold, overlap)
            predictions.append(Prediction(found, self.areas(features) if areas else None))
        return predictions

    def for_inference(self) -> Self:
        """A copy with batch norms folded in, and Winograd's convolutions where they are quicker."""
        network = copy.deepcopy(self)
        optimise_for_inference(network)
        return network

    def anchors(self, features: Tensor) -> Tensor:
        """One plant-sized box centred on each cell of the feature map."""
        rows, columns = (torch.arange(n, device=features.device) for n in features.shape[-2:])
        centres = (torch.cartesian_prod(rows, columns).flip(1) + 0.5) * STRIDE
        return torch.hstack([centres - self.plant_pixels / 2, centres + self.plant_pixels / 2])

    def first_stage(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """For each image and anchor, the logit of being a plant's centre and the box's offsets."""
        (logits,), (offsets,) = self.rpn.head([features])
        return logits.flatten(1), offsets.flatten(2).transpose(1, 2)

    def proposals(
        self, logits: Tensor, offsets: Tensor, anchors: Tensor, least: float
    ) -> tuple[Tensor, Tensor]:
        """Every distinct box of one image that scores above `least`. There is no cap."""
        scores = logits.sigmoid()
        likely = scores > least
        boxes = self.rpn.box_coder.decode_single(offsets[likely], anchors[likely])
        kept = nms(boxes, scores[likely], 0.6)
        return boxes[kept], scores[likely][kept]

    def pooled(self, features: Tensor, boxes: list[Tensor], size: int = _POOL) -> Tensor:
        """The features under each image's boxes, which are in pixels, as `size` x `size` cells."""
        return aligned_regions(features, boxes, size, 1 / STRIDE)

    def second_stage(self, regions: Tensor) -> tuple[Tensor, Tensor]:
        """For each pooled region, the logits of background and plant, and the box's offsets."""
        logits, offsets = self.roi_heads.box_predictor(self.roi_heads.box_head(regions))
        return logits, offsets

    def mask_logits(self, features: Tensor, boxes: list[Tensor]) -> Tensor:
        """For each box, `MASK_SIZE` x `MASK_SIZE` logits of being the plant."""
        regions = self.pooled(features, boxes, MASK_SIZE // 2)
        logits: Tensor = self.roi_heads.mask_predictor(self.roi_heads.mask_head(regions))
        return logits[:, 0]

    @torch.inference_mode()
    def features_of(self, pixels: Pixels, half: torch.dtype | None = None) -> Tensor:
        """The trunk's feature maps in float32, for one tile or a batch of them."""
        device = self.rpn.head.cls_logits.bias.device
        batch = torch.from_numpy(pixels.reshape(-1, *pixels.shape[-3:]))
        batch = batch.to(device, torch.float32, memory_format=torch.channels_last)
        batch = batch.nan_to_num(0.0)
        with torch.autocast(device.type, half, enabled=half is not None):
            features: Tensor = self.backbone(batch)
        return features.float()

    @torch.inference_mode()
    def areas(self, features: Tensor) -> NDArray[np.uint8]:
        """Each pixel's health class from 1, or 0 where there is no plant."""
        logits = nn.functional.interpolate(
            present(self.health_areas)(features), scale_factor=AREA_CELL, mode="bilinear"
        )
        return logits[0].argmax(dim=0).byte().cpu().numpy()

    @torch.inference_mode()
    def find(self, features: Tensor, threshold: float, overlap: float) -> Found:
        """Plants that score at least `threshold`, with no two above IoU `overlap`."""
        logits, offsets = self.first_stage(features)
        least = min(threshold, _LEAST_VOTE) if self.voting else threshold
        # A score is the geometric mean of both stages', so a lower first one cannot reach it.
        boxes, first = self.proposals(logits[0], offsets[0], self.anchors(features), least**2)
        logits, offsets = self.second_stage(self.pooled(features, [boxes]))
        scores = (first * logits.softmax(dim=1)[:, 1]).sqrt()
        boxes = self.roi_heads.box_coder.decode_single(offsets[:, 4:], boxes)
        likely = scores >= threshold
        if self.voting and likely.any():
            boxes = _voted(boxes[likely], boxes, scores)
        else:
            boxes = boxes[likely]
        kept = nms(boxes, scores[likely], overlap)
        boxes = boxes[kept]
        scores = scores[likely][kept]
        health = boxes[:, :0]
        masks = boxes[:, :0, None]
        if self.health_features and self.health_logits:
            described = self.health_features(self.pooled(features, [boxes]))
            health = self.health_logits(described).softmax(dim=1)
        if self.roi_heads.mask_head:
            masks = (self.mask_logits(features, [boxes]).sigmoid() * 255).byte()
        return Found(*(part.cpu().numpy() for part in (boxes, scores, health, masks)))


def _voted(boxes: Tensor, voters: Tensor, scores: Tensor) -> Tensor:
    """Each box as the weighted mean of the nearby boxes that largely agree with it."""
    ours = box_centres(boxes.cpu().numpy())
    theirs = box_centres(voters.cpu().numpy())
    _, nearest = KDTree(theirs).query(ours, range(1, min(_VOTERS, len(theirs)) + 1))
    near = torch.from_numpy(nearest)
    one = boxes[:, None]
    others = voters[near]
    sides = one[..., 2:].minimum(others[..., 2:]) - one[..., :2].maximum(others[..., :2])
    shared = sides.clamp(min=0).prod(dim=2)
    total = sum((some[..., 2:] - some[..., :2]).prod(dim=2) for some in (one, others))
    weights = ((shared >= _AGREEMENT * (total - shared)) * scores[near] ** 2)[..., None]
    return (weights * others).sum(dim=1) / weights.sum(dim=1)
