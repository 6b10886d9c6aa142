/* The keys that move top in time, and the replies that they bring. */
#pragma once

#include "cli/top/fetcher.h"
#include "cli/top/state.h"

/* Returns false for any other key. */
bool time_keys_press(struct top *top, struct fetcher *fetcher, int key);
/* Goes to the time in the prompt, or says what is wrong with it. */
void time_keys_enter(struct top *top, struct fetcher *fetcher);
void time_keys_arrive(struct top *top, struct fetcher *fetcher, struct arrival *arrival);
/* Shows the newest live window, if that is wanted. */
void time_keys_follow_live(struct top *top, struct fetcher *fetcher);
/* Asks for the hottest functions that go with the screen, and forgets those that do not. */
void time_keys_watch(struct top *top, struct fetcher *fetcher);
