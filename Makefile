# Needs only Python 3.15 or newer. Everything is installed into .venv, at the locked versions.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock

.PHONY: demo test coverage lint lock peers

demo: .venv/.product
	$(BIN)/reedbed demo --force

test: .venv/.development
	$(BIN)/pytest --numprocesses auto --dist loadfile

# The quick tests run without compilation, so that the kernels' lines are counted too.
coverage: .venv/.development
	$(BIN)/coverage erase
	NUMBA_DISABLE_JIT=1 $(BIN)/coverage run -m pytest --numprocesses auto --dist loadfile -m "not compiled"
	$(BIN)/coverage run -m pytest --numprocesses auto --dist loadfile -m compiled
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# What `python -m benchmarks` measures against.
peers: .venv/.development
	$(INSTALL) --group peers

lock:
	uv pip compile --quiet --universal --python-version 3.15 --no-header --no-annotate \
		--all-extras --group dev --group peers pyproject.toml --output-file requirements.lock

.venv/.product: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.development: .venv/.product
	$(INSTALL) "pip>=25.1"
	$(INSTALL) --editable ".[lstm,cluster,netcdf,sparkplug]" --group dev
	touch $@
