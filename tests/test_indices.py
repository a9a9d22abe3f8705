import numpy as np
import pytest
import rasterio
import spyndex
from support import ROLES, raster, reflectance, refused

import phytoscope
from phytoscope.analysis.imagery.indices import INDICES, STUDY_INDICES

TRUTH = reflectance()
SPYNDEX_NAMES = {
    "mtvi": "MTVI1",
    "cigreen": "CIG",
    "cirededge": "CIRE",
    "ndre": "NDREI",
    "tcari_osavi": "TCARIOSAVI",
    "exg": "ExG",
    "exr": "ExR",
    "exgr": "ExGR",
    "osavi2": "OSAVI",
}


def indices_of(file, tmp_path, **options):
    phytoscope.vegetation_indices(input=file, output=tmp_path / "out.tif", **options)
    with rasterio.open(tmp_path / "out.tif") as dataset:
        return dict(zip(dataset.descriptions, dataset.read(), strict=True))


@pytest.mark.parametrize("name", sorted(set(INDICES) - {"mtci"}))
def test_formulas_equal_spyndex(name, tmp_path):
    values = TRUTH.astype(float)
    if name.startswith("ex"):  # the excess indices are defined on chromatic coordinates
        values = values / values[:3].sum(axis=0)
    terms = dict(zip(["B", "G", "R", "RE1", "N"], values, strict=True))
    terms |= {"g": 2.5, "C1": 6, "C2": 7.5, "L": 0.5 if name == "savi" else 1}
    expected = spyndex.computeIndex(SPYNDEX_NAMES.get(name, name.upper()), terms)
    ours = indices_of(raster(tmp_path / "a.tif", TRUTH, ROLES), tmp_path, indices=name)[name]
    np.testing.assert_allclose(
        ours, expected * (1.16 if name == "osavi2" else 1), rtol=1e-3, atol=1e-5
    )


def test_the_default_is_what_the_camera_can_give(tmp_path):
    assert list(indices_of(raster(tmp_path / "a.tif", TRUTH, ROLES), tmp_path)) == list(
        STUDY_INDICES
    )
    no_blue = indices_of(raster(tmp_path / "b.tif", TRUTH[1:]), tmp_path, bands="mavic3m")
    assert set(STUDY_INDICES) - set(no_blue) == {"evi"}
    rgb = indices_of(raster(tmp_path / "c.tif", (TRUTH[:3] * 900).astype("u1")), tmp_path)
    assert {"exg", "vari", "gli", "ngrdi"} <= set(rgb)
    with refused("evi needs the blue band"):
        indices_of(tmp_path / "b.tif", tmp_path, bands="mavic3m", indices="ndvi,EVI")


def test_nothing_is_computed_on_a_guessed_scale(tmp_path):
    file = raster(tmp_path / "a.tif", (TRUTH * 10000).astype("u2"), ROLES)
    assert set(indices_of(file, tmp_path)) == {
        "sr",
        "ndvi",
        "tvi",
        "cigreen",
        "gndvi",
        "ri",
        "cirededge",
        "ndre",
    }
    with refused("Set SCALE"):
        indices_of(file, tmp_path, indices="savi")


def test_an_undefined_pixel_is_nodata_in_that_index_only(tmp_path):
    values = TRUTH.copy()
    values[2, 0, 0] = 0
    result = indices_of(raster(tmp_path / "a.tif", values, ROLES), tmp_path)
    assert np.isnan(result["sr"][0, 0])
    assert result["ndvi"][0, 0] == 1
