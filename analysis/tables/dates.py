"""Dates as people write them. Day and month are never guessed."""

import re
from collections.abc import Sequence
from datetime import date

import pandas as pd

from ..errors import PhytoscopeError

_PLAIN = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %b %y", "%b %d %Y")
_ORDERS = (("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"))
_YEAR_FIRST = "Write dates with the year first, as 2026-07-14."


def iso_dates(words: Sequence[str], where: str) -> list[str] | None:
    """Each as 2026-07-14, or None unless all are dates. One 14/07 settles a whole list.

    Raises, naming `where`, if day and month cannot be told apart.
    """
    text = pd.Series(words, dtype="str").str.lower()
    if text.str.fullmatch(r"[3-5]\d{4}").all():  # a spreadsheet's count of days
        return _iso(pd.to_datetime(text.astype(int), unit="D", origin="1899-12-30"))
    text = text.str.replace(r"[ t]\d{1,2}:\d\d.*|(?<=\d)(st|nd|rd|th)", "", regex=True)
    is_dotted = text.str.fullmatch(r"\d\d?\. ?\d\d?\. ?\d+")  # which always has the day first
    parts = text.str.replace(r"([a-z]{3})[a-z]*", r" \1 ", regex=True).str.findall(r"[a-z]+|\d+")
    text = parts.str.join(" ").where(parts.str.len().eq(3) | text.str.fullmatch(r"\d{8}"))
    day_first, month_first = (_parsed(text, (*_PLAIN, *order)) for order in _ORDERS)
    month_first = month_first.mask(is_dotted, day_first)
    readings = [dates for dates in (day_first, month_first) if dates.notna().all()]
    if not readings and text.fillna("").str.fullmatch(r"\d+ \d+ \d+").all():
        wrong = words[int((day_first.isna() & month_first.isna()).argmax())]
        raise PhytoscopeError(
            f"{where}: {wrong} is no date, or day and month change places. {_YEAR_FIRST}"
        )
    if readings and (differ := readings[0] != readings[-1]).any():
        doubtful = words[int(differ.argmax())]
        raise PhytoscopeError(
            f"{where}: {doubtful} may have the day or the month first. {_YEAR_FIRST}"
        )
    return _iso(readings[0]) if readings else None


def _parsed(text: pd.Series, formats: Sequence[str]) -> pd.Series:
    """Each date by the first format that fits it."""
    tries = (pd.to_datetime(text, format=one, errors="coerce").dt.as_unit("s") for one in formats)
    return pd.concat(tries, axis=1).bfill(axis=1).iloc[:, 0]


def _iso(dates: pd.Series) -> list[str]:
    return list(dates.dt.strftime("%Y-%m-%d"))


def as_dates(column: pd.Series, where: str) -> pd.Series:
    """One spelling for each day. Anything else, such as week numbers, stays as it is."""
    values = column.dropna().unique()
    dates = iso_dates([str(value).strip().removesuffix(".0") for value in values], where)
    return column.map(dict(zip(values, dates, strict=True))) if dates else column


def as_days(words: Sequence[str], where: str) -> list[str]:
    """Days of a season, all as dates like 2026-07-14 or all as days after planting like 54."""
    if all(re.fullmatch(r"\d{1,4}(\.\d+)?", word) for word in words):
        if all(re.fullmatch(r"([012]?\d|3[01])\.(0?[1-9]|1[012])", word) for word in words):
            raise PhytoscopeError(
                f"{where}: {words[0]} may be a day and a month, or a number of days. {_YEAR_FIRST} "
                "Or give whole days after planting."
            )
        return [f"{float(word):g}" for word in words]
    if dates := iso_dates(words, where):
        return dates
    raise PhytoscopeError(
        f"{where} must be days after planting, or dates with the year first such as 2026-07-14."
    )


def ordinal(day: str) -> float:
    """A day that `as_days` gave, as a number of days."""
    return date.fromisoformat(day).toordinal() if "-" in day else float(day)
