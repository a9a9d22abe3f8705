"""From Python: values in, values out, and nothing else changed."""

import io
import logging
import os
import pydoc
import random
import sys
import tomllib
import warnings
from pathlib import Path

import geopandas as gpd
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import torch
from support import read, refused

import phytoscope
from phytoscope.analysis import progress
from phytoscope.models.detector.detector import Detector
from phytoscope.processing_algorithms.machinery.declaration import ALGORITHMS

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / "tests/files/0.2.0"


def test_the_manuals_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/python.md").read_text("utf-8")
    code = "\n".join(part.split("```")[0] for part in page.split("```python")[1:])
    names = {}
    exec(code.replace("minutes=2", "steps=60"), names)
    assert isinstance(names["mapped"].output_plots, gpd.GeoDataFrame)
    assert len(names["means"]) == 6
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "classifier.zip",
        "field",
        "plots.gpkg",
    ]


def test_tables_give_what_their_files_give_and_stay_as_they_were(field, measured, tmp_path):
    plants, plots = read(measured), read(field / "plots.gpkg")
    plants.index = plants.index[::-1] * 2
    before = plants.copy()
    in_memory = phytoscope.plot_summary(input=plants, plots=plots.set_index("plot"))
    on_disk = phytoscope.plot_summary(
        input=measured, plots=field / "plots.gpkg", output=tmp_path / "s.gpkg"
    )
    assert on_disk == in_memory | {"OUTPUT": str(tmp_path / "s.gpkg")}
    pd.testing.assert_frame_equal(
        in_memory.output, read(on_disk["OUTPUT"]), check_dtype=False, check_like=True
    )
    pd.testing.assert_frame_equal(plants, before)


def test_a_raster_without_a_place_gets_a_temporary_one(field):
    result = phytoscope.vegetation_indices(input=field / "orthomosaic.tif", indices="ndvi")
    assert result.output.is_file() and result["OUTPUT"] == str(result.output)


def test_the_wrong_kind_of_model_is_named(models, measured):
    with refused("A classifier is needed here, not <Detector"):
        phytoscope.classify_plants(input=measured, model=models.output_detector)


def test_switches_are_read_by_their_words(field):
    options = {"input": field / "orthomosaic.tif", "plants": read(field / "true_plants.gpkg")[:5]}
    plain = phytoscope.plant_statistics(**options).output
    assert list(phytoscope.plant_statistics(texture="false", **options).output) == list(plain)
    assert len(phytoscope.plant_statistics(texture="True", **options).output.columns) > len(
        plain.columns
    )
    with refused("TEXTURE cannot be 'maybe'"):
        phytoscope.plant_statistics(texture="maybe", **options)


@pytest.mark.parametrize("declared", ALGORITHMS.values(), ids=list(ALGORITHMS))
def test_help_names_what_goes_in_and_comes_out(declared):
    text = pydoc.render_doc(
        getattr(phytoscope, declared.function.__name__), renderer=pydoc.plaintext
    )
    assert "Annotated[" not in text
    assert all(f"{one.argument}: " in text for one in declared.parameters)
    assert all(f'["{name}"]' in text for name in declared.figures)


def test_the_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert phytoscope.__version__ == project["version"]


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "_BAR_DELAY", 0)
    phytoscope.simulate_field(hectares=0.005)
    assert "Simulate field 100%" in sys.stderr.getvalue()


def global_state():
    return {
        "environment": dict(os.environ),
        "folder": Path.cwd(),
        "warnings": list(warnings.filters),
        "logging": (logging.root.level, list(logging.root.handlers), progress.log.level),
        "random": (random.getstate(), np.random.get_state()[1].tolist()),  # noqa: NPY002
        "numpy": np.geterr(),
        "matplotlib": dict.copy(mpl.rcParams),
        "torch": (torch.get_num_threads(), torch.is_grad_enabled(), torch.get_rng_state().tolist()),
    }


def test_calls_change_no_global_state_and_no_model(models, field, tmp_path):
    detector = Detector.load(models["OUTPUT_DETECTOR"])
    weights = {name: value.clone() for name, value in detector.network.module.state_dict().items()}
    options = {"input": field / "orthomosaic.tif", "plots": field / "plots.gpkg"}
    before = global_state()
    phytoscope.map_disease(
        detector=detector,
        classifier=models.output_classifier,
        report=tmp_path / "r.html",
        **options,
    )
    phytoscope.train_models(
        annotations=field / "annotations.gpkg",
        labels=field / "survey.gpkg",
        start_from=detector,
        steps=2,
        method="mlp",
        **options,
    )
    assert global_state() == before
    torch.testing.assert_close(detector.network.module.state_dict(), weights, rtol=0, atol=0)


def test_models_and_layers_of_0_2_0_give_what_they_gave_then():
    """The release trained both models, and wrote the layers, on this simulated mosaic."""
    then = {
        name: read(f"{RELEASED}/results.gpkg|layername={name}")
        for name in ("measured", "classified", "summary")
    }
    mosaic, classifier = RELEASED / "mosaic.tif", RELEASED / "classifier.zip"
    found = phytoscope.detect_plants(
        input=mosaic, model=RELEASED / "detector.zip", precision="float32"
    ).output
    np.testing.assert_allclose(found.bounds, then["measured"].bounds, rtol=0, atol=1e-3)
    np.testing.assert_allclose(found["score"], then["measured"]["score"], atol=1e-3)

    outlines = then["measured"][["plant_id", "image", "score", "geometry"]]
    measured = phytoscope.plant_statistics(input=mosaic, plants=outlines, model=classifier).output
    alike = {"check_dtype": False, "atol": 1e-6}
    pd.testing.assert_frame_equal(measured[list(then["measured"])], then["measured"], **alike)
    classified = phytoscope.classify_plants(input=then["measured"], model=classifier).output
    pd.testing.assert_frame_equal(classified[list(then["classified"])], then["classified"], **alike)
    summary = phytoscope.plot_summary(
        input=then["classified"], plots=RELEASED / "plots.geojson", model=classifier
    ).output
    expected = then["summary"].drop(columns="gaps")  # it counted some at the plots' edges
    pd.testing.assert_frame_equal(summary[list(expected)], expected, **alike)
