# Each target sets up the virtual environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: .venv/package
	$(BIN)/unswayed demo

test: .venv/tools
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -rfEs -n 2 --dist loadfile

lint: .venv/tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/tools: .venv/package
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	touch $@
