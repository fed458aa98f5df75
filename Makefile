# `make reproduce` runs the demo, and `make test` the checks. Both first install into .venv what they need.

PYTHON ?= python3
# Recipes find .venv's programs first. USER_PATH is the path without them.
USER_PATH := $(PATH)
export PATH := $(CURDIR)/.venv/bin:$(PATH)
PRINT_VERSION := -c 'import sys; print(*sys.version_info[:2], sep=".")'
ON_ALL_CORES := --numprocesses logical --maxprocesses 8 --dist loadgroup

.PHONY: check-python install install-dev reproduce study manifest lint test test-quick test-full benchmark benchmark-gpu

install: .venv/installed
install-dev: .venv/installed-dev  # also the tools that the tests need

# Refuses a Python that is too old, and a .venv that another version of Python made, since it would not work.
check-python:
	@wanted=$$(PATH="$(USER_PATH)" $(PYTHON) $(PRINT_VERSION)) || exit 1; \
	case $$wanted in 2.*|3.?|3.10) \
		echo "$(PYTHON) is Python $$wanted, and 3.11 or later is needed. Name one: make PYTHON=python3.12"; exit 1;; \
	esac; \
	test ! -e .venv || { test -d .venv/lib/python$$wanted && test "$$(.venv/bin/python $(PRINT_VERSION))" = $$wanted; } || { \
		echo ".venv was not made by this Python ($(PYTHON), $$wanted), or no longer runs."; \
		echo "Delete it, or name the Python that made it: make PYTHON=..."; exit 1; }

.venv/installed: requirements.txt pyproject.toml | check-python
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint requirements.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	.venv/bin/python -m pip install --constraint requirements.txt --editable '.[dev]'
	touch $@

reproduce: install
	.venv/bin/guesswhat run

# The demo study of docs/findings.md, in a project of its own. Run it again to go on after an interruption.
STUDY ?= data/studies/demo
study: install
	test -d '$(STUDY)' || { .venv/bin/guesswhat init '$(STUDY)' && cp studies/demo/params.yaml '$(STUDY)'; }
	cd '$(STUDY)' && '$(CURDIR)/.venv/bin/guesswhat' run

# Declares the present code to be shipped code, which counts in a job's key as its results version.
manifest: install-dev
	.venv/bin/pytest tests/training/test_versions.py
	.venv/bin/python -m guesswhat.storage.keys.code

lint: install-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

test: lint
	.venv/bin/pytest $(ON_ALL_CORES) -m 'not full'

test-quick: install-dev
	.venv/bin/pytest -m 'not slow and not full'

# The tests start a Slurm of their own, on loopback ports, and compile the report's LaTeX.
# If either program is missing, it is installed where there is apt-get.
test-full: lint
	if ! { test -x /usr/sbin/slurmctld && command -v pdflatex; } && command -v apt-get; then \
		sudo=$$(test $$(id -u) = 0 || echo sudo); \
		$$sudo apt-get update -q && \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends \
			slurmctld slurmd slurm-client munge texlive-latex-recommended; \
	fi
	.venv/bin/pytest $(ON_ALL_CORES)

# The CPU's figures in docs/development.md. QUESTIONS=FILE also times the questions in that file.
benchmark: install
	.venv/bin/python -m benchmarks.table $(if $(QUESTIONS),--questions '$(QUESTIONS)')

# The files that hold tests marked `gpu`. Others may import packages that a bare GPU machine lacks.
GPU_TESTS := tests/game tests/models tests/training/test_belief_and_decoding.py \
	tests/training/test_policy_gradient.py tests/training/test_cuda_graph.py \
	tests/training/test_baselines_and_variants.py tests/training/test_rewards.py \
	tests/data/test_features.py tests/test_tempering.py

# Installs nothing: it uses .venv if there is one, and otherwise the machine's own Python.
benchmark-gpu:
	$(PYTHON) -m benchmarks.gpu $(GPU_TESTS)
