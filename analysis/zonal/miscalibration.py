"""What another flight's calibration would do to plants' statistics.

A classifier that has seen one flight leans on fine contrasts between bands, which the next flight's
panel and light will shift. Training on shifted copies makes it lean on what stays.
"""

from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
from numpy.typing import NDArray

from .. import progress
from ..imagery.reader import Imagery
from .measuring import Plan, measure_plants

# Standard deviations of the error in all bands together, and in each by itself.
BRIGHTNESS = 0.05
TINT = 0.02
_PROBE = 0.03


def calibration_errors(
    images: list[Imagery], plants: gpd.GeoDataFrame, plan: Plan, features: list[str], seed: int
) -> NDArray[Any]:
    """For each plant, the change in each feature under its own random error of calibration."""
    names = plan.bands(images[0])
    rng = np.random.default_rng(seed)
    images = [image.select(names, "The statistics") for image in images]
    outlines = plants[[name for name in ("image", "geometry") if name in plants]]

    def measured(step: int, brighter: str | None) -> NDArray[Any]:
        changed = [
            replace(
                image,
                bands=tuple(
                    replace(b, gain=b.gain * (1 + _PROBE * (b.name == brighter)))
                    for b in image.bands
                ),
            )
            for image in images
        ]
        with progress.part(step / (len(names) + 1), (step + 1) / (len(names) + 1)):
            return np.asarray(
                measure_plants(changed, outlines, plan).reindex(columns=features).to_numpy(float)
            )

    as_flown = measured(0, None)
    common = rng.normal(0, BRIGHTNESS, (len(plants), 1))
    errors = sum(
        (measured(step, name) - as_flown) / _PROBE * (common + rng.normal(0, TINT, common.shape))
        for step, name in enumerate(names, 1)
    )
    return np.asarray(np.nan_to_num(errors))
