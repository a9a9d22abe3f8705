"""Every algorithm and workflow, on a small and a large simulated input."""

import vineyard
from speed.inputs import source_field
from speed.timing import row, whole_command

import phytoscope
from phytoscope.processing_algorithms.api import __all__ as public

SIZES = {"small": (0.11, 160, 16), "large": (0.5, 384, 60)}  # hectares, a cube's side, vines


def jobs(here, models, hectares, side, vines):
    """Each job's name and arguments. Later ones take earlier ones' outputs."""
    field = here / "field"
    palms = here / "palms"
    out = {"output": here / "out.gpkg"}
    mosaic = {"input": field / "orthomosaic.tif"}
    plots = {"plots": field / "plots.gpkg"}
    raster = {"output": here / "out.tif"}
    report = {"report": here / "report.html"}
    model = {"output": here / "out.zip"}
    marked = {"annotations": field / "annotations.gpkg"}
    detector = models / "detector.zip"
    classifier = models / "classifier.zip"
    found, measured, classified, summed = (
        here / f"{n}.gpkg" for n in ("found", "measured", "classified", "summed")
    )
    yield "simulate_field", {"seed": 11, "hectares": hectares, "output": field}
    yield "check_inputs", mosaic | plots
    yield "stack_bands", mosaic | raster
    yield "clip_and_rotate", mosaic | {"boundary": field / "boundary.gpkg"} | raster
    yield "vegetation_indices", mosaic | raster
    yield "tile_orthomosaic", mosaic | marked | {"output": here / "coco"}
    coco = max((here / "coco").rglob("*.json"), key=lambda file: file.stat().st_size)
    yield (
        "import_annotations",
        {"input": coco, "images": next((here / "coco").rglob("train*/*.tif")).parent} | out,
    )
    yield "train_detector", mosaic | marked | {"steps": 10} | model
    yield "detect_plants", mosaic | {"model": detector, "output": found}
    yield "segment_plants", mosaic | {"plant_size": 0.5} | out
    yield "evaluate_detections", {"input": found, "reference": field / "true_plants.gpkg"}
    yield "plant_statistics", mosaic | {"plants": found, "model": classifier, "output": measured}
    yield "number_plants", {"input": found} | plots | out
    yield "train_classifier", {"input": measured, "labels": field / "survey.gpkg"} | model | report
    yield "classify_plants", {"input": measured, "model": classifier, "output": classified}
    yield "plan_scouting", {"input": measured, "model": classifier} | out
    yield (
        "plot_grid",
        {"boundary": field / "boundary.gpkg", "plot_length": 2, "plot_width": 2} | out,
    )
    yield "plot_summary", {"input": classified, "model": classifier, "output": summed} | plots
    yield "trial_analysis", {"input": summed} | out | report
    yield "disease_hotspots", {"input": classified} | out
    yield (
        "disease_progress",
        {"input": [classified, classified], "dates": "40,54"} | plots | out | report,
    )
    yield (
        "field_report",
        {
            "input": summed,
            "plants": classified,
            "imagery": mosaic["input"],
            "output": report["report"],
        },
    )
    rated = {"input": measured, "labels": field / "true_plants.gpkg"}
    yield "train_severity_model", rated | {"method": "logistic"} | model
    yield "plot_severity", {"plots": measured, "model": model["output"]} | out
    both = {"output_detector": here / "d.zip", "output_classifier": here / "c.zip"}
    yield "train_models", mosaic | marked | {"labels": field / "survey.gpkg", "steps": 60} | both
    both = {"output_plants": here / "plants.gpkg", "output_plots": here / "plots.gpkg"}
    yield (
        "map_disease",
        mosaic | plots | {"detector": detector, "classifier": classifier} | both | report,
    )

    cube = {"input": palms / "cube.tif"}
    trees = {"plants": palms / "palms.gpkg", "window": side // 4}
    aligned = here / "aligned.tif"
    pixels = here / "pixels.csv"
    classes = here / "classes.tif"
    yield (
        "simulate_palms",
        {"seed": 11, "size": side, "across": 3, "drift": side / 64, "output": palms},
    )
    yield "calibrate_cube", cube | {"white": cube["input"]} | raster
    yield "align_bands", cube | {"output": aligned}
    yield "denoise_cube", {"input": aligned} | raster
    yield (
        "extract_spectra",
        {"input": raster["output"], "plants": palms / "training.gpkg", "output": pixels},
    )
    phytoscope.train_classifier(input=pixels, label_field="class", method="lda", **model)
    yield (
        "classify_pixels",
        {"input": raster["output"], "model": model["output"], "output": classes},
    )
    yield "stage_plants", {"input": classes} | trees | out
    yield (
        "stage_trees",
        cube | trees | {"classifier": model["output"], "output_classes": classes} | out,
    )

    vineyard.write_readings(readings := here / "readings", vines)
    files = {
        "folder": readings,
        "names": "{date}/{plant}_{leaf}_*",
        "sheet": readings / "vines.csv",
    }
    files |= {"calibration": "315 to 876"}
    yield "import_spectra", files | {"output": here / "spectra.csv"}
    vineyard.table(11, vines, (705, 1200)).to_csv(here / "leaves.csv", index=False)
    yield "select_bands", {"input": here / "leaves.csv"} | model | report
    yield (
        "compare_models",
        {"input": here / "spectra.csv", "method": "lda", "output": here / "out.csv"},
    )
    both = {"output_classifier": here / "c.zip", "output_bands_classifier": here / "d.zip"}
    yield (
        "model_spectra",
        files | both | {"output_spectra": here / "out.csv", "output_plants": out["output"]},
    )


def everything(folder):
    source_field(folder)
    start = ["qgis_process", "run", "native:createconstantrasterlayer", "--", "EXTENT=0,1,0,1"]
    start += ["TARGET_CRS=EPSG:4326", f"OUTPUT={folder / 'nothing.tif'}"]
    print(f"QGIS's own start takes {min(whole_command(start)[0] for _ in range(3)):.2f} s")
    timed = {"PhytoscopeError", "Result"}
    for size, amounts in SIZES.items():
        (here := folder / size).mkdir(exist_ok=True)
        for name, arguments in jobs(here, folder, *amounts):
            row(name, size, arguments, repeats=1)
            timed.add(name)
    row("check_environment", "", {}, repeats=1)
    assert set(public) - timed == {"check_environment"}
