"""The files of ASD, SVC and Spectral Evolution spectrometers."""

import re
import struct
from pathlib import Path

import numpy as np

from ..arrays import Flags, Floats
from ..tables.text import read_text
from .readings import Readings, Values

_ASD_HEADER = 484
_ASD_TYPES = {0: "<f4", 1: "<i4", 2: "<f8"}


def read_asd(path: Path) -> Readings:
    """An ASD file's spectrum: reflectance if it holds a white reference or a ratio, else counts.

    From version 2 on, the stored spectrum is always counts, and the white reference follows it.
    """
    data = path.read_bytes()
    if not re.match(rb"ASD|as\d", data):
        raise ValueError("it does not start as an ASD file does")
    day, month, year = struct.unpack_from("<3h", data, 166)
    first, step, stored = struct.unpack_from("<ffB", data, 191)
    (channels,) = struct.unpack_from("<H", data, 204)
    spectrum = np.frombuffer(data, _ASD_TYPES[stored], channels, _ASD_HEADER)
    wavelengths = first + step * np.arange(channels)
    end = _ASD_HEADER + spectrum.nbytes
    measured = f"{1900 + year}-{month + 1:02}-{day:02}"
    if data.startswith(b"as"):
        has_reference, _, _, note = struct.unpack_from("<hddH", data, end)
        if has_reference:
            white = np.frombuffer(data, spectrum.dtype, channels, end + 20 + note)
            with np.errstate(all="ignore"):
                ratio = spectrum / white
            return Readings.single("ASD", wavelengths, ratio, "reflectance", measured=measured)
    is_ratio = data.startswith(b"ASD") and data[186] == 1
    values: Values = "reflectance" if is_ratio else "counts"
    return Readings.single("ASD", wavelengths, spectrum.astype(float), values, measured=measured)


def read_svc(path: Path) -> Readings:
    """An SVC .sig file's spectrum in percent, with its date and position if it has them.

    Its columns are wavelength, reference, target and percent, detector after detector.
    """
    header, lines = _parts(path, "=")
    table = _numbers(lines)
    table = table[_without_overlaps(table[:, 0])]
    # Each fact is given for the reference, and then for the target.
    of_target = {name: value.rpartition(",")[2].strip() for name, value in header.items()}
    place = {name: _degrees(of_target.get(name, "")) for name in ("longitude", "latitude")}
    measured = of_target.get("time", "").partition(" ")[0] or None
    return Readings.single("SVC", table[:, 0], table[:, 3], "percent", measured=measured, **place)


def read_sed(path: Path) -> Readings:
    """A Spectral Evolution .sed file's reflectance, with its date and position if it has them."""
    header, (names, *lines) = _parts(path, ":")
    table = _numbers(lines)
    columns = [name.strip().lower() for name in names.split("\t")]

    def column(word: str) -> Floats | None:
        return next((table[:, n] for n, name in enumerate(columns) if word in name), None)

    percent = column("%")
    share = column("reflect")
    target = column("(target)")
    white = column("(ref")
    spectrum: Floats
    with np.errstate(all="ignore"):
        if percent is not None:
            spectrum = percent / 100
        elif share is not None:
            spectrum = share
        elif target is not None and white is not None:
            spectrum = target / white
        else:
            raise ValueError("it has neither reflectance nor a reference")
    place = {name: _degrees(header.get(name, "")) for name in ("longitude", "latitude")}
    measured = header.get("date", "").rpartition(",")[2].strip() or None
    kept = _without_overlaps(table[:, 0])
    return Readings.single(
        "Spectral Evolution",
        table[kept, 0],
        spectrum[kept],
        "reflectance",
        measured=measured,
        **place,
    )


def _parts(path: Path, mark: str) -> tuple[dict[str, str], list[str]]:
    """The header's facts, and the lines after the one that says data."""
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    start = [line.lower() for line in lines].index(f"data{mark}")
    pairs = (line.partition(mark) for line in lines[:start])
    return {name.strip().lower(): value.strip() for name, _, value in pairs}, lines[start + 1 :]


def _numbers(lines: list[str]) -> Floats:
    return np.array([line.replace(",", ".").split() for line in lines], float)


def _without_overlaps(wavelengths: Floats) -> Flags:
    """Where one detector starts before the last one ends, each keeps its half of the overlap."""
    kept = np.ones(len(wavelengths), bool)
    for joint in np.flatnonzero(np.diff(wavelengths) <= 0) + 1:
        middle = wavelengths[joint - 1 : joint + 1].mean()
        kept[:joint] &= wavelengths[:joint] <= middle
        kept[joint:] &= wavelengths[joint:] > middle
    return kept


def _degrees(text: str) -> float | None:
    """From signed degrees, or from a GPS's 09231.16W, which is degrees and then minutes."""
    if found := re.fullmatch(r"(\d{2,3})(\d\d\.\d+) *([NSEW])", text):
        degrees = int(found[1]) + float(found[2]) / 60
        return -degrees if found[3] in "SW" else degrees
    return float(text) if re.fullmatch(r"-?\d{1,3}\.\d+", text) and float(text) else None
