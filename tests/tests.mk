# Tests and checks. CORPUS=DIR adds the tests that read other people's recordings, and
# HARDWARE=DIR those that compare with tables of event codes and counter readings.
# CLI_TESTS="lint fix" chooses files of tests/cli,
# and SKIP_UNIT_TESTS=search omits one of tests/unit.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
CLI_TESTS ?= *
C_FILES = $(shell find cmd core demo packaging probes reports tests -name '*.[ch]' -o -name '*.cc')

.PHONY: test unit-test cli-test browser-test bench lint format tidy

$(BUILD)/tests/%.o: WARNINGS := -Wall

$(UNIT_TESTS): %: %.o $(call objects,$(UNIT_SUPPORT)) $(BUILD)/libuopscope.a
	@echo "  LINK    $@"
	$(Q)$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

$(addprefix $(BUILD)/tests/tools/,move instrument winners): %: %.o $(BUILD)/libuopscope.a
	@echo "  LINK    $@"
	$(Q)$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

test: unit-test cli-test

# None reads the clock, so they can run side by side.
unit-test: $(filter-out $(SKIP_UNIT_TESTS:%=run/$(BUILD)/tests/unit/test_%),$(UNIT_TESTS:%=run/%))

run/%: %
	$(Q)HARDWARE=$(abspath $(HARDWARE)) $<

# These start after the unit tests, except under the sanitizers, where one of those takes a minute.
cli-test: $(BUILD)/uopscope $(addprefix $(BUILD)/tests/tools/,instrument move winners) \
		| $(if $(SANITIZE),,unit-test)
	$(Q)UOPSCOPE=$(abspath $<) CORPUS=$(abspath $(CORPUS)) HARDWARE=$(abspath $(HARDWARE)) \
		$(PYTHON) -B -m pytest -q -rs -p no:cacheprovider -n auto $(CLI_TESTS:%=tests/cli/test_%.py) $(PYTEST_FLAGS)

browser-test: $(BUILD)/uopscope
	$(Q)UOPSCOPE=$(abspath $<) $(PYTHON) -B -m pytest -q -rs -p no:cacheprovider -n auto tests/cli/browser_pages.py

bench: $(BUILD)/uopscope $(addprefix $(BUILD)/tests/tools/,instrument move winners)
	$(Q)set -e; for script in tests/bench/*.py; do UOPSCOPE=$(abspath $<) $(PYTHON) -B $$script; echo; done

format:
	$(Q)clang-format -i $(C_FILES)

lint: tidy
	$(Q)clang-format --dry-run --Werror $(C_FILES)
	$(Q)scripts/check-layers
	$(Q)shellcheck .ci/run scripts/* packaging/*.bash
	$(Q)npx --yes eslint@8.57.1 reports/html
	$(Q)mandoc -T lint -W warning man/*
	$(Q)$(PYTHON) -m flake8 --max-line-length 100 tests

tidy: $(patsubst %,tidy/%,$(filter %.c,$(C_FILES)))

# The analyser's full search of every function would take longer than all the tests.
tidy/%.bpf.c: LANGUAGE := $(BPF_LANGUAGE)
tidy/%.bpf.c: WARNINGS := -Wall -Wextra
tidy/demo/%: WARNINGS += -Wno-missing-prototypes
tidy/tests/%: WARNINGS :=
tidy/%: %
	$(Q)clang-tidy --quiet $< -- $(LANGUAGE) $(WARNINGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=15000

-include tests/fuzz/fuzz.mk
