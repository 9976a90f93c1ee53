/* Who may call the control plane. The server knows a token only by its SHA-256, which is enough for 256 random bits. */
#pragma once

#include "server/server.h"
#include "server/state/store.h"
#include "server/support/quantity.h"

/* The admin comes first, so that a route which names no role is the admin's alone. */
enum role { ROLE_ADMIN, ROLE_DEPLOY, ROLE_READ, ROLE_METRICS, ROLE_ANYONE };
extern const char *const role_names[ROLE_ANYONE + 1];

enum { TOKEN_ID_BYTES = 13, TOKEN_HASH_BYTES = 65, TOKEN_TEXT_BYTES = 144 };

struct token {
    enum role role;
    char id[TOKEN_ID_BYTES], hash[TOKEN_HASH_BYTES];
    char name[LABEL_BYTES];
    char tenant[LABEL_BYTES]; /* empty for the admin and metrics */
    int64_t created, expires; /* 0 for never */
};

/* ROLE_ANYONE if there is none of that name. */
enum role role_named(const char *name);
/* Whether a token of one role may make a call that needs the other. */
bool role_allows(enum role held, enum role needed);
bool token_has_expired(const struct token *token);
/* For a copy: whether it has neither expired nor been revoked since. */
bool token_is_in_force(const struct server *server, const struct token *token);

/* Gives a token that has its role and tenant an id and a hash, and writes the text that its holder is to send. */
bool token_make(struct token *token, char text[TOKEN_TEXT_BYTES], struct problem *problem);
/* NULL if no token has that text. It may have expired. */
const struct token *token_find(const struct server *server, const char *text);
const struct token *token_find_id(const struct server *server, const char *id);
/* Copies it. A new admin token takes the place of the old. */
bool token_enter(struct server *server, const struct token *token, struct problem *problem);
void token_remove(struct server *server, const struct token *token);
void tokens_remove_of_tenant(struct server *server, const char *tenant);

/* These two block. */
bool token_write_admin(const struct server *server, const char *text, struct problem *problem);
/* Takes the admin token from the state directory or from admin_token_file, or makes one. */
bool token_load_admin(struct server *server, struct problem *problem);
/* For a store_visitor whose context is the server. */
bool token_restore(void *context, const struct token_record *record, struct problem *problem);
