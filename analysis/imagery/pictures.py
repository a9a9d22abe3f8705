"""Bands as a picture for people."""

import numpy as np

from ..arrays import Floats


def shown_bands(names: list[str]) -> list[int]:
    """The positions in `names` of the bands to show as red, green and blue."""
    for wanted in (("red", "green", "blue"), ("red", "green", "green")):
        if set(wanted) <= set(names):
            return [names.index(name) for name in wanted]
    return [len(names) - 1, len(names) // 2, 0]


def true_colour(values: Floats, names: list[str], white: float | None = None) -> Floats:
    """Rows, columns and RGB from 0 to 1, with nodata white. One stretch keeps the hues true."""
    picture = np.moveaxis(values[shown_bands(names)], 0, -1)
    known = picture[np.isfinite(picture)]
    white = white or (float(np.percentile(known, 99.5)) if known.size else 1)
    stretched = np.clip(picture / (white or 1), 0, 1) ** 0.8
    return np.asarray(np.nan_to_num(stretched, nan=1))
