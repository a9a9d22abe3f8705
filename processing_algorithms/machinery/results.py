"""What an algorithm gives back."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


class Result(dict[str, Any]):
    """The figures and the written files by their names in capitals, as `result["COUNT"]`.

    Each output is also an attribute, as `result.output`: a table, a model, or else a path. `notes`
    lists what was understood of the inputs.
    """

    def __init__(self, **parts: Any) -> None:
        super().__init__({name: part for name, part in parts.items() if name.isupper()})
        self.notes: list[str] = []
        vars(self).update({name: part for name, part in parts.items() if not name.isupper()})

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, value: Any) -> None: ...


@dataclass(frozen=True)
class Styled:
    """A layer, and the QGIS style that it is written with."""

    rows: "pd.DataFrame"
    style: str
