# Each target sets up the virtual environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
unexport PYTHONDONTWRITEBYTECODE
# The scripts have no annotations and no test runs them, so mypy checks that the names and arguments they use exist.
SCRIPTS := benchmarks docs/agreement.py
TYPE_ERRORS := arg-type call-overload func-returns-value index misc operator type-var union-attr var-annotated

.PHONY: demo test lint lowest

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

# The README's examples and the help, with the oldest version of each library that pyproject.toml allows.
LOWEST ?= .venv-lowest
lowest: .venv/package
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[excel,parquet,stats,arff,dask]"
	$(BIN)/uv pip install --quiet --python $(LOWEST) pytest hypothesis
	$(LOWEST)/bin/unswayed --help > /dev/null
	$(LOWEST)/bin/unswayed plan --help > /dev/null
	$(LOWEST)/bin/pytest -q tests/test_docs.py -k README

.venv/package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/tools: .venv/package
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	touch $@
