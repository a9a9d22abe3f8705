"""A plant is lost only where its ground was searched and there is evidence that it is gone."""

import shutil
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window
from support import ROLES, UTM, needs_data, raster, read, refused, saved
from toolbox import DATA

import phytoscope
from phytoscope.analysis.simulation.rendering import Renderer
from phytoscope.analysis.simulation.trial import DEAD, lay_out, outlines
from phytoscope.analysis.stand.registration import register

DAYS = (40, 60, 80)
HEALTHY_PLOTS = [1, 2, 4]


def fly(trial, folder, day, flown=None, missed=0.1, shift=(0, 0)):
    """A simulated flight's mosaic, and its plants as an imperfect detector finds them."""
    random = np.random.default_rng(day)
    renderer = Renderer(trial, day, 0.04)
    values = renderer(renderer.whole)
    if flown is not None:
        mask = rasterio.features.geometry_mask([flown], values.shape[1:], renderer.transform)
        values[:, mask] = np.nan
    moved = rasterio.Affine.translation(*shift) * renderer.transform
    mosaic = raster(folder / f"day{day}.tif", values, ROLES, moved, nodata=np.nan)
    plants = gpd.GeoDataFrame(trial.plants, geometry=outlines(trial, trial.plants.index), crs=UTM)
    found = plants[(plants["severity"] < DEAD) & (random.random(len(plants)) > missed)]
    found = found if flown is None else found[found.centroid.within(flown)]
    errors = random.normal(shift, 0.03, (len(found), 2))
    boxes = shapely.box(*(found.bounds.to_numpy() + np.tile(errors, 2)).T)
    layer = gpd.GeoDataFrame({"health": found["health"].to_numpy()}, geometry=boxes, crs=UTM)
    return mosaic, layer


@pytest.fixture(scope="module", params=[3, 4])
def season(request, tmp_path_factory):
    """Plants double in width. Some sicken and die, though not in the healthy plots.

    The second flight lacks a corner and has a hole, and each misses 10% of the plants.
    """
    folder = tmp_path_factory.mktemp("season")
    trial = lay_out(request.param, 0.055, 0)
    random = np.random.default_rng(request.param)
    onset = np.where(
        trial.plants["plot"].isin(HEALTHY_PLOTS), 999, random.uniform(20, 130, len(trial.plants))
    )
    corner = trial.plots.geometry[0].centroid.buffer(4.5)
    hole = trial.plots.geometry[1].centroid.buffer(1.5)
    partial = trial.boundary.buffer(1) - corner - hole
    flights = []
    for day, growth, flown, shift in zip(
        DAYS,
        (0.55, 0.85, 1.1),
        (None, partial, None),
        ((0, 0), (0.6, -0.3), (-0.4, 0.2)),
        strict=True,
    ):
        severity = np.clip((day - onset) / 25, 0, 1)
        plants = trial.plants.assign(
            radius=growth * trial.plants["radius"],
            severity=np.where(severity < 1, 0.6 * severity, 1),
            health=np.where(severity > 0, "diseased", "healthy"),
        )
        flights.append(fly(replace(trial, plants=plants), folder, day, flown, shift=shift))
    truth = gpd.GeoDataFrame(
        {"plot": trial.plants["plot"], "onset": onset, "death": onset + 25},
        geometry=gpd.points_from_xy(trial.plants["x"], trial.plants["y"]),
        crs=UTM,
    )
    mosaics, layers = map(list, zip(*flights, strict=True))
    return mosaics, layers, gpd.GeoDataFrame(trial.plots, crs=UTM), truth


def test_a_growing_season_with_a_partial_flight_and_missed_plants(season):
    mosaics, layers, plots, truth = season
    result = phytoscope.disease_progress(input=layers, dates=DAYS, plots=plots, imagery=mosaics)
    curves = result.output.set_index("plot").filter(like="incidence_day")
    assert curves.loc[HEALTHY_PLOTS].max(axis=None) < 0.03
    assert np.isnan(curves.loc[1, "incidence_day60"])  # most of it was not flown
    true_incidence = (truth["onset"] < 80).groupby(truth["plot"]).mean()
    np.testing.assert_allclose(curves["incidence_day80"], true_incidence, atol=0.08)
    plants = result.output_plants
    followed = plants.set_geometry(plants.centroid)[: len(layers[0])].sjoin_nearest(truth)
    died = followed["death"] <= 80
    assert died.sum() > 80
    assert followed["lost_day"][died].notna().mean() > 0.9
    assert followed["lost_day"][~died].notna().mean() < 0.01


@pytest.mark.parametrize("has_imagery", [True, False])
def test_unseen_and_missed_plants_are_not_dead(has_imagery, season):
    mosaics, layers, plots, _ = season
    result = phytoscope.plot_summary(
        input=layers[1],
        earlier=layers[0],
        plots=plots.set_geometry(plots.translate(0.6, -0.3)),
        imagery=mosaics[1] if has_imagery else (),
    )
    table = result.output.set_index("plot")
    assert table.loc[HEALTHY_PLOTS, "incidence"].max() < 0.03
    assert table.loc[1, "unseen"] > 70
    assert any("is not at hand (IMAGERY)" in note for note in result.notes) != has_imagery


@pytest.fixture(scope="module")
def young(tmp_path_factory):
    """A healthy field of plants that do not touch, with its mosaic."""
    trial = lay_out(6, 0.035, 0)
    trial = replace(trial, plants=trial.plants.assign(radius=0.6 * trial.plants["radius"]))
    mosaic, plants = fly(trial, tmp_path_factory.mktemp("young"), 30, missed=0)
    return mosaic, plants, gpd.GeoDataFrame(trial.plots, crs=UTM)


def test_ground_outside_the_extent_was_not_searched(young, tmp_path):
    mosaic, plants, plots = young
    left, bottom, right, top = plots.total_bounds
    extent = f"{left},{(left + right) / 2},{bottom},{top}"
    phytoscope.segment_plants(
        input=mosaic, plant_size=0.33, extent=extent, output=tmp_path / "a.gpkg"
    )
    later = saved(read(tmp_path / "a.gpkg").assign(health="healthy"), tmp_path / "later.gpkg")
    result = phytoscope.plot_summary(input=later, earlier=plants, plots=plots)
    assert result["INCIDENCE"] == 0
    assert result.output["unseen"].sum() == pytest.approx(len(plants) / 2, 0.1)
    assert any("shows no canopy" in note for note in result.notes)  # the layer led to its mosaic


@pytest.mark.parametrize("has_imagery", [True, False])
def test_a_recall_of_82_percent_leaves_a_healthy_field_healthy(has_imagery, young):
    mosaic, plants, plots = young
    later = plants.sample(frac=0.82, random_state=0)
    imagery = mosaic if has_imagery else ()
    result = phytoscope.plot_summary(input=later, earlier=plants, plots=plots, imagery=imagery)
    assert result.output["incidence"].max() < 0.03


def test_a_false_find_on_bare_soil_is_not_lost(young, tmp_path):
    mosaic, plants, plots = young
    between_rows = plants[::10].translate(*(0.45 * across_rows(plots)))
    false = gpd.GeoDataFrame({"health": "healthy"}, between_rows.index, geometry=between_rows)
    flights = [pd.concat([plants, false]), plants]
    result = phytoscope.disease_progress(
        input=flights, dates="1,9", plots=plots, imagery=[mosaic, shutil.copy(mosaic, tmp_path)]
    )
    assert result.output["incidence_day9"].max() < 0.01


def across_rows(plots):
    corners = shapely.get_coordinates(plots.geometry[0])
    return (corners[1] - corners[0]) / np.hypot(*(corners[1] - corners[0]))


@needs_data
def test_real_lettuces_that_were_missed_are_told_from_those_that_are_gone(tmp_path):
    mosaic = DATA / "small-orthomosaics/pliman_lettuce.tif"
    plants = phytoscope.segment_plants(input=mosaic, plant_size=0.2).output.assign(health="healthy")
    gone, missed = plants[5::10], plants[::10]
    with rasterio.open(mosaic) as source:
        values, transform = source.read(), source.transform
    pulled = rasterio.features.geometry_mask(
        gone.buffer(0.02), values.shape[1:], transform, invert=True
    )
    values[:, pulled] = values[:, 150:160, 10:11].mean(axis=(1, 2))[:, None]  # soil
    later = raster(tmp_path / "later.tif", values, ["red", "green", "blue"], transform, plants.crs)
    field = gpd.GeoDataFrame(geometry=[plants.union_all().envelope], crs=plants.crs)
    found = plants.drop(index=[*gone.index, *missed.index], columns="flight")
    result = phytoscope.plot_summary(input=found, earlier=plants, plots=field, imagery=later)
    assert result.output.loc[0, ["lost", "unseen"]].tolist() == [len(gone), len(missed)]


def test_layers_know_their_dates(young):
    mosaic, _, plots = young
    june, july = (
        phytoscope.segment_plants(input=mosaic, plant_size=0.33, date=date).output.assign(
            health=health
        )
        for date, health in (("14 June 2026", "healthy"), ("2026-07-04", "diseased"))
    )
    assert phytoscope.disease_progress(input=[july, june], plots=plots)["AUDPC"] == 10
    swapped = phytoscope.disease_progress(
        input=[july, june], dates="2026-06-14,2026-07-04", plots=plots
    )
    assert swapped["AUDPC"] == 10
    with refused("does not agree"):
        phytoscope.disease_progress(input=[june, july], dates="40,50", plots=plots)
    with refused("Exchange the two"):
        phytoscope.plot_summary(input=june, earlier=july, plots=plots)
    with refused("holds the flights of 2026-06-14, 2026-07-04"):
        phytoscope.plot_summary(input=pd.concat([june, july]), plots=plots)


def test_a_result_does_not_repeat_the_notes_on_another_flight(young, tmp_path):
    _, plants, plots = young
    first = phytoscope.plot_summary(input=plants, plots=plots[1:])
    later = phytoscope.plot_summary(input=plants, plots=plots, earlier=first.output_plants)
    page = phytoscope.field_report(
        input=later.output, output=tmp_path / "r.html"
    ).output.read_text()
    assert "lie in no plot" in first.notes[-1]
    assert "were found again" in page and "lie in no plot" not in page


def rows_of_plants(spacing=0.3, rows=20, plants=50):
    return np.indices((plants, rows)).reshape(2, -1).T * [spacing, 0.75]


@given(st.integers(0, 1000), st.floats(-1.2, 1.2), st.floats(-1.2, 1.2))
def test_close_plants_with_errors_in_their_boxes_are_found_again(seed, east, north):
    random = np.random.default_rng(seed)
    places = rows_of_plants()[random.random(1000) > 0.05]
    places = places + random.normal(0, 0.02, places.shape)
    first, second = (places + random.normal(0, 0.04, places.shape) for _ in range(2))
    partner = register(first, second + [east, north], 2).partner
    assert np.mean(partner < 0) < 0.01
    assert np.mean(partner == np.arange(len(places))) > 0.98


def test_identical_grids_are_not_shifted():
    found = register(rows_of_plants(1), rows_of_plants(1), 2)
    assert found.shift < 1e-6
    assert found.partner.tolist() == list(range(1000))


@needs_data
def test_following_a_real_map_of_plants_returns_its_own_columns():
    table = pd.read_csv(DATA / "trial-answers/tomato_tswv_map/data.csv")
    points = gpd.points_from_xy(table["x"] + 500_000, table["y"] + 5_700_000, crs=UTM)
    states = table.filter(like="diseased")
    flights = [gpd.GeoDataFrame({"health": states[name]}, geometry=points) for name in states]
    plots = gpd.GeoDataFrame(geometry=[points.union_all().envelope.buffer(1)], crs=UTM)
    result = phytoscope.disease_progress(input=flights, dates="0,13,35", plots=plots, healthy="0")
    assert (result.output_plants.filter(like="diseased").to_numpy() == states.to_numpy()).all()


def test_many_gaps_in_a_diseased_field_leave_no_incidence(field):
    plants, plots = read(field / "true_plants.gpkg"), read(field / "plots.gpkg")
    living = plants[plants["severity"] < 0.3]
    result = phytoscope.plot_summary(input=living, plots=plots)
    truth = read(field / "true_plots.gpkg")
    died = 1 - result.output["stand"] / truth["plants"]
    assert result["INCIDENCE"] is None
    assert result.output["incidence"][died > 0.15].isna().all()
    assert result.output["incidence_living"].notna().all()
    with refused("Run Plot summary with EARLIER"):
        phytoscope.trial_analysis(input=result.output)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5])
def test_gaps_are_counted_in_thinned_rows(share, field):
    plants, truth = read(field / "true_plants.gpkg"), read(field / "true_plots.gpkg")
    kept = plants.sample(frac=1 - share, random_state=0).assign(health="healthy")
    table = phytoscope.plot_summary(input=kept, plots=field / "plots.gpkg").output
    np.testing.assert_allclose(
        table["gaps"] + table["stand"], truth["gaps"] + truth["plants"], atol=2
    )


def test_alleys_and_weedy_tramlines_within_a_plot_are_not_gaps():
    places = rows_of_plants(0.5, rows=10, plants=20)
    is_planted = ~np.isin(places[:, 0], (4, 4.5, 5)) & (places[:, 1] != 3)
    points = shapely.points(np.vstack([places[is_planted][1:], [7.2, 3]]))
    health = np.resize(["healthy", "diseased"], len(points))
    plants = gpd.GeoDataFrame({"health": health}, geometry=points, crs=UTM)
    plots = gpd.GeoDataFrame(geometry=[shapely.box(-0.3, -0.4, 9.8, 7.2)], crs=UTM)
    result = phytoscope.plot_summary(input=plants, plots=plots)
    assert result.output["gaps"].tolist() == [1]
    assert result["INCIDENCE"] == pytest.approx(0.5, abs=0.01)


@needs_data
@pytest.mark.parametrize("plant_size", [0.2, 0.25])
def test_gaps_in_real_beds_of_four_by_four(plant_size):
    mosaic = DATA / "small-orthomosaics/pliman_lettuce.tif"
    plants = phytoscope.segment_plants(input=mosaic, plant_size=plant_size).output
    corners = [(5.55, 1.7), (6.9, 1.7), (8.5, 1.9), (5.5, 3.2), (6.85, 3.2), (8.45, 3.4)]
    beds = [shapely.box(x, y, x + 1.05, y + 1.05) for x, y in corners]
    beds = gpd.GeoSeries(beds, crs=plants.crs).translate(236_480, 7_929_170).to_frame("geometry")
    table = phytoscope.plot_summary(input=plants, plots=beds).output
    assert table["gaps"].tolist() == [0, 0, 1, 3, 0, 0]


@pytest.fixture(scope="module")
def tiles(unseen, tmp_path_factory):
    """The mosaic in four tiles, of which the eastern two overlap the western."""
    folder = tmp_path_factory.mktemp("tiles")
    with rasterio.open(unseen / "orthomosaic.tif") as whole:
        across, down = whole.width // 2, whole.height // 2
        for name, rows, columns in (
            ("nw", (0, down), (0, across)),
            ("ne", (0, down), (across - 100, whole.width)),
            ("sw", (down, whole.height), (0, across)),
            ("se", (down, whole.height), (across - 100, whole.width)),
        ):
            window = Window.from_slices(rows, columns)
            values = whole.read(window=window, masked=True) * np.float32(whole.scales[0])
            values = values.astype("f4").filled(np.nan)
            raster(
                folder / f"{name}.tif", values, ROLES, whole.window_transform(window), nodata=np.nan
            )
    return sorted(folder.glob("*.tif"))


def test_tiles_of_one_mosaic_are_one_flight(tiles, unseen, detector, classifier):
    options = {"detector": detector, "classifier": classifier, "plots": unseen / "plots.gpkg"}
    whole = phytoscope.map_disease(input=unseen / "orthomosaic.tif", **options)
    tiled = phytoscope.map_disease(input=tiles, **options)
    assert tiled.output_plots["plants"].tolist() == whole.output_plots["plants"].tolist()
    assert tiled["DISEASED"] == whole["DISEASED"]
    assert set(tiled.output_plants["image"]) == {tile.name for tile in tiles}


def test_plants_found_tile_by_tile_count_once(tiles, unseen, detector):
    found = [phytoscope.detect_plants(input=tile, model=detector).output for tile in tiles]
    whole = phytoscope.detect_plants(input=unseen / "orthomosaic.tif", model=detector).output
    merged, expected = (
        phytoscope.plot_summary(input=plants, plots=unseen / "plots.gpkg").output["plants"]
        for plants in (pd.concat(found), whole)
    )
    np.testing.assert_allclose(merged, expected, rtol=0.025)
