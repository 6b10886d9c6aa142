#include <errno.h>

#include "base/human.h"
#include "output/loss_notes.h"
#include "query/answer_private.h"
#include "query/health.h"

/* Losses are ill health from these shares on. On an idle host, a share alone says little. */
#define MUCH_UNATTRIBUTED 0.1
#define LEAST_UNATTRIBUTED_NS SECOND
#define MUCH_LOST 0.5
#define FEWEST_LOST 100

int health_check_losses(const struct health *health, struct error *error)
{
	const struct snapshot_header *header = health->lately;
	double lost =
		share_of_whole(health->lost_samples, health->lost_samples + health->kept_samples);
	AUTO_BUFFER struct buffer text = {};

	if (!header->subtree && header->unattributed[COLUMN_CPU_NS] >= LEAST_UNATTRIBUTED_NS &&
	    losses_unattributed_share(header) >= MUCH_UNATTRIBUTED) {
		losses_add_notes(&text, header);
	} else if (health->lost_samples >= FEWEST_LOST && lost >= MUCH_LOST) {
		enum loss cause = losses_cause_of_samples(header);

		buffer_printf(&text, "%s of the samples were lost: %s", human_share(lost).text,
			      loss_table[cause].what);
		losses_add_remedy(&text, cause);
	} else {
		return 0;
	}
	return fail(error, EIO, "in the last %s, %.*s", human_duration(header->elapsed_ns).text,
		    (int)strcspn(buffer_text(&text), "\n"), buffer_text(&text));
}

static bool is_told(const char *problem)
{
	return problem && *problem;
}

/* live= asks only that nothing is wrong which a restart would mend, and ready= also that every CPU
 * is counted. Without either, stacks must be sampled too, and little may be lost. */
static int check(const struct health *health, const struct query *query, struct error *error)
{
	if (is_told(health->counting_problem) && (query->ready || !query->live))
		return fail(error, EIO, "%s", health->counting_problem);
	if (health->stalled_thread)
		return fail(error, EIO, "the %s thread has stalled; restart the daemon",
			    health->stalled_thread);
	if (query->live || query->ready)
		return 0;
	if (is_told(health->profiling_problem))
		return fail(error, EIO, "counting, but not profiling: %s",
			    health->profiling_problem);
	return health_check_losses(health, error);
}

int answer_health(struct answer *answer, const struct window *window, struct error *error)
{
	const struct health *health = answer->health;
	int r = check(health, answer->query, error);

	if (r < 0 && !health->with_reasons)
		return fail(error, EIO, "unhealthy; the unix socket's /healthz says why");
	if (r < 0)
		return r;
	buffer_puts(&answer->line, "ok");
	if (health->with_reasons && is_told(health->recording_problem))
		buffer_printf(&answer->line, ", but not recording: %s", health->recording_problem);
	else if (health->with_reasons && is_told(health->port_problem))
		buffer_printf(&answer->line, ", but not listening: %s", health->port_problem);
	else if (health->with_reasons && is_told(health->feature_problem))
		buffer_printf(&answer->line, ", but %s: %s", health->omission,
			      health->feature_problem);
	return 0;
}
