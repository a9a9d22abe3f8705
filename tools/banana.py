"""The banana study's headerless files as tables that Phytoscope reads."""

import numpy as np
import pandas as pd
from toolbox import DATA

from phytoscope.analysis.spectra.columns import MOMENTS

BANDS = [f"{place:.2f}" for place in np.linspace(386, 1019, 520)]
FILES = {
    "spectra": (("datos032019.csv", "datos_add_03_2019.csv"), BANDS),
    "moments": (
        ("datanplsb.csv", "datanpls_add.csv"),
        [f"{band}_{moment}" for band in BANDS for moment in MOMENTS],
    ),
}
# Each row of the study's table: the kind of rows, and Train classifier's parameters.
STUDY = {
    "plsplr": ("spectra", {"settings": "components=2,lambda=0.1"}),
    "npls": ("moments", {"settings": "components=7"}),
    "linear-svm": ("spectra", {"settings": "c=1", "preprocessing": "snv"}),
    "polynomial-svm": ("spectra", {"settings": "c=91,degree=2", "preprocessing": "snv"}),
    "mlp-22": ("spectra", {"preprocessing": "snv"}),
    "mlp-64-8": ("spectra", {"preprocessing": "snv"}),
}


def write_tables(folder, kind):
    """The paths of the training leaves, the validation leaves, and both together."""
    names, columns = FILES[kind]
    tables = []
    for name in names:
        raw = pd.read_csv(DATA / "banana-sigatoka" / name, header=None, encoding="latin-1")
        facts = pd.DataFrame({"id": raw[0], "health": np.where(raw[2], "infected", "healthy")})
        tables.append(facts.join(raw.iloc[:, -len(columns) :].set_axis(columns, axis=1)))
    paths = [folder / f"{kind}-{part}.csv" for part in ("training", "validation", "all")]
    for table, path in zip([*tables, pd.concat(tables)], paths, strict=True):
        table.to_csv(path, index=False)
    return paths
