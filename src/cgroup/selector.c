#include "cgroup/selector.h"

#include <errno.h>

#include "base/interner.h"
#include "cgroup/path_name.h"

#define MAX_LISTED 5
#define CHOSEN_MEMORY (8 << 20)

struct selector {
	struct spelling spelling;
	enum match match;	    /* the best so far, which discards the worse ones */
	struct interner chosen;	    /* their paths, unless it is a glob of paths */
	struct interner candidates; /* the first few that are different things */
	char *name;		    /* of the first */
	bool suggesting;
	struct suggestions nearest;
};

struct selector *selector_new(const char *typed, const char *mount)
{
	struct selector *selector = NEW(struct selector);
	const struct spelling *spelling = &selector->spelling;

	selector->spelling = spelling_of(typed, mount);
	selector->nearest.typed = spelling->bare ? spelling->typed : spelling->path;
	return selector;
}

struct selector *selector_of_path(const char *path)
{
	struct selector *selector = NEW(struct selector);

	selector->match = MATCH_PATH;
	interner_add_text(&selector->chosen, path);
	return selector;
}

static void forget_matches(struct selector *selector)
{
	interner_release(&selector->chosen);
	interner_release(&selector->candidates);
	free(TAKE(selector->name));
}

void selector_free(struct selector *selector)
{
	if (!selector)
		return;
	forget_matches(selector);
	spelling_release(&selector->spelling);
	free(selector);
}

static bool is_by_name(enum match match)
{
	return match == MATCH_PRINTED || match == MATCH_CONTAINER || match == MATCH_POD ||
	       match == MATCH_FULL_NAME;
}

static bool is_by_glob(enum match match)
{
	return match == MATCH_GLOB || match == MATCH_NAME_GLOB;
}

static bool is_full(const struct selector *selector)
{
	return interner_memory(&selector->chosen) >= CHOSEN_MEMORY;
}

static void choose(struct selector *selector, const struct path *path)
{
	AUTO_FREE char *name = path_full_name(path);

	if (!is_full(selector))
		interner_add(&selector->chosen, path->text, path->length);
	if (interner_count(&selector->candidates) <= MAX_LISTED)
		interner_add_text(&selector->candidates,
				  is_by_name(selector->match) ? name : path->text);
	/* The same path may be offered before and after it got its name. */
	if (path_is_named(path) && (!selector->name || !is_by_name(selector->match))) {
		free(selector->name);
		selector->name = TAKE(name);
	}
}

void selector_offer(struct selector *selector, const struct path *path)
{
	enum match match = MATCH_NONE;

	if (!selector->suggesting)
		match = spelling_match(&selector->spelling, path);
	else if (spelling_is_printed(&selector->spelling, path))
		match = MATCH_PRINTED;
	else
		spelling_suggest(&selector->spelling, path, &selector->nearest);
	if (match == MATCH_NONE || match < selector->match)
		return;
	if (match > selector->match)
		forget_matches(selector);
	selector->match = match;
	if (match != MATCH_GLOB)
		choose(selector, path);
}

bool selector_is_exact(const struct selector *selector)
{
	return selector->match == (selector->spelling.padded ? MATCH_PADDED_PATH : MATCH_PATH);
}

bool selector_has_match(const struct selector *selector)
{
	return selector->match != MATCH_NONE;
}

bool selector_needs_another_pass(struct selector *selector)
{
	selector->suggesting = selector->match == MATCH_NONE && !selector->suggesting;
	return selector->suggesting;
}

static int fail_to_match(const struct selector *selector, struct error *error)
{
	int likely = suggestions_likely(&selector->nearest);
	AUTO_BUFFER struct buffer list = {};

	for (int i = 0; i < (likely ?: selector->nearest.count); i++)
		buffer_printf(&list, "%s%s", i ? ", " : "; the nearest are ",
			      selector->nearest.best[i].text);
	if (!likely)
		buffer_puts(&list, "; 'cgprofd --dump' lists all");
	return fail_as(error, CODE_NO_CGROUP, ENOENT, "no cgroup matches '%.200s'%s",
		       selector->spelling.typed, buffer_text(&list));
}

int selector_decide(struct selector *selector, struct error *error)
{
	uint32_t count = interner_count(&selector->candidates);
	AUTO_BUFFER struct buffer list = {};

	if (selector->match == MATCH_NONE)
		return fail_to_match(selector, error);
	if (is_full(selector))
		return fail(error, ENOTUNIQ,
			    "'%.200s' matches too many cgroups; choose a shorter window, or their "
			    "parent",
			    selector->spelling.typed);
	if (is_by_glob(selector->match) || count <= 1)
		return 0;
	for (uint32_t i = 0; i < MIN(count, MAX_LISTED); i++)
		buffer_printf(&list, "%s%s", i ? ", " : "",
			      (const char *)interner_key(&selector->candidates, i));
	return fail(error, ENOTUNIQ, "'%.200s' is ambiguous; give one of these%s: %s%s",
		    selector->spelling.typed, *list.data == '/' ? " paths" : "", buffer_text(&list),
		    count > MAX_LISTED ? ", ..." : "");
}

const char *selector_typed(const struct selector *selector)
{
	return selector->spelling.typed;
}

const char *selector_path(const struct selector *selector)
{
	if (selector->match == MATCH_GLOB)
		return selector->spelling.glob;
	if (selector->match == MATCH_NAME_GLOB)
		return selector->spelling.typed;
	return interner_count(&selector->chosen) > 1 ? selector->name
						     : interner_key(&selector->chosen, 0);
}

const char *selector_name(const struct selector *selector)
{
	return selector->name && !is_by_glob(selector->match) ? selector->name
							      : selector_path(selector);
}

bool selector_chose(const struct selector *selector, const char *path)
{
	if (selector->match == MATCH_GLOB)
		return glob_matches(selector->spelling.glob, path);
	return interner_find(&selector->chosen, path, strlen(path)) != NOT_INTERNED;
}

bool selector_includes(const struct selector *selector, const char *path)
{
	AUTO_FREE char *ancestor = NULL;

	if (interner_count(&selector->chosen) == 1)
		return path_is_within(path, interner_key(&selector->chosen, 0));
	for (ancestor = xstrdup(path); *ancestor;) {
		char *slash = strrchr(ancestor, '/');

		if (selector_chose(selector, ancestor))
			return true;
		if (!slash)
			break;
		*slash = '\0';
	}
	return false;
}

bool selector_is_below(const struct selector *selector, const char *path)
{
	if (selector->match == MATCH_GLOB)
		return path_is_within(selector->spelling.glob, path);
	for (uint32_t id = 0; id < interner_count(&selector->chosen); id++)
		if (path_is_within(interner_key(&selector->chosen, id), path))
			return true;
	return false;
}
