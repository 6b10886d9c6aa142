/* What the services and jobs of a scenario do in one second, and what their incidents cost. */
#include <math.h>

#include "made_quota.h"
#include "scenario_private.h"

#define CYCLES_FOR_SECOND 3e9
#define MIB (UINT64_C(1) << 20)
#define GROWTH_FOR_SECOND (32 * MIB)
#define USUALLY_AVAILABLE (6144 * MIB)
#define STALLED_CPU_SHARE 0.02

static double varied(struct generator *generator, double exact, double low, double high)
{
	return generator->scenario->exact ? exact : random_between(&generator->random, low, high);
}

static void spend(struct generator *generator, int number, struct spending spending, double ipc)
{
	const struct event_info *events = generator->schema.events;
	double seconds = spending.usual + spending.special + spending.named;

	generator_charge(generator, number, COLUMN_CPU_NS, seconds * SECOND);
	generator_charge(generator, number, events[0].column, seconds * CYCLES_FOR_SECOND);
	generator_charge(generator, number, events[1].column, seconds * CYCLES_FOR_SECOND * ipc);
	generator->spent[number].usual += spending.usual;
	generator->spent[number].special += spending.special;
}

static void make_waiting(struct generator *generator, int number, uint32_t key, double seconds)
{
	generator_lose(generator, number, key, seconds,
		       scenario_is_full(generator->scenario) ? "parse" : NULL);
}

static void run_job(struct generator *generator, const struct incident *incident)
{
	int job = MOST_SERVICES + incident->job;

	spend(generator, job, (struct spending){ 0.2, varied(generator, 0.8, 0.7, 0.8) }, 1);
	step_row(generator->step, generator_id(generator, job))->removed =
		!incident_is_on(incident, generator->second + 1);
}

static void ask_peer(struct generator *generator, const struct incident *incident, double seconds)
{
	struct peer_figures figures = { incident->stall ? 0 : PEER_REPLIES,
					llround(seconds * SECOND) };

	if (incident->kind == INCIDENT_CIRCLE) {
		traffic_call_back(generator, incident->service, incident->job, seconds);
	} else if (incident->kind == INCIDENT_PEER) {
		traffic_add_peer(generator, incident->service, MOST_SERVICES + incident->job,
				 LOCAL_PEER, figures);
	} else {
		figures.blocked_ns = figures.reply_ns;
		traffic_add_peer(generator, incident->service, -1, REMOTE_PEER, figures);
	}
}

static void write_to_disk(struct generator *generator, int number, uint64_t writes, double busy)
{
	struct disk_use *disk = generator->step->header.host_use.disks;

	generator_charge(generator, number, COLUMN_WRITES, (double)writes);
	generator_charge(generator, number, COLUMN_WRITTEN_BYTES, (double)(writes * MIB));
	generator_charge(generator, number, COLUMN_IO_NS, busy * SECOND);
	disk->values[DISK_WRITES] += writes;
	disk->values[DISK_WRITTEN_BYTES] += writes * MIB;
	disk->values[DISK_WRITE_NS] += llround(busy * SECOND);
	disk->values[DISK_BUSY_NS] = MIN(disk->values[DISK_WRITE_NS], SECOND);
}

static void grow(struct generator *generator, int number, uint64_t bytes, uint64_t limit)
{
	struct readings readings = {};

	readings_set(&readings, COLUMN_MEMORY_BYTES, bytes);
	readings_set(&readings, COLUMN_ANON_BYTES, bytes);
	if (limit)
		readings_set(&readings, COLUMN_LIMIT_BYTES, limit);
	step_add_readings(generator->step, generator_id(generator, number), &readings);
	generator_add_place(generator, number,
			    (struct place){ ORIGIN_GROWTH, GROWING_FUNCTION, GROWTH_FOR_SECOND });
}

/* Lets the culprit of a block do its part, and returns its key. */
static uint32_t run_culprit(struct generator *generator, const struct incident *incident)
{
	uint32_t own = generator_id(generator, incident->service);
	int job = MOST_SERVICES + incident->job;
	enum reason reason = incident->kind == INCIDENT_LOCK ? REASON_LOCK : REASON_PEER;
	uint64_t grown = (generator->second - incident->from + 1) * GROWTH_FOR_SECOND;

	switch (incident->kind) {
	case INCIDENT_IO_MAX:
		return cgroup_key(REASON_IO_MAX,
				  cgroup_table_parent(&generator->step->cgroups, own), false);
	case INCIDENT_REMOTE:
		return reason_key(REASON_PEER, CULPRIT_ADDRESS);
	case INCIDENT_STOPPED:
		return reason_key(REASON_STOPPED, CULPRIT_FREEZER);
	case INCIDENT_CIRCLE:
		return cgroup_key(REASON_PEER, generator_id(generator, incident->job), false);
	case INCIDENT_MEMORY_MAX:
	case INCIDENT_MEMORY_HIGH:
		grow(generator, incident->service, MEMORY_LIMIT, MEMORY_LIMIT);
		return cgroup_key(incident->kind == INCIDENT_MEMORY_MAX ? REASON_MEMORY_MAX
									: REASON_MEMORY_HIGH,
				  own, false);
	case INCIDENT_GROWTH:
		grow(generator, job, grown, 0);
		host_use_set(&generator->step->header.host_use, HOST_AVAILABLE_BYTES,
			     USUALLY_AVAILABLE - MIN(grown, USUALLY_AVAILABLE));
		reason = REASON_MEMORY;
		break;
	case INCIDENT_DISK:
		if (scenario_is_full(generator->scenario))
			write_to_disk(generator, job, 200, 0.94);
		reason = REASON_DISK;
		break;
	default:
		break;
	}
	run_job(generator, incident);
	return cgroup_key(reason, generator_id(generator, job), false);
}

static void block(struct generator *generator, const struct incident *incident, double seconds)
{
	uint32_t key = run_culprit(generator, incident);

	generator_lose(generator, incident->service, key, seconds,
		       incident->function ?: BLOCKED_FUNCTION);
	if (key_reason(key) == REASON_PEER)
		ask_peer(generator, incident, seconds);
}

static void run_new_function(struct generator *generator, const struct incident *incident,
			     struct spending *spending, double seconds)
{
	if (!incident->function) {
		spending->special += seconds;
		return;
	}
	spending->named += seconds;
	generator_add_place(generator, incident->service,
			    (struct place){ ORIGIN_CPU, incident->function, seconds });
}

/* Returns the seconds by which it delays the replies. */
static double suffer(struct generator *generator, const struct incident *incident,
		     struct spending *spending, double *ipc)
{
	double size = incident->size * varied(generator, 1, 0.7, 1.3);
	uint32_t own = generator_id(generator, incident->service);

	if (incident->kind == INCIDENT_JOB || incident->kind == INCIDENT_CACHE)
		run_job(generator, incident);
	if (incident->kind <= INCIDENT_QUOTA)
		spending->usual -= MIN(size, spending->usual) / 2;
	switch (incident->kind) {
	case INCIDENT_JOB:
	case INCIDENT_OWN:
		make_waiting(
			generator, incident->service,
			cgroup_key(REASON_CPU,
				   incident->kind == INCIDENT_OWN
					   ? own
					   : generator_id(generator, MOST_SERVICES + incident->job),
				   false),
			size);
		break;
	case INCIDENT_QUOTA:
		make_waiting(generator, incident->service, CULPRIT_THROTTLED, size);
		readings_add(&step_row(generator->step,
				       cgroup_table_parent(&generator->step->cgroups, own))
				      ->readings,
			     MADE_QUOTA(50000, 100000, 10, 10, (uint64_t)(size * 1e6)));
		break;
	case INCIDENT_DRIFT:
		size = size * (generator->second - incident->from) /
		       (incident->to - incident->from);
		run_new_function(generator, incident, spending, size);
		break;
	case INCIDENT_FUNCTION:
		run_new_function(generator, incident, spending, size);
		break;
	case INCIDENT_LOAD:
		spending->usual *=
			1 + incident->size / generator->scenario->services[incident->service].cpus;
		return 0;
	case INCIDENT_CACHE:
		*ipc *= 1 - size;
		return spending->usual * size;
	case INCIDENT_SURGE:
		return 0;
	case INCIDENT_SLEEP:
		generator_add_place(
			generator, incident->service,
			(struct place){ ORIGIN_SLEEP, incident->function ?: SLEEP_FUNCTION, size });
		break;
	case INCIDENT_SLOW:
		break;
	default:
		block(generator, incident, size);
	}
	return size;
}

static void run_service(struct generator *generator, int number)
{
	const struct scenario *scenario = generator->scenario;
	const struct service *service = &scenario->services[number];
	struct traffic *traffic = &generator->traffic[number];
	double waiting =
		service->cpus * service->waiting * exp(3 * generator_wave(generator, number, 1));
	struct spending spending = { service->cpus * exp(generator_wave(generator, number, 0)) };
	double ipc = 1.5 * exp(generator_wave(generator, number, 2) / 3);

	if (traffic->usual) {
		double load = MAX(traffic->served / traffic->usual, STALLED_CPU_SHARE);

		spending.usual *= load;
		waiting *= load;
	}
	/* It is busy as it starts. */
	if (service->born && generator->second < service->born + 8)
		spending.usual += 1;
	if (random_between(&generator->random, 0, 1) < service->spikes)
		waiting *= random_between(&generator->random, 3, 10);
	for (int other = 0; other < MOST_SERVICES && scenario->services[other].cpus; other++)
		make_waiting(generator, number,
			     cgroup_key(REASON_CPU, generator_id(generator, other), false),
			     waiting / (2 << other));
	for (const struct incident *incident = scenario->incidents; incident->size; incident++)
		if (incident->service == number && incident_is_on(incident, generator->second))
			traffic->lost += suffer(generator, incident, &spending, &ipc);
	traffic->waited = waiting;
	spend(generator, number, spending, ipc);
	step_row(generator->step, generator_id(generator, number))->removed =
		generator->second + 1 == service->dies;
}

static void measure_host(struct host_use *use)
{
	*use = (struct host_use){ .n_disks = 1,
				  .disks = {
					  { BUSY_DISK, .values = { 0, 4 * MIB, 0, 4, 0, SECOND / 50,
								   SECOND / 50 } } } };
	host_use_set(use, HOST_DISKS_MEASURED_NS, SECOND);
	host_use_set(use, HOST_TOTAL_BYTES, 8192 * MIB);
	host_use_set(use, HOST_AVAILABLE_BYTES, USUALLY_AVAILABLE);
}

static void forget_blocks_and_replies(struct step *step)
{
	for (enum measure each = MEASURE_DISK; each <= MEASURE_CALLS; each++) {
		step->header.schema.absent |= COLUMN_BIT(measure_table[each].column);
		FOR_EACH(row, step->rows) {
			if (!row->self)
				continue;
			row->self->usage[measure_table[each].column] = 0;
			row->self->peers.count = 0;
		}
	}
}

void generate_counts(struct generator *generator)
{
	struct snapshot_header *header = &generator->step->header;

	step_clear(generator->step);
	header->started_ns = DAWN + generator->second * SECOND;
	header->time_ns = header->started_ns + SECOND;
	header->elapsed_ns = SECOND;
	if (scenario_is_full(generator->scenario))
		measure_host(&header->host_use);
	traffic_offer(generator);
	for (int n = 0; n < MOST_SERVICES && generator->scenario->services[n].cpus; n++)
		if (generator->second >= generator->scenario->services[n].born &&
		    generator->second < (generator->scenario->services[n].dies ?: INT32_MAX))
			run_service(generator, n);
	traffic_reply(generator);
	header->schema.absent = generator->schema.absent;
	if (generator->second < generator->scenario->upgraded)
		forget_blocks_and_replies(generator->step);
}
