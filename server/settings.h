/* The server's settings. conf/sunda.conf describes each one. */
#pragma once

#include "server/support/problem.h"

#include <stdio.h>

enum { ADDRESS_BYTES = 64 };

struct settings {
    char admin[ADDRESS_BYTES], https[ADDRESS_BYTES], http[ADDRESS_BYTES]; /* empty for none */
    uint64_t upload_size, log_size, connections, versions;
    double header_timeout, idle_timeout, app_timeout;
    bool kernel_wall;
};

void settings_set_defaults(struct settings *settings);
bool settings_set(struct settings *settings, const char *section, const char *name, const char *value,
                  struct problem *problem);
/* In the form of a file that gives these settings. */
void settings_print(const struct settings *settings, FILE *output);
/* Reads an INI file over `settings`. A problem names the file and the line. */
bool settings_read(struct settings *settings, const char *path, struct problem *problem);
