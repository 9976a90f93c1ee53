#include "isolation/disk.h"
#include "isolation/app.h"
#include "isolation/free_space.h"
#include "isolation/tree_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    BLOCK = 4096,
    RESIDUE = 512, /* the most that a name takes in a folder, which may never shrink */
    LEAST_RESIDUE_MEASURED = 256 << 10,
    MEASURE_REST = 20, /* a refusal measures again, but no sooner than this many times as long as it took */
};

#define LONGEST_FILE ((int64_t)1 << 46)
#define LEAST_MEASURE_REST 500000000

static int64_t blocks_for(int64_t length)
{
    return (int64_t)align_up((size_t)LESSER(length, LONGEST_FILE), BLOCK);
}

static uint64_t identity_of(const struct stat *status)
{
    return status->st_ino ^ (uint64_t)status->st_dev << 44;
}

static struct table_key key_of(uint64_t identity)
{
    return (struct table_key){ (uint32_t)(identity >> 32), (uint32_t)identity, NULL };
}

static struct disk_file *find_file(const struct disk *disk, uint64_t identity)
{
    return (struct disk_file *)table_get(&disk->files, key_of(identity));
}

static void add(struct disk *disk, int64_t change)
{
    change = GREATER(change, -disk->used);
    disk->used += change;
    disk->tenant->used += change;
    free_space_note(disk->directory, change);
}

static int64_t room_under(int64_t limit, int64_t used)
{
    return limit ? limit - used : INT64_MAX;
}

/* Each of the two isolates of a reload has its own limit, on what both keep. */
static int64_t own_room(const struct disk *disk)
{
    const struct app *app = app_current();
    return room_under(app ? app->disk_limit : 0, disk->used);
}

static int64_t room(const struct disk *disk)
{
    return LESSER(own_room(disk), room_under(disk->tenant->limit, disk->tenant->used));
}

bool disk_open(struct disk *disk, const char *directory, struct disk_account *tenant)
{
    *disk = (struct disk){ .tenant = tenant, .directory = strdup(directory), .lock = PTHREAD_MUTEX_INITIALIZER };
    return disk->directory != NULL;
}

void disk_close(struct disk *disk)
{
    add(disk, -disk->used);
    table_free(&disk->files);
    free((void *)disk->temporaries.items);
    free(disk->directory);
}

/* Measuring */

struct tally {
    struct disk *disk;
    int64_t bytes;
};

static bool count_entry(void *context, const struct stat *status)
{
    struct tally *tally = context;
    struct disk_file *file = S_ISREG(status->st_mode) ? find_file(tally->disk, identity_of(status)) : NULL;
    int64_t bytes = blocks_for(status->st_size);
    if (file)
        file->bytes = bytes = GREATER(bytes, file->bytes);
    if (S_ISREG(status->st_mode))
        tally->bytes += bytes / (int64_t)GREATER(status->st_nlink, 1);
    else if (S_ISDIR(status->st_mode))
        tally->bytes += GREATER(bytes - BLOCK, 0);
    tally->bytes = LESSER(tally->bytes + BLOCK, INT64_MAX >> 16);
    const struct thread *self = thread_current();
    return !self || !self->isolate->dying;
}

static bool count_if_deleted(struct table_entry *entry, void *context)
{
    const struct disk_file *file = (struct disk_file *)entry->value;
    ((struct tally *)context)->bytes += file->is_deleted ? file->bytes : 0;
    return true;
}

/* The directory's own name is not the app's doing. */
static bool count_tree(struct tally *tally, const char *directory)
{
    tally->bytes -= BLOCK;
    return tree_walk(directory, count_entry, tally);
}

/* With the lock. An app cannot see into another's temporary directory, so nothing is done while there are two. */
static void measure(struct disk *disk)
{
    if (disk->temporaries.count > 1)
        return;
    int64_t began = monotonic_nanos();
    struct tally tally = { disk, 0 };
    table_filter(&disk->files, count_if_deleted, &tally);
    const char *temporary = disk->temporaries.count ? disk->temporaries.items[0] : disk->directory;
    bool is_whole = count_tree(&tally, disk->directory) &&
                    (strcmp(temporary, disk->directory) == 0 || count_tree(&tally, temporary));
    if (is_whole || tally.bytes > disk->used)
        add(disk, tally.bytes - disk->used);
    disk->residue = 0;
    int64_t now = monotonic_nanos();
    disk->next_measure_at = now + GREATER((now - began) * MEASURE_REST, LEAST_MEASURE_REST);
}

bool disk_measure_unused(struct disk *disk)
{
    pthread_mutex_lock(&disk->lock);
    bool is_used = disk->temporaries.count > 0, exists = is_used || access(disk->directory, F_OK) == 0;
    if (!exists)
        add(disk, -disk->used);
    else if (!is_used)
        measure(disk);
    pthread_mutex_unlock(&disk->lock);
    return exists;
}

bool disk_enter(struct disk *disk, const char *temporary)
{
    pthread_mutex_lock(&disk->lock);
    bool is_listed = VECTOR_PUSH(&disk->temporaries, temporary);
    if (is_listed)
        measure(disk);
    pthread_mutex_unlock(&disk->lock);
    return is_listed;
}

void disk_leave(struct disk *disk, const char *temporary)
{
    pthread_mutex_lock(&disk->lock);
    for (size_t i = 0; i < disk->temporaries.count; i++) {
        if (disk->temporaries.items[i] != temporary)
            continue;
        disk->temporaries.items[i] = disk->temporaries.items[--disk->temporaries.count];
        struct tally tally = { disk, 0 };
        if (disk->temporaries.count == 0)
            measure(disk);
        else if (count_tree(&tally, temporary))
            add(disk, -tally.bytes);
    }
    pthread_mutex_unlock(&disk->lock);
}

/* Taking and giving back */

struct disk *disk_current(void)
{
    struct app *app = app_current();
    return app ? &app->home->disk : NULL;
}

bool disk_is_limited(void)
{
    const struct app *app = app_current();
    return app->disk_limit || app->tenancy->disk.limit || free_space_is_scarce();
}

/* The second look settles a race with the tenant's other apps. */
static bool try_take(struct disk *disk, int64_t bytes)
{
    if (room(disk) < bytes)
        return false;
    add(disk, bytes);
    if (room(disk) >= 0)
        return true;
    add(disk, -bytes);
    return false;
}

/* Files may have been removed from outside, or by native code, so a refusal is checked against the directories. */
static bool take(struct disk *disk, int64_t bytes)
{
    if (bytes > 0 && free_space_for(disk->directory, disk->tenant->used) < bytes) {
        errno = ENOSPC;
        return false;
    }
    if (try_take(disk, bytes))
        return true;
    if (disk->residue > 0 || monotonic_nanos() >= disk->next_measure_at) {
        measure(disk);
        if (try_take(disk, bytes))
            return true;
    }
    *(own_room(disk) < bytes ? &app_current()->met_disk_limit : &app_current()->met_tenant_disk_limit) = true;
    errno = EDQUOT;
    return false;
}

static void leave_residue(struct disk *disk)
{
    add(disk, RESIDUE);
    disk->residue += RESIDUE;
    if (disk->residue > LEAST_RESIDUE_MEASURED + disk->used / 8)
        measure(disk);
}

/* `status` is from before the name went. */
static void note_removed(struct disk *disk, const struct stat *status)
{
    add(disk, -BLOCK);
    if (S_ISREG(status->st_mode) && status->st_nlink == 1) {
        struct disk_file *file = find_file(disk, identity_of(status));
        if (file)
            file->is_deleted = true;
        else
            add(disk, -blocks_for(status->st_size));
    }
}

/* Names */

bool disk_begin_making(const char *path)
{
    struct disk *disk = disk_current();
    if (!disk)
        return true;
    pthread_mutex_lock(&disk->lock);
    if (take(disk, BLOCK))
        return true;
    int error = errno;
    pthread_mutex_unlock(&disk->lock);
    errno = lstat(path, &(struct stat){ 0 }) == 0 ? EEXIST : error;
    return false;
}

int disk_end_making(int result)
{
    struct disk *disk = disk_current();
    if (disk) {
        add(disk, result < 0 ? -BLOCK : 0);
        pthread_mutex_unlock(&disk->lock);
    }
    return result;
}

int disk_unlink(const char *path, int flags)
{
    struct disk *disk = disk_current();
    if (!disk)
        return unlinkat(AT_FDCWD, path, flags);
    pthread_mutex_lock(&disk->lock);
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    int result = unlinkat(AT_FDCWD, path, flags);
    if (result == 0 && exists) {
        note_removed(disk, &status);
        leave_residue(disk);
    }
    pthread_mutex_unlock(&disk->lock);
    return result;
}

/* Moving is allowed at the limit, but not far past it: names that pass through folder after folder swell them all. */
int disk_rename(const char *from, const char *to)
{
    struct disk *disk = disk_current();
    if (!disk)
        return rename(from, to);
    pthread_mutex_lock(&disk->lock);
    struct stat moved, replaced;
    bool replaces = lstat(to, &replaced) == 0;
    bool is_same = replaces && lstat(from, &moved) == 0 && moved.st_ino == replaced.st_ino;
    bool may_move = replaces || room(disk) >= -LEAST_RESIDUE_MEASURED || take(disk, 0);
    int result = may_move ? rename(from, to) : -1;
    if (result == 0 && !is_same) {
        if (replaces)
            note_removed(disk, &replaced);
        leave_residue(disk);
    }
    pthread_mutex_unlock(&disk->lock);
    return result;
}

int disk_fsetxattr(int descriptor, const char *name, const void *value, size_t size, int flags)
{
    struct disk *disk = disk_current();
    if (!disk)
        return fsetxattr(descriptor, name, value, size, flags);
    char names[BLOCK];
    pthread_mutex_lock(&disk->lock);
    ssize_t length = flistxattr(descriptor, names, sizeof names);
    size_t total = (length < 0 && errno == ERANGE ? BLOCK : 0) + strlen(name) + size;
    for (const char *other = names; other < names + length; other += strlen(other) + 1) {
        ssize_t other_size = strcmp(other, name) == 0 ? -1 : fgetxattr(descriptor, other, NULL, 0);
        total += other_size < 0 ? 0 : strlen(other) + (size_t)other_size;
    }
    errno = ENOSPC;
    int result = total > BLOCK ? -1 : fsetxattr(descriptor, name, value, size, flags);
    pthread_mutex_unlock(&disk->lock);
    return result;
}

int disk_fstatvfs(int descriptor, struct statvfs *status)
{
    const struct disk *disk = disk_current();
    int result = fstatvfs(descriptor, status);
    int64_t left = disk && result == 0 && status->f_frsize ? room(disk) : INT64_MAX;
    if (left != INT64_MAX) {
        fsblkcnt_t spare = (fsblkcnt_t)GREATER(left, 0) / status->f_frsize;
        status->f_blocks = LESSER(status->f_blocks, (fsblkcnt_t)GREATER(left + disk->used, 0) / status->f_frsize);
        status->f_bfree = LESSER(status->f_bfree, spare);
        status->f_bavail = LESSER(status->f_bavail, spare);
    }
    return result;
}

/* Files */

/* With the lock. Gives NULL for what is not a regular file. False when memory is short. */
static bool hold(struct disk *disk, int descriptor, struct disk_file **held)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    struct disk_file *file = find_file(disk, identity_of(&status));
    if (!file) {
        file = malloc(sizeof *file);
        if (!file || !table_put(&disk->files, key_of(identity_of(&status)), (uintptr_t)file)) {
            free(file);
            return false;
        }
        *file = (struct disk_file){ .disk = disk,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .bytes = blocks_for(status.st_size),
                                    .identity = identity_of(&status),
                                    .is_deleted = status.st_nlink == 0 };
        add(disk, file->is_deleted ? file->bytes : 0);
    }
    file->holders++;
    *held = file;
    return true;
}

/* With the lock, which it lets go of for an opening that may block, as that of a pipe does. */
static int open_or_make(struct disk *disk, int folder, const char *path, int flags, mode_t mode,
                        int (*open)(int, const char *, int, mode_t))
{
    struct stat status;
    bool exists = fstatat(folder, path, &status, 0) == 0;
    bool makes = !exists && errno == ENOENT;
    if (exists && !S_ISREG(status.st_mode)) {
        pthread_mutex_unlock(&disk->lock);
        int descriptor = open(folder, path, flags & O_EXCL ? flags | O_TRUNC : flags & ~(O_CREAT | O_TRUNC), mode);
        int error = errno;
        pthread_mutex_lock(&disk->lock);
        errno = error;
        return descriptor;
    }
    makes = makes && flags & O_CREAT;
    if (makes && !take(disk, BLOCK))
        return -1;
    int descriptor = open(folder, path, flags, mode);
    if (descriptor < 0 && makes)
        add(disk, -BLOCK);
    if (descriptor >= 0 && exists && flags & O_TRUNC && !find_file(disk, identity_of(&status)))
        add(disk, -blocks_for(status.st_size));
    return descriptor;
}

int disk_openat(int folder, const char *path, int flags, mode_t mode, int (*open)(int, const char *, int, mode_t),
                struct disk_file **file)
{
    struct disk *disk = disk_current();
    *file = NULL;
    bool changes = flags & (O_CREAT | O_TRUNC), writes = (flags & O_ACCMODE) != O_RDONLY;
    int descriptor = changes && disk ? -1 : open(folder, path, flags, mode);
    if (!disk || (descriptor < 0 && !changes))
        return descriptor;
    pthread_mutex_lock(&disk->lock);
    disk->is_overdrawn = disk->is_overdrawn && room(disk) < 0;
    bool is_barred = disk->is_overdrawn && writes && !take(disk, 0);
    if (changes && !is_barred)
        descriptor = open_or_make(disk, folder, path, flags, mode, open);
    int error = errno;
    if (descriptor >= 0 && (is_barred || !hold(disk, descriptor, file))) {
        close(descriptor);
        descriptor = -1;
        error = is_barred ? EDQUOT : ENOMEM;
    }
    pthread_mutex_unlock(&disk->lock);
    if (*file && flags & O_TRUNC && (*file)->bytes) {
        pthread_mutex_lock(&(*file)->lock);
        disk_file_settle(*file, descriptor);
        pthread_mutex_unlock(&(*file)->lock);
    }
    errno = error;
    return descriptor;
}

bool disk_file_resize(struct disk_file *file, int64_t length)
{
    struct disk *disk = file->disk;
    int64_t bytes = blocks_for(length);
    pthread_mutex_lock(&disk->lock);
    int64_t change = bytes - file->bytes;
    bool fits = change <= 0 || take(disk, change);
    if (fits) {
        /* A measuring may have raised the file's charge meanwhile. */
        add(disk, bytes - file->bytes - GREATER(change, 0));
        file->bytes = bytes;
    }
    pthread_mutex_unlock(&disk->lock);
    return fits;
}

void disk_file_settle(struct disk_file *file, int descriptor)
{
    struct stat status;
    int error = errno;
    file->unsettled = 0;
    if (fstat(descriptor, &status) == 0 && identity_of(&status) == file->identity &&
        blocks_for(status.st_size) != file->bytes) {
        struct disk *disk = file->disk;
        pthread_mutex_lock(&disk->lock);
        int64_t change = blocks_for(status.st_size) - file->bytes;
        add(disk, change);
        file->bytes += change;
        disk->is_overdrawn |= change > 0 && room(disk) < 0;
        pthread_mutex_unlock(&disk->lock);
    }
    errno = error;
}

void disk_file_release(struct disk_file *file, int descriptor)
{
    struct disk *disk = file->disk;
    if (descriptor >= 0) {
        pthread_mutex_lock(&file->lock);
        disk_file_settle(file, descriptor);
        pthread_mutex_unlock(&file->lock);
    }
    for (unsigned holders = file->holders; holders > 1;)
        if (atomic_compare_exchange_weak(&file->holders, &holders, holders - 1))
            return;
    pthread_mutex_lock(&disk->lock);
    if (--file->holders == 0) {
        add(disk, file->is_deleted ? -file->bytes : 0);
        table_remove(&disk->files, key_of(file->identity));
        free(file);
    }
    pthread_mutex_unlock(&disk->lock);
}
