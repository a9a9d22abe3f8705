"""Boxes around plants, as shapes and as rows of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.transform import Affine

from ..arrays import Flags, Floats
from ..errors import PhytoscopeError
from .shapes import Shapes, centres, transformed

Boxes = NDArray[Any]  # rows of left, top, right, bottom


def are_rectangles(shapes: Shapes) -> Flags:
    """Which shapes are boxes, at any angle."""
    result = (shapely.get_type_id(shapes) >= 3) & (shapely.get_num_coordinates(shapes) == 5)
    corners = shapely.get_coordinates(shapes[result]).reshape(-1, 5, 2)
    skew = np.abs(corners[:, 0] + corners[:, 2] - corners[:, 1] - corners[:, 3]).max(axis=1)
    result[result] = skew <= 0.2 * np.abs(corners[:, 2] - corners[:, 0]).max(axis=1)
    return np.asarray(result)


def without_corners(shapes: Shapes) -> Shapes:
    """Each box as the ellipse inside it; other shapes as they are."""
    drawn = are_rectangles(shapes)
    result = shapes.copy()
    corners = shapely.get_coordinates(shapes[drawn]).reshape(-1, 5, 2)
    turn = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    unit = np.column_stack([np.cos(turn), np.sin(turn)])
    sides = np.diff(corners[:, :3], axis=1)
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
        middle = centres(in_pixels[points])
        half = np.asarray(point_size) / 2
        boxes[points] = np.hstack([middle - half, middle + half])
    return boxes


def box_centres(boxes: Boxes) -> Floats:
    """The boxes' centres, as rows of x and y."""
    return np.asarray((boxes[:, :2] + boxes[:, 2:]) / 2)


def at_centres(plane: NDArray[Any], boxes: Boxes) -> NDArray[Any]:
    """A plane's values under the boxes' centres, or at the nearest edge."""
    last = np.array(plane.shape[::-1]) - 1
    x, y = np.clip(box_centres(boxes), 0, last).astype(int).T
    return np.asarray(plane[y, x])


def box_sizes(boxes: Boxes) -> Floats:
    """For each box, the side of a square of the same area."""
    return np.asarray(np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)))
