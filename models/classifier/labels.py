"""From a column of labels to class numbers or ratings."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...analysis.arrays import Floats
from ...analysis.errors import PhytoscopeError, listed
from ...analysis.provenance import warn
from ...analysis.tables.columns import as_key, as_keys, as_labels, require_column, require_numbers
from .estimators.predictors import Matrix

FEWEST_IN_CLASS = 3
MOST_CLASSES = 30


@dataclass(frozen=True)
class Classes:
    """What the labels mean: named classes, which may be ordered grades, or else ratings."""

    names: list[str]  # empty for ratings
    ordered: bool = False
    full_scale: float = 100  # of ratings

    def encode(self, labels: pd.Series) -> Floats:
        """Class numbers or ratings in percent, with NaN for rows that have none."""
        if self.names:
            numbers = {as_key(name): number for number, name in enumerate(self.names)}
            return np.asarray(as_keys(labels).map(numbers).to_numpy(float, na_value=np.nan))
        ratings = require_numbers(labels.to_frame("rating"), "rating", "LABEL_FIELD")
        return np.asarray(ratings.to_numpy() * (100 / self.full_scale))


def find_classes(labels: pd.Series, order: str = "") -> Classes:
    """The classes that have enough examples. Numbers, or an `order`, make them ordered grades."""
    counts = labels.value_counts()
    if len(counts) > MOST_CLASSES:
        raise PhytoscopeError(
            f"LABEL_FIELD has {len(counts)} different values; the most is {MOST_CLASSES}. Choose "
            "the column of classes, or use Train severity model for percentages."
        )
    names = sorted(counts.index[counts >= FEWEST_IN_CLASS], key=as_key)
    if len(names) < 2:
        found = listed(f"{count} {name}" for name, count in counts.items())
        raise PhytoscopeError(
            f"Training needs two classes with at least {FEWEST_IN_CLASS} plants each, but the "
            f"labels are: {found}. Label both healthy and diseased plants, and check LABEL_FIELD."
        )
    if rare := [name for name in counts.index if name not in names]:
        warn(f"These labels occur too seldom to learn, and are left out: {listed(rare)}.")
    if order:
        place = [as_key(word) for word in re.split("[,;]", order)]
        if missing := [name for name in names if as_key(name) not in place]:
            raise PhytoscopeError(
                f"GRADES lacks {listed(missing)}. List every class, mildest first."
            )
        return Classes(sorted(names, key=lambda name: place.index(as_key(name))), ordered=True)
    if all(re.fullmatch(r"\d+(\.\d+)?", name) for name in names):
        return Classes(sorted(names, key=float), ordered=len(names) > 2)
    return Classes(names)


def class_numbers(
    table: pd.DataFrame,
    field: str,
    parameter: str,
    to_learn: bool = True,
    known: list[str] | None = None,
) -> tuple[list[str], Matrix]:
    """A column's classes and each row's number, which is -1 without a label or without `field`."""
    if not field:
        return [], np.full(len(table), -1)
    labels = as_labels(table[require_column(table, field, parameter)])
    if known:
        names = known
    elif to_learn:
        names = find_classes(labels).names
    else:
        names = sorted(labels.dropna().unique())
    numbers = Classes(names).encode(labels) if names else np.full(len(table), np.nan)
    return names, np.nan_to_num(numbers, nan=-1).astype(int)
