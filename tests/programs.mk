# The programs that the tests and the benchmarks run. suites.mk runs them.

SUPPORT := tests/support
WORKLOADS := $(patsubst $(SUPPORT)/%.c,$(BUILD)/%,$(wildcard $(SUPPORT)/workloads/*.c))
SHIMS := $(patsubst $(SUPPORT)/%.c,$(BUILD)/%.so,$(wildcard $(SUPPORT)/shims/*.c))
PROGRAMS := $(patsubst $(SUPPORT)/%.c,$(BUILD)/%,$(wildcard $(SUPPORT)/programs/*.c))
BENCH_PROGRAMS := $(addprefix $(BUILD)/bench/,with_bpf made_month step_cost explain_score host_cost)

.PHONY: workloads support variants go-variants sanitized-address sanitized-thread cross-arm64

workloads: $(WORKLOADS)

# What any system test may count on.
support: all workloads variants $(SHIMS) $(PROGRAMS) $(BUILD)/programs/next_queue.bpf.o \
	$(BUILD)/packaging/cgprofd.1 $(BUILD)/packaging/cgprofd.bash

$(BUILD)/workloads/%: $(SUPPORT)/workloads/%.c
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_FLAGS) -O2 -fomit-frame-pointer -o $@ $< $(EXPORTS)

$(BUILD)/workloads/false_vm: EXPORTS := -rdynamic

$(BUILD)/shims/%.so: $(SUPPORT)/shims/%.c
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_FLAGS) -O2 -shared -fPIC -o $@ $<

FUSE_FLAGS = $(shell $(PKG_CONFIG) --cflags fuse3 | sed 's/-I/-isystem /g')
tidy/$(SUPPORT)/programs/hang.c: CPPFLAGS += $(FUSE_FLAGS)

$(BUILD)/programs/hang: $(SUPPORT)/programs/hang.c
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_FLAGS) $(FUSE_FLAGS) -O2 -o $@ $< $(shell $(PKG_CONFIG) --libs fuse3)

$(BUILD)/programs/next_queue.bpf.o: tests/system/counting/next_queue.bpf.c $(wildcard bpf/*.h include/cgprofd/*.h)
	@mkdir -p $(@D)
	@$(CLANG) $(BPF_FLAGS) -c -o $@ $<

# Programs that are linked with cgprofd's own code.

$(BUILD)/libcgprofd.a: $(filter-out %/cli/main.o,$(OBJECTS))
$(BUILD)/libbase.a: $(filter $(BUILD)/src/base/%,$(OBJECTS))

$(BUILD)/%.a:
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/programs/%: $(SUPPORT)/programs/%.c $(BUILD)/libcgprofd.a
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_FLAGS) $(CFLAGS) -o $@ $(filter %.c,$^) $(BUILD)/libcgprofd.a $(LIBRARIES)

$(BUILD)/bench/%: tests/bench/%.c $(BUILD)/libcgprofd.a
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_FLAGS) $(CFLAGS) -o $@ $(filter %.c,$^) $(BUILD)/libcgprofd.a $(LIBRARIES)

$(BUILD)/bench/made_month: tests/bench/made_host.c tests/bench/made_calls.c

WITH_SCENARIOS := $(BUILD)/programs/made_history $(BUILD)/bench/explain_score
$(WITH_SCENARIOS): $(wildcard $(SUPPORT)/unit/scenario*) $(addprefix $(SUPPORT)/unit/,made_samples.c json_tree.c)
$(WITH_SCENARIOS): private PROJECT_FLAGS += -I$(SUPPORT)/unit
tidy/$(SUPPORT)/programs/made_history.c tidy/tests/bench/explain_score.c: CPPFLAGS += -I$(SUPPORT)/unit

$(BUILD)/bench/with_bpf: tests/bench/with_bpf.c
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) -O2 -o $@ $< $(shell $(PKG_CONFIG) --libs libbpf)

# Builds with sanitizers.

SANITIZED := $(BUILD)/sanitized
SANITIZER_FLAGS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED_LINK = @$(CC) $(SANITIZER_FLAGS) -pthread -o $@ $^ $(LIBRARIES)
sanitized = $(patsubst %.c,$(SANITIZED)/%.o,$(1))

$(SANITIZED)/%.o: %.c | $(SKELETONS)
	@mkdir -p $(@D)
	@echo "SAN $<"
	@$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(SANITIZER_FLAGS) -MD -MP -c -o $@ $<

-include $(wildcard $(addprefix $(SANITIZED)/,*/*/*.d */*/*/*.d */*/*/*/*.d */*/*/*/*/*.d))

$(SANITIZED)/libcgprofd.a: $(call sanitized,$(filter-out src/cli/main.c,$(SOURCES)))

sanitized-address: $(SANITIZED)/cgprofd

$(SANITIZED)/cgprofd: $(call sanitized,$(SOURCES) $(SUPPORT)/sanitizers/safe_fork.c)
	$(SANITIZED_LINK) -Wl,--wrap=fork

$(SANITIZED)/cgprofd-damaging: \
		$(call sanitized,$(SOURCES) tests/system/runtimes/damage.c $(SUPPORT)/sanitizers/safe_fork.c)
	$(SANITIZED_LINK) -Wl,--wrap=fork,--wrap=stack_find,--wrap=standby_read,--wrap=targets_add,--wrap=code_open_runtime

sanitized-thread:
	@$(MAKE) all BUILD=$(BUILD)/tsan CFLAGS="-O1 -g -fsanitize=thread" LDFLAGS=$(SUPPORT)/sanitizers/options.c

# Each tests/unit/DIRECTORY/test_NAME.c is one cmocka program.

UNIT := $(SANITIZED)/tests/unit
$(SANITIZED)/tests/unit/%.o tidy/tests/unit/%: CPPFLAGS += -I$(SUPPORT)/unit

$(UNIT)/%: $(UNIT)/%.o $(call sanitized,$(wildcard $(SUPPORT)/unit/*.c)) $(SANITIZED)/libcgprofd.a
	$(SANITIZED_LINK) -lcmocka

# The feed's test brings CPUs and buffers of its own.
$(UNIT)/sample/test_feed: LIBRARIES += -Wl,--wrap=perf_ring_open,--wrap=libbpf_num_possible_cpus,--wrap=get_nprocs
# The symbolizer's test brings its own list of blocked tasks, and its own clock.
$(UNIT)/symbolize/test_symbolizer: LIBRARIES += -Wl,--wrap=off_cpu_start,--wrap=off_cpu_stop,--wrap=clock_gettime
# Its opener forks while other threads allocate, which ASan alone does not survive.
$(UNIT)/symbolize/test_symbolizer: $(call sanitized,$(SUPPORT)/sanitizers/safe_fork.c)
$(UNIT)/symbolize/test_symbolizer: LIBRARIES += -Wl,--wrap=fork
# The tests of HTTP bring a clock of their own.
$(UNIT)/http/test_client $(UNIT)/http/test_server: LIBRARIES += -Wl,--wrap=clock_gettime
# The opener's test brings a debug file of its own.
$(UNIT)/symbolize/test_opener: LIBRARIES += -Wl,--wrap=procfs_open_in_root

# Programs for the guests.

# The workloads' rule takes no LDFLAGS, so the choice of linker is part of CC.
cross-arm64:
	@sysroot=$$($(PYTHON) -B $(SUPPORT)/packages.py) && \
	PKG_CONFIG_SYSROOT_DIR=$$sysroot PKG_CONFIG_PATH= \
	PKG_CONFIG_LIBDIR=$$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$$sysroot/usr/share/pkgconfig \
	$(MAKE) all workloads variants go-variants $(BUILD)/arm64/bench/with_bpf GOARCH=arm64 OBJCOPY=$(LLVM_OBJCOPY) \
		BUILD=$(BUILD)/arm64 CC="$(CLANG) --target=aarch64-linux-gnu --sysroot=$$sysroot -fuse-ld=lld -Qunused-arguments"

# Builds of the workload `stacks` whose first segment is executable, as GNU ld makes it on arm64.
# `joined` has its symbols. The other two have them in a debug file, each under its own build id.
OBJCOPY ?= objcopy
LLVM_OBJCOPY ?= llvm-objcopy
VARIANT = @$(CC) $(PROJECT_FLAGS) -O2 -fomit-frame-pointer -o $@ $< -Wl,-z,noseparate-code \
	$(if $(findstring lld,$(CC)),-Xlinker --no-rosegment)

variants: $(addprefix $(BUILD)/variants/,joined stripped packaged)

$(BUILD)/variants/joined: $(SUPPORT)/workloads/stacks.c
	@mkdir -p $(@D)
	$(VARIANT)

$(BUILD)/variants/stripped: BUILD_ID := deb0123456789abc
$(BUILD)/variants/packaged: BUILD_ID := c0ffee0123456789
$(BUILD)/variants/stripped $(BUILD)/variants/packaged: $(SUPPORT)/workloads/stacks.c
	@mkdir -p $(@D)
	$(VARIANT) -Wl,--build-id=0x$(BUILD_ID)
	@$(OBJCOPY) --only-keep-debug $@ $@.debug
	@$(OBJCOPY) --strip-all $@

# The Go program of the runtimes' tests, as it is most often shipped, and with C code. lld leaves the
# addresses in a PIE's data to the loader, which GNU ld does not.
GO_PROGRAMS := tests/system/runtimes/programs/go
GO_BUILD = cd $(GO_PROGRAMS) && GOARCH=$(GOARCH) CC="$(CC)" go build -buildvcs=false -o $(abspath $@)

go-variants: $(addprefix $(BUILD)/variants/,go-pure go-cgo)

$(BUILD)/variants/go-pure: export CGO_ENABLED := 0
$(BUILD)/variants/go-pure: $(wildcard $(GO_PROGRAMS)/scenes/*)
	$(GO_BUILD) -ldflags='-s -w' ./scenes

$(BUILD)/variants/go-cgo: export CGO_ENABLED := 1
$(BUILD)/variants/go-cgo: $(wildcard $(GO_PROGRAMS)/scenes/*)
	$(GO_BUILD) -buildmode=pie -ldflags=-extldflags=-fuse-ld=lld ./scenes
