# Each target sets up the virtual environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
unexport PYTHONDONTWRITEBYTECODE
# The scripts have no annotations and no test runs them, so mypy checks that the names and arguments they use exist.
SCRIPTS := benchmarks docs/agreement.py
TYPE_ERRORS := arg-type call-overload func-returns-value index misc operator type-var union-attr var-annotated

.PHONY: demo test lint

demo: .venv/package
	$(BIN)/unswayed demo

test: .venv/tools
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -rfEs -n 2 --dist loadfile

lint: .venv/tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --allow-untyped-defs --check-untyped-defs $(addprefix --disable-error-code=,$(TYPE_ERRORS)) $(SCRIPTS)
	$(BIN)/lint-imports

.venv/package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/tools: .venv/package
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	touch $@
