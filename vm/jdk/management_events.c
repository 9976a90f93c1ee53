/* What the memory MXBeans tell of single collections: GcInfo, notifications and thresholds. Listeners run on a thread
 * of the isolate's, which starts when the first is added or a threshold is set. Thresholds are tested after each
 * collection. */
#include "vm/jdk/management_memory.h"

void jdk_note_collection(struct isolate *isolate, const struct heap_usage *before, const char *cause,
                         int64_t start_nanos)
{
    struct memory_watch *watch = isolate->jdk->memory_watch;
    struct heap_usage after;
    heap_get_usage(isolate, &after);
    bool is_full = after.counts.full_collections != before->counts.full_collections;
    struct collection collection = {
        .manager = is_full ? MANAGER_FULL : MANAGER_YOUNG,
        .cause = cause,
        .cpu_nanos = after.cpu_nanos,
        .number = (jlong)(is_full ? after.counts.full_collections : after.counts.young_collections),
        .start_millis = (start_nanos - isolate->started_nanos) / 1000000,
        .end_millis = (monotonic_nanos() - isolate->started_nanos) / 1000000,
    };
    pools_measure(isolate, before, collection.before);
    pools_measure(isolate, &after, collection.after);
    collection.before[POOL_OTHER] = collection.after[POOL_OTHER]; /* the account has moved on since */

    pthread_mutex_lock(&isolate->jdk->lock);
    watch->last[collection.manager] = collection;
    if (watch->wants_notifier)
        watch->recent[watch->recorded++ % UNREPORTED_COLLECTIONS] = collection;
    if (watch->notifier)
        thread_wake(watch->notifier);
    pthread_mutex_unlock(&isolate->jdk->lock);
}

static handle usage_array(struct thread *self, const struct pool_usage pools[POOL_COUNT])
{
    handle array = boot_array_new(self, "java/lang/management/MemoryUsage", POOL_COUNT);
    for (int i = 0; array && i < POOL_COUNT; i++)
        element_set(self, array, i, pool_usage_new(self, pools[i]));
    return array;
}

static handle info_new(struct thread *self, handle builder, const struct collection *collection)
{
    handle before = usage_array(self, collection->before), after = usage_array(self, collection->after);
    handle attributes = boot_array_new(self, "java/lang/Object", 1);
    handle cpu_time = attributes ? box_new(self, 'J', (jvalue){ .j = collection->cpu_nanos }) : NULL;
    if (!cpu_time)
        return NULL;
    element_set(self, attributes, 0, cpu_time);
    return call_constructor(self, "com/sun/management/GcInfo",
                            "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;"
                            "[Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V",
                            builder, collection->number, collection->start_millis, collection->end_millis, before,
                            after, attributes);
}

static jint count_attributes(struct thread *self UNUSED)
{
    return 1;
}

static void describe_attributes(struct thread *self, handle builder UNUSED, handle bean UNUSED, jint count UNUSED,
                                handle names, handle types, handle descriptions)
{
    element_set(self, names, 0, optional_string(self, "TotalGcCpuTime"));
    element_set(self, descriptions, 0, optional_string(self, "Nanoseconds of CPU time spent collecting so far"));
    *(jchar *)array_data(self, types) = 'J';
}

static handle get_last_info(struct thread *self, handle builder, handle bean)
{
    struct jdk_state *state = self->isolate->jdk;
    enum manager manager = manager_of(self, bean);
    pthread_mutex_lock(&state->lock);
    struct collection last = state->memory_watch->last[manager];
    pthread_mutex_unlock(&state->lock);
    return last.number ? info_new(self, builder, &last) : NULL;
}

static void notify_listeners(struct thread *self, const struct collection *collection)
{
    handle managers = call_static_named(self, MEMORY_BEAN, "getMemoryManagers", NULL).l;
    handle bean = managers ? element_get(self, managers, (int32_t)collection->manager) : NULL;
    if (!bean || !shape_declared_method(shape_of(self, bean), "createGCNotification", NULL) ||
        !call_virtual_named(self, bean, "hasListeners", "()Z").z)
        return;
    handle info = info_new(self, call_virtual_named(self, bean, "getGcInfoBuilder", NULL).l, collection);
    handle action = optional_string(self, collection->manager == MANAGER_FULL ? "end of major GC" : "end of minor GC");
    call_virtual_named(self, bean, "createGCNotification", NULL, current_millis(), named_get(self, bean, "name"),
                       action, optional_string(self, collection->cause), info);
}

/* A usage sensor counts each crossing of its threshold; a collection sensor, each collection that ends above it. */
static void test_threshold(struct thread *self, handle pool, bool of_collections, struct pool_usage usage)
{
    jlong threshold = NAMED_FIELD(self, pool, of_collections ? "collectionThreshold" : "usageThreshold", jlong);
    handle sensor = named_get(self, pool, of_collections ? "gcSensor" : "usageSensor");
    bool is_on = NAMED_FIELD(self, sensor, "on", bool), is_above = threshold > 0 && usage.used >= threshold;
    if (is_above && (of_collections || !is_on))
        call_virtual_named(self, sensor, "trigger", "(ILjava/lang/management/MemoryUsage;)V", 1,
                           pool_usage_new(self, usage));
    else if (is_on && !is_above)
        call_virtual_named(self, sensor, "clear", "()V");
}

static void report(struct thread *self, const struct collection *collection)
{
    HANDLE_SCOPE(self);
    handle pools = call_static_named(self, MEMORY_BEAN, "getMemoryPools", NULL).l;
    for (int i = 0; pools && i < POOL_COUNT; i++) {
        test_threshold(self, element_get(self, pools, i), false, collection->after[i]);
        if (manager_has_pool(collection->manager, i))
            test_threshold(self, element_get(self, pools, i), true, collection->after[i]);
    }
    notify_listeners(self, collection);
    exception_take(self); /* a listener's failure is no reason to miss the next collection */
}

static bool take_unreported(struct jdk_state *state, struct collection *collection)
{
    struct memory_watch *watch = state->memory_watch;
    pthread_mutex_lock(&state->lock);
    if (watch->recorded - watch->reported > UNREPORTED_COLLECTIONS)
        watch->reported = watch->recorded - UNREPORTED_COLLECTIONS;
    bool is_due = watch->reported < watch->recorded;
    if (is_due)
        *collection = watch->recent[watch->reported++ % UNREPORTED_COLLECTIONS];
    pthread_mutex_unlock(&state->lock);
    return is_due;
}

static void set_notifier(struct jdk_state *state, struct thread *notifier)
{
    pthread_mutex_lock(&state->lock);
    state->memory_watch->notifier = notifier;
    state->memory_watch->wants_notifier = notifier != NULL;
    pthread_mutex_unlock(&state->lock);
}

static void run_notifier(struct thread *self, void *argument UNUSED)
{
    struct jdk_state *state = self->isolate->jdk;
    set_notifier(state, self);
    for (bool is_alive = thread_create_object(self, "Notification Thread", true); is_alive;) {
        uint32_t seen = self->wakeups;
        struct collection collection;
        while (!thread_failed(self) && take_unreported(state, &collection))
            report(self, &collection);
        is_alive = thread_block(self, seen, 0);
    }
    set_notifier(state, NULL);
}

static void start_notifier(struct thread *self)
{
    struct jdk_state *state = self->isolate->jdk;
    struct collection *ring = jdk_allocate(self, UNREPORTED_COLLECTIONS * sizeof *ring, "memory notifications");
    if (!ring)
        return;
    pthread_mutex_lock(&state->lock);
    bool was_wanted = state->memory_watch->wants_notifier;
    if (!state->memory_watch->recent) {
        state->memory_watch->recent = ring;
        ring = NULL;
    }
    state->memory_watch->wants_notifier = true;
    pthread_mutex_unlock(&state->lock);
    jdk_free(self->isolate, ring);
    if (was_wanted || thread_spawn(self->isolate, 0, run_notifier, NULL))
        return;
    set_notifier(state, NULL);
    throw_out_of_memory(self, "unable to create the thread for memory notifications");
}

const struct binding memory_events_bindings[] = {
    BIND_CLASS("com/sun/management/internal/GarbageCollectorExtImpl"),
    BIND("setNotificationEnabled", start_notifier),
    BIND_CLASS("com/sun/management/internal/GcInfoBuilder"),
    BIND("getNumGcExtAttributes", count_attributes),
    BIND("fillGcAttributeInfo", describe_attributes),
    BIND("getLastGcInfo0", get_last_info),

    /* The sensors and thresholds are read from the bean. */
    BIND_CLASS("sun/management/MemoryPoolImpl"),
    BIND("setPoolUsageSensor", native_nothing),
    BIND("setPoolCollectionSensor", native_nothing),
    BIND("setUsageThreshold0", start_notifier),
    BIND("setCollectionThreshold0", start_notifier),
    BIND_END,
};
