#include "query/query.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/wall_time.h"
#include "http/client.h"

/* As for Go's own route, which pprof's tools are used to. */
#define DEFAULT_AHEAD_NS (30 * SECOND)

enum type {
	TYPE_TEXT,
	TYPE_FLAG,
	TYPE_PID,
	TYPE_GROUPING,
	TYPE_KIND, /* a flag that chooses the kind of profile of its name, or reasons of blocked
		      time */
	/* The rest are uint64_t. */
	TYPE_DEPTH,
	TYPE_DURATION,
	TYPE_STEP,
	TYPE_TIME,
};

#define FIELD(name) offsetof(struct query, name)

static const struct parameter {
	const char *name;
	enum type type;
	size_t offset;
	/* The parameter is unknown in a query of the past, or without another parameter. */
	bool only_present;
	const char *only_with;
} parameters[] = {
	{ "cgroup", TYPE_TEXT, FIELD(cgroup) },
	{ "seconds", TYPE_DURATION, FIELD(ahead_ns), .only_present = true },
	{ "linger", TYPE_DURATION, FIELD(linger_ns), .only_present = true },
	{ "once", TYPE_FLAG, FIELD(once), .only_present = true },
	{ "depth", TYPE_DEPTH, FIELD(levels) },
	{ "step", TYPE_STEP, FIELD(step_ns) },
	{ "host", TYPE_FLAG, FIELD(of_host) },
	{ "disk", TYPE_TEXT, FIELD(disk) },
	{ "lines", TYPE_FLAG, FIELD(lines) },
	{ "interpreter", TYPE_FLAG, FIELD(interpreter) },
	{ "dated", TYPE_FLAG, FIELD(dated) },
	{ "off_cpu", TYPE_KIND, FIELD(origins) },
	{ "blocked", TYPE_KIND, FIELD(origins) },
	{ "wall", TYPE_KIND, FIELD(origins) },
	{ "asleep", TYPE_KIND, FIELD(origins) },
	{ "memory", TYPE_KIND, FIELD(origins) },
	{ "own", TYPE_FLAG, FIELD(view.own) },
	{ "callers", TYPE_FLAG, FIELD(view.callers) },
	{ "pid", TYPE_PID, FIELD(view.pid) },
	{ "by", TYPE_GROUPING, FIELD(view.by) },
	{ "against", TYPE_TIME, FIELD(against_ns) },
	{ "against_until", TYPE_TIME, FIELD(against_until_ns), .only_with = "against" },
	{ "whole", TYPE_FLAG, FIELD(whole) },
	{ "whole_host", TYPE_FLAG, FIELD(whole_host) },
	{ "hide_culprits", TYPE_FLAG, FIELD(hide_culprits) },
	{ "live", TYPE_FLAG, FIELD(live) },
	{ "ready", TYPE_FLAG, FIELD(ready) },
};

static const struct parameter *parameter_named(const char *name)
{
	const struct parameter *parameter = parameters;

	while (!streq(parameter->name, name)) {
		parameter++;
		assert(parameter < parameters + LENGTH(parameters));
	}
	return parameter;
}

int query_parse_step(const char *text, uint64_t *step_ns, struct error *error)
{
	int r = parse_duration(text, step_ns, error);

	if (r == 0 && (!*step_ns || *step_ns % SECOND))
		return fail(error, EINVAL,
			    "a step is a whole number of seconds, such as 10s or 5m");
	return r;
}

int query_parse_grouping(const char *text, enum grouping *by, struct error *error)
{
	static const char *const other_names[GROUPINGS] = { "symbol", "pid", "tid", "dso", "unit" };

	for (*by = 0; *by < GROUPINGS; ++*by)
		if (strcasecmp(text, grouping_names[*by]) == 0 ||
		    strcasecmp(text, other_names[*by]) == 0)
			return 0;
	return fail(error, EINVAL, "choose function, process, thread, file or cgroup");
}

int query_parse_pid(const char *text, uint32_t *pid, struct error *error)
{
	uint64_t number = 0;
	int r = parse_number(text, 1, INT32_MAX, &number, error);

	*pid = number;
	return r;
}

static int parse_levels(const char *depth, uint64_t *levels, struct error *error)
{
	int r = parse_number(depth, 0, ANY_DEPTH, levels, error);

	++*levels;
	return r;
}

static int parse_kind(const char *name, const char *text, unsigned *origins, struct error *error)
{
	unsigned wanted = kind_named(name)->origins;
	bool chosen = false;
	int r = parse_switch(text, &chosen, error);

	if (r < 0 && wanted == BLOCKED_ORIGINS) {
		r = origins_parse_reasons(text, &wanted, error);
		chosen = true;
	}
	if (r < 0 || !chosen)
		return r;
	if (*origins)
		return fail(error, EINVAL, "%s= asks for another profile; give one of them",
			    kind_of_origins(*origins)->name);
	*origins = wanted;
	return 0;
}

static int parse_value(const struct parameter *parameter, const char *text, uint64_t now_ns,
		       void *field, struct error *error)
{
	switch (parameter->type) {
	case TYPE_TEXT:
		*(const char **)field = text;
		break;
	case TYPE_FLAG:
		return parse_switch(text, field, error);
	case TYPE_PID:
		return query_parse_pid(text, field, error);
	case TYPE_GROUPING:
		return query_parse_grouping(text, field, error);
	case TYPE_KIND:
		return parse_kind(parameter->name, text, field, error);
	case TYPE_DEPTH:
		return parse_levels(text, field, error);
	case TYPE_DURATION:
		return parse_duration(text, field, error);
	case TYPE_STEP:
		return *text ? query_parse_step(text, field, error) : 0;
	case TYPE_TIME:
		return parse_time(text, now_ns, field, error);
	}
	return 0;
}

static int parse_parameters(struct query *query, struct request *request, uint64_t now_ns,
			    struct error *error)
{
	for (const char *const *name = query->route->parameters; *name; name++) {
		const struct parameter *parameter = parameter_named(*name);
		void *field = (char *)query + parameter->offset;
		struct error cause;
		const char *text;

		if ((parameter->only_present && !query->present) ||
		    (parameter->only_with && !request_parameter(request, parameter->only_with)))
			continue;
		text = request_parameter(request, *name);
		if (text && parse_value(parameter, text, now_ns, field, &cause) < 0)
			return fail(error, EINVAL, "%s: %s", *name, cause.text);
	}
	return 0;
}

/* Finds parameters that contradict each other. */
static int check_parameters(const struct query *query, struct error *error)
{
	if (query->view.own && !query->cgroup)
		return fail(error, EINVAL,
			    "own= needs a cgroup; give cgroup=/ for the root's own tasks");
	if ((query->of_host || query->disk) && query->cgroup)
		return fail(error, EINVAL, "%s= is not about a cgroup; leave out cgroup=",
			    query->disk ? "disk" : "host");
	if (query->against_until_ns && query->against_until_ns <= query->against_ns)
		return fail(error, EINVAL, "against_until= must be later than against=");
	if (query->against_ns && query->present)
		return fail(error, EINVAL,
			    "against= compares two windows of the past; give last= or since= too");
	if (query->hide_culprits && (query->whole_host || !query->cgroup))
		return fail(error, EINVAL, "hide_culprits= is for a file of one cgroup; %s",
			    query->whole_host ? "leave out whole_host=" : "give cgroup= too");
	if (query_is_traced(query) && !query->present)
		return fail(error, EINVAL,
			    "last= and since= are the past, and %s= is the future; give one or "
			    "the other, or blocked= for the past",
			    kind_of_origins(query->origins)->name);
	return 0;
}

static const char *find_name(const char *const *names, const char *typed)
{
	while (*names && strcasecmp(*names, typed) != 0)
		names++;
	return *names;
}

static int parse_format(struct query *query, struct request *request, struct error *error)
{
	const char *const *formats = query->route->formats;
	const char *typed = *formats ? request_parameter(request, "format") : NULL;
	AUTO_BUFFER struct buffer list = {};

	if (!typed)
		return 0;
	query->format =
		find_name(formats, typed) ?: find_name(query->route->private_formats, typed);
	if (query->format)
		return 0;
	buffer_printf(&list, "%s %s", formats[1] ? "choose" : "this route has only", *formats);
	while (*++formats)
		buffer_printf(&list, "%s%s", formats[1] ? ", " : " or ", *formats);
	return fail(error, EINVAL, "unknown format; %s", buffer_text(&list));
}

static struct typed_window window_of(struct request *request)
{
	const char *from = request_parameter(request, "from"),
		   *to = request_parameter(request, "to");

	return (struct typed_window){ request_parameter(request, "last"),
				      request_parameter(request, "since") ?: from,
				      request_parameter(request, "until") ?: to, true,
				      request_parameter(request, "around") };
}

static bool has_window(struct request *request)
{
	const struct typed_window typed = window_of(request);

	return window_is_typed(&typed);
}

bool query_is_scrape(const struct route *route, struct request *request)
{
	return route->window == WINDOW_LIVE && !has_window(request);
}

static int parse_past(struct query *query, struct request *request, uint64_t now_ns,
		      struct error *error)
{
	const struct typed_window typed = window_of(request);

	if (request_parameter(request, "seconds") && typed.around)
		return fail(error, EINVAL,
			    "around= is the past, and seconds= is the future; give the length with "
			    "last=");
	if (request_parameter(request, "seconds"))
		return fail(error, EINVAL,
			    window_is_typed(&typed)
				    ? "last= and since= are the past, and seconds= is the future; "
				      "give one or the other"
				    : "this route has only the past; give last= in place of "
				      "seconds=");
	if (window_is_typed(&typed) || query->route->window == WINDOW_ALL)
		return window_parse(&typed, now_ns, &query->window, error);
	query->window = window_of_last(DEFAULT_PAST_NS, now_ns);
	return 0;
}

static int parse_ahead(struct query *query, struct request *request, uint64_t now_ns,
		       struct error *error)
{
	if (!request_parameter(request, "seconds"))
		query->ahead_ns = DEFAULT_AHEAD_NS;
	if (!query->ahead_ns || query->ahead_ns > LONGEST_AHEAD_NS)
		return fail(error, EINVAL,
			    "seconds= is above zero and at most 15m (900 seconds); for more, ask "
			    "afterwards with last=");
	query->window = window_of_last(query->ahead_ns, now_ns + query->ahead_ns);
	return 0;
}

static int check_scrape(const struct query *query, struct request *request, struct error *error)
{
	if (query->ahead_ns || !find_name(query->route->parameters, "seconds"))
		return 0;
	if (request_parameter(request, "seconds"))
		return fail(error, EINVAL, "seconds: the time must be above zero, such as 10s");
	if (request_parameter(request, "linger"))
		return fail(error, EINVAL, "linger= belongs to a window; give seconds= too");
	return 0;
}

int query_parse(struct query *query, const struct route *route, struct request *request,
		uint64_t now_ns, struct error *error)
{
	bool typed = route->window != WINDOW_NONE && has_window(request);

	*query = (struct query){
		route,
		.present =
			!typed && (route->window == WINDOW_LIVE || route->window == WINDOW_AHEAD),
		.openmetrics = request_accepts(request, "Accept", "application/openmetrics-text"),
	};
	if (parse_parameters(query, request, now_ns, error) < 0 ||
	    check_parameters(query, error) < 0 || parse_format(query, request, error) < 0)
		return -EINVAL;
	if (route->window == WINDOW_NONE)
		return 0;
	if (!query->present)
		return parse_past(query, request, now_ns, error);
	return route->window == WINDOW_AHEAD ? parse_ahead(query, request, now_ns, error)
					     : check_scrape(query, request, error);
}

static void add_number(struct buffer *url, const char *name, uint64_t number)
{
	AUTO_FREE char *text = xprintf("%" PRIu64, number);

	url_add(url, name, text);
}

static void add_time(struct buffer *url, const char *name, uint64_t ns)
{
	AUTO_FREE char *text = xprintf("@%" PRIu64 ".%09" PRIu64, ns / SECOND, ns % SECOND);

	url_add(url, name, text);
}

static void add_kind(struct buffer *url, const char *name, unsigned origins)
{
	const struct profile_kind *kind = kind_of_origins(origins);
	AUTO_BUFFER struct buffer reasons = {};

	if (!streq(kind->name, name))
		return;
	origins_add_names(&reasons, origins, ",");
	url_add(url, name, origins == kind->origins ? "1" : buffer_text(&reasons));
}

/* Adds nothing for a field that is zero. */
static void add_value(struct buffer *url, const char *name, enum type type, const void *field)
{
	uint64_t number = type >= TYPE_DEPTH ? *(const uint64_t *)field : 0;

	if (type == TYPE_TEXT)
		url_add(url, name, *(const char *const *)field);
	else if (type == TYPE_FLAG && *(const bool *)field)
		url_add(url, name, "1");
	else if (type == TYPE_KIND)
		add_kind(url, name, *(const unsigned *)field);
	else if (type == TYPE_PID && *(const uint32_t *)field)
		add_number(url, name, *(const uint32_t *)field);
	else if (type == TYPE_GROUPING && *(const enum grouping *)field)
		url_add(url, name, grouping_names[*(const enum grouping *)field]);
	else if (type == TYPE_DEPTH && number)
		add_number(url, name, number - 1);
	else if (type == TYPE_TIME && number)
		add_time(url, name, number);
	else if (number)
		url_add_duration(url, name, number);
}

static void add_window(struct buffer *url, const struct window *window)
{
	if (window->around_ns) {
		add_time(url, "around", window->around_ns);
		url_add_duration(url, "last", 2 * (window->until_ns - window->around_ns));
		return;
	}
	if (window->relative)
		url_add_duration(url, "last", window->until_ns - window->since_ns);
	else
		add_time(url, "since", window->since_ns);
	if (!window->relative && window->until_ns)
		add_time(url, "until", window->until_ns);
}

void query_add_url(const struct query *query, struct buffer *url)
{
	const struct route *route = query->route;

	buffer_puts(url, route->path ?: route->page_path);
	if (!query->present && route->window != WINDOW_NONE)
		add_window(url, &query->window);
	url_add(url, "format", query->format);
	for (const char *const *name = route->parameters; *name; name++) {
		const struct parameter *parameter = parameter_named(*name);

		add_value(url, *name, parameter->type, (const char *)query + parameter->offset);
	}
}
