/* The requests of a scenario go down its calls, and their time comes back up. */
#include <math.h>
#include <stdio.h>

#include "scenario_private.h"

#define THREADS 16
#define FIRST_PORT 8000

/* Those that are made in the generator's present second. */
#define FOR_EACH_CALL(call, generator, service)                        \
	for (const struct call *call = (service)->calls;               \
	     call < (service)->calls + MOST_CALLS && call->to; call++) \
		if ((generator)->second >= call->from &&               \
		    (generator)->second < (call->until ?: INT32_MAX))

static bool is_alive(const struct service *service, int second)
{
	return second >= service->born && second < (service->dies ?: INT32_MAX);
}

static void offer_from_outside(struct generator *generator, int number)
{
	const struct service *service = &generator->scenario->services[number];
	struct traffic *traffic = &generator->traffic[number];
	double swung = is_alive(service, generator->second) ? service->requests : 0;

	if (service->swing)
		swung *= 1 +
			 service->swing * sin(2 * M_PI * generator->second / service->swing_period);
	*traffic = (struct traffic){ service->requests, swung, swung };
	for (const struct incident *incident = generator->scenario->incidents; incident->size;
	     incident++) {
		if (incident->service != number || !incident_is_on(incident, generator->second))
			continue;
		traffic->stalled |= incident->stall;
		if (incident->kind == INCIDENT_SURGE)
			traffic->offered *= 1 + incident->size;
		/* No other code runs for a service that is no cgroup. */
		else if (service->remote)
			traffic->lost += incident->size;
	}
	FOR_EACH_CALL(call, generator, service)
	traffic->stalled |= generator->traffic[call->to].stalled;
	if (traffic->offered && !traffic->stalled)
		traffic->served = (double)generator_count(generator, traffic->offered);
}

void traffic_offer(struct generator *generator)
{
	for (int n = MOST_SERVICES - 1; n >= 0; n--)
		offer_from_outside(generator, n);
	for (int n = 0; n < MOST_SERVICES; n++) {
		const struct traffic *caller = &generator->traffic[n];

		FOR_EACH_CALL(call, generator, &generator->scenario->services[n])
		{
			struct traffic *callee = &generator->traffic[call->to];

			callee->usual += caller->usual;
			callee->swung += caller->swung;
			callee->offered += caller->offered;
			callee->served += caller->served;
		}
	}
}

static void give_replies(struct generator *generator, int number, double replies, double ns)
{
	generator_charge(generator, number, COLUMN_REPLIES, replies);
	generator_charge(generator, number, COLUMN_REPLY_NS, ns);
}

void traffic_add_peer(struct generator *generator, int caller, int callee, const char *address,
		      struct peer_figures figures)
{
	struct peer peer = { .figures = figures };

	address_parse(address, &peer.address);
	if (callee >= 0) {
		peer.cgroup = generator_id(generator, callee) + 1;
		give_replies(generator, callee, (double)figures.replies, (double)figures.reply_ns);
	}
	if (peer_has_figures(&peer))
		step_add_peer(generator->step,
			      step_tally(generator->step, generator_id(generator, caller), false),
			      &peer, MAX_PEERS);
}

static void ask_service(struct generator *generator, int caller, int callee,
			struct peer_figures figures)
{
	struct address_text address;

	snprintf(address.text, sizeof(address.text), "127.0.0.1:%d", FIRST_PORT + callee);
	traffic_add_peer(generator, caller, callee, address.text, figures);
}

/* Such a request finds all of the callee's threads busy, and gets no reply. */
void traffic_call_back(struct generator *generator, int caller, int callee, double seconds)
{
	ask_service(generator, caller, callee,
		    (struct peer_figures){ 0, llround(seconds * SECOND) });
}

/* The part of a service's delay that falls on so many of its requests. */
static double delay_of(const struct traffic *traffic, double offered)
{
	return traffic->offered ? traffic->delay * offered / traffic->offered : 0;
}

static void make_call(struct generator *generator, int number, const struct call *call)
{
	struct traffic *caller = &generator->traffic[number];
	const struct traffic *callee = &generator->traffic[call->to];
	bool remote = generator->scenario->services[call->to].remote;
	double delay = delay_of(callee, caller->offered);
	double seconds = caller->served * callee->time + delay;
	struct peer_figures figures = { llround(caller->served), llround(seconds * SECOND) };

	caller->time += callee->time;
	caller->delay += delay;
	if (call->how != CALL_EVENT_LOOP) {
		generator_charge(generator, number, COLUMN_VOLUNTARY, caller->served);
		generator_lose(
			generator, number,
			remote ? reason_key(REASON_PEER, CULPRIT_ADDRESS)
			       : cgroup_key(REASON_PEER, generator_id(generator, call->to), false),
			seconds, call->function ?: BLOCKED_FUNCTION);
	}
	if (remote) {
		figures.blocked_ns = call->how == CALL_EVENT_LOOP ? 0 : figures.reply_ns;
		traffic_add_peer(generator, number, -1, REMOTE_PEER, figures);
	} else if (call->how != CALL_UNIX) {
		ask_service(generator, number, call->to, figures);
	}
}

/* Its callers count the replies that they get, which leaves those that go outside. */
static void reply_to_outside(struct generator *generator, int number)
{
	const struct traffic *traffic = &generator->traffic[number];
	double served = traffic->served, offered = traffic->offered;

	for (int n = 0; n < number; n++) {
		FOR_EACH_CALL(call, generator, &generator->scenario->services[n])
		{
			served -= call->to == number ? generator->traffic[n].served : 0;
			offered -= call->to == number ? generator->traffic[n].offered : 0;
		}
	}
	give_replies(generator, number, served,
		     (served * traffic->time + delay_of(traffic, offered)) * SECOND);
}

static void reply(struct generator *generator, int number)
{
	const struct service *service = &generator->scenario->services[number];
	struct traffic *traffic = &generator->traffic[number];
	double busy;

	traffic->time = service->reply_time * exp(generator_wave(generator, number, 3)) +
			traffic->waited / MAX(traffic->served, 1);
	traffic->delay = traffic->lost;
	FOR_EACH_CALL(call, generator, service)
	make_call(generator, number, call);
	busy = traffic->served * traffic->time + traffic->delay;
	traffic->delay += service->queueing *
			  (traffic->delay + (traffic->offered - traffic->swung) * traffic->time);
	if (service->requests && !service->worker)
		reply_to_outside(generator, number);
	if (service->remote)
		return;
	generator_charge(generator, number, COLUMN_VOLUNTARY, traffic->served);
	generator_add_place(generator, number,
			    (struct place){ ORIGIN_SLEEP, IDLE_FUNCTION, MAX(THREADS - busy, 0) });
}

void traffic_reply(struct generator *generator)
{
	for (int n = MOST_SERVICES - 1; n >= 0; n--)
		if (generator->traffic[n].offered)
			reply(generator, n);
}
