# Each target sets up .venv first, with NVIDIA's libraries if this machine has a driver for them.

PYTHON ?= python3
BIN := .venv/bin
CUDA_MAJOR := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: \([0-9]*\).*/\1/p')
CUDA := $(if $(CUDA_MAJOR),$(if $(filter 12,$(CUDA_MAJOR)),cuda12,cuda13))
comma := ,
EXTRAS := test$(if $(CUDA),$(comma)$(CUDA))
C_FILES := $(shell find csrc tests -name '*.[ch]' -o -name '*.c[lu]')

.PHONY: demo test sanitize benchmark lint format

demo: .venv/installed
	$(BIN)/python -m gpumat

test: .venv/installed
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 $(PYTEST_FLAGS)

# The suite on a copy that is built with ASan and UBSan. Python frees little at its exit, so the
# tests look for leaks, and not LeakSanitizer.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
sanitize: .venv/installed
	CFLAGS='$(SANITIZERS)' LDFLAGS='$(SANITIZERS)' $(BIN)/pip install -q --no-deps -U --target build/sanitized .
	PYTHONPATH=$(CURDIR)/build/sanitized:$(CURDIR) \
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so.6)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=8:protect_shadow_gap=0:use_sigaltstack=0 \
		$(BIN)/pytest -q -n auto --maxprocesses 8 $(PYTEST_FLAGS)

benchmark: .venv/installed
	$(BIN)/pip install -q matplotlib
	$(BIN)/python -m benchmarks

lint: .venv/linters
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P 2 -I {} $(BIN)/clang-tidy --quiet {} -- \
		-std=c23 -D_GNU_SOURCE -DPy_LIMITED_API=0x030B0000 -Icsrc -Wall -Wextra -Wno-unused-parameter \
		-Wno-missing-field-initializers -isystem $$($(BIN)/python -c 'import numpy; print(numpy.get_include())') \
		-isystem $$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')

format: .venv/linters
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(C_FILES)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml setup.py $(filter csrc/%,$(C_FILES)) | $(BIN)/python
	$(BIN)/pip install -q -e '.[$(EXTRAS)]'
	touch $@

.venv/linters: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[$(EXTRAS),lint]'
	touch .venv/installed $@
