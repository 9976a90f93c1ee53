/* What the memory MXBeans and their notifications share. */
#pragma once

#include "vm/jdk/internal.h"

#define MEMORY_BEAN "sun/management/MemoryImpl"

enum memory_pool { POOL_EDEN, POOL_SURVIVOR, POOL_OLD, POOL_OTHER, POOL_CODE, POOL_COUNT };
enum manager { MANAGER_YOUNG, MANAGER_FULL, MANAGER_OTHER, MANAGER_CODE, MANAGER_COUNT };

struct pool_usage {
    jlong used, committed, maximum;
};

struct collection {
    enum manager manager;
    const char *cause;
    jlong number, start_millis,
        end_millis;  /* the number counts its manager's, from 1; times are the isolate's uptime */
    jlong cpu_nanos; /* all that collecting had taken by its end */
    struct pool_usage before[POOL_COUNT], after[POOL_COUNT];
};

enum { UNREPORTED_COLLECTIONS = 32 };

/* Under the jdk_state's lock. */
struct memory_watch {
    struct pool_usage peaks[POOL_COUNT];
    struct collection last[MANAGER_OTHER];
    bool wants_notifier;
    struct thread *notifier;
    uint64_t recorded, reported;
    struct collection *recent; /* a ring of UNREPORTED_COLLECTIONS: a notifier that falls behind misses the oldest */
};

/* management_memory.c */
/* Also notes the peaks. */
void pools_measure(struct isolate *isolate, const struct heap_usage *heap, struct pool_usage pools[POOL_COUNT]);
handle pool_usage_new(struct thread *self, struct pool_usage usage);
enum manager manager_of(struct thread *self, handle bean);
bool manager_has_pool(enum manager manager, enum memory_pool pool);
