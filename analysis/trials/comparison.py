"""Comparing a fitted trial's treatments: intervals, letters, and control against the check."""

from itertools import combinations
from string import ascii_letters

import numpy as np
import pandas as pd
from scipy import stats

from ..arrays import Flags
from ..errors import PhytoscopeError, listed
from ..provenance import state
from ..tables.columns import as_key
from .models import Estimates

_CHECKS = ("untreated", "control", "check", "untreated control", "untreated check", "utc")


def compare(estimates: Estimates, check: str | None, alpha: float) -> pd.DataFrame:
    """A row for each treatment, highest mean first, on the measure's own scale.

    Treatments that share a letter of `tukey` do not differ at the level `alpha`.
    """
    means = estimates.means
    covariance = estimates.covariance
    variance = covariance.diagonal()
    gap_error = np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, 0) / 2)
    least_gap = stats.studentized_range.isf(alpha, len(means), estimates.df) * gap_error
    differ = np.abs(means[:, None] - means) > least_gap
    reach = stats.t.isf(0.025, estimates.df) * np.sqrt(variance)
    back = estimates.transform.back
    columns = {
        "treatment": estimates.treatments,
        "plots": estimates.plots["treatment"].value_counts()[estimates.treatments].to_numpy(),
        "mean": back(means),
        "ci_low": back(means - reach),
        "ci_high": back(means + reach),
    }
    order = np.argsort(-means.round(12), kind="stable")
    table = pd.DataFrame(columns).iloc[order].reset_index(drop=True)
    table["tukey"] = letters(differ[np.ix_(order, order)])
    if check:
        untreated = table.loc[table["treatment"] == check, "mean"].item()
        control = 100 * (1 - table["mean"] / untreated) if untreated > 0 else np.nan
        table["percent_control"] = control
    return table


def find_check(treatments: list[str], asked: str) -> str | None:
    """The treatment that CHECK names, or else the only one that is called untreated or the like."""
    wanted = [as_key(asked)] if asked else _CHECKS
    found = [asked] if asked in treatments else [t for t in treatments if as_key(t) in wanted]
    if asked and len(found) != 1:
        raise PhytoscopeError(
            f"There is no one treatment '{asked}'. Set CHECK to one of {listed(treatments)}."
        )
    if len(found) != 1:
        return None
    state(f"The check is {found[0]}.")
    return found[0]


def letters(differ: Flags) -> list[str]:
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
