"""QGIS styles for results, in colours that colour-blind readers can tell apart."""

import re
from collections.abc import Sequence
from itertools import cycle, pairwise
from xml.etree.ElementTree import Element, SubElement, tostring  # writes only  # nosec B405

import pandas as pd

from .columns import as_key

# Okabe and Ito's palette, and ColorBrewer's YlOrBr and PuBu.
HEALTHY_COLOUR = "#0072b2"
OTHER_COLOURS = ["#e69f00", "#d55e00", "#cc79a7", "#f0e442", "#009e73", "#56b4e9", "#000000"]
RAMP = ["#ffffd4", "#fee391", "#fec44f", "#fe9929", "#d95f0e", "#993404"]
NEUTRAL_RAMP = ["#f1eef6", "#d0d1e6", "#a6bddb", "#74a9cf", "#2b8cbe", "#045a8d"]
NO_VALUE_COLOUR = "#bbbbbb"
NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
PERCENT_BREAKS = [0, 5, 10, 25, 50, 75, 100]


def class_colours(classes: Sequence[str], healthy: str | None = "healthy") -> dict[str, str]:
    """A colour for each class: blue for `healthy`, and the palette's others in turn."""
    others = cycle(OTHER_COLOURS)
    return {
        name: HEALTHY_COLOUR if as_key(name) == as_key(healthy) else next(others)
        for name in classes
    }


def ramp_colours(classes: Sequence[str]) -> dict[str, str]:
    """A colour for each of the ordered classes, from light to dark."""
    step = (len(RAMP) - 2) / max(len(classes) - 1, 1)
    return {name: RAMP[1 + round(number * step)] for number, name in enumerate(classes)}


def are_points(rows: pd.DataFrame) -> bool:
    """Whether any row's geometry is a point or a multipoint; false for a plain table."""
    return "geometry" in rows and bool(rows.geom_type.isin(["Point", "MultiPoint"]).any())


def outlined(points: bool = False, colour: str = "#f0e442") -> str:
    """A QML style of outlines only, so that the plants stay visible. Points are filled."""
    root, renderer = _renderer("singleSymbol")
    symbols = SubElement(renderer, "symbols")
    _symbol(symbols, 0, points=points, fill=colour, opacity=255 if points else 0, line=colour)
    return as_xml(root)


def by_class(
    field: str, colours: dict[str, str], points: bool = False, rest: str = "no class"
) -> str:
    """A QML style that colours each class in `field`. Others are grey, and labelled `rest`."""
    root, renderer = _renderer("categorizedSymbol", attr=field)
    categories = SubElement(renderer, "categories")
    symbols = SubElement(renderer, "symbols")
    for number, (name, colour) in enumerate([*colours.items(), ("", NO_VALUE_COLOUR)]):
        label = name or rest
        SubElement(
            categories, "category", value=name, label=label, symbol=str(number), render="true"
        )
        opacity = 255 if points else 130
        line = "#222222" if points else colour
        _symbol(symbols, number, points=points, fill=colour, opacity=opacity, line=line)
    return as_xml(root)


def by_percent(field: str, whole: float) -> str:
    """A QML style for polygons by `field`, in which the value `whole` is 100%.

    The classes are fixed, so that maps of different fields and dates compare.
    """
    root, renderer = _renderer("RuleRenderer")
    rules = SubElement(renderer, "rules")
    symbols = SubElement(renderer, "symbols")
    column = '"{}"'.format(field.replace('"', '""'))
    tests = {}
    for low, high in pairwise(PERCENT_BREAKS):
        above = f"{column} {'>' if low else '>='} {low * whole / 100:g}"
        tests[f"{low}-{high}%"] = f"{above} AND {column} <= {high * whole / 100:g}"
    tests["no value"] = f"{column} IS NULL"
    for number, (label, colour) in enumerate(zip(tests, [*RAMP, NO_VALUE_COLOUR], strict=True)):
        SubElement(rules, "rule", filter=tests[label], label=label, symbol=str(number))
        _symbol(symbols, number, points=False, fill=colour, opacity=235, line="#333333")
    return as_xml(root)


def paletted(colours: dict[str, str]) -> str:
    """A QML style for a raster of classes, numbered from 1 in the order of `colours`."""
    root = Element("qgis", version="3.34", styleCategories="Symbology")
    renderer = SubElement(SubElement(root, "pipe"), "rasterrenderer", type="paletted", band="1")
    palette = SubElement(renderer, "colorPalette")
    for number, (name, colour) in enumerate(colours.items(), 1):
        SubElement(
            palette, "paletteEntry", value=str(number), label=name, color=colour, alpha="255"
        )
    return as_xml(root)


def as_xml(root: Element) -> str:
    """The element as text, with spaces for the control characters that XML forbids."""
    return re.sub(NOT_IN_XML, " ", tostring(root, "unicode"))


def _renderer(kind: str, **attributes: str) -> tuple[Element, Element]:
    root = Element("qgis", version="3.34", styleCategories="Symbology")
    return root, SubElement(root, "renderer-v2", attributes, type=kind)


def _symbol(parent: Element, number: int, points: bool, fill: str, opacity: int, line: str) -> None:
    symbol = SubElement(parent, "symbol", type="marker" if points else "fill", name=str(number))
    layer = SubElement(symbol, "layer", {"class": "SimpleMarker" if points else "SimpleFill"})
    options = SubElement(layer, "Option", type="Map")
    settings = {
        "color": f"#{opacity:02x}{fill[1:]}",
        "outline_color": line,
        "outline_width": "0.25",
    }
    for name, value in settings.items():
        SubElement(options, "Option", type="QString", name=name, value=value)
