/* Lists the open blocks and waits for the sampler of pauses, on that sampler's thread. */
#include "collect/accounting_private.h"

/* Less than the kernel's buffer, so that a read never splits one. */
#define PAUSES_PER_READ 512

static int list_one(void *context, uint32_t tid, pause_visitor *visit, void *visitor)
{
	const struct accounting *accounting = context;
	AUTO_CLOSE int fd = task_iterator_open(accounting->bpf->progs.list_pauses, tid);
	struct open_pause pauses[PAUSES_PER_READ];
	ssize_t size;

	if (fd < 0)
		return fd;
	while ((size = task_iterator_read(fd, pauses, sizeof(pauses))) > 0)
		for (size_t i = 0; i < size / sizeof(*pauses); i++)
			visit(visitor, &pauses[i]);
	return (int)size;
}

static int list(void *context, uint64_t age_ns, pause_visitor *visit, void *visitor)
{
	const struct accounting *accounting = context;
	AUTO_FREE entry_list old = accounting_find_old(accounting, age_ns);
	__u32 *n_visited = &accounting->bpf->bss->n_visited_for_pauses;

	if (accounting_should_visit_all(accounting, old.count))
		return list_one(context, 0, visit, visitor);
	FOR_EACH(entry, old) {
		uint32_t tid = OPEN_TID(__atomic_load_n(*entry, __ATOMIC_RELAXED));
		int r;

		*n_visited = 0;
		r = tid ? list_one(context, tid, visit, visitor) : 0;
		/* Before Linux 6.1, that has visited every task. */
		if (r < 0 || *n_visited > 1)
			return r;
	}
	return 0;
}

struct pause_hooks accounting_pause_hooks(struct accounting *accounting)
{
	return (struct pause_hooks){ accounting->bpf->maps.pause_boards,
				     accounting->bpf->maps.stack_takers, list, list_one,
				     accounting };
}
