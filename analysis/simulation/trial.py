"""The simulated trial's truth: plots, plants, weeds and an epidemic. Lengths are metres."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from rasterio.transform import Affine
from scipy import ndimage

from ..arrays import Floats, Integers
from ..geometry.shapes import Shapes, transformed

CRS = "EPSG:32631"
ORIGIN = (500_000.0, 5_700_000.0)
ROWS = 9
PER_ROW = 17
ROW_SPACING = 0.9
PLANT_SPACING = 0.5
PLOT_PITCH = (9.7, 9.2)
# Days by which each treatment holds the disease back.
TREATMENTS = {
    "untreated": 0,
    "copper": 3,
    "biological": 2,
    "contact": 6,
    "systemic": 9,
    "mixture": 12,
}
LOBES = np.arange(2, 9)
DEAD = 0.97


@dataclass(frozen=True)
class Trial:
    """What is true of a simulated field. `angle` is its rows', in degrees anticlockwise."""

    angle: float
    boundary: shapely.Polygon
    plots: pd.DataFrame  # plot, block, treatment, geometry
    plants: pd.DataFrame  # plot, row, plant, x, y, radius, severity, ...
    lobes: NDArray[np.complex128]  # the Fourier terms of each plant's outline
    gaps: pd.DataFrame


def radius_factor(lobes: NDArray[np.complex128], directions: Floats) -> Floats:
    """How far outlines reach in each direction, relative to their radii."""
    return np.asarray(1 + (lobes @ np.exp(1j * np.outer(LOBES, directions))).real)


def outlines(trial: Trial, rows: Integers) -> Shapes:
    """A polygon around each of these rows of `trial.plants`, in map coordinates."""
    directions = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    plants = trial.plants.iloc[rows]
    reach = radius_factor(trial.lobes[rows], directions) * plants[["radius"]].to_numpy()
    edge = (plants["x"] + 1j * plants["y"]).to_numpy()[:, None] + reach * np.exp(1j * directions)
    return np.asarray(shapely.polygons(np.stack([edge.real, edge.imag], axis=-1)))


def lay_out(seed: int, hectares: float, day: float) -> Trial:
    """A trial of about `hectares`, in whole plots, with its epidemic as it is on `day`.

    The same seed gives the same plants on every day; only the disease moves on.
    """
    rng = np.random.default_rng(seed)
    wanted = max(1, round(hectares * 10_000 / math.prod(PLOT_PITCH)))
    across = round(math.sqrt(wanted))
    along = round(wanted / across)
    angle = float(rng.uniform(8, 35) * rng.choice([-1, 1]))
    to_map = Affine.translation(*ORIGIN) * Affine.rotation(angle)
    corners = np.array([(i, j) for j in range(across) for i in range(along)]) * PLOT_PITCH
    plots = _plots(corners, to_map, rng)

    plot, row, place = np.indices((len(plots), ROWS, PER_ROW)).reshape(3, -1)
    u = corners[plot, 0] + (place + 0.5) * PLANT_SPACING + rng.normal(0, 0.04, len(plot))
    v = corners[plot, 1] + (row + 0.5) * ROW_SPACING + rng.normal(0, 0.035, len(plot))
    x, y = to_map * (u, v)
    vigour = 0.7 * _smooth(u, v, 6, rng) + 0.7 * rng.normal(size=len(u))
    delay = plots["treatment"].map(TREATMENTS).to_numpy()[plot]
    onset = 58 + delay + 9 * _smooth(u, v, 2.2, rng) + rng.normal(0, 3, len(u))
    ill = day > onset
    severity = np.where(ill, 1 / (1 + 5 * np.exp(-0.13 * (day - onset))), 0.0)
    radius = np.clip(0.27 * np.exp(0.14 * vigour), 0.15, 0.4) * (1 - 0.2 * severity)
    # Nitrogen varies too, and pale is not the same as diseased.
    greenness = 0.55 + 0.2 * _smooth(u, v, 5, rng) + rng.normal(0, 0.13, len(u))
    plants = pd.DataFrame(
        {
            "plot": plot + 1,
            "row": row + 1,
            "plant": place + 1,
            "x": x,
            "y": y,
            "radius": radius,
            "severity": severity,
            "health": np.where(ill, "diseased", "healthy"),
            "leaf_area": np.clip(3.6 + 0.5 * vigour, 2, 5) * (1 - 0.45 * severity),
            "greenness": np.clip(greenness, 0, 1),
        }
    )
    phases = np.exp(2j * np.pi * rng.random((len(u), len(LOBES))))
    lobes = rng.rayleigh(0.12 / LOBES, phases.shape) * phases
    emerged = rng.random(len(u)) > 0.05
    field = shapely.box(-1, -1, along * PLOT_PITCH[0], across * PLOT_PITCH[1])
    return Trial(
        angle=angle,
        boundary=transformed(field, to_map),
        plots=plots,
        plants=plants[emerged].reset_index(drop=True),
        lobes=lobes[emerged],
        gaps=plants.loc[~emerged, ["plot", "row", "plant", "x", "y"]],
    )


def _plots(corners: Floats, to_map: Affine, rng: np.random.Generator) -> pd.DataFrame:
    """Randomised complete blocks."""
    number = np.arange(len(corners))
    block = number // len(TREATMENTS)
    treatment = np.concatenate([rng.permutation(list(TREATMENTS)) for _ in np.unique(block)])
    far = corners + [PER_ROW * PLANT_SPACING, ROWS * ROW_SPACING]
    shapes = transformed(shapely.box(*corners.T, *far.T), to_map)
    columns = {"plot": number + 1, "block": block + 1, "treatment": treatment[number]}
    return pd.DataFrame(columns | {"geometry": shapes})


def _smooth(u: Floats, v: Floats, reach: float, rng: np.random.Generator) -> Floats:
    """A random surface of unit variance that changes over about `reach`."""
    shape = int(u.max() / reach) + 4, int(v.max() / reach) + 4
    surface = ndimage.map_coordinates(rng.normal(size=shape), [u / reach + 1, v / reach + 1])
    return np.asarray(surface / 0.87)
