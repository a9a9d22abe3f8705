"""The reader: every vendor's layout gives the same values, and nothing is guessed."""

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import Affine
from rasterio.windows import Window
from support import NORTH_UP, ROLES, raster, reflectance, refused

import phytoscope
from phytoscope.analysis.imagery.opening import open_image
from phytoscope.analysis.imagery.resampled import Resampled

TRUTH = reflectance()
HOLE = np.s_[:, :6, :9]


def holed(values, nodata):
    values = values.copy()
    values[HOLE] = nodata
    return values


def counts(scale):
    return (TRUTH * scale).round().astype("u2")


def with_alpha(values):
    return np.concatenate([values, holed(np.full_like(values[:1], 255), 0)])


def per_band(folder, pattern, names):
    values = holed(TRUTH, -10000)
    files = [
        raster(folder / pattern.format(n), v[None], nodata=-10000)
        for n, v in zip(names, values, strict=True)
    ]
    return sorted(files), "", None


ALPHA = ["gray"] + ["undefined"] * 4 + ["alpha"]
LAYOUTS = {
    "pix4dmapper": lambda d: per_band(
        d, "x_transparent_reflectance_{}.tif", ["blue", "green", "red", "red edge", "nir"]
    ),
    "dji terra": lambda d: per_band(d, "result_{}.tif", ["Blue", "Green", "Red", "RedEdge", "NIR"]),
    "pix4dfields": lambda d: (
        [raster(d / "a.tif", with_alpha(TRUTH), colours=ALPHA)],
        "Pix4Dfields",
        None,
    ),
    "metashape": lambda d: (
        [raster(d / "a.tif", holed(counts(32768), 65535), nodata=65535)],
        "metashape",
        None,
    ),
    "rededge-p": lambda d: (
        [raster(d / "a.tif", holed(counts(32768), 0)[[0, 1, 1, 2, 3, 4]])],
        "metashape-rededge-p",
        None,
    ),
    "opendronemap": lambda d: (
        [
            raster(
                d / "a.tif",
                with_alpha(TRUTH[[2, 1, 0, 4, 3]]),
                ["Red", "Green", "Blue", "NIR", "Rededge", ""],
                colours=ALPHA,
            )
        ],
        "",
        None,
    ),
    "micasense": lambda d: (
        [raster(d / "a.tif", holed(TRUTH, np.nan)[[0, 1, 2, 4, 3]])],
        "micasense",
        None,
    ),
    "wavelengths": lambda d: (
        [raster(d / "a.tif", holed(counts(10000), 0), nodata=0)],
        "475, 560, 668, 717, 840",
        10000,
    ),
    "undeclared nodata": lambda d: ([raster(d / "a.tif", holed(TRUTH, -3.4e38), ROLES)], "", None),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_reads_and_stacks_as_the_same_reflectance(name, tmp_path):
    files, bands, scale = LAYOUTS[name](tmp_path)
    phytoscope.stack_bands(input=files, bands=bands, scale=scale, output=tmp_path / "stack.tif")
    for image in (open_image(files, bands, scale), open_image([tmp_path / "stack.tif"])):
        assert image.units == "reflectance"
        values = image.select(ROLES, "").read(image.whole)
        np.testing.assert_allclose(values, holed(TRUTH, np.nan), atol=1e-4)


def test_band_files_on_shifted_grids_are_lined_up(tmp_path):
    red = raster(tmp_path / "a_red.tif", TRUTH[2:3])
    nir = raster(
        tmp_path / "a_nir.tif", TRUTH[4:, 2:, 3:], transform=NORTH_UP * Affine.translation(3, 2)
    )
    image = open_image([red, nir])
    values = image.read(image.whole)
    np.testing.assert_array_equal(values[:, 2:, 3:], TRUTH[[2, 4], 2:, 3:])
    assert np.isnan(values[:, :2]).all()


def test_neither_band_count_nor_colour_tags_decide(tmp_path):
    tags = ["red", "green", "blue", "undefined", "undefined"]
    with refused("Set BANDS"):
        open_image([raster(tmp_path / "a.tif", TRUTH, colours=tags)])


def test_nir_tagged_as_alpha_is_neither_a_mask_nor_dropped(tmp_path):
    values = (TRUTH[[2, 1, 0, 4]] * 255).astype("u1")
    values[3, 0, 0] = 0
    file = raster(tmp_path / "a.tif", values, colours=["red", "green", "blue", "alpha"])
    with refused("Set BANDS"):
        open_image([file])
    image = open_image([file], "red,green,blue,nir")
    np.testing.assert_array_equal(image.read(image.whole), values)


def test_a_pixel_saturated_in_one_band_is_still_a_leaf(tmp_path):
    values = np.full((3, 2, 2), 100, "u1")
    values[:, 0, 0], values[1, 1, 1] = 255, 255
    image = open_image([raster(tmp_path / "a.tif", values, nodata=255)])
    assert image.units == "colour"
    assert np.isnan(image.read(image.whole)[0]).tolist() == [[True, False], [False, False]]


@pytest.mark.parametrize(
    ("bands", "scale", "message"),
    [
        ("blue,green,red", None, "describes 3 bands, but a.tif has 5"),
        ("blue,green,red,red,nir", None, "names a band twice"),
        ("blue,green,red,edge,nir", None, "'edge' is not a band"),
        ("phantom4m", 255, "Set SCALE"),
    ],
)
def test_wrong_bands_or_scale_are_refused(bands, scale, message, tmp_path):
    with refused(message):
        open_image([raster(tmp_path / "a.tif", counts(32768))], bands, scale)


def test_a_truncated_raster_leaves_no_output(tmp_path):
    file = raster(tmp_path / "a.tif", (reflectance(300, 300) * 1e4).astype("u2"))
    file.write_bytes(file.read_bytes()[:400_000])
    with refused("cannot be read"):
        phytoscope.vegetation_indices(input=file, bands="phantom4m", output=tmp_path / "out.tif")
    assert list(tmp_path.iterdir()) == [file]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return open_image([raster(tmp_path_factory.mktemp("a") / "a.tif", reflectance(90, 120), ROLES)])


@given(st.floats(0.04, 0.5), st.integers(-5, 20), st.integers(-5, 15), st.integers(1, 30))
def test_a_resampled_pixel_is_the_same_in_any_window(image, pixel_size, left, top, side):
    view = Resampled.at(image, pixel_size)
    everything = view.read(Window(-5, -5, view.whole.width + 60, view.whole.height + 60))
    expected = everything[:, top + 5 : top + 5 + side, left + 5 : left + 5 + side]
    np.testing.assert_allclose(view.read(Window(left, top, side, side)), expected, atol=1e-5)
    assert view.transform.a == pytest.approx(pixel_size, rel=0.021)


def test_pixel_size_is_metres_whatever_the_crs(tmp_path):
    for crs, transform, expected in [
        ("EPSG:4326", Affine(1e-6, 0, 3, 0, -1e-6, 60), (0.0558, 0.1114)),
        ("EPSG:2263", Affine(1, 0, 1e6, 0, -1, 2e5), (0.3048, 0.3048)),
        ("EPSG:3857", Affine(1, 0, 0, 0, -1, 8_399_738), (0.5, 0.5)),
    ]:
        file = raster(tmp_path / "a.tif", TRUTH, ROLES, transform, crs)
        assert open_image([file]).pixel_size == pytest.approx(expected, rel=0.005)


def test_replacing_a_raster_drops_its_stale_statistics(tmp_path):
    output, stale = tmp_path / "out.tif", tmp_path / "out.tif.aux.xml"
    stale.write_text("<PAMDataset/>")
    phytoscope.vegetation_indices(
        input=raster(tmp_path / "a.tif", TRUTH, ROLES), indices=["ndvi"], output=output
    )
    with rasterio.open(output) as dataset:
        assert dataset.descriptions == ("ndvi",)
    assert not stale.exists()
