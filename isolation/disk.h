/* The disk limit. What an app keeps in its data and temporary directories is measured when it starts, and from then on
 * each call that changes it is counted as it is made. It needs no quota support from the file system.
 *
 * A file counts by its length, holes included, so that nothing written through a mapping can add to it. A deleted one
 * counts for as long as it is open or mapped. Each name counts for a block more.
 *
 * Locking: a file's lock, then the disk's. */
#pragma once

#include "vm/base/table.h"
#include "vm/base/vector.h"

#include <pthread.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

struct disk_account {
    _Atomic int64_t used, limit; /* a limit of 0 is none */
};

struct disk {
    _Atomic int64_t used;
    struct disk_account *tenant;
    char *directory;
    pthread_mutex_t lock;             /* guards the rest, and is held while a name is made, moved or removed */
    VECTOR(const char *) temporaries; /* one for each app that uses the disk */
    struct table files;               /* those that are held, by identity */
    int64_t residue;                  /* of `used`: for the room that folders may have kept after names left them */
    int64_t next_measure_at;
    bool is_overdrawn; /* by a write that was not seen until its file was closed */
};

/* A regular file that is open or mapped. */
struct disk_file {
    struct disk *disk;
    pthread_mutex_t lock; /* held while its length changes */
    _Atomic unsigned holders;
    _Atomic size_t unsettled; /* written since the charge was set, while there was no limit */
    /* The rest is under the disk's lock. */
    _Atomic int64_t bytes;
    uint64_t identity;
    bool is_deleted;
};

MUST_CHECK bool disk_open(struct disk *disk, const char *directory, struct disk_account *tenant);
void disk_close(struct disk *disk);
/* Measures it, unless an app is using it. False if the directory is not there. These three block. */
bool disk_measure_unused(struct disk *disk);
/* `temporary` must last until the app leaves, and is taken to be deleted then. Leaving again does nothing. */
MUST_CHECK bool disk_enter(struct disk *disk, const char *temporary);
void disk_leave(struct disk *disk, const char *temporary);

/* The calling app's. NULL on another thread, where the calls below are as the C library's. */
struct disk *disk_current(void);

/* Whether the calling app or its tenant has a limit, or the file system is nearly full. */
bool disk_is_limited(void);

/* Opens by calling `open`, and gives the file, held, if it is a regular one. */
int disk_openat(int folder, const char *path, int flags, mode_t mode, int (*open)(int, const char *, int, mode_t),
                struct disk_file **file);
/* `descriptor` is open on the file, or is -1. */
void disk_file_release(struct disk_file *file, int descriptor);
/* With the file's lock. Makes the charge that of this length. Only growth can fail, with EDQUOT or ENOSPC. */
MUST_CHECK bool disk_file_resize(struct disk_file *file, int64_t length);
/* With the file's lock. Makes the charge agree with the file, whatever the limit. */
void disk_file_settle(struct disk_file *file, int descriptor);

/* For a call that makes a name. `call` is not evaluated at the limit. */
#define DISK_MAKING(path, call) (disk_begin_making(path) ? disk_end_making(call) : -1)
MUST_CHECK bool disk_begin_making(const char *path);
int disk_end_making(int result);

int disk_unlink(const char *path, int flags);
int disk_rename(const char *from, const char *to);
/* A file's attributes may take the block that its name pays for. */
int disk_fsetxattr(int descriptor, const char *name, const void *value, size_t size, int flags);
/* The file system seems no larger than the limits. */
int disk_fstatvfs(int descriptor, struct statvfs *status);
