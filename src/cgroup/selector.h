/* Turns a cgroup as a person types it into paths. A name stands for every cgroup that has borne it,
 * as a container's does through its restarts.
 *
 *	do
 *		offer every known path;
 *	while (selector_needs_another_pass(selector));
 *	selector_decide(selector, error);
 *
 * A "path" without a slash, such as "[unattributed]", is a last component and lies below nothing.
 */
#pragma once

#include "base/log.h"
#include "cgroup/spelling.h"

/* The code of the error that nothing matched. */
#define CODE_NO_CGROUP "no-cgroup"

struct selector;

/* `mount` is where the v2 hierarchy is mounted, or NULL. */
struct selector *selector_new(const char *typed, const char *mount);
/* One that is decided, for this very path. */
struct selector *selector_of_path(const char *path);
void selector_free(struct selector *selector);
DEFINE_CLEANUP(struct selector *, selector_free)

void selector_offer(struct selector *selector, const struct path *path);
/* Whether the typed text is a path that was offered, so that no further offer matters. */
bool selector_is_exact(const struct selector *selector);
bool selector_has_match(const struct selector *selector);
/* True once, if nothing matched: the second pass looks for the nearest names, which is slower. */
bool selector_needs_another_pass(struct selector *selector);
/* Returns 0, -ENOENT if nothing matched, or -ENOTUNIQ if it fits different cgroups or too many. */
int selector_decide(struct selector *selector, struct error *error);

const char *selector_typed(const struct selector *selector);
/* The one path that was chosen; for several, their name or the pattern. */
const char *selector_path(const struct selector *selector);
/* The same, but the name of a pod or a container that has one. */
const char *selector_name(const struct selector *selector);
/* Whether `path` itself was chosen. */
bool selector_chose(const struct selector *selector, const char *path);
/* Whether `path` is one that was chosen, or lies below one. A glob also takes paths that were
 * never offered. */
bool selector_includes(const struct selector *selector, const char *path);
/* Whether one that was chosen is `path`, or lies below it. Of a glob, only the part before the
 * first wildcard counts. */
bool selector_is_below(const struct selector *selector, const char *path);
