/* A server that keeps to an apply file. Each node of a cluster does that alone, and so they all come to the same. */
#include "server/apply/apply.h"
#include "server/server.h"
#include "server/support/files.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_REST = 60, /* seconds between passes over a file that stays the same; those it names may have changed */
    PASSES_UNTIL_READY = 4, /* after which one app that fails no longer keeps the others from their requests */
};

static void log_outcome(const char *subject, const char *action, const char *failure)
{
    if (failure || *action)
        server_log("apply: %s: %s", subject, failure ? failure : action);
}

static bool run_pass(const struct server *server)
{
    char scratch[PATH_MAX];
    struct invocation invocation = { .name = server->settings.apply_file, .prune = true, .default_owner = "server" };
    bool is_applied = remote_open(&invocation.remote, server->state, &invocation.problem) &&
                      apply_file(&invocation, format_path(scratch, "%s/tmp", server->state), log_outcome);
    if (!is_applied)
        server_log("apply: %s", invocation.problem.detail);
    invocation_free(&invocation);
    return is_applied;
}

static uint64_t stamp_of(const char *path)
{
    struct stat status = { 0 };
    stat(path, &status);
    uint64_t facts[] = { status.st_ino, (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec };
    return hash_bytes(facts, sizeof facts);
}

static void *follow(void *context)
{
    struct server *server = context;
    for (unsigned passes = 1, back_off = 1; !server->is_draining; passes++) {
        uint64_t stamp = stamp_of(server->settings.apply_file);
        bool is_applied = run_pass(server);
        if (is_applied || passes == PASSES_UNTIL_READY)
            server->is_converging = false;
        back_off = is_applied ? 1 : LESSER(back_off * 2, LONGEST_REST);
        /* A file that has changed is read once it has stayed the same for a second, as it may be half written. */
        for (unsigned rest = is_applied ? LONGEST_REST : back_off; rest > 0; rest--) {
            sleep(1);
            uint64_t latest = stamp_of(server->settings.apply_file);
            rest = latest == stamp ? rest : 2;
            stamp = latest;
        }
    }
    return NULL;
}

bool apply_follow(struct server *server, struct problem *problem)
{
    pthread_t thread;
    if (!server->settings.apply_file[0])
        return true;
    server->is_converging = true;
    if (pthread_create(&thread, NULL, follow, server) != 0)
        return problem_set(problem, 500, "cannot start threads");
    pthread_setname_np(thread, "sunda-apply");
    pthread_detach(thread);
    return true;
}
