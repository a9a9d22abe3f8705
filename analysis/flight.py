"""A flight: its date, its imagery, and the ground on which plants were searched for.

It is kept as text in a column of the plants, so that it survives selecting, merging and export.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from .cache import cache_folder
from .errors import PhytoscopeError, listed
from .finding.extent import Extent
from .geometry.shapes import moved_to
from .imagery.mosaic import identity, joined
from .imagery.opening import open_images
from .imagery.reader import Imagery
from .tables.columns import find_column, with_columns
from .tables.dates import ordinal
from .tables.reading import file_of

COLUMN = "flight"
_EVERYWHERE = "all"
_DEGREES = "EPSG:4326"


@dataclass(frozen=True)
class Flight:
    """Each part is "" where it is not known."""

    date: str = ""  # as 2026-07-14, or in days after planting
    imagery: str = ""  # the identity of each mosaic, with commas between
    searched: str = ""  # "all", or the longitude and latitude of an extent's corners
    bands: str = ""  # BANDS and SCALE, with which the imagery opens again
    scale: str = ""

    def __str__(self) -> str:
        return "; ".join(f"{name}={value}" for name, value in asdict(self).items() if value)

    @classmethod
    def parse(cls, text: str) -> "Flight | None":
        """None for text that is not ours, as in a user's own column called flight."""
        parts = dict(part.partition("=")[::2] for part in text.split("; "))
        patterns = {
            "date": r"\d{4}-\d\d-\d\d|\d+(\.\d+)?",
            "imagery": r"[0-9a-f]{12}",
            "searched": rf"{_EVERYWHERE}|(-?\d+\.\d+ ){{7}}-?\d+\.\d+",
            "bands": ".+",
            "scale": r"\d+\.?\d*(e[-+]\d+)?",
        }
        is_ours = all(re.fullmatch(patterns.get(name, "(?!)"), v) for name, v in parts.items())
        return cls(**parts) if is_ours else None

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Flight":
        """The flight that a table records; an empty one if none. Raises if it mixes dates."""
        flights = _flights_in(table)
        if len(dates := sorted({flight.date for flight in flights} - {""})) > 1:
            raise PhytoscopeError(
                f"One layer holds the flights of {listed(dates)}. Select one by the column flight."
            )
        if not flights:
            return cls()
        searched = {flight.searched for flight in flights}
        return replace(
            flights[0],
            date="".join(dates),
            imagery=imagery_in(table),
            searched=searched.pop() if len(searched) == 1 else "",
        )

    @classmethod
    def searching(cls, date: str, extent: Extent | None, images: Sequence[Imagery]) -> "Flight":
        """The flight of a search for plants in these images, everywhere or in an extent."""
        if extent is None or not _is_on_earth(images[0]):
            return cls(date, searched="" if extent else _EVERYWHERE)
        box = moved_to(np.array([extent.shape_in(images[0].crs)]), images[0].crs, _DEGREES)
        corners = shapely.get_coordinates(box)[:4].ravel()
        return cls(date, searched=" ".join(f"{number:.8f}" for number in corners))

    def ground(self, plants: gpd.GeoDataFrame) -> shapely.Polygon | None:
        """In the plants' CRS, the extent that the search kept to; None if it kept to none."""
        if self.searched in ("", _EVERYWHERE) or plants.crs is None:
            return None
        corners = np.array(self.searched.split(), float).reshape(4, 2)
        return moved_to(np.array([shapely.Polygon(corners)]), _DEGREES, plants.crs)[0]

    def find_imagery(self, plants: pd.DataFrame) -> list[Imagery]:
        """The flight's mosaics, where this computer last read them or beside the plants' file.

        Layers do not store folders, which can be private. The list is empty unless all are found.
        """
        column = find_column(plants, "image")
        source = file_of(plants)
        names = plants[column].dropna().unique() if column and source else []
        folders = list(source.absolute().parents)[:2] if source else []
        beside = [[folder / Path(str(name)).name for name in names] for folder in folders]
        found: dict[str, Imagery] = {}
        wanted = self.imagery.split(",") if self.imagery else []
        for paths in [*map(_remembered, wanted), *beside]:
            if paths and all(map(Path.is_file, paths)) and not found.keys() >= set(wanted):
                with suppress(PhytoscopeError):
                    images = open_images(paths, None, self.bands, float(self.scale or 0) or None)
                    found |= {identity(image): image for image in joined(images)}
        return [found[one] for one in wanted] if found.keys() >= set(wanted) else []


def _flights_in(table: pd.DataFrame) -> list[Flight]:
    column = find_column(table, COLUMN)
    texts = table[column].dropna().unique() if column else []
    return [flight for text in texts if (flight := Flight.parse(str(text)))]


def imagery_in(table: pd.DataFrame) -> str:
    """The identities of all the mosaics that a table's rows are from, whatever their dates."""
    return ",".join(sorted({flight.imagery for flight in _flights_in(table)} - {""}))


def require_earlier(earlier: pd.DataFrame, plants: pd.DataFrame, given: Sequence[Imagery]) -> None:
    """Refuse an EARLIER that its date shows to be later, and imagery that is EARLIER's own."""
    first = Flight.of(earlier)
    second = Flight.of(plants)
    are_alike = first.date and second.date and ("-" in first.date) == ("-" in second.date)
    if are_alike and ordinal(first.date) > ordinal(second.date):
        raise PhytoscopeError(
            f"EARLIER is of {first.date}, after INPUT's {second.date}. Exchange the two."
        )
    if first.imagery != second.imagery and _mosaics_of([earlier], given)[0]:
        raise PhytoscopeError("IMAGERY is of EARLIER's flight. Give that of INPUT's.")


def imagery_by_flight(
    layers: Sequence[pd.DataFrame], given: Sequence[Imagery]
) -> list[list[Imagery]]:
    """Each layer's mosaics among those given, or without any, those that it leads to.

    Mosaics go to the layers that record them or their names, and otherwise in order.
    """
    if not given:
        return [Flight.of(layer).find_imagery(layer) for layer in layers]
    given = given if len(given) == len(layers) else joined(given)
    for find in (_mosaics_of, _mosaics_named_in):
        found = find(layers, given)
        if sorted(id(image) for some in found for image in some) == sorted(map(id, given)):
            return found
    if len(given) != len(layers):
        raise PhytoscopeError(
            f"IMAGERY holds {len(given)} mosaics for {len(layers)} flights. Give one for each "
            "layer of INPUT, in the same order."
        )
    return [[image] for image in given]


def _mosaics_of(layers: Sequence[pd.DataFrame], images: Sequence[Imagery]) -> list[list[Imagery]]:
    known = [(identity(image), image) for image in images]  # this reads pixels, so only once
    recorded = (imagery_in(layer).split(",") for layer in layers)
    return [[image for name, image in known if name in own] for own in recorded]


def _mosaics_named_in(
    layers: Sequence[pd.DataFrame], images: Sequence[Imagery]
) -> list[list[Imagery]]:
    found = []
    for layer in layers:
        column = find_column(layer, "image")
        names = set(layer[column]) if column else set()
        found.append([image for image in images if names & set(image.names)])
    return found


def was_searched(table: pd.DataFrame) -> bool:
    """Whether Detect plants or Segment plants found these rows, and recorded that."""
    return any(flight.searched for flight in _flights_in(table))


def of_measuring(table: pd.DataFrame, images: Sequence[Imagery]) -> Flight:
    """The flight of rows that are now measured in these images. Other imagery has no date."""
    flights = _flights_in(table)
    own = Flight.of(table) if len({flight.date for flight in flights}) == 1 else Flight()
    is_same = images[0].crs is None or set(own.imagery.split(",")) <= set(map(identity, images))
    return own if is_same else Flight(searched=own.searched)


def with_flight(
    table: gpd.GeoDataFrame,
    images: Sequence[Imagery],
    flight: Flight,
    bands: str,
    scale: float | None,
) -> gpd.GeoDataFrame:
    """The table with its column `flight`, for rows that were found or measured in the images.

    Photos have no place on the ground, and so only a date.
    """
    texts = pd.Series(str(Flight(flight.date)) or None, table.index, "str")
    if images[0].crs is not None:
        opening = replace(
            flight, bands=bands.replace(";", ","), scale=f"{scale:g}" if scale else ""
        )
        column = find_column(table, "image")
        for number, image in enumerate(images):
            is_here = table[column].isin(image.names) if column and number else slice(None)
            texts[is_here] = str(replace(opening, imagery=_remember(image)))
    elif not flight.date:
        return table
    earlier = [COLUMN] if COLUMN in table and _flights_in(table) else []
    return with_columns(table, texts.to_frame(COLUMN), earlier)


def _is_on_earth(image: Imagery) -> bool:
    return image.crs is not None and bool(image.crs.is_projected or image.crs.is_geographic)


def _remember(image: Imagery) -> str:
    """Note in the user's cache where the image's files are, and return its identity."""
    file = cache_folder() / "flights" / (name := identity(image))
    with suppress(OSError):  # IMAGERY can stand in for it
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps([str(one.path) for one in image.files]))
    return name


def _remembered(name: str) -> list[Path]:
    try:
        return [Path(path) for path in json.loads((cache_folder() / "flights" / name).read_text())]
    except (OSError, ValueError):
        return []
