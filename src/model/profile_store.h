/* Interned traces, and the recent past's samples of them within a memory budget. */
#pragma once

#include "base/clock.h"
#include "model/profile.h"

#define PROFILE_HISTORY_NS (15 * MINUTE)

struct profile_store;

struct profile_store *profile_store_new(size_t budget);
/* Every reference must have been given back. */
void profile_store_free(struct profile_store *store);
size_t profile_store_size(const struct profile_store *store);

/* Each returns a reference. Text is copied, and must be valid UTF-8. A trace takes over the
 * references to its frames. */
const struct frame *profile_store_frame(struct profile_store *store, const struct frame *frame);
const struct trace *profile_store_trace(struct profile_store *store, const struct trace *head,
					const struct frame *const frames[]);
/* These take a frame or a trace. */
const void *profile_store_ref(const void *item);
void profile_store_unref(struct profile_store *store, const void *item);
bool profile_store_is_last_ref(const void *item);
/* Names a frame whose function was unknown, in all traces that have it. */
void profile_store_name_frame(struct profile_store *store, const struct frame *frame,
			      const char *function);

/* Takes over the reference. Samples come in the order of their times. */
void profile_store_add(struct profile_store *store, uint64_t time_ns, const struct trace *trace,
		       uint64_t value);
/* Drops what is too old, then the oldest until the budget holds. Returns how many samples went
 * before their time. */
uint64_t profile_store_trim(struct profile_store *store, uint64_t now);
/* The time of the newest sample that went before its time, or 0. */
uint64_t profile_store_evicted_until(const struct profile_store *store);

/* Sums of samples by trace. All zeros is an empty one. */
struct tally {
	struct tally_entry *entries;
};

void tally_add(struct tally *tally, const struct trace *trace, uint64_t samples, uint64_t value);
/* Adds the stored samples from `from_ns` up to `to_ns`. */
void tally_add_window(struct tally *tally, const struct profile_store *store, uint64_t from_ns,
		      uint64_t to_ns);
size_t tally_size(const struct tally *tally);
/* Lists the sums in `profile`, which borrows their traces. */
void tally_list(const struct tally *tally, struct profile *profile);
void tally_release(struct tally *tally, struct profile_store *store);
