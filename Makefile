PYTHON ?= python3
BIN := .venv/bin
DEMO := results/demo

.PHONY: demo test format

# results/demo is a link to the latest demo run, so that the README can name it.
demo: .venv/installed
	@mkdir -p results
	$(BIN)/python recipes/pnet/train.py hparams/pnet_demo.yaml > $(DEMO).txt
	@ln -sfn "$$(sed -n 's|^Results: results/||p' $(DEMO).txt)" $(DEMO)
	@name=$$(ls $(DEMO)/predictions/test/DM | head -n 1); \
	audio=$$(ls -t cache/synthetic/*/data/DM/$${name%.csv}.wav | head -n 1); \
	printf '\npmsing detect %s --model $(DEMO)/model\n' "$$audio"; \
	$(BIN)/pmsing detect "$$audio" --model $(DEMO)/model
	@echo; cat $(DEMO).txt
	@echo "Picture: $(DEMO)/test_examples.png (detected against true segments)"

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "singlab needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/installed
