#include "host.h"

struct host *host_new(enum host_kind kind, const struct host_options *options)
{
	static const struct host_options defaults = { RETAIN };
	static const struct series_policy all = { ANY_DEPTH };
	static const struct event_info events[] = {
		{ "page-faults", .per = NO_EVENT, .group = NO_GROUP, .measured = true },
		{ "bus-cycles", "no such counter", EVENT_NOT_SUPPORTED, .per = NO_EVENT,
		  .group = NO_GROUP },
		{ "cycles", .role = ROLE_CYCLES, .per = NO_EVENT, .group = CYCLES,
		  .measured = true },
		{ "instructions", .role = ROLE_INSTRUCTIONS, .per = CYCLES, .group = CYCLES,
		  .measured = true },
	};
	struct host *host = NEW(struct host);
	struct schema *schema = &host->header.schema;

	memcpy(schema->events, events, sizeof(events));
	schema->n_events = kind == HARDWARE ? LENGTH(events) : CYCLES;
	schema->waits = true;
	schema_layout(schema);
	host->header.started_ns = 1700000000 * SECOND;
	options = options ?: &defaults;
	host->series = series_new(options->policy ?: &all);
	host->tree = tree_new(schema, ROOT,
			      &(struct tree_options){ options->retain_ns, options->max_cgroups,
						      series_observer(host->series), options->names,
						      options->names },
			      host->header.losses);
	return host;
}

void host_free(struct host *host)
{
	tree_free(host->tree);
	series_free(host->series);
	free(host);
}

void host_add(struct host *host, uint64_t id, uint64_t parent, const char *name)
{
	assert_true(tree_add(host->tree, id, parent, name));
}

void host_run(struct host *host, uint64_t owner, uint64_t ns)
{
	struct schema *schema = &host->header.schema;
	uint64_t usage[MAX_WIDTH] = { [COLUMN_CPU_NS] = ns, [COLUMN_SWITCHES] = 1 };
	uint64_t running = host->mode == SCALING_EXACT ? ns : 0;

	if (host->mode == SCALING_SHARED)
		running = ns / 2;
	usage[schema->events[FAULTS].column] = ns / 10;
	for (int i = CYCLES; i < schema->n_events; i++) {
		uint64_t *columns = usage + schema->events[i].column;

		columns[EVENT_COUNT] = running * (i == CYCLES ? 3 : 6);
		columns[EVENT_ENABLED_NS] = ns;
		columns[EVENT_RUNNING_NS] = running;
		schema->events[i].multiplexed |= host->mode != SCALING_EXACT;
	}
	usage_add(host->header.system, usage, schema->width);
	tree_charge(host->tree, owner, usage);
}

void host_wait(struct host *host, uint64_t victim, enum culprit_kind kind, uint64_t culprit,
	       uint64_t ns)
{
	unsigned bucket = 0;

	while (waits_bucket_limit(bucket) <= ns)
		bucket++;
	host->header.system[COLUMN_WAIT_NS] += ns;
	host->header.system[COLUMN_THROTTLED_NS] += kind == CULPRIT_THROTTLED ? ns : 0;
	tree_blame(host->tree, victim, REASON_CPU, kind, culprit, ns);
	tree_count_waits(host->tree, victim, bucket, 1);
}

void host_block(struct host *host, uint64_t victim, enum reason reason, enum culprit_kind kind,
		uint64_t culprit, uint64_t ns)
{
	host->header.system[reason_table[reason].column] += ns;
	tree_blame(host->tree, victim, reason, kind, culprit, ns);
}

void host_ask(struct host *host, uint64_t victim, const char *address, uint64_t other, uint64_t ns)
{
	struct address parsed;

	assert_true(address_parse(address, &parsed));
	host_block(host, victim, REASON_PEER, other ? CULPRIT_CGROUP : CULPRIT_ADDRESS, other, ns);
	tree_add_peer(host->tree, victim, &parsed, other,
		      &(struct peer_figures){ 1, ns, other ? 0 : ns });
}

void host_lose_somehow(struct host *host, uint64_t victim, uint64_t culprit, uint64_t ns)
{
	enum culprit_kind kind = random_below(2) ? CULPRIT_CGROUP : random_below(CULPRIT_KINDS);
	uint64_t dice = random_below(4);

	if (dice < 2) {
		host_wait(host, victim, random_below(CULPRIT_KINDS), culprit, ns);
	} else if (dice == 2) {
		host_block(host, victim, 1 + random_below(N_REASONS - 1),
			   kind == CULPRIT_THROTTLED || kind == CULPRIT_ADDRESS ? CULPRIT_UNKNOWN
										: kind,
			   culprit, ns);
	} else {
		for (uint64_t n = random_below(8) ? 1 : MAX_PEERS; n; n--) {
			bool local = !random_below(3);
			AUTO_FREE char *address =
				xprintf(local ? "127.0.0.1:%d" : "[2001:db8::1]:%d",
					(int)random_below(2UL * MAX_PEERS));

			host_ask(host, victim, address, local ? culprit : 0, ns);
		}
	}
}

struct snapshot *host_snapshot(struct host *host, uint64_t after_ns)
{
	const enum scaling_mode modes[] = { [CYCLES] = host->mode, [INSTRUCTIONS] = host->mode };
	struct snapshot_header *header = &host->header;
	struct snapshot *snapshot;

	header->elapsed_ns = host->now += after_ns;
	header->time_ns = header->started_ns + host->now;
	tree_settle(host->tree, modes, host->now);
	/* No counter holds an estimate, so the system's is the one figure that comes from the tree.
	 */
	for (int i = CYCLES; i < header->schema.n_events; i++) {
		int column = header->schema.events[i].column + EVENT_ESTIMATE;

		header->system[column] = tree_scaled(host->tree)[column];
	}
	snapshot = tree_snapshot(host->tree, header);
	assert_sums(snapshot);
	return snapshot;
}

struct snapshot *host_series(struct host *host, struct snapshot *snapshot)
{
	AUTO(series_capture_unref) struct series_capture *capture = series_capture(host->series);

	return series_view(snapshot, capture);
}

static void assert_column_sums(const struct snapshot *snapshot, int column)
{
	AUTO_FREE uint64_t *children = xcalloc(snapshot->n_rows, sizeof(*children));
	const struct snapshot_header *header = &snapshot->header;

	for (int i = snapshot->n_rows - 1; i >= 0; i--) {
		const struct snapshot_row *row = &snapshot->rows[i];

		assert_int_equal(row->total[column],
				 row->self[column] + row->departed[column] + children[i]);
		/* A difference that wrapped around would still add up. */
		assert_true(MAX(row->self[column], row->departed[column]) <= row->total[column]);
		if (i) {
			assert_in_range(row->parent, 0, i - 1);
			children[row->parent] += row->total[column];
		}
	}
	assert_int_equal(header->system[column], header->idle[column] +
							 header->unattributed[column] +
							 snapshot->rows[0].total[column]);
}

void assert_culprits_add_up(const struct waits *waits, const uint64_t *usage)
{
	struct culprit culprits[MAX_RANKED];
	struct blocker blockers[MAX_BLOCKERS];
	uint64_t blamed[N_REASONS] = {}, last_ns = 0;

	for (int n = waits_rank(waits, REASON_CPU, culprits); n--;)
		blamed[REASON_CPU] += culprits[n].wait_ns;
	for (int n = waits_rank_blockers(waits, blockers); n--; last_ns = blockers[n].blocked_ns) {
		assert_true(blockers[n].blocked_ns >= last_ns);
		blamed[blockers[n].reason] += blockers[n].blocked_ns;
	}
	for (enum reason reason = 0; reason < N_REASONS; reason++)
		assert_int_equal(blamed[reason], reason_shown(reason) != reason
							 ? 0
							 : usage[reason_table[reason].column]);
}

struct peer_figures peers_total(const struct waits *waits)
{
	const peer_list peers = waits ? waits->peers : (peer_list){};
	struct peer_figures total = {};

	assert_in_range(peers.count, 0, MAX_PEERS);
	FOR_EACH(peer, peers)
		peer_figures_add(&total, &peer->figures);
	return total;
}

void assert_sums(const struct snapshot *snapshot)
{
	for (int column = 0; column < snapshot->header.schema.width; column++)
		assert_column_sums(snapshot, column);
	for (int i = 0; i < snapshot->n_rows; i++) {
		const struct snapshot_row *row = &snapshot->rows[i];

		assert_culprits_add_up(row->waits, row->self);
		if (row->departed_waits)
			assert_culprits_add_up(row->departed_waits, row->departed);
	}
}

const struct snapshot_row *row_find(const struct snapshot *snapshot, const char *path)
{
	for (int i = snapshot->n_rows - 1; i >= 0; i--)
		if (streq(snapshot->rows[i].path->text, path))
			return &snapshot->rows[i];
	return NULL;
}

const struct snapshot_row *row_at(const struct snapshot *snapshot, const char *path)
{
	const struct snapshot_row *row = row_find(snapshot, path);

	assert_string_equal(row ? path : "no row", path);
	return row;
}

char *written(stream_writer *writer, const struct snapshot *snapshot)
{
	AUTO_BUFFER struct buffer piece = {};
	struct buffer all = {};
	struct cursor cursor = {};

	for (bool more = true; more; piece.size = 0) {
		more = writer(snapshot, &cursor, &piece);
		assert_in_range(piece.size, 0, 2 * PIECE_SIZE);
		buffer_add(&all, piece.data, piece.size);
	}
	return buffer_text(&all);
}

struct snapshot *hostile_snapshot(enum scaling_mode mode)
{
	AUTO_HOST *host = host_new(HARDWARE, NULL);

	host->mode = mode;
	host->header.losses[LOSS_LATE_MOVE] = 7;
	host_add(host, 2, ROOT, HOSTILE_NAME);
	host_add(host, 3, ROOT, "system.slice");
	host_add(host, 4, 3, "a\\x2db.service");
	host_add(host, 5, 3, "gone");
	host_run(host, OWNER_IDLE, 400 * MILLISECOND);
	host_run(host, OWNER_NONE, 10 * MILLISECOND);
	host_run(host, 2, 100 * MILLISECOND);
	host_run(host, 4, 200 * MILLISECOND);
	host_run(host, 5, 50 * MILLISECOND);
	host_wait(host, 4, CULPRIT_CGROUP, 2, 3 * MILLISECOND);
	host_wait(host, 4, CULPRIT_THROTTLED, 0, MILLISECOND);
	host_wait(host, 5, CULPRIT_IDLE, 0, MINUTE);
	tree_set_readings(host->tree, 4, ALL_READINGS, MADE_QUOTA(50000, 100000, 10, 2, 1000));
	tree_remove(host->tree, 5, 0);
	return host_snapshot(host, SECOND);
}

struct snapshot *blocked_snapshot(void)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);

	host_add(host, 2, ROOT, "api");
	host_add(host, 3, ROOT, "db");
	host_block(host, 2, REASON_DISK, CULPRIT_UNKNOWN, 0, 100);
	host_block(host, 2, REASON_PEER, CULPRIT_ADDRESS, 0, 150);
	host_block(host, 2, REASON_PEER, CULPRIT_OTHER, 0, 50);
	host_block(host, 2, REASON_STOPPED, CULPRIT_FREEZER, 0, 300);
	host_ask(host, 2, "127.0.0.1:5432", 3, 400);
	host_ask(host, 2, "[2001:db8::7]:443", 0, 500);
	host_block(host, 2, REASON_IO_MAX, CULPRIT_CGROUP, 2, 600);
	host_block(host, 2, REASON_LOCK, CULPRIT_CGROUP, 3, 700);
	tree_add_peer(host->tree, 2, NULL, 0, &(struct peer_figures){ 3, 30, 150 });
	return host_snapshot(host, SECOND);
}

struct snapshot *large_snapshot(void)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);

	for (int id = ROOT + 1; id <= LARGE_ROWS; id++) {
		AUTO_FREE char *name = xprintf("c%d", id);

		host_add(host, id, ROOT, name);
		host_run(host, id, id * MILLISECOND);
		host_wait(host, id, CULPRIT_CGROUP, ROOT, id * MICROSECOND);
	}
	return host_snapshot(host, SECOND);
}
