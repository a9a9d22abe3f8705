"""Showing the orthomosaic in true or false colour."""

from __future__ import annotations

from qgis.core import QgsContrastEnhancement, QgsMultiBandColorRenderer, QgsRasterLayer

# Each view's bands, and what stands in for them on a camera that lacks blue.
VIEWS = {
    "True colour": [("red", "green", "blue"), ("red", "green", "green")],
    "False colour": [("nir", "red", "green")],
}


def show(layer: QgsRasterLayer, numbered_bands: str, view: str) -> bool:
    """Draw `layer` in one of the `VIEWS`, given bands such as "blue=1,green=2,red=3".

    Returns False, and changes nothing, if the imagery lacks the view's bands.
    """
    numbers = dict(pair.split("=") for pair in numbered_bands.split(",") if pair)
    roles = next((option for option in VIEWS[view] if set(option) <= set(numbers)), None)
    if roles is None:
        return False
    provider = layer.dataProvider()
    bands = [int(numbers[role]) for role in roles]
    cuts = [provider.cumulativeCut(band, 0.02, 0.99, layer.extent(), 250_000) for band in bands]
    whites = [upper for _, upper in cuts]
    renderer = QgsMultiBandColorRenderer(provider, *bands)
    for colour, band, white in zip(("Red", "Green", "Blue"), bands, whites):
        stretch = QgsContrastEnhancement(provider.dataType(band))
        stretch.setContrastEnhancementAlgorithm(
            QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
        )
        stretch.setMinimumValue(0)
        # In true colour, one stretch for all bands keeps the hues.
        stretch.setMaximumValue(white if "nir" in roles else max(whites))
        getattr(renderer, f"set{colour}ContrastEnhancement")(stretch)
    previous = layer.renderer()
    renderer.setAlphaBand(previous.alphaBand() if hasattr(previous, "alphaBand") else -1)
    layer.setRenderer(renderer)
    layer.triggerRepaint()
    return True
