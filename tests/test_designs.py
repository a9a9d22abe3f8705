"""A trial's design is read from its table, or refused. It is never guessed."""

import json
from contextlib import suppress

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.anova import anova_lm
from support import UTM, needs_data, read, refused
from toolbox import DATA

import phytoscope

ANSWERS = DATA / "trial-answers"


def crossed(**levels):
    return pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)


def rated(table, seed, *groupings):
    """With an incidence that each of the groupings has an effect on."""
    random = np.random.default_rng(seed)
    incidence = random.normal(0.4, 0.01, len(table))
    for names in groupings:
        level = table.groupby(names.split()).ngroup()
        incidence += random.normal(0, 0.04, level.max() + 1)[level]
    return table.assign(incidence=incidence.round(4))


def numbered(table, seed, *within):
    """With plots numbered in a random order of treatments within each block."""
    plots = table[[*within, "treatment"]].drop_duplicates().sample(frac=1, random_state=seed)
    plots = plots.sort_values(list(within), kind="stable")
    return table.merge(plots.assign(plot=101 + np.arange(len(plots))))


def blocked(seed):
    table = numbered(crossed(block=[1, 2, 3, 4], treatment=list("ABCDE")), seed, "block")
    return rated(table, seed, "block", "treatment", "plot")


def sampled(seed):
    table = crossed(block=[1, 2, 3, 4], treatment=list("ABCD"), sample=range(1, 11))
    return rated(table, seed, "block", "block treatment")


def sampled_without_blocks(seed):
    table = crossed(treatment=list("ABCD"), unit=[1, 2, 3], sample=range(1, 7))
    table = table.assign(plot=table.groupby(["unit", "treatment"]).ngroup()).drop(columns="unit")
    return rated(table, seed, "treatment", "plot")


def lattice(seed):
    row, column = np.divmod(np.arange(16), 4)
    blocks = np.concatenate([row, column, (row + column) % 4]) + 1
    table = crossed(rep=[1, 2, 3], treatment=[f"G{n:02}" for n in range(16)]).assign(block=blocks)
    return rated(numbered(table, seed, "rep", "block"), seed, "rep block", "treatment")


def two_sites(seed):
    one = numbered(crossed(rep=[1, 2, 3], treatment=list("ABC")), seed, "rep")
    table = pd.concat([one.assign(location=name) for name in ("North", "South")], ignore_index=True)
    return rated(table, seed, "location", "location rep", "treatment", "location plot")


# For each design: the columns that name a block, and those that name a plot within it.
DESIGNS = {
    blocked: (["block"], []),
    sampled: (["block"], []),
    sampled_without_blocks: ([], ["plot"]),
    lattice: (["rep", "block"], []),
    two_sites: (["location", "rep"], []),
}
designs, seeds = st.sampled_from(list(DESIGNS)), st.integers(0, 1000)


def by_statsmodels(table, blocks, plots):
    means = table.groupby([*blocks, *plots, "treatment"], as_index=False)["incidence"].mean()
    means["stratum"] = means.groupby(blocks).ngroup() if blocks else 0
    formula = "incidence ~ C(stratum) + treatment" if blocks else "incidence ~ treatment"
    return tuple(anova_lm(smf.ols(formula, means).fit()).loc["treatment", ["F", "PR(>F)"]])


def answer(table, **options):
    result = phytoscope.trial_analysis(input=table, **options)
    return result["F"], result["P"]


@pytest.mark.parametrize("design", DESIGNS)
def test_each_design_is_tested_on_its_own_replicates(design):
    table = design(0)
    assert answer(table) == pytest.approx(by_statsmodels(table, *DESIGNS[design]))


@given(designs, seeds, st.sampled_from([str.upper, str.title]), st.sampled_from(",;\t"))
def test_the_answer_does_not_depend_on_how_the_table_is_saved(
    tmp_path_factory, design, seed, case, separator
):
    table = design(seed)
    shuffled = table.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    file = tmp_path_factory.mktemp("saved") / "trial.csv"
    decimal = "," if separator == ";" else "."
    shuffled.rename(columns=case).to_csv(file, sep=separator, decimal=decimal, index=False)
    clean, saved = (phytoscope.trial_analysis(input=one) for one in (table, file))
    assert saved == pytest.approx(clean)
    pd.testing.assert_frame_equal(saved.output, clean.output)


@settings(max_examples=150)
@given(designs, seeds, st.data())
def test_an_unknown_heading_never_gives_another_answer(design, seed, data):
    table = design(seed)
    known = sorted(set(table) - {"treatment", "incidence"})
    renamed = data.draw(st.lists(st.sampled_from(known), min_size=1, unique=True))
    headings = dict(zip(renamed, data.draw(st.permutations(["Wdh", "nr_x", "zq"])), strict=False))
    with suppress(phytoscope.PhytoscopeError):
        found = answer(table.rename(columns=headings))
        assert found == pytest.approx(by_statsmodels(table, *DESIGNS[design]))


def test_a_refusal_names_the_parameter_that_mends_it():
    table = two_sites(0)
    with refused("SITE_FIELD=Ort"):
        answer(table.rename(columns={"location": "Ort"}))
    assert answer(table.rename(columns={"location": "Ort"}), site_field="Ort") == answer(table)
    table = lattice(0)
    with refused("REP_FIELD"):
        answer(table.rename(columns={"rep": "Wdh"}))
    assert answer(table.rename(columns={"rep": "Wdh"}), rep_field="Wdh") == answer(table)


@pytest.mark.parametrize("heading", ["trait", "date"])
def test_unlike_rows_are_not_averaged(heading):
    long = pd.concat(
        [blocked(seed).assign(**{heading: name}) for seed, name in ((0, "a"), (0, "b"))]
    )
    with refused(f"Select the rows of one {heading}"):
        answer(long)


@pytest.mark.parametrize(
    ("names", "count"),
    [
        (["Lr34", "lr34", "Thatcher"], 3),
        (["RR", "Rr", "rr", "check"], 4),
        (["1.1", "1.2", "1.10", "2.1"], 4),
        (["Na", "K", "-", "None"], 4),
    ],
)
def test_treatments_that_share_a_block_stay_apart(names, count, tmp_path):
    rated(crossed(block=[1, 2, 3], treatment=names), 0, "treatment").to_csv(
        tmp_path / "trial.csv", index=False
    )
    means = phytoscope.trial_analysis(input=tmp_path / "trial.csv").output
    assert sorted(means["treatment"]) == sorted(names)
    assert means["plots"].tolist() == [3] * count


def test_one_treatment_in_two_spellings_is_one():
    table = blocked(0)
    mistyped = table["treatment"].mask((table["treatment"] == "A") & (table["block"] == 2), "a ")
    assert answer(table.assign(treatment=mistyped)) == answer(table)


def test_the_report_starts_with_what_was_understood(tmp_path):
    result = phytoscope.trial_analysis(input=sampled(0), report=tmp_path / "report.html")
    page = result.report.read_text()
    assert "160 rows were averaged into 16 plots." in result.notes
    assert all(page.index(note) < page.index("<table") for note in result.notes)


@needs_data
@pytest.mark.parametrize(
    ("trial", "model", "options"),
    [
        ("grape_mildew_incidence", "anova_on_incidence", {}),
        ("grape_mildew_incidence", "anova_on_arcsine", {"transform": "arcsine"}),
        ("grape_mildew_incidence", "anova_on_logit", {"transform": "logit"}),
        ("oats_alpha_lattice", "intrablock", {"value_field": "yield", "treatment_field": "gen"}),
        ("wheat_spatial", "rcbd", {"value_field": "yield", "treatment_field": "gen"}),
    ],
)
def test_real_trials_give_the_answers_of_r(trial, model, options):
    expected = json.loads((ANSWERS / trial / "results.json").read_text())[model]["anova"][1]
    found = answer(ANSWERS / trial / "data.csv", **options)
    assert found == pytest.approx((expected["F"], expected["p"]), 1e-5)


@needs_data
def test_varieties_on_whole_plots_are_tested_on_whole_plots():
    """Yates's oats, whose varieties have F = 1.485 on 2 and 10 df."""
    table = ANSWERS / "oats_split_plot/data.csv"
    found = answer(table, value_field="yield", treatment_field="variety")
    assert found == pytest.approx((1.4853, 0.2724), abs=1e-4)
    with_gaps = answer(table, value_field="yield_gaps", treatment_field="variety")
    assert with_gaps == pytest.approx((1.2414, 0.3304), abs=0.01)  # lmerTest's, by REML


@needs_data
def test_a_long_table_of_real_ratings_gives_agricolaes_audpc():
    folder = ANSWERS / "tomato_mildew_progress"
    progress = phytoscope.disease_progress(
        input=folder / "data.csv", date_field="day", value_field="severity"
    )
    expected = pd.read_csv(folder / "plots.csv")
    columns = ["plot", "block", "treatment", "irrigation", "moisture", "audpc", "raudpc"]
    pd.testing.assert_frame_equal(progress.output[columns], expected[columns], check_dtype=False)
    anova = json.loads((folder / "results.json").read_text())["log_audpc_anova"]
    found = answer(progress.output, value_field="audpc", transform="log")
    assert found[0] == pytest.approx(anova[1]["F"])


@pytest.mark.parametrize(
    ("headings", "plots"),
    [
        (["plot", "row", "column"], [1, 2, 3, 4, 5, 6, 7, 8]),
        (["plotNumber", "rowNumber", "colNumber"], [1, 2, 3, 4, 5, 6, 7, 8]),
        (["Plot", "Range", "Row"], [101, 102, 103, 104, 201, 202, 203, 204]),
    ],
)
def test_plots_lie_where_their_book_says(headings, plots):
    places = [plots, [1] * 4 + [2] * 4, [1, 2, 3, 4, 4, 3, 2, 1]]
    book = pd.DataFrame(dict(zip(headings, places, strict=True))).assign(variety=list("ABCDABCD"))
    boundary = gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 40, 20)], crs=UTM)
    grid = phytoscope.plot_grid(boundary=boundary, rows=2, columns=4, field_book=book).output
    north = grid.assign(x=grid.centroid.x)[grid.centroid.y > 10].sort_values("x")
    assert north["variety"].tolist() == list("DCBA")
    assert north["plot"].tolist() == plots[:3:-1]


@needs_data
def test_the_wheat_trial_needs_no_serpentine():
    truth = read(DATA / "wheat-trial/Shapefile.shp")
    boundary = gpd.GeoDataFrame(geometry=[truth.union_all().envelope], crs=truth.crs)
    book = DATA / "wheat-trial/EX_DATA.csv"
    grid = phytoscope.plot_grid(boundary=boundary, rows=20, columns=11, field_book=book).output
    laid = truth.set_geometry(truth.centroid).sjoin(grid, lsuffix="true", rsuffix="laid")
    assert len(laid) == 220
    assert (laid["HT_true"] == laid["HT_laid"]).all()
    assert (laid["PLOT"] == laid["plot"]).all()
