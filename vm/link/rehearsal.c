#include "vm/link/rehearsal.h"

#include "vm/link/linkage.h"
#include "vm/link/loader.h"
#include "vm/link/precedents.h"
#include "vm/link/shape_build.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"

#include <string.h>
#include <time.h>

/* Several times what large frameworks use together. It bounds a template's size, and the time to build one. */
enum { MOST_CLASSES = 8192 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t grown;
    struct table known;
    const char *names[MOST_CLASSES]; /* in the order of first use, which keeps what one kind of app writes together */
    uint32_t class_count, count, awaited;
} lessons = { .lock = PTHREAD_MUTEX_INITIALIZER, .grown = PTHREAD_COND_INITIALIZER, .known.borrows_names = true };

static void count_locked(void)
{
    if (++lessons.count == lessons.awaited)
        pthread_cond_signal(&lessons.grown);
}

void rehearsal_note_class(const struct shape *shape)
{
    pthread_mutex_lock(&lessons.lock);
    bool is_new =
        lessons.class_count < MOST_CLASSES && !table_get(&lessons.known, (struct table_key){ .name = shape->name });
    char *name = is_new ? strdup(shape->name) : NULL;
    if (name && table_put(&lessons.known, (struct table_key){ .name = name }, 1)) {
        lessons.names[lessons.class_count++] = name;
        count_locked();
    } else {
        free(name);
    }
    pthread_mutex_unlock(&lessons.lock);
}

void rehearsal_note_site(void)
{
    pthread_mutex_lock(&lessons.lock);
    if (lessons.class_count < MOST_CLASSES)
        count_locked();
    pthread_mutex_unlock(&lessons.lock);
}

uint32_t rehearsal_lessons(void)
{
    pthread_mutex_lock(&lessons.lock);
    uint32_t count = lessons.count;
    pthread_mutex_unlock(&lessons.lock);
    return count;
}

void rehearsal_await_lessons(uint32_t count, int64_t deadline_nanos)
{
    struct timespec deadline = { deadline_nanos / 1000000000, deadline_nanos % 1000000000 };
    pthread_mutex_lock(&lessons.lock);
    lessons.awaited = count;
    while (lessons.count < count &&
           pthread_cond_clockwait(&lessons.grown, &lessons.lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&lessons.lock);
}

/* Another app may have had other modules. A name outside the template's would be looked for on the class path. */
static void load(struct thread *self, const char *name)
{
    HANDLE_SCOPE(self);
    handle loader = slot_get(self, SLOT_APP_LOADER);
    AUTO_FREE char *package = strndup(name, package_length(name));
    if (package && (module_has_package(self, NULL, package) || module_has_package(self, loader, package) ||
                    module_has_package(self, slot_get(self, SLOT_PLATFORM_LOADER), package))) {
        struct shape *shape = loader_load(self, loader, name);
        if (!shape || !class_link(self, shape))
            exception_take(self);
    }
}

static void link_sites(struct thread *self, struct shape *holder)
{
    size_t count;
    AUTO_FREE struct site *sites = precedents_list_sites(holder, &count);
    for (size_t i = 0; i < count; i++) {
        HANDLE_SCOPE(self);
        site_resolve(self, holder, &sites[i]);
        exception_take(self);
    }
}

void rehearsal_run(struct thread *self)
{
    struct linkage *linkage = self->isolate->linkage;
    pthread_mutex_lock(&lessons.lock);
    uint32_t count = lessons.class_count;
    pthread_mutex_unlock(&lessons.lock);
    linkage->is_rehearsing = true;
    for (uint32_t i = 0; i < count; i++)
        load(self, lessons.names[i]);
    for (size_t i = 0; i < linkage->classes.count; i++)
        if (linkage->classes.items[i] && rehearsal_covers(linkage->classes.items[i]))
            link_sites(self, linkage->classes.items[i]);
    linkage->is_rehearsing = false;
}
