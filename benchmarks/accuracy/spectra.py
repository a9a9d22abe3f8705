"""Leaf spectra: two published data sets, and band selection on simulated leaves."""

import banana
import numpy as np
import pandas as pd
import vineyard
from accuracy.classifiers import mean_and_error
from accuracy.real_detection import pick
from toolbox import DATA, run

import phytoscope


def bananas(folder):
    """The study's validation leaves; and all 136 leaves in five folds, with each id kept whole."""
    model = folder / "model.zip"
    classified = folder / "classified.csv"
    for method, (kind, options) in banana.STUDY.items():
        training, validation, everything = banana.write_tables(folder, kind)
        options = options | {"method": method, "output": model}
        grouped = phytoscope.train_classifier(input=everything, group_field="id", **options)
        leaks = phytoscope.train_classifier(input=training, test=validation, **options)["LEAKS"]
        phytoscope.classify_plants(input=validation, model=model, output=classified)
        wrong = pd.read_csv(classified).query("health != health_pred").index + 1
        figures = {"right of 32": 32 - len(wrong), "wrong rows": wrong.tolist(), "leaks": leaks}
        yield method, figures | pick(grouped, "ACCURACY BALANCED_ACCURACY")


def myrtle(folder):
    given = {"input": DATA / "myrtle-rust/data.wo.out.binned.cut.csv", "label_field": "Type"}
    given["output"] = folder / "model.zip"
    yield "auto", pick(run("trainclassifier", **given), "ACCURACY METHOD")
    yield "at most 12 bands", run("selectbands", most_bands=12, **given)


def bands(folder):
    """Simulated leaves, 60 x 516, with nothing to find and with two planted bands."""
    for planted in ((), (705, 1200)):
        results = []
        for seed in range(100, 110):
            vineyard.table(seed, planted=planted).to_csv(folder / "leaves.csv", index=False)
            results.append(
                phytoscope.select_bands(input=folder / "leaves.csv", output=folder / "m.zip")
            )
        chosen = [np.array(result["BANDS"].split(","), float) for result in results]
        found = sum(np.abs(some - centre).min() < 6 for some in chosen for centre in planted)
        figures = {"found": found, "bands": np.mean(list(map(len, chosen)))}
        yield f"planted {planted}", mean_and_error([r["ACCURACY"] for r in results]) | figures


CHECKS = [bananas, myrtle, bands]
