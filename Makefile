PYTHON ?= python3
PEER_PYTHON ?= python3.14
BIN := $(CURDIR)/.venv/bin
# Where the machine allows it (Linux, as root), the real agents run without any network but loopback.
ISOLATED = $(shell tests/support/isolated "$(BIN)" true 2>/dev/null && echo 'tests/support/isolated "$(BIN)"')
PYTEST = $(ISOLATED) "$(BIN)/pytest" -o verbosity_subtests=0
# Two workers for each core, since many tests mostly wait for a program.
IN_PARALLEL = -n $(shell expr 2 '*' $$(getconf _NPROCESSORS_ONLN)) --maxprocesses 8 --dist worksteal
SOURCES = wheel git
# For what the tests need. Of all that, they load only a small part, so nothing is compiled beforehand.
INSTALL = "$(BIN)/pip" install --no-compile

.PHONY: run test test-slow lint check test-installed bench bench-peers soak format snapshots

run: .venv/.app
	@"$(BIN)/cockpit" $(ARGS)

test: .venv/.dev .venv/.node-agents .venv/.gitea
	$(PYTEST) -q $(IN_PARALLEL) -m "not slow" $(ARGS)

# The agents that take too long to start for every change.
test-slow: .venv/.dev .venv/.node-agents
	$(PYTEST) -q $(IN_PARALLEL) -m slow $(ARGS)

lint: .venv/.dev
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

check: lint test

# The journeys, run by a wheel and by a git URL of the last commit, each installed outside the checkout.
test-installed: .venv/.dev .venv/.node-agents .venv/.gitea
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place"' EXIT; \
	"$(BIN)/hatchling" build --target wheel --directory "$$place"; \
	wheel=$$(echo "$$place"/*.whl); git="git+file://$(CURDIR)"; \
	for source in $(SOURCES:%="$$%"); do \
		$(PYTHON) -m venv --clear --without-pip "$$place/venv"; \
		"$(BIN)/pip" --python "$$place/venv/bin/python" install --quiet --no-compile "$$source"; \
		$(PYTEST) -q $(IN_PARALLEL) -m "not slow" tests/journeys --cockpit "$$place/venv/bin/cockpit" $(ARGS); \
	done

# ARGS: parts of the names of benchmarks
bench: .venv/.dev
	$(ISOLATED) "$(BIN)/python" -m tests.bench $(ARGS)

# Toad, which `make bench` then measures as well. It needs Python 3.14.
bench-peers: .venv/.dev
	$(PEER_PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet batrachian-toad==0.6.20

# ARGS: --seed N, --kills N (1,000), --keep FOLDER
soak: .venv/.dev
	$(ISOLATED) "$(BIN)/python" -m tests.soak $(ARGS)

format: .venv/.dev
	"$(BIN)/ruff" check --fix-only
	"$(BIN)/ruff" format

snapshots: .venv/.dev
	"$(BIN)/python" -m tests.tui.test_action_table
	"$(BIN)/python" -m tests.server.agents.test_capability_table
	"$(BIN)/python" -m tests.cli.test_references
	$(PYTEST) -q tests/tui --snapshot-update

.venv/.app: pyproject.toml
	test -x "$(BIN)/pip" || $(PYTHON) -m venv .venv
	@echo "Installing Cockpit into .venv. This happens once."
	"$(BIN)/pip" install --quiet --editable .
	@touch $@

.venv/.dev: pyproject.toml tests/agents.txt
	test -x "$(BIN)/pip" || $(PYTHON) -m venv .venv
	$(INSTALL) --quiet --editable ".[dev]"
	$(INSTALL) --quiet --no-deps --requirement tests/agents.txt
	@touch $@ .venv/.app

# Without Node.js their tests are skipped, and the next `make test` tries again.
.venv/.node-agents: tests/node-agents.txt tests/support/install-node-agents
	@if tests/support/install-node-agents "$(CURDIR)/.venv/agents"; then touch $@; fi

# Likewise without micromamba.
.venv/.gitea: tests/support/install-gitea
	@if tests/support/install-gitea "$(CURDIR)/.venv/forge"; then touch $@; fi
