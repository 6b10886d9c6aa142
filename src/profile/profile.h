/* A profile has a window's samples of some origins, added up by stack and process in bounded
 * memory. */
#pragma once

#include "base/gaps.h"
#include "cgroup/name_table.h"
#include "counts/losses.h"
#include "profile/kind.h"
#include "profile/samples.h"

/* Past this, a new stack keeps only its innermost frame. */
#define PROFILE_MEMORY (32 << 20)

enum grouping {
	BY_FUNCTION,
	BY_PROCESS,
	BY_THREAD,
	BY_FILE,
	BY_CGROUP,
	GROUPINGS,
};

/* It ends with NULL. */
extern const char *const grouping_names[GROUPINGS + 1];

/* Which tasks a profile takes, and how it tells them apart. */
struct profile_view {
	uint32_t pid; /* 0 for all */
	bool own;     /* not the descendants of the selected cgroups */
	enum grouping by;
	bool callers; /* tables rank the program's own function that led to each sample */
};

struct weight {
	uint64_t count, value;
	double squares; /* of the single samples' values, if those of one sum are alike */
};

static inline void weight_add(struct weight *weight, const struct sample *sum)
{
	weight->count += sum->count;
	weight->value += sum->value;
	weight->squares += (double)sum->value * (double)sum->value / (double)MAX(sum->count, 1);
}

/* A part of a profile's time, whose samples are added up apart. */
struct profile_slice {
	struct span span;
	uint64_t duration_ns, lost;
	bool blurred; /* a stored step lies across its start, so it is one with the slice before */
};

/* Takes only some samples, evenly, and scales their values. */
struct subsampling {
	uint64_t cpu_ns, samples; /* that the window holds, and that are wanted of it; or 0 */
	uint64_t stride;	  /* takes one in so many; 0 for all */
	ARRAY(char *) spared;	  /* cgroups of which all are taken */
};

/* About a window's lost samples. They have no cgroup, so these figures are the host's. */
struct loss_extent {
	uint64_t kept;
	uint64_t unattributed; /* of those; a selection leaves them out */
	enum loss cause;       /* at the worst time */
	struct span span;      /* from the first to the last */
	double spread;	       /* the share of the recorded time in which any was lost */
	bool both_causes;      /* some were dropped, and some skipped */
	bool of_subtree;       /* the history has only some cgroups, so `kept` is too low */
};

struct profile {
	unsigned origins; /* ORIGIN_BITs, at first the CPU's; set them before any sample is added */
	char *event;	  /* what was sampled on; NULL for the CPU clock and other origins */
	uint64_t period;  /* the value of one sample; 0 if it varies */
	uint64_t start_ns;    /* since the epoch */
	uint64_t duration_ns; /* for which samples were taken, and not lost */
	struct span span;     /* the window's ends, gaps included */
	struct gaps *gaps;    /* NULL for a trace */
	bool mixed_rates;
	bool mixed_events; /* the times of all but the first are gaps */
	/* Gaps in which stacks were taken, but not of all its origins; or for a wall profile, in
	 * which running tasks were sampled on an event. */
	uint64_t unsampled_ns, on_event_ns;
	/* The time that the counts have for its origins. It is looked up only if there are no sums.
	 */
	struct {
		bool known;
		uint64_t ns;
	} counted;
	char *selection;     /* the cgroup that was asked for; NULL for all */
	struct buffer notes; /* what the reader should know, a line each */
	bool captioned; /* its viewer shows its windows, and whether it is empty, without notes */
	struct profile_view view;
	bool left_out_descendants; /* the view is of own tasks, and others had samples */
	uint32_t pid_on_host;	   /* of a process that has the view's pid within its container */
	struct {
		struct span span; /* empty unless this is a difference */
		uint64_t duration_ns;
	} before;

	struct name_table cgroup_names;
	ARRAY(struct profile_slice) slices; /* in order; mostly there are none */
	struct subsampling subsampling;
	/* A sum for each stack, task and slice. Its `time_ns` is the index of its slice. */
	struct samples *sums;
	uint64_t lost; /* samples of any cgroup that the window should have had */
	struct loss_extent loss;
	uint64_t shortened; /* samples whose stacks did not fit */
	unsigned lacks;	    /* details that were wanted, but that some samples had given up */

	unsigned omit; /* from the stacks that are added */
	size_t budget;
	uint64_t shift_ns; /* turns the times of added samples into the slices' */
	enum side adding;  /* of added samples; with SIDE_NOW they keep their own */
	/* Most stacks have one task, so only the sums of the others are looked up by their keys. */
	ARRAY(uint32_t) first_rows; /* plus one, by the stack */
	struct interner other_keys;
	ARRAY(uint32_t) other_rows;
	struct interner late_keys; /* numbers `sums->names` */
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)
size_t profile_memory(const struct profile *profile);

/* Adds the samples and losses that have the profile's origins, and the late names. */
void profile_add(struct profile *profile, const struct samples *samples,
		 const struct sample_filter *filter);
/* Makes it the difference from `before`, which has the same event. */
void profile_add_before(struct profile *profile, const struct profile *before);
/* Puts each stack under a frame that tells its origin. No samples can be added after that. */
void profile_mark_states(struct profile *profile);
/* Has `cgroup_names` want those of all its tasks. */
void profile_want_names(struct profile *profile);
/* Adds to the sum for a stack and a task, both of which are ids in `sums`. */
void profile_count(struct profile *profile, const struct sample *sample);

static inline double profile_lost_share(const struct profile *profile)
{
	return share_of_whole(profile->lost, profile->lost + profile->loss.kept);
}

/* Whether the lost samples are worth telling. */
bool profile_loss_matters(const struct profile *profile);
/* Whether a comparison could show a change that only the lost samples made. */
bool profile_loss_misleads(const struct profile *profile);

/* NULL if the generated code at that address got no name after it was sampled. */
static inline const char *profile_late_name(const struct profile *profile, uint64_t process,
					    uint64_t address)
{
	const uint64_t key[] = { process, address };
	uint32_t late = interner_find(&profile->late_keys, key, sizeof(key));

	if (late == NOT_INTERNED)
		return NULL;
	return stacks_text(&profile->sums->stacks, profile->sums->names.items[late].function);
}

/* A frame, with the name that it was given later if it had none. */
static inline struct frame profile_frame(const struct profile *profile, uint32_t id)
{
	struct frame frame = stacks_frame(&profile->sums->stacks, id);

	if (frame.process && !frame.function) {
		frame.function = profile_late_name(profile, frame.process, frame.offset);
		if (frame.function)
			frame.offset = frame.process = 0;
	}
	return frame;
}

static inline struct stack profile_stack(const struct profile *profile, const struct sample *sum)
{
	return stacks_get(&profile->sums->stacks, sum->stack);
}

static inline enum side profile_side(const struct profile *profile, const struct sample *sum)
{
	return ((const struct task_key *)interner_key(&profile->sums->tasks, sum->task))->side;
}

static inline const struct profile_kind *profile_kind(const struct profile *profile)
{
	return profile->event ? &event_kind : kind_of_origins(profile->origins);
}

static inline size_t profile_count_origins(const struct profile *profile)
{
	return __builtin_popcount(profile->origins);
}

/* Numbers a sum's origin among those of the profile, from 0. */
static inline size_t profile_origin_place(const struct profile *profile, const struct sample *sum)
{
	return __builtin_popcount(profile->origins &
				  (ORIGIN_BIT(samples_origin(profile->sums, sum->task)) - 1));
}

/* What folded stacks and flame graphs count. */
static inline uint64_t profile_weight(const struct profile *profile, const struct sample *sum)
{
	uint64_t unit = profile_kind(profile)->weight_unit;

	return unit ? sum->value / unit : sum->count;
}
