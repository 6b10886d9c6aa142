#include "counts/victims.h"

void victims_free(struct victims *victims)
{
	if (!victims)
		return;
	for (int topic = 0; topic < N_TOPICS; topic++) {
		FOR_EACH(victim, victims->of[topic])
			victim_release(victim);
		free(victims->of[topic].items);
	}
	FOR_EACH(counts, victims->marked)
		path_unref(counts->path);
	free(victims->marked.items);
	free(victims);
}

struct victims *victims_of_rows(const struct snapshot *snapshot, enum topic topic)
{
	const struct scrape_time time = { .scrape = 1 };
	struct victim_ranking ranking = { DETAILED_VICTIMS };
	struct victims *victims = NEW(struct victims);

	for (int i = 0; i < snapshot->n_rows; i++)
		victims_offer(&ranking, &snapshot->rows[i],
			      (double)topic_weight(topic, snapshot->rows[i].waits));
	for (int i = 0; i < ranking.size && ranking.items[i]; i++) {
		const struct snapshot_row *row = ranking.items[i];
		struct delays *delays = delays_new(topic);

		delays_add(delays, row->waits, &time);
		PUSH(victims->of[topic], delays_view(delays, row->path, time.scrape, true));
		delays_free(delays);
	}
	return victims;
}
