"""Run by windows.py in Windows' Python, in QGIS's place: Set up, both workflows and a cancel."""

import os
import sys
import time
from pathlib import Path

from qgis_stand_in import Failure, Feedback, set_up, standing_in

USER, WHEELS = map(Path, sys.argv[1:])
WORK = USER / "Field 7 (é)!"


def run(algorithm, feedback=None, **given):
    from phytoscope.plugin.launcher import Launcher, run_in_worker

    arguments = {name: str(v) if isinstance(v, Path) else v for name, v in given.items()}
    outputs = [path for name, path in arguments.items() if name.startswith(("output", "report"))]
    started = time.monotonic()
    results = run_in_worker(algorithm, arguments, Launcher(), feedback or Feedback(), outputs)
    print(f"{algorithm} took {time.monotonic() - started:.0f} s", flush=True)
    return results


def refusal(algorithm, feedback=None, **given):
    try:
        run(algorithm, feedback, **given)
    except Failure as failure:
        return str(failure)
    return ""


def contents():
    return {file.name: file.is_file() and file.read_bytes() for file in WORK.iterdir()}


def main():
    installed = set_up(feedback := Feedback(), "cpu", WHEELS)
    assert installed["DEEP_LEARNING"] and not feedback.warnings, feedback.warnings
    assert Path(installed["PYTHON"]).is_relative_to(USER / "Local"), installed

    run("simulatefield", seed=1, hectares=0.055, output=(field := WORK / "field"))
    trial = {"input": field / "orthomosaic.tif", "plots": field / "plots.gpkg"}
    models = run(
        "trainmodels",
        annotations=field / "annotations.gpkg",
        labels=field / "survey.gpkg",
        steps=120,
        output_detector=WORK / "detector.zip",
        output_classifier=WORK / "classifier.zip",
        report=WORK / "classifier.html",
        **trial,
    )
    mapping = trial | {
        "detector": models["OUTPUT_DETECTOR"],
        "classifier": models["OUTPUT_CLASSIFIER"],
        "output_plants": f"{WORK / 'results.gpkg'}|layername=plants",
        "output_plots": f"{WORK / 'results.gpkg'}|layername=plots",
        "report": WORK / "field.html",
    }
    for _ in range(2):  # the second replaces the first's outputs
        found = run("mapdisease", **mapping)["INCIDENCE"]
    plants = field / "true_plants.gpkg"
    truth = run("plotsummary", input=plants, plots=trial["plots"], output=WORK / "truth.gpkg")
    print("incidence", found, "against", truth["INCIDENCE"], flush=True)
    assert abs(found - truth["INCIDENCE"]) < 0.05

    before = contents()
    for percent in (30, 88):
        assert refusal("mapdisease", Feedback(cancel_at=percent), **mapping) == "Cancelled."
        assert contents() == before
    with (WORK / "field.html").open():
        assert "Close it in other programs" in refusal("mapdisease", **mapping)
    assert contents() == before


os.environ.update(APPDATA=str(USER / "Roaming"), LOCALAPPDATA=str(USER / "Local"))
with standing_in(USER / "Roaming/QGIS/QGIS3/profiles/default"):
    main()
