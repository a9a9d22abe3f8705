"""A trained detector: its settings, its network and its file."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...analysis.errors import PhytoscopeError, listed
from ...analysis.imagery.reader import UNIT_NAMES, Pixels, Units
from ..model_file import digest_of, reading_model, write_model
from .backbones import BACKBONES
from .rcnn.network import PlantRCNN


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

    def check(self) -> None:
        """Raise a ValueError for what no training writes. A manifest may have been edited."""
        numbers = [*self.mean, *self.deviation, self.pixel_size, self.threshold, self.overlap]
        lists = self.bands, self.classes, self.mean, self.deviation
        sound = {
            "numbers": all(type(one) in (int, float) and abs(one) < 1e30 for one in numbers),
            "lists": all(isinstance(one, list) for one in lists),
            "names": all(isinstance(name, str) and name for name in [*self.bands, *self.classes]),
            "switches": all(
                type(one) is bool for one in (self.georeferenced, self.masks, self.points)
            ),
            "backbone": self.backbone in BACKBONES,
            "units": self.units in UNIT_NAMES,
            "bands": 0 < len(set(self.bands)) == len(self.mean) == len(self.deviation) <= 1000,
            "deviation": min(self.deviation) > 1e-30,
            "pixel_size": self.pixel_size > 1e-9,
            "plant_pixels": 4 <= self.plant_pixels <= self.largest_plant_pixels <= 1024,
            "classes": len(self.classes) <= 100,
            "threshold": 0 < self.threshold <= 1,
            "overlap": 0 < self.overlap < 1,
        }
        if wrong := [name for name, is_sound in sound.items() if not is_sound]:
            raise ValueError(f"these settings are out of range: {listed(wrong)}")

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
            settings.check()
            network = settings.network()
            network.load_state_dict({name: torch.from_numpy(a) for name, a in arrays.items()})
            return cls(settings, network.eval(), manifest["training"], digest_of(path))


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit arithmetic that is quick on this device, if any is."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    # Older releases of torch do not say, and so work in 32 bits.
    features: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    native = device.type == "cpu" and features.get("avx512_bf16")
    return torch.bfloat16 if native else None


def choose_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        name = next((kind for kind, there in present.items() if there), "cpu")
    if not present.get(name, True):
        raise PhytoscopeError(f"PyTorch finds no {name} device here. Set DEVICE to auto or cpu.")
    return torch.device(name)
