"""The one reader of CSV and Excel tables, as people save them."""

import csv
import io
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import compress, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from ..errors import PhytoscopeError, listed
from ..provenance import state
from .roles import is_called

SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx"}
_MISSING = {"", "na", "n/a", "nan", "null", "#n/a", "#div/0!", "-"}
# Among words, Na may be sodium and - the control, so only what programs write is missing there.
_MISSING_WORDS = {"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "#DIV/0!"}
# The key in a table's `attrs` of the columns that its workbook shows as percentages.
PERCENT_CELLS = "percent cells"
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
_GUARD = re.compile(r"^'(?=[=+@-])")  # what keeps text in a CSV from being run as a formula
# Whole numbers with a leading zero, or too long to keep exactly, are codes.
_NUMBERS = re.compile(
    r"(?>(?!0\d+\n|[+-]?\d{16,}\n)[+-]?((\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|[Ii]nf)\n)*", re.ASCII
)
MOST_BYTES = 2**31


def read_table(path: Path, sheet: str | None = None) -> pd.DataFrame:
    """Rows under the header, skipping titles and empty rows. The index is the file's row number."""
    cells = read_cells(path, sheet)
    table = table_of(cells, path)
    if path.suffix.lower() == ".xlsx" and len(table):
        table.attrs[PERCENT_CELLS] = _percent_columns(path, sheet, cells, table)
    return table


def _percent_columns(
    path: Path, sheet: str | None, cells: list[list[str]], table: pd.DataFrame
) -> tuple[str, ...]:
    """The columns in whose first rows the workbook shows a number such as 0.25 as 25%."""
    import openpyxl

    first = table.index[0]
    header = next(row for row in cells[: first - 1] if set(table.columns) <= set(row))
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        rows = (book[sheet] if sheet else book.worksheets[0]).iter_rows(first, first + 50)
        places = {
            place
            for row in rows
            for place, cell in enumerate(row)
            # A sign in quotes or after a backslash is only printed, and scales nothing.
            if cell.value is not None and "%" in re.sub(r'".*?"|\\.', "", cell.number_format or "")
        }
    return tuple(name for place, name in enumerate(header) if place in places)


def table_of(rows: list[list[str]], path: Path) -> pd.DataFrame:
    """The typed table in a file's cells, without titles, a row of units or a closing total."""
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
        del body[min(body)]
        state(f"The row under the header of {path.name} holds units, and is left out.")
    if len(body) > 2 and next(filter(None, body[max(body)])).lower().rstrip(":") in _SUMMARIES:
        del body[max(body)]
        state(f"The last row of {path.name} sums up the others, and is left out.")
    if long := [number for number, row in body.items() if any(row[len(header) :])]:
        raise PhytoscopeError(
            f"{path.name}, row {long[0]}, has more cells than the header. Put quotes around values "
            "that contain the separator."
        )
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise PhytoscopeError(f"{path.name} has two columns called {listed(twice)}. Rename one.")
    numbers = list(body)
    cells = zip_longest(header, *body.values(), fillvalue="")
    columns = {
        name: _as_words(column)
        if _are_names(name, column)
        else typed(column, numbers, f"{path.name}, column {name}")
        for name, *column in cells
        if name
    }
    return pd.DataFrame(columns, index=numbers)


def _are_names(heading: str, cells: list[str]) -> bool:
    """Whether reading the cells as numbers would merge or drop names, as 1.1 with 1.10, or -."""
    is_named = any(is_called(heading, role) for role in ("plot", "treatment", "factor"))
    if not is_named and (len(some := set(cells[:200])) > 100 or len(some) > len(cells) / 2):
        return False
    counts = Counter(cells)
    decimals = [
        c for c, n in counts.items() if re.fullmatch(r"\d+\.\d*[1-9]0*", c) and (is_named or n > 1)
    ]
    return len(set(map(float, decimals))) < len(decimals) or (
        is_named and bool({"-", "Na"} & {*counts})
    )


def _as_words(cells: Sequence[str]) -> ExtensionArray:
    return pd.array([None if cell in _MISSING_WORDS else cell for cell in cells], "str")


def read_grid(path: Path) -> pd.DataFrame:
    """A block of cells without a header, such as a field map, less any title and empty edges."""
    rows = [row for row in read_cells(path) if any(row)]
    if not rows:
        raise PhytoscopeError(f"{path.name} is empty. Check that it was saved.")
    while sum(map(bool, rows[0])) == 1 and sum(map(bool, rows[-1])) > 2:
        del rows[0]
    cells = pd.DataFrame(rows).fillna("").astype(str)
    return cells.loc[:, (cells != "").any()]


def read_cells(path: Path, sheet: str | None = None) -> list[list[str]]:
    """Each row's cells as stripped text, from a CSV file or a sheet (the first, by default)."""
    size = path.stat().st_size
    if path.suffix.lower() == ".xlsx":
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as workbook:
            size = sum(part.file_size for part in workbook.infolist())
    if size > MOST_BYTES:
        raise PhytoscopeError(
            f"{path.name} is over {MOST_BYTES // 2**30} GB, too large for a table. Split it."
        )
    return _excel_rows(path, sheet) if path.suffix.lower() == ".xlsx" else _text_rows(path)


def read_text(path: Path) -> str:
    """What Excel and Notepad save in Western Europe and the Americas: Unicode, or Windows-1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def _text_rows(path: Path) -> list[list[str]]:
    text = read_text(path)
    # Under a wrong separator, a whole spectrum is one cell.
    usual_limit = csv.field_size_limit(MOST_BYTES - 1)
    try:
        if "\0" in text:
            raise csv.Error("it is not text")
        start = "".join(islice(io.StringIO(text, newline=""), 200))  # whole lines, however wide
        separator = max("\t;,|", key=lambda candidate: _agreement(start, candidate))
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        cells = [list(map(str.strip, row)) for row in rows]
    except csv.Error as error:
        raise PhytoscopeError(
            f"{path.name} is not a table ({error}). Save it as 'CSV UTF-8' or .xlsx."
        ) from error
    finally:
        csv.field_size_limit(usual_limit)
    return [[_GUARD.sub("", cell) for cell in row] for row in cells] if "'" in text else cells


def _agreement(text: str, separator: str) -> int:
    """How many lines this separator splits into the same number of cells."""
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _excel_rows(path: Path, sheet: str | None) -> list[list[str]]:
    try:
        cells = pd.read_excel(path, sheet or 0, header=None, dtype=str, na_filter=False)
    except (ValueError, KeyError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise PhytoscopeError(
            f"{path.name} cannot be read as a workbook ({error}). Save it again as .xlsx."
        ) from error
    return [[cell.strip() for cell in row] for row in cells.to_numpy().tolist()]


def _ungrouped(lines: str) -> str:
    """Without the marks of thousands, where a number such as 1,310.25 shows which those are."""
    for mark, point in ((",", r"\."), (".", ","), (" ", "|[.,]"), ("'", r"|\.")):
        grouped = rf"^[+-]?[1-9]\d{{0,2}}(?:{re.escape(mark)}\d{{3}})+"
        if mark in lines and re.search(rf"{grouped}(?:{point})\d*$", lines, re.MULTILINE):
            found = re.split(rf"({grouped})(?!\d)", lines, flags=re.MULTILINE)
            return "".join(
                part.replace(mark, "") if n % 2 else part for n, part in enumerate(found)
            )
    return lines


def typed(cells: Sequence[str], rows: Sequence[int], where: str) -> Any:
    """Numbers if every filled cell is one, else text. Codes such as 007 stay text."""
    present = [cell.lower() not in _MISSING for cell in cells]
    # One pass over the joined cells is what keeps 2,000 columns of spectra quick.
    joined = "\n".join(compress(cells, present))
    pointed = (
        _ungrouped(unicodedata.normalize("NFKC", joined))
        .replace(",", ".")
        .replace("\N{MINUS SIGN}", "-")
    )
    words = pointed.split("\n") if joined else []
    if len(words) != sum(present) or not _NUMBERS.fullmatch(pointed + "\n" * bool(words)):
        return _as_words(cells)
    with_comma = (
        [(n, c) for n, c in zip(rows, cells, strict=True) if "," in c] if "," in joined else []
    )
    if with_comma and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for _, cell in with_comma):
        raise PhytoscopeError(
            f"{where}, row {with_comma[0][0]}: the comma in {with_comma[0][1]} may mark decimals "
            "or "
            "thousands. Save the numbers with a decimal point and no grouping."
        )
    if words and all(present) and not re.search("[.eEiI]", pointed):
        return np.array(words, np.int64)
    numbers = np.full(len(cells), np.nan)
    numbers[present] = np.array(words, float)
    return numbers
