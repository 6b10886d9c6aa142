#include "daemon/profile_query.h"

#include <errno.h>
#include <malloc.h>

#include "output/human.h"
#include "output/profile_notes.h"

/* Smaller replies are not worth limiting: they are soon sent, or else the server drops them. */
#define BULKY_SIZE (256 << 10)

struct profile_body {
	struct body body;
	const struct profile_format *format;
	struct profile *profile; /* NULL if the writer needs it no more */
	void *writer;
	size_t held;
};

struct reading {
	struct profile_query *query;
	struct profile *profile;
	struct sample_filter filter;
	struct interner cgroups;
};

static bool list_cgroups(void *context, const struct samples *samples)
{
	struct reading *reading = context;

	for (uint32_t id = 0; id < interner_count(&samples->tasks); id++) {
		AUTO_FREE char *path = xstrdup(samples_task(samples, id).cgroup);

		for (; *path == '/'; *strrchr(path, '/') = '\0')
			interner_add_text(&reading->cgroups, path);
	}
	return !reading->query->order.cancelled;
}

/* A cgroup that has departed from the tree may still have samples. */
static int resolve(struct profile_query *query, bool past)
{
	struct reading reading = { query };

	if (past)
		history_visit(query->recorder->history, query->from_ns, query->to_ns, list_cgroups,
			      &reading);
	do {
		for (int i = 0; i < query->cgroups->n_rows; i++)
			selector_offer(query->selector, query->cgroups->rows[i].path->text);
		for (uint32_t id = 0; id < interner_count(&reading.cgroups); id++)
			selector_offer(query->selector, interner_key(&reading.cgroups, id));
	} while (selector_needs_another_pass(query->selector));
	interner_release(&reading.cgroups);
	return selector_decide(query->selector, &query->error);
}

static int load_off_cpu(struct profile_query *query)
{
	ARRAY(uint64_t) roots = {};
	int r;

	for (int i = 0; query->selector && i < query->cgroups->n_rows; i++)
		if (selector_includes(query->selector, query->cgroups->rows[i].path->text))
			PUSH(roots, query->cgroups->rows[i].id);
	r = off_cpu_load(roots.items, roots.count, &query->order.off_cpu, &query->error);
	free(roots.items);
	return r;
}

void profile_query_prepare(void *context)
{
	struct profile_query *query = context;

	if (query->selector)
		query->result = resolve(query, false);
	if (query->off_cpu && query->result == 0 && !query->order.cancelled)
		query->result = load_off_cpu(query);
	snapshot_unref(TAKE(query->cgroups));
}

static bool add_samples(void *context, const struct samples *samples)
{
	struct reading *reading = context;

	profile_add(reading->profile, samples, &reading->filter);
	return !reading->query->order.cancelled;
}

static void read_on_cpu(struct profile_query *query, struct profile *profile)
{
	const struct sampler_options *sampler = &query->recorder->options->sampler;
	struct reading reading = { query,
				   profile,
				   { query->from_ns, query->to_ns, query->selector } };
	uint64_t evicted_until = history_visit(query->recorder->history, query->from_ns,
					       query->to_ns, add_samples, &reading);

	if (sampler->on_event && sampler->event.source != SOURCE_CLOCK)
		profile->event = xstrdup(sampler->event.name);
	profile->period = sampler_period(sampler);
	if (evicted_until >= query->from_ns)
		buffer_printf(&profile->notes,
			      "only the last %s fit the memory budget; raise --profile-memory\n",
			      human_duration(query->to_ns - MIN(evicted_until, query->to_ns)).text);
	else if (query->asked_ns > profile->duration_ns)
		buffer_printf(&profile->notes,
			      "sampling began only %s ago, so that is the window\n",
			      human_duration(profile->duration_ns).text);
}

/* Of the history it takes the late names alone. */
static void read_off_cpu(struct profile_query *query, struct profile *profile)
{
	struct reading reading = { query, profile, { query->to_ns, query->to_ns } };

	profile->off_cpu = true;
	profile_add(profile, query->order.blocked->sums, &(struct sample_filter){ 0, UINT64_MAX });
	profile_free(TAKE(query->order.blocked));
	history_visit(query->recorder->history, query->from_ns, query->to_ns, add_samples,
		      &reading);
	profile->lost = query->order.dropped;
	if (query->order.unlisted)
		buffer_puts(&profile->notes,
			    "some tasks that were blocked before the window are missing, as "
			    "listing them got stuck; look for hung file systems\n");
}

static bool body_next(struct body *body, struct buffer *out)
{
	struct profile_body *self = (struct profile_body *)body;

	return self->format->next(self->writer, out);
}

static size_t body_held(const struct body *body)
{
	return ((const struct profile_body *)body)->held;
}

static void body_destroy(struct body *body)
{
	struct profile_body *self = (struct profile_body *)body;
	bool bulky = body->bulky;

	self->format->end(self->writer);
	profile_free(self->profile);
	free(self);
	if (bulky)
		malloc_trim(0);
}

static void make_body(struct profile_query *query, struct profile *profile)
{
	const struct profile_format *format = query->format;
	struct profile_body *self = NEW(struct profile_body);

	*self = (struct profile_body){
		{ body_next, body_held, body_destroy, format->media_type, format->compressed },
		format,
		profile,
		format->begin(profile),
		profile_memory(profile),
	};
	buffer_puts(&query->notes, buffer_text(&profile->notes));
	if (format->next == rendered_next) {
		self->held = ((const struct rendered *)self->writer)->text.size;
		profile_free(TAKE(self->profile));
	}
	self->body.bulky = self->held >= BULKY_SIZE;
	query->body = &self->body;
}

static void make_profile(struct profile_query *query)
{
	AUTO(profile_free) struct profile *profile = profile_new();

	profile->duration_ns = query->to_ns - query->from_ns;
	profile->start_ns = clock_ns(CLOCK_REALTIME) - (now_ns() - query->from_ns);
	if (query->selector)
		profile->selection = xstrdup(selector_path(query->selector));
	(query->off_cpu ? read_off_cpu : read_on_cpu)(query, profile);
	if (query->order.cancelled)
		return;
	profile_add_notes(profile);
	make_body(query, TAKE(profile));
}

void profile_query_run(void *context)
{
	struct profile_query *query = context;

	off_cpu_free(TAKE(query->order.off_cpu));
	if (query->result == 0 && query->cgroups)
		query->result = resolve(query, true);
	snapshot_unref(TAKE(query->cgroups));
	if (query->result == 0 && !query->order.cancelled)
		make_profile(query);
	if (query->result == 0 && !query->body)
		query->result =
			fail(&query->error, ECANCELED,
			     "the profile was cancelled, or the daemon is stopping; try again");
	malloc_trim(0);
}

void profile_query_release(struct profile_query *query)
{
	profile_free(query->order.blocked);
	selector_free(query->selector);
	buffer_release(&query->notes);
}
