PYTHON ?= python3
BIN := .venv/bin

# $(call train,RECIPE,YAML,NAME): trains, keeps the summary in results/NAME.txt, and links results/NAME to the run.
define train
	@mkdir -p results
	$(BIN)/python recipes/$(1)/train.py hparams/$(2).yaml > results/$(3).txt
	@ln -sfn "$$(sed -n 's|^Results: results/||p' results/$(3).txt)" results/$(3)
	@echo
endef

.PHONY: demo demo-quality test gpu-check format picture

demo: .venv/installed
	$(call train,pnet,pnet_demo,demo)
	$(BIN)/pmsing detect $$(ls -t cache/synthetic/*/data/DM/DM_song01_04.wav | head -n 1) --model results/demo/model \
		--report results/demo.html --reference results/demo/references/test/DM/DM_song01_04.csv
	@echo; cat results/demo.txt
	@echo "Picture: results/demo/test_examples.png (detected against true segments)"
	@echo "Page:    results/demo.html (one test utterance, to listen to)"

demo-quality: .venv/installed
	$(call train,tgcritic,tgcritic_quick,demo-quality)
	$(BIN)/tgcritic score $$(ls -t cache/synthetic_quality/*/data/audio/singer000[0-2]_1.wav | head -n 3) \
		--model results/demo-quality/model
	@echo; cat results/demo-quality.txt

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2

gpu-check: .venv/installed-dev
	$(BIN)/python benchmarks/gpu_check.py $(ARGS)

picture: .venv/installed
	$(BIN)/pmsing example results/example.wav --picture docs/example.png --overwrite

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
