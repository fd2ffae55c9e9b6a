# Installs what is missing, and drives CMake.
#
#   make             build everything; the program is build/bin/tenon
#   make test        build, and run the tests
#   make demo        build the program, and run the demo
#   make plugin      build build/libggml-tenon.so for llama.cpp, against the sources of ggml in GGML
#   make test-llama  build the llama.cpp in LLAMA and the plug-in, and test them together in the simulator
#   make install     install the program and the library under PREFIX
#   make package     make a .deb and a tarball in build/package
#   make wheel       make the Python package, in build/wheel
#   make test-python install that and test it, with PyTorch and transformers
#   make lint        check the C++, the scripts and the kernels
#   make fuzz        run each fuzzer for FUZZ_SECONDS under the sanitizers
#   make format      format the C++ and the Python
#
# BUILD=dir names the build folder, JOBS=n limits parallel jobs, CMAKE_FLAGS=... goes to CMake, CUDA_ROOT=prefix names
# NVRTC's prefix, and SETUP=true installs no system packages.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
SETUP ?= scripts/setup.sh
PREFIX ?= /usr/local
FUZZ_BUILD ?= $(BUILD)/sanitized
FUZZ_SECONDS ?= 600
WHEEL_BUILD ?= $(BUILD)-wheel
LLAMA_BUILD ?= $(BUILD)/llama-build
LLAMA_TARGETS ?= test-backend-ops llama-results llama-embedding

# Lets other copies of the sources, such as that of the FetchContent test, reuse these objects.
export CCACHE_BASEDIR ?= $(CURDIR)

NVRTC_VERSION := 13.0.88
NVRTC_WHEEL := $(abspath $(BUILD))/nvrtc-$(NVRTC_VERSION)
NVRTC_WHEEL_ROOT := $(NVRTC_WHEEL)/nvidia/cu13
CUDA_ROOT := $(or $(shell scripts/find_cuda.sh),$(NVRTC_WHEEL_ROOT))

VENV := $(BUILD)/venv
TEST_VENV ?= $(BUILD)/test-venv
CHECKS := integrations/ggml/checks
LLAMA_SOURCE = $(or $(realpath $(wildcard $(LLAMA))),$(error LLAMA=folder names llama.cpp's sources))
# These compile only where CMake was given ggml.
NEED_GGML := integrations/ggml/plugin tests/ggml/plugin
UNBUILT = $(strip $(foreach each,$(NEED_GGML),$(if $(shell grep -sl $(each) $(BUILD)/compile_commands.json),,$(each))))
CXX_SOURCES = $(filter-out $(UNBUILT:%=%/%) python/%,$(shell git ls-files '*.cpp'))
CXX_FILES = $(shell git ls-files '*.c' '*.cpp' '*.h' '*.hpp' '*.cu')
PYTHON_FILES = $(shell git ls-files '*.py' '*.pyi')
SHELL_FILES = $(shell git ls-files '*.sh' .ci/run)

.PHONY: all test demo plugin llama test-llama install package wheel test-python product lint fuzz format configure tenon lint-tools
.NOTPARALLEL:

all: configure
	cmake --build $(BUILD) --parallel $(JOBS)

tenon: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target tenon

plugin: override CMAKE_FLAGS += -DTENON_GGML_SOURCE=$(or $(realpath $(wildcard $(GGML))),$(error GGML=folder names ggml's sources))
plugin: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target ggml-tenon

llama:
	@$(SETUP) build
	cmake -S $(LLAMA_SOURCE) -B $(LLAMA_BUILD) -G Ninja --log-level=ERROR -DCMAKE_BUILD_TYPE=None \
	  -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_C_COMPILER_LAUNCHER=ccache \
	  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_FLAGS=-fmacro-prefix-map=$(LLAMA_SOURCE)/= \
	  -DCMAKE_PROJECT_ggml_INCLUDE=$(CURDIR)/$(CHECKS)/llama.cmake -DBUILD_SHARED_LIBS=ON -DGGML_NATIVE=OFF \
	  -DGGML_OPENMP=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_SERVER=OFF -DLLAMA_BUILD_APP=OFF -DLLAMA_ALL_WARNINGS=OFF
	cmake --build $(LLAMA_BUILD) --parallel $(JOBS) --target $(LLAMA_TARGETS)

test-llama: override CMAKE_FLAGS += -DTENON_GGML_SOURCE=$(LLAMA_SOURCE)/ggml -DTENON_GGML_BUILD=$(abspath $(LLAMA_BUILD))
test-llama: llama configure $(VENV)/scripts-installed
	cmake --build $(BUILD) --parallel $(JOBS) --target test-ggml-plugin ggml-preload
	PYTHON=$(VENV)/bin/python JOBS=$(JOBS) tests/ggml/plugin/run.sh $(BUILD) $(LLAMA_BUILD)

product: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target tenon tenon_shared

install: product
	cmake --install $(BUILD) --prefix $(PREFIX)

package: product
	@$(SETUP) package
	cpack --config $(BUILD)/CPackConfig.cmake

# Its build lies as deep as the main one, so that ccache has the objects.
wheel: $(VENV)/python-installed
	@$(SETUP) build
	@$(SETUP) wheel
	rm -rf $(BUILD)/wheel
	CMAKE_ARGS="-DCMAKE_CXX_COMPILER_LAUNCHER=ccache $(CMAKE_FLAGS)" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	  $(VENV)/bin/pip wheel --disable-pip-version-check --no-deps --no-build-isolation --wheel-dir $(BUILD)/wheel \
	  --config-settings build-dir=$(WHEEL_BUILD) .

test-python: wheel $(TEST_VENV)/installed
	tests/python/installed.sh $(BUILD)/wheel/tenon-*.whl $(CMAKE_FLAGS)
	$(TEST_VENV)/bin/pip install --quiet --disable-pip-version-check --no-deps --force-reinstall $(BUILD)/wheel/tenon-*.whl
	$(TEST_VENV)/bin/python -m pytest -q -p no:cacheprovider --numprocesses $(JOBS) tests/python

test: all
	@$(SETUP) package
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure

demo: tenon
	TENON=$(abspath $(BUILD))/bin/tenon examples/demo.sh

# clang-tidy needs the headers that the build generates.
lint: tenon lint-tools
	clang-format-22 --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff format --no-cache --check $(PYTHON_FILES)
	$(VENV)/bin/ruff check --no-cache $(PYTHON_FILES)
	$(VENV)/bin/mypy --cache-dir $(BUILD)/mypy $(filter-out tests/python/%,$(PYTHON_FILES))
	shellcheck $(SHELL_FILES)
	$(BUILD)/bin/tenon lint motifs kernels 2>&1 | awk '{ print } / 0 errors, 0 warnings$$/ { clean = 1 } END { exit !clean }'
	$(if $(UNBUILT),@echo "clang-tidy skips $(UNBUILT): run make test-llama first")
	printf '%s\n' $(CXX_SOURCES) | xargs -P $(JOBS) -n 1 clang-tidy-22 --quiet -p $(BUILD)
	$(if $(wildcard $(WHEEL_BUILD)),printf '%s\n' python/native/*.cpp | xargs -P $(JOBS) -n 1 clang-tidy-22 --quiet -p $(WHEEL_BUILD),\
	  @echo "clang-tidy skips python/native: run make wheel first")

fuzz: | $(CUDA_ROOT)/include/nvrtc.h
	$(MAKE) configure BUILD=$(FUZZ_BUILD) CUDA_ROOT=$(CUDA_ROOT) CMAKE_FLAGS="$(CMAKE_FLAGS) -DTENON_FUZZ=ON"
	cmake --build $(FUZZ_BUILD) --parallel $(JOBS) --target fuzz-source fuzz-data fuzz-data-seeds
	tests/fuzz/run.sh $(FUZZ_BUILD) source $(FUZZ_SECONDS)
	tests/fuzz/run.sh $(FUZZ_BUILD) data $(FUZZ_SECONDS)

format: lint-tools
	clang-format-22 -i $(CXX_FILES)
	$(VENV)/bin/ruff format --no-cache $(PYTHON_FILES)

configure: | $(CUDA_ROOT)/include/nvrtc.h
	@$(SETUP) build
	cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
	  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DTENON_CUDA_ROOT=$(CUDA_ROOT) $(CMAKE_FLAGS)

lint-tools: $(VENV)/lint-installed
	@$(SETUP) lint

$(VENV)/bin/pip:
	@$(SETUP) venv
	python3 -m venv $(VENV)

$(VENV)/scripts-installed: scripts/requirements.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r scripts/requirements.txt
	touch $@

$(VENV)/python-installed: python/requirements.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(TEST_VENV)/installed: tests/python/requirements.txt | $(VENV)/bin/pip
	python3 -m venv $(TEST_VENV)
	$(TEST_VENV)/bin/pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@

$(VENV)/lint-installed: scripts/requirements.txt scripts/requirements-lint.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r scripts/requirements-lint.txt
	touch $@

$(NVRTC_WHEEL_ROOT)/include/nvrtc.h: | $(VENV)/bin/pip
	@echo "No CUDA toolkit with NVRTC 12.8 or newer was found. Installing: nvidia-cuda-nvrtc $(NVRTC_VERSION)"
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --upgrade --target $(NVRTC_WHEEL) \
	  nvidia-cuda-nvrtc==$(NVRTC_VERSION)
