"""Statistics against plain NumPy, on pixels chosen by GDAL."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rasterio.features import geometry_mask
from rasterio.transform import Affine
from rasterio.windows import Window
from scipy import ndimage
from support import NORTH_UP, ROLES, UTM, layer, needs_data, raster, read, reflectance, refused
from toolbox import DATA, run

import phytoscope
from phytoscope.analysis.geometry.shapes import transformed
from phytoscope.analysis.imagery.indices import STUDY_INDICES, Planes
from phytoscope.analysis.zonal import statistics
from phytoscope.analysis.zonal.pixels import pixel_runs
from phytoscope.analysis.zonal.recipe import STATISTICS


def by_numpy(values):
    values = values[np.isfinite(values)].astype(float)
    if not len(values):
        return [np.nan] * 5
    return [values.mean(), values.std(), *np.percentile(values, [50, 10, 90])]


def assert_matches_numpy(table, values, transform, shapes, names):
    planes = Planes(zip(ROLES, values.astype(float), strict=True))
    for (_, row), shape in zip(table.iterrows(), shapes, strict=True):
        inside = geometry_mask([shape], values.shape[1:], transform, invert=True)
        for name in names:
            ours = [row[f"{name}_{kind}"] for kind in STATISTICS]
            np.testing.assert_allclose(ours, by_numpy(planes[name][inside]), rtol=1e-4, atol=1e-5)


def blobs(seed, count=30):
    random = np.random.default_rng(seed)
    discs = shapely.buffer(
        shapely.points(random.uniform(-5, 55, (count, 2))), random.uniform(0.3, 12, count)
    )
    holed = shapely.difference(discs, shapely.buffer(shapely.centroid(np.roll(discs, 1)), 4))
    return shapely.union(
        holed,
        np.where(
            random.random(count) < 0.3, np.roll(discs, 2), discs[:1].item().centroid.buffer(0.2)
        ),
    )


@given(st.integers(0, 10_000))
def test_pixels_are_those_whose_centre_is_inside(seed):
    shapes, window = blobs(seed, 6), Window(3, 2, 40, 30)
    runs = pixel_runs(shapes, window)
    y, x = np.mgrid[2:32, 3:43] + 0.5
    expected = [np.flatnonzero(shapely.contains_xy(shape, x, y)) for shape in shapes]
    assert runs.counts(6).tolist() == list(map(len, expected))
    assert runs.positions().tolist() == np.concatenate(expected).tolist()


@given(
    arrays(
        "f4",
        st.tuples(st.integers(1, 4), st.integers(1, 40)),
        elements=st.floats(-100, 100, width=32) | st.sampled_from([np.nan, np.inf, -np.inf]),
    )
)
def test_summaries_equal_numpy(values):
    np.testing.assert_allclose(
        statistics.summarise(values.copy()), list(map(by_numpy, values)), atol=1e-4
    )


@pytest.mark.parametrize(
    "transform", [NORTH_UP, NORTH_UP * Affine.rotation(27) * Affine.scale(1, 1.3)]
)
@pytest.mark.parametrize("crs", [UTM, "EPSG:4326"])
def test_overlapping_polygons_on_any_grid_in_any_crs(transform, crs, tmp_path):
    values = reflectance()
    values[:, 10:14], values[2, 20:25, 20:25] = np.nan, 0
    shapes = transformed(blobs(0), transform)
    plants = layer(tmp_path / "p.gpkg", gpd.GeoSeries(shapes, crs=UTM).to_crs(crs), crs)
    file = raster(tmp_path / "a.tif", values, ROLES, transform)
    phytoscope.plant_statistics(
        input=file, plants=plants, raw_bands=True, output=tmp_path / "s.gpkg"
    )
    table = read(tmp_path / "s.gpkg")
    assert table.filter(regex="_(mean|std|median|p10|p90)$").shape == (30, 105)
    assert_matches_numpy(table, values, transform, shapes, [*STUDY_INDICES, "nir"])


def test_a_polygon_larger_than_a_window_is_measured_in_passes(tmp_path, monkeypatch):
    values = reflectance(1100, 1200)
    shapes = transformed([shapely.Point(600, 550).buffer(590), shapely.box(5, 5, 20, 20)], NORTH_UP)
    arguments = {
        "input": raster(tmp_path / "a.tif", values, ROLES),
        "plants": layer(tmp_path / "p.gpkg", shapes),
    }
    monkeypatch.setattr(statistics, "MOST_POLYGON_PIXELS", 2_500_000)
    phytoscope.plant_statistics(**arguments, indices="ndvi,evi,sr", output=tmp_path / "s.gpkg")
    assert_matches_numpy(read(tmp_path / "s.gpkg"), values, NORTH_UP, shapes, ["ndvi", "evi", "sr"])
    monkeypatch.setattr(statistics, "MOST_POLYGON_PIXELS", 1_000_000)
    with refused("Split it"):
        phytoscope.plant_statistics(**arguments, output=tmp_path / "t.gpkg")


def test_dead_tissue_counts_unless_soil_is_masked(tmp_path):
    values = np.broadcast_to(
        np.float32([0.04, 0.09, 0.05, 0.25, 0.45])[:, None, None], (5, 10, 10)
    ).copy()
    values[2, :, :4] = 0.45
    shapes = [
        *transformed(
            [shapely.box(0, 0, 10, 10), shapely.box(3.1, 3.1, 3.2, 3.2), shapely.box(90, 0, 99, 9)],
            NORTH_UP,
        ),
        None,
    ]
    arguments = {"input": raster(tmp_path / "a.tif", values, ROLES), "indices": "ndvi"}
    phytoscope.plant_statistics(
        **arguments,
        plants=layer(tmp_path / "p.gpkg", shapes, pixels=[1, 2, 3, 4]),
        output=tmp_path / "s.gpkg",
    )
    phytoscope.plant_statistics(
        **arguments, plants=tmp_path / "s.gpkg", mask_soil=True, output=tmp_path / "t.gpkg"
    )
    whole, masked = read(tmp_path / "s.gpkg"), read(tmp_path / "t.gpkg")
    assert (whole["ndvi_mean"][0], masked["ndvi_mean"][0]) == pytest.approx((0.48, 0.8))
    assert whole["canopy_cover"][0] == masked["canopy_cover"][0] == 0.6
    assert whole["ndvi_mean"][1:].isna().all()
    assert masked["ndvi_mean_input2"].equals(whole["ndvi_mean"])
    assert masked["pixels_input"].tolist() == [1, 2, 3, 4]


def test_trimmed_corners_leave_the_statistics_but_not_the_cover(tmp_path):
    values, outside = reflectance(), np.hypot(*np.indices((40, 50)) - 19.5) > 20.01
    values[2, outside] = 0.9
    plants = layer(tmp_path / "p.gpkg", transformed([shapely.box(0, 0, 40, 40)], NORTH_UP))
    tables = [
        read(
            phytoscope.plant_statistics(
                input=raster(tmp_path / "a.tif", values, ROLES),
                plants=plants,
                trim_corners=trim,
                output=tmp_path / "s.gpkg",
            )["OUTPUT"]
        ).iloc[0]
        for trim in (False, True)
    ]
    assert tables[0]["ndvi_p10"] < 0 < 0.6 < tables[1]["ndvi_p10"]
    assert tables[1]["pixels"] == pytest.approx(np.pi * 400, rel=0.03)
    assert tables[1]["canopy_cover"] == tables[0]["canopy_cover"]


def test_texture_equals_box_filters(tmp_path):
    values = reflectance()
    plants = layer(tmp_path / "p.gpkg", transformed([shapely.box(10, 10, 30, 25)], NORTH_UP))
    phytoscope.plant_statistics(
        input=raster(tmp_path / "a.tif", values, ROLES),
        plants=plants,
        texture=True,
        output=tmp_path / "s.gpkg",
    )
    grain = np.abs(ndimage.uniform_filter(values[4], 5) - ndimage.uniform_filter(values[4], 9))
    assert read(tmp_path / "s.gpkg")["nir_grain4"][0] == pytest.approx(
        grain[10:25, 10:30].mean(), rel=1e-4
    )


def test_a_models_texture_is_measured_at_its_own_pixel_size(field, classifier, tmp_path):
    def measure(factor):
        with rasterio.open(field / "orthomosaic.tif") as source:
            values = source.read(out_shape=tuple(round(factor * n) for n in source.shape))
            transform = source.transform * Affine.scale(1 / factor)
        file = raster(tmp_path / "a.tif", values, ROLES, transform, nodata=65535)
        phytoscope.plant_statistics(
            input=file,
            scale=32768,
            plants=field / "plots.gpkg",
            model=classifier,
            output=tmp_path / "s.gpkg",
        )
        return read(tmp_path / "s.gpkg").filter(like="grain")

    np.testing.assert_allclose(measure(2), measure(1), rtol=0.01)
    with refused("TEXTURE off"):
        measure(0.5)


def test_results_do_not_depend_on_the_thread_count(field, measured, tmp_path, monkeypatch):
    monkeypatch.setenv("PHYTOSCOPE_THREADS", "5")
    phytoscope.plant_statistics(
        input=field / "orthomosaic.tif",
        plants=field / "true_plants.gpkg",
        output=tmp_path / "s.gpkg",
    )
    assert read(tmp_path / "s.gpkg").equals(read(measured))


@needs_data
def test_wheat_plots_equal_numpy(tmp_path):
    file, plots = next(DATA.glob("wheat-trial/EX_10_*.tif")), DATA / "wheat-trial/Shapefile.shp"
    run(
        "plantstatistics",
        input=file,
        plants=plots,
        bands=",".join(ROLES),
        output=tmp_path / "s.gpkg",
    )
    with rasterio.open(file) as dataset:
        values, shapes = (
            dataset.read(masked=True).filled(np.nan),
            read(plots).to_crs(dataset.crs).geometry,
        )
    assert_matches_numpy(
        read(tmp_path / "s.gpkg"), values, dataset.transform, shapes, STUDY_INDICES
    )
