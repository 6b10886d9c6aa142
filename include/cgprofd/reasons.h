/* What a thread can lose time to. */
#pragma once

/* The history stores their names (counts/culprits.c) in this order, so a new one goes last. */
enum reason {
	REASON_CPU, /* a wait; all the others are blocked time */
	REASON_DISK,
	REASON_MEMORY,
	REASON_LOCK,
	REASON_PEER,
	REASON_STOPPED,
	REASON_OTHER,
	/* A limit is shown as a part of another reason. Its culprit is the cgroup that has it. */
	REASON_IO_MAX,
	REASON_MEMORY_MAX,
	REASON_MEMORY_HIGH,
	/* So are these. Their culprits grew below a limit that they share with the victim. */
	REASON_GROWTH_AT_MAX,
	REASON_GROWTH_AT_HIGH,
	N_REASONS,
};
