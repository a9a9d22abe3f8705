"""Cutting annotated imagery into COCO patches, with zones split before anything is cut."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from rasterio.transform import Affine
from rasterio.windows import Window, subdivide

from ..blocks import map_blocks
from ..errors import PhytoscopeError, listed
from ..geometry.boxes import are_rectangles, box_centres
from ..geometry.shapes import Shapes, only, shapes_in, transformed
from ..imagery.placing import footprint
from ..imagery.products import inside
from ..imagery.reader import bounds_of, covering
from ..imagery.writer import write_like
from ..tables.columns import as_keys, require_column
from .examples import Example

SPLITS = ("test", "val", "train")  # where zones overlap, the ground goes to the first
_SPELLINGS = {"training": "train", "validation": "val", "valid": "val", "testing": "test"}


@dataclass(frozen=True)
class Patch:
    """A window of an example's image, to be written as the file `name` in its split's folder."""

    split: str
    name: str
    example: Example
    window: Window
    ground: shapely.Geometry  # the split's part of the image, in its pixels


def split_ground(
    examples: list[Example],
    zones: gpd.GeoDataFrame | None,
    field: str,
    shares: tuple[float, float],
    size: int,
    seed: int,
) -> list[dict[str, shapely.Geometry]]:
    """For each example, each split's ground in its pixels. `shares` are for test and val."""
    pieces = _pieces(examples, zones, size)
    planted = {zone for zone, number, piece in pieces if len(examples[number].within(piece).boxes)}
    if not planted:
        raise PhytoscopeError(
            "ZONES does not overlap ANNOTATIONS. Check that both show the same field."
        )
    if field and zones is not None:
        split_of = _named_splits(zones, field)
    else:
        split_of = _random_splits(sorted(planted), shares, seed)
    grounds = []
    for number, example in enumerate(examples):
        own = [(zone, piece) for zone, n, piece in pieces if n == number and zone in planted]
        free = shapely.box(*bounds_of(example.image.whole))
        ground = {}
        for split in SPLITS:
            parts = [piece for zone, piece in own if split_of.get(zone) == split]
            ground[split] = shapely.union_all(parts) & free
            # The buffer gives a pixel on the line to one split only.
            free -= ground[split].buffer(1e-3, join_style="mitre")
        grounds.append(ground)
    return grounds


def _pieces(
    examples: list[Example], zones: gpd.GeoDataFrame | None, size: int
) -> list[tuple[int, int, shapely.Geometry]]:
    """Zone number, example number and shape in pixels. Without `zones`, each block is a zone."""
    pieces: list[tuple[int, int, shapely.Geometry]] = []
    for number, example in enumerate(examples):
        if zones is None:
            for block in _blocks(example, size):
                pieces.append((len(pieces), number, block))
        else:
            shapes = shapes_in(zones, example.image.crs)
            touching = shapely.intersects(shapes, footprint(example.image))
            for zone in np.flatnonzero(touching).tolist():
                pieces.append((zone, number, transformed(shapes[zone], ~example.image.transform)))
    return pieces


def _blocks(example: Example, size: int) -> list[shapely.Geometry]:
    """A photo whole, or a mosaic's marked ground in blocks."""
    if not example.area_is_guessed:
        return [example.area]
    windows = subdivide(covering(example.area.bounds), size, size)
    return [example.area & shapely.box(*bounds_of(window)) for window in windows]


def _named_splits(zones: gpd.GeoDataFrame, field: str) -> dict[int, str]:
    names = as_keys(zones[require_column(zones, field, "SPLIT_FIELD")]).replace(_SPELLINGS).dropna()
    if unknown := sorted(set(names) - set(SPLITS)):
        raise PhytoscopeError(
            f"SPLIT_FIELD holds {listed(unknown)}. Use train, val or test, or leave a zone empty."
        )
    return dict(names.items())


def _random_splits(zones: list[int], shares: tuple[float, float], seed: int) -> dict[int, str]:
    names: list[str] = []
    for split, share in zip(SPLITS, shares, strict=False):
        count = max(round(share * len(zones)), 1 if share > 0 else 0)
        names += [split] * min(count, len(zones) - len(names) - 1)
    names += ["train"] * (len(zones) - len(names))
    return dict(zip(np.random.default_rng(seed).permutation(zones).tolist(), names, strict=True))


def plan_patches(
    examples: list[Example],
    grounds: list[dict[str, shapely.Geometry]],
    size: int,
    repeats: int,
    seed: int,
) -> list[Patch]:
    """Patches `size` pixels wide: around the plants for train, on a grid for val and test.

    A plant that is already whole in `repeats` training patches gets none of its own; with 0, every
    plant gets one.
    """
    rng = np.random.default_rng(seed)
    patches: list[Patch] = []
    for example, ground in zip(examples, grounds, strict=True):
        for split in (split for split in SPLITS if ground[split].area):
            own = example.within(ground[split])
            if split == "train":
                windows = _around_plants(own, size, repeats, rng)
            else:
                windows = _on_grid(ground[split], size)
            for window in windows:
                name = f"{Path(example.image.name).stem}_{len(patches) + 1:05}.tif"
                patches.append(Patch(split, name, own, window, ground[split]))
    return patches


def _on_grid(ground: shapely.Geometry, size: int) -> list[Window]:
    """Adjoining patches that each hold at least a pixel's area of `ground`."""
    cells = subdivide(covering(ground.bounds), size, size)
    windows = [Window(cell.col_off, cell.row_off, size, size) for cell in cells]
    return [w for w in windows if shapely.clip_by_rect(ground, *bounds_of(w)).area >= 1]


def _around_plants(
    example: Example, size: int, repeats: int, rng: np.random.Generator
) -> list[Window]:
    """A patch with random margins for each plant that is not yet whole in `repeats` patches."""
    boxes = example.boxes
    windows = []
    last = np.maximum(np.array([example.image.width, example.image.height]) - size, 0)
    seen = np.zeros(len(boxes), int)
    for row in rng.permutation(len(boxes)):
        if not repeats or seen[row] < repeats:
            slack = size - np.ceil(boxes[row, 2:]) + np.floor(boxes[row, :2])
            corner = np.clip(np.floor(boxes[row, :2]) - np.round(rng.random(2) * slack), 0, last)
            seen += ((boxes[:, :2] >= corner) & (boxes[:, 2:] <= corner + size)).all(axis=1)
            windows.append(Window(*corner.astype(int).tolist(), size, size))
    return windows


def write_patches(folder: Path, patches: list[Patch], classes: list[str]) -> None:
    """Write each split's GeoTIFFs to a new folder, and its COCO file to annotations/.

    Pixels outside the split's ground are nodata.
    """

    def write(patch: Patch) -> None:
        image = patch.example.image
        window = patch.window
        kept = inside(patch.ground, window)
        values = np.where(kept, image.read_stored(window), np.float32(np.nan))
        area = Window(0, 0, window.width, window.height)
        transform = image.transform * Affine.translation(window.col_off, window.row_off)
        write_like(folder / patch.split / patch.name, image, area, transform, [(area, values)])

    splits = {patch.split for patch in patches}
    for name in (*splits, "annotations"):
        (folder / name).mkdir(parents=True)
    list(map_blocks(write, patches))
    for split in splits:
        content = _coco([patch for patch in patches if patch.split == split], classes)
        (folder / "annotations" / f"instances_{split}.json").write_text(json.dumps(content))


def _coco(patches: list[Patch], classes: list[str]) -> dict[str, Any]:
    images: list[dict[str, Any]] = []
    plants: list[dict[str, Any]] = []
    for number, patch in enumerate(patches, 1):
        left, top, size, _ = patch.window.flatten()
        images.append({"id": number, "file_name": patch.name, "width": size, "height": size})
        boxes = patch.example.boxes - [left, top] * 2
        centres = box_centres(boxes)
        rows = np.flatnonzero(((centres >= 0) & (centres < size)).all(axis=1))
        shapes = transformed(patch.example.shapes[rows], Affine.translation(-left, -top))
        clipped = boxes[rows].clip(0, size).round(2)
        for row, box, rings in zip(rows, clipped, _rings(shapes, size), strict=True):
            width, height = box[2:] - box[:2]
            plants.append(
                {
                    "id": len(plants) + 1,
                    "image_id": number,
                    "category_id": int(patch.example.health[row]) + 2,
                    "bbox": [*box[:2], width, height],
                    "area": width * height,
                    "segmentation": rings,
                    "iscrowd": 0,
                }
            )
    names = ["unknown", *classes] if classes else ["plant"]
    categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    return {
        "info": {"description": "Patches cut by Phytoscope"},
        "licenses": [],
        "images": images,
        "annotations": plants,
        "categories": categories,
    }


def _rings(shapes: Shapes, size: int) -> list[list[list[float]]]:
    """COCO's polygons for real outlines; none for boxes and points."""
    traced = (shapely.get_dimensions(shapes) == 2) & ~are_rectangles(shapes)
    rings = []
    for shape in shapely.clip_by_rect(only(shapes, traced), 0, 0, size, size):
        exteriors = [part.exterior for part in shapely.get_parts(shape) if part.area]
        rings.append([shapely.get_coordinates(e)[:-1].round(2).ravel().tolist() for e in exteriors])
    return rings
