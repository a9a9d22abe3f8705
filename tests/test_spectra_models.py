"""Preprocessing, the studies' methods and band selection."""

from pathlib import Path

import banana
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import vineyard
from cubist import Cubist
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator
from support import DATA, needs_data, read, refused
from toolbox import run

import phytoscope
from phytoscope.models.bands.genetic import Evolution
from phytoscope.models.bands.scorers import Discriminant
from phytoscope.models.bands.vote import forward_order
from phytoscope.models.classifier.estimators import pls, rules
from phytoscope.models.classifier.estimators.methods import METHODS
from phytoscope.models.classifier.estimators.predictors import Predictor
from phytoscope.models.classifier.estimators.preprocessing import Preprocessing
from phytoscope.models.classifier.estimators.problem import Problem
from phytoscope.models.classifier.model import Model
from phytoscope.models.classifier.validation.folds import Fold

ROWS, TARGET = make_classification(200, 8, n_informative=5, n_redundant=0, random_state=0)
PROBLEM = Problem(ROWS, TARGET, np.arange(200), 2)


def written(table, path):
    table.to_csv(path, index=False)
    return path


def classified(table, model, folder):
    file = table if isinstance(table, Path) else written(table, folder / "new.csv")
    phytoscope.classify_plants(input=file, model=model, output=folder / "said.csv")
    return pd.read_csv(folder / "said.csv")


@pytest.mark.parametrize("kind", [pls.PLSLogisticClassifier, pls.TrilinearPLSClassifier])
def test_our_estimators_pass_scikit_learns_checks(kind):
    results = check_estimator(kind(), on_fail=None)
    assert [r["check_name"] for r in results if r["status"] == "failed"] == [] and len(results) > 40


def test_pls_with_every_component_is_ridge_logistic_regression_and_its_figures_statsmodels():
    ours = pls.PLSLogisticClassifier(8, 1e-7).fit(ROWS, TARGET)
    theirs = sm.Logit(TARGET, sm.add_constant(ROWS)).fit(disp=False)
    np.testing.assert_allclose(ours.coef_[0], theirs.params[1:], atol=1e-4)
    figures = pls.fit_figures(TARGET, ours.predict_proba(ROWS)[:, 1])
    assert figures["McFadden"] == pytest.approx(theirs.prsquared)
    assert figures["Deviance"] == pytest.approx(-2 * theirs.llf)
    first = pls.PLSLogisticClassifier(1, 5).fit(ROWS, TARGET).rotations_[0][:, 0]
    slopes = [
        LogisticRegression(C=0.1, tol=1e-9).fit(ROWS[:, [n]], TARGET).coef_[0, 0] for n in range(8)
    ]
    np.testing.assert_allclose(first, slopes / np.linalg.norm(slopes), atol=1e-4)


def test_stored_cubist_and_svms_equal_their_libraries():
    unseen = np.random.default_rng(0).normal(0, 2, (300, 8))
    cubist = Cubist(n_committees=5).fit(ROWS, 1.0 * TARGET)
    ours = Predictor("rules", rules.laid_out([cubist.model_], 8)).scores(unseen)[:, 0]
    np.testing.assert_allclose(ours, cubist.predict(unseen), atol=1e-4)
    gamma = 1 / ROWS.var(axis=0).sum()
    for name, settings, kernel in (
        ("linear-svm", {}, "linear"),
        ("polynomial-svm", {"degree": 2}, "poly"),
    ):
        theirs = SVC(kernel=kernel, gamma=gamma, class_weight="balanced", **settings).fit(
            ROWS, TARGET
        )
        ours = METHODS[name].fit(PROBLEM, c=1, **settings).scores(unseen)[:, 1]
        np.testing.assert_allclose(ours, theirs.decision_function(unseen), atol=1e-8)


def test_filters_equal_scipy_and_stop_at_a_gap():
    places = (*range(400, 600, 2), *range(900, 1100, 4))
    rows = np.random.default_rng(0).random((3, len(places)))
    snv = stats.zscore(rows, axis=1, ddof=1)
    expected = [
        signal.savgol_filter(snv[:, :100], 13, 2, 1, 2),
        signal.savgol_filter(snv[:, 100:], 13, 2, 1, 4),
    ]
    np.testing.assert_allclose(
        Preprocessing("snv+derivative1", places)(rows), np.hstack(expected), atol=1e-12
    )
    rows[0, 5], rows[1] = np.nan, np.nan
    assert np.isnan(Preprocessing("smooth", places)(rows)).sum(axis=1).tolist() == [0, 150, 0]


def test_steps_travel_with_the_model_onto_another_grid(tmp_path):
    def leaves(seed, places):
        random, ill = np.random.default_rng(seed), np.arange(40) % 2
        spectra = [vineyard.leaf(places, 0.02 * n) * random.uniform(0.5, 1.5) for n in ill]
        return pd.DataFrame(
            spectra + random.normal(0, 1e-3, (40, len(places))), columns=places
        ).assign(health=np.where(ill, "ill", "healthy"))

    model = tmp_path / "model.zip"
    options = {
        "method": "knn",
        "preprocessing": "smooth+snv",
        "wavelengths": "450-800",
        "output": model,
    }
    phytoscope.train_classifier(
        input=written(leaves(0, np.arange(400, 900, 3)), tmp_path / "a.csv"), **options
    )
    assert Model.load(model).features[0] == "451"
    said = classified(leaves(1, np.arange(440, 810, 1.7).round(1)), model, tmp_path)
    assert (said["health"] == said["health_pred"]).all()
    with refused("covers 500-898 nm, but 17 of the model's bands, from 451 to 499"):
        classified(leaves(1, np.arange(500, 899)), model, tmp_path)


@needs_data
@pytest.mark.parametrize("method", banana.STUDY)
def test_the_banana_studys_table(method, tmp_path):
    kind, options = banana.STUDY[method]
    training, validation, _ = banana.write_tables(tmp_path, kind)
    report = tmp_path / "report.html" if method == "plsplr" else None
    result = phytoscope.train_classifier(
        input=training,
        test=validation,
        method=method,
        output=tmp_path / "m.zip",
        report=report,
        **options,
    )
    said = classified(validation, tmp_path / "m.zip", tmp_path)
    wrong = (said.index[said["health"] != said["health_pred"]] + 1).tolist()
    assert result["ACCURACY"] == 1 - len(wrong) / 32
    assert abs(len(wrong) - (3 if method == "npls" else 2)) <= 1
    if "svm" in method:
        assert wrong == [13, 15]
    if report:
        assert wrong == [15, 20]
        page = report.read_text()
        assert "13 test rows share their id with a training row" in page
        assert all(
            part in page
            for part in ("HS-Biplot", "Nagelkerke", "misclassified samples", "p(infected)")
        )


@needs_data
def test_a_dozen_bands_tell_myrtle_rust(tmp_path):
    file = DATA / "myrtle-rust/data.wo.out.binned.cut.csv"
    options = {"input": file, "label_field": "type", "method": "lda", "output": tmp_path / "m.zip"}
    result = phytoscope.select_bands(most_bands=12, **options)
    assert result["COUNT"] <= 12 and result["ACCURACY"] >= 0.9


def test_planted_bands_are_found_and_are_all_that_the_model_needs(tmp_path):
    file = written(vineyard.table(0, planted=(705, 1200)), tmp_path / "a.csv")
    result = phytoscope.select_bands(
        input=file, method="lda", output=tmp_path / "m.zip", output_bands=tmp_path / "bands.csv"
    )
    bands = result["BANDS"].split(",")
    assert result["ACCURACY"] > 0.85 and len(bands) <= 8
    assert all(np.abs(np.array(bands, float) - centre).min() < 6 for centre in (705, 1200))
    said = classified(
        vineyard.table(1, planted=(705, 1200))[[*bands, "health"]], tmp_path / "m.zip", tmp_path
    )
    assert (said["health"] == said["health_pred"]).mean() > 0.85
    assert pd.read_csv(tmp_path / "bands.csv")["chosen"].sum() == len(bands)


def test_selection_on_noise_reports_chance(tmp_path):
    files = [written(vineyard.table(seed), tmp_path / f"{seed}.csv") for seed in range(3)]
    scores = [
        phytoscope.select_bands(input=f, method="lda", output=tmp_path / "m.zip")["ACCURACY"]
        for f in files
    ]
    assert 0.38 < np.mean(scores) < 0.62


def test_the_studys_preset_runs_and_keeps_its_preprocessing(tmp_path):
    table = vineyard.table(0, 40, (705,), np.array([660, 670, 705, 740]))
    options = {
        "preset": "study",
        "voted": 2,
        "generations": 2,
        "validation": "split",
        "method": "cubist",
    }
    result = phytoscope.select_bands(
        input=written(table, tmp_path / "a.csv"),
        preprocessing="snv",
        output=tmp_path / "m.zip",
        **options,
    )
    said = classified(table, tmp_path / "m.zip", tmp_path)
    assert result["COUNT"] <= 2 and (said["health"] == said["health_pred"]).mean() > 0.9


@given(st.sets(st.integers(0, 7), min_size=1))
def test_the_quick_scorer_equals_scikit_learns_lda(bands):
    bands, fold = np.array(sorted(bands)), Fold(np.arange(140), np.arange(140, 200))
    lda = LinearDiscriminantAnalysis("lsqr", 1 / 200, [0.5, 0.5]).fit(
        ROWS[:140, bands], TARGET[:140]
    )
    expected = balanced_accuracy_score(TARGET[140:], lda.predict(ROWS[140:, bands]))
    assert Discriminant(PROBLEM, [fold])(bands) == pytest.approx(expected)


def test_forward_selection_equals_refitting_a_ridge_for_every_band():
    weights = PROBLEM.weights
    rows, aims = (
        np.sqrt(weights)[:, None] * (a - np.average(a, 0, weights))
        for a in (ROWS, np.eye(2)[TARGET])
    )

    def explained(bands):
        products = rows[:, bands].T @ aims
        return (
            products
            * np.linalg.solve(rows[:, bands].T @ rows[:, bands] + np.eye(len(bands)), products)
        ).sum()

    order = []
    while len(order) < 6:
        order.append(max(set(range(8)) - set(order), key=lambda band: explained([*order, band])))
    assert forward_order(PROBLEM, 6).tolist() == order


@given(st.sets(st.integers(0, 39), min_size=1, max_size=4), st.integers(1, 5))
def test_the_search_finds_a_hidden_set_within_its_cap(hidden, cap):
    def judge(bands):
        return len(hidden & set(bands)) / len(hidden)

    found = set(Evolution(most_bands=cap).search(judge, np.arange(40), 0)[0])
    assert found <= hidden and len(found) == min(cap, len(hidden))


def test_from_readings_to_a_map_and_a_comparison_through_qgis(tmp_path):
    vineyard.write_readings(folder := tmp_path / "readings", dates=("14.07.2026", "02.08.2026"))
    results = run(
        "modelspectra",
        folder=folder,
        names="{date}/{plant}_{leaf}_*",
        sheet=folder / "vines.csv",
        calibration=",".join(map(str, vineyard.COEFFICIENTS)),
        **{
            f"output_{name}": tmp_path / f"{name}.zip"
            for name in ("classifier", "bands_classifier")
        },
        output_spectra=tmp_path / "spectra.csv",
        output_plants=tmp_path / "vines.gpkg",
        bands_report=tmp_path / "bands.html",
    )
    vines = read(results["OUTPUT_PLANTS"])
    assert len(vines) == 32 and vines.crs == "EPSG:4326" and vines["health_pred"].notna().all()
    assert "How often each band is chosen" in (tmp_path / "bands.html").read_text()
    outputs = {
        "output": tmp_path / "c.csv",
        "output_models": tmp_path / "models",
        "report": tmp_path / "c.html",
    }
    phytoscope.compare_models(
        input=tmp_path / "spectra.csv", method="lda", preprocessing="snv", **outputs
    )
    table = pd.read_csv(tmp_path / "c.csv").set_index(["date", "instrument"])
    assert len(table) == 6 == len(list((tmp_path / "models").glob("*.zip")))
    assert table["accuracy"]["2026-08-02"].filter(like="Hamamatsu").item() == 1
    assert table["accuracy"]["2026-07-14"].mean() < 0.75
