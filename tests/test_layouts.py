"""One simulated field, written as each vendor and program would: the same plants and statistics."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import shapely
from rasterio.transform import Affine
from rasterio.windows import Window
from support import ROLES, raster, read, refused, saved

import phytoscope

SIDE = 320


@pytest.fixture(scope="module")
def ground(field):
    """Reflectance with a hole of nodata, and its place on the map."""
    with rasterio.open(field / "orthomosaic.tif") as dataset:
        window = Window(dataset.width // 2 - SIDE, dataset.height // 2 - SIDE // 2, SIDE, SIDE)
        values = dataset.read(window=window).astype("f4") / 32768
        values[:, :40, :60] = np.nan
        return values, dataset.window_transform(window)


class Writing:
    def __init__(self, folder, values, transform):
        self.folder, self.values, self.transform = folder, values, transform

    def file(self, order=range(5), fill=np.nan, counts=False, alpha=False, name="a.tif", **options):
        values = self.values[list(order)] * (32768 if counts else 1)
        values = np.nan_to_num(values, nan=fill).astype("u2" if counts else "f4")
        if alpha:
            values = np.concatenate(
                [values, 255 * np.isfinite(self.values[:1])], dtype=values.dtype, casting="unsafe"
            )
            options["colours"] = ["gray", *["undefined"] * (len(values) - 2), "alpha"]
        return raster(self.folder / name, values, transform=self.transform, **options)

    def per_band(self, pattern, names, **options):
        return [
            self.file([n], name=pattern.format(word), **options) for n, word in enumerate(names)
        ]

    def copied(self, driver, name):
        rasterio.shutil.copy(self.file(names=ROLES), self.folder / name, driver)
        return self.folder / name

    def masked(self):
        with rasterio.open(file := self.file(fill=0.3, names=ROLES), "r+") as dataset:
            dataset.write_mask(np.isfinite(self.values[0]))
        return file

    def on_other_grids(self):
        files = self.per_band("result_{}.tif", ROLES)
        wider = np.pad(self.values[4:], ((0, 0), (3, 1), (2, 5)), constant_values=np.nan)
        raster(files[4], wider, transform=self.transform * Affine.translation(-2.02, -2.97))
        return files


TERRA = ["Blue", "Green", "Red", "RedEdge", "NIR"]
ODM = ["Red", "Green", "Blue", "NIR", "RedEdge", "Panchro", "LWIR", ""]
LAYOUTS = {
    "Pix4Dmapper": lambda w: (
        w.per_band(
            "x_transparent_reflectance_{}.tif", ["blue", "green", "red", "red edge", "nir"],
            fill=-10000, nodata=-10000, blockysize=1, compress="lzw",
        ), "",
    ),
    "Pix4Dfields": lambda w: (w.file([0, 1, 2, 3, 4, 1], 0.2, alpha=True), "pix4dfields"),
    "Metashape": lambda w: (w.file(fill=65535, counts=True, nodata=65535), "metashape"),
    "RedEdge-P": lambda w: (w.file([0, 1, 1, 2, 3, 4], 0, True), "metashape-rededge-p"),
    "OpenDroneMap": lambda w: (w.file([2, 1, 0, 4, 3, 1, 1], 0.2, alpha=True, names=ODM), ""),
    "DJI Terra": lambda w: (w.per_band("result_{}.tif", TERRA), ""),
    "MicaSense": lambda w: (w.file([0, 1, 2, 4, 3], -3.4e38), "MicaSense"),
    "Phantom 4": lambda w: (w.file(fill=0, nodata=0, tiled=True), "phantom4m"),
    "VRT": lambda w: (w.copied("VRT", "a.vrt"), ""),
    "COG": lambda w: (w.copied("COG", "cog.tif"), ""),
    "mask band": lambda w: (w.masked(), ""),
    "other grids": lambda w: (w.on_other_grids(), ""),
}  # fmt: skip


def results(folder, detector, imagery, bands="", **options):
    reading = {"input": imagery, "bands": bands}
    phytoscope.detect_plants(model=detector, output=folder / "found.gpkg", **reading, **options)
    phytoscope.plant_statistics(
        plants=folder / "found.gpkg", output=folder / "measured.gpkg", **reading
    )
    return read(folder / "measured.gpkg").drop(columns="image")


@pytest.fixture(scope="module")
def expected(ground, detector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    found = results(folder, detector, Writing(folder, *ground).file(names=ROLES))
    assert len(found) > 40
    return found


def assert_same(found, expected, shapes=None):
    own = ["geometry", "flight"]  # the flight says how its files are read
    pd.testing.assert_frame_equal(found.drop(columns=own), expected.drop(columns=own), atol=2e-4)
    assert shapely.equals_exact(
        shapes if shapes is not None else found.geometry, expected.geometry, 1e-4
    ).all()


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_plants_and_statistics(
    name, ground, detector, expected, tmp_path
):
    assert_same(results(tmp_path, detector, *LAYOUTS[name](Writing(tmp_path, *ground))), expected)


def test_so_does_a_rotated_geotransform(ground, detector, expected, tmp_path):
    values, transform = ground
    turned = Affine.rotation(31, (transform.c, transform.f)) * transform
    found = results(tmp_path, detector, Writing(tmp_path, values, turned).file(names=ROLES))
    back = (transform * ~turned).to_shapely()
    assert_same(found, expected, found.affine_transform(back))


def test_so_do_other_thread_counts_and_batches(ground, detector, expected, tmp_path, monkeypatch):
    from phytoscope.models.detector import detection

    file = Writing(tmp_path, *ground).file(names=ROLES)
    monkeypatch.setenv("PHYTOSCOPE_THREADS", "1")
    assert_same(results(tmp_path, detector, file), expected)
    alone = results(tmp_path, detector, file, tile_size=128)
    monkeypatch.setattr(detection, "_tiles_at_once", lambda _: 4)  # as on a GPU
    assert_same(results(tmp_path, detector, file, tile_size=128), alone)


@pytest.mark.parametrize("camera", ["mavic3m", "Sequoia"])
def test_cameras_without_blue_give_every_index_but_evi(camera, ground, expected, tmp_path):
    file, plants = (
        Writing(tmp_path, *ground).file([1, 2, 3, 4]),
        saved(expected[["geometry"]], tmp_path / "p.gpkg"),
    )
    phytoscope.plant_statistics(input=file, bands=camera, plants=plants, output=tmp_path / "m.gpkg")
    found = read(tmp_path / "m.gpkg").filter(like="_mean")
    pd.testing.assert_frame_equal(found, expected.filter(like="_mean").drop(columns="evi_mean"))


def test_rgb_is_the_same_as_bytes_with_alpha_and_as_floats(ground, expected, tmp_path):
    values, transform = ground
    colours, tags = (values[[2, 1, 0]] * 600).round().clip(1, 254), ["red", "green", "blue"]
    with_alpha = np.concatenate([np.nan_to_num(colours, nan=90), 255 * np.isfinite(colours[:1])])
    files = [
        raster(
            tmp_path / "a.tif", with_alpha.astype("u1"), None, transform, colours=[*tags, "alpha"]
        ),
        raster(
            tmp_path / "b.tif",
            np.nan_to_num(colours, nan=255),
            None,
            transform,
            colours=tags,
            nodata=255,
        ),
    ]
    plants = saved(expected[["geometry"]], tmp_path / "p.gpkg")
    for file in files:
        phytoscope.plant_statistics(input=file, plants=plants, output=file.with_suffix(".gpkg"))
    one, other = (read(file.with_suffix(".gpkg")).drop(columns="flight") for file in files)
    pd.testing.assert_frame_equal(one, other)
    assert (one["pixels"] == expected["pixels"]).all() and "exg_mean" in one


@pytest.mark.parametrize(
    ("bands", "message"),
    [
        ("blue,green,nir,rededge,red", "darker in NIR than in red"),
        ("nir,rededge,red,green,blue", "darker in NIR than in"),
        ("micasense", "darker in NIR than in the red edge"),
        ("", "Set BANDS"),
    ],
)
def test_an_impossible_or_unknown_order_is_refused(bands, message, ground, tmp_path):
    with refused(message):
        phytoscope.check_inputs(input=Writing(tmp_path, *ground).file(), bands=bands)


def test_a_flooded_field_is_not_mistaken_for_swapped_bands(ground, tmp_path):
    values = ground[0].copy()
    values[:, :-20] = np.array([0.05, 0.08, 0.09, 0.05, 0.02])[:, None, None]  # muddy water
    assert phytoscope.check_inputs(input=raster(tmp_path / "a.tif", values, ROLES))[
        "BANDS"
    ].endswith("nir")


def test_a_model_never_runs_silently_on_another_scale(
    ground, detector, classifier, tmp_path, caplog
):
    counts = {"input": Writing(tmp_path, *ground).file(fill=0, counts=True, names=ROLES)}
    detecting = counts | {"model": detector, "output": tmp_path / "found.gpkg"}
    with refused("trained on reflectance, but a.tif holds counts"):
        phytoscope.detect_plants(**detecting)
    with refused("would reflect"):
        phytoscope.detect_plants(scale=255, **detecting)
    phytoscope.detect_plants(scale=65535, **detecting)
    assert "check SCALE" in caplog.text
    measuring = counts | {
        "plants": tmp_path / "found.gpkg",
        "model": classifier,
        "output": tmp_path / "m.gpkg",
    }
    with refused("units=reflectance"):
        phytoscope.plant_statistics(**measuring)
    phytoscope.plant_statistics(scale=65535, **measuring)
    phytoscope.classify_plants(
        input=tmp_path / "m.gpkg", model=classifier, output=tmp_path / "c.gpkg"
    )
    assert "unlike anything in training" in caplog.text


def test_scale_tags_that_lead_to_radiance_are_not_reflectance(ground, tmp_path):
    with rasterio.open(
        file := Writing(tmp_path, *ground).file(fill=0, counts=True, names=ROLES), "r+"
    ) as dataset:
        dataset.scales = [0.01] * 5
    with refused("evi needs reflectance"):
        phytoscope.vegetation_indices(input=file, indices="evi", output=tmp_path / "evi.tif")


def test_a_trial_extent_finds_what_the_whole_run_finds_there(ground, detector, tmp_path):
    file = Writing(tmp_path, *ground).file(names=ROLES)
    whole = results(tmp_path, detector, file, tile_size=128)
    left, bottom, right, top = whole.to_crs(4326).total_bounds
    sides = left, (left + right) / 2, (bottom + top) / 2, top
    part = results(
        tmp_path, detector, file, tile_size=128, extent=f"{','.join(map(str, sides))} [EPSG:4326]"
    )
    inside = whole[whole.centroid.to_crs(4326).within(shapely.box(*sides[::2], *sides[1::2]))]
    assert (
        len(part) > 4
        and shapely.equals_exact(part.geometry.to_numpy(), inside.geometry.to_numpy(), 1e-4).all()
    )
    with refused("EXTENT does not overlap"):
        results(tmp_path, detector, file, extent="0,1,0,1")
