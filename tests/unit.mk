# Each tests/unit/test_NAME.c is one cmocka program. `make test-unit-NAME` runs one of them.

SANITIZED := $(BUILD)/sanitized
SANITIZER_FLAGS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined \
	-fno-sanitize-recover=all

UNIT_PROGRAMS := $(wildcard tests/unit/test_*.c)
UNIT_SUPPORT := $(filter-out $(UNIT_PROGRAMS),$(wildcard tests/unit/*.c))
UNIT_TARGETS := $(UNIT_PROGRAMS:tests/unit/test_%.c=test-unit-%)

.PHONY: test-unit $(UNIT_TARGETS)

test-unit: $(UNIT_TARGETS)

# The programs run in parallel, so each keeps its output back and shows it only if it fails.
$(UNIT_TARGETS): test-unit-%: $(SANITIZED)/tests/unit/test_%
	@UBSAN_OPTIONS=print_stacktrace=1 $< >$<.log 2>&1 || { cat $<.log; exit 1; }
	@echo "PASS $* ($$(grep -c ' OK ]' $<.log) tests)"

$(SANITIZED)/tests/unit/test_%: $(SANITIZED)/tests/unit/test_%.o \
		$(UNIT_SUPPORT:%.c=$(SANITIZED)/%.o) $(SANITIZED)/libcgprofd.a
	@$(CC) $(SANITIZER_FLAGS) -pthread -o $@ $^ $(LIBRARIES) -lcmocka

$(SANITIZED)/libcgprofd.a: $(patsubst %.c,$(SANITIZED)/%.o,$(filter-out src/cli/main.c,$(SOURCES)))
	@rm -f $@
	@$(AR) qcs $@ $^

$(SANITIZED)/%.o: %.c | $(SKELETONS)
	@mkdir -p $(@D)
	@echo "SAN $<"
	@$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(SANITIZER_FLAGS) -MD -MP -c -o $@ $<

-include $(wildcard $(SANITIZED)/*/*/*.d $(SANITIZED)/*/*/*/*.d)

# The feed's test brings CPUs and buffers of its own.
$(SANITIZED)/tests/unit/test_feed: LIBRARIES += -Wl,--wrap=perf_ring_open,--wrap=libbpf_num_possible_cpus,--wrap=get_nprocs
# The symbolizer's test brings its own list of blocked tasks.
$(SANITIZED)/tests/unit/test_symbolizer: LIBRARIES += -Wl,--wrap=off_cpu_start,--wrap=off_cpu_stop
# The opener's test brings a debug file of its own.
$(SANITIZED)/tests/unit/test_opener: LIBRARIES += -Wl,--wrap=procfs_open_in_root

# The confined code links with base alone, and with no library that is for a privileged job.
.PHONY: test-unwinder-links
test-unit: test-unwinder-links
test-unwinder-links: $(filter $(BUILD)/src/unwinder/%,$(OBJECTS)) $(BUILD)/libbase.a
	@$(CC) -nostartfiles -Wl,--entry=unwinder_main -o $(BUILD)/unwinder-alone $^ \
		$(shell $(PKG_CONFIG) --libs libelf libdw libseccomp libcap liblzma zlib libzstd) -liberty
	@! nm -u $(BUILD)/unwinder-alone | grep -wE '(f?open|openat|socket|connect|fork|exec[lv]e?|kill|syscall|ptrace)'
	@echo "PASS unwinder-links"

$(BUILD)/libbase.a: $(filter $(BUILD)/src/base/%,$(OBJECTS))
	@rm -f $@
	@$(AR) qcs $@ $^
