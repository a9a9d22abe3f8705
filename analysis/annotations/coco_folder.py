"""Reading a folder of images with COCO files as examples to train on."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd

from ..errors import PhytoscopeError
from ..folders import visible_files
from ..imagery.opening import RASTER_SUFFIXES
from ..imagery.placing import image_key
from .files import read_annotations
from .importing import placed


@dataclass(frozen=True)
class Split:
    """The image files of one split, and its annotations placed on them."""

    images: list[Path]
    annotations: gpd.GeoDataFrame


def read_splits(folder: Path) -> dict[str, Split]:
    """The train split, and the val split if there is one. Test files are never opened."""
    files: dict[str, list[Path]] = {}
    everything = list(visible_files(folder, nested=True))
    for file in everything:
        if file.suffix.lower() == ".json":
            files.setdefault(_split_of(file, folder), []).append(file)
    if len(files.get("train", [])) != 1 or len(files.get("val", [])) > 1:
        raise PhytoscopeError(
            f"{folder.name} must hold one COCO .json file for training, and at most one with 'val' "
            "in its path. Tile orthomosaic makes such a folder."
        )
    pictures = [path for path in everything if path.suffix.lower() in RASTER_SUFFIXES]
    return {
        name: _split(files[name][0], name, pictures, folder)
        for name in ("train", "val")
        if name in files
    }


def _split_of(path: Path, folder: Path) -> str:
    words = set(re.findall("[a-z]+", str(path.relative_to(folder)).lower()))
    if words & {"test", "testing"}:
        return "test"
    return "val" if words & {"val", "valid", "validation"} else "train"


def _split(file: Path, name: str, pictures: list[Path], folder: Path) -> Split:
    annotations = read_annotations(file)
    # Splits may reuse file names, so a split's own folder comes last and wins.
    ordered = sorted(pictures, key=lambda path: _split_of(path.parent, folder) == name)
    by_name = {image_key(path.name): path for path in ordered}
    named = [image["file_name"] for image in json.loads(file.read_bytes()).get("images", [])]
    images = [by_name[key] for key in map(image_key, named) if key in by_name]
    return Split(images, placed([annotations], images, file.name))
