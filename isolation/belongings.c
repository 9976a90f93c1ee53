#include "isolation/belongings.h"
#include "isolation/app.h"
#include "isolation/descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <sys/mman.h>
#include <unistd.h>

/* The table's value is one of these or, for a mapping, MAPPING plus its length. */
enum { FOLDER = 1, MOUNT_TABLE, MAPPING };

/* A folder's buffer is this large. For a mapping it stands for the kernel's tables, and bounds how many there are. */
#define CHARGE (32 * KIB)

static struct table_key key_of(const void *address)
{
    return (struct table_key){ (uint32_t)((uintptr_t)address >> 32), (uint32_t)(uintptr_t)address, NULL };
}

static int dispose(void *address, uintptr_t kind)
{
    if (kind == FOLDER)
        return closedir(address);
    return kind == MOUNT_TABLE ? endmntent(address) : munmap(address, kind - MAPPING);
}

/* Returns `address`; or disposes of it, and fails with ENOMEM. */
static void *remember(void *address, uintptr_t kind)
{
    struct app *app = app_current();
    if (!app || !address)
        return address;
    if (isolate_charge(app->isolate, CHARGE)) {
        pthread_mutex_lock(&app->belongings.lock);
        bool is_listed = table_put(&app->belongings.by_address, key_of(address), kind);
        pthread_mutex_unlock(&app->belongings.lock);
        if (is_listed)
            return address;
        isolate_refund(app->isolate, CHARGE);
    }
    dispose(address, kind);
    errno = ENOMEM;
    return NULL;
}

static int forget(void *address, uintptr_t kind)
{
    struct app *app = app_current();
    if (app) {
        pthread_mutex_lock(&app->belongings.lock);
        if (table_get(&app->belongings.by_address, key_of(address))) {
            table_remove(&app->belongings.by_address, key_of(address));
            isolate_refund(app->isolate, CHARGE);
        }
        pthread_mutex_unlock(&app->belongings.lock);
    }
    return dispose(address, kind);
}

static bool release(struct table_entry *entry, void *isolate)
{
    dispose((void *)((uintptr_t)entry->key.owner << 32 | entry->key.other), entry->value);
    isolate_refund(isolate, CHARGE);
    return false;
}

void belongings_release(struct belongings *belongings, struct isolate *isolate)
{
    table_filter(&belongings->by_address, release, isolate);
    table_free(&belongings->by_address);
}

static DIR *app_opendir(const char *path)
{
    DIR *folder = opendir(path);
    if (folder && !descriptors_allows(dirfd(folder))) {
        closedir(folder);
        errno = EMFILE;
        return NULL;
    }
    return remember(folder, FOLDER);
}

/* If this fails the caller closes the descriptor, so the charge is made sure of first. */
static DIR *app_fdopendir(int descriptor)
{
    DIR *folder = remember(fdopendir(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)), FOLDER);
    if (folder)
        close(descriptor);
    return folder;
}

static int app_closedir(DIR *folder)
{
    return forget(folder, FOLDER);
}

static FILE *app_setmntent(const char *path, const char *mode)
{
    return remember(setmntent(path, mode), MOUNT_TABLE);
}

static int app_endmntent(FILE *table)
{
    return forget(table, MOUNT_TABLE);
}

static void *app_mmap(void *hint, size_t length, int protection, int flags, int descriptor, off_t position)
{
    void *address = mmap(hint, length, protection, flags, descriptor, position);
    return address != MAP_FAILED && remember(address, MAPPING + length) ? address : MAP_FAILED;
}

static int app_munmap(void *address, size_t length)
{
    return forget(address, MAPPING + length);
}

const struct import belonging_imports[] = {
    { "opendir", app_opendir },
    { "fdopendir", app_fdopendir },
    { "closedir", app_closedir },
    { "setmntent", app_setmntent },
    { "endmntent", app_endmntent },
    { "mmap", app_mmap },
    { "mmap64", app_mmap },
    { "munmap", app_munmap },
    { NULL, NULL },
};
