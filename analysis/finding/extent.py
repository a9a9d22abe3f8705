"""EXTENT: the part of the imagery that a trial run looks at."""

import re
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely
from rasterio.windows import Window

from ..errors import PhytoscopeError
from ..geometry.shapes import moved_to, transformed
from ..imagery.placing import footprint
from ..imagery.reader import Imagery, covering
from ..imagery.resampled import Resampled


@dataclass(frozen=True)
class Extent:
    box: Any
    crs: Any

    @classmethod
    def parse(cls, text: str, images: list[Imagery]) -> "Extent | None":
        if not text:
            return None
        sides, _, crs = text.partition("[")
        try:
            left, right, bottom, top = map(float, re.split("[,;]", sides))
            extent = cls(
                shapely.box(left, bottom, right, top), pyproj.CRS(crs[:-1]) if crs else None
            )
        except (ValueError, pyproj.exceptions.CRSError) as error:
            raise PhytoscopeError(
                "EXTENT must be xmin,xmax,ymin,ymax, perhaps followed by a CRS such as "
                "[EPSG:32631]."
            ) from error
        if not any(extent.shape_in(image.crs).intersects(footprint(image)) for image in images):
            raise PhytoscopeError("EXTENT does not overlap the imagery. Move the map onto it.")
        return extent

    def shape_in(self, crs: Any) -> Any:
        return moved_to(np.array([self.box]), self.crs, crs)[0]

    def window_of(self, view: Resampled) -> Window:
        return covering(transformed(self.shape_in(view.source.crs), ~view.transform).bounds)

    def within(self, plants: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        """The plants whose centres lie in it, numbered anew."""
        inside = shapely.intersects(
            self.shape_in(plants.crs), shapely.centroid(plants.geometry.to_numpy())
        )
        kept = plants[inside].reset_index(drop=True)
        return kept.assign(plant_id=kept.index + 1)
