"""One model for each date and instrument, and their scores side by side."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...analysis import progress
from ...analysis.errors import PhytoscopeError
from ...analysis.health.survey import own_labels
from ...analysis.provenance import warn
from ...analysis.report import Report
from ...analysis.spectra.columns import by_wavelength, ranges_in, stretches, wavelengths_of
from ...analysis.spectra.joining import INSTRUMENTS
from ...analysis.tables.columns import find_column, require_column, tidy_names
from ...analysis.tables.dates import as_dates
from .model import Model
from .task import Options
from .training import train

MOST_MODELS = 200


def instrument_ranges(table: pd.DataFrame, asked: str) -> dict[str, str]:
    """WAVELENGTHS for each instrument, as asked, as imported or by the gaps; then for them all."""
    places = wavelengths_of(by_wavelength(table.columns))
    if asked:
        spans = [f"{low:g}-{high:g}" for low, high in ranges_in(asked, "INSTRUMENTS")]
    elif column := find_column(table, INSTRUMENTS):
        spans = str(table[column].iloc[0]).split(" + ")
    else:
        parts = stretches(places) if places else []
        spans = [f"{places[part][0]:g}-{places[part][-1]:g}" for part in parts]
    ranges = {f"{span} nm": span.rpartition(" ")[2] for span in spans}
    if len(ranges) < 2:
        return {"all": asked}
    return ranges | {"joined": ",".join(ranges.values())}


def compare(
    table: pd.DataFrame, by_field: str, instruments: str, options: Options
) -> Iterator[tuple[dict[str, Any], Model]]:
    """Each model with its row of the comparison.

    One that cannot be trained is skipped with a warning; it is an error if none can be.
    """
    column = require_column(table, by_field, "BY_FIELD") if by_field else find_column(table, "date")
    names = pd.Series("all", table.index)
    if column:
        is_date = column == find_column(table, "date")
        values = as_dates(table[column], "INPUT, column date") if is_date else table[column]
        names = tidy_names(values)
    groups = sorted(table.groupby(names), key=lambda group: (len(group[0]), group[0]))
    jobs = [
        (*group, *span)
        for group in groups
        for span in instrument_ranges(table, instruments).items()
    ]
    if len(jobs) > MOST_MODELS:
        raise PhytoscopeError(
            f"That would be {len(jobs)} models; the most is {MOST_MODELS}. Check BY_FIELD."
        )
    failures = []
    for number, (name, rows, instrument, span) in enumerate(jobs):
        try:
            with progress.part(number / len(jobs), (number + 1) / len(jobs)):
                given = own_labels(rows, options.label_field)
                trained = train(given, replace(options, wavelengths=span))
        except PhytoscopeError as error:
            warn(f"No model for {name}, {instrument}: {error}")
            failures.append(error)
            continue
        record = trained.model.training
        low, high = record["intervals"]["accuracy"]
        row = {
            column or "rows": name,
            "instrument": instrument,
            "samples": record["rows"],
            "method": str(trained.validated.final.chosen),
            **record["scores"],
            "accuracy_low": low,
            "accuracy_high": high,
        }
        yield row, trained.model
    if len(failures) == len(jobs):
        raise failures[0] if failures else PhytoscopeError(f"{column} is empty. Check BY_FIELD.")


def write_report(path: Path, table: pd.DataFrame) -> None:
    """Write an HTML page from a table of the rows that `compare` gives."""
    report = Report("Models compared")
    by = table.columns[0]
    report.text(
        "Each model was chosen, tuned and validated on its own rows and bands. Where intervals "
        "overlap, a difference may be chance."
    )
    ticks = list(table[by].unique())
    with report.figure("Accuracy on held-out samples, with 95% intervals.") as figure:
        axes = figure.subplots()
        groups = table.groupby("instrument", sort=False)
        for number, (instrument, rows) in enumerate(groups):
            place = rows[by].map(ticks.index) + 0.12 * (number - (len(groups) - 1) / 2)
            (line,) = axes.plot(place, rows["accuracy"], "o", label=instrument)
            axes.vlines(place, rows["accuracy_low"], rows["accuracy_high"], line.get_color())
        axes.set_xticks(range(len(ticks)), ticks)
        axes.set(xlabel=by, ylabel="Accuracy", xlim=(-0.5, len(ticks) - 0.5))
        figure.legend(loc="outside lower center", ncols=3)
    report.table(table[[by, "instrument", "samples", "accuracy", "balanced_accuracy", "macro_f1"]])
    report.heading("Methods")
    report.table(table[[by, "instrument", "method"]])
    report.save(path)
