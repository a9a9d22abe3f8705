"""Simulated inputs. Every pixel holds data, so nothing is gained by skipping empty ground."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely

import phytoscope

LAYOUTS = {
    "tiled": {"tiled": True, "blockxsize": 256, "blockysize": 256},
    "LZW strips": {"compress": "lzw", "blockysize": 1},
}


@dataclass(frozen=True)
class Case:
    name: str
    mosaic: Path
    plants: Path
    tiles: float  # of 512 x 512


def source_field(folder):
    """The middle 2048 x 2048 pixels of a simulated field, and detector.zip, trained on it."""
    field = folder / "field"
    phytoscope.simulate_field(seed=7, output=field)
    phytoscope.train_detector(
        input=field / "orthomosaic.tif",
        annotations=field / "annotations.gpkg",
        steps=120,
        output=folder / "detector.zip",
    )
    with rasterio.open(field / "orthomosaic.tif") as dataset:
        window = tuple((n // 2 - 1024, n // 2 + 1024) for n in dataset.shape)
        return dataset.read(window=window) / np.float32(32768)


def make_case(folder, piece, side, layout):
    """A float32 mosaic that repeats `piece`, with plant-sized boxes at 10,730 to 4096 x 4096."""
    mosaic, plants = folder / "mosaic.tif", folder / "plants.gpkg"
    transform = rasterio.Affine(0.0168, 0, 500_000, 0, -0.0168, 5_700_000)
    profile = {
        "count": 5,
        "dtype": "float32",
        "crs": "EPSG:32631",
        "nodata": -10000,
        "bigtiff": "if_safer",
    }
    with rasterio.open(
        mosaic, "w", "GTiff", side, side, transform=transform, **profile, **LAYOUTS[layout]
    ) as dataset:
        dataset.descriptions = ("blue", "green", "red", "rededge", "nir")
        for top in range(0, side, 1024):
            strip = piece[:, top % 2048 :][:, :1024].take(range(side), axis=2, mode="wrap")
            dataset.write(strip, window=((top, top + 1024), (0, side)))
    random, count = np.random.default_rng(0), round(10_730 * (side / 4096) ** 2)
    centres, half = random.uniform(25, side - 25, (2, count)), random.uniform(12, 21, (2, count))
    centres = centres[:, np.lexsort(centres // 40)]  # in reading order, as a detector writes them
    boxes = shapely.box(*transform * (centres - half), *transform * (centres + half))
    gpd.GeoDataFrame(geometry=boxes, crs=profile["crs"]).to_file(plants)
    return Case(f"{side}\N{SUPERSCRIPT TWO}, {layout}", mosaic, plants, (side / 512) ** 2)
