"""The one reader of CSV and Excel tables, as people save them."""

import csv
import io
import re
import zipfile
from collections import Counter
from pathlib import Path

import pandas as pd

from ..errors import PhytoscopeError, listed

SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx"}
_MISSING = {"", "na", "n/a", "nan", "null", "#n/a", "#div/0!", "-"}
_GUARD = re.compile(r"^'(?=[=+@-])")  # what keeps text in a CSV from being run as a formula
_NUMBER = r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[Ii]nf)"


def read_table(path: Path, sheet: str | None = None) -> pd.DataFrame:
    """Rows under the header, skipping titles and empty rows. The index is the file's row number."""
    rows = _cells(path, sheet)
    filled = {number: sum(map(bool, row)) for number, row in enumerate(rows, 1) if any(row)}
    if len(filled) < 2:
        raise PhytoscopeError(f"{path.name} has no rows under a header. Check that it was saved.")
    usual = Counter(filled.values()).most_common(1)[0][0]
    # A title fills a cell or two; a header lacks at most the name of a row-number column.
    start = next(
        number for number, count in filled.items() if count >= max(usual - 1, min(usual, 2))
    )
    header = rows[start - 1]
    body = {n: rows[n - 1] for n in filled if n > start and rows[n - 1] != header}
    if body and all(re.fullmatch(r"[(\[].*[)\]]|%|-|", cell) for cell in body[min(body)]):
        del body[min(body)]  # a row of units
    if long := [number for number, row in body.items() if any(row[len(header) :])]:
        raise PhytoscopeError(
            f"{path.name}, row {long[0]}, has more cells than the header. Put quotes around values "
            "that contain the separator."
        )
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise PhytoscopeError(f"{path.name} has two columns called {listed(twice)}. Rename one.")
    cells = pd.DataFrame(list(body.values()), index=list(body)).reindex(columns=range(len(header)))
    columns = {
        name: typed(cells[place].fillna("").astype(str), f"{path.name}, column {name}")
        for place, name in enumerate(header)
        if name
    }
    return pd.DataFrame(columns, index=cells.index)


def read_grid(path: Path) -> pd.DataFrame:
    """A block of cells without a header, such as a field map, less any title and empty edges."""
    rows = [row for row in _cells(path, None) if any(row)]
    if not rows:
        raise PhytoscopeError(f"{path.name} is empty. Check that it was saved.")
    while sum(map(bool, rows[0])) == 1 and sum(map(bool, rows[-1])) > 2:
        del rows[0]
    cells = pd.DataFrame(rows).fillna("").astype(str)
    return cells.loc[:, (cells != "").any()]


def _cells(path: Path, sheet: str | None) -> list[list[str]]:
    return _excel_rows(path, sheet) if path.suffix.lower() == ".xlsx" else _text_rows(path)


def _text_rows(path: Path) -> list[list[str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        start = text[:200_000]
        separator = max("\t;,|", key=lambda candidate: _agreement(start, candidate))
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        return [[_GUARD.sub("", cell.strip()) for cell in row] for row in rows]
    except (UnicodeDecodeError, csv.Error) as error:
        raise PhytoscopeError(
            f"{path.name} is not a table in UTF-8 text ({error}). Save it as 'CSV UTF-8' or .xlsx."
        ) from error


def _agreement(text: str, separator: str) -> int:
    """How many lines this separator splits into the same number of cells."""
    rows = csv.reader(io.StringIO(text), delimiter=separator)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _excel_rows(path: Path, sheet: str | None) -> list[list[str]]:
    try:
        cells = pd.read_excel(path, sheet or 0, header=None, dtype=str, na_filter=False)
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        raise PhytoscopeError(
            f"{path.name} cannot be read as a workbook ({error}). Save it again as .xlsx."
        ) from error
    return [[cell.strip() for cell in row] for row in cells.to_numpy().tolist()]


def typed(cells: pd.Series, where: str) -> pd.Series:
    """Numbers if every filled cell is one, else text. Codes such as 007 stay text."""
    present = ~cells.str.lower().isin(_MISSING)
    pointed = cells.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")[present]
    if not pointed.str.fullmatch(_NUMBER).all() or pointed.str.fullmatch(r"0\d+").any():
        return cells.where(present)
    with_comma = cells[cells.str.contains(",")]
    if len(with_comma) and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in with_comma):
        raise PhytoscopeError(
            f"{where}, row {with_comma.index[0]}: the comma in {with_comma.iloc[0]} may mark "
            "decimals or thousands. Save the numbers with a decimal point and no grouping."
        )
    return pd.to_numeric(pointed).reindex(cells.index)
