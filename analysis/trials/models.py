"""Analysis of a blocked trial, with the plot as the replicate."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from string import ascii_letters
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from ..errors import PhytoscopeError, listed
from ..plots.membership import PLOT_NAMES
from ..progress import log
from ..tables.columns import (
    as_key,
    as_keys,
    find_column,
    require_column,
    require_numbers,
    tidy_names,
)

MOST_TREATMENTS = 500
_CHECKS = ("untreated", "control", "check", "untreated control", "untreated check", "utc")
Function = Callable[[Any], Any]


@dataclass(frozen=True)
class Analysis:
    plots: pd.DataFrame  # value, treatment, block, fitted, residual
    anova: pd.DataFrame
    means: pd.DataFrame
    normality: float  # Shapiro and Wilk's p for the residuals
    check: str | None

    @property
    def treatment_row(self) -> pd.Series:
        return self.anova.set_index("Source").loc["Treatment"]


def plot_values(
    table: pd.DataFrame, value: str, treatment: str, block: str, plot: str
) -> pd.DataFrame:
    """One row for each plot. Several rows of one plot are subsamples, and are averaged."""
    block_column = (
        require_column(table, block, "BLOCK_FIELD")
        if block
        else find_column(table, "block", "rep", "replicate")
    )
    plot_column = (
        require_column(table, plot, "PLOT_FIELD") if plot else find_column(table, *PLOT_NAMES)
    )
    if plot_column is None and find_column(table, "plant_id", "plant"):
        raise PhytoscopeError(
            "These rows are plants, which are not replicates. Set PLOT_FIELD, or run Plot summary "
            "first."
        )
    if block_column is None:
        log.warning("There is no BLOCK_FIELD, so the trial is analysed as completely randomised.")
    rows = pd.DataFrame(
        {
            "value": require_numbers(table, value, "VALUE_FIELD"),
            "treatment": tidy_names(table[require_column(table, treatment, "TREATMENT_FIELD")]),
            "block": as_keys(table[block_column]) if block_column else "all",
            "plot": as_keys(table[plot_column]) if plot_column else np.arange(len(table)),
        }
    )
    if missing := int(rows.isna().any(axis=1).sum()):
        log.warning(f"{missing} rows lack a value, treatment, block or plot, and are left out.")
    plots = rows.dropna().groupby(["block", "plot", "treatment"], as_index=False)["value"].mean()
    if len(plots) < len(rows) - missing:
        log.info(f"{len(rows) - missing} rows were averaged into {len(plots)} plots.")
    return plots


def _transformation(name: str, values: Any) -> tuple[Function, Function]:
    if name == "none":
        return (lambda x: x), (lambda x: x)
    whole = 1 if values.max() <= 1 else 100
    if values.min() < 0 or (name in ("arcsine", "logit") and values.max() > 100):
        raise PhytoscopeError(
            f"TRANSFORM={name} does not suit values from {values.min():g} to {values.max():g}. "
            "Choose another."
        )
    # Zeros have no logarithm, so half the smallest step from an end is added if there are any.
    edges = np.minimum(values, whole - values) if name == "logit" else values
    nudge = 0 if edges.min() > 0 else edges[edges > 0].min(initial=whole) / 2
    pairs: dict[str, tuple[Function, Function]] = {
        "sqrt": (np.sqrt, lambda y: np.square(np.maximum(y, 0))),
        "log": (lambda x: np.log(x + nudge), lambda y: np.maximum(np.exp(y) - nudge, 0)),
        "arcsine": (
            lambda x: np.arcsin(np.sqrt(x / whole)),
            lambda y: whole * np.sin(np.clip(y, 0, np.pi / 2)) ** 2,
        ),
        "logit": (
            lambda x: special.logit((x + nudge) / (whole + 2 * nudge)),
            lambda y: np.clip(special.expit(y) * (whole + 2 * nudge) - nudge, 0, whole),
        ),
    }
    return pairs[name]


def analyse(plots: pd.DataFrame, transform: str, check: str, alpha: float) -> Analysis:
    treatment, names = pd.factorize(plots["treatment"], sort=True)
    block, blocks = pd.factorize(plots["block"])
    if not 2 <= len(names) <= MOST_TREATMENTS or len(plots) < len(names) + len(blocks):
        raise PhytoscopeError(
            f"{len(plots)} plots, {len(names)} treatments and {len(blocks)} blocks leave nothing "
            "to "
            f"test with. It takes 2 to {MOST_TREATMENTS} replicated treatments; check the fields."
        )
    forward, back = _transformation(transform, plots["value"].to_numpy())
    # Users' names never enter the formula, which is evaluated as code.
    data = pd.DataFrame(
        {"y": forward(plots["value"].to_numpy()), "treatment": treatment, "block": block}
    )
    fit = ols("y ~ C(treatment)" + (" + C(block)" if len(blocks) > 1 else ""), data).fit()
    if (
        fit.df_model < len(names) + len(blocks) - 2
        or fit.mse_resid <= 1e-20 * data["y"].abs().max() ** 2
    ):
        raise PhytoscopeError(
            "Treatments cannot be told from blocks, or replicates do not vary at all. Check "
            "VALUE_FIELD and BLOCK_FIELD."
        )
    anova = (
        anova_lm(fit, typ=2)
        .set_axis(["Sum of squares", "df", "F", "p"], axis=1)
        .astype({"df": int})
    )
    anova.insert(
        0, "Source", [name.removeprefix("C(").rstrip(")").capitalize() for name in anova.index]
    )

    # Least-squares means: each treatment's prediction, averaged over all blocks.
    contrasts = np.zeros((len(names), len(fit.params)))
    contrasts[:, 0], contrasts[:, len(names) :] = 1, 1 / len(blocks)
    contrasts[1:, 1 : len(names)] = np.eye(len(names) - 1)
    means, covariance = (
        contrasts @ fit.params.to_numpy(),
        contrasts @ fit.cov_params().to_numpy() @ contrasts.T,
    )
    variance = covariance.diagonal()
    gap_error = np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, 0) / 2)
    differ = (
        np.abs(means[:, None] - means)
        > stats.studentized_range.isf(alpha, len(names), fit.df_resid) * gap_error
    )
    half = stats.t.isf(0.025, fit.df_resid) * np.sqrt(variance)
    order = np.argsort(-means, kind="stable")
    table = pd.DataFrame(
        {
            "treatment": names,
            "plots": np.bincount(treatment),
            "mean": back(means),
            "ci_low": back(means - half),
            "ci_high": back(means + half),
        }
    ).iloc[order]
    table["tukey"] = letters(differ[np.ix_(order, order)])
    if found := _check(list(names), check):
        untreated = table.loc[table["treatment"] == found, "mean"].item()
        table["percent_control"] = (
            100 * (1 - table["mean"] / untreated) if untreated > 0 else np.nan
        )
    plots = plots.assign(fitted=fit.fittedvalues, residual=fit.resid)
    return Analysis(
        plots, anova, table.reset_index(drop=True), float(stats.shapiro(fit.resid).pvalue), found
    )


def _check(names: list[str], asked: str) -> str | None:
    found = [name for name in names if as_key(name) in ([as_key(asked)] if asked else _CHECKS)]
    if asked and not found:
        raise PhytoscopeError(
            f"There is no treatment '{asked}'. Set CHECK to one of {listed(names)}."
        )
    return found[0] if len(found) == 1 else None


def letters(differ: Any) -> list[str]:
    """Piepho's (2004) insert-and-absorb: two treatments share a letter unless they differ."""
    groups = [frozenset(range(len(differ)))]
    for one, other in combinations(range(len(differ)), 2):
        if differ[one, other] and (broken := [g for g in groups if one in g and other in g]):
            groups = [group for group in groups if group not in broken]
            halves = {group - {gone} for group in broken for gone in (one, other)}
            groups += [
                half
                for half in halves
                if not any(half <= g for g in groups) and not any(half < h for h in halves)
            ]
    marks = [ascii_letters[n % 52] + "'" * (n // 52) for n in range(len(groups))]
    groups.sort(key=sorted)
    return [
        "".join(m for m, group in zip(marks, groups, strict=True) if n in group)
        for n in range(len(differ))
    ]
