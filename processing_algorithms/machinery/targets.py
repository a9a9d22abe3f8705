"""What an output may replace, tested before the work starts."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...analysis.errors import PhytoscopeError, listed
from ...analysis.folders import is_litter
from ...analysis.tables import geopackage
from ...analysis.tables.sources import default_layer, is_geopackage, split_source

_FOLDER_MARK = ".phytoscope-output"
# Left beside a replaced file, these would describe the old one.
_SIDECARS = (".aux.xml", ".ovr", ".msk")
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".qpj", ".qix", ".sbn", ".sbx")


def identity(file: Path) -> tuple[int, int] | str:
    """The same for all names of one file: links, and on some systems other cases."""
    if file.exists() and (status := file.stat()).st_ino:
        return status.st_dev, status.st_ino
    return os.path.normcase(file.resolve())


def companions(file: Path) -> list[Path]:
    """The files that belong with this one, whether or not they exist."""
    parts = _SHAPEFILE_PARTS if file.suffix.lower() == ".shp" else ()
    return [*(Path(f"{file}{ending}") for ending in _SIDECARS), *map(file.with_suffix, parts)]


def require_apart(outputs: list[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that would replace an input or another output."""
    sources = [source for one in inputs for source in _with_sources(one)]
    for number, output in enumerate(outputs):
        for other in [*sources, *outputs[:number], *outputs[number + 1 :]]:
            if _would_replace(output, other):
                raise PhytoscopeError(
                    f"The output {split_source(output)[0].name} would overwrite an input or "
                    f"another output ({split_source(other)[0].name}). Choose another name."
                )


def _with_sources(source: Path) -> list[Path]:
    if source.suffix.lower() != ".vrt":
        return [source]
    from ...analysis.imagery.virtual import files_behind

    return files_behind(source)


def _would_replace(output: Path, other: Path) -> bool:
    target, layer = split_source(output)
    file, other_layer = split_source(other)
    if is_geopackage(target) and layer and other_layer:
        return identity(target) == identity(file) and layer.casefold() == other_layer.casefold()
    replaced = map(identity, [target, *companions(target)])
    return identity(file) in replaced or file.resolve().is_relative_to(target.resolve())


def require_outside(folder: Path, outputs: Iterable[Path]) -> None:
    """Refuse a table that would be written into a folder whose tables are all read."""
    for output in outputs:
        file, _ = split_source(output)
        is_table = file.suffix.lower() in (".csv", ".xlsx", ".geojson")
        if is_table and file.resolve().is_relative_to(folder.resolve()):
            raise PhytoscopeError(
                f"Inside {folder.name}, the output {file.name} could overwrite an input, or be "
                "taken for one next time. Save it outside that folder."
            )


def require_replaceable(output: Path) -> None:
    """Refuse a target that holds the user's files, is protected, or is open in another program."""
    target, layer = split_source(output)
    if blocking := next((folder for folder in target.parents if folder.is_file()), None):
        raise PhytoscopeError(f"{blocking} is a file, not a folder. Choose another place.")
    if target.is_dir():
        files = list(_files_in(target))
        _require_ours(target, files)
    elif is_geopackage(target):
        return geopackage.require_writable(target, layer or default_layer(target))
    else:
        files = [file for file in (target, *companions(target)) if file.is_file()]
    for file in files:
        try:
            file.open("r+b").close()
            file.replace(file)  # Windows refuses this while any program has the file open
        except OSError as error:
            raise PhytoscopeError(
                f"{file.name} cannot be replaced ({error.strerror}). Close it in other programs "
                "and remove it from the QGIS project, or choose another name."
            ) from error


def mark_as_ours(folder: Path) -> None:
    """List an output folder's files in it, so that a later run may replace those and no others."""
    names = "\n".join(file.relative_to(folder).as_posix() for file in _files_in(folder))
    (folder / _FOLDER_MARK).write_text(names, encoding="utf-8")


def _files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not is_litter(path.name) and path.name != _FOLDER_MARK:
            yield from _files_in(path) if path.is_dir() and not path.is_symlink() else [path]


def _require_ours(folder: Path, files: list[Path]) -> None:
    mark = folder / _FOLDER_MARK
    names = mark.read_text(encoding="utf-8").splitlines() if mark.exists() else []
    ours = {path for name in names for path in (folder / name, *companions(folder / name))}

    def is_ours(file: Path) -> bool:
        # Release 0.2.0 listed a subfolder by its name alone, after filling it.
        in_subfolder = not ours.isdisjoint(file.parents)
        return file in ours or (in_subfolder and file.stat().st_mtime <= mark.stat().st_mtime)

    if others := [file.name for file in files if not is_ours(file)]:
        raise PhytoscopeError(
            f"The folder {folder} holds files that Phytoscope did not write ({listed(others, 3)}). "
            "Choose a new or empty folder."
        )
