# Every target sets up what it needs, in $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TORCH := torch==2.13.0
OLDEST_TRANSFORMERS := transformers==5.17.0
PYTEST_FLAGS ?= -n 2

.PHONY: install demo test test-oldest test-install

install: $(VENV)/installed

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --editable ".[dev]" $(PINS)
	touch $@

demo: install
	$(BIN)/unter demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest $(PYTEST_FLAGS)

# `test` gets the newest Transformers that setup.cfg allows; this runs the same tests on the oldest.
test-oldest:
	$(MAKE) install VENV=.venv-oldest PINS=$(OLDEST_TRANSFORMERS)
	.venv-oldest/bin/pytest $(PYTEST_FLAGS)

# The last commit, as a wheel and through pip's git support, each in a new environment outside the checkout.
test-install: install
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	git clone --quiet . "$$scratch/source"; \
	$(BIN)/python -m build --outdir "$$scratch/dist" "$$scratch/source" > /dev/null; \
	for package in "$$scratch"/dist/*.whl "git+file://$$scratch/source"; do \
		$(PYTHON) -m venv --clear "$$scratch/env"; \
		"$$scratch/env/bin/pip" install --quiet $(TORCH); \
		"$$scratch/env/bin/pip" install --quiet "$$package"; \
		(cd "$$scratch" && env/bin/unter demo); \
	done
