#include "server/apps/boot.h"

#include "server/apps/change.h"
#include "server/front_door/site.h"
#include "vm/base/machine_limits.h"

#include <sched.h>

enum { STARTS_PER_CORE = 3 };
static const double stall_seconds = 1; /* with no start finished, one more is let in: the others may only be waiting */

struct boot {
    TAILQ_HEAD(, deployment) waiting;
    size_t starting, most_starting;
    struct event *stall;
};

static void leave_queue(struct boot *boot, struct deployment *deployment)
{
    TAILQ_REMOVE(&boot->waiting, deployment, boot_link);
    deployment->boot = BOOT_STARTING;
    boot->starting++;
    wake(deployment->event);
}

static void admit(struct boot *boot, size_t most)
{
    while (boot->starting < most && !TAILQ_EMPTY(&boot->waiting))
        leave_queue(boot, TAILQ_FIRST(&boot->waiting));
    if (!TAILQ_EMPTY(&boot->waiting))
        timer_set(boot->stall, stall_seconds);
}

static void on_stall(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct boot *boot = context;
    admit(boot, GREATER(boot->starting + 1, boot->most_starting));
}

bool boot_begin(struct server *server, struct problem *problem)
{
    struct boot *boot = server->boot = calloc(1, sizeof *boot);
    if (!boot || !(boot->stall = evtimer_new(server->base, on_stall, boot)))
        return problem_no_memory(problem);
    boot->most_starting = STARTS_PER_CORE * (size_t)processors_allowed();
    TAILQ_INIT(&boot->waiting);
    for (size_t i = 0; i < server->deployments.entries.count; i++) {
        struct deployment *deployment = server->deployments.entries.items[i].value;
        deployment->is_asleep = deployment->spec->sleep_after > 0 && deployment_should_run(deployment);
        if (deployment_should_run(deployment) && !deployment->is_asleep) {
            deployment->boot = BOOT_WAITING;
            TAILQ_INSERT_TAIL(&boot->waiting, deployment, boot_link);
        }
    }
    admit(boot, boot->most_starting);
    return true;
}

void boot_review(struct deployment *deployment)
{
    struct boot *boot = deployment->server->boot;
    bool is_changing = !TAILQ_EMPTY(&deployment->changes);
    if (deployment->boot == BOOT_WAITING && (is_changing || !deployment_should_run(deployment) || deployment->current ||
                                             site_idle_seconds(deployment->site) < 0))
        leave_queue(boot, deployment);
    if (deployment->boot == BOOT_STARTING && !is_changing &&
        (deployment->current || deployment->restart_at > 0 || !deployment_should_run(deployment))) {
        deployment->boot = BOOT_OVER;
        boot->starting--;
        admit(boot, boot->most_starting);
    }
}

bool boot_is_over(const struct server *server)
{
    return server->boot->starting == 0 && TAILQ_EMPTY(&server->boot->waiting);
}
