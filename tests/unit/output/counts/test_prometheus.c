#include <regex.h>

#include "host.h"

#define LABEL "[a-z_]+=\"([^\"\\]|\\\\[\\\"n])*\""
#define SAMPLE "^cgprofd_[a-z_]+(\\{" LABEL "(," LABEL ")*\\})? [0-9.]+$"
#define ESCAPED_PATH "/a\\\"b\\\\c\\nd,e\r\033[2J" REPLACEMENT "ff"

static int by_text(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Every sample follows the grammar and its family's TYPE. No series or family comes twice. */
static void assert_well_formed(const char *text)
{
	AUTO_FREE char *copy = xstrdup(text);
	ARRAY(char *) keys = {};
	const char *family = "none";
	regex_t sample;

	assert_int_equal(regcomp(&sample, SAMPLE, REG_EXTENDED | REG_NOSUB), 0);
	for (char *line = copy, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		if (after_prefix(line, "# HELP ") || streq(line, "# EOF"))
			continue;
		if (*line == '#')
			family = line + strlen("# TYPE ");
		else if (regexec(&sample, line, 0, NULL, 0) != 0 || !after_prefix(line, family))
			assert_string_equal(line, "a sample of the current family");
		*strrchr(line, ' ') = '\0';
		PUSH(keys, line);
	}
	SORT(keys, by_text);
	for (size_t i = 1; i < keys.count; i++)
		assert_string_not_equal(keys.items[i - 1], keys.items[i]);
	regfree(&sample);
	free(keys.items);
}

TEST(hostile_names_stay_in_their_labels)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_SHARED);
	AUTO_FREE char *text = written(prometheus_write, snapshot);

	assert_well_formed(text);
	assert_contains(text,
			"cgroup_cpu_seconds_total{cgroup=\"" ESCAPED_PATH "\"} 0.100000000\n");
	assert_contains(text, "culprit=\"" ESCAPED_PATH "\"} 0.003000000\n");
	assert_contains(text, "cgprofd_cgroup_info{cgroup=\"/system.slice/"
			      "a\\\\x2db.service\",unit=\"a\\\\x2db.service\"} 1\n");
}

TEST(totals_include_descendants_and_own_figures_do_not)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_SHARED);
	AUTO_FREE char *text = written(prometheus_write, snapshot);

	assert_contains(text, "\ncgprofd_cgroup_cpu_seconds_total{cgroup=\"/\"} 0.350000000\n");
	assert_contains(text, "\ncgprofd_cgroup_own_cpu_seconds_total{cgroup=\"/\"} 0\n");
	assert_contains(text,
			"\ncgprofd_cgroup_events_total{cgroup=\"/\",event=\"cycles\"} 525000000\n");
	assert_contains(text, "\ncgprofd_system_cpu_seconds_total 0.760000000\n");
	assert_contains(text, "{event=\"bus-cycles\",status=\"not supported\"} 1\n");
	assert_int_equal(occurrences(text, "bus-cycles"), 1);
}

TEST(openmetrics_names_families_without_total_and_ends_with_eof)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_EXACT);
	AUTO_FREE char *text = written(openmetrics_write, snapshot);

	assert_well_formed(text);
	assert_contains(text, "# TYPE cgprofd_cgroup_cpu_seconds counter\n");
	assert_true(ends_with(text, "\n# EOF\n"));
}

TEST(an_estimate_that_is_unknown_has_no_sample)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_STARVED);
	AUTO_FREE char *text = written(prometheus_write, snapshot);

	assert_well_formed(text);
	assert_lacks(text, "cgroup_estimated_events_total{cgroup=\"/system.slice\"");
	assert_contains(text, "cgroup_events_total{cgroup=\"/system.slice\",event=\"cycles\"} 0\n");
}

TEST(ipc_is_skewed_only_if_its_events_take_turns)
{
	for (int apart = 0; apart < 2; apart++)
		for (enum scaling_mode mode = SCALING_EXACT; mode <= SCALING_SHARED; mode++) {
			AUTO_SNAPSHOT *snapshot = hostile_snapshot(mode);

			snapshot->header.schema.events[INSTRUCTIONS].group = CYCLES + apart;
			AUTO_FREE char *text = written(prometheus_write, snapshot);

			assert_contains(text, apart && mode == SCALING_SHARED
						      ? "\ncgprofd_ipc_skewed 1\n"
						      : "\ncgprofd_ipc_skewed 0\n");
		}
}

TEST(a_window_gives_blocked_time_by_culprit_and_no_histogram_of_one_that_never_waited)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);

	host_add(host, 2, ROOT, HOSTILE_NAME);
	host_add(host, 3, ROOT, "api");
	host->header.system[COLUMN_BLOCKED_PEER_NS] = SECOND;
	tree_blame(host->tree, 3, REASON_PEER, CULPRIT_CGROUP, 2, SECOND);
	tree_add_peer(host->tree, 3, &(struct address){ { [15] = 1 }, 80 }, 2,
		      &(struct peer_figures){ 4, SECOND });
	AUTO_SNAPSHOT *snapshot = host_snapshot(host, SECOND);
	AUTO_FREE char *text = written(prometheus_write, snapshot);

	assert_well_formed(text);
	assert_contains(text, "\ncgprofd_system_blocked_seconds_total{reason=\"peer\"} 1");
	assert_contains(text,
			"blocked_by_seconds_total{cgroup=\"/api\",reason=\"peer\",kind=\"cgroup\","
			"culprit=\"" ESCAPED_PATH "\"} 1");
	assert_contains(text,
			"peer_replies_total{cgroup=\"/api\",kind=\"cgroup\",peer=\"" ESCAPED_PATH
			"\"} 4\n");
	assert_int_equal(occurrences(text, "\ncgprofd_cgroup_blocked_seconds_total{"), 2);
	assert_lacks(text, "delayed_seconds{");
	assert_lacks(text, "duration_seconds_count{");
}

TEST(pieces_join_and_only_the_longest_waits_are_detailed)
{
	AUTO_SNAPSHOT *snapshot = large_snapshot();
	AUTO_FREE char *text = written(prometheus_write, snapshot);

	assert_int_equal(occurrences(text, "\ncgprofd_cgroup_cpu_seconds_total{"), LARGE_ROWS);
	assert_int_equal(occurrences(text, "# TYPE cgprofd_cgroup_cpu_seconds_total "), 1);
	assert_int_equal(occurrences(text, "le=\"+Inf\"} 1\n"), 100);
	assert_contains(text, "delayed_seconds{cgroup=\"/c1901\"");
	assert_lacks(text, "delayed_seconds{cgroup=\"/c1900\"");
}
