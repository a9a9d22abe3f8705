"""Running algorithms through the real qgis_process, for the demo, the tests and the benchmarks."""

import functools
import json
import subprocess
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared/data"


@functools.cache
def enable_plugin() -> None:
    subprocess.run(["qgis_process", "plugins", "enable", "phytoscope"], capture_output=True)


def command(algorithm: str, **parameters: object) -> list[str]:
    """The command line. A list repeats its parameter."""
    enable_plugin()
    pairs = [
        f"{name.upper()}={item}"
        for name, value in parameters.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    return ["qgis_process", "--json", "run", f"phytoscope:{algorithm}", "--", *pairs]


def attempt(algorithm: str, **parameters: object) -> subprocess.CompletedProcess:
    return subprocess.run(command(algorithm, **parameters), capture_output=True, text=True)


def run(algorithm: str, **parameters: object) -> dict:
    """The algorithm's results."""
    finished = attempt(algorithm, **parameters)
    if finished.returncode:
        raise RuntimeError(f"{algorithm} failed:\n{finished.stderr}")
    return json.loads(finished.stdout)["results"]
