"""What users would run on cubes without Phytoscope: cube_peers.py NAME PATH ..."""

import contextlib
import zipfile

import numpy as np
import rasterio
from speed.peers import as_command

SOME_BANDS = range(20, 393, 40)  # all 392 would take ten minutes


def opencv_ecc(cube, output):
    import cv2

    cv2.setNumThreads(-1)
    with (
        rasterio.open(cube) as source,
        rasterio.open(output, "w", **source.profile | {"count": len(SOME_BANDS)}) as target,
    ):
        template = source.read(240)
        for place, number in enumerate(SOME_BANDS, 1):
            band = source.read(number)
            warp = np.eye(2, 3, dtype=np.float32)
            with contextlib.suppress(
                cv2.error
            ):  # it gives up across the red edge, which is quicker
                _, warp = cv2.findTransformECC(template, band, warp, cv2.MOTION_AFFINE)
            target.write(
                cv2.warpAffine(
                    band, warp, band.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
                ),
                place,
            )
    cv2.setNumThreads(1)


def spectral_python(cube, output):
    import spectral

    with rasterio.open(cube) as source, rasterio.open(output, "w", **source.profile) as target:
        data = np.ascontiguousarray(source.read().transpose(1, 2, 0))
        transform = spectral.mnf(spectral.calc_stats(data), spectral.noise_from_diffs(data))
        target.write(np.real(transform.denoise(data, num=80)).transpose(2, 0, 1).astype("f4"))


def plain_pytorch(cube, model, output):
    """The same weights and scaling, in float32, in batches of 8,192 pixels."""
    import safetensors.torch
    import torch

    with zipfile.ZipFile(model) as archive:
        saved = {
            k: v.float()
            for k, v in safetensors.torch.load(archive.read("weights.safetensors")).items()
        }
    with rasterio.open(cube) as source, torch.inference_mode():
        profile = source.profile | {"count": 1, "dtype": "uint8", "nodata": 0}
        with rasterio.open(output, "w", **profile) as target:
            for top in range(0, source.height, 64):
                window = ((top, top + 64), (0, source.width))
                labels = []
                for rows in torch.from_numpy(source.read(window=window)).flatten(1).T.split(8192):
                    values = (
                        rows.clamp(saved["scaling.low"], saved["scaling.high"])
                        - saved["scaling.mean"]
                    ) / saved["scaling.deviation"]
                    for n in range(3):
                        values = torch.addmm(
                            saved[f"predictor.bias{n}"], values, saved[f"predictor.weights{n}"]
                        )
                        values = values.sigmoid() if n < 2 else values
                    labels.append((values.argmax(dim=1) + 1) * ~rows[:, 0].isnan())
                target.write(torch.cat(labels).reshape(64, -1).byte().numpy(), 1, window=window)


if __name__ == "__main__":
    as_command(
        globals(), {"opencv_ecc": "cv2", "spectral_python": "spectral", "plain_pytorch": "torch"}
    )
