#include "isolation/children.h"
#include "isolation/app.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REAPING_TRIES = 2000, REAPING_PAUSE_MICROS = 1000 };

static int spawn_into(pid_t group, pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                      const posix_spawnattr_t *given, char *const arguments[], char *const variables[])
{
    posix_spawnattr_t attributes;
    short flags;
    sigset_t none;
    sigemptyset(&none);
    if (given)
        attributes = *given;
    else
        posix_spawnattr_init(&attributes);
    posix_spawnattr_getflags(&attributes, &flags);
    if (!(flags & POSIX_SPAWN_SETSIGMASK))
        posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, (short)(flags | POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK));
    posix_spawnattr_setpgroup(&attributes, group);
    return posix_spawn(child, path, actions, &attributes, arguments, variables);
}

bool children_open(struct children *children)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    /* The app's own signals to its group must not end the leader first. */
    char *arguments[] = { "sunda-children", "-c", "trap '' HUP INT QUIT TERM USR1 USR2; read end; kill -9 0", NULL };
    int error = posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    error = error ? error : posix_spawn_file_actions_addclosefrom_np(&actions, STDOUT_FILENO);
    error = error ? error : spawn_into(0, &children->group, "/bin/sh", &actions, NULL, arguments, (char *[]){ NULL });
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
    children->pipe = ends[1];
    if (error) {
        close(ends[1]);
        children->group = 0;
    }
    errno = error;
    return !error;
}

/* The leader has not been waited for, so the number cannot have become another group's. */
void children_close(struct children *children)
{
    pid_t group = children->group;
    if (group <= 0)
        return;
    siginfo_t leader;
    if (waitid(P_PID, (id_t)group, &leader, WEXITED | WNOHANG | WNOWAIT) == 0)
        killpg(group, SIGKILL);
    close(children->pipe);
    children->group = 0;
    for (int tries = 0, reaped; tries < REAPING_TRIES && (reaped = waitpid(-group, NULL, WNOHANG)) >= 0;)
        if (reaped == 0 && ++tries)
            usleep(REAPING_PAUSE_MICROS);
}

/* Moving to another group seems to succeed, as shells and `timeout` expect it to. */
bool children_confine(const struct children *children)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_setsid, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_setpgid, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)children->group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { COUNT_OF(program), program };
    return children->group == 0 || syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0;
}

static pid_t current_group(void)
{
    const struct app *app = app_current();
    return app ? app->children.group : 0;
}

int children_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                   const posix_spawnattr_t *attributes, char *const arguments[], char *const variables[])
{
    pid_t group = current_group();
    return group ? spawn_into(group, child, path, actions, attributes, arguments, variables)
                 : posix_spawn(child, path, actions, attributes, arguments, variables);
}

/* The child leaves the app, whose locks other threads may have held, and keeps only its environment. It stands in for
 * vfork too, whose child would change the app's own records. */
static pid_t app_fork(void)
{
    const struct app *app = app_current();
    pid_t child = fork();
    if (child != 0 || !app)
        return child;
    sigset_t none;
    sigemptyset(&none);
    if (setpgid(0, app->children.group) != 0 || sigprocmask(SIG_SETMASK, &none, NULL) != 0)
        _exit(EXIT_FAILURE);
    environ = app->isolate->environment;
    thread_disown();
    return 0;
}

const struct import children_imports[] = {
    { "fork", app_fork },
    { "vfork", app_fork },
    { NULL, NULL },
};
