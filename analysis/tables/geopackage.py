"""Putting a layer into a GeoPackage that may hold other layers and may be open in QGIS."""

import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from ..errors import PhytoscopeError
from .reading import STYLE_TABLE, layer_names, read_rows
from .writing import store_style


def merge_layer(new: Path, existing: Path) -> None:
    """Replace or add `new`'s one layer in `existing`, in a single transaction."""
    (layer,) = layer_names(new)
    merged = new.with_name(f"merged-{new.name}")
    try:
        _copy(existing, merged)
        info = pyogrio.read_info(new, layer)
        options = {"FID": info["fid_column"], "GEOMETRY_NAME": info["geometry_name"] or "geom"}
        options["DESCRIPTION"] = (info["layer_metadata"] or {}).get("DESCRIPTION", "")
        with warnings.catch_warnings(action="ignore"):  # photos have no CRS, and need none
            pyogrio.write_dataframe(read_rows(new), merged, layer, layer_options=options)
        if STYLE_TABLE in pyogrio.list_layers(new)[:, 0]:
            store_style(merged, layer, pyogrio.read_dataframe(new, STYLE_TABLE)["styleQML"][0])
        _copy(merged, existing)
    except (sqlite3.Error, DataSourceError, DataLayerError) as error:
        raise PhytoscopeError(
            f"{existing.name} could not be updated ({error}). Save any edits to it, free some "
            "space, or choose "
            "another file."
        ) from error


def _copy(source: Path, target: Path) -> None:
    """Unlike a file copy, SQLite's backup respects journals and other programs' locks."""

    def give_up_if_locked(status: int, _remaining: int, _total: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("another program is writing to it")

    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new, progress=give_up_if_locked)
