"""Detection, statistics and indices beside their peers, in every layout; and a whole farm."""

import os
import subprocess
from unittest.mock import patch

import geopandas as gpd
import shapely
import torch
from distributed import LocalCluster
from speed import peers
from speed.inputs import CRS, LAYOUTS, PIXEL, make_boxes, make_case
from speed.timing import best_of, clear, row, timed_peer, whole_command
from toolbox import command

CASES = [(1024, "tiled"), (4096, "tiled"), *((3072, name) for name in list(LAYOUTS)[1:])]


def detection(folder):
    """The peer's time depends on the number of pixels alone, so it runs on the first three."""
    precisions = ["float32"]
    if torch.cpu._is_avx512_bf16_supported():
        precisions.append("bfloat16")
    for number, (side, layout) in enumerate(CASES):
        case = make_case(folder, side // 2 if layout == "tiny plants" else side, layout)
        output = folder / "out.gpkg"
        peer = timed_peer(peers.stock_rcnn, *case.mosaic[:1], output) if number < 3 else None
        for precision in precisions:
            given = {"input": case.mosaic, "model": folder / "detector.zip", "precision": precision}
            row("detect_plants", f"{case.name}, {precision}", given | {"output": output}, peer)


def statistics(folder):
    output = folder / "out.gpkg"

    def measure(case, about, **boxes):
        plants, count = make_boxes(case, **boxes)
        peer = timed_peer(peers.qgis_statistics, case.mosaic[0], plants, output)
        given = {"input": case.mosaic, "plants": plants, "output": output}
        plain = not case.mosaic[1:] and "uint16" not in case.name  # all that the peer can read
        row(
            "plant_statistics",
            f"{case.name}; {count:,} {about}",
            given,
            peer if plain else None,
        )

    for side, layout in CASES[:-1]:
        measure(case := make_case(folder, side, layout), "plants")
        if side == 1024:
            peer = timed_peer(
                peers.exactextract_statistics, *case.mosaic, make_boxes(case)[0], output
            )
            print(f"exactextract takes {peer()[0]:.1f} s on that")
    case = make_case(folder, 2048, "tiled")
    measure(case, "plots", width=400)
    measure(case, "seedlings", width=6, cover=0.15)
    measure(case, "overlapping plants", cover=3)


def indices(folder):
    output = {"output": folder / "out.tif"}
    for side, layout in CASES[:3]:
        case = make_case(folder, side, layout)
        peer = timed_peer(peers.index_raster, *case.mosaic, output["output"])
        row("vegetation_indices", case.name, {"input": case.mosaic} | output, peer)
        floor = best_of(
            3,
            lambda c=case: peers.reading_and_writing(*c.mosaic, output["output"]),
            lambda: clear(output),
        )
        print(f"Reading and writing alone take {floor:.2f} s")


def farm(folder):
    """Map disease on 1 ha and on 10 ha; and the first on a cluster of two local processes."""
    for hectares in (1, 10):
        case = make_case(folder, round(100 * hectares**0.5 / PIXEL), "deflated uint16")
        outline = shapely.box(*case.transform * (0, case.side), *case.transform * (case.side, 0))
        gpd.GeoDataFrame(geometry=[outline], crs=CRS).to_file(folder / "boundary.gpkg")
        grid = command(
            "plotgrid",
            boundary=folder / "boundary.gpkg",
            plot_length=10,
            plot_width=10,
            output=folder / "plots.gpkg",
        )
        subprocess.run(grid, check=True, capture_output=True)
        given = {name: folder / f"{name}.zip" for name in ("detector", "classifier")}
        given |= {
            "input": case.mosaic,
            "plots": folder / "plots.gpkg",
            "report": folder / "field.html",
        }
        given |= {"output_plants": folder / "plants.gpkg", "output_plots": folder / "disease.gpkg"}
        _mapped(f"{hectares} ha", given)
        if hectares == 1:
            # Dask sets one thread and a slow malloc in our variables, for all that follows.
            with (
                patch.dict(os.environ),
                LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
            ):
                _mapped("1 ha, on a Dask cluster", given | {"scheduler": cluster.scheduler_address})


def _mapped(about, given):
    clear(given)
    seconds, memory, _ = whole_command(command("mapdisease", **given))
    plants = gpd.read_file(given["output_plots"], layer="disease")["plants"].sum()
    print(
        f"| mapdisease | {about}; {plants:,} plants | | | | {seconds:.1f} | | {memory:,.0f} |",
        flush=True,
    )
