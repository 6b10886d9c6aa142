#include "collect/restarts.h"

#include <sys/wait.h>

#include "base/hash.h"

/* A record may have waited for its container's name. */
#define LATE_RECORD_NS (15 * SECOND)

enum role {
	ROLE_NONE,
	ROLE_PLAIN, /* no manager's that is known */
	ROLE_SERVICE,
	ROLE_USER_MANAGER, /* comes and goes with logins, and takes its services along */
	ROLE_CONTAINER,
	ROLE_POD_CONTAINER,
};

/* The last run of a service, and the next one if that has begun. */
struct ended_run {
	uint64_t key, cgroup_id;
	uint64_t ended_at, length_ns;
	enum role role;
	int status;
	uint32_t pid;
	char process[PROCESS_NAME_SIZE];
	char *image;
	bool followed; /* the next has been judged */
	struct {
		struct path *cgroup; /* NULL if there is none */
		uint64_t cgroup_id, began_at, due_at;
	} next;
	UT_hash_handle hh;
};

static enum role role_of(const struct path *cgroup)
{
	static const char *const other_units[] = { ".scope", ".slice", ".mount", ".socket",
						   ".swap" };
	const char *name = path_last_component(cgroup->text);

	if (cgroup->stands_for == LABEL_CONTAINER_ID)
		return cgroup->pod_end ? ROLE_POD_CONTAINER : ROLE_CONTAINER;
	if (ends_with(name, ".service"))
		return after_prefix(name, "user@") || after_prefix(name, "user-runtime-dir@")
			       ? ROLE_USER_MANAGER
			       : ROLE_SERVICE;
	for (size_t i = 0; i < LENGTH(other_units); i++)
		if (ends_with(name, other_units[i]))
			return ROLE_NONE;
	return ROLE_PLAIN;
}

static uint64_t longest_pause(const struct ended_run *run)
{
	return run->role == ROLE_POD_CONTAINER ? LONGEST_POD_PAUSE_NS : LONGEST_PAUSE_NS;
}

static void run_free(struct ended_run *run)
{
	path_unref(run->next.cgroup);
	free(run->image);
	free(run);
}

static void forget(struct restarts *restarts, struct ended_run *run)
{
	HASH_DEL(restarts->runs, run);
	run_free(run);
}

void restarts_release(struct restarts *restarts)
{
	HASH_DESTROY(restarts->runs, run_free);
}

static struct ended_run *find(const struct restarts *restarts, const struct path *cgroup)
{
	uint64_t key = service_key(cgroup);
	struct ended_run *run;

	HASH_GET(restarts->runs, key, run);
	return run;
}

/* Whether the ancestor whose path has `length` bytes ended with `run`, or after it. */
static bool ancestor_ended(const struct restarts *restarts, const struct ended_run *run,
			   size_t length)
{
	AUTO(path_unref) struct path *ancestor = NULL;
	const struct ended_run *outer;

	if (!length || length >= run->next.cgroup->length)
		return false;
	ancestor = path_ancestor(run->next.cgroup, length);
	outer = find(restarts, ancestor);
	return outer && outer->ended_at >= run->ended_at;
}

/* A service or a container that restarts gets the only mark, whatever it has inside. */
static bool is_part_of_more(const struct restarts *restarts, const struct ended_run *run)
{
	const struct path *cgroup = run->next.cgroup;
	const char *end = cgroup->text;

	for (const char *found; (found = strstr(end, ".service/"));)
		end = found + strlen(".service");
	return ancestor_ended(restarts, run, end - cgroup->text) ||
	       ancestor_ended(restarts, run, cgroup->container_end);
}

static bool is_restart(const struct ended_run *run)
{
	uint64_t pause_ns = MAX(run->next.began_at, run->ended_at) - run->ended_at;

	if (pause_ns > longest_pause(run) || run->role == ROLE_USER_MANAGER)
		return false;
	/* systemd removes the cgroup of a unit that has stopped. In the same one, this is the
	 * unit's next command, unless a crash came before it. */
	if (run->role == ROLE_SERVICE && run->next.cgroup_id == run->cgroup_id)
		return WIFSIGNALED(run->status) && !is_routine_signal(WTERMSIG(run->status));
	return run->role == ROLE_POD_CONTAINER || run->status ||
	       pause_ns <= run->length_ns / PAUSE_DIVISOR;
}

static const char *image_of(const struct path *cgroup)
{
	return cgroup->stands_for == LABEL_CONTAINER_ID
		       ? labels_get(path_labels(cgroup), LABEL_IMAGE)
		       : "";
}

static struct mark *add_mark(const struct ended_run *run, enum mark_kind kind, mark_list *found)
{
	return PUSH(*found, ((struct mark){ .kind = kind,
					    .first_ns = run->next.began_at,
					    .last_ns = run->next.began_at,
					    .count = 1,
					    .cgroup = path_ref(run->next.cgroup) }));
}

static void judge(const struct restarts *restarts, struct ended_run *run, mark_list *found)
{
	const char *image = image_of(run->next.cgroup);
	struct mark *mark;

	if (is_restart(run) && !is_part_of_more(restarts, run)) {
		mark = add_mark(run, MARK_RESTART, found);
		mark->pid = run->pid;
		mark->process = text_valid(run->process);
		mark->signal = WIFSIGNALED(run->status) ? WTERMSIG(run->status) : 0;
	}
	if (run->image && *image && !streq(image, run->image)) {
		mark = add_mark(run, MARK_NEW_PROGRAM, found);
		mark->before = xstrdup(run->image);
		mark->after = xstrdup(image);
	}
	run->followed = true;
	path_unref(TAKE(run->next.cgroup));
}

static void begin_next(struct ended_run *run, struct path *cgroup, uint64_t id, uint64_t time)
{
	path_unref(run->next.cgroup);
	run->next.cgroup = path_ref(cgroup);
	run->next.cgroup_id = id;
	run->next.began_at = time;
}

void restarts_note_start(struct restarts *restarts, struct path *cgroup,
			 const struct mark_record *record, uint64_t now)
{
	struct ended_run *run = restarts->runs ? find(restarts, cgroup) : NULL;

	if (!run || run->followed)
		return;
	begin_next(run, cgroup, record->cgroup, record->time_ns);
	run->next.due_at = now + SHORTEST_RUN_NS;
}

static void remember(struct restarts *restarts, const struct path *cgroup,
		     const struct mark_record *record, uint64_t length_ns)
{
	struct ended_run *run = NEW(struct ended_run);

	if (HASH_COUNT(restarts->runs) >= MAX_ENDED_RUNS) {
		restarts->forgotten += !restarts->runs->followed;
		forget(restarts, restarts->runs);
	}
	run->key = service_key(cgroup);
	run->cgroup_id = record->cgroup;
	run->ended_at = record->time_ns;
	run->length_ns = length_ns;
	run->role = role_of(cgroup);
	run->status = (int)record->end.status;
	run->pid = record->pid;
	memcpy(run->process, record->process, sizeof(run->process) - 1);
	run->image = *image_of(cgroup) ? xstrdup(image_of(cgroup)) : NULL;
	HASH_PUT(restarts->runs, key, run);
}

void restarts_note_end(struct restarts *restarts, struct path *cgroup,
		       const struct mark_record *record, mark_list *found)
{
	enum role role = role_of(cgroup);
	struct ended_run *last = role == ROLE_NONE ? NULL : find(restarts, cgroup);
	uint64_t began_at = record->end.began_ns, length_ns;

	if (last && last->next.cgroup) {
		began_at = last->next.began_at;
		path_unref(TAKE(last->next.cgroup));
	} else if (last) {
		began_at = MAX(began_at, last->ended_at);
	}
	length_ns = MAX(record->time_ns, began_at) - began_at;
	if (role == ROLE_NONE || !record->pid || (role == ROLE_PLAIN && record->end.below))
		return;
	if (length_ns < SHORTEST_RUN_NS && !record->end.status && role != ROLE_POD_CONTAINER)
		return;
	if (last && !last->followed) {
		begin_next(last, cgroup, record->cgroup, began_at);
		judge(restarts, last, found);
	}
	if (last)
		forget(restarts, last);
	remember(restarts, cgroup, record, length_ns);
}

void restarts_settle(struct restarts *restarts, uint64_t now, mark_list *found)
{
	struct ended_run *run, *next;

	HASH_ITER(hh, restarts->runs, run, next) {
		if (run->next.cgroup && now >= run->next.due_at)
			judge(restarts, run, found);
		if (!run->next.cgroup && now > run->ended_at + longest_pause(run) + LATE_RECORD_NS)
			forget(restarts, run);
	}
}
