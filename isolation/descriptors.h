/* An app's descriptors: how many it may have, and what each holds in the accounts. */
#pragma once

#include "isolation/imports.h"
#include "vm/base/vector.h"

#include <pthread.h>

struct app;
struct disk_file;

struct descriptor {
    bool is_open, appends;
    uint32_t next_watch;    /* for a watcher of files: the number that its next watch will have */
    uint32_t watch_count;   /* and how many it has */
    struct disk_file *file; /* held, if it is a regular file */
};

struct descriptors {
    _Atomic uint32_t limit;
    _Atomic bool has_met_limit;
    pthread_mutex_t lock;
    VECTOR(struct descriptor) by_number;
};

extern const struct import descriptor_imports[];

/* Counts the standard streams. */
MUST_CHECK bool descriptors_open(struct app *app);
/* On the isolate's last thread, or with none. Lets go of what they hold, and closes nothing. */
void descriptors_release(struct app *app);

/* The rest are for the calling app, and serve a thread that has none too. */

/* Passes on the result of a call that made a descriptor; past a limit, closes it and fails with EMFILE. */
int descriptors_admit(int descriptor);
/* Keeps errno unless it fails. */
int descriptors_close(int descriptor);
/* It is about to be closed in some other way. */
void descriptors_forget(int descriptor);
/* The regular file that it is open on, held, or NULL. */
struct disk_file *descriptors_hold_file(int descriptor, bool *appends);
/* inotify_add_watch, within the app's share of the kernel's watches. */
int descriptors_add_watch(int watcher, const char *path, uint32_t events);
/* This has just been read from it. */
void descriptors_note_read(int descriptor, const char *bytes, ssize_t length);
