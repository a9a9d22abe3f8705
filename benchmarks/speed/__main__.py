"""make bench: the tables of docs/speed.md. CHECKS="detection statistics" runs only those."""

import os
import sys
import tempfile
from pathlib import Path

from speed.bands import bands
from speed.cubes import cubes
from speed.everything import everything
from speed.mosaics import detection, farm, indices, statistics
from speed.timing import HEADER
from speed.training import training

CHECKS = [detection, statistics, indices, cubes, bands, training, farm, everything]

if __name__ == "__main__":  # Dask's workers import this file too
    if not set(sys.argv[1:]) <= {check.__name__ for check in CHECKS}:
        sys.exit(f"Set CHECKS to some of: {' '.join(check.__name__ for check in CHECKS)}")
    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        for check in CHECKS:
            if check.__name__ in (sys.argv[1:] or [check.__name__]):
                check(Path(folder))
    sys.stdout.flush()
    os._exit(0)  # PyQGIS can crash while it is torn down
