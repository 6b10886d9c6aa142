/* A set of samples. Each sample has a time, a stack, and labels that tell its task and its origin.
 * Stacks and labels are ids in the set's own tables, so a set needs nothing outside itself. Once a
 * set is shared, it does not change. */
#pragma once

#include "base/references.h"
#include "cgroup/selector.h"
#include "profile/origin.h"
#include "profile/stacks.h"

/* Stands for the path of a cgroup that could not be named. */
#define UNNAMED_CGROUP "[unattributed]"

/* A profile may be the difference of two windows. Any other sample is of SIDE_NOW. */
enum side {
	SIDE_NOW,
	SIDE_BEFORE,
	SIDES,
};

struct task_labels {
	const char *cgroup, *comm;
	uint32_t pid, ns_pid; /* on the host, and in the process's own namespace */
	uint32_t tid;
	uint64_t cgroup_id; /* in place of `cgroup`, until samples_name_cgroups() */
	enum side side;
	enum origin origin;
};

/* Labels as the set keeps them, with ids for their texts. They have no padding. */
struct task_key {
	uint64_t cgroup_id;
	uint32_t cgroup, comm, pid, ns_pid, tid;
	uint16_t side, origin;
};

struct sample {
	uint64_t time_ns;
	uint32_t stack, task;
	uint64_t count; /* how many samples this one stands for */
	uint64_t value; /* in its origin's unit, or occurrences of the sampled event */
};

/* Whether two samples can be added up. */
static inline bool sample_is_like(const struct sample *a, const struct sample *b)
{
	return a->time_ns == b->time_ns && a->stack == b->stack && a->task == b->task;
}

/* A name for generated code that its runtime gave only after the code had been sampled. */
struct late_name {
	uint64_t process, address;
	uint64_t since_ns; /* no sample before this time has the frame */
	uint32_t function;
	uint64_t until_ns; /* it is for no sample from this time on; 0 until its block is thinned */
};

/* Samples that were taken, but lost before they had a stack. */
struct sample_loss {
	uint64_t time_ns, count;
	enum origin origin;
};

struct samples {
	atomic_uint references;
	struct stacks stacks;
	struct interner tasks;
	ARRAY(struct sample) all; /* roughly in the order of their times */
	ARRAY(struct late_name) names;
	ARRAY(struct sample_loss) lost;
	/* Samples of the wanted time and origins that a reader passed over for their cgroup, and
	 * those of them that have no cgroup. */
	uint64_t unselected, unattributed;
	unsigned omitted; /* the details that some of its stacks have given up */
};

struct samples *samples_new(void);
struct samples *samples_ref(struct samples *samples);
void samples_unref(struct samples *samples);
DEFINE_CLEANUP(struct samples *, samples_unref)

size_t samples_memory(const struct samples *samples);

static inline bool samples_empty(const struct samples *samples)
{
	return !samples->all.count && !samples->names.count && !samples->lost.count;
}

uint32_t samples_add_task(struct samples *samples, const struct task_labels *labels);
/* The texts point into the set, until the next addition. */
struct task_labels samples_task(const struct samples *samples, uint32_t id);

static inline enum origin samples_origin(const struct samples *samples, uint32_t task)
{
	return ((const struct task_key *)interner_key(&samples->tasks, task))->origin;
}

/* Gives each task the path of its cgroup, for which `path_of` may return NULL. Returns how many
 * samples were left without one. */
uint64_t samples_name_cgroups(struct samples *samples,
			      const char *(*path_of)(void *context, uint64_t id), void *context);

/* Copies texts, frames and stacks from one table to another, each only once. */
struct stack_copier {
	const struct stacks *from;
	struct stacks *to;
	uint32_t *texts, *frames, *stacks; /* the new ids plus one, by the old ones */
	unsigned omit;			   /* set it before the first copy */
	ARRAY(uint32_t) pending;	   /* frames */
	ARRAY(struct interner_request) requests;
	struct buffer keys; /* of the requests */
};

struct stack_copier stack_copier_make(const struct stacks *from, struct stacks *to);
void stack_copier_release(struct stack_copier *copier);
DEFINE_CLEANUP_IN_PLACE(struct stack_copier, stack_copier_release)
uint32_t stack_copier_text(struct stack_copier *copier, uint32_t text);
uint32_t stack_copier_frame(struct stack_copier *copier, uint32_t frame);
bool stack_copier_omits(const struct stack_copier *copier, uint32_t frame);
/* Gives each sample the copy of its stack. That is quickest for COPIED_TOGETHER or more. */
#define COPIED_TOGETHER 32
void stack_copier_samples(struct stack_copier *copier, struct sample *samples, size_t count);

/* Gives a set empty tables of stacks, and returns the old ones. Its tasks keep their ids. */
struct stacks samples_take_stacks(struct samples *samples);
/* Has its samples and names refer to the new tables, and copies what those still lack. */
void samples_copy_stacks(struct samples *samples, struct stack_copier *copier);

/* Which samples are taken from a set. */
struct sample_filter {
	uint64_t from_ns, to_ns;
	const struct selector *selector; /* decided; NULL for all cgroups */
	unsigned origins;		 /* ORIGIN_BITs; 0 for all */
};

static inline bool sample_filter_takes_origin(const struct sample_filter *filter,
					      enum origin origin)
{
	return !filter->origins || filter->origins & ORIGIN_BIT(origin);
}

static inline bool sample_filter_covers(const struct sample_filter *filter, uint64_t time_ns)
{
	return time_ns >= filter->from_ns && time_ns < filter->to_ns;
}

static inline bool sample_filter_takes_loss(const struct sample_filter *filter,
					    const struct sample_loss *loss)
{
	return sample_filter_covers(filter, loss->time_ns) &&
	       sample_filter_takes_origin(filter, loss->origin);
}

/* Adds the samples and losses of `part` that `filter` takes, or all if that is NULL. Their times
 * get `shift_ns` added, which may wrap around. */
void samples_append(struct samples *samples, const struct samples *part,
		    const struct sample_filter *filter, uint64_t shift_ns);
/* The same, but the samples keep their stacks' ids, which the caller then has to replace. */
void samples_append_without_stacks(struct samples *samples, const struct samples *part,
				   const struct sample_filter *filter, uint64_t shift_ns);
/* The same for one of its late names. */
void samples_append_name(struct samples *samples, const struct samples *part,
			 const struct late_name *name, uint64_t shift_ns);
/* Rounds times down to a multiple of `step_ns`, adds up what is then alike, and leaves the samples
 * sorted by time and stack. */
void samples_coarsen(struct samples *samples, uint64_t step_ns);
/* Makes the stacks fit in about `room`. First all give up details, which `omitted` then tells. If
 * that is not enough, each origin's heaviest stay whole. The others keep their own
 * frame if that is common enough, under a mark. The samples keep their order. Returns the
 * details that were given up this time. */
unsigned samples_shorten(struct samples *samples, size_t room);
/* Whether a stack has that mark. */
bool stack_is_shortened(const struct stacks *stacks, uint32_t id);
