/* The places where a file's debug file may be. */
#pragma once

#include "sample/opener/protocol.h"

/* `linked` if only .gnu_debuglink leads there, so that its CRC is the proof. Returns true to end
 * the search. */
typedef bool debug_file_visitor(void *context, int path_fd, bool linked);

/* Offers each file that is there, in order; `visit` may be NULL. Sets `search->found`. */
void debug_files_visit(const struct opener_request *request, struct debug_search *search,
		       debug_file_visitor *visit, void *context);
