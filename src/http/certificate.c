#include "http/certificate.h"

#include <errno.h>
#include <gnutls/x509.h>

#include "http/secret_file.h"

#define MAX_PEM_FILE (1 << 20)

struct pem_file {
	const char *path;
	struct buffer text;
};

struct parsed {
	gnutls_x509_privkey_t key;
	gnutls_x509_crt_t *chain;
	unsigned length;
};

static void parsed_release(struct parsed *parsed)
{
	gnutls_x509_privkey_deinit(parsed->key);
	for (unsigned i = 0; parsed->chain && i < parsed->length; i++)
		gnutls_x509_crt_deinit(parsed->chain[i]);
	gnutls_free(parsed->chain);
}
DEFINE_CLEANUP_IN_PLACE(struct parsed, parsed_release)

static void pem_file_release(struct pem_file *file)
{
	buffer_release(&file->text);
}
DEFINE_CLEANUP_IN_PLACE(struct pem_file, pem_file_release)
DEFINE_CLEANUP(struct certificate *, certificate_unref)

static bool has(const struct pem_file *file, const char *words)
{
	return strstr(file->text.data, words);
}

static gnutls_datum_t datum_of(const struct pem_file *file)
{
	return (gnutls_datum_t){ (unsigned char *)file->text.data, file->text.size };
}

/* The library has one error code for most of these mistakes. */
static int check_kinds(const struct pem_file *chain, const struct pem_file *key,
		       struct error *error)
{
	static const char *const a_certificate = "BEGIN CERTIFICATE-", *const a_key =
									       "PRIVATE KEY-";

	if (!has(chain, a_certificate) && has(chain, a_key) && has(key, a_certificate))
		return fail(error, EINVAL,
			    "--tls-cert: %s holds a key, and %s a certificate; swap the two",
			    chain->path, key->path);
	if (!has(chain, a_certificate))
		return fail(
			error, EINVAL,
			"--tls-cert: %s holds no certificate; give a PEM file, which has a line "
			"with BEGIN CERTIFICATE",
			chain->path);
	if (!has(key, a_key))
		return fail(error, EINVAL,
			    "--tls-key: %s holds no private key; give a PEM file, which has a line "
			    "with PRIVATE KEY",
			    key->path);
	if (has(key, "BEGIN ENCRYPTED") || has(key, "Proc-Type: 4,ENCRYPTED"))
		return fail(error, EINVAL,
			    "--tls-key: %s is encrypted; give a copy without a passphrase, as "
			    "`openssl pkey -in FILE` prints",
			    key->path);
	return 0;
}

/* The library's call that parses both leaks the key if it fails, and names neither file. */
static int parse(const struct pem_file *chain, const struct pem_file *key,
		 gnutls_certificate_credentials_t credentials, struct error *error)
{
	const gnutls_datum_t chain_text = datum_of(chain), key_text = datum_of(key);
	AUTO(parsed_release) struct parsed parsed = {};
	int r = gnutls_x509_privkey_init(&parsed.key);

	if (r == 0)
		r = gnutls_x509_privkey_import2(parsed.key, &key_text, GNUTLS_X509_FMT_PEM, NULL,
						0);
	if (r < 0)
		return fail(error, EINVAL,
			    "--tls-key: cannot use the key in %s (%s); give a whole RSA, ECDSA or "
			    "Ed25519 key in PEM",
			    key->path, gnutls_strerror(r));
	r = gnutls_x509_crt_list_import2(&parsed.chain, &parsed.length, &chain_text,
					 GNUTLS_X509_FMT_PEM, 0);
	if (r >= 0)
		r = gnutls_certificate_set_x509_key(credentials, parsed.chain, (int)parsed.length,
						    parsed.key);
	if (r == GNUTLS_E_CERTIFICATE_KEY_MISMATCH)
		return fail(error, EINVAL,
			    "--tls-key: %s is not the key of the first certificate in %s; give a "
			    "matching pair, with the server's own certificate first",
			    key->path, chain->path);
	if (r < 0)
		return fail(error, EINVAL,
			    "--tls-cert: cannot use the certificates in %s (%s); give whole "
			    "certificates in PEM",
			    chain->path, gnutls_strerror(r));
	return 0;
}

int certificate_read(const char *path, const char *key_path, const struct certificate *known,
		     struct certificate **result, struct error *error)
{
	AUTO(pem_file_release) struct pem_file chain = { path }, key = { key_path };
	AUTO(certificate_unref) struct certificate *made = certificate_ref(NEW(struct certificate));
	struct sha256_ctx hash;
	int r = secret_file_read("--tls-cert", path, MAX_PEM_FILE, &chain.text, error);

	if (r < 0)
		return r;
	r = secret_file_read("--tls-key", key_path, MAX_PEM_FILE, &key.text, error);
	if (r < 0)
		return r;
	sha256_init(&hash);
	sha256_update(&hash, chain.text.size, (const uint8_t *)chain.text.data);
	sha256_update(&hash, key.text.size, (const uint8_t *)key.text.data);
	sha256_digest(&hash, sizeof(made->digest), made->digest);
	if (known && memcmp(known->digest, made->digest, sizeof(made->digest)) == 0)
		return 0;
	r = check_kinds(&chain, &key, error);
	if (r < 0)
		return r;
	if (gnutls_certificate_allocate_credentials(&made->credentials) < 0)
		return fail(error, ENOMEM, "--tls-cert: out of memory");
	r = parse(&chain, &key, made->credentials, error);
	if (r < 0)
		return r;
	*result = TAKE(made);
	return 0;
}

struct certificate *certificate_ref(struct certificate *certificate)
{
	certificate->references++;
	return certificate;
}

void certificate_unref(struct certificate *certificate)
{
	if (!certificate || --certificate->references)
		return;
	if (certificate->credentials)
		gnutls_certificate_free_credentials(certificate->credentials);
	free(certificate);
}
