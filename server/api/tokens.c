/* Tokens, and the audit log of what they did. */
#include "server/api/call.h"

#include <string.h>
#include <time.h>

enum { USUAL_AUDIT_PAGE = 100, LARGEST_AUDIT_PAGE = 1000 };
static const double usual_lifetime = 90 * 86400, longest_lifetime = 3650 * 86400;

struct new_token {
    struct token token;
    char text[TOKEN_TEXT_BYTES];
};

static json_t *describe(const struct token *token, const char *text)
{
    return json_pack("{ss* ss ss ss ss? so so sb}", "token", text, "id", token->id, "name", token->name, "role",
                     role_names[token->role], "tenant", token->tenant[0] ? token->tenant : NULL, "created",
                     json_from_time(token->created), "expires", json_from_time(token->expires), "expired",
                     token_has_expired(token));
}

void api_get_own_token(struct call *call)
{
    call_reply(call, 200, describe(&call->audit.token, NULL));
}

static bool may_see(const struct call *call, const struct token *token)
{
    return !call_scope(call) || strcmp(token->tenant, call_scope(call)) == 0;
}

void api_list_tokens(struct call *call)
{
    json_t *list = json_array();
    for (size_t i = 0; i < call->server->tokens.entries.count; i++) {
        const struct token *token = call->server->tokens.entries.items[i].value;
        if (may_see(call, token))
            json_array_append_new(list, describe(token, NULL));
    }
    call_reply(call, 200, json_pack("{so}", "tokens", list));
}

static bool read_expiry(const json_t *value, struct token *token, struct problem *problem)
{
    const char *text = json_string_value(value);
    if (text && strcmp(text, "never") == 0)
        return true;
    double seconds = value ? json_number_value(value) : usual_lifetime;
    if ((text && !parse_duration(text, &seconds)) || seconds < 1 || seconds > longest_lifetime)
        return problem_set(problem, 400,
                           "expires_in must be from a second to ten years, such as \"12h\" or \"90d\", or \"never\"");
    token->expires = time(NULL) + (int64_t)seconds;
    return true;
}

static bool read_token(struct call *call, struct token *token)
{
    struct problem *problem = &call->problem;
    const char *role = NULL, *tenant = NULL, *name = NULL;
    json_t *expiry = NULL;
    json_error_t error;
    if (json_unpack_ex(call->document, &error, JSON_STRICT, "{ss s?s s?s s?o}", "role", &role, "tenant", &tenant,
                       "name", &name, "expires_in", &expiry) != 0)
        return problem_set(problem, 400, "%s; a token has a role, and may have a tenant, a name and expires_in",
                           error.text);
    token->role = role_named(role);
    if (token->role == ROLE_ADMIN || token->role == ROLE_ANYONE)
        return problem_set(problem, 400, "role is \"%.200s\"; it must be one of deploy, read, metrics", role);
    if (!tenant && token->role != ROLE_METRICS)
        return problem_set(problem, 400, "a %s token is for one tenant; name it in \"tenant\"", role);
    if (tenant && token->role == ROLE_METRICS)
        return problem_set(problem, 400, "a metrics token is for the whole server; leave out \"tenant\"");
    if (tenant && !catalog_get(&call->server->tenants, tenant))
        return problem_set(problem, 422, "there is no tenant \"%.200s\"; create it first", tenant);
    if (name && !is_plain_name(name))
        return problem_set(problem, 400, "name is \"%.200s\"; use " PLAIN_NAME_RULE, name);
    COPY_TEXT(token->tenant, tenant ? tenant : "");
    COPY_TEXT(token->name, name ? name : role);
    return read_expiry(expiry, token, problem);
}

static void run_save(void *context)
{
    struct call *call = context;
    const struct new_token *made = call->state;
    const struct token *token = &made->token;
    struct token_record record = {
        .id = token->id,
        .hash = token->hash,
        .name = token->name,
        .role = role_names[token->role],
        .tenant = token->tenant[0] ? token->tenant : NULL,
        .created = token->created,
        .expires = token->expires,
    };
    if (token->role == ROLE_ADMIN)
        token_write_admin(call->server, made->text, &call->problem);
    else
        store_put_token(call->server->store, &record, &call->problem);
}

static void note_token(struct call *call, const struct token *token)
{
    COPY_TEXT(call->audit.tenant, token->tenant);
    snprintf(call->audit.note, sizeof call->audit.note, "%s token %s (%s)", role_names[token->role], token->id,
             token->name);
}

static void finish_save(struct call *call)
{
    const struct new_token *made = call->state;
    if (call->problem.status || !token_enter(call->server, &made->token, &call->problem)) {
        call_fail(call);
        return;
    }
    note_token(call, &made->token);
    call_reply(call, 201, describe(&made->token, made->text));
}

void api_create_token(struct call *call)
{
    if (!call_make_state(call, sizeof(struct new_token)))
        return;
    struct new_token *made = call->state;
    if (read_token(call, &made->token) && token_make(&made->token, made->text, &call->problem))
        call_use_store(call, run_save, finish_save);
    else
        call_fail(call);
}

void api_rotate_admin_token(struct call *call)
{
    if (!call_make_state(call, sizeof(struct new_token)))
        return;
    struct new_token *made = call->state;
    made->token.role = ROLE_ADMIN;
    const char *file = call->server->settings.admin_token_file;
    if (file[0])
        problem_set(&call->problem, 409, "the admin token comes from %s; change that file, and restart the server",
                    file);
    if (!file[0] && token_make(&made->token, made->text, &call->problem))
        call_use_store(call, run_save, finish_save);
    else
        call_fail(call);
}

static void run_revoke(void *context)
{
    struct call *call = context;
    store_delete_token(call->server->store, call->item, &call->problem);
}

static void finish_revoke(struct call *call)
{
    if (call->problem.status) {
        call_fail(call);
        return;
    }
    token_remove(call->server, call->state);
    note_token(call, call->state);
    call_reply(call, 200, json_pack("{ss sb}", "id", call->item, "revoked", true));
}

void api_revoke_token(struct call *call)
{
    const struct token *token = token_find_id(call->server, call->item);
    if (!token || !may_see(call, token))
        problem_set(&call->problem, 404, "there is no token with the id %s; see sunda token ls", call->item);
    else if (token->role == ROLE_ADMIN)
        problem_set(&call->problem, 409, "there is always one admin token; replace it with sunda token rotate");
    if (!token || call->problem.status) {
        call_fail(call);
    } else if (call_make_state(call, sizeof *token)) {
        *(struct token *)call->state = *token;
        call_use_store(call, run_revoke, finish_revoke);
    }
}

struct audit_page {
    uint64_t before, count;
    const char *tenant;
    json_t *entries;
};

static void run_list_audit(void *context)
{
    struct call *call = context;
    struct audit_page *page = call->state;
    page->entries = store_list_audit(call->server->store, page->tenant, (int64_t)page->before, (int64_t)page->count,
                                     &call->problem);
}

static void finish_list_audit(struct call *call)
{
    const struct audit_page *page = call->state;
    if (page->entries)
        call_reply(call, 200, json_pack("{so}", "entries", page->entries));
    else
        call_fail(call);
}

void api_list_audit(struct call *call)
{
    if (!call_make_state(call, sizeof(struct audit_page)))
        return;
    struct audit_page *page = call->state;
    *page = (struct audit_page){ INT64_MAX, USUAL_AUDIT_PAGE, call_tenant(call), NULL };
    const char *before = call_parameter(call, "before"), *count = call_parameter(call, "limit");
    if (before && !parse_count(before, &page->before))
        problem_set(&call->problem, 400, "before is \"%.200s\"; it must be the id of an entry", before);
    if (count && (!parse_count(count, &page->count) || page->count > LARGEST_AUDIT_PAGE))
        problem_set(&call->problem, 400, "limit is \"%.200s\"; it must be a number up to %d", count,
                    LARGEST_AUDIT_PAGE);
    if (call->problem.status) {
        call_fail(call);
        return;
    }
    audit_flush(call->server);
    call_use_store(call, run_list_audit, finish_list_audit);
}
