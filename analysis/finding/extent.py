"""EXTENT: the part of the imagery that a trial run looks at."""

import re
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pyproj
import shapely
from rasterio.windows import Window

from ..errors import PhytoscopeError
from ..geometry.ground import Crs
from ..geometry.shapes import moved_to, transformed
from ..imagery.placing import footprint
from ..imagery.reader import Imagery, covering
from ..imagery.resampled import Resampled


@dataclass(frozen=True)
class Extent:
    """A rectangle on the map. Without a CRS, it is in that of whatever it is laid over."""

    box: shapely.Polygon
    crs: pyproj.CRS | None

    @classmethod
    def parse(cls, text: str, images: list[Imagery]) -> "Extent | None":
        """From "xmin,xmax,ymin,ymax [CRS]"; None for "". Raises unless it touches an image."""
        if not text:
            return None
        sides, _, crs = text.partition("[")
        try:
            left, right, bottom, top = map(float, re.split("[,;]", sides))
            box = shapely.box(left, bottom, right, top)
            extent = cls(box, pyproj.CRS(crs[:-1]) if crs else None)
        except (ValueError, pyproj.exceptions.CRSError) as error:
            raise PhytoscopeError(
                "EXTENT must be xmin,xmax,ymin,ymax, perhaps followed by a CRS such as "
                "[EPSG:32631]."
            ) from error
        if not any(extent.shape_in(image.crs).intersects(footprint(image)) for image in images):
            raise PhytoscopeError("EXTENT does not overlap the imagery. Move the map onto it.")
        return extent

    def shape_in(self, crs: Crs) -> shapely.Polygon:
        """The rectangle with its corners moved to `crs`."""
        return moved_to(np.array([self.box]), self.crs, crs)[0]

    def window_of(self, view: Resampled) -> Window:
        """The smallest window of the view's pixels that holds it; it may reach past the image."""
        return covering(transformed(self.shape_in(view.source.crs), ~view.transform).bounds)

    def within(self, plants: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        """The plants whose centres lie in it, numbered anew."""
        centres = shapely.centroid(plants.geometry.to_numpy())
        inside = shapely.intersects(self.shape_in(plants.crs), centres)
        kept = plants[inside].reset_index(drop=True)
        return kept.assign(plant_id=kept.index + 1)
