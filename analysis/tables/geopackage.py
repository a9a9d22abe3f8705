"""Putting layers into GeoPackages that hold other layers, while other programs write to them.

GDAL would take several transactions to replace a layer. So it writes a new file, and SQL copies
that file's layers across in one. Only the standard library is used, so that the plugin can too.
"""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import PhytoscopeError, listed
from .sources import SIGNS

STYLE_TABLE = "layer_styles"
WAIT_SECONDS = 60  # for another program to finish its own transaction
_RESERVED = re.compile(rf"(gpkg|rtree_|sqlite_).*|{STYLE_TABLE}", re.IGNORECASE)


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _connected(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(file, WAIT_SECONDS, isolation_level=None)


@contextmanager
def _explained(*files: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        remedy = "Check the free space on the disk and your permissions, or choose another file."
        if "locked" in str(error):
            remedy = "Another program is writing to it. Save your edits there, and run again."
        if "not a database" in str(error):
            remedy = "It is not a GeoPackage. Choose another file."
        names = listed(file.name for file in files)
        raise PhytoscopeError(f"{names} cannot be updated ({error}). {remedy}") from error


@dataclass(frozen=True)
class _Schema:
    """One of a connection's databases. {} in a statement stands for its name."""

    database: sqlite3.Connection
    name: str = "main"

    def run(self, statement: str, *values: object) -> list[Any]:
        """The rows that a statement gives, with `values` for its question marks."""
        return self.database.execute(statement.replace("{}", self.name, 1), values).fetchall()

    def table(self, name: str) -> str:
        """The table's name as SQL, quoted and with this database's before it."""
        return f"{self.name}.{_quoted(name)}"

    def columns(self, table: str) -> list[str]:
        """The names of the table's columns; empty if there is no such table."""
        rows = self.database.execute("SELECT name FROM pragma_table_info(?, ?)", [table, self.name])
        return [name for (name,) in rows]

    def rows(self, table: str, **wanted: object) -> list[dict[str, Any]]:
        """The rows whose columns have the `wanted` values; empty if there is no such table."""
        if not (columns := self.columns(table)):
            return []
        statement = f"SELECT * FROM {self.table(table)} WHERE {_matching(wanted)}"  # nosec
        rows = self.database.execute(statement, list(wanted.values()))
        return [dict(zip(columns, row)) for row in rows]

    def insert(self, table: str, row: Mapping[str, object]) -> None:
        """Add a row. Values for which the table has no column are left out."""
        names = [name for name in self.columns(table) if name in row]
        columns = ", ".join(map(_quoted, names))
        marks = ", ".join("?" * len(names))
        places = f"({columns}) VALUES ({marks})"
        self.database.execute(f"INSERT INTO {self.table(table)} {places}", [row[n] for n in names])

    def delete(self, table: str, **wanted: object) -> None:
        """Remove the rows whose columns have the `wanted` values."""
        statement = f"DELETE FROM {self.table(table)} WHERE {_matching(wanted)}"  # nosec
        self.database.execute(statement, list(wanted.values()))

    def create_like(self, source: _Schema, table: str, kind: str = "table") -> None:
        """Create the source's table here, empty; or with the `kind` trigger, its triggers."""
        for row in source.rows("sqlite_master", tbl_name=table, type=kind):
            # SQLite stores each statement with this opening, and without the database's name.
            opening = r"^CREATE (VIRTUAL )?(TABLE|TRIGGER) "
            self.database.execute(re.sub(opening, rf"\g<0>{self.name}.", row["sql"]))

    def layers(self) -> list[dict[str, Any]]:
        """The rows of gpkg_contents, less that of the table of styles."""
        return [row for row in self.rows("gpkg_contents") if row["table_name"] != STYLE_TABLE]

    def spatial_indexes(self, layer: str) -> list[str]:
        """The names of the layer's R-tree tables that exist."""
        columns = self.rows("gpkg_geometry_columns", table_name=layer)
        names = (f"rtree_{row['table_name']}_{row['column_name']}" for row in columns)
        return [name for name in names if self.columns(name)]


def _matching(wanted: Mapping[str, object]) -> str:
    """SQLite's and GDAL's names are the same in any case."""
    return " AND ".join(f"{name} = ? COLLATE NOCASE" for name in wanted) or "1"


def require_writable(file: Path, layer: str) -> None:
    """Refuse now what `Update` would refuse after the work."""
    if _RESERVED.fullmatch(layer):
        raise PhytoscopeError(f"GeoPackages keep the name {layer} for themselves. Choose another.")
    if layer[0] in SIGNS:
        raise PhytoscopeError(f"A layer's name cannot begin with {layer[0]}. Choose another.")
    if not file.exists():
        return
    with _explained(file), closing(_connected(file)) as database:
        target = _Schema(database)
        target.run("BEGIN IMMEDIATE")
        if target.rows("sqlite_master") and not target.columns("gpkg_contents"):
            raise sqlite3.DatabaseError("it is not a database of layers")
        _require_replaceable(target, layer)
        target.run("CREATE TABLE gpkg_phytoscope_probe (a)")  # closing takes it back


def _require_replaceable(target: _Schema, layer: str) -> None:
    kinds = [row["data_type"] for row in target.rows("gpkg_contents", table_name=layer)]
    is_view = target.rows("sqlite_master", name=layer, type="view")
    if is_view or not set(kinds) <= {"features", "attributes", "aspatial"}:
        raise PhytoscopeError(
            f"The GeoPackage holds a raster or a view called {layer}. Choose another layer name."
        )


class Update:
    """One transaction on all targets. It waits for their locks; closing without `commit` undoes it.

    `files` maps each new GeoPackage to the one that its layers go into.
    """

    def __init__(self, files: Mapping[Path, Path]) -> None:
        # Every run takes its locks in the same order, so that no two wait for each other.
        self.targets = sorted(files.values(), key=Path.resolve)
        self.pairs: list[tuple[_Schema, _Schema]] = []
        sources = {target: new for new, target in files.items()}
        with _explained(*self.targets):
            self.database = _connected(self.targets[0] if files else Path(":memory:"))
            try:
                for number, target in enumerate(self.targets):
                    into = self._attached(target, f"target{number}") if number else None
                    source = self._attached(sources[target], f"source{number}")
                    self.pairs.append((source, into or _Schema(self.database)))
                self.database.execute("BEGIN EXCLUSIVE")
            except BaseException:
                self.close()
                raise

    def _attached(self, file: Path, name: str) -> _Schema:
        self.database.execute("ATTACH ? AS ?", [str(file), name])
        return _Schema(self.database, name)

    def stamps(self) -> list[tuple[str, str, str]]:
        """What `is_committed` needs: each new layer's file, name and time of writing."""
        return [
            (str(file), layer["table_name"], layer["last_change"])
            for file, (source, _) in zip(self.targets, self.pairs)
            for layer in source.layers()
        ]

    def copy_layers(self) -> None:
        """Copy each new file's layers into its target, in place of any with the same names."""
        with _explained(*self.targets):
            for source, target in self.pairs:
                _add_catalogues(source, target)
                for layer in source.layers():
                    _remove_layer(target, layer["table_name"])
                    _copy_layer(source, target, layer)

    def commit(self) -> None:
        """Make the copied layers permanent, and release the locks."""
        with _explained(*self.targets):
            self.database.execute("COMMIT")

    def close(self) -> None:
        """Close the files, undoing whatever was not committed."""
        self.database.close()


def recover(file: Path) -> None:
    """Roll back what a crash left half written. GDAL could not, since it opens files read-only."""
    if Path(f"{file}-journal").exists():
        with _explained(file), closing(_connected(file)) as database:
            _Schema(database).columns("gpkg_contents")


def is_committed(file: str, layer: str, last_change: str) -> bool:
    """Whether the file holds the layer as written at `last_change`, from `Update.stamps`.

    Opening the file also rolls back what a killed process left half written.
    """
    with _explained(Path(file)), closing(_connected(Path(file))) as database:
        contents = _Schema(database)
        return bool(contents.rows("gpkg_contents", table_name=layer, last_change=last_change))


def store_style(file: Path, layer: str, style: str) -> None:
    """Make `style` the layer's default, inside the file, where QGIS looks for it."""
    with closing(_connected(file)) as database:
        database.execute("BEGIN")
        _store_style(_Schema(database), layer, style)
        database.execute("COMMIT")


def _store_style(target: _Schema, layer: str, style: str) -> None:
    if not target.columns(STYLE_TABLE):
        target.run(
            """CREATE TABLE {}.layer_styles (
            id INTEGER PRIMARY KEY AUTOINCREMENT, f_table_catalog TEXT, f_table_schema TEXT,
            f_table_name TEXT, f_geometry_column TEXT, styleName TEXT, styleQML TEXT, styleSLD TEXT,
            useAsDefault BOOLEAN, description TEXT, owner TEXT, ui TEXT, update_time DATETIME)"""
        )
    if not target.rows("gpkg_contents", table_name=STYLE_TABLE):
        target.insert("gpkg_contents", {"table_name": STYLE_TABLE, "data_type": "attributes"})
    target.delete(STYLE_TABLE, f_table_name=layer, styleName="Phytoscope")
    target.run("UPDATE {}.layer_styles SET useAsDefault = 0 WHERE f_table_name = ?", layer)
    for geometry in target.rows("gpkg_geometry_columns", table_name=layer):
        row = {
            "f_table_catalog": "",
            "f_table_schema": "",
            "f_table_name": layer,
            "f_geometry_column": geometry["column_name"],
            "styleName": "Phytoscope",
            "styleQML": style,
            "useAsDefault": 1,
        }
        target.insert(STYLE_TABLE, row)


def _catalogues(schema: _Schema) -> list[str]:
    """The tables in which a GeoPackage describes its layers."""
    names = (row["name"] for row in schema.rows("sqlite_master", type="table"))
    return [name for name in names if name.startswith("gpkg_")]


def _add_catalogues(source: _Schema, target: _Schema) -> None:
    is_empty = not target.rows("sqlite_master")
    for table in _catalogues(source):
        if not target.columns(table):
            target.create_like(source, table)
            target.create_like(source, table, "trigger")
    if is_empty:
        for mark in ("application_id", "user_version"):
            ((value,),) = source.run("PRAGMA {}." + mark)
            target.run(f"PRAGMA {{}}.{mark} = {value}")
        for row in source.rows("gpkg_spatial_ref_sys"):
            target.insert("gpkg_spatial_ref_sys", row)


def _remove_layer(target: _Schema, layer: str) -> None:
    _require_replaceable(target, layer)
    for table in (layer, *target.spatial_indexes(layer)):
        target.database.execute(f"DROP TABLE IF EXISTS {target.table(table)}")
    for table in _catalogues(target):
        if "table_name" in target.columns(table):
            target.delete(table, table_name=layer)


def _copy_layer(source: _Schema, target: _Schema, contents: dict[str, Any]) -> None:
    layer = contents["table_name"]
    changed = {"srs_id": _crs_number(source, target, contents["srs_id"])}
    if target.rows("gpkg_contents", identifier=contents["identifier"]):
        changed["identifier"] = None  # a title, which no two layers may share
    for table in _catalogues(source):
        if "table_name" in source.columns(table):
            for row in source.rows(table, table_name=layer):
                target.insert(table, row | changed)
    for table in (layer, *source.spatial_indexes(layer)):
        target.create_like(source, table)
        copying = f"INSERT INTO {target.table(table)} SELECT * FROM {source.table(table)}"  # nosec
        target.database.execute(copying)
    if changed["srs_id"] != contents["srs_id"]:
        _renumber_crs(target, layer)
    # Last, since the index's triggers call functions that only GDAL has.
    target.create_like(source, layer, "trigger")
    for style in source.rows(STYLE_TABLE, f_table_name=layer):
        _store_style(target, layer, style["styleQML"])


def _crs_number(source: _Schema, target: _Schema, number: int | None) -> int | None:
    """The target's number for one of the source's CRSs. Each file numbers custom ones by itself."""
    table = "gpkg_spatial_ref_sys"
    long_form = "definition_12_063"
    if number is None or number <= 0:
        return number
    (crs,) = source.rows(table, srs_id=number)
    if crs.get(long_form) and long_form not in target.columns(table):
        target.run(
            f"ALTER TABLE {{}}.{table} ADD COLUMN {long_form} TEXT NOT NULL DEFAULT 'undefined'"
        )
        for extension in source.rows("gpkg_extensions", table_name=table, column_name=long_form):
            target.insert("gpkg_extensions", extension)
    has_code = crs["organization"].upper() not in ("NONE", "GDAL")
    by_text = "definition" if crs["definition"] != "undefined" else long_form
    names = ("organization", "organization_coordsys_id") if has_code else (by_text,)
    if same := target.rows(table, **{name: crs[name] for name in names}):
        return int(same[0]["srs_id"])
    taken = {row["srs_id"] for row in target.rows(table)}
    free = max(100_000, *taken) + 1 if number in taken else number
    target.insert(table, {long_form: "undefined"} | crs | {"srs_id": free})
    return free


def _renumber_crs(target: _Schema, layer: str) -> None:
    """Each geometry repeats its CRS's number, after a byte that gives the byte order."""
    (geometry,) = target.rows("gpkg_geometry_columns", table_name=layer)

    def renumbered(blob: bytes) -> bytes:
        number: bytes = geometry["srs_id"].to_bytes(4, "little" if blob[3] & 1 else "big")
        return blob[:4] + number + blob[8:]

    target.database.create_function("renumbered", 1, renumbered)
    column = _quoted(geometry["column_name"])
    change = f"{column} = renumbered({column}) WHERE {column} NOT NULL"
    target.database.execute(f"UPDATE {target.table(layer)} SET {change}")  # nosec
