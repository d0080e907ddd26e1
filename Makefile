PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test chromium lint format bench sanitize clean

demo: $(INSTALLED)
	$(BIN)/python examples/extract_person.py

# llama.cpp's threads spin while they wait, which would starve the other worker's.
test: $(INSTALLED) chromium
	OMP_WAIT_POLICY=passive $(BIN)/pytest -rfEs --numprocesses 2 --dist loadfile

# The playground's tests drive this browser. Without it they are skipped, and the others still run.
chromium:
	@if ! command -v chromium >/dev/null && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; then \
		echo "Installing Chromium, for the playground's tests." >&2; \
		apt-get update -qq; \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null || true; \
	fi
	@command -v chromium >/dev/null || \
		echo "Chromium is missing, so the playground's browser tests are skipped. On Debian: sudo apt-get install chromium" >&2

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# make bench MASKBENCH=path/to/maskbench/data VOCAB=path/to/model.gguf; see docs/performance.md.
bench: $(INSTALLED) .venv-peers/installed
	$(BIN)/python -m benchmarks.masks "$(MASKBENCH)" --vocab "$(VOCAB)" --peers .venv-peers/bin/python $(FLAGS)

# The kernel's tests, on builds of it with GCC's sanitizers. Each build gets an environment that borrows the
# dependencies of .venv. Python itself is not instrumented, so the runtime is preloaded and leaks are not reported.
sanitize: $(INSTALLED)
	$(call sanitized,asan,address$(comma)undefined)
	$(call sanitized,tsan,thread)

comma := ,
SITE := -c "import sysconfig; print(sysconfig.get_path('purelib'))"
define sanitized
	$(PYTHON) -m venv .venv-$(1)
	$(BIN)/python $(SITE) > "$$(.venv-$(1)/bin/python $(SITE))/dependencies.pth"
	$(BIN)/pip --python .venv-$(1)/bin/python install --quiet --no-deps --editable . \
		-C build-dir=build/$(1) -C cmake.build-type=Debug -C cmake.define.STRUCTGEN_SANITIZE=$(2)
	LD_PRELOAD="$$($(CXX) -print-file-name=lib$(1).so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=halt_on_error=1 \
		.venv-$(1)/bin/python -m pytest --capture=sys tests/kernel tests/matching
endef

clean:
	rm -rf .venv .venv-* build

$(INSTALLED): pyproject.toml CMakeLists.txt $(wildcard structgen/kernel/native/*)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing into .venv. The first time, this compiles llama.cpp, which takes a few minutes." >&2
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement benchmarks/peers.txt
	touch $@
