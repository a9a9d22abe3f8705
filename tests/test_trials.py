"""ANOVA, hotspots and epidemics."""

from itertools import combinations

import esda
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from libpysal.weights import DistanceBand
from scipy import stats
from support import ROLES, layer, needs_data, read, refused, saved
from toolbox import DATA

import phytoscope
from phytoscope.analysis.trials.comparison import letters


@pytest.fixture
def analyse(tmp_path):
    def analysed(table, **options):
        table.to_csv(tmp_path / "plots.csv", index=False)
        result = phytoscope.trial_analysis(
            input=tmp_path / "plots.csv", output=tmp_path / "means.csv", **options
        )
        return result, pd.read_csv(tmp_path / "means.csv", index_col="treatment")

    return analysed


def blocked(seed=0):
    table = pd.DataFrame(
        [(b, t) for b in range(4) for t in ("Untreated", "a", "b")], columns=["block", "treatment"]
    )
    noise = np.random.default_rng(seed).normal(0, 0.02, 12)
    return table.assign(
        plot=range(12), incidence=np.tile([0.5, 0.2, 0.22], 4) + 0.05 * table["block"] + noise
    )


def test_blocked_anova_equals_the_textbook_sums(analyse, tmp_path):
    table = blocked()
    result, means = analyse(table, report=tmp_path / "report.html")
    grid = table["incidence"].to_numpy().reshape(4, 3)
    residual = grid - grid.mean(axis=0) - grid.mean(axis=1, keepdims=True) + grid.mean()
    f = 4 * grid.mean(axis=0).var(ddof=1) / (np.square(residual).sum() / 6)
    assert (result["F"], result["P"]) == pytest.approx((f, stats.f.sf(f, 2, 6)))
    assert means["tukey"].to_dict() == {"Untreated": "a", "b": "b", "a": "b"}
    assert means.loc["a", "percent_control"] == pytest.approx(
        100 * (1 - grid[:, 1].mean() / grid[:, 0].mean())
    )
    assert "on 2 and 6 df" in (tmp_path / "report.html").read_text()


def test_plants_are_not_replicates(analyse):
    table = blocked()
    plants = table.loc[table.index.repeat(10)].assign(plant=range(120))
    assert analyse(plants)[0]["F"] == pytest.approx(analyse(table)[0]["F"])
    assert analyse(plants.drop(columns="plot"))[0]["F"] == pytest.approx(analyse(table)[0]["F"])
    with refused("not replicates"):
        analyse(plants.drop(columns=["plot", "block"]))


def test_a_missing_plot_does_not_bias_the_means(analyse):
    table = blocked()
    assert analyse(table.drop(index=10))[1].loc["a", "mean"] == pytest.approx(
        analyse(table)[1].loc["a", "mean"], abs=0.01
    )


@pytest.mark.parametrize(
    ("name", "forward"),
    [
        ("log", np.log),
        ("sqrt", np.sqrt),
        ("logit", lambda p: np.log(p / (1 - p))),
        ("arcsine", lambda p: np.arcsin(p**0.5)),
    ],
)
def test_transformed_means_come_back_on_the_original_scale(name, forward, analyse):
    table = blocked()
    expected = forward(table["incidence"][table["treatment"] == "a"]).mean()
    assert forward(analyse(table, transform=name)[1].loc["a", "mean"]) == pytest.approx(expected)


def test_letters_agree_with_scipys_tukey_test(analyse):
    random = np.random.default_rng(1)
    samples = {f"t{n}": random.normal(0.6 * n, 1, 4 + n % 3) for n in range(8)}
    marks = analyse(
        pd.DataFrame(
            [(t, v) for t, values in samples.items() for v in values],
            columns=["treatment", "incidence"],
        )
    )[1]["tukey"]
    p = stats.tukey_hsd(*samples.values()).pvalue
    assert (p < 0.05).any()
    for one, other in combinations(range(8), 2):
        assert bool(set(marks[f"t{one}"]) & set(marks[f"t{other}"])) == (p[one, other] > 0.05)


@given(st.integers(0, 10_000))
def test_a_letter_is_shared_exactly_when_treatments_do_not_differ(seed):
    differ = np.triu(np.random.default_rng(seed).random((7, 7)) < 0.4, 1)
    marks = letters(differ | differ.T)
    assert all(
        bool(set(marks[a]) & set(marks[b])) != differ[a, b] for a, b in combinations(range(7), 2)
    )


def stand(tmp_path, seed, focus):
    random = np.random.default_rng(seed)
    places = np.indices((30, 30)).reshape(2, -1).T + random.normal(0, 0.05, (900, 2))
    ill = random.random(900) < np.where(np.hypot(*(places - 20).T) < focus, 0.8, 0.08)
    return layer(
        tmp_path / "plants.gpkg",
        shapely.points(places + [500_000, 5_700_000]),
        health=np.where(ill, "ill", "healthy"),
        level=ill + random.normal(0, 0.3, 900),
    )


@pytest.mark.parametrize("value_field", ["", "level"])
def test_a_focus_is_found_and_zoned(value_field, tmp_path):
    plants = stand(tmp_path, 0, 4)
    result = phytoscope.disease_hotspots(
        input=plants,
        value_field=value_field,
        output=tmp_path / "h.gpkg",
        output_zones=tmp_path / "z.shp",
    )
    table, zones, focus = (
        read(result["OUTPUT"]),
        read(result["OUTPUT_ZONES"]),
        shapely.Point(500_020, 5_700_020),
    )
    assert result["P"] == 0.001
    assert zones.union_all().contains(focus.buffer(3.5)) and result["ZONE_AREA"] < 250
    weights = DistanceBand(shapely.get_coordinates(table.geometry), result["DISTANCE"])
    values = table["level"] if value_field else (table["health"] == "ill").astype(float)
    assert result["MORAN_I"] == pytest.approx(esda.Moran(values, weights, permutations=0).I)
    np.testing.assert_allclose(
        table["gi_z"], esda.G_Local(values + 9, weights, "B", 0, star=True).Zs, atol=1e-6
    )


def test_random_disease_has_no_hotspots(tmp_path):
    results = [
        phytoscope.disease_hotspots(
            input=stand(tmp_path, seed, 0),
            output=tmp_path / "h.gpkg",
            output_zones=tmp_path / "z.shp",
        )
        for seed in range(6)
    ]
    assert sum(result["HOTSPOTS"] > 0 for result in results) <= 1
    assert np.median([result["P"] for result in results]) > 0.1


def test_plants_are_followed_across_shifted_flights(tmp_path):
    days, flights, incidence = [50, 62, 92], [], []
    for day, shift in zip(days, (0, 1.1, -0.7), strict=True):
        folder = tmp_path / str(day)
        phytoscope.simulate_field(seed=5, hectares=0.04, day=day, pixel_size=0.2, output=folder)
        plants = read(folder / "true_plants.gpkg").sample(frac=1, random_state=day)
        moved = plants.rotate(shift / 2, plants.union_all().centroid).translate(shift, shift / 2)
        flights.append(saved(plants.set_geometry(moved), tmp_path / f"flight{day}.gpkg"))
        incidence.append(read(folder / "true_plots.gpkg")["incidence"])
    result = phytoscope.disease_progress(
        input=flights[::-1],
        dates="2026-07-13, 2026-06-13, 2026-06-01",
        plots=tmp_path / "50/plots.gpkg",
        output=tmp_path / "plots.gpkg",
        output_plants=tmp_path / "plants.gpkg",
        report=tmp_path / "report.html",
    )
    table, plants = read(result["OUTPUT"]), read(result["OUTPUT_PLANTS"])
    audpc = 12 * (incidence[0] + incidence[1]) / 2 + 30 * (incidence[1] + incidence[2]) / 2
    np.testing.assert_allclose(table["audpc"], audpc, atol=0.05)
    np.testing.assert_allclose(table["raudpc"], audpc / 42, atol=0.002)
    assert plants["lost_day"].count() == pytest.approx(len(plants) - len(read(flights[2])), abs=2)
    assert plants["lost_day"].count() > 10
    assert (plants["onset_day"] <= 12).sum() == (read(flights[1])["health"] == "diseased").sum()


def test_audpc_of_severity_equals_a_worked_example(tmp_path):
    flights = [
        layer(tmp_path / f"{n}.gpkg", [shapely.box(0, 0, 1, 1)], plot=[7], severity=[value])
        for n, value in enumerate((0, 10, 50))
    ]
    phytoscope.disease_progress(
        input=flights, dates=[10, 20, 40], value_field="severity", output=tmp_path / "out.gpkg"
    )
    assert read(tmp_path / "out.gpkg").loc[
        0, ["audpc", "raudpc", "onset_day"]
    ].tolist() == pytest.approx([650, 650 / 3000, 15])
    with refused("year first"):
        phytoscope.disease_progress(
            input=flights,
            dates="01/02/2026,02/03/2026,03/04/2026",
            value_field="severity",
            output=tmp_path / "out.gpkg",
        )


@needs_data
def test_a_four_date_series_of_the_wheat_trial(tmp_path):
    days, folder = [25, 34, 52, 80], DATA / "wheat-trial"
    flights = [
        phytoscope.plant_statistics(
            input=next(folder.glob(f"*DAP_{day}_*.tif")),
            bands=ROLES,
            plants=folder / "Shapefile.shp",
            indices="ndvi",
            output=tmp_path / f"{day}.gpkg",
        )["OUTPUT"]
        for day in days
    ]
    phytoscope.disease_progress(
        input=flights, dates=days, value_field="canopy_cover", output=tmp_path / "out.gpkg"
    )
    covers = np.column_stack([read(flight)["canopy_cover"] for flight in flights])
    np.testing.assert_allclose(read(tmp_path / "out.gpkg")["audpc"], np.trapezoid(covers, days))
