"""make bench: the tables of docs/speed.md. CHECKS="detection statistics" runs only those."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from speed import peers
from speed.cubes import cubes
from speed.inputs import make_case, source_field
from speed.timing import best_of, whole_command
from toolbox import command

import phytoscope

# Side, layout, and whether the peers run too: on the largest they would take half an hour.
CASES = [
    (1024, "tiled", True),
    (4096, "tiled", True),
    (3072, "LZW strips", True),
    (10240, "tiled", False),
]


def compare(folder, case, function, arguments, rivals, label=""):
    """One table row: seconds in process and as a whole command, each beside the fastest peer."""
    output = folder / ("out.tif" if function is phytoscope.vegetation_indices else "out.gpkg")

    def fresh(job, *paths, **options):
        for file in folder.glob("out.*"):
            file.unlink()
        return job(*paths, **options)

    arguments = {"input": case.mosaic, "output": output, **arguments}
    ours = best_of(3 if rivals else 1, lambda: fresh(function, **arguments))
    whole, memory = fresh(whole_command, command(function.__name__.replace("_", ""), **arguments))
    cells = [function.__name__ + label, case.name, f"{ours:.2f}", f"{whole:.1f}", f"{memory:.0f}"]
    if rivals:
        times = {
            peer: best_of(1 + (ours < 1), lambda p=peer: fresh(p, *rivals[p], output))
            for peer in rivals
        }
        peer = min(times, key=times.get)
        theirs, _ = fresh(
            whole_command, [sys.executable, peers.__file__, peer.__name__, *rivals[peer], output]
        )
        cells += [
            ", ".join(f"{p.__name__} {t:.2f}" for p, t in times.items()),
            f"{times[peer] / ours:.1f}",
            f"{theirs / whole:.1f}",
        ]
    print("|", " | ".join(cells), "|", flush=True)


def detection(folder, case, with_peers):
    precisions = ["float32"] + ["bfloat16"] * torch.cpu._is_avx512_bf16_supported()
    for precision in precisions:
        rivals = {peers.stock_rcnn: [case.mosaic]} if with_peers else {}
        arguments = {"model": folder / "detector.zip", "precision": precision}
        compare(folder, case, phytoscope.detect_plants, arguments, rivals, f", {precision}")


def statistics(folder, case, with_peers):
    rivals = [peers.qgis_statistics] * with_peers + [peers.exactextract_statistics] * (
        case.tiles < 10
    )
    compare(
        folder,
        case,
        phytoscope.plant_statistics,
        {"plants": case.plants},
        dict.fromkeys(rivals, (case.mosaic, case.plants)),
    )


def indices(folder, case, with_peers):
    if with_peers:
        compare(
            folder, case, phytoscope.vegetation_indices, {}, {peers.index_raster: [case.mosaic]}
        )
        floor = best_of(2, lambda: peers.reading_and_writing(case.mosaic, folder / "floor.tif"))
        print(f"| reading and writing alone | {case.name} | {floor:.2f} |")


def classifier(folder):
    random = np.random.default_rng(0)
    ill = random.random(170) < 0.3
    rows = (
        random.normal(size=(170, 10)) @ random.normal(size=(10, 80))
        + random.normal(size=(170, 80))
        + ill[:, None]
    )
    table = (
        pd.DataFrame(rows)
        .add_prefix("v")
        .assign(health=np.where(ill, "ill", "healthy"), plot=np.arange(170) // 10)
    )
    table.to_csv(folder / "rows.csv", index=False)
    seconds, memory = whole_command(
        command(
            "trainclassifier",
            input=folder / "rows.csv",
            output=folder / "model.zip",
            report=folder / "report.html",
        )
    )
    print(
        f"| train_classifier, auto, with its report | 170 x 80 | | {seconds:.1f} | {memory:.0f} |"
    )


def main(asked):
    jobs = [job for job in (detection, statistics, indices) if not asked or job.__name__ in asked]
    print(
        "| Work | Input | Python (s) | qgis_process (s) | Peak MB | Peers in Python (s) | Ratio | "
        "Ratio as commands |"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for job in (classifier, cubes):
            if not asked or job.__name__ in asked:
                job(folder)
        piece = source_field(folder) if jobs else None
        for side, layout, with_peers in CASES if jobs else []:
            case = make_case(folder, piece, side, layout)
            for job in jobs:
                job(folder, case, with_peers)


main(sys.argv[1:])
sys.stdout.flush()
os._exit(0)  # PyQGIS can crash while it is torn down
