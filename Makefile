VERSION := 0.1.0

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool || echo bpftool)
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now

ifeq ($(MAKELEVEL),0)
MAKEFLAGS += --jobs=$(shell nproc) --no-print-directory
endif
# In `make deps run`, nothing may start before the packages are there.
ifneq ($(filter deps clean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

# A newer compiler's warnings must not stop a user's build, so only tests and lint fail on them.
export WERROR ?= $(if $(filter test% lint% tidy/% cross-% sanitized-%,$(MAKECMDGOALS)),-Werror)
WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers
PROJECT_FLAGS := -std=gnu17 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -pthread -Isrc -Iinclude \
	-DPAGE_SCRIPT='"$(BUILD)/web/page.js"' -isystem $(BUILD)/bpf $(WARNINGS)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -I. -Iinclude -Wall $(WERROR)
LIBRARIES = $(shell $(PKG_CONFIG) --libs libbpf libsystemd libmicrohttpd zlib libcap \
	libelf libdw libseccomp libcgroup ncursesw libcurl yajl libxxhash libzstd nettle gnutls sqlite3 liblzma libdebuginfod) -lpfm -liberty -lm

SOURCES := $(sort $(shell find src -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/bpf/%.skel.h,$(wildcard bpf/*.bpf.c))

.PHONY: all deps run clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/cgprofd

# Beside goals that only build, as in `make deps run`, the tests' packages are left out.
OTHER_GOALS := $(filter-out deps,$(MAKECMDGOALS))
deps:
	packaging/install-deps $(if $(OTHER_GOALS),$(if $(filter-out all run install deb image,$(OTHER_GOALS)),,build))

run: $(BUILD)/cgprofd
	$< --dump

clean:
	rm -rf $(BUILD)

$(BUILD)/cgprofd: $(OBJECTS)
	@echo "LD  $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(LIBRARIES)

$(BUILD)/%.o: %.c | $(SKELETONS)
	@mkdir -p $(@D)
	@echo "CC  $<"
	@$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

# The programs use no architecture's registers, so one object serves x86-64 and arm64.
$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	@echo "BPF $<"
	@$(CLANG) $(BPF_FLAGS) -MD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.debug $<
	@$(BPFTOOL) gen object $@ $@.debug

$(BUILD)/bpf/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@$(BPFTOOL) gen skeleton $< name $*_bpf > $@

$(BUILD)/web/page.js: tools/join-modules $(wildcard src/web/*.js)
	@mkdir -p $(@D)
	$< src/web >$@

# A client and a daemon talk only if they were built from the same sources.
DIGESTED := $(sort $(shell find src include -name '*.[ch]'))
$(BUILD)/src/http/version.o $(BUILD)/sanitized/src/http/version.o: $(DIGESTED)
%/http/version.o tidy/src/http/version.c: private PROJECT_FLAGS += \
	-DSOURCE_DIGEST='"$(shell cat $(DIGESTED) | sha256sum | cut -c-12)"'

# The compiler's dependency files leave out what .incbin reads.
$(BUILD)/src/output/page/page.o $(BUILD)/sanitized/src/output/page/page.o: $(BUILD)/web/page.js \
	src/web/page.html src/web/page.css

-include $(wildcard tests/programs.mk tests/suites.mk tests/drill/drill.mk tests/lint.mk packaging/*.mk $(BUILD)/bpf/*.d $(OBJECTS:.o=.d))
