# Any Python 3 will do: it only installs uv, which finds or downloads the one in .python-version.
PYTHON ?= python3
UV ?= $(or $(shell command -v uv),$(CURDIR)/.uv/bin/uv)
BIN := .venv/bin

.PHONY: demo install test lint docs bench browser

demo: install
	$(BIN)/inhand run $(ARGS)

install:
	@sh scripts/install.sh "$(UV)" "$(PYTHON)"

# Two at a time, with one thread each for arithmetic: a team of threads on busy cores is up to ten times as slow.
test: install browser
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: install
	"$(UV)" lock --check --offline
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/pyright

# `--help` and the manual's key tables, from the settings classes.
docs: install
	$(BIN)/python -m inhand.shared.commands.reference docs/settings.md

bench: install browser
	PYTHONPATH=tests $(BIN)/python -m bench $(ARGS)

# Only the studio's tests and benchmark need it.
browser: install
	@sh scripts/system-packages.sh browser
