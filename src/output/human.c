#include "output/human.h"

#include <stdio.h>

struct step {
	const char *unit;
	double next; /* the size of the next unit; 0 for the last */
};

static struct human scaled(double value, const struct step *steps)
{
	const struct step *step = steps;
	struct human human;
	int decimals;

	while (step->next && value >= (step->next < 1000 ? 2 * step->next : 999.5))
		value /= step++->next;
	if (step == steps || value >= 99.95)
		decimals = 0;
	else
		decimals = value >= 9.995 ? 1 : 2;
	snprintf(human.text, sizeof(human.text), "%.*f%s", decimals, value, step->unit);
	return human;
}

struct human human_count(double count)
{
	static const struct step steps[] = { { "", 1000 },  { "k", 1000 }, { "M", 1000 },
					     { "G", 1000 }, { "T", 1000 }, { "P", 0 } };

	return scaled(count, steps);
}

struct human human_duration(uint64_t ns)
{
	static const struct step steps[] = { { "ns", 1000 }, { "us", 1000 }, { "ms", 1000 },
					     { "s", 60 },    { "m", 60 },    { "h", 24 },
					     { "d", 0 } };

	return ns ? scaled((double)ns, steps) : (struct human){ "0" };
}
