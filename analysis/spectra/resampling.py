"""Spectra on another grid of wavelengths."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Flags, Floats
from ..errors import PhytoscopeError, listed
from .columns import stretches

_WIDEST_STEP = 25  # nanometres; a camera's few bands say little of what lies between them


def covered(known: Floats, wanted: Floats) -> Flags:
    """Which wanted wavelengths lie among the known ones, to within half a step and in no gap."""
    flags = np.isin(wanted, known)
    for stretch in stretches(known):
        part = known[stretch]
        if len(part) > 1 and (step := float(np.median(np.diff(part)))) <= _WIDEST_STEP:
            flags |= (part[0] - step / 2 <= wanted) & (wanted <= part[-1] + step / 2)
    return flags


def resampled(spectra: Floats, known: ArrayLike, wanted: ArrayLike, who: str) -> Floats:
    """Rows at `known` wavelengths, interpolated linearly. `who` is named if they fall short."""
    have = np.asarray(known, float)
    want = np.asarray(wanted, float)
    if len(lacking := want[~covered(have, want)]):
        spans = (f"{have[part][0]:g}-{have[part][-1]:g}" for part in stretches(have))
        raise PhytoscopeError(
            f"{who} covers {listed(spans)} nm, but {len(lacking)} of the model's bands, from "
            f"{lacking.min():g} to {lacking.max():g} nm, lie outside that. Measure them, or train "
            "with WAVELENGTHS set to what both cover."
        )
    place = np.interp(want, have, np.arange(len(have)))
    below = spectra[:, np.floor(place).astype(int)]
    above = spectra[:, np.ceil(place).astype(int)]
    return np.asarray(below + (above - below) * (place % 1))
