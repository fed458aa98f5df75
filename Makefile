PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)

.PHONY: install reproduce lint test test-quick test-full

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint requirements.txt --editable '.[dev]'
	touch $@

reproduce: install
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
