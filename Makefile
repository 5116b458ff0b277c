PYTHON ?= python3
BIN := .venv/bin

# Many images set this, and each of the tests' processes would then compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-services lint schemas audit

demo: .venv/installed
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh .demo

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --dist loadgroup -m "not service"

test-services: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m "service and not alone"
	$(BIN)/pytest -m alone

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: .venv/installed
	$(BIN)/python -m schemas.generate

audit: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" OWNER_KEY="$$(cat fixtures/live-run.key)" \
	  sh examples/audit.sh fixtures/live-run fixtures/live-run-documents fixtures/live-run.pin

.venv/installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt --editable .
	touch $@
