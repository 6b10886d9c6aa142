/* The lines that `check` prints. */
#pragma once

#include "base/log.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARN,
	VERDICT_FAIL,
};

struct checklist {
	int failures;
	int result;	    /* of writing: 0 or a negative errno */
	struct error error; /* likewise */
};

/* Prints one finding. A terminal gets it wrapped at words, and a program as one line. */
__attribute__((format(printf, 4, 5))) void checklist_add(struct checklist *list,
							 enum verdict verdict, const char *topic,
							 const char *format, ...);
