# Every target sets up what it needs, in $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TORCH := torch==2.13.0
PINS ?= transformers==5.27.1
FLOORS := $(shell sed -n 's/^    \([a-z_-]*\)>=\([0-9.]*\).*/\1==\2.*/p' setup.cfg | sort -u)
PYTEST_FLAGS ?= -n 2

.PHONY: install demo test test-oldest test-install encoder rebuild

install: $(VENV)/installed

# pip would compile on one core. Some libraries hold files for newer Pythons, which fail to compile and are never imported.
$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile $(TORCH)
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]" $(PINS)
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x /tests/ $(VENV)/lib || true
	touch $@

demo: install
	$(BIN)/unter demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest $(PYTEST_FLAGS)

# The same tests, with every library at the floor that setup.cfg gives it.
test-oldest:
	$(MAKE) install VENV=.venv-oldest PINS="$(FLOORS)"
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

# Training the shipped encoders from the data in DATA. Both targets write a delta to runs/NAME.safetensors.
NAME := unter-small
DATA := ../shared/data
TYPES := dbpedia_db100k dbpedia_joie freebase_figer wikidata_codex

runs/corpus/corpus.json: | install
	test -d runs/labelled || $(BIN)/python scripts/prepare_records.py $(DATA) runs/labelled
	$(BIN)/unter corpus --documents $(DATA)/wikipedia/articles --entities $(DATA)/wikipedia/entities.jsonl.gz \
		--facts $(DATA)/wikipedia/facts.tsv.gz --relations $(DATA)/wikipedia/relations.tsv \
		--types $(patsubst %,$(DATA)/wikipedia_types/%.tsv.gz,$(TYPES)) \
		--exclude_facts $(addprefix $(DATA)/wiki80/,dev.txt train_0.1.txt train_0.01.txt) \
		--labelled runs/labelled/*.jsonl --output_dir runs/corpus

# One run of the recipe. FLAGS='--model_name_or_path unter-base --seed 45' goes on from the shipped encoder.
encoder: runs/corpus/corpus.json
	$(BIN)/unter pretrain --corpus runs/corpus --recipe $(NAME) $(FLAGS) --output_dir runs/$(NAME)
	$(BIN)/python scripts/pack_delta.py runs/$(NAME) runs/$(NAME).safetensors

# All the runs that made a shipped encoder: the recipe, then one for each quoted set of flags. Only a package's own delta
# can be trained further, so they use a copy of the package that holds the latest one. The same command resumes.
LATER_unter-base := '--seed 43 --learning_rate 5e-4 --max_steps 640' \
	'--seed 44 --learning_rate 5e-4 --max_steps 1070 --fact_share 0.5 --mlm_weight 0.2 --page_weight 0.1 --fact_weight 0.1'
LATER_unter-small := '--seed 43 --learning_rate 1e-3 --max_steps 2000 --fact_share 0.5 --mlm_weight 0.05 --page_weight 0.1 --fact_weight 0.1'
PACKAGE := runs/$(NAME)-package

rebuild: runs/corpus/corpus.json
	mkdir -p $(PACKAGE) && cp -r modeling_unter $(PACKAGE)
	set -e; export PYTHONPATH=$(PACKAGE); count=0; start=; \
	for flags in '' $(LATER_$(NAME)); do \
		count=$$((count + 1)); run=runs/$(NAME)-$$count; \
		if [ ! -f $$run.safetensors ]; then \
			$(BIN)/unter pretrain --corpus runs/corpus --recipe $(NAME) $$start $$flags $(FLAGS) --output_dir $$run; \
			$(BIN)/python scripts/pack_delta.py $$run $$run.safetensors; \
		fi; \
		cp $$run.safetensors $(PACKAGE)/modeling_unter/encoders/$(NAME).safetensors; \
		start='--model_name_or_path $(NAME)'; \
	done; \
	test -e runs/$(NAME).safetensors || cp $$run.safetensors runs/$(NAME).safetensors; \
	cmp -s $$run.safetensors runs/$(NAME).safetensors || \
		echo "runs/$(NAME).safetensors holds another delta, and is kept. The rebuilt one is $$run.safetensors." >&2
