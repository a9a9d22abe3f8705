"""Model files are untrusted."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from support import refused

import phytoscope
from phytoscope.models.classifier.model import Model
from phytoscope.models.detector.detector import Detector

# A forest that calls a row ill if its `lesions` are above 0.5.
VERSION_1 = Path(__file__).parent / "files/classifier-format-1.zip"


def rewritten(source, target, manifest=None, arrays=None, weights=None):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        new.writestr(
            "manifest.json", json.dumps(json.loads(old.read("manifest.json")) | (manifest or {}))
        )
        loaded = safetensors.numpy.load(old.read("weights.safetensors"))
        changed = {name: change(loaded[name].copy()) for name, change in (arrays or {}).items()}
        new.writestr("weights.safetensors", weights or safetensors.numpy.save(loaded | changed))
    return target


def test_format_1_still_opens(tmp_path):
    (tmp_path / "rows.csv").write_text("id,lesions\n1,0.1\n2,0.9\n")
    phytoscope.classify_plants(
        input=tmp_path / "rows.csv", model=VERSION_1, output=tmp_path / "out.csv"
    )
    assert pd.read_csv(tmp_path / "out.csv")["health"].tolist() == ["healthy", "ill"]


def test_format_2_opens_with_its_preprocessing(tmp_path):
    """Cubist after SNV: a row is ill if it peaks at 550 nm, however bright it is."""
    (tmp_path / "rows.csv").write_text(
        "id,500,550,600,650,700\na,5,5,5,5,15\nb,.01,.02,.01,.01,.03\n"
    )
    model = VERSION_1.with_name("classifier-format-2.zip")
    phytoscope.classify_plants(
        input=tmp_path / "rows.csv", model=model, output=tmp_path / "out.csv"
    )
    assert pd.read_csv(tmp_path / "out.csv")["health"].tolist() == ["healthy", "ill"]


def test_a_detector_of_format_1_still_opens():
    """Its weights are blanked to keep it small, but for the last layer's bias."""
    detector = Detector.load(VERSION_1.with_name("detector-format-1.zip"))
    assert detector.settings.bands == ["blue", "green", "red", "rededge", "nir"]
    assert detector.network.roi_heads.box_predictor.cls_score.bias.tolist() == [0, 1]


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with refused("damaged"):
        Model.load(rewritten(VERSION_1, tmp_path / "m.zip", weights=pickle.dumps(Trap())))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"manifest": {"format_version": 99}}, "newer Phytoscope"),
        ({"manifest": {"kind": "detector"}}, "is a detector, but a classifier is needed"),
        ({"manifest": {"features": ["a", "b"]}}, "damaged"),
        ({"manifest": {"classes": ["a", "b", "c"]}}, "damaged"),
        ({"manifest": {"notes": " " * 2**24}}, "larger than any real model"),
        ({"arrays": {"predictor.children": lambda a: a[::-1].copy()}}, "trees are broken"),
        ({"arrays": {"predictor.feature": lambda a: a + 1}}, "trees are broken"),
        ({"arrays": {"calibration": lambda a: a * np.nan}}, "not all numbers"),
    ],
)
def test_a_wrong_model_is_refused(changes, message, tmp_path):
    with refused(message):
        Model.load(rewritten(VERSION_1, tmp_path / "m.zip", **changes))


def test_a_detector_with_absurd_settings_is_refused(detector, tmp_path):
    with refused("out of range"):
        Detector.load(rewritten(detector, tmp_path / "m.zip", {"largest_plant_pixels": 1e9}))


@given(st.floats(0, 0.999), st.integers(1, 255))
def test_a_flipped_byte_is_harmless_or_refused(tmp_path_factory, place, bits):
    content, file = (
        bytearray(VERSION_1.read_bytes()),
        tmp_path_factory.getbasetemp() / "flipped.zip",
    )
    content[int(place * len(content))] ^= bits
    file.write_bytes(content)
    try:
        assert Model.load(file).classes == ["healthy", "ill"]
    except phytoscope.PhytoscopeError as error:
        assert "damaged" in str(error)
