/* Tells the sampler of pauses about the blocks and waits that are open. */
#pragma once

#include "sweep.h"

/* Stands for the beginning of a pause that is older than the sampler. */
#define LONG_AGO 1

__u32 n_visited_for_pauses;

/* Runs on the daemon's intake thread, and writes a struct open_pause for each. Asked to follow a
 * thread, it gives that one a ticket, and then sleep is a pause too. */
SEC("iter/task")
int list_pauses(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct pause_board *board = find_board();
	struct open_pause open = {};
	struct timing *timing;
	__u32 followed;
	__u64 since;

	n_visited_for_pauses += task != NULL;
	if (!task || !board || !(timing = timing_of(task)))
		return 0;
	followed = board->followed_tid;
	since = *(volatile __u64 *)&timing->pause.since;
	barrier();
	if ((followed && followed != task->pid) || !lies_still(task) ||
	    !mask_has(&board->traced, task_cpu(task)))
		return 0;
	if (timing->since && timing->switches == switches_of(task))
		open.reason = since ? timing->pause.reason : open_reason(timing);
	else if (followed && since && timing->pause.reason == PAUSE_SLEEP)
		open.reason = PAUSE_SLEEP;
	else
		return 0;
	open.since_ns = since ?: open.reason == REASON_CPU ? timing->start : LONG_AGO;
	open.cgroup = owner_of(task);
	open.tid = task->pid;
	if (followed) {
		open.ticket = issue_ticket(open.since_ns, open.reason,
					   since ? timing->pause.chance : 0, 0);
		__sync_lock_test_and_set(&timing->pause.ticket, open.ticket);
	}
	if (*(volatile __u64 *)&timing->pause.since == since)
		bpf_seq_write(context->meta->seq, &open, sizeof(open));
	return 0;
}
