"""From a table with labels to what is to be learned, and the folds that will test it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...analysis.arrays import Flags, Floats, Integers
from ...analysis.errors import PhytoscopeError, listed
from ...analysis.flight import imagery_in
from ...analysis.health.survey import Labelled
from ...analysis.health.verdicts import healthy_class
from ...analysis.imagery.reader import Imagery
from ...analysis.provenance import state, warn
from ...analysis.spectra.columns import are_moments, is_spectrum, ranges_in, wavelengths_of, within
from ...analysis.tables.columns import as_keys, find_column
from ...analysis.zonal.measuring import Plan
from ...analysis.zonal.miscalibration import calibration_errors
from ...analysis.zonal.recipe import TEXTURES, Recipe
from .estimators.methods import FOR_SPECTRA, METHODS, usable_methods
from .estimators.predictors import Matrix
from .estimators.preprocessing import COMPARED, Preprocessing
from .estimators.problem import Problem
from .features import choose_features, feature_rows, is_measured
from .labels import Classes, find_classes
from .validation.folds import Fold, outer_folds
from .validation.groups import (
    Grouping,
    choose_groups,
    name_column,
    row_identities,
    with_repeats_joined,
)
from .validation.selection import Candidate, candidates

FEWEST_ROWS = 8
MOST_ROWS = 100_000
MOST_LEFT_OUT = 500


@dataclass(frozen=True)
class Options:
    """The training parameters, as the user gives them."""

    label_field: str
    full_scale: float | None = None  # of ratings; None for classes
    method: str = "auto"
    features: str = ""
    group_field: str = ""
    validation: str = "5-fold"
    healthy: str = ""
    grades: str = ""
    seed: int = 0
    settings: str = ""
    preprocessing: str = "auto"
    wavelengths: str = ""
    window: int = 13
    order: int = 2

    @property
    def fixed(self) -> dict[str, float]:
        """SETTINGS, such as "width=128, depth=3"."""
        pairs = [
            re.fullmatch(r"\s*(?P<name>\w+)\s*=\s*(?P<number>\d*\.?\d+(e-?\d+)?)\s*", one)
            for one in re.split("[,;]", self.settings.lower())
            if one.strip()
        ]
        if not all(pair and 0 < float(pair["number"]) <= 10_000 for pair in pairs):
            raise PhytoscopeError(
                "SETTINGS must be positive numbers up to 10,000, as in width=128,depth=3."
            )
        texts = {pair["name"]: pair["number"] for pair in pairs if pair}
        return {name: int(text) if text.isdigit() else float(text) for name, text in texts.items()}


@dataclass(frozen=True)
class Task:
    """What is to be learned from a table, and the folds that will test it."""

    options: Options
    features: list[str]
    classes: Classes
    healthy: str | None
    recipe: Recipe | None
    grouping: Grouping
    problem: Problem  # training rows, then any separate test rows
    training: Integers
    folds: list[Fold]
    scheme: str
    names: Matrix  # of the problem's rows, for people
    impartial: Flags
    leaks: dict[str, Flags]  # for each kind of leak, which test rows have it
    flight: str  # the identity of the imagery that the held-out rows were measured on

    @property
    def of_leaves(self) -> bool:
        """Whether each row is a whole leaf's or plant's spectrum, or its moments."""
        of_pixels = self.recipe is not None and self.recipe.outline == "pixels"
        return not of_pixels and (is_spectrum(self.features) or are_moments(self.features))

    def preprocessing(self, steps: str) -> Preprocessing:
        """These steps, such as "snv+smooth", for the task's bands. Unsuitable ones are an error."""
        wavelengths = wavelengths_of(self.features) if steps != "none" else ()
        chosen = Preprocessing(steps, wavelengths, self.options.window, self.options.order)
        chosen.check()
        return chosen

    def candidates(self, automatic: Sequence[str] = ()) -> list[Candidate]:
        """What the options leave open. `automatic` replaces the methods that auto compares."""
        options = self.options
        moments = are_moments(self.features)
        if options.method == "npls" and not moments:
            raise PhytoscopeError(
                "npls needs five moments of each band. Run Extract spectra with MODE=moments."
            )
        methods = [n for n, m in METHODS.items() if m.automatic and (self.classes.names or m.rates)]
        steps = ["none" if options.preprocessing == "auto" else options.preprocessing]
        if options.method != "auto":
            methods = [options.method]
        elif self.of_leaves and self.classes.names:
            methods = list(automatic or FOR_SPECTRA)
            if moments:
                methods.append("npls")
            if options.preprocessing == "auto" and not moments:
                steps = list(COMPARED)
        usable = usable_methods(methods)
        return candidates(usable, options.fixed, [self.preprocessing(one) for one in steps])


@dataclass(frozen=True)
class _Usable:
    """The rows that have both a label and measurements."""

    table: pd.DataFrame
    rows: Floats
    target: Matrix
    impartial: Flags  # not chosen for being doubtful or odd

    @property
    def names(self) -> Matrix:
        """Each row's number in its table, and its name if it has one."""
        column = name_column(self.table)
        names = ": " + self.table[column].fillna("").astype(str) if column else ""
        return np.asarray((self.table.index + 1).astype(str) + names, object)

    @classmethod
    def of(
        cls, given: Labelled, features: list[str], classes: Classes, parameter: str
    ) -> "_Usable":
        """Those of `given`. A warning about unmeasured rows calls the table `parameter`."""
        target = classes.encode(given.labels)
        labelled = np.flatnonzero(~np.isnan(target))
        rows = feature_rows(given.table.iloc[labelled], features, parameter)
        measured = is_measured(rows)
        if not measured.all():
            warn(f"{(~measured).sum()} labelled rows of {parameter} have no measurements.")
        kept = labelled[measured]
        target = target[kept].astype(int if classes.names else float)
        impartial = given.impartial.to_numpy(bool)[kept]
        return cls(given.table.iloc[kept], rows[measured], target, impartial)


def prepare(
    given: Labelled, options: Options, test: Labelled | None = None, images: Sequence[Imagery] = ()
) -> Task:
    """Choose the features, classes, groups and folds. A `test` table makes the only fold.

    With `images`, the model also learns to bear another flight's errors of calibration.
    """
    reserved = [
        find_column(given.table, name) or name
        for name in (options.label_field, options.group_field)
    ]
    features = choose_features(given.table, options.features, reserved)
    if options.wavelengths:
        features = within(features, ranges_in(options.wavelengths, "WAVELENGTHS"), "WAVELENGTHS")
    measured = is_measured(feature_rows(given.table, features))
    if options.full_scale:
        classes = Classes([], full_scale=options.full_scale)
    else:
        classes = find_classes(given.labels[measured], options.grades)
    healthy = healthy_class(classes.names, options.healthy)
    recipe = Recipe.of(given.table)
    if recipe and not any(name.endswith(TEXTURES) for name in features):
        recipe = replace(recipe, texture="none")
    usable = _Usable.of(given, features, classes, "INPUT")
    if not FEWEST_ROWS <= len(usable.rows) <= MOST_ROWS or not np.ptp(usable.target):
        raise PhytoscopeError(
            f"Training needs {FEWEST_ROWS} to {MOST_ROWS:,} labelled rows whose labels differ, but "
            f"there are {len(usable.rows):,}. Check LABEL_FIELD, and label more or select fewer."
        )
    grouping = choose_groups(
        usable.table, options.group_field, usable.rows, usable.target, features
    )
    groups = with_repeats_joined(grouping.numbers, usable.rows)
    own = Problem(usable.rows, usable.target, groups, classes=len(classes.names), seed=options.seed)
    training = np.arange(len(own))
    names = usable.names
    leaks: dict[str, Flags] = {}
    if test is None:
        problem = own
        impartial = usable.impartial
        folds = _folds(own, options.validation, grouping)
    else:
        if recipe and (other := Recipe.of(test.table)):
            recipe.require(other)
        unseen = _test_rows(test, features, classes)
        problem, impartial, leaks = _with_test(own, usable, unseen, grouping)
        names = np.hstack([names, unseen.names])
        folds = [Fold(training, np.arange(len(own), len(problem)))]
    if images:
        shifts = _calibration_errors(images, usable.table, features, recipe, options.seed)
        problem = replace(problem, errors=np.pad(shifts, ((0, len(problem) - len(own)), (0, 0))))
    scheme = "test table" if test else options.validation
    state(f"The labels are from {options.label_field}, and the features are {listed(features, 6)}.")
    return Task(
        options=options,
        features=features,
        classes=classes,
        healthy=healthy,
        recipe=recipe,
        grouping=grouping,
        problem=problem,
        training=training,
        folds=folds,
        scheme=scheme,
        names=names,
        impartial=impartial,
        leaks=leaks,
        flight=imagery_in((test or given).table),
    )


def _calibration_errors(
    images: Sequence[Imagery],
    plants: pd.DataFrame,
    features: list[str],
    recipe: Recipe | None,
    seed: int,
) -> Floats:
    plan = Plan.replaying(features, recipe) if recipe else None
    if not (recipe and plan and plan.names and "geometry" in plants):
        raise PhytoscopeError(
            "IMAGERY needs INPUT to be a layer from Plant statistics. Leave it empty."
        )
    recipe.require_units(images[0].units)
    return calibration_errors(list(images), plants, plan, features, seed)


def _folds(problem: Problem, scheme: str, grouping: Grouping) -> list[Fold]:
    count = len(np.unique(problem.groups))
    if count < 2:
        raise PhytoscopeError("The groups repeat one another's rows. Remove the duplicate rows.")
    if scheme == "leave-one-out" and count > MOST_LEFT_OUT:
        raise PhytoscopeError(
            f"Leave-one-out would train {count} times; the most is {MOST_LEFT_OUT}. Use 5-fold."
        )
    state(f"Validating on {len(problem)} rows in {count} groups (by {grouping.description}).")
    return outer_folds(problem, scheme)


def _test_rows(test: Labelled, features: list[str], classes: Classes) -> _Usable:
    usable = _Usable.of(test, features, classes, "TEST")
    unknown = test.labels[test.labels.notna() & np.isnan(classes.encode(test.labels))]
    if len(unknown):
        warn(
            f"{len(unknown)} rows of TEST have classes not seen in training: "
            f"{listed(unknown.unique())}."
        )
    if not len(usable.rows):
        raise PhytoscopeError(
            "No row of TEST has measurements and a known label. Check LABEL_FIELD."
        )
    return usable


def _with_test(
    own: Problem, usable: _Usable, test: _Usable, grouping: Grouping
) -> tuple[Problem, Flags, dict[str, Flags]]:
    """Training and test rows as one problem, which rows may give error rates, and the leaks."""
    rows = np.vstack([own.rows, test.rows])
    identity = row_identities(rows)
    leaking = {"repeat a training row": np.isin(identity[len(own) :], identity[: len(own)])}
    groups = np.arange(len(test.rows))
    ours = grouping.column or name_column(usable.table)
    if ours and (column := find_column(test.table, ours)):
        keys = as_keys(test.table[column])
        shared = keys.isin(set(as_keys(usable.table[ours]).dropna()))
        leaking[f"share their {ours} with a training row"] = shared.to_numpy()
        groups = pd.factorize(keys, use_na_sentinel=False)[0]
    leaks = {why: flags for why, flags in leaking.items() if flags.any()}
    for why, flags in leaks.items():
        warn(f"{flags.sum()} of {len(test.rows)} test rows {why}, which can flatter the score.")
    clean = test.impartial & ~np.logical_or.reduce(list(leaking.values()))
    target = np.hstack([own.target, test.target])
    problem = replace(own, rows=rows, target=target, groups=np.hstack([own.groups, groups]))
    return problem, np.hstack([usable.impartial, clean]), leaks
