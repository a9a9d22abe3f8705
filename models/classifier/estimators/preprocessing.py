"""What is done to each spectrum before it is scaled. No step looks at another row."""

from dataclasses import dataclass

import numpy as np

from ....analysis.arrays import Floats
from ....analysis.errors import PhytoscopeError
from ....analysis.spectra.columns import stretches
from ....analysis.spectra.snv import standardised

# Each step's name, and the derivative that it takes by Savitzky and Golay's filter.
_FILTERS = {"smooth": 0, "derivative1": 1, "derivative2": 2}
_TITLES = {
    "snv": "SNV",
    "smooth": "smoothing",
    "derivative1": "first derivative",
    "derivative2": "second derivative",
}
COMPARED = ("none", "smooth", "snv", "derivative1")


@dataclass(frozen=True)
class Preprocessing:
    """Called on spectra in rows. `wavelengths` are in nm, and the filter's `window` in bands."""

    steps: str = "none"  # joined by +
    wavelengths: tuple[float, ...] = ()
    window: int = 13
    order: int = 2
    kept: tuple[int, ...] = ()  # the bands that go on afterwards; none means all

    def __str__(self) -> str:
        return " and ".join(_TITLES[step] for step in self._steps)

    @property
    def _steps(self) -> list[str]:
        return [] if self.steps == "none" else self.steps.split("+")

    def check(self) -> None:
        """Refuse unknown steps, and wavelengths, a window or an order that do not suit them."""
        if not set(self._steps) <= set(_TITLES):
            raise ValueError(f"there is no preprocessing {self.steps}")
        if self._steps and not (len(self.wavelengths) > 2 and np.diff(self.wavelengths).min() > 0):
            raise PhytoscopeError(
                "PREPROCESSING needs a table of spectra, whose columns are named by distinct "
                "wavelengths. Set it to none."
            )
        derivative = max((_FILTERS.get(step, 0) for step in self._steps), default=0)
        if self.window % 2 == 0 or not derivative <= self.order < self.window:
            raise PhytoscopeError(
                "WINDOW must be odd and above ORDER, and ORDER at least that of the derivative."
            )

    def __call__(self, rows: Floats) -> Floats:
        if self._steps:
            rows = self._without_gaps(rows)
            measured = ~np.isnan(rows[:, 0])
            for step in self._steps if measured.any() else []:
                some = rows[measured]
                if step == "snv":
                    rows[measured] = standardised(some, 1)
                else:
                    rows[measured] = self._filter(some, step)
        return rows[:, self.kept] if self.kept else rows

    def _without_gaps(self, rows: Floats) -> Floats:
        """One missing value would otherwise spoil its whole window, or under SNV its whole row."""
        missing = np.isnan(rows)
        rows = rows.astype(float)
        places = np.array(self.wavelengths)
        for row in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
            rows[row] = np.interp(places, places[~missing[row]], rows[row, ~missing[row]])
        return rows

    def _filter(self, rows: Floats, step: str) -> Floats:
        """Each stretch by itself, so that nothing is smoothed across two instruments' gap."""
        from scipy.signal import savgol_filter

        for part in stretches(self.wavelengths):
            places = self.wavelengths[part]
            largest_odd = len(places) - 1 + len(places) % 2
            window = min(self.window, largest_odd)
            if window > self.order:
                spacing = (places[-1] - places[0]) / max(len(places) - 1, 1)
                rows[:, part] = savgol_filter(
                    rows[:, part], window, self.order, deriv=_FILTERS[step], delta=spacing
                )
        return rows
