/* Small files that ask for much memory or time. Work is judged by the bytes that were unpacked. */
#include "history/counts_codec.h"
#include "history/export_file.h"
#include "history/format_3_stacks.h"
#include "plain_past.h"

/* Of format 3. */
#define LAYOUT_MARK "\0\2"
#define MOST_SHARED 255

static const struct span first_second = { DAWN, DAWN + SECOND };

static struct block *packed_as(enum block_kind kind, const struct buffer *content)
{
	return block_pack(&(struct block_info){ kind, 0, 1, first_second, first_second }, content);
}

static void assert_refused(enum block_kind kind, const struct buffer *content)
{
	AUTO(block_list_release) block_list blocks = {};
	AUTO_PAST *past = NULL;

	PUSH(blocks, packed_as(kind, content));
	past = past_new(&blocks, NULL, NULL);
	assert_holds(past, first_second, SECOND);
	profile_free(profile_of(past, first_second, NULL));
	assert_contains(buffer_text(&past->notes), "damaged");
}

static struct buffer zeros(size_t size)
{
	return (struct buffer){ xcalloc(size, 1), size, size };
}

TEST(a_block_over_the_limit_is_not_unpacked)
{
	AUTO_BUFFER struct buffer content = zeros(MAX_BLOCK_SIZE);

	assert_refused(BLOCK_COUNTS, &content);
}

TEST(a_chain_of_cgroups_whose_paths_would_take_gigabytes_is_refused)
{
	AUTO(step_unref) struct step *step = plain_step(first_second, 0);
	AUTO(counts_encoder_release) struct counts_encoder encoder;
	AUTO(block_list_release) block_list blocks = {};
	uint32_t id = ROOT_CGROUP;
	AUTO_PAST *past = NULL;
	char name[200];

	memset(name, 'n', sizeof(name));
	for (int depth = 0; depth < 5000; depth++)
		id = cgroup_table_child(&step->cgroups, id, name, sizeof(name));
	step_row(step, id);
	counts_encoder_init(&encoder);
	counts_encoder_add(&encoder, step);
	PUSH(blocks, counts_encoder_pack(&encoder, 1, 0));
	past = past_new(&blocks, NULL, NULL);
	assert_holds(past, first_second, SECOND);
	assert_contains(buffer_text(&past->notes), "damaged");
}

TEST(counts_of_items_that_are_not_there_are_refused)
{
	for (size_t before = 0; before < 17; before++) {
		AUTO_BUFFER struct buffer content = {};

		for (size_t i = 0; i < before; i++)
			varint_put(&content, 0);
		varint_put(&content, UINT64_C(1) << 40);
		assert_refused(BLOCK_STACKS, &content);
		if (before < 6)
			assert_refused(BLOCK_COUNTS, &content);
	}
	for (size_t before = 1; before < 6; before++) {
		AUTO_BUFFER struct buffer content = {};

		buffer_add(&content, LAYOUT_MARK, 2);
		for (size_t i = 0; i < before; i++)
			varint_put(&content, 0);
		varint_put(&content, UINT64_C(1) << 40);
		assert_null(format_3_stacks_decode(
			(struct reader){ content.data, content.data + content.size }, NULL));
	}
}

/* Stacks that no sample has, each of which shares `shared` frames with the one before. */
static bool repeated_stacks_are_decoded(size_t count, size_t shared)
{
	static const char tables[] = LAYOUT_MARK "\0" /* omitted */ "\1\0" /* texts */
						 "\1\0" /* frames */ "\0" /* tasks */;
	AUTO(samples_unref) struct samples *samples = NULL;
	AUTO_BUFFER struct buffer bytes = {};

	buffer_add(&bytes, tables, sizeof(tables) - 1);
	varint_put(&bytes, count);
	buffer_add(&bytes, "\0\1\1\0", 4);
	varint_put(&bytes, MOST_SHARED);
	for (int i = 0; i < MOST_SHARED; i++)
		varint_put(&bytes, 1);
	while (--count) {
		varint_put(&bytes, shared);
		varint_put(&bytes, 0);
	}
	buffer_add(&bytes, "\0\0", 2);
	samples = format_3_stacks_decode((struct reader){ bytes.data, bytes.data + bytes.size },
					 &(struct sample_filter){});
	return samples;
}

TEST(stacks_cannot_share_frames_that_are_not_there_or_too_many)
{
	assert_true(repeated_stacks_are_decoded(1000, MOST_SHARED));
	assert_false(repeated_stacks_are_decoded(2, MOST_SHARED + 1));
	assert_false(repeated_stacks_are_decoded(100000, MOST_SHARED));
}

TEST(many_blocks_that_unpack_to_much_are_not_all_unpacked)
{
	AUTO_BUFFER struct buffer content = zeros(MAX_BLOCK_SIZE / 8);
	AUTO(block_unref) struct block *bomb = packed_as(BLOCK_COUNTS, &content);
	AUTO(block_reader_release) struct block_reader reader = {};
	struct reader ignored;
	struct error error;
	int loaded = 0;

	for (int i = 0; i < 200; i++)
		loaded += block_reader_load(&reader, bomb, &ignored, NULL, &error) == 0;
	assert_in_range(loaded, 1, 20);
	assert_contains(error.text, "unpacks to far more");
}

TEST(blocks_that_only_an_index_has_do_not_allow_more_to_be_unpacked)
{
	AUTO(block_file_unref) struct block_file *file = block_file_new("/dev/null", true);
	AUTO(block_unref)
	struct block *claimed = block_in_file(&(struct block_info){}, file, 0, MAX_BLOCK_SIZE / 8);
	AUTO(block_reader_release) struct block_reader reader = {};
	struct reader ignored;
	struct error error;

	assert_int_equal(block_reader_load(&reader, claimed, &ignored, NULL, &error), -EBADMSG);
	assert_int_equal(reader.packed_size, 0);
}

TEST(an_export_of_too_many_blocks_is_refused)
{
	const struct block empty = { .info = { .span = first_second, .reach = first_second } };
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_FREE char *path = xprintf("%s/export", scratch.path);
	AUTO_BUFFER struct buffer bytes = {};
	struct error error;
	struct past *past;

	export_file_put_start(&bytes);
	for (int i = 0; i <= MAX_BLOCKS; i++)
		export_file_put_block(&bytes, &empty, "");
	export_file_put_end(&bytes, &(struct damage){});
	file_save(path, bytes.data, bytes.size);
	assert_int_equal(past_open(path, &past, &error), -E2BIG);
}

TEST(blocks_of_one_run_that_overlap_count_once)
{
	AUTO(block_list_release) block_list blocks = {};
	AUTO_PAST *past = NULL;
	uint64_t size;

	for (uint64_t i = 0; i < 500; i++)
		PUSH(blocks,
		     plain_block(1, (struct span){ DAWN + i % 50 * SECOND, DAWN + MINUTE }, 0));
	size = blocks.items[0]->size;
	past = past_new(&blocks, NULL, NULL);
	assert_holds(past, (struct span){ DAWN, DAWN + MINUTE }, 0);
	assert_int_equal(past->reader.packed_size, size);
}

TEST(runs_that_overlap_do_not_each_get_a_replay)
{
	const struct span second = { DAWN + SECOND, DAWN + 2 * SECOND };
	AUTO(block_list_release) block_list blocks = {};
	AUTO_SNAPSHOT *snapshot = NULL;
	AUTO_PAST *past = NULL;
	uint64_t size = 0;

	for (uint64_t run = 1; run <= 500; run++) {
		size += (*PUSH(blocks, plain_block(run, first_second, 0)))->size;
		PUSH(blocks, plain_block(run, second, 0));
	}
	past = past_new(&blocks, NULL, NULL);
	snapshot = snapshot_of(past, second);
	assert_int_equal(snapshot->header.gaps->doubled_ns, 499 * SECOND);
	assert_in_range(past->reader.packed_size, size, size * 3 / 2);
}
