/* Starting the class library in an isolate. */
#include "vm/heap/roots.h"
#include "vm/jdk/jdk.h"
#include "vm/link/describe.h"
#include "vm/link/loader.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/stack.h"
#include "vm/runtime/strings.h"
#include "vm/runtime/vm.h"

#include <stdio.h>

static bool keep_in_slot(struct thread *self, enum fixed_slot number, handle object)
{
    return object &&
           (roots_publish_slot(self, number, deref(object), ROOT_STRONG) || throw_out_of_memory(self, "roots"));
}

/* `names` ends with NULL. */
static bool initialise_all(struct thread *self, const char *const *names)
{
    for (; *names; names++) {
        struct shape *shape = loader_load(self, NULL, *names);
        if (!shape || !class_initialise(self, shape))
            return false;
    }
    return true;
}

#define INITIALISE(self, ...) initialise_all(self, (const char *const[]){ __VA_ARGS__, NULL })

static bool make_spare_errors(struct thread *self)
{
    if (!keep_in_slot(self, SLOT_DEATH, object_new(self, known.Error)))
        return false;
    handle error = object_new(self, known.OutOfMemoryError);
    handle message = error ? string_new(self, "Java heap space") : NULL;
    if (!message)
        return false;
    field_set(self, error, known.Throwable_detailMessage, message);
    return keep_in_slot(self, SLOT_OUT_OF_MEMORY, error);
}

static bool make_main_thread(struct thread *self)
{
    handle system = call_constructor(self, "java/lang/ThreadGroup", "()V");
    handle group = system
                       ? call_constructor(self, "java/lang/ThreadGroup", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V",
                                          system, string_new(self, "main"))
                       : NULL;
    return keep_in_slot(self, SLOT_MAIN_GROUP, group) && thread_create_object(self, "main", false);
}

static bool set_unsafe_constants(struct thread *self)
{
    struct shape *shape = loader_load(self, NULL, "jdk/internal/misc/UnsafeConstants");
    if (!shape || !class_initialise(self, shape))
        return false;
    handle mirror = class_mirror(self, shape);
    FIELD(self, mirror, shape_declared_field(shape, "ADDRESS_SIZE0", "I")->offset, int32_t) = sizeof(void *);
    FIELD(self, mirror, shape_declared_field(shape, "PAGE_SIZE", "I")->offset, int32_t) = PAGE_BYTES;
    FIELD(self, mirror, shape_declared_field(shape, "UNALIGNED_ACCESS", "Z")->offset, bool) = true;
    return true;
}

/* The library's start-up counts on this order. */
bool boot_library(struct thread *self)
{
    HANDLE_SCOPE(self);
    if (!classes_adopt_known(self) || !make_spare_errors(self) || !set_unsafe_constants(self) ||
        !INITIALISE(self, "java/lang/String", "java/lang/System", "java/lang/Class") || !make_main_thread(self) ||
        !INITIALISE(self, "java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Finalizer"))
        return false;
    call_static_named(self, "java/lang/System", "initPhase1", "()V");
    /* These must be ready before there is no room left to initialise them. */
    if (thread_failed(self) || !INITIALISE(self, "java/lang/OutOfMemoryError", "java/lang/StackOverflowError",
                                           "java/lang/NullPointerException", "java/lang/invoke/MethodHandle",
                                           "java/lang/invoke/MemberName", "java/lang/invoke/MethodHandleNatives"))
        return false;
    /* It prints its own failures. */
    if (call_static_named(self, "java/lang/System", "initPhase2", "(ZZ)I", false, false).i != 0) {
        isolate_end(self->isolate, 1);
        return throw_object(self, NULL);
    }
    const char *loaders = "jdk/internal/loader/ClassLoaders";
    return keep_in_slot(self, SLOT_PLATFORM_LOADER, call_static_named(self, loaders, "platformClassLoader", NULL).l) &&
           keep_in_slot(self, SLOT_APP_LOADER, call_static_named(self, loaders, "appClassLoader", NULL).l);
}

bool boot_finish(struct thread *self)
{
    const text_list *paths = &self->isolate->options.boot_class_path;
    for (size_t i = 0; i < paths->count; i++)
        if (!loader_append_boot_path(self, string_new(self, paths->items[i])))
            return false;
    call_static_named(self, "java/lang/System", "initPhase3", "()V");
    return jdk_start_agents(self);
}

static void print_exception(struct thread *self, handle exception)
{
    handle message = field_get(self, exception, known.Throwable_detailMessage);
    AUTO_FREE char *text = message ? string_text(self, message) : NULL;
    fprintf(stderr, "%s%s%s\n", describe_class(shape_of(self, exception)).text, text ? ": " : "", text ? text : "");
    handle backtrace = field_get(self, exception, known.Throwable_backtrace);
    for (int32_t i = 0; backtrace && i < FIELD(self, exception, known.Throwable_depth, int32_t); i++) {
        struct activation at = backtrace_at(self, backtrace, i);
        const char *file = at.method->holder->file->source_file;
        fprintf(stderr, "\tat %s.%s(%s:%d)\n", describe_class(at.method->holder).text, method_name(at.method),
                file ? file : "Unknown Source", code_line_number(&at.method->info->code, at.bci));
    }
}

void boot_report_failure(struct thread *self)
{
    HANDLE_SCOPE(self);
    handle exception = exception_take(self);
    for (unsigned depth = 0; exception && depth < 8; depth++) {
        fputs(depth ? "Caused by: " : "Error occurred during initialization of VM\n", stderr);
        print_exception(self, exception);
        handle cause = field_get(self, exception, known.Throwable_cause);
        exception = deref(cause) == deref(exception) ? NULL : cause;
    }
}
