#include "config.h"

#include "isolation/isolation.h"
#include "server/client/client.h"
#include "server/client/commands.h"
#include "server/server.h"

#include <signal.h>
#include <string.h>

static void print_usage(FILE *output)
{
    fputs("Sunda runs many Java apps in one process, each in an isolate of its own.\n"
          "\n"
          "Usage: sunda COMMAND [ARGS]\n"
          "\n"
          "  run           run one program, as `java` does\n"
          "  serve         run the server\n"
          "  completion    print a script that completes commands in bash, zsh or fish\n"
          "\n"
          "Commands for a running server, which is named by --state DIR or by SUNDA_URL, SUNDA_TOKEN and\n"
          "SUNDA_CACERT:\n"
          "\n",
          output);
    client_list_commands(output);
    fputs("\n`sunda COMMAND --help` says more, and `sunda --version` gives the version.\n", output);
}

static bool is(const char *argument, const char *word)
{
    return strcmp(argument, word) == 0;
}

int main(int argc, char **argv)
{
    /* `sunda run` must start as fast as `java`, so it comes before any other initialisation. */
    if (argc >= 2 && is(argv[1], "run"))
        return isolation_run(argc - 2, argv + 2);
    if (argc < 2) {
        print_usage(stderr);
        return 2;
    }
    if (is(argv[1], "--version") || is(argv[1], "version")) {
        puts("sunda " PACKAGE_VERSION);
        return 0;
    }
    if (is(argv[1], "completion"))
        return client_print_completion(argv[2]);
    if (is(argv[1], "complete")) {
        client_complete(argc - 2, argv + 2);
        return 0;
    }
    if (argc == 3 && is(argv[1], "help") && is(argv[2], "--roff")) {
        client_print_manual(serve_usage);
        return 0;
    }
    if (argc > 2 && is(argv[1], "help") && !is(argv[2], "run")) {
        memmove(argv + 1, argv + 2, (size_t)(argc - 2) * sizeof *argv);
        argv[argc - 1] = "--help";
    } else if (is(argv[1], "--help") || is(argv[1], "-h") || is(argv[1], "help")) {
        print_usage(stdout);
        return 0;
    }
    /* Options may come before the command, as in `sunda --state DIR ps`. */
    int command = 1, used = 1;
    while (command + 1 < argc && argv[command][0] == '-')
        command += strchr(argv[command], '=') || is(argv[command], "--json") ? 1 : 2;
    if (command < argc && !command_find(argc - command, argv + command, &used))
        used = 1;
    for (int word = 0; command < argc && word < used; word++) {
        char *name = argv[command + word];
        memmove(argv + word + 2, argv + word + 1, (size_t)(command - 1) * sizeof *argv);
        argv[word + 1] = name;
    }
    signal(SIGPIPE, SIG_IGN);
    return is(argv[1], "serve") ? serve_command(argc - 1, argv + 1) : client_command(argc - 1, argv + 1);
}
