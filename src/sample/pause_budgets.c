#include "sample/pause_budgets.h"

#include "base/clock.h"
#include "base/hash.h"

/* A host has the budgets of two cgroups for each so many CPUs. */
#define CPUS_PER_SHARE 4
#define BURST_SECONDS 2
#define BURST_SAMPLES 4

static const struct {
	double share;  /* of the rate at which a CPU is sampled, for one cgroup */
	uint8_t shift; /* the least */
} classes[PAUSE_CLASSES] = {
	[CLASS_BLOCK] = { 1.0 / 2, 0 },
	[CLASS_WAIT] = { 1.0 / 4, 1 },
	[CLASS_SLEEP] = { 1.0 / 16, 5 },
};

static int32_t depth_of(double rate)
{
	return (int32_t)MIN((BURST_SECONDS * rate + BURST_SAMPLES) * SAMPLE_LEVEL, INT32_MAX / 4.0);
}

struct pause_budgets pause_budgets_make(struct pause_board *board, uint32_t hz, int n_cpus)
{
	double shares = 2.0 * MAX(n_cpus, CPUS_PER_SHARE) / CPUS_PER_SHARE;
	struct pause_budgets budgets;

	for (int class = 0; class < PAUSE_CLASSES; class ++) {
		budgets.cgroup[class] = hz * classes[class].share;
		budgets.host[class] = hz * classes[class].share * shares;
		board->depths[false][class] = depth_of(budgets.cgroup[class]);
		board->depths[true][class] = depth_of(budgets.host[class]);
		board->shifts[HOST_BUDGET][class] = classes[class].shift;
	}
	return budgets;
}

/* With a shift the level may sink below 0, which shows that the budget is not being used. */
static void drain(struct pause_board *board, size_t index, enum pause_class class, double rate,
		  uint64_t elapsed_ns)
{
	int32_t *level = &board->levels[index][class];
	int32_t before = __atomic_load_n(level, __ATOMIC_RELAXED);
	uint8_t *shift = &board->shifts[index][class];
	bool raised = *shift > (index == HOST_BUDGET ? classes[class].shift : 0);
	double after;

	if (!before && !raised)
		return;
	after = before - rate * SAMPLE_LEVEL * (double)elapsed_ns / SECOND;
	if (raised && after <= -depth_of(rate) / 4.0) {
		--*shift;
		after = 0;
	}
	__atomic_fetch_add(level, (int32_t)(raised ? after : MAX(after, 0)) - before,
			   __ATOMIC_RELAXED);
}

void pause_budgets_drain(const struct pause_budgets *budgets, struct pause_board *board,
			 uint64_t elapsed_ns)
{
	for (size_t i = 0; i <= HOST_BUDGET; i++)
		for (int class = 0; class < PAUSE_CLASSES; class ++)
			drain(board, i, class,
			      (i == HOST_BUDGET ? budgets->host : budgets->cgroup)[class],
			      elapsed_ns);
}

double pause_quantum_ns(const struct pause_board *board, uint64_t cgroup, enum pause_class class)
{
	unsigned shift = board->shifts[hash_bits(cgroup, BUDGET_BITS)][class] +
			 board->shifts[HOST_BUDGET][class];

	return (double)CERTAIN * (double)(UINT64_C(1) << shift) / MAX(board->hz, 1);
}

double pause_least_quantum_ns(const struct pause_board *board, enum pause_class class)
{
	return (double)CERTAIN * (1 << classes[class].shift) / MAX(board->hz, 1);
}
