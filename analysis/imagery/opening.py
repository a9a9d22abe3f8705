"""From users' files, BANDS and SCALE to `Imagery`. Nothing here is guessed from a band count."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from rasterio.crs import CRS
from rasterio.enums import Interleaving, MaskFlags
from rasterio.io import DatasetReader
from rasterio.transform import Affine

from .. import provenance
from ..errors import PhytoscopeError, listed
from ..folders import visible_files
from . import bands as naming
from .plausibility import check_band_order
from .reader import UNIT_NAMES, Band, File, Imagery, Units, opened

RASTER_SUFFIXES = {".tif", ".tiff", ".jpg", ".jpeg", ".png", ".vrt", ".jp2", ".hdr"}
_ENVI_DATA_SUFFIXES = ("", ".raw", ".img", ".dat", ".bil", ".bip", ".bsq")
MOST_PIXELS = 10**11
MOST_BANDS = 5000
_RGB = ["red", "green", "blue"]
# Glare and white panels pass 100%, but not for a hundredth of an image and not by this much.
_BRIGHTEST_REFLECTANCE = 1.6


@dataclass(frozen=True)
class Header:
    """What a file says about itself."""

    path: Path
    height: int
    width: int
    transform: Affine
    crs: CRS | None
    dtype: str
    nodata: float | None
    block_shape: tuple[int, int]
    descriptions: list[str]
    colours: list[str]
    scales: tuple[float, ...]
    offsets: tuple[float, ...]
    masked: bool
    by_band: bool
    stamp: str

    @property
    def count(self) -> int:
        """The number of bands, less a last one tagged as alpha."""
        return len(self.colours) - (self.colours[-1] == "alpha")

    def imagery(self, bands: tuple[Band, ...], files: tuple[File, ...]) -> Imagery:
        """These bands on this file's grid."""
        return Imagery(
            name=self.path.name,
            bands=bands,
            files=files,
            height=self.height,
            width=self.width,
            transform=self.transform,
            crs=self.crs,
            dtype=self.dtype,
            nodata=self.nodata,
            block_shape=self.block_shape,
        )


def raster_paths(rasters: Sequence[Path], folder: Path | None) -> list[Path]:
    """The files of INPUT (`rasters`), or the images in IMAGES (`folder`). Exactly one is given."""
    if bool(rasters) == (folder is not None):
        raise PhytoscopeError("Give the imagery either as INPUT (rasters) or as IMAGES (a folder).")
    if folder is None:
        return list(rasters)
    found = [path for path in visible_files(folder) if path.suffix.lower() in RASTER_SUFFIXES]
    if not found:
        raise PhytoscopeError(
            f"{folder} holds no image. Choose the folder of the TIFF, JPEG or PNG files themselves."
        )
    return found


def _data_file(header: Path) -> Path:
    """GDAL opens an ENVI cube by its data, but users pick the .hdr."""
    for suffix in _ENVI_DATA_SUFFIXES:
        for name in (header.stem + suffix, header.stem + suffix.upper()):
            if (data := header.with_name(name)).is_file():
                return data
    raise PhytoscopeError(
        f"{header.name} has no data file beside it. Keep both files of a cube together."
    )


def _envi_facts(
    dataset: DatasetReader, descriptions: list[str]
) -> tuple[list[str], tuple[float, ...]]:
    """Descriptions with bad bands marked to skip, and scales; GDAL applies neither."""
    envi = dataset.tags(ns="ENVI")
    good = re.findall(r"[\d.]+", envi.get("bbl", "")) or ["1"] * dataset.count
    marked = [text if float(flag) else "-" for text, flag in zip(descriptions, good, strict=True)]
    factor = float(envi.get("reflectance_scale_factor", 1)) or 1
    compressed = envi.get("file_compression", "0") != "0"
    # GDAL reads what is missing from a short file as zeros.
    if dataset.driver == "ENVI" and not compressed:
        size = dataset.count * dataset.height * dataset.width * np.dtype(dataset.dtypes[0]).itemsize
        if Path(dataset.name).stat().st_size < size + int(envi.get("header_offset", 0)):
            raise ValueError("the data file is shorter than the header says")
    return marked, tuple(scale / factor for scale in dataset.scales)


def read_header(path: Path) -> Header:
    """A raster's header, or an ENVI cube's by its .hdr. Its history joins this run's record."""
    path = (_data_file(path) if path.suffix.lower() == ".hdr" else path).absolute()
    with opened(path) as dataset:
        if not 0 < dataset.count <= MOST_BANDS or dataset.width * dataset.height > MOST_PIXELS:
            raise PhytoscopeError(
                f"{path.name} must have 1 to {MOST_BANDS:,} bands, and at most {MOST_PIXELS:,} "
                "pixels. Export the part that you need as a GeoTIFF."
            )
        descriptions = [
            dataset.tags(index).get("wavelength") or description or ""
            for index, description in enumerate(dataset.descriptions, 1)
        ]
        try:
            descriptions, scales = _envi_facts(dataset, descriptions)
        except ValueError as error:
            raise PhytoscopeError(
                f"{path.name} does not fit its header ({error}). Copy both files again."
            ) from error
        provenance.inherit(dataset.tags().get("TIFFTAG_IMAGEDESCRIPTION", ""))
        return Header(
            path=path,
            height=dataset.height,
            width=dataset.width,
            transform=Affine.scale(1, -1) if dataset.transform.is_identity else dataset.transform,
            crs=dataset.crs or None,
            dtype=dataset.dtypes[0],
            nodata=dataset.nodata,
            block_shape=dataset.block_shapes[0],
            descriptions=descriptions,
            colours=[colour.name for colour in dataset.colorinterp],
            scales=scales,
            offsets=dataset.offsets,
            masked=dataset.mask_flag_enums[0] == [MaskFlags.per_dataset],
            by_band=dataset.count == 1 or dataset.interleaving != Interleaving.pixel,
            stamp=_stamp(path, dataset),
        )


def _stamp(path: Path, dataset: DatasetReader) -> str:
    """Text that changes with any file that the pixels come from."""
    files = [Path(name) for name in dataset.files]
    if dataset.driver == "VRT":
        from .virtual import files_behind

        files = files_behind(path)
    statuses = (file.stat() for file in files if file.exists())
    return str([(status.st_size, status.st_mtime_ns) for status in statuses])


def open_images(
    rasters: Sequence[Path], folder: Path | None = None, bands: str = "", scale: float | None = None
) -> list[Imagery]:
    """One `Imagery` for each file, or one in all when the files hold a band each."""
    headers = [read_header(path) for path in raster_paths(rasters, folder)]
    per_band = all(header.count == 1 for header in headers)
    if per_band and len(bands.split(",")) == 1 and not _is_preset(bands):
        per_band = False
    groups = [headers] if per_band else [[header] for header in headers]
    images = [_scaled(_assembled(group, bands), bands, scale) for group in groups]
    names = Counter(image.name for image in images)
    if max(names.values()) > 1:  # flights are often all called result.tif
        images = [replace(image, name="/".join(image.files[0].path.parts[-2:])) for image in images]
    if twice := [name for name, n in Counter(image.name for image in images).items() if n > 1]:
        raise PhytoscopeError(f"{listed(twice)} is given twice. Remove or rename one of them.")
    check_band_order(images)
    return images


def open_image(rasters: Sequence[Path], bands: str = "", scale: float | None = None) -> Imagery:
    """The one image that these files make up. Raises if they make up several."""
    images = open_images(rasters, None, bands, scale)
    if len(images) > 1:
        raise PhytoscopeError(
            f"INPUT holds {len(images)} images. Give one mosaic, or one single-band file for each "
            "band; for several mosaics, run as a batch."
        )
    return images[0]


def alike(images: Sequence[Imagery]) -> list[Imagery]:
    """The images with the first one's bands, provided that they are on its scale."""
    first = images[0]
    for image in images:
        if image.units != first.units or (image.crs is None) != (first.crs is None):
            raise PhytoscopeError(
                f"{first.name} and {image.name} differ in scale ({UNIT_NAMES[first.units]}; "
                f"{UNIT_NAMES[image.units]}) or in georeferencing. Run them separately."
            )
    return [image.select(first.band_names, f"To go with {first.name}, it") for image in images]


def _assembled(headers: list[Header], bands: str) -> Imagery:
    first = headers[0]
    places = [(header, index) for header in headers for index in range(header.count)]
    if len(headers) == 1 and len(bands.split(",")) == len(first.colours) and not _is_preset(bands):
        # The list covers the band tagged as alpha, which in four-band files is often NIR.
        places = [(first, index) for index in range(len(first.colours))]
    named = [
        Band(
            name=label.name,
            wavelength=label.wavelength,
            path=header.path,
            index=index + 1,
            gain=header.scales[index],
            offset=header.offsets[index],
        )
        for label, (header, index) in zip(_labels(headers, places, bands), places, strict=True)
        if label
    ]
    files = [_file(header, first, named) for header in headers]
    image = first.imagery(tuple(named), tuple(file for file in files if file.indexes))
    dtype = np.result_type(*(header.dtype for header in headers)).name
    return replace(image, dtype=dtype, is_cube=len(named) > naming.MOST_CAMERA_BANDS)


def _is_preset(bands: str) -> bool:
    return not bands or naming.camera(bands) is not None


def _labels(
    headers: list[Header], places: list[tuple[Header, int]], bands: str
) -> list[naming.Label | None]:
    first = headers[0]
    source = first.path.name if len(headers) == 1 else "the set of files"
    by_file_name = None
    if first.count == 1:
        by_file_name = naming.from_file_names([header.path for header in headers])
    descriptions = [header.descriptions[index] for header, index in places]
    own = naming.from_descriptions(descriptions) or by_file_name
    if not _is_preset(bands):
        chosen = naming.from_choice(bands, len(places), source)
        return [
            None if text == "-" else label for label, text in zip(chosen, descriptions, strict=True)
        ]
    # A preset states a usual order, so a file that names its own bands knows better.
    if own:
        return own
    if naming.CAMERAS.get(naming.camera(bands)):
        return naming.from_choice(bands, len(places), source)
    if len(headers) == 1 and first.colours[: first.count] == _RGB and _alpha_is_a_mask(first):
        return naming.from_choice("rgb", 3, source)
    if len(places) > naming.MOST_CAMERA_BANDS:  # much can be done with a cube without wavelengths
        numbered = enumerate(descriptions, 1)
        return [None if text == "-" else naming.Label(f"band{n}") for n, text in numbered]
    raise PhytoscopeError(f"Nothing in {source} says which band is which. {naming.HOW_TO_NAME}")


def _alpha_is_a_mask(header: Header) -> bool:
    if header.count == len(header.colours):
        return True
    with opened(header.path) as dataset:
        row = header.height // 2
        alpha = dataset.read(dataset.count, window=((row, row + 1), (0, header.width)))
    return bool(np.isin(alpha, (0, 1, 255, 65535)).mean() > 0.5)


def _file(header: Header, first: Header, bands: list[Band]) -> File:
    indexes = tuple(band.index for band in bands if band.path == header.path)
    last = len(header.colours)
    is_alpha = "alpha" in (header.colours[-1], header.descriptions[-1].lower())
    has_alpha = is_alpha and last not in indexes and (last != 4 or _alpha_is_a_mask(header))
    same = (header.height, header.width, header.crs) == (first.height, first.width, first.crs)
    on_grid = same and (~first.transform * header.transform).almost_equals(Affine.identity(), 1e-6)
    if not on_grid and None in (first.crs, header.crs):
        raise PhytoscopeError(
            f"{header.path.name} and {first.path.name} differ in size and are not georeferenced, "
            "so their bands cannot be matched. Export all bands on one grid."
        )
    return File(
        path=header.path,
        indexes=indexes,
        alpha=last if has_alpha else None,
        on_grid=on_grid,
        masked=header.masked,
        by_band=header.by_band,
        stamp=header.stamp,
    )


def _scaled(image: Imagery, bands: str, scale: float | None) -> Imagery:
    """Decide the units: from SCALE, else tags, else the preset, else the values' range."""
    is_rgb = sorted(image.band_names) == sorted(_RGB)
    if scale is None and any(band.gain != 1 or band.offset for band in image.bands):
        # Scale tags may lead to radiance or to percent just as well.
        is_reflectance = np.percentile(image.sample(), 99) <= _BRIGHTEST_REFLECTANCE
        return replace(image, units="reflectance") if is_reflectance else image
    if scale is None and image.dtype == "uint16":
        scale = naming.CAMERAS.get(naming.camera(bands), {}).get("uint16_scale")
    if scale is None and image.dtype == "uint8" and is_rgb:
        scale = 255
    elif scale is not None:
        _check_scale(image, scale)
    elif image.dtype.startswith("float"):
        bright = np.percentile(image.sample(), 99)
        if bright <= _BRIGHTEST_REFLECTANCE:
            scale = 1
        elif is_rgb and bright <= 255:
            scale = 255
    if scale is None:
        return image
    units: Units = "colour" if is_rgb and scale == 255 else "reflectance"
    return replace(_divided(image, scale), units=units)


def _divided(image: Imagery, scale: float) -> Imagery:
    return replace(image, bands=tuple(replace(b, gain=1 / scale, offset=0) for b in image.bands))


def _check_scale(image: Imagery, scale: float) -> None:
    bright = float(np.percentile(_divided(image, 1).sample(), 99))
    if not 0.01 <= bright / scale <= _BRIGHTEST_REFLECTANCE:
        raise PhytoscopeError(
            f"With SCALE={scale:g} the bright parts of {image.name} (about {bright:g}) would "
            f"reflect {100 * bright / scale:.3g}% of the light. Set SCALE to the stored value that "
            "means 100%."
        )
