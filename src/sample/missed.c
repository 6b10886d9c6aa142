#include "sample/missed.h"

#define SLOT_NS (UINT64_C(1) << MISSED_SLOT_SHIFT)

static uint32_t take_slot(struct missed_reader *reader, const volatile uint32_t *ring,
			  uint64_t slot)
{
	uint32_t count = ring[slot % MISSED_SLOTS] - reader->seen[slot % MISSED_SLOTS];

	reader->seen[slot % MISSED_SLOTS] += count;
	return count;
}

/* Once the ring has come round, a slot stands for several times, and only the sum is known. */
static void spread_evenly(struct missed_reader *reader, const volatile uint32_t *ring, uint64_t now,
			  struct samples *samples)
{
	uint64_t step_ns = (now - reader->read_at) / MISSED_SLOTS, all = 0;

	for (uint64_t slot = 0; slot < MISSED_SLOTS; slot++)
		all += take_slot(reader, ring, slot);
	for (uint64_t i = 0; i < MISSED_SLOTS; i++) {
		uint64_t count = all * (i + 1) / MISSED_SLOTS - all * i / MISSED_SLOTS;

		if (count)
			PUSH(samples->lost, ((struct sample_loss){ reader->read_at + i * step_ns,
								   count, reader->origin }));
	}
}

void missed_read(struct missed_reader *reader, const volatile uint32_t ring[MISSED_SLOTS],
		 uint64_t now, struct samples *samples)
{
	/* A CPU may have read the clock before the last call, and have counted after it. */
	uint64_t first = MAX(reader->read_at / SLOT_NS, 1) - 1, last = now / SLOT_NS;

	if (last - first >= MISSED_SLOTS) {
		spread_evenly(reader, ring, now, samples);
	} else {
		for (uint64_t slot = first; slot <= last; slot++) {
			uint64_t from_ns = MAX(slot * SLOT_NS, reader->read_at);
			uint64_t to_ns = MIN((slot + 1) * SLOT_NS, now);
			struct sample_loss loss = { (from_ns + to_ns) / 2,
						    take_slot(reader, ring, slot), reader->origin };

			if (loss.count)
				PUSH(samples->lost, loss);
		}
	}
	reader->read_at = now;
}
