/* Tells user space of every cgroup that is made or removed. These tracepoints fire under
 * cgroup_mutex with interrupts off, so records are in causal order and one buffer serves all. */
#include "common.h"

#include "cgprofd/lifecycle.h"

#define RING_SIZE (2 << 20)
#define HEADER_SIZE __builtin_offsetof(struct lifecycle_record, name)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_SIZE);
} records SEC(".maps");

__u64 lost;
struct lifecycle_record record;
struct cpu_mask counted;

/* To wake the reader, a CPU interrupts itself. On any other than these, the reader's timer serves.
 */
static __always_inline __u64 if_counted(__u64 wakeup)
{
	return mask_has(&counted, bpf_get_smp_processor_id()) ? wakeup : BPF_RB_NO_WAKEUP;
}

static __always_inline void send(enum lifecycle_kind kind, __u64 id, __u64 size)
{
	record.kind = kind;
	record.id = id;
	if (bpf_ringbuf_output(&records, &record, size,
			       if_counted(ring_wakeup(&records, RING_SIZE, size))))
		lost++;
}

/* Fires before any task can join. The tracepoint's path is cut at 1,024 bytes, so the record has
 * the parent and the name. The parent comes from the css, as kernfs has renamed its own field. */
SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(on_mkdir, struct cgroup *cgroup)
{
	__u64 size;

	if (!is_v2(cgroup))
		return 0;
	record.parent = cgroup->self.parent->cgroup->kn->id;
	size = bpf_probe_read_kernel_str(record.name, sizeof(record.name), cgroup->kn->name);
	/* One comparison: clang would merge two on a copy, which 6.1's verifier cannot follow. */
	if (size <= CGROUP_NAME_SIZE)
		send(LIFECYCLE_MKDIR, cgroup->kn->id, HEADER_SIZE + size);
	else
		lost++;
	return 0;
}

/* Exiting tasks may still run in the cgroup after this. */
SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(on_rmdir, struct cgroup *cgroup)
{
	if (is_v2(cgroup))
		send(LIFECYCLE_RMDIR, cgroup->kn->id, HEADER_SIZE);
	return 0;
}

/* A CPU learns that its running task was moved only at its next switch or flush, so ask for a
 * flush. A full ring needs no such request: its reader has been woken already. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_attach, struct cgroup *cgroup, const char *path, struct task_struct *task,
	     bool threadgroup)
{
	if (!is_v2(cgroup) || !may_run_elsewhere(task, threadgroup))
		return 0;
	record.kind = LIFECYCLE_MOVE;
	record.id = cgroup->kn->id;
	record.process = task->tgid;
	bpf_ringbuf_output(&records, &record, HEADER_SIZE, if_counted(BPF_RB_FORCE_WAKEUP));
	return 0;
}
