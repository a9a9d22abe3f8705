"""From percent, absorbance or raw counts to reflectance."""

import re
from dataclasses import replace
from itertools import product
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from ..arrays import Flags, Floats
from ..errors import PhytoscopeError, listed
from ..provenance import state
from ..tables.columns import find_column
from .readings import Readings, Values

_NAMES = {"white": "white|wr|whiteref|ref|reference|panel", "dark": "dark|darkref"}
_BRIGHTEST = 1.6
# Every leaf reflects more in the second range of each pair, and so absorbs less there.
_DARK_AND_BRIGHT = [((655, 685), (770, 850)), ((1430, 1470), (1050, 1120))]


def named(facts: pd.DataFrame, kind: str) -> Flags:
    """Which rows have an `id` that calls them a reference of this `kind`, white or dark."""
    word = re.compile(f"(?<![a-z])({_NAMES[kind]})(?![a-z])", re.IGNORECASE)
    return np.array([bool(word.search(str(name))) for name in facts["id"]])


def as_reflectance(
    found: list[Readings],
    values: Values,
    whites: list[Readings],
    darks: list[Readings],
    panel: float,
) -> list[Readings]:
    """The readings as reflectance, times `panel`, the white reference's own.

    `values` is what the files that do not say hold; auto tells from the numbers. References that
    are among counts in `found` are dropped, and calibrate them unless others are given.
    """
    unknown = [one for one in found if one.values == "auto"]
    if unknown and values == "auto":
        values = _recognised(unknown, bool(whites))
    found = [replace(one, values=values) if one.values == "auto" else one for one in found]
    found = [day for one in found for day in _by_date(one)]
    raw = [one for one in found if one.values == "counts"]
    results = []
    white = _References(raw, whites, "white")
    dark = _References(raw, darks, "dark")
    for one in found:
        kind = one.values
        spectra = one.spectra
        if kind == "counts":
            kept = ~(named(one.facts, "white") | named(one.facts, "dark"))
            one = replace(one, facts=one.facts[kept])
            spectra = spectra[kept]
            if kept.any():
                spectra = _calibrated(one, spectra, white.of(one), dark.of(one))
        with np.errstate(all="ignore"):
            spectra = panel * (10**-spectra if kind == "absorbance" else spectra)
        whole = 100 if kind == "percent" else 1
        spectra = np.where(np.isfinite(spectra), spectra, np.nan) / whole
        results.append(replace(one, spectra=spectra, values="reflectance"))
    if not (results := [one for one in results if len(one.facts)]):
        raise PhytoscopeError("INPUT holds only white and dark references. Add the leaves' files.")
    return results


class _References:
    """The mean of those given; or else of those so named, of that date and the nearest folder."""

    def __init__(self, found: list[Readings], given: list[Readings], kind: str) -> None:
        self.by_place: dict[tuple[bytes, str, PurePosixPath], list[Floats]] = {}
        used = []
        for one in given or found:
            chosen = named(one.facts, kind) | bool(given)
            place = ("", PurePosixPath()) if given else (_date(one), _folder(one))
            self.by_place.setdefault((_grid(one), *place), []).extend(one.spectra[chosen])
            used += list(one.facts["id"][chosen])
        if used:
            state(f"The {kind} references are {listed(dict.fromkeys(used))}.")

    def of(self, one: Readings) -> Floats | None:
        """The mean reference for these readings; None if none has their wavelengths and place."""
        places = product([_grid(one)], (_date(one), ""), (_folder(one), *_folder(one).parents))
        rows = next(filter(None, map(self.by_place.get, places)), None)
        return np.mean(rows, axis=0) if rows else None


def _by_date(one: Readings) -> list[Readings]:
    """The lamp differs from day to day, so each date's counts go with their own references."""
    if one.values != "counts":
        return [one]
    if (column := find_column(one.facts, "date")) is None or len(one.facts) == 1:
        return [one]
    days = one.facts.groupby(column, dropna=False, sort=False).indices.values()
    return [replace(one, spectra=one.spectra[rows], facts=one.facts.iloc[rows]) for rows in days]


def _date(one: Readings) -> str:
    column = find_column(one.facts, "date")
    return "".join(map(str, one.facts[column].dropna()[:1])) if column else ""


def _grid(one: Readings) -> bytes:
    return one.wavelengths.round(1).tobytes()


def _folder(one: Readings) -> PurePosixPath:
    return PurePosixPath(str(one.facts["file"].iloc[0]) if "file" in one.facts else "").parent


def _calibrated(one: Readings, counts: Floats, white: Floats | None, dark: Floats | None) -> Floats:
    name = one.facts["id"].iloc[0]
    if white is None:
        raise PhytoscopeError(
            f"{name} holds raw counts, and there is no white reference with its wavelengths. Give "
            "one as WHITE, or put a file called white beside it."
        )
    dark = np.zeros_like(white) if dark is None else dark
    if (white > dark).mean() < 0.5:
        raise PhytoscopeError("WHITE is not brighter than DARK. Check that they are not swapped.")
    return np.asarray((counts - dark) / np.where(white > dark, white - dark, np.nan))


def _recognised(unknown: list[Readings], has_white: bool) -> Values:
    """One answer for all the files that do not say, so that a dark leaf is not read differently."""
    everything = np.concatenate([one.spectra.ravel() for one in unknown])
    if not np.isfinite(everything).any():
        raise PhytoscopeError("The spectra hold no numbers. Check the files.")
    low, bright = np.percentile(everything[np.isfinite(everything)], [20, 95])
    if has_white or bright > 100 * _BRIGHTEST:
        return "counts"
    if low < 0 or _inverted(unknown):
        raise PhytoscopeError(
            "The spectra do not look like leaves' reflectance, and their files do not say what "
            "they are. Set VALUES: absorbance converts them, and reflectance keeps them as they "
            "are."
        )
    values: Values = "percent" if bright > _BRIGHTEST else "reflectance"
    state(f"Values of up to about {bright:.3g} are taken as {values}.")
    return values


def _inverted(unknown: list[Readings]) -> bool:
    """Whether most spectra are high where a leaf reflects little, as absorbance is."""
    ratios: list[float] = []
    for one in unknown:
        for pair in _DARK_AND_BRIGHT:
            dark, bright = (
                one.spectra[:, (low <= one.wavelengths) & (one.wavelengths <= high)]
                for low, high in pair
            )
            if dark.size and bright.size:
                ratios.extend(dark.mean(axis=1) > 1.2 * bright.mean(axis=1))
    return bool(ratios) and np.mean(ratios).item() > 0.5
