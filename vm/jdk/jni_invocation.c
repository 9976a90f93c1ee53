/* JNI's JavaVM. Each isolate that asks has its own, which tells a foreign thread what to attach to. */
#include "vm/jdk/jni_entry.h"

static jint get_env(JavaVM *vm UNUSED, void **env, jint version)
{
    struct thread *self = thread_current();
    *env = self && jni_version_is_supported(version) ? &self->jni : NULL;
    return *env ? JNI_OK : self ? JNI_EVERSION : JNI_EDETACHED;
}

/* It outlives its isolate, as the libraries that keep it do. */
struct java_vm {
    JavaVM functions;
    pthread_mutex_t lock;
    struct isolate *isolate; /* NULL once that is freed */
};

static jint attach(JavaVM *functions, void **env, const JavaVMAttachArgs *arguments, bool is_daemon)
{
    struct thread *self = thread_current();
    struct java_vm *vm = (struct java_vm *)functions;
    if (!self) {
        pthread_mutex_lock(&vm->lock);
        if (vm->isolate)
            self = thread_attach(vm->isolate, arguments && arguments->name ? arguments->name : "Attached", is_daemon);
        pthread_mutex_unlock(&vm->lock);
    }
    *env = self ? &self->jni : NULL;
    return self ? JNI_OK : JNI_ERR;
}

static jint attach_user(JavaVM *vm, void **env, void *arguments)
{
    return attach(vm, env, arguments, false);
}

static jint attach_daemon(JavaVM *vm, void **env, void *arguments)
{
    return attach(vm, env, arguments, true);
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

JavaVM *jni_java_vm(struct thread *self)
{
    struct jdk_state *state = self->isolate->jdk;
    pthread_mutex_lock(&state->lock);
    if (!state->java_vm && (state->java_vm = malloc(sizeof *state->java_vm)))
        *state->java_vm = (struct java_vm){ &invocation_table, PTHREAD_MUTEX_INITIALIZER, self->isolate };
    struct java_vm *vm = state->java_vm;
    pthread_mutex_unlock(&state->lock);
    return vm ? &vm->functions : throw_out_of_memory(self, "JavaVM");
}

void jni_forget(struct isolate *isolate)
{
    struct java_vm *vm = isolate->jdk->java_vm;
    if (!vm)
        return;
    pthread_mutex_lock(&vm->lock);
    vm->isolate = NULL;
    pthread_mutex_unlock(&vm->lock);
}

/* A thread finds its own isolate's, and a foreign thread none. */
EXPORTED jint JNI_GetCreatedJavaVMs(JavaVM **vms, jsize capacity, jsize *count)
{
    struct thread *self = thread_current();
    if (count)
        *count = self ? 1 : 0;
    return self && capacity > 0 ? self->jni->GetJavaVM(&self->jni, vms) : JNI_OK;
}
