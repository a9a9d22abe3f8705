"""Labels go to the right plants, mean what they say, and are never the model's own."""

import numpy as np
import pandas as pd
import pytest
from support import read, refused

import phytoscope
from phytoscope.analysis.health.survey import join_survey
from phytoscope.analysis.tables.reading import read_located_rows


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_scouting_sheet_finds_its_plants_after_they_are_numbered_anew(suffix, measured, tmp_path):
    plants = read(measured).assign(plant_id=lambda table: table.index + 1)
    unlabelled = plants.drop(columns=["plot", "row", "plant", "health"])
    phytoscope.plan_scouting(input=unlabelled, count=150, output=tmp_path / f"sheet{suffix}")
    sheet = read_located_rows(tmp_path / f"sheet{suffix}")
    sheet["health"] = "plant " + sheet["plant_id"].astype(str)
    again = unlabelled.assign(plant_id=unlabelled["plant_id"].to_numpy()[::-1])
    labels = join_survey(again, sheet, "health").labels.dropna()
    assert len(labels) > 140
    assert (labels == "plant " + plants["plant_id"][labels.index].astype(str)).all()


def test_a_layer_saved_as_a_sheet_keeps_its_positions(field, tmp_path):
    options = {"plots": field / "plots.gpkg", "output_plants": tmp_path / "plants.csv"}
    summary = phytoscope.plot_summary(input=field / "true_plants.gpkg", **options)
    again = phytoscope.plot_summary(input=tmp_path / "plants.csv", plots=field / "plots.gpkg")
    assert again.output["incidence"].tolist() == summary.output["incidence"].tolist()


def test_a_model_does_not_learn_its_own_predictions(measured, field):
    plants = read(measured).drop(columns=["health", "severity"])
    options = {"labels": field / "survey.gpkg", "method": "lda"}
    first = phytoscope.train_classifier(input=plants, **options)
    classified = phytoscope.classify_plants(input=plants, model=first.output).output
    with refused("own predictions"):
        phytoscope.train_classifier(input=classified, method="lda")
    again = phytoscope.train_classifier(input=classified, **options)
    assert again.output.features == first.output.features


@pytest.mark.parametrize("key", ["id", "plant", "Nummer", None])
def test_repeated_scans_of_one_plant_stay_together(key):
    random = np.random.default_rng(0)
    plant = np.repeat(np.arange(40), 5)
    spectra = 0.3 + random.normal(0, 0.01, (40, 30)).cumsum(axis=1)[plant]
    table = pd.DataFrame(
        spectra + random.normal(0, 0.001, spectra.shape), columns=range(400, 1000, 20)
    )
    table["health"] = random.choice(["healthy", "diseased"], 40)[plant]  # coin flips
    if key:
        table[key] = [f"P{number}" for number in plant] if key == "plant" else plant
    assert (
        phytoscope.train_classifier(input=table.sample(frac=1, random_state=0), method="svm")[
            "ACCURACY"
        ]
        < 0.7
    )


def test_heights_are_features_and_ids_are_not():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(50, 5, (60, 2)), columns=["plant_height", "height_cm"])
    table["health"] = np.where(table.sum(axis=1) > 100, "healthy", "stunted")
    result = phytoscope.train_classifier(input=table.assign(plant_id=range(60)), method="lda")
    assert result.output.features == ["plant_height", "height_cm"]
    assert result["ACCURACY"] > 0.9


def test_slips_weeds_and_gaps_are_not_diseased_plants():
    health = ["healthy", "Healthy", "helthy", "missing", "weed", "blight"]
    result = phytoscope.plot_summary(
        input=pd.DataFrame({"health": health, "bed": 1}), group_field="bed"
    )
    assert (result["PLANTS"], result["DISEASED"], result["INCIDENCE"]) == (4, 1, 0.25)


def test_an_outline_around_plots_takes_no_plants(field):
    plots, plants = read(field / "plots.gpkg"), read(field / "true_plants.gpkg")
    with_outline = pd.concat([read(field / "boundary.gpkg")[["geometry"]], plots])
    table = phytoscope.plot_summary(input=plants, plots=with_outline).output
    assert table["plants"].tolist() == read(field / "true_plots.gpkg")["plants"].tolist()
    net = plots.assign(plot=plots["plot"] + 100, geometry=plots.buffer(-1))
    with refused("net plots"):
        phytoscope.plot_summary(input=plants, plots=pd.concat([plots, net]))
