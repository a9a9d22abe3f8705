"""The real QGIS desktop under Xvfb, on a clean profile, driven by tools/desktop_user.py."""

import shutil

import pytest
from desktop import in_desktop

import phytoscope
from phytoscope.processing_algorithms.machinery.declaration import ALGORITHMS


@pytest.fixture(scope="module")
def seen(detector, tmp_path_factory):
    return in_desktop(tmp_path_factory.mktemp("é desktop"), detector=detector)


def test_the_zip_installs_and_lists_everything_with_only_the_standard_library(seen):
    assert seen["third party"] == []
    assert set(seen["algorithms"]) == {*ALGORITHMS, "installenvironment"}


def test_the_panel_leads_to_a_true_map_and_is_kept_in_the_project(seen):
    assert seen["incidence error"] < 0.07 and seen["reopened"] == "Next: Open report"
    assert 30 < int(seen["said"]["Try on this view"].split()[0]) < seen["plants"][0] / 4
    assert "detectplants" in seen["history"] and "plotsummary INPUT=plants.gpkg" in seen["history"]


def test_plants_are_labelled_by_key_and_edited_by_mouse(seen):
    assert seen["least certain first"] and seen["false colour"] == [5, 3, 2]
    assert seen["labels"] == [
        "diseased",
        1,
        0,
        0,
    ]  # a key labels and moves on, and U takes both back
    count = seen["plants"][0]
    assert seen["plants"] == [count, count - 1, count, count - 1, count]
    assert seen["saved"] == [11, count] and seen["marked"] == 2
    assert seen["picks"] == ["doubtful"] * 8 + ["random"] * 2 + ["unusual"]


def test_dialogs_batches_and_the_modeler_run(seen):
    assert seen["dialog"] > 0.9 * seen["plants"][0] and seen["loaded"] == ["RuleRenderer"]
    assert seen["batch"] == ["ndre.tif", "ndvi.tif"]
    assert seen["modeler"] == [12, seen["plants"][0]]


@pytest.fixture(scope="module")
def clumsy(detector, classifier, field, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clumsy")
    # The same field again, under the same name and on the same grid.
    phytoscope.simulate_field(seed=1, hectares=0.055, day=75, output=folder / "later")
    given = {"detector": detector, "classifier": classifier, "later": folder / "later"}
    return in_desktop(
        folder, user="desktop_clumsy", field=shutil.copytree(field, folder / "first"), **given
    )


def test_every_button_answers_in_any_state(clumsy):
    for state in ("empty", "mosaic alone", "layers removed", "files missing"):
        assert set(clumsy["pressed"][state]) >= set(clumsy["buttons"]) - {"Load example field"}
    assert clumsy["pressed"]["empty"]["Find all plants"] == "Train a detector first, or choose one."
    assert clumsy["pressed"]["mosaic alone"]["Classify only"] == "Find the plants first."
    assert "is missing" in clumsy["pressed"]["files missing"]["Classify only"]
    assert clumsy["chosen after removal"] == [] and len(clumsy["dialogs"]) == 8
    assert "SCALE cannot be" in clumsy["bad scale"]


def test_finding_again_keeps_labels_notes_added_plants_and_deletions(clumsy):
    before, after = clumsy["work"]
    assert before == after and len(before["labels"]) == 4 and before["notes"] == ["by the gate"]


def test_a_second_flight_is_mapped_and_never_mixed_with_the_first(clumsy):
    for button in ("Classify only", "Train and classify", "Label plants", "Map disease"):
        assert "another flight" in clumsy["too early"][button]
    assert clumsy["next"] == "Next: Find all plants" and clumsy["second flight's labels"] == 0
    assert clumsy["first flight's verdicts"][0] == clumsy["first flight's verdicts"][1]
    assert clumsy["incidence"][1] > clumsy["incidence"][0] + 0.05


def test_a_surveyors_own_columns_are_not_taken_for_verdicts(clumsy):
    assert clumsy["own columns"] == [["mine"], [0.25], True]


def test_a_run_ends_cleanly_when_its_layer_its_project_or_the_plugin_goes(clumsy):
    assert clumsy["stopped"] == [
        "Cancelled. The layer plants was removed.",
        "Cancelled. The project was closed.",
        "Choose an orthomosaic, or: Load example field",
    ]
