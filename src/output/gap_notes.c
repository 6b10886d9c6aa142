#include "output/gap_notes.h"

#include "base/clock.h"
#include "base/human.h"
#include "base/wall_time.h"

void gaps_add_notes(struct buffer *out, const struct gaps *gaps, const char *what)
{
	const struct span *longest = NULL;
	uint64_t all_ns = 0;

	if (!gaps)
		return;
	FOR_EACH(gap, gaps->spans) {
		all_ns += gap->to_ns - gap->from_ns;
		if (!longest || gap->to_ns - gap->from_ns > longest->to_ns - longest->from_ns)
			longest = gap;
	}
	if (longest && gaps->spans.count > 1)
		buffer_printf(out, "%s for %s in %zu gaps, the longest from %s\n", what,
			      human_duration(all_ns).text, gaps->spans.count,
			      time_span(longest->from_ns, longest->to_ns).text);
	else if (longest)
		buffer_printf(out, "%s for %s, from %s\n", what, human_duration(all_ns).text,
			      time_span(longest->from_ns, longest->to_ns).text);
	if (gaps->doubled_ns >= SECOND)
		buffer_printf(out,
			      "the clock was set back, so %s of this window passed twice; both "
			      "times are counted\n",
			      human_duration(gaps->doubled_ns).text);
}
