"""Layers as they come: any CRS, any geometry, awkward columns, and a step's own output."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import Affine
from support import NORTH_UP, ROLES, UTM, layer, raster, read, reflectance, refused, saved

import phytoscope
from phytoscope.analysis.geometry.shapes import in_metres, moved_to, transformed
from phytoscope.analysis.tables.reading import read_layer
from phytoscope.analysis.tables.writing import write_rows

FEET = "+proj=utm +zone=31 +datum=WGS84 +units=us-ft"


def box(*pixels):
    return transformed(shapely.box(*pixels), NORTH_UP)


def test_odd_geometry_keeps_its_row(tmp_path):
    values = reflectance()
    bow_tie = transformed(shapely.Polygon([(10, 10), (20, 20), (20, 10), (10, 20)]), NORTH_UP)
    shapes = {
        "plain": box(0, 0, 4, 5),
        "multipart": box(0, 0, 4, 2) | box(30, 30, 32, 36),
        "3D": shapely.force_3d(box(0, 0, 4, 5), 7),
        "invalid": bow_tie,
        "collection": shapely.GeometryCollection(
            [box(0, 0, 4, 2) | box(30, 30, 32, 36), box(9, 9, 9, 9).centroid]
        ),
        "empty": shapely.Polygon(),
        "missing": None,
        "off the raster": box(900, 900, 905, 905),
        "under a pixel": box(3.1, 3.1, 3.3, 3.3),
        "half off": box(-4, 0, 4, 5),
    }
    plants = layer(tmp_path / "plants.gpkg", shapes.values(), name=list(shapes))
    phytoscope.plant_statistics(
        input=raster(tmp_path / "a.tif", values, ROLES), plants=plants, output=tmp_path / "m.gpkg"
    )
    found = read(tmp_path / "m.gpkg").set_index("name")
    assert found["pixels"].drop("invalid").tolist() == [20, 20, 20, 20, 0, 0, 0, 0, 20]
    assert 40 <= found["pixels"]["invalid"] <= 60
    assert found["ndvi_mean"].isna().tolist() == (found["pixels"] == 0).tolist()
    expected = (values[4] / values[2])[:5, :4].mean()
    np.testing.assert_allclose(found["sr_mean"][["plain", "3D", "half off"]], expected, rtol=1e-5)


def chain(field, folder, crs):
    """Every algorithm that takes plants or plots, with both in this CRS and some of them odd."""
    folder.mkdir()
    plants, plots = (read(field / f"{name}.gpkg").to_crs(crs) for name in ("true_plants", "plots"))
    if crs != UTM:
        plants.geometry = [
            shapely.MultiPolygon([p]) for p in shapely.force_3d(plants.geometry.to_numpy())
        ]
        plants = pd.concat(
            [plants, plants[:2].assign(geometry=[None, shapely.Polygon()], health=None)],
            ignore_index=True,
        )
    plants, plots = (
        saved(plants.set_crs(crs, allow_override=True), folder / "plants.gpkg"),
        saved(plots, folder / "plots.gpkg"),
    )
    output = {"output": folder / "out.gpkg"}
    figures = [
        phytoscope.plant_statistics(
            input=field / "orthomosaic.tif", plants=plants, indices="ndvi", output=folder / "m.gpkg"
        ),
        {"NDVI": read(folder / "m.gpkg")["ndvi_mean"].mean()},
        phytoscope.plan_scouting(input=folder / "m.gpkg", label_field="none", **output),
        phytoscope.number_plants(input=plants, plots=plots, **output),
        phytoscope.plot_summary(input=plants, plots=plots, **output) | {"OUTSIDE": 0},
        phytoscope.disease_hotspots(input=plants, distance=1.5, **output),
        phytoscope.disease_progress(
            input=[plants, plants], dates="14/07/2026, 1 Aug 2026", plots=plots, **output
        ),
        phytoscope.evaluate_detections(
            input=plants, reference=field / "true_plants.gpkg", distance=0.05
        ),
        phytoscope.plot_grid(
            boundary=saved(read(field / "boundary.gpkg").to_crs(crs), folder / "b.gpkg"),
            plot_length=3,
            plot_width=2,
            **output,
        ),
    ]
    return {
        f"{n} {k}": v
        for n, some in enumerate(figures)
        for k, v in some.items()
        if isinstance(v, int | float)
    }


@pytest.fixture(scope="module")
def in_utm(field, tmp_path_factory):
    return chain(field, tmp_path_factory.mktemp("utm") / "a", UTM)


@pytest.mark.parametrize("crs", ["EPSG:4326", FEET])
def test_degrees_and_feet_give_what_metres_give(crs, field, in_utm, tmp_path):
    assert chain(field, tmp_path / "a", crs) == pytest.approx(in_utm, rel=0.01, abs=0.002)


def test_each_step_runs_again_on_its_own_output(field, classifier, tmp_path):
    mosaic, plots = field / "orthomosaic.tif", field / "plots.gpkg"
    steps = [
        (phytoscope.plant_statistics, "plants", {"input": mosaic, "model": classifier}),
        (phytoscope.classify_plants, "input", {"model": classifier}),
        (phytoscope.number_plants, "input", {"plots": plots}),
        (phytoscope.disease_hotspots, "input", {}),
    ]
    last = field / "true_plants.gpkg"
    for number, (step, parameter, options) in enumerate(steps):
        once, twice = (tmp_path / f"{number}{name}.gpkg" for name in "ab")
        figures = (
            step(**{parameter: last}, output=once, **options),
            step(**{parameter: once}, output=twice, **options),
        )
        assert (
            len({tuple(v for v in some.values() if not isinstance(v, str)) for some in figures})
            == 1
        )
        before, after, last = read(once), read(twice), twice
        pd.testing.assert_frame_equal(after[before.columns], before)
    assert (after["health"] == read(field / "true_plants.gpkg")["health"]).all()
    phytoscope.plot_summary(input=last, plots=plots, output=tmp_path / "p.gpkg")
    phytoscope.plot_summary(input=last, plots=tmp_path / "p.gpkg", output=tmp_path / "q.gpkg")
    pd.testing.assert_frame_equal(read(tmp_path / "q.gpkg"), read(tmp_path / "p.gpkg"))


def test_clashing_columns_lose_nothing(tmp_path):
    columns = {"NDVI_mean": ["mine"], "Pixels": [1], "recipe": ["soup"], "fid": ["x"], "geom": [2]}
    gpd.GeoDataFrame(columns, geometry=[box(0, 0, 4, 5)], crs=UTM).to_file(
        tmp_path / "plants.geojson"
    )
    given = {
        "input": raster(tmp_path / "a.tif", reflectance(), ROLES),
        "plants": tmp_path / "plants.geojson",
    }
    phytoscope.plant_statistics(output=tmp_path / "m.gpkg", **given)
    row = read(tmp_path / "m.gpkg").iloc[0]
    assert row[
        ["NDVI_mean_input", "Pixels_input", "recipe_input", "fid", "geom", "pixels"]
    ].tolist() == ["mine", 1, "soup", "x", 2, 20]
    with refused("would cut short"):
        phytoscope.plant_statistics(output=tmp_path / "m.shp", **given)


POLYGONS = st.lists(
    st.tuples(st.integers(0, 500), st.integers(0, 500)), min_size=3, max_size=9
).map(lambda corners: shapely.MultiPoint(corners).convex_hull.buffer(1, 2))


@given(
    POLYGONS,
    st.floats(-180, 180),
    st.floats(0.01, 2),
    st.sampled_from(["EPSG:4326", "EPSG:3857", FEET]),
)
def test_shapes_come_back_from_any_grid_and_crs_and_keep_their_area(shape, angle, size, crs):
    grid = (
        Affine.translation(500_000, 5_700_000) * Affine.rotation(angle) * Affine.scale(size, -size)
    )
    there = moved_to(np.array([transformed(shape, grid)]), UTM, crs)
    assert transformed(moved_to(there, crs, UTM), ~grid)[0].equals_exact(shape, 1e-4)
    frame = gpd.GeoDataFrame(geometry=there, crs=crs)
    assert in_metres(frame, frame)[0].area == pytest.approx(shape.area * size**2, rel=0.003)


@given(POLYGONS, st.sampled_from([".gpkg", ".shp", ".geojson", ".fgb"]))
def test_shapes_come_back_from_every_format(tmp_path_factory, shape, suffix):
    shape, file = transformed(shape, NORTH_UP), tmp_path_factory.mktemp("formats") / f"a{suffix}"
    write_rows(gpd.GeoDataFrame({"name": ["é"]}, geometry=[shape], crs=UTM), file)
    back = read_layer(file, "INPUT")
    assert (
        back.crs == UTM
        and back["name"][0] == "é"
        and back.geometry[0].hausdorff_distance(shape) < 1e-6
    )
