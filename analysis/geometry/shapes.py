"""Moving shapes between CRSs, pixel grids and metres."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.transform import Affine

from ..arrays import Flags
from .ground import Crs, metres_per_unit

Shapes = NDArray[Any]
Numbers = NDArray[np.intp]


def moved_to(shapes: Shapes, source: Crs, target: Crs) -> Shapes:
    """Shapes in another CRS. If either is missing, the coordinates are taken as they are."""
    if source is None or target is None or source == target:
        return shapes
    return np.asarray(gpd.GeoSeries(shapes, crs=source).to_crs(target).to_numpy())


def shapes_in(layer: gpd.GeoDataFrame, crs: Crs) -> Shapes:
    """The layer's shapes in `crs`, or as they are if either CRS is missing."""
    return moved_to(layer.geometry.to_numpy(), layer.crs, crs)


def transformed(shapes: Shapes | shapely.Geometry, transform: Affine) -> Any:
    """One shape, or an array of them, with `transform` applied to every coordinate."""
    return shapely.transform(shapes, lambda xy: np.column_stack(transform * xy.T))


def metric(layer: gpd.GeoDataFrame) -> Affine:
    """From a layer's coordinates to a plane where distances are metres (pixels without a CRS)."""
    left, bottom, right, top = np.nan_to_num(layer.total_bounds)
    return Affine.scale(*metres_per_unit(layer.crs, (left + right) / 2, (bottom + top) / 2))


def in_metres(layer: gpd.GeoDataFrame, reference: gpd.GeoDataFrame) -> Shapes:
    """Shapes in `reference`'s metric plane."""
    return np.asarray(transformed(shapes_in(layer, reference.crs), metric(reference)))


def only(shapes: Shapes, kept: Flags) -> Shapes:
    """The shapes with the others made missing, so that row numbers still hold."""
    return np.where(kept, shapes, np.array(None))


def centres(shapes: Shapes) -> NDArray[np.float64]:
    """Centroids as rows of x and y; NaN for a missing shape."""
    return np.asarray(shapely.bounds(shapely.centroid(shapes))[:, :2])
