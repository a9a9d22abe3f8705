"""Which class is the healthy one, and which column holds the predictions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd

from ..errors import PhytoscopeError, listed
from ..progress import log
from ..tables import styles
from ..tables.columns import as_key, as_labels, find_column, require_column, with_columns

_PLAINLY_DISEASED = ("diseased", "unhealthy", "stressed", "infected")


def healthy_class(classes: Sequence[str], asked: str) -> str | None:
    """The class that HEALTHY names, or else the one called healthy, if any."""
    found = next((name for name in classes if as_key(name) == as_key(asked or "healthy")), None)
    if asked and found is None:
        raise PhytoscopeError(
            f"No plant has the class '{asked}'. Set HEALTHY to one of {listed(classes)}."
        )
    return found


def with_predictions(table: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The table with `new` added under names that overwrite nothing, and the first of those."""
    taken = {name.casefold() for name in table.columns}
    suffixes = (["", "_pred"][n] if n < 2 else f"_pred{n}" for n in count())
    suffix = next(s for s in suffixes if not any((name + s).casefold() in taken for name in new))
    return with_columns(table, new.add_suffix(suffix)), new.columns[0] + suffix


def _latest(table: pd.DataFrame) -> str | None:
    predicted = [name for name in table.columns if re.fullmatch(r"health_pred\d*", name)]
    return predicted[-1] if predicted else find_column(table, "health")


def health_column(table: pd.DataFrame, asked: str) -> str:
    """The column that HEALTH_FIELD names, or else the latest prediction, or else `health`."""
    return require_column(table, asked or _latest(table) or "health", "HEALTH_FIELD")


def companion(table: pd.DataFrame, health: str, name: str) -> str | None:
    """The column `name` that was written together with this health column."""
    return (
        find_column(table, name + health.removeprefix("health"))
        if health.startswith("health")
        else None
    )


@dataclass(frozen=True)
class Verdicts:
    """A layer's health classes. `diseased` is 1 for all but the healthy one, 0 for it, else NaN."""

    column: str | None
    classes: list[str]
    healthy: str
    diseased: pd.Series
    by_classifier: bool

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        field: str,
        healthy: str,
        possible: Sequence[str] = (),
        required: bool = True,
    ) -> "Verdicts":
        """`possible` are a model's classes, of which the healthy one may be absent here."""
        if not (required or field or _latest(table)):
            log.warning("INPUT has no health column, so plants are only counted.")
            return cls(None, [], "", pd.Series(np.nan, table.index), False)
        column = health_column(table, field)
        labels = as_labels(table[column])
        classes = sorted(labels.dropna().unique())
        if possible and not set(map(as_key, classes)) <= set(map(as_key, possible)):
            raise PhytoscopeError(
                f"{column} holds {listed(classes)}, but MODEL's classes are {listed(possible)}. "
                "Choose the classifier that classified these plants."
            )
        if not all(as_key(name) in _PLAINLY_DISEASED for name in classes) and not healthy_class(
            [*classes, *possible], healthy
        ):
            raise PhytoscopeError(
                f"None of the classes in {column} ({listed(classes)}) is called healthy. Set "
                "HEALTHY to the one that is."
            )
        key = as_key(healthy or "healthy")
        diseased = labels.map({name: float(as_key(name) != key) for name in classes}).astype(float)
        return cls(
            column, classes, key, diseased, companion(table, column, "unfamiliar") is not None
        )

    def style(self, table: pd.DataFrame) -> str:
        if self.column is None:
            return styles.outlined(styles.are_points(table))
        spellings = sorted(map(str, table[self.column].dropna().unique()))
        return styles.by_class(
            self.column, styles.class_colours(spellings, self.healthy), styles.are_points(table)
        )
