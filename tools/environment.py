"""Build the environment of environment.yml in the user's cache, and run a command inside it."""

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


def solve_and_install(prefix: Path, packages: list[str]) -> None:
    """From conda-forge; without `packages`, environment.yml. It runs in py-rattler's venv."""
    import rattler
    import yaml
    from rattler.shell import ActivationVariables, Shell, activate

    wanted = packages or yaml.safe_load(SPECIFICATION.read_text())["dependencies"]
    conda = [item for item in wanted if isinstance(item, str)]

    async def install() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], conda, virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=sys.stderr.isatty())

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


def ensure_built() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "build.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ACTIVATION.exists():
            install_with_rattler(PREFIX, [])


def run(command: list[str]) -> None:
    """Replace this process by `command`, with the checkout importable as a package and plugin."""
    development = ROOT / ".dev"
    development.mkdir(exist_ok=True)
    link = development / "phytoscope"
    if not link.is_symlink():
        link.symlink_to("..")
    os.environ["QGIS_PLUGINPATH"] = str(development)
    os.environ["PYTHONPATH"] = f"{development}:{ROOT / 'tools'}:{ROOT / 'benchmarks'}"
    os.environ["QGIS_CUSTOM_CONFIG_PATH"] = str(development / "profile")
    # rattler compiles no bytecode, so without this every import would compile its package again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.execvp("bash", ["bash", "-c", 'source "$0" && exec "$@"', str(ACTIVATION), *command])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--build"]:
        # rattler's threads can crash the interpreter as it shuts down, so skip that.
        solve_and_install(Path(sys.argv[2]), sys.argv[3:])
        os._exit(0)
    ensure_built()
    run(sys.argv[1:])
