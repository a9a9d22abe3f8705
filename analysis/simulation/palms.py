"""A simulated cube of oil palms with known stages, band drift and noise."""

import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from rasterio.transform import Affine
from rasterio.windows import Window
from scipy import ndimage

from ..arrays import Floats, Integers
from ..blocks import map_blocks
from ..geometry.shapes import transformed
from ..imagery.writer import created
from ..tables.writing import write_rows
from .trial import CRS, ORIGIN

SPECTRA = json.loads((Path(__file__).parents[2] / "resources/simulated_palms.json").read_text())
STAGES = ("healthy", "A", "B", "C")
# For each stage: the crown's radius over the planting distance, and its share of H, A and B fronds.
_CROWNS: dict[str, tuple[float, list[float]]] = {
    "healthy": (0.6, [0.97, 0.03, 0]),
    "A": (0.56, [0.3, 0.6, 0.1]),
    "B": (0.53, [0.1, 0.15, 0.75]),
    "C": (0.25, [0, 0, 1]),
}
_CLASSES = "HABG"
_FRONDS = 36
_SPACING = 9.0
_PAD = 32


@dataclass(frozen=True)
class _Band:
    """Maps a band's number to its picture, drifted and noisy."""

    abundances: Floats  # material, row, column
    spectra: Floats  # material, band
    warps: list[Affine]
    noise: float
    seed: int

    def __call__(self, band: int) -> Floats:
        sharp = np.einsum("m,mrc->rc", self.spectra[:, band], self.abundances)
        padding = Affine.translation(_PAD - 0.5, _PAD - 0.5)
        move = padding * ~self.warps[band] * Affine.translation(0.5, 0.5)
        side = len(sharp) - 2 * _PAD
        seen = cv2.warpAffine(
            sharp,
            np.reshape(move[:6], (2, 3)),
            (side, side),
            flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )
        # Sensors are noisiest at the ends of their range.
        level = self.noise * (1 + 2 * (2 * band / len(self.warps) - 1) ** 4)
        noise = np.random.default_rng([self.seed, band]).standard_normal(seen.shape, np.float32)
        return np.asarray(seen + np.float32(level) * noise)


def write_palms(
    folder: Path, seed: int, size: int, across: int, drift: float, noise: float
) -> None:
    """Make `folder` with cube.tif, palms.gpkg, training.gpkg and true_drift.csv.

    The cube is `size` pixels and `across` palms a side. `drift` is the largest shift of a band in
    pixels, and `noise` the standard deviation of the middle band's noise.
    """
    rng = np.random.default_rng(seed)
    pitch = size / (across + 0.3)
    grid = np.indices((across, across)).reshape(2, -1).T
    centres = (grid + 0.65 + rng.normal(0, 0.03, grid.shape)) * pitch
    stages = rng.permutation(np.resize(STAGES, len(centres)))
    classes, shade = _painted(size + 2 * _PAD, centres + _PAD, stages, pitch, rng)
    spectra = np.array(SPECTRA["materials"], np.float32)
    wavelengths = SPECTRA["wavelengths"]
    warps = _drift(len(wavelengths), size, drift, rng)
    transform = Affine.translation(*ORIGIN) * Affine.scale(_SPACING / pitch, -_SPACING / pitch)
    folder.mkdir()
    names = [f"{wavelength:g}nm" for wavelength in wavelengths]
    area = Window(0, 0, size, size)
    cube = folder / "cube.tif"
    with created(cube, names, area, transform, CRS, tiled=False, blockysize=16) as dataset:
        dataset.update_tags(TIFFTAG_IMAGEDESCRIPTION="Simulated by Phytoscope; not real palms")
        abundances = _abundances(classes, shade, rng)
        band = _Band(abundances, spectra, warps, noise=noise, seed=seed)
        for number, plane in enumerate(map_blocks(band, range(len(names))), 1):
            dataset.write(plane, number)
    palms = gpd.GeoDataFrame(
        {"tree": np.arange(1, len(stages) + 1), "field_stage": stages},
        geometry=transformed(shapely.points(centres), transform),
        crs=CRS,
    )
    write_rows(palms, folder / "palms.gpkg")
    patches = _patches(classes[_PAD:-_PAD, _PAD:-_PAD], centres, transform, rng)
    write_rows(patches, folder / "training.gpkg")
    true_drift = pd.DataFrame([warp[:6] for warp in warps], columns=list("abcdef"))
    write_rows(true_drift.assign(band=names), folder / "true_drift.csv")


def _painted(
    side: int, centres: Floats, stages: NDArray[np.str_], pitch: float, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Each pixel's class, and how brightly it is lit. Fronds radiate, and sicken in sectors."""
    classes = np.full((side, side), 3)
    shade = np.ones((side, side), np.float32)
    y, x = np.indices((side, side), np.float32)
    for (east, south), stage in zip(centres, stages, strict=True):
        radius, shares = _CROWNS[stage]
        near = np.s_[
            max(0, int(south - pitch)) : int(south + pitch),
            max(0, int(east - pitch)) : int(east + pitch),
        ]
        offset = x[near] - east + 1j * (y[near] - south)
        turn = (np.angle(offset) / (2 * np.pi) + rng.random()) % 1 * _FRONDS
        frond = np.minimum(turn.astype(int), _FRONDS - 1)
        along = np.abs(offset) / pitch
        off_rib = np.abs(turn - frond - 0.5) * 2
        leafy = along < radius * rng.normal(1, 0.06, _FRONDS)[frond] * (1 - 0.25 * off_rib**2)
        sickness = np.sort(rng.choice(3, _FRONDS, p=shares))
        classes[near] = np.where(leafy, sickness[frond], classes[near])
        light = rng.uniform(0.8, 1.15, _FRONDS)[frond] * (1 - 0.3 * off_rib)
        shade[near] = np.where(leafy, light, shade[near])
    return classes, shade


def _abundances(classes: Integers, shade: Floats, rng: np.random.Generator) -> Floats:
    """Each class is a varying blend of two materials, so that no two palms are quite alike."""

    def texture(reach: float) -> Floats:
        smooth = ndimage.gaussian_filter(rng.standard_normal(classes.shape, np.float32), reach)
        return np.asarray(smooth / smooth.std())

    blend = np.clip(0.5 + 0.25 * texture(12), 0, 1)
    light = shade * np.exp(0.12 * texture(1.5))
    materials = (blend * light, (1 - blend) * light)
    parts = [np.where(classes == number, lit, 0) for number in range(4) for lit in materials]
    return np.stack([cv2.GaussianBlur(part.astype(np.float32), (0, 0), 0.8) for part in parts])


def _drift(bands: int, size: int, most: float, rng: np.random.Generator) -> list[Affine]:
    """From a true place to where each band shows it: a wandering drone, up to 1° at 15 pixels."""
    walk = rng.normal(size=(3, bands)).cumsum(axis=1)
    path = ndimage.gaussian_filter1d(walk, 2) + rng.normal(0, 0.1, (3, bands))
    path -= path[:, [bands * 3 // 4]]
    x, y = path[:2] * most / np.hypot(*path[:2]).max()
    turns = path[2] * most / 15 / np.abs(path[2]).max()
    return [
        Affine.translation(a, b) * Affine.rotation(t, (size / 2, size / 2))
        for a, b, t in zip(x, y, turns, strict=True)
    ]


def _patches(
    classes: Integers, centres: Floats, transform: Affine, rng: np.random.Generator
) -> gpd.GeoDataFrame:
    """Small squares well inside each class, as a user would draw them to train on."""
    rows = []
    for number, name in enumerate(_CLASSES):
        depth = ndimage.distance_transform_edt(classes == number)[_PAD:-_PAD, _PAD:-_PAD]
        deep = np.argwhere(depth >= min(7, depth.max()))[:, ::-1] + _PAD
        for place in rng.permutation(deep)[:20]:
            tree = np.hypot(*(centres - place).T).argmin() + 1
            square = shapely.box(*(place - 2), *(place + 3))
            rows.append((name, tree, transformed(square, transform)))
    return gpd.GeoDataFrame(rows, columns=["class", "tree", "geometry"], crs=CRS)
