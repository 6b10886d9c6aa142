#include <zlib.h>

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
	struct trace *trace;
	size_t count = 0;

	while (frames[count])
		count++;
	trace = xcalloc(1, sizeof(*trace) + count * sizeof(*frames));
	*trace = (struct trace){ cgroup, "app", profile->entries.count + 1, 1, count };
	memcpy(trace->frames, frames, count * sizeof(*frames));
	PUSH(profile->entries, ((struct profile_entry){ trace, samples, samples * 1000000 }));
}

/* Releases the profile's entries. */
static struct buffer render(profile_writer *writer, struct profile *profile)
{
	struct buffer out = {};

	writer(profile, &out);
	buffer_text(&out);
	FOR_EACH(entry, profile->entries)
		free((void *)entry->trace);
	free(profile->entries.items);
	return out;
}

TEST(folded_lines_are_merged_and_sorted)
{
	struct profile profile = {};
	AUTO_BUFFER struct buffer out = {};

	ADD(&profile, "/b", 2, &start, &unknown);
	ADD(&profile, "/a", 1, &cut, &walk, &schedule);
	ADD(&profile, "/b", 3, &start, &unknown);
	ADD(&profile, "/c", 0, &start);
	ADD(&profile, "/d", 4, NULL);
	out = render(folded_write, &profile);
	assert_string_equal(out.data, "/a;app;[cut: depth];walk;__schedule_[k] 1\n"
				      "/b;app;main;libz.so.1+0x1a2b 5\n"
				      "/d;app 4\n");
}

TEST(no_name_adds_a_folded_field_or_line)
{
	struct profile profile = { .off_cpu = true };
	AUTO_BUFFER struct buffer out = {};

	ADD(&profile, "/a;b\r", 2, &hostile);
	out = render(folded_write, &profile);
	assert_string_equal(out.data, "/a\\x3bb\\x0d;app;</script>\\x3b\\x0a\\x1b[2J 2000\n");
}

TEST(hottest_counts_recursion_once)
{
	struct profile profile = {};
	AUTO_BUFFER struct buffer out = {};

	ADD(&profile, "/a", 5, &start, &walk, &walk, &walk);
	ADD(&profile, "/b", 3, &start, &walk, &unknown);
	ADD(&profile, "/b", 2, NULL);
	out = render(hottest_write, &profile);
	assert_string_equal(out.data,
			    "SELF% TOTAL%  FUNCTION                                     FILE\n"
			    " 50.0   80.0  walk                                         app\n"
			    " 30.0   30.0  libz.so.1+0x1a2b                             libz.so.1\n"
			    " 20.0   20.0  [no stack]\n"
			    "  0.0   80.0  main                                         app\n");
}

TEST(hottest_blames_the_caller_for_blocking)
{
	struct profile profile = { .off_cpu = true };
	AUTO_BUFFER struct buffer out = {};

	ADD(&profile, "/a", 6, &start, &walk, &wrapper, &schedule);
	ADD(&profile, "/a", 3, &cut, &wrapper, &schedule);
	ADD(&profile, "/", 1, &worker, &schedule);
	out = render(hottest_write, &profile);
	assert_contains(out.data, " 60.0   60.0  walk ");
	assert_contains(out.data, " 30.0   30.0  read ");
	assert_contains(out.data, " 10.0   10.0  worker_thread_[k] ");
	assert_lacks(out.data, "__schedule");
}

TEST(hottest_fits_a_terminal)
{
	struct profile profile = {};
	AUTO_BUFFER struct buffer out = {};
	AUTO_FREE char *file = xprintf("/lib/%0200d", 1);
	struct frame frames[40];

	for (size_t i = 0; i < LENGTH(frames); i++) {
		frames[i] = (struct frame){ NULL, file, "", i };
		ADD(&profile, "/a", 1, &hostile, &frames[i]);
	}
	ADD(&profile, "/a", 9, &hostile);
	out = render(hottest_write, &profile);
	assert_int_equal(occurrences(out.data, "\n"), 26);
	assert_lacks(out.data, "\033");
	for (const char *line = out.data; *line; line += strcspn(line, "\n") + 1)
		assert_in_range(strcspn(line, "\n"), 1, 80);
}

TEST(flame_graphs_nest_cgroups_and_keep_names_in_the_script)
{
	struct profile profile = { .selection = "</script>", .notes = "<!--" };
	AUTO_BUFFER struct buffer out = {};

	ADD(&profile, "/a/b", 2, &hostile);
	ADD(&profile, "/a/b", 3, &hostile);
	ADD(&profile, "/a", 7, NULL);
	ADD(&profile, "/c", 0, &start);
	out = render(flame_write, &profile);
	assert_contains(out.data, "\"nodes\":[0,0,0,1,1,0,1,2,0,1,3,0,1,4,5,4,3,7]");
	assert_int_equal(occurrences(out.data, "</script>"), 2);
	assert_lacks(out.data, "<!--");
	assert_lacks(out.data, "://");
}

TEST(pprof_is_gzipped_and_holds_each_string_once)
{
	struct profile profile = { .notes = "a note\n" };
	AUTO_BUFFER struct buffer out = {};
	char plain[4096] = "";
	z_stream stream = { .next_out = (Bytef *)plain, .avail_out = sizeof(plain) - 1 };

	ADD(&profile, "/a", 300, &cut, &walk, &walk);
	ADD(&profile, "/a", 1, &walk, &unknown);
	out = render(pprof_write, &profile);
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
	struct profile profile = { .notes = "" };
	AUTO_BUFFER struct buffer folded = render(folded_write, &profile),
				  hottest = render(hottest_write, &profile),
				  flame = render(flame_write, &profile),
				  pprof = render(pprof_write, &profile);

	assert_int_equal(folded.size, 0);
	assert_int_equal(occurrences(hottest.data, "\n"), 1);
	assert_contains(flame.data, "\"nodes\":[0,0,0]");
	assert_true(pprof.size > 0);
}
