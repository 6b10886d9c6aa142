#include "base/human.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"

struct prefix {
	const char *unit;
	double next; /* the size of the next unit; 0 for the last */
};

static struct human scaled(double value, const struct prefix *prefixes)
{
	const struct prefix *prefix = prefixes;
	struct human human;
	int decimals;

	while (prefix->next && value >= 999.5)
		value /= prefix++->next;
	if (prefix == prefixes || value >= 99.95)
		decimals = 0;
	else
		decimals = value >= 9.995 ? 1 : 2;
	snprintf(human.text, sizeof(human.text), "%.*f%s", decimals, value, prefix->unit);
	return human;
}

struct human human_count(double count)
{
	static const struct prefix prefixes[] = { { "", 1000 },	 { "k", 1000 }, { "M", 1000 },
						  { "G", 1000 }, { "T", 1000 }, { "P", 1000 },
						  { "E", 0 } };

	return scaled(count, prefixes);
}

/* Only nothing is 0, also in a rate. */
struct human human_bytes(double bytes)
{
	static const struct prefix prefixes[] = { { "B", 1024 },   { "KiB", 1024 }, { "MiB", 1024 },
						  { "GiB", 1024 }, { "TiB", 1024 }, { "PiB", 1024 },
						  { "EiB", 0 } };

	if (bytes < 1)
		return bytes > 0 ? (struct human){ "<1B" } : (struct human){ "0" };
	return scaled(bytes, prefixes);
}

/* Only nothing is 0. */
struct human human_rate(double rate)
{
	struct human human = { "<0.1" };

	if (rate <= 0 || rate >= 99.95)
		return human_count(rate);
	if (rate >= 0.1)
		snprintf(human.text, sizeof(human.text), "%.1f", rate);
	return human;
}

/* Only all is 100%, and only nothing is 0%. */
struct human human_share(double share)
{
	struct human human;

	if (share > 0 && share < 0.001)
		return (struct human){ "under 0.1%" };
	snprintf(human.text, sizeof(human.text), "%.*f%%", share > 0 && share < 0.0995,
		 100 * (share < 1 ? MIN(share, 0.99) : 1));
	return human;
}

/* Two units, so that minutes cannot be taken for millions or milliseconds. */
static struct human long_duration(uint64_t seconds)
{
	static const struct {
		char unit, small_unit;
		unsigned small_seconds, ratio;
	} pairs[] = { { 'm', 's', 1, 60 }, { 'h', 'm', 60, 60 }, { 'd', 'h', 3600, 24 } };
	unsigned days = (unsigned)(seconds / (24 * HOUR / SECOND));
	struct human human;

	for (size_t i = 0; i < LENGTH(pairs); i++) {
		uint64_t small = seconds / pairs[i].small_seconds, large = small / pairs[i].ratio;

		if (large >= (i + 1 < LENGTH(pairs) ? pairs[i + 1].ratio : 100))
			continue;
		snprintf(human.text, sizeof(human.text), "%u%c%02u%c", (unsigned)large,
			 pairs[i].unit, (unsigned)(small % pairs[i].ratio), pairs[i].small_unit);
		return human;
	}
	if (days < 10000)
		snprintf(human.text, sizeof(human.text), "%ud", days);
	else
		snprintf(human.text, sizeof(human.text), "%uy", (unsigned)(days / 365.25));
	return human;
}

struct human human_duration(uint64_t ns)
{
	static const struct prefix prefixes[] = {
		{ "ns", 1000 }, { "us", 1000 }, { "ms", 1000 }, { "s", 0 }
	};

	if (ns >= 2 * MINUTE)
		return long_duration(ns / SECOND);
	return ns ? scaled((double)ns, prefixes) : (struct human){ "0" };
}
