# Short names for the usual jobs. Each installs what it needs first. CMake does the building.
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)

need := scripts/install-packages
venv := .venv/bin
c_files = $(shell find include src python tests bench examples -name '*.[ch]' -o -name '*.cpp')
with_peers = PATH="$$PATH:$(CURDIR)/build/peers/valkey/bin" \
    TIFFIN_FEAST_PYTHON="$${TIFFIN_FEAST_PYTHON:-$(CURDIR)/build/peers/feast/bin/python}"

.PHONY: all sdk demo test test-all test-sanitized lint format bench install clean

all:
	@$(need) tools library program test
	@test -f build/Makefile -o -f build/build.ninja || cmake -B build -DTIFFIN_TESTS=ON
	@cmake --build build --parallel $(JOBS) -- --quiet

$(venv)/python:
	@$(need) python
	python3 -m venv .venv

# The Python package, with what its tests and linters need, in .venv.
sdk: all $(venv)/python
	$(venv)/pip install --quiet --disable-pip-version-check --config-settings build-dir=build/wheel '.[dev]'

demo: all
	@scripts/demo build/tiffin

test: sdk
	ctest --test-dir build --output-on-failure --parallel $(JOBS)
	$(venv)/pytest -m 'not redis and not feast'

test-all: test
	@scripts/install-peers
	$(with_peers) $(venv)/pytest -m 'redis or feast'

test-sanitized: all
	cmake -B build/sanitized -DTIFFIN_TESTS=ON -DCMAKE_BUILD_TYPE=Debug \
	    -DTIFFIN_SANITIZE=address,undefined
	cmake --build build/sanitized --parallel $(JOBS) -- --quiet
	ctest --test-dir build/sanitized --output-on-failure --parallel $(JOBS)

lint: sdk
	@$(need) lint
	@clang-format --dry-run --Werror $(c_files)
	@scripts/tidy $(c_files)
	$(venv)/ruff check
	$(venv)/ruff format --check
	$(venv)/mypy --strict python/tiffin

format: sdk
	@$(need) lint
	@clang-format -i $(c_files)
	$(venv)/ruff check --select I --fix
	$(venv)/ruff format

bench: sdk
	@$(need) bench
	@scripts/install-peers
	$(with_peers) bench/run

install: all
	cmake --install build --prefix $(PREFIX)

clean:
	rm -rf build dist .venv
