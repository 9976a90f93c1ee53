#include "isolation/belongings.h"
#include "isolation/app.h"
#include "isolation/descriptors.h"
#include "isolation/sandbox/files.h"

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

/* Comes before making the thing, so that a refusal has nothing to undo. */
static bool may_have_more(void)
{
    struct app *app = app_current();
    if (!app || isolate_charge(app->isolate, CHARGE))
        return true;
    errno = ENOMEM;
    return false;
}

/* Follows may_have_more, and passes `address` on. With no memory to list it in, it is freed only if it is closed. */
static void *remember(void *address, uintptr_t kind)
{
    struct app *app = app_current();
    if (!app)
        return address;
    pthread_mutex_lock(&app->belongings.lock);
    if (!address || !table_put(&app->belongings.by_address, key_of(address), kind))
        isolate_refund(app->isolate, CHARGE);
    pthread_mutex_unlock(&app->belongings.lock);
    return address;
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

static DIR *app_fdopendir(int descriptor)
{
    return may_have_more() ? remember(fdopendir(descriptor), FOLDER) : NULL;
}

static DIR *app_opendir(const char *path)
{
    int descriptor = descriptors_admit(files_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_DIRECTORY | O_CLOEXEC, 0));
    DIR *folder = descriptor < 0 ? NULL : app_fdopendir(descriptor);
    if (!folder && descriptor >= 0)
        close(descriptor);
    return folder;
}

static int app_closedir(DIR *folder)
{
    return forget(folder, FOLDER);
}

static FILE *app_setmntent(const char *path, const char *mode)
{
    return may_have_more() ? remember(setmntent(path, mode), MOUNT_TABLE) : NULL;
}

static int app_endmntent(FILE *table)
{
    return forget(table, MOUNT_TABLE);
}

static void *app_mmap(void *hint, size_t length, int protection, int flags, int descriptor, off_t position)
{
    if (!may_have_more())
        return MAP_FAILED;
    void *address = mmap(hint, length, protection, flags, descriptor, position);
    remember(address == MAP_FAILED ? NULL : address, MAPPING + length);
    return address;
}

static int app_munmap(void *address, size_t length)
{
    return forget(address, MAPPING + length);
}

const struct import belonging_imports[] = {
    { "opendir", app_opendir },     { "fdopendir", app_fdopendir }, { "closedir", app_closedir },
    { "setmntent", app_setmntent }, { "endmntent", app_endmntent }, { "mmap", app_mmap },
    { "mmap64", app_mmap },         { "munmap", app_munmap },       { NULL, NULL },
};
