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


def build() -> None:
    """Solve and install the packages. This runs in the small venv that has py-rattler."""
    import rattler
    import yaml
    from rattler.shell import ActivationVariables, Shell, activate

    wanted = yaml.safe_load(SPECIFICATION.read_text())
    conda = [item for item in wanted["dependencies"] if isinstance(item, str)]
    pip = next(item["pip"] for item in wanted["dependencies"] if isinstance(item, dict))

    async def install() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(wanted["channels"], conda, virtual_packages=machine)
        await rattler.install(records, PREFIX, show_progress=sys.stderr.isatty())

    shutil.rmtree(PREFIX, ignore_errors=True)
    asyncio.run(install())
    subprocess.run([PREFIX / "bin/python", "-m", "pip", "install", "--quiet", *pip], check=True)
    script = activate(PREFIX, ActivationVariables(current_path=[]), Shell.bash).script
    ACTIVATION.write_text(script)


def ensure_built() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "build.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if ACTIVATION.exists():
            return
        print(f"Installing QGIS and the other packages into {PREFIX}", file=sys.stderr)
        python = CACHE / "bootstrap/bin/python"
        subprocess.run([sys.executable, "-m", "venv", "--clear", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "py-rattler", "pyyaml"], check=True)
        subprocess.run([python, __file__, "--build"], check=True)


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
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.execvp("bash", ["bash", "-c", 'source "$0" && exec "$@"', str(ACTIVATION), *command])


if __name__ == "__main__":
    if sys.argv[1:] == ["--build"]:
        # rattler's threads can crash the interpreter as it shuts down, so skip that.
        build()
        os._exit(0)
    ensure_built()
    run(sys.argv[1:])
