/* A certificate with its chain and its key. Connections keep the one that they began with. */
#pragma once

#include <gnutls/gnutls.h>
#include <nettle/sha2.h>

#include "base/log.h"

struct certificate {
	gnutls_certificate_credentials_t credentials;
	uint8_t digest[SHA256_DIGEST_SIZE]; /* of both files */
	int references;			    /* not atomic: one thread has them all */
};

/* Leaves *certificate alone if the files still hold `known`, which may be NULL. */
int certificate_read(const char *path, const char *key_path, const struct certificate *known,
		     struct certificate **certificate, struct error *error);
struct certificate *certificate_ref(struct certificate *certificate);
void certificate_unref(struct certificate *certificate);
