"""Joining a field book to a grid of plots. Where the book says that a plot lies, it lies."""

from collections.abc import Iterator

import geopandas as gpd
import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import PhytoscopeError, listed
from ..provenance import state
from ..tables.columns import (
    as_keys,
    find_column,
    require_column,
    warn_of_unmatched,
    with_columns,
    with_room_for_gaps,
)
from ..tables.roles import column_for


def with_field_book(
    grid: gpd.GeoDataFrame, book: pd.DataFrame, field: str, is_named: bool
) -> gpd.GeoDataFrame:
    """The grid with the book's columns. `field` is BOOK_FIELD.

    Plots are matched by name, unless that contradicts the book's own rows and columns. Those then
    decide, except where a field map has named the plots (`is_named`), which is an error.
    """
    name = require_column(book, field, "BOOK_FIELD") if field else column_for(book, "plot")
    axes = _position_columns(book)
    if not (name or axes):
        raise PhytoscopeError(
            "FIELD_BOOK has no column called plot, nor row and column. Set BOOK_FIELD."
        )
    if name:
        book = book[as_keys(book[name]).notna()]
        _require_once(as_keys(book[name]))
        entry = pd.Index(as_keys(book[name])).get_indexer(as_keys(grid["plot"]))
    if name and not (axes and _contradicts(grid, book[axes].to_numpy(float), entry, is_named)):
        if (entry < 0).all():
            raise PhytoscopeError(
                f"None of the plots in FIELD_BOOK ({listed(book[name], 3)}) is in the grid "
                f"({listed(grid['plot'], 3)}). Set FIRST_NUMBER or BOOK_FIELD, or give a FIELD_MAP."
            )
        state(f"The field book is joined by {name}.")
        warn_of_unmatched(as_keys(grid["plot"]), as_keys(book[name]), "the grid", "the field book")
        return _joined(grid, book.drop(columns=name), entry)
    if name and is_named:
        raise PhytoscopeError(
            f"FIELD_MAP does not put the plots where the book's {listed(axes)} do. Correct one of "
            "them, or leave FIELD_MAP empty."
        )
    entry = _by_position(grid, book, axes)
    if name:
        names = with_room_for_gaps(book)[name].reset_index(drop=True).reindex(entry)
        grid = grid.assign(plot=names.to_numpy(object))[entry >= 0].reset_index(drop=True)
        grid["plot"] = grid["plot"].convert_dtypes()
        return _joined(grid, book.drop(columns=name), entry[entry >= 0])
    return _joined(grid, book, entry)


def _position_columns(book: pd.DataFrame) -> list[str]:
    """The columns that give a plot's row and its column, if both hold whole numbers."""
    row = column_for(book, "row")
    column = column_for(book, "column")
    if not column and (tier := find_column(book, "range")) and tier != row:
        row, column = tier, row  # breeders count ranges one way, and rows the other
    names = [name for name in (row, column) if name and book[name].dtype.kind in "iuf"]
    return names if len(names) == 2 and not (book[names].fillna(0) % 1).any(axis=None) else []


def _require_once(keys: pd.Series) -> None:
    if keys.duplicated().any():
        raise PhytoscopeError(
            f"FIELD_BOOK lists plot {listed(keys[keys.duplicated()].unique())} more than once. "
            "Keep one row for each."
        )


def _views(places: Floats) -> Iterator[Floats]:
    """The places as they would be counted from each corner, along either side."""
    for signs in ([1, 1], [1, -1], [-1, 1], [-1, -1]):
        yield places * signs
        yield places[:, ::-1] * signs


def _contradicts(grid: pd.DataFrame, stated: Floats, entry: np.ndarray, is_named: bool) -> bool:
    """Whether matching by name puts plots elsewhere than the book does, from any corner."""
    placed = np.isfinite(stated.sum(axis=1))
    matched = (entry >= 0) & placed[entry]
    if not is_named and matched.sum() < min(placed.sum(), len(grid)):
        return True
    ours = grid[["row", "column"]].to_numpy()[matched]
    return matched.any() and all(
        np.ptp(ours - view, axis=0).any() for view in _views(stated[entry[matched]])
    )


def _by_position(grid: pd.DataFrame, book: pd.DataFrame, axes: list[str]) -> np.ndarray:
    """Each plot's entry in the book, or -1."""
    shape = grid[["row", "column"]].max().to_numpy()
    fitting = []
    for names in (axes, axes[::-1]):
        places = book[names].to_numpy(float, na_value=np.nan)
        lowest = np.nanmin(places, axis=0)
        highest = np.nanmax(places, axis=0)
        # Numbers that run on from a neighbouring trial count from the first, if they fill the grid.
        start = np.where(highest - lowest + 1 == shape, lowest, 1)
        if (lowest >= start).all() and (highest - start < shape).all():
            fitting.append((names, places - start + 1))
    if not fitting:
        spans = listed(f"{name} {book[name].min():g} to {book[name].max():g}" for name in axes)
        raise PhytoscopeError(
            f"The field book's positions ({spans}) do not fit a grid of {shape[0]} rows and "
            f"{shape[1]} columns. Check ROWS and COLUMNS, or give a FIELD_MAP."
        )
    names, places = fitting[0]
    state(
        f"The field book is joined by position: {names[0]} counts the rows of plots and {names[1]} "
        "the columns, from the corner START."
    )
    ours, theirs = (
        pd.Series([f"{row:g}/{column:g}" for row, column in some])
        for some in (grid[["row", "column"]].to_numpy(), places)
    )
    theirs = theirs.where(np.isfinite(places).all(axis=1), theirs.index.map("entry {}".format))
    _require_once(theirs)
    warn_of_unmatched(ours, theirs, "the grid", "the field book")
    return np.asarray(pd.Index(theirs).get_indexer(ours))


def _joined(grid: gpd.GeoDataFrame, book: pd.DataFrame, entry: np.ndarray) -> gpd.GeoDataFrame:
    facts = with_room_for_gaps(book).reset_index(drop=True).reindex(entry).set_axis(grid.index)
    for name in ("row", "column"):  # the book's own say the same, or are kept beside ours
        if found := find_column(facts, name):
            agree = (as_keys(facts[found]) == as_keys(grid[name])) | facts[found].isna()
            renamed = facts.rename(columns={found: f"book_{name}"})
            facts = facts.drop(columns=found) if agree.all() else renamed
    return with_columns(grid, facts)
