#include "server/client/commands.h"

#include <stddef.h>
#include <string.h>

// clang-format off
const struct command commands[] = {
    { "deploy", "NAME [APP.jar] [OPTIONS] [-- ARGS...]", SUBJECT_APP, 1, 2, PROGRAM | SERVICE | LIMITS, command_deploy,
      "PUT", APP_PATH, show_state, "deploy an app, or reload it with no request lost",
      "Returns when the app is ready. If it never is, the running version goes on. A repeated deploy keeps the\n"
      "settings that it does not name, the JAR included. A repeatable option replaces its whole list, except those\n"
      "for variables and files. The value \"none\" returns a setting to its default. A tenant that does not exist is\n"
      "created.\n"
      "\n"
      "  sunda deploy shop shop.jar --port 8080 --memory 128M --env MODE=live -- --verbose\n" },
    { "apply", "FILE [OPTIONS]", SUBJECT_ANY, 1, 1, APPLY, command_apply, .summary = "make the server match a file of apps",
      .details = "FILE is YAML, as the installed apps.yaml describes. What matches it already is left alone.\n" },
    { "exec", "(JOB.jar | NAME) [OPTIONS] [-- ARGS...]", SUBJECT_ANY, 1, 1, PROGRAM | LIMITS, command_exec,
      .summary = "run a one-off job, print its output, and exit with its code",
      .details = "With the NAME of an app, the job has that app's JARs, variables, files and limits. It always has an empty\n"
      "working directory of its own. An interrupt stops it.\n"
      "\n"
      "  sunda exec shop --main-class com.example.Migrate -- --to 7\n" },
    { "ps", "[OPTIONS]", SUBJECT_ANY, 0, 0, 0, command_call, "GET", "/v1%s/apps", show_apps, "list apps",
      "Lists the apps of every tenant, or of --tenant.\n" },
    { "status", "NAME [OPTIONS]", SUBJECT_APP, 1, 1, 0, command_call, "GET", APP_PATH, show_status,
      "show one app's state and settings", NULL },
    { "logs", "NAME [OPTIONS]", SUBJECT_APP, 1, 1, LOGS | RECENT, command_logs, "GET", APP_PATH "/logs", NULL,
      "print an app's output", "That is the output of all its versions, also of those that never got ready.\n" },
    { "limit", "NAME [OPTIONS]", SUBJECT_APP, 1, 1, LIMITS, command_limit, "GET", APP_PATH, show_limits,
      "change an app's limits while it runs",
      "With no limit named, shows them. The value \"none\" returns a limit to its default.\n" },
    { "stop", "NAME [OPTIONS]", SUBJECT_APP, 1, 1, 0, command_call, "POST", APP_PATH "/stop", show_state,
      "stop an app until it is started again",
      "Running requests finish, shutdown hooks run, and after the app's stop timeout it is killed.\n" },
    { "start", "NAME [OPTIONS]", SUBJECT_APP, 1, 1, 0, command_call, "POST", APP_PATH "/start", show_state,
      "start an app that has stopped or ended", NULL },
    { "restart", "NAME [OPTIONS]", SUBJECT_APP, 1, 1, 0, command_call, "POST", APP_PATH "/restart", show_state,
      "replace an app's isolate with a fresh one", NULL },
    { "rollback", "NAME [VERSION] [OPTIONS]", SUBJECT_APP, 1, 2, 0, command_rollback, "POST", APP_PATH "/rollback",
      show_state, "deploy an earlier version again",
      "With no VERSION, the one before the current. `sunda history` lists them.\n" },
    { "history", "NAME [OPTIONS]", SUBJECT_APP, 1, 1, 0, command_call, "GET", APP_PATH "/versions", show_history,
      "list an app's kept versions", NULL },
    { "wait", "NAME [OPTIONS]", SUBJECT_APP, 1, 1, 0, command_wait, "GET", APP_PATH "?wait=exit", show_state,
      "wait until an app ends, and exit with its code", NULL },
    { "rm", "NAME [OPTIONS]", SUBJECT_APP, 1, 1, REMOVAL, command_call, "DELETE", APP_PATH, show_removal,
      "stop an app and remove it", "Its logs and versions go. Its data directory stays, unless --purge is given.\n" },

    { "top", "[NAME] [OPTIONS]", SUBJECT_APP, 0, 1, TOP, command_top, "GET", "/v1%s/stats", NULL,
      "watch the CPU time, memory and requests of apps", "On a terminal it goes on until it is interrupted.\n" },
    { "events", "[NAME] [OPTIONS]", SUBJECT_APP, 0, 1, RECENT | PAGE, command_events, "GET", "/v1%s/events", NULL,
      "list deploys, restarts and troubles", NULL },
    { "threads", "NAME [OPTIONS]", SUBJECT_APP, 1, 1, OUTPUT, command_report, "GET", APP_PATH "/threads", NULL,
      "print an app's threads and deadlocks, as jstack does", NULL },
    { "histogram", "NAME [OPTIONS]", SUBJECT_APP, 1, 1, OUTPUT, command_report, "GET", APP_PATH "/histogram", NULL,
      "count an app's live objects by class", NULL },
    { "heapdump", "NAME [FILE] [OPTIONS]", SUBJECT_APP, 1, 2, OUTPUT, command_heapdump, "GET", APP_PATH "/heapdump", NULL,
      "save an app's heap in HPROF form", "The default FILE is NAME.hprof. It holds the app's secrets.\n" },
    { "profile", "NAME [FILE] [OPTIONS]", SUBJECT_APP, 1, 2, OUTPUT | PROFILE, command_report, "GET", APP_PATH "/profile",
      NULL, "sample an app's stacks",
      "Gives collapsed stacks with milliseconds, or a flame graph if FILE ends with .svg.\n"
      "\n"
      "  sunda profile shop --seconds 30 -o shop.svg\n" },

    { "tenant ls", "[OPTIONS]", SUBJECT_ANY, 0, 0, 0, command_call, "GET", "/v1/tenants", show_tenants, "list tenants", NULL },
    { "tenant set", "NAME [OPTIONS]", SUBJECT_LABEL, 1, 1, LIMITS | TENANT, command_set_tenant, "PUT", "/v1/tenants/%n",
      show_tenant, "create a tenant, or change its limits, grants and rules",
      "It keeps the settings that it does not name. Limits bind across the tenant's apps, and it has none by default.\n" },
    { "tenant rm", "NAME [OPTIONS]", SUBJECT_LABEL, 1, 1, 0, command_call, "DELETE", "/v1/tenants/%n", show_removal,
      "remove a tenant that has no apps", NULL },
    { "token ls", "[OPTIONS]", SUBJECT_ANY, 0, 0, 0, command_call, "GET", "/v1/tokens", show_tokens, "list tokens", NULL },
    { "token create", "[NAME] [OPTIONS]", SUBJECT_PLAIN_NAME, 0, 1, TOKEN, command_create_token, "POST", "/v1/tokens",
      show_new_token, "make a token and print it",
      "The server keeps only its hash, so it cannot be shown again.\n"
      "\n"
      "  sunda token create ci --tenant shop --role deploy --expires-in 30d\n" },
    { "token revoke", "ID [OPTIONS]", SUBJECT_PLAIN_NAME, 1, 1, 0, command_call, "DELETE", "/v1/tokens/%n", show_revocation,
      "revoke a token", NULL },
    { "token rotate", "[OPTIONS]", SUBJECT_ANY, 0, 0, 0, command_call, "POST", "/v1/tokens/admin/rotate", show_new_token,
      "replace the admin token, and print the new one", NULL },
    { "secret ls", "[OPTIONS]", SUBJECT_ANY, 0, 0, 0, command_call, "GET", TENANT_PATH "/secrets", show_secrets,
      "list the names of a tenant's secrets", NULL },
    { "secret set", "NAME [FILE] [OPTIONS]", SUBJECT_PLAIN_NAME, 1, 2, 0, command_set_secret, "PUT",
      TENANT_PATH "/secrets/%n", show_secret, "set a secret",
      "The value is FILE as it is, or standard input without its last line end. Apps get it when they next start.\n"
      "\n"
      "  sunda secret set db-password < password.txt\n"
      "  sunda deploy shop --secret-env DB_PASSWORD=db-password\n" },
    { "secret rm", "NAME [OPTIONS]", SUBJECT_PLAIN_NAME, 1, 1, 0, command_call, "DELETE", TENANT_PATH "/secrets/%n",
      show_removal, "remove a secret that no app needs", NULL },
    { "cert ls", "[OPTIONS]", SUBJECT_ANY, 0, 0, 0, command_call, "GET", "/v1%s/certificates", show_certificates,
      "list uploaded certificates", NULL },
    { "cert set", "NAME CHAIN.pem [KEY.pem] [OPTIONS]", SUBJECT_LABEL, 2, 3, 0, command_set_certificate, "PUT",
      "/v1%s/certificates/%n", show_certificate, "upload or replace a certificate",
      "With --tenant it serves that tenant's hosts. Without, it is the server's own, and serves any host that it names.\n" },
    { "cert rm", "NAME [OPTIONS]", SUBJECT_LABEL, 1, 1, 0, command_call, "DELETE", "/v1%s/certificates/%n", show_removal,
      "remove a certificate", NULL },
    { "audit", "[OPTIONS]", SUBJECT_ANY, 0, 0, PAGE, command_call, "GET", "/v1%s/audit", show_audit,
      "list changes and refusals, and whose they were", NULL },
    { "prune", "[OPTIONS]", SUBJECT_ANY, 0, 0, PRUNE, command_call, "DELETE", "/v1/artifacts", show_pruning,
      "remove uploads that no kept version needs", NULL },
    { "backup", "DIR [OPTIONS]", SUBJECT_ANY, 1, 1, 0, command_backup, "POST", "/v1/backup", NULL,
      "copy the running server's state into a new directory",
      "`sunda serve --state DIR` starts from the copy. It has keys and secrets, but no app's data or logs.\n" },
    { 0 },
};

#define IN(member) .offset = offsetof(struct invocation, member)

const struct client_option client_options[] = {
    { SERVICE, "port", "N", FIELD_COUNT, "the port that the app binds; without one it gets no requests", .field = "port" },
    { SERVICE, "host", "NAME[/PATH]", FIELD_LIST, "a host that leads to it; repeatable (default NAME[.TENANT].localhost)",
      .field = "hosts" },
    { SERVICE, "private", NULL, FIELD_LIST, "give it no host, so that only its callers reach it", .field = "hosts" },
    { SERVICE, "caller", "[TENANT/]APP", FIELD_LIST, "an app that may call it by name, or *; repeatable", .field = "callers" },
    { SERVICE, "health", "PATH", FIELD_TEXT, "a path that must answer 2xx for it to count as ready and well",
      .object = "health", .field = "path" },
    { SERVICE, "health-interval", "SECONDS", FIELD_SECONDS, "between checks once it is ready, or 0 for none (default 10)",
      .object = "health", .field = "interval" },
    { PROGRAM, "env", "NAME=VALUE", ENTRY_TEXT, "set an environment variable; repeatable", .object = "env", .letter = 'e' },
    { PROGRAM, "secret-env", "NAME=SECRET", ENTRY_SECRET, "set one to a secret; repeatable", .object = "env" },
    { PROGRAM, "unset-env", "NAME", NO_ENTRY, "remove one; repeatable", .object = "env" },
    { PROGRAM, "file", "PATH=LOCAL", ENTRY_FILE, "put a file in its working directory; repeatable", .object = "files" },
    { PROGRAM, "secret-file", "PATH=SECRET", ENTRY_SECRET, "put a secret there; repeatable", .object = "files" },
    { PROGRAM, "unset-file", "PATH", NO_ENTRY, "remove one; repeatable", .object = "files" },
    { PROGRAM, "main-class", "CLASS", FIELD_TEXT, "(default: the manifest's)", .field = "main_class" },
    { PROGRAM, "classpath", "LIB.jar", LIBRARY, "a further JAR; repeatable", .letter = 0 },
    { PROGRAM, "java-option", "OPTION", FIELD_LIST, "such as -Dname=value; repeatable", .field = "java_options" },
    { SERVICE, "strategy", "HOW", FIELD_TEXT, "overlap (default), or recreate to stop the old version first",
      .field = "strategy" },
    { SERVICE, "restart", "WHEN", FIELD_TEXT, "on-failure (default), always or never", .field = "restart" },
    { SERVICE, "sleep-after", "TIME", FIELD_SECONDS, "stop it after so long with no request, until the next",
      .field = "sleep_after" },
    { SERVICE, "start-timeout", "SECONDS", FIELD_SECONDS, "to get ready (default 60)", .field = "start_timeout" },
    { PROGRAM, "stop-timeout", "SECONDS", FIELD_SECONDS, "to stop before the kill (default 10)", .field = "stop_timeout" },
    { LIMITS, "memory", "SIZE", FIELD_TEXT, "such as 64M or 1G (default for an app: 256M)", .object = "limits",
      .field = "memory" },
    { LIMITS, "cpu", "CORES", FIELD_TEXT, "such as 0.5 or 500m (default: a fair share)", .object = "limits", .field = "cpu" },
    { LIMITS, "threads", "N", FIELD_COUNT, "(default: no limit)", .object = "limits", .field = "threads" },
    { LIMITS, "open-files", "N", FIELD_COUNT, "(default: no limit)", .object = "limits", .field = "open_files" },
    { LIMITS, "disk", "SIZE", FIELD_TEXT, "(default: no limit)", .object = "limits", .field = "disk" },
    { TENANT, "weight", "N", FIELD_COUNT, "its share of contended CPU time, from 1 (default) to 100", .field = "weight" },
    { TENANT, "grant", "NAME", FIELD_LIST, "native, internals or exec; repeatable", .field = "grants" },
    { TENANT, "outbound", "RULE", FIELD_LIST, "such as \"allow 127.0.0.1 port 5432\"; repeatable", .field = "outbound" },
    { TENANT, "host", "PATTERN", FIELD_LIST, "hosts that are its alone, such as *.example.com; repeatable", .field = "hosts" },
    { TOKEN, "role", "ROLE", TEXT, "deploy (default) or read, for a tenant; or metrics", IN(role) },
    { TOKEN, "expires-in", "TIME", TEXT, "such as 12h, or never (default 90d)", IN(expires_in) },
    { RECENT, "follow", NULL, FLAG, "go on printing", IN(follow), .letter = 'f' },
    { RECENT, "since", "TIME", PARAMETER, "begin at an age, such as 10m, or at an RFC 3339 time", .field = "since" },
    { LOGS, "tail", "N", PARAMETER, "begin with the last N lines", .field = "tail", .letter = 'n' },
    { LOGS, "timestamps", NULL, PARAMETER, "put the time before each line", .field = "timestamps" },
    { LOGS, "access", NULL, PARAMETER, "print its requests at the front door instead", .field = "access" },
    { PAGE, "limit", "N", PARAMETER, "the last N (default 100)", .field = "limit", .letter = 'n' },
    { REMOVAL, "purge", NULL, PARAMETER, "delete its data directory too", .field = "purge" },
    { PRUNE, "older-than", "TIME", PARAMETER, "spare younger uploads (default 60s)", .field = "older_than" },
    { PROFILE, "seconds", "N", PARAMETER, "for how long (default 10)", .field = "seconds" },
    { PROFILE, "mode", "MODE", PARAMETER, "cpu (default), or wall to count waiting threads too", .field = "mode" },
    { PROFILE, "format", "FORMAT", PARAMETER, "collapsed (default) or svg", .field = "format" },
    { OUTPUT, "output", "FILE", TEXT, "write it to this file", IN(output), .letter = 'o' },
    { TOP, "once", NULL, FLAG, "print one table, of the next second", IN(once) },
    { APPLY, "dry-run", NULL, FLAG, "say what would change, and change nothing", IN(dry_run) },
    { APPLY, "prune", NULL, FLAG, "remove the apps that this file's owner applied and no longer names", IN(prune) },
    { COMMON, "tenant", "NAME", TEXT, "the tenant (default: the token's, or \"default\")", IN(tenant), .letter = 't' },
    { COMMON, "state", "DIR", TEXT, "the server's state directory, in place of SUNDA_URL, SUNDA_TOKEN, SUNDA_CACERT",
      IN(state) },
    { COMMON, "json", NULL, FLAG, "print the API's answer as it came", IN(json) },
    { 0 },
};
// clang-format on
_Static_assert(COUNT_OF(client_options) <= MOST_OPTIONS, "getopt's tables have room for every option");

const struct command *command_find(int count, char **words, int *used)
{
    for (const struct command *command = commands; count > 0 && command->name; command++) {
        const char *space = strchrnul(command->name, ' ');
        size_t length = (size_t)(space - command->name);
        *used = *space ? 2 : 1;
        if (strncmp(command->name, words[0], length) == 0 && !words[0][length] &&
            (!*space || (count > 1 && strcmp(space + 1, words[1]) == 0)))
            return command;
    }
    return NULL;
}
