/* The client's commands and options, each listed once for parsing, help, the manual page and completion. */
#pragma once

#include "server/client/invocation.h"

#define TENANT_PATH "/v1/tenants/%t"
#define APP_PATH TENANT_PATH "/apps/%n"

enum option_group {
    COMMON = 1 << 0,
    PROGRAM = 1 << 1,
    SERVICE = 1 << 2,
    LIMITS = 1 << 3,
    LOGS = 1 << 4,
    RECENT = 1 << 5,
    REMOVAL = 1 << 6,
    OUTPUT = 1 << 7,
    PROFILE = 1 << 8,
    TOP = 1 << 9,
    APPLY = 1 << 10,
    TENANT = 1 << 11,
    TOKEN = 1 << 12,
    PAGE = 1 << 13,
    PRUNE = 1 << 14,
};

struct command {
    const char *name; /* one word or two */
    const char *operands;
    /* What the first operand is. */
    enum subject { SUBJECT_APP, SUBJECT_LABEL, SUBJECT_PLAIN_NAME, SUBJECT_ANY } subject;
    int least_operands, most_operands;
    unsigned groups;
    bool (*run)(struct invocation *invocation);
    const char *method, *path; /* of its own call; see invocation_path */
    void (*show)(const json_t *answer);
    const char *summary, *details;
};
extern const struct command commands[]; /* ends with a NULL name */

struct client_option {
    unsigned group;
    const char *name, *value;
    enum option_kind {
        FLAG,
        TEXT,
        PARAMETER,
        FIELD_TEXT,
        FIELD_COUNT,
        FIELD_SECONDS,
        FIELD_LIST,
        ENTRY_TEXT,
        ENTRY_SECRET,
        ENTRY_FILE,
        NO_ENTRY,
        LIBRARY
    } kind;
    const char *help;
    const char *object, *field; /* where in the document, or which parameter of the query */
    size_t offset;              /* or where in the invocation */
    char letter;
};
enum { MOST_OPTIONS = 64 };
extern const struct client_option client_options[]; /* ends with a NULL name */

static inline bool command_takes(const struct command *command, const struct client_option *option)
{
    return option->group & (command->groups | COMMON);
}

/* The command that the words begin with, or NULL. Sets how many of them name it. */
const struct command *command_find(int count, char **words, int *used);

/* help.c */
void help_print_command(const struct command *command);
/* Lists the commands that begin with the word. False if there are none. */
bool help_print_family(const char *word, FILE *output);

typedef bool command_runner(struct invocation *invocation);
typedef void answer_printer(const json_t *answer);

/* Makes the command's call, and shows the answer. */
command_runner command_call;

/* apps.c */
command_runner command_deploy, command_exec, command_logs, command_limit, command_rollback, command_wait;
answer_printer show_apps, show_state, show_status, show_limits, show_history, show_removal;

/* diagnostics.c */
command_runner command_report, command_heapdump, command_top, command_events;

/* administration.c */
command_runner command_set_tenant, command_create_token, command_set_secret, command_set_certificate, command_backup;
answer_printer show_tenants, show_tenant, show_tokens, show_new_token, show_revocation, show_secrets, show_secret,
    show_certificates, show_certificate, show_audit, show_pruning;

/* apply.c */
command_runner command_apply;
