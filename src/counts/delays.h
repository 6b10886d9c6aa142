/* The series about whom one cgroup loses time to: one for each of its main culprits or peers, and
 * for waits a histogram. Time is given to a series when it is lost, and never moves to another. */
#pragma once

#include "counts/scrapers.h"
#include "counts/waits.h"

/* So many of the largest culprits of each interval between scrapes get a series. */
#define RANKED_CULPRITS 5
/* The most that have one at a time, beside the root and what lies below it. */
#define MAX_SHOWN_CULPRITS 24

/* Each has its own families, victims and limits. */
enum topic {
	TOPIC_WAITS,
	TOPIC_BLOCKS,
	TOPIC_PEERS,
	N_TOPICS,
};

struct wait_counts {
	uint64_t wait_ns, histogram[WAIT_BUCKETS];
};

/* The labels and the figures of one series. A peer's time is that of its replies. */
struct portion {
	struct culprit culprit;
	struct address
		address; /* for CULPRIT_ADDRESS; all zeros stands for those without a series */
	uint64_t replies;
};

/* What a scraper gets of one cgroup and topic. Portions at zero are listed too. */
struct victim {
	struct path *path;
	struct wait_counts counts; /* only for TOPIC_WAITS */
	ARRAY(struct portion) portions;
};

struct delays {
	enum topic topic;
	struct series_life life;
	struct wait_counts counts, start;
	ARRAY(struct delay) culprits;
	struct path *root; /* once it has been needed */
	bool nameless; /* its culprits are all given as the root, as below it, or as any address */
};

/* What victims are ranked by. It is 0 if `waits`, which may be NULL, has nothing on the topic. */
uint64_t topic_weight(enum topic topic, const struct waits *waits);

struct delays *delays_new(enum topic topic);
void delays_free(struct delays *delays);
/* Begins the series, or takes them up again at the values with which they ended. */
void delays_begin(struct delays *delays, const struct scrape_time *time);
/* `growth` may be NULL. */
void delays_add(struct delays *delays, const struct waits *growth, const struct scrape_time *time);
/* Ends the series of those who have not been among the main culprits for a while. */
void delays_tidy(struct delays *delays, const struct scrape_time *time);
bool delays_try_end(struct delays *delays, const struct scrape_time *time);

/* The values for a scraper that has `had` that scrape. Unless it may see `addresses`, one series
 * stands for all of them. */
struct victim delays_view(const struct delays *delays, struct path *path, uint64_t had,
			  bool addresses);
void victim_release(struct victim *victim);
