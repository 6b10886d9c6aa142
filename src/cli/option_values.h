/* The setters that the tables of options name. Each reads one kind of value. */
#pragma once

#include "cli/option_table.h"

/* These take a bool, or a string. */
option_setter set_true, set_false;
option_setter set_text, set_cgroup, set_output, set_history_to_read, set_json, set_csv;
/* These take a set of origins. */
option_setter set_off_cpu, set_blocked, set_wall, set_asleep, set_growth;
/* These take a uint64_t. A length is a duration above zero. */
option_setter set_duration, set_length, set_step, set_time, set_depth, set_rate, set_period;
/* These take a field of the type that they name, or the part of the options that holds several. */
option_setter set_pid, set_address, set_stacks_memory, set_columns, add_events;
option_setter set_cpus, add_metrics_exclusion, set_sampled_cpus, set_sampled_event;
/* These take the whole `struct options`. */
option_setter set_socket, set_ranking, add_debug_dir;
option_setter set_history_to_keep, set_history_size, set_history_keep;
/* These take nothing. */
option_setter set_nothing, show_version;
