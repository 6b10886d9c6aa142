#include "daemon/profile_run.h"

#include <errno.h>
#include <inttypes.h>

#include "base/hash.h"
#include "output/human.h"

#define MAX_OFF_CPU_TRACES 50000

/* A thread that is blocked now. */
struct block {
	uint32_t tid;
	uint64_t since_ns, weight;
	const struct trace *trace;
	UT_hash_handle hh;
};

struct roots {
	const struct selector *selector;
	ARRAY(uint64_t) ids;
};

static void offer(void *selector, uint64_t id, const char *path)
{
	selector_offer(selector, path);
}

/* A cgroup that has departed from the tree may still have samples. */
static void offer_sampled(struct selector *selector, const struct profile *profile)
{
	FOR_EACH(entry, profile->entries) {
		AUTO_FREE char *path = xstrdup(entry->trace->cgroup);

		for (; *path == '/'; *strrchr(path, '/') = '\0')
			selector_offer(selector, path);
	}
}

static int resolve(struct profile_job *job, struct profile_site *site,
		   const struct profile *sampled)
{
	if (!job->selector)
		return 0;
	do {
		tree_visit(monitor_tree(collector_lock(site->collector)), offer, job->selector);
		collector_unlock(site->collector);
		offer_sampled(job->selector, sampled);
	} while (selector_needs_another_pass(job->selector));
	return selector_decide(job->selector, &job->error);
}

static void add_root(void *context, uint64_t id, const char *path)
{
	struct roots *roots = context;

	if (selector_includes(roots->selector, path))
		PUSH(roots->ids, id);
}

static int start_off_cpu(struct profile_run *run, struct profile_site *site)
{
	struct roots roots = { run->job->selector };
	int r;

	if (roots.selector) {
		tree_visit(monitor_tree(collector_lock(site->collector)), add_root, &roots);
		collector_unlock(site->collector);
	}
	r = off_cpu_new(site->feed,
			&(struct off_cpu_options){ roots.ids.items, roots.ids.count, run },
			&run->off_cpu, &run->job->error);
	free(roots.ids.items);
	return r;
}

void profile_run_begin(struct profile_run *run, struct profile_site *site)
{
	struct profile_job *job = run->job;
	uint64_t now;

	if (job->next_ns)
		job->result = resolve(job, site, &(struct profile){});
	if (job->off_cpu && job->result == 0)
		job->result = start_off_cpu(run, site);
	now = now_ns();
	run->from_ns = now - MIN(job->last_ns, now - site->started_at);
	run->to_ns = job->result < 0 ? now : now + job->next_ns;
}

static void end_block(struct profile_run *run, struct profile_site *site, struct block *block,
		      uint64_t time_ns)
{
	uint64_t from_ns = MAX(block->since_ns, run->from_ns), to_ns = MIN(time_ns, run->to_ns);

	if (from_ns < to_ns && tally_size(&run->tally) >= MAX_OFF_CPU_TRACES &&
	    profile_store_is_last_ref(block->trace))
		run->dropped++;
	else if (from_ns < to_ns)
		tally_add(&run->tally, block->trace, block->weight,
			  (to_ns - from_ns) * block->weight);
	HASH_DEL(run->blocks, block);
	profile_store_unref(site->store, block->trace);
	free(block);
}

void profile_run_add(struct profile_run *run, struct profile_site *site,
		     const struct ticket *ticket, const struct trace *trace)
{
	struct block *block;

	/* A block whose end was lost counts for nothing, as its length is unknown. */
	HASH_GET(run->blocks, ticket->tid, block);
	if (block)
		end_block(run, site, block, trace ? 0 : ticket->time_ns);
	if (!trace)
		return;
	block = NEW(struct block);
	*block = (struct block){ ticket->tid, ticket->time_ns, ticket->weight, trace };
	HASH_PUT(run->blocks, tid, block);
}

void profile_run_stop(struct profile_run *run)
{
	run->dropped += off_cpu_free(TAKE(run->off_cpu));
}

static void add_runtime_notes(struct buffer *notes, const struct profile *profile)
{
	static const char *const hints[][2] = {
		{ JIT_NODE, "Node.js frames have no names; start node with --perf-basic-prof "
			    "--interpreted-frames-native-stack" },
		{ JIT_JAVA, "Java frames have no names; start java with -XX:+PreserveFramePointer, "
			    "and run 'jcmd PID Compiler.perfmap' before asking" },
		{ JIT_OTHER, "generated code has no names; have its runtime write "
			     "/tmp/perf-PID.map (python -X perf, DOTNET_PerfMapEnabled=1)" },
	};
	bool nameless[LENGTH(hints)] = {};
	uint64_t cut = 0, all = 0;

	FOR_EACH(entry, profile->entries) {
		all += entry->samples;
		for (uint64_t i = 0; i < entry->trace->n_frames; i++) {
			const struct frame *frame = entry->trace->frames[i];

			cut += i == 0 && frame->kind == FRAME_CUT ? entry->samples : 0;
			for (size_t hint = 0;
			     !frame->function && frame->process && hint < LENGTH(hints); hint++)
				nameless[hint] |= streq(frame->file, hints[hint][0]);
		}
	}
	for (size_t hint = 0; hint < LENGTH(hints); hint++)
		if (nameless[hint])
			buffer_printf(notes, "some %s\n", hints[hint][1]);
	if (cut)
		buffer_printf(notes,
			      "%" PRIu64 " of %" PRIu64
			      " stacks are cut, and marked with the cause\n",
			      cut, all);
}

static void add_notes(struct profile_run *run, const struct profile_site *site,
		      const struct profile *profile)
{
	struct buffer *notes = &run->job->notes;
	uint64_t evicted_until = profile_store_evicted_until(site->store);

	if (!profile->entries.count)
		buffer_printf(
			notes, "no samples in these %s; %s\n",
			human_duration(profile->duration_ns).text,
			profile->off_cpu
				? "no task was blocked"
				: "try a longer window, or --off-cpu to see where tasks block");
	if (!profile->off_cpu && evicted_until >= run->from_ns)
		buffer_printf(notes,
			      "only the last %s fit the memory budget; raise --profile-memory\n",
			      human_duration(run->to_ns - MIN(evicted_until, run->to_ns)).text);
	if (run->dropped)
		buffer_printf(notes, "%" PRIu64 " blocks were dropped; choose a smaller cgroup\n",
			      run->dropped);
	add_runtime_notes(notes, profile);
}

static void write_profile(struct profile_run *run, struct profile_site *site)
{
	const struct sampler_options *sampler = &site->options->sampler;
	struct profile_job *job = run->job;
	struct profile profile = { .off_cpu = job->off_cpu,
				   .duration_ns = run->to_ns - run->from_ns,
				   .start_ns =
					   clock_ns(CLOCK_REALTIME) - (now_ns() - run->from_ns) };
	size_t kept = 0;

	if (!job->off_cpu) {
		profile.event = sampler->on_event && sampler->event.source != SOURCE_CLOCK
					? sampler->event.name
					: NULL;
		profile.period = sampler_period(sampler);
		tally_add_window(&run->tally, site->store, run->from_ns, run->to_ns);
	}
	tally_list(&run->tally, &profile);
	if (!job->next_ns)
		job->result = resolve(job, site, &profile);
	if (job->result == 0) {
		FOR_EACH(entry, profile.entries)
			if (!job->selector ||
			    selector_includes(job->selector, entry->trace->cgroup))
				profile.entries.items[kept++] = *entry;
		profile.entries.count = kept;
		add_notes(run, site, &profile);
		profile.notes = buffer_text(&job->notes);
		profile.selection = job->selector ? selector_path(job->selector) : NULL;
		job->write(&profile, &job->content);
	}
	free(profile.entries.items);
}

void profile_run_finish(struct profile_run *run, struct profile_site *site)
{
	while (run->blocks)
		end_block(run, site, run->blocks, run->to_ns);
	site->losses[LOSS_SAMPLE_DROPPED] += run->dropped;
	if (run->job->cancelled)
		run->job->result =
			fail(&run->job->error, ECANCELED,
			     "the profile was cancelled, or the daemon is stopping; try again");
	if (run->job->result == 0)
		write_profile(run, site);
	tally_release(&run->tally, site->store);
}
