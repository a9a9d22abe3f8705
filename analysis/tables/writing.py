"""Writing a layer or a table to a new file, with nothing lost on the way."""

import sqlite3
import warnings
from itertools import chain
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from .. import provenance
from ..errors import PhytoscopeError, listed
from ..provenance import warn
from .columns import unused_name, with_columns
from .geopackage import store_style
from .plain_paths import for_writing
from .reading import with_points
from .sources import default_layer, split_source
from .styles import NOT_IN_XML

_DRIVERS = {".gpkg": "GPKG", ".shp": "ESRI Shapefile", ".geojson": "GeoJSON", ".fgb": "FlatGeobuf"}
MOST_COLUMNS = 1990  # GDAL and SQLite stop at 2,000


def write_rows(rows: pd.DataFrame, target: Path, style: str | None = None) -> None:
    """Write a layer or a table in the format of the target's suffix. Raises if it cannot hold it.

    A .csv or .xlsx gets a position for each shape. A layer's QML `style` goes inside a GeoPackage,
    and beside any other file.
    """
    file, layer = split_source(target)
    suffix = file.suffix.lower()
    layer = layer or default_layer(file)
    if suffix in (".csv", ".xlsx"):
        return _write_sheet(rows, file)
    if suffix == ".shp" and (long := [n for n in rows.columns if len(n.encode()) > 10]):
        raise PhytoscopeError(
            f"A shapefile would cut short the column names {listed(long, 4)}. Save as .gpkg."
        )
    if len(rows.columns) > MOST_COLUMNS:
        raise PhytoscopeError(f"A layer holds at most {MOST_COLUMNS:,} columns. Save as .csv.")
    located = isinstance(rows, gpd.GeoDataFrame)
    if suffix != ".gpkg" and not (located and rows.crs):
        raise PhytoscopeError(f"A {suffix} file needs geometry with a CRS. Save as .gpkg or .csv.")
    options = {}
    if suffix == ".gpkg":
        options = {
            "FID": unused_name("fid", rows.columns),
            "GEOMETRY_NAME": unused_name("geom", rows.columns),
        }
    if suffix != ".shp":
        options["DESCRIPTION"] = provenance.history()
    try:
        with warnings.catch_warnings(), for_writing(file) as plain:
            warnings.filterwarnings("ignore", "'crs' was not provided")
            pyogrio.write_dataframe(
                _distinct_names(rows),
                plain,
                layer,
                _DRIVERS[suffix],
                layer_options=options,
                geometry_type="Polygon" if located and rows.empty else None,
            )
            if style and located and suffix == ".gpkg":
                store_style(plain, layer, style)
    except (DataSourceError, DataLayerError, sqlite3.Error) as error:
        raise PhytoscopeError(
            f"{file.name} could not be written ({error}). Check the free space on the disk."
        ) from error
    if style and suffix != ".gpkg":
        file.with_suffix(".qml").write_text(style, encoding="utf-8")


def _distinct_names(rows: pd.DataFrame) -> pd.DataFrame:
    """GDAL takes names that differ only in case for the same column."""
    names: list[str] = []
    for name in rows.columns:
        taken = name.casefold() in map(str.casefold, names)
        names.append(unused_name(name, [*names, *rows.columns]) if taken else name)
        if taken:
            warn(f"Column {name} differs from another only in case; it becomes {names[-1]}.")
    return rows if names == list(rows.columns) else rows.set_axis(names, axis=1)


def _with_positions(layer: gpd.GeoDataFrame) -> pd.DataFrame:
    """The layer as a table that reads back as points: one inside each of its shapes."""
    table = pd.DataFrame(layer.drop(columns="geometry"))
    points = layer.representative_point()
    is_on_earth = layer.crs and (layer.crs.is_projected or layer.crs.is_geographic)
    if is_on_earth:
        points = points.to_crs("EPSG:4326")
    names = ("longitude", "latitude") if is_on_earth else ("x", "y")
    positions = pd.DataFrame(dict(zip(names, (points.x, points.y), strict=True))).round(9)
    own = with_points(table)
    is_located = isinstance(own, gpd.GeoDataFrame) and bool(own.crs) == bool(is_on_earth)
    if is_located and np.allclose(
        own.geometry.bounds, points.bounds, rtol=0, atol=1e-7, equal_nan=True
    ):
        return table  # it was read from these columns
    return with_columns(table, positions)


def _write_sheet(rows: pd.DataFrame, file: Path) -> None:
    table = _with_positions(rows) if isinstance(rows, gpd.GeoDataFrame) else rows.copy()
    if file.suffix.lower() == ".csv":
        for name in table.select_dtypes(exclude="number"):
            table[name] = table[name].map(_inert)
        table.rename(columns=_inert).to_csv(file, index=False, encoding="utf-8-sig")
        return
    if len(table) >= 2**20:
        raise PhytoscopeError(f"Excel cannot hold {len(table):,} rows. Save as .csv or .gpkg.")
    # Excel has neither time zones nor control characters.
    table = table.astype(dict.fromkeys(table.select_dtypes("datetimetz"), "str"))
    table = table.replace(NOT_IN_XML, " ", regex=True)
    try:
        with pd.ExcelWriter(file, engine="openpyxl") as writer:
            table.to_excel(writer, index=False, freeze_panes=(1, 0))
            for cell in chain.from_iterable(writer.book.active):
                if cell.data_type in ("f", "e"):  # a formula, or an error such as #N/A
                    cell.data_type = "s"
    except Exception as error:  # where lxml is installed, a full disk comes as its own error
        raise OSError(error) from error


def _inert(value: object) -> object:
    """Stop a spreadsheet from running text as a formula."""
    risky = isinstance(value, str) and len(value) > 1 and value[0] in "=+-@\t\r"
    return f"'{value}" if risky else value
