"""The cube algorithms beside their peers, on simulated palms."""

import sys

import numpy as np
import rasterio
from speed import cube_peers
from speed.timing import best_of, whole_command
from toolbox import command

import phytoscope


def row(function, about, arguments, peer, inputs, share=1):
    """`share` is the part of the work that the peer is given."""
    output = arguments["output"]

    def fresh(job, *paths, **options):
        output.unlink(missing_ok=True)
        return job(*paths, **options)

    theirs = best_of(1, lambda: fresh(peer, *inputs, output)) / share
    peer_command = [sys.executable, cube_peers.__file__, peer.__name__, *inputs, output]
    # Its start-up is paid only once, however many bands it is given.
    their_command = fresh(whole_command, peer_command)[0] + (1 - share) * theirs
    whole, memory = fresh(whole_command, command(function.__name__.replace("_", ""), **arguments))
    ours = best_of(1 if share < 1 else 2, lambda: fresh(function, **arguments))
    cells = [
        function.__name__,
        about,
        f"{ours:.2f}",
        f"{whole:.1f}",
        f"{memory:.0f}",
        f"{peer.__name__} {theirs:.1f}",
    ]
    print(
        "|", " | ".join(cells), f"| {theirs / ours:.1f} | {their_command / whole:.1f} |", flush=True
    )


def cubes(folder):
    phytoscope.simulate_palms(seed=8, size=512, output=folder / "small")
    small = folder / "small/cube.tif"
    row(
        phytoscope.denoise_cube,
        "512² x 392",
        {"input": small, "components": 80, "output": folder / "out.tif"},
        cube_peers.spectral_python,
        [small],
    )

    phytoscope.simulate_palms(seed=9, size=1024, across=3, output=folder / "large")
    cube, aligned, denoised = (
        folder / "large/cube.tif",
        folder / "aligned.tif",
        folder / "denoised.tif",
    )
    row(
        phytoscope.align_bands,
        "1024² x 392",
        {"input": cube, "output": aligned},
        cube_peers.opencv_ecc,
        [cube],
        len(cube_peers.SOME_BANDS) / 392,
    )
    seconds, memory = whole_command(command("denoisecube", input=aligned, output=denoised))
    print(f"| denoise_cube | 1024² x 392 | | {seconds:.1f} | {memory:.0f} |")

    model, classes = folder / "mlp.zip", folder / "classes.tif"
    phytoscope.extract_spectra(
        input=denoised, plants=folder / "large/training.gpkg", output=folder / "pixels.csv"
    )
    phytoscope.train_classifier(
        input=folder / "pixels.csv",
        label_field="class",
        method="mlp",
        validation="split",
        output=model,
    )
    row(
        phytoscope.classify_pixels,
        "1024² x 392",
        {"input": denoised, "model": model, "output": classes},
        cube_peers.plain_pytorch,
        [denoised, model],
    )
    cube_peers.plain_pytorch(denoised, model, folder / "plain.tif")
    with rasterio.open(classes) as ours, rasterio.open(folder / "plain.tif") as theirs:
        print(f"Labels equal to plain PyTorch's: {np.mean(ours.read() == theirs.read()):.4%}")
