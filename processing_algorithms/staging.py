"""Outputs appear whole or not at all: they are written in a hidden folder, then moved."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from ..analysis.errors import PhytoscopeError
from ..analysis.tables.sources import hidden_folder, join_source, split_source

# Left beside a replaced file, these would describe the old one.
_STALE_BESIDE = ("{name}.aux.xml", "{name}.ovr", "{name}.msk")
_STALE_BESIDE_SHAPEFILE = ("{stem}.qix", "{stem}.sbn", "{stem}.sbx")
_FOLDER_MARK = ".phytoscope-output"


class Staging:
    """Temporary places for a run's outputs. `token` lets the launcher clean up after a kill."""

    def __init__(self, outputs: dict[str, Path], inputs: Iterable[Path], token: str) -> None:
        self.outputs = outputs
        _check_targets(list(outputs.values()), list(inputs))
        self.hidden = {name: hidden_folder(path, token) for name, path in outputs.items()}
        self.paths: dict[str, Path] = {}

    def __enter__(self) -> "Staging":
        for name, output in self.outputs.items():
            file, layer = split_source(output.absolute())
            (self.hidden[name] / name).mkdir(parents=True)
            self.paths[name] = join_source(self.hidden[name] / name / file.name, layer)
        return self

    def __exit__(self, *_: object) -> None:
        for folder in self.hidden.values():
            shutil.rmtree(folder, ignore_errors=True)

    def commit(self) -> None:
        # Merging into a GeoPackage can fail, so it goes before the renames, which hardly can.
        for name, output in sorted(
            self.outputs.items(), key=lambda one: ".gpkg" not in str(one[1])
        ):
            target, new = split_source(output)[0], split_source(self.paths[name])[0]
            target.parent.mkdir(parents=True, exist_ok=True)
            if new.is_dir():
                _replace_folder(new, target)
            elif target.suffix.lower() == ".gpkg" and target.exists() and target.stat().st_size:
                from ..analysis.tables.geopackage import merge_layer

                merge_layer(new, target)
            else:
                _replace_file(new, target)


def _check_targets(outputs: list[Path], inputs: list[Path]) -> None:
    for virtual in [path for path in inputs if path.suffix.lower() == ".vrt"]:
        from ..analysis.imagery.reader import opened

        with opened(virtual) as dataset:
            inputs += map(Path, dataset.files)
    for number, output in enumerate(outputs):
        target, layer = split_source(output)
        for other, other_layer in map(split_source, inputs + outputs[:number]):
            same = (
                target.exists() and other.exists() and target.samefile(other)
            )  # whatever the case
            if not (same or other.resolve().is_relative_to(target.resolve())):
                continue
            # Another layer of the same GeoPackage is fine, if both are named.
            if not (layer and other_layer and layer.casefold() != other_layer.casefold()):
                raise PhytoscopeError(
                    f"The output {target.name} would overwrite an input or another output "
                    f"({other.name}). Choose another name."
                )
        if target.is_dir() and not {p.name for p in target.iterdir()} <= _written_earlier(target):
            raise PhytoscopeError(
                f"The folder {target} holds files that Phytoscope did not write. Choose a new or "
                "empty folder."
            )


def require_outside(folder: Path, outputs: Iterable[Path]) -> None:
    for output in outputs:
        is_table = output.suffix.lower() in (".csv", ".xlsx", ".geojson")
        if is_table and output.resolve().is_relative_to(folder.resolve()):
            raise PhytoscopeError(
                f"Inside {folder.name}, the output {output.name} could overwrite an input, or be "
                "taken for one next time. Save it outside that folder."
            )


def _written_earlier(folder: Path) -> set[str]:
    mark = folder / _FOLDER_MARK
    names = mark.read_text(encoding="utf-8").splitlines() if mark.exists() else []
    beside = (pattern.format(name=name) for name in names for pattern in _STALE_BESIDE)
    return {_FOLDER_MARK, *names, *beside}


def _replace_folder(new: Path, target: Path) -> None:
    names = "\n".join(path.name for path in new.iterdir())
    (new / _FOLDER_MARK).write_text(names, encoding="utf-8")
    if target.exists():
        target.rename(new.with_name(f"old-{new.name}"))
    new.rename(target)


def _replace_file(new: Path, target: Path) -> None:
    is_shapefile = target.suffix.lower() == ".shp"
    for pattern in _STALE_BESIDE + (_STALE_BESIDE_SHAPEFILE if is_shapefile else ()):
        target.with_name(pattern.format(name=target.name, stem=target.stem)).unlink(missing_ok=True)
    # The main file goes last, so that it never appears without its companions.
    for file in sorted(new.parent.iterdir(), key=lambda file: file == new):
        file.replace(target.with_name(file.name))
