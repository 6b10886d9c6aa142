#include "shop.h"

enum {
	SLICE = ROOT + 1,
	WEB,
	DB,
	PROXY,
	BACKUP,
	BATCH,
	FROZEN,
};

static void charge(struct host *host, uint64_t owner, enum column column, uint64_t amount)
{
	uint64_t usage[MAX_WIDTH] = {};

	if (host->header.schema.absent & COLUMN_BIT(column))
		return;
	host->header.system[column] += usage[column] = amount;
	tree_charge(host->tree, owner, usage);
}

static void block(struct host *host, uint64_t victim, enum reason reason, enum culprit_kind kind,
		  uint64_t culprit, uint64_t ms)
{
	if (!(host->header.schema.absent & BLOCKED_COLUMNS))
		host_block(host, victim, reason, kind, culprit, ms * MILLISECOND);
}

static void ask(struct host *host, uint64_t client, const char *text, uint64_t server,
		uint64_t replies, uint64_t ms)
{
	struct address address;

	if (host->header.schema.absent & REPLY_COLUMNS)
		return;
	assert_true(address_parse(text, &address));
	tree_add_peer(
		host->tree, client, &address, server,
		&(struct peer_figures){ replies, ms * MILLISECOND, server ? 0 : ms * MILLISECOND });
	if (server) {
		charge(host, server, COLUMN_REPLIES, replies);
		charge(host, server, COLUMN_REPLY_NS, ms * MILLISECOND);
	}
}

struct snapshot *shop_snapshot(column_set absent)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_SNAPSHOT *measured = NULL;

	host->header.schema.absent = absent;
	host_add(host, SLICE, ROOT, "shop.slice");
	host_add(host, WEB, SLICE, "web.service");
	host_add(host, DB, SLICE, "db.service");
	host_add(host, PROXY, SLICE, "proxy.service");
	host_add(host, BACKUP, ROOT, "backup.service");
	host_add(host, BATCH, ROOT, "batch.service");
	host_add(host, FROZEN, ROOT, "frozen.scope");
	host_run(host, OWNER_IDLE, 14 * SECOND);
	host_run(host, WEB, SECOND);
	host_run(host, DB, 600 * MILLISECOND);
	host_run(host, PROXY, 100 * MILLISECOND);
	host_run(host, BACKUP, 300 * MILLISECOND);
	host_run(host, BATCH, 4 * SECOND);
	charge(host, BATCH, COLUMN_STOLEN_NS, 200 * MILLISECOND);
	host_wait(host, BATCH, CULPRIT_STOLEN, 0, 30 * MILLISECOND);
	host_wait(host, BATCH, CULPRIT_CGROUP, WEB, 10 * MILLISECOND);
	host_wait(host, WEB, CULPRIT_CGROUP, BATCH, SECOND);
	block(host, WEB, REASON_PEER, CULPRIT_CGROUP, DB, 6000);
	block(host, WEB, REASON_PEER, CULPRIT_ADDRESS, 0, 1500);
	block(host, WEB, REASON_LOCK, CULPRIT_CGROUP, WEB, 400);
	block(host, WEB, REASON_MEMORY, CULPRIT_UNKNOWN, 0, 80);
	block(host, WEB, REASON_STOPPED, CULPRIT_SIGNAL, 0, 20);
	block(host, DB, REASON_DISK, CULPRIT_CGROUP, BACKUP, 5000);
	block(host, BACKUP, REASON_IO_MAX, CULPRIT_CGROUP, BACKUP, 2000);
	block(host, FROZEN, REASON_STOPPED, CULPRIT_FREEZER, 0, 10000);
	ask(host, WEB, "127.0.0.1:5432", DB, 500, 6000);
	ask(host, WEB, "[2001:db8::7]:443", 0, 3, 1500);
	ask(host, PROXY, "127.0.0.1:8080", WEB, 45, 9000);
	measured = host_snapshot(host, 10 * SECOND);
	return view_total_waits(measured);
}
