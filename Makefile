PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: demo test stress lint docs bench

demo: .venv/base.installed
	$(BIN)/rlnotes demo

test: .venv/dev.installed
	$(BIN)/pytest

# Many more examples, and with every index in compiled code checked.
stress: .venv/dev.installed
	$(BIN)/pytest -m stress tests/test_stress.py
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/checked FUZZ_EXAMPLES=1000 $(BIN)/pytest --dist=load tests/test_fuzz.py

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: .venv/docs.installed
	$(BIN)/mkdocs build

# `make bench CASES="cliff waiting"` runs the cases whose names hold one of these words.
bench: .venv/bench.installed .venv/rejax/installed
	$(BIN)/python -m benchmarks $(CASES)

# rejax needs an older gymnax, and so an environment of its own.
.venv/rejax/installed:
	$(PYTHON) -m venv .venv/rejax
	.venv/rejax/bin/pip install --quiet rejax gymnax==0.0.9
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	touch $@
