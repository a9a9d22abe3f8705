"""All that, with the weights, decides what a detector finds."""

import math
from dataclasses import dataclass, field

import numpy as np

from ...analysis.errors import listed
from ...analysis.imagery.reader import UNIT_NAMES, Pixels, Units
from .backbones import BACKBONES


@dataclass(frozen=True)
class Settings:
    """The fields of a detector's manifest. One that a release adds must have a default."""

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
    architecture: str = "fast"

    def check(self) -> None:
        """Raise a ValueError for what no training writes. A manifest may have been edited."""
        numbers = [*self.mean, *self.deviation, self.pixel_size, self.threshold, self.overlap]
        lists = self.bands, self.classes, self.mean, self.deviation
        switches = self.georeferenced, self.masks, self.points
        sound = {
            "numbers": all(type(one) in (int, float) and abs(one) < 1e30 for one in numbers),
            "lists": all(isinstance(one, list) for one in lists),
            "names": all(isinstance(name, str) and name for name in [*self.bands, *self.classes]),
            "switches": all(type(one) is bool for one in switches),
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
        """Centre and scale each band, and clip it to 8 deviations either way, in place."""
        for plane, mean, deviation in zip(values, self.mean, self.deviation, strict=True):
            plane -= mean
            plane *= 1 / deviation
        return np.clip(values, -8, 8, out=values)
