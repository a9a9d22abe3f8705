"""A palm's stage of basal stem rot, from the shares of pixel classes around it."""

import re
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from ..errors import PhytoscopeError, listed
from ..geometry.shapes import transformed
from ..imagery.classes import open_classes
from ..plots.severity import class_counts
from ..tables.columns import as_key, find_column, require_numbers
from .extraction import regions_of

# The study's letters for pixel classes, and other names that mean the same.
CLASSES = {
    "h": ("h", "healthy"),
    "a": ("a", "early"),
    "b": ("b", "mild"),
    "g": ("g", "ground", "soil"),
}


def share_column(name: str) -> str:
    """The column for a class's share: share_h for healthy, and so on; else from its own name."""
    letter = next((letter for letter, names in CLASSES.items() if as_key(name) in names), None)
    return "share_" + (letter or re.sub(r"\W+", "_", as_key(name)))


def given_shares(table: pd.DataFrame) -> pd.DataFrame:
    """A table's shares in percent, whether it has them as percentages, fractions or counts."""
    of_classes = [find_column(table, *names) for names in CLASSES.values()]
    named = {
        share_column(str(column).removeprefix("share_")): column
        for column in table.columns
        if str(column).startswith("share_") or column in of_classes
    }
    if len(named) < 2:
        raise PhytoscopeError(
            f"SHARES needs the columns H, B, G and perhaps A, but it has {listed(table.columns)}."
        )
    shares = pd.DataFrame(
        {name: require_numbers(table, column, "SHARES") for name, column in named.items()}
    )
    return as_percent(shares)


def measured_shares(raster: Path, trees: gpd.GeoDataFrame, window: int) -> pd.DataFrame:
    """Each class's percentage of the classified pixels in each crown, or around each point.

    `window` is the side of the square around a point, in pixels.
    """
    classes, names = open_classes(raster)
    if not names:
        raise PhytoscopeError(
            f"{raster.name} does not name its classes. Use the result of Classify pixels."
        )
    shapes = np.full(len(trees), None)
    for region in regions_of([classes], trees, window):
        shapes[region.row] = transformed(region.shape, classes.transform)
    crowns = gpd.GeoDataFrame(geometry=shapes, crs=classes.crs)
    counts = class_counts(classes, crowns, list(names.values()), "PLANTS")
    return as_percent(pd.DataFrame(counts[:, :-1], columns=list(map(share_column, names))))


def as_percent(amounts: pd.DataFrame) -> pd.DataFrame:
    """Each row scaled to sum to 100; NaN if it lacks a value, or its sum is not positive."""
    total = amounts.sum(axis=1, skipna=False)
    return 100 * amounts.div(total.where(total > 0), axis=0)


@dataclass(frozen=True)
class Rules:
    """Thresholds in percent; None takes the study's for the number of classes."""

    healthy_above: float | None = None
    dead_above: float | None = None
    early_ratio: float | None = None

    def stages(self, shares: pd.DataFrame) -> pd.Series:
        """healthy, A (early), B (mild) or C (dead); the first rule that matches wins."""
        if set(shares) - {"share_a"} != {"share_h", "share_b", "share_g"}:
            raise PhytoscopeError(
                "The rules need the classes H, B and G, with or without A, but these are "
                f"{listed(name.removeprefix('share_') for name in shares)}. Rename them, or give a "
                "MODEL."
            )
        h = shares["share_h"]
        b = shares["share_b"]
        g = shares["share_g"]
        if "share_a" in shares:
            healthy = 70
            dead = 50
            early = shares["share_a"] > (self.early_ratio or 1) * b
        else:
            healthy = 60
            dead = 40
            early = h >= (self.early_ratio or 0.5) * b
        tests = [h > (self.healthy_above or healthy), g > (self.dead_above or dead), early]
        stages = np.select(tests, ["healthy", "C", "A"], "B")
        return pd.Series(stages, shares.index).where(h.notna())
