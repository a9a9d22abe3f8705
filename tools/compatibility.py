"""make compatibility: the slow checks of installing, on systems that have none of our packages.

CHECKS may name `wheel`, `git`, `headless`, `windows`, versions of QGIS, or folders of conda
environments that hold one. DEEP_LEARNING is passed on to the installer.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import environment
from desktop import clean_environment, in_desktop
from make_zip import ROOT, make_zip
from windows import check_windows

DEEP_LEARNING = os.environ.get("DEEP_LEARNING", "cpu")
ACTIVATED = """export CONDA_PREFIX="$0" PATH="$0/bin:$PATH"
for script in "$0"/etc/conda/activate.d/*.sh; do source "$script" >/dev/null; done; exec "$@" """
MAIN_JOB = """
import pathlib, phytoscope as p
assert "site-packages" in p.__file__ and pathlib.Path(p.__file__).with_name("py.typed").exists()
p.simulate_field(seed=1, hectares=0.055, output="f")
mosaic = {"input": "f/orthomosaic.tif"}
p.train_detector(annotations="f/annotations.gpkg", steps=120, output="d.zip", **mosaic)
p.detect_plants(model="d.zip", output="found.gpkg", **mosaic)
p.plant_statistics(plants="found.gpkg", output="measured.gpkg", **mosaic)
p.train_classifier(input="measured.gpkg", labels="f/survey.gpkg", output="c.zip", report="c.html")
figures = p.map_disease(detector="d.zip", classifier="c.zip", plots="f/plots.gpkg",
    output_plants="plants.gpkg", output_plots="plots.gpkg", report="field.html", **mosaic)
truth = p.plot_summary(input="f/true_plants.gpkg", plots="f/plots.gpkg", output="truth.gpkg")
assert abs(figures["INCIDENCE"] - truth["INCIDENCE"]) < 0.05
print("incidence", figures["INCIDENCE"], "against", truth["INCIDENCE"])
"""


def bare_qgis(asked):
    """The start of a command that runs in a QGIS with nothing else installed."""
    prefix = Path(asked) if Path(asked).is_dir() else environment.CACHE / f"qgis-{asked}"
    if not (prefix / "bin/qgis").exists():
        environment.install_with_rattler(
            prefix, [f"qgis {asked}.*", "libopenblas", "sqlite >=3.45", "pip"]
        )
    start = ["bash", "-c", ACTIVATED, str(prefix)]
    assert subprocess.run(
        [*start, "python", "-c", "import rasterio"], capture_output=True
    ).returncode
    return start


def desktop(folder, asked):
    orders = {"set up": {"DEEP_LEARNING": DEEP_LEARNING}, "patience": 900}
    seen = in_desktop(folder, bare_qgis(asked), **orders)
    assert seen["incidence error"] < 0.07 and seen["modeler"] and len(seen["batch"]) == 2, seen
    print(json.dumps({name: seen[name] for name in ("start", "cancel", "incidence error", "said")}))


def headless(folder):
    """Install offline; then interrupt an install, and see that the first one still runs."""
    variables = clean_environment(folder) | {"QT_QPA_PLATFORM": "offscreen"}
    qgis = [*bare_qgis("3.40"), "qgis_process"]
    wheels = folder / "wheels"
    pins = ROOT / "resources/pins"
    zipfile.ZipFile(make_zip(folder)).extractall(folder / "plugins")
    variables["QGIS_PLUGINPATH"] = str(folder / "plugins")
    uv = re.search(r"/uv-([\d.]+)-", (pins / "uv.csv").read_text())[1]
    download = ["download", "-qqd", wheels, "-c", pins / "constraints.txt", f"uv=={uv}"]
    subprocess.run(
        [*qgis[:-1], "python", "-m", "pip", *download, f"{folder}/plugins/phytoscope[cluster]"],
        check=True,
    )

    def command(name, *given):
        return [*qgis, "run", f"phytoscope:{name}", "--", *given]

    def run(*words):
        return subprocess.run(words, env=variables, capture_output=True, text=True)

    run(*qgis, "plugins", "enable", "phytoscope")
    assert "installenvironment" in run(*command("checkenvironment")).stderr
    done = run(*command("installenvironment", "DEEP_LEARNING=none", f"FOLDER={wheels}"))
    assert done.returncode == 0, done.stderr
    (first,) = folder.glob("profile/**/phytoscope/env-*")
    second = subprocess.Popen(
        command("installenvironment", "DEEP_LEARNING=none"), env=variables, stdout=subprocess.PIPE
    )
    next(line for line in second.stdout if b"Installing the packages" in line)
    second.send_signal(signal.SIGINT)
    assert second.wait() and list(first.parent.glob("env-*")) == [first]
    assert first.name in run(*command("checkenvironment")).stdout
    assert not run(*command("simulatefield", "HECTARES=0.01", f"OUTPUT={folder}/field")).returncode


def pip_installed(folder, how):
    python = folder / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    source = f"git+file://localhost{ROOT}"  # older pips want a host beside an extra
    if how == "wheel":
        subprocess.run(
            [python, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, source], check=True
        )
        source = next(folder.glob("*.whl")).as_uri()
    subprocess.run(
        [python, "-m", "pip", "install", "-qq", "--no-compile", f"phytoscope[detector] @ {source}"],
        check=True,
    )
    subprocess.run([python, "-c", MAIN_JOB], cwd=folder, check=True)


for check in sys.argv[1:] or ["3.34", "3.40", "headless", "wheel", "git", "windows"]:
    with tempfile.TemporaryDirectory() as scratch:
        if check == "headless":
            headless(Path(scratch))
        elif check == "windows":
            check_windows([])
        else:
            (pip_installed if check in ("wheel", "git") else desktop)(Path(scratch), check)
    print(check, "passed", flush=True)
