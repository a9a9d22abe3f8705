"""The QGIS side. This is the only code that imports qgis, and it runs on Python 3.9."""
