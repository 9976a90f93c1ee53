/* java.lang.Thread's native methods. */
#include "vm/jdk/internal.h"
#include "vm/runtime/continuation.h"
#include "vm/runtime/monitor.h"
#include "vm/runtime/virtual_thread.h"

#include <sched.h>
#include <sys/prctl.h>

enum { MAX_TRACE_DEPTH = 1024 };

static handle current_thread(struct thread *self)
{
    return self->object ? (handle)&self->object : NULL;
}

static handle current_carrier(struct thread *self)
{
    return handle_new(self, self->carrier);
}

static void set_current_thread(struct thread *self, handle carrier UNUSED, handle thread)
{
    self->object = deref(thread);
}

static handle get_scoped_value_cache(struct thread *self)
{
    return handle_new(self, self->scoped_value_cache);
}

static void set_scoped_value_cache(struct thread *self, handle cache)
{
    self->scoped_value_cache = deref(cache);
}

static void yield(struct thread *self)
{
    thread_become_safe(self);
    sched_yield();
    thread_become_managed(self);
}

static void sleep_nanos(struct thread *self, jlong nanos)
{
    if (nanos < 0)
        throw_new(self, ILLEGAL_ARGUMENT, "nanosecond timeout value out of range");
    else
        thread_sleep(self, nanos);
}

static bool holds_lock(struct thread *self, handle object)
{
    return object ? monitor_is_held(self, object) : !!throw_null_pointer(self);
}

/* Priorities are only recorded: the kernel would need privileges to raise one again. */
static void set_priority(struct thread *self, handle thread, jint priority)
{
    FIELD(self, field_get(self, thread, known.Thread_holder), known.ThreadHolder_priority, jint) = priority;
}

static void interrupt(struct thread *self, handle object)
{
    struct thread *thread = thread_of(self, object);
    if (thread)
        thread_interrupt(thread);
}

static void set_native_name(struct thread *self, handle object, handle name)
{
    AUTO_FREE char *text = deref(object) == self->carrier ? string_text(self, name) : NULL;
    if (text)
        prctl(PR_SET_NAME, text);
}

/* The library would keep the counter's address in a static, which copies of the template would share. */
static jlong next_thread_id(struct thread *self)
{
    return self->isolate->next_thread_id++;
}

handle threads_list(struct thread *self)
{
    struct isolate *isolate = self->isolate;
    for (;;) {
        int32_t room = (int32_t)__atomic_load_n(&isolate->thread_count, __ATOMIC_RELAXED) + 4, count = 0;
        handle array = array_new(self, known.Thread, room);
        if (!array)
            return NULL;
        pthread_mutex_lock(&isolate->lock);
        bool fits = isolate->thread_count <= (uint32_t)room;
        struct thread *oldest = isolate->threads;
        while (oldest->next)
            oldest = oldest->next;
        for (struct thread *thread = oldest; fits && thread; thread = thread->previous) {
            HANDLE_SCOPE(self);
            handle object = handle_new(self, thread->carrier);
            if (object && FIELD(self, object, known.Thread_eetop, jlong))
                element_set(self, array, count++, object);
        }
        pthread_mutex_unlock(&isolate->lock);
        if (fits)
            return array_trimmed(self, array, count);
    }
}

/* At a safepoint. False for a platform thread that is not alive, or a virtual one that is not mounted. */
static bool walk_thread(struct thread *self, handle object, struct stack_walk *walk)
{
    const struct thread *thread = thread_of(self, object);
    if (thread) {
        *walk = stack_walk_carrier(thread);
        return true;
    }
    for (thread = self->isolate->threads; thread && thread->object != deref(object);)
        thread = thread->next;
    if (thread && continuation_of_virtual_thread(thread))
        *walk = stack_walk(thread);
    return thread && continuation_of_virtual_thread(thread);
}

/* NULL if walk_thread finds no stack. */
static handle get_stack_trace(struct thread *self, handle object)
{
    activation_list frames = { 0 };
    struct stack_walk walk = { 0 };
    safepoint_begin(self);
    bool found = walk_thread(self, object, &walk);
    bool captured = found && stack_capture(self, walk, MAX_TRACE_DEPTH, &frames);
    safepoint_end(self);
    handle trace = captured ? stack_trace_new(self, &frames) : found ? throw_out_of_memory(self, "stack trace") : NULL;
    free(frames.items);
    return trace;
}

static handle dump_threads(struct thread *self, handle threads)
{
    int32_t count = array_length(self, threads);
    handle traces = boot_array_new(self, "[Ljava/lang/StackTraceElement;", count);
    for (int32_t i = 0; i < count && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        handle thread = element_get(self, threads, i);
        element_set(self, traces, i, thread ? get_stack_trace(self, thread) : NULL);
    }
    return traces;
}

/* For thread dumps in JSON or text. It shows the stack and the state, but no locks. */
static handle create_snapshot(struct thread *self, handle thread)
{
    bool is_virtual = !field_get(self, thread, known.Thread_holder);
    handle trace =
        is_virtual ? call_virtual_named(self, thread, "asyncGetStackTrace", NULL).l : get_stack_trace(self, thread);
    handle snapshot = trace ? boot_object_new(self, "jdk/internal/vm/ThreadSnapshot") : NULL;
    if (!snapshot)
        return NULL;
    named_set(self, snapshot, "name", field_get(self, thread, known.Thread_name));
    named_set(self, snapshot, "stackTrace", trace);
    handle state = call_virtual_named(self, thread, "threadState", NULL).l;
    static const jint statuses[] = {
        0, STATUS_RUNNABLE, STATUS_BLOCKED, STATUS_WAITING, STATUS_TIMED_WAITING, STATUS_TERMINATED
    };
    if (state)
        NAMED_FIELD(self, snapshot, "threadStatus", jint) = statuses[NAMED_FIELD(self, state, "ordinal", jint)];
    return snapshot;
}

const struct binding thread_bindings[] = {
    BIND_CLASS("java/lang/Thread"),
    BIND("registerNatives", native_nothing),
    BIND("currentThread", current_thread),
    BIND("currentCarrierThread", current_carrier),
    BIND("setCurrentThread", set_current_thread),
    BIND("scopedValueCache", get_scoped_value_cache),
    BIND("setScopedValueCache", set_scoped_value_cache),
    /* The library searches the stack only for bindings that the VM has dropped, which this one never does. */
    BIND("findScopedValueBindings", native_nothing),
    BIND("ensureMaterializedForStackWalk", native_nothing),
    BIND("yield0", yield),
    BIND("sleepNanos0", sleep_nanos),
    BIND("start0", thread_start),
    BIND("holdsLock", holds_lock),
    BIND("setPriority0", set_priority),
    BIND("interrupt0", interrupt),
    BIND("clearInterruptEvent", native_nothing),
    BIND("setNativeName", set_native_name),
    BIND("getThreads", threads_list),
    BIND("getStackTrace0", get_stack_trace),
    BIND("dumpThreads", dump_threads),
    BIND("getNextThreadIdOffset", native_nothing),
    BIND_CLASS("java/lang/Thread$ThreadIdentifiers"),
    BIND_OVER("next", "()J", next_thread_id),
    BIND_CLASS("java/lang/VirtualThread"),
    BIND("registerNatives", virtual_threads_start),
    BIND("takeVirtualThreadListToUnblock", virtual_threads_take_unblocked),
    BIND("postPinnedEvent", native_nothing),
    BIND("notifyJvmtiStart", native_nothing),
    BIND("notifyJvmtiEnd", native_nothing),
    BIND("notifyJvmtiMount", native_nothing),
    BIND("notifyJvmtiUnmount", native_nothing),
    BIND("notifyJvmtiDisableSuspend", native_nothing),
    BIND_CLASS("jdk/internal/vm/ContinuationSupport"),
    BIND("isSupported0", native_true),
    BIND_CLASS("jdk/internal/vm/Continuation"),
    BIND("registerNatives", native_nothing),
    BIND("enterSpecial", continuation_enter),
    BIND("doYield", continuation_yield),
    BIND("isPinned0", continuation_pin_reason),
    BIND("pin", continuation_pin),
    BIND("unpin", continuation_unpin),
    BIND_CLASS("jdk/internal/vm/ThreadSnapshot"),
    BIND("create", create_snapshot),
    BIND_END,
};
