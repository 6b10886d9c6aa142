/* Every way in which cgprofd can lose detail. None of them breaks the sums. */
#pragma once

/* What a loss does to an answer, and so how that answer tells it. */
enum harm {
	HARM_UNATTRIBUTED, /* by the share of CPU time and waiting that has no cgroup */
	HARM_WAITS,	   /* by the share of all waits */
	HARM_STEPS,	   /* by the share of a past window that has no steps of its own */
	HARM_BLOCKED,	   /* by how often it happened, and that blocked time may be too low */
	HARM_REPLIES,	   /* likewise, and that replies may be missing */
	HARM_COUNTS,	   /* by how often it happened, as what it cost cannot be measured */
	/* The rest do not affect counts. */
	HARM_SAMPLES, /* by the share of the samples, which are stored with the lost ones */
	HARM_CUT,     /* by the share of the stacks that have its mark */
	HARM_FRAMES,  /* by the share of the stacks that are nameless, cut or native */
	HARM_GAP,     /* as a gap in the window whose data is gone */
	HARM_NONE,
};

/* The constant, the name that is stored and exported, the harm, what happened, and the remedy or
 * NULL. */
/* clang-format off */
#define FOR_ALL_LOSSES(X) \
	X(LOSS_SPILL_RING_FULL, "spill_ring_full", HARM_UNATTRIBUTED, \
	  "the daemon was behind, and had no room for a charge", \
	  "give the daemon more CPU time") \
	X(LOSS_LIFECYCLE_RING_FULL, "lifecycle_ring_full", HARM_UNATTRIBUTED, \
	  "cgroups came and went faster than the daemon could follow", \
	  "give the daemon more CPU time") \
	X(LOSS_UNNAMED_CGROUP, "unnamed_cgroup", HARM_UNATTRIBUTED, \
	  "a cgroup's path was not known", NULL) \
	X(LOSS_TOO_MANY_CGROUPS, "too_many_cgroups", HARM_UNATTRIBUTED, \
	  "there were too many cgroups to list another", "remove those that are unused") \
	X(LOSS_WALK_FAILED, "walk_failed", HARM_UNATTRIBUTED, \
	  "the cgroup hierarchy could not be read", "see that the daemon may read all of it") \
	X(LOSS_LATE_MOVE, "late_move", HARM_UNATTRIBUTED, \
	  "a running task's move to another cgroup was noticed late", NULL) \
	X(LOSS_COUNTER_READ_FAILED, "counter_read_failed", HARM_COUNTS, \
	  "an event could not be read, so its count may have gone to another cgroup", NULL) \
	X(LOSS_CPU_RESTARTED, "cpu_restarted", HARM_COUNTS, \
	  "a CPU stopped counting, as it does when it goes offline, and its time is missing" \
	  " until it began again", NULL) \
	X(LOSS_CPU_START_FAILED, "cpu_start_failed", HARM_COUNTS, \
	  "counting could not begin on a CPU, so all that ran there is missing", \
	  "/healthz says why, while that lasts") \
	X(LOSS_WAIT_UNTIMED, "wait_untimed", HARM_WAITS, \
	  "the kernel hid the switch to a task, or had no memory to time it", NULL) \
	X(LOSS_SWEEP_SKIPPED, "sweep_skipped", HARM_COUNTS, \
	  "too many threads were blocked or waiting to visit them each second, so their time is " \
	  "in a later second", NULL) \
	X(LOSS_REPLY_UNTIMED, "reply_untimed", HARM_REPLIES, \
	  "a reply came on a half-closed connection, or the kernel hid a segment", NULL) \
	X(LOSS_REPLY_GIVEN_UP, "reply_given_up", HARM_REPLIES, \
	  "a request had no reply for so long that it was timed no further", NULL) \
	X(LOSS_TOO_MANY_CONNECTIONS, "too_many_connections", HARM_REPLIES, \
	  "there were too many TCP connections to follow another", NULL) \
	X(LOSS_DISK_OWNER_LOST, "disk_owner_lost", HARM_COUNTS, \
	  "there were too many disks or requests to follow, so a culprit is unknown", NULL) \
	X(LOSS_TOO_MANY_DISKS, "too_many_disks", HARM_COUNTS, \
	  "a disk's use is left out, as there were too many disks to list", NULL) \
	X(LOSS_MARK_DROPPED, "mark_dropped", HARM_NONE, \
	  "too much happened at once to look at all of it, so marks may be missing", NULL) \
	X(LOSS_MARK_FOLDED, "mark_folded", HARM_NONE, \
	  "there were too many marks to keep the details of each", NULL) \
	X(LOSS_REQUEST_UNCOUNTED, "request_uncounted", HARM_COUNTS, \
	  "the kernel hid the end of a request to a disk, or did not time it", \
	  "see that the disk's queue/iostats is 1") \
	X(LOSS_STALLED_SECONDS, "stalled_seconds", HARM_STEPS, \
	  "the daemon stalled", "see that it gets CPU time, and that nothing stops it") \
	X(LOSS_HISTORY_FOLDED, "history_folded", HARM_COUNTS, \
	  "a small cgroup is counted under an ancestor, as there were too many to list", \
	  "choose a shorter window") \
	X(LOSS_PEER_FOLDED, "peer_folded", HARM_NONE, \
	  "a small peer is counted among the others, as there were too many to list", NULL) \
	X(LOSS_NAME_UNREADABLE, "name_unreadable", HARM_COUNTS, \
	  "a pod or container lacks its name or image, as its runtime's file could not be " \
	  "read", "the daemon's log says why") \
	X(LOSS_SAMPLE_DROPPED, "sample_dropped", HARM_SAMPLES, \
	  "the daemon was behind, and had no room for a sample", \
	  "give the daemon more CPU time, or lower --sample-hz") \
	X(LOSS_SAMPLE_SKIPPED, "sample_skipped", HARM_SAMPLES, \
	  "the kernel skipped a sample, as it does during a call on a BPF map", NULL) \
	X(LOSS_BLOCKED_SAMPLE_LOST, "blocked_sample_lost", HARM_SAMPLES, \
	  "the stack of a blocked, waiting or sleeping thread could not be taken", \
	  "give the daemon more CPU time, and look for a hung file system") \
	X(LOSS_MEMORY_SAMPLE_LOST, "memory_sample_lost", HARM_SAMPLES, \
	  "the daemon was behind, and had no room for a sample of new memory", \
	  "give the daemon more CPU time") \
	X(LOSS_SAMPLE_EVICTED, "sample_evicted", HARM_GAP, \
	  "old stacks did not fit in memory", "raise --profile-memory") \
	X(LOSS_MAPPING_RECORD_DROPPED, "mapping_record_dropped", HARM_FRAMES, \
	  "the record of a fork, an exec or a mapping was lost", \
	  "give the daemon more CPU time") \
	X(LOSS_FILE_UNREADABLE, "file_unreadable", HARM_FRAMES, \
	  "a program's file could not be read", NULL) \
	X(LOSS_FILE_TIMED_OUT, "file_timed_out", HARM_FRAMES, \
	  "a file system did not answer", "look for one that hangs") \
	X(LOSS_FILE_OVER_BUDGET, "file_over_budget", HARM_FRAMES, \
	  "a program's file was too large to read", NULL) \
	X(LOSS_FILE_LINES_LOST, "file_lines_lost", HARM_FRAMES, \
	  "a file's debug information could not be read", NULL) \
	X(LOSS_OPENER_RESTARTED, "opener_restarted", HARM_FRAMES, \
	  "the helper that opens files died or hung", NULL) \
	X(LOSS_UNWINDER_RESTARTED, "unwinder_restarted", HARM_FRAMES, \
	  "the unwinder died or hung", NULL) \
	X(LOSS_CUT_STACK_TOO_LARGE, "cut_stack_too_large", HARM_CUT, \
	  "the stack was larger than the part that is copied", NULL) \
	X(LOSS_CUT_TOO_MANY_FRAMES, "cut_too_many_frames", HARM_CUT, \
	  "the stack had more frames than are kept", NULL) \
	X(LOSS_CUT_NO_UNWIND_RULES, "cut_no_unwind_rules", HARM_CUT, \
	  "nothing told where a frame's caller is", \
	  "build that code with unwind tables or frame pointers") \
	X(LOSS_CUT_UNKNOWN_MAPPING, "cut_unknown_mapping", HARM_CUT, \
	  "an address lay in no code that the daemon knew of", NULL) \
	X(LOSS_CUT_UNWINDER_DOWN, "cut_unwinder_down", HARM_CUT, \
	  "the unwinder was not running", "the daemon's log says why") \
	X(LOSS_CUT_FILE_NOT_READ, "cut_file_not_read", HARM_CUT, \
	  "a program's file could not be read in time", "look for a slow file system") \
	X(LOSS_CUT_THINNED_OUT, "cut_thinned_out", HARM_CUT, \
	  "rare stacks are shortened as the history ages", "raise --history-size") \
	X(LOSS_RUNTIME_UNKNOWN_VERSION, "runtime_unknown_version", HARM_FRAMES, \
	  "a runtime was of an unknown version", "see whether a newer cgprofd knows it") \
	X(LOSS_RUNTIME_BAD_READ, "runtime_bad_read", HARM_FRAMES, \
	  "a runtime's records could not be read", NULL) \
	X(LOSS_RUNTIME_TOO_EARLY, "runtime_too_early", HARM_FRAMES, \
	  "a sample was taken before its runtime was known", NULL) \
	X(LOSS_HISTORY_WRITE_FAILED, "history_write_failed", HARM_NONE, \
	  "the history could not be written, and waited in memory", \
	  "the daemon's log says why") \
	X(LOSS_HISTORY_DROPPED, "history_dropped", HARM_GAP, \
	  "a part of the history had no room", "raise --history-size, or mend the disk") \
	X(LOSS_HISTORY_EVICTED, "history_evicted", HARM_GAP, \
	  "the history reached its size", "raise --history-size") \
	X(LOSS_HISTORY_DAMAGED, "history_damaged", HARM_GAP, \
	  "a file of the history was damaged or removed", "check the disk") \
	X(LOSS_NAME_NOT_FOUND, "name_not_found", HARM_COUNTS, \
	  "a pod or container goes by its id, as no runtime's file named it", NULL) \
	X(LOSS_CONNECTION_REFUSED, "connection_refused", HARM_NONE, \
	  "a client found no free connection", NULL) \
	X(LOSS_CONNECTION_DROPPED, "connection_dropped", HARM_NONE, \
	  "a slow client had to make room", NULL)
/* clang-format on */

#define LOSS_CONSTANT(constant, ...) constant,

enum loss {
	FOR_ALL_LOSSES(LOSS_CONSTANT) LOSS_COUNT
};
