"""From a table with labels to a validated model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ...analysis import progress
from ...analysis.errors import PhytoscopeError, listed
from ...analysis.imagery.reader import Imagery
from ...analysis.plants.health import healthy_class
from ...analysis.plants.measuring import Plan
from ...analysis.plants.miscalibration import calibration_errors
from ...analysis.plants.recipe import TEXTURES, Recipe
from ...analysis.plants.survey import Labelled
from ...analysis.plots.incidence import ErrorCounts
from ...analysis.progress import log
from ...analysis.tables.columns import as_keys, find_column
from . import scores
from .features import choose_features, feature_rows, is_measured
from .folds import Fold, k_folds, outer_folds
from .groups import Grouping, choose_groups, row_identities, with_repeats_joined
from .labels import Classes, find_classes
from .model import Model
from .predictors import Matrix
from .problem import Problem
from .scaling import Familiarity
from .selection import candidates
from .validation import Validated, validate

FEWEST_ROWS, MOST_ROWS, MOST_LEFT_OUT = 8, 100_000, 500


@dataclass(frozen=True)
class Options:
    label_field: str
    ratings: bool = False
    method: str = "auto"
    features: str = ""
    group_field: str = ""
    validation: str = "5-fold"
    healthy: str = ""
    grades: str = ""
    seed: int = 0
    settings: str = ""

    @property
    def fixed(self) -> dict[str, float]:
        """SETTINGS, such as "width=128, depth=3"."""
        pairs = [
            re.fullmatch(r"\s*(\w+)\s*=\s*(\d*\.?\d+(e-?\d+)?)\s*", one)
            for one in re.split("[,;]", self.settings.lower())
            if one.strip()
        ]
        if not all(pair and 0 < float(pair[2]) <= 10_000 for pair in pairs):
            raise PhytoscopeError(
                "SETTINGS must be positive numbers up to 10,000, as in width=128,depth=3."
            )
        return {
            pair[1]: int(pair[2]) if pair[2].isdigit() else float(pair[2]) for pair in pairs if pair
        }


@dataclass(frozen=True)
class Trained:
    model: Model
    validated: Validated
    classes: Classes
    grouping: Grouping
    scheme: str
    leaks: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class _Usable:
    """The rows that have both a label and measurements."""

    table: pd.DataFrame
    rows: Matrix
    target: Matrix
    impartial: Matrix  # not chosen for being doubtful or odd

    @classmethod
    def of(
        cls, given: Labelled, features: list[str], classes: Classes, parameter: str
    ) -> "_Usable":
        target = classes.encode(given.labels)
        labelled = np.flatnonzero(~np.isnan(target))
        rows = feature_rows(given.table.iloc[labelled], features, parameter)
        measured = is_measured(rows)
        if not measured.all():
            log.warning(f"{(~measured).sum()} labelled rows of {parameter} have no measurements.")
        kept = labelled[measured]
        target = target[kept].astype(int if classes.names else float)
        return cls(
            given.table.iloc[kept], rows[measured], target, given.impartial.to_numpy(bool)[kept]
        )


def train(
    given: Labelled, options: Options, test: Labelled | None = None, images: Sequence[Imagery] = ()
) -> Trained:
    """With `images`, the model also learns to bear another flight's errors of calibration."""
    reserved = [
        find_column(given.table, name) or name
        for name in (options.label_field, options.group_field)
    ]
    features = choose_features(given.table, options.features, reserved)
    measured = is_measured(feature_rows(given.table, features))
    classes = (
        Classes([]) if options.ratings else find_classes(given.labels[measured], options.grades)
    )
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
    grouping = choose_groups(usable.table, options.group_field)
    groups = with_repeats_joined(grouping.numbers, usable.rows)
    own = Problem(usable.rows, usable.target, groups, len(classes.names), options.seed)
    training = np.arange(len(own))
    leaks: dict[str, int] = {}
    if test is None:
        problem, impartial = own, usable.impartial
        folds = _folds(own, options.validation, grouping)
    else:
        if recipe and (other := Recipe.of(test.table)):
            recipe.require(other)
        problem, impartial, leaks = _with_test(
            own, usable, _test_rows(test, features, classes), grouping
        )
        folds = [(training, np.arange(len(own), len(problem)))]
    among = candidates(options.method, own.classes, options.fixed)
    if images:
        with progress.part(0, 0.2):
            shifts = _calibration_errors(images, usable.table, features, recipe, options.seed)
        problem = replace(problem, errors=np.pad(shifts, ((0, len(problem) - len(own)), (0, 0))))
    with progress.part(0.2 * bool(images), 1):
        validated = validate(problem, training, folds, among)

    pipeline, truth, said = validated.final.pipeline, validated.truth, validated.said
    held_out_groups = problem.groups[validated.rows]
    scheme = "test table" if test else options.validation
    record = {
        "method": validated.final.chosen.method,
        "settings": validated.final.chosen.settings,
        "rows": len(own),
        "seed": options.seed,
        "validation": scheme,
        "grouped_by": grouping.description,
        "scores": scores.all_scores(truth, said, own.classes, classes.ordered),
        "intervals": scores.intervals(truth, said, held_out_groups, own.classes, classes.ordered),
    }
    errors = None
    if healthy is not None:
        fair, number = impartial[validated.rows], classes.names.index(healthy)
        errors = _error_counts(truth[fair] != number, said[fair] != number)
    familiarity = Familiarity.fit(pipeline.scaling(own.rows), k_folds(own, 5))
    model = Model(pipeline, familiarity, features, classes.names, healthy, recipe, errors, record)
    return Trained(model, validated, classes, grouping, scheme, leaks)


def _calibration_errors(
    images: Sequence[Imagery],
    plants: pd.DataFrame,
    features: list[str],
    recipe: Recipe | None,
    seed: int,
) -> Matrix:
    plan = Plan.replaying(features, recipe) if recipe else None
    if not (recipe and plan and plan.names and "geometry" in plants):
        raise PhytoscopeError(
            "IMAGERY needs INPUT to be a layer from Plant statistics. Leave it empty."
        )
    recipe.require(replace(recipe, units=images[0].units))
    return calibration_errors(list(images), plants, plan, features, seed)


def _folds(problem: Problem, scheme: str, grouping: Grouping) -> list[Fold]:
    count = len(np.unique(problem.groups))
    if count < 2:
        raise PhytoscopeError("The groups repeat one another's rows. Remove the duplicate rows.")
    if scheme == "leave-one-out" and count > MOST_LEFT_OUT:
        raise PhytoscopeError(
            f"Leave-one-out would train {count} times; the most is {MOST_LEFT_OUT}. Use 5-fold."
        )
    log.info(f"Validating on {len(problem)} rows in {count} groups (by {grouping.description}).")
    return outer_folds(problem, scheme)


def _test_rows(test: Labelled, features: list[str], classes: Classes) -> _Usable:
    usable = _Usable.of(test, features, classes, "TEST")
    if len(unknown := test.labels[test.labels.notna() & np.isnan(classes.encode(test.labels))]):
        log.warning(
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
) -> tuple[Problem, Matrix, dict[str, int]]:
    """Training and test rows as one problem, which rows may give error rates, and the leaks."""
    rows = np.vstack([own.rows, test.rows])
    identity = row_identities(rows)
    leaking = {"repeat a training row": np.isin(identity[len(own) :], identity[: len(own)])}
    groups = np.arange(len(test.rows))
    if grouping.column and (column := find_column(test.table, grouping.column)):
        keys = as_keys(test.table[column])
        shared = keys.isin(set(as_keys(usable.table[grouping.column]).dropna()))
        leaking[f"share their {grouping.column} with a training row"] = shared.to_numpy()
        groups = pd.factorize(keys, use_na_sentinel=False)[0]
    leaks = {why: int(flags.sum()) for why, flags in leaking.items() if flags.any()}
    for why, count in leaks.items():
        log.warning(f"{count} of {len(test.rows)} test rows {why}, which can flatter the score.")
    clean = test.impartial & ~np.logical_or.reduce(list(leaking.values()))
    problem = Problem(
        rows,
        np.hstack([own.target, test.target]),
        np.hstack([own.groups, groups]),
        own.classes,
        own.seed,
    )
    return problem, np.hstack([usable.impartial, clean]), leaks


def _error_counts(ill: Matrix, said_ill: Matrix) -> ErrorCounts:
    counts = ill, ill & said_ill, ~ill, ~ill & ~said_ill
    return ErrorCounts(*(int(flags.sum()) for flags in counts))
