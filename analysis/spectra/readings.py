"""Spectra as they come from one file."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ..arrays import Floats

Values = Literal["auto", "reflectance", "percent", "absorbance", "counts"]


@dataclass(frozen=True)
class Readings:
    """Rows of spectra on one grid. `facts` has a row for each, with at least its `id`."""

    instrument: str
    wavelengths: Floats
    spectra: Floats
    values: Values  # auto if the file does not say
    facts: pd.DataFrame

    @classmethod
    def single(
        cls, instrument: str, wavelengths: Floats, spectrum: Floats, values: Values, **facts: object
    ) -> "Readings":
        """One spectrum as a row, with those of `facts` that are not None."""
        known = {name: [value] for name, value in facts.items() if value is not None}
        return cls(instrument, wavelengths, spectrum[None], values, pd.DataFrame(known, index=[0]))

    def check(self) -> "Readings":
        """These readings. Raises ValueError unless two or more wavelengths rise, in nanometres."""
        if len(self.wavelengths) < 2 or not (np.diff(self.wavelengths) > 0).all():
            raise ValueError("its wavelengths are too few, repeated or out of order")
        if not 100 <= self.wavelengths[0] < self.wavelengths[-1] <= 30_000:
            raise ValueError("its wavelengths are not nanometres")
        return self
