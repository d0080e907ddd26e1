PYTHON ?= python3
BIN := .venv/bin
# .venv grows as it is needed: structgen alone for the demo, then what builds the manual, then all extras and tools.
BARE := .venv/installed-bare
DOCS := .venv/installed-docs
INSTALLED := .venv/installed
PACKAGING := .venv-packaging/installed
SOURCES := pyproject.toml CMakeLists.txt $(wildcard structgen/constraints/kernel/native/* structgen/backends/llamacpp/native/*)
# llama.cpp's threads spin while they wait, which would starve the other worker's.
PYTEST = OMP_WAIT_POLICY=passive $(1)/pytest -rfEs --numprocesses 2 --dist loadfile

.PHONY: demo help wheels test test-lowest programs lint format docs api bench sanitize fuzz check-install clean

demo: $(BARE)  ## Download a small model and print an extracted object
	$(BIN)/python examples/extract_person.py

help:  ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile

wheels: $(PACKAGING)  ## Build wheels into dist/, which install without a compiler
	.venv-packaging/bin/python -m scripts.install --wheels dist
	.venv-packaging/bin/python scripts/lite_wheel.py dist/structgen-*.whl

test: $(INSTALLED) programs  ## Run the tests
	$(call PYTEST,$(BIN))

test-lowest: $(PACKAGING) programs  ## Run the tests on the oldest dependencies that pyproject.toml allows
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-packaging/bin/uv pip compile --quiet --python .venv-lowest --resolution lowest-direct \
		--extra mcp --extra ocr --extra openai --extra ray --extra server --output-file .venv-lowest/lowest.txt pyproject.toml
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/lowest.txt --editable ".[test]"
	$(call PYTEST,.venv-lowest/bin)

# The tests drive the playground in Chromium, completion in the shells, and `from_openai` against llama-server.
# They skip a program that is missing.
programs:
	@if command -v llama-server >/dev/null || [ -x .programs/bin/llama-server ]; then :; \
	elif command -v micromamba >/dev/null; then \
		echo "Installing llama-server into .programs for the tests." >&2; \
		micromamba create --quiet --yes --prefix "$(CURDIR)/.programs" --override-channels --channel conda-forge \
			'llama.cpp=*=cpu*' >/dev/null || { rm -rf .programs; echo "Some tests will be skipped." >&2; }; \
	else echo "Some tests will be skipped. Put llama-server or micromamba on PATH." >&2; fi
	@missing() { for name in chromium fish zsh; do command -v $$name >/dev/null || printf '%s ' $$name; done; }; \
	if [ -n "$$(missing)" ] && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; then \
		echo "Installing $$(missing)for the tests." >&2; \
		apt-get update -qq; \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $$(missing) >/dev/null; \
	fi; \
	[ -z "$$(missing)" ] || echo "Some tests will be skipped. On Debian: sudo apt-get install $$(missing)" >&2

lint: $(INSTALLED)  ## Check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)  ## Tidy the code
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: $(DOCS)  ## Build the manual, with its reference, into site/
	$(BIN)/mkdocs build

api: $(INSTALLED)  ## Record new public names, flags and routes
	$(BIN)/python -m scripts.interface

bench: $(INSTALLED) .venv-peers/installed  ## Time masks beside other engines: MASKBENCH=folder VOCAB=model.gguf
	$(BIN)/python -m benchmarks.masks "$(MASKBENCH)" --vocab "$(VOCAB)" --peers .venv-peers/bin/python $(FLAGS)

# Python itself is not instrumented, so GCC's runtime is preloaded and leaks are not reported.
sanitize: $(INSTALLED)  ## Run the kernel's tests under sanitizers
	$(call sanitized,asan,address$(comma)undefined,tests/integration/decoding/test_hook.py)
	$(call sanitized,tsan,thread)

FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard fuzz/targets/[a-z]*.py)))
fuzz: $(INSTALLED)  ## Fuzz the parsers and the kernel under sanitizers, with Clang: FUZZ_SECONDS=60 FUZZ_TARGETS=regex
	@command -v clang++ >/dev/null || \
		{ echo "make fuzz needs Clang. On Debian: sudo apt-get install clang libclang-rt-dev" >&2; exit 1; }
	$(call instrumented,libfuzzer,address$(comma)undefined$(comma)fuzzer-no-link,-C cmake.define.CMAKE_CXX_COMPILER=clang++)
	$(BIN)/pip --python .venv-libfuzzer/bin/python install --quiet atheris
	for target in $(FUZZ_TARGETS); do \
		.venv-libfuzzer/bin/python -m fuzz --sanitized $$target -max_total_time=$(FUZZ_SECONDS) || exit 1; \
	done

comma := ,
SITE := -c "import sysconfig; print(sysconfig.get_path('purelib'))"
# An environment .venv-$(1) whose kernel has the sanitizers $(2). It borrows the dependencies of .venv.
define instrumented
	$(PYTHON) -m venv .venv-$(1)
	$(BIN)/python $(SITE) > "$$(.venv-$(1)/bin/python $(SITE))/dependencies.pth"
	$(BIN)/pip --python .venv-$(1)/bin/python install --quiet --no-deps --editable . \
		-C build-dir=build/$(1) -C cmake.build-type=Debug -C cmake.define.STRUCTGEN_SANITIZE=$(2) $(3)
endef

define sanitized
	$(call instrumented,$(1),$(2))
	LD_PRELOAD="$$($(CXX) -print-file-name=lib$(1).so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=halt_on_error=1 TOKENIZERS_PARALLELISM=false \
		.venv-$(1)/bin/python -m pytest --capture=sys tests/constraints/kernel tests/masks \
		tests/constraints/schema/test_distinct.py $(3)
endef

check-install: $(PACKAGING)  ## Build the last commit, install it in each way, and use it: FLAGS=--help
	.venv-packaging/bin/python scripts/check_install.py $(FLAGS)

clean:  ## Remove the environments and the builds
	rm -rf .venv .venv-* .programs build dist site

$(BARE): $(SOURCES)
	$(call install)
	@touch $@

$(DOCS): $(SOURCES)
	$(call install,docs --no-model)
	@touch $@ $(BARE)

$(INSTALLED): $(SOURCES)
	$(call install,dev)
	@touch $@ $(BARE) $(DOCS)

define install
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python -m scripts.install --editable $(1)
endef

$(PACKAGING):
	$(PYTHON) -m venv .venv-packaging
	.venv-packaging/bin/pip install --quiet --upgrade build pip twine uv
	@touch $@

.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement benchmarks/peers.txt
	@touch $@
