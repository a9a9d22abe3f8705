"""Reading a layer or a table."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from .. import provenance
from ..errors import PhytoscopeError, listed
from . import text
from .columns import find_column
from .geopackage import STYLE_TABLE, WAIT_SECONDS, recover
from .plain_paths import for_reading
from .sources import default_layer, split_source

MOST_FEATURES = 20_000_000


@contextmanager
def _waiting_for_writers() -> Iterator[None]:
    """Another run may be adding its layer to the GeoPackage that this one reads."""
    option = "SQLITE_BUSY_TIMEOUT"
    before = pyogrio.get_gdal_config_option(option)
    pyogrio.set_gdal_config_options({option: 1000 * WAIT_SECONDS})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({option: before})


def read_rows(source: Path) -> pd.DataFrame:
    """A table, or a GeoDataFrame if the source has geometry."""
    file, layer = split_source(source)
    if file.suffix.lower() in text.SUFFIXES:
        return text.read_table(file, layer).reset_index(drop=True)
    recover(file)
    try:
        with for_reading(file) as plain, _waiting_for_writers():
            layer = _layer_in(plain, file, layer)
            info = pyogrio.read_info(plain, layer)
            if info["features"] > MOST_FEATURES:
                raise PhytoscopeError(
                    f"{file.name} has {info['features']:,} features; the most is "
                    f"{MOST_FEATURES:,}. Run each field by itself."
                )
            key = _own_key(info)
            rows = pyogrio.read_dataframe(
                plain, layer=layer, force_2d=True, on_invalid="fix", fid_as_index=bool(key)
            )
    except (DataSourceError, DataLayerError) as error:
        raise PhytoscopeError(
            f"{file.name} cannot be read as a layer ({error}). Save it as a GeoPackage."
        ) from error
    if key:
        rows = rows.reset_index(names=key)
    provenance.inherit((info["layer_metadata"] or {}).get("DESCRIPTION", ""))
    for name, stored in zip(info["fields"], info["dtypes"], strict=True):
        if stored.startswith("int") and rows[name].dtype.kind == "f":  # floats only to hold nulls
            rows[name] = rows[name].astype("Int64")
    if isinstance(rows, gpd.GeoDataFrame) and rows.crs and rows.crs.name.startswith("Undefined"):
        return rows.set_crs(None, allow_override=True)
    return rows


def _layer_in(plain: Path, file: Path, asked: str | None) -> str:
    """The layer that was asked for, or else the only one, or else the one called like the file."""
    names: list[str] = [name for name, _ in pyogrio.list_layers(plain) if name != STYLE_TABLE]
    if len(names) == 1 and asked in (None, file.stem):
        return names[0]
    if (name := asked or default_layer(file)) not in names:
        raise PhytoscopeError(
            f"{file.name} holds the layers {listed(names)}. Name one, as in "
            f"{file.name}|layername=NAME."
        )
    return name


def _own_key(info: dict[str, Any]) -> str:
    """The name of a primary key that the user chose, such as plot, which is not a field."""
    key = info["fid_column"] or ""
    is_automatic = re.fullmatch(r"(ogc_|phytoscope_)?fid\d*", key, re.IGNORECASE)
    return "" if is_automatic or key in info["fields"] else key


def read_located_rows(source: Path) -> pd.DataFrame:
    """As `read_rows`, but with valid geometry, and with a table's coordinates made into points."""
    rows = read_rows(source)
    if not isinstance(rows, gpd.GeoDataFrame):
        return with_points(rows)
    shapes = rows.geometry.to_numpy().copy()
    broken = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    # Overlays leave stray lines and points beside a polygon; a buffer of nothing drops them.
    mixed = (shapely.get_type_id(shapes) == 7) & (shapely.get_dimensions(shapes) == 2)
    shapes[mixed] = shapely.buffer(shapes[mixed], 0)
    shapes[empty := shapely.is_empty(shapes)] = None
    return rows.set_geometry(shapes, crs=rows.crs) if (broken | mixed | empty).any() else rows


def read_layer(source: Path, parameter: str, polygons: bool = False) -> gpd.GeoDataFrame:
    """Points or polygons."""
    layer = read_located_rows(source)
    if not isinstance(layer, gpd.GeoDataFrame):
        raise PhytoscopeError(
            f"{parameter} has no geometry. Choose a layer, or a table with numbers in columns "
            "called longitude and latitude, or x and y."
        )
    dimensions = set(shapely.get_dimensions(layer.geometry.to_numpy())) - {-1}
    if dimensions - ({2} if polygons else {0, 2}):
        raise PhytoscopeError(
            f"{parameter} must be {'polygons' if polygons else 'points or polygons'}, but it holds "
            f"{'lines' if 1 in dimensions else 'points'}. Choose another layer, or buffer this one."
        )
    return layer


def with_points(table: pd.DataFrame) -> pd.DataFrame:
    for x_names, y_names, crs in (
        (("longitude", "lon", "long", "lng"), ("latitude", "lat"), "EPSG:4326"),
        (("x", "easting"), ("y", "northing"), None),
    ):
        x, y = find_column(table, *x_names), find_column(table, *y_names)
        if x and y and all(pd.api.types.is_numeric_dtype(table[name]) for name in (x, y)):
            points = gpd.points_from_xy(table[x], table[y], crs=crs)
            points[table[[x, y]].isna().any(axis=1).to_numpy()] = None
            return gpd.GeoDataFrame(table, geometry=points)
    return table
