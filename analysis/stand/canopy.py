"""Whether a flight's imagery shows a plant where none was found."""

from collections.abc import Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely

from ..arrays import Flags
from ..geometry.shapes import metric, transformed
from ..imagery.reader import Imagery
from ..zonal.measuring import canopy_cover
from .rows import Points

_MOST_REFERENCES = 400


@dataclass(frozen=True)
class Sighting:
    """For each place: whether the imagery has data there, and what they show.

    `bare` and `green` are both false where the imagery cannot tell this crop from the soil.
    """

    shown: Flags
    bare: Flags
    green: Flags
    empty: Flags  # with next to no canopy, which shows even if some `living` places are false


def look_at(
    places: Points,
    living: Points,
    spacing: float,
    plants: gpd.GeoDataFrame,
    images: Sequence[Imagery],
) -> Sighting:
    """What the imagery shows at `places`, which are in the metres of the layer `plants`.

    `living` are places, known as exactly as those, at which a plant was found. They show how much
    canopy a living plant has there, whatever the crop, the camera and the light.
    """
    references = living[np.random.default_rng(0).permutation(len(living))[:_MOST_REFERENCES]]
    # Small enough that neighbours do not reach into it.
    radius = max(0.2 * spacing, 1.5 * max(images[0].pixel_size))
    discs = shapely.buffer(shapely.points(np.vstack([places, references])), radius, quad_segs=3)
    layer = gpd.GeoDataFrame(geometry=transformed(discs, ~metric(plants)), crs=plants.crs)
    pixels, cover = canopy_cover(list(images), layer)
    shown = pixels[: len(places)] > 0.7 * np.median(pixels[len(places) :])
    usual = cover[len(places) :][np.isfinite(cover[len(places) :])]
    typical, sparse = np.percentile(usual, [50, 3]) if len(usual) else (0, 0)
    least = min(typical / 2, 0.9 * sparse)
    cover = cover[: len(places)]
    can_tell = shown & (least > 0.02)
    return Sighting(
        shown=shown,
        bare=can_tell & (cover < least),
        green=can_tell & (cover >= least),
        empty=shown & (cover < typical / 10),
    )
