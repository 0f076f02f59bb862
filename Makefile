PYTHON ?= python3
BIN := .venv/bin
DEMO := results/demo

.PHONY: demo test format

demo: .venv/installed
	$(BIN)/python recipes/pnet/train.py hparams/pnet_demo.yaml --output_folder=$(DEMO)
	@echo
	$(BIN)/pmsing detect $(DEMO)/example.wav --model $(DEMO)/model
	@echo
	@echo "Detected against true segments: $(DEMO)/test_examples.png"
	@echo "Try your own recording:         $(BIN)/pmsing detect song.m4a --model $(DEMO)/model"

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
