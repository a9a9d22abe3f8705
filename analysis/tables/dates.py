"""Dates as people write them. Day and month are never guessed."""

import re
from collections.abc import Sequence
from datetime import date, timedelta

import pandas as pd
from dateutil import parser

from ..errors import PhytoscopeError

_DATE = re.compile(
    r"(\d{1,4}([-/._]) ?\d{1,2}\2 ?\d{1,4}|(19|20)\d{6}"
    r"|\d{1,2}(st|nd|rd|th|\.)?[- ]?[a-z]{3,9}\.?[- ,]*\d{2,4}"
    r"|[a-z]{3,9}\.? \d{1,2}(st|nd|rd|th)?,? \d{4})"
    r"([ t]\d{1,2}:\d\d.*)?",
    re.IGNORECASE,
)


def iso_dates(words: Sequence[str], where: str) -> list[str] | None:
    """Each as 2026-07-14, or None unless all look like dates. One 14/07 settles a whole list."""
    if all(re.fullmatch(r"[3-5]\d{4}", word) for word in words):  # a spreadsheet's count of days
        return [str(date(1899, 12, 30) + timedelta(int(word))) for word in words]
    if not all(map(_DATE.fullmatch, words)):
        return None
    readings = [
        dates
        for day_first in (True, False)
        if None not in (dates := [_read(w, day_first) for w in words])
    ]
    if not readings:
        wrong = next((w for w in words if not (_read(w, True) or _read(w, False))), words[0])
        raise PhytoscopeError(
            f"{where}: {wrong} is no date, or day and month change places. Write dates with the "
            "year first, as 2026-07-14."
        )
    if differing := [w for w, *ways in zip(words, *readings, strict=True) if len(set(ways)) > 1]:
        raise PhytoscopeError(
            f"{where}: {differing[0]} may have the day or the month first. Write dates with the "
            "year first, as 2026-07-14."
        )
    return list(map(str, readings[0]))


def _read(word: str, day_first: bool) -> str | None:
    try:
        if not (parts := re.match(r"(\d+)([-/._]) ?(\d+)\2 ?(\d+)", word)):
            return str(parser.parse(word, dayfirst=not word[:4].isdigit(), ignoretz=True).date())
        first, second, last = (int(parts[n]) for n in (1, 3, 4))
        if first > 999:
            return date(first, second, last).isoformat()
        day, month = (first, second) if day_first or parts[2] == "." else (second, first)
        return date(last if last > 99 else 2000 + last, month, day).isoformat()
    except (ValueError, OverflowError):
        return None


def as_dates(column: pd.Series, where: str) -> pd.Series:
    """One spelling for each day. Anything else, such as week numbers, stays as it is."""
    values = column.dropna().unique()
    dates = iso_dates([str(value).strip().removesuffix(".0") for value in values], where)
    return column.map(dict(zip(values, dates, strict=True))) if dates else column
