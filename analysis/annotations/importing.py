"""Annotations from other programs, placed on their images as one layer."""

from pathlib import Path, PurePath

import geopandas as gpd
import pandas as pd
import shapely

from ..errors import PhytoscopeError, listed
from ..folders import visible_files
from ..geometry.shapes import moved_to, transformed
from ..imagery.opening import Header, read_header
from ..imagery.placing import image_key
from ..provenance import warn
from .files import SIZE, SUFFIXES, read_annotations


def import_files(source: Path, images: list[Path]) -> gpd.GeoDataFrame:
    """One layer on `images` from `source`: a file, or a folder with a file for each image."""
    files = [source]
    if source.is_dir():
        files = [
            file
            for file in visible_files(source)
            if file.suffix.lower() in SUFFIXES - {".txt"} and not file.name.endswith(".aux.xml")
        ]
    return placed([read_annotations(file) for file in files], images, source.name)


def placed(tables: list[gpd.GeoDataFrame], images: list[Path], source: str) -> gpd.GeoDataFrame:
    """Annotations moved onto the images that they name, as one layer in the first one's CRS.

    Those that are empty, off their image or on none of `images` are left out with a warning.
    `source` names them in errors.
    """
    # Labelling tools often record another extension than the file now has, or none.
    known = {image_key(path.stem): path for path in images} | {image_key(p.name): p for p in images}
    parts: list[gpd.GeoDataFrame] = []
    missing = []
    for table in tables:
        for name, rows in table.groupby("image", sort=False):
            key = image_key(name)
            if path := known.get(key) or known.get(PurePath(key).stem):
                parts.append(_on_image(rows, read_header(path)))
            else:
                missing.append(name)
    if not parts:
        raise PhytoscopeError(
            f"{source} has no annotation for an image in IMAGES (it names {listed(missing, 3)}). "
            "Choose the folder that holds those images."
        )
    if missing:
        warn(
            f"{len(missing)} annotated images are not in IMAGES, and are left out: "
            f"{listed(missing, 3)}."
        )
    crs = parts[0].crs
    if any((part.crs is None) != (crs is None) for part in parts):
        raise PhytoscopeError(
            "Only some of the images are georeferenced. Import each kind separately."
        )
    return pd.concat([part.to_crs(crs) if crs else part for part in parts], ignore_index=True)


def _on_image(rows: gpd.GeoDataFrame, header: Header) -> gpd.GeoDataFrame:
    if other := set(rows.get(SIZE, ())) - {"", f"{header.width} x {header.height}"}:
        raise PhytoscopeError(
            f"{header.path.name} is {header.width} x {header.height} pixels, but it was annotated "
            f"at {listed(other)}. Use the images that were exported with the annotations."
        )
    rows = rows.drop(columns=SIZE, errors="ignore")
    shapes = rows.geometry.to_numpy()
    if rows.crs is not None:
        shapes = transformed(moved_to(shapes, rows.crs, header.crs), ~header.transform)
    has_extent = (shapely.area(shapes) > 0) | (shapely.get_dimensions(shapes) == 0)
    sound = has_extent & shapely.intersects(shapes, shapely.box(0, 0, header.width, header.height))
    if not sound.all():
        warn(
            f"{(~sound).sum()} annotations of {header.path.name} are empty or off it, and are left "
            "out."
        )
    table = pd.DataFrame(rows.drop(columns="geometry")).assign(image=header.path.name)[sound]
    on_map = transformed(shapes[sound], header.transform)
    return gpd.GeoDataFrame(table, geometry=on_map, crs=header.crs)
