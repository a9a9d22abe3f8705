"""The ZIP, held to what QGIS's plugin repository checks. Only a publisher can supply its links."""

import configparser
import json
import subprocess
import sys
import zipfile
from pathlib import PurePosixPath

import pytest
from make_zip import make_zip

from phytoscope.analysis.provenance import VERSION


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    file = make_zip(folder := tmp_path_factory.mktemp("zip"))
    with zipfile.ZipFile(file) as archive:
        archive.extractall(folder / "unpacked")
        return file, archive.infolist(), folder / "unpacked"


def scan(folder, *command):
    return subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True)


def test_the_zip_holds_only_what_is_allowed(package):
    file, members, _ = package
    paths = [PurePosixPath(member.filename) for member in members]
    assert file.stat().st_size < 25e6 and {path.parts[0] for path in paths} == {"phytoscope"}
    assert {"LICENSE", "__init__.py", "metadata.txt"} < {p.name for p in paths if len(p.parts) == 2}
    assert not [path for path in paths if any(part.startswith((".", "__p")) for part in path.parts)]
    assert {p.suffix for p in paths}.isdisjoint({".pyc", ".exe", ".dll", ".so", ".sh", ".bat"})
    assert not [member for member in members if member.external_attr >> 16 & 0o111]


def test_its_metadata_are_complete(package):
    metadata = configparser.ConfigParser()
    metadata.read(package[2] / "phytoscope/metadata.txt", "utf-8")
    general = dict(metadata["general"])
    needed = "name description about version qgisminimumversion author email tags"
    assert all(general[name] for name in [*needed.split(), "homepage", "repository", "tracker"])
    assert general["changelog"].startswith(VERSION) and "/" not in general["author"]
    assert (package[2] / "phytoscope" / general["icon"]).is_file()


def test_the_repositorys_scanners_find_nothing(package):
    folder = package[2]
    assert (
        json.loads(scan(folder, "detect_secrets", "scan", "--all-files", ".").stdout)["results"]
        == {}
    )
    assert json.loads(scan(folder, "bandit", "-qrf", "json", "-ll", ".").stdout)["results"] == []
    # The codes that tell of faults; those of layout are the formatter's matter.
    flake8 = scan(folder, "flake8", "--select=F,E7,E9", "--extend-ignore=E704", ".")
    assert flake8.returncode == 0, flake8.stdout
