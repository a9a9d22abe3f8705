"""Which plot each plant is counted in."""

from collections.abc import Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..errors import PhytoscopeError, listed
from ..geometry.shapes import Numbers, shapes_in
from ..imagery.placing import same_image
from ..provenance import state
from ..tables.columns import as_keys, find_column, require_column, with_columns, with_room_for_gaps
from ..tables.roles import column_for


@dataclass(frozen=True)
class Plots:
    """A row for each plot, and the column that names it."""

    table: pd.DataFrame
    column: str
    drawn: bool = True  # false for groups of plants, whose outline is only their hull

    @classmethod
    def of(cls, layer: pd.DataFrame, field: str) -> "Plots":
        """A table of plots, named by the column `field`, by a usual one, or else by new numbers."""
        column = column_for(layer, "plot", field)
        if column is None and "image" in layer and layer["image"].is_unique:
            column = "image"
        if column is None:
            return cls(
                with_columns(layer, pd.DataFrame({"plot": np.arange(1, len(layer) + 1)})), "plot"
            )
        keys = as_keys(layer[column])
        if keys.isna().any() or keys.duplicated().any():
            raise PhytoscopeError(
                f"Every plot needs a name of its own, but {column} is empty or repeated for "
                f"{listed(layer[column][keys.isna() | keys.duplicated()].unique())}. Set "
                "PLOT_FIELD "
                "to another column, or dissolve the parts of each plot."
            )
        return cls(layer, column)

    @classmethod
    def drawn_in(cls, layer: gpd.GeoDataFrame, field: str) -> "Plots":
        """As `of`, for outlines that plants are counted in. Outlines around plots are left out.

        Raises if plots lie one inside another, as net plots in gross ones do.
        """
        shapes = layer.geometry.to_numpy()
        outer, inner = shapely.STRtree(shapes).query(shapes, "intersects")
        pairs = (outer != inner) & same_image(layer, layer)(outer, inner)
        outer = outer[pairs]
        inner = inner[pairs]
        shared = shapely.area(shapely.intersection(shapes[outer], shapes[inner]))
        covers = shared > 0.9 * shapely.area(shapes[inner])
        held = np.bincount(outer[covers], minlength=len(layer))
        if (held == 1).any():
            raise PhytoscopeError(
                f"{(held == 1).sum()} polygons of PLOTS each hold another, as gross plots hold net "
                "plots, so it is not clear where a plant counts. Select one kind."
            )
        if held.any():
            state(f"{np.count_nonzero(held)} polygons around several plots are left out of PLOTS.")
            layer = with_room_for_gaps(layer[held == 0].reset_index(drop=True))
        plots = cls.of(layer, field)
        state(f"The {len(layer)} plots are named by {plots.column}.")
        return plots

    @property
    def names(self) -> pd.Series:
        """Each plot's name."""
        return self.table[self.column]

    @classmethod
    def grouping(cls, plants: pd.DataFrame, field: str) -> tuple["Plots", Numbers]:
        """A plot for each value of a column, and each plant's plot."""
        column = require_column(plants, field, "GROUP_FIELD")
        number, _ = pd.factorize(as_keys(plants[column]))
        first = np.unique(number[number >= 0], return_index=True)[1]
        table = plants.loc[number >= 0, [column]].iloc[first].reset_index(drop=True)
        if isinstance(plants, gpd.GeoDataFrame):
            order = np.argsort(number, kind="stable")[np.count_nonzero(number < 0) :]
            shapes = plants.geometry.to_numpy()[order]
            hulls = shapely.convex_hull(shapely.geometrycollections(shapes, indices=number[order]))
            table = gpd.GeoDataFrame(
                table, geometry=[h if h.area else None for h in hulls], crs=plants.crs
            )
        return cls(table, column, drawn=False), number

    def constant_through(self, flights: Sequence[pd.DataFrame], value: str) -> "Plots":
        """Only what holds for every flight: all but the value, and the columns that change."""
        names = as_keys(self.table[self.column])
        changing = {find_column(self.table, value)}
        for flight in flights:
            theirs = Plots.of(flight, self.column if self.column in flight else "")
            rows = theirs.table.set_axis(as_keys(theirs.table[theirs.column])).reindex(names)
            for name in self.table.columns.intersection(rows.columns).drop("geometry", "ignore"):
                ours = as_keys(self.table[name])
                others = as_keys(rows[name]).set_axis(names.index)
                if (ours.notna() & others.notna() & (ours != others)).any():
                    changing.add(name)
        return Plots(self.table.drop(columns=list(changing - {None, self.column})), self.column)

    def containing(self, plants: gpd.GeoDataFrame) -> Numbers:
        """The plot that holds each plant's centre, or -1. Of several, the one it is deepest in."""
        outlines = self.table.geometry.to_numpy()
        points = shapely.centroid(shapes_in(plants, self.table.crs))
        plot, plant = shapely.STRtree(points).query(outlines, "intersects")
        together = same_image(plants, self.table)(plant, plot)
        plot = plot[together]
        plant = plant[together]
        if len(plants) and not len(plant):
            raise PhytoscopeError(
                "No plant lies in any plot: the layers do not overlap. Check that both show the "
                "same field and have the right CRS."
            )
        depth = np.zeros(len(plant))
        disputed = np.bincount(plant, minlength=1)[plant] > 1
        depth[disputed] = shapely.distance(
            points[plant[disputed]], shapely.boundary(outlines)[plot[disputed]]
        )
        order = np.lexsort([plot, -depth])
        winners = order[np.unique(plant[order], return_index=True)[1]]
        number = np.full(len(plants), -1)
        number[plant[winners]] = plot[winners]
        return number

    def named(self, plants: pd.DataFrame, number: Numbers) -> pd.DataFrame:
        """The plants with their plot's name in a column `plot`."""
        names = self.table[self.column].convert_dtypes().reset_index(drop=True).reindex(number)
        if (
            "plot" in plants
            and as_keys(plants["plot"]).fillna("").tolist() == as_keys(names).fillna("").tolist()
        ):
            return plants
        return with_columns(plants, names.to_frame("plot"))
