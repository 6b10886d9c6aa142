#include "model/profile_store.h"
#include "unit.h"

#define SHAPES 300
#define STEPS 20000

/* Equal shapes give equal traces. Different ones share frames and texts. */
static const struct trace *make_trace(struct profile_store *store, unsigned shape)
{
	AUTO_FREE char *cgroup = xprintf("/c%u", shape % 7);
	struct trace head = { cgroup, "comm", shape, 1, shape % 23 };
	const struct frame *frames[23];

	for (uint64_t i = 0; i < head.n_frames; i++) {
		AUTO_FREE char *name = xprintf("f%u", (unsigned)(shape * i % 101));

		frames[i] = profile_store_frame(store, &(struct frame){ i % 3 ? name : NULL, "file",
									.offset = i % 3 ? 0 : i });
	}
	return profile_store_trace(store, &head, frames);
}

struct added {
	uint64_t time_ns, value;
	unsigned shape;
};

static void assert_window(struct profile_store *store, const struct added *added, size_t count,
			  uint64_t from_ns, uint64_t to_ns)
{
	uint64_t samples[SHAPES] = {}, values[SHAPES] = {};
	struct profile profile = {};
	struct tally tally = {};

	for (size_t i = 0; i < count; i++) {
		if (added[i].time_ns >= from_ns && added[i].time_ns < to_ns) {
			samples[added[i].shape]++;
			values[added[i].shape] += added[i].value;
		}
	}
	tally_add_window(&tally, store, from_ns, to_ns);
	tally_list(&tally, &profile);
	FOR_EACH(entry, profile.entries) {
		assert_int_equal(entry->samples, samples[entry->trace->pid]);
		assert_int_equal(entry->value, values[entry->trace->pid]);
		samples[entry->trace->pid] = 0;
	}
	for (int shape = 0; shape < SHAPES; shape++)
		assert_int_equal(samples[shape], 0);
	free(profile.entries.items);
	tally_release(&tally, store);
}

/* Returns how many samples were evicted. */
static size_t run_with_budget(size_t budget)
{
	AUTO_FREE struct added *added = xcalloc(STEPS, sizeof(*added));
	struct profile_store *store = profile_store_new(budget);
	const struct trace *held[4] = {};
	size_t evicted = 0;
	uint64_t now = 0;

	for (size_t count = 1; count <= STEPS; count++) {
		struct added *last = &added[count - 1];

		now += 1 + random_below(PROFILE_HISTORY_NS / STEPS);
		*last = (struct added){ now, random_below(1000), random_below(SHAPES) };
		profile_store_add(store, now, make_trace(store, last->shape), last->value);
		if (!random_below(50)) {
			size_t slot = random_below(LENGTH(held));

			profile_store_unref(store, held[slot]);
			held[slot] = make_trace(store, random_below(SHAPES));
		}
		if (random_below(100))
			continue;
		evicted += profile_store_trim(store, now);
		assert_true(profile_store_size(store) <= budget);
		assert_int_equal(profile_store_evicted_until(store),
				 evicted ? added[evicted - 1].time_ns : 0);
		assert_window(store, added + evicted, count - evicted, 0, now + 1);
		assert_window(store, added + evicted, count - evicted,
			      added[random_below(count)].time_ns,
			      added[random_below(count)].time_ns);
	}
	assert_int_equal(profile_store_trim(store, now + 2 * PROFILE_HISTORY_NS), 0);
	for (size_t i = 0; i < LENGTH(held); i++) {
		assert_true(!held[i] || streq(held[i]->comm, "comm"));
		profile_store_unref(store, held[i]);
	}
	assert_int_equal(profile_store_size(store), 0);
	profile_store_free(store);
	return evicted;
}

TEST(the_newest_samples_that_fit_the_budget_stay)
{
	random_seed(1);
	assert_true(run_with_budget(48 << 10) > 0);
	assert_true(run_with_budget(256 << 10) > 0);
	assert_int_equal(run_with_budget(64 << 20), 0);
}

TEST(a_sample_stays_for_the_whole_history)
{
	struct profile_store *store = profile_store_new(1 << 20);
	const struct added added = { SECOND, 5, 9 };

	profile_store_add(store, added.time_ns, make_trace(store, added.shape), added.value);
	profile_store_trim(store, SECOND + PROFILE_HISTORY_NS);
	assert_window(store, &added, 1, 0, UINT64_MAX);
	assert_int_equal(profile_store_trim(store, MINUTE + PROFILE_HISTORY_NS), 0);
	assert_int_equal(profile_store_size(store), 0);
	profile_store_free(store);
}

TEST(a_frame_that_is_named_late_is_named_once_and_freed)
{
	struct profile_store *store = profile_store_new(1 << 20);
	const struct trace *trace = make_trace(store, 1), *again;

	profile_store_name_frame(store, trace->frames[0], "late");
	profile_store_name_frame(store, trace->frames[0], "later");
	again = make_trace(store, 1);
	assert_ptr_equal(again, trace);
	assert_string_equal(again->frames[0]->function, "late");
	profile_store_unref(store, again);
	assert_true(profile_store_is_last_ref(trace));
	profile_store_unref(store, trace);
	assert_int_equal(profile_store_size(store), 0);
	profile_store_free(store);
}
