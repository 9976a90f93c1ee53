#include "isolation/own_libraries.h"

#include "isolation/app.h"
#include "vm/jdk/jdk.h"

#include <dlfcn.h>
#include <signal.h>
#include <threads.h>

static void stay(void)
{
    struct app *app = app_current();
    if (app)
        app->libraries.must_stay = true;
}

static int create_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *argument)
{
    stay();
    return pthread_create(thread, attributes, body, argument);
}

static int create_c11_thread(thrd_t *thread, thrd_start_t body, void *argument)
{
    stay();
    return thrd_create(thread, body, argument);
}

static int create_key(pthread_key_t *key, void (*destructor)(void *))
{
    if (destructor)
        stay();
    return pthread_key_create(key, destructor);
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    if (action)
        stay();
    return sigaction(number, action, old);
}

static sighandler_t set_handler(int number, sighandler_t handler)
{
    stay();
    return signal(number, handler);
}

const struct import own_library_imports[] = {
    { "pthread_create", create_thread },
    { "thrd_create", create_c11_thread },
    { "pthread_key_create", create_key },
    { "sigaction", set_action },
    { "signal", set_handler },
    { NULL, NULL },
};

bool own_libraries_add(void *library)
{
    struct own_libraries *libraries = &app_current()->libraries;
    pthread_mutex_lock(&libraries->lock);
    bool is_listed = VECTOR_PUSH(&libraries->handles, library);
    pthread_mutex_unlock(&libraries->lock);
    if (!imports_are_all_from_libc(library))
        stay();
    return is_listed && imports_rebind_library(library);
}

bool own_libraries_hold(const void *address)
{
    struct own_libraries *libraries = &app_current()->libraries;
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    bool is_held = false;
    pthread_mutex_lock(&libraries->lock); /* no library's code runs under it */
    for (size_t i = 0; i < libraries->handles.count; i++)
        is_held |= libraries->handles.items[i] == found.dlfo_link_map;
    pthread_mutex_unlock(&libraries->lock);
    return is_held;
}

void own_libraries_release(struct own_libraries *libraries)
{
    while (!libraries->must_stay && libraries->handles.count)
        jdk_close_library(libraries->handles.items[--libraries->handles.count]);
    free((void *)libraries->handles.items);
}
