"""No run costs the user an earlier output, an input, a file or a column."""

import errno
import itertools
import json
import os
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
import pytest
import rasterio.shutil
import shapely
from hypothesis import given
from hypothesis import strategies as st
from support import NORTH_UP, ROLES, layer, raster, read, reflectance, refused, saved

import phytoscope
from phytoscope import PhytoscopeError
from phytoscope.analysis import progress
from phytoscope.analysis.annotations.coco_folder import read_splits
from phytoscope.analysis.geometry.shapes import transformed
from phytoscope.analysis.imagery.opening import open_image
from phytoscope.analysis.tables.columns import with_columns
from phytoscope.analysis.tables.geopackage import Update
from phytoscope.analysis.tables.reading import read_rows
from phytoscope.analysis.zonal.recipe import statistic_columns
from phytoscope.processing_algorithms.machinery.publishing import discard

PLANT = transformed(shapely.box(2, 2, 12, 12), NORTH_UP)
LITTER = (".DS_Store", "desktop.ini", "Thumbs.db")


def files_in(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


@pytest.mark.parametrize("how", ["kill", "fail"])
@pytest.mark.parametrize("first", ["all.gpkg|layername=plants", "plants.geojson"])
def test_an_interruption_at_any_step_of_publishing_leaves_all_old_or_all_new(
    how, first, tmp_path, monkeypatch
):
    if how == "kill" and not hasattr(os, "fork"):
        pytest.skip("it needs fork")
    out = tmp_path / "out"

    def job(rows):
        points = [shapely.Point(0.4 * x, y) for x in range(30) for y in range(rows) if x != 7]
        source = layer(tmp_path / f"{rows}.gpkg", points)
        return {"input": source, "output": out / first, "output_gaps": out / "gaps.shp"}

    def rows_seen():
        """How many rows of plants each output that is there tells of."""
        seen = []
        if (out / first.partition("|")[0]).exists():
            seen.append(len(read(out / first)) // 29)
        if (out / "gaps.dbf").exists():
            seen.append(int.from_bytes((out / "gaps.dbf").read_bytes()[4:8], "little"))
        return seen

    def interrupted(step):
        """Whether the run came as far as its nth change to the disk."""
        changes = itertools.count()

        def counted(change):
            def changing(*arguments):
                if next(changes) == step:
                    os._exit(9) if how == "kill" else (tmp_path / "absent").stat()
                return change(*arguments)

            return changing

        with monkeypatch.context() as patched, suppress(PhytoscopeError):
            for owner, name in ((os, "rename"), (os, "replace"), (os, "link"), (Update, "commit")):
                patched.setattr(owner, name, counted(getattr(owner, name)))
            phytoscope.number_plants(**new)
        return next(changes) > step

    def killed(step):
        if not (child := os.fork()):
            os._exit(interrupted(step))
        return os.waitpid(child, 0)[1]

    old, new, outcomes = job(4), job(6), []
    for step in itertools.count():
        phytoscope.number_plants(**old)
        names = files_in(out).keys()
        was_stopped = (killed if how == "kill" else interrupted)(step)
        assert len(set(rows_seen())) <= 1
        if how == "kill":
            discard(out.glob(".phytoscope-*"))  # as the launcher does
        assert rows_seen() in ([4, 4], [6, 6])
        assert files_in(out).keys() - {"all.gpkg-journal"} == names  # SQLite's, and spent
        outcomes.append(rows_seen()[0])
        if not was_stopped:
            break
    assert outcomes.count(4) > 10 and outcomes[-1] == 6


@pytest.fixture
def held(monkeypatch):
    """Keeps a file open as another program would. Only Windows then refuses to move it."""
    with ExitStack() as stack:

        def hold(file):
            stack.enter_context(file.open("rb"))
            for name in () if os.name == "nt" else ("rename", "replace", "unlink"):
                change = getattr(os, name)

                def refusing(*paths, change=change, **options):
                    if file in map(Path, paths):
                        raise PermissionError(errno.EACCES, "it is used by another process")
                    return change(*paths, **options)

                monkeypatch.setattr(os, name, refusing)

        yield hold


@pytest.mark.parametrize("since", ["the start", "the work"])
def test_an_output_that_is_open_elsewhere_costs_nothing(since, held, tmp_path, monkeypatch):
    cube = raster(tmp_path / "in.tif", reflectance(), ROLES)
    outputs = {"output": tmp_path / "a.tif", "output_components": tmp_path / "b.tif"}
    phytoscope.denoise_cube(input=cube, components=2, **outputs)
    for ending in (".ovr", ".aux.xml"):
        (tmp_path / f"b.tif{ending}").write_text("kept")
    before, shares = files_in(tmp_path), []

    def working(share):
        if since == "the work" and not shares:
            held(tmp_path / "b.tif")
        shares.append(share)

    if since == "the start":
        held(tmp_path / "b.tif")
    with refused("other program"), progress.listening(working):
        phytoscope.denoise_cube(input=cube, components=3, **outputs)
    assert files_in(tmp_path) == before and bool(shares) == (since == "the work")


def test_impossible_targets_are_refused_before_the_work(tmp_path, monkeypatch):
    image = raster(tmp_path / "a.tif", reflectance(), ROLES)
    monkeypatch.setattr("phytoscope.analysis.imagery.products.write_stack", pytest.fail)
    for name, message in (("a.tif/b.tif", "is a file, not a folder"), ("b" * 300 + ".tif", "name")):
        with refused(message):
            phytoscope.stack_bands(input=image, output=tmp_path / name)
    assert list(tmp_path.iterdir()) == [image]


def vrt_of(source, path):
    """By hand, since GDAL would copy a VRT's own sources instead of naming it."""
    rasterio.shutil.copy(source.with_name("a.tif"), path, "VRT")
    path.write_text(path.read_text().replace(">a.tif<", f">{source.name}<"))
    return path


def test_no_output_replaces_what_lies_behind_an_input(tmp_path):
    image = raster(tmp_path / "a.tif", reflectance(), ROLES)
    nested = vrt_of(vrt_of(image, tmp_path / "b.vrt"), tmp_path / "c.vrt")
    plants = layer(tmp_path / "plants.shp", [PLANT], plot=[1], health=["healthy"])
    (virtual := tmp_path / "plants.vrt").write_text(
        '<OGRVRTDataSource><OGRVRTLayer name="plants"><SrcDataSource relativeToVRT="1">plants.shp'
        "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
    )
    pd.DataFrame({"plot": [1], "health": ["healthy"]}).to_excel(book := tmp_path / "a.xlsx")
    (tmp_path / "plants.qml").write_text("the user's style")
    before = files_in(tmp_path)
    with refused("would overwrite an input"):
        phytoscope.vegetation_indices(input=nested, output=image)
    for source, output in (
        (virtual, plants),
        (tmp_path / "plants.dbf", plants),
        (f"{book}|layername=Sheet1", f"{book}|layername=other"),
    ):
        with refused("would overwrite an input"):
            phytoscope.plot_summary(input=source, group_field="plot", output=output)
    phytoscope.plot_summary(input=virtual, group_field="plot", output=tmp_path / "new/a.csv")
    phytoscope.plot_summary(input=plants, group_field="plot", output=tmp_path / "plants.geojson")
    assert files_in(tmp_path).items() > before.items()


def test_nothing_resumes_across_a_change_behind_nested_vrts(tmp_path):
    image = raster(tmp_path / "a.tif", reflectance(), ROLES)
    nested = vrt_of(
        vrt_of(vrt_of(image, tmp_path / "b.vrt"), tmp_path / "c.vrt"), tmp_path / "d.vrt"
    )
    before = repr(open_image([nested]))  # which names a long run's kept blocks
    assert repr(open_image([nested])) == before
    raster(image, reflectance(seed=1), ROLES)
    os.utime(image, (1, 1))
    assert repr(open_image([nested])) != before


def test_a_folder_is_replaced_despite_litter_but_never_with_the_users_files(field, tmp_path):
    def tile():
        phytoscope.tile_orthomosaic(
            input=field / "orthomosaic.tif",
            annotations=field / "annotations.gpkg",
            size=256,
            output=out,
        )

    (out := tmp_path / "tiles").mkdir()
    for folder in (out, out / "train"):
        for name in (*LITTER, "._a.tif"):
            (folder / name).write_bytes(b"\0\5")
        tile()
    for own in ("train/mine.tif", ".notes"):
        (out / own).write_text("mine")
        with refused("did not write"):
            tile()
        (out / own).unlink()
    # As release 0.2.0 marked it.
    (out / ".phytoscope-output").write_text("\n".join(path.name for path in out.iterdir()))
    tile()
    (out / "__MACOSX").mkdir()
    for name in ("._train.json", "__MACOSX/train.json", "train/._a.tif"):
        (out / name).write_bytes(b"\0\5")
    assert len(read_splits(out)["train"].annotations) > 50


def test_litter_among_annotations_is_passed_over(tmp_path):
    raster(tmp_path / "a.tif", reflectance())
    box = "<xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax>"
    (tmp_path / "a.xml").write_text(
        f"<annotation><filename>a.tif</filename><object><bndbox>{box}</bndbox></object></annotation>"
    )
    for name in (*LITTER, "._a.xml", "._a.tif", "~$a.xlsx"):
        (tmp_path / name).write_bytes(b"\0\5\26\7")
    options = {"folder": tmp_path, "images": tmp_path, "output": tmp_path / "a.gpkg"}
    assert phytoscope.import_annotations(**options)["COUNT"] == 1


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson", ".fgb"])
@pytest.mark.parametrize("odd", ["wow!", "a.zip!b", "a;b", "#1 & 100% [é] {x} 'y'", "圃場"])
def test_any_sign_may_stand_in_a_path(odd, suffix, tmp_path):
    (folder := tmp_path / odd).mkdir()
    boundary = layer(tmp_path / "b.gpkg", [PLANT]).rename(folder / f"{odd}.gpkg")
    image = raster(tmp_path / "a.tif", reflectance(), ROLES).rename(folder / f"{odd}.tif")
    plots, measured = folder / f"{odd} plots{suffix}", f"{folder / odd} all.gpkg|layername=a{odd}"
    for rows in (1, 2):
        phytoscope.plot_grid(boundary=boundary, rows=rows, columns=2, output=plots)
        figures = phytoscope.plant_statistics(input=image, plants=plots, output=measured)
    assert figures["COUNT"] == len(read_rows(Path(measured))) == 4
    assert list(tmp_path.iterdir()) == [folder]


def test_a_second_flights_statistics_stand_beside_the_firsts(tmp_path):
    last, flights = layer(tmp_path / "plants.gpkg", [PLANT], label=["mine"]), []
    for seed, indices in enumerate(("ndvi,ndre", "ndvi", "ndvi")):
        image = raster(tmp_path / f"{seed}.tif", reflectance(seed=seed), ROLES)
        output = tmp_path / f"{seed}.gpkg"
        phytoscope.plant_statistics(input=image, plants=last, indices=indices, output=output)
        flights.append(read(last := output).iloc[0])
    first, second, third = flights
    assert third["label"] == "mine" and third["ndre_p10_input"] == first["ndre_p10"]
    assert third[["ndvi_mean_input", "ndvi_mean_input2"]].tolist() == [
        first["ndvi_mean"],
        second["ndvi_mean"],
    ]
    assert [name[:5] for name in statistic_columns(read(last))] == ["ndvi_"] * 5


def test_plots_keep_an_earlier_summary_their_design_and_their_key(field, tmp_path):
    plots = read(field / "plots.gpkg").assign(genotype="G1", number=lambda p: 100 + p["plot"])
    plots.to_file(tmp_path / "plots.gpkg", FID="number")
    plants = read(field / "true_plants.gpkg")
    later = saved(plants.assign(health="diseased"), tmp_path / "later.gpkg")
    for source, outlines, output in (
        (field / "true_plants.gpkg", "plots", "a"),
        (later, "a", "b"),
        (later, "plots", "c"),
    ):
        phytoscope.plot_summary(
            input=source, plots=tmp_path / f"{outlines}.gpkg", output=tmp_path / f"{output}.gpkg"
        )
    first, both = read(tmp_path / "a.gpkg"), read(tmp_path / "b.gpkg")
    assert both["incidence_input"].equals(first["incidence"]) and (both["incidence"] == 1).all()
    flights = [tmp_path / "a.gpkg", tmp_path / "c.gpkg"]
    phytoscope.disease_progress(
        input=flights, dates="40,54", value_field="incidence", output=tmp_path / "d.gpkg"
    )
    curves = read(tmp_path / "d.gpkg")
    assert curves["number"].tolist() == plots["number"].tolist()
    assert {*plots.columns} < {*curves.columns} and "ci_low" not in curves


NAMES = st.lists(st.sampled_from(["a", "A_input", "b", "B_INPUT2", "c", "a_input2"]), unique=True)


@given(NAMES, NAMES, NAMES)
def test_adding_columns_keeps_every_value_under_a_name_of_its_own(old, new, earlier):
    table = pd.DataFrame({name: [n] for n, name in enumerate(old)}, [0])
    added = pd.DataFrame({name: [100 + n] for n, name in enumerate(new)}, [0])
    joined = with_columns(table, added, earlier)
    assert joined.iloc[0].tolist() == [*table.iloc[0], *added.iloc[0]]
    assert joined.columns.map(str.casefold).is_unique and joined[new].equals(added)


@pytest.mark.parametrize("value", [None, "x", -1, 7.5, float("nan"), [], [None], {"a": 1}])
def test_any_edit_to_a_detectors_manifest_works_or_is_refused(value, tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("files") / "detector-format-1.zip") as archive:
        manifest = json.loads(archive.read("manifest.json"))
        weights = archive.read("weights.safetensors")
    image = raster(tmp_path / "a.tif", reflectance(), ROLES)
    refusals = set()
    for name in manifest:
        with zipfile.ZipFile(model := tmp_path / "d.zip", "w") as archive:
            archive.writestr("manifest.json", json.dumps(manifest | {name: value}))
            archive.writestr("weights.safetensors", weights)
        try:
            phytoscope.detect_plants(input=image, model=model, output=tmp_path / "a.gpkg")
        except PhytoscopeError as error:
            refusals |= {name} if "damaged" in str(error) else set()
    assert {"overlap", "units", "threshold", "mean"} <= refusals


def test_a_switch_is_true_or_false_and_nothing_else(tmp_path):
    options = {
        "input": raster(tmp_path / "a.tif", reflectance(), ROLES),
        "plants": layer(tmp_path / "plants.gpkg", [PLANT]),
        "output": tmp_path / "a.gpkg",
    }
    for word, is_on in (("false", False), ("No", False), ("TRUE", True), (0, False)):
        phytoscope.plant_statistics(raw_bands=word, **options)
        assert ("red_mean" in read(options["output"])) == is_on
    with refused("give true or false"):
        phytoscope.plant_statistics(raw_bands="flase", **options)
