/* A mark is something that happened to a cgroup at one moment, such as a kill or a deployment. */
#pragma once

#include "base/clock.h"
#include "base/gaps.h"
#include "cgroup/path.h"

#define PROCESS_NAME_SIZE 16
/* Like marks that are no further apart than this are a storm. */
#define STORM_GAP_NS (5 * SECOND)
/* The most marks that marks_add() lets a list have, and the most bytes in a text or a path. */
#define MAX_LISTED_MARKS 512
#define MAX_MARK_TEXT 1024

/* The history stores their names, so a new one needs no new version. */
enum mark_kind {
	MARK_OOM_KILL,
	MARK_FATAL_SIGNAL,
	MARK_RESTART,
	MARK_NEW_PROGRAM,
	MARK_LIMIT_CHANGE,
	MARK_KINDS,
};

/* A set of kinds has a bit for each. */
#define ALL_MARK_KINDS ((1U << MARK_KINDS) - 1)

extern const char *const mark_kind_names[MARK_KINDS];
/* MARK_KINDS if there is none of that name. */
enum mark_kind mark_kind_named(const char *name);

/* It owns its paths and texts. Texts are valid UTF-8, and NULL where they do not apply. */
struct mark {
	enum mark_kind kind;
	/* Since the epoch. A storm of like marks is one, with the pid of its first. */
	uint64_t first_ns, last_ns;
	uint64_t count;
	struct path *cgroup;
	bool descendants; /* it happened there or anywhere below */
	bool mixed;	  /* it stands for unlike marks, and so has none of the details below */
	uint32_t pid;	  /* 0 if it is not known */
	char *process;	  /* its name, and never its command line */
	int signal;
	char *file; /* the new program's */
	/* The limit that was hit or changed, such as "memory.max". The host's OOM kill has none. */
	char *limit;
	struct path *limit_cgroup;
	/* A limit's text, as the kernel shows it, of which a kill has only the second. For a new
	 * program, a container's images. */
	char *before, *after;
};

void mark_release(struct mark *mark);
DEFINE_CLEANUP_IN_PLACE(struct mark, mark_release)
struct mark mark_copy(const struct mark *mark);
/* Makes it `mixed`. */
void mark_drop_details(struct mark *mark);

static inline struct span mark_span(const struct mark *mark)
{
	return (struct span){ mark->first_ns, mark->last_ns + 1 };
}

typedef ARRAY(struct mark) mark_list;

void mark_list_release(mark_list *list);
DEFINE_CLEANUP_IN_PLACE(mark_list, mark_list_release)
mark_list mark_list_copy(const mark_list *list);

/* Folding never changes the count of a kind. The functions that return a number return how many
 * marks lost their details by it. */

/* Leaves no text or path longer than `most` bytes. Such a path gives way to an ancestor's. */
uint64_t mark_cut(struct mark *mark, size_t most);
/* Takes over `mark`, and cuts what is too long in it. It joins a storm that the list has, and a
 * full list is shrunk first. */
uint64_t marks_add(mark_list *list, struct mark *mark);
/* Folds like marks that are at most `gap_ns` apart, and sorts the list by time. */
void marks_fold(mark_list *list, uint64_t gap_ns);
/* Folds marks until there are at most `most`, or one of each kind, and sorts the list by time. The
 * room is shared out evenly: among the kinds, then down the tree of cgroups, and then among a
 * cgroup's unlike marks. Whatever needs less than its share stays as it is. */
uint64_t marks_shrink(mark_list *list, size_t most);

/* The marks of a window, and what may be missing from them. All zeros is an empty one. */
struct window_marks {
	mark_list all;	      /* by their first times */
	span_list unrecorded; /* the times for which there are counts, but no record of marks */
	unsigned unnoticed;   /* the kinds that were not looked for in some of the other times */
	uint64_t above;	      /* marks that may belong here, but were folded into an ancestor */
};

void window_marks_release(struct window_marks *marks);
DEFINE_CLEANUP_IN_PLACE(struct window_marks, window_marks_release)
