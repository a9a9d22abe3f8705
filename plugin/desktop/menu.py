"""The plugin's menu and its button. The panel is built only when it is first asked for."""

from typing import Any

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction

from ..declared import RESOURCES
from .dialogs import open_dialog

_TITLE = "&Phytoscope"


class Menu:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.panel: Any = None
        self.actions = [
            self._added("Show panel", self.show_panel),
            self._added("Set up...", lambda: open_dialog("installenvironment")),
            self._added("Check set-up...", lambda: open_dialog("checkenvironment")),
        ]
        self.actions[0].setIcon(QIcon(str(RESOURCES / "icon.svg")))
        self.actions[0].setToolTip("Phytoscope")
        iface.addToolBarIcon(self.actions[0])

    def _added(self, text: str, act: Any) -> QAction:
        action = QAction(text, self.iface.mainWindow())
        action.triggered.connect(lambda: act())
        self.iface.addPluginToMenu(_TITLE, action)
        return action

    def show_panel(self) -> None:
        from .panel import Panel

        if self.panel is None:
            self.panel = Panel(self.iface)
            self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.panel)
        self.panel.setUserVisible(True)

    def remove(self) -> None:
        self.iface.removeToolBarIcon(self.actions[0])
        for action in self.actions:
            self.iface.removePluginMenu(_TITLE, action)
            action.setParent(None)
        if self.panel:
            self.panel.close_down()
