"""The columns of a table of spectra, which are named in nanometres."""

import re
from collections.abc import Iterable

from ..imagery.bands import ROLES

MOMENTS = ("mean", "std", "skewness", "kurtosis", "fifth")


def wavelength(column: str) -> float | None:
    """What 705, 705.5, 705nm and R's X705 all mean."""
    found = re.fullmatch(r"(?:[xXrRwW]|wl_?|nm_?)?(\d{3,4}(?:[.,]\d+)?) ?(?:nm)?", column.strip())
    value = float(found[1].replace(",", ".")) if found else 0
    return value if 200 <= value <= 3000 else None


def column_name(band: str) -> str:
    return band.removesuffix("nm")


def band_name(column: str) -> str:
    return f"{value:g}nm" if (value := wavelength(column)) else column


def band_columns(columns: Iterable[str]) -> list[str]:
    """The columns that hold a band, or one of a band's moments."""

    def is_band(name: str) -> bool:
        return bool(wavelength(name) or name in ROLES or re.fullmatch(r"band\d+", name))

    return [name for name in columns if is_band(re.sub(f"_({'|'.join(MOMENTS)})$", "", name))]
