"""The standard normal variate."""

from typing import Any

import numpy as np


def standardised(spectra: Any, axis: int) -> Any:
    """Each spectrum less its mean, over its deviation."""
    spread = spectra.std(axis=axis, keepdims=True, ddof=1)
    return (spectra - spectra.mean(axis=axis, keepdims=True)) / np.where(spread > 0, spread, 1)
