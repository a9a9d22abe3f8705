"""Fitted models as plain arrays, and how each kind turns rows into scores.

A model stored this way does not depend on the version of the library that fitted it, runs without
importing that library, and cannot crash it when damaged: NumPy checks every index.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ....analysis.arrays import Floats
from ...model_file import Arrays

Matrix = NDArray[Any]  # where the type varies, as between class numbers and ratings
CNN_POOL = 4
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Predictor:
    """A fitted method: which of `KINDS` it is, and the arrays that this kind reads."""

    kind: str
    arrays: Arrays

    def scores(self, rows: Floats) -> Floats:
        """For scaled rows, a column per class on a logarithmic scale; or one column of ratings."""
        score = KINDS[self.kind]
        starts = range(0, max(len(rows), 1), _ROWS_AT_ONCE)
        scores = np.vstack([score(rows[n : n + _ROWS_AT_ONCE], self.arrays) for n in starts])
        # Votes become logarithms; the floor stops a unanimous vote from being infinitely sure.
        return np.log(scores + 0.02) if "votes" in self.arrays else scores

    def check(self, features: int) -> None:
        """Refuse trees that would loop or read the wrong feature for some row."""
        if self.kind != "trees":
            return
        children = self.arrays["children"]
        feature = self.arrays["feature"]
        nodes = np.arange(len(children))[:, None]
        onward = (children >= nodes) & (children < len(children))
        sizes = {len(self.arrays[name]) for name in ("children", "feature", "threshold", "value")}
        if not onward.all() or len(sizes) > 1 or not 0 <= feature.min() <= feature.max() < features:
            raise ValueError("its trees are broken")


def _linear(rows: Floats, arrays: Arrays) -> Floats:
    return np.asarray(rows @ arrays["weights"] + arrays["bias"])


def _squared_distances(rows: Floats, others: Floats) -> Floats:
    squares = np.einsum("ij,ij->i", rows, rows)[:, None] + np.einsum("ij,ij->i", others, others)
    return np.asarray(np.maximum(squares - 2 * rows @ others.T, 0))


def _radial(rows: Floats, arrays: Arrays) -> Floats:
    return _linear(np.exp(-arrays["gamma"] * _squared_distances(rows, arrays["vectors"])), arrays)


def _polynomial(rows: Floats, arrays: Arrays) -> Floats:
    return _linear((arrays["gamma"] * rows @ arrays["vectors"].T) ** arrays["degree"], arrays)


def _rules(rows: Floats, arrays: Arrays) -> Floats:
    """Cubist: each committee says the mean of the linear models whose rules a row meets."""
    failed = (rows[:, arrays["feature"]] > arrays["cut"]) != arrays["above"]
    met = ~(failed @ arrays["tested"])
    values = (rows @ arrays["slopes"][:-1] + arrays["slopes"][-1]).clip(*arrays["limits"])
    total = (met * values) @ arrays["members"]
    count = met @ arrays["members"]
    fallback, floor, ceiling = arrays["committees"]
    y_pred = np.where(count > 0, total / np.maximum(count, 1), fallback).clip(floor, ceiling)
    return _linear(y_pred, arrays).clip(0)


def _neighbours(rows: Floats, arrays: Arrays) -> Floats:
    count = int(arrays["count"])
    distances = _squared_distances(rows, arrays["vectors"])
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    values = arrays["values"][nearest].mean(axis=1)
    return np.asarray(values / values.sum(axis=1, keepdims=True) if "votes" in arrays else values)


def _trees(rows: Floats, arrays: Arrays) -> Floats:
    """Walk all rows down all trees together. A leaf's children are the leaf itself."""
    flat = rows.astype(np.float32).ravel()
    children = arrays["children"].ravel()
    node = np.tile(arrays["roots"], len(rows))
    start = np.repeat(np.arange(len(rows)) * rows.shape[1], len(arrays["roots"]))
    walking = np.arange(len(node))
    while len(walking):
        here = node[walking]
        right = flat[start[walking] + arrays["feature"][here]] > arrays["threshold"][here]
        node[walking] = below = children[2 * here + right]
        walking = walking[below != here]
    leaves = arrays["value"][node.reshape(len(rows), len(arrays["roots"]))]
    return np.asarray(leaves.sum(axis=1) + arrays["bias"])


def dense_layers(arrays: Arrays) -> list[tuple[Floats, Floats]]:
    """The weights and the bias of each of a network's layers, first to last."""
    count = sum(name.startswith("weights") for name in arrays)
    return [(arrays[f"weights{n}"], arrays[f"bias{n}"]) for n in range(count)]


def _layers(rows: Floats, arrays: Arrays, first: int = 0) -> Floats:
    *hidden, (last, last_bias) = dense_layers(arrays)[first:]
    rows = rows.astype(last.dtype)
    for weights, bias in hidden:
        sums = rows @ weights + bias
        rows = (1 + np.tanh(sums / 2)) / 2 if "sigmoid" in arrays else np.maximum(sums, 0)
    return np.asarray(rows @ last + last_bias, float)


def _convolution(rows: Floats, arrays: Arrays) -> Floats:
    filters = arrays["weights0"]
    bias = arrays["bias0"]
    windows = sliding_window_view(rows.astype(np.float32), len(filters), axis=1)
    maps = windows.reshape(-1, len(filters)) @ filters
    maps = maps.reshape(len(rows), windows.shape[1], len(bias))
    pooled = maps[:, ::CNN_POOL].copy()
    for later in (maps[:, n::CNN_POOL] for n in range(1, CNN_POOL)):
        np.maximum(pooled[:, : later.shape[1]], later, out=pooled[:, : later.shape[1]])
    flat = np.maximum(pooled + bias, 0).reshape(len(rows), len(arrays["weights1"]))
    return _layers(flat, arrays, first=1)


KINDS: dict[str, Callable[[Floats, Arrays], Floats]] = {
    "linear": _linear,
    "radial": _radial,
    "polynomial": _polynomial,
    "rules": _rules,
    "neighbours": _neighbours,
    "trees": _trees,
    "layers": _layers,
    "convolution": _convolution,
}
