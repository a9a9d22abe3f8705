"""Band selection beside the same search as plain scikit-learn loops, on simulated leaves."""

import time

import numpy as np
import vineyard
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score

from phytoscope.models.bands.genetic import Evolution
from phytoscope.models.bands.scorers import Discriminant
from phytoscope.models.bands.vote import forward_order, voted_bands
from phytoscope.models.classifier.estimators.preprocessing import Preprocessing
from phytoscope.models.classifier.estimators.problem import Problem
from phytoscope.models.classifier.validation.folds import k_folds
from phytoscope.models.classifier.validation.selection import fitting_quietly, scaled_problem


def bands(_):
    """Both sides score the same sets of bands, with the same model and folds, on one core."""
    table = vineyard.table(7, planted=(705, 1200))
    ill = (table.pop("health") == "ill").to_numpy(int)
    _, problem = scaled_problem(Problem(table.to_numpy(), ill, np.arange(60), 2), Preprocessing())
    few = problem.of_columns(voted_bands(problem, 100, as_studied=False))
    folds = k_folds(few, 3)
    lda = LinearDiscriminantAnalysis("lsqr", 1 / 60, [0.5, 0.5])

    def plain(some):
        return cross_val_score(lda, few.rows[:, some], ill, cv=folds).mean().round(9)

    times = []
    for make_scorer in (lambda: Discriminant(few, folds), lambda: plain):
        started = time.perf_counter()
        scorer = make_scorer()
        with fitting_quietly():
            found, scored = Evolution(generations=100).search(scorer, forward_order(few, 100), 0)
        times.append((time.perf_counter() - started) / scored)
        print(f"{scored} sets scored; {len(found)} bands kept, of accuracy {plain(found):.3f}")
    ours, theirs = (1000 * seconds for seconds in times)
    print(
        f"| 1,000 judgements of bands | 60 x 100 | {ours:.2f} | {theirs:.1f} | {theirs / ours:.0f} "
        "|"
    )
