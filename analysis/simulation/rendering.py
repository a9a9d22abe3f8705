"""Drawing the simulated trial as five-band reflectance, a window at a time."""

import json
from pathlib import Path

import cv2
import numpy as np
from rasterio.features import rasterize
from rasterio.transform import Affine
from rasterio.windows import Window
from scipy import ndimage, special

from ..imagery.reader import Pixels, covering, grown, overlap, slices_within
from .trial import DEAD, Trial, radius_factor

SPECTRA = json.loads((Path(__file__).parents[2] / "resources/simulated_spectra.json").read_text())
_LEVELS = (12, 26, 41)  # of greenness, damage and leaf area
_DIRECTIONS = np.linspace(-np.pi, np.pi, 65)
_WEEDS_PER_SQUARE_METRE = 0.5


class Renderer:
    """Maps a window to its reflectance as (band, row, column), with NaN outside the field.

    All but the sensor's noise depends on position alone, so windows join without seams.
    """

    def __init__(self, trial: Trial, seed: int, pixel_size: float) -> None:
        rng = np.random.default_rng([seed, 1])
        self.seed = seed
        self.pixel_size = pixel_size
        self.ground = trial.boundary.buffer(1)
        left, bottom, right, top = self.ground.bounds
        self.transform = Affine(pixel_size, 0, left, 0, -pixel_size, top)
        self.whole = covering((0, 0, (right - left) / pixel_size, (top - bottom) / pixel_size))
        noise = ndimage.gaussian_filter(rng.normal(size=(1021, 1021)), 2, mode="wrap")
        self.noise = (noise / noise.std()).astype(np.float32)
        self.gains = np.exp(rng.normal(0, 0.04) + rng.normal(0, 0.012, 5))
        self.wetness = rng.uniform(0.3, 0.7)
        table = np.array(SPECTRA["canopy"])
        zoom = np.divide([*_LEVELS, 5], table.shape)
        self.canopy = ndimage.zoom(table, zoom, order=1).reshape(-1, 5).T.astype(np.float32)

        alive = (trial.plants["severity"] < DEAD).to_numpy()
        columns = ["x", "y", "radius", "leaf_area", "greenness", "severity"]
        count = round(_WEEDS_PER_SQUARE_METRE * (right - left) * (top - bottom))
        weeds = rng.uniform([left, bottom, 0, 1, 0, 0], [right, top, 0, 3, 0.7, 0], (count, 6))
        weeds[:, 2] = np.clip(rng.lognormal(np.log(0.06), 0.45, count), 0.02, 0.18)
        self.plants = np.vstack([trial.plants.loc[alive, columns].to_numpy(), weeds])
        ragged = 2 * trial.lobes[rng.integers(len(trial.lobes), size=count)]
        self.lobes = np.vstack([trial.lobes[alive], ragged])
        self.centres = np.column_stack(~self.transform * self.plants[:, :2].T)

    def __call__(self, core: Window) -> Pixels:
        shadow = max(1, round(0.07 / self.pixel_size))
        window = grown(core, shadow + 3)
        shape = window.height, window.width
        to_map = self.transform * Affine.translation(window.col_off, window.row_off)
        inside = rasterize([self.ground], shape, transform=to_map, dtype="uint8").view(bool)
        if not inside.any():
            return np.full((5, core.height, core.width), np.nan, np.float32)
        leaf_area, greenness, severity = self._stamped(window)
        leafy = leaf_area > 0
        leaves = self._texture(window, 0.011, 1)
        lesions = self._texture(window, 0.014, 2)
        spotted = np.clip(1.5 * (special.ndtri(np.clip(severity, 1e-6, 1)) - lesions) + 0.5, 0, 1)
        damage = 0.75 * spotted + 0.2 * severity
        shares = greenness, damage, leaf_area * (1 + 0.25 * leaves) / 5
        levels = [
            (np.clip(share, 0, 1) * (count - 1) + 0.5).astype(int)
            for share, count in zip(shares, _LEVELS, strict=True)
        ]
        entry = np.ravel_multi_index(levels, _LEVELS)
        wet = np.clip(self.wetness + 0.2 * self._texture(window, 1.3, 3), 0, 1)
        shaded = np.roll(leafy, (-shadow, shadow), (0, 1))
        on_soil = (1 + 0.1 * self._texture(window, 0.009, 4)) * np.where(shaded, 0.5, 1)
        light = np.where(leafy, np.exp(0.17 * self._texture(window, 0.013, 5)), on_soil)
        light = (light * (1 + 0.08 * self._texture(window, 5.0, 6))).astype(np.float32)
        rng = np.random.default_rng([self.seed, core.row_off, core.col_off])
        values = np.empty((5, *shape), np.float32)
        for band, plane in enumerate(values):
            soil = SPECTRA["dry_soil"][band] * (1 - wet) + SPECTRA["wet_soil"][band] * wet
            sharp = np.where(leafy, self.canopy[band].take(entry), soil) * light
            plane[:] = cv2.GaussianBlur(sharp, (5, 5), 0.7) * self.gains[band]
            plane += 0.003 * rng.standard_normal(shape, np.float32)
        np.maximum(values, 0.001, out=values)
        values[:, ~inside] = np.nan
        return values[:, *slices_within(core, window)]

    def _texture(self, window: Window, grain: float, layer: int) -> Pixels:
        """Smooth noise of unit variance, with features about five times `grain` across."""
        step = self.pixel_size / grain
        x = (np.arange(window.width) + window.col_off) * step + 131 * layer
        y = (np.arange(window.height) + window.row_off) * step + 317 * layer
        across, down = np.meshgrid((x % 1021).astype("f4"), (y % 1021).astype("f4"))
        tiled = cv2.remap(self.noise, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        return np.asarray(tiled)

    def _stamped(self, window: Window) -> Pixels:
        """Leaf area, greenness and severity of whichever plant is uppermost in each pixel."""
        maps = np.zeros((4, window.height, window.width), np.float32)
        left, top, width, height = window.flatten()
        reach = 1.6 * self.plants[:, 2:3] / self.pixel_size
        middle = [left + width / 2, top + height / 2]
        near = np.abs(self.centres - middle) < reach + [width / 2, height / 2]
        for number in np.flatnonzero(near.all(axis=1)):
            centre = self.centres[number]
            bounds = [*(centre - reach[number]), *(centre + reach[number])]
            stamp = overlap(covering(bounds), window)
            if stamp is None:
                continue
            _, _, radius, leaf_area, greenness, severity = self.plants[number]
            east = np.arange(stamp.width) + stamp.col_off + 0.5 - centre[0]
            north = centre[1] - 0.5 - stamp.row_off - np.arange(stamp.height)[:, None]
            factor = radius_factor(self.lobes[number], _DIRECTIONS)
            outline = np.interp(np.arctan2(north, east), _DIRECTIONS, factor)
            edge = outline * radius / self.pixel_size
            dome = np.sqrt(np.maximum(1 - (east**2 + north**2) / edge**2, 0))
            here = maps[:, *slices_within(stamp, window)]
            elevation = radius * dome
            above = elevation > here[-1]
            values = (leaf_area * (0.3 + 0.7 * dome), greenness, severity, elevation)
            for plane, value in zip(here, values, strict=True):
                np.copyto(plane, value, where=above)
        return maps[:3]
