"""The QGIS side. This is the only code that imports qgis."""
