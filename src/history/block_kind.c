#include "history/block_kind.h"

const struct kind_traits block_kinds[BLOCK_KINDS] = {
	[BLOCK_COUNTS] = {
		.name = "counts",
		.contents = "counts and waits",
		.budget = BLOCK_COUNTS,
		.memory = 64 << 20,
		.add_up = counts_add_up,
		.step_ns = { SECOND, 10 * SECOND, MINUTE, 10 * MINUTE },
		.block_ns = { 5 * SECOND, MINUTE, 10 * MINUTE, HOUR },
	},
	[BLOCK_STACKS] = {
		.name = "stacks",
		.contents = "stacks",
		.budget = BLOCK_STACKS, /* an option sets its memory */
		.add_up = stacks_add_up,
		.step_ns = { MILLISECOND, 10 * SECOND, 10 * MINUTE, HOUR },
		.block_ns = { 5 * SECOND, 30 * MINUTE, 3 * HOUR, 6 * HOUR },
	},
	[BLOCK_NAMES] = {
		.name = "late names",
		.contents = "names of generated code",
		.budget = BLOCK_STACKS,
		.add_up = names_add_up,
		.is_sparse = true,
		.step_ns = { 1, 1, 1, 1 },
		.block_ns = { 5 * SECOND, MINUTE, 10 * MINUTE, HOUR },
	},
	[BLOCK_MARKS] = {
		.name = "marks",
		.contents = "marks",
		.budget = BLOCK_MARKS,
		.memory = 8 << 20,
		.add_up = marks_add_up,
		.step_ns = { 1, 1, 1, 1 },
		.block_ns = { 5 * SECOND, MINUTE, 10 * MINUTE, HOUR },
	},
};
