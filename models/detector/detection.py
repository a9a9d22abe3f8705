"""Running a detector over imagery of any size."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import geopandas as gpd
import numpy as np
import rasterio.features
import shapely
import torch
from numpy.typing import NDArray
from rasterio.transform import Affine

from ...analysis.blocks import map_blocks, thread_count
from ...analysis.errors import PhytoscopeError
from ...analysis.imagery.reader import UNIT_NAMES, Imagery, slices_within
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
    areas: bool = False


@dataclass(frozen=True)
class _Tile:
    found: Found
    depth: NDArray[Any]  # how far each plant lies inside the tile
    areas: list[tuple[Any, int]]  # polygons in the image's CRS, with their class numbers from 1


@dataclass(frozen=True)
class _Finding:
    detector: Detector
    threshold: float
    bfloat16: bool
    areas: bool

    def __call__(self, strip: Strip) -> list[_Tile]:
        settings, network, results = self.detector.settings, self.detector.network, []
        for core, tile, values in strip.tiles():
            empty = np.isnan(values[0])
            features = network.features_of(settings.standardised(values), self.bfloat16)
            found = network.find(features, self.threshold, settings.overlap)
            found = found.take(~at_centres(empty, found.boxes)).moved(tile.col_off, tile.row_off)
            depth = tiling.depth_in(core, strip.view.whole, box_centres(found.boxes))
            # Two tiles may each place a plant just over the seam, so both keep it for now.
            near, areas = depth > -settings.plant_pixels / 4, []
            if self.areas:
                classes = (network.areas(features) * ~empty)[slices_within(core, tile)]
                placing = strip.view.transform * Affine.translation(core.col_off, core.row_off)
                patches = rasterio.features.shapes(classes, classes > 0, transform=placing)
                areas = [(shapely.geometry.shape(patch), int(number)) for patch, number in patches]
            results.append(_Tile(found.take(near), depth[near], areas))
        return results


def find_plants(
    detector: Detector, images: list[Imagery], search: Search
) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame | None]:
    """The plants, with health if the detector judges it; and each class's ground, if asked for."""
    if search.areas and not detector.settings.classes:
        raise PhytoscopeError(
            "OUTPUT_AREAS needs a detector that was trained with HEALTH_FIELD. Leave it empty."
        )
    settings = detector.settings
    images = [image.select(settings.bands, "The detector") for image in images]
    _check_scale(settings, images)
    views = [_view(settings, image, search.plant_size) for image in images]
    device = choose_device(search.device)
    fold_batch_norms(detector.network.eval())
    detector.network.to(device, memory_format=torch.channels_last)
    finding = _Finding(
        detector,
        search.threshold or settings.threshold,
        _use_bfloat16(search, device),
        search.areas,
    )
    tile = search.tile or BACKBONES[settings.backbone].tile
    strips = [strip for view in views for strip in tiling.strips(view, tile, settings.margin)]
    at_once = min(tiling.strips_at_once(strips, 200 * 2**20), thread_count(), len(strips))
    with _torch_threads(max(1, thread_count() // at_once)):
        results = zip(map_blocks(finding, strips, most_at_once=at_once), strips, strict=True)
        by_image = groupby(results, key=lambda result: id(result[1].view))
        tiles = [[tile for some, _ in of_image for tile in some] for _, of_image in by_image]
    found = [_merged(some, settings) for some in tiles]
    masks = settings.masks and search.masks
    plants = plant_layer(images, [_shapes(f, v, masks) for f, v in zip(found, views, strict=True)])
    everything = Found.joined(found)
    plants["score"] = everything.scores.astype(float).round(4)
    if settings.classes:
        health = everything.health.reshape(len(everything), len(settings.classes))
        plants["health"] = np.array(settings.classes)[health.argmax(axis=1)]
        plants["confidence"] = health.max(axis=1).astype(float).round(4)
    return plants, _area_layer(images, tiles, settings.classes) if search.areas else None


def _area_layer(
    images: list[Imagery], tiles: list[list[_Tile]], classes: list[str]
) -> gpd.GeoDataFrame:
    patches = [[patch for tile in some for patch in tile.areas] for some in tiles]
    layer = plant_layer(
        images, [np.array([shape for shape, _ in some], object) for some in patches]
    )
    return layer.drop(columns="plant_id").assign(
        health=[classes[n - 1] for some in patches for _, n in some]
    )


def _merged(tiles: list[_Tile], settings: Settings) -> Found:
    found = Found.joined([tile.found for tile in tiles])
    near_seam = np.concatenate([[], *(tile.depth for tile in tiles)]) < settings.margin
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
