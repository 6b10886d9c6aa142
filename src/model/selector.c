#include "model/selector.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/text.h"
#include "model/labels.h"

#define MAX_LISTED 5
#define SHORTEST_ID_PREFIX 3

/* A better kind of match discards the worse ones. */
enum match {
	MATCH_NONE,
	MATCH_GLOB,
	MATCH_CONTAINER,
	MATCH_STEM,
	MATCH_NAME,
	MATCH_PATH,
};

struct selector {
	char *typed;
	char *path; /* the typed text as an absolute path */
	char *glob; /* NULL unless it could be one */
	bool bare;  /* a single word without slashes */
	enum match match;
	char *matches[MAX_LISTED];
	int n_matches;
	bool more, suggesting;
	struct suggestions nearest;
};

/* "/a/b" from "a//b/" or "./a/b". */
static char *tidy_path(const char *text)
{
	struct buffer path = {};

	while (*text) {
		size_t length = strcspn(text, "/");

		if (length && !(length == 1 && *text == '.'))
			buffer_printf(&path, "/%.*s", (int)length, text);
		text += length + (text[length] == '/');
	}
	if (!path.size)
		buffer_putc(&path, '/');
	return buffer_text(&path);
}

struct selector *selector_new(const char *typed, const char *mount)
{
	struct selector *selector = NEW(struct selector);
	AUTO_FREE char *original = text_original(typed), *valid = text_valid(original);
	/* /proc/PID/cgroup puts "0::" first. */
	const char *text = after_prefix(text_trim(valid), "0::") ?: text_trim(valid);
	const char *below = mount ? after_prefix(text, mount) : NULL;

	selector->typed = xstrdup(text);
	selector->bare = *text && !strchr(text, '/');
	selector->path = tidy_path(below && (!*below || *below == '/') ? below : text);
	if (strpbrk(text, "*?["))
		selector->glob = selector->bare ? selector->typed : selector->path;
	selector->nearest.typed = selector->bare ? selector->typed : selector->path;
	return selector;
}

static void forget_matches(struct selector *selector)
{
	while (selector->n_matches)
		free(selector->matches[--selector->n_matches]);
	selector->more = false;
}

void selector_free(struct selector *selector)
{
	if (!selector)
		return;
	forget_matches(selector);
	free(selector->typed);
	free(selector->path);
	free(selector);
}

/* Backslashes are part of many unit names, so they escape nothing. */
bool glob_matches(const char *glob, const char *path)
{
	if (!strchr(glob, '/'))
		return fnmatch(glob, strrchr(path, '/') + 1, FNM_NOESCAPE) == 0;
	return fnmatch(glob, path + (*glob != '/'), FNM_NOESCAPE | FNM_PATHNAME) == 0;
}

/* What follows `typed` in a unit's name, where a typed "-" also stands for "\x2d"; or NULL. */
static const char *after_unit_prefix(const char *name, const char *typed)
{
	for (; *typed; typed++) {
		const char *after_dash = *typed == '-' ? after_prefix(name, "\\x2d") : NULL;

		if (!after_dash && *name != *typed)
			return NULL;
		name = after_dash ?: name + 1;
	}
	return name;
}

static bool names_container(const struct selector *selector, const char *path, const char *name)
{
	/* Tables show "docker:ID". */
	size_t colon = strcspn(selector->typed, ":");
	const char *id = selector->typed + (selector->typed[colon] ? colon + 1 : 0);
	struct labels labels;

	/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a path always has a slash */
	return strlen(id) >= SHORTEST_ID_PREFIX && strstr(name, id) &&
	       labels_from_path(path, &labels) &&
	       after_prefix(labels.values[LABEL_CONTAINER_ID], id) &&
	       strstr(name, labels.values[LABEL_CONTAINER_ID]);
}

static enum match match_of(const struct selector *selector, const char *path)
{
	const char *name = strrchr(path, '/') + 1;
	const char *rest = selector->bare ? after_unit_prefix(name, selector->typed) : NULL;

	if (*selector->typed && streq(path, selector->path))
		return MATCH_PATH;
	if (rest && !*rest)
		return MATCH_NAME;
	if (rest && (streq(rest, ".service") || streq(rest, ".scope") || streq(rest, ".slice")))
		return MATCH_STEM;
	if (selector->bare && names_container(selector, path, name))
		return MATCH_CONTAINER;
	return selector->glob && glob_matches(selector->glob, path) ? MATCH_GLOB : MATCH_NONE;
}

void selector_offer(struct selector *selector, const char *path)
{
	enum match match;

	if (selector->suggesting) {
		suggestions_offer(&selector->nearest,
				  selector->bare ? strrchr(path, '/') + 1 : path, path);
		return;
	}
	match = match_of(selector, path);
	if (match == MATCH_NONE || match < selector->match)
		return;
	if (match > selector->match)
		forget_matches(selector);
	selector->match = match;
	for (int i = 0; i < selector->n_matches; i++)
		if (streq(selector->matches[i], path))
			return;
	if (selector->n_matches < MAX_LISTED)
		selector->matches[selector->n_matches++] = xstrdup(path);
	else
		selector->more = true;
}

bool selector_needs_another_pass(struct selector *selector)
{
	selector->suggesting = selector->match == MATCH_NONE && !selector->suggesting;
	return selector->suggesting;
}

int selector_decide(struct selector *selector, struct error *error)
{
	AUTO_BUFFER struct buffer list = {};

	if (selector->match == MATCH_NONE) {
		for (int i = 0; i < selector->nearest.count; i++)
			buffer_printf(&list, "%s%s", i ? ", " : "; the nearest are ",
				      selector->nearest.best[i].text);
		return fail(error, ENOENT, "no cgroup matches '%.200s'%s", selector->typed,
			    buffer_text(&list));
	}
	if (selector->match == MATCH_GLOB || selector->n_matches == 1)
		return 0;
	for (int i = 0; i < selector->n_matches; i++)
		buffer_printf(&list, "%s%s", i ? ", " : "", selector->matches[i]);
	return fail(error, ENOTUNIQ, "'%.200s' is ambiguous; give one of these paths: %s%s",
		    selector->typed, buffer_text(&list), selector->more ? ", ..." : "");
}

const char *selector_path(const struct selector *selector)
{
	return selector->match == MATCH_GLOB ? selector->glob : selector->matches[0];
}

bool selector_includes(const struct selector *selector, const char *path)
{
	AUTO_FREE char *ancestor = NULL;

	if (selector->match != MATCH_GLOB) {
		const char *rest = after_prefix(path, selector->matches[0]);

		return rest && (!*rest || *rest == '/' || rest == path + 1);
	}
	for (ancestor = xstrdup(path); *ancestor; *strrchr(ancestor, '/') = '\0')
		if (glob_matches(selector->glob, ancestor))
			return true;
	return false;
}
