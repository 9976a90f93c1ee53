/* Entering the VM from foreign code, and the references that foreign code holds. */
#pragma once

#include "vm/jdk/internal.h"

struct jni_entry {
    struct thread *thread;
    ref *mark;
    bool was_safe;
};

static inline struct jni_entry jni_enter(struct thread *self)
{
    bool was_safe = atomic_load_explicit(&self->is_safe, memory_order_relaxed);
    if (was_safe)
        thread_become_managed(self);
    return (struct jni_entry){ self, self->next_handle, was_safe };
}

static inline void jni_leave(struct jni_entry *entry)
{
    entry->thread->next_handle = entry->mark;
    if (entry->was_safe)
        thread_become_safe(entry->thread);
}

/* Declares `self`, which is managed until the end of the block. The block's handles end there, but for jni_result's. */
#define JNI_ENTRY(env)                                    \
    struct thread *self = (struct thread *)(void *)(env); \
    struct jni_entry entry __attribute__((cleanup(jni_leave))) = jni_enter(self)

/* Makes the local reference that the entry returns. */
jobject jni_result(struct jni_entry *entry, handle object);
/* A handle for any kind of JNI reference. It is a safepoint, and NULL if that failed. */
handle jni_local(struct thread *self, jobject reference);
/* The reference to a SHAPE_BOOT class that is good in every isolate. */
jclass jni_boot_class(const struct shape *shape);
/* NULL with an exception pending. */
struct shape *jni_shape(struct thread *self, jclass reference);

/* Around a JNI function. The thread is managed before the first and after the second. */
static inline void jni_begin_frame(struct thread *self, const struct method *method)
{
    class_mirror(self, method->holder); /* a floor, which DeleteLocalRef never gets under */
}

static inline void jni_end_frame(struct thread *self)
{
    if (likely(atomic_load_explicit(&self->is_safe, memory_order_relaxed)))
        thread_become_managed(self);
    else
        self->jdk->critical_depth = 0;
}

/* Each file sets its own part of the function table. */
void jni_add_references(struct JNINativeInterface_ *table);
void jni_add_members(struct JNINativeInterface_ *table);
void jni_add_arrays(struct JNINativeInterface_ *table);
void jni_start(void);
/* NULL with an exception pending. */
JavaVM *jni_java_vm(struct thread *self);
void jni_forget(struct isolate *isolate);
bool jni_version_is_supported(jint version);

/* Name, C type, member of jvalue, descriptor. */
#define JNI_PRIMITIVES(X)        \
    X(Boolean, jboolean, z, 'Z') \
    X(Byte, jbyte, b, 'B')       \
    X(Char, jchar, c, 'C')       \
    X(Short, jshort, s, 'S')     \
    X(Int, jint, i, 'I')         \
    X(Long, jlong, j, 'J')       \
    X(Float, jfloat, f, 'F')     \
    X(Double, jdouble, d, 'D')
