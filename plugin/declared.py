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
    """`kinds` names its class in machinery.parameters, and that class's bases."""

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
        return any(kind in self.kinds for kind in kinds)


@dataclass(frozen=True)
class Algorithm:
    id: str
    title: str
    group: str
    help: list[str]
    figures: dict[str, str]
    parameters: list[Parameter]


@cache
def algorithms() -> list[Algorithm]:
    return [
        Algorithm(**one | {"parameters": [Parameter(**p) for p in one["parameters"]]})
        for one in json.loads((RESOURCES / "algorithms.json").read_bytes())
    ]
