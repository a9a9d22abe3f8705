"""Which spellings in a column of treatments are one treatment."""

import pandas as pd

from ..errors import listed
from ..provenance import state
from .columns import tidy_names


def treatment_names(names: pd.Series, blocks: pd.Series | None = None) -> pd.Series:
    """One spelling for each treatment, such as Copper for 'copper '; missing ones stay missing.

    Spellings stay apart, as RR, Rr and rr must, if they share blocks or each has a treatment's
    usual number of rows.
    """
    folded = tidy_names(names)
    spelled = names.astype(str).str.strip().where(folded.notna())
    counts = spelled.groupby(folded).value_counts()
    spellings = counts.groupby(level=0).size()
    usual = counts.loc[spellings.index[spellings == 1]].median()
    apart = []
    for name in spellings.index[spellings > 1]:
        own = counts.loc[name]
        # Without a usual number to go by, only blocks can show that spellings are one.
        is_replicated = own.min() >= 0.75 * usual if pd.notna(usual) else blocks is None
        in_a_block = (
            spelled[folded == name].groupby(blocks).nunique() if blocks is not None else None
        )
        shares_blocks = in_a_block is not None and (in_a_block > 1).mean() > 0.5
        if shares_blocks or (is_replicated and 2 * own.min() >= own.max()):
            apart.append(name)
            state(f"{listed(sorted(own.index))} are different treatments.")
        else:
            state(f"{listed(sorted(own.index))} are one treatment.")
    return folded.mask(folded.isin(apart), spelled)
