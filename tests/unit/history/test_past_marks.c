/* Marks in memory, in the directory and in exports. */
#include "counts/mark_words.h"
#include "fuzz.h"
#include "history/export.h"
#include "history/past_marks.h"
#include "history/scope.h"
#include "made_marks.h"
#include "plain_store.h"

/* It must never be made anew: a failure means that the format has changed. */
#define STORED "tests/data/history-v5/export-of-marks"
#define AUTO_FOUND AUTO(window_marks_release) struct window_marks

static const struct span minute = { DAWN, DAWN + MINUTE };

static struct window_marks marks_of(struct past *past, struct span span, const char *cgroup)
{
	AUTO(selector_free) struct selector *selector = cgroup ? selector_of_path(cgroup) : NULL;

	return past_marks(past, span, selector);
}

static void assert_says(struct past *past, struct span span, const char *cgroup,
			const char *expected)
{
	AUTO_FOUND found = marks_of(past, span, cgroup);
	AUTO_BUFFER struct buffer text = {};

	FOR_EACH(mark, found.all) {
		buffer_put_seconds(&text, mark->first_ns - DAWN);
		buffer_putc(&text, ' ');
		mark_add_sentence(&text, mark);
		buffer_putc(&text, '\n');
	}
	assert_string_equal(buffer_text(&text), expected);
	assert_int_equal(past->n_failed, 0);
}

static struct history *begun(const struct scratch *scratch)
{
	struct history *history = history_in(scratch, 30 * DAY);

	history_begin_run(history, &(struct run){ .id = 1, .started_ns = DAWN });
	return history;
}

static void record(struct history *history, uint64_t from, uint64_t to, mark_list *marks)
{
	history_add_marks(history, ALL_MARK_KINDS, marks);
	plain_record(history, (struct span){ DAWN + from * SECOND, DAWN + to * SECOND }, SECOND, 0);
}

#define KILL "1.000000001 api: python3 (4242) was killed at the memory.max of /shop, 64.0MiB\n"
#define LIMIT "2.000000000 shop: cpu.max changed from unlimited to 0.5 CPUs\n"
#define OWN KILL LIMIT "11.000000000 api: worker ended by SIGABRT, 3 times\n"
#define OTHERS                                                                           \
	"20.000000000 docker:secret: secret (9) started from a new version of /secret\n" \
	"21.000000000 shop: secret (7) ended by SIGABRT\n"                               \
	"22.000000000 secret: memory.max changed from 1.00KiB to unlimited\n"
#define FOLDED "23.000000000 / or below: restarted, 500 times\n"

/* The storm lies in two blocks, and the rest comes ten seconds late. */
static struct history *eventful(const struct scratch *scratch)
{
	struct history *history = begun(scratch);
	AUTO_MARKS marks = {};

	record(history, 0, 11, &marks);
	add_mark(&marks, DAWN + SECOND + 1, "/shop/api", "/shop",
		 (struct mark){ MARK_OOM_KILL, .pid = 4242, .process = "python3",
				.limit = "memory.max", .after = "67108864" });
	add_mark(&marks, DAWN + 2 * SECOND, "/shop", NULL,
		 (struct mark){ MARK_LIMIT_CHANGE, .process = "secret", .limit = "cpu.max",
				.before = "max 100000", .after = "50000 100000" });
	add_crash(&marks, DAWN + 11 * SECOND, "/shop/api", "worker");
	add_crash(&marks, DAWN + 14 * SECOND, "/shop/api", "worker");
	record(history, 11, 30, &marks);
	add_crash(&marks, DAWN + 17 * SECOND, "/shop/api", "worker");
	add_mark(&marks, DAWN + 20 * SECOND,
		 "/docker/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef", NULL,
		 (struct mark){ MARK_NEW_PROGRAM, .pid = 9, .process = "secret",
				.file = "/secret" });
	path_amend(marks.items[1].cgroup,
		   (const char *[LABEL_COUNT]){ [LABEL_CONTAINER] = "secret" });
	add_crash(&marks, DAWN + 21 * SECOND, "/shop", "secret");
	add_mark(&marks, DAWN + 22 * SECOND, "/shop/secret", NULL,
		 (struct mark){ MARK_LIMIT_CHANGE, .limit = "memory.max", .before = "1024",
				.after = "max" });
	add_mark(&marks, DAWN + 23 * SECOND, "/", NULL,
		 (struct mark){ MARK_RESTART, .count = 500, .descendants = true, .mixed = true });
	record(history, 30, 31, &marks);
	return history;
}

static void assert_eventful(struct past *past)
{
	AUTO_FOUND found = marks_of(past, minute, "/shop/api");

	assert_says(past, minute, NULL, OWN OTHERS FOLDED);
	assert_says(past, minute, "/shop/api", OWN);
	assert_says(past, (struct span){ DAWN, DAWN + 2 * SECOND }, NULL, KILL);
	assert_says(past, (struct span){ DAWN + 2 * SECOND, DAWN + 3 * SECOND }, NULL, LIMIT);
	assert_int_equal(found.above, 500);
	assert_int_equal(found.unrecorded.count + found.unnoticed, 0);
}

TEST(a_reader_has_a_mark_before_its_block_is_written)
{
	AUTO_HISTORY *history = eventful(NULL);
	AUTO_PAST *past = history_past(history, &(struct present){});

	assert_eventful(past);
}

TEST(a_clean_stop_keeps_the_last_marks)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_PAST *past = NULL;

	history_free(eventful(&scratch));
	past = past_at(scratch.path);
	assert_eventful(past);
}

static struct past *exported(struct past *past, struct span span, const struct scratch *scratch)
{
	AUTO(export_free)
	struct export *export = export_new(past, &(struct window){ span.from_ns, span.to_ns });
	AUTO_FREE char *path = xprintf("%s/export", scratch->path);
	AUTO_BUFFER struct buffer bytes = {};

	while (export_next(export, &bytes))
		;
	file_save(path, bytes.data, bytes.size);
	return past_at(path);
}

TEST(an_export_has_the_marks_of_its_window)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_HISTORY *history = eventful(NULL);
	AUTO_PAST *past = history_past(history, &(struct present){});
	AUTO_PAST *copy = exported(past, minute, &scratch);

	assert_eventful(copy);
	past_free(TAKE(copy));
	copy = exported(past, (struct span){ DAWN + 2 * SECOND, DAWN + 3 * SECOND }, &scratch);
	assert_says(copy, minute, NULL, LIMIT);
}

TEST(a_mark_just_beyond_the_last_step_belongs_to_it)
{
	const struct span second = { DAWN, DAWN + SECOND };
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_HISTORY *history = begun(NULL);
	AUTO_PAST *past = NULL, *copy = NULL;
	AUTO_MARKS marks = {};

	add_crash(&marks, second.to_ns + MILLISECOND, "/api", "last");
	record(history, 0, 1, &marks);
	past = history_past(history, &(struct present){});
	copy = exported(past, second, &scratch);
	assert_says(copy, second, NULL, "1.001000000 api: last (7) ended by SIGABRT\n");
}

TEST(the_stored_file_has_them_too)
{
	AUTO_PAST *past = past_at(STORED);

	assert_eventful(past);
}

TEST(an_export_of_one_cgroup_has_no_name_of_another)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_HISTORY *history = eventful(NULL);
	AUTO(selector_free) struct selector *api = selector_of_path("/shop/api");
	AUTO_PAST *past = history_past(history, &(struct present){}), *copy = NULL;
	struct walk walk = { NULL, BLOCK_MARKS, minute };

	past->scope = scope_new(api);
	walk.past = copy = exported(past, minute, &scratch);
	assert_says(copy, minute, NULL, OWN FOLDED);
	while (walk_next(&walk))
		assert_null(memmem(walk.content.next, walk.content.end - walk.content.next,
				   "secret", 6));
}

TEST(a_culprit_in_a_file_has_its_marks_but_not_the_limits_of_its_ancestors)
{
	AUTO_HISTORY *history = eventful(NULL);
	AUTO(selector_free) struct selector *db = selector_of_path("/db");
	AUTO_PAST *past = history_past(history, &(struct present){});

	past->scope = scope_new(db);
	scope_add(past->scope, "/shop/api", HOLD_TASKS);
	assert_says(past, minute, "/shop",
		    "1.000000001 api: python3 (4242) was killed at a memory.max\n"
		    "11.000000000 api: worker ended by SIGABRT, 3 times\n");
}

TEST(a_time_with_counts_and_no_record_of_marks_is_told_apart_from_a_quiet_one)
{
	AUTO_HISTORY *history = begun(NULL);
	AUTO_PAST *past = NULL;
	AUTO_FOUND found = {}, later = {};

	plain_record(history, (struct span){ DAWN, DAWN + 10 * SECOND }, SECOND, 0);
	history_add_marks(history, ALL_MARK_KINDS & ~(1U << MARK_OOM_KILL), &(mark_list){});
	plain_record(history, (struct span){ DAWN + 10 * SECOND, DAWN + 20 * SECOND }, SECOND, 0);
	record(history, 20, 30, &(mark_list){});
	past = history_past(history, &(struct present){});
	found = marks_of(past, minute, NULL);
	assert_int_equal(found.unrecorded.count, 1);
	assert_span_equal(*found.unrecorded.items, ((struct span){ DAWN, DAWN + 10 * SECOND }));
	assert_int_equal(found.unnoticed, 1U << MARK_OOM_KILL);
	later = marks_of(past, (struct span){ DAWN + 20 * SECOND, DAWN + MINUTE }, NULL);
	assert_int_equal(later.unrecorded.count + later.unnoticed, 0);
}

/* Writes one block of them, and one of counts, and lets the store do its work. */
static void store_marks(struct plain_store *plain, mark_list marks, uint64_t length_ns)
{
	const struct span span = { plain->now_ns, plain->now_ns + length_ns };
	AUTO(marks_content_release) struct marks_content content = { ALL_MARK_KINDS, marks };
	AUTO(block_unref)
	struct block *block =
		marks_block_pack(&(struct block_info){ BLOCK_MARKS, 0, plain->run, span, span },
				 &content, marks_block_room(plain->options.size, 0));
	struct error error;

	assert_int_equal(store_write(plain->store, &(block_list){ &block, 1 }, &error), 0);
	plain_store_run(plain, length_ns, length_ns);
}

/* Only the last tier has the first hour afterwards. */
static struct past *aged(struct plain_store *plain)
{
	struct past *past;
	size_t blocks = 0;

	plain_store_run(plain, 16 * DAY, 4 * DAY);
	past = plain_store_past(plain);
	FOR_EACH(each, past->blocks) {
		if (each->block->info.kind != BLOCK_MARKS)
			continue;
		blocks++;
		assert_int_equal(each->block->info.tier, LAST_TIER);
		assert_in_range(each->block->size, 1,
				marks_block_room(plain->options.size, LAST_TIER));
	}
	assert_int_equal(blocks, 1);
	return past;
}

TEST(an_old_crash_loop_takes_one_block_an_hour_and_keeps_its_times)
{
	AUTO_STORE *plain = plain_store_new(1 << 30, 30 * DAY);
	AUTO_PAST *past = NULL;
	AUTO_FOUND found = {};

	for (uint64_t i = 0; i < 40; i++) {
		mark_list marks = {};

		add_crash(&marks, plain->now_ns + i, "/api", "worker");
		store_marks(plain, marks, 30 * SECOND);
	}
	past = aged(plain);
	found = marks_of(past, (struct span){ DAWN, DAWN + HOUR }, "/api");
	assert_int_equal(found.all.count, 40);
	for (uint64_t i = 0; i < 40; i++)
		assert_int_equal(found.all.items[i].first_ns, DAWN + i * 30 * SECOND + i);
	assert_int_equal(plain->losses[LOSS_MARK_FOLDED], 0);
}

TEST(a_hostile_tenant_fills_only_its_share_of_an_old_block)
{
	AUTO_STORE *plain = plain_store_new(64 << 20, 30 * DAY);
	AUTO_PAST *past = NULL;
	AUTO_FOUND found = {};

	random_seed(1);
	for (int i = 0; i < 20; i++) {
		mark_list marks = {};

		for (int j = 0; j < 600; j++) {
			AUTO_FREE char *cgroup = xprintf("/pods/bad/%lx", random_word());

			add_crash(&marks, plain->now_ns, cgroup, cgroup + 10);
		}
		if (i == 3)
			add_crash(&marks, plain->now_ns + 1, "/pods/good", "rare");
		store_marks(plain, marks, MINUTE);
	}
	past = aged(plain);
	assert_says(past, (struct span){ DAWN, DAWN + HOUR }, "/pods/good",
		    "180.000000001 good: rare (7) ended by SIGABRT\n");
	found = marks_of(past, (struct span){ DAWN, DAWN + HOUR }, "/pods/bad");
	assert_int_equal(count_marks(&found.all, "/"), 20 * 600);
	assert_in_range(plain->losses[LOSS_MARK_FOLDED], 1, 20 * 600);
}

TEST(long_random_names_leave_room_for_others_in_the_smallest_block)
{
	const size_t room = marks_block_room(SMALLEST_STORE, 0);
	AUTO(marks_content_release) struct marks_content content = { ALL_MARK_KINDS };
	AUTO(block_unref) struct block *block = NULL;

	random_seed(1);
	for (int i = 0; i < 100; i++) {
		AUTO_BUFFER struct buffer path = {};

		for (buffer_puts(&path, "/bad"); path.size < MAX_MARK_TEXT - 20;)
			buffer_printf(&path, "/%lx", random_word());
		add_mark(&content.marks, DAWN, buffer_text(&path), NULL,
			 (struct mark){ i % MARK_KINDS });
	}
	add_crash(&content.marks, DAWN, "/good", "rare");
	block = marks_block_pack(&(struct block_info){ BLOCK_MARKS, 0, 1, minute, minute },
				 &content, room);
	assert_in_range(block->size, 1, room);
	assert_string_equal(mark_at(&content.marks, "/good")->process, "rare");
}

/* Whatever is accepted can be folded, put into words, and stored again. */
static bool try_content(const struct block *block, const char *bytes, size_t size)
{
	AUTO(marks_content_release) struct marks_content content = {};
	AUTO_BUFFER struct buffer text = {}, plain = {};
	AUTO(block_unref) struct block *again = NULL;
	struct reader reader = { bytes, bytes + size };
	struct error error;

	if (marks_block_read(block, reader, &content, &error) < 0) {
		assert_int_equal(content.marks.count, 0);
		return false;
	}
	FOR_EACH(mark, content.marks)
		mark_add_sentence(&text, mark);
	assert_true(text_is_valid(buffer_text(&text), text.size));
	assert_null(strpbrk(text.data, "\n\033"));
	marks_shrink(&content.marks, 1);
	again = marks_block_pack(&block->info, &content, MAX_BLOCK_SIZE);
	assert_true(block_unpack(again, again->packed, &plain, &reader));
	assert_int_equal(marks_block_read(again, reader, &content, &error), 0);
	return true;
}

TEST(a_damaged_block_is_refused_or_harmless)
{
	AUTO_HISTORY *history = eventful(NULL);
	AUTO_PAST *past = history_past(history, &(struct present){});
	struct walk walk = { past, BLOCK_MARKS, minute };
	int accepted = 0, tried = 0;

	fuzz_seed();
	for (const struct past_block *block; (block = walk_next(&walk));) {
		for (int i = 0; i < 3000; i++, tried++) {
			size_t size = walk.content.end - walk.content.next;
			AUTO_FREE char *bytes = damaged(walk.content.next, &size);

			accepted += try_content(block->block, bytes, size);
		}
	}
	assert_in_range(accepted, 1, tried - 1);
}

TEST(a_kind_of_a_later_version_is_skipped)
{
	static const char bytes[] = "\2\4news\7restart\3\2"
				    "\0\0\2\0\1\0\0\1/\0\0\0\0\0\0\0\0"
				    "\1\0\2\0\1\0\0\1/\0\0\0\0\0\0\0\0";
	const struct block block = { .info = { BLOCK_MARKS, 0, 1, minute, minute } };
	AUTO(marks_content_release) struct marks_content content = {};
	struct error error;

	assert_int_equal(marks_block_read(&block,
					  (struct reader){ bytes, bytes + sizeof(bytes) - 1 },
					  &content, &error),
			 0);
	assert_int_equal(content.noticed, 1U << MARK_RESTART);
	assert_int_equal(content.marks.count, 1);
	assert_int_equal(content.marks.items->first_ns, DAWN + 2);
}
