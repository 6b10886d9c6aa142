/* A history with the host's pressure, memory and disks. */
#pragma once

#include "plain_past.h"

/* In each second there is pressure of 1% to 5%, and sda is half busy with 100 reads of 4 KiB and 50
 * writes of 1 MiB. A volume on it has the same. Of 8 GiB, 6 are available, but only 1 in the fourth
 * second of each minute; and only then is sdb busy, with one read. */
void made_host_second(struct host_use *use, uint64_t start_ns);
/* Records steps of a second, in each of which /c0 runs. */
void made_host_record(struct history *history, struct span span);
