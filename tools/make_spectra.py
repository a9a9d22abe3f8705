"""Write resources/simulated_spectra.json: PROSAIL reflectance for the simulated field.

The table saves users from installing PROSAIL. A test holds it equal to this script's result.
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


def canopy(
    leaf_area: float, damage: float, chlorophyll: float, wetness: float = 0.5
) -> list[float]:
    """Damage takes chlorophyll and water out of the leaves and turns them brown."""
    spectrum = prosail.run_prosail(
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
    return in_bands(spectrum)


def table() -> dict[str, object]:
    return {
        "about": "PROSAIL reflectance by chlorophyll, damage, leaf area (0 to 5) and band",
        "wavelengths": [centre for centre, _ in BANDS],
        "dry_soil": canopy(0, 0, 40, 0.1),
        "wet_soil": canopy(0, 0, 40, 0.75),
        "canopy": [[[canopy(a, d, c) for a in LEAF_AREAS] for d in DAMAGE] for c in CHLOROPHYLL],
    }


if __name__ == "__main__":
    path = Path(__file__).parents[1] / "resources/simulated_spectra.json"
    path.write_text(json.dumps(table(), separators=(",", ":")) + "\n")
