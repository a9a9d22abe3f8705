"""Refusing bands whose named order no field of plants could show."""

from contextlib import suppress

import numpy as np

from ..errors import PhytoscopeError, listed
from .reader import Imagery

_MOST_IMAGES = 6


def check_band_order(images: list[Imagery]) -> None:
    """Raise if, with the bands as named, the canopy is darker in NIR than in red or red edge.

    Only a sample that is wrong nearly throughout counts, since roofs and water can look so.
    """
    first = images[0]
    roles = [role for role in ("green", "red", "rededge", "nir") if first.band(role)]
    if not {"red", "nir"} <= set(roles) or (first.is_cube and first.units == "counts"):
        return
    samples = [np.zeros((len(roles), 0), np.float32)]
    for image in images[:: 1 + len(images) // _MOST_IMAGES]:
        with suppress(PhytoscopeError):  # an empty tile, or one with other bands
            samples.append(image.select(roles, "").sample())
    band = dict(zip(roles, np.hstack(samples), strict=True))
    red = band["red"]
    nir = band["nir"]
    # In raw counts each band has a gain of its own, so only a gross difference means anything.
    calibrated = first.units == "reflectance"
    most_ratio = 1.2 if calibrated else 2.5
    dark = (red > most_ratio * nir) & (red > 1.3 * band.get("green", nir))
    if dark.sum() > max(0.1 * len(red), 10 * (nir > 1.5 * red).sum()):
        raise _impossible(first, "red")
    if calibrated and "rededge" in band:
        canopy = np.maximum(band["rededge"], nir) > 4 * red
        darker = (band["rededge"] > 1.15 * nir) & canopy
        if darker.sum() > max(0.01 * len(red), 0.8 * canopy.sum()):
            raise _impossible(first, "the red edge")


def _impossible(image: Imagery, brighter: str) -> PhytoscopeError:
    return PhytoscopeError(
        f"Read as {listed(image.band_names)}, {image.name} is darker in NIR than in {brighter} all "
        "over the canopy, which no plant is. Set BANDS to the file's true order."
    )
