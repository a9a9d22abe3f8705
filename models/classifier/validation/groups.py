"""Which rows belong together, and so must stay on one side of every split."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ....analysis.errors import PhytoscopeError
from ....analysis.geometry.shapes import centres, in_metres
from ....analysis.tables.columns import as_keys, find_column, require_column
from ..estimators.predictors import Matrix

_BLOCKS = 15


@dataclass(frozen=True)
class Grouping:
    numbers: Matrix
    description: str
    column: str | None = None


def choose_groups(table: pd.DataFrame, asked: str) -> Grouping:
    """By GROUP_FIELD; else by plot, image, repeated name or blocks of ground; else row by row."""
    if asked:
        column = require_column(table, asked, "GROUP_FIELD")
        if as_keys(table[column]).nunique() < 2:
            raise PhytoscopeError(
                f"All labelled rows have the same {column}, so none can be held out. Label rows in "
                "other groups, or leave GROUP_FIELD empty."
            )
        return _by_column(table, column)
    for name in ("group", "plot", "plot_id", "plot_name", "image"):
        if (found := find_column(table, name)) and as_keys(table[found]).nunique() >= 3:
            return _by_column(table, found)
    if (named := name_column(table)) and as_keys(table[named]).dropna().duplicated().any():
        return _by_column(table, named)
    if isinstance(table, gpd.GeoDataFrame) and table.geometry.notna().all():
        from sklearn.cluster import KMeans

        places = centres(in_metres(table, table))
        count = min(_BLOCKS, len(np.unique(places, axis=0)))
        if count >= 3:
            blocks = KMeans(count, n_init=3, random_state=0).fit_predict(
                places - places.mean(axis=0)
            )
            return Grouping(blocks, "spatial block")
    return Grouping(np.arange(len(table)), "row")


def name_column(table: pd.DataFrame) -> str | None:
    """A column that names each sample. Mere numbers are not trusted: every table starts at 1."""
    found = (find_column(table, name) for name in ("id", "sample", "leaf", "vine"))
    return next(
        (
            name
            for name in filter(None, found)
            if not pd.api.types.is_numeric_dtype(table[name]) and table[name].nunique() >= 8
        ),
        None,
    )


def _by_column(table: pd.DataFrame, column: str) -> Grouping:
    """Rows with no value make one group together, since they may be neighbours."""
    return Grouping(pd.factorize(as_keys(table[column]), use_na_sentinel=False)[0], column, column)


def row_identities(rows: Matrix) -> Matrix:
    """Equal numbers for rows that repeat one another, to the precision that files keep."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(rows.astype(np.float32)), index=False)
    return np.asarray(pd.factorize(hashes)[0])


def with_repeats_joined(groups: Matrix, rows: Matrix) -> Matrix:
    """Merge groups that hold the same row. With few features, rows are equal by chance."""
    if rows.shape[1] < 5:
        return groups
    identity = row_identities(rows) + groups.max() + 1
    size = identity.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, identity)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][groups])
