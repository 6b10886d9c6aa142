/* BPF counts the samples that it could not take or send in a ring, with a slot for each short span
 * of time. This reads that ring, so that each loss has its time. */
#pragma once

#include "cgprofd/missed.h"
#include "profile/samples.h"

struct missed_reader {
	uint64_t read_at; /* set it to the time at which sampling began */
	uint32_t seen[MISSED_SLOTS];
	enum origin origin; /* of the samples */
};

/* Adds what was lost since the last call to `samples`, at the times at which it was lost. */
void missed_read(struct missed_reader *reader, const volatile uint32_t ring[MISSED_SLOTS],
		 uint64_t now, struct samples *samples);
