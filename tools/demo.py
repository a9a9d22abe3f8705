"""make demo: train on a simulated trial and map it, all through qgis_process."""

import os
import sys
import time
from pathlib import Path

import pyogrio
from demo_project import write_project
from toolbox import run


def step(about: str, algorithm: str, **parameters: object) -> dict:
    print(f"{about} ...", flush=True)
    return run(algorithm, **parameters)


def demo(folder: Path, hectares: float = 0.32, minutes: float = 1.5) -> None:
    started = time.monotonic()
    field = folder / "simulated_field"
    results = folder / "results.gpkg"
    mosaic = field / "orthomosaic.tif"
    plots = field / "plots.gpkg"
    step("Simulating a potato trial", "simulatefield", seed=1, hectares=hectares, output=field)
    models = step(
        "Training the detector and the classifier",
        "trainmodels",
        input=mosaic,
        annotations=field / "annotations.gpkg",
        labels=field / "survey.gpkg",
        plots=plots,
        minutes=minutes,
        output_detector=folder / "detector.zip",
        output_classifier=folder / "classifier.zip",
        detector_report=folder / "detector.html",
        report=folder / "classifier.html",
    )
    mapped = step(
        "Mapping disease",
        "mapdisease",
        input=mosaic,
        detector=models["OUTPUT_DETECTOR"],
        classifier=models["OUTPUT_CLASSIFIER"],
        plots=plots,
        output_plants=f"{results}|layername=plants",
        output_plots=f"{results}|layername=plots",
        report=folder / "field_report.html",
    )
    found = run(
        "evaluatedetections", input=mapped["OUTPUT_PLANTS"], reference=field / "true_plants.gpkg"
    )
    ours = pyogrio.read_dataframe(results, "plots")["incidence"]
    error = (ours - pyogrio.read_dataframe(field / "true_plots.gpkg")["incidence"]).abs().mean()
    write_project(mosaic, results, folder / "demo.qgz", folder / "map.png")
    print(
        f"On this simulated field: detection F1 {found['F1']:.3f}; incidence within "
        f"{100 * error:.1f} points of the truth on average.\n"
        f"Open {folder / 'demo.qgz'} in QGIS, or look at {folder / 'map.png'} and "
        f"{folder / 'field_report.html'}. That took {time.monotonic() - started:.0f} s.",
        flush=True,
    )


if __name__ == "__main__":
    demo(Path(sys.argv[1]).absolute(), *map(float, sys.argv[2:]))
    os._exit(0)  # PyQGIS can crash while it is torn down
