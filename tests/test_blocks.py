"""What keeps time and memory in step with the job, and other tools' known faults away."""

import numpy as np
import pandas as pd
import psutil
import pytest
from rasterio.transform import Affine
from support import ROLES, raster, read, reflectance
from threadpoolctl import threadpool_info

import phytoscope
from phytoscope.analysis import progress
from phytoscope.analysis.blocks import map_blocks
from phytoscope.analysis.finding import tiling
from phytoscope.analysis.imagery.opening import open_image
from phytoscope.analysis.imagery.resampled import Resampled


def test_few_blocks_are_in_memory_however_many_there_are():
    started = []
    for done, result in enumerate(
        map_blocks(lambda n: started.append(n) or n, range(500), most_at_once=2)
    ):
        assert result == done and len(started) <= done + 4


def test_the_runners_threads_do_not_start_threads_of_their_own():
    np.ones((9, 9)) @ np.ones((9, 9))
    for pools in map_blocks(lambda _: threadpool_info(), range(4)):
        assert {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"} == {1}


def test_a_striped_file_is_read_in_whole_strips(tmp_path):
    image = open_image([raster(tmp_path / "a.tif", reflectance(300, 4000), ROLES, blockysize=1)])
    strips = tiling.strips(Resampled.at(image, 0.1), 256, 32)
    assert {window.width for window in [*image.windows(), *(s.window for s in strips)]} == {4000}


def test_one_tile_holds_any_number_of_plants_in_degrees_too(field, detector, tmp_path):
    image = open_image([field / "orthomosaic.tif"])
    # 1.68 cm at the equator.
    transform = Affine(0.0168 / 111_319, 0, 10, 0, -0.0168 / 110_574, 0)
    file = raster(tmp_path / "a.tif", image.read(image.whole), ROLES, transform, "EPSG:4326")
    found = phytoscope.detect_plants(
        input=file, model=detector, tile_size=4096, output=tmp_path / "a.gpkg"
    )
    assert found["COUNT"] == pytest.approx(len(read(field / "true_plants.gpkg")), rel=0.03)


def test_training_starts_no_other_process(tmp_path):
    """Inside QGIS for Windows, joblib's processes would each open another QGIS."""
    rng, children = np.random.default_rng(0), set()
    table = pd.DataFrame(rng.random((30, 3))).add_prefix("v").assign(health=["a", "b"] * 15)
    table.to_csv(tmp_path / "a.csv", index=False)
    before = set(psutil.Process().children())
    with progress.listening(lambda _: children.update(psutil.Process().children())):
        phytoscope.train_classifier(
            input=tmp_path / "a.csv", method="forest", output=tmp_path / "a.zip"
        )
    assert children <= before and (tmp_path / "a.zip").exists()
