"""Other programs, run so that QGIS stays responsive and a cancel ends them at once."""

from __future__ import annotations

import contextlib
import os
import queue
import subprocess  # fixed argument lists, no shell  # nosec B404
import threading
from collections.abc import Iterator, Sequence
from typing import IO, Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QCoreApplication, QEventLoop

from ..analysis.errors import present

# These describe QGIS's own Python, GDAL and PROJ, and would break another installation's.
_NOT_INHERITED = ("PYTHON", "PROJ_DATA", "PROJ_LIB", "GDAL_DATA", "GDAL_DRIVER_PATH", "QT_")


def foreign_environment() -> dict[str, str]:
    return {name: v for name, v in os.environ.items() if not name.startswith(_NOT_INHERITED)}


@contextlib.contextmanager
def running(
    command: Sequence[Any], environment: dict[str, str], errors: IO[bytes] | int
) -> Iterator[subprocess.Popen[bytes]]:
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
        process.kill()
        process.wait()


def lines_of(process: subprocess.Popen[bytes], feedback: QgsProcessingFeedback) -> Iterator[str]:
    """Its output, until it ends. A cancel raises, because returning would count as success."""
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
            if (line := lines.get(timeout=0.1)) is None:
                return
            yield line.decode(errors="replace").rstrip()
    raise QgsProcessingException("Cancelled.")
