/* What the daemon's parts share. But for the losses, all of it belongs to the event loop. */
#pragma once

#include "collect/collector.h"
#include "http/port.h"

struct services {
	sd_event *loop;
	struct mailbox *mailbox;
	/* Sets of threads, so that no scrape waits behind a profile, and neither behind a disk. */
	struct workers *reply_workers; /* selections of a snapshot, and each reply's pieces */
	struct workers *query_workers; /* whatever reads the history */
	struct workers *spare_worker;  /* the same, while the disk is stuck and may hold those */
	struct http *http;
	struct port *port; /* NULL without --listen */
	struct collector *collector;
	mark_list unscraped_marks;	     /* from the recorder, for the next scrape */
	_Atomic uint64_t losses[LOSS_COUNT]; /* other than those of counting */
};
