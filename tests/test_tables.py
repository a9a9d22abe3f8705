"""Tables as people save them, and outputs that lose nothing."""

import sqlite3
from contextlib import closing

import openpyxl
import pandas as pd
import pyogrio
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from support import layer, read, refused

import phytoscope
from phytoscope.analysis.tables.dates import iso_dates
from phytoscope.analysis.tables.reading import read_rows
from phytoscope.analysis.tables.writing import write_rows

CLEAN = pd.DataFrame({"plot": ["007", "8"], "name": ["Désirée", "a, b"], "ndvi": [0.75, -0.5]})


@pytest.mark.parametrize(
    "text",
    [
        'plot,name,ndvi\n007,Désirée,0.75\n8,"a, b",-0.5\n',
        "\ufeffplot;name;ndvi\r\n007;Désirée;0,75\r\n;;\r\n8;a, b;-0,5\r\n",
        "Trial 3, block 2\n\nplot\tname\tndvi\n007\t Désirée \t0.75\n\n8\ta, "
        "b\t\N{MINUS SIGN}0.5\n",
        "sep=;\nplot;name;ndvi;;\n;;(ratio)\n007;Désirée;,75;;\n8;a, b;-,5;;",
    ],
)
def test_spreadsheet_habits_give_the_clean_table(text, tmp_path):
    (tmp_path / "a.csv").write_bytes(text.encode())
    pd.testing.assert_frame_equal(read_rows(tmp_path / "a.csv"), CLEAN)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_windows_encodings_give_the_clean_table(encoding, tmp_path):
    CLEAN.to_csv(tmp_path / "a.txt", sep="\t", index=False, encoding=encoding)
    pd.testing.assert_frame_equal(read_rows(tmp_path / "a.txt"), CLEAN)


@pytest.mark.parametrize(
    "words",
    [
        "2026-07-14|2026/8/2",
        "14/07/2026|02/08/2026",
        "7/14/26|8/2/26",
        "14.7.2026|2.8.2026",
        "14 July 2026|Aug 2, 2026",
        "14-Jul-26|2026-08-02 00:00:00",
        "20260714|20260802",
        "46217|46236",
    ],
)
def test_dates_in_any_spelling(words):
    assert iso_dates(words.split("|"), "") == ["2026-07-14", "2026-08-02"]


@pytest.mark.parametrize(
    "cells", ["1,310.25;12.5;2,000", "1.310,25;12,5;2.000", "1 310,25;12,5;2 000"]
)
def test_grouped_thousands_and_a_total(cells, tmp_path):
    (tmp_path / "a.csv").write_text(
        "a\tb\n" + "".join(f"x\t{c}\n" for c in cells.split(";")) + "Total\t9"
    )
    assert read_rows(tmp_path / "a.csv")["b"].tolist() == [1310.25, 12.5, 2000]


def test_a_semicolon_in_every_row_of_a_wide_table_is_no_separator(tmp_path):
    table = pd.DataFrame(0.123456789, range(30), [f"v{n}" for n in range(900)])
    table.insert(0, "note", "a; b")
    table.to_csv(tmp_path / "a.csv", index=False)
    pd.testing.assert_frame_equal(read_rows(tmp_path / "a.csv"), table)


def test_day_and_month_are_never_guessed():
    for words in (["01/02/2026"], ["14/07/2026", "07/15/2026"], ["2026-02-30"]):
        with refused("year first"):
            iso_dates(words, "")


def test_excel_with_a_title(tmp_path):
    CLEAN.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    book.active["A1"] = "Trial 3"
    book.save(tmp_path / "a.xlsx")
    pd.testing.assert_frame_equal(read_rows(tmp_path / "a.xlsx"), CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a;b\n1;1,250\n2;2,500\n", "row 2: the comma in 1,250"),
        (b"a,a\n1,2\n", "two columns called a"),
        (b"a,b\n1,2\n3,4\n5,6,7\n", "row 4, has more cells"),
        (b"", "no rows"),
    ],
)
def test_an_ambiguous_table_names_the_cause(content, message, tmp_path):
    (tmp_path / "a.csv").write_bytes(content)
    with refused(message):
        read_rows(tmp_path / "a.csv")


@given(st.text(',;\t"\n\r01a. ', max_size=40))
def test_any_text_is_read_or_clearly_refused(tmp_path_factory, text):
    (file := tmp_path_factory.getbasetemp() / "fuzzed.csv").write_text(text)
    try:
        assert read_rows(file).columns.is_unique
    except phytoscope.PhytoscopeError as error:
        assert file.name in str(error)


def test_text_never_becomes_a_formula(tmp_path):
    table = pd.DataFrame({"name": ["=1+1", "@x"], "value": [-1, 2]})
    for name in ("a.csv", "a.xlsx"):
        write_rows(table, tmp_path / name)
        pd.testing.assert_frame_equal(read_rows(tmp_path / name), table)
    assert "'=1+1,-1" in (tmp_path / "a.csv").read_text()
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").active["A2"].data_type == "s"


@pytest.fixture
def grid(tmp_path):
    boundary = layer(tmp_path / "field.gpkg", [shapely.box(500_000, 0, 500_010, 10)])
    return lambda output, **options: phytoscope.plot_grid(
        **{"boundary": boundary, "rows": 2, "columns": 2} | options, output=output
    )


def test_other_layers_of_an_open_geopackage_survive(grid, tmp_path):
    file = tmp_path / "field.gpkg"
    with closing(sqlite3.connect(file)) as held_open:
        held_open.execute("PRAGMA journal_mode=WAL")
        for rows in (2, 3):
            grid(f"{file}|layername=my plots", boundary=f"{file}|layername=field", rows=rows)
        assert held_open.execute('SELECT count(*) FROM "my plots"').fetchone() == (6,)
    assert set(pyogrio.list_layers(file)[:, 0]) == {"field", "my plots", "layer_styles"}
    assert len(read(file)) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["field.gpkg"]


def test_an_input_is_never_an_output(grid, tmp_path):
    before = (tmp_path / "field.gpkg").read_bytes()
    with refused("would overwrite an input"):
        grid(tmp_path / "field.gpkg")
    with refused("did not write"):
        phytoscope.simulate_field(output=tmp_path)
    assert (tmp_path / "field.gpkg").read_bytes() == before


def test_a_failed_run_keeps_the_earlier_output(grid, tmp_path):
    grid(output := tmp_path / "é plots.shp")
    (tmp_path / "book.csv").write_text("plot,a_very_long_name\n1,x\n")
    with refused("would cut short"):
        grid(output, rows=5, field_book=tmp_path / "book.csv")
    assert len(read(output)) == 4
    assert not list(tmp_path.glob(".phytoscope*"))


def test_columns_that_differ_only_in_case_are_both_kept(tmp_path):
    write_rows(pd.DataFrame({"Ca": [1.5], "CA": [2.5], "fid": ["x"]}), tmp_path / "a.gpkg")
    assert read_rows(tmp_path / "a.gpkg").iloc[0].tolist() == [1.5, 2.5, "x"]
