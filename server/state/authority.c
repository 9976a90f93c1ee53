/* For EC_KEY; see make_server_key. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "server/state/authority.h"

#include "server/support/files.h"
#include "server/support/quantity.h"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { DAY = 24 * 60 * 60, AUTHORITY_DAYS = 20 * 365, SERVER_DAYS = 90, RENEWAL_DAYS = 30, CACHE_SLOTS = 256 };

struct authority {
    X509 *certificate;
    EVP_PKEY *key;
    EVP_PKEY *server_key; /* of every server certificate; never leaves memory */
    pthread_mutex_t lock; /* guards the cache */
    struct issued {
        char *names;
        X509 *certificate;
        time_t renew_at;
    } cache[CACHE_SLOTS]; /* by the hash of the names, so clients cannot make it grow */
};

struct extension {
    int id;
    const char *value;
};

bool problem_from_openssl(struct problem *problem, const char *action, const char *subject)
{
    unsigned long error = ERR_get_error();
    const char *reason = ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    ERR_clear_error();
    return problem_set(problem, 500, "cannot %s %s: %s", action, subject, reason ? reason : "the connection closed");
}

static bool set_random_serial(X509 *certificate)
{
    BIGNUM *serial = BN_new();
    bool set = serial && BN_rand(serial, 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
               BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return set;
}

/* Before the authority has a certificate, this makes that one. The extensions end with a zero id. */
static X509 *sign(const struct authority *authority, const char *name, EVP_PKEY *key, long days,
                  const struct extension *extensions)
{
    X509 *certificate = X509_new();
    X509 *issuer = authority->certificate ? authority->certificate : certificate;
    bool made = certificate && X509_set_version(certificate, X509_VERSION_3) && set_random_serial(certificate) &&
                X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                           (const unsigned char *)name, -1, -1, 0) &&
                X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
                X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
                X509_gmtime_adj(X509_getm_notAfter(certificate), days * DAY) && X509_set_pubkey(certificate, key);
    X509V3_CTX context = { 0 };
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; made && extensions->id; extensions++) {
        X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, extensions->id, extensions->value);
        made = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    if (made && X509_sign(certificate, authority->key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return NULL;
}

/* A client that names no host has come by address, so it gets the address that it reached. */
static char *names_for(SSL *connection, const char *asked)
{
    if (asked)
        return format_text("DNS:%s", asked);
    char host[HOST_BYTES];
    struct sockaddr_storage local;
    socklen_t length = sizeof local;
    if (getsockname(SSL_get_fd(connection), (struct sockaddr *)&local, &length) != 0 ||
        getnameinfo((struct sockaddr *)&local, length, host, sizeof host, NULL, 0, NI_NUMERICHOST) != 0)
        return NULL;
    const char *address = strncmp(host, "::ffff:", 7) == 0 ? host + 7 : host;
    return format_text("DNS:localhost,IP:127.0.0.1,IP:%.*s", (int)strcspn(address, "%"), address);
}

static X509 *issue(const struct authority *authority, const char *names)
{
    const struct extension extensions[] = {
        { NID_basic_constraints, "critical,CA:FALSE" },
        { NID_key_usage, "critical,digitalSignature" },
        { NID_ext_key_usage, "serverAuth" },
        { NID_subject_key_identifier, "hash" },
        { NID_authority_key_identifier, "keyid" },
        { NID_subject_alt_name, names },
        { 0 },
    };
    return sign(authority, "Sunda", authority->server_key, SERVER_DAYS, extensions);
}

bool authority_certify(struct authority *authority, SSL *connection, const char *host)
{
    AUTO_FREE char *names = names_for(connection, host);
    if (!names)
        return false;
    pthread_mutex_lock(&authority->lock);
    struct issued *issued = &authority->cache[hash_text(names) % CACHE_SLOTS];
    if (!issued->certificate || strcmp(issued->names, names) != 0 || time(NULL) > issued->renew_at) {
        X509_free(issued->certificate);
        free(issued->names);
        *issued = (struct issued){ names, issue(authority, names), time(NULL) + (time_t)RENEWAL_DAYS * DAY };
        names = NULL;
    }
    bool used =
        issued->certificate && SSL_use_cert_and_key(connection, issued->certificate, authority->server_key, NULL, 1);
    pthread_mutex_unlock(&authority->lock);
    return used;
}

int64_t seconds_of_asn1_time(const ASN1_TIME *time)
{
    struct tm parts;
    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) : 0;
}

int64_t authority_expiry(const struct authority *authority)
{
    return seconds_of_asn1_time(X509_get0_notAfter(authority->certificate));
}

/* OpenSSL 3 puts a key of its newer kind into a certificate by searching all its encoders and decoders, which takes
 * many times as long as the signature. One of the older kind is simply copied in. */
static EVP_PKEY *make_server_key(void)
{
    EVP_PKEY *key = EVP_PKEY_new();
    EC_KEY *pair = EC_KEY_new_by_curve_name(NID_X9_62_prime256v1);
    bool made = key && pair && EC_KEY_generate_key(pair) && EVP_PKEY_set1_EC_KEY(key, pair);
    EC_KEY_free(pair);
    if (made)
        return key;
    EVP_PKEY_free(key);
    return NULL;
}

/* Writes the certificate if there is one, else the key. */
static bool save_pem(const char *path, X509 *certificate, EVP_PKEY *key, struct problem *problem)
{
    BIO *pem = BIO_new(BIO_s_mem());
    bool saved = pem && (certificate ? PEM_write_bio_X509(pem, certificate)
                                     : PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL));
    if (saved) {
        char *bytes;
        long length = BIO_get_mem_data(pem, &bytes);
        saved = replace_file(path, bytes, (size_t)length, certificate ? 0644 : 0600, problem);
    } else {
        problem_from_openssl(problem, "encode", path);
    }
    BIO_free(pem);
    return saved;
}

static bool create(struct authority *authority, const char *certificate_path, const char *key_path,
                   struct problem *problem)
{
    static const struct extension extensions[] = {
        { NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
        { NID_key_usage, "critical,keyCertSign,cRLSign" },
        { NID_subject_key_identifier, "hash" },
        { 0 },
    };
    authority->key = EVP_EC_gen("P-256");
    if (authority->key)
        authority->certificate = sign(authority, "Sunda local authority", authority->key, AUTHORITY_DAYS, extensions);
    if (!authority->certificate)
        return problem_from_openssl(problem, "make", certificate_path);
    /* The certificate comes last: once it exists, so does its key. */
    return save_pem(key_path, NULL, authority->key, problem) &&
           save_pem(certificate_path, authority->certificate, NULL, problem);
}

static bool load(struct authority *authority, const char *certificate_path, const char *key_path,
                 struct problem *problem)
{
    BIO *file = BIO_new_file(certificate_path, "r");
    authority->certificate = file ? PEM_read_bio_X509(file, NULL, NULL, NULL) : NULL;
    BIO_free(file);
    if (!authority->certificate)
        return problem_from_openssl(problem, "read", certificate_path);
    file = BIO_new_file(key_path, "r");
    authority->key = file ? PEM_read_bio_PrivateKey(file, NULL, NULL, "") : NULL;
    BIO_free(file);
    if (!authority->key || !X509_check_private_key(authority->certificate, authority->key))
        return problem_from_openssl(problem, "use", key_path);
    return true;
}

struct authority *authority_open(const char *directory, struct problem *problem)
{
    struct authority *authority = calloc(1, sizeof *authority);
    if (!authority) {
        problem_no_memory(problem);
        return NULL;
    }
    char certificate_path[PATH_MAX];
    char key_path[PATH_MAX];
    format_path(certificate_path, "%s/cert.pem", directory);
    format_path(key_path, "%s/key.pem", directory);
    if (make_directories(directory, problem) &&
        (access(certificate_path, F_OK) == 0 ? load : create)(authority, certificate_path, key_path, problem)) {
        pthread_mutex_init(&authority->lock, NULL);
        if ((authority->server_key = make_server_key()))
            return authority;
        problem_from_openssl(problem, "set up", "TLS");
    }
    X509_free(authority->certificate);
    EVP_PKEY_free(authority->key);
    EVP_PKEY_free(authority->server_key);
    free(authority);
    return NULL;
}
