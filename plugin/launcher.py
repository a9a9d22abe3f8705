"""Starting a worker process, relaying its events, and ending it."""

import contextlib
import json
import os
import queue
import shutil
import subprocess  # nosec B404: a fixed argument list, no shell
import sys
import tempfile
import threading
import uuid
from pathlib import Path
from typing import IO, Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QCoreApplication, QEventLoop

from ..processing_algorithms.staging import hidden_folder

WORKER = Path(__file__).parents[1] / "processing_algorithms" / "worker.py"
# These describe QGIS's own Python, GDAL and PROJ, and would break another installation's.
_NOT_INHERITED = ("PYTHON", "PROJ_DATA", "PROJ_LIB", "GDAL_DATA", "GDAL_DRIVER_PATH")


def own_python() -> Path:
    """QGIS's interpreter. `sys.executable` is often QGIS itself."""
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    prefix, beside = Path(sys.prefix), Path(sys.executable).parent
    places = [
        prefix / f"bin/python{version}",
        prefix / "python.exe",
        beside / "python",
        beside / "bin/python3",
    ]
    return next((place for place in places if place.is_file()), Path("python3"))


def run_in_worker(
    algorithm: str,
    arguments: dict[str, Any],
    outputs: list[Path],
    python: str,
    feedback: QgsProcessingFeedback,
) -> dict[str, Any]:
    """The algorithm's results. An empty `python` means QGIS's own."""
    token = uuid.uuid4().hex[:12]
    scratch = [str(hidden_folder(output, token)) for output in outputs]
    job = {"algorithm": algorithm, "arguments": arguments, "token": token, "scratch": scratch}
    with tempfile.TemporaryFile() as chatter:
        worker = _start(python, chatter)
        assert worker.stdin is not None and worker.stdout is not None
        try:
            with contextlib.suppress(OSError):  # a worker that has died is reported below
                worker.stdin.write(json.dumps(job).encode() + b"\n")
                worker.stdin.flush()
            result = _relay(worker.stdout, feedback)
        finally:
            worker.kill()
            worker.wait()
            with contextlib.suppress(OSError):
                worker.stdin.close()
            for folder in scratch:
                shutil.rmtree(folder, ignore_errors=True)
        if result is None:
            chatter.seek(0)
            raise QgsProcessingException(
                f"The worker process ended unexpectedly (code {worker.returncode}), perhaps for "
                f"lack of memory. Close other programs, and try again. "
                f"{chatter.read()[-600:].decode(errors='replace')}"
            )
    return result


def _start(python: str, chatter: IO[bytes]) -> "subprocess.Popen[bytes]":
    environment = dict(os.environ)
    if python:
        environment = {k: v for k, v in environment.items() if not k.startswith(_NOT_INHERITED)}
    # Otherwise the worker's own folder comes first on its path.
    environment["PYTHONSAFEPATH"] = "1"
    try:
        return subprocess.Popen(  # nosec B603
            [python or str(own_python()), str(WORKER)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=chatter,
            env=environment,
            start_new_session=True,  # Ctrl-C is for QGIS to handle
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise QgsProcessingException(
            f"Python could not be started ({error}). Check the interpreter under Options > "
            "Processing > Providers > Phytoscope."
        ) from None


def _relay(stream: IO[bytes], feedback: QgsProcessingFeedback) -> dict[str, Any] | None:
    lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def read() -> None:
        with stream:
            for line in stream:
                lines.put(line)
        lines.put(None)

    threading.Thread(target=read, daemon=True).start()
    show = {
        "progress": feedback.setProgress,
        "info": feedback.pushInfo,
        "warning": feedback.pushWarning,
    }
    while not feedback.isCanceled():
        # qgis_process notices Ctrl-C only through its event loop.
        QCoreApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        try:
            line = lines.get(timeout=0.1)
        except queue.Empty:
            continue
        if line is None:
            return None
        if not line.startswith(b'{"'):  # a greeting from the interpreter's own start-up
            continue
        ((kind, content),) = json.loads(line).items()
        if kind == "result":
            return dict(content)
        if kind == "error":
            raise QgsProcessingException(content)
        show[kind](content)
    raise QgsProcessingException("Cancelled.")  # returning would count as success
