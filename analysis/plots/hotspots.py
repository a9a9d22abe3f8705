"""Whether disease is clustered, and where."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import stats
from scipy.sparse import csr_matrix
from scipy.spatial import KDTree

from ..arrays import Flags, Floats, Integers
from ..errors import PhytoscopeError
from ..geometry.shapes import centres, in_metres, metric, transformed

MOST_LINKS = 20_000_000
MOST_GRADED = 20_000


@dataclass(frozen=True)
class Clustering:
    """Moran's I and its p value, the neighbourhood's radius in metres, and each row's result."""

    moran: float
    moran_p: float
    distance: float
    columns: pd.DataFrame  # gi_z, p_adjusted and hotspot, for each row


def find_hotspots(
    layer: gpd.GeoDataFrame, values: Floats, distance: float | None, rate: float, seed: int
) -> Clustering:
    """Moran's I for the whole; Getis and Ord's Gi* for each place, at a false discovery `rate`.

    Neighbours lie within `distance` metres; None chooses it from the layer. Rows that lack a value
    or a shape get no result.
    """
    points = centres(in_metres(layer, layer))
    known = np.flatnonzero(np.isfinite(values) & ~np.isnan(points[:, 0]))
    points = points[known]
    values = values[known]
    if len(known) < 10 or not np.ptp(values):
        raise PhytoscopeError(
            "Hotspots take at least 10 features whose values differ. Check HEALTH_FIELD or "
            "VALUE_FIELD."
        )
    binary = bool(np.isin(values, (0, 1)).all())
    tree = KDTree(points)
    # Yes or no says less than a number does, so it takes more neighbours to be sure.
    neighbours = min(24 if binary else 8, len(known) // 4)
    if not distance:
        to_farthest, _ = tree.query(points, [neighbours + 1])
        distance = 1.02 * float(np.median(to_farthest))
    links = tree.count_neighbors(tree, distance) - len(known)
    if not 0 < links <= MOST_LINKS or not (binary or len(known) <= MOST_GRADED):
        raise PhytoscopeError(
            f"{len(known):,} features have {links:,} neighbours within {distance:g} m. The limits "
            f"are 1 to {MOST_LINKS:,} neighbours and, for VALUE_FIELD, {MOST_GRADED:,} features. "
            "Change DISTANCE, or summarise by plot first."
        )
    near = tree.sparse_distance_matrix(tree, distance, output_type="coo_matrix")
    near.data = (near.row != near.col).astype(float)
    near = near.tocsr()
    near.eliminate_zeros()
    count = np.diff(near.indptr)
    moran, moran_p = _moran(near, values, seed)
    local = near @ values + values
    size = count + 1
    total = len(values)
    deviation = values.std() * np.sqrt(size * np.maximum(total - size, 1) / (total - 1))
    z = (local - size * values.mean()) / deviation
    if binary:  # the exact form of a permutation test
        p = stats.hypergeom.sf(local - 1, total, values.sum(), size)
    else:
        p = _permuted(local, size, values, seed)
    adjusted = stats.false_discovery_control(p)
    columns = pd.DataFrame(
        {"gi_z": z, "p_adjusted": adjusted, "hotspot": pd.array(adjusted <= rate, "Int8")}, known
    )
    return Clustering(moran, moran_p, distance, columns.reindex(range(len(layer))))


def _moran(near: csr_matrix, values: Floats, seed: int) -> tuple[float, float]:
    """Moran's I with weights that sum to 1 in each row, and its p value from 999 permutations."""
    neighbours = np.diff(near.indptr)
    centred = values - values.mean()
    scale = len(values) / np.count_nonzero(neighbours) / np.square(centred).sum()

    def index(deviations: Floats) -> float:
        return float(scale * (deviations @ (near @ deviations / np.maximum(neighbours, 1))))

    rng = np.random.default_rng(seed)
    observed = index(centred)
    as_high = sum(index(rng.permutation(centred)) >= observed for _ in range(999))
    return observed, (1 + as_high) / 1000


def _permuted(local: Floats, size: Integers, values: Floats, seed: int) -> Floats:
    """How often a neighbourhood of each size, drawn at random, sums to as much."""
    rng = np.random.default_rng(seed)
    p = np.ones(len(local))
    draws = np.array([rng.choice(values, size.max(), replace=False) for _ in range(19_999)])
    draws = draws.cumsum(axis=1)
    for one in np.unique(size):
        sums = np.sort(draws[:, one - 1])
        p[size == one] = 1 - np.searchsorted(sums, local[size == one] - 1e-9) / (len(sums) + 1)
    return p


def treatment_zones(layer: gpd.GeoDataFrame, hot: Flags, buffer: float) -> gpd.GeoDataFrame:
    """The hot features, widened by `buffer` metres and merged, with `zone` and `area_m2`."""
    shapes = in_metres(layer, layer)[hot]
    widened = shapely.buffer(shapes, buffer, quad_segs=4)
    zones = shapely.get_parts(shapely.disjoint_subset_union_all(widened))
    zones = zones[shapely.area(zones) > 0]
    table = {"zone": np.arange(1, len(zones) + 1), "area_m2": shapely.area(zones).round(1)}
    return gpd.GeoDataFrame(table, geometry=transformed(zones, ~metric(layer)), crs=layer.crs)
