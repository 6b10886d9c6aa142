/* made_month DIRECTORY CGROUPS END HOURS MINUTES [calls]: writes the history of the HOURS up to
 * END, in seconds since the epoch. END is a multiple of six hours, and so is HOURS unless it is
 * fewer. Six hours are made up and thinned, and then stand for every other six hours too; each file
 * has a dictionary of its own, so that saves no space. The last MINUTES are recorded as a daemon
 * does it, and what that costs is printed. With "calls", those minutes have all that made_calls.h
 * describes. */
#include <stdio.h>

#include "base/file.h"
#include "history/counts_codec.h"
#include "history/history.h"
#include "history/thinning.h"
#include "made_calls.h"

#define RUN 1
#define TIMED_STEPS 60
#define TIMED_ROUNDS 7
#define PERIOD_NS (6 * HOUR)
/* The six hours that are made up begin here. */
#define ORIGIN_NS DAY
#define TROUBLED_MINUTE 20

static struct history_options options = { { .size = UINT64_C(64) << 30, .keep_ns = 30 * DAY },
					  64 << 20 };
static struct snapshot_header header;
static struct made_host *host;
static struct tree *tree;
static struct error error;
static int n_cgroups;
static bool with_calls;
static struct span whole, recorded;

static struct sampling sampling = { .period = SECOND / MADE_HZ };

static int check(int result)
{
	if (result < 0) {
		log_line("%s", error.text);
		exit(EXIT_FAILURE);
	}
	return result;
}

static struct step *make_step(uint64_t from_ns, uint64_t length_ns)
{
	struct step *step;

	if (from_ns % HOUR / MINUTE == TROUBLED_MINUTE)
		made_host_trouble(tree, &header, length_ns / SECOND);
	made_host_charge(tree, &header, n_cgroups, length_ns / SECOND);
	step = tree_take_step(tree, &header);
	step->header.started_ns = from_ns;
	step->header.time_ns = from_ns + length_ns;
	return step;
}

static bool begins_file(uint64_t time_ns, int tier)
{
	return time_ns % tiers[tier].file_ns == 0;
}

/* Blocks of the first tier, though of a minute, since nothing finer than the second is kept. */
static void make_minute(block_list finest[BLOCK_KINDS], uint64_t from_ns)
{
	const struct span span = { from_ns, from_ns + MINUTE };
	static struct dictionary dictionary;
	AUTO(stacks_encoder_release)
	struct stacks_encoder stacks = stacks_encoder_make(&dictionary);
	AUTO(counts_encoder_release) struct counts_encoder encoder;
	uint64_t step_ns = block_kinds[BLOCK_COUNTS].step_ns[1];

	if (begins_file(from_ns, 0))
		dictionary_release(&dictionary);
	stacks_encoder_add(&stacks, made_host_sample(host, span), 0);
	counts_encoder_init(&encoder);
	for (; from_ns < span.to_ns; from_ns += step_ns) {
		AUTO(step_unref) struct step *step = make_step(from_ns, step_ns);

		counts_encoder_add(&encoder, step);
	}
	PUSH(finest[BLOCK_COUNTS], counts_encoder_pack(&encoder, RUN, 0));
	PUSH(finest[BLOCK_STACKS],
	     stacks_encoder_pack(&stacks, &(struct block_info){ BLOCK_STACKS, 0, RUN, span, span },
				 &sampling, MILLISECOND));
}

static void thin_all(block_list finer, block_list *coarser)
{
	AUTO(dictionary_release) struct dictionary dictionary = {};
	struct thinning_options thinning = { SIZE_MAX, .dictionary = &dictionary };

	while (finer.count) {
		const struct block_info *first = &finer.items[0]->info;
		struct block *sum;
		int taken;

		if (begins_file(first->span.from_ns, (int)first->tier + 1))
			thinning.last_piece = NULL;
		taken = check(thinning_add_up(&finer, thinning_due(&finer, UINT64_MAX), &thinning,
					      &sum, &error));
		thinning.last_piece = sum->dictionary;
		PUSH(*coarser, sum);
		finer.items += taken;
		finer.count -= taken;
	}
}

/* A block's content counts its times from the block's start. */
static struct block *moved(const struct block *block, uint64_t shift_ns)
{
	struct span span = { block->info.span.from_ns + shift_ns,
			     block->info.span.to_ns + shift_ns };
	const struct block_info info = { block->info.kind, block->info.tier, RUN, span, span };
	AUTO_BUFFER struct buffer plain = {};
	struct reader content;
	struct block *copy;

	if (!block_unpack(block, block->packed, &plain, &content))
		abort();
	copy = block_pack(&info,
			  &(struct buffer){ (char *)content.next, content.end - content.next });
	copy->dictionary = block->dictionary ? block_ref(block->dictionary) : NULL;
	return copy;
}

static void put_period(struct store *store, block_list blocks[BLOCK_KINDS], uint64_t from_ns)
{
	for (int kind = 0; kind < BLOCK_KINDS; kind++) {
		FOR_EACH(each, blocks[kind]) {
			AUTO(block_unref) struct block *block = moved(*each, from_ns - ORIGIN_NS);

			if (block->info.span.to_ns <= recorded.from_ns)
				check(store_write(store, &(block_list){ &block, 1 }, &error));
		}
	}
}

/* Of less than a period, the recording makes the last two tiers. */
static void put_older(void)
{
	static block_list made[N_TIERS][BLOCK_KINDS];
	static _Atomic uint64_t losses[LOSS_COUNT];
	AUTO(store_close) struct store *store = NULL;
	uint64_t length_ns = whole.to_ns - whole.from_ns;

	for (uint64_t at_ns = 0; at_ns < MIN(PERIOD_NS, recorded.from_ns - whole.from_ns);
	     at_ns += MINUTE)
		make_minute(made[0], ORIGIN_NS + at_ns);
	check(store_open(&options.store, losses, &store, &error));
	store_load(store);
	for (int tier = 1; tier < (length_ns < PERIOD_NS ? 2 : N_TIERS); tier++) {
		for (int kind = 0; kind < BLOCK_KINDS; kind++)
			thin_all(made[tier - 1][kind], &made[tier][kind]);
		for (uint64_t at_ns = whole.to_ns - MIN(tiers[tier].keep_ns, length_ns);
		     at_ns < whole.to_ns; at_ns += PERIOD_NS)
			put_period(store, made[tier], at_ns);
	}
}

static double bytes_written(void)
{
	AUTO_FREE char *io = read_file("/proc/self/io");

	return strtod(strstr(io, "wchar:") + strlen("wchar:"), NULL);
}

static uint64_t others_cpu_ns(void)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void add_calls(struct history *history, uint64_t at_ns)
{
	AUTO(mark_list_release) mark_list marks = made_calls_marks(tree, n_cgroups, at_ns);

	made_calls_charge(tree, &header, n_cgroups, at_ns);
	made_calls_sample(host, n_cgroups, at_ns);
	history_add_marks(history, ALL_MARK_KINDS, &marks);
}

static void record(void)
{
	AUTO(history_free) struct history *history = NULL;
	uint64_t cpu_ns;
	double bytes;

	check(history_new(&options, &history, &error));
	history_begin_run(history, &(struct run){ RUN, .started_ns = recorded.from_ns });
	history_begin_sampling(history, &sampling, 0);
	history_wait(history);
	cpu_ns = others_cpu_ns();
	bytes = bytes_written();
	for (uint64_t at_ns = recorded.from_ns; at_ns < recorded.to_ns; at_ns += SECOND) {
		const struct samples *made =
			made_host_sample(host, (struct span){ at_ns, at_ns + SECOND });
		struct samples *samples = samples_new();

		if (with_calls)
			add_calls(history, at_ns);
		samples_append(samples, made, NULL, 0);
		history_add_samples(history, samples);
		history_add_step(history, make_step(at_ns, SECOND));
		history_wait(history);
	}
	printf("threads_ns %lu\nbytes %.0f\n", others_cpu_ns() - cpu_ns, bytes_written() - bytes);
}

/* Of one second's two collections. */
static uint64_t charging_ns(struct tree *timed, struct snapshot_header *totals, bool steps)
{
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (int i = 0; i < 2 * TIMED_STEPS; i++) {
		made_host_charge(timed, totals, n_cgroups, 1);
		if (steps && i % 2)
			step_unref(tree_take_step(timed, totals));
	}
	return (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / TIMED_STEPS;
}

/* What keeping steps adds to the event loop's counting. The two take turns, as noise drifts. */
static void time_steps(void)
{
	static struct snapshot_header totals[2];
	AUTO(tree_free) struct tree *without = made_host_tree(n_cgroups, &totals[0], false);
	AUTO(tree_free) struct tree *with = made_host_tree(n_cgroups, &totals[1], true);
	uint64_t without_ns = UINT64_MAX, with_ns = UINT64_MAX;

	for (int round = 0; round < TIMED_ROUNDS; round++) {
		uint64_t counting_ns = charging_ns(without, &totals[0], false);
		uint64_t both_ns = charging_ns(with, &totals[1], true);

		without_ns = MIN(without_ns, counting_ns);
		with_ns = MIN(with_ns, both_ns);
	}
	printf("loop_ns_a_second %ld\n", (int64_t)(with_ns - without_ns));
}

int main(int argc, char **argv)
{
	with_calls = argc == 7 && streq(argv[6], "calls");
	if (argc != 6 + with_calls)
		return EXIT_FAILURE;
	if (with_calls)
		sampling.origins = ORIGIN_BIT(ORIGIN_CPU) | NOT_RUNNING_ORIGINS;
	options.store.directory = argv[1];
	n_cgroups = (int)strtol(argv[2], NULL, 10);
	whole.to_ns = recorded.to_ns = strtoull(argv[3], NULL, 10) * SECOND;
	whole.from_ns = whole.to_ns - strtoull(argv[4], NULL, 10) * HOUR;
	recorded.from_ns = recorded.to_ns - strtoull(argv[5], NULL, 10) * MINUTE;
	host = made_host_new(n_cgroups);
	tree = made_host_tree(n_cgroups, &header, true);
	put_older();
	record();
	time_steps();
	return 0;
}
