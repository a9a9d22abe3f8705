"""Random, augmented crops of the training ground."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.transform import Affine
from rasterio.windows import Window

from ...analysis.arrays import Flags, Floats
from ...analysis.geometry.boxes import Boxes, box_centres
from ...analysis.imagery.products import warp_plan
from .scenes import Scene

STEP_PIXELS = 100_000
CROP_PLANTS = 5
_ZOOM = 0.2  # the largest change of scale, as a logarithm
_BRIGHTNESS = 0.15
_TINT = 0.04


@dataclass(frozen=True)
class Crop:
    """A square of standardised bands, and the plants on it in its own pixels."""

    pixels: NDArray[np.float32]
    background: Flags
    boxes: NDArray[np.float32]
    centred: Flags  # false for plants that only reach in from outside
    health: NDArray[np.int64]
    outlines: list[Floats]


class CropSampler:
    """Draws crops, most of them around a plant and the rest anywhere on taught ground."""

    def __init__(self, scenes: list[Scene], plant_pixels: float, black: Floats) -> None:
        """`black` is the standardised value of no light in each band."""
        self.scenes = scenes
        self.black = black[:, None, None]
        # Many small crops teach more in a step than a few large ones.
        scene_side = np.median([max(scene.background.shape) for scene in scenes])
        side = min(CROP_PLANTS * plant_pixels, scene_side)
        self.size = 16 * int(np.clip(round(side / 16), 3, 16))
        self.batch = int(np.clip(round(STEP_PIXELS / self.size**2), 2, 16))
        self.plants = [(s, row) for s in scenes for row in np.flatnonzero(s.own)]
        self.rated = [(s, row) for s, row in self.plants if s.health[row] >= 0]
        areas = np.array([scene.background.sum() + 1 for scene in scenes], float)
        self.shares = areas / areas.sum()
        sides = np.concatenate([scene.boxes[:, 2:] - scene.boxes[:, :2] for scene in scenes])
        # A turned box still fits a round plant, but not a patch that fills its corners.
        self.round = bool(np.median(np.abs(np.log(sides[:, 0] / sides[:, 1]))) < 0.15)

    def draw(self, rng: np.random.Generator) -> Crop:
        """One crop, randomly zoomed, turned, mirrored and tinted, with 0 for nodata."""
        scene, centre = self._place(rng)
        zoom = np.exp(rng.uniform(-_ZOOM, _ZOOM))
        angle = 90 * int(rng.integers(4))
        if (self.round or scene.outlines) and rng.random() < 0.5:
            angle += int(rng.integers(-45, 45))
        # Stay on the scene where it is large enough, so that no work is spent on padding.
        shape = np.array(scene.background.shape[::-1])
        reach = np.minimum(self.size / 2 / zoom, shape / 2)
        move = (
            Affine.translation(self.size / 2, self.size / 2)
            * Affine.rotation(angle)
            * Affine.scale(zoom * rng.choice([-1, 1]), zoom)
            * Affine.translation(*-np.clip(centre, reach, shape - reach))
        )
        pixels, background = self._warped(scene, move)
        gain = rng.normal(0, _BRIGHTNESS) + rng.normal(0, _TINT, self.black.shape)
        pixels = np.nan_to_num((pixels - self.black) * np.exp(gain).astype("f4") + self.black)
        boxes = _moved_boxes(scene.boxes, move)
        rows = np.flatnonzero(((boxes[:, 2:] > 0) & (boxes[:, :2] < self.size)).all(axis=1))
        boxes = boxes[rows]
        outlines = []
        if scene.outlines and len(rows):
            outlines = [np.column_stack(move * scene.outlines[row].T) for row in rows]
            boxes = np.array([[*xy.min(axis=0), *xy.max(axis=0)] for xy in outlines], np.float32)
        centred = (np.abs(box_centres(boxes) - self.size / 2) < self.size / 2).all(axis=1)
        return Crop(
            pixels=pixels,
            background=background,
            boxes=boxes,
            centred=centred,
            health=scene.health[rows],
            outlines=outlines,
        )

    def _place(self, rng: np.random.Generator) -> tuple[Scene, Floats]:
        chance = rng.random()
        if chance < 0.25:
            scene = self.scenes[rng.choice(len(self.scenes), p=self.shares)]
            return scene, rng.random(2) * scene.background.shape[::-1]
        # Health labels are scarce, so plants that have one get a share of their own.
        plants = self.rated if self.rated and chance < 0.6 else self.plants
        scene, row = plants[rng.integers(len(plants))]
        shift = rng.uniform(-0.35, 0.35, 2) * self.size
        return scene, box_centres(scene.boxes[row : row + 1])[0] + shift

    def _warped(self, scene: Scene, move: Affine) -> tuple[NDArray[np.float32], Flags]:
        area = Window(0, 0, self.size, self.size)
        source, matrix = warp_plan(~move, area, Window(0, 0, *scene.background.shape[::-1]))
        shape = (self.size, self.size)
        part = source.toslices()
        planes = [
            cv2.warpAffine(plane[part].astype(np.float32), matrix, shape, borderValue=(np.nan,))
            for plane in scene.pixels
        ]
        background = cv2.warpAffine(
            scene.background[part].view(np.uint8), matrix, shape, flags=cv2.INTER_NEAREST
        )
        return np.stack(planes), background.astype(bool)


def _moved_boxes(boxes: Boxes, move: Affine) -> NDArray[np.float32]:
    """Boxes around the ellipses inside `boxes`, once moved."""
    middle = np.column_stack(move * box_centres(boxes).T)
    x, y = (boxes[:, 2:] - boxes[:, :2]).T / 2
    half = np.column_stack([np.hypot(move.a * x, move.b * y), np.hypot(move.d * x, move.e * y)])
    return np.hstack([middle - half, middle + half]).astype(np.float32)
