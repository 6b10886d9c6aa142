#include "analysis/explain/findings.h"

void function_share_release(struct function_share *function)
{
	free(function->name);
	free(function->file);
	*function = (struct function_share){};
}

void link_release(struct link *link)
{
	for (int i = 0; i < link->n_causes; i++)
		free(link->causes[i].path);
	free(link->disk);
	function_share_release(&link->lost_in);
	*link = (struct link){};
}

void chain_cut(struct chain *chain, int n_links)
{
	while (chain->n_links > n_links)
		link_release(&chain->links[--chain->n_links]);
}

static bool links_are_same(const struct link *a, const struct link *b)
{
	return a->loss == b->loss && a->part == b->part && !a->n_causes == !b->n_causes &&
	       a->causes->kind == b->causes->kind &&
	       streq(a->causes->path ?: "", b->causes->path ?: "") &&
	       !address_compare(&a->address, &b->address);
}

bool chains_are_same(const struct chain *a, const struct chain *b)
{
	if (a->n_links != b->n_links || a->ending != b->ending)
		return false;
	for (int i = 0; i < a->n_links; i++)
		if (!links_are_same(&a->links[i], &b->links[i]))
			return false;
	return true;
}

struct party chain_party(const struct finding *finding, int index)
{
	const struct cause *cause = index ? finding->chain.links[index - 1].causes : NULL;

	if (!cause)
		return (struct party){ finding->worst, finding->worst_is_subtree };
	return (struct party){ cause->path, cause->subtree };
}

struct party finding_origin(const struct finding *finding)
{
	int index = finding->chain.n_links;

	while (!chain_party(finding, index).path)
		index--;
	return chain_party(finding, index);
}

const struct cause *finding_culprit(const struct finding *finding)
{
	for (int i = finding->chain.n_links; i-- > 0;) {
		const struct cause *cause = finding->chain.links[i].causes;

		if (cause->path || cause->kind == CULPRIT_ADDRESS)
			return cause->path ? cause : NULL;
	}
	return NULL;
}

void finding_forget_stacks(struct finding *finding)
{
	function_share_release(&finding->function);
	function_share_release(&finding->caller);
	function_share_release(&finding->usual_sleep);
	free(TAKE(finding->stacks_of));
	free(TAKE(finding->process));
	finding->pid = 0;
	finding->compared = (struct span){};
	finding->verdict = VERDICT_NOT_ASKED;
}

void death_release(struct death *death)
{
	free(death->service);
	mark_release(&death->mark);
	free(death->grower);
}

void coincidence_release(struct coincidence *coincidence)
{
	free(coincidence->path);
	mark_release(&coincidence->mark);
	*coincidence = (struct coincidence){};
}

void finding_release(struct finding *finding)
{
	finding_forget_stacks(finding);
	free(finding->worst);
	free(finding->others_in);
	free(finding->times.items);
	chain_cut(&finding->chain, 0);
	FOR_EACH(path, finding->passed)
		free(*path);
	free(finding->passed.items);
	FOR_EACH(member, finding->members)
		free(*member);
	free(finding->members.items);
	death_release(&finding->death);
	mark_release(&finding->since);
	for (int i = 0; i < N_COINCIDENCES; i++)
		coincidence_release(&finding->coincidences[i]);
}

void findings_want_names(struct findings *findings)
{
	struct name_table *names = &findings->names;

	name_table_want(names, findings->cgroup);
	name_table_want(names, findings->stalled);
	FOR_EACH(finding, findings->all) {
		finding->names = names;
		name_table_want(names, finding->others_in);
		name_table_want(names, finding->worst);
		name_table_want(names, finding->stacks_of);
		name_table_want(names, finding->death.grower);
		name_table_want(names, finding->since.count ? finding->since.cgroup->text : NULL);
		for (int i = 0; i < N_COINCIDENCES; i++)
			name_table_want(names, finding->coincidences[i].path);
		FOR_EACH(member, finding->members)
			name_table_want(names, *member);
		FOR_EACH_LINK(link, finding)
			for (int i = 0; i < link->n_causes; i++)
				name_table_want(names, link->causes[i].path);
	}
}

const char *findings_keep(struct findings *findings, const char *text)
{
	return text ? *PUSH(findings->strings, xstrdup(text)) : NULL;
}

void findings_free(struct findings *findings)
{
	if (!findings)
		return;
	FOR_EACH(finding, findings->all)
		finding_release(finding);
	free(findings->all.items);
	FOR_EACH(text, findings->strings)
		free(*text);
	free(findings->strings.items);
	free(findings->cgroup);
	free(findings->stalled);
	window_marks_release(&findings->missing);
	name_table_release(&findings->names);
	gaps_unref(findings->header.gaps);
	if (findings->other)
		gaps_unref(findings->other->gaps);
	free(findings->other);
	free(findings);
}
