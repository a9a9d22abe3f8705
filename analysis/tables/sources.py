"""Naming a layer inside a file, as QGIS does: field.gpkg|layername=plots."""

from __future__ import annotations

import string
import tempfile
from pathlib import Path

_MARK = "|layername="
SIGNS = string.punctuation.replace("_", "")


def split_source(source: Path) -> tuple[Path, str | None]:
    """The file and the layer's name, which is None if the source names no layer."""
    file, _, layer = str(source).partition(_MARK)
    return Path(file), layer or None


def join_source(file: Path, layer: str | None) -> Path:
    """The source that names a layer in a file; with no layer, the file itself."""
    return Path(f"{file}{_MARK}{layer}") if layer else file


def is_geopackage(file: Path) -> bool:
    """Whether the file's name says that it is one."""
    return file.suffix.lower() == ".gpkg"


def default_layer(file: Path) -> str:
    """The file's own name, less any opening signs, which GDAL does not take in a layer's."""
    return file.stem.lstrip(SIGNS) or "layer"


def hidden_folder(output: Path, token: str) -> Path:
    """Where a run writes first: beside the output, so that moving it there is only a rename."""
    file, _ = split_source(output)
    nearest = next(folder for folder in file.absolute().parents if folder.is_dir())
    return nearest / f".phytoscope-{token}"


def passing_folder(token: str) -> Path:
    """Where a workflow keeps what one step passes to the next."""
    return Path(tempfile.gettempdir(), f"phytoscope-{token}")
