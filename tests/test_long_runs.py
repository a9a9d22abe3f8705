"""Resuming after a kill, and a real Dask cluster of local processes."""

import logging
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import rasterio
from distributed import Client, LocalCluster
from support import ROLES, raster, read, reflectance, refused
from toolbox import run

import phytoscope
from phytoscope.analysis import cluster as connecting
from phytoscope.analysis import progress

KILLED = """
import os, sys, phytoscope
from phytoscope.analysis import long_runs, progress
long_runs.KEEP_AFTER_SECONDS, long_runs.MOST_BYTES_A_SECOND = 0, 1e12
with progress.listening(lambda done: done > 0.5 and os.kill(os.getpid(), 9)):
    getattr(phytoscope, sys.argv[1])(**eval(sys.argv[2]))
"""


def content(path):
    if path.suffix == ".gpkg":
        return read(path)
    with rasterio.open(path) as dataset:
        return pd.DataFrame(dataset.read().reshape(dataset.count, -1).T)


def require_dask():
    if os.name == "nt":
        pytest.skip("Dask's clusters stall under wine")


@pytest.fixture(scope="module")
def jobs(field, detector, tmp_path_factory):
    """Each long job's arguments, and the result of an undisturbed local run."""
    folder, mosaic = tmp_path_factory.mktemp("jobs"), str(field / "orthomosaic.tif")
    plants = str(field / "true_plants.gpkg")
    phytoscope.extract_spectra(
        input=mosaic, plants=field / "survey.gpkg", pixels=3, output=folder / "pixels.csv"
    )
    phytoscope.train_classifier(
        input=folder / "pixels.csv", method="lda", output=folder / "pixels.zip"
    )
    jobs = {
        "detect_plants": ({"model": detector, "tile_size": 256}, ".gpkg"),
        "plant_statistics": ({"plants": plants}, ".gpkg"),
        "vegetation_indices": ({"indices": "ndvi"}, ".tif"),
        "classify_pixels": ({"model": str(folder / "pixels.zip")}, ".tif"),
    }
    for name, (options, suffix) in jobs.items():
        getattr(phytoscope, name)(input=mosaic, output=folder / (name + suffix), **options)
    return {
        name: (options | {"input": mosaic}, folder / (name + suffix))
        for name, (options, suffix) in jobs.items()
    }


@pytest.mark.parametrize(
    "name", ["detect_plants", "plant_statistics", "vegetation_indices", "classify_pixels"]
)
def test_a_killed_run_resumes_to_the_same_result(name, jobs, tmp_path, caplog):
    options, expected = jobs[name]
    options = options | {"output": str(tmp_path / expected.name)}
    assert subprocess.run([sys.executable, "-c", KILLED, name, repr(options)]).returncode in (-9, 9)
    kept = sorted(Path(os.environ["XDG_CACHE_HOME"]).glob("phytoscope/unfinished/*/*.npz"))
    kept[0].write_bytes(b"cut short")
    with caplog.at_level(logging.INFO, "phytoscope"):
        getattr(phytoscope, name)(**options)
    assert (
        f"Resuming an interrupted run: {len(kept)} of" in caplog.text
        and not kept[0].parent.exists()
    )
    pd.testing.assert_frame_equal(
        content(Path(options["output"])), content(expected), check_exact=True
    )


def test_nothing_resumes_across_a_changed_file(tmp_path):
    options = {
        "input": str(raster(tmp_path / "a.tif", reflectance(600, 60), ROLES)),
        "indices": "dvi",
        "output": str(tmp_path / "b.tif"),
    }
    subprocess.run([sys.executable, "-c", KILLED, "vegetation_indices", repr(options)])
    raster(tmp_path / "a.tif", values := reflectance(600, 60, seed=1), ROLES)
    phytoscope.vegetation_indices(**options)
    np.testing.assert_array_equal(content(tmp_path / "b.tif")[0], (values[4] - values[2]).ravel())


@pytest.fixture(scope="module")
def cluster():
    require_dask()
    options = {
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
        "memory_limit": 0,
    }
    with (
        patch.dict(os.environ),  # Dask leaves its own variables there
        LocalCluster(n_workers=2, silence_logs=logging.CRITICAL, **options) as cluster,
        Client(cluster) as client,
    ):
        client.amm.stop()  # or Dask takes the model from a worker that is idle for a moment
        yield client


@pytest.mark.parametrize("name", ["plant_statistics", "vegetation_indices", "classify_pixels"])
def test_a_cluster_gives_the_local_result(name, jobs, cluster, tmp_path):
    options, expected = jobs[name]
    run(
        name.replace("_", ""),
        scheduler=cluster.scheduler.address,
        output=tmp_path / expected.name,
        **options,
    )
    pd.testing.assert_frame_equal(
        content(tmp_path / expected.name), content(expected), check_exact=True
    )


def test_the_model_travels_once_and_a_killed_worker_changes_nothing(jobs, cluster, tmp_path):
    options, expected = jobs["detect_plants"]
    options = options | {"scheduler": cluster.scheduler.address, "output": tmp_path / expected.name}

    def arrivals(dask_worker):
        """How often the function and its model were made here or sent here, and blocks done."""
        log = [entry for entry in dask_worker.state.log if "put-in-memory" in entry]
        return [sum(entry[0].startswith(key) for entry in log) for key in ("getitem", "call")]

    before = cluster.run(arrivals)
    phytoscope.detect_plants(**options)
    models, blocks = np.transpose(
        [np.subtract(n, before[w]) for w, n in cluster.run(arrivals).items()]
    )
    assert models.max() == 1 and blocks.sum() > 8
    victims = list(cluster.run(os.getpid).values())[:1]
    with progress.listening(lambda done: done > 0.3 and victims and os.kill(victims.pop(), 9)):
        phytoscope.detect_plants(**options)
    assert not victims
    pd.testing.assert_frame_equal(content(options["output"]), content(expected), check_exact=True)


@pytest.mark.parametrize("dying", ["workers", "scheduler"])
def test_a_cluster_that_dies_ends_the_run_with_a_message(dying, jobs, tmp_path, monkeypatch):
    require_dask()
    monkeypatch.setattr(connecting, "_WAIT_SECONDS", 1)
    options = {
        "processes": False,
        "protocol": "tcp",
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with LocalCluster(n_workers=1, threads_per_worker=1, silence_logs=50, **options) as doomed:
        ends = [{"workers": lambda: doomed.scale(0), "scheduler": doomed.close}[dying]]
        job = jobs["detect_plants"][0] | {"scheduler": doomed.scheduler_address, "tile_size": 128}
        with (
            progress.listening(lambda done: done and ends and ends.pop()()),
            refused(
                {"workers": "lost all of its workers", "scheduler": "Start the cluster"}[dying]
            ),
        ):
            phytoscope.detect_plants(output=tmp_path / "a.gpkg", **job)


def test_a_scheduler_that_is_not_there_is_named(jobs, tmp_path, monkeypatch):
    require_dask()
    monkeypatch.setattr(connecting, "_WAIT_SECONDS", 0.5)
    with LocalCluster(n_workers=0, dashboard_address=None, host="127.0.0.1") as empty:
        options = jobs["vegetation_indices"][0] | {
            "scheduler": empty.scheduler_address,
            "output": tmp_path / "a.tif",
        }
        with refused("no workers"):
            phytoscope.vegetation_indices(**options)
    with refused("No Dask scheduler answers"):
        phytoscope.vegetation_indices(**options)
