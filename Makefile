PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)

.PHONY: install reproduce lint test test-quick test-full benchmark benchmark-gpu

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint requirements.txt --editable '.[dev]'
	touch $@

reproduce: install
	.venv/bin/python -m stages.launch
	.venv/bin/dvc repro

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

test: lint
	.venv/bin/pytest -m 'not full'

test-quick: install
	.venv/bin/pytest -m 'not slow and not full'

test-full: lint
	.venv/bin/pytest

benchmark: install
	.venv/bin/python -m benchmarks.table $(if $(QUESTIONS),--questions '$(QUESTIONS)')

GPU_TESTS := tests/selfplay tests/models tests/training/test_plus.py tests/training/test_policy_gradient.py \
	tests/data/test_features.py tests/test_tempering.py

# Installs nothing: it uses .venv if there is one, and otherwise the machine's own Python.
# A failed test still leaves the figures to be measured, and then fails the target.
benchmark-gpu:
	$(PYTHON) -m pytest -m gpu $(GPU_TESTS); tests=$$?; $(PYTHON) -m benchmarks.gpu && exit $$tests
