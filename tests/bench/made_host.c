#include "made_host.h"

#include <math.h>

#define ROOT 1
#define SLICE 2
#define CULPRITS 24
#define BUCKETS 14
#define CGROUPS_PER_CPU 12.5
#define STACKS 1000
#define FUNCTIONS 400
#define SHARED_FUNCTIONS 300
#define DEEPEST 32
#define THREADS 4
#define PAGE 4096

struct made_host {
	int n_cgroups;
	struct samples *all; /* every stack and task, and one span's samples */
	uint32_t *stacks, *tasks;
};

uint64_t made_draw(uint64_t limit)
{
	static uint64_t state = 1;

	state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (state >> 16) % limit;
}

uint64_t made_about(uint64_t mean)
{
	return mean / 2 + made_draw(mean + 1);
}

static char *service_name(int n)
{
	return xprintf("tenant-%d-%08x.service", n, n * 2654435761U);
}

struct tree *made_host_tree(int n_cgroups, struct snapshot_header *header, bool steps)
{
	static const struct event_info events[] = {
		{ "cycles", .role = ROLE_CYCLES, .per = NO_EVENT },
		{ "instructions", .role = ROLE_INSTRUCTIONS },
		{ "cache-misses", .role = ROLE_CACHE_MISSES, .per = 1, .group = 1 },
		{ "page-faults", .per = NO_EVENT, .group = NO_GROUP },
	};
	struct tree *tree;

	*header = (struct snapshot_header){ { .n_events = LENGTH(events), .waits = true } };
	for (size_t i = 0; i < LENGTH(events); i++) {
		header->schema.events[i] = events[i];
		header->schema.events[i].measured = true;
	}
	schema_layout(&header->schema);
	tree = tree_new(&header->schema, ROOT, &(struct tree_options){ .steps = steps },
			header->losses);
	tree_add(tree, SLICE, ROOT, "system.slice");
	for (int n = 0; n < n_cgroups; n++) {
		AUTO_FREE char *name = service_name(n);

		tree_add(tree, FIRST_SERVICE + n, SLICE, name);
	}
	return tree;
}

/* The heap changes every time, by up to 4 MiB, and the cache by less. */
static void read_memory(struct tree *tree, int n)
{
	uint64_t anon = (20000 + 700 * (n % 100) + made_draw(1024)) * PAGE;
	uint64_t cache = (90000 - 500 * (n % 100) + made_draw(64)) * PAGE;
	struct readings now = {};

	readings_set(&now, COLUMN_MEMORY_BYTES, anon + cache + (500 + made_draw(16)) * PAGE);
	readings_set(&now, COLUMN_LIMIT_BYTES, 1 << 30);
	readings_set(&now, COLUMN_ANON_BYTES, anon);
	readings_set(&now, COLUMN_CACHE_BYTES, cache);
	readings_set(&now, COLUMN_SWAP_BYTES, 0);
	readings_set(&now, COLUMN_REFAULTS, 0);
	tree_set_readings(tree, FIRST_SERVICE + n, MEMORY_COLUMNS, &now);
}

static void charge_one(struct tree *tree, struct snapshot_header *header, int n, int n_cgroups,
		       uint64_t seconds)
{
	const struct event_info *events = header->schema.events;
	uint64_t usage[MAX_WIDTH] = { made_about(seconds * (uint64_t)(1e9 / CGROUPS_PER_CPU)) };
	const uint64_t per_kilo_ns[] = { 3000, 4000, 10 };

	usage[COLUMN_VOLUNTARY] = made_about(600 * seconds);
	usage[COLUMN_INVOLUNTARY] = made_about(100 * seconds);
	usage[COLUMN_SWITCHES] = usage[COLUMN_VOLUNTARY] + usage[COLUMN_INVOLUNTARY];
	for (size_t i = 0; i < LENGTH(per_kilo_ns); i++) {
		uint64_t *columns = usage + events[i].column;

		columns[EVENT_COUNT] = made_about(usage[COLUMN_CPU_NS] / 1000 * per_kilo_ns[i]);
		columns[EVENT_ENABLED_NS] = columns[EVENT_RUNNING_NS] = usage[COLUMN_CPU_NS];
	}
	usage[events[LENGTH(per_kilo_ns)].column] = made_about(300 * seconds);
	tree_charge(tree, FIRST_SERVICE + n, usage);
	usage_add(header->system, usage, header->schema.width);
	for (int i = 0; i < CULPRITS; i++) {
		uint64_t wait_ns = made_about(seconds * 4 * MILLISECOND / (i + 1));

		tree_blame(tree, FIRST_SERVICE + n, REASON_CPU, CULPRIT_CGROUP,
			   FIRST_SERVICE + (n + i * (2 * (n % 2) + 1)) % n_cgroups, wait_ns);
		header->system[COLUMN_WAIT_NS] += wait_ns;
	}
	for (int bucket = 0; bucket < BUCKETS; bucket++)
		tree_count_waits(tree, FIRST_SERVICE + n, 2 + bucket, made_about(50 * seconds));
	read_memory(tree, n);
}

void made_host_trouble(struct tree *tree, struct snapshot_header *header, uint64_t seconds)
{
	uint64_t usage[MAX_WIDTH] = { seconds * SECOND / 2 };

	tree_charge(tree, FIRST_SERVICE + 8, usage);
	tree_blame(tree, FIRST_SERVICE + 7, REASON_CPU, CULPRIT_CGROUP, FIRST_SERVICE + 8,
		   usage[COLUMN_CPU_NS]);
	header->system[COLUMN_CPU_NS] += usage[COLUMN_CPU_NS];
	header->system[COLUMN_WAIT_NS] += usage[COLUMN_CPU_NS];
}

void made_host_charge(struct tree *tree, struct snapshot_header *header, int n_cgroups,
		      uint64_t seconds)
{
	static const enum scaling_mode exact[MAX_EVENTS];

	for (int n = 0; n < n_cgroups; n++)
		charge_one(tree, header, n, n_cgroups, seconds);
	header->elapsed_ns += seconds * SECOND;
	tree_settle(tree, exact, header->elapsed_ns);
}

static uint32_t add_function(struct stacks *stacks, int service, uint64_t number)
{
	static const char *const words[] = { "parse",	"Request", "handle", "Buffer",
					     "encode",	"Session", "flush",  "Index",
					     "resolve", "Cache",   "append", "Worker" };
	uint64_t seed = (service * UINT64_C(1000003) + number) * UINT64_C(0x9e3779b97f4a7c15);
	AUTO_FREE char *file = xprintf("/opt/tenant-%d/bin/server", service);
	AUTO_FREE char *build_id = xprintf("%016lx%016lx", service * UINT64_C(0x9e3779b97f4a7c15),
					   service * UINT64_C(0xc2b2ae3d27d4eb4f));
	AUTO_FREE char *name =
		xprintf("%s::%s_%s_%03x", words[(seed >> 8) % 12], words[(seed >> 20) % 12],
			words[(seed >> 32) % 12], (unsigned)(seed >> 52));

	return stacks_add_frame(stacks, &(struct frame){ name, file, build_id });
}

/* Each stack branches off an earlier one, and half of them end in code that all services share. */
static void add_program(struct made_host *host, int service, const uint32_t *shared)
{
	struct stacks *stacks = &host->all->stacks;
	uint32_t *ids = host->stacks + (size_t)service * STACKS, own[FUNCTIONS];

	for (int i = 0; i < FUNCTIONS; i++)
		own[i] = add_function(stacks, service, i);
	for (int rank = 0; rank < STACKS; rank++) {
		struct stack stem =
			rank ? stacks_get(stacks, ids[made_draw(rank)]) : (struct stack){};
		size_t depth =
			rank ? MIN(stem.depth - made_draw(MIN(stem.depth, 8)), DEEPEST - 8) : 0;
		size_t end = rank ? depth + 1 + made_draw(7) : DEEPEST / 2;
		bool in_shared = rank && made_draw(2);
		uint32_t frames[DEEPEST];

		for (size_t i = 0; i < depth; i++)
			frames[i] = stem.frames[i];
		for (; depth < end; depth++)
			frames[depth] = in_shared ? shared[made_draw(SHARED_FUNCTIONS)]
						  : own[made_draw(FUNCTIONS)];
		ids[rank] = stacks_add(stacks, (struct stack){ frames, depth });
	}
}

struct made_host *made_host_new(int n_cgroups)
{
	struct made_host *host = NEW(struct made_host);
	uint32_t shared[SHARED_FUNCTIONS];

	*host = (struct made_host){ n_cgroups, samples_new(),
				    xcalloc(n_cgroups, STACKS * sizeof(uint32_t)),
				    xcalloc(n_cgroups, THREADS * sizeof(uint32_t)) };
	for (int i = 0; i < SHARED_FUNCTIONS; i++)
		shared[i] = add_function(&host->all->stacks, -1, i);
	for (int n = 0; n < n_cgroups; n++) {
		AUTO_FREE char *name = service_name(n);
		AUTO_FREE char *path = xprintf("/system.slice/%s", name);
		uint32_t pid = 1000 + 10 * n;

		add_program(host, n, shared);
		for (int thread = 0; thread < THREADS; thread++)
			host->tasks[n * THREADS + thread] = samples_add_task(
				host->all,
				&(struct task_labels){ path, "server", pid, pid, pid + thread });
	}
	return host;
}

/* By Zipf's law: a stack's share falls with its rank. */
static size_t draw_stack(const struct made_host *host)
{
	static uint16_t ranks[1 << 16];

	for (size_t i = LENGTH(ranks) * !ranks[LENGTH(ranks) - 1]; i--;)
		ranks[i] = (uint16_t)(pow(STACKS + 1, (double)i / (1 << 16)) - 1);
	return made_draw(host->n_cgroups) * STACKS + ranks[made_draw(LENGTH(ranks))];
}

const struct samples *made_host_sample(struct made_host *host, struct span span)
{
	uint64_t length_ms = (span.to_ns - span.from_ns) / MILLISECOND;
	uint64_t count = (uint64_t)(host->n_cgroups / CGROUPS_PER_CPU) * MADE_HZ * length_ms / 1000;

	host->all->all.count = 0;
	for (uint64_t i = 0; i < count; i++) {
		size_t which = draw_stack(host);

		PUSH(host->all->all,
		     ((struct sample){ span.from_ns + i * length_ms / count * MILLISECOND,
				       host->stacks[which],
				       host->tasks[which / STACKS * THREADS + which % THREADS], 1,
				       SECOND / MADE_HZ }));
	}
	return host->all;
}

void made_host_pause(struct made_host *host, int service, enum origin origin, int rank,
		     uint64_t time_ns, uint64_t length_ns)
{
	struct task_labels task = samples_task(host->all, host->tasks[(size_t)service * THREADS]);

	task.origin = origin;
	PUSH(host->all->all, ((struct sample){ time_ns, host->stacks[service * STACKS + rank],
					       samples_add_task(host->all, &task), 1, length_ns }));
}
