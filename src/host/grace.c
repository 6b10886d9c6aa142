#include "host/grace.h"

#include <bpf/bpf.h>

#include "base/cleanup.h"

int grace_open(struct grace *grace)
{
	LIBBPF_OPTS(bpf_map_create_opts, options);

	grace->outer = -1;
	grace->inner = bpf_map_create(BPF_MAP_TYPE_ARRAY, "grace_inner", sizeof(int), sizeof(int),
				      1, NULL);
	if (grace->inner < 0)
		return grace->inner;
	options.inner_map_fd = grace->inner;
	grace->outer = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "grace_outer", sizeof(int),
				      sizeof(int), 1, &options);
	return grace->outer < 0 ? grace->outer : 0;
}

void grace_close(struct grace *grace)
{
	close_at(&grace->outer);
	close_at(&grace->inner);
}

/* The kernel ends each update of a map of maps with an RCU grace period, for just this purpose. */
int grace_wait(const struct grace *grace)
{
	return bpf_map_update_elem(grace->outer, &(int){ 0 }, &grace->inner, BPF_ANY);
}
