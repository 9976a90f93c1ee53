/* The client: command lines in, calls to the control plane out. docs/client.md describes it. */
#pragma once

#include <stdio.h>

/* `argv[0]` is the command's name. Returns the exit code. */
int client_command(int argc, char **argv);
/* One line for each command. */
void client_list_commands(FILE *output);
void client_print_manual(const char *serve_usage);
/* Returns the exit code. */
int client_print_completion(const char *shell);
/* Prints what the last of the words may become, one on each line. */
void client_complete(int count, char **words);
