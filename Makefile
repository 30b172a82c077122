PYTHON ?= python3
CORES ?= 4
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run install test test-slow test-slurm lint pythons bench

run: install
	$(BIN)/snakemake --cores $(CORES)

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup

# The examples, other interpreters, torch.compile, the wheel, and costly variants of quick tests.
test-slow: .venv/installed-dev pythons
	$(BIN)/pytest -n 2 --dist loadgroup -m slow

test-slurm: .venv/installed-dev
	$(BIN)/pytest -m slurm

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules examples/module

bench: .venv/installed-dev
	$(BIN)/python benchmarks/accuracy.py

pythons: .pythons/3.9/bin/python .pythons/3.14t/bin/python

.pythons/3.9/bin/python:
	micromamba create --yes --quiet --prefix $(CURDIR)/.pythons/3.9 -c conda-forge python=3.9

.pythons/3.14t/bin/python:
	micromamba create --yes --quiet --prefix $(CURDIR)/.pythons/3.14t -c conda-forge python-freethreading=3.14

# The default torch wheel for Linux brings gigabytes of CUDA, so take PyTorch's CPU build, unless
# pip has been pointed at a mirror or at local wheels.
.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "corewise needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip config list | grep -qE '(index-url|find-links|no-index)=' || \
		$(BIN)/pip install --quiet --no-deps --index-url https://download.pytorch.org/whl/cpu $$(grep '^torch==' requirements.txt)
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q workflow_scripts
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
