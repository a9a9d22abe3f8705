"""Reading COCO, Pascal VOC, CSV and GeoJSON annotations. Each gives shapes with an `image`."""

import json
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from defusedxml import ElementTree

from ..errors import PhytoscopeError, listed
from ..tables import text
from ..tables.columns import find_column
from ..tables.reading import read_layer

SUFFIXES = {".json", ".geojson", ".xml", *text.SUFFIXES}
SIZE = "annotated image size"
_CORNERS = ["xmin", "ymin", "xmax", "ymax"]


def read_annotations(file: Path) -> gpd.GeoDataFrame:
    """Shapes in their image's pixels (no CRS), or in a CRS if the file is GeoJSON."""
    suffix = file.suffix.lower()
    try:
        if suffix in text.SUFFIXES:
            return _from_table(text.read_table(file), file)
        if suffix == ".xml":
            return _from_voc(file)
        content = json.loads(file.read_bytes())
        if content.get("type") == "FeatureCollection":
            layer = read_layer(file, file.name)
            return layer if "image" in layer else layer.assign(image=file.stem)
        return from_coco(content)
    except (
        ValueError,
        TypeError,
        AttributeError,
        SyntaxError,
        LookupError,
        OverflowError,
        RecursionError,
        shapely.errors.GEOSException,
    ) as error:
        raise PhytoscopeError(
            f"{file.name} is not COCO, Pascal VOC, GeoJSON or a table of boxes "
            f"({type(error).__name__}: {error}). Export the annotations again in one of these."
        ) from error


def from_coco(content: dict[str, Any]) -> gpd.GeoDataFrame:
    """A parsed COCO file's outlines or boxes in pixels, with `image`, `label` and `SIZE`.

    Crowd annotations are left out.
    """
    images = {image["id"]: str(image["file_name"]) for image in content["images"]}
    sizes = {i["id"]: _size(i.get("width"), i.get("height")) for i in content["images"]}
    labels = {category["id"]: category["name"] for category in content.get("categories", [])}
    plants = [plant for plant in content["annotations"] if not plant.get("iscrowd")]
    columns = {
        "image": [images[plant["image_id"]] for plant in plants],
        "label": [labels.get(plant.get("category_id")) for plant in plants],
        SIZE: [sizes[plant["image_id"]] for plant in plants],
    }
    return gpd.GeoDataFrame(columns, geometry=[_coco_shape(plant) for plant in plants])


def _size(width: str | float | None, height: str | float | None) -> str:
    """As "640 x 480", or "" for the missing sizes and zeros that some tools write."""
    across = float(width or 0)
    down = float(height or 0)
    return f"{across:g} x {down:g}" if across * down else ""


def _coco_shape(plant: dict[str, Any]) -> shapely.Geometry:
    rings = plant.get("segmentation")
    if isinstance(rings, list) and (rings := [ring for ring in rings if len(ring) >= 6]):
        parts = [shapely.Polygon(np.reshape(ring, (-1, 2))) for ring in rings]
        valid = shapely.make_valid(parts, method="structure", keep_collapsed=False)
        return shapely.union_all(valid)
    left, top, width, height = map(float, plant["bbox"])
    return shapely.box(left, top, left + width, top + height)


def _from_voc(file: Path) -> gpd.GeoDataFrame:
    root = ElementTree.parse(file).getroot()
    if root.tag != "annotation":
        raise ValueError(f"its root is <{root.tag}>")
    plants = root.findall("object")
    boxes = []
    for plant in plants:
        corners = [float(plant.findtext(f"bndbox/{corner}")) for corner in _CORNERS]
        boxes.append(shapely.box(*corners))
    labels = [plant.findtext("name") for plant in plants]
    return gpd.GeoDataFrame({"label": labels}, geometry=boxes).assign(
        image=root.findtext("filename") or file.stem,
        **{SIZE: _size(root.findtext("size/width"), root.findtext("size/height"))},
    )


def _from_table(table: pd.DataFrame, file: Path) -> gpd.GeoDataFrame:
    image = find_column(table, "image", "image_path", "filename", "file", "image_name")
    corners = [find_column(table, name) for name in _CORNERS]
    point = [find_column(table, name) for name in ("x", "y")]
    place = corners if all(corners) else point
    if not (image and all(place)):
        raise PhytoscopeError(
            f"{file.name} needs the columns image (or filename) and xmin, ymin, xmax, ymax (or x "
            f"and y), in pixels. It has {listed(table.columns)}."
        )
    numbers = table[place].apply(pd.to_numeric, errors="coerce").astype(float)
    bad = table.index[~np.isfinite(numbers).all(axis=1) | table[image].isna()]
    if len(bad):
        raise PhytoscopeError(
            f"{file.name}, row {listed(bad)}: the image or a coordinate is missing or not a number."
        )
    make_shapes = shapely.box if place is corners else shapely.points
    attributes = table.drop(columns=place).rename(columns={image: "image"})
    return gpd.GeoDataFrame(attributes, geometry=make_shapes(*numbers.to_numpy().T))
