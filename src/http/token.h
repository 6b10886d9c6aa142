/* A bearer token. */
#pragma once

#include <nettle/sha2.h>
#include <stdbool.h>

#include "base/log.h"

/* Digests are all of one length, so comparing them hides the token's length too. */
struct token {
	uint8_t digest[SHA256_DIGEST_SIZE];
};

int token_read(const char *path, struct token *token, struct error *error);
/* Whether an Authorization header, which may be NULL, has the token. The time that this takes
 * depends on the header alone. */
bool token_is_in(const struct token *token, const char *authorization);
