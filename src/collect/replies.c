#include "collect/replies.h"

#include <errno.h>

#include "base/clock.h"
#include "base/random.h"
#include "host/loader.h"

#include "cgprofd/replies.h"
#include "replies.skel.h"

#define FLUSH_INTERVAL_NS (SECOND / 4)

struct replies {
	struct replies_bpf *bpf;
	uint64_t *losses;
	struct mapped_array cpu_losses;
	struct reply_losses collected; /* the sum of those, at the last collection */
	int n_cpus;
	uint64_t flushed_at;
	ARRAY(struct reply_tally) taken;
};

static int load(struct replies *replies)
{
	uint32_t n_tallies = MAX(MIN_TALLIES, replies->n_cpus * TALLIES_PER_CPU);
	struct replies_bpf *bpf = replies_bpf__open();
	int r;

	if (!bpf)
		return -errno;
	replies->bpf = bpf;
	bpf->rodata->seed = random_number();
	bpf_map__set_max_entries(bpf->maps.peer_tallies, n_tallies);
	bpf_map__set_max_entries(bpf->maps.cgroup_tallies, n_tallies);
	bpf_map__set_max_entries(bpf->maps.losses, replies->n_cpus);
	r = replies_bpf__load(bpf);
	if (r == 0)
		r = mapped_array_open(&replies->cpu_losses, bpf->maps.losses);
	return r < 0 ? r : replies_bpf__attach(bpf);
}

int replies_new(uint64_t losses[LOSS_COUNT], struct replies **result, struct error *error)
{
	struct replies *replies = NEW(struct replies);
	int r;

	replies->losses = losses;
	replies->n_cpus = libbpf_num_possible_cpus();
	r = replies->n_cpus < 0 ? replies->n_cpus : load(replies);
	if (r < 0) {
		replies_free(replies);
		return loader_fail(error, -r, "replies");
	}
	*result = replies;
	return 0;
}

void replies_free(struct replies *replies)
{
	if (!replies)
		return;
	mapped_array_close(&replies->cpu_losses);
	replies_bpf__destroy(replies->bpf);
	free(replies->taken.items);
	free(replies);
}

int replies_connections_fd(const struct replies *replies)
{
	return bpf_map__fd(replies->bpf->maps.connections);
}

void replies_flush(struct replies *replies, bool in_full)
{
	struct replies_bpf *bpf = replies->bpf;
	uint64_t now = now_ns();
	uint32_t count;

	if (!in_full && now - replies->flushed_at < FLUSH_INTERVAL_NS)
		return;
	replies->flushed_at = now;
	program_run_if(&bpf->bss->has_watched, bpf->progs.sweep_requests, now);
	do {
		count = program_run_if(&bpf->bss->has_tallies, bpf->progs.drain_replies, now);
		for (uint32_t i = 0; i < count; i++)
			PUSH(replies->taken, bpf->bss->drained[i]);
	} while (count == DRAIN_BATCH);
}

struct address endpoint_address(const struct endpoint *endpoint)
{
	return address_make(endpoint->address, sizeof(endpoint->address), (uint16_t)endpoint->port);
}

static void charge(const struct reply_tally *tally, struct tree *tree, uint64_t *system)
{
	struct peer_figures figures = { tally->replies, tally->reply_ns };
	struct address address = endpoint_address(&tally->peer);
	uint64_t usage[MAX_WIDTH] = {
		[COLUMN_REPLIES] = tally->replies, [COLUMN_REPLY_NS] = tally->reply_ns
	};

	if (tally->kind != TALLY_GIVEN) {
		tree_add_peer(tree, tally->owner, tally->kind == TALLY_AWAITED ? &address : NULL,
			      tally->other, &figures);
		return;
	}
	tree_charge(tree, tally->owner, usage);
	system[COLUMN_REPLIES] += tally->replies;
	system[COLUMN_REPLY_NS] += tally->reply_ns;
}

static void collect_losses(struct replies *replies)
{
	struct reply_losses sum = {}, *last = &replies->collected;
	struct reply_tally ownerless = { .kind = TALLY_GIVEN };

	for (int cpu = 0; cpu < replies->n_cpus; cpu++) {
		const volatile struct reply_losses *lost =
			mapped_array_at(&replies->cpu_losses, cpu);

		sum.untimed += lost->untimed;
		sum.given_up += lost->given_up;
		sum.no_room += lost->no_room;
		sum.folded += lost->folded;
		sum.replies += lost->replies;
		sum.reply_ns += lost->reply_ns;
	}
	replies->losses[LOSS_REPLY_UNTIMED] = sum.untimed;
	replies->losses[LOSS_REPLY_GIVEN_UP] = sum.given_up;
	replies->losses[LOSS_TOO_MANY_CONNECTIONS] = sum.no_room;
	replies->losses[LOSS_PEER_FOLDED] += sum.folded - last->folded;
	ownerless.replies = sum.replies - last->replies;
	ownerless.reply_ns = sum.reply_ns - last->reply_ns;
	if (ownerless.replies || ownerless.reply_ns)
		PUSH(replies->taken, ownerless);
	*last = sum;
}

void replies_collect(struct replies *replies, struct tree *tree, uint64_t *system,
		     struct slow_servers *slow_servers)
{
	uint64_t now = now_ns();

	collect_losses(replies);
	FOR_EACH(tally, replies->taken) {
		charge(tally, tree, system);
		if (tally->kind == TALLY_GIVEN)
			slow_servers_add(slow_servers, tally->owner, tally->reply_ns, now);
	}
	replies->taken.count = 0;
}
