# Every target does its own set-up: it needs only Python 3.11 or later, and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m uv pip install -q -p $(VENV)
# Else each process that a test starts compiles all its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench pins

demo: $(VENV)/base
	$(BIN)/exitgate demo $(TICKETS)

test: lint
	$(BIN)/pytest -q -n 2 $(ARGS)

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One alone: make bench ONLY=agentdojo
bench: $(VENV)/dev
	@$(BIN)/python -m benchmarks $(ONLY) $(if $(DATA),--data=$(DATA))

pins: $(VENV)/uv
	$(BIN)/python -m uv pip compile -q pyproject.toml --all-extras --group dev --universal \
		--python-version 3.11 --no-header --no-annotate -o requirements/dev.txt

$(VENV)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q --disable-pip-version-check uv==0.14.0
	touch $@

$(VENV)/base: $(VENV)/uv pyproject.toml requirements/dev.txt
	$(INSTALL) -c requirements/dev.txt -e .
	touch $@

$(VENV)/dev: $(VENV)/uv pyproject.toml requirements/dev.txt
	$(INSTALL) -r requirements/dev.txt -e .
	touch $@
