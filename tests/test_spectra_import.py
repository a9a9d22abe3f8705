"""Spectrometer files and tables, against their makers' exports, specdal and a simulated truth."""

import numpy as np
import pandas as pd
import pytest
import vineyard
from support import DATA, needs_data, read, refused

import phytoscope

FILES = DATA / "spectrometer-files"
PLACES = np.arange(400.0, 1000, 20)
TRUTH = np.array([vineyard.leaf(PLACES, yellowing) for yellowing in (0, 0.05, 0.1)])
WIDE = pd.DataFrame(TRUTH, pd.Index(["a", "b", "c"], name="id"), [f"{p:g}" for p in PLACES])


@pytest.fixture
def imported(tmp_path_factory):
    def run(source, **options):
        output = tmp_path_factory.mktemp("imported") / "spectra.csv"
        phytoscope.import_spectra(input=source, output=output, **options)
        return pd.read_csv(output)

    return run


def spectra(table):
    return table.filter(regex=r"^\d")


@needs_data
def test_every_real_file_reads(imported):
    for file in FILES.glob("*/*"):
        found = spectra(imported(file))
        assert found.shape[0] == 1 and found.shape[1] >= 228 and found.notna().all(axis=None)
        assert 0.02 < found.median(axis=None) < 1.05
    assert [len(imported(FILES / name)) for name in ("asd", "svc", "sed", "nirscan-nano")] == [
        3,
        3,
        1,
        3,
    ]


@needs_data
def test_asd_files_equal_their_text_exports(imported):
    for export in FILES.glob("asd/*.txt"):
        expected = np.loadtxt(export, delimiter=";", skiprows=1)
        found = spectra(imported(export.with_suffix("")))
        np.testing.assert_array_equal(found.columns.astype(float), expected[:, 0])
        np.testing.assert_allclose(found.iloc[0], expected[:, 1], atol=1e-7)


@needs_data
def test_other_instruments_equal_specdal_and_their_own_columns(imported):
    from specdal.reader import read_asd, read_sig

    file = FILES / "asd/PM01_TIAM_B_LC_REFL00005.asd"
    target, white = read_asd(str(file))[0].to_numpy().T
    np.testing.assert_allclose(spectra(imported(file)).iloc[0], target / white, atol=1e-6)
    file = FILES / "svc/ACPL_D2_P1_M_1_000.sig"
    found, theirs = imported(file), read_sig(str(file))[0]["pct_reflect"]
    both = theirs[~theirs.index.duplicated(keep=False)].reindex(
        spectra(found).columns.astype(float)
    )
    assert both.count() > 980 and np.nanmax(np.abs(spectra(found).iloc[0].to_numpy() - both)) < 1e-6
    assert found.loc[0, ["longitude", "latitude"]].tolist() == pytest.approx(
        [-92.519, 46.679], abs=1e-3
    )
    assert imported(next(FILES.glob("sed/*")))["350"][0] == 0.233105
    file = FILES / "nirscan-nano/xylose_05.csv"
    _, _, white, sample = np.loadtxt(file, delimiter=",", skiprows=20).T
    np.testing.assert_allclose(spectra(imported(file)).iloc[0], sample / white, atol=1e-5)


LAYOUTS = {
    "wide": (lambda: WIDE.to_csv(), {}),
    "percent, from R, backwards": (lambda: (100 * WIDE.iloc[:, ::-1]).add_prefix("X").to_csv(), {}),
    "upright": (lambda: WIDE.T.rename_axis("Wavelength (nm)").to_csv(sep=";", decimal=","), {}),
    "micrometres": (lambda: WIDE.T.set_axis(PLACES / 1000).rename_axis("wl").to_csv(), {}),
    "long": (
        lambda: "Trial 3\n\n" + WIDE.rename_axis(columns="nm").stack().rename("R").to_csv(),
        {},
    ),
    "long absorbance": (
        lambda: (
            (-np.log10(WIDE))
            .rename_axis(columns="wavelength")
            .stack()
            .rename("Absorbance")
            .to_csv()
        ),
        {},
    ),
    "absorbance": (lambda: (-np.log10(WIDE)).to_csv(), {"values": "absorbance"}),
    "counts": (
        lambda: (
            pd.concat(
                [
                    WIDE * 4000,
                    (WIDE[:2] * 0 + np.array([[2000], [0]])).set_axis(["White 1", "dark"]),
                ]
            )
            .add(90)
            .rename_axis("id")
            .to_csv()
        ),
        {"panel": 0.5},
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_reflectance(name, imported, tmp_path):
    content, options = LAYOUTS[name]
    (tmp_path / "a.csv").write_text(content())
    pd.testing.assert_frame_equal(
        imported(tmp_path / "a.csv", **options), WIDE.reset_index(), atol=1e-6
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((-np.log10(WIDE)).to_csv(), "Set VALUES"),
        ((WIDE * 4000).to_csv(), "no white reference"),
        (",".join(["500"] * 288), "Set CALIBRATION"),
        ("id,nm,value\na,400,0.1\na,410,0.1\na,400,0.2\n", "row 4 repeats"),
        ("plot,yield\n1,2.5\n", "holds no spectra"),
    ],
)
def test_what_cannot_be_known_is_asked_for(content, message, imported, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    with refused(message):
        imported(tmp_path / "a.csv")


def test_two_handhelds_become_one_row_for_each_vine_and_date(imported, tmp_path):
    truth = vineyard.write_readings(folder := tmp_path / "readings", vines=3)
    options = {"panel": 0.95, "calibration": vineyard.COEFFICIENTS, "sheet": folder / "vines.csv"}
    table = imported(
        folder, names="{date}/{plant}_{leaf}_*", output_points=tmp_path / "p.gpkg", **options
    )
    assert (
        len(table) == 6 and set(table["scans"]) == {6} and (table["group"] == table["plant"]).all()
    )
    for _, row in table.iterrows():
        expected = truth[["2026-07-14", "2026-08-02"].index(row["date"]), int(row["plant"][1:])]
        np.testing.assert_allclose(row[spectra(table).columns].astype(float), expected, atol=1e-5)
    points = read(tmp_path / "p.gpkg").query("plant == 'V03'")
    assert set(points["Health"]) == {"Diseased"} and set(points.geometry.x) == {4.00003}
    assert len(imported(folder, names="{date}/{plant}_{leaf}_*", average="leaf", **options)) == 12
    with refused("belong to no plant"):
        imported(folder, names="{plant}_2_*", **options)


def test_a_sheet_names_what_does_not_match(imported, tmp_path, caplog):
    WIDE.to_csv(tmp_path / "a.csv")
    (sheet := tmp_path / "sheet.csv").write_text(
        "File,plant,x,y\nA.asd,7,500000,0\nb,007,500000,0\nz,8,1,1\n"
    )
    with refused("SHEET_CRS"):
        imported(tmp_path / "a.csv", sheet=sheet)
    table = imported(tmp_path / "a.csv", sheet=sheet, sheet_crs="EPSG:32631", average="none")
    assert table["plant"].tolist()[:2] == [7, 7] and table["longitude"][0] == pytest.approx(3)
    assert "Missing from SHEET: c." in caplog.text and "Missing from INPUT: z." in caplog.text
    sheet.write_text("id,health\na,ill\na,well\n")
    with refused("lists a more than once"):
        imported(tmp_path / "a.csv", sheet=sheet)


@needs_data
def test_two_days_are_never_averaged_unawares(imported, tmp_path):
    text = (FILES / "nirscan-nano/xylose_05.csv").read_text()
    (tmp_path / "v1_1.csv").write_text(text)
    (tmp_path / "v1_2.csv").write_text(text.replace("10/12/20", "24/12/20"))
    with refused("measured on several days"):
        imported(tmp_path, names="{plant}_*")


def test_each_date_of_a_table_has_its_own_white(imported, tmp_path):
    rows = [
        f"{name},{day},{lamp * share},{lamp * share},{lamp * share}"
        for day, lamp in ((1, 900), (2, 500))
        for name, share in (("white", 1), ("leaf", 0.4))
    ]
    (tmp_path / "a.csv").write_text("\n".join(["id,date,500,510,520", *rows]))
    assert spectra(imported(tmp_path / "a.csv")).to_numpy().tolist() == [[0.4] * 3] * 2
