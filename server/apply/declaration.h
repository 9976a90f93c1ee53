/* What an apply file declares, checked, and in the API's terms. conf/apps.yaml describes the file. */
#pragma once

#include "server/support/problem.h"

struct declaration {
    json_t *owner;   /* a string, or NULL */
    json_t *tenants; /* each is {name, settings} */
    json_t *secrets; /* each is {tenant, name, base64} */
    json_t *apps;    /* each is {tenant, name, spec} */
    json_t *sources; /* from an artifact's name to {path} or {url} */
};

/* Reads the files that it names too. `tenant` and `owner`, which may be NULL, are the defaults. Blocks. */
bool declaration_read(struct declaration *declaration, const char *path, const char *tenant, const char *owner,
                      struct problem *problem);
void declaration_free(struct declaration *declaration);
