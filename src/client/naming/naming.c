#include "client/naming/naming.h"

#include <errno.h>

#include "client/naming/debug_dir.h"
#include "client/naming/download.h"
#include "client/progress.h"
#include "output/profile/nameless.h"
#include "output/profile_formats.h"
#include "query/answer.h"
#include "query/raw_profile.h"

int naming_check(const struct naming_options *options, struct error *error)
{
	if (options->debuginfod && !download_has_servers())
		return fail(
			error, EINVAL,
			"--debuginfod: DEBUGINFOD_URLS names no server; set it to one's URL, and "
			"give sudo --preserve-env=DEBUGINFOD_URLS");
	FOR_EACH(path, options->debug_dirs) {
		int r = debug_dir_check(*path, error);

		if (r < 0)
			return r;
	}
	return 0;
}

/* A new profile, without what `omit` says. What goes wrong ends in its notes. */
static struct profile *name_frames(const struct naming_options *options,
				   const struct profile *profile, unsigned omit)
{
	AUTO(wanted_release) struct wanted wanted = {};
	AUTO_BUFFER struct buffer notes = {};
	struct problems problems = {};
	struct profile *named;

	wanted_collect(&wanted, profile);
	FOR_EACH(path, options->debug_dirs)
		debug_dir_search(*path, &wanted, &problems);
	if (options->debuginfod)
		download_names(&wanted, options->download_ns, &problems, &notes);
	progress_end();
	named = wanted_apply(&wanted, omit);
	problems_add_note(&problems, &named->notes);
	buffer_puts(&named->notes, buffer_text(&notes));
	nameless_add_missing(named, !options->debuginfod && download_has_servers());
	return named;
}

int naming_ask(struct client *client, const struct naming_options *options,
	       const struct query *query, struct reply *reply, struct error *error)
{
	const struct profile_format *format = profile_format_find(query_format(query));
	AUTO(profile_free) struct profile *profile = NULL, *named = NULL;
	AUTO(reply_release) struct reply raw = {};
	struct query raw_query = *query;
	int r;

	if (!options->debug_dirs.count && !options->debuginfod)
		return client_ask(client, query, reply, error);
	raw_query.format = raw_format.name;
	raw_query.lines |= format->detailed;
	r = client_ask(client, &raw_query, &raw, error);
	if (r < 0) {
		buffer_puts(&reply->notes, buffer_text(&raw.notes));
		return r;
	}
	/* A private daemon would go on sampling during the downloads. */
	client_close(client);
	profile = raw_profile_decode(buffer_text(&raw.body), raw.body.size);
	if (!profile)
		return fail(error, EPROTO,
			    "the profile came damaged; try again, or without --debug-dir and "
			    "--debuginfod");
	named = name_frames(options, profile, answer_omissions(query));
	named->view.callers = query->view.callers;
	profile_write(format, named, &reply->body);
	buffer_puts(&reply->notes, buffer_text(&named->notes));
	return 0;
}
