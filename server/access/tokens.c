#include "server/access/tokens.h"

#include "server/state/authority.h"
#include "server/support/files.h"

#include <openssl/rand.h>
#include <openssl/sha.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { RANDOM_BYTES = 32, SHORTEST_ADMIN_TOKEN = 16 };

const char *const role_names[] = { [ROLE_ADMIN] = "admin",
                                   [ROLE_DEPLOY] = "deploy",
                                   [ROLE_READ] = "read",
                                   [ROLE_METRICS] = "metrics",
                                   [ROLE_ANYONE] = "anyone" };

enum role role_named(const char *name)
{
    enum role role = 0;
    while (role < ROLE_ANYONE && strcmp(role_names[role], name) != 0)
        role++;
    return role;
}

bool role_allows(enum role held, enum role needed)
{
    return held == needed || held == ROLE_ADMIN || needed == ROLE_ANYONE ||
           (held == ROLE_DEPLOY && needed == ROLE_READ);
}

bool token_has_expired(const struct token *token)
{
    return token->expires && time(NULL) >= token->expires;
}

bool token_is_in_force(const struct server *server, const struct token *token)
{
    return catalog_get(&server->tokens, token->hash) && !token_has_expired(token);
}

static void hash_token(const char *text, char hash[TOKEN_HASH_BYTES])
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    bool is_hashed = SHA256((const unsigned char *)text, strlen(text), digest);
    format_hex(digest, is_hashed ? sizeof digest : 0, hash);
}

static void name_admin(struct token *token)
{
    strcpy(token->id, "admin");
    strcpy(token->name, "admin");
}

/* The prefix lets a scanner find a leaked token, and tells the client its tenant. */
bool token_make(struct token *token, char text[TOKEN_TEXT_BYTES], struct problem *problem)
{
    unsigned char secret[RANDOM_BYTES];
    unsigned char id[TOKEN_ID_BYTES / 2];
    if (RAND_priv_bytes(secret, sizeof secret) != 1 || RAND_bytes(id, sizeof id) != 1)
        return problem_from_openssl(problem, "make", "a token");
    format_hex(secret, sizeof secret, text + sprintf(text, "sunda_%s%s", token->tenant, token->tenant[0] ? "_" : ""));
    hash_token(text, token->hash);
    format_hex(id, sizeof id, token->id);
    if (token->role == ROLE_ADMIN)
        name_admin(token);
    token->created = time(NULL);
    return true;
}

/* The time that the search takes tells of hashes only. */
const struct token *token_find(const struct server *server, const char *text)
{
    char hash[TOKEN_HASH_BYTES];
    hash_token(text, hash);
    return catalog_get(&server->tokens, hash);
}

const struct token *token_find_id(const struct server *server, const char *id)
{
    for (size_t i = 0; i < server->tokens.entries.count; i++) {
        const struct token *token = server->tokens.entries.items[i].value;
        if (strcmp(token->id, id) == 0)
            return token;
    }
    return NULL;
}

void token_remove(struct server *server, const struct token *token)
{
    struct token *entered = catalog_get(&server->tokens, token->hash);
    catalog_remove(&server->tokens, token->hash);
    free(entered);
}

/* Removes the others of the tenant, or if that is empty the other admin token. */
static void remove_others(struct server *server, const char *tenant, const struct token *kept)
{
    for (size_t i = server->tokens.entries.count; i-- > 0;) {
        const struct token *token = server->tokens.entries.items[i].value;
        if (token != kept && (*tenant ? strcmp(token->tenant, tenant) == 0 : token->role == ROLE_ADMIN))
            token_remove(server, token);
    }
}

void tokens_remove_of_tenant(struct server *server, const char *tenant)
{
    remove_others(server, tenant, NULL);
}

bool token_enter(struct server *server, const struct token *token, struct problem *problem)
{
    struct token *copy = malloc(sizeof *copy);
    if (!copy || !token->hash[0] || !catalog_put(&server->tokens, token->hash, copy)) {
        free(copy);
        return problem_no_memory(problem);
    }
    *copy = *token;
    if (token->role == ROLE_ADMIN)
        remove_others(server, "", copy);
    return true;
}

bool token_write_admin(const struct server *server, const char *text, struct problem *problem)
{
    char path[PATH_MAX];
    AUTO_FREE char *line = format_text("%s\n", text);
    return line ? replace_file(format_path(path, "%s/admin.token", server->state), line, strlen(line), 0600, problem)
                : problem_no_memory(problem);
}

bool token_load_admin(struct server *server, struct problem *problem)
{
    struct token token = { .role = ROLE_ADMIN };
    char path[PATH_MAX];
    const char *given = server->settings.admin_token_file;
    if (given[0]) {
        format_path(path, "%s", given);
    } else if (access(format_path(path, "%s/admin.token", server->state), F_OK) != 0) {
        char text[TOKEN_TEXT_BYTES];
        return token_make(&token, text, problem) && token_write_admin(server, text, problem) &&
               token_enter(server, &token, problem);
    }
    AUTO_FREE char *text = read_first_line(path, problem);
    if (!text)
        return false;
    if (strlen(text) < SHORTEST_ADMIN_TOKEN)
        return problem_set(problem, 500, "%s is shorter than %d characters; %s", path, SHORTEST_ADMIN_TOKEN,
                           given[0] ? "put a longer token in it" : "remove it to get a new token");
    hash_token(text, token.hash);
    name_admin(&token);
    return (!given[0] || token_write_admin(server, text, problem)) && token_enter(server, &token, problem);
}

bool token_restore(void *context, const struct token_record *record, struct problem *problem)
{
    struct token token = { .role = role_named(record->role), .created = record->created, .expires = record->expires };
    COPY_TEXT(token.id, record->id);
    COPY_TEXT(token.hash, record->hash);
    COPY_TEXT(token.name, record->name);
    COPY_TEXT(token.tenant, record->tenant ? record->tenant : "");
    return token_enter(context, &token, problem);
}
