"""Self-contained HTML pages of text, tables and figures. All text is escaped."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from . import provenance
from .tables.styles import HEALTHY_COLOUR, OTHER_COLOURS

_TEMPLATE = Path(__file__).parents[1] / "resources/templates/report.html"
_LOOK: dict[Any, Any] = {
    "text.parse_math": False,  # a class may be called $x$
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=[HEALTHY_COLOUR, *OTHER_COLOURS]),
    "legend.frameon": False,
}


@dataclass
class Report:
    """A page that is built block by block, from the top, and then saved."""

    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)

    def heading(self, text: str) -> None:
        """Add a section's heading."""
        self.blocks.append({"kind": "heading", "text": text})

    def text(self, text: str, kind: str = "text") -> None:
        """Add a paragraph; `kind` may also be "warning" or "quote"."""
        self.blocks.append({"kind": kind, "text": text})

    def table(self, table: pd.DataFrame, folded: str = "") -> None:
        """Add a table without its index. With `folded`, only that line shows until clicked."""
        rows = [[_cell(value) for value in row] for row in table.itertuples(index=False)]
        self.blocks.append(
            {"kind": "table", "header": list(table.columns), "rows": rows, "text": folded}
        )

    @contextmanager
    def figure(
        self, caption: str, width: float = 7.5, height: float = 3.2, photo: bool = False
    ) -> Iterator[Figure]:
        """Add a figure of this size in inches, once drawn on: as JPEG if `photo`, else PNG."""
        with matplotlib.rc_context(_LOOK):
            figure = Figure((width, height), layout="constrained")
            yield figure
            picture = io.BytesIO()
            kind = "jpeg" if photo else "png"
            figure.savefig(picture, format=kind, dpi=130)
        source = f"data:image/{kind};base64,{base64.b64encode(picture.getvalue()).decode()}"
        self.blocks.append({"kind": "figure", "text": caption, "source": source, "width": width})

    def save(self, path: Path) -> None:
        """Write the page, under what this run and the earlier steps have understood."""
        template = jinja2.Template(_TEMPLATE.read_text(encoding="utf-8"), autoescape=True)
        record = provenance.current()
        page = template.render(
            title=self.title, notes=record.notes, earlier=record.earlier_notes, blocks=self.blocks
        )
        path.write_text(page, encoding="utf-8")


def _cell(value: object) -> str:
    if pd.isna(value):
        return "\N{EN DASH}"
    return f"{value:.3f}" if isinstance(value, float) else str(value)
