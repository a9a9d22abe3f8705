"""The parts of a classifier's report that are about spectra and partial least squares."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from ....analysis.arrays import Flags, Floats, Integers
from ....analysis.report import Report
from ....analysis.spectra.columns import MOMENTS, are_moments, stretches, wavelength
from ....analysis.tables.styles import class_colours
from ..estimators.pls import PLSLogisticClassifier, fit_figures
from ..estimators.problem import Problem
from ..task import Task
from ..training import Trained
from ..validation.selection import scaled_problem

_MOST_LISTED = 30
_MOST_RAYS = 260
_PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0)


def colours_of(task: Task) -> dict[str, str]:
    """Each class's colour by its name, in the order of the classes."""
    return class_colours(task.classes.names, task.healthy)


def band_places(features: list[str]) -> Floats:
    """Wavelengths; or band numbers, for a cube that has none."""
    return np.array([wavelength(f.removesuffix("_mean")) or n for n, f in enumerate(features, 1)])


def class_means(axes: Axes, places: Floats, problem: Problem, colours: dict[str, str]) -> None:
    """Draw each class's mean spectrum, within a band of one standard deviation."""
    for number, (name, colour) in enumerate(colours.items()):
        spectra = pd.DataFrame(problem.rows[problem.target == number])
        mean = spectra.mean().to_numpy()
        spread = spectra.std().to_numpy()
        for part in stretches(places):
            axes.plot(places[part], mean[part], color=colour, label=None if part.start else name)
            low = (mean - spread)[part]
            high = (mean + spread)[part]
            axes.fill_between(places[part], low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set(ylabel="Value")


def add_leaves(report: Report, trained: Trained) -> None:
    """Add the classes' spectra, a biplot and each held-out sample's probabilities."""
    task = trained.task
    validated = trained.validated
    per_band = len(MOMENTS) if are_moments(task.features) else 1
    means = np.arange(0, len(task.features), per_band)
    places = band_places([task.features[n] for n in means])
    problem = task.problem.of_columns(means)
    wrong = validated.rows[validated.y_true != validated.y_pred]
    colours = colours_of(task)
    report.heading("Spectra")
    caption = (
        "Above: class means, with one standard deviation. Below: misclassified samples over those "
        f"means, dashed in the colour of their surveyed class ({min(len(wrong), 30)} of "
        f"{len(wrong)})."
    )
    with report.figure(caption, 7.5, 5.2) as figure:
        above, below = figure.subplots(2, sharex=True)
        for axes in (above, below):
            class_means(axes, places, problem.take(task.training), colours)
        for row in wrong[:30]:
            colour = list(colours.values())[problem.target[row]]
            for part in stretches(places):
                below.plot(places[part], problem.rows[row, part], "--", color=colour, linewidth=0.7)
        above.legend()
        below.set(xlabel="Wavelength (nm)")
    _biplot(report, trained, means, places)
    _samples(report, trained)


def _apart(trained: Trained) -> tuple[Problem, Flags, str]:
    """The scaled training rows, which of them are not healthy (or of the first class), and that."""
    task = trained.task
    steps = trained.validated.final.pipeline.preprocessing
    _, seen = scaled_problem(task.problem.take(task.training), steps)
    name = task.healthy or task.classes.names[0]
    return seen, seen.target != task.classes.names.index(name), name


def _biplot(report: Report, trained: Trained, means: Integers, places: Floats) -> None:
    seen, side, name = _apart(trained)
    model = PLSLogisticClassifier(n_components=2, penalty=0.1, balanced=True).fit(seen.rows, side)
    if model.rotations_[0].shape[1] < 2:
        return
    points = (seen.rows - model.centre_) @ model.rotations_[0]
    constant, *slopes = model.logits_[0]
    rays = np.linalg.lstsq(points, (seen.rows - model.centre_)[:, means])[0].T
    rays *= 0.9 * (np.abs(points).max(axis=0) / np.abs(rays).max(axis=0)).min()
    caption = (
        "HS-Biplot: training samples on the first two PLS-PLR components. Rays are wavelengths, in "
        "their own colours and grey beyond the visible; samples are brighter in the bands that "
        f"point towards them. The line is an even chance of {name} by these two components alone."
    )
    with report.figure(caption, 7, 5) as figure:
        axes = figure.subplots()
        every = slice(None, None, 1 + len(places) // _MOST_RAYS)
        for (x, y), place in zip(rays[every], places[every], strict=True):
            axes.plot([0, x], [0, y], color=_light(place), linewidth=0.6, zorder=1)
        for number, (label, colour) in enumerate(colours_of(trained.task).items()):
            x, y = points[seen.target == number].T
            axes.scatter(x, y, 22, colour, label=label, edgecolor="white", linewidth=0.5)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim(), xlabel="Component 1")
        axes.set(ylabel="Component 2")
        nearest = -constant * np.array(slopes) / np.dot(slopes, slopes)
        axes.axline(nearest, nearest + [-slopes[1], slopes[0]], color="black", linewidth=1)
        figure.legend(loc="outside lower center", ncols=6)


def _light(nanometres: float) -> ColorType:
    """Roughly the colour of this light: violet, blue, green, yellow, red."""
    if not 380 <= nanometres <= 750:
        return "#bbbbbb"
    place = np.interp(nanometres, [380, 450, 530, 580, 640], [0.05, 0.17, 0.52, 0.68, 0.88])
    return colormaps["nipy_spectral"](place)


def _samples(report: Report, trained: Trained) -> None:
    validated = trained.validated
    names = np.array(trained.task.classes.names)
    order = np.argsort(validated.rows)
    y_true = validated.y_true[order]
    y_pred = validated.y_pred[order]
    chances = validated.probabilities[order]
    own = chances[np.arange(len(y_true)), y_true]
    report.heading("Each sample")
    caption = "The probability given to each held-out sample's surveyed class. Crosses are errors."
    with report.figure(caption, 7.5, 2.8) as figure:
        axes = figure.subplots()
        place = np.arange(len(own)) + 1
        for number, (name, colour) in enumerate(colours_of(trained.task).items()):
            right = (y_true == number) & (y_pred == y_true)
            wrong = (y_true == number) & (y_pred != y_true)
            axes.plot(place[right], own[right], "o", color=colour, markersize=3.5, label=name)
            axes.plot(place[wrong], own[wrong], "x", color=colour, markersize=7)
        axes.set(xlabel="Sample", ylabel="Probability", ylim=(-0.04, 1.04))
        figure.legend(loc="outside lower center", ncols=6)
    table = pd.DataFrame(
        {
            "Row": trained.task.names[validated.rows[order]],
            "Surveyed": names[y_true],
            "Predicted": names[y_pred],
        }
        | {f"p({name})": column for name, column in zip(names, chances.T, strict=True)}
    )
    if (y_true != y_pred).any():
        report.text("Misclassified:")
        report.table(table[y_true != y_pred].head(_MOST_LISTED))
    report.table(table, folded="All held-out samples")


def add_penalties(report: Report, trained: Trained) -> None:
    """Add a table of how well PLS-PLR fits the training rows at each penalty."""
    seen, side, name = _apart(trained)
    settings = trained.validated.final.chosen.settings
    rows = []
    for penalty in sorted({*_PENALTIES, settings["lambda"]}):
        model = PLSLogisticClassifier(settings["components"], penalty).fit(seen.rows, side)
        figures = fit_figures(side, model.predict_proba(seen.rows)[:, 1])
        mark = " (kept)" if penalty == settings["lambda"] else ""
        rows.append({"λ": f"{penalty:g}{mark}"} | figures)
    report.heading("The choice of λ")
    report.table(pd.DataFrame(rows))
    report.text(
        f"Deviance and pseudo-R² of {name} against the rest, with {settings['components']} "
        "components. These alone are from the training rows, which always favour a small λ; so λ "
        "is chosen by inner cross-validation, unless SETTINGS fixes it."
    )
