"""The cube algorithms beside their peers, on simulated palms."""

import numpy as np
import rasterio
from speed import cube_peers
from speed.timing import row, timed_peer

import phytoscope


def cubes(folder):
    phytoscope.simulate_palms(seed=8, size=512, output=folder / "palms-512")
    small = folder / "palms-512/cube.tif"
    out = folder / "out.tif"
    peer = timed_peer(cube_peers.spectral_python, small, out)
    row("denoise_cube", "512² x 392", {"input": small, "components": 80, "output": out}, peer)

    phytoscope.simulate_palms(seed=9, size=1024, across=3, output=folder / "palms-1024")
    cube = folder / "palms-1024/cube.tif"
    aligned = folder / "aligned.tif"
    denoised = folder / "denoised.tif"
    peer = timed_peer(cube_peers.opencv_ecc, cube, out, share=len(cube_peers.SOME_BANDS) / 392)
    row("align_bands", "1024² x 392", {"input": cube, "output": aligned}, peer)
    row("denoise_cube", "1024² x 392", {"input": aligned, "output": denoised}, repeats=1)

    model = folder / "mlp.zip"
    classes = folder / "classes.tif"
    phytoscope.extract_spectra(
        input=denoised, plants=folder / "palms-1024/training.gpkg", output=folder / "pixels.csv"
    )
    phytoscope.train_classifier(
        input=folder / "pixels.csv",
        label_field="class",
        method="mlp",
        validation="split",
        output=model,
    )
    peer = timed_peer(cube_peers.plain_pytorch, denoised, model, folder / "plain.tif")
    row(
        "classify_pixels",
        "1024² x 392",
        {"input": denoised, "model": model, "output": classes},
        peer,
    )
    with rasterio.open(classes) as ours, rasterio.open(folder / "plain.tif") as theirs:
        print(f"Labels equal to plain PyTorch's: {np.mean(ours.read() == theirs.read()):.4%}")
