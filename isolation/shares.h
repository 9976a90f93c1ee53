/* Fair shares of the processors: among tenants by weight, and within a tenant among its apps.
 *
 * At each step the processors are dealt out as turns, one at a time, to the tenant and then the app that has been
 * served least and can use another. Service is CPU time over weight. Nobody is owed more than a little for having been
 * idle. */
#pragma once

#include "vm/base/base.h"

struct share {
    double weight;
    double served;  /* in nanoseconds */
    double horizon; /* how far those within it have been served */
    /* For one step. */
    unsigned demand, turns;
    bool is_listed;
    struct share *next, *within;
};

/* Lists an app for this step: it has used so much time since the last, and has `demand` threads that want to run. */
void shares_enter(struct share *all, struct share *tenant, struct share *app, double used, unsigned demand);
/* Sets the `turns` of all that were listed, and empties the list. Turns last `quantum` nanoseconds. */
void shares_deal(struct share *all, unsigned processors, double quantum);
