/* Thread dumps, in the words of jstack, which is what analysers read. One safepoint covers the whole dump. */
#include "vm/classfile/bytecode.h"
#include "vm/inspect/inspect.h"
#include "vm/inspect/text.h"
#include "vm/jdk/internal.h"
#include "vm/runtime/continuation.h"
#include "vm/runtime/monitor.h"

#include <inttypes.h>
#include <time.h>

enum { MOST_FRAMES = 1024, MOST_LOCKS_IN_FRAME = 16 };

struct dump {
    struct thread *self;
    FILE *output;
};

static uintptr_t address_of(const struct dump *dump, ref object)
{
    return (uintptr_t)object_address(dump->self->base, object);
}

static void put_name(const struct dump *dump, struct thread *thread)
{
    HANDLE_SCOPE(dump->self);
    fputc('"', dump->output);
    if (thread->carrier)
        report_string(dump->output, dump->self, field_get(dump->self, (handle)&thread->carrier, known.Thread_name));
    fputc('"', dump->output);
}

static void put_class_of(const struct dump *dump, ref object)
{
    const struct shape *shape = object_shape(dump->self->base, object);
    fputs("a ", dump->output);
    report_text(dump->output, describe_class(shape).text);
    if (shape->kind == SHAPE_MIRROR) {
        fputs(" for ", dump->output);
        report_text(dump->output, describe_class(mirror_shape(dump->self, (handle)&object)).text);
    }
}

static void put_lock(const struct dump *dump, const char *relation, ref object)
{
    fprintf(dump->output, "\t- %s <0x%016" PRIxPTR "> (", relation, address_of(dump, object));
    put_class_of(dump, object);
    fputs(")\n", dump->output);
}

static void put_frame(const struct dump *dump, const struct stack_walk *walk)
{
    FILE *output = dump->output;
    const struct method *method = walk->method;
    fputs("\tat ", output);
    report_method(output, method);
    fputc('(', output);
    if (report_module(output, dump->self, shape_class(method->holder)))
        fputc('/', output);
    const char *source = method->holder->file->source_file;
    bool is_native = method->kind == METHOD_NATIVE;
    report_text(output, is_native ? "Native Method" : source ? source : "Unknown Source");
    int line = is_native || !source ? -1 : code_line_number(&method->info->code, walk->bci);
    if (line >= 0)
        fprintf(output, ":%d", line);
    fputs(")\n", output);
}

/* The objects in one physical frame that the thread has locked, or has let go of to wait on. */
struct frame_locks {
    struct ref_visitor visitor;
    struct thread *thread;
    ref waited_on, objects[MOST_LOCKS_IN_FRAME];
    unsigned count;
};

static void note_lock(struct ref_visitor *visitor, ref *place)
{
    struct frame_locks *locks = (struct frame_locks *)visitor;
    struct thread *thread = locks->thread;
    ref object = *place;
    if (!object || locks->count == MOST_LOCKS_IN_FRAME ||
        !(FIELD(thread, (handle)place, OBJECT_MARK, uint32_t) & LOCK_MASK))
        return;
    for (unsigned i = 0; i < locks->count; i++)
        if (locks->objects[i] == object)
            return;
    if (object == locks->waited_on || monitor_owner(thread->isolate, object) == thread)
        locks->objects[locks->count++] = object;
}

/* Compilers guard a synchronized block with a handler that stores the exception, loads the object and unlocks it. */
static unsigned count_blocks_around(const struct code_attribute *code, uint32_t bci)
{
    enum { LONGEST_PROLOGUE = 2 + 2 + 1 };
    unsigned count = 0;
    for (const struct exception_handler *at = code->handlers; at < code->handlers + code->handler_count; at++)
        count +=
            !at->catch_type && bci >= at->start && bci < at->end &&
            memchr(code->bytecode + at->handler, OP_monitorexit, LESSER(code->length - at->handler, LONGEST_PROLOGUE));
    return count;
}

/* An interpreted frame says what it has locked. A compiled one only has the objects, which are dealt out to those of
 * its activations that stand in a synchronized method or block. */
static void put_locks(const struct dump *dump, const struct stack_walk *walk, struct frame_locks *locks)
{
    const struct method *method = walk->method;
    bool is_interpreted = frame_is_interpreted(&walk->frame), wants_own = method->access & ACC_SYNCHRONIZED;
    unsigned blocks = count_blocks_around(&method->info->code, walk->bci);
    for (unsigned i = locks->count; i-- > 0;) {
        ref object = locks->objects[i];
        if (!object)
            continue;
        bool is_own = wants_own && (method->access & ACC_STATIC
                                        ? object == class_mirror_ref(dump->self->base, shape_class(method->holder))
                                        : is_instance(dump->self, (handle)&object, shape_class(method->holder)));
        if (is_interpreted ? !frame_has_locked(&walk->frame, object) : !is_own && blocks == 0)
            continue;
        put_lock(dump, "locked", object);
        wants_own &= !is_own;
        blocks -= !is_own && blocks > 0;
        locks->objects[i] = 0;
    }
}

static void put_obstacle(const struct dump *dump, const struct obstacle *obstacle)
{
    if (obstacle->object)
        put_lock(dump,
                 obstacle->is_parked          ? "parking to wait for "
                 : obstacle->is_monitor_entry ? "waiting to lock"
                                              : "waiting on",
                 obstacle->object);
}

/* `obstacle` goes under the first frame. */
static void put_frames(const struct dump *dump, struct thread *thread, struct stack_walk walk, struct obstacle obstacle)
{
    struct frame_locks locks = { { note_lock }, thread, .waited_on = thread->waiting_on ? obstacle.object : 0 };
    const uint64_t *visited = NULL;
    for (unsigned depth = 0; stack_walk_next(&walk);) {
        if (walk.frame.fp != visited) {
            visited = walk.frame.fp;
            locks.count = 0;
            frame_visit(thread->base, &walk.frame, &locks.visitor);
        }
        if (method_is_hidden(walk.method))
            continue;
        if (depth == MOST_FRAMES) {
            fputs("\t...\n", dump->output);
            return;
        }
        put_frame(dump, &walk);
        if (depth++ == 0)
            put_obstacle(dump, &obstacle);
        put_locks(dump, &walk, &locks);
    }
}

static void put_stack(const struct dump *dump, struct thread *thread)
{
    struct obstacle obstacle = thread_obstacle(dump->self, thread);
    if (continuation_of_virtual_thread(thread)) {
        put_frames(dump, thread, stack_walk_carrier(thread), (struct obstacle){ 0 });
        fprintf(dump->output, "   Mounted virtual thread #%" PRId64 "\n",
                FIELD(dump->self, (handle)&thread->object, known.Thread_tid, int64_t));
    }
    put_frames(dump, thread, stack_walk(thread), obstacle);
}

static const struct state {
    enum thread_status status;
    const char *activity, *name;
} states[] = {
    { STATUS_RUNNABLE, "runnable", "RUNNABLE" },
    { STATUS_SLEEPING, "waiting on condition", "TIMED_WAITING (sleeping)" },
    { STATUS_WAITING, "in Object.wait()", "WAITING (on object monitor)" },
    { STATUS_TIMED_WAITING, "in Object.wait()", "TIMED_WAITING (on object monitor)" },
    { STATUS_PARKED, "waiting on condition", "WAITING (parking)" },
    { STATUS_TIMED_PARKED, "waiting on condition", "TIMED_WAITING (parking)" },
    { STATUS_BLOCKED, "waiting for monitor entry", "BLOCKED (on object monitor)" },
    { STATUS_TERMINATED, "runnable", "TERMINATED" },
};

static void put_thread(const struct dump *dump, struct thread *thread)
{
    struct thread *self = dump->self;
    HANDLE_SCOPE(self);
    handle object = handle_new(self, thread->carrier),
           holder = object ? field_get(self, object, known.Thread_holder) : NULL;
    if (!holder)
        return;
    const struct state *state = states + COUNT_OF(states) - 1;
    while (state > states && (jint)state->status != FIELD(self, holder, known.ThreadHolder_threadStatus, jint))
        state--;
    int64_t cpu = thread_cpu_nanos(thread) / 10000;
    put_name(dump, thread);
    fprintf(dump->output,
            " #%" PRId64 " [%d]%s prio=%d os_prio=0 cpu=%" PRId64 ".%02" PRId64 "ms tid=0x%016" PRIxPTR
            " nid=%d %s  [0x%016" PRIxPTR "]\n   java.lang.Thread.State: %s\n",
            FIELD(self, object, known.Thread_tid, int64_t), thread->task, thread->is_daemon ? " daemon" : "",
            FIELD(self, holder, known.ThreadHolder_priority, jint), cpu / 100, cpu % 100, (uintptr_t)thread,
            thread->task, state->activity, (uintptr_t)thread->anchor & ~(PAGE_BYTES - 1), state->name);
    put_stack(dump, thread);
    fputc('\n', dump->output);
}

static struct thread *next_in_cycle(const struct dump *dump, struct thread *thread, const struct thread *first)
{
    struct thread *owner = thread_obstacle(dump->self, thread).owner;
    return owner == first ? NULL : owner;
}

/* Each cycle is reported once, from its member at the lowest address. */
static bool leads_deadlock(const struct dump *dump, struct thread *first)
{
    bool leads = thread_is_deadlocked(dump->self, first, false);
    for (struct thread *thread = first; leads && thread; thread = next_in_cycle(dump, thread, first))
        leads = thread >= first;
    return leads;
}

static void put_deadlock(const struct dump *dump, struct thread *first)
{
    FILE *output = dump->output;
    fputs("\nFound one Java-level deadlock:\n=============================\n", output);
    for (struct thread *thread = first; thread; thread = next_in_cycle(dump, thread, first)) {
        struct obstacle obstacle = thread_obstacle(dump->self, thread);
        put_name(dump, thread);
        if (obstacle.is_parked)
            fprintf(output, ":\n  waiting for ownable synchronizer 0x%016" PRIxPTR ", (",
                    address_of(dump, obstacle.object));
        else
            fprintf(output, ":\n  waiting to lock monitor 0x%016" PRIxPTR " (object 0x%016" PRIxPTR ", ",
                    (uintptr_t)thread->entering, address_of(dump, obstacle.object));
        put_class_of(dump, obstacle.object);
        fputs("),\n  which is held by ", output);
        put_name(dump, obstacle.owner);
        fputs("\n\n", output);
    }
    fputs("Java stack information for the threads listed above:\n===================================================\n",
          output);
    for (struct thread *thread = first; thread; thread = next_in_cycle(dump, thread, first)) {
        put_name(dump, thread);
        fputs(":\n", output);
        put_stack(dump, thread);
    }
}

void inspect_threads(struct thread *self, FILE *output)
{
    const struct dump dump = { self, output };
    char now[32];
    strftime(now, sizeof now, "%F %T", gmtime_r(&(time_t){ time(NULL) }, &(struct tm){ 0 }));
    fprintf(output, "%s\nFull thread dump Sunda 64-Bit Server VM (mixed mode, sharing):\n\n", now);
    safepoint_begin(self);
    struct thread *oldest = self->isolate->threads;
    while (oldest && oldest->next)
        oldest = oldest->next;
    unsigned deadlocks = 0;
    for (struct thread *thread = oldest; thread && !self->isolate->dying; thread = thread->previous)
        put_thread(&dump, thread);
    for (struct thread *thread = oldest; thread && !self->isolate->dying; thread = thread->previous) {
        if (leads_deadlock(&dump, thread)) {
            put_deadlock(&dump, thread);
            deadlocks++;
        }
    }
    safepoint_end(self);
    if (deadlocks)
        fprintf(output, "\nFound %u deadlock%s.\n\n", deadlocks, deadlocks == 1 ? "" : "s");
}
