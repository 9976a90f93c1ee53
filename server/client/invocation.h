/* One run of a client command: what arguments.c has read, for commands.c to carry out. */
#pragma once

#include "server/client/remote.h"

enum exit_code { EXIT_REFUSED = 1, EXIT_USAGE = 2, EXIT_UNREACHABLE = 3 };

struct invocation {
    const char *command;
    const char *name;                  /* of the app */
    const char *operand;               /* what follows the name, or NULL */
    const char *state, *tenant, *tail; /* NULL if not given */
    bool json, follow, purge;
    json_t *patch;     /* what the options say of the app, as a merge patch */
    json_t *libraries; /* paths, or NULL if none are named */

    struct remote remote;
    struct remote_response response; /* the latest */
    struct problem problem;
    int exit_code;
};

/* Each returns false with `problem` and `exit_code` set. */
bool command_deploy(struct invocation *invocation);
bool command_ps(struct invocation *invocation);
bool command_status(struct invocation *invocation);
bool command_logs(struct invocation *invocation);
bool command_limit(struct invocation *invocation);
bool command_stop_start_restart(struct invocation *invocation);
bool command_rollback(struct invocation *invocation);
bool command_history(struct invocation *invocation);
bool command_wait(struct invocation *invocation);
bool command_rm(struct invocation *invocation);
