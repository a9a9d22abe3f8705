"""Timing a function in this process, and a whole command with its peak memory."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from toolbox import command

import phytoscope

HEADER = "| Work | Input | Python | Peer | Ratio | `qgis_process` | As commands | MB |"


def best_of(repeats, function, before=lambda: None):
    times = []
    for _ in range(repeats):
        before()
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
        if times[-1] > 8:  # a long run is steady enough
            break
    return min(times)


def whole_command(words):
    """Seconds, the peak MB of the command and its children together, and what it printed."""
    with tempfile.TemporaryFile("w+") as printed:
        started = time.perf_counter()
        peak = 0
        process = psutil.Popen(list(map(str, words)), stdout=printed, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(True)])
                )
            time.sleep(0.05)
        seconds = time.perf_counter() - started
        printed.seek(0)
        if process.returncode:
            raise RuntimeError(printed.read())
        return seconds, peak / 2**20, printed.read()


def clear(arguments):
    """Replacing an output would time the deleting of the old one too."""
    for name, path in arguments.items():
        if name.startswith("output"):
            shutil.rmtree(path) if Path(path).is_dir() else Path(path).unlink(missing_ok=True)


def row(name, about, arguments, peer=None, repeats=3):
    """Print one row of docs/speed.md. `peer` gives its seconds in process and as a command."""
    theirs = peer() if peer else None
    function = getattr(phytoscope, name)
    ours = best_of(repeats, lambda: function(**arguments), lambda: clear(arguments))
    clear(arguments)
    whole, memory, _ = whole_command(command(name.replace("_", ""), **arguments))
    compared = [f"{theirs[0]:.3g}", f"{theirs[0] / ours:.1f}"] if theirs else ["", ""]
    cells = [name, about, f"{ours:.3g}", *compared, f"{whole:.1f}"]
    print(
        "|",
        " | ".join([*cells, f"{theirs[1] / whole:.1f}" if theirs else "", f"{memory:,.0f}"]),
        "|",
        flush=True,
    )


def timed_peer(function, *paths, share=1):
    """Its last path is its output. `share` is the part of the work that it is given."""

    def run():
        clear({"output": paths[-1]})
        module = sys.modules[function.__module__].__file__
        whole, _, printed = whole_command([sys.executable, module, function.__name__, *paths])
        # A slow peer times itself, after its imports, so that it need not run twice.
        inside = float(printed.split("seconds: ")[1].split()[0])
        if inside < 15:
            inside = best_of(
                3 if inside < 3 else 1,
                lambda: function(*paths),
                lambda: clear({"output": paths[-1]}),
            )
        return inside / share, whole + inside * (1 / share - 1)

    return run
