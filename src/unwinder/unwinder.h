/* The unwinder: the process that parses files and walks stacks. */
#pragma once

/* The word that makes the program run as one. */
#define UNWINDER_COMMAND "--internal-unwinder"

/* Gives up every capability and nearly every system call, then serves until the daemon goes. */
int worker_main(void);
