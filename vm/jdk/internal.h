/* What the files of jdk/ share. */
#pragma once

#include "vm/base/low_memory.h"
#include "vm/classfile/descriptor.h"
#include "vm/heap/heap.h"
#include "vm/jdk/binding.h"
#include "vm/jdk/jdk.h"
#include "vm/link/describe.h"
#include "vm/link/loader.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/stack.h"
#include "vm/runtime/strings.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

#define ILLEGAL_ARGUMENT "java/lang/IllegalArgumentException"
#define INDEX_OUT_OF_BOUNDS "java/lang/ArrayIndexOutOfBoundsException"
#define INTERNAL_ERROR "java/lang/InternalError"
#define UNSUPPORTED "java/lang/UnsupportedOperationException"

/* The handles that must stay free for the VM's own use, where the count that is wanted depends on an app. */
enum { SPARE_HANDLES = 1024 };

/* The head of a block from jdk_allocate. */
struct native_block {
    struct native_block *next, *previous;
    struct jdk_state *owner;
    size_t bytes;
};

struct load_sample {
    int64_t cpu_nanos, elapsed_nanos;
};

struct jdk_state {
    _Atomic jlong start_millis; /* 0 until it is first asked for */
    _Atomic bool hides_thread_times, hides_thread_allocation;
    struct agent *_Atomic agents;                 /* in the order of their start; only ever added to */
    struct inflated_class *_Atomic last_inflated; /* see inflated_classes.h */
    uint8_t signal_actions[NSIG];
    pthread_mutex_t lock;       /* guards the rest; never held across a safepoint */
    struct native_block blocks; /* a ring */
    struct table functions;     /* what the native methods of classes other than the boot loader's are bound to */
    struct table upcalls;       /* by the address of their code */
    struct memory_watch *memory_watch;
    struct java_vm *java_vm;
    struct load_sample process_load, machine_load;
};

struct jdk_thread {
    uint32_t critical_depth; /* JNI critical sections, during which it stays managed */
};

// clang-format off
#define BINDING_LISTS(X) \
    X(agent) X(array) X(class) X(constant_pool) X(downcall) X(library) X(loader) X(management) X(memory_events) \
    X(memory_management) \
    X(method_handle) X(once) X(reflection) X(signal) X(stack_trace) X(system) X(thread) X(thread_management) \
    X(unsafe) X(upcall) X(zip) X(math)
// clang-format on
#define DECLARE_BINDINGS(topic) extern const struct binding topic##_bindings[];
BINDING_LISTS(DECLARE_BINDINGS)

static inline bool isolate_owns_process(const struct isolate *isolate)
{
    return !isolate->is_hosted && !isolate->is_template;
}

/* binding.c */
struct native_target {
    void *function;
    enum binding_mode mode;
};

MUST_CHECK bool bindings_start(void);
/* The function is NULL if no row fits. */
struct native_target binding_find(const struct method *method);
/* Looks for the method's JNI names. NULL with an exception pending. */
void *binding_find_jni(struct thread *self, struct method *method);

/* native_call.c: RegisterNatives. A NULL function unbinds. */
MUST_CHECK bool native_register(struct thread *self, struct method *method, void *function);

/* downcalls.c: as jdk_call_native. */
uint64_t downcall_run(struct thread *self, const struct method *method, const uint64_t *locals);

/* upcalls.c */
void upcalls_forget(struct isolate *isolate);

/* libraries.c: a symbol of the JDK's libraries, or NULL. */
void *libraries_find(const char *symbol);

/* signals.c */
void signals_forget(struct isolate *isolate);

/* support.c. What allocates fails with an exception pending; and with one already pending does nothing. */
handle boot_object_new(struct thread *self, const char *class_name);
handle boot_array_new(struct thread *self, const char *component_name, int32_t length);
/* These three pass NULL through. */
handle optional_string(struct thread *self, const char *text);
handle optional_bytes(struct thread *self, struct bytes bytes);
handle optional_mirror(struct thread *self, const struct shape *shape);
handle string_array(struct thread *self, const char *const *texts, size_t count);
/* A copy of the first `count` elements. */
handle array_trimmed(struct thread *self, handle array, int32_t count);
/* A malloc'd copy of a dotted name, with slashes. Null gives NullPointerException. */
char *internal_name(struct thread *self, handle name);
/* Throws ArrayIndexOutOfBoundsException unless the range lies within the array. */
MUST_CHECK bool array_check_range(struct thread *self, handle array, int32_t start, int32_t count);
/* An object of an initialised class, with no constructor run, or InstantiationException. */
handle instance_allocate(struct thread *self, struct shape *shape);
/* A widening primitive conversion (JLS 5.1.2), or the identity. False if there is none. */
MUST_CHECK bool value_widen(jvalue *value, char from, char to);

static inline bool method_is_constructor(const struct method *method)
{
    return strcmp(method_name(method), "<init>") == 0;
}

/* classes.c */
handle class_name_string(struct thread *self, const struct shape *shape);
bool class_is_record(const struct shape *shape);

/* reflection.c. A constructor is reflected as a Constructor. */
handle reflect_field(struct thread *self, struct field *field);
handle reflect_method(struct thread *self, struct method *method);
struct field *reflected_field(struct thread *self, handle field);
struct method *reflected_method(struct thread *self, handle executable);
/* Not even reflection may write it. */
bool field_is_trusted_final(const struct field *field);

/* method_handles.c: a method's bits in MemberName.flags, but for the reference kind. */
int32_t member_method_flags(const struct method *method);
/* A resolved MemberName for a static method of that MethodType. */
handle member_new(struct thread *self, struct method *method, handle type);

/* stack_traces.c */
typedef VECTOR(struct activation) activation_list;
/* At a safepoint: lists a thread's visible frames, and makes handles that keep their classes loaded. */
MUST_CHECK bool stack_capture(struct thread *self, struct stack_walk walk, size_t limit, activation_list *frames);
/* The StackTraceElement[] of captured frames. */
handle stack_trace_new(struct thread *self, const activation_list *frames);

/* management_threads.c. These are for a safepoint. */
struct obstacle {
    ref object;
    struct thread *owner;
    bool is_monitor_entry, is_parked;
};
/* What a thread waits for. */
struct obstacle thread_obstacle(struct thread *self, struct thread *thread);
bool thread_is_deadlocked(struct thread *self, struct thread *start, bool monitors_only);
/* Of an interpreted frame. */
bool frame_has_locked(const struct frame *frame, ref object);

/* threads.c: the Thread[] of the isolate's live platform threads, oldest first. */
handle threads_list(struct thread *self);

/* system.c */
handle system_vm_arguments(struct thread *self);
struct heap_usage system_heap_usage(struct thread *self);
