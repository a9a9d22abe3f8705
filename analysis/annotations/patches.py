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
    split: str
    name: str
    example: Example
    window: Window
    ground: Any  # the split's part of the image, in its pixels


def split_ground(
    examples: list[Example],
    zones: gpd.GeoDataFrame | None,
    field: str,
    shares: tuple[float, float],
    size: int,
    seed: int,
) -> list[dict[str, Any]]:
    """For each example, each split's ground in its pixels. `shares` are for test and val."""
    if zones is None:
        pieces = [
            (n, piece) for n, example in enumerate(examples) for piece in _blocks(example, size)
        ]
        zone_of: Any = range(len(pieces))
    else:
        pieces = []
        zone_of = []
        for number, example in enumerate(examples):
            shapes = shapes_in(zones, example.image.crs)
            for zone in np.flatnonzero(shapely.intersects(shapes, footprint(example.image))):
                pieces.append((number, transformed(shapes[zone], ~example.image.transform)))
                zone_of.append(zone)
    planted = {
        z
        for z, (n, piece) in zip(zone_of, pieces, strict=True)
        if len(examples[n].within(piece).boxes)
    }
    if not planted:
        raise PhytoscopeError(
            "ZONES does not overlap ANNOTATIONS. Check that both show the same field."
        )
    names = (
        _named(zones, field)
        if field and zones is not None
        else _drawn(sorted(planted), shares, seed)
    )
    grounds: list[dict[str, Any]] = [{} for _ in examples]
    for number, ground in enumerate(grounds):
        free = shapely.box(*bounds_of(examples[number].image.whole))
        for split in SPLITS:
            own = [
                p
                for z, (n, p) in zip(zone_of, pieces, strict=True)
                if n == number and z in planted and names.get(z) == split
            ]
            ground[split] = shapely.union_all(own) & free
            free -= ground[split].buffer(
                1e-3, join_style="mitre"
            )  # a pixel on the line goes one way
    return grounds


def _blocks(example: Example, size: int) -> list[Any]:
    """A photo whole, or a mosaic's marked ground in blocks."""
    if not example.area_is_guessed:
        return [example.area]
    windows = subdivide(covering(example.area.bounds), size, size)
    return [example.area & shapely.box(*bounds_of(window)) for window in windows]


def _named(zones: gpd.GeoDataFrame, field: str) -> dict[int, str]:
    names = as_keys(zones[require_column(zones, field, "SPLIT_FIELD")]).replace(_SPELLINGS).dropna()
    if unknown := sorted(set(names) - set(SPLITS)):
        raise PhytoscopeError(
            f"SPLIT_FIELD holds {listed(unknown)}. Use train, val or test, or leave a zone empty."
        )
    return dict(names.items())


def _drawn(zones: list[int], shares: tuple[float, float], seed: int) -> dict[int, str]:
    names: list[str] = []
    for split, share in zip(SPLITS, shares, strict=False):
        count = max(round(share * len(zones)), share > 0)
        names += [split] * min(count, len(zones) - len(names) - 1)
    names += ["train"] * (len(zones) - len(names))
    return dict(zip(np.random.default_rng(seed).permutation(zones).tolist(), names, strict=True))


def plan_patches(
    examples: list[Example], grounds: list[dict[str, Any]], size: int, repeats: int, seed: int
) -> list[Patch]:
    rng = np.random.default_rng(seed)
    patches: list[Patch] = []
    for example, ground in zip(examples, grounds, strict=True):
        for split in (split for split in SPLITS if ground[split].area):
            own = example.within(ground[split])
            if split == "train":
                windows = _around_plants(own, size, repeats, rng)
            else:
                cells = subdivide(covering(ground[split].bounds), size, size)
                windows = [Window(cell.col_off, cell.row_off, size, size) for cell in cells]
                windows = [
                    w
                    for w in windows
                    if shapely.clip_by_rect(ground[split], *bounds_of(w)).area >= 1
                ]
            for window in windows:
                name = f"{Path(example.image.name).stem}_{len(patches) + 1:05}.tif"
                patches.append(Patch(split, name, own, window, ground[split]))
    return patches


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
    def write(patch: Patch) -> None:
        image = patch.example.image
        window = patch.window
        values = np.where(
            inside(patch.ground, window), image.read_stored(window), np.float32(np.nan)
        )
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
        rows = np.flatnonzero(((box_centres(boxes) >= 0) & (box_centres(boxes) < size)).all(axis=1))
        shapes = transformed(patch.example.shapes[rows], Affine.translation(-left, -top))
        for row, box, rings in zip(
            rows, boxes[rows].clip(0, size).round(2), _rings(shapes, size), strict=True
        ):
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
    info = {"description": "Patches cut by Phytoscope"}
    return {
        "info": info,
        "licenses": [],
        "images": images,
        "annotations": plants,
        "categories": categories,
    }


def _rings(shapes: Shapes, size: int) -> list[list[list[float]]]:
    """COCO's polygons for real outlines; none for boxes and points."""
    traced = (shapely.get_dimensions(shapes) == 2) & ~are_rectangles(shapes)
    parts = map(shapely.get_parts, shapely.clip_by_rect(only(shapes, traced), 0, 0, size, size))
    return [
        [shapely.get_coordinates(p.exterior)[:-1].round(2).ravel().tolist() for p in some if p.area]
        for some in parts
    ]
