#include "cli/top/details.h"

#include "base/text.h"
#include "base/wall_time.h"
#include "output/findings/text_findings.h"

#define MOST_FINDINGS 3
#define MOST_PROCESSES 5
/* Findings are kept this long, since they take too long to read every second. */
#define FINDINGS_LAST_NS (10 * SECOND)

static struct query profile_query(const struct details_request *request, enum grouping by)
{
	struct query query = { route_at("/debug/pprof/profile"),
			       { request->span.from_ns, request->span.to_ns },
			       request->path,
			       "text",
			       .origins = request->blocked ? BLOCKED_ORIGINS : 0,
			       .view.by = by,
			       .dated = request->span.to_ns };

	if (!request->span.to_ns)
		query.window = window_of_last(MINUTE, clock_ns(CLOCK_REALTIME));
	return query;
}

/* Old stacks have coarser steps than counts, so the reply may cover more than the window. */
static void add_heading(struct buffer *out, const struct details_request *request,
			struct span covered)
{
	const char *what = request->blocked ? "Where it was blocked" : "Hottest functions";
	const struct span window = request->window;
	const struct time_text text = time_span(covered.from_ns, covered.to_ns);

	if (streq(text.text, time_span(window.from_ns, window.to_ns).text))
		buffer_printf(out, "%s in this window:\n", what);
	else
		buffer_printf(out, "%s around it, from %s:\n", what, text.text);
}

static void add_functions(struct buffer *out, const struct client *client,
			  const struct details_request *request)
{
	struct query query = profile_query(request, BY_FUNCTION);
	AUTO(reply_release) struct reply reply = {};
	struct error error;

	if (client_ask(client, &query, &reply, &error) < 0) {
		buffer_printf(out, "%s\n", error.text);
		return;
	}
	if (request->span.to_ns)
		add_heading(out, request, reply.covers);
	buffer_printf(out, "%s%s", buffer_text(&reply.body), buffer_text(&reply.notes));
}

/* The reply's first line and any failure are left out, since add_functions() shows the same. */
static void add_processes(struct buffer *out, const struct client *client,
			  const struct details_request *request)
{
	struct query query = profile_query(request, BY_PROCESS);
	AUTO(reply_release) struct reply reply = {};
	struct error ignored;
	char *rest, *line;

	if (client_ask(client, &query, &reply, &ignored) < 0)
		return;
	rest = buffer_text(&reply.body);
	strsep(&rest, "\n");
	for (int n = 0; n <= MOST_PROCESSES && (line = strsep(&rest, "\n")) && *line; n++)
		buffer_printf(out, "%s\n", line);
	buffer_putc(out, '\n');
}

static void read_findings(struct buffer *out, const struct client *client,
			  const struct details_request *request)
{
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);
	struct query query = { route_at("/v1/explain"), window_of_last(HOUR, now_ns),
			       request->path };
	AUTO(reply_release) struct reply reply = {};
	AUTO(findings_free) struct findings *findings = NULL;
	struct error ignored;

	if (request->window.to_ns)
		query.window = (struct window){ request->window.from_ns -
							MIN(request->window.from_ns, HOUR / 2),
						request->window.to_ns + HOUR / 2 };
	if (client_explain(client, &query, &reply, &findings, &ignored) != 0 ||
	    !findings->all.count)
		return;
	buffer_printf(out, "What changed %s:\n",
		      request->window.to_ns ? "within half an hour of this" : "in the last hour");
	text_write_findings(findings, &(struct text_options){ NULL, 80, MOST_FINDINGS, now_ns },
			    out);
	buffer_putc(out, '\n');
}

char *details_read(const struct client *client, const struct details_request *request,
		   struct kept_findings *findings)
{
	struct buffer text = {};

	if (now_ns() >= findings->until_ns) {
		findings->text.size = 0;
		read_findings(&findings->text, client, request);
		findings->until_ns = now_ns() + FINDINGS_LAST_NS;
	}
	buffer_puts(&text, buffer_text(&findings->text));
	add_processes(&text, client, request);
	add_functions(&text, client, request);
	return buffer_text(&text);
}
