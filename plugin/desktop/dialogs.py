"""Opening an algorithm's own dialog."""

from qgis import processing
from qgis.core import QgsNotSupportedException
from qgis.utils import iface


def open_dialog(algorithm: str) -> None:
    """Through QGIS's stable function alone, since the dialog's class differs between versions."""
    try:
        processing.execAlgorithmDialog(f"phytoscope:{algorithm}", {})
    except QgsNotSupportedException:
        remedy = "Tick Processing under Plugins > Manage and Install Plugins, and try again."
        iface.messageBar().pushWarning("Phytoscope", remedy)
