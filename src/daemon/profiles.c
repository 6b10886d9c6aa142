#include "daemon/profiles.h"

#include <errno.h>
#include <microhttpd.h>
#include <sys/eventfd.h>

#include "base/hash.h"
#include "base/parse.h"
#include "model/profile_store.h"

/* As for Go's own route, which pprof's tools are used to. */
#define DEFAULT_WINDOW "30"

static const struct format {
	const char *name, *type;
	profile_writer *write;
} formats[] = {
	{ "pprof", "application/octet-stream", pprof_write },
	{ "folded", "text/plain; charset=utf-8", folded_write },
	{ "html", "text/html; charset=utf-8", flame_write },
	{ "text", "text/plain; charset=utf-8", hottest_write },
};

struct profile_request {
	struct profile_job job;
	struct request *request;
	const struct format *format;
	struct profile_request *prev, *next;
};

static unsigned status_of(int result)
{
	if (result == -ENOENT)
		return MHD_HTTP_NOT_FOUND;
	return result == -ENOTUNIQ || result == -EINVAL ? MHD_HTTP_BAD_REQUEST
							: MHD_HTTP_SERVICE_UNAVAILABLE;
}

static void reply(struct profile_request *pending)
{
	struct profile_job *job = &pending->job;

	if (job->result < 0) {
		request_reply_text(pending->request, status_of(job->result), "%s", job->error.text);
	} else {
		struct body *body = body_from_buffer(&job->content, pending->format->type);

		body->compressed = job->write == pprof_write;
		request_reply(pending->request, MHD_HTTP_OK, body, buffer_text(&job->notes));
	}
	selector_free(job->selector);
	buffer_release(&job->notes);
	free(pending);
}

static void reply_to_done(struct profiles *profiles)
{
	struct profile_request *pending, *next;

	DL_FOREACH_SAFE(profiles->requests, pending, next) {
		if (pending->job.done) {
			DL_DELETE(profiles->requests, pending);
			reply(pending);
		}
	}
}

static int on_done(sd_event_source *source, int fd, uint32_t events, void *profiles)
{
	eventfd_t ignored;

	eventfd_read(fd, &ignored);
	reply_to_done(profiles);
	return 0;
}

void profiles_start(struct profiles *profiles, const struct profiler_options *options,
		    sd_event *loop, struct collector *collector)
{
	AUTO_CLOSE int fd = -1;

	profiles->mount = collector_mount(collector);
	if (!options->sampler.hz) {
		error_set(&profiles->problem,
			  "profiling is off; start the daemon without --sample-hz 0");
		return;
	}
	fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (sd_event_add_io(loop, &profiles->done, fd, EPOLLIN, on_done, profiles) < 0) {
		error_set(&profiles->problem,
			  "descriptors have run out; raise the limit on open files");
		return;
	}
	sd_event_source_set_io_fd_own(profiles->done, true);
	profiler_new(options, collector, take_fd(&fd), &profiles->profiler, &profiles->problem);
}

void profiles_stop(struct profiles *profiles)
{
	profiler_free(TAKE(profiles->profiler));
	error_set(&profiles->problem, "the daemon is stopping; try again");
	reply_to_done(profiles);
	sd_event_source_disable_unref(profiles->done);
}

static int parse_query(struct profile_request *pending)
{
	const char *seconds = request_parameter(pending->request, "seconds"),
		   *last = request_parameter(pending->request, "last");
	const char *off_cpu = request_parameter(pending->request, "off_cpu") ?: "0";
	const char *format = request_parameter(pending->request, "format") ?: formats[0].name;
	struct profile_job *job = &pending->job;
	uint64_t *window = last ? &job->last_ns : &job->next_ns;

	job->off_cpu = !streq(off_cpu, "0") && !streq(off_cpu, "false");
	if (last && (seconds || job->off_cpu))
		return fail(&job->error, EINVAL,
			    "last= is the past; seconds= and off_cpu= are the future; give one or "
			    "the other");
	if (parse_duration(last ?: seconds ?: DEFAULT_WINDOW, window, &job->error) < 0)
		return -EINVAL;
	if (!*window || *window > PROFILE_HISTORY_NS)
		return fail(&job->error, EINVAL,
			    "a profile's window is above zero and at most 15m (900 seconds); ask "
			    "for one within that");
	for (size_t i = 0; i < LENGTH(formats); i++)
		if (streq(format, formats[i].name))
			pending->format = &formats[i];
	if (!pending->format)
		return fail(&job->error, EINVAL,
			    "unknown format; choose pprof, folded, html or text");
	job->write = pending->format->write;
	return 0;
}

static int admit(struct profiles *profiles, struct profile_job *job)
{
	int all = 0, off_cpu = 0;

	if (!profiles->profiler)
		return fail(&job->error, EAGAIN, "%s", profiles->problem.text);
	profiles_sweep(profiles);
	for (const struct profile_request *other = profiles->requests; other; other = other->next) {
		all++;
		off_cpu += other->job.off_cpu && !other->job.cancelled;
	}
	if (all >= MAX_PROFILE_REQUESTS || (job->off_cpu && off_cpu >= MAX_OFF_CPU_JOBS))
		return fail(&job->error, EAGAIN,
			    "too many profiles at once: the limit is %d, and %d of them off-CPU; "
			    "try again",
			    MAX_PROFILE_REQUESTS, MAX_OFF_CPU_JOBS);
	return 0;
}

void profiles_serve(struct profiles *profiles, struct request *request)
{
	struct profile_request *pending = NEW(struct profile_request);
	const char *cgroup = request_parameter(request, "cgroup");

	pending->request = request;
	pending->job.result = parse_query(pending) ?: admit(profiles, &pending->job);
	if (pending->job.result < 0) {
		reply(pending);
		return;
	}
	pending->job.selector = cgroup ? selector_new(cgroup, profiles->mount) : NULL;
	DL_APPEND(profiles->requests, pending);
	profiler_submit(profiles->profiler, &pending->job);
}

void profiles_sweep(struct profiles *profiles)
{
	for (struct profile_request *pending = profiles->requests; pending; pending = pending->next)
		if (request_abandoned(pending->request))
			pending->job.cancelled = true;
}
