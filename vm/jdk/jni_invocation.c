/* JNI's JavaVM. Libraries keep it in C statics, so there is one for the process. It names no isolate: a foreign thread
 * can attach only where one isolate is the whole process. */
#include "vm/jdk/jni_entry.h"

static jint get_env(JavaVM *vm UNUSED, void **env, jint version)
{
    struct thread *self = thread_current();
    *env = self && jni_version_is_supported(version) ? &self->jni : NULL;
    return *env ? JNI_OK : self ? JNI_EVERSION : JNI_EDETACHED;
}

static struct isolate *_Atomic sole_isolate;

static jint attach(void **env, const JavaVMAttachArgs *arguments, bool is_daemon)
{
    struct thread *self = thread_current();
    struct isolate *isolate = sole_isolate;
    if (!self && isolate)
        self = thread_attach(isolate, arguments && arguments->name ? arguments->name : "Attached", is_daemon);
    *env = self ? &self->jni : NULL;
    return self ? JNI_OK : JNI_ERR;
}

static jint attach_user(JavaVM *vm UNUSED, void **env, void *arguments)
{
    return attach(env, arguments, false);
}

static jint attach_daemon(JavaVM *vm UNUSED, void **env, void *arguments)
{
    return attach(env, arguments, true);
}

static jint detach(JavaVM *vm UNUSED)
{
    struct thread *self = thread_current();
    if (self && (self->body || self->anchor))
        return JNI_ERR;
    if (self)
        thread_detach(self);
    return JNI_OK;
}

/* The VM's end is not a library's to decide. */
static jint destroy(JavaVM *vm UNUSED)
{
    return JNI_ERR;
}

static const struct JNIInvokeInterface_ invocation_table = {
    .DestroyJavaVM = destroy,
    .AttachCurrentThread = attach_user,
    .AttachCurrentThreadAsDaemon = attach_daemon,
    .DetachCurrentThread = detach,
    .GetEnv = get_env,
};
static const JavaVM java_vm = &invocation_table;

JavaVM *jni_java_vm(struct isolate *isolate)
{
    if (isolate && isolate_owns_process(isolate))
        sole_isolate = isolate;
    return (JavaVM *)&java_vm;
}

void jni_forget(struct isolate *isolate)
{
    atomic_compare_exchange_strong(&sole_isolate, &isolate, NULL);
}

EXPORTED jint JNI_GetCreatedJavaVMs(JavaVM **vms, jsize capacity, jsize *count)
{
    if (capacity > 0)
        vms[0] = jni_java_vm(NULL);
    if (count)
        *count = 1;
    return JNI_OK;
}
