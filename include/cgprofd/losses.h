/* Every way in which cgprofd can lose detail. None of them breaks the sums. */
#pragma once

#define FOR_ALL_LOSSES(X)                                          \
	X(LOSS_SPILL_RING_FULL, "spill_ring_full")                 \
	X(LOSS_LIFECYCLE_RING_FULL, "lifecycle_ring_full")         \
	X(LOSS_UNNAMED_CGROUP, "unnamed_cgroup")                   \
	X(LOSS_TOO_MANY_CGROUPS, "too_many_cgroups")               \
	X(LOSS_WALK_FAILED, "walk_failed")                         \
	X(LOSS_LATE_MOVE, "late_move")                             \
	X(LOSS_COUNTER_READ_FAILED, "counter_read_failed")         \
	X(LOSS_CPU_RESTARTED, "cpu_restarted")                     \
	X(LOSS_CPU_START_FAILED, "cpu_start_failed")               \
	X(LOSS_WAIT_UNTIMED, "wait_untimed")                       \
	X(LOSS_HISTORY_FOLDED, "history_folded")                   \
	X(LOSS_NAME_UNREADABLE, "name_unreadable")                 \
	X(LOSS_SAMPLE_DROPPED, "sample_dropped")                   \
	X(LOSS_SAMPLE_EVICTED, "sample_evicted")                   \
	X(LOSS_MAPPING_RECORD_DROPPED, "mapping_record_dropped")   \
	X(LOSS_FILE_UNREADABLE, "file_unreadable")                 \
	X(LOSS_FILE_TIMED_OUT, "file_timed_out")                   \
	X(LOSS_FILE_OVER_BUDGET, "file_over_budget")               \
	X(LOSS_FILE_LINES_LOST, "file_lines_lost")                 \
	X(LOSS_OPENER_RESTARTED, "opener_restarted")               \
	X(LOSS_UNWINDER_RESTARTED, "unwinder_restarted")           \
	X(LOSS_CUT_STACK_TOO_LARGE, "cut_stack_too_large")         \
	X(LOSS_CUT_TOO_MANY_FRAMES, "cut_too_many_frames")         \
	X(LOSS_CUT_NO_UNWIND_RULES, "cut_no_unwind_rules")         \
	X(LOSS_CUT_UNKNOWN_MAPPING, "cut_unknown_mapping")         \
	X(LOSS_CUT_UNWINDER_DOWN, "cut_unwinder_down")             \
	X(LOSS_CUT_FILE_NOT_READ, "cut_file_not_read")             \
	X(LOSS_CUT_THINNED_OUT, "cut_thinned_out")                 \
	X(LOSS_RUNTIME_UNKNOWN_VERSION, "runtime_unknown_version") \
	X(LOSS_RUNTIME_BAD_READ, "runtime_bad_read")               \
	X(LOSS_RUNTIME_TOO_EARLY, "runtime_too_early")             \
	X(LOSS_HISTORY_WRITE_FAILED, "history_write_failed")       \
	X(LOSS_HISTORY_DROPPED, "history_dropped")                 \
	X(LOSS_HISTORY_EVICTED, "history_evicted")                 \
	X(LOSS_HISTORY_DAMAGED, "history_damaged")                 \
	X(LOSS_NAME_NOT_FOUND, "name_not_found")                   \
	X(LOSS_CONNECTION_REFUSED, "connection_refused")           \
	X(LOSS_CONNECTION_DROPPED, "connection_dropped")

/* Those from here on get no note below a table of counts. */
#define FIRST_LOSS_BESIDE_COUNTS LOSS_SAMPLE_DROPPED

#define LOSS_CONSTANT(constant, name) constant,

enum loss {
	FOR_ALL_LOSSES(LOSS_CONSTANT) LOSS_COUNT
};
