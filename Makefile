# Shortcuts for the CMake presets. DEVELOPERS.md describes each goal.

PREFIX ?= /usr/local
JOBS ?= $(shell nproc)

# Tests and benchmarks need more packages, so they join the build only once they have been asked for.
TESTS = $(if $(wildcard build/release/CTestTestfile.cmake),ON,OFF)
BENCHMARKS = $(if $(wildcard build/release/bench/cmake_install.cmake),ON,OFF)
CONFIGURE = cmake --preset release --log-level=WARNING -DMRC_TESTS=$(TESTS) -DMRC_BENCHMARKS=$(BENCHMARKS)
BUILD = cmake --build --preset release --parallel $(JOBS)

.PHONY: all demo train test test-torch test-bare sanitize tsan fuzz soak seeds bench install deb lint check-units clean
.NOTPARALLEL:

all:
	@scripts/install-packages.sh build
	$(CONFIGURE) $(CMAKE_FLAGS)
	$(BUILD)

demo:
	@scripts/install-packages.sh build
	$(CONFIGURE) $(CMAKE_FLAGS)
	$(BUILD) --target mrc
	build/release/bin/mrc demo $(ARGS)

train:
	@scripts/install-packages.sh build
	$(CONFIGURE) $(CMAKE_FLAGS)
	$(BUILD) --target mrc mrc_shared
	python=$$(scripts/torch-python.sh) && "$$python" examples/training/in_lab.py $(ARGS)

test: TESTS = ON
test:
	@scripts/install-packages.sh build test deb mpi
	$(CONFIGURE) $(CMAKE_FLAGS)
	$(BUILD)
	ctest --preset release --parallel $(JOBS) $(ARGS)

test-torch:
	@scripts/install-packages.sh build
	$(CONFIGURE) $(CMAKE_FLAGS)
	$(BUILD) --target mrc mrc_shared
	tests/api/pytorch/run.sh $(ARGS)

test-bare:
	@scripts/install-packages.sh bare
	tests/install/bare.sh $(ARGS)

sanitize:
	@scripts/install-packages.sh build test sanitize mpi
	cmake --preset sanitize --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build --preset sanitize --parallel $(JOBS)
	ctest --preset sanitize --parallel $(JOBS) $(ARGS)

soak: TESTS = ON
soak:
	@scripts/install-packages.sh build test
	$(CONFIGURE) $(CMAKE_FLAGS)
	$(BUILD) --target mrc soak_node
	python3 -B tests/soak/soak.py $(ARGS)

seeds: TESTS = ON
seeds: SEEDS = 1-1000000
seeds:
	@scripts/install-packages.sh build test
	$(CONFIGURE) $(CMAKE_FLAGS)
	$(BUILD) --target fault_harness
	build/release/bin/fault_harness --seeds $(SEEDS)
	build/release/bin/fault_harness --hostile --seeds $(SEEDS)
	build/release/bin/fault_harness --rc --seeds $(SEEDS)
	build/release/bin/fault_harness --rc --hostile --seeds $(SEEDS)

# Some reports come from processes whose status no test sees. Clang 14's runtime needs fixed addresses on newer kernels.
tsan:
	@scripts/install-packages.sh build test sanitize
	cmake --preset tsan --log-level=WARNING $(CMAKE_FLAGS)
	setarch -R cmake --build --preset tsan --parallel $(JOBS)
	rm -f build/tsan/race.*
	setarch -R ctest --preset tsan --parallel $(JOBS) $(ARGS); status=$$?; ! grep -hs '' build/tsan/race.* && exit $$status

fuzz:
	@scripts/install-packages.sh build test sanitize
	cmake --preset fuzz --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build --preset fuzz --parallel $(JOBS)
	JOBS=$(JOBS) tests/fuzz/run.sh $(ARGS)

bench: BENCHMARKS = ON
bench:
	@scripts/install-packages.sh build bench mpi
	$(CONFIGURE) $(CMAKE_FLAGS)
	$(BUILD)
	python3 bench/run.py $(ARGS)

# Not every shell expands the tilde in PREFIX=~/dir. CMake reads DESTDIR from the environment.
install: all
	umask 022 && cmake --install build/release --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

deb:
	@scripts/install-packages.sh build deb mpi
	$(CONFIGURE) $(CMAKE_FLAGS)
	$(BUILD)
	cpack --config build/release/CPackConfig.cmake -B build

lint:
	@scripts/install-packages.sh build test lint mpi
	cmake --preset lint --log-level=WARNING $(CMAKE_FLAGS)
	JOBS=$(JOBS) scripts/lint.sh

check-units:
	@scripts/install-packages.sh build test mpi
	cmake --preset edit --log-level=WARNING $(CMAKE_FLAGS)
	JOBS=$(JOBS) scripts/check-units.py $(ARGS)

clean:
	rm -rf build
