"""A column's scale and a flight's date are stated, shown beyond doubt, or left unknown."""

import geopandas as gpd
import numpy as np
import openpyxl
import pytest
import shapely
from support import UTM, refused, saved

import phytoscope


def plots(**columns):
    count = len(next(iter(columns.values())))
    shapes = [shapely.box(3 * n, 0, 3 * n + 2, 5) for n in range(count)]
    return gpd.GeoDataFrame({"plot": range(1, count + 1), **columns}, geometry=shapes, crs=UTM)


def progress(name, values, **options):
    flights = [plots(**{name: [value]}) for value in values]
    return phytoscope.disease_progress(input=flights, dates="10,20,40", value_field=name, **options)


@pytest.mark.parametrize(
    ("name", "values", "full_scale"),
    [("score", (1, 3, 7), 9), ("severity", (0, 0.1, 0.5), 1), ("severity", (0, 0.1, 0.5), 100)],
)
def test_an_unknown_scale_empties_only_what_depends_on_it(name, values, full_scale):
    audpc = np.trapezoid(values, [10, 20, 40])
    unknown = progress(name, values)
    assert (unknown["AUDPC"], unknown["RAUDPC"]) == (pytest.approx(audpc), None)
    assert unknown.output[["raudpc", "onset_day"]].isna().all(axis=None)
    assert any("FULL_SCALE" in note for note in unknown.notes)
    stated = progress(name, values, full_scale=full_scale)
    assert stated["RAUDPC"] == pytest.approx(audpc / 30 / full_scale)


@pytest.mark.parametrize(
    ("name", "values", "full_scale"),
    [
        ("severity_pct", (0, 0.1, 0.5), 100),
        ("severity", ("0%", "0.1%", "0.5%"), 100),
        ("incidence", (0, 0.1, 0.5), 1),
        ("score_1_9", (1, 3, 7), 9),
    ],
)
def test_a_scale_that_the_table_states_is_taken(name, values, full_scale):
    result = progress(name, values)
    assert result["RAUDPC"] == pytest.approx(result["AUDPC"] / 30 / full_scale)


def test_values_past_the_stated_scale_are_refused():
    with refused("does not fit FULL_SCALE=9"):
        progress("score", (1, 30, 70), full_scale=9)
    with refused("must hold numbers"):
        progress("score", (1, 3, np.inf))


@pytest.fixture
def shares():
    random = np.random.default_rng(0)
    severity = random.uniform(0, 0.5, 40)
    return plots(ndvi_mean=0.9 - severity + random.normal(0, 0.01, 40), severity=severity)


def mean_severity(ratings, table, **options):
    model = phytoscope.train_severity_model(input=ratings, method="logistic", **options).output
    return phytoscope.plot_severity(plots=table, model=model)["SEVERITY"]


def test_ratings_are_learned_on_their_own_scale(shares):
    expected = pytest.approx(100 * shares["severity"].mean(), abs=0.5)
    with refused("Set FULL_SCALE"):
        mean_severity(shares, shares)
    assert mean_severity(shares, shares, full_scale=1) == expected
    percent = shares.assign(note=100 * shares["severity"]).drop(columns="severity")
    assert mean_severity(percent, shares, label_field="note") == expected


def test_cells_formatted_as_percent_are_percentages(shares, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["plot", "ndvi_mean", "severity"])
    for row in shares[["plot", "ndvi_mean", "severity"]].to_numpy().tolist():
        book.active.append(row)
        book.active.cell(book.active.max_row, 3).number_format = "0.0%"
    book.save(tmp_path / "ratings.xlsx")
    assert mean_severity(tmp_path / "ratings.xlsx", shares) == pytest.approx(
        100 * shares["severity"].mean(), abs=0.5
    )


def test_a_yield_is_reported_as_no_percentage_and_no_disease(tmp_path):
    table = plots(YLD=[93.6, 113.6], incidence=[0.1, 0.3])
    pages = {
        name: phytoscope.field_report(
            input=table, value_field=name, output=tmp_path / f"{name}.html"
        ).output.read_text()
        for name in ("YLD", "incidence")
    }
    assert "Mean YLD is 103.6, from 93.6 to 113.6." in pages["YLD"]
    assert "Mean incidence is 20.0%, from 10.0% to 30.0%." in pages["incidence"]


def test_progress_keeps_the_plots_design():
    design = {"genotype": ["a", "b"], "replicate": [1, 1], "row": [1, 1], "column": [1, 2]}
    flights = [plots(**design, severity=[n, 2 * n], rater=[f"r{n}"] * 2) for n in (10, 30)]
    table = phytoscope.disease_progress(input=flights, dates="0,10", value_field="severity").output
    assert table[list(design)].to_dict("list") == design
    assert table["audpc"].tolist() == [200, 400]
    assert "rater" not in table


@pytest.fixture
def season(tmp_path):
    """Files in the order in which a dialog lists them, which is not that of their dates."""
    values = {"august": 60, "july": 20, "june": 0}
    return [
        saved(plots(severity=np.full(5, value) + np.arange(5)), tmp_path / f"{name}.gpkg")
        for name, value in values.items()
    ]


def test_flights_in_another_order_than_their_dates(season):
    options = {"input": season, "value_field": "severity"}
    with refused("another order than DATES"):
        phytoscope.disease_progress(dates="40,50,70", **options)
    by_name = phytoscope.disease_progress(dates="june=40,july=50,august=70", **options)
    assert by_name == phytoscope.disease_progress(dates="70,50,40", **options)
    assert by_name["AUDPC"] == 10 * 12 + 20 * 42


def test_days_and_months_are_not_read_as_decimal_days(season):
    options = {"input": season[::-1], "value_field": "severity"}
    with refused("may be a day and a month"):
        phytoscope.disease_progress(dates="14.6,28.6,12.7", **options)
    dotted = phytoscope.disease_progress(dates="14.6.2026,28.6.2026,12.7.2026", **options)
    assert dotted == phytoscope.disease_progress(dates="0,14,28", **options)
