"""Adding a layer to a GeoPackage touches only that layer, whoever else is writing to the file."""

import json
import multiprocessing
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from support import NORTH_UP, UTM, layer, qgis_python, read, refused

import phytoscope
from phytoscope.analysis.tables import geopackage

FIELD = shapely.box(500_000, 5_700_000, 500_100, 5_700_100)
WRITERS, ROUNDS = 12, 20


@pytest.fixture
def boundary(tmp_path):
    return layer(tmp_path / "boundary.gpkg", [FIELD])


def grid(boundary, output, rows=2):
    return phytoscope.plot_grid(boundary=boundary, rows=rows, columns=2, output=output)


def dump(file, table):
    with closing(sqlite3.connect(file)) as database:
        schema = database.execute("SELECT sql FROM sqlite_master WHERE tbl_name = ?", [table])
        return sorted(schema, key=str), database.execute(f'SELECT * FROM "{table}"').fetchall()


def writer(number, folder, together):
    for turn in range(ROUNDS):
        # All make one new file, and then replace their layers in an old one that they also read.
        together.wait(120)
        shared = f"{folder}/boundary.gpkg|layername="
        grid(f"{shared}boundary", f"{folder}/{turn}.gpkg|layername=w{number}", number + 1)
        grid(f"{shared}boundary", f"{shared}w{number}", turn + 1)


def test_twelve_writers_lose_nothing_in_twenty_rounds(boundary, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(__file__.rpartition("test_")[0])
    from test_geopackages import writer  # by a name that a new process can import

    processes = multiprocessing.get_context("spawn")
    together = processes.Barrier(WRITERS)
    writers = [
        processes.Process(target=writer, args=(number, tmp_path, together))
        for number in range(WRITERS)
    ]
    for process in writers:
        process.start()
    for process in writers:
        process.join()
    assert [process.exitcode for process in writers] == [0] * WRITERS
    for number in range(WRITERS):
        counts = [len(read(f"{tmp_path}/{n}.gpkg|layername=w{number}")) for n in range(ROUNDS)]
        assert counts == [2 * (number + 1)] * ROUNDS
        assert len(read(f"{boundary}|layername=w{number}")) == 2 * ROUNDS
    assert len(list(tmp_path.iterdir())) == ROUNDS + 1


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_edits_that_another_program_saves_meanwhile_are_kept(journal, boundary, tmp_path):
    pyogrio.write_dataframe(gpd.pd.DataFrame({"edit": [0]}), file := tmp_path / "a.gpkg", "notes")
    with closing(
        sqlite3.connect(file)
    ) as database:  # this does not wait for a lock, so do it first
        database.execute(f"PRAGMA journal_mode = {journal}")
    saved, done = [0], threading.Event()

    def edit():
        with closing(sqlite3.connect(file, 30)) as database:
            while not done.wait(0.002):
                with database:
                    database.execute("INSERT INTO notes (edit) VALUES (?)", [len(saved)])
                saved.append(len(saved))

    (editor := threading.Thread(target=edit)).start()
    try:
        for rows in range(100, 110):
            grid(boundary, f"{file}|layername=plots", rows)
    finally:
        done.set()
        editor.join()
    assert read(f"{file}|layername=notes")["edit"].tolist() == saved and len(saved) > 20
    assert len(read(f"{file}|layername=plots")) == 218


def crowded(file):
    """As users' files are: a raster, a view, a custom CRS, and layers of an older version."""
    profile = {"width": 9, "height": 9, "count": 1, "dtype": "uint8", "VERSION": "1.2"}
    with rasterio.open(
        file, "w", "GPKG", crs=UTM, transform=NORTH_UP, RASTER_TABLE="photo", **profile
    ) as made:
        made.write(np.ones((1, 9, 9), "u1"))
    mine = gpd.GeoDataFrame({"note": ["é"]}, geometry=[FIELD], crs="+proj=tmerc +lon_0=9.1")
    pyogrio.write_dataframe(mine, file, "mine", append=True, layer_options={"IDENTIFIER": "new"})
    pyogrio.write_dataframe(mine, file, "PLOTS", append=True)
    with closing(sqlite3.connect(file)) as database:
        database.execute("CREATE VIEW seen AS SELECT * FROM mine")
    return file


@pytest.mark.parametrize("crs", [UTM, "+proj=tmerc +lon_0=3.3", "EPSG:4979", None])
@pytest.mark.parametrize("name", ["plots", "new", "a \"b\" {} 'é'"])
def test_the_layer_is_as_in_a_file_of_its_own_and_the_rest_is_untouched(crs, name, tmp_path):
    shape = shapely.box(3, 50, 3.001, 50.001) if crs == "EPSG:4979" else FIELD
    boundary, file = layer(tmp_path / "b.gpkg", [shape], crs), crowded(tmp_path / "all.gpkg")
    before = [dump(file, table) for table in ("mine", "photo", "rtree_mine_geom", "seen")]
    for rows in (5, 3):
        grid(boundary, f"{file}|layername={name}", rows)
    grid(boundary, tmp_path / "alone.gpkg", 3)
    merged, alone = read(f"{file}|layername={name}"), read(tmp_path / "alone.gpkg")
    assert merged.equals(alone) and merged.crs == alone.crs
    assert [dump(file, table) for table in ("mine", "photo", "rtree_mine_geom", "seen")] == before
    assert "+lon_0=9.1" in read(f"{file}|layername=mine").crs.to_proj4()
    # GDAL's own edits go through the copied index and triggers.
    pyogrio.write_dataframe(merged[:1], file, name, append=True)
    inside = merged.geometry[0].centroid.buffer(1e-6).bounds
    assert len(pyogrio.read_dataframe(file, name, bbox=inside)) == 2
    assert pyogrio.read_info(file, name)["features"] == 7


def test_gdals_validator_and_qgis_accept_merged_files(boundary, tmp_path):
    files = [tmp_path / "empty.gpkg", tmp_path / "custom.gpkg"]
    files[0].touch()
    layer(files[1], [FIELD], "+proj=tmerc +lon_0=9.1")
    for file, crs in zip(files, (UTM, "+proj=tmerc +lon_0=3.3"), strict=True):
        for _ in range(2):
            grid(layer(boundary, [FIELD], crs), f"{file}|layername=plots")
    script = """import json, os, sys
from osgeo_utils.samples.validate_gpkg import check
from qgis.core import QgsApplication, QgsVectorLayer
(application := QgsApplication([], False)).initQgis()
layers = [QgsVectorLayer(f"{file}|layername=plots") for file in sys.argv[1:]]
faults = [check(file, abort_at_first_error=False) for file in sys.argv[1:]]
print(json.dumps([faults, [one.renderer().symbol().color().alpha() for one in layers]]), flush=True)
os._exit(0)"""
    said = subprocess.run([qgis_python(), "-c", script, *files], capture_output=True, text=True)
    assert json.loads(said.stdout or "null") == [[[], []], [0, 0]], said.stderr


def test_what_cannot_be_updated_is_refused_before_the_work(boundary, tmp_path, monkeypatch):
    file = crowded(tmp_path / "all.gpkg")
    (text := tmp_path / "text.gpkg").write_text("my notes " * 99)
    monkeypatch.setattr("phytoscope.analysis.plots.grid.lay_grid", pytest.fail)
    for output, message in (
        (f"{file}|layername=Photo", "a raster or a view"),
        (f"{file}|layername=seen", "a raster or a view"),
        (f"{file}|layername=gpkg_contents", "for themselves"),
        (f"{file}|layername=#1", "cannot begin"),
        (text, "not a GeoPackage"),
    ):
        with refused(message):
            grid(boundary, output)
    monkeypatch.setattr(geopackage, "WAIT_SECONDS", 0.1)
    with closing(sqlite3.connect(file)) as other, refused("Another program is writing"):
        other.execute("BEGIN IMMEDIATE")
        grid(boundary, f"{file}|layername=plots")
    assert text.read_text() == "my notes " * 99


def test_a_disk_without_links_takes_a_new_file_too(boundary, tmp_path, monkeypatch):
    def no_links(*_):
        raise PermissionError

    monkeypatch.setattr("os.link", no_links)
    grid(boundary, tmp_path / "card.gpkg")
    assert len(read(tmp_path / "card.gpkg")) == 4


def test_a_file_is_read_after_a_power_cut_in_its_update(boundary, tmp_path):
    crash = """import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript('''PRAGMA cache_size = 1; BEGIN; DROP TABLE boundary;
    CREATE TABLE big AS SELECT randomblob(99999) FROM gpkg_spatial_ref_sys''')
os._exit(0)"""
    subprocess.run([sys.executable, "-c", crash, boundary], check=True)
    assert (tmp_path / "boundary.gpkg-journal").exists()
    assert grid(boundary, tmp_path / "a.gpkg")["COUNT"] == 4
