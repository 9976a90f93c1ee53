/* The sandbox: what an app may reach. The first wall is the VM (guards.c, files.c, network.c and the Java classes
 * here), and the second the kernel (kernel.c). docs/security.md has the threat model. */
#pragma once

#include "isolation/sandbox/outbound.h"
#include "vm/base/arena.h"
#include "vm/base/vector.h"

#include <pthread.h>

/* Each includes those before it. */
enum file_access { FILE_HIDDEN, FILE_VISIBLE, FILE_READABLE, FILE_WRITABLE };

/* A file, or a folder with all below it. The folders above it are visible. */
struct place {
    const char *path;
    enum file_access access;
    bool is_shared; /* a device that may be written, but not changed */
};

/* Filled before the app's first thread starts, and constant from then on but for the rules. */
struct sandbox {
    struct app_permissions permissions;
    pthread_mutex_t rules_lock;
    struct arena arena; /* the paths */
    VECTOR(struct place) places;
};

/* Once, before vm_start. */
MUST_CHECK bool sandbox_start(void);

MUST_CHECK bool sandbox_open(struct sandbox *sandbox, const struct app_spec *spec);
void sandbox_close(struct sandbox *sandbox);

/* The calling app's, or NULL on a thread of the server's or of the template's. */
const struct sandbox *sandbox_current(void);
/* By the calling app's outbound rules. */
bool sandbox_may_send(const struct in6_addr *host, uint16_t port, enum destination destination);
/* Whether the calling thread may do what needs this grant. */
bool sandbox_grants(enum grant grant);
