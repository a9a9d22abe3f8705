"""Windows' own Python and our pins under wine: Set up, both main workflows, a cancel, the tests.

conda-forge's QGIS for Windows is not used; qgis_stand_in.py takes its place.
"""

import hashlib
import lzma
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from urllib.request import urlopen

import environment
from environment import CACHE, PINS, PREFIX, PROJECT, ROOT
from make_zip import make_zip

HOME = CACHE / "windows"
DRIVE = HOME / "wine/drive_c"
WHEELS = HOME / "wheels"
PYTHON = DRIVE / "Python311"
FOR_WINDOWS = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", "3.11.9"]
UV = PREFIX / "bin/uv"


def in_windows(path: Path) -> str:
    is_on_drive = path.is_relative_to(DRIVE)
    return (f"C:/{path.relative_to(DRIVE)}" if is_on_drive else f"Z:{path}").replace("/", "\\")


def wine(*command: object, folder: Path = ROOT, **variables: str) -> None:
    ours = ("PYTHON", "PHYTOSCOPE", "PROJ", "GDAL", "XDG", "QGIS")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        if name in inherited:
            inherited[name] = in_windows(Path(inherited[name]))
    own = {
        "WINEPREFIX": str(DRIVE.parent),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml=",  # wine's C library lacks functions
        "WINEPATH": in_windows(PYTHON),
        "KMP_AFFINITY": "disabled",
        "HF_HUB_ETAG_TIMEOUT": "600",  # Windows takes no timeout above 24 days
        "LC_ALL": "C.UTF-8",
    }
    words = [in_windows(word) if isinstance(word, Path) else word for word in command]
    # Windows' Python takes only a pipe for its output.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        ["wine", *words], cwd=folder, env=inherited | own | variables, **pipes
    ) as run:
        while said := run.stdout.read1():
            sys.stdout.buffer.write(said)
            sys.stdout.flush()
    if run.returncode:
        sys.exit(f"{words} failed under wine.")


def add_random_numbers(library: Path) -> None:
    """Programs in Rust need this library, which wine has from version 9. Debian 13's will do."""
    places = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    mirror = subprocess.run(places, capture_output=True, text=True, check=True).stdout.split()[0]
    index = lzma.decompress(urlopen(f"{mirror}dists/trixie/main/binary-amd64/Packages.xz").read())
    entry = re.search(rb"^Package: libwine\n.*?\n\n", index, re.M | re.S)[0].decode()
    facts = dict(re.findall(r"^(\w+): (.*)", entry, re.M))
    package = urlopen(mirror + facts["Filename"]).read()
    assert hashlib.sha256(package).hexdigest() == facts["SHA256"]
    (file := HOME / "libwine.deb").write_bytes(package)
    unpacking = subprocess.Popen(["dpkg-deb", "--fsys-tarfile", file], stdout=subprocess.PIPE)
    with unpacking, tarfile.open(fileobj=unpacking.stdout, mode="r|") as archive:
        member = next(one for one in archive if one.name.endswith(f"/{library.name}"))
        library.write_bytes(archive.extractfile(member).read())
        unpacking.kill()
    file.unlink()


def prepare_wine() -> None:
    if not shutil.which("wine"):
        sys.exit("This needs wine: apt-get install wine wine64")
    if not (PYTHON / "python.exe").exists():
        HOME.mkdir(parents=True, exist_ok=True)
        wine("wineboot", "-i")
        wine("winecfg", "-v", "win10")
        environment.install_with_rattler(PYTHON, ["--platform=win-64", "python 3.11.*"])
        shutil.rmtree(PYTHON / "lib", ignore_errors=True)  # wine would take it for Lib
    if not (library := DRIVE / "windows/system32/bcryptprimitives.dll").exists():
        add_random_numbers(library)


def download_wheels() -> None:
    """The folder that the manual has a user fill for a computer without a connection."""
    solve = [UV, "pip", "compile", "-q", PROJECT, "--all-extras", "-c", PINS, *FOR_WINDOWS]
    subprocess.run([*solve, "--upgrade", "-o", HOME / "wanted.txt"], check=True)
    uv = re.search(r"/uv-([\d.]+)-", PINS.with_name("uv.csv").read_text())[1]
    download = [PREFIX / "bin/python", "-m", "pip", "download", "-qqd", WHEELS, "--no-deps"]
    built_for = ["--platform", "win_amd64", "--python-version", "3.11.9", "--only-binary", ":all:"]
    subprocess.run([*download, *built_for, "-r", HOME / "wanted.txt", f"uv=={uv}"], check=True)


def check_windows(tests: list[str]) -> None:
    environment.ensure_built()
    prepare_wine()
    download_wheels()
    shutil.rmtree(user := DRIVE / "Users é", ignore_errors=True)
    plugins = user / "Roaming/QGIS/QGIS3/profiles/default/python/plugins"
    zipfile.ZipFile(make_zip(user)).extractall(plugins)
    paths = ";".join(map(in_windows, (plugins, ROOT / "tools", ROOT / "benchmarks")))
    wine(PYTHON / "python.exe", ROOT / "tools/windows_user.py", user, WHEELS, PYTHONPATH=paths)

    (installed,) = user.glob("Local/phytoscope/*/env-*")
    for_tests = ["--group", f"{PROJECT}:test", "-c", PINS, *FOR_WINDOWS]
    subprocess.run([UV, "pip", "install", "-q", "--target", user / "tests", *for_tests], check=True)
    (installed / "Lib/site-packages/tests.pth").write_text(r"..\..\..\..\..\..\tests")
    wine(
        installed / "Scripts/python.exe",
        "-m",
        "pytest",
        "-qp",
        "no:cacheprovider",
        *tests,
        PYTHONPATH=paths,
    )


if __name__ == "__main__":
    check_windows(sys.argv[1:])
