"""Tiny inputs, built with the libraries directly so that they do not depend on our writers."""

import os
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine
from toolbox import DATA

from phytoscope import PhytoscopeError

UTM = "EPSG:32631"
NORTH_UP = Affine(0.1, 0, 500_000, 0, -0.1, 5_700_000)
ROLES = ["blue", "green", "red", "rededge", "nir"]
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")
on_posix = pytest.mark.skipif(os.name == "nt", reason="it uses signals or limits of POSIX")


def require_qgis():
    if os.name == "nt":
        pytest.skip("Windows' Python is tested without QGIS")


def qgis_python():
    """The tests' own Python has users' packages, and so not QGIS's."""
    require_qgis()
    return os.environ["QGIS_PYTHON"]


def behind_proxy(folder, server):
    """The variables for a QGIS profile in `folder`, whose proxy is this local server."""
    (profile := folder / "profiles/default/QGIS").mkdir(parents=True)
    (profile / "QGIS3.ini").write_text(
        "[PythonPlugins]\nphytoscope=true\n[proxy]\nproxyEnabled=true\nproxyType=HttpProxy\n"
        f"proxyHost=127.0.0.1\nproxyPort={server.getsockname()[1]}\n"
        "proxyUser=a\nproxyPassword=b@c\n"
    )
    return os.environ | {"QGIS_CUSTOM_CONFIG_PATH": str(folder)}


def refused(message):
    return pytest.raises(PhytoscopeError, match=message)


def reflectance(height=40, width=50, seed=0):
    levels = np.array([0.04, 0.09, 0.06, 0.25, 0.45])[:, None, None]
    return (levels * np.random.default_rng(seed).uniform(0.5, 1.5, (5, height, width))).astype("f4")


def raster(path, values, names=None, transform=NORTH_UP, crs=UTM, colours=None, **options):
    count, height, width = values.shape
    profile = {"count": count, "height": height, "width": width, "dtype": values.dtype}
    with rasterio.open(path, "w", transform=transform, crs=crs, **profile, **options) as dataset:
        if colours:
            dataset.colorinterp = [rasterio.enums.ColorInterp[name] for name in colours]
        dataset.write(values)
        if names:
            dataset.descriptions = names
    return path


def layer(path, shapes, crs=UTM, **columns):
    gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs).to_file(path)
    return path


def saved(frame, path):
    frame.to_file(path)
    return path


def read(path):
    file, _, name = str(path).partition("|layername=")
    return gpd.read_file(file, layer=name or Path(file).stem)
