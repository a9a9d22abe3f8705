"""The real QGIS desktop under Xvfb, on a clean profile, driven by tools/desktop_user.py."""

import pytest
from desktop import in_desktop

from phytoscope.processing_algorithms.declaration import ALGORITHMS


@pytest.fixture(scope="module")
def seen(detector, tmp_path_factory):
    return in_desktop(tmp_path_factory.mktemp("é desktop"), detector=detector)


def test_the_zip_installs_and_lists_everything_with_only_the_standard_library(seen):
    assert seen["third party"] == []
    assert set(seen["algorithms"]) > {*ALGORITHMS, "installenvironment", "mapdisease"}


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
