"""Package the plugin as a ZIP that QGIS can install."""

import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FILES = ["__init__.py", "metadata.txt", "LICENSE", "README.md", "CHANGELOG.md", "pyproject.toml"]
FOLDERS = ["analysis", "models", "plugin", "processing_algorithms", "resources", "docs"]


def make_zip(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    nested = [path for name in FOLDERS for path in sorted((ROOT / name).rglob("*"))]
    with zipfile.ZipFile(folder / "phytoscope.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in [ROOT / name for name in FILES] + nested:
            parts = path.relative_to(ROOT).parts
            if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
                archive.write(path, "phytoscope" / path.relative_to(ROOT))
    return folder / "phytoscope.zip"


if __name__ == "__main__":
    print(make_zip(Path(sys.argv[1])))
