"""Write the PROSAIL reflectance of the simulated field and palms, in resources/.

The tables save users from installing PROSAIL. A test holds them equal to this script's result.
"""

import json
from pathlib import Path

import numpy as np
import prosail

# MicaSense RedEdge: centre and width in nanometres.
BANDS = [(475, 20), (560, 20), (668, 10), (717, 10), (840, 40)]
LEAF_AREAS = np.linspace(0, 5, 11)
DAMAGE = np.linspace(0, 1, 6)
CHLOROPHYLL = [30, 55]


def in_bands(spectrum: np.ndarray) -> list[float]:
    means = (spectrum[c - w // 2 - 400 : c + w // 2 - 399].mean() for c, w in BANDS)
    return [round(float(mean), 5) for mean in means]


def canopy(*state: float) -> list[float]:
    return in_bands(spectrum_of(*state))


def spectrum_of(
    leaf_area: float, damage: float, chlorophyll: float, wetness: float = 0.5
) -> np.ndarray:
    """Damage takes chlorophyll and water out of the leaves and turns them brown."""
    return prosail.run_prosail(
        n=1.5 + 0.4 * damage,
        cab=chlorophyll * (1 - 0.85 * damage),
        car=9 - 4 * damage,
        cbrown=1.6 * damage,
        cw=0.018 * (1 - 0.7 * damage),
        cm=0.005 + 0.012 * damage,
        lai=leaf_area,
        lidfa=48,
        hspot=0.05,
        tts=35,
        tto=0,
        psi=0,
        rsoil=0.7,
        psoil=1 - wetness,
    )


def table() -> dict[str, object]:
    return {
        "about": "PROSAIL reflectance by chlorophyll, damage, leaf area (0 to 5) and band",
        "wavelengths": [centre for centre, _ in BANDS],
        "dry_soil": canopy(0, 0, 40, 0.1),
        "wet_soil": canopy(0, 0, 40, 0.75),
        "canopy": [[[canopy(a, d, c) for a in LEAF_AREAS] for d in DAMAGE] for c in CHLOROPHYLL],
    }


def palms() -> dict[str, object]:
    wavelengths = np.linspace(510, 900, 392).round(2)
    states = [
        (4, 0, 62),
        (3.2, 0.02, 54),
        (3.6, 0.07, 50),
        (3, 0.12, 46),
        (2.8, 0.22, 42),
        (2.2, 0.35, 36),
        (0, 0, 40, 0.1),
        (0.25, 0.3, 35, 0.5),
    ]
    return {
        "about": "PROSAIL reflectance of two materials for each of the classes H, A, B and G",
        "wavelengths": wavelengths.tolist(),
        "materials": [
            np.interp(wavelengths, np.arange(400, 2501), spectrum_of(*state)).round(5).tolist()
            for state in states
        ],
    }


if __name__ == "__main__":
    for name, content in (("spectra", table()), ("palms", palms())):
        path = Path(__file__).parents[1] / f"resources/simulated_{name}.json"
        path.write_text(json.dumps(content, separators=(",", ":")) + "\n")
