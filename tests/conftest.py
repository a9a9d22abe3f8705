import os
import sys

import pytest
from hypothesis import settings
from support import require_qgis

import phytoscope
from phytoscope.processing_algorithms import api  # noqa: F401 (it registers the algorithms)

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.register_profile("long", settings.get_profile("quick"), max_examples=1500)
if "--hypothesis-profile=long" not in sys.argv:
    settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_checkpoints(tmp_path_factory):
    """Keep downloads in the usual cache, and checkpoints out of it."""
    from huggingface_hub import constants

    os.environ["HF_HOME"] = constants.HF_HOME
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def qgis_where_there_is_one():
    with pytest.MonkeyPatch.context() as patch:
        if os.name == "nt":
            patch.setattr("toolbox.enable_plugin", require_qgis)
            patch.setattr("desktop.make_zip", lambda _: require_qgis())
        yield


def simulated(factory, **options):
    folder = factory.mktemp("simulated") / "field"
    phytoscope.simulate_field(hectares=0.055, output=folder, **options)
    return folder


@pytest.fixture(scope="session")
def field(tmp_path_factory):
    return simulated(tmp_path_factory, seed=1)


@pytest.fixture(scope="session")
def unseen(tmp_path_factory):
    return simulated(tmp_path_factory, seed=2)


@pytest.fixture(scope="session")
def models(field, tmp_path_factory):
    """The Train models workflow's results."""
    folder = tmp_path_factory.mktemp("models")
    return phytoscope.train_models(
        input=field / "orthomosaic.tif",
        annotations=field / "annotations.gpkg",
        labels=field / "survey.gpkg",
        plots=field / "plots.gpkg",
        steps=120,
        output_detector=folder / "detector.zip",
        output_classifier=folder / "classifier.zip",
        detector_report=folder / "detector.html",
        report=folder / "classifier.html",
    )


@pytest.fixture(scope="session")
def detector(models):
    return models["OUTPUT_DETECTOR"]


@pytest.fixture(scope="session")
def classifier(models):
    return models["OUTPUT_CLASSIFIER"]


@pytest.fixture(scope="session")
def measured(field, tmp_path_factory):
    """The field's true plants with their statistics."""
    output = tmp_path_factory.mktemp("measured") / "measured.gpkg"
    phytoscope.plant_statistics(
        input=field / "orthomosaic.tif", plants=field / "true_plants.gpkg", output=output
    )
    return output


@pytest.fixture(scope="session")
def palms(tmp_path_factory):
    """A folder with a simulated cube, and that cube aligned."""
    folder = tmp_path_factory.mktemp("palms")
    phytoscope.simulate_palms(seed=1, size=384, across=3, output=folder / "simulated")
    phytoscope.align_bands(
        input=folder / "simulated/cube.tif",
        output=folder / "aligned.tif",
        output_shifts=folder / "shifts.csv",
    )
    return folder
