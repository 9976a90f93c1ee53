#include "server/front_door/certificates.h"

#include "server/front_door/routes.h"
#include "server/state/authority.h"
#include "server/support/files.h"
#include "vm/base/table.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

enum { KEY_BYTES = LABEL_BYTES + HOST_BYTES + 2, MOST_HOSTS = 250, LONGEST_CHAIN = 8 };

struct certificates {
    struct routes *routes;
    struct authority *authority;
    char *directory;
    SSL_CTX *door_context, *admin_context;
    struct catalog by_name; /* "tenant.name" */
    pthread_rwlock_t lock;  /* guards `by_host`, and what it leads to */
    struct table by_host;   /* "tenant.host" to the certificate that lasts longest */
};

static char *format_key(char key[KEY_BYTES], const char *tenant, const char *rest)
{
    snprintf(key, KEY_BYTES, "%s.%s", tenant, rest);
    return key;
}

static struct table_key host_key(char key[KEY_BYTES], const char *tenant, const char *host)
{
    return (struct table_key){ .name = format_key(key, tenant, host) };
}

void certificate_free(struct certificate *certificate)
{
    if (!certificate)
        return;
    X509_free(certificate->leaf);
    sk_X509_pop_free(certificate->chain, X509_free);
    EVP_PKEY_free(certificate->key);
    for (size_t i = 0; i < certificate->hosts.count; i++)
        free(certificate->hosts.items[i]);
    free((void *)certificate->hosts.items);
    free(certificate);
}

static bool read_hosts(struct certificate *certificate, struct problem *problem)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate->leaf, NID_subject_alt_name, NULL, NULL);
    bool has_room = true;
    for (int i = 0; has_room && i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        if (name->type != GEN_DNS)
            continue;
        char *host = strndup((const char *)name->d.dNSName->data, (size_t)name->d.dNSName->length);
        for (char *next = host; next && *next; next++)
            *next = (char)tolower((unsigned char)*next);
        bool is_usable = host && strlen(host) < HOST_BYTES && is_host_name(host + 2 * (strncmp(host, "*.", 2) == 0));
        has_room = host && (!is_usable || VECTOR_PUSH(&certificate->hosts, host));
        if (!is_usable || !has_room)
            free(host);
    }
    GENERAL_NAMES_free(names);
    if (!has_room)
        return problem_no_memory(problem);
    return (certificate->hosts.count > 0 && certificate->hosts.count <= MOST_HOSTS) ||
           problem_set(problem, 400, "the certificate has %zu DNS names as subject alternative names; it needs 1 to %d",
                       certificate->hosts.count, MOST_HOSTS);
}

static bool read_chain(struct certificate *certificate, const char *pem, struct problem *problem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    certificate->chain = sk_X509_new_null();
    certificate->leaf = text && certificate->chain ? PEM_read_bio_X509(text, NULL, NULL, "") : NULL;
    for (X509 *next; certificate->leaf && sk_X509_num(certificate->chain) <= LONGEST_CHAIN &&
                     (next = PEM_read_bio_X509(text, NULL, NULL, ""));)
        if (!sk_X509_push(certificate->chain, next))
            X509_free(next);
    bool is_whole = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    BIO_free(text);
    return (certificate->leaf && is_whole) ||
           problem_set(problem, 400,
                       "the certificate is not a chain of 1 to %d certificates in PEM; give the whole text, from "
                       "-----BEGIN CERTIFICATE-----",
                       LONGEST_CHAIN + 1);
}

static bool read_key(struct certificate *certificate, const char *pem, struct problem *problem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    certificate->key = text ? PEM_read_bio_PrivateKey(text, NULL, NULL, "") : NULL;
    BIO_free(text);
    if (!certificate->key)
        return problem_set(problem, 400, "the key is not a private key in PEM; give one that has no passphrase");
    /* A door's thread signs with it in each handshake, and other tenants' clients wait meanwhile. */
    int bits = EVP_PKEY_get_bits(certificate->key);
    if (EVP_PKEY_get_security_bits(certificate->key) < 112 || bits > 4096)
        return problem_set(problem, 400, "the key has %d bits; use an elliptic curve, or RSA of 2048 to 4096", bits);
    return X509_check_private_key(certificate->leaf, certificate->key) ||
           problem_set(problem, 400, "the key is not that of the first certificate; put the host's own one first");
}

/* By the rules that a handshake will go by, such as the least strength of a signature. */
static bool check_usable(const struct certificate *certificate, struct problem *problem)
{
    ERR_clear_error();
    SSL_CTX *trial = SSL_CTX_new(TLS_server_method());
    bool usable = trial && SSL_CTX_use_cert_and_key(trial, certificate->leaf, certificate->key, certificate->chain, 1);
    SSL_CTX_free(trial);
    if (!usable) {
        problem_from_openssl(problem, "use", "the certificate");
        problem->status = 400;
    }
    return usable;
}

struct certificate *certificate_parse(const char *tenant, const char *name, const char *pem, struct problem *problem)
{
    struct certificate *certificate = calloc(1, sizeof *certificate);
    if (!certificate) {
        problem_no_memory(problem);
        return NULL;
    }
    bool valid = read_chain(certificate, pem, problem) && read_key(certificate, pem, problem) &&
                 read_hosts(certificate, problem) && check_usable(certificate, problem);
    ERR_clear_error();
    if (!valid) {
        certificate_free(certificate);
        return NULL;
    }
    COPY_TEXT(certificate->tenant, tenant);
    COPY_TEXT(certificate->name, name);
    certificate->not_before = seconds_of_asn1_time(X509_get0_notBefore(certificate->leaf));
    certificate->not_after = seconds_of_asn1_time(X509_get0_notAfter(certificate->leaf));
    return certificate;
}

/* OpenSSL passes over a byte-order mark only at the start of the text. */
char *certificate_read_files(const char *chain_path, const char *key_path, struct problem *problem)
{
    size_t length;
    AUTO_FREE char *chain = read_whole_file(chain_path, MIB, &length, problem);
    AUTO_FREE char *key = chain && key_path ? read_whole_file(key_path, MIB, &length, problem) : NULL;
    if (!chain || (key_path && !key))
        return NULL;
    char *pem = format_text("%s\n%s", chain, key ? key + strspn(key, "\xef\xbb\xbf") : "");
    if (!pem)
        problem_no_memory(problem);
    return pem;
}

static char *file_path(char path[PATH_MAX], const struct certificates *certificates, const char *tenant,
                       const char *name)
{
    return format_path(path, "%s/%s%s%s.pem", certificates->directory, name, *tenant ? "." : "", tenant);
}

bool certificates_save(const struct certificates *certificates, const char *tenant, const char *name, const char *pem,
                       struct problem *problem)
{
    char path[PATH_MAX];
    return replace_file(file_path(path, certificates, tenant, name), pem, strlen(pem), 0600, problem);
}

bool certificates_erase(const struct certificates *certificates, const char *tenant, const char *name,
                        struct problem *problem)
{
    char path[PATH_MAX];
    file_path(path, certificates, tenant, name);
    int directory = open(certificates->directory, O_RDONLY | O_CLOEXEC);
    bool erased = (directory >= 0 && (unlink(path) == 0 || errno == ENOENT) && fsync(directory) == 0) ||
                  problem_from_errno(problem, "remove", path);
    close(directory);
    return erased;
}

static bool index_hosts(struct certificates *certificates, const struct certificate *certificate)
{
    bool indexed = true;
    for (size_t i = 0; i < certificate->hosts.count; i++) {
        char text[KEY_BYTES];
        struct table_key key = host_key(text, certificate->tenant, certificate->hosts.items[i]);
        const struct certificate *rival = (struct certificate *)table_get(&certificates->by_host, key);
        if (!rival || rival->not_after < certificate->not_after)
            indexed &= table_put(&certificates->by_host, key, (uintptr_t)certificate);
    }
    return indexed;
}

/* `by_name` no longer has `old`. Its hosts fall to the tenant's other certificates in the same step. */
static bool replace(struct certificates *certificates, struct certificate *old, const struct certificate *new)
{
    pthread_rwlock_wrlock(&certificates->lock);
    for (size_t i = 0; old && i < old->hosts.count; i++) {
        char text[KEY_BYTES];
        table_remove(&certificates->by_host, host_key(text, old->tenant, old->hosts.items[i]));
    }
    bool indexed = !new || index_hosts(certificates, new);
    for (size_t i = 0; old && i < certificates->by_name.entries.count; i++) {
        const struct certificate *other = certificates->by_name.entries.items[i].value;
        if (strcmp(other->tenant, old->tenant) == 0)
            indexed &= index_hosts(certificates, other);
    }
    pthread_rwlock_unlock(&certificates->lock);
    certificate_free(old);
    return indexed;
}

bool certificates_install(struct certificates *certificates, struct certificate *certificate)
{
    char key[KEY_BYTES];
    struct certificate *old =
        catalog_get(&certificates->by_name, format_key(key, certificate->tenant, certificate->name));
    if (catalog_put(&certificates->by_name, key, certificate))
        return replace(certificates, old, certificate);
    certificate_free(certificate);
    return false;
}

void certificates_remove(struct certificates *certificates, const char *tenant, const char *name)
{
    char key[KEY_BYTES];
    struct certificate *old = catalog_get(&certificates->by_name, format_key(key, tenant, name));
    catalog_remove(&certificates->by_name, key);
    replace(certificates, old, NULL);
}

const struct certificate *certificates_find(const struct certificates *certificates, const char *tenant,
                                            const char *name)
{
    char key[KEY_BYTES];
    return catalog_get(&certificates->by_name, format_key(key, tenant, name));
}

size_t certificates_count(const struct certificates *certificates, const char *tenant)
{
    size_t count = 0;
    for (size_t i = 0; i < certificates->by_name.entries.count; i++)
        count +=
            strcmp(((const struct certificate *)certificates->by_name.entries.items[i].value)->tenant, tenant) == 0;
    return count;
}

const struct catalog *certificates_list(const struct certificates *certificates)
{
    return &certificates->by_name;
}

int64_t certificates_authority_expiry(const struct certificates *certificates)
{
    return authority_expiry(certificates->authority);
}

static const struct certificate *find_for_host(const struct certificates *certificates, const char *tenant,
                                               const char *host)
{
    char text[KEY_BYTES], wildcard[HOST_BYTES + 1];
    snprintf(wildcard, sizeof wildcard, "*%s", strchrnul(host, '.'));
    uintptr_t exact = table_get(&certificates->by_host, host_key(text, tenant, host));
    return (struct certificate *)(exact ? exact : table_get(&certificates->by_host, host_key(text, tenant, wildcard)));
}

/* A tenant's certificate serves only hosts that lead to its own apps, and never the control plane. */
static int choose_certificate(SSL *connection, void *context)
{
    struct certificates *certificates = context;
    const char *asked = SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name);
    char host[HOST_BYTES], tenant[LABEL_BYTES];
    if (!asked || !host_of_authority(asked, host) || !host[strspn(host, "0123456789.")])
        return authority_certify(certificates->authority, connection, NULL);
    bool has_tenant = SSL_get_SSL_CTX(connection) == certificates->door_context &&
                      routes_find_tenant(certificates->routes, host, tenant);
    pthread_rwlock_rdlock(&certificates->lock);
    const struct certificate *found = has_tenant ? find_for_host(certificates, tenant, host) : NULL;
    found = found ? found : find_for_host(certificates, "", host);
    bool used = found && SSL_use_cert_and_key(connection, found->leaf, found->key, found->chain, 1);
    pthread_rwlock_unlock(&certificates->lock);
    return found ? used : authority_certify(certificates->authority, connection, host);
}

static int choose_protocol(UNUSED SSL *connection, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned offered_length, void *context)
{
    const unsigned char *ours = context;
    return SSL_select_next_proto((unsigned char **)chosen, length, ours, (unsigned)strlen(context), offered,
                                 offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

static SSL_CTX *make_context(struct certificates *certificates, const char *protocols)
{
    SSL_CTX *tls = SSL_CTX_new(TLS_server_method());
    if (!tls || !SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) ||
        !SSL_CTX_set_cipher_list(tls, "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20") ||
        !SSL_CTX_set_ciphersuites(tls, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256")) {
        SSL_CTX_free(tls);
        return NULL;
    }
    /* HTTP's own framing tells a message that is cut short, so a close without TLS's notice is only a close. */
    SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA |
                                 SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                              SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(tls, 1);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF); /* tickets resume sessions, and hold no memory */
    SSL_CTX_set_num_tickets(tls, 1);
    SSL_CTX_set_cert_cb(tls, choose_certificate, certificates);
    SSL_CTX_set_alpn_select_cb(tls, choose_protocol, (void *)protocols);
    return tls;
}

/* A damaged file costs its hosts their certificate, and not the server its start. */
static void load_file(struct certificates *certificates, const char *file_name)
{
    char words[2 * LABEL_BYTES], path[PATH_MAX];
    size_t length = strlen(file_name) - strlen(".pem");
    if (length >= sizeof words || strcmp(file_name + length, ".pem") != 0)
        return;
    snprintf(words, sizeof words, "%.*s", (int)length, file_name);
    char *tenant = words;
    const char *name = strsep(&tenant, ".");
    FILE *file = fopen(format_path(path, "%s/%s", certificates->directory, file_name), "re");
    AUTO_FREE char *pem = NULL;
    size_t capacity = 0;
    struct problem problem;
    struct certificate *certificate = NULL;
    if (!is_dns_label(name) || (tenant && !is_dns_label(tenant)))
        problem_set(&problem, 400, "its name is not NAME.pem or NAME.TENANT.pem");
    else if ((file && getdelim(&pem, &capacity, '\0', file) >= 0) || problem_from_errno(&problem, "read", "it"))
        certificate = certificate_parse(tenant ? tenant : "", name, pem, &problem);
    if (file)
        fclose(file);
    if (!certificate || !(certificates_install(certificates, certificate) || problem_no_memory(&problem)))
        server_log("%s is passed over: %s", path, problem.detail);
}

static bool load_files(struct certificates *certificates, struct problem *problem)
{
    if (!make_directories(certificates->directory, problem))
        return false;
    DIR *directory = opendir(certificates->directory);
    if (!directory)
        return problem_from_errno(problem, "read", certificates->directory);
    for (const struct dirent *entry; (entry = readdir(directory));)
        load_file(certificates, entry->d_name);
    closedir(directory);
    return true;
}

struct certificates *certificates_open(const char *state, struct routes *routes, struct problem *problem)
{
    struct certificates *certificates = calloc(1, sizeof *certificates);
    if (!certificates || !(certificates->directory = format_text("%s/tls/certificates", state))) {
        free(certificates);
        problem_no_memory(problem);
        return NULL;
    }
    char path[PATH_MAX];
    certificates->routes = routes;
    certificates->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    certificates->door_context = make_context(certificates, "\2h2\10http/1.1");
    certificates->admin_context = make_context(certificates, "\10http/1.1");
    if (((certificates->door_context && certificates->admin_context) ||
         problem_from_openssl(problem, "set up", "TLS")) &&
        (certificates->authority = authority_open(format_path(path, "%s/tls", state), problem)) &&
        load_files(certificates, problem))
        return certificates;
    free(certificates->directory);
    free(certificates);
    return NULL;
}

SSL_CTX *certificates_context(const struct certificates *certificates, bool for_admin)
{
    return for_admin ? certificates->admin_context : certificates->door_context;
}
