PYTHON ?= python3
BIN := .venv/bin

.PHONY: homework submission test lint

homework: .venv/.run
	$(BIN)/python housing.py $(FILES)

submission: .venv/.run
	$(BIN)/python submission.py $(FILES)

test: .venv/.dev
	$(BIN)/python -m pytest -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/.run: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	touch $@

.venv/.dev: .venv/.run
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e ".[dev]"
	touch $@
