/* What the client says about itself: --help, the manual page and shell completion. */
#include "config.h"

#include "server/client/client.h"
#include "server/client/commands.h"
#include "server/client/display.h"
#include "server/support/quantity.h"

#include <string.h>

static const char *const own_commands[] = { "run", "serve", "completion", "help" };

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

void client_list_commands(FILE *output)
{
    for (const struct command *command = commands; command->name; command++)
        fprintf(output, "  %-13s %s\n", command->name, command->summary);
}

bool help_print_family(const char *word, FILE *output)
{
    bool has_any = false;
    for (const struct command *command = commands; command->name; command++) {
        if (!begins_with(command->name, word) || command->name[strlen(word)] != ' ')
            continue;
        if (!has_any)
            fprintf(output, "Usage: sunda %s COMMAND [ARGS]\n\n", word);
        fprintf(output, "  %-8s %s\n", command->name + strlen(word) + 1, command->summary);
        has_any = true;
    }
    return has_any;
}

void help_print_command(const struct command *command)
{
    printf("sunda %s: %s\n\nUsage: sunda %s %s\n\n", command->name, command->summary, command->name, command->operands);
    if (command->details)
        printf("%s\n", command->details);
    for (const struct client_option *option = client_options; option->name; option++) {
        char form[64];
        snprintf(form, sizeof form, "--%s %s", option->name, option->value ? option->value : "");
        if (command_takes(command, option) && option->letter)
            printf("  -%c, %-26s %s\n", option->letter, form, option->help);
        else if (command_takes(command, option))
            printf("      %-26s %s\n", form, option->help);
    }
}

/* The manual page */

static void put_roff(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    for (; *text; text++)
        printf(*text == '-' ? "\\%c" : "%c", *text);
    fputs(after, stdout);
}

static void put_options(unsigned groups)
{
    for (const struct client_option *option = client_options; option->name; option++) {
        if (!(option->group & groups))
            continue;
        printf(option->letter ? ".TP\n\\fB\\-%c\\fR, " : ".TP\n", option->letter);
        put_roff("\\fB\\-\\-", option->name, "\\fR");
        put_roff(" \\fI", option->value ? option->value : "", "\\fR\n");
        put_roff("", option->help, "\n");
    }
}

void client_print_manual(const char *serve_usage)
{
    puts(".TH SUNDA 1 \"\" \"Sunda " PACKAGE_VERSION "\"\n"
         ".SH NAME\nsunda \\- run many Java apps in one process\n"
         ".SH SYNOPSIS\n.B sunda\n.I COMMAND\n.RI [ ARGS ]\n"
         ".SH DESCRIPTION\nSunda is a multi-tenant JVM server, and its client.\n"
         "Each app has its own heap, threads, files and limits, and is reloaded with no request lost.\n"
         ".SS sunda run\nRuns one program with no server. It takes the arguments of\n.BR java .\n"
         ".SS sunda completion bash|zsh|fish\nPrints a script that completes commands, options and the names of apps.\n"
         ".SS sunda serve\n.nf");
    put_roff("", serve_usage, ".fi\n.SH COMMANDS FOR A RUNNING SERVER\nEach takes these options.\n");
    put_options(COMMON);
    for (const struct command *command = commands; command->name; command++) {
        printf(".SS sunda %s", command->name);
        put_roff(" ", command->operands, "\n");
        printf("%c%s.\n", command->summary[0] - 'a' + 'A', command->summary + 1);
        put_roff("", command->details ? command->details : "", "");
        put_options(command->groups);
    }
    puts(".SH ENVIRONMENT\n"
         ".TP\n.B SUNDA_URL\nThe control plane; by default https://127.0.0.1:9443.\n"
         ".TP\n.B SUNDA_TOKEN\nA token, such as the contents of admin.token in the server's state directory.\n"
         ".TP\n.B SUNDA_CACERT\nThe path of a copy of tls/cert.pem from there.\n"
         ".TP\n.B SUNDA_JDK\nThe JDK 25 whose class library is used.\n"
         ".SH EXIT STATUS\n.TP\n0\nDone.\n"
         ".TP\n1\nThe server refused, or the app did not get ready.\n"
         ".TP\n2\nA mistake in the command line, the variables or a file.\n"
         ".TP\n3\nThe server could not be reached, or its certificate is not trusted.\n"
         ".PP\n.BR run ,\n.B exec\nand\n.B wait\nexit with the program's own code.");
}

/* Completion. The scripts only pass the words on, and fall back to file names. */

int client_print_completion(const char *shell)
{
    static const char *const scripts[][2] = {
        { "bash",
          "_sunda() { mapfile -t COMPREPLY < <(\"$1\" complete \"${COMP_WORDS[@]:1:COMP_CWORD}\" 2>/dev/null); }\n"
          "complete -o default -F _sunda sunda" },
        { "zsh",
          "#compdef sunda\n"
          "_sunda() { compadd -- ${(f)\"$($words[1] complete \"${(@)words[2,CURRENT]}\" 2>/dev/null)\"} || _files; }\n"
          "compdef _sunda sunda" },
        { "fish", "complete -c sunda -a '(sunda complete (commandline -opc)[2..] (commandline -ct) 2>/dev/null)'" },
    };
    for (size_t i = 0; shell && i < COUNT_OF(scripts); i++)
        if (strcmp(shell, scripts[i][0]) == 0)
            return puts(scripts[i][1]) < 0;
    bool is_asked = shell && (strcmp(shell, "--help") == 0 || strcmp(shell, "-h") == 0);
    fputs("Usage: sunda completion bash|zsh|fish\n\n  source <(sunda completion bash)\n", is_asked ? stdout : stderr);
    return is_asked ? 0 : EXIT_USAGE;
}

static void offer(const char *word, size_t length, const char *begun)
{
    if (begins_with(word, begun))
        printf("%.*s\n", (int)length, word);
}

static void offer_commands(const char *family, const char *begun)
{
    for (size_t i = 0; !family && i < COUNT_OF(own_commands); i++)
        offer(own_commands[i], strlen(own_commands[i]), begun);
    for (const struct command *command = commands; command->name; command++) {
        const char *name = command->name;
        size_t length = strcspn(name, " ");
        if (family && strlen(family) == length && begins_with(name, family) && name[length])
            offer(name + length + 1, strlen(name + length + 1), begun);
        else if (!family && (command == commands || strncmp(name, command[-1].name, length + 1) != 0))
            offer(name, length, begun);
    }
}

static void offer_apps(struct invocation *invocation, const char *begun)
{
    size_t index;
    const json_t *app;
    if (remote_open(&invocation->remote, invocation->state, &invocation->problem) &&
        invocation_ask(invocation, "GET", TENANT_PATH "/apps", 0))
        json_array_foreach (json_object_get(invocation->response.document, "apps"), index, app)
            offer(text_of(app, "name"), strlen(text_of(app, "name")), begun);
    invocation_free(invocation);
}

static const struct client_option *option_named(const char *word)
{
    for (const struct client_option *option = client_options; word[0] == '-' && option->name; option++)
        if (word[1] == '-' ? strcmp(word + 2, option->name) == 0 : word[1] && word[1] == option->letter)
            return option;
    return NULL;
}

void client_complete(int count, char **words)
{
    const char *begun = count > 0 ? words[--count] : "";
    int next;
    const struct command *command = command_find(count, words, &next);
    if (!command) {
        if (count < 2)
            offer_commands(count && strcmp(words[0], "help") != 0 ? words[0] : NULL, begun);
        return;
    }
    struct invocation invocation = { .command = command };
    bool has_operand = false;
    for (; next < count; next++) {
        const struct client_option *option = option_named(words[next]);
        has_operand |= !option;
        if (option && option->value && ++next < count && option->kind == TEXT)
            *(const char **)((char *)&invocation + option->offset) = words[next];
    }
    for (const struct client_option *option = client_options; next == count && begun[0] == '-' && option->name;
         option++) {
        char form[64];
        if (command_takes(command, option))
            offer(form, (size_t)snprintf(form, sizeof form, "--%s", option->name), begun);
    }
    if (next == count && begun[0] != '-' && !has_operand && command->subject == SUBJECT_APP &&
        (!invocation.tenant || is_dns_label(invocation.tenant)))
        offer_apps(&invocation, begun);
}
