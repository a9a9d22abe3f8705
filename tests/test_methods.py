"""Stored predictors, scores and folds, against the libraries that they replace."""

import lightgbm
import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from phytoscope.models.classifier.estimators import trees
from phytoscope.models.classifier.estimators.methods import METHODS
from phytoscope.models.classifier.estimators.pipeline import softmax, verdicts
from phytoscope.models.classifier.estimators.problem import Problem
from phytoscope.models.classifier.validation import scores
from phytoscope.models.classifier.validation.folds import k_folds, outer_folds
from phytoscope.models.classifier.validation.selection import Candidate


def made(classes):
    rows, target = make_classification(
        400, 8, n_informative=5, n_classes=classes or 3, random_state=0
    )
    target = target if classes else 50 + 10 * rows[:, 0] - 5 * rows[:, 1]
    return Problem(rows[:200], target[:200], np.arange(200), classes), rows[200:], target[200:]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", sorted(set(METHODS) - {"npls"}))
def test_every_method_learns(name, classes):
    problem, rows, target = made(classes)
    y_pred = verdicts(Candidate(name, METHODS[name].settings[0]).fit(problem).scores(rows))
    assert (y_pred == target).mean() > 1 / classes + 0.15


@pytest.mark.parametrize("name", [name for name in METHODS if METHODS[name].rates])
def test_every_rating_method_learns(name):
    problem, rows, target = made(0)
    y_pred = verdicts(Candidate(name, METHODS[name].settings[0]).fit(problem).scores(rows))
    assert scores.rating_scores(target, y_pred)["concordance"] > 0.75


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_stored_trees_equal_their_libraries(classes, monkeypatch):
    problem, rows, _ = made(classes)
    rows = np.vstack([rows, problem.rows]).astype("f4")  # training rows lie on the thresholds

    def ours(predictor):
        raw = predictor.scores(rows)
        return raw[:, 0] if not classes else softmax(raw)[:, 1] if classes == 2 else softmax(raw)

    forest, stored = trees.grow_forest(problem, 20), trees.fit_forest(problem, 20).scores(rows)
    expected = (
        np.log(forest.predict_proba(rows) + 0.02) if classes else forest.predict(rows)[:, None]
    )
    np.testing.assert_allclose(stored, expected, atol=1e-9)
    booster, start = trees.grow_xgboost(problem, 4)
    np.testing.assert_allclose(
        ours(trees.fit_xgboost(problem, 4)),
        booster.predict(xgboost.DMatrix(rows)) + start,
        atol=1e-4,
    )
    boosters, train = [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *a: boosters.append(train(*a)) or boosters[0])
    stored = ours(trees.fit_lightgbm(problem, 15))
    np.testing.assert_allclose(stored, boosters[0].predict(rows) + start, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_other_stored_methods_equal_scikit_learn(classes):
    problem, rows, _ = made(classes)
    even = np.concatenate([np.flatnonzero(problem.target == c)[:50] for c in range(classes)])
    problem = problem.take(even)
    gamma = 1 / problem.rows.var(axis=0).sum()
    for candidate, reference in [
        (
            Candidate("svm", {"c": 1, "width": 1}),
            OneVsRestClassifier(SVC(gamma=gamma, class_weight="balanced")),
        ),
        (Candidate("logistic", {"c": 1}), LogisticRegression()),
        (Candidate("lda", {"shrinkage": 0.3}), LinearDiscriminantAnalysis("lsqr", 0.3)),
        (Candidate("knn", {"k": 7}), KNeighborsClassifier(7)),
    ]:
        expected = reference.fit(problem.rows, problem.target).predict(rows)
        assert verdicts(candidate.fit(problem).scores(rows)).tolist() == expected.tolist()


def test_a_rare_class_weighs_as_much_as_a_common_one():
    random = np.random.default_rng(0)
    target = (random.random(3000) < 0.08).astype(int)
    rows = random.normal(size=(3000, 1)) + 1.5 * target[:, None]
    for name in ("logistic", "lda", "svm", "tree", "xgboost", "lightgbm"):
        fitted = Candidate(name, METHODS[name].settings[0]).fit(Problem(rows, target, target, 2))
        assert verdicts(fitted.scores(rows))[target == 1].mean() > 0.65, name


@given(st.integers(0, 10_000))
def test_scores_equal_scikit_learn(seed):
    y_true, y_pred = np.random.default_rng(seed).integers(4, size=(2, 40))
    ours = scores.class_scores(y_true, y_pred, 4, ordered=True)
    assert ours["macro_f1"] == pytest.approx(metrics.f1_score(y_true, y_pred, average="macro"))
    assert ours["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(y_true, y_pred)
    )
    assert ours["quadratic_kappa"] == pytest.approx(
        metrics.cohen_kappa_score(y_true, y_pred, labels=range(4), weights="quadratic")
    )
    assert (
        scores.confusion(y_true, y_pred, 4).tolist()
        == metrics.confusion_matrix(y_true, y_pred, labels=range(4)).tolist()
    )


def test_concordance_punishes_a_shift_that_correlation_ignores():
    result = scores.rating_scores(np.array([1, 2, 3]), np.array([2, 3, 4]))
    assert result == pytest.approx({"concordance": (4 / 3) / (4 / 3 + 1), "rmse": 1, "bias": 1})


@given(
    st.integers(0, 10_000),
    st.integers(2, 30),
    st.sampled_from(["5-fold", "split", "leave-one-out"]),
)
def test_groups_stay_whole(seed, count, scheme):
    random = np.random.default_rng(seed)
    groups = np.append(random.integers(count, size=58), [0, 1])
    problem = Problem(np.zeros((60, 1)), random.integers(2, size=60), groups, 2, seed)
    folds = outer_folds(problem, scheme)
    assert folds
    for training, test in folds:
        assert len(test) and sorted([*training, *test]) == list(range(60))
        assert len(training) and not set(groups[training]) & set(groups[test])


def test_folds_share_out_each_class():
    target = np.repeat([0, 1], [90, 10])
    problem = Problem(np.zeros((100, 1)), target, np.arange(100), 2)
    assert [np.bincount(target[test]).tolist() for _, test in k_folds(problem, 5)] == [[18, 2]] * 5
    assert np.bincount(target[outer_folds(problem, "split")[0][1]]).tolist() == [27, 3]
