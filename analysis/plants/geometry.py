"""Moving shapes between layers, images and pixel grids."""

from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.transform import Affine

from ..errors import PhytoscopeError, listed
from ..ground import metres_per_unit
from ..imagery.reader import Imagery
from ..tables.columns import find_column

Shapes = NDArray[Any]
Boxes = NDArray[Any]  # rows of left, top, right, bottom
Numbers = NDArray[np.intp]


def moved_to(shapes: Shapes, source: Any, target: Any) -> Shapes:
    """Shapes in another CRS. If either is missing, the coordinates are taken as they are."""
    if source is None or target is None or source == target:
        return shapes
    return np.asarray(gpd.GeoSeries(shapes, crs=source).to_crs(target).to_numpy())


def shapes_in(layer: gpd.GeoDataFrame, crs: Any) -> Shapes:
    return moved_to(layer.geometry.to_numpy(), layer.crs, crs)


def plant_layer(images: Sequence[Imagery], shapes: Sequence[Shapes]) -> gpd.GeoDataFrame:
    """One numbered layer, in the first image's CRS, from each image's shapes in its own."""
    crs = images[0].crs
    moved = [moved_to(some, image.crs, crs) for image, some in zip(images, shapes, strict=True)]
    names = np.repeat([image.name for image in images], list(map(len, shapes)))
    columns = {"plant_id": np.arange(1, len(names) + 1), "image": names}
    return gpd.GeoDataFrame(columns, geometry=np.concatenate(moved), crs=crs)


def transformed(shapes: Any, transform: Affine) -> Any:
    return shapely.transform(shapes, lambda xy: np.column_stack(transform * xy.T))


def metric(layer: gpd.GeoDataFrame) -> Affine:
    """From a layer's coordinates to a plane where distances are metres (pixels without a CRS)."""
    left, bottom, right, top = np.nan_to_num(layer.total_bounds)
    return Affine.scale(*metres_per_unit(layer.crs, (left + right) / 2, (bottom + top) / 2))


def in_metres(layer: gpd.GeoDataFrame, reference: gpd.GeoDataFrame) -> Shapes:
    """Shapes in `reference`'s metric plane."""
    return np.asarray(transformed(shapes_in(layer, reference.crs), metric(reference)))


def footprint(image: Imagery) -> Any:
    return transformed(shapely.box(0, 0, image.width, image.height), image.transform)


def only(shapes: Shapes, kept: NDArray[np.bool_]) -> Shapes:
    """The shapes with the others made missing, so that row numbers still hold."""
    return np.where(kept, shapes, np.array(None))


def centres(shapes: Shapes) -> NDArray[np.float64]:
    """Centroids as rows of x and y; NaN for a missing shape."""
    return np.asarray(shapely.bounds(shapely.centroid(shapes))[:, :2])


def image_key(name: object) -> str:
    """One spelling for photos/IMG_1.JPG and img_1.jpg."""
    return PurePath(str(name).strip().replace("\\", "/")).name.casefold()


def image_keys(layer: gpd.GeoDataFrame) -> NDArray[Any] | None:
    column = find_column(layer, "image")
    if column is None:
        return None
    keys = {name: image_key(name) for name in layer[column].dropna().unique()}
    return np.asarray(layer[column].map(keys).fillna("").to_numpy(object))


def same_image(
    first: gpd.GeoDataFrame, second: gpd.GeoDataFrame
) -> Callable[[Numbers, Numbers], NDArray[np.bool_]]:
    """A test of which pairs of rows can be the same place.

    Photos share their coordinates, and so do flights over one field, so there the `image` columns
    must agree. Otherwise position is enough, as between a mosaic and its rotated copy.
    """
    one, other = image_keys(first), image_keys(second)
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


def require_one_flight(plants: gpd.GeoDataFrame) -> None:
    """Refuse a layer in which several images show the same plants, which would count twice."""
    images, shapes = image_keys(plants), plants.geometry.to_numpy()
    if plants.crs is None or images is None or len(set(images)) < 2:
        return
    one, other = shapely.STRtree(shapes).query(shapely.centroid(shapes), "intersects")
    if len(np.unique(one[images[one] != images[other]])) > 0.05 * len(plants):
        raise PhytoscopeError(
            "Many plants were found in more than one image, and would be counted twice. Select one "
            "flight's plants by the column 'image', or merge overlapping tiles into one mosaic."
        )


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
        exact = {image.name: number for number, image in enumerate(images)}
        loose = {image_key(name): number for name, number in exact.items()}
        found = {
            n: exact.get(n, loose.get(image_key(n), -1)) for n in layer[column].dropna().unique()
        }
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
    owner: NDArray[Any],
    free: NDArray[np.bool_],
    touching: list[Numbers],
    images: Sequence[Imagery],
    shapes: dict[Any, Shapes],
) -> None:
    """Give each free row to the image in which it lies deepest."""
    if len(images) == 1:
        owner[free] = 0
        return
    depth, times = np.full(len(owner), -np.inf), np.zeros(len(owner), int)
    for number, (hits, image) in enumerate(zip(touching, images, strict=True)):
        hits = hits[free[hits]]
        x, y = ~image.transform * centres(shapes[image.crs][hits]).T
        inside = np.minimum.reduce([x, y, image.width - x, image.height - y])
        deeper = inside > depth[hits]
        owner[hits[deeper]], depth[hits[deeper]] = number, inside[deeper]
        times[hits] += inside > 0
    if 2 * np.count_nonzero(times > 1) > np.count_nonzero(times):
        raise PhytoscopeError(
            "Most features lie on several of the images, as with several flights over one field. "
            "Run each flight by itself, or name each feature's file in a column 'image'."
        )


def are_rectangles(shapes: Shapes) -> NDArray[np.bool_]:
    """Which shapes are boxes, at any angle."""
    result = (shapely.get_type_id(shapes) >= 3) & (shapely.get_num_coordinates(shapes) == 5)
    corners = shapely.get_coordinates(shapes[result]).reshape(-1, 5, 2)
    skew = np.abs(corners[:, 0] + corners[:, 2] - corners[:, 1] - corners[:, 3]).max(axis=1)
    result[result] = skew <= 0.2 * np.abs(corners[:, 2] - corners[:, 0]).max(axis=1)
    return np.asarray(result)


def without_corners(shapes: Shapes) -> Shapes:
    """Each box as the ellipse inside it; other shapes as they are."""
    drawn, result = are_rectangles(shapes), shapes.copy()
    corners = shapely.get_coordinates(shapes[drawn]).reshape(-1, 5, 2)
    turn = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    unit, sides = np.column_stack([np.cos(turn), np.sin(turn)]), np.diff(corners[:, :3], axis=1)
    result[drawn] = shapely.polygons(corners[:, :4].mean(axis=1, keepdims=True) + unit @ sides / 2)
    return result


def plant_boxes(shapes: Shapes) -> Boxes:
    """The upright box around each plant.

    A box drawn at an angle to the grid has bounds up to twice the plant's area. The ellipse
    inside it stands for the plant instead, which for an upright box changes nothing.
    """
    boxes = shapely.bounds(shapes)
    drawn = are_rectangles(shapes)
    corners = shapely.get_coordinates(shapes[drawn]).reshape(-1, 5, 2)
    half = np.hypot(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 1]) / 2
    middle = corners[:, :4].mean(axis=1)
    boxes[drawn] = np.hstack([middle - half, middle + half])
    return np.asarray(boxes)


def annotation_boxes(shapes: Shapes, pixels: Affine, point_size: Sequence[float] | None) -> Boxes:
    """Boxes in a pixel grid from outlines, boxes or points. `point_size` is in its pixels."""
    in_pixels = transformed(shapes, ~pixels)
    boxes = plant_boxes(in_pixels)
    if (points := shapely.get_dimensions(shapes) == 0).any():
        if point_size is None:
            raise PhytoscopeError(
                "ANNOTATIONS are points, which have no size. Set PLANT_SIZE to a typical plant's "
                "width in metres (in pixels if the images are not georeferenced)."
            )
        middle, half = centres(in_pixels[points]), np.asarray(point_size) / 2
        boxes[points] = np.hstack([middle - half, middle + half])
    return boxes


def box_centres(boxes: Boxes) -> NDArray[Any]:
    return np.asarray((boxes[:, :2] + boxes[:, 2:]) / 2)


def at_centres(plane: NDArray[Any], boxes: Boxes) -> NDArray[Any]:
    """A plane's values under the boxes' centres, or at the nearest edge."""
    x, y = np.clip(box_centres(boxes), 0, np.array(plane.shape[::-1]) - 1).astype(int).T
    return np.asarray(plane[y, x])


def box_sizes(boxes: Boxes) -> NDArray[Any]:
    return np.asarray(np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)))
