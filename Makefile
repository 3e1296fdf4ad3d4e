# Every target sets up what it needs in .venv. Only Python 3.11 or later and make are assumed.

PYTHON ?= $(shell for each in python3 python3.11 python3.12 python3.13 python3.14 python; do \
	$$each -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$each && break; done)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Each worker has a control plane of its own, and spends much of its time waiting for it.
SIDE_BY_SIDE ?= -n 3 --dist loadfile

.PHONY: help demo sandbox test test-oldest docs manifests release lint format

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1	/p' Makefile | expand -t 20

demo: $(VENV)/.runtime ## Watch a job preempt its way onto a full cluster
	@$(BIN)/gangsat demo

sandbox: $(VENV)/.runtime ## Run a local cluster to use with kubectl
	@$(BIN)/gangsat sandbox $(ARGS)

test: $(VENV)/.development ## Run every test; pass pytest options in ARGS
	$(BIN)/python -m pytest -ra $(SIDE_BY_SIDE) $(ARGS)

test-oldest: $(VENV)/.development ## Run the end-to-end tests on Kubernetes 1.29
	GANGSAT_KUBERNETES_VERSION=1.29 $(BIN)/python -m pytest -ra $(SIDE_BY_SIDE) -m e2e $(ARGS)

docs: $(VENV)/.runtime ## Write the reference's tables and the examples of messages
	$(BIN)/python docs/generate.py

manifests: $(VENV)/.runtime ## Render the kustomize manifests from the Helm chart
	$(BIN)/python deploy/render.py

release: $(VENV)/.runtime ## Build the image, the wheel and the chart; IMAGE names the image
	$(BIN)/python deploy/release.py $(IMAGE)

lint: $(VENV)/.development ## Check style, types and import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.development ## Format the code
	$(BIN)/ruff check --fix-only --select I .
	$(BIN)/ruff format .

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or later was not found; set PYTHON." >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing gangsat into $(VENV)"
	@$(INSTALL) -e .
	@touch $@

$(VENV)/.development: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing gangsat and its development tools into $(VENV)"
	@$(INSTALL) -e '.[dev,bench]'
	@touch $@ $(VENV)/.runtime
