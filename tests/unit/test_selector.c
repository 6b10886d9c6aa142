#include "model/selector.h"
#include "unit.h"

#define TAIL "0123456789abcdef0123456789abcdef0123456789abcdef01234567"
#define DOCKER "/system.slice/docker-feed1111" TAIL ".scope"
#define PODMAN "/machine.slice/libpod-feed2222" TAIL ".scope"
#define AUTO_SELECTOR AUTO(selector_free) struct selector

static struct error error;

static struct selector *resolve(const char *typed, int expected)
{
	static const char *const paths[] = {
		"/",
		"/a",
		"/a/b",
		"/a/b",
		"/a/bc",
		"/x/a",
		"/x/twin",
		"/y/twin",
		"/odd[1]",
		"/odd1",
		"/system.slice",
		"/system.slice/nginx.service",
		"/system.slice/my\\x2dapp.service",
		(DOCKER),
		(PODMAN),
		(PODMAN "/container"),
		("/bad" REPLACEMENT "ff"),
		"[unattributed]",
	};
	struct selector *selector = selector_new(typed, "/sys/fs/cgroup");

	do
		for (size_t i = 0; i < LENGTH(paths); i++)
			offer_text(selector, paths[i]);
	while (selector_needs_another_pass(selector));
	assert_int_equal(selector_decide(selector, &error), expected);
	return selector;
}

TEST(every_way_to_type_a_cgroup)
{
	const char *const cases[][2] = {
		{ "/a/b", "/a/b" },
		{ "a/b", "/a/b" },
		{ "a/b/", "/a/b" },
		{ " ./a//b ", "/a/b" },
		{ "0::/a/b", "/a/b" },
		{ "/sys/fs/cgroup/a/b/", "/a/b" },
		{ "/sys/fs/cgroup", "/" },
		{ "/", "/" },
		{ "a", "/a" },
		{ "nginx.service", "/system.slice/nginx.service" },
		{ "nginx", "/system.slice/nginx.service" },
		{ "my\\x2dapp.service", "/system.slice/my\\x2dapp.service" },
		{ "my-app", "/system.slice/my\\x2dapp.service" },
		{ "feed1", DOCKER },
		{ "docker:feed1111", DOCKER },
		{ "feed2222" TAIL, PODMAN },
		{ "/odd[1]", "/odd[1]" },
		{ "bad\xff", "/bad" REPLACEMENT "ff" },
		{ "/bad" REPLACEMENT "ff", "/bad" REPLACEMENT "ff" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		AUTO_SELECTOR *selector = resolve(cases[i][0], 0);

		assert_string_equal(selector_path(selector), cases[i][1]);
	}
}

TEST(a_selection_includes_descendants_and_nothing_else)
{
	const char *const cases[][3] = {
		/* typed, inside, outside */
		{ "a/b", "/a/b/c", "/a/bc" },
		{ "a/b", "/a/b", "/a" },
		{ "/", "/a/b", NULL },
		{ "*.service", "/new.service/worker", "/system.slice" },
		{ "/*/twin", "/y/twin/z", "/x/y/twin" },
		{ "a/b?", "/a/bc", "/a/b" },
		{ "/sys/fs/cgroup/[xy]/t*", "/x/twin", "/x/a" },
		{ "my\\x2d*", "/system.slice/my\\x2dapp.service", "/" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		AUTO_SELECTOR *selector = resolve(cases[i][0], 0);

		assert_true(selector_includes(selector, cases[i][1]));
		assert_false(cases[i][2] && selector_includes(selector, cases[i][2]));
	}
}

TEST(an_ambiguous_name_lists_its_candidates)
{
	selector_free(resolve("twin", -ENOTUNIQ));
	assert_contains(error.text, "/x/twin, /y/twin");
	selector_free(resolve("feed", -ENOTUNIQ));
	assert_contains(error.text, DOCKER ", " PODMAN);
}

TEST(no_match_lists_the_nearest)
{
	const char *const unknown[] = { "", "fe", "1111", "*.timer", "/sys/fs/cgroupa", "/twin" };

	selector_free(resolve("ngnix.service", -ENOENT));
	assert_contains(error.text, "nearest are /system.slice/nginx.service");
	for (size_t i = 0; i < LENGTH(unknown); i++)
		selector_free(resolve(unknown[i], -ENOENT));
}

TEST(a_path_without_a_slash_lies_below_nothing)
{
	const char *const others[] = { "/", "nginx", "feed1", "*.service", "/*/twin" };
	AUTO_SELECTOR *named = resolve("[unattributed]", 0);

	assert_true(selector_includes(named, "[unattributed]"));
	for (size_t i = 0; i < LENGTH(others); i++) {
		AUTO_SELECTOR *selector = resolve(others[i], 0);

		assert_false(selector_includes(selector, "[unattributed]"));
		assert_false(selector_includes(selector, ""));
	}
	assert_false(glob_matches("a/*", ""));
}
