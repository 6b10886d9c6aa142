#include "output/findings/json_chain.h"

#include <math.h>

#include "analysis/explain/kinds/phrases.h"
#include "base/json_writer.h"

static const char *reason_of(const struct link *link)
{
	return link->loss == MEASURE_REPLIES ? "requests"
					     : reason_table[reason_shown(link->part)].name;
}

static void put_address(struct buffer *out, const struct link *link)
{
	json_put_string(out, "address",
			address_is_none(&link->address) ? NULL : address_text(&link->address).text);
}

static void put_link(struct buffer *out, const struct finding *finding, const struct link *link)
{
	json_open_object(out, NULL);
	json_put_string(out, "reason", reason_of(link));
	json_put_real(out, "seconds", link->loss == MEASURE_REPLIES ? NAN : link->seconds);
	json_put_string(out, "blocked_in", link->lost_in.name);
	json_put_string(out, "kind",
			culprit_kind_names[link->n_causes ? link->causes->kind : CULPRIT_UNKNOWN]);
	json_put_string(out, "path", link->causes->path);
	put_cgroup_name(out, finding->names, link->causes->path);
	put_address(out, link);
	json_put_string(out, "limit", link_is_limit(link) ? link_limit_name(link) : NULL);
	json_put_string(out, "disk", link->disk);
	json_close_object(out);
}

/* A limit's cgroup is the culprit, and so is not also among those in between. */
static void put_via(struct buffer *out, const struct finding *finding)
{
	const struct cause *culprit = finding_culprit(finding);

	json_open_array(out, "via");
	FOR_EACH_LINK(link, finding)
		if (link->causes->path && !link->causes->own &&
		    !(culprit && streq(culprit->path, link->causes->path)))
			json_put_string(out, NULL, link->causes->path);
	json_close_array(out);
}

static void put_replies(struct buffer *out, const struct finding *finding)
{
	const struct reply_times *replies = &finding->replies;

	if (finding->symptom != MEASURE_REPLY_TIME) {
		json_put_null(out, "replies");
		return;
	}
	json_open_object(out, "replies");
	if (replies->rate)
		json_put_real(out, "seconds", replies->seconds);
	else
		json_put_null(out, "seconds");
	json_put_real(out, "usual_seconds", replies->usual_seconds);
	json_put_real(out, "per_second", replies->rate);
	json_put_real(out, "usual_per_second", replies->usual_rate);
	json_close_object(out);
}

void json_put_chain(struct buffer *out, const struct finding *finding)
{
	const struct chain *chain = &finding->chain;
	bool linked = (finding_is_loss(finding) || finding->death.mark.count) && chain->n_links;

	json_put_string(out, "reason", linked ? reason_of(chain->links) : NULL);
	json_put_string(out, "blocked_in", chain->links->lost_in.name);
	put_via(out, finding);
	put_address(out, finding_last_link(finding));
	put_replies(out, finding);
	json_put_real(out, "unexplained_seconds", finding->unexplained);
	json_open_array(out, "links");
	for (int i = 0; linked && i < chain->n_links; i++)
		put_link(out, finding, &chain->links[i]);
	json_close_array(out);
}
