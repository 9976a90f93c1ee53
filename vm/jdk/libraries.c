/* Native libraries. They belong to the process, and none is ever unloaded. */
#include "vm/jdk/jni_entry.h"

#include <dlfcn.h>

static const char *const base_library_names[] = { "java", "nio", "net", "zip", "jimage" };

enum load_state { LOAD_NOT_BEGUN, LOAD_RUNNING, LOAD_DONE };

static struct {
    char *directory; /* the JDK's lib/, with its slash */
    void *base[COUNT_OF(base_library_names)];
    pthread_mutex_t lock;
    struct table states; /* of the JNI_OnLoad of the JDK's libraries, by path */
} libraries = { .lock = PTHREAD_MUTEX_INITIALIZER };

char *jdk_start(const char *home)
{
    jni_start();
    AUTO_FREE char *real_home = realpath(home, NULL);
    libraries.directory = format_text("%s/lib/", real_home ? real_home : home);
    if (!libraries.directory || !bindings_start())
        return strdup("out of memory");
    for (size_t i = 0; i < COUNT_OF(base_library_names); i++) {
        AUTO_FREE char *path = format_text("%slib%s.so", libraries.directory, base_library_names[i]);
        if (!path || !(libraries.base[i] = dlopen(path, RTLD_LAZY)))
            return format_text("cannot load the JDK's lib%s.so: %s", base_library_names[i], path ? dlerror() : "");
    }
    /* A write that would raise these fails with an error instead, which Java reports. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return NULL;
}

void *libraries_find(const char *symbol)
{
    void *address = NULL;
    for (size_t i = 0; i < COUNT_OF(libraries.base) && !address; i++)
        address = dlsym(libraries.base[i], symbol);
    return address;
}

/* Sets the state unless it is other than `expected`, and returns what it was. */
static enum load_state change_state(const char *path, enum load_state expected, enum load_state wanted)
{
    struct table_key key = { .name = path };
    pthread_mutex_lock(&libraries.lock);
    enum load_state state = table_get(&libraries.states, key);
    if (state == expected && (wanted == LOAD_NOT_BEGUN || !table_put(&libraries.states, key, wanted)))
        table_remove(&libraries.states, key);
    pthread_mutex_unlock(&libraries.lock);
    return state;
}

static jint run_on_load(struct thread *self, void *library)
{
    jint (*on_load)(JavaVM *, void *) = dlsym(library, "JNI_OnLoad");
    if (!on_load)
        return JNI_VERSION_1_1;
    HANDLE_SCOPE(self);
    class_mirror(self, known.Object); /* as in jni_begin_frame */
    thread_become_safe(self);
    jint version = on_load(jni_java_vm(self->isolate), NULL);
    jni_end_frame(self);
    return version;
}

/* The JDK's libraries set process-wide facts in JNI_OnLoad, so only the first isolate runs it. */
static jint run_on_load_once(struct thread *self, void *library, const char *path)
{
    enum load_state state;
    while ((state = change_state(path, LOAD_NOT_BEGUN, LOAD_RUNNING)) == LOAD_RUNNING)
        if (!thread_block(self, self->wakeups, monotonic_nanos() + 1000000))
            return JNI_ERR;
    if (state == LOAD_DONE)
        return JNI_VERSION_1_8;
    jint version = run_on_load(self, library);
    change_state(path, LOAD_RUNNING, thread_failed(self) || version < 0 ? LOAD_NOT_BEGUN : LOAD_DONE);
    return version;
}

/* The file's name, if it is in the JDK's lib/. */
static const char *jdk_library_file(const char *path)
{
    size_t length = strlen(libraries.directory);
    return strncmp(path, libraries.directory, length) == 0 ? path + length : NULL;
}

/* These describe the process, through a private interface of HotSpot's. The VM binds their methods itself. */
static bool is_replaced(const char *jdk_file)
{
    return strcmp(jdk_file, "libmanagement.so") == 0 || strcmp(jdk_file, "libmanagement_ext.so") == 0;
}

static bool record_library(struct thread *self, handle record, void *library, jint version)
{
    NAMED_FIELD(self, record, "jniVersion", jint) = version;
    NAMED_FIELD(self, record, "handle", void *) = library;
    return true;
}

static bool load_library(struct thread *self, handle record, handle name, bool is_builtin UNUSED, bool must_throw)
{
    AUTO_FREE char *path = string_text(self, name);
    if (!path)
        return false;
    const char *jdk_file = jdk_library_file(path);
    if (jdk_file && is_replaced(jdk_file))
        return record_library(self, record, libraries.base[0], JNI_VERSION_1_8);
    thread_become_safe(self);
    void *library = dlopen(path, RTLD_LAZY);
    AUTO_FREE char *reason = library ? NULL : strdup(dlerror());
    thread_become_managed(self);
    if (thread_failed(self))
        return false;
    if (!library)
        return must_throw && throw_new(self, "java/lang/UnsatisfiedLinkError", "%s: %s", path, reason ? reason : "");
    const struct isolate_hooks *hooks = self->isolate->hooks;
    if (!jdk_file && hooks && hooks->opened_library && !hooks->opened_library(library))
        return throw_new(self, "java/lang/UnsatisfiedLinkError", "%s cannot be bound to this isolate", path);

    jint version = jdk_file ? run_on_load_once(self, library, path) : run_on_load(self, library);
    if (thread_failed(self))
        return false;
    if (!jni_version_is_supported(version))
        return throw_new(self, "java/lang/UnsatisfiedLinkError", "unsupported JNI version 0x%X required by %s",
                         (unsigned)version, path);
    return record_library(self, record, library, version);
}

const struct binding library_bindings[] = {
    BIND_CLASS("jdk/internal/loader/NativeLibraries"),
    BIND("load", load_library),
    BIND("unload", native_nothing),
    BIND("findBuiltinLib", native_nothing),
    BIND_END,
};
