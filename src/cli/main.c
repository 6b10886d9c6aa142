#include "cli/commands.h"
#include "cli/terminal.h"
#include "unwinder/unwinder.h"

static int run_daemon(struct options *options, struct error *error)
{
	return daemon_run(&options->daemon, error);
}

static const struct {
	const char *name;
	enum command command;
	int (*run)(struct options *options, struct error *error);
} commands[] = {
	{ "", COMMAND_DAEMON, run_daemon },
	{ "--dump", COMMAND_DUMP, dump_run },
	{ "top", COMMAND_TOP, top_run },
	{ "blame", COMMAND_BLAME, blame_run },
	{ "profile", COMMAND_PROFILE, profile_run },
	{ "stat", COMMAND_STAT },
	{ "check", COMMAND_CHECK, check_run },
};

/* In "cgprofd --socket PATH top", moves the command's word to the front. */
static void hoist_command(int argc, char **argv)
{
	int at = argc < 2			      ? 0
		 : streq(argv[1], "--socket")	      ? 3
		 : after_prefix(argv[1], "--socket=") ? 2
						      : 0;
	char *word = at && at < argc ? argv[at] : "-";

	if (*word == '-')
		return;
	memmove(argv + 2, argv + 1, (at - 1) * sizeof(*argv));
	argv[1] = word;
}

/* Returns an index into `commands`. A command's word is the first, but --dump may be anywhere. */
static size_t choose(int argc, char **argv)
{
	struct suggestions nearest = { .typed = argv[1] };

	if (argc < 2 || *argv[1] == '-') {
		for (int i = 1; i < argc; i++)
			if (streq(argv[i], "--dump"))
				return 1;
		return 0;
	}
	for (size_t i = 1; i < LENGTH(commands); i++) {
		if (streq(argv[1], commands[i].name))
			return i;
		suggestions_offer(&nearest, commands[i].name, commands[i].name);
	}
	usage_error("unknown command '%s'; did you mean '%s'? See --help", argv[1],
		    nearest.best[0].text);
}

int main(int argc, char **argv)
{
	AUTO(options_release) struct options options = {};
	struct error error;
	size_t chosen;
	int skipped;

	if (argc == 2 && streq(argv[1], UNWINDER_COMMAND))
		return worker_main();
	terminal_init();
	hoist_command(argc, argv);
	chosen = choose(argc, argv);
	if (commands[chosen].command == COMMAND_STAT)
		return stat_main(argc - 1, argv + 1);
	skipped = argc > 1 && *argv[1] != '-';
	options_parse(&options, commands[chosen].command, argc - skipped, argv + skipped);
	if (commands[chosen].run(&options, &error) == 0)
		return EXIT_SUCCESS;
	log_line("%s", error.text);
	return EXIT_FAILURE;
}
