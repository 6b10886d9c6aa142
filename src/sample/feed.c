#include "sample/feed.h"

#include <asm/ptrace.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/hash.h"
#include "sample/channel.h"
#include "sample/perf_ring.h"

#define PROCESS_RINGS (16 << 20)
#define LARGEST_PROCESS_RING (256 << 10)
#define MOST_SHARES 256

#if defined(__x86_64__)
const __u32 feed_registers_size = sizeof(struct pt_regs),
	    feed_sp_index = offsetof(struct pt_regs, rsp) / 8;
#elif defined(__aarch64__)
const __u32 feed_registers_size = sizeof(struct user_pt_regs),
	    feed_sp_index = offsetof(struct user_pt_regs, sp) / 8;
#endif

struct channel {
	struct channel_options options; /* without `sample` for the process events */
	struct channel *prev, *next;
	struct perf_ring rings[];
};

struct source {
	struct perf_ring *ring;
	const struct channel_options *options;
};

struct feed {
	struct feed_handlers handlers;
	struct channel *channels; /* the first has the process events */
	int epoll, n_cpus;
	ARRAY(struct source) ready;
	struct buffer record;
};

/* The kernel's records, after their header. */
union record_body {
	struct {
		uint32_t pid, parent, tid;
	} task;
	struct {
		uint32_t pid, tid;
		uint64_t start, length, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char name[1];
	} map;
	struct {
		uint64_t start;
		uint32_t length;
		uint16_t type, flags;
		char name[1];
	} symbol;
	struct {
		uint64_t time_ns;
		uint32_t size;
		char data[4];
	} raw;
	struct {
		uint64_t id, count;
	} lost;
};

size_t feed_ring_size(size_t budget, size_t most)
{
	size_t shares = MIN(get_nprocs(), MOST_SHARES);

	while (most * shares > budget)
		most /= 2;
	return most;
}

static int publish(const struct bpf_map *map, int cpu, const struct perf_ring *ring)
{
	return map && ring->control
		       ? bpf_map_update_elem(bpf_map__fd(map), &cpu, &ring->fd, BPF_ANY)
		       : 0;
}

static bool includes(const cpu_set_t *cpus, int cpu)
{
	return !cpus || CPU_ISSET(cpu, cpus);
}

static int open_rings(struct feed *feed, struct channel *channel)
{
	const struct channel_options *options = &channel->options;

	for (int cpu = 0; cpu < feed->n_cpus; cpu++) {
		struct perf_ring *ring = &channel->rings[cpu];
		int r;

		perf_ring_close(ring);
		if (!includes(feed->handlers.watched, cpu) || !includes(options->cpus, cpu))
			continue;
		r = perf_ring_open(ring, cpu, options->ring_size, !options->sample);
		if (r == -ENODEV)
			continue;
		if (r == 0)
			r = publish(options->samples, cpu, ring);
		if (r == 0)
			r = publish(options->alarms, cpu, &feed->channels->rings[cpu]);
		if (r < 0)
			return r;
		if (epoll_ctl(feed->epoll, EPOLL_CTL_ADD, ring->fd,
			      &(struct epoll_event){ EPOLLIN | EPOLLET }) < 0)
			return -errno;
	}
	return 0;
}

int feed_open_channel(struct feed *feed, const struct channel_options *options,
		      struct channel **result)
{
	struct channel *channel =
		xcalloc(1, sizeof(*channel) + feed->n_cpus * sizeof(struct perf_ring));

	channel->options = *options;
	DL_APPEND(feed->channels, channel);
	*result = channel;
	return open_rings(feed, channel);
}

void feed_close_channel(struct feed *feed, struct channel *channel)
{
	if (!channel)
		return;
	for (int cpu = 0; cpu < feed->n_cpus; cpu++)
		perf_ring_close(&channel->rings[cpu]);
	DL_DELETE(feed->channels, channel);
	free(channel);
}

int feed_reopen(struct feed *feed)
{
	int r = 0;

	for (struct channel *channel = feed->channels; channel && r == 0; channel = channel->next)
		r = open_rings(feed, channel);
	feed->handlers.process(feed->handlers.context,
			       &(struct process_event){ PROCESS_EVENTS_LOST });
	return r;
}

int feed_new(const struct feed_handlers *handlers, struct feed **result)
{
	struct feed *feed = *result = NEW(struct feed);
	struct channel_options options = { .ring_size = feed_ring_size(PROCESS_RINGS,
								       LARGEST_PROCESS_RING) };
	struct channel *processes;

	feed->handlers = *handlers;
	feed->n_cpus = libbpf_num_possible_cpus();
	feed->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (feed->epoll < 0)
		return -errno;
	return feed_open_channel(feed, &options, &processes);
}

int feed_fail(struct error *error, int number)
{
	return fail(error, number,
		    "cannot open perf buffers: %s; grant CAP_IPC_LOCK, and raise the limit on open "
		    "files",
		    strerror(number));
}

void feed_free(struct feed *feed)
{
	if (!feed)
		return;
	feed_close_channel(feed, feed->channels);
	close_at(&feed->epoll);
	buffer_release(&feed->record);
	free(feed->ready.items);
	free(feed);
}

const cpu_set_t *feed_watched(const struct feed *feed)
{
	return feed->handlers.watched;
}

const cpu_set_t *feed_traced(const struct feed *feed)
{
	return feed->handlers.traced;
}

int feed_fd(const struct feed *feed)
{
	return feed->epoll;
}

/* Returns false for a record that tells nothing about a whole process. */
static bool decode(const struct perf_event_header *header, struct process_event *event)
{
	const union record_body *body = (const void *)(header + 1);

	*event = (struct process_event){ .pid = body->task.pid, .parent = body->task.parent };
	switch (header->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->kind = header->type == PERF_RECORD_FORK ? PROCESS_FORK : PROCESS_EXIT;
		return body->task.pid == body->task.tid;
	case PERF_RECORD_COMM:
		event->kind = PROCESS_EXEC;
		return header->misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_MMAP2:
		event->kind = PROCESS_MAP;
		event->code =
			(struct mapping_key){ body->map.start, body->map.length, body->map.offset,
					      makedev(body->map.major, body->map.minor),
					      body->map.inode };
		event->name = body->map.name;
		/* Another tool's request for build ids can replace the inode in everyone's record.
		 */
		if (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
			event->code.device = event->code.inode = 0;
		return true;
	case PERF_RECORD_KSYMBOL:
		*event =
			(struct process_event){ .code = { body->symbol.start, body->symbol.length },
						.name = body->symbol.name };
		event->kind = body->symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
				      ? KERNEL_CODE_REMOVED
				      : KERNEL_CODE_ADDED;
		return true;
	default:
		*event = (struct process_event){ PROCESS_EVENTS_LOST, .lost = body->lost.count };
		return header->type == PERF_RECORD_LOST;
	}
}

static void dispatch(struct feed *feed, const struct channel_options *options)
{
	const struct perf_event_header *header = (const void *)feed->record.data;
	const union record_body *body = (const void *)(header + 1);
	struct process_event event;

	/* A sample moves to the start of the record, where it is aligned. */
	if (header->type == PERF_RECORD_SAMPLE && options->sample)
		options->sample(options->context,
				memmove(feed->record.data, body->raw.data, body->raw.size));
	else if (!options->sample && decode(header, &event))
		feed->handlers.process(feed->handlers.context, &event);
}

/* Whatever a sample depends on was written before the sample was taken. So the heads are read after
 * the clock, and later records wait for the next call. */
uint64_t feed_read(struct feed *feed)
{
	struct epoll_event ignored[64];
	uint64_t now;

	while (epoll_wait(feed->epoll, ignored, LENGTH(ignored), 0) == LENGTH(ignored))
		;
	now = now_ns();
	for (struct channel *channel = feed->channels; channel; channel = channel->next) {
		for (struct perf_ring *ring = channel->rings; ring < channel->rings + feed->n_cpus;
		     ring++) {
			perf_ring_refresh(ring);
			if (perf_ring_peek(ring) && ring->next_time_ns <= now)
				PUSH(feed->ready, ((struct source){ ring, &channel->options }));
		}
	}
	while (feed->ready.count) {
		struct source *first = feed->ready.items;

		FOR_EACH(source, feed->ready)
			if (source->ring->next_time_ns < first->ring->next_time_ns)
				first = source;
		if (!feed->handlers.has_room(feed->handlers.context)) {
			feed->ready.count = 0;
			return first->ring->next_time_ns;
		}
		perf_ring_take(first->ring, &feed->record);
		dispatch(feed, first->options);
		if (!perf_ring_peek(first->ring) || first->ring->next_time_ns > now)
			*first = feed->ready.items[--feed->ready.count];
	}
	return now;
}
