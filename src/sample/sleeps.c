#include "sample/sleeps.h"

#include "base/hash.h"

struct sleep {
	struct sleeps *sleeps;
	uint64_t since_ns, weight;
	size_t size; /* of its raw sample */
	bool ended, has_stack;
	struct sample sum;
};

struct thread {
	uint32_t tid;
	uint64_t latest_ns;
	struct sleep *asleep; /* if it is asleep now */
	UT_hash_handle hh;
};

static void settle(struct sleep *asleep)
{
	if (!asleep->ended || !asleep->has_stack)
		return;
	if (asleep->sum.value)
		profile_count(asleep->sleeps->profile, &asleep->sum);
	free(asleep);
}

static void on_stack(void *context, const struct sample *sample)
{
	struct sleep *asleep = context;

	asleep->sum.stack = sample->stack;
	asleep->sum.task = sample->task;
	asleep->has_stack = true;
	asleep->sleeps->pending_bytes -= asleep->size;
	settle(asleep);
}

static void end_sleep(struct sleep *asleep, uint64_t time_ns)
{
	uint64_t from_ns = MAX(asleep->since_ns, asleep->sleeps->from_ns);
	uint64_t to_ns = MIN(time_ns, asleep->sleeps->to_ns);

	asleep->sum.count = asleep->weight;
	asleep->sum.value = from_ns < to_ns ? (to_ns - from_ns) * asleep->weight : 0;
	asleep->ended = true;
	settle(asleep);
}

static struct sleep *begin_sleep(struct sleeps *sleeps, const struct raw_sample *sample)
{
	struct profile *profile = sleeps->profile;
	struct sleep *asleep;

	if (profile_memory(profile) >= profile->budget) {
		profile->lost++;
		return NULL;
	}
	asleep = NEW(struct sleep);
	*asleep = (struct sleep){ sleeps, sample->time_ns, sample->weight, SAMPLE_SIZE(sample) };
	sleeps->pending_bytes += asleep->size;
	symbolizer_submit(sleeps->symbolizer, sample,
			  (struct sample_sink){ &profile->sums, on_stack, asleep, ORIGIN_OFF_CPU });
	return asleep;
}

void sleeps_add(struct sleeps *sleeps, const struct raw_sample *sample)
{
	bool resumed = sample->kind == SAMPLE_RESUMED;
	struct thread *thread;

	HASH_GET(sleeps->threads, sample->tid, thread);
	if (!thread) {
		thread = NEW(struct thread);
		thread->tid = sample->tid;
		HASH_PUT(sleeps->threads, tid, thread);
	}
	if (sample->time_ns < thread->latest_ns)
		return;
	thread->latest_ns = sample->time_ns;
	/* A sleep whose end was lost counts for nothing, as its length is unknown. */
	if (thread->asleep)
		end_sleep(TAKE(thread->asleep), resumed ? sample->time_ns : 0);
	if (!resumed)
		thread->asleep = begin_sleep(sleeps, sample);
	if (!thread->asleep && sleeps->from_ns != UINT64_MAX) {
		HASH_DEL(sleeps->threads, thread);
		free(thread);
	}
}

void sleeps_close(struct sleeps *sleeps)
{
	for (struct thread *thread = sleeps->threads; thread; thread = thread->hh.next)
		if (thread->asleep)
			end_sleep(thread->asleep, sleeps->to_ns);
	HASH_DESTROY(sleeps->threads, free);
}
