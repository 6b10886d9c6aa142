/* What one scraper is shown of a ledger, which depends on the last scrape that it had. */
#include "counts/ledger_private.h"

#define OTHER_CGROUPS "[other]"

static void hide_first_counts(const struct schema *schema, const uint64_t *first_counted,
			      uint64_t had, uint64_t *usage)
{
	for (int i = 0; i < schema->n_events; i++)
		if (had < first_counted[i])
			memset(usage + schema->events[i].column, 0, sizeof(*usage) * EVENT_COLUMNS);
}

static void hide_births(const struct schema *schema, const struct births *births, uint64_t had,
			uint64_t *usage)
{
	hide_first_counts(schema, births->events, had, usage);
	for (int column = 0; column < COLUMN_EVENTS; column++)
		if (had < births->columns[column])
			usage[column] = 0;
}

/* As for a usage, the first sample of a sum is where its series began. */
static void view_readings(struct snapshot_row *row, const struct account *account, bool first)
{
	const struct readings *start = account->start ? &account->start->readings : NULL;
	struct readings readings = readings_select(account->readings, ~(column_set)0);

	for (column_set left = first ? readings.present & readings_sums() : 0; left;
	     left &= left - 1)
		readings_set(&readings, __builtin_ctzll(left),
			     readings_get(start, __builtin_ctzll(left)));
	readings_keep(&row->readings,
		      readings_equal(&readings, account->readings) ? account->readings : &readings);
}

static void add_view(struct snapshot *view, const struct account *account, uint64_t had)
{
	const struct schema *schema = &view->header.schema;
	struct snapshot_row *row = snapshot_add(view, 0, account->latest, NO_ROW);

	if (had >= account->life.begun) {
		usage_add(row->self, account->self, schema->width);
		usage_add(row->total, account->total, schema->width);
	} else if (account->start) {
		usage_add(row->self, account->start->usage, schema->width);
		usage_add(row->total, account->start->usage + schema->width, schema->width);
	}
	if (account->births) {
		hide_births(schema, &account->births[0], had, row->self);
		hide_births(schema, &account->births[1], had, row->total);
	}
	if (account->marks)
		PUSH(view->victims->marked, mark_series_view(account->marks, account->path, had));
	row->sparse_in_self = account->sparse[0];
	row->sparse_in_total = account->sparse[1];
	view_readings(row, account, had < account->life.begun);
}

static struct victims *view_victims(const struct ledger *ledger, uint64_t had, bool addresses)
{
	AUTO(path_unref) struct path *others = path_new(OTHER_CGROUPS);
	struct victims *view = NEW(struct victims);

	for (int topic = 0; topic < N_TOPICS; topic++) {
		FOR_EACH(victim, ledger->victims[topic]) {
			const struct delays *delays = (*victim)->standings[topic].delays;

			if (delays->life.shown)
				PUSH(view->of[topic],
				     delays_view(delays, (*victim)->path, had, addresses));
		}
		PUSH(view->of[topic], delays_view(ledger->others[topic], others, had, addresses));
	}
	view->host_marks = ledger->host_marks;
	return view;
}

struct snapshot *ledger_view(const struct ledger *ledger, uint64_t had, bool addresses,
			     struct snapshot *spent)
{
	int n_rows = (int)(HASH_COUNT(ledger->accounts) - ledger->n_ended);
	struct snapshot *view = snapshot_renew(spent, &ledger->header, n_rows);
	struct snapshot_header *header = &view->header;
	uint64_t *usages[] = { header->system, header->idle, header->unattributed };

	for (size_t scope = 0; scope < LENGTH(usages); scope++)
		hide_first_counts(&header->schema, ledger->first_counted[scope], had,
				  usages[scope]);
	view->victims = view_victims(ledger, had, addresses);
	for (const struct account *account = ledger->accounts; account; account = account->hh.next)
		if (account->life.shown)
			add_view(view, account, had);
	return view;
}
