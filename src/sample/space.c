#include "sample/space.h"

struct space *space_ref(struct space *space)
{
	if (space)
		space->references++;
	return space;
}

void space_unref(struct space *space, struct files *files)
{
	if (!space || --space->references)
		return;
	FOR_EACH(mapping, space->mappings) {
		name_unref(mapping->name);
		files_unref(files, mapping->file);
	}
	free(space->mappings.items);
	free(space);
}

/* Copies the part of `mapping` between two addresses, if it has one. */
static void keep_part(struct space *space, struct mapping mapping, uint64_t from, uint64_t to)
{
	from = MAX(from, mapping.start);
	mapping.end = MIN(to, mapping.end);
	if (from >= mapping.end)
		return;
	mapping.offset += from - mapping.start;
	mapping.start = from;
	name_ref(mapping.name);
	file_ref(mapping.file);
	PUSH(space->mappings, mapping);
}

bool space_map(struct space **space, const struct process_event *event, struct files *files)
{
	static const struct space empty;
	const struct space *old = *space ?: &empty;
	uint64_t end = event->start + event->length;
	struct space *new;

	if (old->mappings.count + 2 > MAX_MAPPINGS)
		return false;
	new = NEW(struct space);
	new->references = 1;
	FOR_EACH(mapping, old->mappings)
		keep_part(new, *mapping, 0, event->start);
	PUSH(new->mappings, ((struct mapping){ event->start, end, event->offset, event->device,
					       event->inode, name_new(event->name) }));
	FOR_EACH(mapping, old->mappings)
		keep_part(new, *mapping, end, UINT64_MAX);
	space_unref(*space, files);
	*space = new;
	return true;
}

bool mapping_is_generated(const struct mapping *mapping)
{
	const char *name = mapping->name->text;

	if (streq(name, "[vdso]") || streq(name, "[vsyscall]"))
		return false;
	return *name != '/' || streq(name, "//anon") || after_prefix(name, "/dev/zero") ||
	       after_prefix(name, "/anon_hugepage") || after_prefix(name, "/SYSV");
}
