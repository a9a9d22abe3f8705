"""The standard normal variate."""

from typing import TypeVar, cast

import numpy as np

from ..arrays import Floats

Spectra = TypeVar("Spectra", bound=Floats)


def standardised(spectra: Spectra, axis: int) -> Spectra:
    """Each spectrum along `axis` less its mean, over its sample deviation unless that is zero."""
    spread = spectra.std(axis=axis, keepdims=True, ddof=1)
    mean = spectra.mean(axis=axis, keepdims=True)
    return cast(Spectra, (spectra - mean) / np.where(spread > 0, spread, 1))
