#include "history/tiers.h"

/* Stored files depend on the steps. The rest may change. Blocks of stacks are long, since each
 * has to name its frames anew. */
const struct tier tiers[N_TIERS] = {
	{ .name = "1s",
	  .step_ns = { SECOND, MILLISECOND },
	  .block_ns = { 5 * SECOND, 5 * SECOND },
	  .file_ns = 10 * MINUTE,
	  .keep_ns = HOUR,
	  .percent = 10 },
	{ .name = "10s",
	  .step_ns = { 10 * SECOND, 10 * SECOND },
	  .block_ns = { MINUTE, 30 * MINUTE },
	  .file_ns = 2 * HOUR,
	  .keep_ns = DAY,
	  .percent = 30 },
	{ .name = "1m",
	  .step_ns = { MINUTE, 10 * MINUTE },
	  .block_ns = { 10 * MINUTE, 3 * HOUR },
	  .file_ns = 12 * HOUR,
	  .keep_ns = 7 * DAY,
	  .percent = 35 },
	{ .name = "10m",
	  .step_ns = { 10 * MINUTE, HOUR },
	  .block_ns = { HOUR, 6 * HOUR },
	  .file_ns = DAY,
	  .keep_ns = UINT64_MAX,
	  .percent = 25 },
};
