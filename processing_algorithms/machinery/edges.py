"""Between files and values: an algorithm's body takes tables, and returns tables and models."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ...analysis import provenance
from .parameters import Book, Kind, Layer, Layers, Output
from .results import Styled


def as_value(kind: Kind, name: str, given: Any) -> Any:
    """A checked argument as the body takes it: layers and tables are read, and the rest is kept."""
    if not isinstance(kind, Layer | Layers | Book) or given is None:
        return given
    from ...analysis.tables.reading import read_layer, read_located_rows, read_rows

    if isinstance(kind, Book):
        return read_rows(given)
    if isinstance(kind, Layers):
        return [read_located_rows(one) for one in given]
    if kind.accepts == "rows":
        return read_located_rows(given)
    return read_layer(given, name, polygons=kind.accepts == "polygons")


def delivered(made: Any, staged: Path | None) -> Any:
    """A table or a model that the body returned, written to `staged` if that is given."""
    rows, style = (made.rows, made.style) if isinstance(made, Styled) else (made, None)
    if rows is None or hasattr(rows, "save"):
        if rows and staged:
            rows.save(staged)
        return rows
    from ...analysis.tables.reading import HISTORY
    from ...analysis.tables.writing import write_rows

    if staged:
        write_rows(rows, staged, style)
    rows.attrs = {HISTORY: provenance.history()}
    return rows


def temporary_place(argument: str, kind: Output) -> Path:
    """For a raster or a folder that was given no place. It lasts until Python ends."""
    return Path(tempfile.mkdtemp(dir=_session_folder()), argument + "".join(kind.suffixes[:1]))


@functools.cache
def _session_folder() -> str:
    folder = tempfile.mkdtemp(prefix="phytoscope-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
