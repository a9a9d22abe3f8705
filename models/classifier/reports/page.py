"""The report on a trained classifier or severity model."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from ....analysis.errors import listed
from ....analysis.report import Report
from ....analysis.tables.styles import class_colours
from ....analysis.zonal.miscalibration import BRIGHTNESS, TINT
from ..training import Trained
from ..validation import scores
from ..validation.selection import fitting_quietly
from . import charts, diagnostics
from . import spectra as spectra_report

SCORE_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
    "quadratic_kappa": "Quadratic kappa",
    "within_one_grade": "Within one grade",
    "concordance": "Lin's concordance",
    "rmse": "RMSE (points)",
    "bias": "Bias (points)",
}
_SCHEMES = {
    "5-fold": "five-fold cross-validation",
    "leave-one-out": "leave-one-out cross-validation",
    "split": "a 70/30 split",
    "test table": "a separate test table",
}


def write_report(path: Path, trained: Trained, left_out: dict[str, list[int]]) -> None:
    model = trained.model
    report = Report("Health classifier" if model.classes else "Severity model")
    report.text(
        f"{trained.validated.final.chosen}, trained on {model.training['rows']} rows and "
        f"{len(model.features)} features. Every score on this page comes from rows that took no "
        "part in choosing, tuning or fitting the model that judged them."
    )
    for why, numbers in left_out.items():
        report.text(
            f"Survey records left out because they {why}: {listed(numbers, 100)}.", "warning"
        )
    add_scores(report, trained)
    _comparison(report, trained)
    _errors(report, trained)
    with fitting_quietly():
        if trained.task.of_leaves and model.classes:
            spectra_report.add_leaves(report, trained)
        if trained.validated.final.chosen.method == "plsplr":
            spectra_report.add_penalties(report, trained)
        _features(report, trained)
        _learning_curve(report, trained)
    report.heading("Methods")
    report.text(_methods(trained), "quote")
    report.save(path)


def _main(trained: Trained) -> str:
    return "macro_f1" if trained.model.classes else "concordance"


def add_scores(report: Report, trained: Trained) -> None:
    validated = trained.validated
    record = trained.model.training
    classes = trained.task.classes
    seen = validated.problem.take(validated.final.fold[0])
    constant = np.full(
        len(validated.truth), seen.counts.argmax() if seen.classes else seen.target.mean()
    )
    baseline = scores.all_scores(validated.truth, constant, seen.classes, classes.ordered)
    rows = [
        (
            SCORE_NAMES[name],
            value,
            "{:.3f} to {:.3f}".format(*record["intervals"][name]),
            baseline[name],
        )
        for name, value in record["scores"].items()
    ]
    report.heading("Scores")
    for why, flags in trained.task.leaks.items():
        right = (validated.truth == validated.said)[~flags]
        rest = f" Of the other {len(right)}, {right.sum()} are right." if seen.classes else ""
        report.text(
            f"{flags.sum()} test rows {why}, which can flatter the scores.{rest}", "warning"
        )
    naive = "Always the commonest class" if seen.classes else "Always the mean"
    report.table(pd.DataFrame(rows, columns=["Score", "This model", "95% interval", naive]))
    name, chance = ("balanced_accuracy", 1 / seen.classes) if seen.classes else ("concordance", 0)
    if record["intervals"][name][0] <= chance:
        report.text("This model is not clearly better than chance. Do not rely on it.", "warning")


def _comparison(report: Report, trained: Trained) -> None:
    validated = trained.validated
    chosen = Counter(trial.chosen.title for trial in validated.trials)
    if len(titles := list(validated.trials[0].said_by_method)) < 2:
        return
    main = SCORE_NAMES[_main(trained)]
    rows = [
        (
            title,
            scores.main_score(validated.truth, validated.said_by(title), validated.problem.classes),
            chosen[title],
        )
        for title in titles
    ]
    report.heading("Methods compared")
    report.table(
        pd.DataFrame(rows, columns=["Method", main, "Folds that chose it"]).sort_values(
            main, ascending=False
        )
    )
    report.text(
        "The best of several scores is partly luck. Quote the score above, which includes the cost "
        "of choosing."
    )


def _errors(report: Report, trained: Trained) -> None:
    validated = trained.validated
    model = trained.model
    report.heading("Errors")
    if not model.classes:
        with report.figure(
            "Held-out plots. On the dashed line, model and rater agree.", 4, 4
        ) as figure:
            charts.agreement(figure.subplots(), validated.truth, validated.said)
        return
    side = min(7.5, 2.4 + 0.35 * len(model.classes))
    with report.figure(
        "Held-out rows by surveyed and predicted class.", side + 0.6, side
    ) as figure:
        charts.confusion_matrix(figure.subplots(), validated.truth, validated.said, model.classes)
    if errors := model.errors:
        report.text(
            f"Among plants that no model picked, it found {errors.diseased_found} of "
            f"{errors.diseased} diseased ones (sensitivity) and cleared {errors.healthy_found} of "
            f"{errors.healthy} healthy ones (specificity). Plot summary corrects incidence with "
            "these."
        )
    colours = class_colours(model.classes, model.healthy)
    shown = list(range(len(model.classes)))
    if len(shown) == 2:
        shown = [int(model.classes[1] != model.healthy)]
    caption = "Each class against the rest. Probabilities that follow the diagonal can be trusted."
    with report.figure(caption, 7.5, 3.6) as figure:
        for chart, axes in zip(
            (charts.roc, charts.calibration), figure.subplots(1, 2), strict=True
        ):
            chart(axes, validated.truth, validated.probabilities, colours, shown)


def _features(report: Report, trained: Trained) -> None:
    validated = trained.validated
    model = trained.model
    gini = diagnostics.gini_importance(validated, model.features)
    shuffled = diagnostics.permutation_importance(validated, model.features, list(gini.index))
    report.heading("Features")
    report.table(
        pd.DataFrame(
            {
                "Feature": gini.index,
                "Gini importance": gini,
                "Permutation importance": shuffled.reindex(gini.index),
            }
        ).head(10)
    )
    caption = "Similar features share their Gini importance, and cover for each other if shuffled."
    with report.figure(caption) as figure:
        left, right = figure.subplots(1, 2)
        charts.importance(left, gini, "Gini importance in a random forest")
        charts.importance(right, shuffled, f"Loss of {SCORE_NAMES[_main(trained)]} when shuffled")
    seen = validated.problem.take(validated.final.fold[0])
    top = gini.index[:6]
    colours = class_colours(model.classes, model.healthy)
    with report.figure("The most important features in the training rows.", 7.5, 4.2) as figure:
        for place, name in enumerate(top, 1):
            values = seen.rows[:, model.features.index(name)]
            charts.distribution(figure.add_subplot(2, 3, place), name, values, seen.target, colours)
        if colours:
            figure.legend(
                figure.axes[0].patches, list(colours), loc="outside lower center", ncols=6
            )


def _learning_curve(report: Report, trained: Trained) -> None:
    report.heading("Would more labels help?")
    with report.figure(
        "A curve that still rises at its right end says that they would.", 5, 2.6
    ) as figure:
        axes = figure.subplots()
        axes.plot(*diagnostics.learning_curve(trained.validated), "o-")
        axes.set(xlabel="Training rows", ylabel=SCORE_NAMES[_main(trained)], xlim=0)


def _methods(trained: Trained) -> str:
    model = trained.model
    validated = trained.validated
    record = trained.model.training
    seen = validated.problem.take(validated.final.fold[0])
    titles = list(validated.trials[0].said_by_method)
    main = _main(trained)
    labels = "visual severity ratings"
    steps = model.pipeline.preprocessing
    if model.classes:
        labels = listed(
            (f"{n} {name}" for n, name in zip(seen.counts, model.classes, strict=True)), 99
        )
    groups = len(np.unique(validated.problem.groups[validated.rows]))
    unit = "groups" if groups >= scores.FEWEST_GROUPS_TO_RESAMPLE else "rows"
    low, high = record["intervals"][main]
    sentences = [
        f"A model was trained in Phytoscope on {len(seen)} samples ({labels}) and "
        f"{len(model.features)} standardised features.",
        f"Training rows were perturbed by simulated errors of calibration ({BRIGHTNESS:.0%} in "
        f"brightness, {TINT:.0%} in each band)."
        if seen.errors is not None
        else "",
        f"Spectra were filtered after Savitzky and Golay, over {steps.window} bands with a "
        f"polynomial of order {steps.order}."
        if steps.steps not in ("none", "snv")
        else "",
        f"The method was chosen among {'; '.join(titles)}." if len(titles) > 1 else "",
        "Settings were tuned by inner cross-validation on the training rows alone"
        + (
            ", which also calibrated the probabilities (Platt scaling); classes were weighted "
            "equally."
            if model.classes
            else "."
        ),
        f"The whole procedure was assessed by {_SCHEMES[trained.task.scheme]}"
        + (
            "."
            if trained.task.grouping.description == "row"
            else f", with each {trained.task.grouping.description} kept whole in every split."
        ),
        f"{SCORE_NAMES[main]} was {record['scores'][main]:.2f}",
        f"(95% interval {low:.2f} to {high:.2f}, from 500 bootstrap samples of {unit}).",
        f"The final model was {validated.final.chosen}, fitted on all training rows with seed "
        f"{record['seed']}.",
    ]
    return " ".join(filter(None, sentences))
