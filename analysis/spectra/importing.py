"""Readings and a sheet of labels, dates and positions, as one table."""

from dataclasses import replace

import geopandas as gpd
import pandas as pd

from ..errors import PhytoscopeError, listed
from ..geometry.shapes import centres
from ..imagery.placing import image_key
from ..tables.columns import as_keys, find_column, warn_of_unmatched, with_room_for_gaps
from . import joining
from .readings import Readings


def tidy_sheet(sheet: pd.DataFrame, crs: str) -> pd.DataFrame:
    """Its rows, with any positions as longitude and latitude."""
    if isinstance(sheet, gpd.GeoDataFrame):
        try:
            located = sheet if sheet.crs else sheet.set_crs(crs)
            x, y = centres(located.to_crs("EPSG:4326").geometry.to_numpy()).T
        except (ValueError, RuntimeError) as error:
            raise PhytoscopeError(
                "The positions in SHEET have no known CRS. Set SHEET_CRS, such as to EPSG:32631."
            ) from error
        own = [find_column(sheet, name) for name in ("longitude", "latitude")]
        sheet = pd.DataFrame(sheet.drop(columns=["geometry", *filter(None, own)]))
        sheet = sheet.assign(longitude=x, latitude=y)
    return joining.with_usual_names(sheet, "SHEET")


def spectra_table(found: list[Readings], sheet: pd.DataFrame | None, level: str) -> pd.DataFrame:
    """The facts, then a column for each wavelength."""
    blocks = [
        replace(block, facts=joining.with_usual_names(block.facts, "INPUT"))
        for block in joining.by_instrument(found)
    ]
    if sheet is not None:
        blocks = [
            replace(b, facts=f) for b, f in zip(blocks, _with_sheet(blocks, sheet), strict=True)
        ]
    facts, spectra = joining.side_by_side([joining.averaged(block, level) for block in blocks])
    facts = facts.dropna(axis=1, how="all")
    repeated = "plant" in facts and facts["plant"].dropna().duplicated().any()
    if repeated and not find_column(facts, "group", "plot"):
        facts = facts.assign(
            group=facts["plant"]
        )  # validation then keeps each plant's rows together
    return pd.concat([facts[["id"]], facts.drop(columns="id"), spectra], axis=1)


def _with_sheet(blocks: list[Readings], sheet: pd.DataFrame) -> list[pd.DataFrame]:
    facts = pd.concat([block.facts for block in blocks], keys=range(len(blocks)))
    ours, theirs, used = _keys(facts, sheet)
    sheet = sheet[theirs.notna()]
    theirs = theirs.dropna()
    distinct = ~sheet.duplicated()
    sheet = sheet[distinct]
    theirs = theirs[distinct]
    if theirs.duplicated().any():
        raise PhytoscopeError(
            f"SHEET lists {listed(theirs[theirs.duplicated()].unique())} more than once. Keep one "
            "row "
            "for each; or, if they are dates or leaves, mark {date} or {leaf} in NAMES."
        )
    if not ours.isin(theirs).any():
        raise PhytoscopeError(
            f"Nothing in SHEET ({listed(theirs, 3)}) matches the readings "
            f"({listed(ours.unique(), 3)}). "
            "Check NAMES and the sheet's spelling."
        )
    warn_of_unmatched(ours, theirs, "INPUT", "SHEET")
    added = with_room_for_gaps(sheet.drop(columns=used))
    added = added.set_axis(theirs).reindex(ours).set_axis(facts.index)
    # What the sheet says overrules a file's own header, such as its GPS.
    shared = {name: own for name in added if (own := find_column(facts, name))}
    added = added.assign(
        **{n: added[n].astype(object).fillna(facts[own]) for n, own in shared.items()}
    )
    joined = pd.concat([facts.drop(columns=shared.values()), added.infer_objects()], axis=1)
    return [joined.loc[number] for number in range(len(blocks))]


def _keys(facts: pd.DataFrame, sheet: pd.DataFrame) -> tuple[pd.Series, pd.Series, list[str]]:
    """Each side's keys, and the sheet's columns that they come from."""
    by_name = find_column(sheet, "file", "filename", "id", "name", "sample")
    if "plant" in facts and "plant" in sheet:
        used = [n for n in ("date", "plot", "row", "plant", "leaf") if n in facts and n in sheet]
        ours, theirs = (
            table[used].apply(as_keys).dropna().agg(" ".join, axis=1).reindex(table.index)
            for table in (facts, sheet)
        )
        return ours, theirs, used
    if not (by_name := by_name or find_column(sheet, "plant")):
        raise PhytoscopeError(
            "SHEET needs a column called file, id or plant, to say which reading each row is about."
        )

    def plain(names: pd.Series) -> pd.Series:
        stems = names.astype(str).map(image_key, na_action="ignore")
        return as_keys(stems.str.replace(r"(\.(asd|sig|sed|csv|txt|xlsx))+$", "", regex=True))

    ours = plain(facts["id"])
    if "file" in facts and facts.groupby(ours)["file"].nunique().max() > 1:
        # The same name in several folders: only whole paths tell those apart.
        paths = (c.astype(str).str.replace("\\", "/") for c in (facts["file"], sheet[by_name]))
        ours, theirs = (as_keys(path.str.replace(r"\.\w+$", "", regex=True)) for path in paths)
        return ours, theirs, [by_name]
    return ours, plain(sheet[by_name]), [by_name] * (by_name != "plant")
