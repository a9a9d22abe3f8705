"""Every parser of ours, on mangled input: it gives a result or a PhytoscopeError, and nothing else.

`make test TESTS="tests/test_fuzzing.py --hypothesis-profile=long"` tries 1,500 cases of each.
"""

import json
import struct
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROLES, raster, reflectance

import phytoscope
from phytoscope.analysis.finding.extent import Extent
from phytoscope.analysis.imagery.classes import class_values
from phytoscope.analysis.imagery.indices import choose_indices
from phytoscope.analysis.imagery.opening import open_image
from phytoscope.analysis.spectra import columns, files, tabular
from phytoscope.analysis.tables import text
from phytoscope.analysis.trials.season import Season
from phytoscope.analysis.zonal.recipe import Recipe
from phytoscope.models.classifier.features import choose_features
from phytoscope.models.classifier.task import Options

pytestmark = pytest.mark.filterwarnings("ignore")
PIECES = [
    *',;\t\n "-.0719e{}*[]=:/<>é\0',
    "nan",
    "inf",
    "1e999",
    "null",
    "nm",
    "to",
    "999999999999",
]


def mangled(original):
    """The text or bytes with a few stretches replaced."""
    pieces = st.sampled_from(["", *PIECES])
    if isinstance(original, bytes):
        pieces = pieces.map(str.encode) | st.binary(max_size=3)

    def changed(edits):
        result = original
        for start, length, piece in edits:
            result = result[:start] + piece + result[start + length :]
        return result

    edit = st.tuples(st.integers(0, len(original)), st.sampled_from([0, 1, 1, 3, 12, 9999]), pieces)
    return st.lists(edit, min_size=1, max_size=3).map(changed)


def asd():
    header = bytearray(b"as7".ljust(484, b"\0"))
    struct.pack_into("<ffB", header, 191, 400, 10, 2)
    struct.pack_into("<H", header, 204, 4)
    return (
        bytes(header)
        + np.ones(4).tobytes()
        + struct.pack("<hddH", -1, 0, 0, 0)
        + np.full(4, 2.0).tobytes()
    )


SPECTRA = {
    "a.asd": asd(),
    "a.sig": b"time= 1/1/20, 1/1/20\nlatitude= 4640.7N, 4640.7N\n"
    b"data=\n400 2 1 50\n420 2 1 50\n410 2 1 50\n430 2 1 50\n",
    "a.sed": b"Date: 1/1/20\nLongitude: -4.5\nData:\n"
    b"Wvl\tDN (Ref.)\tDN (Target)\tReflect. %\n400\t2\t1\t50\n410\t2\t1\t50\n",
    "nano.csv": b"Scan Config Name:,a\nWavelength (nm),Absorbance (AU)\n900,0.1\n910,0.2\n",
    "wide.csv": b"id,plant,date,400,410,420\na,1,14/07/26,0.1,0.2,0.3\nb,1,14/07/26,0.1,0.2,0.3\n",
    "long.csv": b"id,nm,value\na,400,0.1\na,410,0.2\nb,400,0.1\nb,410,0.3\n",
    "upright.txt": b"Wavelength\ta\twhite\tdark\n400\t5\t9\t1\n410\t6\t9\t1\n",
    "bare.csv": b"400,0.1\n410,0.2\n420,0.3\n",
}
ANNOTATIONS = {
    "a.json": b'{"images":[{"id":1,"file_name":"a.tif","width":50,"height":40}],'
    b'"categories":[{"id":1,"name":"x"}],'
    b'"annotations":[{"image_id":1,"category_id":1,"bbox":[1,1,9,9],'
    b'"segmentation":[[1,1,9,1,9,9]]},{"image_id":1,"bbox":[2,2,5,5]}]}',
    "a.xml": b"<annotation><filename>a.tif</filename><object><name>x</name>"
    b"<bndbox><xmin>1</xmin><ymin>1</ymin>"
    b"<xmax>9</xmax><ymax>9</ymax></bndbox></object></annotation>",
    "a.csv": b"image,xmin,ymin,xmax,ymax\na.tif,1,1,9,9\na.tif,2,2,5,5\n",
}
HEADER = (
    b"ENVI\nsamples = 4\nlines = 4\nbands = 3\ndata type = 2\ninterleave = bil\n"
    b"byte order = 0\nheader offset = 0\n"
    b"wavelength = {550, 670, 800}\nbbl = {1, 1, 1}\nreflectance scale factor = 10000\n"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzzed")
    (folder / "images").mkdir()
    raster(folder / "images/a.tif", reflectance(), ROLES)
    (folder / "cube.raw").write_bytes(np.full(48, 900, "i2").tobytes())
    return folder


def read_with(folder, name):
    if name in SPECTRA:
        return phytoscope.import_spectra(input=folder / name, output=folder / "out.csv")
    if name in ANNOTATIONS:
        return phytoscope.import_annotations(
            input=folder / name, images=folder / "images", output=folder / "out.csv"
        )
    if name == "cube.hdr":
        return phytoscope.vegetation_indices(input=folder / name, output=folder / "out.tif")
    return [reader(folder / name) for reader in (text.read_table, text.read_grid)]


FILES = (
    SPECTRA
    | ANNOTATIONS
    | {"cube.hdr": HEADER, "book.csv": b'Trial\n\nplot;name;x\n007;"a;b";0,5\n8;c;-1\n'}
)


@pytest.mark.parametrize("name", FILES)
def test_files(name, folder):
    (folder / name).write_bytes(FILES[name])
    assert read_with(folder, name)

    @given(mangled(FILES[name]))
    def attempt(content):
        (folder / name).write_bytes(content)
        with suppress(phytoscope.PhytoscopeError):
            read_with(folder, name)

    attempt()


WORDS = {
    "blue,green,668nm,-,nir": lambda words, image: open_image([image.files[0].path], words),
    "475 to 840": lambda words, image: open_image([image.files[0].path], words),
    "ndvi, tcari/osavi": lambda words, image: choose_indices(image, words),
    "500000,500002,5699998,5700000 [EPSG:32631]": lambda words, image: Extent.parse(words, [image]),
    "14/07/2026, 1 Aug 2026, 2026-09-01": lambda words, _: Season.of([pd.DataFrame()] * 3, words),
    "width=128,c=1e-3": lambda words, _: Options("", settings=words).fixed,
    "400-850;950 to 1650nm": lambda words, _: columns.ranges_in(words, ""),
    "{date}/{plant}_*": lambda words, _: files.name_pattern(words),
    "312,2.6,-1e-3,0,0,0": lambda words, _: tabular.pixel_wavelengths(words, Path()).size,
    "healthy,2": lambda words, _: class_values(words, {"healthy": 1}, ""),
    "ndvi_*,[ab]": lambda words, _: choose_features(
        pd.DataFrame({"ndvi_a": [0.5], "a": 1}), words, [""]
    ),
    "units=counts mask=ndvi>0.4 outline=box texture=0.02 snv=no": lambda words, _: Recipe.of(
        pd.DataFrame({"recipe": [words]})
    ),
}


@pytest.mark.parametrize("original", WORDS)
def test_parameters(original, folder):
    image = open_image([folder / "images/a.tif"])
    assert WORDS[original](original, image)

    @given(mangled(original))
    def attempt(words):
        with suppress(phytoscope.PhytoscopeError):
            WORDS[original](words, image)

    attempt()


VALUES = st.sampled_from(
    [None, -1, 0, 1e308, "", "x", "snv", [], [0], [99], ["a"], {}, {"steps": 1}, True]
)


@given(st.data())
def test_a_models_manifest(folder, data):
    with zipfile.ZipFile(Path(__file__).parent / "files/classifier-format-2.zip") as original:
        manifest, weights = (
            json.loads(original.read("manifest.json")),
            original.read("weights.safetensors"),
        )
    part = data.draw(st.sampled_from([manifest, manifest["preprocessing"], manifest["errors"]]))
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(VALUES)
    with zipfile.ZipFile(folder / "model.zip", "w") as changed:
        changed.writestr("manifest.json", json.dumps(manifest))
        changed.writestr("weights.safetensors", weights)
    (folder / "rows.csv").write_text(
        "plot,500,550,600,650,700\n1,0.1,0.2,0.1,0.1,0.3\n2,0.1,0.1,0.1,0.1,0.3\n"
    )
    model = {"model": folder / "model.zip"}
    with suppress(phytoscope.PhytoscopeError):
        phytoscope.classify_plants(input=folder / "rows.csv", output=folder / "said.csv", **model)
        assert (
            phytoscope.plot_summary(
                input=folder / "said.csv", group_field="plot", output=folder / "out.csv", **model
            )["PLANTS"]
            == 2
        )
