"""From annotated examples and the user's options to a trained detector."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
import torch

from ...analysis import progress
from ...analysis.annotations.examples import Example, count_plants
from ...analysis.blocks import thread_count
from ...analysis.errors import PhytoscopeError
from ...analysis.geometry.boxes import are_rectangles, box_sizes
from ...analysis.provenance import state
from .architecture import Network
from .backbones import BACKBONES, adapted_stem, load_pretrained
from .crops import STEP_PIXELS, CropSampler
from .detector import Detector, build_network
from .devices import choose_device, own_random_numbers, torch_threads
from .health_loss import HealthLoss
from .learner import SCHEDULES, Learner
from .scenes import Scene, read_scenes
from .settings import Settings
from .training import Trainer
from .validation import Validation

_MOST_TRAINING_VALUES = 400_000_000
_MOST_VALIDATION_PIXELS = 12_000_000


@dataclass(frozen=True)
class Options:
    """Train detector's choices of network, starting weights and losses."""

    backbone: str = "auto"
    weights: Path | None = None
    start_from: Detector | None = None
    plant_pixels: int | None = None
    unfreeze: str = "auto"
    focal_loss: bool = False
    pseudo_labels: bool = False
    contrastive_loss: bool = False
    device: str = "auto"
    seed: int = 0


@dataclass(frozen=True)
class Fitted:
    """A trained detector, with its validation and the ground that this was made on."""

    detector: Detector
    validation: Validation
    validation_scenes: list[Scene]


def fit_detector(
    training: list[Example],
    held_out: list[Example],
    classes: list[str],
    options: Options,
    minutes: float,
    steps: int | None = None,
) -> Fitted:
    """Train for `minutes`, or else for `steps`, and choose the thresholds on `held_out`.

    `classes` are the health classes, if the detector is to judge health too.
    """
    with torch_threads(thread_count()), own_random_numbers(choose_device(options.device)):
        return _fit(training, held_out, classes, options, minutes=minutes, steps=steps)


def _fit(
    training: list[Example],
    held_out: list[Example],
    classes: list[str],
    options: Options,
    minutes: float,
    steps: int | None,
) -> Fitted:
    started = time.monotonic()
    torch.manual_seed(options.seed)
    earlier = options.start_from
    settings = _settings(training, classes, _backbone(options, earlier), options.plant_pixels)
    network = build_network(settings)
    if earlier:
        _transfer(earlier, network, settings)
    else:
        load_pretrained(network.backbone, settings.backbone, settings.bands, options.weights)
    network.module.to(choose_device(options.device))

    with progress.part(0, 0.02):
        most = _MOST_TRAINING_VALUES // len(settings.bands)
        scenes = read_scenes(training, settings, most, validation=False)
    with progress.part(0.02, 0.03):
        checks = read_scenes(held_out, settings, _MOST_VALIDATION_PIXELS, validation=True)
    training_plants = count_plants(training)
    validation_plants = count_plants(held_out)
    state(f"Training on {training_plants} plants and validating on {validation_plants}.")

    black = -np.divide(settings.mean, settings.deviation, dtype=np.float32)
    epoch = max(10, sum(int(scene.background.sum()) for scene in scenes) // STEP_PIXELS)
    automatic = "frozen" if BACKBONES[settings.backbone].is_transformer else "all"
    schedule = SCHEDULES[automatic if options.unfreeze == "auto" else options.unfreeze]
    known_bands = earlier.settings.bands if earlier else ["red", "green", "blue"]
    new_bands = set(settings.bands) != set(known_bands)
    trainer = Trainer(
        learner=Learner(network, schedule, epoch, new_bands),
        sampler=CropSampler(scenes, settings.plant_pixels, black),
        validation_scenes=checks,
        health_loss=_health_loss(training, len(classes), options),
        settings=settings,
        seed=options.seed,
    )
    with progress.part(0.03, 1):
        seconds = 60 * minutes - (time.monotonic() - started)
        validation = trainer.run(seconds, steps, repr((settings, options, steps)))
    record = {
        "training_plants": training_plants,
        "validation_plants": validation_plants,
        "seed": options.seed,
        "steps": trainer.course.step,
        "threads": torch.get_num_threads(),
        "matched_by": "distance" if settings.points else "overlap",
        "validation": validation.figures,
        "history": trainer.course.history,
    }
    settings = replace(settings, threshold=validation.threshold, overlap=validation.overlap)
    return Fitted(Detector(settings, network, record), validation, checks)


def _backbone(options: Options, earlier: Detector | None) -> str:
    inherited = earlier.settings.backbone if earlier else "fast"
    if earlier and options.backbone not in ("auto", inherited):
        raise PhytoscopeError(
            f"START_FROM has the {inherited} backbone, not {options.backbone}. Set BACKBONE to "
            "auto."
        )
    return inherited if options.backbone == "auto" else options.backbone


def _settings(
    examples: list[Example], classes: list[str], backbone: str, plant_pixels: int | None
) -> Settings:
    image = examples[0].image
    in_pixels = [box_sizes(example.boxes) for example in examples]
    pixel_sizes = [math.sqrt(math.prod(example.image.pixel_size)) for example in examples]
    sizes = np.concatenate([n * size for n, size in zip(in_pixels, pixel_sizes, strict=True)])
    native = float(np.median(np.concatenate(in_pixels)))
    if native < 3:
        raise PhytoscopeError(
            f"A typical annotated plant is {native:.1f} pixels wide, too small to detect. Check "
            "PLANT_SIZE, or use imagery with smaller pixels."
        )
    width = float(plant_pixels or BACKBONES[backbone].plant_pixels)
    pixel_size = float(np.median(sizes)) / width
    sample = np.hstack([e.image.sample() for e in examples[:: max(1, len(examples) // 32)]])
    shapes = np.concatenate([example.shapes for example in examples])
    dimensions = shapely.get_dimensions(shapes)
    return Settings(
        backbone=backbone,
        bands=image.band_names,
        units=image.units,
        mean=sample.mean(axis=1, dtype=float).tolist(),
        deviation=np.maximum(sample.std(axis=1, dtype=float), 1e-6).tolist(),
        georeferenced=image.crs is not None,
        pixel_size=pixel_size,
        plant_pixels=width,
        largest_plant_pixels=float(np.clip(np.percentile(sizes, 99.5) / pixel_size, width, 512)),
        classes=classes,
        points=bool(np.mean(dimensions == 0) > 0.5),
        masks=bool((dimensions == 2).all() and are_rectangles(shapes).mean() < 0.5),
    )


def _transfer(earlier: Detector, network: Network, settings: Settings) -> None:
    """Start from another detector's weights, as far as they fit."""
    weights = earlier.network.module.state_dict()
    own = network.module.state_dict()
    stem = f"backbone.body.{network.backbone.stem_name}.weight"
    weights[stem] = adapted_stem(weights[stem], earlier.settings.bands, settings.bands)
    if earlier.settings.classes != settings.classes:
        weights = {name: w for name, w in weights.items() if not name.startswith("health_logits")}
    network.module.load_state_dict(
        {name: weights.get(name, weight) for name, weight in own.items()}
    )


def _health_loss(examples: list[Example], classes: int, options: Options) -> HealthLoss:
    labels = np.concatenate([example.health[example.own] for example in examples])
    counts = np.bincount(labels[labels >= 0], minlength=classes)
    weights = torch.tensor(counts.sum() / np.maximum(counts, 1), dtype=torch.float32)
    return HealthLoss(
        weights if options.focal_loss else None, options.pseudo_labels, options.contrastive_loss
    )
