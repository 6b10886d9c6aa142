/* Blocked, wall and memory profiles of a made-up history, in which the daemon ran in several ways.
 */
#include "made_samples.h"
#include "output/profile_formats.h"
#include "plain_past.h"
#include "query/answer.h"
#include "query/raw_profile.h"

#define STEP_NS (10 * SECOND)
#define CPU ORIGIN_BIT(ORIGIN_CPU)
#define GROWTH ORIGIN_BIT(ORIGIN_GROWTH)
#define ALL (CPU | NOT_RUNNING_ORIGINS | GROWTH)
#define RUN(n) ((struct span){ DAWN + (n)*MINUTE, DAWN + ((n) + 1) * MINUTE })

/* Each is a run of a minute. */
enum {
	USUAL,
	LOCKED, /* ten times as long for the lock */
	WITHOUT,
	ON_EVENT,
	LOSSY,
	RUNS,
};

static struct scratch scratch;

static void add(struct samples *samples, enum origin origin, const char *function, uint64_t time_ns,
		uint64_t count, uint64_t value)
{
	static const struct frame start = { "main", "/bin/app" },
				  wrapper = { "poll", "/lib/libc.so.6" },
				  schedule = { "__schedule", "[kernel]", .kind = FRAME_KERNEL };
	const struct frame own = { function, "/bin/app" };
	struct sample *sample =
		add_sample(samples, &(struct task_labels){ "/c0", "app", 7, .origin = origin },
			   (const struct frame *[]){ &start, &own, origin ? &wrapper : NULL,
						     &schedule, NULL });

	sample->time_ns = time_ns;
	sample->count = count;
	sample->value = value;
}

static struct samples *samples_of(int run, uint64_t at_ns)
{
	struct samples *samples = samples_new();
	uint64_t locks = run == LOCKED ? 50 : 5;

	add(samples, ORIGIN_CPU, "parse", at_ns, 100, SECOND);
	if (run == WITHOUT)
		return samples;
	add(samples, ORIGIN_WAITING, "parse", at_ns, 5, SECOND / 2);
	add(samples, ORIGIN_SLEEP, "idle", at_ns, 1, 9 * SECOND);
	add(samples, ORIGIN_LOCK, "update", at_ns, locks, locks * SECOND / 10);
	add(samples, ORIGIN_DISK, "save", at_ns, 7, 3 * SECOND);
	add(samples, ORIGIN_GROWTH, "remember", at_ns, locks, locks << 21);
	add(samples, ORIGIN_GROWTH, "parse", at_ns, 5, 5 << 19);
	if (run == LOSSY)
		PUSH(samples->lost, ((struct sample_loss){ at_ns, 7, ORIGIN_DISK }));
	return samples;
}

static void record(void)
{
	AUTO_HISTORY *history = history_in(&scratch, 30 * DAY);

	for (int run = 0; run < RUNS; run++) {
		struct span span = RUN(run);
		struct sampling sampling = { .period = 10 * MILLISECOND,
					     .origins = run == WITHOUT ? CPU : ALL };

		if (run == ON_EVENT)
			strcpy(sampling.event, "cycles");
		history_begin_run(history,
				  &(struct run){ span.from_ns, .started_ns = span.from_ns });
		history_begin_sampling(history, &sampling, span.from_ns);
		for (uint64_t at_ns = span.from_ns; at_ns < span.to_ns; at_ns += STEP_NS) {
			struct step *step = plain_step((struct span){ at_ns, at_ns + STEP_NS }, 2);

			step->header.schema.waits = true;
			step_tally(step, ROOT_CGROUP, false)->usage[COLUMN_BLOCKED_PEER_NS] =
				MILLISECOND;
			history_add_samples(history, samples_of(run, at_ns));
			history_add_step(history, step);
			history_wait(history);
		}
	}
}

/* The body and then the notes, or else the error. */
static struct buffer ask(struct query query, struct span span)
{
	AUTO(answer_release) struct answer answer = { &query, past_at(scratch.path) };
	struct buffer out = {};
	struct error error;

	query.route = route_at("/debug/pprof/profile");
	query.window = (struct window){ span.from_ns, span.to_ns };
	query.dated = true;
	if (answer_make(&answer, &error) < 0) {
		buffer_printf(&out, "error: %s", error.text);
		return out;
	}
	while (answer.body->next(answer.body, &out))
		;
	if (strcmp(query.format, "raw") != 0)
		buffer_puts(&out, buffer_text(&answer.notes));
	buffer_text(&out);
	return out;
}

#define ASK(name, span, ...) \
	AUTO_BUFFER struct buffer name = ask((struct query){ __VA_ARGS__ }, span)
#define RECORDED AUTO_SCRATCH own_scratch = (scratch = scratch_make(), record(), scratch)

TEST(a_profile_has_its_own_origins_and_no_others)
{
	RECORDED;
	ASK(cpu, RUN(USUAL), .format = "folded");
	ASK(blocked, RUN(USUAL), .format = "folded", .origins = BLOCKED_ORIGINS);
	ASK(lock, RUN(USUAL), .format = "folded", .origins = ORIGIN_BIT(ORIGIN_LOCK));
	ASK(wall, RUN(USUAL), .format = "folded", .origins = WALL_ORIGINS);
	ASK(raw, RUN(USUAL), .format = "raw", .origins = WALL_ORIGINS);
	AUTO(profile_free) struct profile *decoded = raw_profile_decode(raw.data, raw.size);
	AUTO_BUFFER struct buffer by_client = {};

	assert_string_equal(cpu.data, "/c0;app;main;parse 600\n");
	assert_string_equal(blocked.data, "/c0;app;main;save;poll;__schedule_[k] 18000000\n"
					  "/c0;app;main;update;poll;__schedule_[k] 3000000\n");
	assert_string_equal(lock.data, "/c0;app;main;update;poll;__schedule_[k] 3000000\n");
	assert_string_equal(wall.data,
			    "/c0;app;[blocked: disk];main;save;poll;__schedule_[k] 18000000\n"
			    "/c0;app;[blocked: lock];main;update;poll;__schedule_[k] 3000000\n"
			    "/c0;app;[running];main;parse 6000000\n"
			    "/c0;app;[waiting];main;parse;poll;__schedule_[k] 3000000\n");
	profile_write(&folded_format, decoded, &by_client);
	assert_string_equal(buffer_text(&by_client), wall.data);
}

TEST(tables_rank_the_users_function_in_each_state)
{
	RECORDED;
	ASK(wall, RUN(USUAL), .format = "text", .origins = WALL_ORIGINS);
	ASK(groups, RUN(USUAL), .format = "text", .origins = BLOCKED_ORIGINS,
	    .view.by = BY_PROCESS);
	ASK(page, RUN(USUAL), .format = "page1", .origins = ORIGIN_BIT(ORIGIN_LOCK));

	assert_contains(wall.data,
			"running 20%, waiting 10%, disk 60%, lock 10%\n"
			"SELF% TOTAL%  STATE   FUNCTION                                 FILE\n"
			" 60.0   60.0  disk    save                                     app\n"
			" 20.0   20.0  running parse                                    app\n"
			" 10.0   10.0  waiting parse                                    app\n"
			" 10.0   10.0  lock    update                                   app\n"
			"  0.0   60.0  disk    main ");
	assert_lacks(wall.data, "poll");
	assert_lacks(wall.data, "[");
	assert_contains(groups.data, "100.0   0.350       7 app ");
	assert_contains(groups.data, " save\n");
	assert_contains(page.data, "\"own\":[0,0,0,0,2]");
}

TEST(a_comparison_is_in_threads)
{
	RECORDED;
	ASK(out, RUN(LOCKED), .format = "text", .origins = BLOCKED_ORIGINS,
	    .against_ns = RUN(USUAL).from_ns);

	assert_contains(out.data, " CHANGE  BEFORE    NOW  REASON  FUNCTION");
	assert_contains(out.data, " +0.450   0.050  0.500  lock    update ");
	assert_contains(out.data, " +0.000?  0.300  0.300  disk    save ");
}

TEST(a_time_without_blocked_stacks_is_a_gap_with_its_cause)
{
	RECORDED;
	ASK(none, RUN(WITHOUT), .format = "folded", .origins = BLOCKED_ORIGINS);
	ASK(part, ((struct span){ RUN(LOCKED).from_ns, RUN(WITHOUT).to_ns }), .format = "text",
	    .origins = WALL_ORIGINS);
	ASK(against, RUN(USUAL), .format = "text", .origins = BLOCKED_ORIGINS,
	    .against_ns = RUN(WITHOUT).from_ns);

	assert_contains(none.data, "no blocked stacks were recorded for 60.0s");
	assert_contains(none.data, "--no-blocked");
	assert_lacks(none.data, "no samples");
	assert_contains(part.data, "972 samples in 60.0s");
	assert_contains(part.data, "--no-blocked");
	assert_contains(against.data, "error: no blocked stacks were recorded from ");
	assert_contains(against.data, "only those of running tasks");
}

TEST(events_are_not_added_to_time)
{
	RECORDED;
	ASK(wall, RUN(ON_EVENT), .format = "folded", .origins = WALL_ORIGINS);
	ASK(lock, RUN(ON_EVENT), .format = "folded", .origins = ORIGIN_BIT(ORIGIN_LOCK));

	assert_lacks(wall.data, "/c0");
	assert_contains(wall.data, "--sample-event");
	assert_string_equal(lock.data, "/c0;app;main;update;poll;__schedule_[k] 3000000\n");
}

TEST(the_counts_tell_why_a_profile_is_empty)
{
	RECORDED;
	ASK(memory, RUN(USUAL), .format = "folded", .origins = ORIGIN_BIT(ORIGIN_MEMORY));
	ASK(peer, RUN(USUAL), .format = "folded", .origins = ORIGIN_BIT(ORIGIN_PEER));

	assert_contains(memory.data, "as there was no blocked time (memory)");
	assert_contains(peer.data, "though the window has 6.00ms of blocked time (peer)");
}

TEST(a_loss_shows_only_in_the_profiles_of_its_origin)
{
	RECORDED;
	ASK(disk, RUN(LOSSY), .format = "folded", .origins = ORIGIN_BIT(ORIGIN_DISK));
	ASK(lock, RUN(LOSSY), .format = "folded", .origins = ORIGIN_BIT(ORIGIN_LOCK));
	ASK(cpu, RUN(LOSSY), .format = "folded");

	assert_contains(disk.data, "50% of the host's samples in this window were lost (42, ");
	assert_contains(disk.data, "the stack of a blocked, waiting or sleeping thread");
	assert_lacks(lock.data, "lost");
	assert_lacks(cpu.data, "lost");
}

TEST(a_memory_profile_is_in_bytes)
{
	RECORDED;
	ASK(folded, RUN(USUAL), .format = "folded", .origins = GROWTH);
	ASK(table, RUN(USUAL), .format = "text", .origins = GROWTH);
	ASK(processes, RUN(USUAL), .format = "text", .origins = GROWTH, .view.by = BY_PROCESS);
	ASK(changes, RUN(LOCKED), .format = "text", .origins = GROWTH,
	    .against_ns = RUN(USUAL).from_ns);
	ASK(without, RUN(WITHOUT), .format = "text", .origins = GROWTH);
	ASK(brief, ((struct span){ DAWN, DAWN + STEP_NS }), .format = "text", .origins = GROWTH);

	assert_contains(folded.data, ";main;remember;poll;__schedule_[k] 62914560\n");
	assert_contains(table.data,
			"60 samples in 60.0s, 75.0MiB of new memory\n"
			"   SELF SELF% TOTAL%  FIRST TOUCHED IN FUNCTION                FILE\n"
			"60.0MiB  80.0   80.0  remember                                 app\n"
			"15.0MiB  20.0   20.0  parse                                    app\n");
	assert_contains(table.data, "cannot see what was freed since");
	assert_lacks(table.data, "rough estimate");
	assert_contains(brief.data, "a rough estimate, as one sample stands for about 1.25MiB");
	assert_contains(processes.data, "100.0  1.25MiB       7 app ");
	assert_contains(changes.data, "+9.00MiB  1.00MiB 10.0MiB  remember ");
	assert_contains(without.data, "the daemon did not sample memory");
	assert_lacks(without.data, "grew little");
}
