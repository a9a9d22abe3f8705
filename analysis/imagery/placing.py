"""Which image each feature of a layer lies on."""

from collections.abc import Callable, Sequence
from pathlib import PurePath

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from ..arrays import Flags
from ..errors import PhytoscopeError, listed
from ..geometry.shapes import Numbers, Shapes, centres, moved_to, shapes_in, transformed
from ..tables.columns import find_column
from .reader import Imagery


def plant_layer(images: Sequence[Imagery], shapes: Sequence[Shapes]) -> gpd.GeoDataFrame:
    """One numbered layer, in the first image's CRS, from each image's shapes in its own."""
    crs = images[0].crs
    moved = [moved_to(some, image.crs, crs) for image, some in zip(images, shapes, strict=True)]
    names = np.concatenate([_names_at(*one) for one in zip(images, shapes, strict=True)])
    columns = {"plant_id": np.arange(1, len(names) + 1), "image": names}
    return gpd.GeoDataFrame(columns, geometry=np.concatenate(moved), crs=crs)


def _names_at(image: Imagery, shapes: Shapes) -> NDArray[np.object_]:
    """For each shape, the name of the image, or of the tile of it that lies nearest."""
    names = np.full(len(shapes), image.name, object)
    if len(image.parts) > 1:
        tiles = shapely.STRtree([footprint(part) for part in image.parts])
        rows, tile = tiles.query_nearest(shapely.centroid(shapes), all_matches=False)
        names[rows] = np.array(image.names, object)[tile]
    return names


def footprint(image: Imagery) -> shapely.Polygon:
    """The image's rectangle in its own CRS, nodata included."""
    return transformed(shapely.box(0, 0, image.width, image.height), image.transform)


def image_key(name: object) -> str:
    """One spelling for photos/IMG_1.JPG and img_1.jpg."""
    return PurePath(str(name).strip().replace("\\", "/")).name.casefold()


def image_keys(layer: gpd.GeoDataFrame) -> NDArray[np.object_] | None:
    """Each row's `image_key`, or "" where it names no image; None without a column `image`."""
    column = find_column(layer, "image")
    if column is None:
        return None
    keys = {name: image_key(name) for name in layer[column].dropna().unique()}
    return np.asarray(layer[column].map(keys).fillna("").to_numpy(object))


def same_image(
    first: gpd.GeoDataFrame, second: gpd.GeoDataFrame
) -> Callable[[Numbers, Numbers], Flags]:
    """A test of which pairs of rows can be the same place.

    Photos share their coordinates, and so do flights over one field, so there the `image` columns
    must agree. Otherwise position is enough, as between a mosaic and its rotated copy.
    """
    one = image_keys(first)
    other = image_keys(second)
    photos = first.crs is None and second.crs is None
    if one is not None and other is not None:
        if photos or len(set(one) & set(other)) > 1:
            return lambda rows, others: np.asarray(one[rows] == other[others])
    elif photos and any(len(set(keys)) > 1 for keys in (one, other) if keys is not None):
        raise PhytoscopeError(
            "One layer covers several photos without georeferencing, but the other has no 'image' "
            "column to say which photo each feature is on. Add that column."
        )
    return lambda rows, _: np.ones(len(rows), bool)


def seam_doubles(plants: gpd.GeoDataFrame) -> Flags:
    """Which rows repeat a plant, or a part of one, that was also found in a neighbouring image.

    Raises if so many do that the images must be different flights.
    """
    images = image_keys(plants)
    shapes = plants.geometry.to_numpy()
    doubles = np.zeros(len(plants), bool)
    if plants.crs is None or images is None or len(set(images)) < 2:
        return doubles
    bounds = shapely.bounds(shapes)
    size = np.nanmedian((bounds[:, 2:] - bounds[:, :2]).max(axis=1))
    one, other = shapely.STRtree(shapes).query(shapes, "dwithin", size / 10)
    area = shapely.area(shapes)
    shared = shapely.area(shapely.intersection(shapes[one], shapes[other]))
    low = np.minimum(bounds[one, :2], bounds[other, :2])
    high = np.maximum(bounds[one, 2:], bounds[other, 2:])
    is_same = (shared >= area[one] / 2) | ((high - low).max(axis=1) <= 1.3 * size)
    is_lesser = (area[one] < area[other]) | ((area[one] == area[other]) & (one > other))
    doubles[one[is_same & is_lesser & (images[one] != images[other])]] = True
    if doubles.sum() > 0.25 * len(plants):
        raise PhytoscopeError(
            "Many plants were found in more than one image, and would be counted twice. Select one "
            "flight's plants by the column 'image', or give all tiles to Detect plants at once."
        )
    return doubles


def rows_by_image(
    layer: gpd.GeoDataFrame, images: Sequence[Imagery], parameter: str, shared: bool = False
) -> list[tuple[Numbers, Shapes]]:
    """For each image, the rows that lie on it and their shapes in its CRS.

    A row goes to the image that its `image` column names. Georeferenced rows that name none of
    them go by position: to one image, or with `shared` to all that they touch.
    """
    column = find_column(layer, "image")
    if column is None and images[0].crs is None and len(images) > 1:
        raise PhytoscopeError(
            f"The images are not georeferenced, so {parameter} needs a column 'image' with each "
            "feature's file name. Import annotations makes such a layer."
        )
    owner = np.full(len(layer), -1)
    if column:
        exact = {name: number for number, image in enumerate(images) for name in image.names}
        loose = {image_key(name): number for name, number in exact.items()}
        names = layer[column].dropna().unique()
        found = {name: exact.get(name, loose.get(image_key(name), -1)) for name in names}
        owner = layer[column].map(found).fillna(-1).to_numpy(int, copy=True)
    by_position = (owner < 0) & (column is None or images[0].crs is not None)
    shapes = {crs: shapes_in(layer, crs) for crs in {image.crs for image in images}}
    trees = {crs: shapely.STRtree(moved) for crs, moved in shapes.items()}
    touching = [np.sort(trees[i.crs].query(footprint(i), "intersects")) for i in images]
    if not shared:
        _claim(owner, by_position, touching, images, shapes)
    rows = [
        hits[(owner[hits] == number) | (by_position[hits] & shared)]
        for number, hits in enumerate(touching)
    ]
    if len(layer) and not any(len(hits) for hits in rows):
        raise PhytoscopeError(
            f"{parameter} does not overlap the imagery ({listed((i.name for i in images), 3)}). "
            "Check that both show the same field and have the right CRS, and that any 'image' "
            "column names these files."
        )
    return [(hits, shapes[image.crs][hits]) for hits, image in zip(rows, images, strict=True)]


def _claim(
    owner: Numbers,
    free: Flags,
    touching: list[Numbers],
    images: Sequence[Imagery],
    shapes: dict[CRS | None, Shapes],
) -> None:
    """Give each free row to the image in which it lies deepest."""
    if len(images) == 1:
        owner[free] = 0
        return
    depth = np.full(len(owner), -np.inf)
    times = np.zeros(len(owner), int)
    for number, (hits, image) in enumerate(zip(touching, images, strict=True)):
        hits = hits[free[hits]]
        x, y = ~image.transform * centres(shapes[image.crs][hits]).T
        inside = np.minimum.reduce([x, y, image.width - x, image.height - y])
        deeper = inside > depth[hits]
        owner[hits[deeper]] = number
        depth[hits[deeper]] = inside[deeper]
        times[hits] += inside > 0
    if 2 * np.count_nonzero(times > 1) > np.count_nonzero(times):
        raise PhytoscopeError(
            "Most features lie on several of the images, as with several flights over one field. "
            "Run each flight by itself, or name each feature's file in a column 'image'."
        )
