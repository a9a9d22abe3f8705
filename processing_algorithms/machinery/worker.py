"""The worker process: one job as a line of JSON on stdin, events as lines of JSON on stdout.

The launcher runs this file as a script. Closing stdin cancels the job.
"""

from __future__ import annotations

import gc
import importlib.util
import json
import logging
import os
import subprocess  # this interpreter, with fixed arguments  # nosec B404
import sys
import threading
import traceback
from pathlib import Path
from typing import Any, TextIO


class _Events(logging.Handler):
    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self.stream = stream
        self.percent = -1

    def send(self, **event: Any) -> None:
        self.stream.write(json.dumps(event) + "\n")
        self.stream.flush()

    def emit(self, record: logging.LogRecord) -> None:
        kind = "warning" if record.levelno >= logging.WARNING else "info"
        self.send(**{kind: record.getMessage()})

    def progress(self, fraction: float) -> None:
        if (percent := int(100 * fraction)) > self.percent:
            self.percent = percent
            self.send(progress=percent)


def import_phytoscope() -> None:
    """Import this copy, without putting QGIS's other plugins on the path."""
    spec: Any = importlib.util.spec_from_file_location(
        "phytoscope", Path(__file__).parents[2] / "__init__.py"
    )
    sys.modules["phytoscope"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def _end_when_closed(pipe: int, scratch: list[str]) -> None:
    from phytoscope.processing_algorithms.machinery.publishing import discard, uninterrupted

    while os.read(pipe, 1):
        pass
    with uninterrupted:
        try:
            discard(map(Path, scratch))
        finally:
            os._exit(1)


def _private_streams() -> tuple[int, TextIO]:
    """Take stdin and stdout away from libraries, which could block on one or print on the other."""
    jobs = os.dup(0)
    events = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return jobs, events


def _outcome(job: dict[str, Any], events: _Events) -> dict[str, Any]:
    from phytoscope.analysis import progress
    from phytoscope.analysis.errors import SET_UP, PhytoscopeError

    if sys.version_info < (3, 11):  # noqa: UP036 (QGIS's own Python may be)
        return {"error": f"The algorithms need a newer Python than {sys.executable}. {SET_UP}"}
    from phytoscope.processing_algorithms import api  # noqa: F401 (it registers the algorithms)
    from phytoscope.processing_algorithms.machinery.declaration import ALGORITHMS, staging_token

    progress.log.addHandler(events)
    progress.log.setLevel(logging.INFO)
    staging_token.set(job["token"])
    sources = [Path(source) for source in job.get("sources", ())]
    try:
        with progress.listening(events.progress):
            return {"result": ALGORITHMS[job["algorithm"]].run(job["arguments"], sources)}
    except PhytoscopeError as error:
        return {"error": str(error)}
    except MemoryError:
        return {"error": "The computer ran out of memory. Close other programs, and try again."}
    except Exception:
        return {
            "error": f"This is a fault in Phytoscope; please report it.\n{traceback.format_exc()}"
        }


def run_apart(algorithm: str, arguments: dict[str, Any], token: str) -> dict[str, Any]:
    """Run an algorithm in a worker of its own, which ends if this process does."""
    from ...analysis import progress
    from ...analysis.errors import PhytoscopeError, present

    job = {"algorithm": algorithm, "arguments": arguments, "token": token, "scratch": []}
    show = {
        "progress": lambda percent: progress.report(percent / 100),
        "info": progress.log.info,
        "warning": progress.log.warning,
    }
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-P", __file__], **pipes) as worker:  # nosec B603
        present(worker.stdin).write(json.dumps(job, default=str).encode() + b"\n")
        present(worker.stdin).flush()
        for line in present(worker.stdout):
            for kind, content in json.loads(line).items() if line.startswith(b'{"') else ():
                if kind == "result":
                    return dict(content)
                if kind == "error":
                    raise PhytoscopeError(content)
                show[kind](content)
    raise PhytoscopeError(
        f"Its process ended unexpectedly (code {worker.returncode}). Run Check environment."
    )


def main() -> None:
    """Run the job on stdin, send its outcome, and end the process."""
    job = json.loads(sys.stdin.buffer.readline())
    pipe, stream = _private_streams()
    # Importing torch makes so many objects that collecting them would take a tenth of the time.
    gc.set_threshold(200_000)
    import_phytoscope()
    threading.Thread(target=_end_when_closed, args=(pipe, job["scratch"]), daemon=True).start()
    events = _Events(stream)
    events.send(**_outcome(job, events))
    os._exit(0)  # unloading torch and GDAL in good order takes a second, for nothing


if __name__ == "__main__":
    main()
