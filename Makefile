PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
SEEDS ?= 100000
FAULTS ?= 200
SEED ?= 1
MINUTES ?= 30
JOBS ?= 3
BIN := .venv/bin
# A sandboxed plugin cannot save bytecode, so it would compile the SDK at every start.
COMPILE := $(BIN)/python -m compileall -q sdk/src services
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses=$(JOBS)

.PHONY: run test test-all test-quick test-slow prepare lint docs real-model bench bench-ageing bench-injection bench-memory simulate chaos soak constraints

run: .venv/run.stamp
	@$(COMPILE)
	@exec $(BIN)/wakeful up $(ARGS)

test: .venv/test.stamp
	@$(MAKE) --no-print-directory --jobs=2 lint test-quick

test-all: .venv/test.stamp
	@$(MAKE) --no-print-directory --jobs=2 lint prepare
	$(PYTEST) $(ARGS)

test-quick: .venv/test.stamp
	@$(COMPILE)
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: prepare
	$(PYTEST) -m slow $(ARGS)

prepare: .venv/test.stamp
	@$(COMPILE)
	$(BIN)/python -m tests.support.prepare

lint: .venv/test.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: | $(BIN)/pip
	$(BIN)/python -m docs.generate

real-model: .venv/test.stamp
	$(INSTALL) gguf
	$(BIN)/python -m tests.real_model

bench: prepare .cache/peer/stamp .cache/nanobot/stamp .cache/hermes/stamp
	$(BIN)/python -m bench.peers.targets .cache docs/performance.svg
	$(BIN)/python -m bench.peers.interrupts .cache/peer/bin/python
	$(BIN)/python -m bench.plugin_calls
	$(BIN)/python -m bench.idle_plugins
	$(BIN)/python -m bench.idle
	$(BIN)/python -m bench.diet
	$(BIN)/python -m bench.caching
	$(BIN)/python -m bench.tool_search
	$(BIN)/python -m bench.scaling
	$(BIN)/python -m bench.undo
	$(BIN)/python -m bench.transcript
	$(BIN)/python -m bench.household

bench-ageing: prepare
	$(BIN)/python -m bench.ageing

bench-injection: .venv/test.stamp .cache/dojo/stamp
	@$(COMPILE)
	$(BIN)/python -m bench.injection .cache/dojo/bin/python $(ARGS)

bench-memory: prepare .cache/mem0/stamp
	$(BIN)/python -m bench.memory.scale .cache/mem0/bin/python

simulate: .venv/test.stamp
	$(BIN)/python -m tests.simulation $(SEEDS)

chaos: prepare
	PATH="$$PATH:/usr/sbin:$(CURDIR)/.cache/compose/bin" $(BIN)/python -m tests.chaos $(FAULTS) $(SEED)

soak: .venv/test.stamp
	$(BIN)/python -m bench.soak $(MINUTES)

constraints:
	uv pip compile --quiet --universal --all-extras --python-version 3.11 --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Wakeful needs Python 3.11 or newer. Install it, or name it: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[plugins,browser]'
	@touch $@

.venv/test.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[servers,plugins,browser,dev]'
	@touch $@ .venv/run.stamp

# The peers of the benchmarks, each in an environment of its own.
.cache/peer/stamp: PEERS = 'openai-agents==0.28.*' 'langgraph==1.3.*' langchain langchain-openai 'pydantic-ai-slim[openai]==2.*'
.cache/nanobot/stamp: PEERS = 'nanobot-ai[api]==0.3.*'
.cache/hermes/stamp: PEERS = 'hermes-agent==0.19.*' aiohttp
.cache/mem0/stamp: PEERS = 'mem0ai==2.2.*' fastembed
.cache/dojo/stamp: PEERS = 'agentdojo==0.1.35'
.cache/%/stamp:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(PEERS)
	@touch $@
