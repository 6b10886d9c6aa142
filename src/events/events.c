/* Lists of events: their syntax, their groups, and opening them. */
#include "events/events.h"

#include <ctype.h>
#include <errno.h>
#include <sys/syscall.h>

/* Drops white space, except that between two events it stands for a comma. */
static char *without_spaces(const char *text)
{
	struct buffer out = {};
	char last = ',';
	bool gap = false, in_terms = false, after_colon = false;

	for (; *text; text++) {
		if (isspace((unsigned char)*text)) {
			gap = true;
			continue;
		}
		if (gap && !strchr(in_terms ? ",:/={" : ",:={", last) && !strchr(",:/=}", *text))
			buffer_putc(&out, ',');
		/* A breakpoint's slash has no partner, and a colon comes before it. */
		if (*text == '/')
			in_terms = !in_terms && !after_colon;
		after_colon = *text == ':' || (after_colon && isalnum((unsigned char)*text));
		buffer_putc(&out, last = *text);
		gap = false;
	}
	return buffer_text(&out);
}

/* The length of the first event. Commas between a PMU's two slashes do not end it. */
static size_t event_length(const char *text)
{
	size_t length = strcspn(text, ",{}/");

	if (text[length] == '/' && !after_prefix(text, "mem:"))
		length += 1 + strcspn(text + length + 1, "/");
	return length + strcspn(text + length, ",{}");
}

static int add_event(struct event_list *list, const char *text, int braces, struct error *error)
{
	struct event event;
	int r = event_parse(list->sysfs, text, &event, error), index = 0;

	if (r < 0)
		return r;
	while (index < list->count && !streq(list->events[index].name, event.name))
		index++;
	if (index == MAX_EVENTS)
		return fail(error, E2BIG, "too many events: the limit is %d; leave some out",
			    MAX_EVENTS);
	if (index == list->count)
		list->events[list->count++] = event;
	/* One counter can be in one group only, so groups that share an event become one. */
	for (int i = 0, old = list->events[index].braces; braces && i < list->count; i++)
		if (i == index || (old && list->events[i].braces == old))
			list->events[i].braces = braces;
	PUSH(list->typed, index);
	return 0;
}

/* Adds the event or the "{a,b}:u" at the start of *text, and moves past it. */
static int add_item(struct event_list *list, const char **text, struct error *error)
{
	const char *at = *text, *end = at + event_length(at), *modifiers = end;
	int braces = 0;

	if (*at == '{') {
		end = strchrnul(++at, '}');
		modifiers = end + (*end == '}');
		braces = ++list->n_braces;
	}
	*text = modifiers + strcspn(modifiers, ",");
	if ((braces && *end != '}') || (*text > modifiers && *modifiers != ':') ||
	    memchr(at, '{', end - at))
		return fail(error, EINVAL,
			    "unmatched brace among the events; write a group like "
			    "{cycles,instructions}");
	for (size_t length; at < end; at += length + 1) {
		AUTO_FREE char *event = NULL;
		int r;

		length = MIN(event_length(at), (size_t)(end - at));
		event = xprintf("%.*s%.*s", (int)length, at, (int)(*text - modifiers), modifiers);
		r = length ? add_event(list, event, braces, error) : 0;
		if (r < 0)
			return r;
	}
	return 0;
}

int event_list_parse(struct event_list *list, const char *text, struct error *error)
{
	AUTO_FREE char *compact = without_spaces(text);
	size_t before = list->typed.count;

	for (const char *rest = compact; *rest; rest += *rest == ',') {
		int r = add_item(list, &rest, error);

		if (r < 0)
			return r;
	}
	if (list->typed.count == before)
		return fail(error, EINVAL, "the list of events is empty; name one, such as cycles");
	return 0;
}

void event_list_release(struct event_list *list)
{
	free(list->typed.items);
}

/* Whether two events see the same code on the same CPUs. */
static bool same_scope(const struct event *a, const struct event *b)
{
	const struct perf_event_attr *x = &a->encodings[0].attr, *y = &b->encodings[0].attr;

	return a->n_encodings == b->n_encodings &&
	       streq(a->encodings[0].pmu, b->encodings[0].pmu) &&
	       x->exclude_user == y->exclude_user && x->exclude_kernel == y->exclude_kernel &&
	       x->exclude_guest == y->exclude_guest && x->exclude_host == y->exclude_host;
}

static int find_partner(const struct event_list *list, const struct event *event,
			enum event_role role)
{
	int found = NO_EVENT;

	for (int i = list->count - 1; i >= 0; i--) {
		const struct event *other = &list->events[i];

		if (other->role == role && same_scope(event, other) &&
		    (found == NO_EVENT || other->braces == event->braces))
			found = i;
	}
	return found;
}

void event_list_describe(const struct event_list *list, struct schema *schema)
{
	bool paired[MAX_EVENTS] = {};

	schema->n_events = list->count;
	for (int i = 0; i < list->count; i++) {
		const struct event *event = &list->events[i];
		struct event_info *info = &schema->events[i];

		*info = (struct event_info){ .role = event->role,
					     .per = NO_EVENT,
					     .group = NO_GROUP };
		memcpy(info->name, event->name, sizeof(info->name));
		/* A group has the number of one of its events. */
		for (int j = i; event->hardware && j >= 0; j--)
			if (j == i || (event->braces && list->events[j].braces == event->braces &&
				       list->events[j].hardware))
				info->group = j;
		if (event->role == ROLE_INSTRUCTIONS)
			info->per = find_partner(list, event, ROLE_CYCLES);
		else if (event->role == ROLE_CACHE_MISSES)
			info->per = find_partner(list, event, ROLE_INSTRUCTIONS);
	}
	/* Instructions join their cycles, unless braces say otherwise. */
	for (int i = 0; i < list->count; i++) {
		int per = schema->events[i].per;

		if (list->events[i].role != ROLE_INSTRUCTIONS || per == NO_EVENT || paired[per] ||
		    list->events[i].braces || list->events[per].braces)
			continue;
		schema->events[i].group = schema->events[per].group;
		paired[per] = true;
	}
}

const struct encoding *event_encoding(const char *sysfs, const struct event *event, int cpu)
{
	for (int i = 0; i < event->n_encodings; i++)
		if (!*event->encodings[i].pmu || pmu_has_cpu(sysfs, event->encodings[i].pmu, cpu))
			return &event->encodings[i];
	return NULL;
}

int event_open(const struct perf_event_attr *attr, int cpu, int leader)
{
	struct perf_event_attr plain = *attr;
	long fd = syscall(SYS_perf_event_open, attr, -1, cpu, leader, PERF_FLAG_FD_CLOEXEC);

	/* Before Linux 6.6, arm64 knows no extended types, and picks the PMU by the CPU. */
	if (fd < 0 && (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE) &&
	    attr->config > PERF_HW_EVENT_MASK) {
		plain.config &= PERF_HW_EVENT_MASK;
		fd = syscall(SYS_perf_event_open, &plain, -1, cpu, leader, PERF_FLAG_FD_CLOEXEC);
	}
	return fd < 0 ? -errno : (int)fd;
}
