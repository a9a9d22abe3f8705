"""Scoring a network on validation ground, and choosing its thresholds there."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely
import torch
from torchvision.ops import nms

from ...analysis.arrays import Flags, Floats, Integers
from ...analysis.geometry import matching
from ...analysis.geometry.boxes import Boxes, at_centres
from .architecture import Network
from .found import Found
from .scenes import Scene
from .settings import Settings

THRESHOLDS = np.round(np.arange(0.2, 0.91, 0.02), 2)
_OVERLAPS = (0.3, 0.2, 0.4, 0.1)  # the first wins a tie
_SCENE_SPACING = 10_000


@dataclass(frozen=True)
class Outcome:
    """One scene's plants at the chosen thresholds."""

    hits: Boxes
    false_alarms: Boxes
    misses: Boxes


@dataclass(frozen=True)
class Validation:
    """The best score threshold and IoU overlap on validation ground, and the results at them."""

    threshold: float
    overlap: float
    figures: dict[str, float]
    merit: float  # what early stopping follows: it keeps rising after F1 has reached 1
    precisions: Floats  # at each of THRESHOLDS
    recalls: Floats
    outcomes: list[Outcome]


class _Curve(NamedTuple):
    """Scores at each of THRESHOLDS."""

    precision: Floats
    recall: Floats
    f1: Floats


class _Comparison:
    """Found and marked plants of all scenes, laid side by side in one plane."""

    def __init__(self, scenes: list[Scene], found: list[Found], distance: float | None) -> None:
        shifts = [number * _SCENE_SPACING for number in range(len(scenes))]
        self.found = Found.joined([f.moved(x, 0) for f, x in zip(found, shifts, strict=True)])
        self.counted = np.concatenate(
            [at_centres(s.background, f.boxes) for s, f in zip(scenes, found, strict=True)]
        )
        self.marked = np.concatenate(
            [scene.boxes + np.array([x, 0, x, 0]) for scene, x in zip(scenes, shifts, strict=True)]
        )
        self.own = np.concatenate([scene.own for scene in scenes])
        shapes = shapely.box(*self.found.boxes.T), shapely.box(*self.marked.T)
        self.candidates = (
            matching.nearby(*shapes, distance) if distance else matching.overlapping(*shapes, 0.5)
        )

    def at(self, threshold: float, kept: Flags) -> tuple[matching.Pairs, Flags]:
        """The hits and false alarms. A plant outside the validation ground is neither."""
        active = kept & (self.found.scores >= threshold)
        pairs = matching.one_to_one(self.candidates.where(active[self.candidates.found]))
        false = active & self.counted
        false[pairs.found] = False
        return pairs.where(self.own[pairs.reference]), false

    def curve(self, kept: Flags) -> _Curve:
        results = [self.at(threshold, kept) for threshold in THRESHOLDS]
        hits, false = np.array([(len(pairs.found), wrong.sum()) for pairs, wrong in results]).T
        return _Curve(*matching.precision_recall_f1(hits, hits + false, self.own.sum()))

    def outcomes(self, hits: matching.Pairs, false: Flags, count: int) -> list[Outcome]:
        """The boxes of hits, false alarms and misses, back in each of the `count` scenes."""
        missed = self.own.copy()
        missed[hits.reference] = False
        kinds = self.found.boxes[hits.found], self.found.boxes[false], self.marked[missed]
        return [Outcome(*(_in_scene(boxes, number) for boxes in kinds)) for number in range(count)]


def validate(network: Network, scenes: list[Scene], settings: Settings) -> Validation:
    """Find plants in the scenes and score them. Points are matched by distance, boxes by IoU."""
    network.module.eval()
    found = [_find(network, scene) for scene in scenes]
    distance = 0.75 * settings.plant_pixels if settings.points else None
    comparison = _Comparison(scenes, found, distance)
    kept = {overlap: _kept(found, overlap) for overlap in _OVERLAPS}
    curves = {overlap: comparison.curve(kept[overlap]) for overlap in _OVERLAPS}
    # Smoothing picks the middle of a plateau rather than a lucky spike at its edge.
    bell = np.hanning(9) / np.hanning(9).sum()
    smooth = {o: np.convolve(curve.f1, bell, "same") for o, curve in curves.items()}
    overlap = max(_OVERLAPS, key=lambda o: round(smooth[o].max(), 3))
    plateau = np.flatnonzero(smooth[overlap] >= smooth[overlap].max() - 0.001)
    best = plateau[len(plateau) // 2]
    hits, false = comparison.at(THRESHOLDS[best], kept[overlap])
    precisions, recalls, f1 = curves[overlap]
    figures = {"precision": precisions[best], "recall": recalls[best], "f1": f1[best]}
    merit = smooth[overlap][best] + 0.2 * hits.quality.sum() / max(comparison.own.sum(), 1)
    health = np.concatenate([scene.health for scene in scenes])[hits.reference]
    if (health >= 0).any():
        y_pred = comparison.found.health[hits.found].argmax(axis=1)
        figures["health_macro_f1"] = _macro_f1(health[health >= 0], y_pred[health >= 0])
        merit += 0.5 * figures["health_macro_f1"]
    return Validation(
        threshold=float(THRESHOLDS[best]),
        overlap=overlap,
        figures={name: float(value) for name, value in figures.items()},
        merit=float(merit),
        precisions=precisions,
        recalls=recalls,
        outcomes=comparison.outcomes(hits, false, len(scenes)),
    )


def _find(network: Network, scene: Scene) -> Found:
    _, height, width = scene.pixels.shape
    padding = (0, 0), (0, -height % network.stride), (0, -width % network.stride)
    tiles = np.pad(scene.pixels, padding)[None].astype(np.float32)
    (prediction,) = network.predict(tiles, threshold=THRESHOLDS[0], overlap=1.0)
    found = prediction.found
    inside = (found.boxes[:, 2:] > 0) & (found.boxes[:, :2] < [width, height])
    found = found.take(np.flatnonzero(inside.all(axis=1)))
    return replace(found, boxes=found.boxes.clip(0, np.array([width, height] * 2, np.float32)))


def _kept(by_scene: list[Found], overlap: float) -> Flags:
    """Which plants survive non-maximum suppression, for all scenes end to end."""
    flags = []
    for found in by_scene:
        kept = np.zeros(len(found), bool)
        kept[nms(torch.tensor(found.boxes), torch.tensor(found.scores), overlap).numpy()] = True
        flags.append(kept)
    return np.concatenate(flags)


def _in_scene(boxes: Boxes, number: int) -> Boxes:
    moved = boxes - np.array([1, 0, 1, 0]) * number * _SCENE_SPACING
    return np.asarray(moved[np.abs(moved[:, 0]) < _SCENE_SPACING / 2])


def _macro_f1(y_true: Integers, y_pred: Integers) -> float:
    classes = np.unique(y_true)[:, None]
    surveyed = y_true == classes
    predicted = y_pred == classes
    hits = (surveyed & predicted).sum(axis=1)
    _, _, f1 = matching.precision_recall_f1(hits, predicted.sum(axis=1), surveyed.sum(axis=1))
    return float(f1.mean())
