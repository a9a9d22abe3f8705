"""Rows, plant numbers and gaps, from where plants stand. Lengths are metres."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..arrays import Flags, Floats

_ROWS_THAT_SHOW_AN_ALLEY = 5  # in fewer, deaths could make such a band
CORNERS = {
    "south-west": (-1, -1),
    "south-east": (1, -1),
    "north-west": (-1, 1),
    "north-east": (1, 1),
}
Points = NDArray[np.float64]


@dataclass(frozen=True)
class Pattern:
    """Straight rows. `axes` holds unit vectors along and across them, away from the first plant."""

    angle: float
    spacing: float
    row_spacing: float
    axes: NDArray[np.float64]


def find_pattern(
    points: Points,
    corner: str = "south-west",
    angle: float | None = None,
    spacing: float | None = None,
) -> Pattern | None:
    """The rows' direction and spacings, from plants' x and y. `corner` has the first plant.

    `angle` is in degrees anticlockwise from east. None for fewer than 8 plants, or if they do not
    stand in rows and no `angle` says that they do.
    """
    if len(points) < 8:
        return None
    some = points[:: 1 + len(points) // 5000]
    _, nearest = KDTree(points).query(some, min(13, len(points)))
    steps = points[nearest[:, 1:]] - some[:, None]
    offsets = steps[..., 0] + 1j * steps[..., 1]
    if angle is None:
        # Rows show in the directions to nearest neighbours; on a square grid, only modulo 90°.
        directions = np.angle(offsets[:, 0])
        twofold = np.exp(2j * directions).mean()
        fourfold = np.exp(4j * directions).mean()
        if max(abs(twofold), abs(fourfold)) < 0.45:
            return None
        direction = np.angle(twofold) / 2 if abs(twofold) > 0.3 else np.angle(fourfold) / 4
        angle = math.degrees(direction)
    local = offsets * np.exp(-1j * math.radians(angle))
    along = np.abs(local.real)
    across = np.abs(local.imag)
    in_row = across < 0.4 * np.median(np.abs(offsets[:, 0]))
    to_next = np.concatenate(
        [np.where(in_row & (side * local.real > 0), along, np.inf).min(axis=1) for side in (-1, 1)]
    )
    if not np.isfinite(to_next).any():
        return None
    spacing = spacing or _typical(to_next[np.isfinite(to_next)])
    beside = across[~in_row & (along < spacing)]
    row_spacing = _typical(beside) if len(beside) > len(some) / 2 else 3 * spacing
    angle = _sharpest(points, angle, spacing)
    turn = math.radians(angle)
    axes = np.array([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]])
    axes *= np.where(axes @ CORNERS[corner] > 0, -1, 1)[:, None]
    return Pattern((angle + 90) % 180 - 90, spacing, row_spacing, axes)


def _typical(distances: Floats) -> float:
    """The mean of the single steps, leaving out those that span a gap."""
    rough = np.percentile(distances, 35)
    return float(distances[(distances >= 0.6 * rough) & (distances <= 1.45 * rough)].mean())


def _sharpest(points: Points, angle: float, spacing: float) -> float:
    """The angle near this one at which the plants pile up most, seen along the rows."""
    places = (points - points.mean(axis=0)) @ [1, 1j]
    places = places[np.argsort(np.abs(places))[:5000]]

    def sharpness(trial: float) -> float:
        across = (places * np.exp(-1j * math.radians(trial))).imag
        counts = np.bincount(((across - across.min()) / spacing * 12).astype(int))
        return float(np.square(np.convolve(counts, [1, 2, 3, 2, 1])).sum())

    return float(max(angle + np.linspace(-2, 2, 161), key=sharpness))


def number_rows(
    points: Points, pattern: Pattern, even_ends: bool, serpentine: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One plot's `row` and `plant` numbers (empty between rows), and its gaps with `x` and `y`.

    A gap takes a number, as in a field book. With `even_ends`, rows are taken to start and end
    level with one another, so that a missing first plant is a gap too.
    """
    along, across = (points @ pattern.axes.T).T
    lines = _row_lines(across, pattern, even_ends)
    row = np.abs(across[:, None] - lines).argmin(axis=1)
    row[np.abs(across - lines[row]) > 0.35 * pattern.row_spacing] = -1
    on_lines = (np.flatnonzero(row == line) for line in range(len(lines)))
    members = [rows[np.argsort(along[rows])] for rows in on_lines if len(rows)]
    numbers = np.full((len(points), 2), np.nan)
    gaps = []
    # Rows only lose plants, so their ends are the outermost ones, less one that may be a weed.
    firsts, lasts = np.sort([along[rows[[0, -1]]] for rows in members], axis=0).T
    stray = 1 if len(members) > 2 else 0
    start = _level(firsts, stray, pattern.spacing)
    end = _level(lasts, -1 - stray, pattern.spacing)
    for number, rows in enumerate(members, 1):
        first, last = (start, end) if even_ends else along[rows[[0, -1]]]
        # Imaginary plants just past each end make the ends gaps like any other.
        places = np.hstack([first - pattern.spacing, along[rows], last + pattern.spacing])
        steps = np.maximum(np.round(np.diff(places) / pattern.spacing), 1)
        counted = np.hstack([0, np.cumsum(steps)])
        if serpentine and number % 2 == 0:
            rows = rows[::-1]
            places = places[::-1]
            counted = counted[-1] - counted[::-1]
        numbers[rows] = np.column_stack([np.full(len(rows), number), counted[1:-1]])
        for plant in np.setdiff1d(np.arange(1, counted[-1]), counted):
            place = np.interp(plant, counted, places), np.median(across[rows])
            gaps.append((number, int(plant), *(place @ pattern.axes)))
    table = pd.DataFrame(gaps, columns=["row", "plant", "x", "y"])
    empty = table[["x", "y"]].to_numpy(float) @ pattern.axes.T
    # Where a row bends or steps aside, its plants stand beside the places that look empty.
    reach = 0.5 * pattern.spacing, 0.7 * pattern.row_spacing
    is_gap = KDTree(np.column_stack([along, across]) / reach).query(empty / reach, p=np.inf)[0] > 1
    if even_ends and len(members) >= _ROWS_THAT_SHOW_AN_ALLEY:
        is_gap &= ~_in_alley(empty[:, 0], along[row >= 0], pattern.spacing)
    return pd.DataFrame(numbers, columns=["row", "plant"]), table[is_gap]


def _in_alley(gaps: Floats, plants: Floats, spacing: float) -> Flags:
    """Which gaps lie in a narrow band that crosses every row. Places are along the rows."""
    edges = np.hstack([-np.inf, np.sort(plants), np.inf])
    after = np.searchsorted(edges, gaps)
    width = edges[after] - edges[after - 1]
    return np.asarray((width > 1.5 * spacing) & (width < 6 * spacing))


def _level(ends: Points, outermost: int, spacing: float) -> float:
    """Where the rows end that are level with one of them."""
    return float(np.median(ends[np.abs(ends - ends[outermost]) < spacing / 2]))


def _row_lines(across: Floats, pattern: Pattern, bounded: bool) -> Floats:
    """Where the rows lie: the peaks in the density of the plants' places across them."""
    step = pattern.row_spacing / 20
    origin = across.min() - 10 * step
    counts = np.bincount(((across - origin) / step).astype(int))
    density = np.convolve(np.pad(counts, (0, 10)), np.hanning(11), "same")
    # The highest peaks first, each ruling out its neighbours. Importing scipy.signal takes longer.
    is_top = (density[1:-1] > density[:-2]) & (density[1:-1] >= density[2:])
    tops = np.flatnonzero(is_top) + 1
    peaks: list[int] = []
    for top in tops[np.argsort(density[tops], kind="stable")[::-1]]:
        away = min((abs(top - other) for other in peaks), default=20)
        # Three plants just where a row should lie are one; fewer may be weeds in a tramline.
        in_place = bounded and abs(away - 20) <= 2 and density[top] > 2
        if away >= 13 and (density[top] >= 0.2 * density.max() or in_place):
            peaks.append(top)
    return np.asarray(origin + (np.sort(peaks) + 0.5) * step)
