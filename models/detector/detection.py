"""Running a detector over imagery of any size."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
import torch
from numpy.typing import NDArray

from ...analysis.blocks import map_blocks, thread_count
from ...analysis.errors import PhytoscopeError
from ...analysis.imagery.reader import UNIT_NAMES, Imagery
from ...analysis.imagery.resampled import Resampled
from ...analysis.plants import tiling
from ...analysis.plants.geometry import Shapes, at_centres, box_centres, plant_layer, transformed
from ...analysis.plants.outlines import mask_outlines
from ...analysis.plants.tiling import Strip
from .backbones import BACKBONES
from .detector import Detector, Settings, choose_device
from .network import Found, fold_batch_norms

_MOST_ENLARGEMENT = 8


@dataclass(frozen=True)
class Search:
    """How to run a detector, where that may differ from how it was trained."""

    threshold: float | None = None
    plant_size: float | None = None
    masks: bool = True
    precision: str = "auto"
    device: str = "auto"
    tile: int | None = None


@dataclass(frozen=True)
class _Finding:
    detector: Detector
    threshold: float
    bfloat16: bool

    def __call__(self, strip: Strip) -> list[tuple[Found, NDArray[Any]]]:
        """For each tile, its plants and how deep they lie in it."""
        settings, results = self.detector.settings, []
        for core, tile, values in strip.tiles():
            empty = np.isnan(values[0])
            found = self.detector.network.find(
                settings.standardised(values), self.threshold, settings.overlap, self.bfloat16
            )
            found = found.take(~at_centres(empty, found.boxes)).moved(tile.col_off, tile.row_off)
            depth = tiling.depth_in(core, strip.view.whole, box_centres(found.boxes))
            # Two tiles may each place a plant just over the seam, so both keep it for now.
            near = depth > -settings.plant_pixels / 4
            results.append((found.take(near), depth[near]))
        return results


def find_plants(detector: Detector, images: list[Imagery], search: Search) -> gpd.GeoDataFrame:
    """A layer of plants with `score`, and `health` and `confidence` if the detector judges them."""
    settings = detector.settings
    images = [image.select(settings.bands, "The detector") for image in images]
    _check_scale(settings, images)
    views = [_view(settings, image, search.plant_size) for image in images]
    device = choose_device(search.device)
    fold_batch_norms(detector.network.eval())
    detector.network.to(device, memory_format=torch.channels_last)
    finding = _Finding(
        detector, search.threshold or settings.threshold, _use_bfloat16(search, device)
    )
    tile = search.tile or BACKBONES[settings.backbone].tile
    strips = [strip for view in views for strip in tiling.strips(view, tile, settings.margin)]
    at_once = min(tiling.strips_at_once(strips, 200 * 2**20), thread_count(), len(strips))
    with _torch_threads(max(1, thread_count() // at_once)):
        results = zip(map_blocks(finding, strips, most_at_once=at_once), strips, strict=True)
        found = [
            _merged([tile for tiles, _ in some for tile in tiles], settings)
            for _, some in groupby(results, key=lambda result: id(result[1].view))
        ]
    masks = settings.masks and search.masks
    plants = plant_layer(images, [_shapes(f, v, masks) for f, v in zip(found, views, strict=True)])
    everything = Found.joined(found)
    plants["score"] = everything.scores.astype(float).round(4)
    if settings.classes:
        health = everything.health.reshape(len(everything), len(settings.classes))
        plants["health"] = np.array(settings.classes)[health.argmax(axis=1)]
        plants["confidence"] = health.max(axis=1).astype(float).round(4)
    return plants


def _merged(tiles: list[tuple[Found, NDArray[Any]]], settings: Settings) -> Found:
    found = Found.joined([found for found, _ in tiles])
    near_seam = np.concatenate([[], *(depth for _, depth in tiles)]) < settings.margin
    found = found.take(
        tiling.without_doubles(found.boxes, found.scores, near_seam, settings.overlap)
    )
    return found.take(np.lexsort(box_centres(found.boxes).round().T))


def _shapes(found: Found, view: Resampled, masks: bool) -> Shapes:
    extent = float(view.source.width * view.zoom_x), float(view.source.height * view.zoom_y)
    if masks and len(found):
        shapes = shapely.clip_by_rect(mask_outlines(found.masks, found.boxes), 0, 0, *extent)
    else:
        shapes = shapely.box(*np.clip(found.boxes, 0, extent * 2).T)
    return np.asarray(transformed(shapes, view.transform))


def _view(settings: Settings, image: Imagery, plant_size: float | None) -> Resampled:
    if plant_size is None and settings.georeferenced != (image.crs is not None):
        raise PhytoscopeError(
            f"Only one of {image.name} and the detector's training images is georeferenced, so "
            "their scales cannot be matched. Set PLANT_SIZE to a typical plant's width in "
            f"{'metres' if image.crs else 'pixels'}."
        )
    pixel_size = plant_size / settings.plant_pixels if plant_size else settings.pixel_size
    width = pixel_size * settings.plant_pixels / max(image.pixel_size)
    if not settings.plant_pixels / _MOST_ENLARGEMENT <= width <= 4000:
        raise PhytoscopeError(
            f"The detector's plants would be {width:.1f} pixels wide in {image.name}. Check the "
            "image's CRS and that the detector is for this crop, or set PLANT_SIZE."
        )
    return Resampled.at(image, pixel_size)


def _check_scale(settings: Settings, images: list[Imagery]) -> None:
    if images[0].units != settings.units:
        raise PhytoscopeError(
            f"The detector was trained on {UNIT_NAMES[settings.units]}, but {images[0].name} holds "
            f"{UNIT_NAMES[images[0].units]}. Set SCALE as in training, or train on this imagery."
        )
    sample = np.hstack([image.sample() for image in images[:: max(1, len(images) // 4)]])
    ratio = float(sample.mean() / np.mean(settings.mean))
    if not 0.2 < ratio < 5:
        raise PhytoscopeError(
            f"The values of {images[0].name} are {ratio:.3g} times those that the detector was "
            "trained on. Check SCALE, or train on this imagery."
        )


def _use_bfloat16(search: Search, device: torch.device) -> bool:
    if search.precision != "auto":
        return search.precision == "bfloat16"
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
