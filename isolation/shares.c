#include "isolation/shares.h"

#include <math.h>

static const double LONGEST_LAG = 40e6;

static void enter(struct share *parent, struct share *share, double used, unsigned demand)
{
    if (!share->is_listed) {
        *share = (struct share){ .weight = share->weight,
                                 .served = GREATER(share->served, parent->horizon - LONGEST_LAG / share->weight),
                                 .horizon = share->horizon,
                                 .is_listed = true,
                                 .next = parent->within };
        parent->within = share;
    }
    share->served += used / share->weight;
    share->demand += demand;
}

void shares_enter(struct share *all, struct share *tenant, struct share *app, double used, unsigned demand)
{
    enter(all, tenant, used, demand);
    enter(tenant, app, used, demand);
}

static struct share *give_turn(const struct share *parent, double quantum)
{
    struct share *least = NULL;
    double least_served = INFINITY;
    for (struct share *share = parent->within; share; share = share->next) {
        double served = share->served + share->turns * quantum / share->weight;
        if (share->turns < share->demand && served < least_served) {
            least = share;
            least_served = served;
        }
    }
    if (least)
        least->turns++;
    return least;
}

/* The horizon follows the least served of those that want more. One that has all it can use does not hold it back. */
static void close_list(struct share *parent)
{
    double least_wanting = INFINITY, most = parent->horizon;
    for (struct share *share = parent->within; share; share = share->next) {
        if (share->turns < share->demand)
            least_wanting = LESSER(least_wanting, share->served);
        most = GREATER(most, share->served);
        share->is_listed = false;
    }
    parent->horizon = GREATER(parent->horizon, LESSER(least_wanting, most));
    parent->within = NULL;
}

void shares_deal(struct share *all, unsigned processors, double quantum)
{
    for (const struct share *tenant; processors > 0 && (tenant = give_turn(all, quantum)); processors--)
        give_turn(tenant, quantum);
    for (struct share *tenant = all->within; tenant; tenant = tenant->next)
        close_list(tenant);
    close_list(all);
}
