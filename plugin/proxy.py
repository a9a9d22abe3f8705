"""QGIS's proxy, as other programs take one."""

import os
from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkProxyFactory, QNetworkProxyQuery

PACKAGES = "https://files.pythonhosted.org/packages/"


def proxy_variables() -> dict[str, str]:
    """HTTPS_PROXY, HTTP_PROXY and NO_PROXY for QGIS's proxy; empty if it has none."""
    network = QgsNetworkAccessManager.instance()
    types = QNetworkProxy.ProxyType
    proxy = network.fallbackProxy()
    if network.useSystemProxy():
        proxy = QNetworkProxyFactory.systemProxyForQuery(QNetworkProxyQuery(QUrl(PACKAGES)))[0]
    if proxy.type() == types.NoProxy or not proxy.hostName():
        return {}
    scheme = "socks5h" if proxy.type() == types.Socks5Proxy else "http"
    login = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}@" if proxy.user() else ""
    address = f"{scheme}://{login}{proxy.hostName()}:{proxy.port()}"
    direct = ",".join(QUrl.fromUserInput(url).host() for url in network.noProxyList())
    variables = {"HTTPS_PROXY": address, "HTTP_PROXY": address, "NO_PROXY": direct}
    if os.name != "nt":  # where both spellings can exist, programs differ in which they prefer
        variables |= {name.lower(): value for name, value in variables.items()}
    return variables
