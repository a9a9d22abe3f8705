"""The genetic search for few bands that classify well."""

from dataclasses import dataclass

import numpy as np

from ...analysis.arrays import Flags, Integers
from .scorers import Scorer

POPULATION = 20
_ELITE = 2


@dataclass(frozen=True)
class Evolution:
    """The search's settings. Fitness is (1 - alpha) accuracy + alpha (1 - kept / total)."""

    alpha: float = 0.1
    most_bands: int | None = None
    generations: int = 4000
    patience: int = 100  # generations without gain, after which the search ends

    def search(self, scorer: Scorer, order: Integers, seed: int) -> tuple[Integers, int]:
        """The fittest bands, and how many sets were scored. `order` has the likeliest first."""
        rng = np.random.default_rng(seed)
        total = len(order)
        known: dict[bytes, float] = {}

        def fitness(bits: Flags) -> float:
            if (key := bits.tobytes()) not in known:
                kept = np.flatnonzero(bits)
                saving = 1 - len(kept) / total
                known[key] = (1 - self.alpha) * scorer(kept) + self.alpha * saving
            return known[key]

        # Half start at random, and half as the first few of `order`.
        strings = rng.random((POPULATION, total)) < 10 / total
        strings[::2] = np.argsort(order) < np.arange(1, POPULATION + 1, 2)[:, None]
        best = -np.inf
        stalled = 0
        for _ in range(self.generations):
            strings = self._within_limits(strings, rng)
            merits = np.array([fitness(bits) for bits in strings])
            ranked = strings[np.argsort(-merits, kind="stable")]
            stalled = 0 if merits.max() > best else stalled + 1
            best = max(best, merits.max())
            if stalled >= self.patience:
                break
            strings = np.vstack([ranked[:_ELITE], _children(ranked, rng)])
        return np.flatnonzero(ranked[0]), len(known)

    def _within_limits(self, strings: Flags, rng: np.random.Generator) -> Flags:
        """At least one band, and at most `most_bands`, dropped or added at random."""
        place = np.argsort(np.argsort(rng.random(strings.shape) - strings, axis=1), axis=1)
        return np.asarray(place < strings.sum(axis=1, keepdims=True).clip(1, self.most_bands))


def _children(ranked: Flags, rng: np.random.Generator) -> Flags:
    """Parents by tournaments of two, then one-point crossover and flipped bits."""
    count = POPULATION - _ELITE
    total = ranked.shape[1]
    mothers, fathers = ranked[rng.integers(POPULATION, size=(2, 2, count)).min(axis=0)]
    crossovers = rng.integers(total, size=(count, 1))
    children = np.where(np.arange(total) < crossovers, mothers, fathers)
    # One band comes and one goes on average; one rate for both would only ever add bands.
    kept = children.sum(axis=1, keepdims=True)
    rate = 1 / np.maximum(np.where(children, kept, total - kept), 2)
    return np.asarray(children ^ (rng.random(children.shape) < rate))
