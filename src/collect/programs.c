/* A program is known by two keys. By its absolute path, any other file is new, also an older one
 * after a rollback. By its file's name alone, which covers a new release's directory, relative
 * paths and what ran before the daemon, another file is new only if it appeared later than the
 * known one was first run. Otherwise they are two programs of one name. */
#include "collect/programs.h"

#include "base/clock.h"
#include "base/hash.h"

struct program {
	uint64_t key; /* 0 if the place is free */
	uint64_t cgroup_id;
	uint64_t since_ns; /* when this version was first run */
	uint32_t root;
	uint32_t version : 31;
	uint32_t was_new : 1;
	uint32_t earlier : 31; /* the version before it, in the same cgroup */
	uint32_t returned : 1; /* it had been run before that one, too */
};

#define VERSION_MASK 0x7fffffffU
#define SHORTEST_RELEASE_NS MINUTE

struct programs {
	const struct tree *tree;
	struct program sets[PROGRAM_SETS][PROGRAM_WAYS];
};

struct programs *programs_new(const struct tree *tree)
{
	struct programs *programs = NEW(struct programs);

	programs->tree = tree;
	return programs;
}

void programs_free(struct programs *programs)
{
	free(programs);
}

/* The oldest program of a cgroup that is gone, or else the latest of all: a service's main program
 * is among the first that it runs. */
static struct program *make_room(const struct programs *programs, struct program *set)
{
	struct program *gone = NULL, *latest = set;

	for (struct program *program = set; program < set + PROGRAM_WAYS; program++) {
		if (!program->key)
			return program;
		if (program->since_ns > latest->since_ns)
			latest = program;
		if (!tree_is_alive(programs->tree, program->cgroup_id) &&
		    (!gone || program->since_ns < gone->since_ns))
			gone = program;
	}
	return gone ?: latest;
}

static struct program *set_of(struct programs *programs, uint64_t service, uint64_t key)
{
	return programs->sets[(service + hash_bits(key, 16) % SETS_PER_SERVICE) % PROGRAM_SETS];
}

static struct program *find(struct programs *programs, uint64_t service, uint64_t key)
{
	struct program *set = set_of(programs, service, key);

	for (struct program *program = set; program < set + PROGRAM_WAYS; program++)
		if (program->key == key)
			return program;
	return NULL;
}

/* Stores `now`, and returns what was known under its key before, or all zeros. While a cgroup
 * lasts, a file below another root directory, as in a chroot, is another program and is passed
 * over. */
static struct program replace(struct programs *programs, uint64_t service, struct program now)
{
	struct program *known = find(programs, service, now.key), before;

	if (!known) {
		*make_room(programs, set_of(programs, service, now.key)) = now;
		return (struct program){};
	}
	before = *known;
	if (before.cgroup_id == now.cgroup_id && before.root != now.root)
		return (struct program){};
	if (before.version == now.version) {
		known->cgroup_id = now.cgroup_id;
		known->root = now.root;
		return before;
	}
	if (before.cgroup_id == now.cgroup_id) {
		now.earlier = before.version;
		now.returned = before.earlier == now.version;
	}
	*known = now;
	return before;
}

/* What these paths lead to depends on the process. */
static bool is_fixed_path(const char *path)
{
	return *path == '/' && !after_prefix(path, "/proc/") && !after_prefix(path, "/dev/fd/");
}

/* One path keeps alternating between two files where a cgroup's processes have different mounts. */
static bool is_alternating(const struct program *before, const struct program *now)
{
	return before->returned && before->earlier == now->version &&
	       before->cgroup_id == now->cgroup_id;
}

/* A build makes and runs one file of a name after another, such as configure's conftest. */
static bool is_build_output(const struct program *before, const struct program *now)
{
	return before->earlier && before->cgroup_id == now->cgroup_id &&
	       now->since_ns < before->since_ns + SHORTEST_RELEASE_NS;
}

/* A login session, or one of the scopes that a user's terminals and applications get. */
static bool is_interactive(const struct path *cgroup)
{
	const char *name = path_last_component(cgroup->text);

	return ends_with(name, ".scope") && !cgroup->container_end &&
	       (after_prefix(name, "session-") || strstr(cgroup->text, "/user@"));
}

bool programs_note(struct programs *programs, const struct path *cgroup,
		   const struct mark_record *record, uint64_t time_ns)
{
	uint64_t service = service_key(cgroup);
	struct program before, now = { .key = service ^ record->program.name,
				       .cgroup_id = record->cgroup,
				       .since_ns = time_ns,
				       .root = record->program.root,
				       .version = record->program.version & VERSION_MASK };
	struct program *named;
	bool is_new;

	/* What people build and run by hand is no deployment. */
	if (is_interactive(cgroup))
		return false;
	before = replace(programs, service, now);
	if (record->kind != RECORD_EXEC)
		return false;
	is_new = before.key && before.version != now.version &&
		 record->program.changed_ns > before.since_ns && !is_build_output(&before, &now);
	if (is_fixed_path(record->program.path)) {
		now.key = service_hash(service, record->program.path);
		before = replace(programs, service, now);
		if (before.key)
			is_new = before.version != now.version &&
				 (is_new || !is_alternating(&before, &now));
	}
	named = find(programs, service, service ^ record->program.name);
	if (named)
		named->was_new = is_new;
	return is_new;
}

bool programs_was_new(struct programs *programs, const struct path *cgroup,
		      const struct mark_record *record)
{
	uint64_t service = service_key(cgroup);
	const struct program *named = find(programs, service, service ^ record->program.name);

	return named && named->was_new;
}
