"""Phytoscope: from drone imagery to disease by plot. The Python API is in `api.py`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .processing_algorithms.api import *  # noqa: F401, F403, RUF100

    __version__: str
else:
    # QGIS imports this file too, in a Python that may be too old for the algorithms.
    def _api() -> Any:
        return import_module(".processing_algorithms.api", __name__)

    def __getattr__(name: str) -> Any:
        # QGIS and Python probe for names such as qCleanupResources, which must import nothing.
        ours = (name.islower() and not name.startswith("_")) or name in (
            "PhytoscopeError",
            "Result",
        )
        if name == "__version__":
            return import_module(".analysis.provenance", __name__).VERSION
        if name != "__all__" and not (ours and name in _api().__all__):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_api(), name)

    def __dir__() -> list[str]:
        return _api().__all__


def classFactory(iface: Any) -> Any:
    """QGIS's entry point."""
    from .plugin.provider import Plugin

    return Plugin(iface)
