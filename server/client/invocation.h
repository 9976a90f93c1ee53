/* One run of a client command: what arguments.c has read, and the calls that carry it out. */
#pragma once

#include "server/client/remote.h"

#include <limits.h>

enum exit_code { EXIT_REFUSED = 1, EXIT_USAGE = 2, EXIT_UNREACHABLE = 3 };

struct invocation {
    const struct command *command;
    const char *name;                                 /* the first operand, or NULL */
    const char *operand, *last_operand;               /* those that follow it */
    const char *state, *tenant, *output, *expires_in; /* NULL if not given */
    const char *role, *default_owner;
    bool json, follow, once, dry_run, prune;
    json_t *patch;     /* what the options say of the app or the tenant, as a merge patch */
    json_t *query;     /* the parameters of the command's own call, as strings */
    json_t *libraries; /* paths, or NULL if none are named */

    struct remote remote;
    struct remote_response response; /* the latest */
    struct problem problem;
    int exit_code;
};

void invocation_free(struct invocation *invocation);
const char *invocation_tenant(const struct invocation *invocation);

/* All that follow return false or NULL with `problem` and `exit_code` set. */

bool invocation_fail(struct invocation *invocation, enum exit_code code);
/* True for a 2xx response, and for one with the status `tolerated`. */
bool invocation_send(struct invocation *invocation, const struct remote_request *request, int tolerated);
/* In a pattern, %t is the tenant, %n the name, and %s as much of "/tenants/%t/apps/%n" as has been given. */
char *invocation_path(char path[PATH_MAX], const struct invocation *invocation, const char *pattern);
/* Makes a call that has no body. */
bool invocation_ask(struct invocation *invocation, const char *method, const char *pattern, int tolerated);
/* Makes the command's own call, with its query. `request` gives the body, and may give another method. */
bool invocation_call(struct invocation *invocation, struct remote_request request);
/* The same, and shows the answer as the command does, or as it came. */
bool invocation_finish(struct invocation *invocation, struct remote_request request);
/* A new reference to the artifact's name. `name` is for messages. */
json_t *invocation_upload(struct invocation *invocation, FILE *file, const char *name);
json_t *invocation_upload_path(struct invocation *invocation, const char *path);
bool invocation_make_tenant_if_missing(struct invocation *invocation);
/* The value for an app's `files`: the local file's text, or its bytes in Base64. */
json_t *file_to_json(const char *path, struct problem *problem);
