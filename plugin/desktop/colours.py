"""Showing the orthomosaic in true or false colour."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsContrastEnhancement, QgsMultiBandColorRenderer

# Each view's bands, and what stands in for them on a camera that lacks blue.
VIEWS = {
    "True colour": [("red", "green", "blue"), ("red", "green", "green")],
    "False colour": [("nir", "red", "green")],
}


def show(layer: Any, numbered_bands: str, view: str) -> bool:
    """False if the imagery lacks the view's bands."""
    numbers = dict(pair.split("=") for pair in numbered_bands.split(",") if pair)
    if not (roles := next((some for some in VIEWS[view] if set(some) <= set(numbers)), None)):
        return False
    provider = layer.dataProvider()
    bands = [int(numbers[role]) for role in roles]
    whites = [
        provider.cumulativeCut(band, 0.02, 0.99, layer.extent(), 250_000)[1] for band in bands
    ]
    renderer = QgsMultiBandColorRenderer(provider, *bands)
    for colour, band, white in zip(("Red", "Green", "Blue"), bands, whites):
        stretch = QgsContrastEnhancement(provider.dataType(band))
        stretch.setContrastEnhancementAlgorithm(
            QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
        )
        stretch.setMinimumValue(0)
        stretch.setMaximumValue(
            white if "nir" in roles else max(whites)
        )  # one stretch keeps hues true
        getattr(renderer, f"set{colour}ContrastEnhancement")(stretch)
    renderer.setAlphaBand(getattr(layer.renderer(), "alphaBand", lambda: -1)())
    layer.setRenderer(renderer)
    layer.triggerRepaint()
    return True
