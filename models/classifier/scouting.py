"""Which plants to visit next."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement  # writes only  # nosec B405

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ...analysis.arrays import Flags, Floats
from ...analysis.errors import PhytoscopeError
from ...analysis.geometry.shapes import centres, in_metres
from ...analysis.tables.styles import as_xml
from .applying import rows_for
from .estimators.scaling import Scaling
from .features import choose_features, feature_rows, is_measured
from .model import Model

_NEIGHBOURS = 12


def plan(
    plants: gpd.GeoDataFrame,
    visited: pd.Series,
    model: Model | None,
    count: int,
    random_share: float,
    seed: int,
) -> gpd.GeoDataFrame:
    """Points to visit, in walking order, with an empty `health` column to fill in."""
    if model:
        rows = rows_for(model, plants)
    else:
        rows = feature_rows(plants, choose_features(plants, "", ["health"]))
    places = centres(in_metres(plants, plants))
    usable = is_measured(rows) & ~np.isnan(places[:, 0])
    plants = plants[usable]
    rows = rows[usable]
    places = places[usable]
    free = ~visited.to_numpy()[usable]
    picks = choose_plants(
        rows, places, free, model, count=count, random_share=random_share, seed=seed
    )
    picks = picks.iloc[walking_order(places[picks.index])]
    chosen = plants.iloc[picks.index].reset_index(drop=True)
    names = [name for name in ("plant_id", "image", "plot", "row", "plant") if name in chosen]
    stops = chosen[names].assign(pick=picks.to_numpy(), health=pd.Series(None, chosen.index, "str"))
    stops.insert(0, "stop", np.arange(1, len(stops) + 1))
    return gpd.GeoDataFrame(stops, geometry=chosen.representative_point())


def choose_plants(
    rows: Floats,
    places: Floats,
    free: Flags,
    model: Model | None,
    count: int,
    random_share: float,
    seed: int,
) -> pd.Series:
    """Why each chosen row is to be visited: at random, as doubtful or as unusual.

    The random ones are drawn first, from all free plants, so that they are a fair sample.
    """
    rng = np.random.default_rng(seed)
    unvisited = np.flatnonzero(free)
    if count > len(unvisited):
        raise PhytoscopeError(
            f"COUNT is {count}, but only {len(unvisited)} measured plants are left to visit. "
            "Lower it."
        )
    drawn = rng.choice(unvisited, round(count * random_share), replace=False)
    rest = np.setdiff1d(unvisited, drawn)
    wanted = count - len(drawn)
    scale = model.pipeline.scaled if model else Scaling.fit(rows)
    scaled = scale(rows)
    interest = _doubt(model, rows[rest]) if model else _oddness(scaled, places)[rest]
    pool = rest[np.argsort(-interest, kind="stable")[: 3 * wanted]]
    picked = pool[_spread(scaled[pool], places[pool], wanted)]
    reasons = ["random"] * len(drawn) + ["doubtful" if model else "unusual"] * wanted
    return pd.Series(reasons, np.hstack([drawn, picked]).astype(int))


def _doubt(model: Model, rows: Floats) -> Floats:
    """How near the best class is to the runner-up."""
    scores = np.sort(model.pipeline.scores(rows), axis=1)
    return np.asarray(scores[:, -2] - scores[:, -1])


def _oddness(scaled: Floats, places: Floats) -> Floats:
    """How far each plant is from the median of the plants around it."""
    ranks = range(2, min(_NEIGHBOURS + 1, len(places)) + 1)  # the nearest is the plant itself
    _, around = KDTree(places).query(places, ranks)
    parts = np.array_split(np.arange(len(scaled)), 1 + len(scaled) // 2000)
    return np.hstack(
        [np.abs(scaled[p] - np.median(scaled[around[p]], axis=1)).mean(axis=1) for p in parts]
    )


def _spread(scaled: Floats, places: Floats, count: int) -> list[int]:
    """From the most interesting on, the plant furthest from those taken, in place and look."""
    if not count:
        return []
    joint = np.hstack(
        [part / max(np.sqrt(part.var(axis=0).sum()), 1e-12) for part in (scaled, places)]
    )
    taken = [0]
    distance = np.full(len(joint), np.inf)
    while len(taken) < count:
        distance = np.minimum(distance, np.square(joint - joint[taken[-1]]).sum(axis=1))
        distance[taken] = -1
        taken.append(int(distance.argmax()))
    return taken


def walking_order(places: Floats) -> list[int]:
    """From the south-west, always on to the nearest plant not yet visited."""
    order = [int(places.sum(axis=1).argmin())]
    left = np.ones(len(places), bool)
    for _ in range(len(places) - 1):
        left[order[-1]] = False
        distances = np.square(places - places[order[-1]]).sum(axis=1)
        order.append(int(np.where(left, distances, np.inf).argmin()))
    return order


def write_gpx(stops: gpd.GeoDataFrame, path: Path) -> None:
    """Write the stops as waypoints. GDAL's GPX layer would take the first column for elevation."""
    root = Element(
        "gpx", version="1.1", creator="Phytoscope", xmlns="http://www.topografix.com/GPX/1/1"
    )
    for _, stop in stops.to_crs("EPSG:4326").iterrows():
        point = SubElement(root, "wpt", lat=f"{stop.geometry.y:.9f}", lon=f"{stop.geometry.x:.9f}")
        facts = stop.drop(["geometry", "stop", "health"]).dropna()
        SubElement(point, "name").text = f"{stop['stop']:03}"
        description = ", ".join(f"{name} {value}" for name, value in facts.items())
        SubElement(point, "desc").text = description
    path.write_text(f'<?xml version="1.0" encoding="UTF-8"?>\n{as_xml(root)}', encoding="utf-8")
