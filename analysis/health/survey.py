"""Giving plants the labels of a survey: by position, or by plot, row and plant number."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..errors import PhytoscopeError, listed
from ..flight import was_searched
from ..geometry.matching import one_to_one, overlapping
from ..geometry.shapes import Numbers, only, shapes_in
from ..imagery.placing import same_image
from ..provenance import state, warn
from ..tables import styles
from ..tables.columns import as_keys, as_labels, find_column, require_column
from .verdicts import health_labels, is_predicted

PICKED = ("doubtful", "unusual")
_KEYS = (("plot", "row", "plant"), ("row", "plant"), ("plot", "plant"), ("plant_id",), ("plot",))


@dataclass(frozen=True)
class Labelled:
    """A table with each row's label, which is missing if it has none."""

    table: pd.DataFrame
    labels: pd.Series
    impartial: pd.Series  # false for plants that were visited for being doubtful or unusual
    left_out: dict[str, list[int]]  # why survey records were not used: their numbers, from 1

    def overruled_by(self, other: "Labelled") -> "Labelled":
        """These labels, with the other's wherever it has one."""
        kept = other.labels.isna()
        labels = as_labels(self.labels.where(kept, other.labels))
        return Labelled(
            self.table, labels, self.impartial.where(kept, other.impartial), self.left_out
        )


def own_labels(table: pd.DataFrame, field: str, parameter: str = "LABEL_FIELD") -> Labelled:
    """The table with the labels in its column `field`. Raises if a model wrote that column."""
    column = require_column(table, field, parameter)
    if is_predicted(table, column):
        raise PhytoscopeError(
            f"The column {column} holds a model's own predictions, which would teach nothing and "
            f"score falsely well. Give a survey as LABELS, or set {parameter} to a column of "
            "labels that people gave."
        )
    pick = find_column(table, "pick")
    picked = as_keys(table[pick]).isin(PICKED) if pick else pd.Series(False, table.index)
    return Labelled(table, health_labels(table[column]), ~picked, {})


def labelled(
    table: pd.DataFrame, survey: pd.DataFrame | None, field: str, by_plot: bool = False
) -> Labelled:
    """The table with the labels in the survey's column `field`, or without one, in its own."""
    return (
        own_labels(table, field) if survey is None else join_survey(table, survey, field, by_plot)
    )


def visited_plants(plants: pd.DataFrame, survey: pd.DataFrame | None, field: str) -> pd.Series:
    """Which plants have a label, in the survey or else in a column that holds no prediction."""
    if survey is not None:
        return join_survey(plants, survey, field).labels.notna()
    column = find_column(plants, field)
    if column is None or is_predicted(plants, column):
        return pd.Series(False, plants.index)
    return as_labels(plants[column]).notna()


def join_survey(
    plants: pd.DataFrame, survey: pd.DataFrame, field: str, by_plot: bool = False
) -> Labelled:
    """`by_plot` says that the rows are plots, so that a plot's name is enough to find one."""
    records = own_labels(survey, field)
    labels = records.labels
    # Plants that were saved as a table are mere points, in which no record can lie.
    has_outlines = isinstance(plants, gpd.GeoDataFrame) and not styles.are_points(plants)
    is_keyed = any(
        all(find_column(t, key) for t in (survey, plants) for key in keys) for keys in _KEYS[:-1]
    )
    if (
        isinstance(survey, gpd.GeoDataFrame)
        and isinstance(plants, gpd.GeoDataFrame)
        and (has_outlines or not (is_keyed or by_plot))
    ):
        state("The survey is joined by position.")
        record, plant = _by_position(survey, plants)
    else:
        record, plant = _by_keys(survey, plants, _KEYS if by_plot else _KEYS[:-1])
    pairs = pd.DataFrame(
        {"record": record, "plant": plant, "label": labels.to_numpy()[record]}
    ).dropna()
    ambiguous = pairs.duplicated("record", keep=False)
    single = pairs[~ambiguous]
    conflicting = single.groupby("plant")["label"].transform("nunique") > 1
    left_out = {
        "match no plant": labels.dropna().index.difference(pairs["record"]),
        "match more than one plant": pairs.loc[ambiguous, "record"],
        "disagree about one plant": single.loc[conflicting, "record"],
    }
    numbers = {why: (np.unique(rows) + 1).tolist() for why, rows in left_out.items() if len(rows)}
    used = single[~conflicting].drop_duplicates("plant")
    if used.empty:
        raise PhytoscopeError(
            "No record of LABELS falls on exactly one plant. Check that both layers show the same "
            "field and have the right CRS, or that their plot, row and plant numbers agree."
        )
    for why, rows in numbers.items():
        warn(f"{len(rows)} survey records {why} and are left out: numbers {listed(rows, 20)}.")
    row_of_plant = used.set_index("plant")["record"].reindex(range(len(plants)), fill_value=-1)
    impartial = records.impartial.reindex(row_of_plant, fill_value=False).set_axis(plants.index)
    return Labelled(plants, labels.reindex(row_of_plant).set_axis(plants.index), impartial, numbers)


def _by_position(survey: gpd.GeoDataFrame, plants: gpd.GeoDataFrame) -> tuple[Numbers, Numbers]:
    """A point labels the plant that contains it; a polygon, the plant that it coincides with."""
    marks = shapes_in(survey, plants.crs)
    shapes = plants.geometry.to_numpy()
    together = same_image(survey, plants)
    is_point = shapely.get_dimensions(marks) == 0
    record, plant = shapely.STRtree(shapes).query(only(marks, is_point), "intersects")
    kept = together(record, plant)
    pairs = overlapping(only(marks, ~is_point), shapes, 0.4)
    pairs = one_to_one(pairs.where(together(pairs.found, pairs.reference)))
    return np.hstack([record[kept], pairs.found]), np.hstack([plant[kept], pairs.reference])


def _by_keys(
    survey: pd.DataFrame, plants: pd.DataFrame, choices: tuple[tuple[str, ...], ...]
) -> tuple[Numbers, Numbers]:
    for keys in choices:
        if all(find_column(table, key) for table in (survey, plants) for key in keys):
            if keys == ("plant_id",) and {"stop", "pick"} <= set(survey) and was_searched(plants):
                raise PhytoscopeError(
                    "LABELS is a scouting sheet without positions, and each detection numbers the "
                    "plants anew. Give as INPUT the very plants that the sheet was planned on, or "
                    "join the sheet to those in QGIS to get its positions."
                )
            state(f"The survey is joined by {listed(keys)}.")
            first, second = (
                pd.DataFrame({key: as_keys(table[find_column(table, key)]) for key in keys})
                .assign(number=np.arange(len(table)))
                .dropna()
                for table in (survey, plants)
            )
            pairs = first.merge(second, on=list(keys))
            return pairs["number_x"].to_numpy(), pairs["number_y"].to_numpy()
    raise PhytoscopeError(
        "LABELS has no positions, and shares no key columns with INPUT. Give both the columns "
        "plot, row and plant (Number plants adds them), or plant_id."
    )
