/* The symbolizer with a real opener and unwinder, on samples that this program takes of itself. */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <ucontext.h>

#include "base/file.h"
#include "cgprofd/losses.h"
#include "output/profile_formats.h"
#include "profile/profile.h"
#include "sample/off_cpu_run.h"
#include "sample/sleeps.h"
#include "symbolize/images.h"
#include "symbolize/opener/main.h"
#include "symbolize/opener/procfs.h"
#include "unit.h"
#include "unwinder/machine.h"
#include "unwinder/unwinder.h"

#define FRAME __attribute__((noinline, no_sanitize("address"))) static
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define PAGE 4096
#define PATIENCE_S 120

enum {
	OPENER,
	UNWINDER
};

struct lab {
	_Atomic uint64_t losses[LOSS_COUNT];
	struct samples *samples;
	struct symbolizer *symbolizer;
	struct raw_sample raw;
	struct buffer folded;
	bool flushed;
};

static ARRAY(char *) temporary;
/* Time passes only as it is looked at, or as a test moves it, so that no helper is ever late. The
 * helpers have 0 here, and the real clock. */
static uint64_t present_ns = HOUR;

typeof(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;
size_t __sanitizer_get_current_allocated_bytes(void);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (!present_ns)
		return __real_clock_gettime(clock, time);
	*time = to_timespec(++present_ns);
	return 0;
}

/* The symbolizer starts its helpers from this very program. */
__attribute__((constructor)) static void run_as_helper(int argc, char **argv)
{
	if (argc == 2 && *argv[1] == '-')
		present_ns = 0;
	if (argc == 2 && streq(argv[1], UNWINDER_COMMAND))
		_exit(unwinder_main());
	if (argc == 2 && streq(argv[1], OPENER_COMMAND))
		_exit(opener_main());
}

static void set_register(struct raw_sample *raw, int dwarf_number, uint64_t value)
{
	for (size_t place = 0; place < MAX_REGISTER_WORDS; place++) {
		uint64_t probe[MAX_REGISTER_WORDS] = {};
		struct machine machine = {};

		probe[place] = 1;
		machine_load(&machine, probe);
		if (dwarf_number < 0 ? machine.pc : machine.registers[dwarf_number])
			raw->registers[place] = value;
	}
}

static void identify(struct raw_sample *raw)
{
	AUTO_FREE char *text = read_file("/proc/self/stat");

	raw->code_end = stat_field(text, 27);
	raw->stack_start = stat_field(text, 28);
	raw->pid = raw->ns_pid = raw->tid = getpid();
	raw->cgroup = raw->weight = 1;
	snprintf(raw->comm, sizeof(raw->comm), "test");
}

/* As BPF would see this function, just after its call. */
FRAME void inner_function(struct raw_sample *raw)
{
	ucontext_t context;
	const volatile char *stack;

	getcontext(&context);
#if defined(__x86_64__)
	raw->stack_address = context.uc_mcontext.gregs[REG_RSP];
	set_register(raw, -1, context.uc_mcontext.gregs[REG_RIP]);
	set_register(raw, REGISTER_FP, context.uc_mcontext.gregs[REG_RBP]);
#elif defined(__aarch64__)
	raw->stack_address = context.uc_mcontext.sp;
	set_register(raw, -1, context.uc_mcontext.pc);
	set_register(raw, REGISTER_FP, context.uc_mcontext.regs[REGISTER_FP]);
#endif
	set_register(raw, REGISTER_SP, raw->stack_address);
	raw->stack_size = MIN(raw->stack_start + 8 - raw->stack_address, MAX_STACK_COPY);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is the stack pointer */
	stack = (const char *)raw->stack_address;
	for (uint32_t i = 0; i < raw->stack_size; i++)
		raw->data[i] = stack[i];
}

FRAME void outer_function(struct raw_sample *raw)
{
	inner_function(raw);
	NO_TAIL_CALL();
}

static struct lab *lab_new(size_t image_budget)
{
	struct lab *lab = NEW(struct lab);
	struct error error;

	lab->samples = samples_new();
	assert_int_equal(symbolizer_new(&(struct symbolizer_options){ lab->losses, &lab->samples,
								      image_budget },
					&lab->symbolizer, &error),
			 0);
	identify(&lab->raw);
	outer_function(&lab->raw);
	return lab;
}

static void lab_free(struct lab *lab)
{
	symbolizer_free(lab->symbolizer);
	samples_unref(lab->samples);
	buffer_release(&lab->folded);
	free(lab);
}
DEFINE_CLEANUP(struct lab *, lab_free)
#define AUTO_LAB AUTO(lab_free) struct lab

static void on_sample(void *context, const struct sample *sample)
{
	PUSH(((struct lab *)context)->samples->all, *sample);
}

static void submit(struct lab *lab)
{
	lab->raw.time_ns = now_ns();
	symbolizer_submit(lab->symbolizer, &lab->raw,
			  (struct sample_sink){ &lab->samples, on_sample, lab });
}

/* A sample of a leaf that has no caller. */
static void submit_at(struct lab *lab, const void *code)
{
	memset(lab->raw.registers, 0, sizeof(lab->raw.registers));
	set_register(&lab->raw, -1, (uintptr_t)code);
	submit(lab);
}

static void on_flushed(void *context)
{
	((struct lab *)context)->flushed = true;
}

/* A helper that has died is replaced after a while. */
static void run(struct lab *lab)
{
	struct helper_process helpers[N_HELPERS];

	symbolizer_helpers(lab->symbolizer, helpers);
	if (!helpers[OPENER].pid || !helpers[UNWINDER].pid)
		present_ns += 250 * MILLISECOND;
	symbolizer_run(lab->symbolizer);
}

static void flush(struct lab *lab)
{
	time_t deadline = time(NULL) + PATIENCE_S;
	struct pollfd fds[N_HELPERS];

	lab->flushed = false;
	symbolizer_flush(lab->symbolizer, on_flushed, lab);
	for (run(lab); !lab->flushed; run(lab)) {
		assert_true(time(NULL) < deadline);
		symbolizer_poll(lab->symbolizer, false, fds);
		poll(fds, LENGTH(fds), 20);
	}
	assert_int_equal(symbolizer_memory(lab->symbolizer), 0);
}

/* The stacks of all samples so far. */
static const char *folded(struct lab *lab)
{
	AUTO(profile_free) struct profile *profile = profile_new();

	flush(lab);
	profile->omit = OMIT_LINES;
	profile_add(profile, lab->samples, &(struct sample_filter){ 0, UINT64_MAX });
	lab->folded.size = 0;
	profile_write(&folded_format, profile, &lab->folded);
	return buffer_text(&lab->folded);
}

static pid_t helper(const struct lab *lab, int which)
{
	struct helper_process helpers[N_HELPERS];

	symbolizer_helpers(lab->symbolizer, helpers);
	assert_true(helpers[which].pid > 0);
	return helpers[which].pid;
}

static void await_successor(struct lab *lab, int which, pid_t killed)
{
	struct helper_process helpers[N_HELPERS];
	time_t deadline = time(NULL) + PATIENCE_S;

	do {
		assert_true(time(NULL) < deadline);
		usleep(1000);
		flush(lab);
		symbolizer_helpers(lab->symbolizer, helpers);
	} while (!helpers[which].pid || helpers[which].pid == killed);
}

TEST(a_stack_is_whole_and_named)
{
	AUTO_LAB *lab = lab_new(IMAGE_BUDGET);

	submit(lab);
	submit(lab);
	assert_contains(folded(lab), ";test;_start;");
	assert_contains(folded(lab), ";outer_function;inner_function 2\n");
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		assert_int_equal(lab->losses[loss], 0);
}

TEST(kills_from_outside_cost_no_sample_and_bar_no_file)
{
	AUTO_LAB *lab = lab_new(IMAGE_BUDGET);

	for (int round = 0; round < CHILD_DEATHS; round++) {
		pid_t unwinder = helper(lab, UNWINDER);

		assert_null(symbolizer_problem(lab->symbolizer));
		submit(lab);
		symbolizer_run(lab->symbolizer);
		kill(unwinder, SIGKILL);
		await_successor(lab, UNWINDER, unwinder);
	}
	assert_contains(folded(lab), ";outer_function;inner_function 3\n");
	assert_int_equal(lab->losses[LOSS_UNWINDER_RESTARTED], CHILD_DEATHS);
	assert_contains(symbolizer_problem(lab->symbolizer), "keeps dying");
}

TEST(the_sample_that_was_in_hand_at_a_crash_is_marked)
{
	AUTO_LAB *lab = lab_new(IMAGE_BUDGET);
	pid_t unwinder = helper(lab, UNWINDER);

	submit(lab);
	flush(lab);
	kill(unwinder, SIGSTOP);
	submit(lab);
	submit(lab);
	symbolizer_run(lab->symbolizer);
	kill(unwinder, SIGABRT);
	kill(unwinder, SIGCONT);
	assert_contains(folded(lab), ";[cut: unwinder down] 1\n");
	assert_contains(folded(lab), ";inner_function 2\n");
	assert_int_equal(lab->losses[LOSS_CUT_UNWINDER_DOWN], 1);
}

TEST(an_ignored_sigchld_that_was_inherited_costs_no_names)
{
	AUTO_LAB *lab = NULL;

	signal(SIGCHLD, SIG_IGN);
	lab = lab_new(IMAGE_BUDGET);
	submit(lab);
	assert_contains(folded(lab), ";outer_function;inner_function 1\n");
}

TEST(a_new_opener_opens_the_files_again)
{
	AUTO_LAB *lab = lab_new(IMAGE_BUDGET);
	pid_t opener = helper(lab, OPENER), unwinder = helper(lab, UNWINDER);

	submit(lab);
	flush(lab);
	kill(opener, SIGKILL);
	kill(unwinder, SIGKILL);
	await_successor(lab, OPENER, opener);
	await_successor(lab, UNWINDER, unwinder);
	submit(lab);
	assert_contains(folded(lab), ";outer_function;inner_function 2\n");
}

TEST(past_the_budget_a_file_loses_its_names_and_that_is_counted)
{
	AUTO_LAB *lab = lab_new(1);

	submit(lab);
	assert_lacks(folded(lab), "inner_function");
	assert_contains(folded(lab), "[cut: file not read]");
	assert_true(lab->losses[LOSS_FILE_OVER_BUDGET] > 0);
	assert_int_equal(lab->losses[LOSS_CUT_FILE_NOT_READ], 1);
}

/* The DWARF of this program and its libraries does not fit, but their symbols do. */
TEST(past_the_budget_lines_go_before_any_name)
{
	AUTO_LAB *lab = lab_new(2 << 20);

	submit(lab);
	assert_contains(folded(lab), ";test;_start;");
	assert_contains(folded(lab), ";outer_function;inner_function 1\n");
	assert_true(lab->losses[LOSS_FILE_LINES_LOST] > 0);
	assert_int_equal(lab->losses[LOSS_FILE_OVER_BUDGET], 0);
}

/* Maps a new file with these contents, and returns where `code` of the original lies in it. */
static const char *map_copy(const struct buffer *contents, const Dl_info *original)
{
	char path[] = "/tmp/cgprofd-copy-XXXXXX";
	AUTO_CLOSE int fd = mkstemp(path);
	char *base;

	assert_int_equal(write(fd, contents->data, contents->size), contents->size);
	base = mmap(NULL, contents->size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	assert_true(base != MAP_FAILED);
	PUSH(temporary, xstrdup(path));
	return base + ((char *)original->dli_saddr - (char *)original->dli_fbase);
}

static void remove_temporary_files(void)
{
	FOR_EACH(path, temporary) {
		unlink(*path);
		free(*path);
	}
	temporary.count = 0;
}

/* Each image takes more than an eighth of this budget, so forty would not fit. */
TEST(identical_files_share_a_parse_and_a_build_id_proves_nothing)
{
	AUTO_BUFFER struct buffer library = {};
	AUTO_CLOSE int fd = -1;
	const char *copies[41];
	Dl_info original;

	assert_true(dladdr(dlsym(RTLD_DEFAULT, "_cmocka_run_group_tests"), &original));
	fd = open(original.dli_fname, O_RDONLY);
	buffer_read(&library, fd);
	for (size_t i = 0; i < 40; i++)
		copies[i] = map_copy(&library, &original);
	*(char *)memmem(library.data, library.size, "_cmocka_run_group_tests", 23) = 'X';
	copies[40] = map_copy(&library, &original);

	AUTO_LAB *lab = lab_new(2 * library.size);

	for (size_t i = 0; i < LENGTH(copies); i++)
		submit_at(lab, copies[i]);
	assert_contains(folded(lab), ";_cmocka_run_group_tests 40\n");
	assert_contains(folded(lab), ";Xcmocka_run_group_tests 1\n");
	assert_int_equal(lab->losses[LOSS_FILE_OVER_BUDGET], 0);
	remove_temporary_files();
}

static FILE *open_perf_map(void)
{
	return fopen(*PUSH(temporary, xprintf("/tmp/perf-%d.map", getpid())), "w");
}

static void name_code(FILE *map, const char *code, const char *name)
{
	fprintf(map, "%" PRIxPTR " 100 %s\n", (uintptr_t)code, name);
	fflush(map);
}

TEST(generated_code_has_the_name_of_its_time_or_one_that_comes_later)
{
	char *code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	AUTO_LAB *lab = lab_new(IMAGE_BUDGET);
	AUTO(fclose) FILE *map = NULL;

	submit_at(lab, code);
	assert_contains(folded(lab), ";[jit]+0x");
	map = open_perf_map();
	name_code(map, code, "first");
	assert_contains(folded(lab), ";first 1\n");
	fseek(map, 1L << 40, SEEK_CUR);
	fputc('\n', map);
	name_code(map, code, "beyond_a_hole");
	submit_at(lab, code);
	assert_contains(folded(lab), ";beyond_a_hole 1\n");
	assert_int_equal(ftruncate(fileno(map), 0), 0);
	rewind(map);
	name_code(map, code + 0x200, "rewritten");
	submit_at(lab, code + 0x200);
	submit_at(lab, code + 1);
	assert_contains(folded(lab), ";rewritten 1\n");
	assert_contains(folded(lab), ";[jit]+0x");
	assert_contains(folded(lab), ";first 1\n");
	munmap(code, PAGE);
	remove_temporary_files();
}

static uint64_t serial_of_a_run(const char *code)
{
	AUTO_LAB *lab = lab_new(IMAGE_BUDGET);
	struct stack stack;

	submit_at(lab, code);
	flush(lab);
	stack = stacks_get(&lab->samples->stacks, lab->samples->all.items[0].stack);
	return stacks_frame(&lab->samples->stacks, stack.frames[stack.depth - 1]).process;
}

TEST(the_serials_of_generated_code_differ_between_runs_and_fit_48_bits)
{
	char *code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t first = serial_of_a_run(code), second = serial_of_a_run(code);

	assert_in_range(first, 1, (UINT64_C(1) << 48) - 1);
	assert_in_range(second, 1, (UINT64_C(1) << 48) - 1);
	assert_int_not_equal(first, second);
	munmap(code, PAGE);
}

static void pass_by(struct lab *lab, uint32_t first, uint32_t count)
{
	static const enum process_event_kind kinds[] = { PROCESS_FORK, PROCESS_EXEC, PROCESS_MAP,
							 PROCESS_EXIT };

	/* Every second one's exit is on a CPU that nobody watches, and it expires. */
	for (uint32_t pid = first; pid < first + count; pid++)
		for (size_t i = 0; i < LENGTH(kinds) - pid % 2; i++)
			symbolizer_process_event(lab->symbolizer,
						 &(struct process_event){ kinds[i], .pid = pid,
									  .parent = 1,
									  .code = { PAGE, PAGE },
									  .name = "/bin/a" });
	present_ns += MINUTE;
	flush(lab);
}

TEST(processes_that_are_never_sampled_leave_nothing_behind)
{
	AUTO_LAB *lab = lab_new(IMAGE_BUDGET);
	size_t before;

	pass_by(lab, 2, 2);
	before = __sanitizer_get_current_allocated_bytes();
	pass_by(lab, 4, 100000);
	assert_int_equal(__sanitizer_get_current_allocated_bytes(), before);
	assert_true(samples_empty(lab->samples));
}

static void sleep_event(struct lab *lab, struct sleeps *sleeps, enum sample_kind kind, uint32_t tid,
			uint64_t time_ns)
{
	lab->raw.kind = kind;
	lab->raw.tid = tid;
	lab->raw.time_ns = time_ns;
	sleeps_add(sleeps, &lab->raw);
}

TEST(sleeps_count_their_time_within_the_window)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_LAB *lab = lab_new(IMAGE_BUDGET);
	struct sleeps sleeps = { lab->symbolizer, profile, UINT64_MAX, UINT64_MAX };
	uint64_t values[6] = {};

	/* Thread 1 woke before its sample came in; thread 2 sleeps throughout. */
	sleep_event(lab, &sleeps, SAMPLE_RESUMED, 1, 20);
	sleep_event(lab, &sleeps, SAMPLE_ASLEEP, 1, 10);
	sleep_event(lab, &sleeps, SAMPLE_ASLEEP, 2, 10);
	sleeps.from_ns = 100;
	sleeps.to_ns = 200;
	sleep_event(lab, &sleeps, SAMPLE_ASLEEP, 3, 110);
	sleep_event(lab, &sleeps, SAMPLE_RESUMED, 3, 117);
	/* The end of thread 4's first sleep was lost. */
	sleep_event(lab, &sleeps, SAMPLE_ASLEEP, 4, 120);
	sleep_event(lab, &sleeps, SAMPLE_ASLEEP, 4, 170);
	/* This one was drawn from four. */
	lab->raw.weight = 4;
	sleep_event(lab, &sleeps, SAMPLE_ASLEEP, 5, 180);
	sleep_event(lab, &sleeps, SAMPLE_RESUMED, 5, 183);
	sleeps_close(&sleeps);
	flush(lab);
	FOR_EACH(sum, profile->sums->all)
		values[samples_task(profile->sums, sum->task).tid] += sum->value;
	assert_memory_equal(values, ((uint64_t[]){ 0, 0, 100, 7, 30, 12 }), sizeof(values));
}

static int iterator;

typeof(off_cpu_start) __wrap_off_cpu_start;
typeof(off_cpu_stop) __wrap_off_cpu_stop;

int __wrap_off_cpu_start(struct off_cpu *off_cpu, struct feed *feed,
			 void (*take)(void *context, const struct raw_sample *sample),
			 void *context)
{
	return iterator;
}

uint64_t __wrap_off_cpu_stop(struct off_cpu *off_cpu, struct feed *feed)
{
	return 0;
}

/* Takes over `list`, which stands for the BPF iterator. Returns whether that was read in full. */
static bool trace_sleepers(struct lab *lab, int list, struct profile *profile)
{
	struct off_cpu_order order = { .duration_ns = MILLISECOND, .profile = profile };
	struct off_cpu_run *run;

	iterator = list;
	run = off_cpu_run_start(&order, NULL, lab->symbolizer);
	for (; !off_cpu_run_advance(run, now_ns() + SECOND); usleep(1000))
		symbolizer_run(lab->symbolizer);
	flush(lab);
	off_cpu_run_free(run);
	assert_int_equal(order.result, 0);
	return !strstr(buffer_text(&profile->notes), "listing them did not finish");
}

TEST(a_list_of_sleeping_tasks_that_breaks_off_is_not_taken_for_whole)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_LAB *lab = lab_new(IMAGE_BUDGET);
	size_t size = SAMPLE_HEAD_SIZE + lab->raw.stack_size;

	profile->origins = ORIGIN_BIT(ORIGIN_OFF_CPU);
	lab->raw.kind = SAMPLE_ASLEEP;
	assert_true(trace_sleepers(lab, memory_file("empty", NULL, 0), profile));
	assert_int_equal(profile->sums->all.count, 0);
	assert_true(trace_sleepers(lab, memory_file("raw", &lab->raw, size), profile));
	assert_int_equal(profile->sums->all.count, 1);
	assert_int_equal(samples_origin(profile->sums, 0), ORIGIN_OFF_CPU);
	assert_false(trace_sleepers(lab, open("/dev/null", O_WRONLY), profile));
}
