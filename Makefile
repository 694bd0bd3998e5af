PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
# `make tools` puts real editors and language servers here. Without them, their tests are skipped.
export PATH := $(PATH):$(CURDIR)/.tools/editors/bin:$(CURDIR)/.tools/vscode/bin:$(CURDIR)/.tools/node/node_modules/.bin

.PHONY: demo test lint bench docs wheel vsix tools

demo: $(VENV)/runtime
	$(BIN)/galley demo

test: $(VENV)/dev
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	for platform in linux darwin win32; do $(BIN)/mypy --platform $$platform || exit 1; done

bench: $(VENV)/dev
	$(BIN)/python -m tests.bench $(ARGS)

docs: $(VENV)/dev
	$(BIN)/python -m tests.docs.reference

wheel: $(VENV)/runtime
	rm -rf dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

vsix: wheel
	cd client_vscode && npm install --no-audit --no-fund && npm run package

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/runtime: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/dev: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ $(VENV)/runtime
