"""Reports on a trial's analysis and on an epidemic's progress."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..report import Report
from ..tables.columns import find_column, tidy_names

if TYPE_CHECKING:  # statsmodels is slow to import
    from .models import Analysis

_HEADINGS = {
    "treatment": "Treatment",
    "plots": "Plots",
    "mean": "Mean",
    "ci_low": "95% low",
    "ci_high": "95% high",
    "tukey": "Tukey",
    "percent_control": "Control (%)",
}


def write_trial_report(
    path: Path, analysis: "Analysis", value: str, transform: str, alpha: float
) -> None:
    report, means, row = (
        Report(f"Trial analysis of {value}"),
        analysis.means,
        analysis.treatment_row,
    )
    blocks = analysis.plots["block"].nunique()
    report.text(
        f"{len(means)} treatments in {len(analysis.plots)} plots"
        + (f" and {blocks} blocks" if blocks > 1 else ", completely randomised")
        + f". Treatments {'differ' if row['p'] < alpha else 'do not differ'} at the {alpha:.0%} "
        "level "
        f"(F = {row['F']:.2f} on {row['df']:.0f} and {analysis.anova['df'].iloc[-1]} df, p = "
        f"{row['p']:.2g})."
    )
    if analysis.normality < 0.01:
        report.text(
            f"The residuals are far from normal (Shapiro-Wilk p = {analysis.normality:.1g}). Try a "
            "transformation.",
            "warning",
        )
    report.heading("Treatments")
    shown = (
        means.assign(percent_control=means["percent_control"].map("{:.0f}".format, "ignore"))
        if analysis.check
        else means
    )
    report.table(shown.rename(columns=_HEADINGS))
    report.text(
        "Means are adjusted for blocks"
        + ("" if transform == "none" else f" and transformed back from the {transform} scale")
        + f". Those that share a letter do not differ by Tukey's test at {alpha:.0%}."
        + (f" Control is the reduction from {analysis.check}." if analysis.check else "")
    )
    with report.figure(
        "Means with 95% intervals; grey dots are plots.", 7.5, min(1.2 + 0.28 * len(means), 40)
    ) as figure:
        axes, place = figure.subplots(), {name: n for n, name in enumerate(means["treatment"])}
        axes.plot(
            analysis.plots["value"], analysis.plots["treatment"].map(place), ".", color="#aaaaaa"
        )
        reach = means["mean"] - means["ci_low"], means["ci_high"] - means["mean"]
        axes.errorbar(means["mean"], range(len(means)), xerr=np.abs(reach), fmt="o", capsize=3)
        axes.set_yticks(range(len(means)), means["treatment"] + "  " + means["tukey"])
        axes.set(xlabel=value, ylim=(len(means) - 0.5, -0.5))
    report.heading("Analysis of variance")
    report.table(analysis.anova.assign(p=analysis.anova["p"].map("{:.2g}".format, "ignore")))
    with report.figure(
        "Residuals should make an even band. A funnel calls for a transformation.", 5, 2.6
    ) as figure:
        axes = figure.subplots()
        axes.axhline(0, color="#999999", linewidth=0.8)
        axes.plot(analysis.plots["fitted"], analysis.plots["residual"], "o", markersize=4)
        axes.set(xlabel="Fitted value", ylabel="Residual")
    report.save(path)


def write_progress_report(
    path: Path, plots: pd.DataFrame, column: str, curves: Any, days: Any, name: str
) -> None:
    report = Report(f"Progress of {name}")
    treatment = find_column(plots, "treatment")
    groups = (
        tidy_names(plots[treatment]).to_numpy() if treatment else np.full(len(plots), "all plots")
    )
    means = pd.DataFrame(curves).groupby(groups).mean()
    with report.figure("Thin lines are plots; thick ones are means.", 7.5, 4) as figure:
        axes = figure.subplots()
        axes.plot(days, curves.T, color="#cccccc", linewidth=0.6)
        if len(means) <= 16:
            lines = [
                axes.plot(days, curve, "o-" if n < 8 else "s--")[0]
                for n, curve in enumerate(means.to_numpy())
            ]
            figure.legend(lines, list(means.index), loc="outside right upper")
        axes.set(xlabel="Day", ylabel=name, xticks=days)
    report.text(
        "AUDPC is the area under a plot's curve, by trapezoids, in units times days. Relative "
        "AUDPC "
        "divides it by the area of a plot that is wholly diseased throughout."
    )
    report.table(
        plots[[column, *([treatment] if treatment else []), "onset_day", "audpc", "raudpc"]]
    )
    report.save(path)
