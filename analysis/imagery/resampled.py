"""An image seen at another pixel size."""

import math
from dataclasses import dataclass
from fractions import Fraction

import cv2
import numpy as np
from rasterio.transform import Affine
from rasterio.windows import Window, subdivide

from ..errors import present
from .reader import BLOCK_PIXELS, Imagery, Pixels, overlap, slices_within


@dataclass(frozen=True)
class Resampled:
    """An image read with `zoom_x` by `zoom_y` pixels for each of its own.

    The zooms are simple fractions, so a pixel is the same whichever window it is read in.
    """

    source: Imagery
    zoom_x: Fraction
    zoom_y: Fraction

    @classmethod
    def at(cls, source: Imagery, pixel_size: float) -> "Resampled":
        """The source on square pixels of this size in metres, to within 2%."""
        along_x, along_y = (_simple_fraction(size / pixel_size) for size in source.pixel_size)
        return cls(source, along_x, along_y)

    @property
    def whole(self) -> Window:
        """The window that covers the source, in zoomed pixels."""
        width = self.source.width * self.zoom_x
        height = self.source.height * self.zoom_y
        return Window(0, 0, math.ceil(width), math.ceil(height))

    @property
    def zoom(self) -> Affine:
        """From the source's pixels to these."""
        return Affine.scale(float(self.zoom_x), float(self.zoom_y))

    @property
    def transform(self) -> Affine:
        """From these pixels to the source's CRS."""
        return self.source.transform * ~self.zoom

    def read(self, window: Window) -> Pixels:
        """As `Imagery.read`, holding only a strip of the source at a time."""
        if self.zoom_x == self.zoom_y == 1:
            return self.source.read(window)
        values = np.full((len(self.source.bands), window.height, window.width), np.nan, np.float32)
        if inside := overlap(window, self.whole):
            source_width = math.ceil(inside.width / self.zoom_x)
            rows = max(2 * BLOCK_PIXELS // source_width, 256)
            for strip in subdivide(inside, math.ceil(rows * self.zoom_y), inside.width):
                self._fill(values[:, *slices_within(strip, window)], strip)
        return values

    def _fill(self, target: Pixels, window: Window) -> None:
        left, width = _whole_periods(window.col_off, window.width, self.zoom_x)
        top, height = _whole_periods(window.row_off, window.height, self.zoom_y)
        zoomed = Window(left, top, width, height)
        zooms = (self.zoom_x, self.zoom_y) * 2
        wanted = Window(*(int(n / zoom) for n, zoom in zip(zoomed.flatten(), zooms, strict=True)))
        inside = present(overlap(wanted, self.source.whole))
        rows, columns = slices_within(inside, wanted)
        border = (rows.start, wanted.height - rows.stop, columns.start, wanted.width - columns.stop)
        method = cv2.INTER_AREA if max(zooms) <= 1 else cv2.INTER_LINEAR
        for plane, out in zip(self.source.read(inside), target, strict=True):
            # Repeating the edge stops the void beyond it from eating the outermost pixels.
            if any(border):
                plane = cv2.copyMakeBorder(plane, *border, cv2.BORDER_REPLICATE)
            resized = cv2.resize(plane, (width, height), interpolation=method)
            out[:] = resized[slices_within(window, zoomed)]


def _simple_fraction(zoom: float) -> Fraction:
    denominator = 1
    while abs(round(zoom * denominator) / denominator / zoom - 1) > 0.02:
        denominator += 1
    return Fraction(round(zoom * denominator), denominator)


def _whole_periods(start: int, length: int, zoom: Fraction) -> tuple[int, int]:
    """Widen a span of zoomed pixels until it starts and ends on source pixels' edges."""
    period = zoom.numerator
    reach = math.ceil(zoom)  # interpolation looks one source pixel further
    first = (start - reach) // period * period
    return first, math.ceil((start + length + reach - first) / period) * period
