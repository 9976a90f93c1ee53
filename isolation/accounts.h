/* The accounts above an app's: its tenant's, and the server's. Whatever an app holds is counted in both.
 *
 * The last eighth of an account is only for apps that hold less than an even share of it, so that those which run away
 * leave the others able to work. While an app is reloaded, its tenant is charged for the larger of its two isolates;
 * that holds for one app at a time. */
#pragma once

#include "isolation/isolation.h"
#include "vm/base/base.h"

enum resource {
    RESOURCE_MEMORY,
    RESOURCE_THREADS,
    RESOURCE_DESCRIPTORS,
    RESOURCE_MAPPINGS, /* these three are the kernel's, which has only so many for the process or its user */
    RESOURCE_WATCHERS,
    RESOURCE_WATCHES,
    RESOURCE_COUNT
};

struct account {
    _Atomic int64_t used[RESOURCE_COUNT], limits[RESOURCE_COUNT]; /* a limit of 0 is none */
    _Atomic uint32_t members;
};

/* Which account has refused an app, or cut it short. */
enum refuser { REFUSER_NONE, REFUSER_TENANT, REFUSER_SERVER };

/* An app's part in the accounts. */
struct holdings {
    _Atomic int64_t used[RESOURCE_COUNT];
    _Atomic uint8_t refusers[RESOURCE_COUNT];
};

/* Sets the server's limits by the machine's. To be called now and then, as a container's can change. */
void accounts_follow_machine(void);
/* How many cores the process can keep busy, rounded up. */
unsigned accounts_processors(void);

/* Joining charges for the isolate itself, and fails if there is no room to start. Leaving must follow either way, and
 * gives back all that the app still holds. */
MUST_CHECK bool accounts_join(struct app *app, struct isolation_error *error);
void accounts_leave(struct app *app);

MUST_CHECK bool accounts_take(struct app *app, enum resource resource, int64_t amount);
/* `change` may be negative. */
void accounts_add(struct app *app, enum resource resource, int64_t change);
/* What the app's holding could rise to just now. */
int64_t accounts_ceiling(struct app *app, enum resource resource);
