PYTHON ?= python3
BIN := .venv/bin
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 \
	--generate-hashes --no-header --no-annotate

.PHONY: demo test faults fuzz lint install lock

demo: install
	$(BIN)/scanledger demo

# Three on any machine, since much of the time goes on waiting. In the order of the folders, the quick tests come last.
test: install
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

faults: install
	PYTHONPATH=tests $(BIN)/python -P -m faults $(ARGS)

fuzz: install
	FUZZ_EXAMPLES=$(or $(EXAMPLES),2000) $(BIN)/pytest --numprocesses 2 tests/fuzz

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

# Keeps the versions that still fit. `make lock UPGRADE=1` takes the newest.
lock: .venv/.tools
	printf 'setuptools>=80\nuv\n' | $(COMPILE) $(if $(UPGRADE),--upgrade) --output-file scripts/tools.lock -
	$(COMPILE) $(if $(UPGRADE),--upgrade) --extra dev --output-file requirements.lock pyproject.toml

.venv/.tools: scripts/tools.lock
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Scanledger needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --require-hashes -r $<
	@touch $@

# Bytecode is compiled now, since the confined children that import the most cannot store theirs.
# With no index, the second step fails if pyproject.toml asks for anything that the lock lacks.
.venv/.installed: .venv/.tools requirements.lock pyproject.toml
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --require-hashes -r requirements.lock
	$(BIN)/uv pip install --python $(BIN)/python --quiet --no-index --no-build-isolation --editable '.[dev]'
	@touch $@
