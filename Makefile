# Every target does its own set-up: it needs only make and Python 3. uv finds or fetches the Python
# that .python-version names.
VENV ?= .venv
BIN := $(VENV)/bin
UV := .venv-uv/bin/uv
INSTALL := $(UV) pip install -q -p $(VENV)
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

pins: $(UV)
	$(UV) pip compile -q pyproject.toml --all-extras --group dev --universal --upgrade \
		--python-version $$(cat .python-version) --no-header --no-annotate -o requirements/dev.txt

$(UV):
	python3 -m venv .venv-uv
	.venv-uv/bin/python -m pip install -q --disable-pip-version-check uv==0.14.1

$(VENV)/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv -q --clear $(VENV)

$(VENV)/base: $(VENV)/pyvenv.cfg pyproject.toml requirements/dev.txt
	$(INSTALL) -c requirements/dev.txt -e .
	touch $@

$(VENV)/dev: $(VENV)/pyvenv.cfg pyproject.toml requirements/dev.txt
	$(INSTALL) -r requirements/dev.txt -e .
	touch $@
