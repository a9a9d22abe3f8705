"""Which pixels lie in which polygon: those whose centre does."""

from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.windows import Window

from ..geometry.shapes import Numbers, Shapes
from ..imagery.reader import BLOCK_PIXELS, Imagery, covering, overlap

MARGIN = 16  # pixels around a group that its texture may need


@dataclass(frozen=True)
class Runs:
    """Unbroken stretches of pixels in a flattened window, ordered by polygon."""

    polygon: Numbers
    start: Numbers
    length: Numbers

    def counts(self, polygons: int) -> Numbers:
        """How many pixels each of this many polygons has."""
        return np.bincount(self.polygon, self.length, polygons).astype(np.intp)

    def positions(self) -> Numbers:
        """Every pixel's place in the flattened window, polygon after polygon."""
        return counted_up(self.start, self.length)


def counted_up(starts: Numbers, lengths: Numbers) -> Numbers:
    """The ranges start, start + 1, ... of these lengths, end to end."""
    before = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(starts - before, lengths) + np.arange(lengths.sum()))


def pixel_runs(shapes: Shapes, window: Window) -> Runs:
    """Scan polygons in pixel coordinates, all at once. Unlike in GDAL, they may overlap."""
    parts, shape_of_part = shapely.get_parts(shapes, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    x, y = (corners - [window.col_off + 0.5, window.row_off + 0.5]).T
    edges = np.flatnonzero(ring[:-1] == ring[1:])
    # An edge crosses the rows from its top up to, but not including, its bottom.
    row_at = np.clip(np.ceil(y), 0, window.height).astype(np.intp)
    crossed = np.abs(row_at[edges + 1] - row_at[edges])
    row = counted_up(np.minimum(row_at[edges], row_at[edges + 1]), crossed)
    edge = np.repeat(edges, crossed)
    at = x[edge] + (row - y[edge]) / (y[edge + 1] - y[edge]) * (x[edge + 1] - x[edge])
    column = np.clip(np.floor(at) + 1, 0, window.width).astype(np.intp)
    # Sorted along each row of each polygon, crossings alternate between entering and leaving.
    line = shape_of_part[part_of_ring[ring[edge]]] * window.height + row
    line, column = np.divmod(np.sort(line * (window.width + 1) + column), window.width + 1)
    polygon, row = np.divmod(line[::2], window.height)
    return Runs(polygon, row * window.width + column[::2], column[1::2] - column[::2])


@dataclass(frozen=True)
class Group:
    """Polygons, in pixel coordinates, that are read together in one window."""

    image: Imagery
    window: Window
    rows: Numbers
    shapes: Shapes

    @property
    def is_huge(self) -> bool:
        """Whether it is one polygon so large that it must be read in pieces."""
        values = len(self.image.bands) * self.window.width * self.window.height
        return len(self.rows) == 1 and bool(values > 5 * BLOCK_PIXELS)

    def identity(self) -> bytes:
        """Its rows and coordinates as bytes, by which an interrupted run knows its job."""
        corners = shapely.get_coordinates(self.shapes), shapely.get_num_coordinates(self.shapes)
        return b"".join(array.tobytes() for array in (self.rows, *corners))


def group_by_window(image: Imagery, rows: Numbers, shapes: Shapes, pixels: int) -> list[Group]:
    """Gather neighbours into windows of about `pixels`. A larger polygon gets one to itself."""
    bounds = np.clip(shapely.bounds(shapes), 0, [image.width, image.height] * 2)
    width, height = (bounds[:, 2:] - bounds[:, :2]).T
    cell_height, cell_width = image.window_shape(pixels)
    if not image.is_cube:
        cell_height = max(cell_height, 128)  # much thinner strips would be mostly overhang
    # Cells start a margin past the file's own blocks, so that no window reaches back into those.
    left, top = np.maximum(bounds[:, :2] - MARGIN, 0).T
    cell = (top // cell_height) * image.width + left // cell_width
    alone = (width > cell_width) | (height > cell_height)
    cell[alone] = -1 - np.arange(alone.sum())
    order = np.argsort(cell, kind="stable")
    cells = np.split(order, np.flatnonzero(np.diff(cell[order])) + 1) if len(rows) else []
    groups = []
    for members in cells:
        reach = covering([*bounds[members, :2].min(axis=0), *bounds[members, 2:].max(axis=0)])
        if window := overlap(reach, image.whole):
            groups.append(Group(image, window, rows[members], shapes[members]))
    return groups
