#include "collect/features.h"

const struct feature_info feature_table[] = {
	[FEATURE_WAITS] = { "waits", "timed, with their culprits", "waits", "not timing waits" },
	[FEATURE_BLOCKED] = { "blocked", "blocked time is counted, by reason and culprit",
			      "blocked time", "not counting blocked time",
			      FEATURE_BIT(FEATURE_WAITS), BLOCKED_COLUMNS },
	[FEATURE_DISKS] = { "disks", "the wait for a disk is divided among those who filled it",
			    "disks", "not finding who fills the disks",
			    FEATURE_BIT(FEATURE_BLOCKED), IO_COLUMNS },
	[FEATURE_BLOCKED_STACKS] = { "stacks", "blocked and waiting threads can be sampled",
				     "blocked stacks", "not sampling blocked stacks",
				     FEATURE_BIT(FEATURE_BLOCKED) },
	[FEATURE_REPLIES] = { "replies", "timed on TCP, by peer", "replies", "not timing replies",
			      .columns = REPLY_COLUMNS },
	[FEATURE_STEAL] = { "steal", "the time that a hypervisor takes is counted", "steal time",
			    .columns = COLUMN_BIT(COLUMN_STOLEN_NS) },
	[FEATURE_MARKS] = { "marks", "kills, crashes, restarts and new programs are noticed",
			    "marks", "not recording marks" },
	[FEATURE_LIMIT_MARKS] = { "limits", "changes of cpu.max, memory.max and io.max are noticed",
				  "changes of limits", "not noticing changes of limits",
				  FEATURE_BIT(FEATURE_MARKS) },
	[FEATURE_MEMORY] = { "memory", "each cgroup's use, peak and limit are read", "memory",
			     .columns = MEMORY_COLUMNS },
};

const char *features_name(feature_set features)
{
	for (int feature = N_FEATURES - 1; feature >= 0; feature--)
		if (features & FEATURE_BIT(feature))
			return feature_table[feature].name;
	return "counting";
}
