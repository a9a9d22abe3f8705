"""From a table with labels to a validated model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...analysis import progress
from ...analysis.health.survey import Labelled
from ...analysis.health.verdicts import NO_PLANT
from ...analysis.imagery.reader import Imagery
from ...analysis.plots.incidence import ErrorCounts
from ...analysis.tables.columns import as_key
from .estimators.predictors import Matrix
from .estimators.preprocessing import Preprocessing
from .estimators.scaling import Familiarity
from .model import Model
from .task import Options, Task, prepare
from .validation import scores
from .validation.folds import k_folds
from .validation.nested import Validated, validate
from .validation.selection import Candidate, fitting_quietly


@dataclass(frozen=True)
class Trained:
    model: Model
    validated: Validated
    task: Task


def train(
    given: Labelled, options: Options, test: Labelled | None = None, images: Sequence[Imagery] = ()
) -> Trained:
    with progress.part(0, 0.2 * bool(images)):
        task = prepare(given, options, test, images)
    among = task.candidates()
    with progress.part(0.2 * bool(images), 1):
        return fit(task, lambda _: among)


def fit(task: Task, among: Callable[[Matrix], list[Candidate]]) -> Trained:
    """`among` gives a fold's candidates, from the numbers of its training rows."""
    validated = validate(task.problem, task.training, task.folds, among)
    own = task.problem.take(task.training)
    classes = task.classes
    pipeline = validated.final.pipeline
    truth = validated.truth
    said = validated.said
    held_out_groups = task.problem.groups[validated.rows]
    record = {
        "method": validated.final.chosen.method,
        "settings": validated.final.chosen.settings,
        "rows": len(own),
        "seed": task.options.seed,
        "validation": task.scheme,
        "grouped_by": task.grouping.description,
        "scores": scores.all_scores(truth, said, own.classes, classes.ordered),
        "intervals": scores.intervals(truth, said, held_out_groups, own.classes, classes.ordered),
    }
    errors = None
    if task.healthy is not None:
        number = classes.names.index(task.healthy)
        is_plant = np.array([as_key(name) not in NO_PLANT for name in classes.names])
        fair = task.impartial[validated.rows] & is_plant[truth] & is_plant[said]
        errors = _error_counts(truth[fair] != number, said[fair] != number)
    with fitting_quietly():
        familiarity = Familiarity.fit(pipeline.scaled(own.rows), k_folds(own, 5))
    features = task.features
    steps = pipeline.preprocessing
    if steps.kept and steps.steps == "none":  # the other bands need not even be measured
        features = [features[number] for number in steps.kept]
        pipeline = replace(pipeline, preprocessing=Preprocessing())
    model = Model(
        pipeline=pipeline,
        familiarity=familiarity,
        features=features,
        classes=classes.names,
        healthy=task.healthy,
        recipe=task.recipe,
        errors=errors,
        training=record,
        flight=task.flight,
    )
    return Trained(model, validated, task)


def _error_counts(ill: Matrix, said_ill: Matrix) -> ErrorCounts:
    counts = ill, ill & said_ill, ~ill, ~ill & ~said_ill
    return ErrorCounts(*(int(flags.sum()) for flags in counts))
