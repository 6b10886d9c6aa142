/* Which function is chosen among stacks such as real programs have. */
#include "analysis/explain/stacks/function_choice.h"
#include "made_samples.h"
#include "unit.h"

#define SECONDS 10
#define PERIOD_NS (10 * MILLISECOND)
#define AUTO_PAIR AUTO(stack_pair_release) struct stack_pair

/* A stack is a program's name and its functions. "?" is nameless, "c:" begins one of the C
 * library's, and "k:" one of the kernel's. A sample stands for 10 ms of a side's 10 s. */
struct planted {
	const char *stack;
	uint64_t before, now;
};

static void plant(struct samples *samples, enum origin origin, const struct planted *planted)
{
	AUTO_FREE char *copy = xstrdup(planted->stack);
	char *rest = copy, *program = strsep(&rest, " ");
	struct frame frames[16];
	const struct frame *stack[17] = {};

	for (size_t depth = 0; rest; depth++) {
		const char *name = strsep(&rest, " ");

		frames[depth] = (struct frame){ streq(name, "?") ? NULL : name, program };
		if (after_prefix(name, "c:"))
			frames[depth] = (struct frame){ name + 2, "/lib/libc.so.6" };
		else if (after_prefix(name, "k:"))
			frames[depth] =
				(struct frame){ name + 2, "[kernel]", .kind = FRAME_KERNEL };
		stack[depth] = &frames[depth];
	}
	for (enum side side = 0; side < SIDES; side++) {
		const struct task_labels task = { "/", program, .side = side, .origin = origin };
		uint64_t count = side == SIDE_NOW ? planted->now : planted->before;
		struct sample *sample = count ? add_sample(samples, &task, stack) : NULL;

		if (sample)
			*sample = (struct sample){ 0, sample->stack, sample->task, count,
						   count * PERIOD_NS };
	}
}

static struct stack_pair pair_of(enum origin origin, const struct planted *planted)
{
	AUTO(samples_unref) struct samples *samples = samples_new();
	struct stack_pair pair = { profile_new(), .seconds = { SECONDS, SECONDS }, .covered = 1 };

	for (; planted->stack; planted++)
		plant(samples, origin, planted);
	pair.profile->origins = ORIGIN_BIT(origin);
	pair.profile->view.callers = true;
	pair.profile->duration_ns = pair.profile->before.duration_ns = SECONDS * SECOND;
	profile_add(pair.profile, samples, &(struct sample_filter){ 0, UINT64_MAX });
	pair.functions = functions_of(pair.profile);
	return pair;
}

#define PAIR(origin, ...) pair_of(origin, (struct planted[]){ __VA_ARGS__, {} })

static const char *name_of(const struct function_sum *function)
{
	return function ? function->frame.function ?: "?" : "";
}

/* Frees the pair. */
static void assert_changed(struct stack_pair taken, const char *function, const char *caller)
{
	AUTO_PAIR pair = taken;
	const struct weight *whole = pair.functions.whole;
	struct choice choice = choose_changed(&pair, (double)whole[SIDE_NOW].count / 1000,
					      (double)whole[SIDE_BEFORE].count / 1000);

	assert_string_equal(name_of(choice.function), function);
	assert_string_equal(name_of(choice.caller), caller);
}

TEST(a_leaf_of_the_system_or_without_a_name_is_told_by_the_programs_function)
{
	static const char *const stacks[] = {
		"db main sort k:asm_exc_page_fault",
		"db main sort c:memcpy",
		"db main sort palloc AllocSetAlloc",
		"db main sort ? ? c:write k:vfs_write",
	};

	for (size_t i = 0; i < LENGTH(stacks); i++)
		assert_changed(
			PAIR(ORIGIN_CPU, { "db main parse", 100, 100 }, { stacks[i], 0, 400 }),
			"sort", "");
}

TEST(nameless_code_is_not_told_by_main)
{
	assert_changed(PAIR(ORIGIN_CPU, { "db main parse", 100, 100 },
			    { "db main ? k:asm_exc_page_fault", 0, 400 }),
		       "?", "");
}

TEST(a_helper_that_is_hot_under_a_new_function_is_named_with_it)
{
	assert_changed(PAIR(ORIGIN_CPU, { "db main answer spend", 150, 0 },
			    { "db main answer scan_table spend", 0, 750 }),
		       "spend", "scan_table");
	assert_changed(PAIR(ORIGIN_CPU, { "api main heavy burn", 120, 70 },
			    { "api main light burn", 40, 25 },
			    { "api main light validate", 0, 450 }),
		       "validate", "");
}

TEST(a_change_is_not_put_down_to_a_root_or_to_the_smaller_program)
{
	assert_changed(PAIR(ORIGIN_CPU, { "api main work", 500, 500 },
			    { "postgres main PostgresMain ExecScan", 20, 320 },
			    { "redis main aeMain get", 10, 220 },
			    { "redis main aeMain set", 10, 210 },
			    { "redis main aeMain del", 10, 200 }),
		       "get", "");
}

TEST(a_neighbour_that_always_runs_is_told_by_what_it_began_to_run)
{
	AUTO_PAIR began =
		PAIR(ORIGIN_CPU, { "job main index", 600, 600 }, { "job main compact", 0, 400 });
	AUTO_PAIR steady =
		PAIR(ORIGIN_CPU, { "job main index", 600, 590 }, { "job main compact", 400, 410 });

	assert_string_equal(name_of(choose_newest(&began, 1, 0.6).function), "compact");
	assert_string_equal(name_of(choose_newest(&steady, 1, 1).function), "index");
}

TEST(a_writer_to_the_page_cache_is_told_by_where_it_writes)
{
	AUTO_PAIR pair = PAIR(ORIGIN_CPU, { "job main compress", 0, 700 },
			      { "job main log c:write k:vfs_write k:pipe_write", 0, 200 },
			      { "job main save c:write k:ext4_file_write_iter k:memcpy", 0, 100 });

	assert_string_equal(name_of(choose_file_use(&pair).function), "save");
}

TEST(more_work_for_each_of_fewer_replies_has_its_function)
{
	const struct chain chain = { .cpus = 0.9, .usual_cpus = 0.9, .work = 0.2 };
	AUTO_PAIR pair =
		PAIR(ORIGIN_CPU, { "db main parse", 900, 180 }, { "db main scan", 0, 720 });
	struct choice choice = choose_changed(&pair, chain.cpus, chain_expected_cpus(&chain));

	assert_string_equal(name_of(choice.function), "scan");
	assert_float_equal(choice.share, 1, 1e-6);
}

TEST(a_step_that_holds_a_larger_incident_too_gives_no_wrong_name)
{
	AUTO_PAIR shared = PAIR(ORIGIN_LOCK, { "app main other c:flock", 0, 2400 },
				{ "app main save c:flock", 0, 400 });
	AUTO_PAIR alone = PAIR(ORIGIN_LOCK, { "app main save c:flock", 0, 400 });

	shared.covered = alone.covered = 0.4;
	assert_null(choose_risen(&shared, 1).function);
	assert_null(choose_hottest(&shared, 1).function);
	assert_string_equal(name_of(choose_risen(&alone, 1).function), "save");
}

TEST(without_the_usual_stacks_a_function_needs_more_than_the_usual_time)
{
	AUTO_PAIR pair = PAIR(ORIGIN_DISK, { "app main tail c:read", 0, 1000 },
			      { "app main save c:fsync", 0, 800 });

	pair.seconds[SIDE_BEFORE] = 0;
	assert_null(choose_risen(&pair, 0.8).function);
	assert_string_equal(name_of(choose_risen(&pair, 1.7).function), "tail");
}

#define POSTGRES(path) "postgres main " path " WaitEventSetWait c:epoll_wait k:ep_poll k:schedule"

TEST(postgresql_sleeps_in_what_calls_its_latches)
{
	AUTO_PAIR pair = PAIR(ORIGIN_SLEEP, { POSTGRES("secure_read"), 3900, 900 },
			      { POSTGRES("LockAcquireExtended ProcSleep WaitLatch"), 0, 3000 });
	struct choice choice = choose_sleep(&pair, 3);

	assert_string_equal(name_of(choice.function), "ProcSleep");
	assert_string_equal(name_of(choice.usual), "secure_read");
}

/* Frees the pair. */
static void assert_sleep(struct stack_pair taken, const char *function)
{
	AUTO_PAIR pair = taken;

	assert_string_equal(name_of(choose_sleep(&pair, 1).function), function);
}

TEST(threads_that_only_wait_for_work_are_no_answer)
{
	assert_sleep(PAIR(ORIGIN_SLEEP, { "app main next_job c:pthread_cond_wait", 400, 4000 }),
		     "");
	assert_sleep(PAIR(ORIGIN_SLEEP, { "app main loop c:epoll_wait", 0, 1000 }), "");
	assert_sleep(PAIR(ORIGIN_SLEEP, { "app main heartbeat c:nanosleep", 990, 1000 }), "");
	assert_sleep(PAIR(ORIGIN_SLEEP, { "app main retry c:nanosleep", 50, 1000 }), "retry");
}

TEST(a_short_usual_time_without_samples_does_not_make_a_sleep_new)
{
	AUTO_PAIR pair = PAIR(ORIGIN_SLEEP, { "app main heartbeat c:nanosleep", 0, 1000 });

	assert_null(choose_sleep(&pair, 1).function);
	pair.seconds[SIDE_BEFORE] = 600;
	pair.profile->before.duration_ns = 600 * SECOND;
	assert_string_equal(name_of(choose_sleep(&pair, 1).function), "heartbeat");
}

TEST(a_sleep_that_is_too_short_for_the_loss_is_no_answer)
{
	assert_sleep(PAIR(ORIGIN_SLEEP, { "app main retry c:nanosleep", 0, 100 }), "");
}
