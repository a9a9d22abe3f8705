"""A trained detector: its settings, its network and its file."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...analysis.errors import PhytoscopeError
from ...analysis.imagery.reader import Pixels, Units
from ..model_file import digest_of, reading_model, write_model
from .network import PlantRCNN


@dataclass(frozen=True)
class Settings:
    """All that, with the weights, decides what a detector finds."""

    backbone: str
    bands: list[str]
    units: Units
    mean: list[float]
    deviation: list[float]
    georeferenced: bool
    pixel_size: float  # metres, or the photos' own pixels if not georeferenced
    plant_pixels: float  # a typical plant's width at that pixel size
    largest_plant_pixels: float
    classes: list[str] = field(default_factory=list)
    masks: bool = False
    points: bool = False  # trained on points, so that its boxes all have one size
    threshold: float = 0.5
    overlap: float = 0.3

    @property
    def margin(self) -> int:
        """Pixels around a tile: half of the largest plant, and some context beyond it."""
        return 16 * math.ceil((self.largest_plant_pixels / 2 + 12) / 16)

    def standardised(self, values: Pixels) -> Pixels:
        """Centre and scale each band, in place."""
        for plane, mean, deviation in zip(values, self.mean, self.deviation, strict=True):
            plane -= mean
            plane *= 1 / deviation
        return np.clip(values, -8, 8, out=values)

    def network(self) -> PlantRCNN:
        network = PlantRCNN(
            self.backbone,
            len(self.bands),
            self.plant_pixels,
            len(self.classes),
            self.masks,
            not self.points,
        )
        network.to(memory_format=torch.channels_last)
        return network


@dataclass(frozen=True)
class Detector:
    settings: Settings
    network: PlantRCNN
    training: dict[str, Any]  # seed, steps, threads and validation figures
    digest: str = ""  # of the file that it was loaded from

    def save(self, path: Path) -> None:
        arrays = {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}
        write_model(path, "detector", asdict(self.settings) | {"training": self.training}, arrays)

    @classmethod
    def load(cls, path: Path) -> "Detector":
        with reading_model(path, "detector") as (manifest, arrays):
            settings = Settings(**{name: manifest[name] for name in Settings.__dataclass_fields__})
            if not (
                len(settings.bands) == len(settings.mean) == len(settings.deviation) <= 1000
                and min(settings.pixel_size, settings.threshold, *settings.deviation) > 0
                and 4 <= settings.plant_pixels <= settings.largest_plant_pixels <= 1024
                and len(settings.classes) <= 100
            ):
                raise ValueError("its settings are out of range")
            network = settings.network()
            network.load_state_dict({name: torch.from_numpy(a) for name, a in arrays.items()})
            return cls(settings, network.eval(), manifest["training"], digest_of(path))


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit arithmetic that is quick on this device, if any is."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else None


def choose_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        name = next((kind for kind, there in present.items() if there), "cpu")
    if not present.get(name, True):
        raise PhytoscopeError(f"PyTorch finds no {name} device here. Set DEVICE to auto or cpu.")
    return torch.device(name)
