/* Messages about a wrong command line. */
#pragma once

#include <getopt.h>

#define EXIT_USAGE 2

/* Logs a line and exits with EXIT_USAGE. */
__attribute__((noreturn, format(printf, 1, 2))) void usage_error(const char *format, ...);
/* The same for what getopt_long(), with ":" first in its options, has just rejected. */
__attribute__((noreturn)) void option_error(int result, char **argv, const struct option *known);
/* For --help and --version. */
__attribute__((noreturn)) void print_and_exit(const char *text);
/* The index of the --format among `names`, which end with NULL. */
int options_format(const char *typed, const char *const names[]);
