"""Reading a layer or a table."""

from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from .. import provenance
from ..errors import PhytoscopeError, listed
from . import text
from .columns import find_column
from .sources import split_source

STYLE_TABLE = "layer_styles"
MOST_FEATURES = 20_000_000


def layer_names(file: Path) -> list[str]:
    return [name for name, _ in pyogrio.list_layers(file) if name != STYLE_TABLE]


def read_rows(source: Path) -> pd.DataFrame:
    """A table, or a GeoDataFrame if the source has geometry."""
    file, layer = split_source(source)
    if file.suffix.lower() in text.SUFFIXES:
        return text.read_table(file, layer).reset_index(drop=True)
    try:
        names = layer_names(file)
        layer = layer or (names[0] if len(names) == 1 else file.stem)
        if layer not in names:
            raise PhytoscopeError(
                f"{file.name} holds the layers {listed(names)}. Name one, as in "
                f"{file.name}|layername=NAME."
            )
        info = pyogrio.read_info(file, layer)
        if info["features"] > MOST_FEATURES:
            raise PhytoscopeError(
                f"{file.name} has {info['features']:,} features; the most is {MOST_FEATURES:,}. "
                "Run "
                "each field by itself."
            )
        rows = pyogrio.read_dataframe(file, layer=layer, force_2d=True, on_invalid="fix")
    except (DataSourceError, DataLayerError) as error:
        raise PhytoscopeError(
            f"{file.name} cannot be read as a layer ({error}). Save it as a GeoPackage."
        ) from error
    provenance.inherit((info["layer_metadata"] or {}).get("DESCRIPTION", ""))
    for name, stored in zip(info["fields"], info["dtypes"], strict=True):
        if stored.startswith("int") and rows[name].dtype.kind == "f":  # floats only to hold nulls
            rows[name] = rows[name].astype("Int64")
    if isinstance(rows, gpd.GeoDataFrame) and rows.crs and rows.crs.name.startswith("Undefined"):
        return rows.set_crs(None, allow_override=True)
    return rows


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
