"""The plugin's menu and its button. The panel is built only when it is first asked for."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction

from ..declared import RESOURCES
from .dialogs import open_dialog

if TYPE_CHECKING:
    from qgis.gui import QgisInterface

    from .panel import Panel

_TITLE = "&Phytoscope"


class Menu:
    """Adds Phytoscope's entries to the Plugins menu, and its button to the toolbar."""

    def __init__(self, iface: QgisInterface) -> None:
        self.iface = iface
        self.panel: Panel | None = None
        self.actions = [
            self._add_action("Show panel", self.show_panel),
            self._add_action("Set up...", lambda: open_dialog("installenvironment")),
            self._add_action("Check set-up...", lambda: open_dialog("checkenvironment")),
        ]
        self.actions[0].setIcon(QIcon(str(RESOURCES / "icon.svg")))
        self.actions[0].setToolTip("Phytoscope")
        iface.addToolBarIcon(self.actions[0])

    def _add_action(self, text: str, slot: Callable[[], None]) -> QAction:
        action = QAction(text, self.iface.mainWindow())
        action.triggered.connect(lambda: slot())
        self.iface.addPluginToMenu(_TITLE, action)
        return action

    def show_panel(self) -> None:
        """Show the panel, which is built and docked on the right the first time."""
        from .panel import Panel

        if self.panel is None:
            self.panel = Panel(self.iface)
            self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.panel)
        self.panel.setUserVisible(True)

    def remove(self) -> None:
        """Take the menu and the button out of QGIS, and close the panel if there is one."""
        self.iface.removeToolBarIcon(self.actions[0])
        for action in self.actions:
            self.iface.removePluginMenu(_TITLE, action)
            action.setParent(None)
        if self.panel:
            self.panel.close_down()
