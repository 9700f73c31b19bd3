PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
INSTALLED := .venv/installed
BOUNDS ?= .venv-bounds

# Two workers share the cores, so each takes one thread.
PYTEST = OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

.PHONY: install run test quick lint format bounds bounds-install

install: $(INSTALLED)

$(INSTALLED): envs/requirements.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --requirement envs/requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@# pip would compile on one core, and the libraries' own tests too.
	-$(BIN)/python -m compileall -qq -j0 -x '/(tests?|testing/_internal)/' .venv/lib
	touch $@

run: install
	$(BIN)/lesionprobe run --cores $(CORES)

# pytest also dry-runs every preset, and runs the workflow on a small phantom with real weights.
test: lint
	$(BIN)/python -m compileall -q src  # or each job of the workflow may compile it anew
	$(PYTEST)

quick: lint
	$(PYTEST) -m "not slow" --ignore tests/workflow

# The quick tests, with each dependency at the oldest version that pyproject.toml allows.
bounds: BIN := $(BOUNDS)/bin
bounds: bounds-install
	$(PYTEST) -m "not slow"

# uv's own `--resolution lowest-direct` would silently pass over a bound that cannot be installed.
bounds-install:
	test -x $(BOUNDS)/bin/pip || $(PYTHON) -m venv $(BOUNDS)
	$(BOUNDS)/bin/pip install --quiet uv
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > $(BOUNDS)/bounds.txt
	$(BOUNDS)/bin/uv pip install --quiet --python $(BOUNDS) --constraints $(BOUNDS)/bounds.txt --editable ".[dev]"

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

format: install
	$(BIN)/ruff format
	$(BIN)/snakefmt Snakefile rules
