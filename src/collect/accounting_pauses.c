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

struct listing {
	struct accounting *accounting;
	pause_visitor *visit;
	void *visitor;
};

static int list_entry(void *context, __u64 *entry)
{
	const struct listing *listing = context;
	__u32 *n_visited = &listing->accounting->bpf->bss->n_visited_for_pauses;
	uint32_t tid = entry ? OPEN_TID(__atomic_load_n(entry, __ATOMIC_RELAXED)) : 0;
	int r;

	if (entry && !tid)
		return 0;
	*n_visited = 0;
	r = list_one(listing->accounting, tid, listing->visit, listing->visitor);
	return r < 0 ? r : entry && *n_visited > 1;
}

static int list(void *context, uint64_t age_ns, pause_visitor *visit, void *visitor)
{
	return accounting_visit_old(context, age_ns, list_entry,
				    &(struct listing){ context, visit, visitor });
}

struct pause_hooks accounting_pause_hooks(struct accounting *accounting)
{
	return (struct pause_hooks){ accounting->bpf->maps.pause_boards,
				     accounting->bpf->maps.stack_takers,
				     list,
				     list_one,
				     accounting,
				     &accounting->slow_servers };
}

struct slow_servers *accounting_slow_servers(struct accounting *accounting)
{
	return &accounting->slow_servers;
}
