/* The client's commands and options, each listed once for both parsing and --help. */
#include "server/client/client.h"

#include "server/client/invocation.h"
#include "server/support/quantity.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum group { COMMON = 1, SPEC = 2, LIMITS = 4, LOGS = 8, REMOVAL = 16 };

static const struct command {
    const char *name, *operands;
    int least_operands, most_operands;
    unsigned groups;
    bool (*run)(struct invocation *invocation);
    const char *summary, *details;
} commands[] = {
    { "deploy", "NAME [APP.jar] [OPTIONS] [-- ARGS...]", 1, 2, SPEC | LIMITS, command_deploy,
      "deploy an app, or reload it with no request lost",
      "Returns when the app is ready. If it never is, the running version goes on. A repeated deploy keeps the\n"
      "settings that it does not name, the JAR included. A repeatable option replaces its whole list, except --env.\n"
      "The value \"none\" returns a setting to its default. A tenant that does not exist is created.\n"
      "\n"
      "  sunda deploy shop shop.jar --port 8080 --memory 128M --env MODE=live -- --verbose\n" },
    { "ps", "[OPTIONS]", 0, 0, 0, command_ps, "list apps", "Lists the apps of every tenant, or of --tenant.\n" },
    { "status", "NAME [OPTIONS]", 1, 1, 0, command_status, "show one app's state and settings", NULL },
    { "logs", "NAME [OPTIONS]", 1, 1, LOGS, command_logs, "print an app's output", NULL },
    { "limit", "NAME [OPTIONS]", 1, 1, LIMITS, command_limit, "change an app's limits while it runs",
      "With no limit named, shows them. The value \"none\" returns a limit to its default.\n" },
    { "stop", "NAME [OPTIONS]", 1, 1, 0, command_stop_start_restart, "stop an app until it is started again",
      "Running requests finish, shutdown hooks run, and after the app's stop timeout it is killed.\n" },
    { "start", "NAME [OPTIONS]", 1, 1, 0, command_stop_start_restart, "start an app that has stopped or ended", NULL },
    { "restart", "NAME [OPTIONS]", 1, 1, 0, command_stop_start_restart, "replace an app's isolate with a fresh one",
      NULL },
    { "rollback", "NAME [VERSION] [OPTIONS]", 1, 2, 0, command_rollback, "deploy an earlier version again",
      "With no VERSION, the one before the current. `sunda history` lists them.\n" },
    { "history", "NAME [OPTIONS]", 1, 1, 0, command_history, "list an app's kept versions", NULL },
    { "wait", "NAME [OPTIONS]", 1, 1, 0, command_wait, "wait until an app ends, and exit with its code", NULL },
    { "rm", "NAME [OPTIONS]", 1, 1, REMOVAL, command_rm, "stop an app and remove it",
      "Its logs and versions go. Its data directory stays, unless --purge is given.\n" },
};

enum option_kind { FLAG, TEXT, FIELD_TEXT, FIELD_COUNT, FIELD_SECONDS, FIELD_LIST, VARIABLE, NO_VARIABLE, LIBRARY };

#define IN(member) .offset = offsetof(struct invocation, member)
static const struct client_option {
    enum group group;
    const char *name, *value;
    enum option_kind kind;
    const char *help;
    const char *object, *field; /* where in the app's document */
    size_t offset;              /* or where in the invocation */
    char letter;
} options[] = {
    { SPEC, "port", "N", FIELD_COUNT, "the port that the app binds; without one it gets no requests", .field = "port" },
    { SPEC, "host", "NAME", FIELD_LIST, "a host that leads to it; repeatable (default NAME[.TENANT].localhost)",
      .field = "hosts" },
    { SPEC, "health", "PATH", FIELD_TEXT, "a path that must answer 2xx before the app counts as ready",
      .object = "health", .field = "path" },
    { SPEC, "env", "NAME=VALUE", VARIABLE, "set an environment variable; repeatable", .letter = 'e' },
    { SPEC, "unset-env", "NAME", NO_VARIABLE, "remove one; repeatable", .letter = 0 },
    { SPEC, "main-class", "CLASS", FIELD_TEXT, "(default: the manifest's)", .field = "main_class" },
    { SPEC, "classpath", "LIB.jar", LIBRARY, "a further JAR; repeatable", .letter = 0 },
    { SPEC, "java-option", "OPTION", FIELD_LIST, "such as -Dname=value; repeatable", .field = "java_options" },
    { SPEC, "strategy", "HOW", FIELD_TEXT, "overlap (default), or recreate to stop the old version first",
      .field = "strategy" },
    { SPEC, "restart", "WHEN", FIELD_TEXT, "on-failure (default), always or never", .field = "restart" },
    { SPEC, "start-timeout", "SECONDS", FIELD_SECONDS, "to get ready (default 60)", .field = "start_timeout" },
    { SPEC, "stop-timeout", "SECONDS", FIELD_SECONDS, "to stop before the kill (default 10)", .field = "stop_timeout" },
    { LIMITS, "memory", "SIZE", FIELD_TEXT, "such as 64M or 1G (default 256M)", .object = "limits", .field = "memory" },
    { LIMITS, "cpu", "CORES", FIELD_TEXT, "such as 0.5 or 500m (default: no limit)", .object = "limits",
      .field = "cpu" },
    { LIMITS, "threads", "N", FIELD_COUNT, "(default: no limit)", .object = "limits", .field = "threads" },
    { LIMITS, "open-files", "N", FIELD_COUNT, "(default: no limit)", .object = "limits", .field = "open_files" },
    { LOGS, "follow", NULL, FLAG, "go on printing until the app has ended for good", IN(follow), .letter = 'f' },
    { LOGS, "tail", "N", TEXT, "begin with the last N lines", IN(tail), .letter = 'n' },
    { REMOVAL, "purge", NULL, FLAG, "delete its data directory too", IN(purge) },
    { COMMON, "tenant", "NAME", TEXT, "the tenant, if not \"default\"", IN(tenant), .letter = 't' },
    { COMMON, "state", "DIR", TEXT, "the server's state directory, in place of SUNDA_URL, SUNDA_TOKEN, SUNDA_CACERT",
      IN(state) },
    { COMMON, "json", NULL, FLAG, "print the API's answer as it came", IN(json) },
};

void client_list_commands(FILE *output)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(output, "  %-10s %s\n", commands[i].name, commands[i].summary);
}

static bool takes(const struct command *command, const struct client_option *option)
{
    return option->group & (command->groups | COMMON);
}

static void print_help(const struct command *command)
{
    printf("sunda %s: %s\n\nUsage: sunda %s %s\n\n", command->name, command->summary, command->name, command->operands);
    if (command->details)
        printf("%s\n", command->details);
    for (const struct client_option *option = options; option < options + COUNT_OF(options); option++) {
        char form[64];
        snprintf(form, sizeof form, "--%s %s", option->name, option->value ? option->value : "");
        if (takes(command, option) && option->letter)
            printf("  -%c, %-24s %s\n", option->letter, form, option->help);
        else if (takes(command, option))
            printf("      %-24s %s\n", form, option->help);
    }
}

/* The member of that name, which is first set to `empty` if it is of another type. Takes over `empty`. */
static json_t *member(json_t *object, const char *name, json_t *empty)
{
    json_t *present = json_object_get(object, name);
    if (present && empty && json_typeof(present) == json_typeof(empty))
        json_decref(empty);
    else
        json_object_set_new(object, name, empty);
    return json_object_get(object, name);
}

/* These return false if the value is not of the option's form. Text that is not UTF-8 is of none. */
static bool set_field(json_t *patch, const struct client_option *option, const char *value)
{
    json_t *object = option->object ? member(patch, option->object, json_object()) : patch;
    uint64_t count;
    double seconds;
    if (strcmp(value, "none") == 0)
        return json_object_set_new(object, option->field, json_null()) == 0;
    switch (option->kind) {
    case FIELD_LIST:
        return json_array_append_new(member(object, option->field, json_array()), json_string(value)) == 0;
    case FIELD_COUNT:
        return parse_count(value, &count) &&
               json_object_set_new(object, option->field, json_integer((json_int_t)count)) == 0;
    case FIELD_SECONDS:
        return parse_seconds(value, &seconds) && json_object_set_new(object, option->field, json_real(seconds)) == 0;
    default:
        return json_object_set_new(object, option->field, json_string(value)) == 0;
    }
}

static bool apply_option(struct invocation *invocation, const struct client_option *option, const char *value)
{
    void *place = (char *)invocation + option->offset;
    switch (option->kind) {
    case FLAG:
        *(bool *)place = true;
        return true;
    case TEXT:
        *(const char **)place = value;
        return true;
    case VARIABLE: {
        const char *equals = strchr(value, '=');
        return equals && json_object_setn_new(member(invocation->patch, "env", json_object()), value,
                                              (size_t)(equals - value), json_string(equals + 1)) == 0;
    }
    case NO_VARIABLE:
        return json_object_set_new(member(invocation->patch, "env", json_object()), value, json_null()) == 0;
    case LIBRARY:
        if (!invocation->libraries)
            invocation->libraries = json_array();
        return strcmp(value, "none") == 0 ||
               json_array_append_new(invocation->libraries, json_string_nocheck(value)) == 0;
    default:
        return set_field(invocation->patch, option, value);
    }
}

enum { FIRST_LONG_OPTION = 256, OPERAND = 1 };

/* Makes getopt_long's two tables. With the leading "-" it keeps the order, so what follows "--" can be told apart. */
static void describe_options(const struct command *command, struct option *long_options, char *letters)
{
    letters = stpcpy(letters, "-:h");
    *long_options++ = (struct option){ "help", no_argument, NULL, 'h' };
    for (int i = 0; i < (int)COUNT_OF(options); i++) {
        const struct client_option *option = &options[i];
        if (!takes(command, option))
            continue;
        *long_options++ = (struct option){ option->name, option->value ? required_argument : no_argument, NULL,
                                           FIRST_LONG_OPTION + i };
        if (option->letter) {
            *letters++ = option->letter;
            letters = stpcpy(letters, option->value ? ":" : "");
        }
    }
    *long_options = (struct option){ 0 };
}

static const struct client_option *find_option(int code)
{
    for (int i = 0; i < (int)COUNT_OF(options); i++)
        if (code == FIRST_LONG_OPTION + i || code == options[i].letter)
            return &options[i];
    return NULL;
}

static bool read_app_arguments(const struct command *command, struct invocation *invocation, char **arguments)
{
    if (!(command->groups & SPEC))
        return !*arguments || problem_set(&invocation->problem, 400, "unexpected \"%s\"", *arguments);
    json_t *list = member(invocation->patch, "args", json_array());
    for (; *arguments; arguments++)
        if (json_array_append_new(list, json_string(*arguments)) != 0)
            return problem_set(&invocation->problem, 400, "an argument of the app is not UTF-8");
    return true;
}

static bool check_name(const char *name, struct problem *problem)
{
    return !name || is_dns_label(name) ||
           problem_set(problem, 400, "\"%s\" is not a name: use 1 to 63 lower-case letters, digits and inner hyphens",
                       name);
}

static bool parse(const struct command *command, int argc, char **argv, struct invocation *invocation, bool *wants_help)
{
    struct problem *problem = &invocation->problem;
    struct option long_options[COUNT_OF(options) + 2];
    char letters[2 * COUNT_OF(options) + 4];
    describe_options(command, long_options, letters);
    int operand_count = 0;
    int next = 1;
    for (int code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1; next = optind) {
        const struct client_option *option = find_option(code);
        if (code == 'h') {
            *wants_help = true;
            return true;
        }
        if (code == OPERAND && operand_count == command->most_operands)
            return problem_set(problem, 400, "unexpected \"%s\"", optarg);
        if (code == OPERAND)
            *(operand_count++ ? &invocation->operand : &invocation->name) = optarg;
        else if (!option)
            return problem_set(problem, 400, "%s %s", argv[next], code == ':' ? "needs a value" : "is not an option");
        else if (!apply_option(invocation, option, optarg))
            return problem_set(problem, 400, "--%s takes %s, not \"%s\"", option->name, option->value, optarg);
    }
    if (operand_count < command->least_operands)
        return problem_set(problem, 400, "name the app");
    bool has_separator = next < argc;
    return (!has_separator || read_app_arguments(command, invocation, argv + optind)) &&
           check_name(invocation->name, problem) && check_name(invocation->tenant, problem);
}

static int run(const struct command *command, int argc, char **argv, struct invocation *invocation)
{
    bool wants_help = false;
    if (!parse(command, argc, argv, invocation, &wants_help)) {
        fprintf(stderr, "sunda: %s\nUsage: sunda %s %s\nSee sunda %s --help.\n", invocation->problem.detail,
                command->name, command->operands, command->name);
        return EXIT_USAGE;
    }
    if (wants_help) {
        print_help(command);
        return 0;
    }
    if (!remote_open(&invocation->remote, invocation->state, &invocation->problem))
        invocation->exit_code = EXIT_USAGE;
    else if (command->run(invocation))
        return invocation->exit_code;
    for (char *rest = invocation->problem.detail, *line; (line = strsep(&rest, "\n")) && (rest || *line);) {
        make_printable(line);
        fprintf(stderr, "%s%s\n", line == invocation->problem.detail ? "sunda: " : "  ", line);
    }
    return invocation->exit_code;
}

int client_command(int argc, char **argv)
{
    for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++) {
        if (strcmp(command->name, argv[0]) != 0)
            continue;
        struct invocation invocation = { .command = command->name, .patch = json_object() };
        int exit_code = run(command, argc, argv, &invocation);
        json_decref(invocation.patch);
        json_decref(invocation.libraries);
        remote_response_free(&invocation.response);
        remote_close(&invocation.remote);
        return exit_code;
    }
    fprintf(stderr, "sunda: \"%s\" is not a command; see sunda --help\n", argv[0]);
    return EXIT_USAGE;
}
