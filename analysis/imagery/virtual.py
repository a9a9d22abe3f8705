"""The files that a virtual raster or layer is read from."""

from pathlib import Path

from defusedxml.ElementTree import ParseError, parse

from .reader import opened


def files_behind(source: Path) -> list[Path]:
    """The file, its sidecars and all of its sources, through any depth of VRTs."""
    found = {source: None}
    waiting = [source]
    while waiting:
        for file in _named_in(waiting.pop()):
            if file not in found and file.exists():
                found[file] = None
                if file.suffix.lower() == ".vrt":
                    waiting.append(file)
    return list(found)


def _named_in(file: Path) -> list[Path]:
    if layers := _layer_sources(file):
        return [(file.parent / name).resolve() for name in layers]
    with opened(file) as dataset:
        return [Path(name).resolve() for name in dataset.files]


def _layer_sources(file: Path) -> list[str]:
    try:
        return [source.text or "" for source in parse(file).iter("SrcDataSource")]
    except (ParseError, ValueError):  # GDAL will say what is wrong with it
        return []
