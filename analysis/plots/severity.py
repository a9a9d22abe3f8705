"""A plot's severity as its diseased share of canopy, from a raster of classes."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.windows import subdivide

from ..blocks import map_blocks
from ..imagery.reader import Imagery
from ..zonal.measuring import plant_groups
from ..zonal.pixels import Group, pixel_runs


@dataclass(frozen=True)
class _Counting:
    """Maps a group of polygons to how many of their pixels have each value, then any value."""

    values: list[float]

    def __call__(self, group: Group) -> NDArray[np.int64]:
        counts = np.zeros((len(group.rows), len(self.values) + 1), np.int64)
        for window in subdivide(group.window, *group.image.window_shape()):
            runs = pixel_runs(group.shapes, window)
            pixels = group.image.read(window).ravel().take(runs.positions())
            polygon = np.repeat(runs.polygon, runs.length)
            tests = [*(pixels == value for value in self.values), ~np.isnan(pixels)]
            found = [np.bincount(polygon[passed], minlength=len(counts)) for passed in tests]
            counts += np.column_stack(found)
        return counts


def class_counts(
    classes: Imagery, polygons: gpd.GeoDataFrame, values: list[float], parameter: str
) -> NDArray[np.int64]:
    """For each polygon, its pixels with each of the values, and last its pixels with data."""
    groups = plant_groups([classes], polygons, parameter)
    counts = np.zeros((len(polygons), len(values) + 1), np.int64)
    for found, group in zip(map_blocks(_Counting(values), groups), groups, strict=True):
        counts[group.rows] = found
    return counts


def area_severity(
    classes: Imagery, plots: gpd.GeoDataFrame, healthy: list[float], diseased: list[float]
) -> pd.DataFrame:
    """`severity` in percent, empty for a plot without canopy, and `canopy_cover` from 0 to 1."""
    counts = class_counts(classes, plots, healthy + diseased, "INPUT")
    ill = counts[:, len(healthy) : -1].sum(axis=1)
    canopy = counts[:, :-1].sum(axis=1)
    seen = counts[:, -1]
    return pd.DataFrame(
        {
            "severity": 100 * ill / np.where(canopy, canopy, np.nan),
            "canopy_cover": canopy / np.where(seen, seen, np.nan),
        }
    )
