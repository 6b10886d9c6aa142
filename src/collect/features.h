/* The sources of counts that the daemon can do without. A kernel that lacks what one of them needs
 * loses only that one, and those that build on it. */
#pragma once

#include "counts/columns.h"

/* A feature comes after the one that it builds on. */
enum feature {
	FEATURE_WAITS,
	FEATURE_BLOCKED,
	FEATURE_DISKS,
	FEATURE_BLOCKED_STACKS, /* only the hooks, with which the daemon samples them */
	FEATURE_REPLIES,
	FEATURE_STEAL,
	FEATURE_MARKS,
	FEATURE_LIMIT_MARKS,
	FEATURE_MEMORY,
	N_FEATURES,
};

typedef unsigned feature_set;
#define FEATURE_BIT(feature) (1U << (feature))
#define ALL_FEATURES (FEATURE_BIT(N_FEATURES) - 1)

struct feature_info {
	const char *topic, *success; /* its line in `check` */
	const char *name;	     /* in a sentence */
	const char *omission;	     /* in the log and at /healthz; NULL if only `check` tells */
	feature_set needs;
	column_set columns; /* that are absent without it */
};

extern const struct feature_info feature_table[N_FEATURES];

/* What a set's BPF programs are called in a message. Sources are tried in order, so that is the
 * name of the last. */
const char *features_name(feature_set features);
