"""The one tracker: each plant's state in each flight.

A plant is lost only if its ground was searched and there is evidence that it is gone. A detector
misses some plants in every flight, so not being found is no such evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from ..arrays import Flags, Floats, Integers
from ..flight import Flight
from ..geometry.shapes import Numbers, centres, in_metres, metric, transformed
from ..health.verdicts import Verdicts
from ..imagery.placing import seam_doubles
from ..imagery.reader import Imagery
from ..provenance import state
from .canopy import look_at
from .registration import Registration, register
from .rows import Points


class State(IntEnum):
    """What one flight says of one plant."""

    UNSEEN = 0  # its ground was not searched, or it had not yet been found
    MISSED = 1  # not found, but with no evidence that it is gone
    UNRATED = 2  # found, without a health class
    HEALTHY = 3
    DISEASED = 4
    LOST = 5


@dataclass(frozen=True)
class Observation:
    """One flight's plants. `diseased` is 1, 0 or NaN for each."""

    name: str
    plants: gpd.GeoDataFrame
    diseased: Floats
    rows: Numbers  # each plant's place in the layer that it came from
    images: Sequence[Imagery] = ()  # empty where the imagery is not at hand

    @classmethod
    def of(
        cls, name: str, layer: gpd.GeoDataFrame, verdicts: Verdicts, images: Sequence[Imagery]
    ) -> "Observation":
        """Each of the layer's plants once: no weeds, doubles, or rows without a shape.

        Raises if the layer holds several flights.
        """
        Flight.of(layer)
        if (doubles := seam_doubles(layer)).any():
            state(f"{name}: {doubles.sum()} plants were found in two tiles, and count once.")
        rows = np.flatnonzero(verdicts.is_plant & layer.geometry.notna() & ~doubles)
        plants = layer if len(rows) == len(layer) else layer.iloc[rows].reset_index(drop=True)
        return cls(name, plants, verdicts.diseased.to_numpy()[rows], rows, images)


@dataclass(frozen=True)
class Tracks:
    """Arrays with a row for each plant and a column for each flight."""

    states: Integers
    rows: Numbers  # in each flight's layer, or -1
    places: list[gpd.GeoDataFrame]  # for each flight, a point where each plant stands in it


def track(observations: Sequence[Observation], most_shift: float) -> Tracks:
    """Follow every plant through the flights, which come in order of date.

    The plants of the first flight come first, in its order; then those that each later one adds.
    """
    frame = observations[0].plants
    roster = centres(in_metres(frame, frame))
    rows = [np.arange(len(roster))]
    registrations = []
    for later in observations[1:]:
        registration = register(roster, centres(in_metres(later.plants, frame)), most_shift)
        new = np.setdiff1d(np.arange(len(later.plants)), registration.partner)
        roster = np.vstack([roster, registration.aligned[new]])
        rows.append(np.hstack([registration.partner, new]))
        registrations.append(registration)
    padded = [np.pad(some, (0, len(roster) - len(some)), constant_values=-1) for some in rows]
    found = np.column_stack(padded)
    verdicts = [
        found_states(one.diseased)[some] for one, some in zip(observations, padded, strict=True)
    ]
    states = np.where(found >= 0, np.column_stack(verdicts), State.UNSEEN)
    places = [roster]
    for number, registration in enumerate(registrations, 1):
        known = slice(len(registration.partner))
        _judge_missing(states[known], number, observations[number], registration, frame)
        shift = np.median(registration.expected - roster[known], axis=0)
        places.append(np.vstack([registration.expected, roster[known.stop :] + shift]))
    _settle_losses(states, found)
    for number, registration in enumerate(registrations):
        _forget_false_finds(
            states, number, observations[number], places[number], registration.spacing, frame
        )
    for number, registration in enumerate(registrations, 1):
        _state_outcome(states[:, number], observations[number].name, registration)
    layers = [
        gpd.GeoDataFrame(geometry=transformed(shapely.points(some), ~metric(frame)), crs=frame.crs)
        for some in places
    ]
    return Tracks(states, found, layers)


def found_states(diseased: Floats) -> Integers:
    """The states of found plants, from 1, 0 or NaN for each."""
    return np.select([diseased == 1, diseased == 0], [State.DISEASED, State.HEALTHY], State.UNRATED)


def _judge_missing(
    states: Integers,
    number: int,
    observation: Observation,
    registration: Registration,
    frame: gpd.GeoDataFrame,
) -> None:
    """Fill in the state of each known plant that flight `number` did not find."""
    missing = np.flatnonzero(registration.partner < 0)
    if not len(missing):
        return
    places = registration.expected[missing]
    spacing = registration.spacing
    living = registration.expected[registration.partner >= 0]
    verdicts = np.where(
        np.isin(states[:, :number], (State.HEALTHY, State.DISEASED)), states[:, :number], np.nan
    )
    was_diseased = pd.DataFrame(verdicts).ffill(axis=1).to_numpy()[:, -1] == State.DISEASED
    searched = np.ones(len(missing), bool)
    if (ground := Flight.of(observation.plants).ground(frame)) is not None:
        # A plant at the extent's edge may have had its box's centre outside.
        searched = shapely.contains_xy(
            transformed(ground, metric(frame)).buffer(-spacing / 2), *places.T
        )
    sighting = None
    if observation.images:
        sighting = look_at(places, living, spacing, frame, observation.images)
        searched &= sighting.shown
    else:
        searched &= _enclosed(places, ~was_diseased[missing], living)
    states[missing[searched], number] = State.MISSED
    if sighting and (sighting.bare | sighting.green).any():
        state(f"{observation.name}: a plant is lost where the imagery shows no canopy.")
        gone = missing[searched & sighting.bare]
    else:
        lacking = "cannot tell the crop from the soil" if sighting else "is not at hand (IMAGERY)"
        ground_note = (
            "" if sighting else "the ground that found plants enclose counts as searched, and "
        )
        state(
            f"{observation.name}: its imagery {lacking}, so {ground_note}plants are lost only "
            "where far more are missing than missed detections explain."
        )
        gone = np.flatnonzero(_beyond_chance(states[:, : number + 1], was_diseased))
        gone = gone[~_overgrown(registration.expected[gone], observation, frame, spacing)]
    states[gone, number] = State.LOST


def _enclosed(places: Points, was_healthy: Flags, living: Points) -> Flags:
    """Which places the found plants enclose. A void that took healthy plants too was not flown."""
    tree = KDTree(living)
    reach = 2.5 * float(np.median(tree.query(living, [min(5, len(living))])[0]))
    hull = shapely.multipoints(living).convex_hull.buffer(reach)
    enclosed: Flags = shapely.contains_xy(hull, *places.T)
    void = places[was_healthy & (tree.query(places)[0] > reach)]
    if len(void):
        enclosed &= KDTree(void).query(places)[0] > 1.5 * reach
    return enclosed


def _beyond_chance(states: Integers, was_diseased: Flags) -> Flags:
    """The plants of each kind that is missing over twice as often as missed detections explain.

    Kinds differ in their last verdict, and in how many flights they have been missing from. Healthy
    plants seldom die by the next flight, so those tell how many a flight misses.
    """
    absent = np.isin(states, (State.MISSED, State.LOST))
    gone = np.zeros(len(states), bool)
    by_chance = 1.0
    for last in reversed(range(states.shape[1] - 1)):  # the last flight that found it
        witnesses = (states[:, last] == State.HEALTHY) & (states[:, last + 1] != State.UNSEEN)
        by_chance *= absent[witnesses, last + 1].mean() if witnesses.any() else 1
        was_found = (states[:, last] > State.MISSED) & ~absent[:, last]
        searched_since = (states[:, last + 1 :] != State.UNSEEN).all(axis=1)
        for kind in (was_diseased, ~was_diseased):
            at_risk = was_found & searched_since & kind
            missing = at_risk & absent[:, last + 1 :].all(axis=1)
            expected = by_chance * at_risk.sum()
            if missing.sum() > 2 * expected + 3 * np.sqrt(expected):
                gone |= missing
    return gone


def _overgrown(
    places: Points, observation: Observation, frame: gpd.GeoDataFrame, spacing: float
) -> Flags:
    """Two plants that have grown together are found as one; neither of them has died."""
    shapes = in_metres(observation.plants, frame)
    place, plant = shapely.STRtree(shapes).query(shapely.points(places), "intersects")
    is_deep = shapely.intersects_xy(
        shapely.buffer(shapes[plant], -0.15 * spacing), *places[place].T
    )
    return np.isin(np.arange(len(places)), place[is_deep])


def _settle_losses(states: Integers, found: Numbers) -> None:
    """A plant that is found again was not lost, and one that is lost stays so."""
    found_since = np.logical_or.accumulate(found[:, ::-1] >= 0, axis=1)[:, ::-1]
    states[(states == State.LOST) & found_since] = State.MISSED
    was_lost = np.logical_or.accumulate(states == State.LOST, axis=1)
    states[was_lost & (states == State.MISSED)] = State.LOST


def _forget_false_finds(
    states: Integers,
    number: int,
    observation: Observation,
    places: Points,
    spacing: float,
    frame: gpd.GeoDataFrame,
) -> None:
    """What flight `number` found on bare soil, and did not call diseased, was no plant to lose."""
    later = states[:, number + 1 :]
    was_sound = np.isin(states[:, number], (State.HEALTHY, State.UNRATED))
    doubtful = np.flatnonzero(was_sound & (later == State.LOST).any(axis=1))
    if observation.images and len(doubtful):
        living = places[np.isin(states[:, number], (State.HEALTHY, State.UNRATED, State.DISEASED))]
        sighting = look_at(places[doubtful], living, spacing, frame, observation.images)
        false = doubtful[sighting.empty]
        later[false] = np.where(later[false] == State.LOST, State.MISSED, later[false])


def _state_outcome(states: Integers, name: str, registration: Registration) -> None:
    known = np.bincount(states[: len(registration.partner)], minlength=len(State))
    paired = np.count_nonzero(registration.partner >= 0)
    state(
        f"{name} lies {registration.shift:.2f} m from the first flight. Of the earlier plants, "
        f"{paired} were found again, {known[State.LOST]} are lost, {known[State.MISSED]} were "
        f"missed, and {known[State.UNSEEN]} stand on ground that was not searched. "
        f"{len(registration.aligned) - paired} plants are new."
    )


def counts_by_plot(states: Integers, plot_of: Numbers, plots: int) -> pd.DataFrame:
    """For each plot, how many of its plants are in each state. Plot -1 is no plot."""
    counts = np.zeros((plots, len(State)), int)
    np.add.at(counts, (plot_of[plot_of >= 0], states[plot_of >= 0]), 1)
    return pd.DataFrame(counts, columns=list(State))


def incidence_of_living(counts: pd.DataFrame) -> Floats:
    """Each plot's diseased share of its rated plants, or NaN if it has none."""
    rated = counts[State.DISEASED] + counts[State.HEALTHY]
    return np.asarray(counts[State.DISEASED] / rated)


def with_lost(share_of_living: Floats, counts: pd.DataFrame) -> Floats:
    """Each plot's incidence, from that among its living plants. Lost plants are diseased.

    Plants that were missed or have no class count as their rated neighbours do. Leaving them out
    would give the lost ones, which are all known, too much weight.
    """
    lost = counts[State.LOST].to_numpy()
    standing = counts.drop(columns=[State.LOST, State.UNSEEN]).sum(axis=1).to_numpy()
    living = np.where(standing > 0, share_of_living * standing, 0)
    return np.asarray((living + lost) / np.where(standing + lost, standing + lost, np.nan))
