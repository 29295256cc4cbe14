# Each target makes the environment that it needs.
PYTHON ?= python3
VENV ?= .venv
DEMO_VENV ?= .venv-demo
DEMO_DIR := build/demo

.PHONY: test lint demo

test: $(VENV)/.installed
	$(VENV)/bin/python -m pytest $(ARGS)

lint: $(VENV)/.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

demo: $(DEMO_VENV)/.installed
	rm -rf $(DEMO_DIR)
	mkdir -p $(dir $(DEMO_DIR))
	cp -R examples/toolshed $(DEMO_DIR)
	cd $(DEMO_DIR) && "$(abspath $(DEMO_VENV))/bin/python" -m pytest --llmgen --llmgen-model=local $(ARGS)
	@echo "The new tests are in $(DEMO_DIR)/tests/generated/"

# pip reads dependency groups from 25.1 on.
$(VENV)/.installed: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet "pip>=25.1"
	$(VENV)/bin/python -m pip install --quiet --editable ".[local]" --group dev
	touch $@

$(DEMO_VENV)/.installed: pyproject.toml | $(DEMO_VENV)/bin/python
	$(DEMO_VENV)/bin/python -m pip install --quiet --editable ".[local]"
	touch $@

%/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*

.PRECIOUS: %/bin/python
