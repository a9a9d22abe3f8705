"""Opening an algorithm's own dialog."""

from qgis import processing
from qgis.core import QgsNotSupportedException
from qgis.utils import iface


def open_dialog(algorithm: str) -> None:
    """Show the dialog of the algorithm with this id, or a warning if Processing is turned off."""
    try:
        # Only this function is stable: the dialog's class differs between versions of QGIS.
        processing.execAlgorithmDialog(f"phytoscope:{algorithm}", {})
    except QgsNotSupportedException:
        remedy = "Tick Processing under Plugins > Manage and Install Plugins, and try again."
        iface.messageBar().pushWarning("Phytoscope", remedy)
