/* A ledger for each selection of the metrics that is being scraped. */
#pragma once

#include "counts/ledger.h"

/* All zeros is an empty one. */
typedef ARRAY(struct selection) ledger_list;

void ledgers_release(ledger_list *ledgers);
/* Keeps a copy for the next scrape of each. */
void ledgers_add_mark(ledger_list *ledgers, const struct mark *mark);
/* As ledger_scrape(), where `cgroup` is the text of the request's selector. The request has all
 * marks since the start, for a new ledger. *ledger is lent until a later snapshot is scraped. */
int ledgers_scrape(ledger_list *ledgers, const char *cgroup, struct snapshot *snapshot,
		   const struct series_capture *capture, const struct ledger_request *request,
		   const struct ledger **ledger, uint64_t *had, struct error *error);
