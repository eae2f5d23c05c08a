BIN := .venv/bin
# The Python that made .venv stays in use until another is named, and that one then gets a new .venv.
PYTHON ?= $(if $(shell $(BIN)/python -V 2>/dev/null),$(BIN)/python,python3)
APP := .venv/.app-$(shell $(PYTHON) -c 'import sys; print(sys.base_prefix, sys.version)' | cksum | cut -d' ' -f1)

# Three workers suit two cores, because many tests wait for a clock. The slower suites are steadier on two.
WORKERS ?= 3
PYTEST = $(BIN)/python -m pytest --numprocesses $(WORKERS) --dist loadgroup --no-loadscope-reorder

# Every engine is a fresh Python process, which starts several times slower without cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint lint-workflows suites test-page test-owner test-smoke test-slow test-install test-vllm test-large test-llama test-clients test-all bench workstation lock

run: $(APP)
	$(BIN)/python app.py $(ARGS)

test: .venv/.dev node_modules/.installed
	npm test
	$(PYTEST) $(ARGS)

lint: .venv/.dev node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run lint
	$(BIN)/hadolint Dockerfile
	$(BIN)/check-jsonschema --builtin-schema vendor.compose-spec deploy/compose.yaml
	$(BIN)/kubernetes-validate --strict --quiet deploy/kubernetes.yaml

lint-workflows: .venv-actionlint/.built
	.venv-actionlint/bin/actionlint

# Suites that are named together run in one session, and so share its servers and its workers.
SUITES := test-page test-owner test-smoke test-slow test-install test-vllm test-large test-llama test-clients
NEEDS_test-smoke := .venv-vllm/.built .venv-llama/models/smolvlm.done
NEEDS_test-slow := .venv-gecko/.built
NEEDS_test-vllm := .venv-vllm/.built
NEEDS_test-large := .venv-vllm/.built
NEEDS_test-llama := $(patsubst %,.venv-llama/models/%.done,smolvlm smollm2 gemma4 ultravox) .venv-ollama/.built .venv-clients/.built
NEEDS_test-clients := .venv-clients/.built
NAMED := $(filter $(SUITES),$(MAKECMDGOALS))

$(SUITES): suites
	@true

suites: .venv/.dev node_modules/.installed $(foreach suite,$(NAMED),$(NEEDS_$(suite)))
	$(PYTEST) -m "($(subst $() ,$() or ,$(NAMED:test-%=%)))$(if $(filter test-slow,$(NAMED)),, and not slow)" $(ARGS)

# The page's suite runs by itself, because its tests have clocks to keep, and the large model because of its memory.
# Each of the others fills a core.
test-all: lint lint-workflows test
	$(MAKE) test-page WORKERS=2
	$(MAKE) run ARGS="download --profile cpu --data-dir .venv/data"
	CPU_PROFILE_IS_DOWNLOADED=1 $(MAKE) $(filter-out test-page test-large,$(SUITES)) WORKERS=2
	$(MAKE) test-large WORKERS=1

bench: .venv/.dev .venv-peer/.built
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks.speed $(ARGS)

workstation:
	$(PYTHON) install.py workstation

lock: .venv/.dev
	$(BIN)/uv pip compile --quiet requirements-gpu.txt --universal --python-version 3.11 --no-annotate \
	  --custom-compile-command "make lock" --output-file constraints-gpu.txt

$(APP): requirements.txt pyproject.toml
	@$(PYTHON) install.py
	touch $@

.venv/.dev: $(APP)
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	touch $@

node_modules/.installed: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

.venv-actionlint/.built:
	micromamba create --quiet --yes --prefix "$(CURDIR)/.venv-actionlint" --channel conda-forge actionlint
	touch $@

# Debian has Firefox, but not its driver.
.venv-gecko/.built:
	micromamba create --quiet --yes --prefix "$(CURDIR)/.venv-gecko" --channel conda-forge geckodriver
	touch $@

.venv-clients/.built: tests/clients/requirements.txt
	$(PYTHON) -m venv .venv-clients
	.venv-clients/bin/pip install --quiet --no-compile --requirement $<
	touch $@

.venv-vllm/.built: requirements-gpu.txt tests/vllm/build_environment.sh
	tests/vllm/build_environment.sh .venv-vllm

.venv-peer/.built: benchmarks/build_llama_server.sh
	benchmarks/build_llama_server.sh .venv-peer

.venv-llama/.built: tests/llama/build_environment.sh
	tests/llama/build_environment.sh .venv-llama

.venv-llama/models/%.done: .venv-llama/.built tests/llama/gguf_models.py tests/vllm/tiny_checkpoints.py | .venv/.dev
	mkdir -p $(@D)
	$(BIN)/python -m tests.llama.gguf_models .venv-llama/converter $(@D) $* >$@.log 2>&1 || (tail $@.log; false)
	touch $@

# Apart from llama.cpp, because their ggml libraries clash.
.venv-ollama/.built:
	micromamba create --quiet --yes --prefix "$(CURDIR)/.venv-ollama" --channel conda-forge 'ollama=0.24.0=cpu*'
	touch $@
