# Everything that make demo, test, bench and zip need. conda and micromamba can use this file as it is.
name: phytoscope
channels:
  - conda-forge
dependencies:
  - python 3.11.*
  - qgis 3.44.*
  - libopenblas # qgis_process does not load without it
  - sqlite >=3.45 # an older one overwrites libsqlite and breaks GDAL
  - numpy
  - scipy
  - rasterio
  - geopandas
  - pyogrio
  - shapely >=2.1
  - scikit-learn
  - lightgbm
  - py-xgboost-cpu
  - scikit-image
  - statsmodels
  - openpyxl
  - numba
  - opencv
  - pytorch * cpu*
  - torchvision * cpu*
  - safetensors
  - huggingface_hub
  - timm
  - matplotlib-base
  - jinja2
  - defusedxml
  # Tests, checks and the benchmarks' peers
  - pytest
  - hypothesis
  - pycocotools
  - psutil
  - pip
  - pip:
      - prosail
      - spyndex
      - esda
      - spectral
      - bandit
      - exactextract # conda-forge's build removes QGIS 3.44
      - import-linter
      - mypy
      - ruff
