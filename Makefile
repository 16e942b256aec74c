PYTHON ?= python3
BIN := .venv/bin
SETUP := pyproject.toml constraints.txt
# The test workers already fill every core. The heavy run keeps the threads that users get.
TEST_THREADS := $(if $(SHIFTMAP_HEAVY),,POLARS_MAX_THREADS=1 OPENBLAS_NUM_THREADS=1)

.PHONY: demo test lint format benchmark constraints heavy-setup

demo: .venv/.core
	$(BIN)/shiftmap demo

# Many tests start a process, and each would compile the source if bytecode is not being written.
test: .venv/.dev
	$(BIN)/python -m compileall -q src
	$(TEST_THREADS) $(BIN)/pytest -q -n auto --dist worksteal $(PYTEST_ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

benchmark: .venv/.dev
	$(BIN)/python -m benchmarks $(BENCHMARK_ARGS)

heavy-setup: .venv/.heavy

# torch is left out: which build is right depends on the machine.
constraints: .venv/.heavy
	$(BIN)/pip list --format=freeze --exclude-editable \
		| grep -viE '^(torch|triton|nvidia|cuda|pip|setuptools|uv)[-_=]' > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: $(SETUP) | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/.dev .venv/.heavy: .venv/.%: $(SETUP) | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e ".[$*]"
	touch $@
