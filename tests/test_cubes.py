"""Cubes: reading, calibrating, aligning and denoising."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import spectral
import spyndex
from accuracy.palms import drift_errors
from rasterio import Affine
from scipy import ndimage
from support import ROLES, needs_data, raster, refused
from toolbox import DATA

import phytoscope
from phytoscope.analysis.cubes.alignment import clearest_band
from phytoscope.analysis.imagery.opening import open_image

WAVELENGTHS = np.linspace(500, 900, 201)
TRUTH = np.random.default_rng(0).uniform(0.1, 0.6, (201, 12, 15)).astype("f4")


def envi(path, values, interleave="bil", **header):
    header = {"wavelength": WAVELENGTHS.tolist()} | header
    spectral.envi.save_image(
        str(path), values.transpose(1, 2, 0), interleave=interleave, metadata=header
    )
    return path


def values_of(file):
    with rasterio.open(file) as dataset:
        return dataset.read()


@pytest.mark.parametrize("interleave", ["bil", "bip", "bsq"])
def test_envi_with_micrometres_a_scale_and_bad_bands(interleave, tmp_path):
    good = np.arange(201) % 50 != 7
    header = {
        "wavelength": (WAVELENGTHS / 1000).round(4).tolist(),
        "bbl": good.astype(int).tolist(),
        "reflectance scale factor": 10000,
    }
    cube = open_image(
        [envi(tmp_path / "a.hdr", (TRUTH * 10000).round().astype("i2"), interleave, **header)]
    )
    assert [band.wavelength for band in cube.bands] == pytest.approx(WAVELENGTHS[good])
    assert cube.units == "reflectance"
    np.testing.assert_allclose(cube.read(cube.whole), TRUTH[good], atol=1e-4)


def test_a_short_data_file_is_refused(tmp_path):
    envi(tmp_path / "a.hdr", TRUTH)
    (tmp_path / "a.img").write_bytes((tmp_path / "a.img").read_bytes()[:-5000])
    with refused("shorter than the header"):
        open_image([tmp_path / "a.hdr"])


def test_indices_go_by_wavelength(tmp_path):
    file, at = (
        raster(tmp_path / "a.tif", TRUTH),
        dict(zip(WAVELENGTHS, TRUTH.astype(float), strict=True)),
    )
    phytoscope.vegetation_indices(
        input=file, bands="500 to 900", indices="ndvi,ndre,osavi2,mtci", output=tmp_path / "b.tif"
    )
    expected = [
        spyndex.computeIndex("NDVI", {"N": at[800], "R": at[660]}),
        spyndex.computeIndex("NDREI", {"N": at[800], "RE1": at[720]}),
        spyndex.computeIndex("OSAVI", {"N": at[800], "R": at[670]}) * 1.16,
        spyndex.computeIndex("MTCI", {"RE2": at[754], "RE1": at[708], "R": at[680]}),
    ]
    np.testing.assert_allclose(values_of(tmp_path / "b.tif"), expected, rtol=1e-3, atol=1e-6)
    with refused("evi needs the blue band, but a.tif has only 500nm to 900nm"):
        phytoscope.vegetation_indices(
            input=file, bands="500 to 900", indices="evi", output=tmp_path / "b.tif"
        )
    with refused("mtci needs the 754nm"):
        phytoscope.vegetation_indices(
            input=raster(tmp_path / "c.tif", TRUTH[:5], ROLES),
            indices="mtci",
            output=tmp_path / "b.tif",
        )


def test_calibration_undoes_uneven_light_and_dark_current(tmp_path):
    light, dark = np.random.default_rng(1).uniform(
        [[[[2000]]], [[[50]]]], [[[[9000]]], [[[200]]]], (2, 201, 1, 15)
    )
    files = {
        name: envi(tmp_path / f"{name}.hdr", (values * light + dark).round().astype("u2"))
        for name, values in (
            ("input", TRUTH),
            ("white", np.full((1, 4, 1), 0.95)),
            ("dark", np.zeros((1, 4, 1))),
        )
    }
    phytoscope.calibrate_cube(**files, panel=0.95, output=tmp_path / "out.tif")
    result = open_image([tmp_path / "out.tif"])
    np.testing.assert_allclose(result.read(result.whole), TRUTH, atol=1e-3)
    assert result.units == "reflectance" and result.bands[1].wavelength == 502
    with refused("swapped"):
        phytoscope.calibrate_cube(
            input=files["input"],
            white=files["dark"],
            dark=files["white"],
            output=tmp_path / "out.tif",
        )


def assert_mnf_equals_spectral_python(file, values, tmp_path):
    data = values.transpose(1, 2, 0).astype(float)
    reference = spectral.mnf(spectral.calc_stats(data), spectral.noise_from_diffs(data))
    phytoscope.denoise_cube(
        input=file,
        components=10,
        output=tmp_path / "d.tif",
        output_components=tmp_path / "c.tif",
        report=tmp_path / "r.html",
    )
    ours, theirs = (
        values_of(tmp_path / "c.tif"),
        np.real(reference.reduce(data, num=10)).transpose(2, 0, 1),
    )
    # A component's variance is its eigenvalue.
    np.testing.assert_allclose(
        ours.var(axis=(1, 2), ddof=1), reference.napc.eigenvalues[:10].real, rtol=1e-3
    )
    signs = np.sign((ours * theirs).sum(axis=(1, 2), keepdims=True))
    np.testing.assert_allclose(ours * signs, theirs, atol=0.01)
    np.testing.assert_allclose(
        values_of(tmp_path / "d.tif"),
        np.real(reference.denoise(data, num=10)).transpose(2, 0, 1),
        atol=1e-3 * np.abs(data).max(),
    )


@needs_data
@pytest.mark.parametrize("name", ["corn-kernel-hyperspectral.raw", "SJER_052_hyperspectral.tif"])
def test_mnf_of_real_cubes(name, tmp_path):
    assert_mnf_equals_spectral_python(
        DATA / "cubes" / name, values_of(DATA / "cubes" / name), tmp_path
    )


def noisy_cube(side):
    random = np.random.default_rng(0)
    maps = (
        ndimage.gaussian_filter(random.normal(size=(12, side, side)), (0, 4, 4))
        * np.geomspace(2, 0.1, 12)[:, None, None]
    )
    clean = 0.4 + np.tensordot(random.normal(0, 0.1, (201, 12)), maps, 1)
    return clean, (clean + random.normal(0, 0.01, clean.shape)).astype("f4")


def test_mnf_in_several_float32_blocks(tmp_path):
    values = noisy_cube(260)[1]
    assert_mnf_equals_spectral_python(envi(tmp_path / "a.hdr", values), values, tmp_path)


def test_denoising_finds_the_signal_and_leaves_out_nodata(tmp_path):
    clean, values = noisy_cube(120)
    values[:, :30, :30] = -9999
    result = phytoscope.denoise_cube(
        input=raster(tmp_path / "a.tif", values, nodata=-9999), output=tmp_path / "d.tif"
    )
    error = values_of(tmp_path / "d.tif") - clean
    assert result["COMPONENTS"] == 12
    assert np.isnan(error[:, :30, :30]).all() and np.isnan(error).sum() == 201 * 900
    assert np.nanstd(error) < 0.003


def test_drift_is_recovered_across_the_red_edge(palms):
    table, truth = (
        pd.read_csv(palms / "shifts.csv"),
        pd.read_csv(palms / "simulated/true_drift.csv"),
    )
    assert np.hypot(table["shift_x"], table["shift_y"]).max() > 8
    assert table["converged"].all()
    assert drift_errors(table, truth, 384).max() < 0.15
    with rasterio.open(palms / "aligned.tif") as aligned:
        empty = np.isnan(aligned.read([1, 200, 392]))
    assert (
        (empty == empty[0]).all()
        and 0.02 < empty.mean() < 0.2
        and not empty[:, 30:-30, 30:-30].any()
    )


def test_a_band_of_noise_is_named(tmp_path, caplog):
    random = np.random.default_rng(0)
    scene = ndimage.gaussian_filter(random.normal(size=(140, 140)), 2) + 0.5
    values = np.stack(
        [(1 - scene if n > 9 else scene)[n // 3 :, :][:128, :128] for n in range(20)]
    ).astype("f4")
    values[5] = random.uniform(0.1, 0.9, (128, 128))
    file = envi(tmp_path / "a.hdr", values, "bip", wavelength=list(range(600, 800, 10)))
    result = phytoscope.align_bands(
        input=file, template="602nm", output=tmp_path / "b.tif", report=tmp_path / "r.html"
    )
    assert (result["TEMPLATE"], result["UNCONVERGED"]) == (
        1,
        1,
    ) and "did not converge: 650nm." in caplog.text
    np.testing.assert_allclose(
        values_of(tmp_path / "b.tif")[19, 10:-10, 10:-10], 1 - scene[10:118, 10:118], atol=0.005
    )
    assert not list(tmp_path.glob("*scratch*"))


@needs_data
@pytest.mark.parametrize(
    "name",
    [
        "small-orthomosaics/plantcv_615_5band.tif",
        "wheat-trial/EX_10_DAP_52_2021_Casselton_YT_06-28_5band.tif",
    ],
)
def test_drift_added_to_real_imagery_is_recovered(name, tmp_path):
    image = open_image([DATA / name], ",".join(ROLES))
    values, random, middle = (
        image.read(image.whole),
        np.random.default_rng(0),
        (image.width / 2, image.height / 2),
    )
    drifts = [
        Affine.translation(*random.uniform(-10, 10, 2))
        * Affine.rotation(random.uniform(-1, 1), middle)
        for _ in range(5)
    ]
    template = clearest_band(image)
    drifts[template] = Affine.identity()
    x, y = np.meshgrid(np.arange(image.width) + 0.5, np.arange(image.height) + 0.5)
    moved = np.stack(
        [
            ndimage.map_coordinates(v, np.subtract(~d * (x, y), 0.5)[::-1], order=1, cval=np.nan)
            for v, d in zip(values, drifts, strict=True)
        ]
    )
    tables, valid = [], ~np.isnan(values[0])
    for bands in (values, moved):
        phytoscope.align_bands(
            input=raster(tmp_path / "a.tif", bands, ROLES),
            template=ROLES[template],
            output=tmp_path / "b.tif",
            output_shifts=tmp_path / "s.csv",
        )
        tables.append(pd.read_csv(tmp_path / "s.csv")[list("abcdef")].to_numpy())
    errors = [
        np.sqrt(
            np.square(np.subtract(Affine(*after) * (x, y), drift * Affine(*before) * (x, y)))
            .sum(axis=0)[valid]
            .mean()
        )
        for before, after, drift in zip(*tables, drifts, strict=True)
    ]
    assert max(errors) < 0.1
