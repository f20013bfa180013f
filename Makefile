PYTHON ?= python3
REPO ?= examples
BIN := .venv/bin
DEMO := --registry .demo/cronium-registry.json --state .demo/cronium.db
# sync names a repository after its origin. Without one, a placeholder will do for a dry run.
ORIGIN = $(if $(filter examples,$(REPO)),,$(shell git -C "$(REPO)" remote get-url origin 2>/dev/null))

.PHONY: run test test-oldest check schema bench

run: .venv/.installed  ## Lint, sync and show what the dispatcher would send. Needs no token.
	@rm -rf .demo && mkdir .demo
	$(BIN)/cronium lint "$(REPO)"
	@echo
	$(BIN)/cronium sync "$(REPO)" $(if $(ORIGIN),,--repo example/app) $(DEMO)
	@echo
	GITHUB_TOKEN= GH_TOKEN= CRONIUM_APP_ID= $(BIN)/cronium dispatch --once --dry-run $(DEMO)

test: .venv/.developing
	$(BIN)/pytest -n auto --dist loadfile $(ARGS)

test-oldest: .venv-oldest/.installed  ## The tests, with the oldest dependencies that pyproject.toml allows.
	.venv-oldest/bin/pytest -n auto --dist loadfile $(ARGS)

check: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schema: .venv/.installed  ## Regenerate the settings file's JSON Schema from the declarations.
	$(BIN)/python -c 'import json; from cronium_lint.base.settings import file_schema; print(json.dumps(file_schema(), indent=2))' > cronium_lint/base/settings.schema.json

bench: .venv/.developing
	$(BIN)/python -m benchmarks $(ARGS)

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cronium needs Python 3.11 or later; try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.developing: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[server,dev]'
	@touch $@

.venv-oldest/.installed: pyproject.toml .ci/oldest_versions.py
	$(PYTHON) -m venv --clear .venv-oldest
	$(PYTHON) .ci/oldest_versions.py > .venv-oldest/constraints.txt
	.venv-oldest/bin/pip install --quiet --constraint .venv-oldest/constraints.txt --editable '.[server,dev]'
	@touch $@
