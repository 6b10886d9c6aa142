#include "made_calls.h"

#include <math.h>

#define REQUESTS 200
#define ASLEEP N_REASONS
#define STACKS_OF_PAUSES 20

enum role {
	PROXY,
	API,
	DATABASE,
	CACHE,
	WORKER,
	ROLES
};

struct trouble {
	int database, culprit;
	enum reason reason; /* or ASLEEP */
	uint64_t lost_ns;   /* 0 outside its time */
};

struct books {
	struct tree *tree;
	struct snapshot_header *header;
};

static struct trouble trouble_at(int n_cgroups, uint64_t time_ns)
{
	static const enum reason reasons[] = { REASON_DISK,   REASON_LOCK,
					       REASON_CPU,    REASON_MEMORY_HIGH,
					       REASON_MEMORY, REASON_STOPPED,
					       ASLEEP };
	int minute = (int)(time_ns % HOUR / MINUTE), second = (int)(time_ns % MINUTE / SECOND);
	int first = (minute % 10 == 5 ? 1 : 2 + 3 * minute) % (n_cgroups / ROLES) * ROLES;
	struct trouble trouble = { first + DATABASE, first + WORKER,
				   reasons[minute % LENGTH(reasons)] };

	if (trouble.reason == REASON_MEMORY_HIGH)
		trouble.culprit = trouble.database;
	if (second >= 13 && second < 28 + minute % 4 * 10)
		trouble.lost_ns = made_about((2 + minute % 5) * SECOND);
	return trouble;
}

static void charge(struct books books, int n, int column, uint64_t amount)
{
	uint64_t usage[MAX_WIDTH] = {};

	usage[column] = amount;
	tree_charge(books.tree, FIRST_SERVICE + n, usage);
	books.header->system[column] += amount;
}

/* A `culprit` of -1 is a remote address. */
static uint64_t lose(struct books books, int n, enum reason reason, int culprit, uint64_t ns)
{
	tree_blame(books.tree, FIRST_SERVICE + n, reason,
		   culprit < 0 ? CULPRIT_ADDRESS : CULPRIT_CGROUP, FIRST_SERVICE + culprit, ns);
	books.header->system[reason_table[reason].column] += ns;
	return ns;
}

/* Returns the time of the replies. */
static uint64_t call(struct books books, int n, int callee, uint64_t replies, uint64_t ns)
{
	const uint8_t ip[IPV4_SIZE] = { callee < 0 ? 192 : 10, 0, 2, (uint8_t)(n / ROLES) };
	struct address address = address_make(ip, sizeof(ip), 8000 + callee);

	tree_add_peer(books.tree, FIRST_SERVICE + n, &address,
		      callee < 0 ? 0 : FIRST_SERVICE + callee,
		      &(struct peer_figures){ replies, ns, callee < 0 ? ns : 0 });
	if (callee >= 0) {
		charge(books, callee, COLUMN_REPLIES, replies);
		charge(books, callee, COLUMN_REPLY_NS, ns);
	}
	return n % ROLES == PROXY ? ns : lose(books, n, REASON_PEER, callee, ns);
}

/* Every service is a little blocked on its own locks, and on a disk that its neighbours use. */
static uint64_t block_mildly(struct books books, int n, int n_cgroups)
{
	uint64_t ns = lose(books, n, REASON_LOCK, n, made_about(2 * MILLISECOND));

	for (int i = 0; i < 4; i++)
		ns += lose(books, n, REASON_DISK, (n + i) % n_cgroups,
			   made_about(4 * MILLISECOND / (i + 1)));
	charge(books, n, COLUMN_WRITES, made_about(20));
	charge(books, n, COLUMN_WRITTEN_BYTES, made_about(64) * 4096);
	charge(books, n, COLUMN_IO_NS, ns);
	return ns;
}

static void serve(struct books books, int first, int n_cgroups, uint64_t time_ns,
		  const struct trouble *trouble)
{
	double phase = (double)(time_ns % HOUR) / SECOND / (40 + first % 60) + first;
	uint64_t requests = (uint64_t)(REQUESTS * (1 + 0.4 * sin(phase))) - 10 + made_about(10);
	uint64_t own_ns[ROLES], api_ns;

	for (int role = 0; role < ROLES; role++)
		own_ns[role] = block_mildly(books, first + role, n_cgroups) +
			       requests * made_about(MILLISECOND / 2);
	if (trouble->database == first + DATABASE && trouble->lost_ns) {
		own_ns[DATABASE] += trouble->lost_ns;
		if (trouble->reason != ASLEEP)
			lose(books, trouble->database, trouble->reason, trouble->culprit,
			     trouble->lost_ns);
	}
	call(books, first + WORKER, first + DATABASE, requests / 10, own_ns[DATABASE] / 11);
	api_ns = own_ns[API] +
		 call(books, first + API, first + DATABASE, requests, own_ns[DATABASE] * 10 / 11);
	api_ns += call(books, first + API, first + CACHE, requests, own_ns[CACHE]);
	api_ns += call(books, first + API, -1, requests / 10, requests * made_about(MILLISECOND));
	charge(books, first + PROXY, COLUMN_REPLIES, requests);
	charge(books, first + PROXY, COLUMN_REPLY_NS,
	       own_ns[PROXY] + call(books, first + PROXY, first + API, requests, api_ns));
}

void made_calls_charge(struct tree *tree, struct snapshot_header *header, int n_cgroups,
		       uint64_t time_ns)
{
	const struct trouble trouble = trouble_at(n_cgroups, time_ns);

	for (int first = 0; first + ROLES <= n_cgroups; first += ROLES)
		serve((struct books){ tree, header }, first, n_cgroups, time_ns, &trouble);
}

/* Each service has a sample a second, which is about what the daemon allows such a host. */
void made_calls_sample(struct made_host *host, int n_cgroups, uint64_t time_ns)
{
	static const enum origin origins[] = { ORIGIN_PEER, ORIGIN_DISK,    ORIGIN_WAITING,
					       ORIGIN_LOCK, ORIGIN_WAITING, ORIGIN_SLEEP };
	const struct trouble trouble = trouble_at(n_cgroups, time_ns);
	uint64_t last_ns = time_ns + SECOND - MILLISECOND;

	for (int n = 0; n < n_cgroups; n++)
		made_host_pause(host, n, origins[made_draw(LENGTH(origins))],
				(int)made_draw(STACKS_OF_PAUSES), last_ns,
				made_about(50 * MILLISECOND));
	for (int i = 0; i < 4 && trouble.lost_ns; i++) {
		made_host_pause(host, trouble.database,
				trouble.reason == ASLEEP ? ORIGIN_SLEEP
							 : origin_of_reason(trouble.reason),
				STACKS_OF_PAUSES, last_ns, trouble.lost_ns / 4);
		made_host_pause(host, trouble.database - DATABASE + API, ORIGIN_PEER, 0, last_ns,
				trouble.lost_ns / 4);
	}
}

static void add_mark(mark_list *marks, const struct tree *tree, int n, uint64_t time_ns,
		     struct mark details)
{
	struct mark mark = mark_copy(&details);

	mark.first_ns = mark.last_ns = time_ns;
	mark.count = 1;
	mark.cgroup = path_new(tree_path(tree, FIRST_SERVICE + n));
	mark.pid = 1000 + 10 * n;
	mark.process = xstrdup("server");
	marks_add(marks, &mark);
}

/* Each service gets a new program once an hour. Every five minutes, one crashes for a minute. */
mark_list made_calls_marks(const struct tree *tree, int n_cgroups, uint64_t time_ns)
{
	int second = (int)(time_ns % HOUR / SECOND),
	    crashing = (second / 300 * 83 + 19) % n_cgroups;
	mark_list marks = {};

	for (int n = 0; n < n_cgroups; n++)
		if (n * 1009 % 3600 == second)
			add_mark(&marks, tree, n, time_ns,
				 (struct mark){ MARK_NEW_PROGRAM, .file = "/opt/bin/server" });
	if (second % 300 < 60 && second % 10 == 0) {
		add_mark(&marks, tree, crashing, time_ns,
			 (struct mark){ MARK_FATAL_SIGNAL, .signal = 11 });
		add_mark(&marks, tree, crashing, time_ns, (struct mark){ MARK_RESTART });
	}
	return marks;
}
