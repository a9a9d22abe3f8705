"""Other programs, run so that QGIS stays responsive and a cancel ends them at once."""

from __future__ import annotations

import contextlib
import os
import queue
import subprocess  # fixed argument lists, no shell  # nosec B404
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from qgis.core import QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QCoreApplication, QEventLoop

from ..analysis.errors import present

CANCELLED = "Cancelled."
# These describe QGIS's own Python, GDAL and PROJ, and would break another installation's.
_NOT_INHERITED = ("PYTHON", "PROJ_DATA", "PROJ_LIB", "GDAL_DATA", "GDAL_DRIVER_PATH", "QT_")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")


def foreign_environment() -> dict[str, str]:
    """QGIS's variables, less those that its own start-up set for itself."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith(_NOT_INHERITED) or (name in _CERTIFICATES and _is_bundled(value)))
    }


def _is_bundled(certificates: str) -> bool:
    """QGIS's own would overrule the system's, which alone know an institution's proxy."""
    path = Path(certificates).resolve()
    application = (folder for folder in Path(sys.prefix).parents if folder.suffix == ".app")
    root = os.environ.get("OSGEO4W_ROOT") or next(application, None)
    return bool(root and path.is_relative_to(Path(root).resolve()))


@contextlib.contextmanager
def running(
    command: Sequence[str | Path],
    environment: dict[str, str],
    errors: IO[bytes] | int,
    grace: float = 0,
) -> Iterator[subprocess.Popen[bytes]]:
    """Start `command` with piped input and output; its standard error goes to `errors`.

    On leaving, its input is closed, and it has `grace` seconds to end before it is killed.
    """
    process = subprocess.Popen(  # nosec B603
        list(map(str, command)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors,
        env=environment,
        start_new_session=True,  # Ctrl-C is for QGIS to handle
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    try:
        yield process
    finally:
        # On Windows a venv's python only starts the real one, which ends when its input closes.
        with contextlib.suppress(OSError):
            present(process.stdin).close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(grace)
        process.kill()
        process.wait()


def lines_of(process: subprocess.Popen[bytes], feedback: QgsProcessingFeedback) -> Iterator[str]:
    """The process's lines of output. A cancel raises, since returning would count as success."""
    lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def read(stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                lines.put(line)
        lines.put(None)

    threading.Thread(target=read, args=[process.stdout], daemon=True).start()
    while not feedback.isCanceled():
        # qgis_process notices Ctrl-C only through its event loop.
        QCoreApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        with contextlib.suppress(queue.Empty):
            line = lines.get(timeout=0.1)
            if line is None:
                return
            yield line.decode(errors="replace").rstrip()
    raise QgsProcessingException(CANCELLED)
