# A thin front for CMake and pip. On Debian and Ubuntu each target installs what it lacks.
BUILD ?= build
# Any Python environment will do. scripts/python-with-torch makes this one if it does not exist.
VENV ?= .venv
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_ARGS ?=

PACKAGES = build-essential cmake pkg-config libjansson-dev libgmp-dev libmpfr-dev
# configure runs once however many goals there are, so it installs for all of them.
for_goals = $(if $(filter $1,$(MAKECMDGOALS)),$2)
PACKAGES += $(call for_goals,test test-c,check)
PACKAGES += $(call for_goals,test test-python,iverilog)
PACKAGES += $(call for_goals,lint lint-c,check libopenblas-dev clang-format clang-tidy)
PACKAGES += $(call for_goals,bench bench-c,libopenblas-dev)
PYTHON = $(VENV)/bin/python
# A build folder that stays spares each later installation the compiling.
PIP_INSTALL = $(PYTHON) -m pip install --quiet --config-settings=build-dir=$(abspath $(VENV))/tcemu-build
C_FOLDERS = bench examples include models src tests validate
C_FILES = $(shell find $(wildcard $(C_FOLDERS)) -name '*.[ch]' -o -name '*.cu')

.PHONY: all demo test test-c test-python lint lint-c lint-python bench bench-c bench-python configure python
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

define build
cmake --build $(BUILD) --parallel $(JOBS) $(if $1,--target $1)
endef

all: configure
	$(call build)

demo: configure
	$(call build,tcemu demo)
	@echo
	@$(BUILD)/examples/demo
	@echo
	$(BUILD)/tcemu validate validate/recordings/h100

test: test-c test-python

test-c: all
	cd $(BUILD) && ctest --parallel $(JOBS) --output-on-failure --no-tests=error

test-python: all python
	$(PIP_INSTALL) '.[test]'
	TCEMU_BUILD="$(abspath $(BUILD))" PATH="$(abspath $(BUILD)):$$PATH" $(PYTHON) -m pytest tests

lint: lint-c lint-python

lint-c: configure
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
	@echo clang-tidy && scripts/tidy $(BUILD) $(JOBS) $(filter %.c,$(C_FILES))

lint-python: python
	$(PIP_INSTALL) '.[lint]'
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy --strict src/python

bench: bench-c bench-python

bench-c: configure
	$(call build,tcemu_bench)
	$(BUILD)/tcemu_bench $(ARGS)

# Installs nothing, so that it can run in the environment that holds the peers. Each baseline gets
# its best instruction set.
bench-python: export PYTHONPATH := src/python:$(PYTHONPATH)
bench-python: export TCEMU_LIBRARY = $(abspath $(BUILD))/libtcemu.so
bench-python: BENCH_PYTHON = $(or $(wildcard $(PYTHON)),python3)
bench-python: configure
	$(call build,tcemu_shared mkl_any_cpu)
	@if $(BENCH_PYTHON) -c 'import ml_dtypes, torch, transformers' 2>/dev/null; then \
		env -u OPENBLAS_CORETYPE LD_PRELOAD=$(abspath $(BUILD))/libmkl_any_cpu.so \
			$(BENCH_PYTHON) bench/python.py; \
	else echo "Python is not timed: it needs ml_dtypes, torch and transformers, as make test installs."; fi

configure:
	@scripts/need $(PACKAGES)
	cmake -S . -B $(BUILD) $(CMAKE_ARGS)

python:
	@scripts/python-with-torch $(abspath $(VENV))
