"""Write resources/algorithms.json: the declarations, as data that any QGIS's Python can read."""

import json
import math
from dataclasses import asdict
from pathlib import Path

from phytoscope.processing_algorithms import api  # noqa: F401 (it registers the algorithms)
from phytoscope.processing_algorithms.machinery.declaration import ALGORITHMS, Parameter

FILE = Path(__file__).parents[1] / "resources/algorithms.json"


def described(parameter: Parameter) -> dict:
    kind = parameter.kind
    facts = asdict(kind) | {
        "name": parameter.name,
        "kinds": [base.__name__ for base in type(kind).__mro__[:-2]],
        "type": parameter.type.__name__ if parameter.type in (int, bool) else None,
        "required": parameter.required,
        "default": parameter.default,
        "choices": parameter.choices,
        "suffixes": getattr(kind, "suffixes", ()),
    }
    facts.pop("optional", None)
    unsaid = (None, "", (), [], math.inf, -math.inf)
    return {name: value for name, value in facts.items() if value not in unsaid}


def declarations() -> str:
    """A line for each parameter keeps changes readable."""
    blocks = []
    for one in ALGORITHMS.values():
        head = {name: getattr(one, name) for name in ("id", "title", "group", "help", "figures")}
        rows = ",\n".join(f" {json.dumps(described(p))}" for p in one.parameters)
        blocks.append(f'{json.dumps(head)[:-1]}, "parameters": [\n{rows}]}}')
    return "[" + ",\n".join(blocks) + "]\n"


if __name__ == "__main__":
    FILE.write_text(declarations(), encoding="utf-8")
