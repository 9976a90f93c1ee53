#include "server/front_door/certificate_files.h"

#include "server/front_door/certificates.h"
#include "server/front_door/front_door.h"
#include "server/support/files.h"

#include <string.h>

static const char name[] = "from_file"; /* no upload can have it */
static const double period_seconds = 2;

struct follower {
    struct server *server;
    struct event *timer;
    struct job job;
    char *pem; /* as last read */
    struct certificate *fresh;
    struct problem problem;
    bool is_failing;
};

static void run_read(void *context)
{
    struct follower *follower = context;
    const struct settings *settings = &follower->server->settings;
    struct problem *problem = &follower->problem;
    problem->status = 0;
    AUTO_FREE char *pem =
        certificate_read_files(settings->certificate_file, settings->key_file[0] ? settings->key_file : NULL, problem);
    if (!pem || (follower->pem && strcmp(pem, follower->pem) == 0) ||
        !(follower->fresh = certificate_parse("", name, pem, problem)))
        return;
    free(follower->pem);
    follower->pem = strdup(pem);
}

static void finish_read(void *context)
{
    struct follower *follower = context;
    if (follower->fresh && !certificates_install(follower->server->front_door->certificates, follower->fresh))
        problem_no_memory(&follower->problem);
    follower->fresh = NULL;
    if (follower->problem.status && !follower->is_failing)
        server_log("certificate_file is not taken: %s", follower->problem.detail);
    follower->is_failing = follower->problem.status != 0;
    timer_set(follower->timer, period_seconds);
}

static void on_due(UNUSED evutil_socket_t descriptor, UNUSED short what, void *context)
{
    struct follower *follower = context;
    follower->job = (struct job){ .run = run_read, .done = finish_read, .context = follower };
    workers_submit(follower->server->disk_workers, &follower->job);
}

bool certificate_files_follow(struct server *server, struct problem *problem)
{
    if (!server->settings.certificate_file[0])
        return true;
    struct follower *follower = calloc(1, sizeof *follower);
    if (!follower || !(follower->timer = evtimer_new(server->base, on_due, follower))) {
        free(follower);
        return problem_no_memory(problem);
    }
    follower->server = server;
    follower->is_failing = true;
    run_read(follower);
    finish_read(follower);
    return !follower->is_failing ||
           problem_set(problem, 500, "cannot use certificate_file: %.2000s", follower->problem.detail);
}
