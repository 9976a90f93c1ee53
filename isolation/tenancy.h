/* A tenant, as isolation knows it: the limits that bind across its apps, and the homes that those apps have. */
#pragma once

#include "isolation/accounts.h"
#include "isolation/disk.h"
#include "isolation/governor.h"
#include "isolation/isolation.h"

#include <sys/queue.h>

/* A data directory. It outlives the isolates that use it, and two do while an app is reloaded. */
struct home {
    struct disk disk;
    struct burst burst;  /* under the supervisor's lock */
    unsigned references; /* the rest is under the tenant's lock */
    struct app *apps[2];
    TAILQ_ENTRY(home) link;
};

struct tenancy {
    _Atomic unsigned references, zombies;
    struct account account;
    struct disk_account disk;
    struct tenant_governor governor;

    pthread_mutex_t lock;         /* guards the rest, and no other is taken with it */
    struct table homes;           /* by directory */
    TAILQ_HEAD(, home) reloading; /* those with two apps, oldest first */
};

/* Gives the app its tenant, or one of its own, and its home. Blocks. */
MUST_CHECK bool tenancy_enter(struct app *app, struct tenancy *tenancy, const char *directory);
/* The app no longer counts as one of its home's two. Calling it again does nothing. */
void tenancy_vacate_home(struct app *app);
void tenancy_leave(struct app *app);
