#include "http/token.h"

#include <errno.h>
#include <nettle/memops.h>
#include <strings.h>

#include "base/text.h"
#include "http/secret_file.h"

/* Well within what a request's headers may have. */
#define MAX_TOKEN_FILE 8192
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SCHEME "Bearer "

static struct token token_of(const char *text)
{
	struct sha256_ctx hash;
	struct token token;

	sha256_init(&hash);
	sha256_update(&hash, strlen(text), (const uint8_t *)text);
	sha256_digest(&hash, sizeof(token.digest), token.digest);
	return token;
}

static int reject(const char *path, const char *cause, struct error *error)
{
	return fail(error, EINVAL,
		    "--token-file: %s %s; it should hold one word of ASCII, as "
		    "`openssl rand -hex 32` prints",
		    path, cause);
}

int token_read(const char *path, struct token *token, struct error *error)
{
	AUTO_BUFFER struct buffer file = {};
	int r = secret_file_read("--token-file", path, MAX_TOKEN_FILE, &file, error);
	const char *text;

	if (r < 0)
		return r;
	if (strlen(file.data) != file.size)
		return reject(path, "is binary or UTF-16", error);
	text = text_trim((char *)after_prefix(file.data, BYTE_ORDER_MARK) ?: file.data);
	if (!*text)
		return reject(path, "is empty", error);
	if (strpbrk(text, "\r\n"))
		return reject(path, "has several lines", error);
	if (strpbrk(text, " \t"))
		return reject(path, "has several words", error);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (*at < '!' || *at > '~')
			return reject(path, "has a character that is not printable ASCII", error);
	*token = token_of(text);
	return 0;
}

bool token_is_in(const struct token *token, const char *authorization)
{
	AUTO_FREE char *text = NULL;
	struct token offered;

	if (!authorization || strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0)
		return false;
	text = xstrdup(authorization + strlen(SCHEME));
	offered = token_of(text_trim(text));
	return memeql_sec(token->digest, offered.digest, sizeof(offered.digest));
}
