"""Pairing found plants with reference plants, one to one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from ..arrays import Flags
from .shapes import Numbers, Shapes


@dataclass(frozen=True)
class Pairs:
    """Row numbers of paired plants, and how well each pair agrees from 0 to 1."""

    found: Numbers
    reference: Numbers
    quality: NDArray[np.float64]

    def where(self, keep: Flags) -> "Pairs":
        """The pairs for which `keep` is true."""
        return Pairs(self.found[keep], self.reference[keep], self.quality[keep])


def overlapping(found: Shapes, reference: Shapes, least_iou: float) -> Pairs:
    """Every pair whose intersection over union is above `least_iou`."""
    first, second = shapely.STRtree(reference).query(found)
    shared = shapely.area(shapely.intersection(found[first], reference[second]))
    union = shapely.area(found)[first] + shapely.area(reference)[second] - shared
    iou = np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)
    return Pairs(first, second, iou).where(iou > least_iou)


def nearby(found: Shapes, reference: Shapes, distance: float) -> Pairs:
    """Every pair whose centres are at most `distance` apart."""
    found = shapely.centroid(found)
    reference = shapely.centroid(reference)
    first, second = shapely.STRtree(reference).query(found, "dwithin", distance)
    return Pairs(first, second, 1 - shapely.distance(found[first], reference[second]) / distance)


def one_to_one(candidates: Pairs, most: bool = True) -> Pairs:
    """The pairs of the greatest total quality in which no plant is used twice.

    With `most`, having as many pairs as possible comes before their quality.
    """
    rivals = sum(np.bincount(rows)[rows] for rows in (candidates.found, candidates.reference))
    kept = np.asarray(rivals == 2)  # the solver is slow, and most pairs are undisputed
    if kept.all():
        return candidates
    disputed = candidates.where(~kept)
    rows, row = np.unique(disputed.found, return_inverse=True)
    columns, column = np.unique(disputed.reference, return_inverse=True)
    # Each found plant may also take a partner of its own, which means staying unpaired.
    own = np.arange(len(rows))
    costs = np.concatenate([2 - disputed.quality, np.full(len(rows), 1000.0 if most else 2.0)])
    cost_rows = np.concatenate([row, own])
    cost_columns = np.concatenate([column, len(columns) + own])
    graph = coo_array((costs, (cost_rows, cost_columns))).tocsr()
    _, partner = min_weight_full_bipartite_matching(graph)
    kept[~kept] = partner[row] == column
    return candidates.where(kept)


def precision_recall_f1(hits: Any, found: Any, reference: Any) -> tuple[Any, Any, Any]:
    """The three scores from counts, or from arrays of counts; 0 where nothing was counted."""
    return (
        hits / np.maximum(found, 1),
        hits / np.maximum(reference, 1),
        2 * hits / np.maximum(found + reference, 1),
    )
