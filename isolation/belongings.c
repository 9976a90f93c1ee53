#include "isolation/belongings.h"
#include "isolation/app.h"
#include "isolation/sandbox/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <sys/mman.h>
#include <unistd.h>

/* A folder's buffer is this large. For a mapping it stands for the kernel's tables. */
#define CHARGE (32 * KIB)

struct belonging {
    enum belonging_kind { FOLDER, MOUNT_TABLE, MAPPING } kind;
    void *address;
    size_t length;          /* of a mapping, all of which is charged: any of it may be touched */
    struct disk_file *file; /* that is mapped, or NULL */
};

static struct table_key key_of(const void *address)
{
    return (struct table_key){ (uint32_t)((uintptr_t)address >> 32), (uint32_t)(uintptr_t)address, NULL };
}

static size_t charge_for(const struct belonging *belonging)
{
    return CHARGE + align_up(LESSER(belonging->length, (size_t)1 << 48), PAGE_BYTES);
}

static void give_back(struct app *app, struct belonging *belonging)
{
    isolate_refund(app->isolate, charge_for(belonging));
    accounts_add(app, RESOURCE_MAPPINGS, -(belonging->kind == MAPPING));
    if (belonging->file)
        disk_file_release(belonging->file, -1);
    free(belonging);
}

static int dispose(const struct belonging *belonging)
{
    if (belonging->kind == MAPPING)
        return munmap(belonging->address, belonging->length);
    if (belonging->kind == MOUNT_TABLE)
        return endmntent(belonging->address);
    descriptors_forget(dirfd(belonging->address));
    return closedir(belonging->address);
}

/* Comes before making the thing, so that a refusal has nothing to undo. */
static struct belonging *reserve(struct app *app, enum belonging_kind kind, size_t length)
{
    struct belonging wanted = { .kind = kind, .length = length }, *belonging = NULL;
    if (app_charge_from_native(app, charge_for(&wanted))) {
        belonging = malloc(sizeof *belonging);
        if (belonging && (kind != MAPPING || accounts_take(app, RESOURCE_MAPPINGS, 1))) {
            *belonging = wanted;
            return belonging;
        }
        isolate_refund(app->isolate, charge_for(&wanted));
    }
    free(belonging);
    errno = ENOMEM;
    return NULL;
}

/* Passes `address` on; it is NULL if the thing was not made. With no memory to list it in, it is freed only if it is
 * closed. */
static void *remember(struct app *app, struct belonging *belonging, void *address)
{
    int error = errno;
    belonging->address = address;
    pthread_mutex_lock(&app->belongings.lock);
    bool is_listed = address && table_put(&app->belongings.by_address, key_of(address), (uintptr_t)belonging);
    pthread_mutex_unlock(&app->belongings.lock);
    if (!is_listed)
        give_back(app, belonging);
    errno = error;
    return address;
}

static int forget(struct belonging given)
{
    struct app *app = app_current();
    if (!app)
        return dispose(&given);
    pthread_mutex_lock(&app->belongings.lock);
    struct belonging *listed = (struct belonging *)table_get(&app->belongings.by_address, key_of(given.address));
    table_remove(&app->belongings.by_address, key_of(given.address));
    pthread_mutex_unlock(&app->belongings.lock);
    int result = dispose(&given);
    if (listed)
        give_back(app, listed);
    return result;
}

static bool release(struct table_entry *entry, void *app)
{
    struct belonging *belonging = (struct belonging *)entry->value;
    dispose(belonging);
    give_back(app, belonging);
    return false;
}

void belongings_release(struct app *app)
{
    table_filter(&app->belongings.by_address, release, app);
    table_free(&app->belongings.by_address);
}

static DIR *app_fdopendir(int descriptor)
{
    struct app *app = app_current();
    if (!app)
        return fdopendir(descriptor);
    struct belonging *belonging = reserve(app, FOLDER, 0);
    return belonging ? remember(app, belonging, fdopendir(descriptor)) : NULL;
}

static DIR *app_opendir(const char *path)
{
    int descriptor = descriptors_admit(files_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_DIRECTORY | O_CLOEXEC, 0));
    DIR *folder = descriptor < 0 ? NULL : app_fdopendir(descriptor);
    if (!folder && descriptor >= 0)
        descriptors_close(descriptor);
    return folder;
}

static int app_closedir(DIR *folder)
{
    return forget((struct belonging){ .kind = FOLDER, .address = folder });
}

static FILE *app_setmntent(const char *path, const char *mode)
{
    struct app *app = app_current();
    if (!app)
        return setmntent(path, mode);
    struct belonging *belonging = reserve(app, MOUNT_TABLE, 0);
    return belonging ? remember(app, belonging, setmntent(path, mode)) : NULL;
}

static int app_endmntent(FILE *table)
{
    return forget((struct belonging){ .kind = MOUNT_TABLE, .address = table });
}

static void *app_mmap(void *hint, size_t length, int protection, int flags, int descriptor, off_t position)
{
    struct app *app = app_current();
    if (!app)
        return mmap(hint, length, protection, flags, descriptor, position);
    struct belonging *belonging = reserve(app, MAPPING, length);
    if (!belonging)
        return MAP_FAILED;
    belonging->file = descriptors_hold_file(descriptor, &(bool){ false });
    void *address = mmap(hint, length, protection, flags, descriptor, position);
    remember(app, belonging, address == MAP_FAILED ? NULL : address);
    return address;
}

static int app_munmap(void *address, size_t length)
{
    return forget((struct belonging){ .kind = MAPPING, .address = address, .length = length });
}

const struct import belonging_imports[] = {
    { "opendir", app_opendir },     { "fdopendir", app_fdopendir }, { "closedir", app_closedir },
    { "setmntent", app_setmntent }, { "endmntent", app_endmntent }, { "mmap", app_mmap },
    { "mmap64", app_mmap },         { "munmap", app_munmap },       { NULL, NULL },
};
