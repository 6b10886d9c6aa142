#include <zlib.h>

#include "base/clock.h"
#include "made_samples.h"
#include "output/profile/profile_notes.h"
#include "output/profile_formats.h"
#include "unit.h"

static const struct frame start = { "main", "/bin/app", "ab12" },
			  walk = { "walk", "/bin/app", "ab12" },
			  unknown = { NULL, "/lib/libz.so.1", "cd34", 0x1a2b },
			  wrapper = { "read", "/lib/libc.so.6", "ef56" },
			  hostile = { "</script>;\n\033[2J", "/lib/\033.so", "" },
			  cut = { "[cut: depth]", "", "", .kind = FRAME_CUT },
			  worker = { "worker_thread", "[kernel]", "", .kind = FRAME_KERNEL },
			  schedule = { "__schedule", "[kernel]", "", .kind = FRAME_KERNEL };

#define ADD(profile, cgroup, samples, ...) \
	add(profile, cgroup, samples, (const struct frame *[]){ __VA_ARGS__, NULL })

/* A sample is worth a millisecond. */
static void add(struct profile *profile, const char *cgroup, uint64_t samples,
		const struct frame **frames)
{
	struct task_labels task = { cgroup, "app", profile->sums->all.count + 1, 1,
				    .origin = __builtin_ctz(profile->origins) };
	struct sample *sum = add_sample(profile->sums, &task, frames);

	sum->count = samples;
	sum->value = samples * 1000000;
}

static struct buffer render(const struct profile_format *format, struct profile *profile)
{
	struct buffer out = {};

	profile_write(format, profile, &out);
	buffer_text(&out);
	return out;
}

TEST(folded_lines_are_merged_and_sorted)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_BUFFER struct buffer out = {};

	ADD(profile, "/b", 2, &start, &unknown);
	ADD(profile, "/a", 1, &cut, &walk, &schedule);
	ADD(profile, "/b", 3, &start, &unknown);
	ADD(profile, "/c", 0, &start);
	ADD(profile, "/d", 4, NULL);
	out = render(&folded_format, profile);
	assert_string_equal(out.data, "/a;app;[cut: depth];walk;__schedule_[k] 1\n"
				      "/b;app;main;libz.so.1+0x1a2b 5\n"
				      "/d;app 4\n");
}

TEST(no_name_adds_a_folded_field_or_line)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_BUFFER struct buffer out = {};

	profile->origins = ORIGIN_BIT(ORIGIN_OFF_CPU);
	ADD(profile, "/a;b\r", 2, &hostile);
	out = render(&folded_format, profile);
	assert_string_equal(out.data, "/a\\x3bb\\x0d;app;</script>\\x3b\\x0a\\x1b[2J 2000\n");
}

TEST(hottest_counts_recursion_once)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_BUFFER struct buffer out = {};

	ADD(profile, "/a", 5, &start, &walk, &walk, &walk);
	ADD(profile, "/b", 3, &start, &walk, &unknown);
	ADD(profile, "/b", 2, NULL);
	profile->duration_ns = 245 * SECOND;
	out = render(&hottest_format, profile);
	assert_string_equal(out.data,
			    "10 samples in 4m05s\n"
			    "SELF% TOTAL%  FUNCTION                                     FILE\n"
			    " 50.0   80.0  walk                                         app\n"
			    " 30.0   30.0  libz.so.1+0x1a2b                             libz.so.1\n"
			    " 20.0   20.0  [no stack]\n"
			    "  0.0   80.0  main                                         app\n");
}

TEST(hottest_blames_the_caller_for_blocking)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_BUFFER struct buffer out = {};

	profile->origins = ORIGIN_BIT(ORIGIN_OFF_CPU);
	ADD(profile, "/a", 6, &start, &walk, &wrapper, &schedule);
	ADD(profile, "/a", 3, &cut, &wrapper, &schedule);
	ADD(profile, "/", 1, &worker, &schedule);
	out = render(&hottest_format, profile);
	assert_contains(out.data, " 60.0   60.0  walk ");
	assert_contains(out.data, " 30.0   30.0  read ");
	assert_contains(out.data, " 10.0   10.0  worker_thread_[k] ");
	assert_lacks(out.data, "__schedule");
}

TEST(hottest_blames_what_nameless_code_called)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_BUFFER struct buffer out = {};

	profile->origins = ORIGIN_BIT(ORIGIN_OFF_CPU);
	ADD(profile, "/a", 3, &start, &unknown, &wrapper, &schedule);
	ADD(profile, "/a", 1, &start, &unknown, &worker, &schedule);
	out = render(&hottest_format, profile);
	assert_contains(out.data, " 75.0   75.0  read ");
	assert_contains(out.data, " 25.0   25.0  worker_thread_[k] ");
}

TEST(advice_about_nameless_generated_code_fits_its_process)
{
	static const char *const cases[][3] = { { "postgres", "PostgreSQL", "perf-PID" },
						{ "dotnet", "DOTNET_", "PostgreSQL" },
						{ "qemu", "perf-PID", "DOTNET_" } };
	const struct frame generated = { NULL, JIT_OTHER, "", 0x1000, .process = 1 };

	for (size_t i = 0; i < LENGTH(cases); i++) {
		AUTO(profile_free) struct profile *profile = profile_new();

		add_sample(profile->sums, &(struct task_labels){ "/a", cases[i][0] },
			   (const struct frame *[]){ &start, &generated, NULL });
		profile_add_notes(profile);
		assert_contains(buffer_text(&profile->notes), cases[i][1]);
		assert_lacks(profile->notes.data, cases[i][2]);
	}
}

TEST(hottest_fits_a_terminal)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_BUFFER struct buffer out = {};
	AUTO_FREE char *file = xprintf("/lib/%0200d", 1);
	struct frame frames[40];

	for (size_t i = 0; i < LENGTH(frames); i++) {
		frames[i] = (struct frame){ NULL, file, "", i };
		ADD(profile, "/a", 1, &hostile, &frames[i]);
	}
	ADD(profile, "/a", 9, &hostile);
	out = render(&hottest_format, profile);
	assert_int_equal(occurrences(out.data, "\n"), 22);
	assert_lacks(out.data, "\033");
	for (const char *line = out.data; *line; line += strcspn(line, "\n") + 1)
		assert_in_range(strcspn(line, "\n"), 1, 80);
}

static uint64_t sum_of(const char *page, const char *key, int stride, int field)
{
	char *numbers = strstr(page, key) + strlen(key) - 1;
	uint64_t sum = 0;

	for (int n = 0; *numbers != ']'; n++) {
		uint64_t number = strtoull(numbers + 1, &numbers, 10);

		if (n % stride == MAX(field, 0))
			sum += field < 0 ? 1 : number;
	}
	return sum;
}

#define samples_in(page) sum_of(page, "\"samples\":[", 4, 2)
#define nodes_in(page) sum_of(page, "\"nodes\":[", 2, -1)

TEST(flame_graphs_nest_cgroups_and_keep_names_in_the_script)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_BUFFER struct buffer out = {};

	profile->selection = xstrdup("</script>");
	buffer_puts(&profile->notes, "<!--");
	ADD(profile, "/a/b", 2, &hostile);
	ADD(profile, "/a/b", 3, &hostile);
	ADD(profile, "/a", 7, NULL);
	ADD(profile, "/c", 0, &start);
	out = render(&flame_format, profile);
	assert_contains(out.data, "\"path\":\"/a/b\",\"name\":\"b\",\"boxes\":[3,4]");
	assert_contains(out.data, "\"nodes\":[0,0,1,1]");
	assert_int_equal(samples_in(out.data), 12);
	assert_lacks(out.data, "\"/c\"");
	assert_int_equal(occurrences(out.data, "</script>"), 2);
	assert_lacks(out.data, "<!--");
	assert_lacks(out.data, "://");
}

TEST(pprof_is_gzipped_and_holds_each_string_once)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_BUFFER struct buffer out = {};
	char plain[4096] = "";
	z_stream stream = { .next_out = (Bytef *)plain, .avail_out = sizeof(plain) - 1 };

	buffer_puts(&profile->notes, "a note\n");
	ADD(profile, "/a", 300, &cut, &walk, &walk);
	ADD(profile, "/a", 1, &walk, &unknown);
	out = render(&pprof_format, profile);
	stream.next_in = (Bytef *)out.data;
	stream.avail_in = out.size;
	assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
	assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
	for (size_t i = 0; i < stream.total_out; i++)
		if (!plain[i])
			plain[i] = ' ';
	inflateEnd(&stream);
	assert_int_equal(occurrences(plain, "\x04walk"), 1);
	assert_int_equal(occurrences(plain, "cd34"), 1);
	assert_contains(plain, "a note");
}

TEST(empty_profiles_are_written)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_BUFFER struct buffer folded = render(&folded_format, profile),
				  hottest = render(&hottest_format, profile),
				  flame = render(&flame_format, profile),
				  pprof = render(&pprof_format, profile);

	assert_int_equal(folded.size, 0);
	assert_int_equal(occurrences(hottest.data, "\n"), 2);
	assert_contains(flame.data, "\"samples\":[]");
	assert_true(pprof.size > 0);
}

/* Stacks of 60 frames that soon part from each other, beside one that is heavy. */
static struct profile *varied_profile(void)
{
	const struct frame *const choices[] = { &start, &walk, &unknown, &wrapper };
	struct profile *profile = profile_new();

	random_seed(1);
	for (int n = 0; n < 8000; n++) {
		const struct frame *frames[61] = {};

		for (int i = 0; i < 60; i++)
			frames[i] = choices[random_below(LENGTH(choices))];
		add(profile, "/a", 1, frames);
	}
	ADD(profile, "/a", 2000, &worker, &schedule);
	return profile;
}

TEST(a_flame_graph_merges_what_is_too_thin_and_says_so)
{
	AUTO(profile_free) struct profile *profile = varied_profile();
	AUTO_BUFFER struct buffer out = render(&flame_format, profile);

	assert_int_equal(samples_in(out.data), 10000);
	assert_in_range(nodes_in(out.data), 1000, 200000);
	assert_contains(buffer_text(&profile->notes), "thinner than 0.02% of the graph");
	assert_contains(out.data, "thinner than 0.02% of the graph");
	assert_contains(out.data, "__schedule_[k]");
}

TEST(large_profiles_come_in_small_pieces)
{
	const struct profile_format *const formats[] = { &folded_format, &pprof_format };
	AUTO(profile_free) struct profile *profile = varied_profile();

	for (size_t i = 0; i < LENGTH(formats); i++) {
		void *writer = formats[i]->begin(profile);
		AUTO_BUFFER struct buffer piece = {};
		int pieces = 0;

		for (bool more = true; more; pieces++, piece.size = 0) {
			more = formats[i]->next(writer, &piece);
			assert_true(piece.size < 2 * PROFILE_PIECE_SIZE);
		}
		formats[i]->end(writer);
		assert_true(pieces > 5);
	}
}
