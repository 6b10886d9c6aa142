#pragma once

#include "cli/top/state.h"

/* Takes over the terminal. Returns false if its type is unknown. */
bool top_screen_open(void);
void top_screen_close(void);
void top_screen_draw(struct top *top);
/* How many of the tree's lines fit. */
int top_screen_page(const struct top *top);
