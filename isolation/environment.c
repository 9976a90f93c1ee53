#include "isolation/environment.h"
#include "isolation/children.h"
#include "vm/runtime/thread.h"

#include <locale.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

char **environment_copy(struct arena *arena, const char *const *variables)
{
    size_t count = 0;
    while (variables && variables[count])
        count++;
    char **copy = arena_alloc(arena, (count + 1) * sizeof *copy);
    for (size_t i = 0; copy && i < count; i++) {
        copy[i] = arena_text(arena, variables[i], strlen(variables[i]));
        if (!copy[i])
            return NULL;
    }
    return copy;
}

char *environment_get(char *const *variables, const char *name)
{
    size_t length = strlen(name);
    for (; *variables; variables++)
        if (strncmp(*variables, name, length) == 0 && (*variables)[length] == '=')
            return *variables + length + 1;
    return NULL;
}

static char **current_variables(void)
{
    const struct thread *self = thread_current();
    return self && self->isolate->environment ? self->isolate->environment : environ;
}

char *environment_own(const char *name)
{
    return environment_get(current_variables(), name);
}

static int app_posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const arguments[], char *const variables[])
{
    return children_spawn(child, path, actions, attributes, arguments,
                          variables == environ ? current_variables() : variables);
}

/* File names have one encoding in a process. It is UTF-8, however the server was started. */
static char *app_setlocale(int category, const char *locale)
{
    return setlocale(category, locale && !*locale ? "C.UTF-8" : locale);
}

const struct import environment_imports[] = {
    { "getenv", environment_own },
    { "posix_spawn", app_posix_spawn },
    { "setlocale", app_setlocale },
    { NULL, NULL },
};
