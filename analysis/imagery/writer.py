"""Writing GeoTIFFs that say what their bands are."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.transform import Affine
from rasterio.windows import Window

from ..blocks import thread_count
from .reader import Imagery, Pixels, grid

TILE = 256


def output_windows(area: Window, wide: bool = False) -> list[Window]:
    """Windows of whole output tiles, so that no tile is written twice."""
    return grid(area, TILE, 32 * TILE) if wide else grid(area, 2 * TILE, 2 * TILE)


@contextmanager
def created(
    path: Path, names: Sequence[str], area: Window, transform: Affine, crs: Any, **options: Any
) -> Iterator[Any]:
    """A new tiled GeoTIFF: float32 with NaN as nodata unless `options` say otherwise."""
    profile = {
        "driver": "GTiff",
        "count": len(names),
        "width": area.width,
        "height": area.height,
        "crs": crs,
        "transform": transform,
        "dtype": "float32",
        "nodata": np.nan,
        "tiled": True,
        "blockxsize": TILE,
        "blockysize": TILE,
        "interleave": "band",
        "photometric": "minisblack",
        "bigtiff": "if_safer",
    }
    with (
        rasterio.Env(GDAL_CACHEMAX=64 * 2**20),
        rasterio.open(path, "w", **(profile | options)) as dataset,
    ):
        dataset.descriptions = tuple(names)
        yield dataset


def write_like(
    path: Path,
    like: Imagery,
    area: Window,
    transform: Affine,
    blocks: Iterable[tuple[Window, Pixels]],
) -> None:
    """Write blocks of stored numbers with the bands, type and scale of `like`."""
    options: dict[str, Any] = {"compress": "deflate", "zlevel": 1, "num_threads": thread_count()}
    nodata = None
    if np.issubdtype(like.dtype, np.integer):
        nodata = like.nodata or 0
        options |= {"dtype": like.dtype, "nodata": nodata, "predictor": 2}
    if like.dtype == "uint8" and like.band_names == ["red", "green", "blue"]:
        options |= {"photometric": "rgb", "interleave": "pixel"}
    with created(path, like.band_names, area, transform, like.crs, **options) as dataset:
        if like.units == "reflectance":
            dataset.scales = [band.gain for band in like.bands]
            dataset.offsets = [band.offset for band in like.bands]
        for index, band in enumerate(like.bands, 1):
            if band.wavelength:
                dataset.update_tags(index, wavelength=f"{band.wavelength:g}")
        for window, values in blocks:
            if nodata is not None:
                values = np.nan_to_num(np.rint(values), nan=nodata, copy=False)
            dataset.write(values.astype(dataset.dtypes[0], copy=False), window=window)
