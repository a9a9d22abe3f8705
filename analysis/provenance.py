"""How an output was made: each algorithm that led to it, and what each understood."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from .progress import log

VERSION = "0.3.0"
_MOST_LINES = 60


@dataclass
class Record:
    """One run: its own line, what it understood, and the lines that came with its inputs."""

    line: str = ""
    notes: list[str] = field(default_factory=list)
    inherited: list[str] = field(default_factory=list)

    @property
    def earlier_notes(self) -> list[str]:
        """What the steps before this one understood, less what this one states again."""
        notes = (line.removeprefix("- ") for line in self.inherited if line.startswith("- "))
        return [note for note in notes if note not in self.notes]

    def __str__(self) -> str:
        lines = [*self.inherited, self.line, *(f"- {note}" for note in self.notes)]
        return "\n".join(lines[-_MOST_LINES:])


_record: ContextVar[Record | None] = ContextVar("record", default=None)


@contextmanager
def recording(algorithm: str, arguments: Mapping[str, object]) -> Iterator[Record]:
    """Keep a record of the enclosed run, which `current` gives to whatever it writes."""
    texts = {name.upper(): _short(value) for name, value in arguments.items()}
    given = " ".join(f"{name}={text}" for name, text in texts.items() if text)
    record = Record(f"Phytoscope {VERSION}, {date.today()}: {algorithm} {given}")
    token = _record.set(record)
    try:
        yield record
    finally:
        _record.reset(token)


def _short(value: object) -> str:
    """Files go by name alone, since layers are passed on and folders can be private."""
    if isinstance(value, list | tuple):
        return ",".join(map(_short, value[:10])) + (",..." if len(value) > 10 else "")
    if isinstance(value, os.PathLike):
        return " ".join(Path(value).name.split())[:200]
    if isinstance(value, str | int | float):
        return " ".join(str(value).split())[:200]
    return "" if value is None else f"({type(value).__name__})"


def current() -> Record:
    """The record of the run in progress, or an empty one outside any."""
    return _record.get() or Record()


def state(note: str) -> None:
    """Say what was understood: in the log, at the top of any report, and with any output."""
    if _is_new(note):
        log.info(note)


def warn(note: str) -> None:
    """As `state`, for what the user should look into."""
    if _is_new(note):
        log.warning(note)


def _is_new(note: str) -> bool:
    notes = current().notes
    one_line = " ".join(note.split())
    if one_line in notes:
        return False
    notes.append(one_line)
    return True


def inherit(history: str) -> None:
    """Put an input's own record before this run's. Text that is not ours is passed over."""
    if ours := re.search(r"^Phytoscope \d.*", history, re.MULTILINE | re.DOTALL):
        inherited = current().inherited
        lines = re.findall(r"^(?:Phytoscope \d|- ).*", ours[0], re.MULTILINE)
        inherited += [line for line in dict.fromkeys(lines) if line not in inherited]


def history() -> str:
    """The record of the run in progress, as it is stored with an output."""
    return str(current())
