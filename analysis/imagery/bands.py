"""What each band is, from a camera's name, a list, a description or a file name."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import PhytoscopeError

# Role: lowest, usual and highest centre wavelength, in nanometres.
ROLES = {
    "blue": (430, 475, 510),
    "green": (520, 560, 590),
    "red": (620, 668, 690),
    "rededge": (700, 717, 750),
    "nir": (760, 840, 1000),
}
# With more bands than this, an image is a cube, and its bands go by wavelength alone.
MOST_CAMERA_BANDS = 16
CUBE_ROLES = {"blue": 475.0, "green": 550.0, "red": 670.0, "rededge": 700.0, "nir": 800.0}
_SPELLINGS = {"re": "rededge", "nearinfrared": "nir", "r": "red", "g": "green", "b": "blue"}
_SKIPPED = {"-", "pan", "panchro", "panchromatic", "thermal", "lwir", "alpha"}
CAMERAS = json.loads((Path(__file__).parents[2] / "resources/cameras.json").read_text())
HOW_TO_NAME = (
    "Set BANDS to a list in file order, such as blue,green,red,rededge,nir (with - for a band to "
    "skip), to wavelengths such as 510 to 900, or to one of "
    f"{', '.join(name for name in CAMERAS if CAMERAS[name])}."
)


@dataclass(frozen=True)
class Label:
    """A band's name (a role, or else its wavelength) and its wavelength if known."""

    name: str
    wavelength: float | None = None


def camera(bands: str) -> str | None:
    """The name of the preset that `bands` names, whatever its case and spacing; or None."""
    squeezed = _squeeze(bands)
    return next((name for name in CAMERAS if _squeeze(name) == squeezed), None)


def from_choice(bands: str, count: int, source: str) -> list[Label | None]:
    """Labels for `count` bands from the user's BANDS; None marks a band to skip."""
    preset = CAMERAS.get(camera(bands), {})
    words = [word.strip() for word in re.split("[,;]", preset.get("bands", bands).strip(",; "))]
    if ends := re.fullmatch(r"(\d+\.?\d*) *to *(\d+\.?\d*)", bands):
        first, last = map(float, ends.groups())
        words = [f"{first + (last - first) * n / max(count - 1, 1):.6f}" for n in range(count)]
    if unknown := [word for word in words if _meaning(word) is None]:
        raise PhytoscopeError(f"BANDS: '{unknown[0]}' is not a band or a camera. {HOW_TO_NAME}")
    if not len(words) <= count <= len(words) + preset.get("extra", 0):
        raise PhytoscopeError(
            f"BANDS={bands} describes {len(words)} bands, but {source} has {count}. {HOW_TO_NAME}"
        )
    labels = _labels([_meaning(word) for word in words] + ["-"] * (count - len(words)))
    if labels is None:
        raise PhytoscopeError(f"BANDS={bands} names a band twice, or none. {HOW_TO_NAME}")
    return labels


def from_descriptions(descriptions: list[str]) -> list[Label | None] | None:
    """Labels from what the file says of its bands, or None unless it explains them all."""
    return _labels([_described(text) for text in descriptions])


def from_file_names(paths: list[Path]) -> list[Label | None] | None:
    """Labels from the ends of per-band files' names, as in x_red edge.tif or result_NIR.tif."""
    ending = r"(?<![a-z])(red.?edge|near.?infrared|nir|blue|green|red|re|[rgb]|lwir|thermal|pan)$"
    found = [re.search(ending, path.stem.lower()) for path in paths]
    return _labels([_meaning(match[1]) if match else None for match in found])


def wavelength_of(name: str) -> float | None:
    """The nanometres that a name such as "red" or "660nm" asks of a cube; None for others."""
    meaning = _meaning(name)
    return meaning if isinstance(meaning, float) else CUBE_ROLES.get(name)


def _squeeze(text: str) -> str:
    return re.sub(r"[\s_-]", "", text.lower())


def _meaning(word: str) -> str | float | None:
    """A role, a wavelength in nanometres, "-" for a band to skip, or None if not understood."""
    if word == "-":
        return "-"
    name = _SPELLINGS.get(_squeeze(word), _squeeze(word))
    if name in ROLES:
        return name
    if name in _SKIPPED:
        return "-"
    if number := re.fullmatch(r"(\d+\.?\d*)(nm|nanometers|um|µm|micrometers)?", name):
        value = float(number[1])
        # Bare small integers are band numbers, not micrometres.
        nanometres = value * 1000 if value < 3 and "." in number[1] else value
        return nanometres if 300 <= nanometres <= 3000 else None
    return None


def _described(text: str) -> str | float | None:
    without_wavelength = re.sub(r"[(\[]?\d{3}\s*(nm)?[)\]]?$", "", text.strip())
    return _meaning(text) or _meaning(without_wavelength)


def _labels(meanings: list[str | float | None]) -> list[Label | None] | None:
    kept = [meaning for meaning in meanings if meaning != "-"]
    if None in kept or not kept or len(set(kept)) < len(kept):
        return None
    role_at: dict[float, str] = {}
    for role, (low, usual, high) in ROLES.items():
        near = [value for value in kept if isinstance(value, float) and low <= value <= high]
        if near and role not in kept and len(kept) <= MOST_CAMERA_BANDS:
            _, nearest = min((abs(value - usual), value) for value in near)
            role_at[nearest] = role

    def label(meaning: str | float | None) -> Label | None:
        if isinstance(meaning, float):
            return Label(role_at.get(meaning, f"{meaning:g}nm"), meaning)
        return None if meaning == "-" else Label(str(meaning))

    return [label(meaning) for meaning in meanings]
