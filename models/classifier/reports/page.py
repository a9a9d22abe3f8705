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
    """Write the HTML page. `left_out` has the numbers of unused survey records, by the reason."""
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
    """Add the held-out scores beside a constant guess's, and warn of leaks or a weak model."""
    validated = trained.validated
    record = trained.model.training
    classes = trained.task.classes
    seen = validated.problem.take(validated.final.fold.training)
    guess = seen.counts.argmax() if seen.classes else seen.target.mean()
    constant = np.full(len(validated.y_true), guess)
    baseline = scores.all_scores(validated.y_true, constant, seen.classes, classes.ordered)
    rows = []
    for name, value in record["scores"].items():
        low, high = record["intervals"][name]
        rows.append((SCORE_NAMES[name], value, f"{low:.3f} to {high:.3f}", baseline[name]))
    report.heading("Scores")
    for why, flags in trained.task.leaks.items():
        right = (validated.y_true == validated.y_pred)[~flags]
        rest = f" Of the other {len(right)}, {right.sum()} are right." if seen.classes else ""
        report.text(
            f"{flags.sum()} test rows {why}, which can flatter the scores.{rest}", "warning"
        )
    naive = "Always the commonest class" if seen.classes else "Always the mean"
    report.table(pd.DataFrame(rows, columns=["Score", "This model", "95% interval", naive]))
    lowest, _ = record["intervals"]["balanced_accuracy" if seen.classes else "concordance"]
    chance = 1 / seen.classes if seen.classes else 0
    if lowest <= chance:
        report.text("This model is not clearly better than chance. Do not rely on it.", "warning")


def _comparison(report: Report, trained: Trained) -> None:
    validated = trained.validated
    chosen = Counter(result.chosen.title for result in validated.results)
    if len(validated.titles) < 2:
        return
    main = SCORE_NAMES[_main(trained)]
    classes = validated.problem.classes
    rows = []
    for title in validated.titles:
        score = scores.main_score(validated.y_true, validated.y_pred_by(title), classes)
        rows.append((title, score, chosen[title]))
    table = pd.DataFrame(rows, columns=["Method", main, "Folds that chose it"])
    report.heading("Methods compared")
    report.table(table.sort_values(main, ascending=False))
    report.text(
        "The best of several scores is partly luck. Quote the score above, which includes the cost "
        "of choosing."
    )


def _errors(report: Report, trained: Trained) -> None:
    validated = trained.validated
    model = trained.model
    report.heading("Errors")
    if not model.classes:
        caption = "Held-out plots. On the dashed line, model and rater agree."
        with report.figure(caption, 4, 4) as figure:
            charts.agreement(figure.subplots(), validated.y_true, validated.y_pred)
        return
    side = min(7.5, 2.4 + 0.35 * len(model.classes))
    caption = "Held-out rows by surveyed and predicted class."
    with report.figure(caption, side + 0.6, side) as figure:
        charts.confusion_matrix(
            figure.subplots(), validated.y_true, validated.y_pred, model.classes
        )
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
        shown = [0] if model.classes[1] == model.healthy else [1]
    caption = "Each class against the rest. Probabilities that follow the diagonal can be trusted."
    with report.figure(caption, 7.5, 3.6) as figure:
        left, right = figure.subplots(1, 2)
        charts.roc(left, validated.y_true, validated.probabilities, colours, shown)
        charts.calibration(right, validated.y_true, validated.probabilities, colours, shown)


def _features(report: Report, trained: Trained) -> None:
    validated = trained.validated
    model = trained.model
    gini = diagnostics.gini_importance(validated, model.features)
    shuffled = diagnostics.permutation_importance(validated, model.features, list(gini.index))
    report.heading("Features")
    columns = {
        "Feature": gini.index,
        "Gini importance": gini,
        "Permutation importance": shuffled.reindex(gini.index),
    }
    report.table(pd.DataFrame(columns).head(10))
    caption = "Similar features share their Gini importance, and cover for each other if shuffled."
    with report.figure(caption) as figure:
        left, right = figure.subplots(1, 2)
        charts.importance(left, gini, "Gini importance in a random forest")
        charts.importance(right, shuffled, f"Loss of {SCORE_NAMES[_main(trained)]} when shuffled")
    seen = validated.problem.take(validated.final.fold.training)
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
    caption = "A curve that still rises at its right end says that they would."
    with report.figure(caption, 5, 2.6) as figure:
        axes = figure.subplots()
        axes.plot(*diagnostics.learning_curve(trained.validated), "o-")
        axes.set(xlabel="Training rows", ylabel=SCORE_NAMES[_main(trained)], xlim=0)


def _methods(trained: Trained) -> str:
    model = trained.model
    validated = trained.validated
    record = trained.model.training
    seen = validated.problem.take(validated.final.fold.training)
    main = _main(trained)
    labels = "visual severity ratings"
    steps = model.pipeline.preprocessing
    if model.classes:
        counts = zip(seen.counts, model.classes, strict=True)
        labels = listed((f"{count} {name}" for count, name in counts), 99)
    groups = len(np.unique(validated.problem.groups[validated.rows]))
    unit = "groups" if groups >= scores.FEWEST_GROUPS_TO_RESAMPLE else "rows"
    low, high = record["intervals"][main]
    grouped_by = trained.task.grouping.description
    sentences = [
        f"A model was trained in Phytoscope on {len(seen)} samples ({labels}) and "
        f"{len(model.features)} standardised features."
    ]
    if seen.errors is not None:
        sentences.append(
            f"Training rows were perturbed by simulated errors of calibration ({BRIGHTNESS:.0%} in "
            f"brightness, {TINT:.0%} in each band)."
        )
    if steps.steps not in ("none", "snv"):
        sentences.append(
            f"Spectra were filtered after Savitzky and Golay, over {steps.window} bands with a "
            f"polynomial of order {steps.order}."
        )
    if len(validated.titles) > 1:
        sentences.append(f"The method was chosen among {'; '.join(validated.titles)}.")
    tuning = "Settings were tuned by inner cross-validation on the training rows alone"
    if model.classes:
        tuning += (
            ", which also calibrated the probabilities (Platt scaling); classes were weighted "
            "equally"
        )
    assessment = f"The whole procedure was assessed by {_SCHEMES[trained.task.scheme]}"
    if grouped_by != "row":
        assessment += f", with each {grouped_by} kept whole in every split"
    sentences += [
        f"{tuning}.",
        f"{assessment}.",
        f"{SCORE_NAMES[main]} was {record['scores'][main]:.2f}",
        f"(95% interval {low:.2f} to {high:.2f}, from 500 bootstrap samples of {unit}).",
        f"The final model was {validated.final.chosen}, fitted on all training rows with seed "
        f"{record['seed']}.",
    ]
    return " ".join(sentences)
