"""Naming a layer inside a file, as QGIS does: field.gpkg|layername=plots."""

from pathlib import Path

_MARK = "|layername="


def split_source(source: Path) -> tuple[Path, str | None]:
    file, _, layer = str(source).partition(_MARK)
    return Path(file), layer or None


def join_source(file: Path, layer: str | None) -> Path:
    return Path(f"{file}{_MARK}{layer}") if layer else file
