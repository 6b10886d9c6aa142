/* A route is a question that can be asked over HTTP. Its row in routes.c describes it to the
 * daemon, to `cgprofd web`, and to a client, which may answer it from files by itself. */
#pragma once

#include "history/window.h"

#define MOST_PARAMETERS 16
#define MOST_FORMATS 6

struct answer;

/* `window` is that of the query, cut off at the present. */
typedef int answer_function(struct answer *answer, const struct window *window,
			    struct error *error);

/* Who may ask. A row that does not say gets the first, which is the strictest. */
enum access {
	/* Clients of the unix socket and holders of the token, but no other web site. */
	ACCESS_READERS,
	/* Readers, also through a link on another web site. The reply must hold no data. */
	ACCESS_LINKS,
	/* Readers; and for a scrape without a glob, whoever gets past the port's token, if any. */
	ACCESS_SCRAPERS,
	/* Anyone, even without the token, since health probes have none. */
	ACCESS_ANYONE,
};

/* The time that a request is about if it gives no window of the past. */
enum default_window {
	WINDOW_LAST_HOUR,
	WINDOW_ALL,   /* all that is stored */
	WINDOW_AHEAD, /* the next 30 s, or seconds= */
	WINDOW_LIVE,  /* a scrape: the counters as they stand, or their growth in seconds= */
	WINDOW_NONE,  /* the route takes no window, and is answered at once on the event loop */
};

struct route {
	const char *path; /* NULL if the route is private to the page */
	/* The path at which the page asks, or NULL. `cgprofd web` serves these paths alone. */
	const char *page_path;
	enum access access;
	enum default_window window;
	/* Names from the table in query.c, beside those of the window and format=. */
	const char *parameters[MOST_PARAMETERS + 1];
	/* The values of format=, the default first. Only cgprofd asks for the private ones. */
	const char *formats[MOST_FORMATS + 1], *private_formats[MOST_FORMATS + 1];
	bool reads_stacks; /* so the daemon first waits for the samples that are under way */
	bool is_file;	   /* the reply is a file to share, which holds only some cgroups */
	bool streams;	   /* the reply reads the history while it is sent, and may be huge */
	answer_function *answer;
};

/* The last row has no answer. */
extern const struct route routes[];

/* The route that has this path or page path, or NULL. */
const struct route *route_at(const char *path);
/* Whether the route at `path` is served without the token. */
bool route_is_public(const char *path);
