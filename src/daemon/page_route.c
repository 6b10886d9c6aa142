#include "daemon/page_route.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <strings.h>

#include "base/text.h"
#include "daemon/bodies.h"
#include "output/page.h"

bool page_is_route(const char *path)
{
	return streq(path, "/") || after_prefix(path, PAGE_ROUTES);
}

/* Without its port, which a tunnel changes, and without the brackets of IPv6. */
static char *host_of(const char *authority)
{
	if (*authority == '[')
		return xstrndup(authority + 1, strcspn(authority + 1, "]"));
	return xstrndup(authority, strcspn(authority, ":"));
}

/* Nobody else can point an address, or these names, anywhere. */
static bool is_own_host(const char *authority, const char *own)
{
	AUTO_FREE char *host = host_of(authority), *other = host_of(own ?: "localhost");
	char name[HOST_NAME_MAX + 1] = "";
	struct in6_addr address;

	gethostname(name, HOST_NAME_MAX);
	return inet_pton(AF_INET, host, &address) == 1 ||
	       inet_pton(AF_INET6, host, &address) == 1 || strcasecmp(host, "localhost") == 0 ||
	       strcasecmp(host, name) == 0 || (*other && strcasecmp(host, other) == 0);
}

int page_check_site(const struct request *request, const char *own, struct error *error)
{
	const char *host = request_header(request, "Host") ?: "localhost";
	const char *origin = request_header(request, "Origin");
	const char *site = request_header(request, "Sec-Fetch-Site") ?: "none";

	if (!is_own_host(host, own))
		return fail(error, EACCES,
			    "the page is not served under the name '%.100s'; use localhost or this "
			    "host's address, or have a proxy send 'Host: localhost'",
			    host);
	if (origin)
		origin = after_prefix(origin, "http://") ?: after_prefix(origin, "https://") ?: "";
	/* A link from elsewhere may open the page itself, which has no data. */
	if ((origin && strcasecmp(origin, host) != 0) ||
	    (!streq(site, "none") && !streq(site, "same-origin") &&
	     !streq(request_path(request), "/")))
		return fail(error, EACCES,
			    "another site has asked for this; open the page's own address instead");
	return 0;
}

/* The page has the rest of its policy within it, so that it holds for a file too. */
void page_serve(struct request *request)
{
	static const char *const headers[] = { "Content-Security-Policy",
					       "frame-ancestors 'none'",
					       "Cross-Origin-Opener-Policy",
					       "same-origin",
					       "Cache-Control",
					       "no-cache",
					       NULL };
	struct buffer page = {};
	struct body *body;

	page_write(NULL, &page);
	body = text_body_new(&page, PAGE_TYPE);
	body->headers = headers;
	request_reply(request, body, NULL);
}
