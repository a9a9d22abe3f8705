"""The files in a user's folder, without what operating systems leave there."""

import re
from collections.abc import Iterator
from pathlib import Path

_LITTER = re.compile(
    r"\._.*|\.ds_store|\.localized|\.directory|icon\r|__macosx|desktop\.ini|(eh)?thumbs\.db",
    re.IGNORECASE,
)


def is_litter(name: str) -> bool:
    """Whether Finder, Explorer or the like wrote it, so that it holds nothing of the user's."""
    return bool(_LITTER.fullmatch(name))


def visible_files(folder: Path, nested: bool = False) -> Iterator[Path]:
    """The folder's files in order of name, less litter, hidden ones and Office's lock files."""
    for path in sorted(folder.iterdir()):
        if is_litter(path.name) or path.name.startswith((".", "~$")):
            continue
        if path.is_file():
            yield path
        elif nested and path.is_dir() and not path.is_symlink():
            yield from visible_files(path, nested)
