"""Build the environment of environment.yml in the user's cache, and run a command inside it.

After --pinned, Python and the plugin's worker have the very packages that Set up gives users.
"""

import asyncio
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SPECIFICATION = ROOT / "environment.yml"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "phytoscope"
PREFIX = CACHE / f"env-{hashlib.sha256(SPECIFICATION.read_bytes()).hexdigest()[:12]}"
# Written last, so that an interrupted build is never taken for a finished one.
ACTIVATION = PREFIX / "activate.sh"
FIXTURES = ROOT / "tests/fixtures"  # which the benchmarks share
PROJECT = ROOT / "pyproject.toml"
PINS = ROOT / "resources/pins/constraints.txt"


def solve_and_install(prefix: Path, packages: list[str]) -> None:
    """From conda-forge; without `packages`, environment.yml. It runs in py-rattler's venv."""
    import rattler
    import yaml
    from rattler.shell import ActivationVariables, Shell, activate

    foreign = packages[:1] == ["--platform=win-64"]
    wanted = packages[foreign:] or yaml.safe_load(SPECIFICATION.read_text())["dependencies"]
    conda = [item for item in wanted if isinstance(item, str)]

    async def install() -> None:
        system = rattler.Platform("win-64") if foreign else rattler.Platform.current()
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(
            ["conda-forge"], conda, platforms=[system, "noarch"], virtual_packages=machine
        )
        await rattler.install(records, prefix, platform=system, show_progress=sys.stderr.isatty())

    shutil.rmtree(prefix, ignore_errors=True)
    asyncio.run(install())
    for pip in (item["pip"] for item in wanted if isinstance(item, dict)):
        subprocess.run([prefix / "bin/python", "-m", "pip", "install", "-qq", *pip], check=True)
    script = activate(prefix, ActivationVariables(current_path=[]), Shell.bash).script
    (prefix / ACTIVATION.name).write_text(script)


def install_with_rattler(prefix: Path, packages: list[str]) -> None:
    print(f"Installing QGIS and the other packages into {prefix}", file=sys.stderr)
    python = CACHE / "bootstrap/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--clear", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "-qq", "py-rattler", "pyyaml"], check=True)
    subprocess.run([python, __file__, "--build", prefix, *packages], check=True)


def install_pins() -> Path:
    """A virtual environment beside QGIS, as Set up makes one on Linux, with the tests' packages."""
    for_tests = PROJECT.read_bytes().partition(b"[dependency-groups]")[2].partition(b"\n]")[0]
    pinned = PREFIX / f"pinned-{hashlib.sha256(PINS.read_bytes() + for_tests).hexdigest()[:8]}"
    uv = PREFIX / "bin/uv"
    if not (installed := pinned / "installed").exists():
        print(f"Installing the pinned packages into {pinned}", file=sys.stderr)
        subprocess.run([uv, "venv", "-qc", "--python", PREFIX / "bin/python", pinned], check=True)
        packages = ["-r", PROJECT, "--all-extras", "--group", f"{PROJECT}:test", "-c", PINS]
        subprocess.run([uv, "pip", "install", "-q", "--python", pinned, *packages], check=True)
        installed.touch()
    return pinned


def ensure_built(with_pins: bool = False) -> Path | None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "build.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ACTIVATION.exists():
            install_with_rattler(PREFIX, [])
        return install_pins() if with_pins else None


def run(command: list[str], pinned: Path | None) -> None:
    """Replace this process by `command`, with the checkout importable as a package and plugin."""
    development = ROOT / ".dev"
    development.mkdir(exist_ok=True)
    link = development / "phytoscope"
    if not link.is_symlink():
        link.symlink_to("..")
    os.environ["QGIS_PLUGINPATH"] = str(development)
    os.environ["PYTHONPATH"] = f"{development}:{ROOT / 'tools'}:{ROOT / 'benchmarks'}:{FIXTURES}"
    os.environ["QGIS_CUSTOM_CONFIG_PATH"] = str(development / "profile")
    # rattler compiles no bytecode, so without this every import would compile its package again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ["QGIS_PYTHON"] = str(PREFIX / "bin/python")  # for scripts that import qgis
    if pinned:
        os.environ["PHYTOSCOPE_PYTHON"] = str(pinned / "bin/python")
        # conda's data for GDAL and PROJ are not those of the wheels.
        own = ["-uPROJ_DATA", "-uGDAL_DATA", "-uGDAL_DRIVER_PATH", "-uPROJ_NETWORK"]
        command = ["env", *own, pinned / "bin" / command[0], *command[1:]]
    os.execvp("bash", ["bash", "-c", 'source "$0" && exec "$@"', str(ACTIVATION), *command])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--build"]:
        # rattler's threads can crash the interpreter as it shuts down, so skip that.
        solve_and_install(Path(sys.argv[2]), sys.argv[3:])
        os._exit(0)
    with_pins = sys.argv[1:2] == ["--pinned"]
    run(sys.argv[1 + with_pins :], ensure_built(with_pins))
