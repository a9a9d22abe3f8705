"""How a table of plant statistics was measured, kept in a column so that it survives export."""

import re
from dataclasses import asdict, dataclass, fields, replace

import pandas as pd

from ..errors import PhytoscopeError
from ..tables.columns import find_column

COLUMN = "recipe"
STATISTICS = ("mean", "std", "median", "p10", "p90")
TEXTURES = ("grain1", "grain2", "grain4", "grain8")
_REMEDIES = {
    "units": "Use imagery of the same kind, or set SCALE, and run Plant statistics with MODEL.",
    "mask": "Run Plant statistics with MODEL, which measures as in training.",
    "snv": "Run Extract spectra with SNV as in training.",
    "texture": "Run Plant statistics with MODEL, which measures as in training.",
    "outline": "Use the same kind of outline, and run Plant statistics with MODEL.",
}


@dataclass(frozen=True)
class Recipe:
    """What must agree for two tables' statistics to be comparable."""

    units: str
    mask: str  # "none", or a rule such as "ndvi>0.4"
    outline: str  # "box", "ellipse" or "traced"; for spectra, "pixels", "mean" or "moments"
    texture: str  # "none", or the pixel size at which it was measured
    snv: str = "no"  # whether each pixel's spectrum was standardised

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in asdict(self).items())

    @classmethod
    def parse(cls, text: str) -> "Recipe":
        """The inverse of `str`. Raises KeyError for text that is not a recipe."""
        parts = dict(part.partition("=")[::2] for part in text.split())
        if not re.fullmatch(r"none|(ndvi|exg|ngrdi)>-?\d+\.?\d*(e-\d+)?", parts["mask"]):
            raise KeyError("mask")
        if not re.fullmatch(r"none|\d+\.?\d*(e[-+]\d+)?", parts["texture"]):
            raise KeyError("texture")
        return cls(**{field.name: parts[field.name] for field in fields(cls)})

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Recipe | None":
        """The table's recipe, or None if Plant statistics did not make it."""
        column = find_column(table, COLUMN)
        texts = table[column].dropna().unique() if column else []
        try:
            found = {cls.parse(str(text)) for text in texts}
        except KeyError:
            return None  # the user's own column of that name
        if len(found) > 1:
            raise PhytoscopeError(
                f"The rows were measured in different ways ({'; '.join(sorted(map(str, found)))}). "
                "Run Plant statistics on them all with the same settings."
            )
        return next(iter(found), None)

    @property
    def is_spectral(self) -> bool:
        """Whether the table holds spectra rather than plant statistics."""
        return self.outline in ("pixels", "mean", "moments")

    def require_units(self, units: str) -> None:
        """Refuse imagery in these units for a model that was trained on others."""
        self.require(replace(self, units=units))

    def require(self, other: "Recipe") -> None:
        """Refuse plants measured as `other` for a model that was trained on this recipe."""
        for name, remedy in _REMEDIES.items():
            unused = name == "texture" and self.texture == "none"
            if not unused and getattr(self, name) != getattr(other, name):
                raise PhytoscopeError(
                    f"The model was trained on plants with {name}={getattr(self, name)}, but these "
                    f"have {name}={getattr(other, name)}. {remedy}"
                )


def statistic_columns(table: pd.DataFrame) -> list[str]:
    """The columns that Plant statistics wrote, known by coming in complete sets."""
    names = set(table.columns)
    columns = []
    for column in table.columns:
        name, _, kind = column.rpartition("_")
        kinds = STATISTICS if kind in STATISTICS else TEXTURES
        if kind in kinds and all(f"{name}_{other}" in names for other in kinds):
            columns.append(column)
    return columns
