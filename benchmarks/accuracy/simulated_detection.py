"""The main job on simulated fields that played no part in development."""

import numpy as np
import pyogrio
from accuracy.real_detection import pick
from toolbox import run


def simulated(folder, seed, **options):
    field = folder / "-".join(map(str, [seed, *options.values()]))
    run("simulatefield", seed=seed, output=field, **options)
    return field


def simulated_chain(folder):
    field = simulated(folder, 211)
    models = run(
        "trainmodels",
        input=field / "orthomosaic.tif",
        annotations=field / "annotations.gpkg",
        labels=field / "survey.gpkg",
        plots=field / "plots.gpkg",
        minutes=1.5,
        output_detector=folder / "d.zip",
        output_classifier=folder / "c.zip",
    )
    for seed in range(212, 217):
        field = simulated(folder, seed)
        run(
            "mapdisease",
            input=field / "orthomosaic.tif",
            detector=models["OUTPUT_DETECTOR"],
            classifier=models["OUTPUT_CLASSIFIER"],
            plots=field / "plots.gpkg",
            output_plants=folder / "plants.gpkg",
            output_plots=folder / "plots.gpkg",
        )
        scores = run(
            "evaluatedetections", input=folder / "plants.gpkg", reference=field / "true_plants.gpkg"
        )
        plots = pyogrio.read_dataframe(folder / "plots.gpkg", "plots")
        truth = pyogrio.read_dataframe(field / "true_plots.gpkg")
        errors = {
            f"error of {name}": (plots[name] - truth["incidence"]).abs().mean()
            for name in ("incidence", "incidence_corrected")
        }
        yield f"field {seed}", pick(scores, "F1 MEAN_IOU") | errors


def few_labels(folder):
    """100 boxes and two minutes; then other resolutions, other tile grids, and no labels at all."""
    field = simulated(folder, 111)
    boxes = pyogrio.read_dataframe(field / "annotations.gpkg")
    boxes.iloc[np.argsort(boxes.distance(boxes.geometry[70]))[:100]].to_file(
        folder / "hundred.gpkg"
    )
    model = run(
        "traindetector",
        input=field / "orthomosaic.tif",
        annotations=folder / "hundred.gpkg",
        minutes=2,
        output=folder / "d.zip",
    )["OUTPUT"]

    def scores(field, algorithm, **options):
        found = run(
            algorithm, input=field / "orthomosaic.tif", output=folder / "found.gpkg", **options
        )
        return pick(found, "COUNT") | pick(
            run("evaluatedetections", input=found["OUTPUT"], reference=field / "true_plants.gpkg"),
            "F1",
        )

    for pixel_size in (0.0336, 0.0084, 0.0168):
        field = simulated(folder, 112, pixel_size=pixel_size)
        yield f"{100 * pixel_size:g} cm pixels", scores(field, "detectplants", model=model)
    for tile in (128, 300, 1200):
        yield f"tiles of {tile}", scores(field, "detectplants", model=model, tile_size=tile)
    yield "no labels", scores(field, "segmentplants", plant_size=0.55)


CHECKS = [simulated_chain, few_labels]
