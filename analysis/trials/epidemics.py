"""Disease over several flights: each plant's onset, and each plot's curve and its area."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ..errors import PhytoscopeError, listed
from ..geometry.shapes import centres, in_metres
from ..plots.membership import Plots
from ..progress import log
from ..stand.registration import match_flights
from ..tables.columns import as_keys, require_numbers
from ..tables.dates import iso_dates


@dataclass(frozen=True)
class Flights:
    order: Any  # the inputs' places, earliest first
    days: Any  # as given, or since the first date
    names: list[str]  # for columns

    @classmethod
    def parse(cls, dates: str, count: int) -> "Flights":
        # Spaces part the dates too, unless months are spelled out.
        words = [
            w.strip()
            for w in re.findall("[^,;]+" if re.search("[a-zA-Z]", dates) else r"[^\s,;]+", dates)
        ]
        if numbered := all(re.fullmatch(r"\d{1,4}(\.\d+)?", word) for word in words):
            days = np.array(words, float)
        elif found := iso_dates(words, "DATES"):
            days = np.array([date.fromisoformat(day).toordinal() for day in found])
        else:
            raise PhytoscopeError(
                "DATES must be days after planting, or dates with the year first such as "
                "2026-07-14."
            )
        if count < 2 or len(words) != count or len(set(days)) < count:
            raise PhytoscopeError(
                f"Give two or more layers and a different date for each: INPUT has {count}, DATES "
                f"has {listed(words)}."
            )
        order = np.argsort(days)
        names = [
            f"day{days[n]:g}" if numbered else date.fromordinal(days[n]).strftime("%Y%m%d")
            for n in order
        ]
        return cls(order, days[order] - (0 if numbered else days.min()), names)


def follow_plants(
    layers: list[gpd.GeoDataFrame], diseased: list[Any], most_shift: float
) -> tuple[Any, Any]:
    """For each plant of the first flight and each flight: diseased (1, 0 or NaN), and lost.

    A plant is lost, and so diseased, only once no later flight finds it again.
    """
    first = centres(in_metres(layers[0], layers[0]))
    states, unseen = [diseased[0]], [np.zeros(len(first), bool)]
    for layer, flags in zip(layers[1:], diseased[1:], strict=True):
        matched = match_flights(first, in_metres(layer, layers[0]), most_shift)
        states.append(np.where(matched.later >= 0, flags[matched.later], np.nan))
        unseen.append(matched.lost)
        if (new := len(layer) - np.count_nonzero(matched.later >= 0)) > 0.1 * len(first):
            log.warning(
                f"{new} plants of a later flight are not in the first, and are not followed. Start "
                "after full emergence."
            )
    lost = np.logical_and.accumulate(unseen[::-1])[::-1].T
    return np.where(lost, 1.0, np.column_stack(states)), lost


def plant_table(states: Any, lost: Any, flights: Flights) -> pd.DataFrame:
    table = pd.DataFrame(states, columns=[f"diseased_{name}" for name in flights.names]).astype(
        "Int8"
    )
    table["onset_day"] = plant_onsets(states, flights.days)
    table["lost_day"] = np.where(lost[:, -1], flights.days[lost.argmax(axis=1)], np.nan)
    return table


def plant_onsets(states: Any, days: Any) -> Any:
    """The day from which being diseased best explains each plant's record, or NaN for never.

    Plants do not recover, so a lone diseased verdict followed by healthy ones is an error.
    """
    evidence = np.nan_to_num(2 * states - 1)
    support = np.column_stack([evidence[:, ::-1].cumsum(axis=1)[:, ::-1], np.zeros(len(states))])
    latest_best = support.shape[1] - 1 - support[:, ::-1].argmax(axis=1)
    return np.append(days, np.nan)[latest_best]


def plot_means(values: Any, plot_of: Any, plots: Plots) -> Any:
    return pd.DataFrame(values).groupby(plot_of).mean().reindex(range(len(plots.table))).to_numpy()


def plot_series(layers: list[pd.DataFrame], plots: Plots, value_field: str, plot_field: str) -> Any:
    """Each plot's value in each flight's table of plots, joined by name."""
    wanted, columns = as_keys(plots.table[plots.column]), []
    for layer in layers:
        own = Plots.of(layer, plot_field)
        values = require_numbers(layer, value_field, "VALUE_FIELD").set_axis(
            as_keys(own.table[own.column])
        )
        if len(missing := wanted[~wanted.isin(values.index)]):
            log.warning(f"Plots missing from a flight: {listed(missing, 20)}.")
        columns.append(values.reindex(wanted).to_numpy())
    return np.column_stack(columns)


def curve_table(
    curves: Any, flights: Flights, name: str, whole: float, onset_level: float
) -> pd.DataFrame:
    """The curves with their AUDPC, which is empty if the first or last flight is missing."""
    days = flights.days
    table = pd.DataFrame(curves, columns=[f"{name}_{flight}" for flight in flights.names])
    # A trapezoid across a missed flight is the same as interpolating it.
    filled = (
        pd.DataFrame(curves, columns=days)
        .interpolate("index", axis=1, limit_area="inside")
        .to_numpy()
    )
    table["audpc"] = np.trapezoid(filled, days)
    table["raudpc"] = table["audpc"] / (np.ptp(days) * whole)
    table["onset_day"] = [_crossing(curve, days, onset_level * whole) for curve in filled]
    return table


def _crossing(curve: Any, days: Any, level: float) -> float:
    reached = np.flatnonzero(curve >= level)
    if not len(reached):
        return np.nan
    step = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(
        days[reached[0]]
        if np.isnan(curve[step]).any()
        else np.interp(level, curve[step], days[step])
    )
