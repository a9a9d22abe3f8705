"""Putting a run's finished outputs in their places: all of them, or none.

Old files step aside, then one transaction replaces the layers of existing GeoPackages, and then
the new files move in. So old and new are never seen together. A journal lets the launcher settle
the matter if the worker is killed in between, which is why this runs on QGIS's Python too.
"""

from __future__ import annotations

import errno
import json
import os
import shutil
import threading
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

from ...analysis.tables.geopackage import Update, is_committed
from ...analysis.tables.sources import is_geopackage

_JOURNAL = "journal.json"
# Held while outputs are between places. Whoever would end the process takes it first.
uninterrupted = threading.Lock()


def publish(moves: Mapping[Path, Path], in_the_way: Mapping[Path, Path], hidden: Path) -> None:
    """`moves` gives each new file's place, and `in_the_way` where each old one can wait."""
    for target in moves.values():
        target.parent.mkdir(parents=True, exist_ok=True)
    merged = {new: target for new, target in moves.items() if _needs_merging(new, target)}
    # A GeoPackage goes last, since other runs may write to it from the moment that it is there.
    files = sorted((m for m in moves.items() if m[0] not in merged), key=lambda m: _is_gpkg(m[0]))
    if len(moves) == len(files) == 1 and files[0][0].is_file() and {*in_the_way} <= {files[0][1]}:
        return _move(*files[0])  # one rename is all or nothing by itself
    for new, target in merged.items():
        _require_room(new, target)
    with closing(Update(merged)) as update, uninterrupted:
        plan = {"aside": list(in_the_way.items()), "moves": files, "layers": update.stamps()}
        (unfinished := hidden / "journal.part").write_text(json.dumps(plan, default=str))
        journal = unfinished.replace(hidden / _JOURNAL)
        try:
            update.copy_layers()
            for old, waiting in in_the_way.items():
                old.rename(waiting)
            update.commit()
            for new, target in files:
                _move(new, target)
            journal.unlink()
        finally:
            update.close()
            _settle(journal)


def discard(scratch: Iterable[Path]) -> None:
    """Remove a run's hidden folders, once any outputs that wait in them are in their places."""
    folders = list(scratch)
    for folder in folders:
        _settle(folder / _JOURNAL)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def _settle(journal: Path) -> None:
    """Finish an interrupted publication if its layers were committed, and else undo it."""
    if not journal.exists():
        return
    plan = json.loads(journal.read_text())
    moves = [(Path(new), Path(target)) for new, target in plan["moves"]]
    committed = [is_committed(*stamp) for stamp in plan["layers"]]
    if any(committed):
        for new, target in moves:
            if new.exists() and not target.exists():
                _move(new, target)
    else:
        for new, target in moves:
            if target.exists() and not new.exists():
                target.rename(new)
        for old, waiting in plan["aside"]:
            if os.path.lexists(waiting):
                Path(waiting).rename(old)
    journal.unlink()


def _is_gpkg(file: Path) -> bool:
    return is_geopackage(file) and file.is_file()


def _needs_merging(new: Path, target: Path) -> bool:
    """A GeoPackage can simply move in only if no other can be in its place, now or then."""
    if not _is_gpkg(new):
        return False
    # SQLite would take the journal of a deleted file for the new one's.
    if any(Path(f"{target}{ending}").exists() for ending in ("", "-wal", "-journal")):
        return True
    try:
        os.link(new, probe := new.parent.with_suffix(".link"))
    except OSError:  # as on a memory card
        return True
    probe.unlink()
    return False


def _require_room(new: Path, target: Path) -> None:
    """On some disks, SQLite needs room even to take back a write that found none."""
    size = new.stat().st_size
    if shutil.disk_usage(new.parent).free < size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if os.name != "nt" and target.exists():  # a file's size may be limited; Windows would fill this
        with new.parent.with_suffix(".room").open("wb") as probe:
            probe.truncate(size + target.stat().st_size)


def _move(new: Path, target: Path) -> None:
    if not _is_gpkg(new):
        new.replace(target)
        return
    try:
        os.link(new, target)  # unlike a rename, this never replaces another run's file
    except FileExistsError:
        with closing(Update({new: target})) as update:
            update.copy_layers()
            update.commit()
    else:
        new.unlink()
