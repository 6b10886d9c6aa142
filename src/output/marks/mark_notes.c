#include "output/marks/mark_notes.h"

#include <inttypes.h>

#include "output/gap_notes.h"

static const char *const plurals[MARK_KINDS] = {
	[MARK_OOM_KILL] = "OOM kills",
	[MARK_FATAL_SIGNAL] = "fatal signals",
	[MARK_RESTART] = "restarts",
	[MARK_NEW_PROGRAM] = "new programs",
	[MARK_LIMIT_CHANGE] = "changed limits",
};

static void add_unnoticed(struct buffer *out, unsigned kinds)
{
	for (unsigned left = kinds; left; left &= left - 1)
		buffer_printf(out, "%s%s",
			      left == kinds	  ? ""
			      : left & (left - 1) ? ", "
						  : " and ",
			      plurals[__builtin_ctz(left)]);
	if (kinds)
		buffer_puts(out,
			    " were not looked for in all of this window; see 'cgprofd check'\n");
}

void marks_add_notes(struct buffer *out, const struct window_marks *marks,
		     const struct snapshot_header *header)
{
	uint64_t dropped = header->losses[LOSS_MARK_DROPPED];

	gaps_add_notes(out, &(struct gaps){ .spans = marks->unrecorded },
		       "kills, crashes and deployments were not recorded");
	add_unnoticed(out, marks->unnoticed);
	if (marks->above)
		buffer_printf(out,
			      "up to %" PRIu64
			      " marks may be missing: there were too many to list, "
			      "so they are counted under an ancestor; choose a shorter window\n",
			      marks->above);
	if (dropped)
		buffer_printf(out, "%s (%s: %" PRIu64 ")\n", loss_table[LOSS_MARK_DROPPED].what,
			      loss_names[LOSS_MARK_DROPPED], dropped);
}
