/* Writes profiles that no workload gives on demand.
 * Usage: synthetic html|pprof small|off-cpu|event|languages|large|empty */
#include "base/text.h"
#include "output/profile_formats.h"

#define HOSTILE "</script><b><!--<script>\"'&amp;"
#define LARGE_STACKS 100000
#define LARGE_DEPTH 14
#define DIGITS 5

static struct profile *profile;

static void add(const char *cgroup, uint32_t pid, uint64_t samples, const struct frame **frames,
		size_t depth)
{
	struct samples *sums = profile->sums;
	uint32_t ids[LARGE_DEPTH];

	for (size_t i = 0; i < depth; i++)
		ids[i] = stacks_add_frame(&sums->stacks, frames[i]);
	profile_count(
		profile,
		&(struct sample){
			0, stacks_add(&sums->stacks, (struct stack){ ids, depth }),
			samples_add_task(sums, &(struct task_labels){ cgroup, "server", pid, 1,
								      .origin = __builtin_ctz(
									      profile->origins) }),
			samples, samples * 1000000 });
}

static void add_small(void)
{
	static const struct frame start = { "main", "/bin/server", "ab12" },
				  hostile = { HOSTILE, "/lib/<b>.so", "" },
				  walk = { "tree<int>::walk(int)", "/bin/server", "ab12" },
				  unknown = { NULL, "/lib/libz.so.1", "cd34", 0x1a2b },
				  kernel = { "vfs_read", "[kernel]", "", .kind = FRAME_KERNEL };

	add("/a/web", 100, 50, (const struct frame *[]){ &start, &walk, &walk }, 3);
	add("/a/web", 101, 20, (const struct frame *[]){ &start, &hostile, &kernel }, 3);
	add("/a/db", 200, 30, (const struct frame *[]){ &start, &unknown }, 2);
}

static void add_languages(void)
{
	static const struct frame frames[] = {
		{ "runtime.main", "/bin/mixed", "", .language = LANGUAGE_GO },
		{ "main.serve", "/bin/mixed", "", .language = LANGUAGE_GO },
		{ "inflate.part.0", "/bin/mixed", "", .language = LANGUAGE_C },
		{ "View.get", "/bin/python", "", .source = "/app.py", .flags = FRAME_SCRIPT,
		  .language = LANGUAGE_PYTHON },
		{ "Cart::add", JIT_JAVA, "", .language = LANGUAGE_JAVA },
		{ "stub", JIT_JAVA, "" },
		{ "schedule", "[kernel]", "", .kind = FRAME_KERNEL },
	};

	for (size_t i = 0; i < LENGTH(frames); i++)
		add("/a", 1, 10, (const struct frame *[]){ &frames[i] }, 1);
}

/* Below a common trunk, each decimal digit of a stack's number picks a branch. */
static void add_large(void)
{
	static struct frame pool[10 * LARGE_DEPTH];

	for (size_t i = 0; i < LENGTH(pool); i++)
		pool[i] = (struct frame){ xprintf("function_%zu", i), "/bin/server", "" };
	for (unsigned n = 0; n < LARGE_STACKS; n++) {
		const struct frame *frames[LARGE_DEPTH];

		for (unsigned depth = 0, rest = n; depth < LARGE_DEPTH; depth++) {
			bool branches = depth >= LARGE_DEPTH - DIGITS;

			frames[depth] = &pool[10 * depth + (branches ? rest % 10 : 0)];
			rest /= branches ? 10 : 1;
		}
		add("/large", 1, n % 7 ? 1 : 50, frames, LARGE_DEPTH);
	}
}

int main(int argc, char **argv)
{
	AUTO_BUFFER struct buffer out = {};

	if (argc != 3)
		return 2;
	profile = profile_new();
	profile->period = 1000000;
	profile->start_ns = UINT64_C(1700000000000000000);
	profile->duration_ns = UINT64_C(10000000000);
	profile->origins = ORIGIN_BIT(streq(argv[2], "off-cpu") ? ORIGIN_OFF_CPU : ORIGIN_CPU);
	profile->event = streq(argv[2], "event") ? "cycles" : NULL;
	buffer_puts(&profile->notes, "first note\n" HOSTILE "\n");
	if (streq(argv[2], "large"))
		add_large();
	else if (streq(argv[2], "languages"))
		add_languages();
	else if (!streq(argv[2], "empty"))
		add_small();
	profile_write(profile_format_find(argv[1]), profile, &out);
	return buffer_flush(&out, stdout) < 0;
}
