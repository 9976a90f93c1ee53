/* The JDK's native side: its libraries, JNI, the JVM_* entries, and the natives that the VM supplies itself. */
#pragma once

#include "vm/runtime/handle.h"

struct class_definition;

/* Loads the JDK's libraries, once for the process. Returns NULL, or a malloc'd message. */
char *jdk_start(const char *home);
extern const struct JNINativeInterface_ *const jdk_jni_functions;

/* Sets isolate->jdk; and frees it, with all the native memory that the isolate's code left behind. */
MUST_CHECK bool jdk_open(struct isolate *isolate);
void jdk_close(struct isolate *isolate);

/* Whether the VM supplies a method of a trusted class in place of its bytecode. jdk_binds_class is the quick first
 * test. */
bool jdk_binds_class(const char *class_name);
bool jdk_binds_method(const char *class_name, const char *name, const char *descriptor);

/* Runs a METHOD_NATIVE method, binding it first if need be. Called through stubs.call_runtime from the method's own
 * frame, which holds its lock if it is synchronized. Argument slot i is locals[-i]; the collector updates those that
 * are references, so their addresses are handles. Returns the result as a register holds it. */
uint64_t jdk_call_native(struct thread *self, struct method *method, uint64_t *locals);

/* Native memory that is charged to the isolate, and freed with it at the latest. Aligned to 16, and zeroed, since
 * it may have been a neighbour's. jdk_allocate is a safepoint, and fails with an OutOfMemoryError that names `what`;
 * jdk_try_allocate throws nothing.
 */
void *jdk_allocate(struct thread *self, size_t bytes, const char *what);
void *jdk_try_allocate(struct isolate *isolate, size_t bytes);
size_t jdk_allocated_bytes(const void *memory);
/* Leaves the template's blocks alone. */
void jdk_free(struct isolate *isolate, void *memory);

/* Runs the isolate's Java handler for a signal, on a new thread of its own: for SIGTERM that is the shutdown sequence.
 * The new thread inherits the caller's descriptors. False if there is no handler, or no thread could start. */
bool jdk_deliver_signal(struct isolate *isolate, int number);

/* The collector tells of each collection, while the isolate is still stopped. `cause` lasts. */
struct heap_usage;
void jdk_note_collection(struct isolate *isolate, const struct heap_usage *before, const char *cause,
                         int64_t start_nanos);

/* What Runtime.availableProcessors answers. */
int32_t jdk_processor_count(const struct isolate *isolate);

/* Unloads a library that was shown to the `opened_library` hook. None of its code may run any more. */
void jdk_close_library(void *library);

/* Starts the agents of -javaagent. These may run Java code, and fail with an exception pending. */
MUST_CHECK bool jdk_start_agents(struct thread *self);
/* Whether agents are to be shown the classes that this thread defines. Only this one is no safepoint. */
bool jdk_wants_classes(const struct thread *self);
/* The byte[] to define in place of the given bytes, and the one that retransformation is to start from; or NULL. */
handle jdk_transform_class(struct thread *self, const struct class_definition *definition, handle module, handle *base);
MUST_CHECK bool jdk_transform_boot_class(struct thread *self, struct shape *shape);
