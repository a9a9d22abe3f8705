# Each target builds the environment of environment.yml first, if it is not in the user's cache.
RUN := python3 tools/environment.py

.PHONY: demo test lint bench accuracy zip generated compatibility screenshots pins

demo: ## Train on a simulated trial and map it, into demo/
	$(RUN) python tools/demo.py demo

test:
	$(RUN) --pinned pytest $(TESTS)

lint:
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) env -C .dev mypy --config-file ../pyproject.toml $(addprefix -p phytoscope.,analysis models processing_algorithms plugin)
	$(RUN) lint-imports --no-cache
	$(RUN) bandit --quiet --recursive __init__.py analysis models processing_algorithms plugin

bench: ## Time Phytoscope beside its peers
	$(RUN) env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python -m speed $(CHECKS)

accuracy: ## Measure the figures of docs/accuracy.md
	$(RUN) python -m accuracy $(CHECKS)

zip: ## Package the plugin, into dist/
	$(RUN) python tools/make_zip.py dist

generated: ## Write the declarations, the workflows and the reference page again
	$(RUN) python tools/make_declarations.py
	$(RUN) env QT_HASH_SEED=0 python tools/make_workflows.py
	$(RUN) python tools/make_reference.py

compatibility: ## Install on bare QGIS 3.34 and 3.40, with pip and under wine, and run the main job on each
	python3 tools/compatibility.py $(CHECKS)

screenshots: ## Follow the tutorial in the QGIS desktop, into docs/pictures/
	$(RUN) python tools/desktop.py

PINS ?= --upgrade
pins: ## Bring the installer's versions up to date, if every supported system has wheels for them
	$(RUN) python tools/make_pins.py $(PINS)
