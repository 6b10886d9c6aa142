/* Damaged histories. Blocks get new checksums, or nothing would reach the decoders. Whatever is
 * accepted goes through every reader and writer, and the sanitizers do most of the judging. */
#include <sqlite3.h>

#include "analysis/timeline.h"
#include "client/timeline_json.h"
#include "fuzz.h"
#include "history/counts_codec.h"
#include "history/thinning_job.h"
#include "output/counts/blame.h"
#include "output/counts/table.h"
#include "output/counts/timeline_table.h"
#include "output/profile/profile_notes.h"
#include "output/profile_formats.h"
#include "query/answer.h"
#include "random_past_checks.h"

#define LENGTH_NS (70 * SECOND)

static struct error error;

static bool has_late_names(const struct random_past *truth)
{
	FOR_EACH(sample, truth->samples)
		if (sample->path >= 0 && !sample->function)
			return true;
	return false;
}

/* It has blocks of every kind. */
static struct past *record(const struct scratch *scratch)
{
	AUTO(random_past_release) struct random_past truth = { history_in(scratch, DAY), DAWN };

	fuzz_seed();
	while (truth.now_ns < DAWN + LENGTH_NS || !has_late_names(&truth)) {
		random_past_begin_run(&truth);
		for (int i = 0; i < 4; i++)
			random_past_step(&truth, i % 2 ? 16 * SECOND : SECOND);
		random_past_settle(&truth);
	}
	history_free(truth.history);
	return past_at(scratch->path);
}

static void write_snapshot(struct snapshot *snapshot)
{
	AUTO_SNAPSHOT *totals = view_total_waits(snapshot);
	AUTO_BUFFER struct buffer out = {};

	free(written(random_below(2) ? json_write : csv_write, snapshot));
	table_write(totals, &(struct table_options){ .width = 80 }, &out);
	table_add_notes(&out, &snapshot->header);
	if (totals->n_rows)
		blame_write(totals, (int)random_below(totals->n_rows), BLAME_CULPRITS, &out);
}

static struct buffer written_timeline(timeline_writer *writer, const struct timeline *timeline)
{
	struct cursor cursor = {};
	struct buffer out = {};

	while (writer(timeline, &cursor, &out))
		;
	return out;
}

static void write_timeline(const struct timeline *timeline)
{
	AUTO_BUFFER struct buffer out = written_timeline(
		random_below(2) ? json_write_timeline : csv_write_timeline, timeline);

	for (enum figure_set set = 0; set < FIGURE_SETS; set++)
		timeline_table_write(timeline, set, 80, false, &out);
}

static void write_report(struct past *past, struct span span)
{
	struct answer answer = {
		&(struct query){ route_at("/page/report"), { span.from_ns, span.to_ns } }, past
	};

	answer_make(&answer, &error);
	answer.past = NULL;
	answer_release(&answer);
}

static void write_profile(struct profile *profile)
{
	static const char *const formats[] = { "folded", "text", "html", "pprof" };
	AUTO_BUFFER struct buffer out = {};

	profile_add_notes(profile);
	profile_write(profile_format_find(PICK(formats)), profile, &out);
}

/* As each tier, since the later ones read stacks in another way. */
static void thin_first(struct past *past)
{
	block_list first = { past->blocks.count ? &past->blocks.items[0].block : NULL, 1 };
	const struct block_info *info = first.items ? &first.items[0]->info : NULL;
	struct thinning thinning = { &first, 1, &(struct thinning_options){ 64 << random_below(8) },
				     1 + (int)random_below(LAST_TIER), MINUTE };
	AUTO(block_unref) struct block *sum = NULL;

	if (info && info->kind == BLOCK_STACKS)
		stacks_add_up(&thinning, &sum, &error);
	block_reader_release(&thinning.reader);
}

/* Returns whether nothing was refused. */
static bool read_in_every_way(struct past *past)
{
	uint64_t from_ns = DAWN + random_below(LENGTH_NS);
	struct span span = random_below(2)
				   ? (struct span){}
				   : (struct span){ from_ns, from_ns + 1 + random_below(MINUTE) };
	AUTO(selector_free)
	struct selector *selector = random_below(2) ? NULL : selector_in(past, span, "a");
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, span);
	AUTO(profile_free) struct profile *profile = profile_of(past, span, selector);
	AUTO_BUFFER struct buffer export = export_of(past, span, selector);
	AUTO(timeline_free) struct timeline *timeline = NULL;

	write_snapshot(snapshot);
	write_profile(profile);
	if (timeline_make(past, &(struct window){ span.from_ns, span.to_ns }, selector,
			  random_below(3) * SECOND, &timeline, &error) == 0)
		write_timeline(timeline);
	if (!random_below(4))
		write_report(past, span);
	thin_first(past);
	return !past->n_failed;
}

/* The damage is in the block or in a piece of its dictionary. */
static struct block *with_damaged_content(struct past *past, const struct block *block)
{
	struct block_info info = block->info;
	AUTO_FREE char *bytes = NULL;
	struct reader content;
	struct block *copy;
	size_t size;

	assert_int_equal(block_reader_load(&past->reader, block, &content, NULL, &error), 0);
	size = content.end - content.next;
	if (block->dictionary && random_below(2)) {
		copy = block_pack(&info, &(struct buffer){ (char *)content.next, size });
		copy->dictionary = with_damaged_content(past, block->dictionary);
		return copy;
	}
	bytes = random_below(2) ? damaged(content.next, &size) : xmemdup(content.next, size);
	/* One flipped bit mostly leaves the lengths as they are, and reaches what is behind them.
	 */
	((unsigned char *)bytes)[random_below(size)] ^= 1U << random_below(7);
	if (!random_below(8)) {
		uint64_t fields[BLOCK_INFO_FIELDS];

		block_info_to_fields(&info, fields);
		PICK(fields) = random_word();
		if (!block_info_from_fields(&info, fields))
			info = block->info;
	}
	copy = block_pack(&info, &(struct buffer){ bytes, size });
	copy->dictionary = block->dictionary ? block_ref(block->dictionary) : NULL;
	return copy;
}

static void fuzz_blocks(enum block_kind kind, int rounds)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_PAST *sound = record(&scratch);
	int accepted = 0;

	for (int round = 0; round < rounds; round++) {
		AUTO(block_list_release) block_list blocks = {};
		AUTO_PAST *past = NULL;

		while (blocks.count < 1U + round % 2) {
			const struct block *block =
				sound->blocks.items[random_below(sound->blocks.count)].block;

			if (block->info.kind == kind)
				PUSH(blocks, with_damaged_content(sound, block));
		}
		past = past_new(&blocks, NULL, NULL);
		accepted += read_in_every_way(past);
	}
	assert_in_range(accepted, rounds / 20, rounds - 1);
}

TEST(blocks_of_counts)
{
	fuzz_blocks(BLOCK_COUNTS, 400);
}

TEST(waits_with_a_key_that_means_nothing)
{
	static const uint32_t keys[] = { CULPRIT_CGROUP, FIRST_BUCKET_KEY + WAIT_BUCKETS };

	for (size_t i = 0; i < LENGTH(keys); i++) {
		const struct span span = { DAWN, DAWN + SECOND };
		AUTO(step_unref) struct step *step = plain_step(span, 0);
		AUTO(counts_encoder_release) struct counts_encoder encoder;
		AUTO(block_list_release) block_list blocks = {};
		AUTO_PAST *past = NULL;

		step_add_wait(step, step_tally(step, ROOT_CGROUP, false), keys[i], 1);
		counts_encoder_init(&encoder);
		counts_encoder_add(&encoder, step);
		PUSH(blocks, counts_encoder_pack(&encoder, 1, 0));
		past = past_new(&blocks, NULL, NULL);
		assert_holds(past, span, SECOND);
	}
}

TEST(blocks_of_stacks)
{
	fuzz_blocks(BLOCK_STACKS, 200);
}

TEST(blocks_of_names)
{
	fuzz_blocks(BLOCK_NAMES, 60);
}

/* Returns whether it could be opened. */
static bool try_file(const char *path)
{
	AUTO_PAST *past = NULL;

	*error.text = '\0';
	if (past_open(path, &past, &error) < 0) {
		assert_contains(error.text, path);
		return false;
	}
	read_in_every_way(past);
	return true;
}

TEST(exports)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_PAST *sound = record(&scratch);
	AUTO_BUFFER struct buffer export =
		export_of(sound, (struct span){ DAWN, DAWN + 18 * SECOND }, NULL);
	AUTO_FREE char *path = xprintf("%s/export", scratch.path);
	AUTO_PAST *framed = NULL;
	int opened = 0;

	file_save(path, export.data, export.size);
	framed = past_at(path);
	for (int round = 0; round < 80; round++) {
		const size_t frame_size = (BLOCK_INFO_FIELDS + 1) * sizeof(uint64_t);
		size_t size = export.size;
		AUTO_FREE char *bytes = damaged(export.data, &size);
		size_t place =
			framed->blocks.items[random_below(framed->blocks.count)].block->place;

		if (place < size)
			mutate(bytes + place - frame_size, frame_size);
		file_save(path, bytes, size);
		opened += try_file(path);
	}
	assert_in_range(opened, 10, 79);
}

static char *first_file(const struct scratch *scratch)
{
	AUTO(globfree) glob_t found = scratch_find(scratch, "*-1s.db");

	assert_true(found.gl_pathc > 0);
	return xstrdup(found.gl_pathv[0]);
}

/* Most of a file is empty, and SQLite fills each page from both ends. */
TEST(sqlite_files)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_PAST *sound = record(&scratch);
	AUTO_FREE char *path = first_file(&scratch);
	AUTO_BUFFER struct buffer file = scratch_load(path);
	int opened = 0;

	for (int round = 0; round < 80; round++) {
		AUTO_FREE char *bytes = xmemdup(file.data, file.size);
		char *page = bytes + 4096 * random_below(file.size / 4096);

		mutate(random_below(2) ? page : page + 4096 - 256, random_below(2) ? 16 : 256);
		file_save(path, bytes, random_below(8) ? file.size : random_below(file.size));
		opened += try_file(path);
	}
	assert_in_range(opened, 10, 79);
}

TEST(sqlite_files_with_another_schema_or_a_senseless_index)
{
	static const char *const changes[] = {
		"CREATE TABLE more(a)",
		"CREATE TRIGGER t AFTER INSERT ON blocks BEGIN SELECT 1; END",
		"ALTER TABLE blocks ADD COLUMN big AS (zeroblob(1000000000))",
		("DROP TABLE blocks; CREATE VIEW blocks AS WITH RECURSIVE n(i) AS "
		 "(SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT * FROM n WHERE i < 0"),
		"DROP TABLE contents",
		"PRAGMA application_id=7",
		"UPDATE blocks SET size = 1 << 40",
		"UPDATE blocks SET tier = 4",
		"UPDATE blocks SET from_ns = -1",
	};
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_PAST *sound = record(&scratch);
	AUTO_FREE char *path = first_file(&scratch);
	AUTO_BUFFER struct buffer file = scratch_load(path);

	for (size_t i = 0; i < LENGTH(changes); i++) {
		sqlite3 *db;

		file_save(path, file.data, file.size);
		assert_int_equal(sqlite3_open(path, &db), 0);
		assert_int_equal(sqlite3_exec(db, changes[i], NULL, NULL, NULL), 0);
		sqlite3_close(db);
		assert_false(try_file(path));
		assert_contains(error.text, "damaged");
	}
}

TEST(timelines)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_PAST *sound = record(&scratch);
	AUTO(timeline_free) struct timeline *timeline = NULL;
	AUTO_BUFFER struct buffer text = {};
	int accepted = 0;

	assert_int_equal(timeline_make(sound, &(struct window){ DAWN - MINUTE }, NULL, MINUTE,
				       &timeline, &error),
			 0);
	text = written_timeline(json_write_timeline, timeline);
	for (int round = 0; round < 400; round++) {
		size_t size = text.size;
		AUTO_FREE char *bytes =
			round % 2 ? damaged(text.data, &size) : xmemdup(text.data, size);
		AUTO(timeline_free) struct timeline *copy = NULL;

		/* Other digits leave the syntax sound, and reach the checks behind it. */
		for (int i = 0; round % 2 == 0 && i < 40; i++) {
			char *c = bytes + random_below(size);

			if (*c >= '1' && *c <= '9')
				*c = (char)('1' + random_below(9));
		}
		if (json_read_timeline(bytes, size, &copy, &error) == 0) {
			write_timeline(copy);
			accepted++;
		}
	}
	assert_in_range(accepted, 20, 399);
}
