# Each target sets up all that it needs, in this folder and without root.
PYTHON ?= python3
NEWEST_PYTHON ?= python3.15
VENV ?= .venv
DEMO_DIR := build/demo
# Installed first, so that sentence-transformers doesn't choose a build. On Linux, name a CPU build or its
# index here to save several GB of CUDA libraries.
TORCH ?= torch==2.13.0
EXTRAS := local,rag,java,eval,mcp
OLDEST_PYTEST := pytest==8.4.0
# Real runs of `pytest --llmgen`, and the code that depends most on the versions of pytest and Python.
END_TO_END := tests/session/test_main_job.py tests/trust/test_projects.py tests/trust/test_faults.py \
	tests/trust/test_stability.py tests/trust/test_anywhere.py tests/session/test_prove.py tests/trial tests/python/mend
PYTEST := -m pytest --numprocesses=auto --dist=loadfile -rfEs

.PHONY: check test test-oldest test-newest lint demo bench programs

# For every edit: lint, and the tests that start no session or worker.
check: lint
	$(VENV)/bin/python $(PYTEST) -q -rfE -p support.fast_tier $(ARGS)

# The downloads overlap.
test: build/plugins
	@$(MAKE) --no-print-directory --jobs=2 $(VENV)/.installed programs
	$(VENV)/bin/python $(PYTEST) $(ARGS)

test-oldest test-newest: test-%: .venv-%/.installed build/plugins
	.venv-$*/bin/python $(PYTEST) $(END_TO_END) $(ARGS)

lint: $(VENV)/.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

demo: .venv-demo/.installed
	rm -rf $(DEMO_DIR)
	mkdir -p $(dir $(DEMO_DIR))
	cp -R examples/toolshed $(DEMO_DIR)
	cd $(DEMO_DIR) && "$(CURDIR)/.venv-demo/bin/python" -m pytest --llmgen --llmgen-model=local $(ARGS)
	@echo "The new tests are in $(DEMO_DIR)/tests/generated/"

# The README's table. It installs three packages from PyPI, under build/.
bench: .venv-bench/.installed
	.venv-bench/bin/python benchmarks/recorded.py "$(CLONE)" $(ARGS)

ifneq ($(filter bench,$(MAKECMDGOALS)),)
ifeq ($(CLONE),)
$(error Clone https://github.com/plasma-umass/coverup-eval, and run: make bench CLONE=path/to/coverup-eval)
endif
endif

# Java and its libraries, a browser and linters. It fetches only what is not there yet.
programs: | $(VENV)/bin/python
	@$(VENV)/bin/python tests/support/fetch_programs.py build/programs

$(VENV)/.installed: pyproject.toml | $(VENV)/bin/python
	$(@D)/bin/python -m pip install --quiet $(TORCH)
	$(call install,".[$(EXTRAS)]" --group dev)

.venv-oldest/.installed: pyproject.toml | .venv-oldest/bin/python
	$(call install,. --group end-to-end $(OLDEST_PYTEST))

.venv-newest/bin/python: override PYTHON := $(NEWEST_PYTHON)
.venv-newest/.installed: pyproject.toml | .venv-newest/bin/python
	$(call install,. --group end-to-end)

# The embedded model runs on ONNX Runtime, so the demo needs no torch.
.venv-demo/.installed: pyproject.toml | .venv-demo/bin/python
	$(call install,".[local]")

# Some of the recorded replies use pytest-mock.
.venv-bench/.installed: pyproject.toml | .venv-bench/bin/python
	$(call install,. psutil pytest-mock)

# Installed, the first would shuffle every run, and Faker slow it. Only the tests about them import from here.
build/plugins: | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --no-deps --target $@ pytest-randomly factory-boy faker

# The tests start pytest hundreds of times. Cached bytecode saves a third of each start, so it is written
# even where PYTHONDONTWRITEBYTECODE is set.
define install
	$(@D)/bin/python -m pip install --quiet --editable $(1)
	$(@D)/bin/python -m compileall -q src
	env -u PYTHONDONTWRITEBYTECODE $(@D)/bin/python -m pytest --version --version >/dev/null
	touch $@
endef

# pip reads dependency groups from 25.1 on.
%/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*
	$@ -m pip install --quiet "pip>=25.1"
