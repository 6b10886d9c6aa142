#include "collect/programs.h"

#include <stdio.h>

#include "unit.h"

#define ID(digit) digit "123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

struct host {
	struct schema schema;
	uint64_t losses[LOSS_COUNT];
	struct tree *tree;
	struct programs *programs;
	uint32_t root;
	uint64_t now; /* advances by 1 with each program */
};

enum {
	API = 2,
	API_AGAIN,
	BUILDER,
	SESSION
};

static void host_free(struct host *host)
{
	programs_free(host->programs);
	tree_free(host->tree);
	free(host);
}
DEFINE_CLEANUP(struct host *, host_free)

static struct host *host_new(void)
{
	struct host *host = NEW(struct host);

	host->schema.width = COLUMN_EVENTS;
	host->tree = tree_new(&host->schema, 1, &(struct tree_options){}, host->losses);
	host->programs = programs_new(host->tree);
	host->now = 1000;
	tree_add(host->tree, API, 1, "api.service");
	tree_add(host->tree, API_AGAIN, 1, "api.service");
	tree_add(host->tree, BUILDER, 1, "builder");
	tree_add(host->tree, SESSION, 1, "session-3.scope");
	return host;
}

static bool note(struct host *host, enum record_kind kind, uint64_t id, const char *path,
		 uint64_t version, uint64_t changed_at)
{
	struct mark_record record = { id, .kind = kind,
				      .program = { version,
						   service_hash(0, path_last_component(path)),
						   changed_at, .root = host->root } };

	snprintf(record.program.path, PROGRAM_PATH_SIZE, "%s", kind == RECORD_EXEC ? path : "");
	return programs_note(host->programs, tree_find_path(host->tree, id), &record, ++host->now);
}

/* Of a file that is older than the daemon, and of one that has just been written. */
static bool run_old(struct host *host, uint64_t id, const char *path, uint64_t version)
{
	return note(host, RECORD_EXEC, id, path, version, 1);
}

static bool run_fresh(struct host *host, uint64_t id, const char *path, uint64_t version)
{
	return note(host, RECORD_EXEC, id, path, version, ++host->now);
}

TEST(only_another_file_in_the_same_service_is_new)
{
	AUTO(host_free) struct host *host = host_new();

	assert_false(run_fresh(host, API, "/bin/api", 1));
	assert_false(run_fresh(host, API_AGAIN, "/bin/api", 1));
	assert_false(run_fresh(host, BUILDER, "/bin/api", 2));
	assert_true(run_old(host, API_AGAIN, "/bin/api", 2));
	assert_false(run_old(host, API_AGAIN, "/bin/api", 2));
	assert_false(run_fresh(host, SESSION, "/bin/api", 1));
	assert_false(run_fresh(host, SESSION, "/bin/api", 2));
}

TEST(a_release_in_a_new_directory_replaces_what_ran_before_the_daemon)
{
	AUTO(host_free) struct host *host = host_new();

	assert_false(note(host, RECORD_RUNNING, API, "/releases/1/api", 1, 1));
	assert_true(run_fresh(host, API_AGAIN, "/releases/2/api", 2));
	assert_true(run_fresh(host, API_AGAIN, "./api", 3));
}

TEST(a_build_that_runs_many_files_of_one_name_gets_one_mark)
{
	AUTO(host_free) struct host *host = host_new();

	for (int turn = 1; turn < 50; turn++) {
		AUTO_FREE char *path = xprintf("/target/crate-%d/build-script-build", turn);

		host->now += 10 * SECOND;
		assert_int_equal(run_fresh(host, BUILDER, "./conftest", turn), turn == 2);
		assert_int_equal(run_fresh(host, BUILDER, path, turn), turn == 2);
		assert_int_equal(run_fresh(host, API, "/bin/api", turn), turn >= 2);
	}
	host->now += MINUTE;
	assert_true(run_fresh(host, BUILDER, "./conftest", 50));
}

TEST(a_users_terminal_has_no_deployments_but_a_users_service_does)
{
	static const char *const names[] = { "tmux-spawn-1.scope", "web.service",
					     "libpod-" ID("0") ".scope" };
	AUTO(host_free) struct host *host = host_new();

	tree_add(host->tree, 10, 1, "user@1000.service");
	for (size_t i = 0; i < LENGTH(names); i++) {
		tree_add(host->tree, 11 + i, 10, names[i]);
		run_fresh(host, 11 + i, "/home/web", 1);
		assert_int_equal(run_fresh(host, 11 + i, "/home/web", 2), i > 0);
	}
}

TEST(two_programs_of_one_name_are_not_new)
{
	static const char *const pairs[][2] = { { "/usr/bin/python3", "/opt/bin/python3" },
						{ "./configure", "./configure" },
						{ "/proc/self/exe", "/proc/self/exe" } };
	AUTO(host_free) struct host *host = host_new();

	for (size_t i = 0; i < LENGTH(pairs); i++)
		for (int turn = 0; turn < 6; turn++)
			assert_false(run_old(host, API, pairs[i][turn % 2], 1 + turn % 2));
}

TEST(a_rollback_is_new_but_a_path_that_keeps_alternating_is_not)
{
	AUTO(host_free) struct host *host = host_new();

	for (int turn = 0; turn < 8; turn++)
		assert_int_equal(run_old(host, API, "/bin/sh", 1 + turn % 2),
				 turn == 1 || turn == 2);
	assert_true(run_old(host, API_AGAIN, "/bin/sh", 1));
}

TEST(a_chroots_programs_are_no_new_versions_of_the_hosts)
{
	AUTO(host_free) struct host *host = host_new();

	assert_false(run_old(host, API, "/bin/tar", 1));
	host->root = 1;
	assert_false(run_fresh(host, API, "/bin/tar", 2));
	host->root = 0;
	assert_false(run_old(host, API, "/bin/tar", 1));
	assert_true(run_fresh(host, API, "/bin/tar", 3));
	host->root = 2;
	assert_true(run_fresh(host, API_AGAIN, "/bin/tar", 4));
}

TEST(a_container_is_its_earlier_self_by_its_name)
{
	AUTO(host_free) struct host *host = host_new();
	const char *labels[LABEL_COUNT] = { [LABEL_CONTAINER] = "web" };

	tree_add(host->tree, 10, 1, "docker-" ID("0") ".scope");
	tree_add(host->tree, 11, 1, "docker-" ID("1") ".scope");
	assert_true(service_lacks_name(tree_find_path(host->tree, 10)));
	tree_name(host->tree, 10, labels);
	tree_name(host->tree, 11, labels);
	assert_false(service_lacks_name(tree_find_path(host->tree, 10)));
	assert_false(run_old(host, 10, "/web", 1));
	assert_true(run_old(host, 11, "/web", 2));
}

TEST(neither_a_builder_nor_passing_cgroups_displace_a_service)
{
	AUTO(host_free) struct host *host = host_new();

	run_old(host, API, "/bin/api", 1);
	for (int i = 0; i < 2 * PROGRAM_SETS * PROGRAM_WAYS; i++) {
		AUTO_FREE char *path = xprintf("/tests/%d", i);

		run_fresh(host, BUILDER, path, 1);
		run_fresh(host, API, path, 1);
		tree_add(host->tree, 100 + i, 1, path_last_component(path));
		run_fresh(host, 100 + i, "/bin/sh", 1);
		tree_remove(host->tree, 100 + i, 0);
	}
	assert_true(run_old(host, API_AGAIN, "/bin/api", 2));
}
