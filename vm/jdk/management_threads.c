/* ThreadMXBean: the counts, times, stacks, locks and deadlocks of an isolate's platform threads. */
#include "vm/heap/heap.h"
#include "vm/interp/interp_frame.h"
#include "vm/jdk/internal.h"
#include "vm/runtime/monitor.h"

#include <time.h>

#define THREAD_INFO "java/lang/management/ThreadInfo"

static jint count_threads(struct thread *self, bool daemons_only)
{
    handle threads = threads_list(self);
    jint count = 0;
    for (int32_t i = 0; threads && i < array_length(self, threads); i++) {
        HANDLE_SCOPE(self);
        handle holder = field_get(self, element_get(self, threads, i), known.Thread_holder);
        count += !daemons_only || FIELD(self, holder, known.ThreadHolder_daemon, jboolean);
    }
    return count;
}

static jint live_count(struct thread *self)
{
    return count_threads(self, false);
}

static jint daemon_count(struct thread *self)
{
    return count_threads(self, true);
}

static jint peak_count(struct thread *self)
{
    return (jint)__atomic_load_n(&self->isolate->peak_thread_count, __ATOMIC_RELAXED);
}

static jlong started_count(struct thread *self)
{
    return (jlong)__atomic_load_n(&self->isolate->started_thread_count, __ATOMIC_RELAXED);
}

static void reset_peak_count(struct thread *self)
{
    pthread_mutex_lock(&self->isolate->lock);
    self->isolate->peak_thread_count = self->isolate->thread_count;
    pthread_mutex_unlock(&self->isolate->lock);
}

/* With the isolate's lock, or at a safepoint. */
static struct thread *thread_with_id(struct thread *self, jlong id)
{
    for (struct thread *thread = self->isolate->threads; thread; thread = thread->next) {
        handle object = (handle)&thread->carrier;
        if (thread->carrier && FIELD(self, object, known.Thread_tid, jlong) == id &&
            FIELD(self, object, known.Thread_eetop, jlong))
            return thread;
    }
    return NULL;
}

static bool times_are_enabled(struct thread *self)
{
    return !self->isolate->jdk->hides_thread_times;
}

static void enable_times(struct thread *self, bool enable)
{
    self->isolate->jdk->hides_thread_times = !enable;
}

/* Id 0 is the caller. The low bits of a Linux CPU clock's number choose what it counts. */
static jlong thread_nanos(struct thread *self, jlong id, bool user_only)
{
    enum { CLOCK_KIND_MASK = 3, CLOCK_KIND_USER = 1 };
    clockid_t clock;
    struct timespec time;
    pthread_mutex_lock(&self->isolate->lock);
    const struct thread *thread = id ? thread_with_id(self, id) : self;
    bool is_known = thread && pthread_getcpuclockid(thread->pthread, &clock) == 0 &&
                    clock_gettime(user_only ? (clock & ~CLOCK_KIND_MASK) | CLOCK_KIND_USER : clock, &time) == 0;
    pthread_mutex_unlock(&self->isolate->lock);
    return is_known ? time.tv_sec * 1000000000 + time.tv_nsec : -1;
}

static jlong total_nanos(struct thread *self, jlong id)
{
    return thread_nanos(self, id, false);
}

static jlong user_nanos(struct thread *self, jlong id)
{
    return thread_nanos(self, id, true);
}

static bool contention_is_timed(struct thread *self)
{
    return self->isolate->times_contention;
}

static void time_contention(struct thread *self, bool enable)
{
    self->isolate->times_contention = enable;
}

static void reset_contention_times(struct thread *self)
{
    safepoint_begin(self);
    for (struct thread *thread = self->isolate->threads; thread; thread = thread->next) {
        thread->blocked_nanos = thread->waited_nanos = 0;
        thread->timed_since = monotonic_nanos();
    }
    safepoint_end(self);
}

/* `total` is one of the thread's. The state that it is in counts too. */
static jlong contention_millis(const struct thread *thread, const int64_t *total)
{
    int64_t nanos = *total + (thread->timed_total == total ? monotonic_nanos() - thread->timed_since : 0);
    return thread->isolate->times_contention ? nanos / 1000000 : -1;
}

static bool allocation_is_enabled(struct thread *self)
{
    return !self->isolate->jdk->hides_thread_allocation;
}

static void enable_allocation(struct thread *self, bool enable)
{
    self->isolate->jdk->hides_thread_allocation = !enable;
}

static jlong allocated_bytes(struct thread *self, jlong id)
{
    if (id)
        safepoint_begin(self);
    const struct thread *thread = id ? thread_with_id(self, id) : self;
    jlong bytes = thread ? (jlong)(thread->allocation_bias + thread->buffer_top) : -1;
    if (id)
        safepoint_end(self);
    return bytes;
}

static jlong all_allocated_bytes(struct thread *self)
{
    return (jlong)system_heap_usage(self).allocated;
}

static void fill_figures(struct thread *self, handle ids, handle figures, jlong (*measure)(struct thread *, jlong))
{
    for (int32_t i = 0; i < array_length(self, ids) && thread_poll(self); i++) {
        jlong figure = measure(self, ((jlong *)array_data(self, ids))[i]);
        ((jlong *)array_data(self, figures))[i] = figure;
    }
}

static void fill_total_nanos(struct thread *self, handle ids, handle figures)
{
    fill_figures(self, ids, figures, total_nanos);
}

static void fill_user_nanos(struct thread *self, handle ids, handle figures)
{
    fill_figures(self, ids, figures, user_nanos);
}

static void fill_allocated_bytes(struct thread *self, handle ids, handle figures)
{
    fill_figures(self, ids, figures, allocated_bytes);
}

/* The field that names the owner, if the object is an ownable synchronizer. */
static const struct field *owner_field(const struct shape *shape)
{
    const struct shape *root = shape->depth >= 1 && shape->kind == SHAPE_INSTANCE ? shape->display[1] : NULL;
    bool is_ownable = root && root->flags & SHAPE_BOOT &&
                      strcmp(root->name, "java/util/concurrent/locks/AbstractOwnableSynchronizer") == 0;
    return is_ownable ? shape_declared_field(root, "exclusiveOwnerThread", NULL) : NULL;
}

static struct thread *synchronizer_owner(struct thread *self, ref object)
{
    const struct field *field = owner_field(object_shape(self->base, object));
    ref owner = field ? FIELD(self, (handle)&object, field->offset, ref) : 0;
    return owner ? thread_of(self, (handle)&owner) : NULL;
}

struct obstacle thread_obstacle(struct thread *self, struct thread *thread)
{
    if (thread->entering || thread->waiting_on) {
        ref object = monitor_object(thread->entering ? thread->entering : thread->waiting_on);
        struct thread *owner = monitor_owner(self->isolate, object);
        return (struct obstacle){ object, owner == thread ? NULL : owner,
                                  .is_monitor_entry = thread->entering != NULL };
    }
    ref blocker = thread->carrier ? NAMED_FIELD(self, (handle)&thread->carrier, "parkBlocker", ref) : 0;
    return (struct obstacle){ blocker, blocker ? synchronizer_owner(self, blocker) : NULL, .is_parked = true };
}

bool thread_is_deadlocked(struct thread *self, struct thread *start, bool monitors_only)
{
    struct thread *thread = start;
    for (uint32_t steps = 0; thread && steps < self->isolate->thread_count; steps++) {
        struct obstacle obstacle = thread_obstacle(self, thread);
        thread = obstacle.is_monitor_entry || (obstacle.is_parked && !monitors_only) ? obstacle.owner : NULL;
        if (thread == start)
            return true;
    }
    return false;
}

/* Who holds what: each lock takes three elements, for its owner's Thread, and its object as a monitor or else as a
 * synchronizer. `count` goes on past the array's end. */
enum { LOCK_OWNER, LOCK_MONITOR, LOCK_SYNCHRONIZER, LOCK_ELEMENTS };

struct lock_census {
    struct ref_visitor visitor;
    struct thread *self;
    handle locks;
    int32_t count;
};

static void record_lock(struct lock_census *census, struct thread *owner, ref *object, int32_t kind)
{
    if (owner && census->count < array_length(census->self, census->locks)) {
        element_set(census->self, census->locks, census->count + LOCK_OWNER, (handle)&owner->carrier);
        element_set(census->self, census->locks, census->count + kind, (handle)object);
    }
    census->count += owner ? LOCK_ELEMENTS : 0;
}

static void count_object(struct ref_visitor *visitor, ref *object)
{
    struct lock_census *census = (struct lock_census *)visitor;
    struct thread *self = census->self;
    if (FIELD(self, (handle)object, OBJECT_MARK, uint32_t) & LOCK_MASK)
        record_lock(census, monitor_owner(self->isolate, *object), object, LOCK_MONITOR);
    record_lock(census, synchronizer_owner(self, *object), object, LOCK_SYNCHRONIZER);
}

static handle held_locks(struct thread *self)
{
    struct lock_census census = { { count_object }, self, NULL, 128 * LOCK_ELEMENTS };
    do {
        if (!(census.locks = array_new(self, known.Object, 2 * census.count)))
            return NULL;
        census.count = 0;
        heap_walk(self, &census.visitor);
    } while (census.count > array_length(self, census.locks));
    return array_trimmed(self, census.locks, census.count);
}

static handle locks_of(struct thread *self, handle locks, jlong id, int32_t kind)
{
    int32_t count = 0, length = locks ? array_length(self, locks) : 0;
    handle own = thread_failed(self) ? NULL : array_new(self, known.Object, length / LOCK_ELEMENTS);
    for (int32_t i = 0; own && i < length; i += LOCK_ELEMENTS) {
        ref *lock = (ref *)array_data(self, locks) + i;
        if (lock[kind] && lock[LOCK_OWNER] && FIELD(self, (handle)&lock[LOCK_OWNER], known.Thread_tid, jlong) == id)
            element_set(self, own, count++, (handle)&lock[kind]);
    }
    return array_trimmed(self, own, count);
}

/* Compilers keep a synchronized block's object in a local of its frame. */
bool frame_has_locked(const struct frame *frame, ref object)
{
    const struct interp_frame *state = interp_frame_at(frame->fp);
    for (int i = 0; state->block_locks && i < state->method->info->code.max_locals; i++)
        if (interp_locals(frame->fp)[-i] == object)
            return true;
    return state->locked == object;
}

/* The place in the stack trace of the innermost frame that holds the monitor, or -1. Only interpreted frames tell. */
static jint monitor_depth(const struct thread *thread, ref object, size_t frame_count)
{
    size_t depth = 0;
    for (struct stack_walk walk = stack_walk(thread); depth < frame_count && stack_walk_next(&walk);) {
        if (method_is_hidden(walk.method))
            continue;
        if (frame_is_interpreted(&walk.frame) && frame_has_locked(&walk.frame, object))
            return (jint)depth;
        depth++;
    }
    return -1;
}

/* NULL if there is no such thread. */
static handle thread_info(struct thread *self, jlong id, jint max_depth, handle monitor_locks,
                          handle synchronizer_locks)
{
    handle monitors = locks_of(self, monitor_locks, id, LOCK_MONITOR);
    handle synchronizers = locks_of(self, synchronizer_locks, id, LOCK_SYNCHRONIZER);
    handle depths = synchronizers ? array_new(self, shape_primitive('I'), array_length(self, monitors)) : NULL;
    if (!depths)
        return NULL;
    activation_list frames = { 0 };
    safepoint_begin(self);
    struct thread *thread = thread_with_id(self, id);
    if (!thread) {
        safepoint_end(self);
        return NULL;
    }
    struct obstacle obstacle = thread_obstacle(self, thread);
    handle object = handle_new(self, thread->carrier), lock = handle_new(self, obstacle.object);
    handle owner = obstacle.owner ? handle_new(self, obstacle.owner->carrier) : NULL;
    jint status = FIELD(self, field_get(self, object, known.Thread_holder), known.ThreadHolder_threadStatus, jint);
    jlong blocked = (jlong)thread->blocked_count, waited = (jlong)thread->waited_count;
    jlong blocked_millis = contention_millis(thread, &thread->blocked_nanos);
    jlong waited_millis = contention_millis(thread, &thread->waited_nanos);
    bool captured =
        stack_capture(self, stack_walk_carrier(thread), max_depth < 0 ? SIZE_MAX : (size_t)max_depth, &frames);
    for (int32_t i = 0; i < array_length(self, monitors); i++)
        ((jint *)array_data(self, depths))[i] =
            monitor_depth(thread, ((ref *)array_data(self, monitors))[i], frames.count);
    safepoint_end(self);

    handle trace = captured ? stack_trace_new(self, &frames) : throw_out_of_memory(self, "stack trace");
    free(frames.items);
    return call_constructor(self, THREAD_INFO,
                            "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;"
                            "[Ljava/lang/Object;[I[Ljava/lang/Object;)V",
                            object, status, lock, owner, blocked, blocked_millis, waited, waited_millis, trace,
                            monitors, depths, synchronizers);
}

static void get_thread_infos(struct thread *self, handle ids, jint max_depth, handle infos)
{
    for (int32_t i = 0; i < array_length(self, ids) && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        element_set(self, infos, i, thread_info(self, ((jlong *)array_data(self, ids))[i], max_depth, NULL, NULL));
    }
}

/* With no ids, all threads. */
static handle dump_threads(struct thread *self, handle ids, bool with_monitors, bool with_synchronizers, jint max_depth)
{
    handle locks = with_monitors || with_synchronizers ? held_locks(self) : NULL;
    handle threads = ids || thread_failed(self) ? ids : threads_list(self);
    handle infos = threads ? boot_array_new(self, THREAD_INFO, array_length(self, threads)) : NULL;
    for (int32_t i = 0; !thread_failed(self) && i < array_length(self, infos); i++) {
        HANDLE_SCOPE(self);
        jlong id = ids ? ((jlong *)array_data(self, ids))[i]
                       : FIELD(self, element_get(self, threads, i), known.Thread_tid, jlong);
        element_set(self, infos, i,
                    thread_info(self, id, max_depth, with_monitors ? locks : NULL, with_synchronizers ? locks : NULL));
    }
    return infos;
}

static handle find_deadlocks(struct thread *self, bool monitors_only)
{
    handle threads = threads_list(self);
    if (!threads)
        return NULL;
    int32_t count = 0;
    safepoint_begin(self);
    for (int32_t i = 0; i < array_length(self, threads); i++) {
        HANDLE_SCOPE(self);
        handle object = element_get(self, threads, i);
        if (thread_is_deadlocked(self, thread_of(self, object), monitors_only))
            element_set(self, threads, count++, object);
    }
    safepoint_end(self);
    return count ? array_trimmed(self, threads, count) : NULL;
}

static handle find_monitor_deadlocks(struct thread *self)
{
    return find_deadlocks(self, true);
}

static handle find_all_deadlocks(struct thread *self)
{
    return find_deadlocks(self, false);
}

const struct binding thread_management_bindings[] = {
    BIND_CLASS("sun/management/VMManagementImpl"),
    BIND("getLiveThreadCount", live_count),
    BIND("getDaemonThreadCount", daemon_count),
    BIND("getPeakThreadCount", peak_count),
    BIND("getTotalThreadCount", started_count),
    BIND("isThreadCpuTimeEnabled", times_are_enabled),
    BIND("isThreadContentionMonitoringEnabled", contention_is_timed),
    BIND("isThreadAllocatedMemoryEnabled", allocation_is_enabled),

    BIND_CLASS("sun/management/ThreadImpl"),
    BIND("getThreads", threads_list),
    BIND("resetPeakThreadCount0", reset_peak_count),
    BIND("setThreadContentionMonitoringEnabled0", time_contention),
    BIND("resetContentionTimes0", reset_contention_times),
    BIND("setThreadCpuTimeEnabled0", enable_times),
    BIND("getThreadTotalCpuTime0", total_nanos),
    BIND("getThreadTotalCpuTime1", fill_total_nanos),
    BIND("getThreadUserCpuTime0", user_nanos),
    BIND("getThreadUserCpuTime1", fill_user_nanos),
    BIND("setThreadAllocatedMemoryEnabled0", enable_allocation),
    BIND("getThreadAllocatedMemory0", allocated_bytes),
    BIND("getThreadAllocatedMemory1", fill_allocated_bytes),
    BIND("getTotalThreadAllocatedMemory", all_allocated_bytes),
    BIND("getThreadInfo1", get_thread_infos),
    BIND("dumpThreads0", dump_threads),
    BIND("findMonitorDeadlockedThreads0", find_monitor_deadlocks),
    BIND("findDeadlockedThreads0", find_all_deadlocks),
    BIND_END,
};
