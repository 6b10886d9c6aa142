#include <math.h>

#include "counts/ledger_private.h"
#include "counts/views.h"

/* Victims are ranked by what they have lost in about this much of the latest time. */
#define RECENT_NS MINUTE
/* One that is ranked keeps its place against another with up to so many times its loss. */
#define HEAD_START 2.0F

struct ledger *ledger_new(void)
{
	struct ledger *ledger = NEW(struct ledger);

	for (int topic = 0; topic < N_TOPICS; topic++) {
		ledger->others[topic] = delays_new(topic);
		ledger->others[topic]->nameless = true;
	}
	return ledger;
}

static void account_free(struct account *account)
{
	path_unref(account->path);
	path_unref(account->latest);
	for (int topic = 0; topic < N_TOPICS; topic++)
		delays_free(account->standings[topic].delays);
	if (account->total != account->self)
		free(account->total);
	free(account->start);
	free(account->births);
	free(account->marks);
	readings_unref(account->readings);
	free(account);
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	HASH_DESTROY(ledger->accounts, account_free);
	baseline_release(&ledger->baseline);
	for (int topic = 0; topic < N_TOPICS; topic++) {
		delays_free(ledger->others[topic]);
		free(ledger->victims[topic].items);
	}
	free(ledger->scrapers.items);
	free(ledger);
}

static bool has_room_for(const struct ledger *ledger, const struct snapshot_row *row)
{
	size_t overdue = ledger->n_ended - MIN(ledger->n_ended, MAX_DORMANT_PATHS);

	return ledger->n_removed + overdue < (size_t)(row->removed ? 1 : 2) * MAX_REMOVED_SERIES;
}

/* Begins its series if need be. NULL if it gets none for now. */
static struct account *account_of(struct ledger *ledger, const struct snapshot_row *row, int width)
{
	size_t size = sizeof(uint64_t) * width;
	struct account *account;

	PATH_TABLE_GET(ledger->accounts, row->path, account);
	if (account && account->life.shown)
		return account;
	if (!has_room_for(ledger, row))
		return NULL;
	if (account) {
		DL_DELETE(ledger->ended, account);
		ledger->n_ended--;
		free(account->start);
		account->start = xcalloc(1, sizeof(*account->start) + 2 * size);
		account->start->readings = readings_select(account->readings, readings_sums());
		memcpy(account->start->usage, account->self, size);
		memcpy(account->start->usage + width, account->total, size);
		mark_series_begin(account->marks, ledger->time.scrape);
	} else {
		account = xcalloc(1, sizeof(*account) + size);
		account->total = account->self;
		account->path = path_ref(row->path);
		PATH_TABLE_PUT(ledger->accounts, account);
	}
	life_begin(&account->life, &ledger->time);
	ledger->n_removed += row->removed;
	return account;
}

/* An event has no sample while its figure is unknown, so its first count begins a series. */
static bool is_first_count(const struct event_info *before, const uint64_t *usage,
			   const uint64_t *later)
{
	int running = before->column + EVENT_RUNNING_NS;
	uint64_t value;

	return before->group != NO_GROUP && !usage[running] && later[running] &&
	       !usage_value(before, usage, &value);
}

/* `scope` is 0 for self, and 1 for total. */
static struct births *note_birth(const struct ledger *ledger, struct account *account, size_t scope)
{
	if (!account->births)
		account->births = xcalloc(2, sizeof(*account->births));
	account->born_at = ledger->time.scrape;
	return &account->births[scope];
}

static void note_growth(struct ledger *ledger, struct account *account, size_t scope,
			const uint64_t *growth)
{
	const struct schema *before = &ledger->header.schema;
	const uint64_t *usage = scope ? account->total : account->self;
	uint64_t scrape = ledger->time.scrape;

	if (memcmp(growth, no_usage, before->width * sizeof(*growth)) == 0)
		return;
	/* Every scraper has had the first scrape, or a later one. */
	for (int i = 0; i < before->n_events && scrape > 1; i++)
		if (is_first_count(&before->events[i], usage, growth))
			note_birth(ledger, account, scope)->events[i] = scrape;
	for (int column = 0; column < COLUMN_EVENTS; column++) {
		if (!growth[column] || usage[column] || !column_table[column].sparse)
			continue;
		account->sparse[scope] |= COLUMN_BIT(column);
		if (scrape > 1)
			note_birth(ledger, account, scope)->columns[column] = scrape;
	}
	account->life.changed = scrape;
}

static void add_usage(struct ledger *ledger, struct account *account, const uint64_t *self,
		      const uint64_t *total)
{
	int width = ledger->header.schema.width;
	size_t size = width * sizeof(*self);

	note_growth(ledger, account, 0, self);
	note_growth(ledger, account, 1, total);
	if (account->total == account->self && memcmp(self, total, size) != 0)
		account->total = memcpy(xcalloc(1, size), account->self, size);
	usage_add(account->self, self, width);
	if (account->total != account->self)
		usage_add(account->total, total, width);
}

static void note_first_counts_of_host(struct ledger *ledger, const struct snapshot_header *now)
{
	const struct snapshot_header *before = &ledger->header;
	const uint64_t *usages[] = { before->system, before->idle, before->unattributed };
	const uint64_t *later[] = { now->system, now->idle, now->unattributed };

	for (size_t scope = 0; scope < LENGTH(usages); scope++)
		for (int i = 0; i < before->schema.n_events; i++)
			if (is_first_count(&before->schema.events[i], usages[scope], later[scope]))
				ledger->first_counted[scope][i] = ledger->time.scrape;
}

/* Takes all but the sums, which only add_readings() raises. */
static void list_readings(struct account *account, const struct readings *listed)
{
	struct readings readings = readings_select(listed, ~readings_sums());

	for (column_set left = readings_sums(); left; left &= left - 1) {
		int column = __builtin_ctzll(left);

		if (readings_have(listed, column) || readings_have(account->readings, column))
			readings_set(&readings, column, readings_get(account->readings, column));
	}
	readings_keep_any(&account->readings,
			  readings_equal(&readings, listed) ? listed : &readings);
}

static void add_readings(const struct ledger *ledger, struct account *account,
			 const struct readings *growth)
{
	struct readings readings = readings_select(account->readings, ~(column_set)0);

	for (column_set left = growth ? growth->present & readings_sums() : 0; left;
	     left &= left - 1) {
		int column = __builtin_ctzll(left);
		uint64_t amount = readings_get(growth, column);

		readings_set(&readings, column, readings_get(&readings, column) + amount);
		if (amount && column_table[column].metric)
			account->life.changed = ledger->time.scrape;
	}
	readings_keep_any(&account->readings,
			  readings_equal(&readings, growth) ? growth : &readings);
}

static void list_rows(struct ledger *ledger, const struct snapshot *listed)
{
	for (int i = 0; i < listed->n_rows; i++) {
		const struct snapshot_row *row = &listed->rows[i];
		struct account *account = account_of(ledger, row, listed->header.schema.width);

		if (!account)
			continue;
		if (account->latest != row->path) {
			path_unref(account->latest);
			account->latest = path_ref(row->path);
		}
		account->listed = ledger->time.scrape;
		account->removed = row->removed;
		list_readings(account, row->readings);
	}
}

static void add_rows(struct ledger *ledger, const struct snapshot *growth)
{
	AUTO_FREE struct account **owners = xcalloc(growth->n_rows, sizeof(struct account *));

	for (int i = 0; i < growth->n_rows; i++) {
		const struct snapshot_row *row = &growth->rows[i];

		PATH_TABLE_GET(ledger->accounts, row->path, owners[i]);
		if (owners[i] && owners[i]->life.shown) {
			add_usage(ledger, owners[i], row->self, row->total);
			add_readings(ledger, owners[i], row->readings);
		} else {
			owners[i] = row->parent == NO_ROW ? NULL : owners[row->parent];
			if (!owners[i])
				continue;
			add_usage(ledger, owners[i], row->self, no_usage);
		}
		waits_merge(&owners[i]->growth, row->waits);
	}
}

/* That of the cgroup, or of its nearest ancestor that has series; or NULL. */
static struct account *nearest_account(const struct ledger *ledger, const struct path *path)
{
	for (size_t length = path->length; length; length--) {
		struct account *account;
		uint32_t hash;

		if (length > 1 && length < path->length && path->text[length] != '/')
			continue;
		hash = path_hash(path->text, length);
		HASH_FIND_BYHASHVALUE(hh, ledger->accounts, path->text, length, hash, account);
		if (account && account->life.shown)
			return account;
	}
	return NULL;
}

static void add_marks(struct ledger *ledger, const struct ledger_request *request)
{
	ledger->host_marks.kinds = request->mark_kinds;
	FOR_EACH(mark, request->marks) {
		struct account *account = nearest_account(ledger, mark->cgroup);

		ledger->host_marks.of[mark->kind] += mark->count;
		if (!account)
			continue;
		mark_series_add(&account->marks, mark, ledger->time.scrape);
		account->life.changed = ledger->time.scrape;
	}
}

static void forget_delays(struct ledger *ledger, enum topic topic, struct account *account)
{
	FOR_EACH(victim, ledger->victims[topic])
		if (*victim == account)
			*victim = ledger->victims[topic].items[--ledger->victims[topic].count];
	delays_free(TAKE(account->standings[topic].delays));
}

static bool make_room_for_victim(struct ledger *ledger, enum topic topic)
{
	struct account *oldest = NULL;

	if (ledger->victims[topic].count < MAX_VICTIMS)
		return true;
	FOR_EACH(victim, ledger->victims[topic]) {
		const struct series_life *life = &(*victim)->standings[topic].delays->life;

		if (life_can_be_forgotten(life, &ledger->time) &&
		    (!oldest || life->changed < oldest->standings[topic].delays->life.changed))
			oldest = *victim;
	}
	if (oldest)
		forget_delays(ledger, topic, oldest);
	return oldest;
}

static void rank(struct ledger *ledger, enum topic topic, struct account *account)
{
	struct standing *standing = &account->standings[topic];

	if (!standing->delays) {
		if (!make_room_for_victim(ledger, topic))
			return;
		standing->delays = delays_new(topic);
		PUSH(ledger->victims[topic], account);
	}
	if (!standing->delays->life.shown)
		delays_begin(standing->delays, &ledger->time);
	standing->ranked = true;
}

static void rank_victims(struct ledger *ledger, uint64_t elapsed_ns)
{
	float spans = (float)elapsed_ns / (float)RECENT_NS, fade = expf(-spans);
	struct victim_ranking rankings[N_TOPICS];

	for (int topic = 0; topic < N_TOPICS; topic++)
		rankings[topic] = (struct victim_ranking){ RANKED_VICTIMS };
	for (struct account *account = ledger->accounts; account; account = account->hh.next) {
		for (int topic = 0; topic < N_TOPICS; topic++) {
			struct standing *standing = &account->standings[topic];

			standing->recent *= fade;
			if (account->growth)
				standing->recent +=
					(float)topic_weight(topic, account->growth) / MAX(spans, 1);
			if (account->listed == ledger->time.scrape)
				victims_offer(&rankings[topic], account,
					      standing->recent *
						      (standing->ranked ? HEAD_START : 1.0F));
			standing->ranked = false;
		}
	}
	for (int topic = 0; topic < N_TOPICS; topic++)
		for (int i = 0; i < RANKED_VICTIMS && rankings[topic].items[i]; i++)
			rank(ledger, topic, rankings[topic].items[i]);
}

/* Returns whether the account still has series on the topic. */
static bool close_topic(struct ledger *ledger, enum topic topic, struct account *account)
{
	const struct standing *standing = &account->standings[topic];
	struct delays *delays = standing->delays;

	if (account->growth)
		delays_add(standing->ranked ? delays : ledger->others[topic], account->growth,
			   &ledger->time);
	if (standing->ranked)
		delays_tidy(delays, &ledger->time);
	else if (delays)
		delays_try_end(delays, &ledger->time);
	return delays && delays->life.shown;
}

static void close_account(struct ledger *ledger, struct account *account)
{
	const struct scrape_time *time = &ledger->time;
	bool is_victim = false;

	for (int topic = 0; topic < N_TOPICS; topic++)
		is_victim |= close_topic(ledger, topic, account);
	waits_unref(TAKE(account->growth));
	if (account->born_at <= time->settled)
		free(TAKE(account->births));
	if (!account->life.shown)
		return;
	if (account->listed == time->scrape) {
		ledger->n_removed += account->removed;
		return;
	}
	readings_end_levels(&account->readings);
	if (is_victim || !life_try_end(&account->life, time)) {
		ledger->n_removed++;
		return;
	}
	DL_APPEND(ledger->ended, account);
	ledger->n_ended++;
}

static void forget_oldest(struct ledger *ledger)
{
	while (ledger->n_ended > MAX_DORMANT_PATHS && ledger->ended &&
	       life_can_be_forgotten(&ledger->ended->life, &ledger->time)) {
		struct account *oldest = ledger->ended;

		DL_DELETE(ledger->ended, oldest);
		ledger->n_ended--;
		for (int topic = 0; topic < N_TOPICS; topic++)
			if (oldest->standings[topic].delays)
				forget_delays(ledger, topic, oldest);
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds it */
		HASH_DEL(ledger->accounts, oldest);
		account_free(oldest);
	}
}

static void enter(struct ledger *ledger, const struct snapshot *growth)
{
	note_first_counts_of_host(ledger, &growth->header);
	add_rows(ledger, growth);
	rank_victims(ledger, growth->header.elapsed_ns - ledger->header.elapsed_ns);
	ledger->n_removed = 0;
	for (struct account *account = ledger->accounts; account; account = account->hh.next)
		close_account(ledger, account);
	forget_oldest(ledger);
}

/* For the first scrape, that is all since the start. */
static struct snapshot *select_growth(struct ledger *ledger, struct snapshot *snapshot,
				      const struct series_capture *capture,
				      const struct ledger_request *request)
{
	AUTO(snapshot_unref) struct snapshot *whole = NULL, *totals = NULL, *series = NULL;
	bool first = !ledger->time.scrape;

	whole = first ? snapshot_ref(snapshot) : baseline_growth(&ledger->baseline, snapshot);
	if (request->depth != ANY_DEPTH)
		totals = view_total_waits(whole);
	series = (first ? series_view : series_rows)(totals ?: whole, capture);
	return view_select(series, request->selector, request->depth, true);
}

static int advance(struct ledger *ledger, struct snapshot *snapshot,
		   const struct series_capture *capture, const struct ledger_request *request,
		   struct error *error)
{
	AUTO(snapshot_unref) struct snapshot *series = series_rows(snapshot, capture);
	AUTO(snapshot_unref) struct snapshot *listed = NULL, *growth = NULL;
	uint64_t now = snapshot->header.taken_at, last = ledger->time.scrape;
	uint64_t settled = scrapers_settled(&ledger->scrapers, request->scraper, now);
	int r = request->selector ? view_resolve(series, request->selector, error) : 0;

	if (r < 0)
		return r;
	listed = view_select(series, request->selector, request->depth, false);
	growth = select_growth(ledger, snapshot, capture, request);
	if (!last) {
		ledger->header = snapshot->header;
		ledger->header.elapsed_ns = 0;
	}
	ledger->time = (struct scrape_time){ last + 1, MIN(last, settled), now };
	list_rows(ledger, listed);
	add_marks(ledger, request);
	enter(ledger, growth);
	baseline_set(&ledger->baseline, snapshot);
	ledger->header = growth->header;
	return 0;
}

int ledger_scrape(struct ledger *ledger, struct snapshot *snapshot,
		  const struct series_capture *capture, const struct ledger_request *request,
		  uint64_t *had, struct error *error)
{
	uint64_t now = snapshot->header.taken_at;
	int r = 0;

	if (!ledger->time.scrape || now != ledger->time.now)
		r = advance(ledger, snapshot, capture, request, error);
	if (r == 0)
		*had = scrapers_note(&ledger->scrapers, request->scraper, ledger->time.scrape, now);
	return r;
}
