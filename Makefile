PYTHON ?= python3
CORES ?= 4
BIN := .venv/bin
CONDA_ARCH := $(subst x86_64,64,$(shell uname -m))
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run install test test-slow slow-busy slow-asleep test-slurm lint pythons check-python

run: install
	$(BIN)/snakemake --cores $(CORES)

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup

# The examples, other interpreters, torch.compile, the wheel, and most tests that take over 5 s.
test-slow: .venv/installed-dev pythons
	$(MAKE) --jobs 2 --keep-going --output-sync slow-busy slow-asleep

slow-busy:
	$(BIN)/pytest -n 2 --dist loadgroup -m "slow and not sleeps"

slow-asleep:
	$(BIN)/pytest -m "slow and sleeps"

test-slurm: .venv/installed-dev
	$(BIN)/pytest -m slurm

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/snakefmt --check Snakefile rules examples/module

pythons: .pythons/3.9/bin/python .pythons/3.14t/bin/python .pythons/glibc-2.28
pythons: .pythons/conda-3.11/installed .pythons/conda-3.14/installed

# For corewise itself to be installed into: its dependencies, but for torch's gigabytes.
.pythons/conda-%/installed: requirements.txt
	micromamba create --yes --quiet --prefix $(CURDIR)/$(@D) -c conda-forge python=$* pip
	grep -v '^torch==' requirements.txt > $(@D)/requirements.txt
	$(@D)/bin/python -m pip install --quiet -r $(@D)/requirements.txt
	touch $@

.pythons/glibc-2.28:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ -c conda-forge sysroot_linux-$(CONDA_ARCH)=2.28

.pythons/3.9/bin/python:
	micromamba create --yes --quiet --prefix $(CURDIR)/.pythons/3.9 -c conda-forge python=3.9

.pythons/3.14t/bin/python:
	micromamba create --yes --quiet --prefix $(CURDIR)/.pythons/3.14t -c conda-forge python-freethreading=3.14

# The pins have no wheels for 3.15, and Snakemake's `immutables` has none for 3.14.
check-python:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14) and "corewise needs Python 3.11 to 3.14: make PYTHON=python3.13")'
	@$(PYTHON) -c 'import shutil, sys; sys.exit(sys.version_info >= (3, 14) and not shutil.which("gcc") and "On Python 3.14 the install needs a C compiler: install gcc, or make PYTHON=python3.13")'
	@$(PYTHON) -c 'import sys; sys.path.insert(0, "workflow_scripts"); from corewise import start; start.require_linux()'

# The default torch wheel for Linux brings gigabytes of CUDA, so take PyTorch's CPU build, unless
# pip has been pointed at a mirror or at local wheels.
.venv/installed: requirements.txt pyproject.toml
	@$(MAKE) --silent check-python
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip config list | grep -E '(index-url|find-links|no-index)=' >/dev/null || \
		$(BIN)/pip install --quiet --no-deps --index-url https://download.pytorch.org/whl/cpu $$(grep '^torch==' requirements.txt)
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q workflow_scripts
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
