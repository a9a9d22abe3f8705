"""The algorithms' declarations, read from the file that `make generated` writes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
RESOURCES = ROOT / "resources"


@dataclass(frozen=True)
class Parameter:
    """A declared parameter. `kinds` names its class in machinery.parameters, and the bases."""

    name: str
    label: str
    help: str = ""
    kinds: Sequence[str] = ()
    type: str = ""
    required: bool = False
    advanced: bool = False
    default: Any = None
    choices: Sequence[str] = ()
    suffixes: Sequence[str] = ()
    accepts: str = ""
    filter: str = ""
    of: str = ""
    least: float | None = None
    most: float | None = None

    def is_a(self, *kinds: str) -> bool:
        """Whether the parameter's class is, or derives from, any of the named classes."""
        return any(kind in self.kinds for kind in kinds)


@dataclass(frozen=True)
class Algorithm:
    """A declared algorithm. `figures` describes each number or text it returns, by name."""

    id: str
    title: str
    group: str
    help: list[str]
    figures: dict[str, str]
    parameters: list[Parameter]


@cache
def algorithms() -> list[Algorithm]:
    """Every declaration in resources/algorithms.json, which is read only once."""
    declarations = json.loads((RESOURCES / "algorithms.json").read_bytes())
    for declaration in declarations:
        declaration["parameters"] = [Parameter(**fields) for fields in declaration["parameters"]]
    return [Algorithm(**declaration) for declaration in declarations]
