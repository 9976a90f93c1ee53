/* An entry is emptied before its descriptor is closed, so it never outlives the number. One that is closed out of our
 * sight, by a library's own system call, is emptied when the number is next used. */
#include "isolation/descriptors.h"
#include "isolation/app.h"
#include "isolation/sandbox/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

/* Each descriptor past the first few is charged for its records, here and in the kernel. */
enum { UNCHARGED = 64, CHARGE = 1 << 10, WATCH_CHARGE = 1 << 10 };

static size_t charge_for(int number)
{
    return number < UNCHARGED ? 0 : CHARGE;
}

/* With the lock. */
static struct descriptor *find(struct descriptors *descriptors, int number)
{
    return (size_t)number < descriptors->by_number.count ? &descriptors->by_number.items[number] : NULL;
}

static void give_back_watches(struct app *app, uint32_t count)
{
    accounts_add(app, RESOURCE_WATCHES, -(int64_t)count);
    isolate_refund(app->isolate, (size_t)count * WATCH_CHARGE);
}

/* `open_number` is the descriptor if it still is what the entry describes, and otherwise -1. */
static void give_back(struct app *app, int number, const struct descriptor *entry, int open_number)
{
    if (!entry->is_open)
        return;
    accounts_add(app, RESOURCE_DESCRIPTORS, -1);
    isolate_refund(app->isolate, charge_for(number));
    if (entry->next_watch) {
        accounts_add(app, RESOURCE_WATCHERS, -1);
        give_back_watches(app, entry->watch_count);
    }
    if (entry->file)
        disk_file_release(entry->file, open_number);
}

/* Puts `entry` in the table, and leaves in it what was there. False when memory is short. */
static bool exchange(struct descriptors *descriptors, int number, struct descriptor *entry)
{
    pthread_mutex_lock(&descriptors->lock);
    while (entry->is_open && (size_t)number >= descriptors->by_number.count &&
           VECTOR_PUSH(&descriptors->by_number, (struct descriptor){ 0 }))
        continue;
    struct descriptor *place = find(descriptors, number), given = *entry;
    if (place) {
        *entry = *place;
        *place = given;
    }
    pthread_mutex_unlock(&descriptors->lock);
    return place || !given.is_open;
}

/* The kernel hands out the lowest free number, so the number tells when the table is full, as with RLIMIT_NOFILE. */
static bool take(struct app *app, int number)
{
    uint32_t limit = app->descriptors.limit;
    if (limit && (uint32_t)number >= limit) {
        app->descriptors.has_met_limit = true;
        return false;
    }
    if (!app_charge_from_native(app, charge_for(number)))
        return false;
    if (accounts_take(app, RESOURCE_DESCRIPTORS, 1))
        return true;
    isolate_refund(app->isolate, charge_for(number));
    return false;
}

static void take_anyway(struct app *app, int number)
{
    accounts_add(app, RESOURCE_DESCRIPTORS, 1);
    isolate_charge_anyway(app->isolate, (int64_t)charge_for(number));
}

/* Takes over the entry's file and watcher. */
static int admit_as(struct app *app, int number, struct descriptor entry)
{
    entry.is_open = true;
    ports_forget(&app->ports, number);
    bool fits = take(app, number);
    if (!fits)
        take_anyway(app, number);
    fits = fits && exchange(&app->descriptors, number, &entry);
    give_back(app, number, &entry, -1);
    if (fits)
        return number;
    close(number);
    errno = EMFILE;
    return -1;
}

int descriptors_admit(int descriptor)
{
    struct app *app = app_current();
    return app && descriptor >= 0 ? admit_as(app, descriptor, (struct descriptor){ 0 }) : descriptor;
}

void descriptors_forget(int descriptor)
{
    struct app *app = app_current();
    struct descriptor entry = { 0 };
    if (app && exchange(&app->descriptors, descriptor, &entry))
        give_back(app, descriptor, &entry, descriptor);
}

int descriptors_close(int descriptor)
{
    int error = errno;
    descriptors_forget(descriptor);
    errno = error;
    return close(descriptor);
}

bool descriptors_open(struct app *app)
{
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++) {
        if (!VECTOR_PUSH(&app->descriptors.by_number, (struct descriptor){ .is_open = true }))
            return false;
        take_anyway(app, number);
    }
    return true;
}

void descriptors_release(struct app *app)
{
    struct descriptors *descriptors = &app->descriptors;
    for (size_t number = 0; number < descriptors->by_number.count; number++)
        give_back(app, (int)number, &descriptors->by_number.items[number], -1);
    free(descriptors->by_number.items);
    descriptors->by_number = (__typeof__(descriptors->by_number)){ 0 };
}

struct disk_file *descriptors_hold_file(int descriptor, bool *appends)
{
    struct app *app = app_current();
    if (!app)
        return NULL;
    pthread_mutex_lock(&app->descriptors.lock);
    const struct descriptor *entry = find(&app->descriptors, descriptor);
    struct disk_file *file = entry ? entry->file : NULL;
    if (file) {
        file->holders++;
        *appends = entry->appends;
    }
    pthread_mutex_unlock(&app->descriptors.lock);
    return file;
}

static int admit_pair(int result, const int pair[2])
{
    if (result != 0)
        return result;
    bool has_first = descriptors_admit(pair[0]) >= 0;
    if (has_first && descriptors_admit(pair[1]) >= 0)
        return 0;
    descriptors_close(pair[!has_first]);
    return -1;
}

/* Opening that creates or empties a file is not undone by closing it, so under a limit the number is tried first. */
static bool has_room_for_one(struct app *app)
{
    if (!app->descriptors.limit && !app->tenancy->account.limits[RESOURCE_DESCRIPTORS])
        return true;
    int trial = descriptors_admit(eventfd(0, 0));
    return trial >= 0 && descriptors_close(trial) == 0;
}

/* These two take their mode as a fixed argument, which the calling convention allows. */
static int app_openat(int folder, const char *path, int flags, mode_t mode)
{
    struct app *app = app_current();
    if (!app)
        return files_open(folder, path, flags, mode);
    if (flags & (O_CREAT | O_TRUNC) && !has_room_for_one(app))
        return -1;
    struct descriptor entry = { .appends = flags & O_APPEND };
    int descriptor = disk_openat(folder, path, flags, mode, files_open, &entry.file);
    return descriptor < 0 ? descriptor : admit_as(app, descriptor, entry);
}

static int app_open(const char *path, int flags, mode_t mode)
{
    return app_openat(AT_FDCWD, path, flags, mode);
}

static int app_dup(int original)
{
    struct app *app = app_current();
    int copy = dup(original);
    if (!app || copy < 0)
        return copy;
    struct descriptor entry = { 0 };
    entry.file = descriptors_hold_file(original, &entry.appends);
    return admit_as(app, copy, entry);
}

/* The JDK puts a dead descriptor over one that it is about to close, which must work at any limit. */
static int app_dup2(int original, int copy)
{
    struct app *app = app_current();
    int result = dup2(original, copy);
    if (!app || result < 0 || copy == original)
        return result;
    struct descriptor entry = { .is_open = true };
    entry.file = descriptors_hold_file(original, &entry.appends);
    take_anyway(app, copy);
    (void)exchange(&app->descriptors, copy, &entry);
    give_back(app, copy, &entry, -1);
    return result;
}

static int app_pipe(int pair[2])
{
    return admit_pair(pipe(pair), pair);
}

static int app_socketpair(int family, int type, int protocol, int pair[2])
{
    return admit_pair(socketpair(family, type, protocol, pair), pair);
}

static int app_epoll_create1(int flags)
{
    return descriptors_admit(epoll_create1(flags));
}

static int app_eventfd(unsigned count, int flags)
{
    return descriptors_admit(eventfd(count, flags));
}

/* Watching files. The kernel has only so many watchers and watches for all of a user's processes. */

static int app_inotify_init(void)
{
    struct app *app = app_current();
    if (!app)
        return inotify_init();
    if (!accounts_take(app, RESOURCE_WATCHERS, 1)) {
        errno = EMFILE;
        return -1;
    }
    int watcher = inotify_init();
    if (watcher >= 0)
        return admit_as(app, watcher, (struct descriptor){ .next_watch = 1 });
    accounts_add(app, RESOURCE_WATCHERS, -1);
    return -1;
}

/* A new watch has a higher number than all before it. */
static bool count_if_new(struct app *app, int watcher, int watch)
{
    pthread_mutex_lock(&app->descriptors.lock);
    struct descriptor *entry = find(&app->descriptors, watcher);
    bool is_new = entry && entry->next_watch && (uint32_t)watch >= entry->next_watch;
    if (is_new) {
        entry->watch_count++;
        entry->next_watch = (uint32_t)watch + 1;
    }
    pthread_mutex_unlock(&app->descriptors.lock);
    return is_new;
}

int descriptors_add_watch(int watcher, const char *path, uint32_t events)
{
    struct app *app = app_current();
    if (!app)
        return inotify_add_watch(watcher, path, events);
    bool is_charged = app_charge_from_native(app, WATCH_CHARGE);
    if (!is_charged || !accounts_take(app, RESOURCE_WATCHES, 1)) {
        isolate_refund(app->isolate, is_charged ? WATCH_CHARGE : 0);
        errno = ENOSPC;
        return -1;
    }
    int watch = inotify_add_watch(watcher, path, events);
    if (watch < 0 || !count_if_new(app, watcher, watch))
        give_back_watches(app, 1);
    return watch;
}

/* However a watch ends, an event says so. */
void descriptors_note_read(int descriptor, const char *bytes, ssize_t length)
{
    struct app *app = app_current();
    if (!app || !app->holdings.used[RESOURCE_WATCHES])
        return;
    pthread_mutex_lock(&app->descriptors.lock);
    struct descriptor *entry = find(&app->descriptors, descriptor);
    struct inotify_event event;
    for (ssize_t at = 0; entry && entry->watch_count && at + (ssize_t)sizeof event <= length;
         at += (ssize_t)(sizeof event + event.len)) {
        memcpy(&event, bytes + at, sizeof event);
        if (event.mask & IN_IGNORED) {
            entry->watch_count--;
            give_back_watches(app, 1);
        }
    }
    pthread_mutex_unlock(&app->descriptors.lock);
}

const struct import descriptor_imports[] = {
    { "open", app_open },
    { "open64", app_open },
    { "__open_2", app_open },
    { "__open64_2", app_open },
    { "__openat_2", app_openat },
    { "__openat64_2", app_openat },
    { "openat", app_openat },
    { "openat64", app_openat },
    { "close", descriptors_close },
    { "dup", app_dup },
    { "dup2", app_dup2 },
    { "pipe", app_pipe },
    { "socketpair", app_socketpair },
    { "epoll_create1", app_epoll_create1 },
    { "eventfd", app_eventfd },
    { "inotify_init", app_inotify_init },
    { NULL, NULL },
};
