"""Numbering a layer's plants plot by plot, and marking its gaps."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from ..geometry.shapes import Numbers, centres, in_metres, metric
from ..stand.rows import Pattern, find_pattern, number_rows
from .membership import Plots


@dataclass(frozen=True)
class Numbered:
    """A layer's rows, its plants' numbers, its gaps as points, and each gap's plot."""

    pattern: Pattern
    numbers: pd.DataFrame  # row and plant, for each plant
    gaps: gpd.GeoDataFrame  # row and plant
    gap_plots: Numbers


def number_layer(
    plants: gpd.GeoDataFrame,
    plots: Plots | None,
    plot_of: Numbers,
    corner: str = "south-west",
    angle: float | None = None,
    spacing: float | None = None,
    serpentine: bool = False,
) -> Numbered | None:
    """Row and plant numbers within each plot, and the gaps; None if there are no rows.

    `plot_of` is each plant's row in `plots`, negative for none. `angle` (degrees) and `spacing`
    (metres) are found from the plants unless given.
    """
    points = centres(in_metres(plants, plants))
    placed = np.flatnonzero((plot_of >= 0) & ~np.isnan(points[:, 0]))
    apart = np.zeros_like(points)
    if plants.crs is None:  # photos lie on top of one another
        apart[:, 0] = 1e5 * plot_of
    pattern = find_pattern((points + apart)[placed], corner, angle, spacing)
    if pattern is None:
        return None
    numbers = np.full((len(plants), 2), np.nan)
    found = []
    bounded = plots is not None and plots.drawn
    for plot, members in pd.Series(placed).groupby(plot_of[placed]):
        numbers[members], gaps = number_rows(points[members], pattern, bounded, serpentine)
        found.append(gaps.assign(plot=plot))
    gaps = pd.concat(found, ignore_index=True)
    gaps = gaps.astype({"row": int, "plant": int, "x": float, "y": float})
    if plots is not None and bounded:
        # Where a plot's edge cuts a row, the next plant may be just outside it.
        inner = shapely.buffer(in_metres(plots.table, plants), -0.15 * pattern.spacing)
        outlines = inner[gaps["plot"]]
        gaps = gaps[shapely.intersects_xy(outlines, gaps["x"], gaps["y"])].reset_index(drop=True)
    elif plots is not None and plants.crs is not None and len(gaps):
        # A group such as a treatment is scattered, and its "gaps" are other groups' plants.
        to_plant, _ = KDTree(points[placed]).query(gaps[["x", "y"]])
        taken = to_plant < pattern.spacing / 3
        if taken.mean() > 0.2:
            return None
    x, y = ~metric(plants) * (gaps["x"], gaps["y"])
    places = gpd.points_from_xy(x, y, crs=plants.crs)
    return Numbered(
        pattern,
        pd.DataFrame(numbers, columns=["row", "plant"]).astype("Int64"),
        gpd.GeoDataFrame(gaps[["row", "plant"]], geometry=places),
        gaps["plot"].to_numpy(),
    )
