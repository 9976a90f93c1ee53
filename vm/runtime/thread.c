/* The life of a thread. One mapping holds all its memory:
 *
 *     | guard | reserve for C code | stack for Java code | struct thread | handles | signal stack |
 */
#include "vm/runtime/thread.h"

#include "vm/base/threads.h"
#include "vm/heap/heap.h"
#include "vm/heap/roots.h"
#include "vm/jdk/jdk.h"
#include "vm/link/class.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/monitor.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/stack.h"
#include "vm/runtime/strings.h"
#include "vm/runtime/turns.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    GUARD_BYTES = 64 << 10,
    RESERVE_BYTES = 192 << 10, /* the JDK's natives keep buffers of up to 64 KiB on the stack */
    CRITICAL_BYTES = 16 << 10, /* of the reserve, for @ReservedStackAccess methods and their callees */
    CRITICAL_DEPTH = 32,
    DEFAULT_STACK_BYTES = 1 << 20,
    LEAST_STACK_BYTES = 128 << 10,
    MOST_STACK_BYTES = 1 << 30,
    STACK_STEP_BYTES = 32 << 10,
    OVERHEAD_BYTES = 32 << 10, /* the kernel's stack and tables, and this struct */
    SIGNAL_STACK_BYTES = 64 << 10,
    ENDED_BATCH = 8,
};

static __thread struct thread *current;

struct thread *thread_current(void)
{
    return current;
}

void thread_disown(void)
{
    current = NULL;
}

int64_t thread_cpu_nanos(const struct thread *thread)
{
    return cpu_nanos_of(thread->pthread);
}

void thread_use_signal_stack(struct thread *self)
{
    if (!self->has_signal_stack && self->body)
        sigaltstack(&(stack_t){ .ss_sp = self->handles_end, .ss_size = SIGNAL_STACK_BYTES }, NULL);
    self->has_signal_stack = true;
}

static void free_thread(struct thread *thread)
{
    isolate_refund(thread->isolate, thread->charged_bytes);
    free(thread->jdk);
    free(thread->throws);
    munmap(thread->mapping, thread->mapping_bytes);
}

static struct thread *take_ended(struct isolate *isolate)
{
    pthread_mutex_lock(&isolate->lock);
    struct thread *ended = isolate->ended;
    isolate->ended = NULL;
    isolate->ended_count = 0;
    pthread_mutex_unlock(&isolate->lock);
    return ended;
}

static void free_threads(struct thread *ended)
{
    while (ended) {
        struct thread *thread = ended;
        ended = thread->next;
        if (thread->body)
            pthread_join(thread->pthread, NULL);
        free_thread(thread);
    }
}

void threads_free_ended(struct isolate *isolate)
{
    free_threads(take_ended(isolate));
}

enum { FIRST_CHARGE = OVERHEAD_BYTES + STACK_STEP_BYTES };

/* The caller has made the first charge, which a failure refunds. */
static struct thread *allocate_thread(struct isolate *isolate, size_t stack_bytes)
{
    stack_bytes = stack_bytes ? stack_bytes : isolate->options.stack_bytes;
    stack_bytes = stack_bytes ? LESSER(GREATER(stack_bytes, LEAST_STACK_BYTES), MOST_STACK_BYTES) : DEFAULT_STACK_BYTES;
    stack_bytes = align_up(stack_bytes, PAGE_BYTES);
    size_t below = GUARD_BYTES + RESERVE_BYTES + stack_bytes, bytes = below + GREATER(stack_bytes, MIB);
    char *mapping =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping, GUARD_BYTES, PROT_NONE) != 0) {
        if (mapping != MAP_FAILED)
            munmap(mapping, bytes);
        isolate_refund(isolate, FIRST_CHARGE);
        return NULL;
    }
    struct thread *thread = (struct thread *)(mapping + below);
    thread->jni = jdk_jni_functions;
    thread->isolate = isolate;
    thread->base = isolate->base;
    thread->mapping = mapping;
    thread->mapping_bytes = bytes;
    thread->stack_bytes = stack_bytes;
    thread->charged_bytes = FIRST_CHARGE;
    thread->stack_floor = (uintptr_t)thread - stack_bytes;
    thread->stack_limit = (uintptr_t)thread - STACK_STEP_BYTES;
    thread->next_handle = thread->handles;
    thread->handles_end = (ref *)(mapping + bytes - SIGNAL_STACK_BYTES);
    thread->hash_state = hash_bytes(&(int64_t){ monotonic_nanos() }, sizeof(int64_t)) | 1;
    thread->is_safe = thread->is_dormant = true;
    thread->poll_limit = UINTPTR_MAX;
    return thread;
}

/* Some of the JDK's methods, such as those that take a lock, must not be left half done. */
static bool may_use_reserve(const struct thread *self, uintptr_t sp)
{
    struct stack_walk walk = stack_walk(self);
    for (unsigned depth = 0;
         sp >= self->stack_floor - CRITICAL_BYTES && depth < CRITICAL_DEPTH && stack_walk_next(&walk); depth++)
        if (walk.method->info->member.annotated & ANNOTATED_RESERVED_STACK_ACCESS)
            return true;
    return false;
}

bool thread_grow_stack(struct thread *self, uintptr_t sp)
{
    if (sp >= self->stack_limit)
        return true;
    if (sp < self->stack_floor)
        return may_use_reserve(self, sp) || throw_stack_overflow(self);
    uintptr_t limit =
        GREATER(self->stack_limit - align_up(self->stack_limit - sp, STACK_STEP_BYTES), self->stack_floor);
    if (!isolate_charge_or_throw(self, self->stack_limit - limit, "thread stack"))
        return false;
    self->charged_bytes += self->stack_limit - limit;
    pthread_mutex_lock(&self->isolate->lock);
    if (self->poll_limit == self->stack_limit)
        self->poll_limit = limit;
    self->stack_limit = limit;
    pthread_mutex_unlock(&self->isolate->lock);
    return true;
}

/* The thread is managed until it is off the list, so the list never changes at a safepoint. */
static void leave_isolate(struct thread *self)
{
    struct isolate *isolate = self->isolate;
    /* Other threads may use what thread_of gave them until their next safepoint. */
    if (isolate->ended_count >= ENDED_BATCH && !isolate->dying) {
        safepoint_begin(self);
        struct thread *ended = take_ended(isolate);
        safepoint_end(self);
        free_threads(ended);
    }
    heap_thread_ends(self);
    if (self->carrier)
        FIELD(self, (handle)&self->carrier, known.Thread_eetop, uint64_t) = 0;
    isolate_charge_above(isolate, ISOLATE_THREADS, -1, false);
    pthread_mutex_lock(&isolate->lock);
    turn_give_up(self);
    *(self->previous ? &self->previous->next : &isolate->threads) = self->next;
    if (self->next)
        self->next->previous = self->previous;
    self->next = isolate->ended;
    isolate->ended = self;
    isolate->ended_count++;
    isolate->ended_cpu_nanos += thread_cpu_nanos(self);
    isolate->user_thread_count -= !self->is_daemon;
    bool is_last = --isolate->thread_count == 0;
    pthread_cond_signal(&isolate->all_safe);
    pthread_cond_broadcast(&isolate->changed);
    pthread_mutex_unlock(&isolate->lock);
    current = NULL;
    if (is_last && isolate->hooks && isolate->hooks->ended)
        isolate->hooks->ended(isolate);
}

static void enter_isolate(struct thread *self)
{
    current = self;
    self->task = gettid();
    thread_become_managed(self);
}

static void *run_thread(void *argument)
{
    struct thread *self = argument;
    enter_isolate(self);
    if (!self->isolate->dying)
        self->body(self, self->argument);
    thread_retire_object(self);
    leave_isolate(self);
    return NULL;
}

static bool create_pthread(struct thread *thread)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, thread->mapping + GUARD_BYTES, RESERVE_BYTES + thread->stack_bytes);
    int error = pthread_create(&thread->pthread, &attributes, run_thread, thread);
    pthread_attr_destroy(&attributes);
    return error == 0;
}

static bool launch_locked(struct thread *thread)
{
    struct isolate *isolate = thread->isolate;
    if (isolate->dying || (isolate->thread_limit && isolate->thread_count >= isolate->thread_limit) ||
        !isolate_charge_above(isolate, ISOLATE_THREADS, 1, true))
        return false;
    if (thread->body && !create_pthread(thread)) {
        isolate_charge_above(isolate, ISOLATE_THREADS, -1, false);
        return false;
    }
    thread->next = isolate->threads;
    if (thread->next)
        thread->next->previous = thread;
    isolate->threads = thread;
    isolate->thread_count++;
    isolate->user_thread_count += !thread->is_daemon;
    isolate->started_thread_count++;
    isolate->peak_thread_count = GREATER(isolate->peak_thread_count, isolate->thread_count);
    return true;
}

/* Frees the thread if it fails. */
static bool launch(struct thread *thread)
{
    struct isolate *isolate = thread->isolate;
    pthread_mutex_lock(&isolate->lock);
    while (isolate->stopped_by && !(current && current->isolate == isolate && !current->is_safe))
        pthread_cond_wait(&isolate->changed, &isolate->lock);
    bool launched = launch_locked(thread);
    pthread_mutex_unlock(&isolate->lock);
    if (!launched)
        free_thread(thread);
    return launched;
}

bool thread_spawn(struct isolate *isolate, size_t stack_bytes, void (*body)(struct thread *, void *), void *argument)
{
    struct thread *thread = isolate_charge(isolate, FIRST_CHARGE) ? allocate_thread(isolate, stack_bytes) : NULL;
    if (!thread)
        return false;
    thread->body = body;
    thread->argument = argument;
    return launch(thread);
}

/* The lowest address that Java code may use of the caller's own stack, or 0. */
static uintptr_t foreign_stack_floor(void)
{
    pthread_attr_t attributes;
    void *lowest;
    size_t bytes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return 0;
    pthread_attr_getstack(&attributes, &lowest, &bytes);
    pthread_attr_destroy(&attributes);
    return (uintptr_t)lowest + LESSER(bytes / 2, RESERVE_BYTES);
}

struct thread *thread_attach(struct isolate *isolate, const char *name, bool is_daemon)
{
    uintptr_t floor = foreign_stack_floor();
    struct thread *self =
        floor && isolate_charge(isolate, FIRST_CHARGE) ? allocate_thread(isolate, LEAST_STACK_BYTES) : NULL;
    if (!self)
        return NULL;
    self->pthread = pthread_self();
    self->is_daemon = is_daemon;
    self->stack_floor = self->stack_limit = floor;
    if (!launch(self))
        return NULL;
    enter_isolate(self);
    bool has_object = !thread_failed(self) && thread_create_object(self, name, is_daemon);
    thread_become_safe(self);
    if (has_object)
        return self;
    thread_detach(self);
    return NULL;
}

void thread_detach(struct thread *self)
{
    thread_become_managed(self);
    thread_retire_object(self);
    leave_isolate(self);
}

/* java.lang.Thread objects */

static handle holder_of(struct thread *self, handle object)
{
    return object ? field_get(self, object, known.Thread_holder) : NULL;
}

static void time_state(struct thread *thread, int64_t *total)
{
    int64_t now = monotonic_nanos(), *before = __atomic_exchange_n(&thread->timed_total, total, __ATOMIC_RELAXED);
    if (before)
        *before += now - thread->timed_since;
    thread->timed_since = now;
}

void thread_set_status_of(struct thread *self, struct thread *thread, enum thread_status status)
{
    bool blocks = status == STATUS_BLOCKED, waits = !blocks && status != STATUS_RUNNABLE && status != STATUS_TERMINATED;
    thread->blocked_count += blocks;
    thread->waited_count += waits;
    if (unlikely(thread->timed_total || thread->isolate->times_contention))
        time_state(thread, blocks ? &thread->blocked_nanos : waits ? &thread->waited_nanos : NULL);
    HANDLE_SCOPE(self);
    handle holder = holder_of(self, handle_new(self, thread->carrier));
    if (holder)
        FIELD(self, holder, known.ThreadHolder_threadStatus, int32_t) = status;
}

void thread_set_status(struct thread *self, enum thread_status status)
{
    thread_set_status_of(self, self, status);
}

void thread_bind_object(struct thread *self, struct thread *thread, handle object)
{
    thread->object = thread->carrier = deref(object);
    FIELD(self, object, known.Thread_eetop, uint64_t) = (uintptr_t)thread;
    thread_set_status_of(self, thread, STATUS_RUNNABLE);
}

struct thread *thread_of(struct thread *self, handle object)
{
    return object
               ? (struct thread *)__atomic_load_n(&FIELD(self, object, known.Thread_eetop, uint64_t), __ATOMIC_ACQUIRE)
               : NULL;
}

static void run_object(struct thread *self, UNUSED void *argument)
{
    call_virtual(self, known.Thread_run, handle_new(self, self->object));
}

static bool defer(struct thread *self, handle object)
{
    static const char *const classes[SERVICE_COUNT] = {
        [SERVICE_REFERENCES] = "java/lang/ref/Reference$ReferenceHandler",
        [SERVICE_FINALIZER] = "java/lang/ref/Finalizer$FinalizerThread",
        [SERVICE_CLEANER] = "jdk/internal/misc/InnocuousThread",
    };
    ref **services = self->isolate->services;
    for (unsigned i = 0; i < SERVICE_COUNT; i++) {
        if (!services[i] && strcmp(shape_of(self, object)->name, classes[i]) == 0) {
            services[i] = roots_new_global(self, deref(object), ROOT_STRONG);
            return services[i] || throw_out_of_memory(self, "deferred thread");
        }
    }
    return throw_new(self, "java/lang/InternalError", "a boot template can start no thread of its own");
}

bool thread_start_service(struct thread *self, enum service service)
{
    struct isolate *isolate = self->isolate;
    ref *object = isolate->origin ? isolate->origin->services[service] : NULL;
    if (!object || atomic_exchange(&isolate->has_started[service], true))
        return true;
    HANDLE_SCOPE(self);
    bool has_started = thread_start(self, handle_new(self, *object));
    isolate->has_started[service] = has_started;
    return has_started;
}

/* A service may be what frees memory, so it starts even at the limit. */
static bool charge_for_thread(struct thread *self, handle object)
{
    const struct isolate *origin = self->isolate->origin;
    for (unsigned i = 0; origin && i < SERVICE_COUNT; i++) {
        if (origin->services[i] && *origin->services[i] == deref(object)) {
            isolate_charge_anyway(self->isolate, FIRST_CHARGE);
            return true;
        }
    }
    return isolate_charge_or_collect(self, FIRST_CHARGE);
}

bool thread_start(struct thread *self, handle object)
{
    struct isolate *isolate = self->isolate;
    if (isolate->is_template)
        return defer(self, object);
    HANDLE_SCOPE(self);
    handle holder = holder_of(self, object);
    if (thread_of(self, object))
        return throw_new(self, "java/lang/IllegalThreadStateException", NULL);
    size_t stack_bytes = GREATER(FIELD(self, holder, known.ThreadHolder_stackSize, int64_t), 0);
    struct thread *thread = charge_for_thread(self, object) ? allocate_thread(isolate, stack_bytes) : NULL;
    if (thread) {
        thread->body = run_object;
        thread->is_daemon = FIELD(self, holder, known.ThreadHolder_daemon, bool);
        /* The new thread waits for the lock, and no other learns of it until it is bound. */
        pthread_mutex_lock(&isolate->lock);
        bool launched = launch_locked(thread);
        if (launched)
            thread_bind_object(self, thread, object);
        pthread_mutex_unlock(&isolate->lock);
        if (launched)
            return true;
        free_thread(thread);
    }
    return throw_out_of_memory(
        self, "unable to create native thread: possibly out of memory or process/resource limits reached");
}

bool thread_create_object(struct thread *self, const char *name, bool is_daemon)
{
    HANDLE_SCOPE(self);
    handle object = class_initialise(self, known.Thread) ? object_new(self, known.Thread) : NULL;
    jvalue arguments[] = { { .l = slot_get(self, SLOT_MAIN_GROUP) }, { .l = object ? string_new(self, name) : NULL } };
    if (thread_failed(self))
        return false;
    /* The constructor tells by this that it is attaching the current thread. */
    thread_bind_object(self, self, object);
    call_method_array(self,
                      shape_declared_method(known.Thread, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V"),
                      object, arguments);
    if (thread_failed(self)) {
        FIELD(self, object, known.Thread_eetop, uint64_t) = 0;
        self->object = self->carrier = 0;
        return false;
    }
    FIELD(self, holder_of(self, object), known.ThreadHolder_daemon, bool) = is_daemon;
    thread_set_status(self, STATUS_RUNNABLE);
    pthread_mutex_lock(&self->isolate->lock);
    self->isolate->user_thread_count += self->is_daemon - is_daemon;
    self->is_daemon = is_daemon;
    pthread_cond_broadcast(&self->isolate->changed);
    pthread_mutex_unlock(&self->isolate->lock);
    return true;
}

void thread_retire_object(struct thread *self)
{
    HANDLE_SCOPE(self);
    handle object = handle_new(self, self->carrier), exception = object ? exception_take(self) : NULL;
    /* A sealed template's main thread lives on in its copies. */
    if (!object || self->isolate->dying || self->isolate->is_template)
        return;
    if (exception) {
        call_virtual(self, known.Thread_dispatchUncaughtException, object, exception);
        exception_take(self);
    }
    call_virtual(self, known.Thread_exit, object);
    exception_take(self);
    while (!monitor_enter(self, object))
        if (!exception_take(self))
            return;
    thread_set_status(self, STATUS_TERMINATED);
    FIELD(self, object, known.Thread_eetop, uint64_t) = 0;
    monitor_notify(self, object, true);
    monitor_exit(self, object);
    self->object = self->carrier = self->scoped_value_cache = 0;
}
