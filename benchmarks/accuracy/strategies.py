"""Ways of judging health and of training, compared on potato-stress's training photos alone.

The defaults follow this table, so the test photos play no part: every fifth training photo is
held out instead. As in the study, only 170 of the training boxes keep their health label.
"""

import geopandas as gpd
from accuracy.real_detection import (
    health_f1,
    linked,
    measured,
    potato_boxes,
    score_potato,
    train_on_trees,
)
from toolbox import run

STEPS = 200
VARIANTS = {
    "health head, plain cross-entropy": {"focal_loss": False},
    "with pseudo-labels": {"pseudo_labels": True},
    "with contrastive loss": {"contrastive_loss": True},
    "frozen backbone": {"unfreeze": "frozen"},
    "last 3 blocks after 5 epochs": {"unfreeze": "last-3-after-5-epochs"},
    "last 2 blocks after 3 epochs": {"unfreeze": "last-2-after-3-epochs"},
    "DINOv2, frozen": {"backbone": "dinov2"},
}


def strategies(folder):
    images, boxes = potato_boxes(folder, "Train")
    photos = sorted(images.glob("*.jpg"))
    boxes = gpd.read_file(boxes, layer="Train")
    held_out = linked(folder / "held", photos[::5])
    training = linked(folder / "training", sorted(set(photos) - set(photos[::5])))
    is_held = boxes["image"].isin([photo.name for photo in photos[::5]])
    truth = folder / "truth.gpkg"
    marked = folder / "marked.gpkg"
    boxes[is_held].to_file(truth)
    boxes[~is_held].assign(
        **{"class": boxes["class"][~is_held].sample(170, random_state=0)}
    ).to_file(marked)

    def trial(focal_loss=True, **options):
        run(
            "traindetector",
            images=training,
            annotations=marked,
            steps=STEPS,
            focal_loss=focal_loss,
            output=folder / "d.zip",
            **options,
        )
        return run(
            "detectplants", images=held_out, model=folder / "d.zip", output=folder / "found.gpkg"
        )["OUTPUT"]

    found = trial(health_field="class")
    yield "health head, focal loss", score_potato(found, truth) | health_f1(found, truth)
    gpd.read_file(found, layer="found")[["image", "geometry"]].to_file(
        found := folder / "bare.gpkg"
    )
    run(
        "trainclassifier",
        input=measured(training, marked, folder / "s.gpkg"),
        label_field="class",
        output=folder / "c.zip",
    )
    classified = run(
        "classifyplants",
        input=measured(held_out, found, folder / "t.gpkg"),
        model=folder / "c.zip",
        output=folder / "u.gpkg",
    )["OUTPUT"]
    yield (
        "statistics and a classifier",
        score_potato(classified, truth) | health_f1(classified, truth),
    )
    transfer = {
        "started from urban trees": {"start_from": train_on_trees(folder, steps=STEPS)["OUTPUT"]}
    }
    for label, options in (VARIANTS | transfer).items():
        found = trial(health_field="class", **options)
        yield label, score_potato(found, truth) | health_f1(found, truth)


CHECKS = [strategies]
