/* Binding C functions to the JDK's methods by name. A binding wins over whatever the JDK's libraries supply.
 *
 *     static const struct binding rows[] = {
 *         BIND_CLASS("java/lang/Object"), BIND("hashCode", identity_hash), ..., BIND_END };
 */
#pragma once

#include "vm/runtime/handle.h"

/* A function may leave out the parameters after the last one that it needs. */
enum binding_mode {
    /* f(thread, receiver unless static, arguments...). It runs managed, and references are handles. */
    BINDING_MANAGED,
    BINDING_NO_RECEIVER,    /* the same, without the receiver */
    BINDING_RAW_MEMORY = 2, /* added to either: it runs under fault_guard */
    /* f(env, receiver or class, arguments...). It runs safe, as any JNI function does, so it may block. */
    BINDING_JNI = 4,
};

struct binding {
    const char *name;
    /* With one, the row may also replace a method that has bytecode. With none, it binds each native of that name. */
    const char *descriptor;
    void *function; /* NULL in a class's row */
    /* Optional. Before `function` first runs, this gets what would have been called without the row: the VM's own
     * binding, in its mode, or else the JNI function in the JDK's libraries, or NULL. */
    void **original;
    enum binding_mode mode; /* in a class's row, for the rows that follow */
};

/* As a name: each native method of the class. */
#define BINDING_ANY_NATIVE "*"

// clang-format off
#define BIND_CLASS(class_name) { .name = (class_name) }
#define BIND_CLASS_AS(class_name, binding_mode) { .name = (class_name), .mode = (binding_mode) }
#define BIND(method, target) { .name = (method), .function = (target) }
#define BIND_OVER(method, type, target) { .name = (method), .descriptor = (type), .function = (target) }
#define BIND_AROUND(method, target, place) { .name = (method), .function = (target), .original = (void **)(place) }
#define BIND_END { .name = NULL }
// clang-format on

/* Adds rows, which win over the VM's own and must last. Call it before any class is loaded. */
MUST_CHECK bool jdk_add_bindings(const struct binding *rows);

/* For a method that has nothing to do, and whose result, if any, is zero, false or null. */
uint64_t native_nothing(void);
bool native_true(void);
/* Throws an UnsupportedOperationException that names the method. Managed. */
void native_unsupported(struct thread *self);

/* The offset of an instance field of one of the JDK's classes, for what is not in known.h. */
uint32_t named_offset(struct thread *self, handle object, const char *name);
#define NAMED_FIELD(self, object, name, type) FIELD(self, object, named_offset(self, object, name), type)
handle named_get(struct thread *self, handle object, const char *name);
void named_set(struct thread *self, handle object, const char *name, handle value);
