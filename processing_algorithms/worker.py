"""The worker process: one job as a line of JSON on stdin, events as lines of JSON on stdout.

The launcher runs this file as a script. Closing stdin cancels the job.
"""

import gc
import importlib.util
import json
import logging
import os
import shutil
import sys
import threading
import traceback
from pathlib import Path
from typing import Any, TextIO

_INSTALL = "Choose Plugins > Phytoscope > Set up, or run phytoscope:installenvironment."


class _Events(logging.Handler):
    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self.stream, self.percent = stream, -1

    def send(self, **event: Any) -> None:
        self.stream.write(json.dumps(event) + "\n")
        self.stream.flush()

    def emit(self, record: logging.LogRecord) -> None:
        self.send(
            **{"warning" if record.levelno >= logging.WARNING else "info": record.getMessage()}
        )

    def progress(self, fraction: float) -> None:
        if (percent := int(100 * fraction)) > self.percent:
            self.percent = percent
            self.send(progress=percent)


def _import_phytoscope() -> None:
    """Import this copy, without putting QGIS's other plugins on the path."""
    spec: Any = importlib.util.spec_from_file_location(
        "phytoscope", Path(__file__).parents[1] / "__init__.py"
    )
    sys.modules["phytoscope"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def _end_when_closed(pipe: int, scratch: list[str]) -> None:
    while os.read(pipe, 1):
        pass
    for folder in scratch:
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def _private_streams() -> tuple[int, TextIO]:
    """Take stdin and stdout away from libraries, which could block on one or print on the other."""
    jobs, events = os.dup(0), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return jobs, events


def main() -> None:
    job = json.loads(sys.stdin.buffer.readline())
    pipe, stream = _private_streams()
    threading.Thread(target=_end_when_closed, args=(pipe, job["scratch"]), daemon=True).start()
    events = _Events(stream)
    if sys.version_info < (3, 11):  # noqa: UP036 (QGIS's own Python may be)
        events.send(error=f"The algorithms need a newer Python than {sys.executable}. {_INSTALL}")
        return
    gc.set_threshold(
        200_000
    )  # importing torch makes so many objects that collecting is a tenth of it
    _import_phytoscope()
    from phytoscope.analysis import progress
    from phytoscope.analysis.errors import PhytoscopeError
    from phytoscope.processing_algorithms import api  # noqa: F401 (it registers the algorithms)
    from phytoscope.processing_algorithms.declaration import ALGORITHMS, staging_token

    progress.log.addHandler(events)
    progress.log.setLevel(logging.INFO)
    staging_token.set(job["token"])
    try:
        with progress.listening(events.progress):
            events.send(result=ALGORITHMS[job["algorithm"]].run(job["arguments"]))
    except PhytoscopeError as error:
        events.send(error=str(error))
    except ModuleNotFoundError as error:
        deep = " It belongs to the deep learning part." * (error.name in ("torch", "torchvision"))
        events.send(
            error=f"The package {error.name} is missing from {sys.executable}.{deep} {_INSTALL}"
        )
    except MemoryError:
        events.send(error="The computer ran out of memory. Close other programs, and try again.")
    except Exception:
        events.send(
            error=f"This is a fault in Phytoscope; please report it.\n{traceback.format_exc()}"
        )
    os._exit(0)  # unloading torch and GDAL in good order takes a second, for nothing


if __name__ == "__main__":
    main()
