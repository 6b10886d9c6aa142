/* The blame for memory, from made-up readings. */
#include <unistd.h>

#include "counts/tree_memory.h"
#include "counts/tree_shortage.h"
#include "host.h"

#define MIB (UINT64_C(1) << 20)
#define HOST_MIB 4096
#define MOST_CGROUPS 1000

enum {
	POD = ROOT + 1,
	API,
	HOG,
	CRON,
	BATCH,
	JOB,
	FIRST_FREE
};

/* A kernel's view. Sizes are MiB, and a cgroup's own. */
static struct memcg {
	uint64_t parent, size, swap, refaults;
	uint64_t max, high, max_hits, high_hits;
	bool exists, lacks_controller;
} memcgs[MOST_CGROUPS];

static struct host *host;
static uint64_t host_reclaimed;

static void add(uint64_t id, uint64_t parent, const char *name)
{
	host_add(host, id, parent, name);
	memcgs[id] = (struct memcg){ parent, .exists = true };
}

static void remove_cgroup(uint64_t id)
{
	tree_remove(host->tree, id, host->now);
	memcgs[id].exists = false;
}

/* With their descendants', in bytes. */
static uint64_t sizes[MOST_CGROUPS], swaps[MOST_CGROUPS];

static void add_up(void)
{
	memset(sizes, 0, sizeof(sizes));
	memset(swaps, 0, sizeof(swaps));
	for (uint64_t id = MOST_CGROUPS - 1; id >= ROOT; id--) {
		if (!memcgs[id].exists)
			continue;
		sizes[id] += memcgs[id].size * MIB;
		swaps[id] += memcgs[id].swap * MIB;
		sizes[memcgs[id].parent] += sizes[id];
		swaps[memcgs[id].parent] += swaps[id];
	}
}

static uint64_t limit_of(uint64_t mib)
{
	return mib ? mib * MIB : UINT64_MAX;
}

static void read_memory(void *unused, const uint64_t *ids, size_t count,
			struct memory_reading *readings)
{
	for (size_t i = 0; i < count; i++) {
		const struct memcg *memcg = &memcgs[ids[i]];
		struct readings *figures = &readings[i].figures;

		readings[i] =
			(struct memory_reading){ .limits = { limit_of(memcg->max),
							     limit_of(memcg->high), memcg->max_hits,
							     memcg->high_hits } };
		if (memcg->lacks_controller)
			continue;
		readings_set(figures, COLUMN_MEMORY_BYTES, sizes[ids[i]]);
		readings_set(figures, COLUMN_SWAP_BYTES, swaps[ids[i]]);
		readings_set(figures, COLUMN_REFAULTS, memcg->refaults * MIB / getpagesize());
	}
}

/* What has changed is seen at the end of that time. */
static void pass(uint64_t ns)
{
	const enum scaling_mode modes[MAX_EVENTS] = {};

	host->now += ns;
	tree_settle(host->tree, modes, host->now);
	add_up();
	for (uint64_t id = ROOT; id < MOST_CGROUPS; id++)
		if (memcgs[id].exists)
			tree_refresh_memory(host->tree, id);
	tree_memory_round(host->tree);
	tree_note_host_memory(host->tree, sizes[ROOT], HOST_MIB * MIB, host_reclaimed * MIB);
	tree_blame_shortages(host->tree);
}

/* /pod has a memory.max of 160, of which /pod/api has used 64 since before the daemon began. */
static void set_up(void)
{
	if (host)
		host_free(host);
	host = host_new(SOFTWARE, &(struct host_options){ .retain_ns = MINUTE, .names = true });
	memset(memcgs, 0, sizeof(memcgs));
	memcgs[ROOT] = (struct memcg){ .exists = true };
	add(POD, ROOT, "pod");
	add(API, POD, "api");
	add(HOG, POD, "hog");
	add(CRON, POD, "cron");
	add(BATCH, ROOT, "batch");
	add(JOB, BATCH, "job");
	memcgs[POD].max = 160;
	memcgs[API].size = 64;
	host_reclaimed = 1000;
}

static void start_daemon(void)
{
	tree_end_walk(host->tree, 0);
	add_up();
	tree_follow_memory(host->tree, (struct memory_source){ read_memory });
	pass(SECOND);
}

static void begin(void)
{
	set_up();
	start_daemon();
}

static void block_for(uint64_t victim, uint64_t ns)
{
	tree_block_for_memory(host->tree, victim, ns);
	host->header.system[COLUMN_BLOCKED_MEMORY_NS] += ns;
}

/* Lets a second pass, for all of which the victim is blocked, and returns the culprits with their
 * milliseconds. The text lasts until the next call. */
static const char *stall(uint64_t victim)
{
	static char text[1024];
	AUTO_SNAPSHOT *before = host_snapshot(host, 0), *after = NULL, *window = NULL;
	AUTO_BUFFER struct buffer out = {};
	struct blocker ranked[MAX_BLOCKERS];
	const struct snapshot_row *row;
	int count;

	block_for(victim, SECOND);
	pass(SECOND);
	after = host_snapshot(host, 0);
	window = view_window(before, after, 0);
	row = row_at(window, tree_path(host->tree, victim));
	assert_int_equal(row->self[COLUMN_BLOCKED_MEMORY_NS], SECOND);
	count = waits_rank_blockers(row->waits, ranked);
	for (const struct blocker *blocker = ranked; blocker < ranked + count; blocker++) {
		assert_int_equal(blocker_is_inferred(blocker), blocker->path != NULL);
		buffer_printf(&out, "%s%s %s%s %d", blocker == ranked ? "" : ", ",
			      blocker->path ? reason_table[blocker->part].name : "memory",
			      blocker->path ? blocker->path->text : blocker_kind_name(blocker),
			      blocker->descendants ? "/*" : "",
			      (int)((blocker->blocked_ns + MILLISECOND / 2) / MILLISECOND));
	}
	snprintf(text, sizeof(text), "%s", buffer_text(&out));
	return text;
}

/* The same, while the victim keeps hitting the memory.max of `limited`. */
static const char *thrash(uint64_t victim, uint64_t limited)
{
	memcgs[limited].max_hits++;
	memcgs[victim].refaults += 50;
	return stall(victim);
}

static void squeeze_api(void)
{
	memcgs[HOG].size = 135;
	memcgs[API].size = 25;
}

/* Leaves room for `room` on the host, in a way that is long forgotten. */
static void fill_host(uint64_t room)
{
	memcgs[ROOT].size = HOST_MIB - memcgs[API].size - room;
	pass(SECOND);
	pass(HOUR);
}

#define UNKNOWN "memory unknown 1000"
#define BY_HOG "growth.max /pod/hog 1000"
#define BY_LIMIT "memory.max /pod 1000"

TEST(a_cgroup_that_thrashes_in_its_own_limit_has_that_to_blame)
{
	begin();
	memcgs[API].max = 64;
	memcgs[HOG].size = 96;
	memcgs[POD].max_hits++;
	assert_string_equal(thrash(API, API), "memory.max /pod/api 1000");
}

TEST(memory_high_is_blamed_for_a_hit_and_for_being_exceeded)
{
	begin();
	memcgs[API].high = 64;
	memcgs[API].high_hits++;
	assert_string_equal(stall(API), "memory.high /pod/api 1000");
	memcgs[API].size = 70;
	pass(HOUR);
	assert_string_equal(stall(API), "memory.high /pod/api 1000");
}

TEST(a_lowered_limit_is_to_blame_whoever_grew_before)
{
	begin();
	memcgs[HOG].size = 90;
	pass(SECOND);
	memcgs[POD].max = 100;
	memcgs[HOG].size = 80;
	memcgs[API].size = 20;
	assert_string_equal(stall(API), BY_LIMIT);
	for (int i = 0; i < 100; i++)
		assert_string_equal(thrash(API, POD), BY_LIMIT);
	memcgs[POD].max = 0;
	memcgs[API].size = 64;
	assert_string_equal(stall(API), BY_LIMIT);
}

TEST(a_sibling_that_grew_is_to_blame_for_as_long_as_the_victim_thrashes)
{
	begin();
	squeeze_api();
	for (int i = 0; i < 1000; i++) {
		memcgs[API].size = 25 - i % 2 * 10;
		assert_string_equal(thrash(API, POD), BY_HOG);
	}
}

TEST(the_grower_itself_has_hit_the_limit)
{
	begin();
	squeeze_api();
	assert_string_equal(thrash(HOG, POD), BY_LIMIT);
}

TEST(a_sibling_that_grew_below_memory_high_is_told_apart)
{
	begin();
	memcgs[POD].high = 160;
	memcgs[POD].max = 0;
	memcgs[POD].high_hits++;
	squeeze_api();
	assert_string_equal(stall(API), "growth.high /pod/hog 1000");
}

TEST(a_grower_that_has_gone_is_to_blame_for_the_pages_that_are_read_back)
{
	for (int is_removed = 0; is_removed < 2; is_removed++) {
		begin();
		squeeze_api();
		assert_string_equal(thrash(API, POD), BY_HOG);
		memcgs[HOG].size = 0;
		if (is_removed)
			remove_cgroup(HOG);
		memcgs[API].size = 40;
		assert_string_equal(thrash(API, POD), BY_HOG);
		memcgs[API].size = 64;
		assert_string_equal(stall(API), BY_HOG);
		pass(30 * SECOND);
		assert_string_equal(stall(API), UNKNOWN);
	}
}

TEST(a_grower_that_gave_its_memory_up_is_not_to_blame_for_the_next)
{
	begin();
	squeeze_api();
	assert_string_equal(thrash(API, POD), BY_HOG);
	memcgs[HOG].size = 0;
	memcgs[CRON].size = 135;
	assert_string_equal(thrash(API, POD), "growth.max /pod/cron 1000");
}

TEST(a_neighbour_that_reads_its_pages_back_has_not_grown)
{
	begin();
	memcgs[CRON].size = 64;
	pass(SECOND);
	pass(HOUR);
	memcgs[HOG].size = 100;
	memcgs[API].size = 50;
	memcgs[CRON].size = 10;
	assert_string_equal(thrash(API, POD), BY_HOG);
	memcgs[API].size = 10;
	memcgs[CRON].size = 50;
	assert_string_equal(thrash(API, POD), BY_HOG);
}

TEST(growth_that_is_swapped_out_still_counts)
{
	begin();
	memcgs[HOG].size = 96;
	memcgs[HOG].swap = 200;
	pass(SECOND);
	memcgs[HOG].size = 6;
	memcgs[HOG].swap = 290;
	memcgs[CRON].size = 90;
	assert_string_equal(thrash(API, POD), "growth.max /pod/hog 765, growth.max /pod/cron 235");
}

TEST(growers_share_by_their_growth_and_the_victims_own_goes_to_the_limit)
{
	begin();
	memcgs[HOG].size = 48;
	memcgs[CRON].size = 32;
	memcgs[API].size += 16;
	assert_string_equal(thrash(API, POD), "growth.max /pod/hog 500, growth.max /pod/cron 333, "
					      "memory.max /pod 167");
}

TEST(growth_answers_for_no_more_than_it_can_have_taken)
{
	begin();
	memcgs[POD].size = 126; /* such as the cache of a cgroup that was removed */
	memcgs[HOG].size = 10;
	memcgs[API].size = 24;
	assert_string_equal(thrash(API, POD), "memory.max /pod 750, growth.max /pod/hog 250");
}

TEST(growth_that_is_old_or_slight_or_elsewhere_is_not_blamed)
{
	begin();
	memcgs[HOG].size = 93;
	pass(SECOND);
	pass(HOUR);
	memcgs[CRON].size = 3;
	memcgs[JOB].size = 1000;
	assert_string_equal(thrash(API, POD), BY_LIMIT);
}

TEST(a_victim_that_is_hardly_blocked_does_not_keep_old_growth_in_mind)
{
	begin();
	squeeze_api();
	for (int i = 0; i < 600; i++) {
		memcgs[POD].max_hits++;
		block_for(API, MILLISECOND);
		pass(SECOND);
	}
	assert_string_equal(thrash(API, POD), BY_LIMIT);
}

TEST(what_was_there_before_the_first_reading_is_neither_growth_nor_a_hit)
{
	set_up();
	squeeze_api();
	memcgs[POD].max_hits = 1000;
	start_daemon();
	assert_string_equal(stall(API), UNKNOWN);
	assert_string_equal(thrash(API, POD), BY_LIMIT);
}

TEST(a_new_cgroup_has_grown_by_all_that_it_has)
{
	begin();
	add(FIRST_FREE, POD, "new");
	memcgs[FIRST_FREE].size = 96;
	assert_string_equal(thrash(API, POD), "growth.max /pod/new 1000");
}

static const char *stall_on_a_short_host(uint64_t victim)
{
	begin();
	fill_host(300);
	memcgs[JOB].size = 255;
	memcgs[HOG].size = 85;
	memcgs[API].size = 24;
	host_reclaimed += 40;
	return stall(victim);
}

TEST(on_a_host_that_is_short_the_blame_goes_down_to_who_grew)
{
	assert_string_equal(stall_on_a_short_host(API),
			    "memory /batch/job 750, memory /pod/hog 250");
	assert_string_equal(stall_on_a_short_host(JOB),
			    "memory /batch/job 850, memory /pod/hog 150");
}

TEST(a_host_that_is_short_without_growth_has_no_culprit)
{
	begin();
	fill_host(0);
	memcgs[ROOT].size += 40;
	memcgs[API].size -= 40;
	host_reclaimed += 40;
	assert_string_equal(stall(API), UNKNOWN);
	assert_string_equal(stall(ROOT), UNKNOWN);
	pass(HOUR);
	memcgs[API].size += 40;
	memcgs[API].refaults += 40;
	host_reclaimed += 40;
	assert_string_equal(stall(API), UNKNOWN);
}

TEST(pages_that_were_reclaimed_without_a_shortage_have_no_culprit)
{
	begin();
	memcgs[HOG].size = 90;
	memcgs[API].size = 10;
	assert_string_equal(stall(API), UNKNOWN);
	host_reclaimed += 2;
	assert_string_equal(stall(API), UNKNOWN);
}

TEST(a_cgroup_without_the_controller_goes_by_its_ancestor_or_has_no_culprit)
{
	begin();
	add(FIRST_FREE, API, "worker");
	memcgs[FIRST_FREE].lacks_controller = true;
	squeeze_api();
	assert_string_equal(thrash(FIRST_FREE, POD), BY_HOG);
	for (uint64_t id = ROOT; id < FIRST_FREE; id++)
		memcgs[id].lacks_controller = true;
	assert_string_equal(thrash(FIRST_FREE, POD), UNKNOWN);
}

static void add_small_growers(uint64_t parent, uint64_t count)
{
	for (uint64_t id = FIRST_FREE; id < FIRST_FREE + count; id++) {
		AUTO_FREE char *name = xprintf("c%d", (int)id);

		add(id, parent, name);
		memcgs[id].size = 1;
	}
}

TEST(many_small_growers_fold_into_their_ancestor)
{
	begin();
	fill_host(1200);
	add_small_growers(BATCH, 800);
	memcgs[JOB].size = 400;
	host_reclaimed += 40;
	assert_string_equal(stall(API), "memory /batch/* 667, memory /batch/job 333");

	begin();
	add_small_growers(POD, 96);
	for (int i = 0; i < 400; i++)
		assert_string_equal(thrash(API, POD), "growth.max /pod/* 1000");
}

TEST(the_parts_add_up_in_the_tree_and_in_each_step_whatever_happens)
{
	uint64_t next = FIRST_FREE;

	begin();
	for (int round = 0; round < 300; round++) {
		AUTO_SNAPSHOT *snapshot = NULL;
		AUTO(step_unref) struct step *step = NULL;
		uint64_t parent = ROOT + random_below(next - ROOT), blocked_ns = 0, blamed_ns = 0;
		AUTO_FREE char *name = xprintf("c%d", round);

		if (memcgs[parent].exists)
			add(next++, parent, name);
		if (!random_below(4) && memcgs[next - 1].exists)
			remove_cgroup(next - 1);
		for (int i = 0; i < 20; i++) {
			struct memcg *memcg = &memcgs[ROOT + random_below(next - ROOT)];
			uint64_t ns = 1 + random_below(UINT64_C(1) << random_below(32));

			memcg->size = random_below(UINT64_C(1) << random_below(10));
			memcg->max_hits += !random_below(100);
			if (!random_below(200))
				memcg->high = random_below(2) * random_below(1000);
			block_for(ROOT + random_below(next - ROOT), ns);
			blocked_ns += ns;
		}
		host_reclaimed += random_below(2) * 100;
		pass(random_below(20) ? SECOND : 10 * MINUTE);
		snapshot = host_snapshot(host, 0);
		step = tree_take_step(host->tree, &host->header);
		FOR_EACH(row, step->rows) {
			const struct tally *tallies[] = { row->self, row->departed };

			for (size_t i = 0; i < LENGTH(tallies); i++)
				for (size_t j = 0; tallies[i] && j < tallies[i]->culprits.count;
				     j++)
					blamed_ns += tallies[i]->culprits.items[j].amount;
		}
		assert_int_equal(blamed_ns + step->header.unattributed[COLUMN_BLOCKED_MEMORY_NS],
				 blocked_ns);
	}
}
