"""Quinlan's Cubist, regressing 0 or 1 for each class, with its rules laid out as arrays."""

import re

import numpy as np
from cubist import Cubist

from .predictors import Predictor
from .problem import Problem


def fit_cubist(problem: Problem, committees: int) -> Predictor:
    """A predictor of classes, with this many committees of rules for each."""
    texts = []
    for side in problem.sides:
        model = Cubist(n_committees=committees, random_state=problem.seed)
        try:
            model.fit(problem.rows, side.astype(float), problem.weights)
        except ValueError as error:
            # After a perfect fit, cubist cannot read Windows' spelling of NaN in its own summary.
            if "nan(ind)" not in str(error):
                raise
        texts.append(model.model_)
    arrays = laid_out(texts, problem.rows.shape[1])
    if problem.classes == 2:
        arrays |= {"weights": arrays["weights"] * [-1, 1], "bias": np.array([1.0, 0])}
    return Predictor("rules", arrays | problem.votes)


def laid_out(models: list[str], features: int) -> dict[str, np.ndarray]:
    """Arrays for `predictors._rules` from Cubist's own text, with a column of scores for each."""
    tests: list[tuple[int, int, float, bool]] = []  # rule, feature, cut, whether above it
    slopes = []
    limits = []
    committee_of = []
    committees: list[tuple[int, float, float, float]] = []  # column, fallback, floor, ceiling
    for column, text in enumerate(models):
        whole: dict[str, str] = {}
        for line in text.splitlines():
            pairs = re.findall(r'(\w+)="([^"]*)"', line)
            fields = dict(pairs)
            kind = pairs[0][0] if pairs else ""
            if kind == "prec":
                whole = fields
            elif kind == "rules":
                mean, floor, ceiling = (float(whole[k]) for k in ("globalmean", "floor", "ceiling"))
                committees.append((column, mean, floor, ceiling))
            elif kind == "conds":
                low = float(fields["loval"])
                high = float(fields["hival"])
                reach = float(whole["extrap"]) * (high - low)
                lowest = max(low - reach, 0) if low >= 0 else low - reach
                limits.append((lowest, high + reach))
                committee_of.append(len(committees) - 1)
            elif kind == "type":
                above = fields["result"] == ">"
                tests.append((len(limits) - 1, int(fields["att"][3:]), float(fields["cut"]), above))
            elif kind == "coeff":  # a constant, then a feature and its slope by turns
                slopes.append(np.zeros(features + 1))
                places = [features, *(int(name[3:]) for _, name in pairs[1::2])]
                slopes[-1][places] = [float(value) for _, value in pairs[::2]]
    rule, feature, cut, above = np.reshape(tests, (-1, 4)).T
    facts = np.array(committees)
    share = np.eye(len(models))[facts[:, 0].astype(int)]
    return {
        "feature": feature.astype(int),
        "cut": cut,
        "above": above.astype(bool),
        "tested": np.eye(len(limits), dtype=bool)[rule.astype(int)],
        "slopes": np.transpose(slopes),
        "limits": np.transpose(limits),
        "members": np.eye(len(facts))[committee_of],
        "committees": facts[:, 1:].T,
        "weights": share / share.sum(axis=0),
        "bias": np.zeros(len(models)),
    }
