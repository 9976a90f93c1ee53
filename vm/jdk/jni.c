/* JNI's function table, with its classes, exceptions, monitors and buffers. */
#include "vm/jdk/jni_entry.h"
#include "vm/runtime/monitor.h"

#include <stdio.h>

static struct JNINativeInterface_ function_table; /* filled once, by jni_start */
const struct JNINativeInterface_ *const jdk_jni_functions = &function_table;

bool jni_version_is_supported(jint version)
{
    const jint versions[] = { JNI_VERSION_1_1, JNI_VERSION_1_2, JNI_VERSION_1_4, JNI_VERSION_1_6,
                              JNI_VERSION_1_8, JNI_VERSION_9,   JNI_VERSION_10,  JNI_VERSION_19,
                              JNI_VERSION_20,  JNI_VERSION_21,  JNI_VERSION_24 };
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (versions[i] == version)
            return true;
    return false;
}

static jint get_version(JNIEnv *env UNUSED)
{
    return JNI_VERSION_24;
}

static jclass define_class(JNIEnv *env, const char *name, jobject loader, const jbyte *bytes, jsize length)
{
    JNI_ENTRY(env);
    struct class_definition definition = {
        .loader = jni_local(self, loader),
        .name = name,
        .bytes = { (const uint8_t *)bytes, (uint32_t)GREATER(length, 0) },
    };
    return thread_failed(self) ? NULL : jni_result(&entry, optional_mirror(self, loader_define(self, &definition)));
}

/* That of the native method's class; in JNI_OnLoad, that of the class that asked for the library. */
static handle calling_loader(struct thread *self)
{
    struct stack_walk walk = stack_walk(self);
    if (!stack_walk_next(&walk))
        return slot_get(self, SLOT_APP_LOADER);
    struct shape *holder = walk.method->holder;
    if (!(holder->flags & SHAPE_BOOT) || strcmp(holder->name, "jdk/internal/loader/NativeLibraries") != 0)
        return class_loader(self, holder);
    handle from = call_static_named(self, holder->name, "getFromClass", NULL).l;
    return from ? class_loader(self, mirror_shape(self, from)) : NULL;
}

static jclass find_class(JNIEnv *env, const char *name)
{
    JNI_ENTRY(env);
    /* The JDK's libraries sometimes look for an exception's class while another is pending. */
    handle pending = exception_take(self);
    handle loader = thread_failed(self) ? NULL : calling_loader(self);
    struct shape *shape = thread_failed(self) ? NULL : loader_load(self, loader, name);
    if (!shape || (shape->file && !class_initialise(self, shape)))
        return NULL;
    if (pending)
        throw_object(self, pending);
    /* libnet parks this result in a C static for a moment, where other isolates see it. */
    if (!loader && shape->flags & SHAPE_BOOT)
        return jni_boot_class(shape);
    return jni_result(&entry, class_mirror(self, shape));
}

static jclass get_superclass(JNIEnv *env, jclass class)
{
    JNI_ENTRY(env);
    struct shape *shape = jni_shape(self, class);
    return shape && !shape_is_interface(shape) ? jni_result(&entry, optional_mirror(self, shape->super)) : NULL;
}

static jboolean is_assignable(JNIEnv *env, jclass sub, jclass super)
{
    JNI_ENTRY(env);
    struct shape *from = jni_shape(self, sub), *to = jni_shape(self, super);
    return from && to && (from == to || shape_is_subtype(from, to));
}

static jclass get_object_class(JNIEnv *env, jobject reference)
{
    JNI_ENTRY(env);
    handle object = jni_local(self, reference);
    return object ? jni_result(&entry, class_mirror(self, shape_of(self, object))) : NULL;
}

static jboolean is_instance_of(JNIEnv *env, jobject reference, jclass class)
{
    JNI_ENTRY(env);
    handle object = jni_local(self, reference);
    struct shape *shape = jni_shape(self, class);
    return !object || (shape && is_instance(self, object, shape));
}

static jobject allocate_object(JNIEnv *env, jclass class)
{
    JNI_ENTRY(env);
    struct shape *shape = jni_shape(self, class);
    return shape ? jni_result(&entry, instance_allocate(self, shape)) : NULL;
}

static jobject get_module(JNIEnv *env, jclass class)
{
    JNI_ENTRY(env);
    struct shape *shape = jni_shape(self, class);
    return shape ? jni_result(&entry, class_module(self, shape)) : NULL;
}

static jboolean is_virtual_thread(JNIEnv *env, jobject reference)
{
    JNI_ENTRY(env);
    handle object = jni_local(self, reference);
    struct shape *virtual = loader_load(self, NULL, "java/lang/BaseVirtualThread");
    return virtual && is_instance(self, object, virtual);
}

/* Drops the pending exception. False in a dying thread, where it stays. */
static bool clear_pending(struct thread *self)
{
    exception_take(self);
    return !thread_failed(self);
}

static jint throw_given(JNIEnv *env, jthrowable exception)
{
    JNI_ENTRY(env);
    if (clear_pending(self))
        throw_object(self, jni_local(self, exception));
    return JNI_OK;
}

static jint throw_with_message(JNIEnv *env, jclass class, const char *message)
{
    JNI_ENTRY(env);
    if (!clear_pending(self))
        return JNI_ERR;
    jmethodID constructor = (*env)->GetMethodID(env, class, "<init>", message ? "(Ljava/lang/String;)V" : "()V");
    handle text = optional_string(self, message);
    handle exception = thread_failed(self) ? NULL : (*env)->NewObject(env, class, constructor, text);
    if (exception)
        throw_object(self, exception);
    return exception ? JNI_OK : JNI_ERR;
}

static jthrowable exception_occurred(JNIEnv *env)
{
    JNI_ENTRY(env);
    bool is_death = self->exception && self->exception == *slot_address(self->base, SLOT_DEATH);
    return jni_result(&entry, is_death ? slot_get(self, SLOT_OUT_OF_MEMORY) : handle_new(self, self->exception));
}

/* A collection may move the exception, but never makes it zero: no transition is needed. */
static jboolean exception_check(JNIEnv *env)
{
    return thread_failed((struct thread *)(void *)env);
}

static void exception_clear(JNIEnv *env)
{
    JNI_ENTRY(env);
    clear_pending(self);
}

static void exception_describe(JNIEnv *env)
{
    JNI_ENTRY(env);
    handle exception = exception_take(self);
    if (exception)
        call_virtual_named(self, exception, "printStackTrace", "()V");
    clear_pending(self);
}

static void fatal_error(JNIEnv *env UNUSED, const char *message)
{
    fprintf(stderr, "FATAL ERROR in native method: %s\n", message);
    abort();
}

static jint enter_monitor(JNIEnv *env, jobject reference)
{
    JNI_ENTRY(env);
    handle object = jni_local(self, reference);
    return (object ? monitor_enter(self, object) : !!throw_null_pointer(self)) ? JNI_OK : JNI_ERR;
}

static jint exit_monitor(JNIEnv *env, jobject reference)
{
    JNI_ENTRY(env);
    handle object = jni_local(self, reference);
    return (object ? monitor_exit(self, object) : !!throw_null_pointer(self)) ? JNI_OK : JNI_ERR;
}

static jobject new_direct_buffer(JNIEnv *env, void *address, jlong capacity)
{
    JNI_ENTRY(env);
    return jni_result(&entry, call_constructor(self, "java/nio/DirectByteBuffer", "(JJ)V", (jlong)address, capacity));
}

static handle direct_buffer(struct thread *self, jobject reference)
{
    handle buffer = jni_local(self, reference);
    struct shape *direct = loader_load(self, NULL, "sun/nio/ch/DirectBuffer");
    return direct && is_instance(self, buffer, direct) ? buffer : NULL;
}

static void *get_buffer_address(JNIEnv *env, jobject reference)
{
    JNI_ENTRY(env);
    handle buffer = direct_buffer(self, reference);
    return buffer ? NAMED_FIELD(self, buffer, "address", void *) : NULL;
}

static jlong get_buffer_capacity(JNIEnv *env, jobject reference)
{
    JNI_ENTRY(env);
    handle buffer = direct_buffer(self, reference);
    return buffer ? NAMED_FIELD(self, buffer, "capacity", jint) : -1;
}

static jint get_java_vm(JNIEnv *env, JavaVM **vm)
{
    JNI_ENTRY(env);
    *vm = jni_java_vm(self);
    return *vm ? JNI_OK : JNI_ERR;
}

void jni_start(void)
{
    function_table = (struct JNINativeInterface_){
        .GetVersion = get_version,
        .DefineClass = define_class,
        .FindClass = find_class,
        .GetSuperclass = get_superclass,
        .IsAssignableFrom = is_assignable,
        .GetObjectClass = get_object_class,
        .IsInstanceOf = is_instance_of,
        .AllocObject = allocate_object,
        .GetModule = get_module,
        .IsVirtualThread = is_virtual_thread,
        .Throw = throw_given,
        .ThrowNew = throw_with_message,
        .ExceptionOccurred = exception_occurred,
        .ExceptionCheck = exception_check,
        .ExceptionClear = exception_clear,
        .ExceptionDescribe = exception_describe,
        .FatalError = fatal_error,
        .MonitorEnter = enter_monitor,
        .MonitorExit = exit_monitor,
        .NewDirectByteBuffer = new_direct_buffer,
        .GetDirectBufferAddress = get_buffer_address,
        .GetDirectBufferCapacity = get_buffer_capacity,
        .GetJavaVM = get_java_vm,
    };
    jni_add_references(&function_table);
    jni_add_members(&function_table);
    jni_add_arrays(&function_table);
}
