#include <bpf/btf.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "collect/accounting_private.h"

struct kernel_types {
	const struct btf *btf;
	bool lacks; /* something that has been asked for */
};

static const struct btf_member *member_of(struct kernel_types *types, const char *structure,
					  const char *name, __u32 *offset)
{
	int id = btf__find_by_name_kind(types->btf, structure, BTF_KIND_STRUCT);
	const struct btf_type *type = id > 0 ? btf__type_by_id(types->btf, id) : NULL;

	for (int i = 0; type && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;

		if (streq(btf__name_by_offset(types->btf, member->name_off), name)) {
			*offset = btf_member_bit_offset(type, i) / CHAR_BIT;
			return member;
		}
	}
	types->lacks = true;
	return NULL;
}

/* Returns the size of the array. */
static __u32 array_in(struct kernel_types *types, const char *structure, const char *name,
		      __u32 *offset)
{
	const struct btf_member *member = member_of(types, structure, name, offset);

	return member ? btf__resolve_size(types->btf, member->type) : 0;
}

static __u32 constant_of(struct kernel_types *types, const char *name)
{
	for (__u32 id = 1; id < btf__type_cnt(types->btf); id++) {
		const struct btf_type *type = btf__type_by_id(types->btf, id);

		for (int i = 0; btf_is_enum(type) && i < btf_vlen(type); i++)
			if (streq(btf__name_by_offset(types->btf, btf_enum(type)[i].name_off),
				  name))
				return btf_enum(type)[i].val;
	}
	types->lacks = true;
	return 0;
}

static void find_controller(struct kernel_types *types, struct block_layout *layout)
{
	member_of(types, "bio", "bi_blkg", &layout->bio_group);
	member_of(types, "blkcg", "blkg_list", &layout->groups_of_css);
	member_of(types, "blkcg_gq", "blkcg_node", &layout->group_node);
	member_of(types, "blkcg_gq", "blkcg", &layout->group_css);
	member_of(types, "blkcg_gq", "parent", &layout->group_parent);
	layout->has_groups = !types->lacks;
	layout->controller = constant_of(types, "io_cgrp_id");
	member_of(types, "blkcg_gq", "q", &layout->group_queue);
	layout->n_policies =
		array_in(types, "blkcg_gq", "pd", &layout->group_policies) / sizeof(void *);
	member_of(types, "request_queue", "td", &layout->queue_throttle);
	member_of(types, "throtl_grp", "td", &layout->limit_throttle);
	member_of(types, "throtl_grp", "qnode_on_parent", &layout->limit_passed_bios);
	layout->bios_size =
		array_in(types, "throtl_grp", "qnode_on_self", &layout->limit_own_bios) / 2;
	layout->has_limits = !types->lacks;
}

static int find_layout(const struct btf *kernel, struct block_layout *layout)
{
	struct kernel_types types = { kernel };
	int r;

	layout->page_bits = __builtin_ctz(getpagesize());
	layout->bio_in_flight = 1U << constant_of(&types, "BIO_TRACE_COMPLETION");
	layout->bio_has_parts = 1U << constant_of(&types, "BIO_CHAIN");
	r = types.lacks ? -EINVAL : 0;
	find_controller(&types, layout);
	return r;
}

int accounting_configure_disks(const struct accounting *accounting, const struct btf *kernel)
{
	struct accounting_bpf *bpf = accounting->bpf;
	struct bpf_program *programs[] = { bpf->progs.on_bio, bpf->progs.on_request_end,
					   bpf->progs.on_dirty_folio, bpf->progs.on_dirty_pause,
					   bpf->progs.drain_io };
	struct bpf_map *maps[] = { bpf->maps.disks, bpf->maps.volumes, bpf->maps.bio_notes,
				   bpf->maps.dirtiers, bpf->maps.io_tallies };
	bool divides = accounting->plan->features & FEATURE_BIT(FEATURE_DISKS);

	bpf->rodata->divide_disks = divides;
	bpf_map__set_max_entries(bpf->maps.io_tallies,
				 MAX(MIN_TALLIES, accounting->n_cpus * TALLIES_PER_CPU));
	bpf_map__set_autocreate(bpf->maps.task_ios, divides);
	for (size_t i = 0; i < LENGTH(programs); i++)
		bpf_program__set_autoload(programs[i], divides);
	for (size_t i = 0; !divides && i < LENGTH(maps); i++)
		bpf_map__set_max_entries(maps[i], 1);
	return divides ? find_layout(kernel, &bpf->rodata->block_layout) : 0;
}
