"""The field report: a map, the treatments, pictures of plants and the table of plots."""

from itertools import pairwise
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ..arrays import Floats
from ..geometry.shapes import centres, in_metres, transformed
from ..health.verdicts import companion, health_column
from ..imagery.pictures import shown_bands, true_colour
from ..imagery.placing import rows_by_image
from ..imagery.reader import Imagery, covering
from ..report import Report
from ..tables import styles
from ..tables.columns import as_labels, find_column, require_numbers
from ..tables.measure import Measure
from ..tables.treatments import treatment_names
from .membership import Plots
from .summary import OF_THE_LIVING

_COUNTS = {
    "plants": "Plants",
    "diseased": "Diseased",
    "lost": "Lost",
    "unseen": "Unseen",
    "gaps": "Gaps",
}
_PICTURES = 8


def write_field_report(
    path: Path,
    title: str,
    plots: Plots,
    measure: Measure,
    treatment: str | None,
    plants: gpd.GeoDataFrame | None,
    images: list[Imagery],
) -> None:
    """A page on the plots' measure. With classified `plants` and their `images`, it shows some."""
    report = Report(title)
    table = plots.table
    values = measure.shown(require_numbers(table, measure.name, "VALUE_FIELD"))
    counted = f" with {table['plants'].sum():,} plants" if "plants" in table else ""
    mean, low, high = _figures(values.agg(["mean", "min", "max"]), measure) + measure.unit
    spread = f" Mean {measure.name} is {mean}, from {low} to {high}." if values.count() else ""
    report.text(f"{len(table)} plots{counted}.{spread}")
    health = health_column(plants, "") if plants is not None else ""
    flag = companion(plants, health, "unfamiliar") if plants is not None else None
    if plants is not None and flag and (share := plants[flag].astype(float).mean()) > 0.1:
        report.text(
            f"{share:.0%} of the plants are unlike those that the classifier was trained on. "
            "Check some in the field before relying on this map.",
            "warning",
        )
    is_drawn = isinstance(table, gpd.GeoDataFrame) and not styles.are_points(table)
    if is_drawn and (table.crs or plots.column != "image"):
        with report.figure(f"{measure.title} by plot.", 7.5, 6) as figure:
            _map(figure, plots, values, measure)
    if treatment:
        report.heading("Treatments")
        report.table(_treatment_table(values, treatment_names(table[treatment]), measure))
    if plants is not None and images and len(plants):
        _thumbnails(report, plants, health, images)
    report.heading("Plots")
    report.table(_plot_table(plots, measure, values, treatment))
    if "incidence_corrected" in table:
        report.text(
            "Incidence is as classified. The corrected figure allows for the classifier's errors. "
            "Intervals are 95%."
        )
    report.save(path)


def _tenths(values: pd.Series) -> pd.Series:
    return values.astype(float).map("{:.1f}".format, na_action="ignore").astype("string")


def _figures(values: pd.Series, measure: Measure) -> pd.Series:
    """As text: percentages to a tenth, and anything else to four digits."""
    if measure.is_percentage:
        return _tenths(values)
    rounded = values.map(lambda value: float(f"{value:.4g}"), na_action="ignore")
    return rounded.map("{:,g}".format, na_action="ignore").astype("string")


def _treatment_table(values: pd.Series, treatments: pd.Series, measure: Measure) -> pd.DataFrame:
    by = values.groupby(treatments).agg(["count", "mean", "sem"])
    by = by.sort_values("mean", ascending=measure.less_is_better)
    columns = {
        "Treatment": by.index,
        "Plots": by["count"],
        f"Mean {measure.name}{' (%)' if measure.unit else ''}": _figures(by["mean"], measure),
        "Standard error": _figures(by["sem"], measure),
    }
    return pd.DataFrame(columns)


def _plot_table(
    plots: Plots, measure: Measure, values: pd.Series, treatment: str | None
) -> pd.DataFrame:
    table = plots.table

    def interval(low: str, high: str) -> pd.Series:
        return _tenths(100 * table[low]) + "\N{EN DASH}" + _tenths(100 * table[high])

    columns = {"Plot": plots.names}
    if treatment:
        columns["Treatment"] = table[treatment]
    columns |= {heading: table[name] for name, heading in _COUNTS.items() if name in table}
    columns[measure.title] = _figures(values, measure)
    if measure.name == "incidence" and "ci_low" in table:
        columns["Interval"] = interval("ci_low", "ci_high")
        if "corrected_low" in table:
            columns["Corrected (%)"] = _tenths(100 * table["incidence_corrected"])
            columns["Its interval"] = interval("corrected_low", "corrected_high")
        if OF_THE_LIVING in table:
            columns["Of the living (%)"] = _tenths(100 * table[OF_THE_LIVING])
    if (name := find_column(table, "canopy_cover")) not in (None, measure.name):
        cover = Measure.of([table], str(name), "INPUT")
        heading = "Canopy (%)" if cover.unit else "Canopy"
        columns[heading] = _figures(cover.shown(table[name]), cover)
    return pd.DataFrame(columns)


def _legend(values: pd.Series, measure: Measure) -> tuple[Floats, list[str]]:
    """The classes' limits and colours. Only disease in percent has fixed ones, and the browns."""
    if measure.is_percentage and measure.less_is_better:
        return np.array(styles.PERCENT_BREAKS, float), styles.RAMP
    low, high = (values.min(), values.max()) if values.count() else (0, 1)
    breaks = np.asarray(MaxNLocator(5).tick_values(low, high))
    ramp = styles.RAMP if measure.less_is_better else styles.NEUTRAL_RAMP
    return breaks, [ramp[round(n)] for n in np.linspace(0, len(ramp) - 1, len(breaks) - 1)]


def _map(figure: Figure, plots: Plots, values: pd.Series, measure: Measure) -> None:
    axes = figure.subplots()
    shapes = in_metres(plots.table, plots.table)
    corner = shapely.total_bounds(shapes)[:2]
    breaks, ramp = _legend(values, measure)
    step = np.searchsorted(breaks[1:-1], values.round(9))
    colours = np.where(values.isna(), styles.NO_VALUE_COLOUR, np.array(ramp)[step])
    parts, plot = shapely.get_parts(shapes, return_index=True)
    rings = [shapely.get_coordinates(shapely.get_exterior_ring(part)) - corner for part in parts]
    axes.add_collection(
        PolyCollection(rings, facecolors=colours[plot], edgecolors="#333333", linewidths=0.5)
    )
    axes.autoscale()
    if len(shapes) <= 150:
        size = 8 if len(shapes) <= 60 else 4
        inks = np.where((step >= 2 * len(ramp) / 3) & values.notna(), "white", "black")
        for name, (x, y), ink in zip(plots.names, centres(shapes) - corner, inks, strict=True):
            if not np.isnan(x):
                axes.text(x, y, name, ha="center", va="center", size=size, color=ink)
    unit = "Metres" if plots.table.crs else "Pixels"
    axes.set(aspect=1, xlabel=f"{unit} east", ylabel=f"{unit} north")
    names = [f"{low:g}\N{EN DASH}{high:g}{measure.unit}" for low, high in pairwise(breaks)]
    keys = [Patch(facecolor=one, edgecolor="#333333") for one in [*ramp, styles.NO_VALUE_COLOUR]]
    figure.legend(keys, [*names, "no value"], loc="outside right center")


def _thumbnails(
    report: Report, plants: gpd.GeoDataFrame, health: str, images: list[Imagery]
) -> None:
    """A random few of each class: picking the clearest would flatter the classifier."""
    labels = as_labels(plants[health])
    classes = sorted(labels.value_counts().index[:6])
    shuffled = labels[labels.isin(classes)].sample(frac=1, random_state=0)
    drawn = shuffled.groupby(shuffled).head(_PICTURES)
    chosen = plants.loc[drawn.index].assign(_label=drawn)
    if chosen.empty:
        return
    crops = []
    for image, (rows, shapes) in zip(images, rows_by_image(chosen, images, "PLANTS"), strict=True):
        boxes = shapely.bounds(transformed(shapes, ~image.transform))
        for row, bounds in zip(rows, boxes, strict=True):
            middle = (bounds[:2] + bounds[2:]) / 2
            half = np.clip(0.6 * (bounds[2:] - bounds[:2]).max(), 8, 500)
            window = covering([*(middle - half), *(middle + half)])
            crops.append((chosen.iloc[row], image.read(window)))
    names = images[0].band_names
    confidence = companion(plants, health, "confidence")
    shown = np.hstack([crop[shown_bands(names)].ravel() for _, crop in crops])
    white = float(np.nanpercentile(shown, 99.5))
    report.heading("Plants")
    caption = "Plants drawn at random from each class, with the classifier's confidence."
    with report.figure(caption, 7.5, 1.15 * len(classes), photo=True) as figure:
        grid = figure.subplots(len(classes), _PICTURES, squeeze=False)
        for name, line in zip(classes, grid, strict=True):
            for axes in line:
                axes.set(xticks=[], yticks=[], frame_on=False)
            line[0].set_ylabel(name)
            of_class = [(plant, crop) for plant, crop in crops if plant["_label"] == name]
            for axes, (plant, crop) in zip(line, of_class, strict=False):
                axes.imshow(true_colour(crop, names, white))
                if confidence and pd.notna(plant[confidence]):
                    axes.set_xlabel(f"{plant[confidence]:.0%}", size=8, labelpad=1)
