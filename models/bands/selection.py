"""Band selection, repeated inside every validation fold so that its score is honest."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...analysis import progress
from ...analysis.arrays import Integers
from ...analysis.blocks import map_blocks
from ...analysis.errors import PhytoscopeError
from ...analysis.packages import why_unusable
from ...analysis.progress import log
from ...analysis.spectra.columns import band_columns
from ..classifier.estimators.problem import Problem
from ..classifier.task import Task
from ..classifier.training import Trained, fit
from ..classifier.validation.folds import Fold, inner_folds
from ..classifier.validation.nested import with_final
from ..classifier.validation.selection import Candidate, fitting_quietly, scaled_problem
from .genetic import Evolution
from .scorers import Discriminant, boosting
from .vote import forward_order, voted_bands

STUDY_METHODS = ("logistic", "svm", "xgboost", "forest", "cubist")
_CURVE_BANDS = 30


@dataclass(frozen=True)
class Choice:
    """The bands that one fold's training rows chose."""

    voted: Integers
    genetic: Integers
    order: Integers  # the voted bands, as forward selection adds them
    curve: tuple[float, ...] = ()  # held-out accuracy with the first of those, the first two...


@dataclass(frozen=True)
class Selected:
    """The bands that each fold chose, and the models that were trained on them."""

    task: Task
    choices: list[Choice]  # for each fold, ending in that of all the training rows
    trained: dict[str, Trained]  # on all, the voted and the genetic bands

    @property
    def bands(self) -> list[str]:
        """The names of the bands that the search chose on all the training rows."""
        return [self.task.features[number] for number in self.choices[-1].genetic]

    @property
    def table(self) -> pd.DataFrame:
        """For each band: whether it was chosen at last, and by what share of the searches."""
        numbers = np.arange(len(self.task.features))
        voted = np.array([np.isin(numbers, choice.voted) for choice in self.choices])
        genetic = np.array([np.isin(numbers, choice.genetic) for choice in self.choices])
        return pd.DataFrame(
            {
                "band": self.task.features,
                "voted": voted[-1].astype(int),
                "chosen": genetic[-1].astype(int),
                "voted_share": voted.mean(axis=0).round(3),
                "chosen_share": genetic.mean(axis=0).round(3),
            }
        )


def choose(scaled: Problem, count: int, evolution: Evolution, as_studied: bool) -> Choice:
    """Vote for `count` bands of the standardised rows, then search among those."""
    voted = voted_bands(scaled, count, as_studied)
    few = scaled.of_columns(voted)
    make_scorer = boosting if as_studied else Discriminant
    scorer = make_scorer(few, inner_folds(few, 3))
    order = forward_order(few, len(voted))
    fittest, _ = evolution.search(scorer, order, scaled.seed)
    return Choice(voted, voted[fittest], voted[order])


def select_bands(task: Task, count: int, evolution: Evolution, as_studied: bool) -> Selected:
    """Choose bands within each fold, and train on all, the voted and the genetic bands.

    `count` bands survive the vote. `as_studied` takes the grapevine study's voters and scorer.
    """
    if band_columns(task.features) != task.features or len(task.features) < 2:
        raise PhytoscopeError(
            "INPUT is not a table of spectra, with columns named by wavelength. Make one with "
            "Import spectra or Extract spectra."
        )
    if fault := why_unusable("xgboost"):
        if as_studied:
            raise PhytoscopeError(f"PRESET=study needs XGBoost; quick does not. {fault}")
        log.warning(f"Going on without XGBoost's vote. {fault}")
    among = task.candidates(STUDY_METHODS if as_studied else ())
    steps = task.preprocessing(task.options.preprocessing)
    folds = with_final(task.folds, task.training)

    def search(fold: Fold) -> Choice:
        scaling, seen = scaled_problem(task.problem.take(fold.training), steps)
        choice = choose(seen, count, evolution, as_studied)
        if not len(fold.test):
            return choice
        order = choice.order[:_CURVE_BANDS]
        everything = replace(task.problem, rows=scaling(steps(task.problem.rows))[:, order])
        scorer = Discriminant(everything, [fold])
        curve = tuple(scorer(np.arange(n + 1)) for n in range(len(order)))
        return replace(choice, curve=curve)

    with fitting_quietly(), progress.part(0, 0.6):
        choices = list(map_blocks(search, folds))
    by_rows = {fold.training.tobytes(): choice for fold, choice in zip(folds, choices, strict=True)}

    def train_on(kind: str) -> Trained:
        def narrowed(training: Integers) -> list[Candidate]:
            choice = by_rows[training.tobytes()]
            kept = () if kind == "all" else getattr(choice, kind).tolist()
            return [replace(one, preprocessing=replace(steps, kept=tuple(kept))) for one in among]

        return fit(task, narrowed)

    trained = {}
    for number, kind in enumerate(("all", "voted", "genetic")):
        with progress.part(0.6 + number * 0.4 / 3, 0.6 + (number + 1) * 0.4 / 3):
            trained[kind] = train_on(kind)
    return Selected(task, choices, trained)
