"""The field report: a map, the treatments, pictures of plants and the table of plots."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from ..geometry.shapes import centres, in_metres, transformed
from ..health.verdicts import companion
from ..imagery.pictures import shown_bands, true_colour
from ..imagery.placing import rows_by_image
from ..imagery.reader import Imagery, covering
from ..report import Report
from ..tables import styles
from ..tables.columns import as_labels, find_column, full_scale, tidy_names
from .membership import Plots

_COUNTS = {"plants": "Plants", "diseased": "Diseased", "lost": "Lost", "gaps": "Gaps"}
_PICTURES = 8


def write_field_report(
    path: Path,
    title: str,
    plots: Plots,
    value: str,
    treatment: str | None,
    plants: gpd.GeoDataFrame | None,
    health: str,
    images: list[Imagery],
) -> None:
    report, table = Report(title), plots.table
    percent = 100 * table[value].astype(float) / full_scale(value, table[value])
    report.text(
        f"{len(table)} plots"
        + (f" with {table['plants'].sum():,} plants" if "plants" in table else "")
        + (
            f". Mean {value} is {percent.mean():.1f}%, from {percent.min():.1f}% to "
            f"{percent.max():.1f}%."
            if percent.notna().any()
            else "."
        )
    )
    if (
        plants is not None
        and (flag := companion(plants, health, "unfamiliar"))
        and (share := plants[flag].astype(float).mean()) > 0.1
    ):
        report.text(
            f"{share:.0%} of the plants are unlike those that the classifier was trained on. Check "
            "some in the field before relying on this map.",
            "warning",
        )
    if isinstance(table, gpd.GeoDataFrame) and (table.crs or plots.column != "image"):
        with report.figure(f"{value.capitalize()} by plot.", 7.5, 6) as figure:
            _map(figure, plots, percent)
    if treatment:
        report.heading("Treatments")
        by = (
            percent.groupby(tidy_names(table[treatment]))
            .agg(["count", "mean", "sem"])
            .sort_values("mean")
        )
        columns = {
            "Treatment": by.index,
            "Plots": by["count"],
            f"Mean {value} (%)": _tenths(by["mean"]),
            "Standard error": _tenths(by["sem"]),
        }
        report.table(pd.DataFrame(columns))
    if plants is not None and images and len(plants):
        _thumbnails(report, plants, health, images)
    report.heading("Plots")
    report.table(_plot_table(plots, value, percent, treatment))
    if "incidence_corrected" in table:
        report.text(
            "Incidence is as classified. The corrected figure allows for the classifier's errors. "
            "Intervals are 95%."
        )
    report.save(path)


def _tenths(values: pd.Series) -> pd.Series:
    return values.astype(float).map("{:.1f}".format, "ignore")


def _plot_table(
    plots: Plots, value: str, percent: pd.Series, treatment: str | None
) -> pd.DataFrame:
    table = plots.table

    def interval(low: str, high: str) -> pd.Series:
        return (
            _tenths(100 * table[low]).astype("string")
            + "\N{EN DASH}"
            + _tenths(100 * table[high]).astype("string")
        )

    columns = {"Plot": table[plots.column]} | ({"Treatment": table[treatment]} if treatment else {})
    columns |= {heading: table[name] for name, heading in _COUNTS.items() if name in table}
    columns[f"{value.capitalize()} (%)"] = _tenths(percent)
    if value == "incidence" and "ci_low" in table:
        columns["Interval"] = interval("ci_low", "ci_high")
    if value == "incidence" and "corrected_low" in table:
        columns["Corrected (%)"] = _tenths(100 * table["incidence_corrected"])
        columns["Its interval"] = interval("corrected_low", "corrected_high")
    if value != "canopy_cover" and (cover := find_column(table, "canopy_cover")):
        columns["Canopy (%)"] = _tenths(100 * table[cover])
    return pd.DataFrame(columns)


def _map(figure: Any, plots: Plots, percent: pd.Series) -> None:
    axes, shapes = figure.subplots(), in_metres(plots.table, plots.table)
    corner = shapely.total_bounds(shapes)[:2]
    step = np.searchsorted(styles.PERCENT_BREAKS[1:-1], percent.round(9))
    colours = np.where(percent.isna(), styles.NO_VALUE_COLOUR, np.array(styles.RAMP)[step])
    parts, plot = shapely.get_parts(shapes, return_index=True)
    rings = [shapely.get_coordinates(shapely.get_exterior_ring(part)) - corner for part in parts]
    axes.add_collection(
        PolyCollection(rings, facecolors=colours[plot], edgecolors="#333333", linewidths=0.5)
    )
    axes.autoscale()
    if len(shapes) <= 150:
        for name, place, dark in zip(
            plots.table[plots.column],
            centres(shapes) - corner,
            (step >= 4) & percent.notna(),
            strict=True,
        ):
            if not np.isnan(place[0]):
                axes.text(
                    *place,
                    name,
                    ha="center",
                    va="center",
                    size=8 if len(shapes) <= 60 else 4,
                    color="white" if dark else "black",
                )
    unit = "Metres" if plots.table.crs else "Pixels"
    axes.set(aspect=1, xlabel=f"{unit} east", ylabel=f"{unit} north")
    names = [f"{low}\N{EN DASH}{high}%" for low, high in pairwise(styles.PERCENT_BREAKS)] + [
        "no value"
    ]
    keys = [
        Patch(facecolor=colour, edgecolor="#333333")
        for colour in [*styles.RAMP, styles.NO_VALUE_COLOUR]
    ]
    figure.legend(keys, names, loc="outside right center")


def _thumbnails(
    report: Report, plants: gpd.GeoDataFrame, health: str, images: list[Imagery]
) -> None:
    """A random few of each class: picking the clearest would flatter the classifier."""
    labels = as_labels(plants[health])
    classes = sorted(labels.value_counts().index[:6])
    chosen = (
        plants.assign(_label=labels)[labels.isin(classes)]
        .sample(frac=1, random_state=0)
        .groupby("_label")
        .head(_PICTURES)
    )
    if chosen.empty:
        return
    crops = []
    for image, (rows, shapes) in zip(images, rows_by_image(chosen, images, "PLANTS"), strict=True):
        for row, bounds in zip(
            rows, shapely.bounds(transformed(shapes, ~image.transform)), strict=True
        ):
            middle, half = (
                (bounds[:2] + bounds[2:]) / 2,
                np.clip(0.6 * (bounds[2:] - bounds[:2]).max(), 8, 500),
            )
            crops.append(
                (chosen.iloc[row], image.read(covering([*(middle - half), *(middle + half)])))
            )
    names, confidence = images[0].band_names, companion(plants, health, "confidence")
    white = float(
        np.nanpercentile(np.hstack([crop[shown_bands(names)].ravel() for _, crop in crops]), 99.5)
    )
    report.heading("Plants")
    with report.figure(
        "Plants drawn at random from each class, with the classifier's confidence.",
        7.5,
        1.15 * len(classes),
        photo=True,
    ) as figure:
        for name, line in zip(
            classes, figure.subplots(len(classes), _PICTURES, squeeze=False), strict=True
        ):
            for axes in line:
                axes.set(xticks=[], yticks=[], frame_on=False)
            line[0].set_ylabel(name)
            for axes, (plant, crop) in zip(
                line, (c for c in crops if c[0]["_label"] == name), strict=False
            ):
                axes.imshow(true_colour(crop, names, white))
                if confidence and pd.notna(plant[confidence]):
                    axes.set_xlabel(f"{plant[confidence]:.0%}", size=8, labelpad=1)
