#include "model/selector.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>

#include "base/text.h"
#include "model/path.h"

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
	char *path;	/* the typed text as an absolute path */
	char *glob;	/* NULL unless it could be one */
	const char *id; /* the start of a container's id; NULL unless it could be one */
	bool bare;	/* a single word without slashes */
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

/* Tables show "docker:ID". */
static const char *container_id(const char *typed)
{
	const char *colon = strchr(typed, ':'), *id = colon ? colon + 1 : typed;
	size_t length = strlen(id);

	return length >= SHORTEST_ID_PREFIX && length <= NAME_MAX ? id : NULL;
}

struct selector *selector_new(const char *typed, const char *mount)
{
	struct selector *selector = NEW(struct selector);
	AUTO_FREE char *original = text_original(typed), *valid = text_valid(original);
	/* /proc/PID/cgroup puts "0::" first. */
	const char *trimmed = text_trim(valid), *text = after_prefix(trimmed, "0::") ?: trimmed;
	const char *below = mount ? after_prefix(text, mount) : NULL;

	selector->typed = xstrdup(text);
	selector->bare = *text && !strchr(text, '/');
	selector->path = tidy_path(below && (!*below || *below == '/') ? below : text);
	if (strpbrk(text, "*?["))
		selector->glob = selector->bare ? selector->typed : selector->path;
	if (selector->bare)
		selector->id = container_id(selector->typed);
	selector->nearest.typed = selector->bare ? selector->typed : selector->path;
	return selector;
}

struct selector *selector_of_path(const char *path)
{
	struct selector *selector = NEW(struct selector);

	*selector = (struct selector){ .match = MATCH_PATH, { xstrdup(path) }, 1 };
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
		return fnmatch(glob, path_last_component(path), FNM_NOESCAPE) == 0;
	return fnmatch(glob, path + (*glob != '/' && *path == '/'), FNM_NOESCAPE | FNM_PATHNAME) ==
	       0;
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

static bool names_container(const struct selector *selector, const char *text, const char *name)
{
	AUTO(path_unref) struct path *path = NULL;
	const char *id;

	/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a component is never NULL */
	if (!strstr(name, selector->id))
		return false;
	path = path_new(text);
	id = labels_get(path_labels(path), LABEL_CONTAINER_ID);
	return after_prefix(id, selector->id) && strstr(name, id);
}

static bool is_unit_suffix(const char *text)
{
	return streq(text, ".service") || streq(text, ".scope") || streq(text, ".slice");
}

static enum match match_of(const struct selector *selector, const char *path)
{
	const char *name = path_last_component(path);
	const char *rest = selector->bare ? after_unit_prefix(name, selector->typed) : NULL;

	if (*selector->typed && streq(path, selector->path))
		return MATCH_PATH;
	if (rest && !*rest)
		return MATCH_NAME;
	if (rest && is_unit_suffix(rest))
		return MATCH_STEM;
	if (selector->id && names_container(selector, path, name))
		return MATCH_CONTAINER;
	return selector->glob && glob_matches(selector->glob, path) ? MATCH_GLOB : MATCH_NONE;
}

/* A name that was typed without a unit's suffix is compared without it. */
static void suggest(struct selector *selector, const char *path)
{
	const char *name = path_last_component(path), *suffix = strrchr(name, '.');
	char stem[NAME_MAX + 1];

	if (selector->bare && suffix && is_unit_suffix(suffix) && !strchr(selector->typed, '.')) {
		*(char *)mempcpy(stem, name, MIN(suffix - name, NAME_MAX)) = '\0';
		name = stem;
	}
	suggestions_offer(&selector->nearest, selector->bare ? name : path, path);
}

void selector_offer(struct selector *selector, const char *path)
{
	enum match match;

	if (selector->suggesting) {
		suggest(selector, path);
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

bool selector_is_exact(const struct selector *selector)
{
	return selector->match == MATCH_PATH;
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
		int shown = suggestions_likely(&selector->nearest) ?: selector->nearest.count;

		for (int i = 0; i < shown; i++)
			buffer_printf(&list, "%s%s", i ? ", " : "; the nearest are ",
				      selector->nearest.best[i].text);
		if (!suggestions_likely(&selector->nearest))
			buffer_puts(&list, "; 'cgprofd --dump' lists all");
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

bool selector_chose(const struct selector *selector, const char *path)
{
	if (selector->match == MATCH_GLOB)
		return glob_matches(selector->glob, path);
	return selector->match != MATCH_NONE && streq(path, selector->matches[0]);
}

bool selector_includes(const struct selector *selector, const char *path)
{
	AUTO_FREE char *ancestor = NULL;

	if (selector->match == MATCH_NONE)
		return false;
	if (selector->match != MATCH_GLOB)
		return path_is_within(path, selector->matches[0]);
	for (ancestor = xstrdup(path); *ancestor;) {
		char *slash = strrchr(ancestor, '/');

		if (glob_matches(selector->glob, ancestor))
			return true;
		if (!slash)
			break;
		*slash = '\0';
	}
	return false;
}
