/* The parts of naming in a client: the raw profile, the namer's replies, and the new frames. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "client/naming/wanted.h"
#include "fuzz.h"
#include "made_samples.h"
#include "output/profile/nameless.h"
#include "output/profile_formats.h"
#include "query/raw_profile.h"

static const struct frame start = { "main", "/bin/app", "ab12" }, hot = { NULL,
									  "/bin/app",
									  "ab12",
									  0x1010,
									  .address = 0x5010,
									  .into = 0x10 },
			  entry = { NULL, "/lib/libc.so", "cd34", 0x2000, .address = 0x2000 },
			  wrapper = { "read", "/lib/libc.so", "cd34" },
			  kernel = { "vfs_read", "[kernel]", .kind = FRAME_KERNEL },
			  generated = { NULL, JIT_OTHER, "", 0x9000, .process = 1 };

static const char *const formats[] = { "folded", "text", "html", "pprof" };

#define ADD(profile, samples, ...)                                         \
	(add_sample((profile)->sums, &(struct task_labels){ "/a", "app" }, \
		    (const struct frame *[]){ __VA_ARGS__, NULL })         \
		 ->count = (samples))

static struct buffer render(const struct profile_format *format, struct profile *profile)
{
	struct buffer out = {};

	profile_write(format, profile, &out);
	buffer_text(&out);
	return out;
}

static struct profile *full_profile(enum origin origin)
{
	AUTO(samples_unref) struct samples *samples = samples_new();
	struct profile *profile = profile_new();

	for (unsigned shape = 0; shape < 12; shape++)
		add_shape(samples, shape, 0, 1000000);
	add_sample(samples, &(struct task_labels){ "/a", "app" },
		   (const struct frame *[]){ &entry, &hot, &generated, &kernel, NULL })
		->value = 5000;
	PUSH(samples->names,
	     ((struct late_name){ 1, 0x9000, 0, stacks_add_text(&samples->stacks, "late") }));
	give_origin(samples, origin);
	profile->origins = ORIGIN_BIT(origin);
	profile_add(profile, samples, &(struct sample_filter){ 0, UINT64_MAX });
	profile->event = origin ? NULL : xstrdup("cycles");
	profile->period = 1000;
	profile->start_ns = 1700000000 * SECOND;
	profile->duration_ns = MINUTE;
	profile->span = (struct span){ profile->start_ns, profile->start_ns + 2 * MINUTE };
	profile->selection = xstrdup("/a");
	buffer_puts(&profile->notes, "a note\n");
	return profile;
}

static struct profile *unnamed_copy(const struct profile *profile)
{
	AUTO(wanted_release) struct wanted wanted = {};

	wanted_collect(&wanted, profile);
	return wanted_apply(&wanted, 0);
}

TEST(a_client_renders_a_raw_profile_as_the_daemon_would)
{
	for (size_t i = 0; i < 2 * LENGTH(formats); i++) {
		const struct profile_format *format = profile_format_find(formats[i / 2]);
		AUTO(profile_free) struct profile *profile = full_profile(i % 2);
		AUTO_BUFFER struct buffer raw = render(&raw_format, profile);
		AUTO(profile_free) struct profile *decoded = raw_profile_decode(raw.data, raw.size);
		AUTO(profile_free) struct profile *copy = unnamed_copy(decoded);
		AUTO_BUFFER struct buffer ours = render(format, copy),
					  theirs = render(format, profile);

		assert_int_equal(ours.size, theirs.size);
		assert_memory_equal(ours.data, theirs.data, ours.size);
	}
}

TEST(a_raw_profile_that_is_cut_short_or_of_another_version_is_refused)
{
	AUTO(profile_free) struct profile *profile = full_profile(ORIGIN_CPU);
	AUTO_BUFFER struct buffer raw = render(&raw_format, profile);

	for (size_t size = 0; size < raw.size; size++) {
		AUTO_FREE char *part = xmemdup(raw.data, size);

		assert_null(raw_profile_decode(part, size));
	}
	raw.data[strcspn(raw.data, "2")] = '1';
	assert_null(raw_profile_decode(raw.data, raw.size));
}

TEST(a_damaged_raw_profile_is_refused_or_can_be_rendered)
{
	AUTO(profile_free) struct profile *profile = full_profile(ORIGIN_CPU);
	AUTO_BUFFER struct buffer raw = render(&raw_format, profile);
	int accepted = 0;

	fuzz_seed();
	for (int round = 0; round < 5000; round++) {
		size_t size = raw.size;
		AUTO_FREE char *bytes = damaged(raw.data, &size);
		AUTO(profile_free) struct profile *decoded = raw_profile_decode(bytes, size);
		AUTO(profile_free) struct profile *copy = decoded ? unnamed_copy(decoded) : NULL;
		AUTO_BUFFER struct buffer out = {};

		if (!copy)
			continue;
		accepted++;
		nameless_add_missing(copy, false);
		out = render(profile_format_find(PICK(formats)), copy);
	}
	assert_in_range(accepted, 100, 4500);
}

static void add_call(struct wanted_address *address, const char *function, uint32_t line)
{
	PUSH(address->calls, ((struct call){ xstrdup(function), xstrdup("/src/a.c"), line }));
}

/* The innermost frame of the one stack becomes `outer`, with two calls inlined. */
static struct profile *named_with(struct frame frame, unsigned omit)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO(wanted_release) struct wanted wanted = {};

	ADD(profile, 3, &start, &frame);
	wanted_collect(&wanted, profile);
	assert_int_equal(wanted.addresses.count, 1);
	add_call(wanted.addresses.items[0], "inner", 1);
	add_call(wanted.addresses.items[0], "", 2);
	add_call(wanted.addresses.items[0], "outer", 3);
	return wanted_apply(&wanted, omit);
}

static void assert_named_as(struct frame frame, unsigned omit, const char *expected)
{
	AUTO(profile_free) struct profile *named = named_with(frame, omit);
	AUTO_BUFFER struct buffer out = render(&folded_format, named);

	assert_string_equal(out.data, expected);
}

TEST(a_frame_becomes_its_function_and_the_inlined_calls_that_have_names)
{
	assert_named_as(hot, 0, "/a;app;main;outer (a.c:3);inner (a.c:1)_[i] 3\n");
	assert_named_as(hot, OMIT_LINES, "/a;app;main;outer;inner_[i] 3\n");
}

TEST(an_interpreters_frame_stays_hidden_and_gets_no_line_of_its_functions_start)
{
	struct frame frame = hot;

	frame.flags = FRAME_INTERPRETER;
	assert_named_as(frame, 0, "/a;app;main;outer 3\n");
	assert_named_as(frame, OMIT_INTERPRETER, "/a;app;main 3\n");
}

TEST(a_frame_that_has_a_line_gets_no_inlined_calls_again)
{
	struct frame frame = hot;

	frame.source = "b.c";
	frame.line = 9;
	assert_named_as(frame, 0, "/a;app;main;outer (b.c:9) 3\n");
}

TEST(the_file_in_which_every_stack_begins_is_not_the_hottest)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO(wanted_release) struct wanted wanted = {};

	ADD(profile, 2, &entry, &start);
	ADD(profile, 3, &entry, &start, &hot, &kernel);
	wanted_collect(&wanted, profile);
	assert_int_equal(wanted.files.count, 2);
	assert_string_equal(wanted.files.items[0].name, "app");
}

TEST(only_a_build_id_in_hex_is_looked_for)
{
	static const char *const ids[] = { "", "abc", "../../x", "ab/cd1", "AB12" };
	AUTO_FREE char *too_long = xprintf("%082d", 1);
	struct frame frame = hot;

	assert_true(frame_awaits_name(&frame));
	for (size_t i = 0; i <= LENGTH(ids); i++) {
		frame.build_id = i < LENGTH(ids) ? ids[i] : too_long;
		assert_false(frame_awaits_name(&frame));
	}
}

TEST(advice_comes_only_for_a_fair_share_of_the_samples)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	struct frame hostile = hot;

	hostile.file = "/bin/a\nb";
	ADD(profile, 86, &entry, &start);
	ADD(profile, 5, &entry, &start, &generated);
	ADD(profile, 9, &entry, &start, &hostile);
	nameless_add_advice(profile);
	nameless_add_missing(profile, false);
	assert_string_equal(buffer_text(&profile->notes), "");
	ADD(profile, 30, &entry, &hostile, &wrapper, &kernel);
	nameless_add_advice(profile);
	assert_contains(buffer_text(&profile->notes),
			"30% of the samples are in nameless code of a\\x0ab; ");
	assert_int_equal(occurrences(profile->notes.data, "\n"), 1);
}

/* Returns the namer's end of a link, whose process does nothing. */
static int play_namer(struct namer_link *link, uint64_t limit_ns)
{
	int ends[2];
	pid_t pid = fork();

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			pause();
	}
	assert_true(pid > 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
	link->child.pid = pid;
	link->child.socket = ends[0];
	link->deadline = now_ns() + limit_ns;
	return ends[1];
}

TEST(a_namer_that_hangs_or_dies_is_given_up)
{
	AUTO(namer_link_release) struct namer_link link = {};
	AUTO_CLOSE int silent = play_namer(&link, 20 * MILLISECOND);
	call_list calls = {};
	struct error error;

	assert_true(silent >= 0);
	assert_int_equal(namer_describe(&link, 1, &calls, &error), -ETIMEDOUT);
	assert_contains(error.text, "took too long");
	assert_int_equal(link.child.pid, 0);
	close(play_namer(&link, MINUTE));
	assert_int_equal(namer_describe(&link, 1, &calls, &error), -EPIPE);
}

TEST(a_damaged_reply_gives_valid_names_or_none)
{
	AUTO(namer_link_release) struct namer_link link = {};
	AUTO_CLOSE int namer = play_namer(&link, HOUR);
	AUTO_BUFFER struct buffer reply = {};
	int named = 0;

	buffer_putc(&reply, NAMER_REPLY_MARK);
	for (uint32_t line = 1; line <= 3; line++) {
		buffer_add(&reply, &(struct namer_place){ line, 8, 3 }, sizeof(struct namer_place));
		buffer_puts(&reply, "functiona.c");
	}
	fuzz_seed();
	for (int round = 0; round < 3000; round++) {
		AUTO(call_list_release) call_list calls = {};
		size_t size = reply.size;
		AUTO_FREE char *bytes = damaged(reply.data, &size);
		struct namer_request request;
		struct error error;

		assert_int_equal(packet_send(namer, bytes, size, -1), 0);
		assert_int_equal(namer_describe(&link, round, &calls, &error), 0);
		assert_int_equal(packet_receive(namer, &request, sizeof(request), NULL),
				 sizeof(request));
		FOR_EACH(call, calls)
			assert_true(text_is_valid(call->function, strlen(call->function)) &&
				    text_is_valid(call->source, strlen(call->source)));
		if (calls.count)
			assert_true(*calls.items[calls.count - 1].function);
		named += calls.count > 0;
	}
	assert_in_range(named, 100, 2900);
}
