/* What changed in a window, when, and because of whom or what. */
#pragma once

#include "analysis/explain/measures.h"
#include "cgroup/name_table.h"
#include "counts/marks.h"
#include "counts/snapshot.h"
#include "profile/origin.h"

/* An answer is filled up to the first number. Only findings of harm take it beyond that. */
#define USUAL_FINDINGS 10
#define MAX_FINDINGS 30
#define MAX_CAUSES 3
#define MAX_LINKS 8
#define MAX_COINCIDENCES 3

struct finding_kind;

/* A cgroup that a finding blames, or else a culprit that is no cgroup. */
struct cause {
	enum culprit_kind kind;
	char *path;    /* NULL unless it is a known cgroup */
	bool subtree;  /* its descendants count too */
	bool own;      /* it is the cgroup that lost the time, or a part of that */
	double figure; /* its share of the loss; or a quota's CPUs, or a correlation */
};

/* A command that shows what a finding rests on. */
struct evidence {
	const char *command;
	const char *cgroup; /* may be NULL */
	bool own;
	struct span span;
	uint64_t against_ns; /* or 0 */
	const char *name;    /* to give in place of the cgroup's path, or NULL */
	enum origin origin;  /* of the samples that a profile shows */
	bool callers;	     /* as in a profile's view */
};

/* What a person is told of a finding, or of there being none. Its strings are kept by the findings.
 */
struct wording {
	const char *sentence;
	struct evidence evidence;
	uint64_t time_ns;      /* that the sentence gives, or 0 */
	const char *time_text; /* as it stands there, in the zone of whoever made it */
};

/* What the stacks say about a finding. */
enum verdict {
	VERDICT_NOT_ASKED,
	VERDICT_NO_STACKS,
	VERDICT_NOT_READ, /* because larger findings used up the budget */
	VERDICT_TOO_FEW,
	VERDICT_HOTTEST,
	VERDICT_RISEN, /* the function is not the hottest, or is named for its rise */
	VERDICT_SAME_MIX,
	VERDICT_OTHER_MIX,
};

struct function_share {
	char *name, *file; /* NULL if there is none; nameless code has only a file */
	double share;	   /* of the samples, or of the change in CPU time */
};

void function_share_release(struct function_share *function);

/* One step of a chain: a cgroup lost time in one way, to these causes. The next link is about the
 * main cause. */
struct link {
	/* One of the losses; MEASURE_REPLIES if the causes asked more of it; or MEASURE_IPC. */
	enum measure loss;
	enum reason part; /* of a loss's reason; it tells a limit, and where memory ran out */
	struct cause causes[MAX_CAUSES]; /* the main one first */
	int n_causes;
	double seconds; /* that it lost */
	bool in_calls;	/* those are from the times of its calls, and not from blocked threads */
	double growth;	/* for MEASURE_REPLIES: how many times its usual replies it gave */
	struct address address;	       /* of a main cause that is one; may be none */
	char *disk;		       /* that it waited for; NULL if that is not known */
	struct function_share lost_in; /* its own function in which it lost the time */
};

void link_release(struct link *link);

/* Its cause is then the cgroup that has the limit. */
static inline bool link_is_limit(const struct link *link)
{
	return link->loss == MEASURE_THROTTLED || reason_table[link->part].is_limit;
}

static inline const char *link_limit_name(const struct link *link)
{
	return link->loss == MEASURE_THROTTLED ? "cpu.max" : reason_table[link->part].name;
}

/* How a chain ends. */
enum ending {
	ENDING_NONE, /* at an address, a stop, or a culprit that is unknown or not in the file */
	ENDING_CIRCLE,
	ENDING_TOO_LONG,
	ENDING_NO_SLOWER, /* the last cgroup was waited for, but its own replies were no slower */
	ENDING_LIMITED,
	/* The rest say what the last cgroup did, and so which of its stacks have the function. */
	ENDING_RAN,	 /* while it held a CPU or a lock, or sent requests */
	ENDING_RAN_MORE, /* than usual, or for each reply */
	ENDING_USED_DISK,
	ENDING_GREW,
	ENDING_SLEPT, /* or at least, none of its losses explains the time */
};

struct chain {
	struct link links[MAX_LINKS];
	int n_links;
	enum ending ending;
	double cpus,
		usual_cpus; /* of the last cgroup, for ENDING_RAN_MORE or where it was examined */
	double work; /* likewise: how many times its usual replies it gave; 1 if it gives none */
};

/* Whether those figures are of the last cgroup. One that held a CPU is not examined. */
static inline bool chain_has_counted_last(const struct chain *chain)
{
	return !chain->n_links || chain->links[chain->n_links - 1].loss != MEASURE_DELAY;
}

/* Whether it used no more CPU time in all, but only for each of fewer replies. */
static inline bool chain_ran_more_for_each(const struct chain *chain)
{
	return chain->cpus < 1.2 * chain->usual_cpus && chain->work < 1;
}

/* The CPUs that its use is measured against. */
static inline double chain_expected_cpus(const struct chain *chain)
{
	return chain->usual_cpus * (chain_ran_more_for_each(chain) ? chain->work : 1);
}

/* Leaves the first `n_links`. */
void chain_cut(struct chain *chain, int n_links);
/* Whether they have the same losses, the same main causes and the same ending. */
bool chains_are_same(const struct chain *a, const struct chain *b);

/* The replies that a cgroup gave during a trouble, and usually. */
struct reply_times {
	double rate, usual_rate;       /* a second */
	double seconds, usual_seconds; /* of one */
	double lost;		       /* what all of them took beyond the usual */
};

struct occurrence {
	struct span span;
	double size;
};

/* Processes of one service that ended, with only seconds between them; or its restarts. */
struct death {
	char *service; /* the full name of its cgroup, which a container keeps through restarts */
	struct mark mark; /* the gravest way in which they ended, with the count of all like it */
	uint64_t others;  /* that ended in another way */
	struct span span; /* of all those */
	uint64_t restarts, restarted_ns; /* the time is that of the last */
	double silent_seconds;		 /* for which it then gave next to no replies */
	int hops;      /* the links from the finding's victim to the service; 0 if it is that */
	bool is_minor; /* nothing shows that anybody was the worse for it */
	char *grower;  /* the cgroup whose growth is inferred to have led to a kill, or NULL */
};

void death_release(struct death *death);

/* In the order in which they are worth telling. */
enum coincidence_kind {
	COINCIDENCE_OPEN_REQUEST, /* of a rare caller of the chain's last cgroup */
	COINCIDENCE_NEW_CALLER,
	COINCIDENCE_MARK,
	COINCIDENCE_CPU,
	COINCIDENCE_DISK,
	COINCIDENCE_MEMORY_PRESSURE,
	COINCIDENCE_IO_PRESSURE,
	N_COINCIDENCES,
};

/* Something off the chain that began with a finding. */
struct coincidence {
	bool found;
	char *path;	      /* NULL for the host */
	double level, before; /* for each second */
	struct mark mark;
};

void coincidence_release(struct coincidence *coincidence);

struct finding {
	const struct finding_kind *kind;
	enum measure symptom;	  /* in which the search found it */
	char *worst;		  /* the most harmed victim, which the figures are of */
	bool worst_is_subtree;	  /* that is the whole selection */
	ARRAY(char *) members;	  /* it, and the largest of the others that were hit at that time */
	unsigned n_others;	  /* all of those; the cgroups on its chain are not among them */
	char *others_in;	  /* their common ancestor, or NULL */
	struct span span;	  /* of the largest occurrence */
	struct span usual_span;	  /* a stretch to compare that with; may be empty */
	struct span repeats_span; /* of all occurrences */
	unsigned occurrences;
	ARRAY(struct occurrence) times; /* by their starts; the largest, if many */
	unsigned bursts;		/* that `span` holds, if they were found one by one */
	uint64_t period_ns;		/* between occurrences; 0 unless they are regular */
	bool lasts;			/* it goes on at the window's end */
	double level, usual;		/* of what its kind is about */
	double size;  /* the seconds, lost or of CPU time, of the worst member in all occurrences */
	double total; /* the same of all victims, with no second counted twice */
	bool harmed;  /* its victim came to real harm */

	/* These are of the largest occurrence, and of the worst member. */
	struct reply_times replies; /* all zeros unless those are the symptom */
	double lost;		    /* by those replies, or else by its threads */
	double unexplained;	    /* the part of that which no loss can account for */
	enum measure other_loss;    /* the largest that the chain does not follow */
	double other_seconds;
	struct chain chain;
	ARRAY(char *) passed; /* the cgroups of links that were cut, as they only did as asked */
	bool partial;	      /* its history leaves cgroups out, so causes may be missing */

	struct death death; /* of a fatal kind */
	struct mark since;  /* on its chain, at its start; the count is 0 if there is none */
	struct coincidence coincidences[N_COINCIDENCES];

	enum verdict verdict;
	uint64_t samples;
	double lost_share;		   /* of the samples; 0 unless it is enough to mislead */
	struct function_share function;	   /* judged by its own time */
	struct function_share caller;	   /* a function whose callees share the change */
	struct function_share usual_sleep; /* where the chain's end sleeps at other times */
	struct evidence stacks; /* the command that shows those functions, without its cgroup */
	char *stacks_of;	/* that cgroup; NULL if no stacks were read */
	struct span compared;	/* the usual time, if the function was chosen by its change */
	char *process;
	uint32_t pid;
	const struct name_table *names; /* of its cgroups; may be NULL */
	struct wording wording;
};

void finding_release(struct finding *finding);
/* Frees and clears what the stacks said of the chain's end. */
void finding_forget_stacks(struct finding *finding);

/* It is all zeros if there is none. */
static inline const struct link *finding_last_link(const struct finding *finding)
{
	return &finding->chain.links[MAX(finding->chain.n_links, 1) - 1];
}

/* Whether its cgroup or that cgroup's callers lost time. Such a finding has had its chain followed.
 */
static inline bool finding_is_loss(const struct finding *finding)
{
	return finding->symptom >= MEASURE_DELAY && finding->symptom <= MEASURE_CALL_TIME;
}

#define FOR_EACH_LINK(link, finding)                                         \
	for (typeof(*(finding)->chain.links) *link = (finding)->chain.links; \
	     link < (finding)->chain.links + (finding)->chain.n_links; link++)

/* A cgroup on a chain. */
struct party {
	const char *path; /* NULL if the link before names no cgroup */
	bool subtree;
};

/* The cgroup that lost time in a link: the victim for 0, and the chain's end for `n_links`. */
struct party chain_party(const struct finding *finding, int index);
/* The last cgroup that a chain names, which may be the victim. */
struct party finding_origin(const struct finding *finding);
/* The cgroup at the end of the chain; or if that is unknown, the last that is known. It is NULL for
 * a chain that names no cgroup, or that ends at an address. */
const struct cause *finding_culprit(const struct finding *finding);

struct findings {
	struct snapshot_header header; /* of the whole window */
	char *cgroup;		       /* a path, a name or a glob; NULL for the host */
	struct snapshot_header *other; /* of `against` or `earlier`, or NULL */
	struct span against;	       /* may be empty */
	struct span earlier;	 /* otherwise, what was searched before the window; may be empty */
	uint64_t step_ns;	 /* the longest step that was looked at */
	double means[N_AMOUNTS]; /* of the whole selection, for each second */
	bool too_short;		 /* the window is too short to have a usual level */
	bool crowded;		 /* there were too many cgroups to look at each */
	ARRAY(struct finding) all; /* by their rank */
	size_t left_out;	   /* findings that there was no room for */
	size_t harm_left_out;	   /* those of them with harm */
	size_t unexamined;	   /* changes that were too many to look for their causes */
	size_t doubtful; /* changes left out because lost counts may be all that they are */
	struct window_marks missing; /* it lists no marks, and only tells which may be missing */
	struct name_table names;
	bool for_page; /* their reader has no options to type, and sees the gaps in a chart */
	char *stalled; /* if there is no finding: a cgroup that was stalled throughout, or NULL */
	struct wording steady; /* if there is no finding */
	ARRAY(char *) strings;
};

/* Enters each cgroup that the findings mention in `names`, and points each finding at that. */
void findings_want_names(struct findings *findings);
/* Returns a copy that lasts as long as the findings, or NULL for NULL. */
const char *findings_keep(struct findings *findings, const char *text);
void findings_free(struct findings *findings);
DEFINE_CLEANUP(struct findings *, findings_free)
