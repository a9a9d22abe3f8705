"""Which mosaic a layer of plants belongs to. Labels and verdicts hold for that flight alone."""

from __future__ import annotations

import hashlib
from pathlib import Path

from qgis.core import QgsProject, QgsRasterLayer, QgsRectangle, QgsVectorLayer

_MOSAIC = "phytoscope/mosaic"
_SAMPLES_ACROSS = 5


def _fingerprint(mosaic: QgsRasterLayer) -> str:
    """Of its pixels, since files are moved, and flights often share their name and their grid."""
    provider = mosaic.dataProvider()
    whole = provider.extent()
    width = provider.xSize()
    height = provider.ySize()
    digest = hashlib.sha256(f"{width} {height}".encode())
    places = [(n + 0.5) / _SAMPLES_ACROSS for n in range(_SAMPLES_ACROSS)]
    pixel_width = whole.width() / max(width, 1)
    pixel_height = whole.height() / max(height, 1)
    for across in places:
        for down in places:
            left = whole.xMinimum() + int(across * width) * pixel_width
            top = whole.yMaximum() - int(down * height) * pixel_height
            square = QgsRectangle(left, top - 4 * pixel_height, left + 4 * pixel_width, top)
            block = provider.block(1, square, 4, 4)
            digest.update(str([block.value(pixel) for pixel in range(16)]).encode())
    return digest.hexdigest()[:16]


def bind(plants: QgsVectorLayer, mosaic: QgsRasterLayer) -> None:
    """Record in the project that `plants` belong to `mosaic`, by a fingerprint of its pixels."""
    plants.setCustomProperty(_MOSAIC, _fingerprint(mosaic))


def is_of_another_flight(plants: QgsVectorLayer, mosaic: QgsRasterLayer | None) -> bool:
    """Whether `plants` are known to belong to another mosaic; False if that cannot be told."""
    if mosaic is None or not mosaic.isValid():
        return False
    if bound := plants.customProperty(_MOSAIC):
        return bool(bound != _fingerprint(mosaic))
    # A layer from the toolbox names its mosaic in its history.
    history = plants.metadata().abstract()

    def is_named(layer: QgsRasterLayer) -> bool:
        return f"plants INPUT={Path(layer.source()).name} " in history

    layers = QgsProject.instance().mapLayers().values()
    rasters = (layer for layer in layers if isinstance(layer, QgsRasterLayer))
    return not is_named(mosaic) and any(map(is_named, rasters))
