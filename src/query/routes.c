#include "base/text.h"
#include "query/answer_private.h"
#include "query/route.h"

const struct route routes[] = {
	{
		.path = "/",
		.page_path = "/",
		.access = ACCESS_LINKS,
		.window = WINDOW_NONE,
		.answer = answer_page,
	},
	{
		.path = "/healthz",
		.access = ACCESS_ANYONE,
		.window = WINDOW_NONE,
		.parameters = { "live", "ready" },
		.answer = answer_health,
	},
	{
		.path = "/v1/snapshot",
		.window = WINDOW_LIVE,
		.parameters = { "cgroup", "depth", "seconds", "linger" },
		.answer = answer_snapshot,
	},
	{
		.path = "/v1/timeline",
		.parameters = { "cgroup", "step", "host", "disk" },
		.formats = { "json", "csv" },
		.answer = answer_timeline,
	},
	{
		.path = "/v1/explain",
		.page_path = "/page/explain",
		.parameters = { "cgroup", "against", "against_until" },
		.formats = { "json" },
		.private_formats = { "page1" },
		.reads_stacks = true,
		.answer = answer_explain,
	},
	{
		.path = "/v1/export",
		.page_path = "/page/export",
		.window = WINDOW_ALL,
		.parameters = { "cgroup", "whole_host", "hide_culprits" },
		.reads_stacks = true,
		.is_file = true,
		.streams = true,
		.answer = answer_export,
	},
	{
		.path = "/metrics",
		.access = ACCESS_SCRAPERS,
		.window = WINDOW_LIVE,
		.parameters = { "cgroup", "depth", "once" },
		.answer = answer_metrics,
	},
	{
		.path = "/debug/pprof/profile",
		.page_path = "/page/profile",
		.window = WINDOW_AHEAD,
		.parameters = { "cgroup", "lines", "interpreter", "own", "pid", "by", "against",
				"against_until", "off_cpu", "blocked", "wall", "asleep", "memory",
				"callers", "seconds", "dated" },
		.formats = { "pprof", "folded", "html", "text" },
		.private_formats = { "page1", "raw" },
		.reads_stacks = true,
		.answer = answer_profile,
	},
	{
		.page_path = "/page/counts",
		.parameters = { "cgroup", "whole" },
		.answer = answer_counts,
	},
	{
		.page_path = "/page/report",
		.parameters = { "cgroup", "against", "against_until", "whole_host",
				"hide_culprits" },
		.reads_stacks = true,
		.is_file = true,
		.answer = answer_report,
	},
	{},
};

const struct route *route_at(const char *path)
{
	for (const struct route *route = routes; route->answer; route++)
		if ((route->path && streq(route->path, path)) ||
		    (route->page_path && streq(route->page_path, path)))
			return route;
	return NULL;
}

bool route_is_public(const char *path)
{
	const struct route *route = route_at(path);

	return route && route->access == ACCESS_ANYONE;
}
