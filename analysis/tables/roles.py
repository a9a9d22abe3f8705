"""What a column's heading says that it holds. Every list of such names is here."""

import re
from typing import Literal

import pandas as pd

from .columns import find_column, require_column

Role = Literal[
    "plot", "block", "replicate", "site", "row", "column", "treatment", "factor", "date", "trait",
    "sample", "result",
]  # fmt: skip

# In order of preference. Case, spaces, hyphens and underscores do not count.
HEADINGS: dict[Role, str] = {
    "plot": "plot plot_id plot_name plot_number plot_no",
    "block": "block block_number block_no blk incomplete_block iblock sub_block",
    "replicate": "rep replicate replication rep_number rep_no",
    "site": "site location loc environment env trial location_name",
    "row": "row row_number range tier",
    "column": "column col col_number column_number pass",
    "treatment": "treatment",
    "factor": "factor trt variety cultivar genotype gen germplasm germplasm_name accession entry "
    "line name hybrid fungicide product dose rate nitrogen fertiliser fertilizer irrigation "
    "moisture tillage density timing inoculum inoculation inoculated isolate rootstock",
    "date": "date day dap das dai dpi week month year season time timestamp flight assessment",
    "trait": "trait variable parameter measure measurement",
    "sample": "sample subsample plant leaf shoot stem tiller vine tree head ear spike fruit "
    "cluster bunch tuber quadrat scan",
    "result": "plants diseased unrated unseen stand gaps lost pixels unfamiliar total",
}


def column_for(table: pd.DataFrame, role: Role, asked: str = "") -> str | None:
    """The column that the role's parameter names, or else the one with a usual heading, if any."""
    if asked:
        parameter = "REP" if role == "replicate" else role.upper()
        return require_column(table, asked, f"{parameter}_FIELD")
    return find_column(table, *HEADINGS[role].split())


def words_of(heading: str) -> list[str]:
    """The words of plantHeight_cm are plant, height and cm."""
    return re.findall(r"[^\W\d_]+|%", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", heading).lower())


def is_called(heading: str, role: Role) -> bool:
    """Whether the heading is one of the role's, with or without an id or a number after it."""
    words = [word for word in words_of(heading) if word not in ("id", "no", "nr", "number", "num")]
    return "_".join(words) in HEADINGS[role].split()
