"""Scoring a network on validation ground, and choosing its thresholds there."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from torchvision.ops import nms

from ...analysis.geometry import matching
from ...analysis.geometry.boxes import at_centres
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

    hits: NDArray[Any]
    false_alarms: NDArray[Any]
    misses: NDArray[Any]


@dataclass(frozen=True)
class Validation:
    threshold: float
    overlap: float
    figures: dict[str, float]
    merit: float  # what early stopping follows: it keeps rising after F1 has reached 1
    precisions: NDArray[Any]  # at each of THRESHOLDS
    recalls: NDArray[Any]
    outcomes: list[Outcome]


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

    def at(
        self, threshold: float, kept: NDArray[np.bool_]
    ) -> tuple[matching.Pairs, NDArray[np.bool_]]:
        """The hits and false alarms. A plant outside the validation ground is neither."""
        active = kept & (self.found.scores >= threshold)
        pairs = matching.one_to_one(self.candidates.where(active[self.candidates.found]))
        false = active & self.counted
        false[pairs.found] = False
        return pairs.where(self.own[pairs.reference]), false

    def curve(self, kept: NDArray[np.bool_]) -> tuple[Any, Any, Any]:
        results = [self.at(threshold, kept) for threshold in THRESHOLDS]
        hits, false = np.array([(len(pairs.found), wrong.sum()) for pairs, wrong in results]).T
        return matching.precision_recall_f1(hits, hits + false, self.own.sum())

    def outcomes(self, hits: matching.Pairs, false: NDArray[np.bool_], count: int) -> list[Outcome]:
        missed = self.own.copy()
        missed[hits.reference] = False
        kinds = self.found.boxes[hits.found], self.found.boxes[false], self.marked[missed]
        return [Outcome(*(_in_scene(boxes, number) for boxes in kinds)) for number in range(count)]


def validate(network: Network, scenes: list[Scene], settings: Settings) -> Validation:
    """Find plants in the scenes and score them. Points are matched by distance, boxes by IoU."""
    network.module.eval()
    found = [_find(network, scene) for scene in scenes]
    comparison = _Comparison(
        scenes, found, 0.75 * settings.plant_pixels if settings.points else None
    )
    kept = {overlap: np.concatenate([_kept(f, overlap) for f in found]) for overlap in _OVERLAPS}
    curves = {overlap: comparison.curve(kept[overlap]) for overlap in _OVERLAPS}
    # Smoothing picks the middle of a plateau rather than a lucky spike at its edge.
    bell = np.hanning(9) / np.hanning(9).sum()
    smooth = {o: np.convolve(curve[2], bell, "same") for o, curve in curves.items()}
    overlap = max(_OVERLAPS, key=lambda o: round(smooth[o].max(), 3))
    plateau = np.flatnonzero(smooth[overlap] >= smooth[overlap].max() - 0.001)
    best = plateau[len(plateau) // 2]
    hits, false = comparison.at(THRESHOLDS[best], kept[overlap])
    precisions, recalls, f1 = curves[overlap]
    figures = {"precision": precisions[best], "recall": recalls[best], "f1": f1[best]}
    merit = smooth[overlap][best] + 0.2 * hits.quality.sum() / max(comparison.own.sum(), 1)
    health = np.concatenate([scene.health for scene in scenes])[hits.reference]
    if (health >= 0).any():
        said = comparison.found.health[hits.found].argmax(axis=1)
        figures["health_macro_f1"] = _macro_f1(health[health >= 0], said[health >= 0])
        merit += 0.5 * figures["health_macro_f1"]
    return Validation(
        float(THRESHOLDS[best]),
        overlap,
        {name: float(value) for name, value in figures.items()},
        float(merit),
        precisions,
        recalls,
        comparison.outcomes(hits, false, len(scenes)),
    )


def _find(network: Network, scene: Scene) -> Found:
    _, height, width = scene.pixels.shape
    padded = np.pad(
        scene.pixels, ((0, 0), (0, -height % network.stride), (0, -width % network.stride))
    )
    found = network.predict(padded[None].astype(np.float32), THRESHOLDS[0], 1.0)[0].found
    inside = (found.boxes[:, 2:] > 0) & (found.boxes[:, :2] < [width, height])
    found = found.take(inside.all(axis=1))
    return replace(found, boxes=found.boxes.clip(0, np.array([width, height] * 2, np.float32)))


def _kept(found: Found, overlap: float) -> NDArray[np.bool_]:
    kept = np.zeros(len(found), bool)
    kept[nms(torch.tensor(found.boxes), torch.tensor(found.scores), overlap).numpy()] = True
    return kept


def _in_scene(boxes: NDArray[Any], number: int) -> NDArray[Any]:
    moved = boxes - np.array([1, 0, 1, 0]) * number * _SCENE_SPACING
    return np.asarray(moved[np.abs(moved[:, 0]) < _SCENE_SPACING / 2])


def _macro_f1(truth: NDArray[Any], said: NDArray[Any]) -> float:
    counts = [
        (((truth == c) & (said == c)).sum(), (said == c).sum(), (truth == c).sum())
        for c in np.unique(truth)
    ]
    return float(matching.precision_recall_f1(*np.array(counts).T)[2].mean())
