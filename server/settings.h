/* The server's settings. conf/sunda.conf describes each one. */
#pragma once

#include "isolation/isolation.h"
#include "server/support/problem.h"

#include <stdio.h>

enum { ADDRESS_BYTES = 64, MOST_RANGES = 32, SETTING_PATH_BYTES = 200 };

struct address_ranges {
    char text[256];
    size_t count;
    struct address_range ranges[MOST_RANGES];
};

struct settings {
    char admin[ADDRESS_BYTES], https[ADDRESS_BYTES], http[ADDRESS_BYTES]; /* empty for none */
    uint64_t upload_size, log_size, connections, versions;
    double header_timeout, idle_timeout, app_timeout;
    uint64_t memory; /* 0 for all that the machine or the container has */
    bool kernel_wall;
    uint64_t admin_connections, app_share, tenant_share, door_threads;
    struct address_ranges trusted_proxies;
    bool access_log;
    uint64_t jar_expansion, jar_entries, tenant_uploads, audit_entries;
    double artifact_grace, drain;
    char certificate_file[SETTING_PATH_BYTES], key_file[SETTING_PATH_BYTES];
    char admin_token_file[SETTING_PATH_BYTES], apply_file[SETTING_PATH_BYTES]; /* empty for none */
};

void settings_set_defaults(struct settings *settings);
bool settings_set(struct settings *settings, const char *section, const char *name, const char *value,
                  struct problem *problem);
/* In the form of a file that gives these settings. */
void settings_print(const struct settings *settings, FILE *output);
/* Reads an INI file over `settings`. A problem names the file and the line. */
bool settings_read(struct settings *settings, const char *path, struct problem *problem);
