"""Simulated inputs. Unless a case says otherwise, every pixel holds data."""

import functools
import shutil
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import rasterio
import shapely

import phytoscope

ROLES = ("blue", "green", "red", "rededge", "nir")
PIXEL = 0.0168
CRS = "EPSG:32631"
TILED = {"tiled": True, "blockxsize": 256, "blockysize": 256}
LAYOUTS = {
    "tiled": TILED,
    "LZW strips": {"compress": "lzw", "blockysize": 1},
    "deflated uint16": TILED | {"compress": "deflate", "zlevel": 1, "dtype": "uint16", "nodata": 0},
    "a file per band": {"blockysize": 1},
    "nine tenths empty": TILED | {"compress": "deflate", "zlevel": 1},
    "tiny plants": TILED,
}


@dataclass(frozen=True)
class Case:
    name: str
    mosaic: list
    side: int
    transform: rasterio.Affine


@functools.cache
def source_field(folder):
    """A simulated field's middle 2048 x 2048 pixels; and detector.zip and classifier.zip for it."""
    from toolbox import run

    field = folder / "field"
    phytoscope.simulate_field(seed=7, output=field)
    run(
        "trainmodels",
        input=field / "orthomosaic.tif",
        annotations=field / "annotations.gpkg",
        labels=field / "survey.gpkg",
        steps=120,
        output_detector=folder / "detector.zip",
        output_classifier=folder / "classifier.zip",
    )
    with rasterio.open(field / "orthomosaic.tif") as dataset:
        window = tuple((n // 2 - 1024, n // 2 + 1024) for n in dataset.shape)
        return dataset.read(window=window) / np.float32(32768)


def make_case(folder, side, layout):
    """A mosaic that repeats the source field. It replaces the last case's files."""
    piece = source_field(folder)
    coarser = 4 if layout == "tiny plants" else 1
    piece = piece.reshape(5, -1, coarser, 2048 // coarser, coarser).mean(axis=(2, 4))
    shutil.rmtree(here := folder / "case", ignore_errors=True)
    here.mkdir()
    transform = rasterio.Affine(PIXEL * coarser, 0, 500_000, 0, -PIXEL * coarser, 5_700_000)
    profile = {"dtype": "float32", "crs": CRS, "nodata": -10000, "bigtiff": "if_safer"} | LAYOUTS[
        layout
    ]
    parts = {f"x_{role}.tif": [n] for n, role in enumerate(ROLES)}
    for name, bands in (parts if layout == "a file per band" else {"x.tif": range(5)}).items():
        with rasterio.open(
            here / name, "w", "GTiff", side, side, len(bands), transform=transform, **profile
        ) as file:
            file.descriptions = [ROLES[n] for n in bands]
            if is_counts := profile["dtype"] == "uint16":
                file.scales = [1 / 32768] * 5
            for top in range(0, side, 512):
                rows = piece[list(bands), top % len(piece[0]) :][:, : min(512, side - top)]
                rows = (rows * 32768).astype("u2") if is_counts else rows
                strip = rows.take(range(side), axis=2, mode="wrap")
                if layout == "nine tenths empty":
                    strip[:, :, side // 10 :] = -10000
                file.write(strip, window=((top, top + len(strip[0])), (0, side)))
    return Case(f"{side}\N{SUPERSCRIPT TWO}, {layout}", sorted(here.iterdir()), side, transform)


def make_boxes(case, width=33, cover=1):
    """Boxes about this many pixels wide; as they are by default, 10,730 to 4096 x 4096."""
    rng = np.random.default_rng(0)
    count = round(cover * 10_730 * (case.side / 4096 * 33 / width) ** 2)
    centres = rng.uniform(0.75 * width, case.side - 0.75 * width, (2, count))
    centres = centres[:, np.lexsort(centres // 40)]  # in reading order, as a detector writes them
    half = width / 33 * rng.uniform(12, 21, (2, count))
    boxes = shapely.box(*case.transform * (centres - half), *case.transform * (centres + half))
    (file := case.mosaic[0].with_name("boxes.gpkg")).unlink(missing_ok=True)
    gpd.GeoDataFrame(geometry=boxes, crs=CRS).to_file(file)
    return file, count
