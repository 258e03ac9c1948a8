PYTHON ?= python3
BIN := .venv/bin
ARGS ?=

.PHONY: run install test test-servers test-model test-package lint bench accuracy snapshots screenshot

run: install
	@$(BIN)/meadow $(or $(ARGS),sample:tea)

install: .venv/installed .venv/tried-local

# Many tests start the command afresh, and each would otherwise compile the source again.
test: .venv/installed-dev
	@$(BIN)/python -m compileall -q meadow_tui agents data bench/meadow_bench
	$(BIN)/pytest -n auto $(ARGS)

test-servers: .venv/installed-dev
	$(BIN)/python -m scripts.servers $(BIN)/pytest -n 2 -m server $(ARGS)

test-model: .venv/installed-dev
	$(BIN)/pip install --quiet -c constraints.txt -e '.[local]' gguf
	$(BIN)/pytest -m real_model $(ARGS)

test-package: .venv/installed-dev
	$(BIN)/pytest -m package $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m bench.speed $(ARGS)

accuracy: .venv/installed-dev
	$(BIN)/pip install --quiet -c constraints.txt -e '.[local]'
	$(BIN)/python -m bench.accuracy $(ARGS)

snapshots: .venv/installed-dev
	$(BIN)/pytest tests/tui/app --snapshot-update

screenshot: .venv/installed-dev
	$(BIN)/python -m scripts.screenshot

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Meadow needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv. The first time takes a minute or two."
	$(BIN)/pip install --quiet -c constraints.txt -e .
	@$(BIN)/python -m compileall -q meadow_tui agents data bench/meadow_bench
	@touch $@

# Only as a wheel: building llama.cpp takes a compiler and a long time.
.venv/tried-local: .venv/installed
	@$(BIN)/pip install --quiet -c constraints.txt --only-binary xllamacpp -e '.[local]' 2>/dev/null \
		|| echo "The embedded model could not be installed on this machine. All else works."
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	@touch .venv/installed $@
