"""What users would run without Phytoscope. Each also runs as a command: peers.py NAME PATH ..."""

import importlib
import os
import sys
import time

import numpy as np
import rasterio


def formulas(b, g, r, e, n):
    ndvi = (n - r) / (n + r)
    osavi = (n - r) / (n + r + 0.16)
    tcari = 3 * ((e - r) - 0.2 * (e - g) * e / r)
    return [
        n / r, ndvi, n - r, np.sqrt(ndvi + 0.5), 2.5 * (n - r) / (n + 6 * r - 7.5 * b + 1),
        1.5 * (n - r) / (n + r + 0.5), osavi, 1.16 * osavi, 1.2 * (1.2 * (n - g) - 2.5 * (r - g)),
        n / g - 1, (n - g) / (n + g), (r - g) / (r + g), n / e - 1, (n - e) / (n + e), tcari,
        tcari / (1.16 * osavi),
    ]  # fmt: skip


def index_raster(mosaic, output, compute=formulas):
    """Blockwise NumPy and rasterio, into the same kind of file as ours."""
    with rasterio.open(mosaic) as source, np.errstate(all="ignore"):
        layout = {
            "tiled": True,
            "blockxsize": 256,
            "blockysize": 256,
            "interleave": "band",
            "compress": None,
        }
        with rasterio.open(
            output, "w", **source.profile | layout | {"count": 16, "bigtiff": "if_safer"}
        ) as target:
            for _, window in target.block_windows():
                target.write(np.stack(compute(*source.read(window=window))), window=window)


def reading_and_writing(mosaic, output):
    index_raster(mosaic, output, lambda *bands: [bands[0]] * 16)


def qgis_statistics(mosaic, plants, output):
    """An index raster, then QGIS's zonal statistics on each band. It has no percentiles."""
    from qgis.analysis import QgsZonalStatistics
    from qgis.core import (
        Qgis,
        QgsFeatureRequest,
        QgsRasterLayer,
        QgsVectorFileWriter,
        QgsVectorLayer,
    )

    start_qgis()
    index_raster(mosaic, f"{output}.tif")
    indices = QgsRasterLayer(f"{output}.tif")
    source = QgsVectorLayer(str(plants))
    zones = source.materialize(QgsFeatureRequest())
    wanted = Qgis.ZonalStatistic.Mean | Qgis.ZonalStatistic.StDev | Qgis.ZonalStatistic.Median
    for band in range(1, 17):
        QgsZonalStatistics(zones, indices, f"b{band}", band, wanted).calculateStatistics(None)
    QgsVectorFileWriter.writeAsVectorFormatV3(
        zones, str(output), zones.transformContext(), QgsVectorFileWriter.SaveVectorOptions()
    )


def start_qgis(started=[]):  # noqa: B006 (it must live as long as the process)
    from qgis.core import QgsApplication

    if not started:
        started.append(QgsApplication([], False))
        started[0].initQgis()


def exactextract_statistics(mosaic, plants, output):
    import geopandas as gpd
    from exactextract import exact_extract

    index_raster(mosaic, f"{output}.tif")
    wanted = ["mean", "stdev", "median", "quantile(q=0.1)", "quantile(q=0.9)"]
    exact_extract(
        f"{output}.tif", gpd.read_file(plants), wanted, include_geom=True, output="pandas"
    ).to_file(output)


def stock_model(**norms):
    """As torchvision builds it for pretrained weights: frozen batch norms and first layers."""
    import torch
    from torchvision.models.detection import FasterRCNN
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

    model = FasterRCNN(
        resnet_fpn_backbone(backbone_name="resnet50", weights=None, trainable_layers=3, **norms),
        num_classes=2,
        min_size=512,
        max_size=512,
        image_mean=[0.15] * 5,
        image_std=[0.1] * 5,
        box_detections_per_img=300,
    )
    model.backbone.body.conv1 = torch.nn.Conv2d(5, 64, 7, 2, 3, bias=False).requires_grad_(False)
    return model


def stock_rcnn(mosaic, output):
    """torchvision's ResNet-50 FPN R-CNN, no mask head, on tiles of 512 at their own size.

    The tiles do not overlap, which favours it. Its time does not depend on its weights.
    """
    import geopandas as gpd
    import shapely
    import torch

    model = stock_model(
        norm_layer=torch.nn.BatchNorm2d
    ).eval()  # these run quicker than frozen ones
    boxes = []
    with rasterio.open(mosaic) as source, torch.inference_mode():
        corners = [
            (x, y) for y in range(0, source.height, 512) for x in range(0, source.width, 512)
        ]
        for x, y in corners:
            tile = torch.from_numpy(source.read(window=((y, y + 512), (x, x + 512))))
            boxes.append(model([tile])[0]["boxes"].numpy() + [x, y, x, y])
    gpd.GeoDataFrame(geometry=shapely.box(*np.vstack(boxes).T), crs=source.crs).to_file(output)


def as_command(peers, preloaded):
    """Run the peer that the command line names, and print its time after its imports."""
    for module in preloaded.get(sys.argv[1], "").split():
        importlib.import_module(module)
    started = time.perf_counter()
    peers[sys.argv[1]](*sys.argv[2:])
    print("seconds:", time.perf_counter() - started, flush=True)
    os._exit(0)  # PyQGIS can crash while it is torn down


if __name__ == "__main__":
    if sys.argv[1] == "qgis_statistics":
        start_qgis()
    as_command(
        globals(), {"stock_rcnn": "geopandas torchvision", "exactextract_statistics": "geopandas"}
    )
