"""Which rows belong together, and so must stay on one side of every split."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ....analysis.arrays import Flags, Floats, Integers
from ....analysis.errors import PhytoscopeError
from ....analysis.geometry.shapes import centres, in_metres
from ....analysis.tables.columns import as_keys, find_column, require_column
from ....analysis.tables.roles import column_for
from ..estimators.predictors import Matrix
from ..estimators.scaling import Scaling

_BLOCKS = 15
_FEWEST_PLANTS = 8
_MOST_SCANS = 100
_LEAP = 1.8  # from a row's last like neighbour to its first other one


@dataclass(frozen=True)
class Grouping:
    """Each row's group, what a group is in words, and the column it comes from, if any."""

    numbers: Integers
    description: str
    column: str | None = None


def choose_groups(
    table: pd.DataFrame, asked: str, rows: Floats, target: Matrix, features: list[str]
) -> Grouping:
    """By GROUP_FIELD; else by plot, image, repeated scans or blocks of ground; else row by row.

    `rows` and `target` are the table's `features` and labels as numbers.
    """
    if asked:
        column = require_column(table, asked, "GROUP_FIELD")
        if as_keys(table[column]).nunique() < 2:
            raise PhytoscopeError(
                f"All labelled rows have the same {column}, so none can be held out. Label rows in "
                "other groups, or leave GROUP_FIELD empty."
            )
        return _by_column(table, column)
    for found in (
        find_column(table, "group"),
        column_for(table, "plot"),
        find_column(table, "image"),
    ):
        if found and as_keys(table[found]).nunique() >= 3:
            return _by_column(table, found)
    if (named := name_column(table)) and as_keys(table[named]).dropna().duplicated().any():
        return _by_column(table, named)
    others = table.drop(columns=features, errors="ignore")
    if repeats := _by_shared_label(others, target) or _by_likeness(rows):
        return repeats
    if isinstance(table, gpd.GeoDataFrame) and table.geometry.notna().all():
        from sklearn.cluster import KMeans

        places = centres(in_metres(table, table))
        count = min(_BLOCKS, len(np.unique(places, axis=0)))
        if count >= 3:
            clustering = KMeans(count, n_init=3, random_state=0)
            return Grouping(clustering.fit_predict(places - places.mean(axis=0)), "spatial block")
    return Grouping(np.arange(len(table)), "row")


def _by_shared_label(table: pd.DataFrame, target: Matrix) -> Grouping | None:
    """By a column whose repeated values each have one label, as the scans of one plant do."""
    labels = pd.Series(target)
    by_chance = np.square(labels.value_counts(normalize=True)).sum()
    found = []
    for name in sorted(set(table.columns) - {"geometry"}):
        grouping = _by_column(table, name)
        sizes = np.bincount(grouping.numbers)
        if len(sizes) < _FEWEST_PLANTS or np.sum(sizes[sizes > 1]) < len(target) / 2:
            continue
        is_pure = labels.groupby(grouping.numbers).nunique() == 1
        # Unless the column merely repeats the labels, or another measure of them.
        is_key = sizes.max() <= len(target) / 5 and len(sizes) > labels.nunique()
        if is_key and is_pure[sizes > 1].mean() >= 0.95 and by_chance ** np.sum(sizes - 1) < 1e-3:
            found.append(grouping)
    return min(found, key=lambda grouping: grouping.numbers.max(), default=None)


def _by_likeness(rows: Floats) -> Grouping | None:
    """By sets of rows that are far closer to each other than to any other row."""
    if rows.shape[1] < 5 or len(rows) < 2 * _FEWEST_PLANTS:
        return None
    from sklearn.neighbors import NearestNeighbors

    scaled = Scaling.fit(rows)(rows)
    search = NearestNeighbors(n_neighbors=min(_MOST_SCANS, len(rows) // 4) + 1).fit(scaled)

    def alike(some: Floats) -> tuple[Integers, Flags]:
        """Each row's nearest rows, and which of them lie before a leap in distance."""
        distances, nearest = search.kneighbors(some)
        leaps = distances[:, 2:] > _LEAP * np.maximum(distances[:, 1:-1], 1e-9)
        before_leap = np.logical_or.accumulate(leaps[:, ::-1], axis=1)[:, ::-1]
        return nearest[:, 1:-1], before_leap

    _, in_sample = alike(scaled[:: 1 + len(rows) // 300])
    if in_sample[:, 0].mean() < 0.4:
        return None
    nearest, is_alike = alike(scaled)
    pairs = np.nonzero(is_alike)[0], nearest[is_alike]
    links = coo_array((np.ones(is_alike.sum()), pairs), shape=(len(rows),) * 2)
    count, numbers = connected_components(links, directed=False)
    return Grouping(numbers, "set of near-identical rows") if count >= _FEWEST_PLANTS else None


def name_column(table: pd.DataFrame) -> str | None:
    """A column that names each sample. Mere numbers are not trusted: every table starts at 1."""
    for name in ("id", "sample", "leaf", "vine"):
        column = find_column(table, name)
        if column and not is_numeric_dtype(table[column]) and table[column].nunique() >= 8:
            return column
    return None


def _by_column(table: pd.DataFrame, column: str) -> Grouping:
    """Rows with no value make one group together, since they may be neighbours."""
    numbers, _ = pd.factorize(as_keys(table[column]), use_na_sentinel=False)
    return Grouping(numbers, description=column, column=column)


def row_identities(rows: Floats) -> Integers:
    """Equal numbers for rows that repeat one another, to the precision that files keep."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(rows.astype(np.float32)), index=False)
    return np.asarray(pd.factorize(hashes)[0])


def with_repeats_joined(groups: Integers, rows: Floats) -> Integers:
    """Merge groups that hold the same row. With few features, rows are equal by chance."""
    if rows.shape[1] < 5:
        return groups
    identity = row_identities(rows) + groups.max() + 1
    size = identity.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, identity)), shape=(size, size))
    _, joined = connected_components(links, directed=False)
    return np.asarray(joined[groups])
