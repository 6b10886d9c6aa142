#include "output/counts/absence.h"

static bool has_memory(const struct readings *readings)
{
	return readings && readings->present & MEMORY_COLUMNS;
}

/* Whoever turned block IO off need not hear of it in each table. The history does not say why it
 * lacks a figure. */
static const char *note_of(const struct snapshot_header *header, enum figure_set set, bool memory,
			   bool has_root)
{
	bool io = schema_columns(&header->schema) & IO_COLUMNS;

	if (set == FIGURES_IO ? io : memory)
		return "";
	if (set == FIGURES_IO && header->gaps)
		return "block IO was not recorded: the daemon was older, or had --no-blocked or "
		       "--no-waits; else see 'cgprofd check'\n";
	if (set == FIGURES_IO)
		return "no block IO is counted with --no-blocked or --no-waits; else see 'cgprofd "
		       "check'\n";
	if (!header->gaps && !has_root)
		return "no memory figures: the parent's cgroup.subtree_control needs +memory; if "
		       "that is refused, see 'cgprofd check'\n";
	if (!header->gaps)
		return "no memory figures without cgroup v2's memory controller; see 'cgprofd "
		       "check'\n";
	if (set == FIGURES_USUAL && !io)
		return "memory and block IO were not recorded: the daemon was older, or did not "
		       "measure them; see 'cgprofd check'\n";
	return "memory was not recorded: the daemon was older, or the cgroups lacked cgroup v2's "
	       "memory controller; see 'cgprofd check'\n";
}

void absence_note_of_snapshot(struct buffer *out, const struct snapshot *snapshot,
			      enum figure_set set)
{
	bool memory = false;

	for (int i = 0; i < snapshot->n_rows; i++)
		memory |= has_memory(snapshot->rows[i].readings);
	if (snapshot->n_rows)
		buffer_puts(out, note_of(&snapshot->header, set, memory, !snapshot->rows->depth));
}

void absence_note_of_timeline(struct buffer *out, const struct timeline *timeline,
			      enum figure_set set)
{
	bool memory = false;

	FOR_EACH(step, timeline->steps)
		memory |= has_memory(step->readings);
	if (timeline->steps.count)
		buffer_puts(out,
			    note_of(&timeline->header, set, memory, streq(timeline->cgroup, "/")));
}
