/* Reads a client command line, by the tables of commands.c. */
#include "server/client/client.h"
#include "server/client/commands.h"
#include "server/client/display.h"
#include "server/support/quantity.h"

#include <getopt.h>
#include <string.h>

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
    if (!value)
        return json_object_set_new(object, option->field, json_array()) == 0;
    if (strcmp(value, "none") == 0)
        return json_object_set_new(object, option->field, json_null()) == 0;
    switch (option->kind) {
    case FIELD_LIST:
        return json_array_append_new(member(object, option->field, json_array()), json_string(value)) == 0;
    case FIELD_COUNT:
        return parse_count(value, &count) &&
               json_object_set_new(object, option->field, json_integer((json_int_t)count)) == 0;
    case FIELD_SECONDS:
        return parse_duration(value, &seconds) &&
               json_object_set_new(object, option->field,
                                   (double)(json_int_t)seconds == seconds ? json_integer((json_int_t)seconds)
                                                                          : json_real(seconds)) == 0;
    default:
        return json_object_set_new(object, option->field, json_string(value)) == 0;
    }
}

static bool set_entry(struct invocation *invocation, const struct client_option *option, const char *text)
{
    const char *equals = strchr(text, '=');
    if (!equals)
        return false;
    json_t *value = option->kind == ENTRY_FILE     ? file_to_json(equals + 1, &invocation->problem)
                    : option->kind == ENTRY_SECRET ? json_pack("{ss}", "secret", equals + 1)
                                                   : json_string(equals + 1);
    return json_object_setn_new(member(invocation->patch, option->object, json_object()), text, (size_t)(equals - text),
                                value) == 0;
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
    case PARAMETER:
        return json_object_set_new(invocation->query, option->field, json_string(value ? value : "true")) == 0;
    case ENTRY_TEXT:
    case ENTRY_SECRET:
    case ENTRY_FILE:
        return set_entry(invocation, option, value);
    case NO_ENTRY:
        return json_object_set_new(member(invocation->patch, option->object, json_object()), value, json_null()) == 0;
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
    for (int i = 0; client_options[i].name; i++) {
        const struct client_option *option = &client_options[i];
        if (!command_takes(command, option))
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

static const struct client_option *find_option(const struct command *command, int code)
{
    for (int i = 0; client_options[i].name; i++)
        if (code == FIRST_LONG_OPTION + i ||
            (code == client_options[i].letter && command_takes(command, &client_options[i])))
            return &client_options[i];
    return NULL;
}

static bool read_app_arguments(const struct command *command, struct invocation *invocation, char **arguments)
{
    if (!(command->groups & PROGRAM))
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

static bool check_subject(const struct command *command, const char *name, struct problem *problem)
{
    if (command->subject == SUBJECT_PLAIN_NAME)
        return !name || is_plain_name(name) ||
               problem_set(problem, 400, "\"%s\" is not a name: use " PLAIN_NAME_RULE, name);
    return command->subject == SUBJECT_ANY || check_name(name, problem);
}

static bool parse(const struct command *command, int argc, char **argv, struct invocation *invocation, bool *wants_help)
{
    struct problem *problem = &invocation->problem;
    struct option long_options[MOST_OPTIONS + 2];
    char letters[2 * MOST_OPTIONS + 4];
    describe_options(command, long_options, letters);
    const char **operands[] = { &invocation->name, &invocation->operand, &invocation->last_operand };
    int operand_count = 0;
    int next = 1;
    for (int code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1; next = optind) {
        const struct client_option *option = find_option(command, code);
        if (code == 'h') {
            *wants_help = true;
            return true;
        }
        if (code == OPERAND && operand_count == command->most_operands)
            return problem_set(problem, 400, "unexpected \"%s\"", optarg);
        if (code == OPERAND)
            *operands[operand_count++] = optarg;
        else if (!option)
            return problem_set(problem, 400, "%s %s", argv[next], code == ':' ? "needs a value" : "is not an option");
        else if (!apply_option(invocation, option, optarg))
            return !problem->status &&
                   problem_set(problem, 400, "--%s takes %s, not \"%s\"", option->name, option->value, optarg);
    }
    if (operand_count < command->least_operands)
        return problem_set(problem, 400, "%s",
                           command->subject == SUBJECT_APP ? "name the app" : "an operand is missing");
    bool has_separator = next < argc;
    return (!has_separator || read_app_arguments(command, invocation, argv + optind)) &&
           check_subject(command, invocation->name, problem) && check_name(invocation->tenant, problem);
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
        help_print_command(command);
        return 0;
    }
    if (!remote_open(&invocation->remote, invocation->state, &invocation->problem))
        invocation->exit_code = EXIT_USAGE;
    else if (command->run(invocation))
        return invocation->exit_code;
    print_failure("sunda", invocation->problem.detail);
    return invocation->exit_code;
}

int client_command(int argc, char **argv)
{
    int used;
    const struct command *command = command_find(argc, argv, &used);
    if (!command) {
        bool wants_help = argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0);
        if (help_print_family(argv[0], wants_help ? stdout : stderr))
            return wants_help ? 0 : EXIT_USAGE;
        fprintf(stderr, "sunda: \"%s\" is not a command; see sunda --help\n", argv[0]);
        return EXIT_USAGE;
    }
    struct invocation invocation = { .command = command, .patch = json_object(), .query = json_object() };
    int exit_code = run(command, argc - used + 1, argv + used - 1, &invocation);
    invocation_free(&invocation);
    return exit_code;
}
