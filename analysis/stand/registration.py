"""Recognising the same plants in two flights whose mosaics do not quite line up."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from ..errors import PhytoscopeError
from ..geometry.matching import nearby, one_to_one
from ..geometry.shapes import Numbers, Shapes, centres
from ..progress import log
from .rows import Points


@dataclass(frozen=True)
class Matched:
    later: Numbers  # for each earlier plant, its row in the later flight, or -1
    lost: np.ndarray  # earlier plants of which the later flight shows nothing
    aligned: Points  # the later plants' centres, moved onto the earlier flight


def match_flights(earlier: Points, later: Shapes, most_shift: float) -> Matched:
    """Both are in the same metres. The later flight may be a little shifted or stretched."""
    if len(earlier) < 3 or len(later) < 3:
        raise PhytoscopeError(
            "A flight has fewer than three plants, so the flights cannot be lined up."
        )
    origin = earlier.mean(axis=0)
    earlier, now = earlier - origin, centres(later) - origin
    tree = KDTree(earlier)
    spacing = float(np.median(tree.query(earlier, 2)[0][:, 1]))
    aligned = _aligned(now, tree, spacing, most_shift)
    pairs = one_to_one(nearby(shapely.points(aligned), shapely.points(earlier), 0.5 * spacing))
    if np.count_nonzero(pairs.quality > 0.4) < 0.5 * min(len(now), len(earlier)):
        raise PhytoscopeError(
            "Most plants of one flight have no partner in the other. Check that both show the same "
            "field, or raise MOST_SHIFT."
        )
    log.info(f"The mosaics are {np.median(np.hypot(*(aligned - now).T)):.2f} m apart.")
    partner = np.full(len(earlier), -1)
    partner[pairs.reference] = pairs.found
    # Two plants that have grown together are found as one; neither of them has died.
    missing = np.flatnonzero(partner < 0)
    nearest = KDTree(aligned).query(earlier[missing])[1]
    there = earlier[missing] + (now - aligned)[nearest] + origin
    cores = shapely.buffer(later[nearest], -0.15 * spacing)
    lost = partner < 0
    lost[missing[shapely.intersects_xy(cores, *there.T)]] = False
    return Matched(partner, lost, aligned + origin)


def _aligned(now: Points, tree: KDTree, spacing: float, most_shift: float) -> Points:
    """Vote for a shift in the middle of the field, then fit an affine map outwards from there."""
    order = np.argsort(np.hypot(*(now - np.median(now, axis=0)).T))
    middle = now[order[:1000]]
    near = KDTree(middle).sparse_distance_matrix(
        tree, most_shift + spacing / 4, output_type="ndarray"
    )
    shifts = tree.data[near["j"]] - middle[near["i"]]
    # A whole planting distance off, rows match too, but their small irregularities do not.
    edges = np.arange(
        -most_shift - spacing, most_shift + spacing, max(spacing / 16, most_shift / 500)
    )
    votes = ndimage.gaussian_filter(np.histogram2d(shifts[:, 0], shifts[:, 1], edges)[0], 1)
    best = np.unravel_index(votes.argmax(), votes.shape)
    moved = now + edges[list(best)] + (edges[1] - edges[0]) / 2
    terms = np.column_stack([now, np.ones(len(now))])
    for count in 1000 * 2 ** np.arange(max(2, int(np.log2(len(now) / 1000)) + 3)):
        distance, partner = tree.query(moved[order[:count]])
        if (close := distance < 0.3 * spacing).sum() >= 12:
            rows = order[:count][close]
            correction = np.linalg.lstsq(
                terms[rows], tree.data[partner[close]] - moved[rows], rcond=1e-4
            )[0]
            moved = moved + terms @ correction
    return np.asarray(moved)
