"""Spectra in CSV or Excel: a NIRscan's or a C12880MA's file, or a table, wide, upright or long."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import PhytoscopeError
from ..tables import text
from ..tables.columns import as_key, find_column, require_numbers
from .columns import by_wavelength, wavelengths_of
from .readings import Readings, Values

HAMAMATSU = "Hamamatsu C12880MA"
HAMAMATSU_PIXELS = 288
_WAVELENGTH = re.compile(r"(wave ?lengths?|wvl|wl|lambda|λ|nm)([ _]*[(\[]?(nm|µm|um)[)\]]?)?", re.I)
_PIXEL = re.compile(r"pixel( ?(number|no\.?))?|channel|index", re.I)
# What a column's name says of its values, the most direct first.
_MEANINGS: dict[str, Values] = {
    r"reflect.*(%|percent)": "percent",
    r"reflect": "auto",
    r"absorb": "absorbance",
    r"count|intensit|raw|adc|signal|^dn": "counts",
    r"^value": "auto",
}


def read_tabular(path: Path, calibration: str) -> Readings | None:
    """The spectra in a CSV or Excel file; None if it is a table of something else.

    `calibration` gives the wavelengths of a C12880MA's pixels, as in `pixel_wavelengths`.
    """
    cells = text.read_cells(path)
    rows = [row for row in cells if any(row)]
    numeric = all(re.fullmatch(r"[\d.,eE+-]*", cell) for row in rows[:3] for cell in row)
    if numeric and (bare := _bare(rows, path, calibration)):
        return bare
    header = next((n for n, row in enumerate(cells) if row and _WAVELENGTH.fullmatch(row[0])), 0)
    metadata = {row[0].rstrip(":").lower(): row[1] for row in cells[:header] if len(row) > 1}
    if len(rows) < 2:
        return None
    table = text.table_of([[]] * header + cells[header:], path)
    if "scan config name" in metadata:
        return _nirscan(table, metadata)
    if len(bands := by_wavelength(table.columns)) > 2:
        facts = table.drop(columns=bands).reset_index(drop=True)
        return _readings(np.array(wavelengths_of(bands)), _matrix(table, bands), "auto", facts)
    if column := next(filter(_WAVELENGTH.fullmatch, table.columns), None):
        places = require_numbers(table, column, f"The wavelengths of {path.name}")
        table = table[places.notna()]
        places = places.dropna()
        places = (places * 1000).round(6) if places.max() < 30 else places
        others = table.drop(columns=[column, *filter(_PIXEL.fullmatch, table.columns)])
        if places.duplicated().any():
            return _long(others, places)
        return _upright(others, places)
    if len(table) == HAMAMATSU_PIXELS and (column := next(filter(_PIXEL.fullmatch, table), None)):
        places = pd.Series(pixel_wavelengths(calibration, path), table.index)
        return _upright(table.sort_values(column).drop(columns=column), places)
    return None


def _matrix(table: pd.DataFrame, columns: list[str]) -> Floats:
    for name in table[columns].select_dtypes(exclude="number"):
        require_numbers(table, name, "A spectrum")
    return np.asarray(table[columns].to_numpy(float))


def _readings(places: Floats, spectra: Floats, values: Values, facts: pd.DataFrame) -> Readings:
    order = np.argsort(places)
    instrument = HAMAMATSU if len(places) == HAMAMATSU_PIXELS else "Spectrometer"
    return Readings(instrument, places[order], spectra[:, order], values, facts)


def _meaning(columns: list[str]) -> tuple[str, Values] | None:
    """The column whose name says most directly what it holds, and what that is."""
    for word, kind in _MEANINGS.items():
        for column in columns:
            if re.search(word, column, re.I):
                return column, kind
    return None


def _nirscan(table: pd.DataFrame, metadata: dict[str, str]) -> Readings:
    if (meaning := _meaning(list(table.columns))) is None:
        raise ValueError("it has no absorbance or reflectance")
    column, kind = meaning
    places, spectrum = _matrix(table, [table.columns[0], column]).T
    values = "reflectance" if kind == "auto" else kind
    measured = metadata.get("host date-time", "").partition(" ")[0] or None
    return Readings.single("NIRscan Nano", places, spectrum, values, measured=measured)


def _upright(table: pd.DataFrame, places: pd.Series) -> Readings:
    """A row for each wavelength, and a column for each spectrum."""
    white = find_column(table, "white", "reference")
    dark = find_column(table, "dark")
    names = [name for name in table.columns if name not in (white, dark)]
    spectra = _matrix(table, names).T
    facts = pd.DataFrame({"id": names})
    meaning = _meaning(names) if len(names) == 1 else None
    values = meaning[1] if meaning else "auto"
    if white and (not meaning or values == "counts"):
        bright = _matrix(table, [white]).T
        black = _matrix(table, [dark]).T if dark else 0
        with np.errstate(all="ignore"):
            spectra = (spectra - black) / (bright - black)
        values = "reflectance"
    return _readings(places.to_numpy(), spectra, values, facts if len(names) > 1 else facts[[]])


def _long(table: pd.DataFrame, places: pd.Series) -> Readings:
    """A row for each value; the other columns together tell the spectra apart."""
    numeric = list(table.select_dtypes("number"))
    name, values = _meaning(list(table.columns)) or (numeric[-1], "auto")
    facts = table.drop(columns=name)
    keys = facts.map(as_key).assign(_="")
    row = keys.groupby(list(keys), sort=False).ngroup()
    column, grid = pd.factorize(places)
    cells = pd.DataFrame({"row": row, "column": column})
    if len(twice := table.index[cells.duplicated()]):
        raise ValueError(f"row {twice[0]} repeats a wavelength of the same spectrum")
    if (row.max() + 1) * len(grid) > 20 * len(table):
        raise ValueError("its columns do not say which rows make up one spectrum")
    spectra = np.full((row.max() + 1, len(grid)), np.nan)
    spectra[row, column] = _matrix(table, [name])[:, 0]
    facts = facts[~row.duplicated()].reset_index(drop=True)
    return _readings(grid.to_numpy(), spectra, values, facts)


def _bare(rows: list[list[str]], path: Path, calibration: str) -> Readings | None:
    """Numbers with no header: a line of 288 counts for each scan, or wavelengths and values."""
    filled = [[cell.replace(",", ".") for cell in row if cell] for row in rows]
    if {len(row) for row in filled} not in ({1}, {2}, {HAMAMATSU_PIXELS}):
        return None
    numbers = np.array(filled, float)
    if numbers.shape[1] == HAMAMATSU_PIXELS and (np.diff(numbers[0]) > 0).all():
        return None  # a header of wavelengths
    by_pixel = numbers.shape[1] == 1 or (numbers.shape[1] == 2 and numbers[0, 0] in (0, 1))
    if numbers.shape[1] == 2 and not by_pixel:
        return _readings(numbers[:, 0], numbers[:, 1:].T, "auto", pd.DataFrame(index=[0]))
    scans = numbers[:, -1:].T if by_pixel else numbers
    if scans.shape[1] != HAMAMATSU_PIXELS:
        return None
    wavelengths = pixel_wavelengths(calibration, path)
    return Readings.single(HAMAMATSU, wavelengths, scans.mean(axis=0), "counts")


def pixel_wavelengths(calibration: str, path: Path) -> Floats:
    """The nanometres of a C12880MA's 288 pixels. `path` is named in the error.

    `calibration` is the six coefficients of the unit's polynomial, or two ends: "340 to 850".
    """
    try:
        if " to " in calibration:
            first, last = map(float, calibration.split(" to "))
            return np.linspace(first, last, HAMAMATSU_PIXELS)
        terms = [float(word) for word in re.split(r"[,;\s]+", calibration)]
    except ValueError:
        terms = []
    if len(terms) != 6:
        raise PhytoscopeError(
            f"{path.name} has a C12880MA's 288 values, but no wavelengths. Set CALIBRATION to the "
            "six coefficients on the unit's test sheet (A0, B1 to B5), or roughly to 340 to 850."
        )
    return np.asarray(np.polynomial.polynomial.polyval(np.arange(HAMAMATSU_PIXELS) + 1, terms))
