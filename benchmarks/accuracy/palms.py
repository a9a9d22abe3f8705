"""Alignment and staging on simulated palm cubes that played no part in development."""

import numpy as np
import pandas as pd
import pyogrio
from rasterio import Affine
from toolbox import run


def drift_errors(found, truth, side):
    """For each band, the RMS distance over the image between the found and the true drift."""
    ours, theirs = (
        [Affine(*row) for row in table[list("abcdef")].to_numpy()] for table in (found, truth)
    )
    template = next(number for number, warp in enumerate(ours) if warp.is_identity)
    grid = (np.indices((16, 16)).reshape(2, -1) + 0.5) * side / 16
    misses = [
        np.subtract(one * grid, true * ~theirs[template] * grid)
        for one, true in zip(ours, theirs, strict=True)
    ]
    return np.sqrt(np.square(misses).sum(axis=1).mean(axis=1))


def drift(folder):
    run("simulatepalms", seed=301, size=1024, across=3, output=folder / "palms")
    result = run(
        "alignbands",
        input=folder / "palms/cube.tif",
        output=folder / "aligned.tif",
        output_shifts=folder / "shifts.csv",
    )
    errors = drift_errors(
        pd.read_csv(folder / "shifts.csv"), pd.read_csv(folder / "palms/true_drift.csv"), 1024
    )
    yield (
        "392 bands",
        {
            "largest shift": result["LARGEST_SHIFT"],
            "median error": np.median(errors),
            "worst error": errors.max(),
        },
    )


def prepared(cube, folder):
    """The cube with neither, either and both of the two steps."""
    aligned = run("alignbands", input=cube, output=folder / "aligned.tif")["OUTPUT"]
    denoised = [
        run("denoisecube", input=c, output=folder / f"denoised{n}.tif")["OUTPUT"]
        for n, c in enumerate((cube, aligned))
    ]
    return {
        "as flown": cube,
        "denoised": denoised[0],
        "aligned": aligned,
        "aligned and denoised": denoised[1],
    }


def stages(folder):
    window = run("simulatepalms", seed=302, output=folder / "palms")["WINDOW"]
    right = {}
    for label, cube in prepared(folder / "palms/cube.tif", folder).items():
        run(
            "extractspectra",
            input=cube,
            plants=folder / "palms/training.gpkg",
            output=folder / "pixels.csv",
        )
        run(
            "trainclassifier",
            input=folder / "pixels.csv",
            label_field="class",
            method="mlp",
            validation="split",
            output=folder / f"{label}.zip",
        )
    for seed in (303, 304):
        run("simulatepalms", seed=seed, output=folder / "palms")
        for label, cube in prepared(folder / "palms/cube.tif", folder).items():
            run(
                "classifypixels",
                input=cube,
                model=folder / f"{label}.zip",
                output=folder / "classes.tif",
            )
            run(
                "stageplants",
                input=folder / "classes.tif",
                plants=folder / "palms/palms.gpkg",
                window=window,
                output=folder / "trees.gpkg",
            )
            right.setdefault(label, []).extend(
                pyogrio.read_dataframe(folder / "trees.gpkg", "trees").eval("health == field_stage")
            )
    for label, flags in right.items():
        yield label, {"palms": len(flags), "right": sum(flags)}


CHECKS = [drift, stages]
