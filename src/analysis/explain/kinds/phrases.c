#include "analysis/explain/kinds/phrases.h"

#include <inttypes.h>

#include "base/json_writer.h"
#include "cgroup/path_name.h"

/* A server that gives this many times its usual replies is said to. */
#define MORE_REPLIES 1.5

void phrase_cgroup(struct buffer *out, const struct name_table *names, const char *cgroup)
{
	AUTO(path_unref)
	struct path *path = *cgroup == '/' && cgroup[1] ? name_table_path(names, cgroup) : NULL;
	AUTO_BUFFER struct buffer name = {};

	if (path && !is_glob(cgroup))
		path_add_short_name(&name, path);
	else
		buffer_puts(&name, streq(cgroup, "/") ? "the root cgroup" : cgroup);
	text_add_printable(out, buffer_text(&name));
}

void phrase_percent(struct buffer *out, double share)
{
	buffer_printf(out, share >= 0.0095 || share < 0.0005 ? "%.0f%%" : "%.1f%%", 100 * share);
}

void phrase_cpus(struct buffer *out, double cpus)
{
	buffer_printf(out, "%.*f", cpus >= 10 ? 1 : cpus >= 0.0095 || cpus < 0.0005 ? 2 : 3, cpus);
}

/* Several threads can wait for more than all of the time. */
void phrase_waiting(struct buffer *out, double level)
{
	if (level > 1) {
		buffer_printf(out, "with %.1f threads on average", level);
		return;
	}
	phrase_percent(out, level);
	buffer_puts(out, " of the time");
}

void phrase_wait_levels(struct buffer *out, const struct finding *finding)
{
	phrase_waiting(out, finding->level);
	buffer_puts(out, " (usually ");
	if (finding->level > 1)
		phrase_cpus(out, finding->usual);
	else
		phrase_percent(out, finding->usual);
	buffer_putc(out, ')');
}

void phrase_function(struct buffer *out, const struct function_share *function,
		     const struct finding *with_process)
{
	bool process = with_process && with_process->process;

	text_add_printable(out, function->name ?: "nameless code");
	buffer_puts(out, " (");
	if (!process || !streq(with_process->process, function->file))
		text_add_printable(out, function->file);
	if (process) {
		buffer_puts(out, streq(with_process->process, function->file) ? "" : " in ");
		text_add_printable(out, with_process->process);
		buffer_printf(out, ", pid %u", with_process->pid);
	}
	buffer_putc(out, ')');
}

static void add_caller(struct buffer *out, const struct finding *finding)
{
	if (!finding->caller.file)
		return;
	buffer_puts(out, " below ");
	phrase_function(out, &finding->caller, NULL);
}

void phrase_culprits_function(struct buffer *out, const struct finding *finding)
{
	phrase_function(out, &finding->function, finding);
	add_caller(out, finding);
}

void phrase_hottest(struct buffer *out, const struct finding *finding)
{
	if (finding->verdict != VERDICT_HOTTEST && finding->verdict != VERDICT_RISEN)
		return;
	buffer_puts(out, ", ");
	if (finding->function.share >= MOSTLY) {
		buffer_puts(out, "mostly");
	} else {
		buffer_puts(out, finding->verdict == VERDICT_RISEN ? "now " : "");
		phrase_percent(out, finding->function.share);
		buffer_puts(out, " of it");
	}
	buffer_puts(out, " in ");
	phrase_culprits_function(out, finding);
}

static void add_part(struct buffer *out, const struct function_share *function, const char *change,
		     const char *where)
{
	if (function->share >= 0.995)
		buffer_puts(out, "all");
	else
		phrase_percent(out, function->share);
	buffer_printf(out, " of the %s is %s ", change, where);
	phrase_function(out, function, NULL);
}

/* A caller with about the function's own part needs no figure beside it. */
static void add_mix(struct buffer *out, const struct finding *finding, bool more)
{
	const struct function_share *function = &finding->function, *caller = &finding->caller;
	bool apart = caller->file && (!function->file || caller->share > function->share + 0.1);
	const char *change = more ? "rise" : "fall";

	if (finding->verdict == VERDICT_SAME_MIX)
		buffer_printf(out, "; it is %s of the same work", more ? "more" : "less");
	else if (finding->verdict == VERDICT_OTHER_MIX)
		buffer_puts(out, "; the mix is different");
	if (apart) {
		buffer_puts(out, ": ");
		add_part(out, caller, change, "below");
	}
	if (function->file) {
		buffer_puts(out, finding->verdict == VERDICT_TOO_FEW		 ? "; "
				 : finding->verdict == VERDICT_SAME_MIX || apart ? ", and "
										 : ": ");
		add_part(out, function, change, "in");
		if (!apart)
			add_caller(out, finding);
	} else if (finding->verdict == VERDICT_TOO_FEW) {
		buffer_printf(out,
			      "; there are too few samples (%" PRIu64 ") to tell in which function",
			      finding->samples);
	}
}

static void add_functions(struct buffer *out, const struct finding *finding, bool more)
{
	if (finding->verdict == VERDICT_HOTTEST)
		phrase_hottest(out, finding);
	else
		add_mix(out, finding, more);
}

void phrase_cpu_change(struct buffer *out, const struct finding *finding, double cpus, double usual)
{
	buffer_puts(out, finding->lasts ? " uses " : " used ");
	phrase_cpus(out, cpus);
	buffer_printf(out, " CPUs, %s from ", cpus > usual ? "up" : "down");
	if (usual)
		phrase_cpus(out, usual);
	else
		buffer_puts(out, "none");
	add_functions(out, finding, cpus > usual);
}

void phrase_more_work(struct buffer *out, const struct finding *finding)
{
	const struct chain *chain = &finding->chain;

	if (!chain_ran_more_for_each(chain)) {
		phrase_cpu_change(out, finding, chain->cpus, chain->usual_cpus);
		if (chain->work >= MORE_REPLIES)
			buffer_printf(out, "; it gave %.1f times its usual replies", chain->work);
		return;
	}
	buffer_puts(out, finding->lasts ? " uses " : " used ");
	phrase_cpus(out, chain->cpus);
	buffer_puts(out, " CPUs (usually ");
	phrase_cpus(out, chain->usual_cpus);
	buffer_puts(out, ") for only ");
	phrase_percent(out, chain->work);
	buffer_puts(out, " of its usual replies");
	add_functions(out, finding, chain->cpus > chain_expected_cpus(chain));
}

void phrase_sleep(struct buffer *out, const struct finding *finding)
{
	buffer_puts(out, finding->usual_sleep.file ? ": it slept in " : ", asleep in ");
	phrase_function(out, &finding->function, NULL);
	if (!finding->usual_sleep.file)
		return;
	buffer_puts(out, ", and usually sleeps in ");
	phrase_function(out, &finding->usual_sleep, NULL);
}

void put_cgroup_name(struct buffer *out, const struct name_table *names, const char *path)
{
	AUTO_FREE char *name = path ? name_table_full_name(names, path) : NULL;

	json_put_string(out, "name", name && !streq(name, path) ? name : NULL);
}

void put_causes(struct buffer *out, const struct finding *finding, const char *figure_key)
{
	const struct link *link = finding->chain.links;

	json_open_array(out, "causes");
	for (int i = 0; i < link->n_causes; i++) {
		const struct cause *cause = &link->causes[i];

		json_open_object(out, NULL);
		json_put_string(out, "kind", culprit_kind_names[cause->kind]);
		json_put_string(out, "path", cause->path);
		put_cgroup_name(out, finding->names, cause->path);
		json_put_real(out, figure_key, cause->figure);
		json_close_object(out);
	}
	json_close_array(out);
}

void put_shares(struct buffer *out, const struct finding *finding)
{
	put_causes(out, finding, "share");
}
