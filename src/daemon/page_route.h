/* Serving the page, which the daemon and `cgprofd web` both do. */
#pragma once

#include "http/server.h"

/* Below this is all that the page asks for. */
#define PAGE_ROUTES "/page/"

bool page_is_route(const char *path);
/* Refuses what another site has a browser ask for, also under a name that it has pointed at this
 * host. `own` is one more "HOST[:PORT]" that this server goes by, or NULL. */
int page_check_site(const struct request *request, const char *own, struct error *error);
void page_serve(struct request *request);
