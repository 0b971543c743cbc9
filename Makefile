# Targets: all (build/uopscope), demo, install, uninstall, deb, static, test, browser-test, lint,
# bench, fuzz and clean. V=1 shows the commands.
# SANITIZE=1 builds with ASan and UBSan, and WERROR=1 makes warnings errors.

BUILD ?= build$(if $(SANITIZE),/sanitize)
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
BPF_CC ?= clang
PYTHON ?= /usr/bin/python3
Q := $(if $(V),,@)

PACKAGES := glib-2.0 jansson libdw libelf libzstd zlib libdeflate libbpf
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
# GLib warns of calls newer than Debian 12's version, and not of those that it deprecates later.
GLIB_API := -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74
LANGUAGE := -std=gnu11 -D_GNU_SOURCE $(GLIB_API) -I. -I$(BUILD) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
BPF_LANGUAGE := -target bpf -std=gnu11 -I. -idirafter /usr/include/x86_64-linux-gnu
OTHER_LIBRARIES := -lZydis -lpfm -liberty -lm
LIBRARIES := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(OTHER_LIBRARIES)

LIBRARY_SOURCES := $(filter-out %.bpf.c,$(sort $(shell find core probes reports -name "*.[cS]")))
COMMAND_SOURCES := $(wildcard cmd/*.c)
objects = $(patsubst %,$(BUILD)/%.o,$(basename $(1)))

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/uopscope

$(BUILD)/uopscope: $(call objects,$(COMMAND_SOURCES)) $(BUILD)/libuopscope.a
	@echo "  LINK    $@"
	$(Q)$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/libuopscope.a: $(call objects,$(LIBRARY_SOURCES))
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/%.o: %.c
	@echo "  CC      $<"
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -MMD -MP -c -o $@ $<

$(BUILD)/%.o: %.S
	@echo "  AS      $<"
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -I. -MMD -MP -c -o $@ $<

# The BPF object is embedded in the binary. Its map is described by the types that -g emits.
$(BUILD)/probes/record/calls_bpf.o: $(BUILD)/probes/record/calls.bpf.o
$(BUILD)/%.bpf.o: %.bpf.c
	@echo "  BPF     $<"
	$(Q)mkdir -p $(@D)
	$(Q)$(BPF_CC) $(BPF_LANGUAGE) -Wall -Wextra $(if $(WERROR),-Werror) -O2 -g \
		-fdebug-prefix-map=$(CURDIR)=. -MMD -MP -c -o $@ $<

$(BUILD)/reports/html/html.o: $(wildcard reports/html/*)

clean:
	rm -rf build

-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d $(BUILD)/*/*/*/*.d)
-include tests/tests.mk
-include demo/demo.mk
-include packaging/install.mk
