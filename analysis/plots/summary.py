"""Counts, incidence, stand and canopy cover for each plot."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..geometry.boxes import are_rectangles
from ..geometry.shapes import Numbers, centres, in_metres, metric, shapes_in
from ..progress import log
from ..tables.columns import find_column, with_columns
from .incidence import ErrorCounts, corrected, wilson
from .membership import Plots
from .numbering import number_layer

_CORRECTED = ["incidence_corrected", "corrected_low", "corrected_high"]


@dataclass(frozen=True)
class Stand:
    """Living plants with their plots, and how many each plot has lost since an earlier flight."""

    plants: pd.DataFrame
    plot_of: Numbers
    lost: Any = 0
    at_emergence: tuple[gpd.GeoDataFrame, Numbers] | None = None


def since(earlier: gpd.GeoDataFrame, stand: Stand, plots: Plots, most_shift: float) -> Stand:
    """The stand, with plots taken to be drawn on the later flight."""
    from ..stand.registration import match_flights

    plants, plot_of = stand.plants, stand.plot_of
    earlier = earlier[earlier.geometry.notna()]
    placed = plants[plants.geometry.notna()]
    before = centres(in_metres(earlier, plants))
    matched = match_flights(before, in_metres(placed, plants), most_shift)
    offset = np.median(centres(in_metres(placed, plants)) - matched.aligned, axis=0)
    moved = gpd.GeoDataFrame(
        geometry=gpd.points_from_xy(*(~metric(plants) * (before + offset).T)), crs=plants.crs
    )
    earlier_plot = plots.containing(moved)
    lost = _per_plot(earlier_plot, matched.lost, plots)
    if wiped := int(((lost > 0) & (_per_plot(plot_of, 1, plots) == 0)).sum()):
        log.warning(
            f"{wiped} plots have lost every plant. Check that the later mosaic covers them."
        )
    return Stand(plants, plot_of, lost, (moved, earlier_plot))


def _per_plot(plot_of: Numbers, amounts: Any, plots: Plots) -> Any:
    weights = np.broadcast_to(amounts, plot_of.shape)[plot_of >= 0]
    return np.bincount(plot_of[plot_of >= 0], weights, len(plots.table)).astype(int)


def summarise_plots(
    plots: Plots, stand: Stand, diseased: pd.Series, errors: ErrorCounts | None
) -> pd.DataFrame:
    """`diseased` is 1, 0 or NaN for each living plant. Lost plants count as diseased."""
    living, flagged, cleared = (
        _per_plot(stand.plot_of, a, plots) for a in (1, diseased == 1, diseased == 0)
    )
    rated = flagged + cleared
    columns = {
        "plants": living + stand.lost,
        "diseased": flagged + stand.lost,
        "unrated": living - rated,
    }
    counted = rated + stand.lost
    columns |= zip(
        ("incidence", "ci_low", "ci_high"), wilson(flagged + stand.lost, counted), strict=True
    )
    if errors is not None:
        # Only the living were classified, so only they are corrected.
        for name, share in zip(_CORRECTED, corrected(flagged, rated, errors), strict=True):
            columns[name] = (np.nan_to_num(share) * rated + stand.lost) / np.where(
                counted, counted, np.nan
            )
    columns |= {"stand": living, "gaps": _gaps(plots, stand, columns["plants"])}
    if stand.at_emergence:
        columns["lost"] = stand.lost
    if (cover := _canopy_cover(plots, stand)) is not None:
        columns["canopy_cover"] = cover
    summarised = {"plants", "unrated", "ci_low", "stand"} <= set(plots.table.columns)
    earlier = list(dict.fromkeys([*columns, *_CORRECTED, "lost"])) if summarised else []
    return with_columns(plots.table, pd.DataFrame(columns), earlier)


def _gaps(plots: Plots, stand: Stand, plants_in_plot: Any) -> Any:
    """Missing plants at emergence; empty where there are no rows to be missing from."""
    plants, plot_of = stand.at_emergence or (stand.plants, stand.plot_of)
    numbered = (
        number_layer(plants, plots, plot_of)
        if isinstance(plants, gpd.GeoDataFrame) and len(plants)
        else None
    )
    gaps = pd.array(
        _per_plot(numbered.gap_plots if numbered else np.zeros(0, int), 1, plots), "Int64"
    )
    gaps[(plants_in_plot == 0) | (numbered is None)] = pd.NA
    return gaps


def _canopy_cover(plots: Plots, stand: Stand) -> Any:
    """The share of each plot under its plants' canopy, which leaves out weeds between them."""
    if not plots.drawn or stand.plants.empty:
        return None
    shapes, column = (
        shapes_in(stand.plants, plots.table.crs),
        find_column(stand.plants, "canopy_cover"),
    )
    areas = np.nan_to_num(shapely.area(shapes))
    if not areas.any() or (column is None and are_rectangles(shapes).any()):
        return None
    green = np.nan_to_num(stand.plants[column].to_numpy(float)) if column else np.ones(len(shapes))
    cover = np.zeros(len(plots.table))
    for plot, members in pd.Series(np.arange(len(shapes))).groupby(stand.plot_of):
        if plot >= 0 and areas[members].any():
            outline = plots.table.geometry.iloc[plot]
            covered = (
                shapely.disjoint_subset_union_all(shapes[members]) & outline
            ).area / outline.area
            cover[plot] = covered * np.average(green[members], weights=areas[members])
    return cover
