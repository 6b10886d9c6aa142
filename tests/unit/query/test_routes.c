/* Walks the table of routes, with requests that come through a real server. */
#include <netinet/in.h>
#include <signal.h>

#include "http/sockets.h"
#include "query/access.h"
#include "query/answer.h"
#include "scenario.h"
#include "unit.h"

#define NOW_NS (1700000000 * SECOND)
#define FOR_EACH_ROUTE(route) for (const struct route *route = routes; route->answer; route++)

/* The server holds each request, so that the test can put it to any route. */
struct site {
	sd_event *loop;
	struct http *http;
	_Atomic uint64_t losses[LOSS_COUNT];
	struct sockaddr_in address;
	struct request *request;
	int client;
};

static struct error error;

static void on_request(void *site, struct request *request)
{
	((struct site *)site)->request = request;
}

static void on_caught_up(void *site)
{
}

static void start(struct site *site)
{
	int fd = socket_listen_tcp(&(struct tcp_address){ "127.0.0.1", "127.0.0.1" }, &error);

	signal(SIGPIPE, SIG_IGN);
	assert_int_equal(getsockname(fd, &site->address, &(socklen_t){ sizeof(site->address) }), 0);
	assert_true(sd_event_new(&site->loop) >= 0);
	assert_int_equal(http_new(&(struct http_options){ site->loop, NULL, site->losses,
							  on_request, on_caught_up, site },
				  &site->http, &error),
			 0);
	assert_int_equal(http_listen(site->http, fd, &error), 0);
}

static void end_request(struct site *site)
{
	if (!site->request)
		return;
	request_reply_text(TAKE(site->request), 200, "done");
	while (recv(site->client, &(char){ 0 }, 1, MSG_DONTWAIT) < 0)
		sd_event_run(site->loop, 1000);
	close(site->client);
}

static void stop(struct site *site)
{
	end_request(site);
	http_stop(site->http);
	http_free(site->http);
	sd_event_unref(site->loop);
}
DEFINE_CLEANUP_IN_PLACE(struct site, stop)

/* The request comes over TCP without a token, and lasts until the next. */
static struct request *receive(struct site *site, const char *url, const char *headers)
{
	if (!site->http)
		start(site);
	end_request(site);
	site->client = socket(AF_INET, SOCK_STREAM, 0);
	assert_int_equal(connect(site->client, &site->address, sizeof(site->address)), 0);
	dprintf(site->client, "GET %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n", url, headers);
	while (!site->request)
		sd_event_run(site->loop, UINT64_MAX);
	return site->request;
}

static const char *name_of(const struct route *route)
{
	return route->path ?: route->page_path;
}

TEST(each_path_leads_to_its_own_row)
{
	FOR_EACH_ROUTE(route)
	{
		assert_ptr_equal(route_at(name_of(route)), route);
		assert_ptr_equal(route_at(route->page_path ?: route->path), route);
		assert_null(route->parameters[MOST_PARAMETERS]);
		assert_null(route->formats[MOST_FORMATS]);
		assert_null(route->private_formats[MOST_FORMATS]);
	}
	assert_null(route_at("/v1"));
	assert_null(route_at(""));
}

/* Whoever opens a route must say so here too. */
TEST(only_probes_and_plain_scrapes_are_open_to_strangers)
{
	static const char *const urls[] = { "/", "/?last=1", "/?to=1", "/?around=1",
					    "/?cgroup=a*" };
	AUTO(stop) struct site site = {};

	for (size_t i = 0; i < LENGTH(urls); i++) {
		struct request *request = receive(&site, urls[i], "");

		FOR_EACH_ROUTE(route)
		{
			bool probe = streq(name_of(route), "/healthz");
			bool open = probe || (i == 0 && streq(name_of(route), "/metrics"));

			assert_int_equal(access_check(route, request, false, &error),
					 open ? 0 : -EACCES);
			assert_int_equal(access_check(route, request, true, &error),
					 open ? 0 : -EACCES);
			assert_int_equal(route_is_public(name_of(route)), probe);
		}
		assert_int_equal(access_check(NULL, request, false, &error), -EACCES);
		assert_int_equal(access_check(&(struct route){ "/new", .window = WINDOW_LIVE },
					      request, false, &error),
				 -EACCES);
	}
	assert_false(route_is_public("/new"));
}

TEST(a_link_from_another_site_opens_only_the_page)
{
	AUTO(stop) struct site site = {};
	struct request *request = receive(&site, "/", "Sec-Fetch-Site: cross-site\r\n");

	FOR_EACH_ROUTE(route)
	assert_int_equal(access_check_site(route, request, &error),
			 streq(name_of(route), "/") ? 0 : -EACCES);
	assert_int_equal(access_check_site(NULL, request, &error), -EACCES);
}

/* Returns the URL, which must be that of what the server reads from it too. */
static char *send_and_read(struct site *site, const struct query *query)
{
	AUTO_BUFFER struct buffer again = {};
	struct buffer url = {};
	struct query read;

	query_add_url(query, &url);
	assert_int_equal(query_parse(&read, query->route, receive(site, buffer_text(&url), ""),
				     NOW_NS, &error),
			 0);
	query_add_url(&read, &again);
	assert_string_equal(buffer_text(&again), buffer_text(&url));
	return url.data;
}

TEST(each_parameter_reaches_the_server_as_the_client_meant_it)
{
	struct query queries[] = {
		{ .window = { SECOND, 2 * SECOND + 1 },
		  "a b&c",
		  .levels = 1,
		  .step_ns = MINUTE,
		  .lines = true,
		  .interpreter = true,
		  .dated = true,
		  .against_ns = HOUR,
		  .against_until_ns = DAY,
		  .whole = true,
		  .whole_host = true,
		  .live = true,
		  .ready = true },
		{ .window = window_of_last(HOUR, NOW_NS),
		  "/",
		  .hide_culprits = true,
		  .view = { .pid = 7, .own = true, .by = BY_PROCESS, .callers = true } },
		{ .window = window_of_last(HOUR, NOW_NS), .of_host = true, .disk = "sda" },
		{ .window = { HOUR, 3 * HOUR, .around_ns = 2 * HOUR } },
		{ .window = window_of_last(HOUR, NOW_NS), .origins = WALL_ORIGINS },
		{ .window = window_of_last(HOUR, NOW_NS), .origins = ORIGIN_BIT(ORIGIN_SLEEP) },
		{ .window = window_of_last(HOUR, NOW_NS), .origins = ORIGIN_BIT(ORIGIN_GROWTH) },
		{ .window = window_of_last(HOUR, NOW_NS), .origins = BLOCKED_ORIGINS },
		{ .window = window_of_last(HOUR, NOW_NS),
		  .origins = ORIGIN_BIT(ORIGIN_DISK) | ORIGIN_BIT(ORIGIN_PEER) },
		{ .present = true,
		  .ahead_ns = SECOND,
		  .linger_ns = MINUTE,
		  .once = true,
		  .origins = ORIGIN_BIT(ORIGIN_OFF_CPU) },
	};
	AUTO(stop) struct site site = {};

	FOR_EACH_ROUTE(route)
	{
		bool has_present = route->window == WINDOW_LIVE || route->window == WINDOW_AHEAD;
		AUTO_BUFFER struct buffer urls = {};

		for (size_t i = 0; i < LENGTH(queries) - !has_present; i++) {
			AUTO_FREE char *url = NULL;

			queries[i].route = route;
			queries[i].format = i ? route->formats[0] : route->private_formats[0];
			url = send_and_read(&site, &queries[i]);
			buffer_puts(&urls, url);
		}
		for (const char *const *name = route->parameters; *name; name++) {
			AUTO_FREE char *assignment = xprintf("%s=", *name);

			assert_contains(buffer_text(&urls), assignment);
		}
	}
}

TEST(a_bad_value_is_refused_by_the_name_of_its_parameter)
{
	AUTO(stop) struct site site = {};
	struct query query;

	FOR_EACH_ROUTE(route)
	{
		for (const char *const *name = route->parameters; *name; name++) {
			AUTO_FREE char *url = xprintf("/?%s=bad&against=@1", *name);
			AUTO_FREE char *prefix = xprintf("%s: ", *name);
			int r = query_parse(&query, route, receive(&site, url, ""), NOW_NS, &error);

			if (streq(*name, "cgroup") || streq(*name, "disk"))
				continue;
			assert_int_equal(r, -EINVAL);
			assert_non_null(after_prefix(error.text, prefix));
		}
		assert_int_equal(query_parse(&query, route, receive(&site, "/?format=bad", ""),
					     NOW_NS, &error),
				 route->formats[0] ? -EINVAL : 0);
	}
}

/* Returns the reply's notes and then its body, for a minute with a gap in which nothing changed. */
static char *answer_calm(struct query query)
{
	static const struct scenario calm = { 60, 20, 30, .services = { { .cpus = 1 } } };
	AUTO(answer_release) struct answer answer = { &query, scenario_past(&calm) };

	assert_int_equal(answer_make(&answer, &error), 0);
	while (answer.body->next(answer.body, &answer.notes))
		;
	return xstrdup(buffer_text(&answer.notes));
}

TEST(a_window_around_a_time_ends_at_the_present_and_cannot_lie_ahead)
{
	static const struct scenario calm = { 60, .services = { { .cpus = 1 } } };
	struct query query = { route_at("/v1/explain") };
	AUTO(answer_release) struct answer answer = { &query, scenario_past(&calm) };

	answer.now_ns = DAWN + MINUTE;
	assert_int_equal(window_parse(&(struct typed_window){ .around = "2024-10-04 00:05 UTC" },
				      answer.now_ns, &query.window, &error),
			 0);
	assert_int_equal(answer_make(&answer, &error), -EINVAL);
	assert_contains(error.text, "has not come yet");
	assert_int_equal(window_parse(&(struct typed_window){ .around = "now" }, answer.now_ns,
				      &query.window, &error),
			 0);
	assert_int_equal(answer_make(&answer, &error), 0);
	assert_int_equal(answer.findings->header.time_ns, answer.now_ns);
}

TEST(no_note_repeats_the_time_of_a_profile_that_its_asker_shows)
{
	const struct route *route = route_at("/debug/pprof/profile");
	AUTO_FREE char *plain = answer_calm((struct query){ route, .format = "text" });
	AUTO_FREE char *dated =
		answer_calm((struct query){ route, .format = "text", .dated = true });

	assert_non_null(after_prefix(plain, "this covers "));
	assert_string_equal(dated, strchr(plain, '\n') + 1);
}

TEST(the_page_s_findings_name_no_option_and_leave_gaps_to_its_chart)
{
	const struct route *route = route_at("/v1/explain");
	AUTO_FREE char *plain = answer_calm((struct query){ route });
	AUTO_FREE char *page = answer_calm((struct query){ route, .format = "page1" });
	AUTO_FREE char *report = answer_calm((struct query){ route_at("/page/report") });

	assert_contains(plain, "does not show; try --against another time.");
	assert_contains(plain, "\"notes\": \"nothing was recorded");
	assert_contains(page, "does not show.");
	assert_null(strstr(page, "nothing was recorded"));
	assert_non_null(after_prefix(report, "nothing was recorded"));
	assert_contains(report, "does not show.");
}

static void check_answer(const struct route *route, const char *format)
{
	static const struct scenario calm = { .length = 60, .services = { { .cpus = 1 } } };
	AUTO(answer_release)
	struct answer answer = { &(struct query){ route, .format = format }, scenario_past(&calm) };
	AUTO_BUFFER struct buffer content = {};

	assert_int_equal(answer_make(&answer, &error), 0);
	assert_non_null(strchr(answer.body->type, '/'));
	while (answer.body->next(answer.body, &content))
		;
	assert_true(content.size > 0);
}

TEST(each_route_of_the_past_answers_in_each_of_its_formats)
{
	FOR_EACH_ROUTE(route)
	{
		if (route->window == WINDOW_NONE)
			continue;
		check_answer(route, NULL);
		for (const char *const *format = route->formats; *format; format++)
			check_answer(route, *format);
		for (const char *const *format = route->private_formats; *format; format++)
			check_answer(route, *format);
	}
}
