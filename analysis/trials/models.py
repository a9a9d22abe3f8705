"""Fitting treatments and blocks to a trial's replicates, by least squares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from ..arrays import Floats
from ..errors import PhytoscopeError
from ..tables.measure import Measure

MOST_TREATMENTS = 500


@dataclass(frozen=True)
class Transform:
    """From a measure's own scale to the one on which it is analysed, and back."""

    name: str
    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]

    @classmethod
    def of(cls, name: str, values: Floats, measure: Measure) -> "Transform":
        """The transform that TRANSFORM names. Raises if it does not suit the values."""
        if name == "none":
            return cls(name, lambda x: x, lambda y: y)
        if values.min(initial=0) < 0:
            raise PhytoscopeError(f"TRANSFORM={name} does not suit values below 0. Choose another.")
        if name == "sqrt":
            return cls(name, np.sqrt, lambda y: np.square(np.maximum(y, 0)))
        if name == "log":
            offset = _offset(values, 1)
            return cls(name, lambda x: np.log(x + offset), lambda y: (np.exp(y) - offset).clip(0))
        whole = measure.required_scale(f"TRANSFORM={name}")
        measure.announce()
        if name == "arcsine":
            return cls(
                name,
                lambda x: np.arcsin(np.sqrt(x / whole)),
                lambda y: whole * np.sin(np.clip(y, 0, np.pi / 2)) ** 2,
            )
        offset = _offset(np.minimum(values, whole - values), whole)
        return cls(
            name,
            lambda x: special.logit((x + offset) / (whole + 2 * offset)),
            lambda y: np.clip(special.expit(y) * (whole + 2 * offset) - offset, 0, whole),
        )


def _offset(steps: Floats, most: float) -> float:
    """Zeros have no logarithm, so half the smallest step from an end is added if there are any."""
    return 0 if steps.all() else float(steps[steps > 0].min(initial=most)) / 2


@dataclass(frozen=True)
class Estimates:
    """The treatments' means over all blocks, on the transformed scale, and how sure they are."""

    treatments: list[str]
    means: Floats
    covariance: Floats
    df: int
    transform: Transform
    anova: pd.DataFrame  # type II, with a row for each source
    plots: pd.DataFrame  # the replicates, with `fitted` and `residual`

    @property
    def test(self) -> pd.Series:
        """The treatments' row of `anova`."""
        return self.anova.set_index("Source").loc["Treatment"]


def fit(plots: pd.DataFrame, transform: Transform) -> Estimates:
    """Fit value = treatment + block to a row for each replicate.

    Raises if the treatments are not replicated, or cannot be told from the blocks.
    """
    treatment, names = pd.factorize(plots["treatment"], sort=True)
    block, blocks = pd.factorize(plots["block"])
    df = len(plots) - len(names) - len(blocks) + 1
    if not 2 <= len(names) <= MOST_TREATMENTS or df < 1:
        raise PhytoscopeError(
            f"{len(plots)} plots, {len(names)} treatments and {len(blocks)} blocks leave nothing "
            f"to test with. It takes 2 to {MOST_TREATMENTS} replicated treatments; check the "
            "fields."
        )
    y = pd.Series(transform.forward(plots["value"].to_numpy()))
    # The blocks' effects sum to zero, so that a treatment's own is its mean over all blocks.
    in_block = block[:, None] == np.arange(len(blocks))
    terms = np.hstack([np.eye(len(names))[treatment], 1.0 * in_block[:, 1:] - in_block[:, :1]])
    effects, _, rank, _ = np.linalg.lstsq(terms, y)
    fitted = terms @ effects
    error = float(np.square(y - fitted).sum())
    if rank < terms.shape[1] or error / df <= 1e-20 * y.abs().max() ** 2:
        raise PhytoscopeError(
            "Treatments cannot be told from blocks, or replicates do not vary at all. Check "
            "VALUE_FIELD and BLOCK_FIELD."
        )
    sources = []
    for source, levels, other in (("Treatment", names, block), ("Block", blocks, treatment)):
        if (own_df := len(levels) - 1) > 0:
            squares = np.square(y - y.groupby(other).transform("mean")).sum() - error
            f = squares / own_df / (error / df)
            sources.append((source, squares, own_df, f, stats.f.sf(f, own_df, df)))
    sources.append(("Residual", error, df, np.nan, np.nan))
    own = slice(len(names))
    return Estimates(
        treatments=list(names),
        means=effects[own],
        covariance=np.linalg.inv(terms.T @ terms)[own, own] * error / df,
        df=df,
        transform=transform,
        anova=pd.DataFrame(sources, columns=["Source", "Sum of squares", "df", "F", "p"]),
        plots=plots.assign(fitted=fitted, residual=y.to_numpy() - fitted),
    )
