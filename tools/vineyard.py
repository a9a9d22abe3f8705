"""Simulated leaf spectra, and the files that two handheld spectrometers would make of them."""

import numpy as np
import pandas as pd

COEFFICIENTS = [312.5, 2.68, -1.1e-3, -7.9e-6, 9e-9, 5e-12]
VISIBLE = np.polynomial.polynomial.polyval(np.arange(1, 289), COEFFICIENTS)
INFRARED = np.linspace(901, 1701, 228)


def bump(places, centre, width):
    return np.exp(-0.5 * ((places - centre) / width) ** 2)


def leaf(places, yellowing=0.0):
    rise = 0.43 / (1 + np.exp((715 - places) / 12))
    return 0.05 + rise + (0.07 + yellowing) * bump(places, 555, 30) - 0.3 * bump(places, 1450, 60)


def table(seed, rows=60, planted=(), places=None):
    """Leaves with smooth and with fine noise. The diseased differ only at the `planted` places."""
    random = np.random.default_rng(seed)
    places = np.hstack([VISIBLE, INFRARED]).round(2) if places is None else places
    smooth = np.array([bump(places, centre, 120) for centre in range(300, 1800, 150)])
    spectra = leaf(places) + 0.01 * random.normal(size=(rows, len(smooth))) @ smooth
    spectra += random.normal(0, 0.003, spectra.shape)
    ill = np.arange(rows) % 2 == 1
    for number, centre in enumerate(planted):  # each place marks its own share of the diseased
        spectra[ill & (np.arange(rows) // 2 % len(planted) == number)] += 0.06 * bump(
            places, centre, 4
        )
    frame = pd.DataFrame(spectra, columns=[f"{place:g}" for place in places])
    return frame.assign(health=np.where(ill, "ill", "healthy"))


def write_readings(folder, vines=16, dates=("14.07.2026", "02.08.2026")):
    """Odd vines yellow by the second date. Returns each (date, vine)'s true reflectance."""
    random, truth = np.random.default_rng(0), {}
    for day, date in enumerate(dates):
        (here := folder / date).mkdir(parents=True)
        lamp, dark = (700 + 100 * day) * bump(VISIBLE, 600, 300), 120
        np.savetxt(here / "white.csv", [dark + 0.95 * lamp], "%.3f", ",")
        np.savetxt(here / "dark.csv", [np.full(288, dark)], "%.3f", ",")
        for vine in range(1, vines + 1):
            places = np.hstack([VISIBLE, INFRARED])
            leaves = leaf(places, 0.05 * day * (vine % 2)) * random.normal(1, 0.03, (2, 1))
            leaves += random.normal(0, 0.002, leaves.shape)
            truth[day, vine] = leaves.mean(axis=0)
            for number, spectrum in enumerate(leaves, 1):
                for scan in range(number):  # the second leaf is scanned twice, yet counts once
                    name = f"V{vine:02}_{number}_{scan}"
                    counts = [dark + lamp * spectrum[:288]] * 2
                    np.savetxt(here / f"{name}.csv", counts, "%.3f", ",")
                    lines = [
                        f"{w:.4f},{-np.log10(r / 0.95):.6f}"
                        for w, r in zip(INFRARED, spectrum[288:], strict=True)
                    ]
                    header = ["Scan Config Name:,Column 1", "Wavelength (nm),Absorbance (AU)"]
                    (here / f"{name}nir.csv").write_text("\n".join(header + lines))
    rows = (
        f"v{vine:02};{'Diseased' if vine % 2 else 'healthy '};{4 + vine * 1e-5:.6f};44,8".replace(
            ".", ","
        )
        for vine in range(1, vines + 1)
    )
    (folder / "vines.csv").write_text("Vine;Health;Longitude;Latitude\n" + "\n".join(rows))
    return truth
