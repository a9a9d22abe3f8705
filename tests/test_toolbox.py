"""The real qgis_process: workflows, errors and cancelling."""

import re
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
import shapely
from support import ROLES, layer, raster, read, reflectance, saved
from toolbox import attempt, command, run

import phytoscope
from phytoscope.models.classifier.model import Model


def test_the_workflow_maps_an_unseen_field_just_as_python_does(
    unseen, detector, classifier, tmp_path
):
    inputs = {
        "input": unseen / "orthomosaic.tif",
        "detector": detector,
        "classifier": classifier,
        "plots": unseen / "plots.gpkg",
    }

    def outputs(name):
        file = tmp_path / f"{name} é.gpkg"
        return {
            "output_plants": f"{file}|layername=plants",
            "output_plots": f"{file}|layername=plots",
            "report": file.with_suffix(".html"),
        }

    qgis, python = (
        run("mapdisease", **inputs, **outputs("qgis")),
        phytoscope.map_disease(**inputs, **outputs("python")),
    )
    for name in ("OUTPUT_PLANTS", "OUTPUT_PLOTS"):
        pd.testing.assert_frame_equal(read(qgis[name]), read(python[name]))
    assert (tmp_path / "qgis é.html").read_text() == (tmp_path / "python é.html").read_text()
    plots, truth = read(qgis["OUTPUT_PLOTS"]), read(unseen / "true_plots.gpkg")
    assert (plots["incidence"] - truth["incidence"]).abs().mean() < 0.05
    assert plots["incidence_corrected"].notna().all()


def test_the_workflows_own_defaults_reach_its_steps(classifier):
    recipe = Model.load(Path(classifier)).recipe
    assert (recipe.outline, recipe.texture) == ("ellipse", "0.0168")


@pytest.fixture
def faults(field, measured, detector, classifier, tmp_path):
    mosaic, plots = field / "orthomosaic.tif", field / "plots.gpkg"
    elsewhere = layer(tmp_path / "elsewhere.gpkg", [shapely.box(0, 0, 9, 9)])
    one_class = saved(read(field / "survey.gpkg").assign(health="healthy"), tmp_path / "one.gpkg")
    out = tmp_path / "out"
    (tmp_path / "junk.zip").write_text("not a model")
    mapping = {
        "input": mosaic,
        "detector": detector,
        "classifier": classifier,
        "plots": plots,
        "output_plants": out / "a.gpkg",
        "output_plots": out / "b.gpkg",
    }
    training = {
        "input": mosaic,
        "annotations": field / "annotations.gpkg",
        "output_detector": out / "a.zip",
        "output_classifier": out / "b.zip",
    }
    return {
        "needs the nir band": (
            "vegetationindices",
            {
                "input": raster(tmp_path / "rgb.tif", reflectance()[:3], ROLES[:3]),
                "indices": "ndvi",
                "output": out / "a.tif",
            },
        ),
        "needs the rededge band": ("mapdisease", mapping | {"bands": "blue,green,red,-,nir"}),
        "PLANTS does not overlap": (
            "plantstatistics",
            {"input": mosaic, "plants": elsewhere, "output": out / "a.gpkg"},
        ),
        "PLOTS does not overlap": ("mapdisease", mapping | {"plots": elsewhere}),
        "the layers do not overlap": (
            "plotsummary",
            {"input": measured, "plots": elsewhere, "output": out / "a.gpkg"},
        ),
        "the labels are: 150 healthy": ("trainmodels", training | {"labels": one_class}),
        "needs two classes": (
            "trainclassifier",
            {"input": measured, "labels": one_class, "output": out / "a.zip"},
        ),
        "is a classifier, but a detector": (
            "detectplants",
            {"input": mosaic, "model": classifier, "output": out / "a.gpkg"},
        ),
        "not a Phytoscope model": (
            "classifyplants",
            {"input": measured, "model": tmp_path / "junk.zip", "output": out / "a.gpkg"},
        ),
    }


def test_bad_input_ends_with_one_message_and_no_output(faults, tmp_path):
    for message, (algorithm, parameters) in faults.items():
        finished = attempt(algorithm, **parameters)
        assert finished.returncode == 1
        # qgis_process repeats any algorithm's error, and names a workflow's failed step.
        lines = {
            re.sub(r"^Error encountered while running [^:]*: ", "", line)
            for line in finished.stderr.splitlines()
            if not line.startswith("QStandardPaths")
        }
        assert len(lines) == 1 and message in lines.pop(), finished.stderr
        assert not [*tmp_path.glob("out"), *tmp_path.glob(".phytoscope*")]


@pytest.mark.parametrize("fault", ["cancel", "kill the worker", "kill QGIS"])
def test_an_interrupted_run_leaves_nothing_behind(fault, tmp_path):
    qgis = subprocess.Popen(
        command("simulatefield", hectares=3, output=tmp_path / "field"),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    while not list(tmp_path.glob(".phytoscope-*/output/field/*.tif")):
        assert qgis.poll() is None
        time.sleep(0.1)
    (worker,) = psutil.Process(qgis.pid).children()
    {
        "cancel": lambda: qgis.send_signal(signal.SIGINT),
        "kill the worker": worker.kill,
        "kill QGIS": qgis.kill,
    }[fault]()
    message = qgis.communicate(timeout=10)[1]
    deadline = time.monotonic() + 10
    while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert qgis.returncode != 0
    assert {"cancel": "Cancelled", "kill the worker": "ended unexpectedly", "kill QGIS": ""}[
        fault
    ] in message
    assert not list(tmp_path.iterdir())


def test_an_interpreter_without_the_packages_is_named(field, tmp_path, monkeypatch):
    subprocess.run(["python", "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    monkeypatch.setenv("PHYTOSCOPE_PYTHON", str(tmp_path / "bare/bin/python"))
    assert "is missing from" in attempt("checkinputs", input=field / "orthomosaic.tif").stderr
    assert "Missing: numpy, pandas" in attempt("checkenvironment").stderr


def test_the_check_passes_here():
    assert run("checkenvironment")["DEEP_LEARNING"] == 1
