PYTHON ?= python3
BIN := .venv/bin

# Every engine is a fresh Python process, which starts several times slower without cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint test-install workstation

run: .venv/.app
	$(BIN)/python app.py $(ARGS)

test: .venv/.dev
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-install: .venv/.dev
	$(BIN)/python -m pytest -m install tests/install

workstation: .venv/.app
	$(BIN)/pip install --editable ".[workstation]"

.venv/.app: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Omnibooth needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable .
	touch $@

.venv/.dev: .venv/.app
	$(BIN)/pip install --editable ".[dev]"
	touch $@
