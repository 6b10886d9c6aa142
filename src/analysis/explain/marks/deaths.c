#include "analysis/explain/marks/deaths.h"

#include <signal.h>

#include "cgroup/path_name.h"

/* Marks that are no further apart than this are one occurrence. */
#define RUN_GAP_NS (15 * SECOND)
/* A service that is no container counts as restarted only this soon. */
#define RESTART_NS (30 * SECOND)
/* A restart that is this near to a new program is a deployment. */
#define DEPLOYMENT_NS (10 * SECOND)
/* This many restarts, with no signal to tell why, are a loop. */
#define FEWEST_RESTARTS 3
/* A program that was asked to stop has not crashed, and people restart one a few times as they try
 * things. But a failing health check asks again and again. */
#define FEWEST_ASKED_RESTARTS 6

/* A container has a new cgroup after each restart, so a service goes by its name. */
struct entry {
	char *service;
	const struct mark *mark;
	bool taken;
};

typedef ARRAY(struct entry) entry_list;

void death_list_release(death_list *deaths)
{
	FOR_EACH(death, *deaths)
		death_release(death);
	free(deaths->items);
}

bool signal_is_fault(int signal)
{
	return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL ||
	       signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS;
}

static bool is_end(const struct mark *mark)
{
	return mark->kind == MARK_OOM_KILL || mark->kind == MARK_FATAL_SIGNAL;
}

/* A supervisor kills what is left after a crash, so the gravest end is the one to tell. */
static int gravity_of(const struct mark *mark)
{
	return mark->kind == MARK_OOM_KILL ? 2 : signal_is_fault(mark->signal);
}

static bool end_alike(const struct mark *a, const struct mark *b)
{
	return a->kind == b->kind && (a->kind == MARK_RESTART || a->signal == b->signal) &&
	       streq(a->limit ?: "", b->limit ?: "");
}

static void add_like(struct mark *sum, const struct mark *mark)
{
	sum->count += mark->count;
	sum->last_ns = MAX(sum->last_ns, mark->last_ns);
	if (!streq(sum->process ?: "", mark->process ?: ""))
		free(TAKE(sum->process));
	if (sum->signal != mark->signal)
		mark_drop_details(sum);
}

static void add_mark(struct death *death, const struct mark *mark)
{
	span_widen(&death->span, mark_span(mark));
	if (death->mark.count && end_alike(&death->mark, mark)) {
		add_like(&death->mark, mark);
	} else if (!death->mark.count || gravity_of(mark) > gravity_of(&death->mark)) {
		death->others += death->mark.count;
		mark_release(&death->mark);
		death->mark = mark_copy(mark);
	} else {
		death->others += mark->count;
	}
}

static bool was_deployed(const entry_list *own, uint64_t ns)
{
	const struct span near = { ns - DEPLOYMENT_NS, ns + DEPLOYMENT_NS };

	FOR_EACH(entry, *own)
		if (entry->mark->kind == MARK_NEW_PROGRAM &&
		    spans_overlap(mark_span(entry->mark), near))
			return true;
	return false;
}

/* Takes the ends that follow `first` closely, and the restarts that answer them. */
static struct death take_run(const entry_list *own, struct entry *first)
{
	uint64_t restart_ns = first->mark->cgroup->container_end ? BACK_OFF_NS : RESTART_NS;
	struct death death = { xstrdup(first->service) };

	add_mark(&death, first->mark);
	for (struct entry *next = first + 1; next < own->items + own->count; next++) {
		const struct mark *mark = next->mark;
		bool near = mark->first_ns <= death.span.to_ns + RUN_GAP_NS;

		if (mark->first_ns > death.span.to_ns + restart_ns || (is_end(mark) && !near))
			break;
		if (is_end(mark)) {
			add_mark(&death, mark);
			next->taken = true;
		} else if (mark->kind == MARK_RESTART && death.restarted_ns < death.span.to_ns) {
			death.restarts += mark->count;
			death.restarted_ns = mark->last_ns;
			next->taken = true;
		}
	}
	return death;
}

/* A program that does not stop when it is asked to is killed, also to make way for a new one. */
static bool is_planned(const entry_list *own, const struct death *death)
{
	return !gravity_of(&death->mark) && death->restarts <= 1 &&
	       span_length(death->span) < DEPLOYMENT_NS &&
	       was_deployed(own, death->restarted_ns ?: death->span.to_ns);
}

static void find_ends(const entry_list *own, death_list *deaths)
{
	FOR_EACH(entry, *own) {
		struct death death;

		if (entry->taken || !is_end(entry->mark))
			continue;
		death = take_run(own, entry);
		if (is_planned(own, &death))
			death_release(&death);
		else
			PUSH(*deaths, death);
	}
}

static bool was_asked_to_stop(const struct mark *restart)
{
	return restart->signal == SIGTERM || restart->signal == SIGINT || restart->signal == SIGHUP;
}

/* Drops the deaths from `first` on, unless they are enough for a loop. */
static void end_series(death_list *deaths, size_t first)
{
	uint64_t restarts = 0, unasked = 0;

	for (size_t i = first; i < deaths->count; i++) {
		const struct death *each = &deaths->items[i];

		restarts += each->restarts;
		unasked += was_asked_to_stop(&each->mark) ? 0 : each->restarts;
	}
	while (unasked < FEWEST_RESTARTS && restarts < FEWEST_ASKED_RESTARTS &&
	       deaths->count > first)
		death_release(&deaths->items[--deaths->count]);
}

/* A Go program that panics, or a Python program, exits with a status and leaves only a restart. */
static void find_loops(const entry_list *own, death_list *deaths)
{
	size_t first = deaths->count;
	struct death *last = NULL;

	FOR_EACH(entry, *own) {
		const struct mark *mark = entry->mark;

		if (entry->taken || mark->kind != MARK_RESTART || mark->descendants ||
		    (mark->count == 1 && was_deployed(own, mark->first_ns)))
			continue;
		if (last && mark->first_ns > last->span.to_ns + BACK_OFF_NS) {
			end_series(deaths, first);
			first = deaths->count;
			last = NULL;
		}
		if (!last || mark->first_ns > last->span.to_ns + RUN_GAP_NS)
			last = PUSH(*deaths, (struct death){ xstrdup(entry->service) });
		add_mark(last, mark);
		last->restarts = last->mark.count;
		last->restarted_ns = last->mark.last_ns;
	}
	end_series(deaths, first);
}

static int by_service_and_time(const void *a, const void *b)
{
	const struct entry *x = a, *y = b;

	return strcmp(x->service, y->service)
		       ?: COMPARE(x->mark->first_ns, y->mark->first_ns)
			  ?: COMPARE(x->mark->kind, y->mark->kind);
}

death_list deaths_find(const mark_list *marks)
{
	AUTO_FREE entry_list all = {};
	death_list deaths = {};

	FOR_EACH(mark, *marks)
		PUSH(all, ((struct entry){ path_full_name(mark->cgroup), mark }));
	SORT(all, by_service_and_time);
	for (size_t first = 0; first < all.count;) {
		entry_list own = { all.items + first };

		for (; first < all.count && streq(all.items[first].service, own.items->service);
		     first++)
			own.count++;
		find_ends(&own, &deaths);
		find_loops(&own, &deaths);
	}
	FOR_EACH(entry, all)
		free(entry->service);
	return deaths;
}

bool deaths_are_alike(const struct finding *a, const struct finding *b)
{
	const struct mark *x = &a->death.mark, *y = &b->death.mark;

	return streq(a->death.service, b->death.service) && a->death.hops == b->death.hops &&
	       (!a->death.hops || streq(a->worst, b->worst)) && end_alike(x, y);
}
