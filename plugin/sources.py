"""The files that QGIS's layers come from. An output must not replace them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayer, QgsProcessingContext, QgsProviderRegistry, QgsVectorLayer

from ..analysis.tables.sources import join_source, split_source


def layer_sources(layer: Any) -> list[str]:
    """Its own file, and those of the layers that it joins or queries."""
    found: dict[str, Any] = {}
    waiting = [layer]
    while waiting:
        if (one := waiting.pop()) is None or one.id() in found:
            continue
        found[one.id()] = one
        if isinstance(one, QgsVectorLayer):
            waiting += [join.joinLayer() for join in one.vectorJoins()]
        if project := one.project():
            waiting += [project.mapLayer(other.layerId()) for other in one.dependencies()]
    return [source for source in map(_own_source, found.values()) if source]


def _own_source(layer: Any) -> str:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path = parts.get("path") or ""
    # A query can read any table of its file.
    is_query = "SELECT " in str(parts.get("subset", "")).upper()
    name = None if is_query else parts.get("layerName") or None
    return str(join_source(Path(path), name)) if _is_file(path) else ""


def model_sources(context: QgsProcessingContext) -> list[str]:
    """For a step of a model: the model's inputs and earlier results, which led to its own."""
    expressions = context.expressionContext()
    if (number := expressions.indexOfScope("algorithm_inputs")) < 0:
        return []
    scope = expressions.scope(number)
    return [source for name in scope.variableNames() for source in _named(scope.variable(name))]


def _named(value: Any) -> list[str]:
    if isinstance(value, list):
        return [source for item in value for source in _named(item)]
    if isinstance(value, QgsMapLayer):
        return layer_sources(value)
    return [value] if isinstance(value, str) and _is_file(split_source(Path(value))[0]) else []


def _is_file(path: Any) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (pathlib raises an error for overlong text)
