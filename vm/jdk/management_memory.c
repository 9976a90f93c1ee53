/* The MXBeans of memory, pools and collectors. They have the names of HotSpot's serial collector, whose spaces are
 * alike. The heap's spaces share one budget, so only the old space has a maximum. */
#include "vm/jdk/management_memory.h"
#include "vm/jit/jit.h"

#define FACTORY "sun/management/ManagementFactoryHelper"

static const char *const pool_names[POOL_COUNT] = { "Eden Space", "Survivor Space", "Tenured Gen", "Metaspace",
                                                    "CodeCache" };
static const char *const manager_names[MANAGER_COUNT] = { "Copy", "MarkSweepCompact", "Metaspace Manager",
                                                          "CodeCacheManager" };

bool manager_has_pool(enum manager manager, enum memory_pool pool)
{
    if (manager >= MANAGER_OTHER)
        return pool == (manager == MANAGER_OTHER ? POOL_OTHER : POOL_CODE);
    return pool <= (manager == MANAGER_YOUNG ? POOL_SURVIVOR : POOL_OLD);
}

/* A bean's place in a list of names, which holds its own. */
static unsigned index_of(struct thread *self, handle bean, const char *const *names, unsigned count)
{
    AUTO_FREE char *name = string_text(self, named_get(self, bean, "name"));
    unsigned index = 0;
    while (name && index < count - 1 && strcmp(names[index], name) != 0)
        index++;
    return index;
}

enum manager manager_of(struct thread *self, handle bean)
{
    return index_of(self, bean, manager_names, MANAGER_COUNT);
}

/* A threshold of -1 is one that the pool does not support. */
static handle create_pools(struct thread *self)
{
    handle pools = boot_array_new(self, "java/lang/management/MemoryPoolMXBean", POOL_COUNT);
    for (int i = 0; pools && i < POOL_COUNT; i++)
        element_set(self, pools, i,
                    call_static_named(self, FACTORY, "createMemoryPool", NULL, optional_string(self, pool_names[i]),
                                      i < POOL_OTHER, (jlong)(i >= POOL_OLD ? 0 : -1),
                                      (jlong)(i >= POOL_OTHER ? -1 : 0))
                        .l);
    return pools;
}

static handle create_manager(struct thread *self, enum manager manager)
{
    const char *extended = "com/sun/management/internal/GarbageCollectorExtImpl";
    handle name = optional_string(self, manager_names[manager]);
    if (manager >= MANAGER_OTHER)
        return call_static_named(self, FACTORY, "createMemoryManager", NULL, name).l;
    bool is_extended = name && loader_find_boot(self, extended);
    return call_static_named(self, is_extended ? extended : FACTORY, "createGarbageCollector", NULL, name, NULL).l;
}

static handle create_managers(struct thread *self)
{
    handle managers = boot_array_new(self, "java/lang/management/MemoryManagerMXBean", MANAGER_COUNT);
    for (int i = 0; managers && i < MANAGER_COUNT; i++)
        element_set(self, managers, i, create_manager(self, i));
    return managers;
}

/* A manager's pools, or a pool's managers, out of the beans that the library keeps. */
static handle related_beans(struct thread *self, handle bean, bool is_manager)
{
    unsigned own =
        index_of(self, bean, is_manager ? manager_names : pool_names, is_manager ? MANAGER_COUNT : POOL_COUNT);
    handle all = call_static_named(self, MEMORY_BEAN, is_manager ? "getMemoryPools" : "getMemoryManagers", NULL).l;
    handle related = all ? object_clone(self, all) : NULL;
    int32_t count = 0;
    for (int32_t i = 0; related && i < array_length(self, all); i++)
        if (is_manager ? manager_has_pool(own, (unsigned)i) : manager_has_pool((unsigned)i, own))
            element_set(self, related, count++, element_get(self, all, i));
    return array_trimmed(self, related, count);
}

static handle pools_of(struct thread *self, handle manager)
{
    return related_beans(self, manager, true);
}

static handle managers_of(struct thread *self, handle pool)
{
    return related_beans(self, pool, false);
}

handle pool_usage_new(struct thread *self, struct pool_usage usage)
{
    return call_constructor(self, "java/lang/management/MemoryUsage", "(JJJJ)V", (jlong)-1, usage.used, usage.committed,
                            usage.maximum);
}

/* POOL_OTHER is all that the isolate is charged for outside its heap. */
void pools_measure(struct isolate *isolate, const struct heap_usage *heap, struct pool_usage pools[POOL_COUNT])
{
    size_t young = heap->eden_committed + heap->survivor_used, charged = isolate->memory_used;
    size_t old = heap->used - heap->eden_used - heap->survivor_used, other = charged - LESSER(heap->charged, charged);
    size_t code = jit_get_usage(isolate).bytes;
    const size_t used[] = { heap->eden_used, heap->survivor_used, old, other, code };
    const size_t committed[] = { heap->eden_committed, heap->survivor_used,
                                 heap->committed - LESSER(young, heap->committed), other, code };
    pthread_mutex_lock(&isolate->jdk->lock);
    struct memory_watch *watch = isolate->jdk->memory_watch;
    for (int i = 0; i < POOL_COUNT; i++) {
        pools[i] = (struct pool_usage){ (jlong)used[i], (jlong)GREATER(committed[i], used[i]),
                                        i == POOL_OLD ? (jlong)heap->maximum : -1 };
        if (pools[i].used >= watch->peaks[i].used)
            watch->peaks[i] = pools[i];
    }
    pthread_mutex_unlock(&isolate->jdk->lock);
}

static struct pool_usage sample(struct thread *self, enum memory_pool pool)
{
    struct heap_usage heap = system_heap_usage(self);
    struct pool_usage pools[POOL_COUNT];
    pools_measure(self->isolate, &heap, pools);
    return pools[pool];
}

static handle get_usage(struct thread *self, handle bean)
{
    return pool_usage_new(self, sample(self, index_of(self, bean, pool_names, POOL_COUNT)));
}

static struct pool_usage peak_of(struct thread *self, handle bean, bool reset)
{
    struct jdk_state *state = self->isolate->jdk;
    enum memory_pool pool = index_of(self, bean, pool_names, POOL_COUNT);
    struct pool_usage now = sample(self, pool);
    pthread_mutex_lock(&state->lock);
    struct pool_usage peak = state->memory_watch->peaks[pool] = reset ? now : state->memory_watch->peaks[pool];
    pthread_mutex_unlock(&state->lock);
    return peak;
}

static handle get_peak_usage(struct thread *self, handle bean)
{
    return pool_usage_new(self, peak_of(self, bean, false));
}

static void reset_peak_usage(struct thread *self, handle bean)
{
    peak_of(self, bean, true);
}

/* A collection empties eden, and nothing else adds to a survivor space. */
static handle get_collection_usage(struct thread *self, handle bean)
{
    enum memory_pool pool = index_of(self, bean, pool_names, POOL_COUNT);
    struct pool_usage usage = sample(self, pool);
    if (pool != POOL_SURVIVOR)
        usage.used = pool == POOL_OLD ? LESSER((jlong)system_heap_usage(self).live, usage.used) : 0;
    return pool >= POOL_OTHER ? NULL : pool_usage_new(self, usage);
}

static handle get_memory_usage(struct thread *self, bool of_heap)
{
    struct heap_usage heap = system_heap_usage(self);
    struct pool_usage usage = { (jlong)heap.used, (jlong)heap.committed, (jlong)heap.maximum };
    if (!of_heap) {
        jlong outside = sample(self, POOL_OTHER).used + sample(self, POOL_CODE).used;
        usage = (struct pool_usage){ outside, outside, -1 };
    }
    return pool_usage_new(self, usage);
}

static jlong collection_count(struct thread *self, handle bean)
{
    struct heap_usage heap = system_heap_usage(self);
    return (jlong)(manager_of(self, bean) == MANAGER_YOUNG ? heap.counts.young_collections
                                                           : heap.counts.full_collections);
}

static jlong collection_millis(struct thread *self, handle bean)
{
    struct heap_usage heap = system_heap_usage(self);
    return (manager_of(self, bean) == MANAGER_YOUNG ? heap.counts.young_nanos : heap.counts.full_nanos) / 1000000;
}

static bool get_verbose(struct thread *self)
{
    return self->isolate->options.verbose_gc;
}

static void set_verbose(struct thread *self, bool is_verbose)
{
    self->isolate->options.verbose_gc = is_verbose;
}

const struct binding memory_management_bindings[] = {
    BIND_CLASS_AS(MEMORY_BEAN, BINDING_NO_RECEIVER),
    BIND("getMemoryPools0", create_pools),
    BIND("getMemoryManagers0", create_managers),
    BIND("getMemoryUsage0", get_memory_usage),
    BIND("setVerboseGC", set_verbose),
    BIND_CLASS("sun/management/VMManagementImpl"),
    BIND("getVerboseGC", get_verbose),

    BIND_CLASS("sun/management/MemoryPoolImpl"),
    BIND("getUsage0", get_usage),
    BIND("getPeakUsage0", get_peak_usage),
    BIND("resetPeakUsage0", reset_peak_usage),
    BIND("getCollectionUsage0", get_collection_usage),
    BIND("getMemoryManagers0", managers_of),
    BIND_CLASS("sun/management/MemoryManagerImpl"),
    BIND("getMemoryPools0", pools_of),
    BIND_CLASS("sun/management/GarbageCollectorImpl"),
    BIND("getCollectionCount", collection_count),
    BIND("getCollectionTime", collection_millis),
    BIND_END,
};
