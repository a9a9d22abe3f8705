"""The report on a selection of bands."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...analysis.errors import listed
from ...analysis.report import Report
from ..classifier.reports import spectra as spectra_report
from ..classifier.reports.page import add_scores
from ..classifier.validation import scores
from .selection import Selected

_SETS = {"all": "All bands", "voted": "Voted bands", "genetic": "Genetic bands"}


def write_report(path: Path, selected: Selected) -> None:
    """Write an HTML page of the scores, and of which bands were chosen and how often."""
    report = Report("Band selection")
    trained = selected.trained["genetic"]
    report.text(
        f"{len(selected.bands)} of {len(selected.task.features)} bands were chosen: "
        f"{listed(selected.bands, 100)}. The model is {trained.validated.final.chosen}. The vote "
        "and the search were repeated within each fold, so every score on this page comes from "
        "rows that they never saw."
    )
    add_scores(report, trained)
    _comparison(report, selected)
    _curve(report, selected)
    _frequency(report, selected)
    report.save(path)


def _comparison(report: Report, selected: Selected) -> None:
    columns = {}
    for kind, trained in selected.trained.items():
        validated = trained.validated
        classes = validated.problem.classes
        predicted = {title: validated.y_pred_by(title) for title in validated.titles}
        predicted["The best, as chosen in each fold"] = validated.y_pred
        columns[_SETS[kind]] = {
            title: scores.class_scores(validated.y_true, y_pred, classes)["accuracy"]
            for title, y_pred in predicted.items()
        }
    report.heading("Accuracy on all, voted and genetic bands")
    report.table(pd.DataFrame(columns).rename_axis("Method").reset_index())


def _curve(report: Report, selected: Selected) -> None:
    folds = selected.task.folds
    choices = selected.choices[: len(folds)]
    sizes = [len(fold.test) for fold in folds]
    curve = np.average([choice.curve for choice in choices], axis=0, weights=sizes)
    genetic = selected.trained["genetic"].model.training["scores"]["balanced_accuracy"]
    report.heading("How many bands are needed?")
    caption = "Held-out rows, as forward selection adds voted bands to a discriminant."
    with report.figure(caption, 6, 2.8) as figure:
        axes = figure.subplots()
        axes.plot(np.arange(len(curve)) + 1, curve, "o-", markersize=3, label="forward selection")
        axes.plot(np.mean([len(c.genetic) for c in choices]), genetic, "D", label="genetic search")
        axes.axhline(1 / selected.task.problem.classes, color="#999999", ls="--", label="chance")
        axes.set(xlabel="Bands", ylabel="Balanced accuracy", xlim=0)
        figure.legend(loc="outside lower center", ncols=3)


def _frequency(report: Report, selected: Selected) -> None:
    table = selected.table
    task = selected.task
    places = spectra_report.band_places(task.features)
    report.heading("How often each band is chosen")
    caption = (
        f"Over {len(selected.choices)} searches. Neighbouring bands stand in for one another, so "
        "trust a region that recurs more than any one band. Dotted lines mark the final choice."
    )
    with report.figure(caption, 7.5, 4.6) as figure:
        above, below = figure.subplots(2, sharex=True)
        seen = task.problem.take(task.training)
        spectra_report.class_means(above, places, seen, spectra_report.colours_of(task))
        above.legend()
        for place in places[table["chosen"] == 1]:
            above.axvline(place, color="#666666", linestyle=":", linewidth=0.8)
        below.vlines(places, 0, table["voted_share"], "#cccccc", label="by the vote")
        below.vlines(
            places, 0, table["chosen_share"], "#d55e00", label="by the genetic search", lw=2
        )
        below.set(xlabel="Wavelength (nm)", ylabel="Share of searches", ylim=(0, 1.25))
        below.set_yticks([0, 0.5, 1])
        below.legend(ncols=2, loc="upper center")
