"""Outputs appear whole or not at all: they are written in a hidden folder, then published."""

import errno
from collections.abc import Iterable
from pathlib import Path

from ...analysis.errors import PhytoscopeError
from ...analysis.tables.sources import hidden_folder, is_geopackage, join_source, split_source
from . import targets
from .publishing import discard, publish


class Staging:
    """Temporary places for a run's outputs. `token` lets the launcher clean up after a kill."""

    def __init__(self, outputs: dict[str, Path], inputs: Iterable[Path], token: str) -> None:
        self.outputs = {name: output.absolute() for name, output in outputs.items()}
        self.inputs = list(inputs)
        targets.require_apart(list(self.outputs.values()), self.inputs)
        for output in self.outputs.values():
            targets.require_replaceable(output)
        self.hidden = {name: hidden_folder(path, token) for name, path in outputs.items()}
        self.paths: dict[str, Path] = {}
        self._targets: dict[Path, Path] = {}  # of each staged file or folder

    def __enter__(self) -> "Staging":
        staged: dict[object, Path] = {}
        try:
            for name, output in self.outputs.items():
                target, layer = split_source(output)
                # Layers for one GeoPackage are staged in one.
                new = staged.setdefault(
                    targets.identity(target), self.hidden[name] / name / target.name
                )
                new.parent.mkdir(parents=True, exist_ok=True)
                _require_possible(new)
                self.paths[name] = join_source(new, layer)
                self._targets[new] = target
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        discard(self.hidden.values())

    def commit(self) -> None:
        """Publish everything that was written to the staged paths, all at once."""
        moves: dict[Path, Path] = {}
        in_the_way: dict[Path, Path] = {}
        # An input of the same name in another format would share the output's .qml.
        files = (split_source(source)[0].resolve() for source in self.inputs)
        styles = {file.parent / f"{file.stem}.qml" for file in files}
        for new, target in self._targets.items():
            if new.is_dir():
                targets.require_replaceable(target)  # the user may have filled it meanwhile
                targets.mark_as_ours(new)
            places = {file: target.with_name(file.name) for file in new.parent.iterdir()}
            places = {file: to for file, to in places.items() if to.resolve() not in styles}
            moves |= {file: to for file, to in places.items() if to not in moves.values()}
            if is_geopackage(new) and new.is_file():
                continue
            (waiting := new.parent.with_suffix(".old")).mkdir()
            for old in (*places.values(), *targets.companions(target)):
                if old.exists():
                    in_the_way[old] = waiting / old.name
        if moves:
            publish(moves, in_the_way, next(iter(self.hidden.values())))


def _require_possible(file: Path) -> None:
    """A name that the disk cannot take fails now, not after the work."""
    try:
        file.touch()
    except OSError as error:
        # Windows reports too long a path as a missing one, and a forbidden sign as invalid.
        if error.errno not in (errno.ENAMETOOLONG, errno.ENOENT, errno.EINVAL):
            raise
        raise PhytoscopeError(
            f"The disk cannot take the name {file.name[:60]} there. Choose a shorter or plainer "
            "name, or a folder with a shorter path."
        ) from error
    file.unlink()
