PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
CONDA := micromamba create --yes --quiet --channel conda-forge --prefix
# `make tools` puts real editors and language servers here. Without them, their tests are skipped.
export PATH := $(PATH):$(CURDIR)/.tools/editors/bin:$(CURDIR)/.tools/vscode/bin:$(CURDIR)/.tools/node/node_modules/.bin:$(CURDIR)/.tools/vite/node_modules/.bin

.PHONY: demo test test-wheels test-wine lint lint-vscode bench docs wheel vsix tools

demo: $(VENV)/runtime
	$(BIN)/galley demo

test: $(VENV)/dev
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile -m 'not opt_in and not editors'
	$(BIN)/pytest -q --exitfirst -m 'editors and not opt_in' tests/editors

test-wheels: $(VENV)/dev
	$(BIN)/pytest -q -m opt_in --timeout 900 tests/installing

test-wine: $(VENV)/dev
	tests/wine/run

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	for platform in linux darwin win32; do $(BIN)/mypy --platform $$platform || exit 1; done

lint-vscode: client_vscode/node_modules
	npm run --prefix client_vscode lint

bench: $(VENV)/dev
	$(BIN)/python -m tests.bench $(ARGS)

docs: $(VENV)/dev
	$(BIN)/python -m tests.docs.reference

wheel: | $(VENV)/pyvenv.cfg
	rm -rf dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

vsix: wheel client_vscode/node_modules
	npm run --prefix client_vscode package

tools: .tools/editors .tools/vscode .tools/node .tools/vite

.tools/editors:
	$(CONDA) $(CURDIR)/$@ nvim=0.12 helix=25.07 emacs=30 tmux python pip
	$@/bin/python -m pip install --quiet --disable-pip-version-check --root-user-action ignore rassumfrassum

# It brings a Node of its own, so it stays apart. Two installs at once would contend for micromamba's cache.
.tools/vscode: | .tools/editors
	$(CONDA) $(CURDIR)/$@ code-server=4.114

.tools/node:
	npm install --silent --prefix $@ --no-package-lock pnpm@12 typescript@6 typescript-language-server@5 pyright@1.1 jest@30 vitest@4

# A test copies this folder into its project, so it holds nothing else.
.tools/vite:
	npm install --silent --prefix $@ --no-package-lock vite@7

client_vscode/node_modules: client_vscode/package-lock.json
	npm ci --silent --prefix client_vscode
	touch $@

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/runtime: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/dev: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ $(VENV)/runtime
