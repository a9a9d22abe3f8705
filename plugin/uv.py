"""Getting the pinned uv, and running it through QGIS's proxy."""

from __future__ import annotations

import hashlib
import io
import json
import platform
import subprocess  # only for its constant  # nosec B404
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from qgis.core import (
    QgsBlockingNetworkRequest,
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProcessingFeedback,
)
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import (
    QNetworkProxy,
    QNetworkProxyFactory,
    QNetworkProxyQuery,
    QNetworkRequest,
)

from .declared import RESOURCES
from .processes import foreign_environment, lines_of, running
from .settings import home

_PACKAGES = "https://files.pythonhosted.org/packages/"
_OFFLINE = "Check the connection and the proxy under Options > Network, or install from a folder."


def fetch(folder: Path | None, feedback: QgsProcessingFeedback) -> Path:
    """uv's program, out of its wheel in `folder` or on PyPI."""
    system = f"{sys.platform} {platform.machine().lower()}"
    if sys.platform == "darwin" and "ARM64" in platform.version():
        system = "darwin arm64"  # QGIS 3 for macOS is an Intel program even on Apple's processors
    if not (pin := json.loads((RESOURCES / "pins/uv.json").read_bytes()).get(system)):
        raise QgsProcessingException(f"There is no installer for {system}. Name a PYTHON instead.")
    program: Path = (
        home() / "uv" / pin["sha256"][:12] / ("uv.exe" if sys.platform == "win32" else "uv")
    )
    if program.exists():
        return program
    name = pin["path"].rpartition("/")[2]
    if folder and not (folder / name).is_file():
        raise QgsProcessingException(f"{folder} lacks {name}. Download that into it too.")
    wheel = (folder / name).read_bytes() if folder else _download(_PACKAGES + pin["path"], feedback)
    if hashlib.sha256(wheel).hexdigest() != pin["sha256"]:
        raise QgsProcessingException(
            f"{name} is not the file that its makers published. {_OFFLINE}"
        )
    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        inside = next(n for n in archive.namelist() if n.endswith(f"/scripts/{program.name}"))
        program.parent.mkdir(parents=True, exist_ok=True)
        (unfinished := program.with_suffix(".part")).write_bytes(archive.read(inside))
    unfinished.chmod(0o755)
    return unfinished.replace(program)


def _download(url: str, feedback: QgsProcessingFeedback) -> bytes:
    request = QgsBlockingNetworkRequest()
    request.get(QNetworkRequest(QUrl(url)), True, feedback)
    if feedback.isCanceled():
        raise QgsProcessingException("Cancelled.")
    if request.errorMessage():
        raise QgsProcessingException(
            f"uv could not be downloaded ({request.errorMessage()}). {_OFFLINE}"
        )
    return bytes(request.reply().content())


def proxy_variables() -> dict[str, str]:
    """QGIS's proxy, as other programs take one."""
    network, types = QgsNetworkAccessManager.instance(), QNetworkProxy.ProxyType
    proxy = network.fallbackProxy()
    if network.useSystemProxy():
        proxy = QNetworkProxyFactory.systemProxyForQuery(QNetworkProxyQuery(QUrl(_PACKAGES)))[0]
    if proxy.type() == types.NoProxy or not proxy.hostName():
        return {}
    scheme = "socks5h" if proxy.type() == types.Socks5Proxy else "http"
    login = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}@" if proxy.user() else ""
    address = f"{scheme}://{login}{proxy.hostName()}:{proxy.port()}"
    direct = (QUrl.fromUserInput(url).host() for url in network.noProxyList())
    return {"HTTPS_PROXY": address, "HTTP_PROXY": address, "NO_PROXY": ",".join(direct)}


def run(
    command: list[Any], proxy: dict[str, str], feedback: QgsProcessingFeedback
) -> Iterator[str]:
    """What uv says, line by line."""
    own = {
        "UV_CACHE_DIR": str(home() / "downloads"),
        "UV_PYTHON_INSTALL_DIR": str(home() / "python"),
        "UV_SYSTEM_CERTS": "1",  # institutions' proxies bring certificates of their own
        "UV_HTTP_TIMEOUT": "300",
        "NO_COLOR": "1",
    }
    said = []
    with running(command, foreign_environment() | own | proxy, subprocess.STDOUT) as process:
        for line in lines_of(process, feedback):
            said.append(line.strip())
            yield line
        if process.wait():
            why = " ".join(said[-12:])
            remedy = (
                "Free some 3 GB on the disk, or 10 with a GPU." if " space" in why else _OFFLINE
            )
            raise QgsProcessingException(
                f"The installation failed, and any earlier one stays in use. {remedy} uv said: "
                f"{why}"
            )
