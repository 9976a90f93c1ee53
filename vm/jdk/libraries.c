/* Native libraries. The JDK's are shared by all isolates. Any other is an app's own, with statics that no other
 * isolate or class loader has seen. Only isolation/ can tell when one of those may be unloaded. */
#include "vm/jdk/jni_entry.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/sendfile.h>
#include <unistd.h>

static const char *const base_library_names[] = { "java", "nio", "net", "zip", "jimage" };

enum load_state { LOAD_NOT_BEGUN, LOAD_RUNNING, LOAD_DONE };

static struct {
    char *directory; /* the JDK's lib/, with its slash */
    void *base[COUNT_OF(base_library_names)];
    pthread_mutex_t lock;    /* guards the next two */
    struct table states;     /* of the JNI_OnLoad of the JDK's libraries, by path */
    VECTOR(void *) others;   /* the JDK's that some isolate has loaded since */
    pthread_mutex_t opening; /* only held by a safe thread */
    struct table owned;      /* the apps' libraries, by handle */
} libraries = { .lock = PTHREAD_MUTEX_INITIALIZER, .opening = PTHREAD_MUTEX_INITIALIZER };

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
    return NULL;
}

void *libraries_find(const char *symbol)
{
    void *address = NULL;
    for (size_t i = 0; i < COUNT_OF(libraries.base) && !address; i++)
        address = dlsym(libraries.base[i], symbol);
    /* One of these may have been loaded by another's JNI_OnLoad, which this isolate did not run. */
    for (size_t i = 0; !address; i++) {
        pthread_mutex_lock(&libraries.lock);
        void *library = i < libraries.others.count ? libraries.others.items[i] : NULL;
        pthread_mutex_unlock(&libraries.lock);
        if (!library)
            break;
        address = dlsym(library, symbol);
    }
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
    JavaVM *vm = jni_java_vm(self);
    if (!vm)
        return JNI_ERR;
    HANDLE_SCOPE(self);
    class_mirror(self, known.Object); /* as in jni_begin_frame */
    thread_become_safe(self);
    jint version = on_load(vm, NULL);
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
    pthread_mutex_lock(&libraries.lock);
    bool is_done = !thread_failed(self) && version >= 0 && VECTOR_PUSH(&libraries.others, library);
    pthread_mutex_unlock(&libraries.lock);
    change_state(path, LOAD_RUNNING, is_done ? LOAD_DONE : LOAD_NOT_BEGUN);
    return version;
}

/* The file's name, if it is in the JDK's lib/. */
static const char *jdk_library_file(const char *path)
{
    size_t length = strlen(libraries.directory);
    return strncmp(path, libraries.directory, length) == 0 ? path + length : NULL;
}

/* These work on the whole process, through interfaces of HotSpot's. The VM binds their methods itself. */
static bool is_replaced(const char *jdk_file)
{
    return strcmp(jdk_file, "libmanagement.so") == 0 || strcmp(jdk_file, "libmanagement_ext.so") == 0 ||
           strcmp(jdk_file, "libinstrument.so") == 0;
}

static bool record_library(struct thread *self, handle record, void *library, jint version)
{
    NAMED_FIELD(self, record, "jniVersion", jint) = version;
    NAMED_FIELD(self, record, "handle", void *) = library;
    return true;
}

/* Each of the next three returns NULL with a malloc'd `reason`. */
static void *open_shared(const char *path, char **reason)
{
    void *library = dlopen(path, RTLD_LAZY);
    if (!library)
        *reason = strdup(dlerror());
    return library;
}

/* The copy keeps the file's name, from which some libraries learn their package. */
static void *open_copy(const char *path, const char *temporary, char **reason)
{
    AUTO_FREE char *directory = format_text("%s/library-XXXXXX", temporary);
    bool has_directory = directory && mkdtemp(directory);
    AUTO_FREE char *copy = has_directory ? format_text("%s/%s", directory, basename(path)) : NULL;
    int to = copy ? open(copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700) : -1;
    int from = to >= 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t sent = from >= 0 ? 1 : -1;
    while (sent > 0)
        sent = sendfile(to, from, NULL, GIB);
    if (sent < 0)
        *reason = format_text("cannot make a private copy in %s: %m", temporary);
    void *library = sent < 0 ? NULL : open_shared(copy, reason);
    if (from >= 0)
        close(from);
    if (to >= 0) {
        close(to);
        unlink(copy);
    }
    if (has_directory)
        rmdir(directory);
    return library;
}

static struct table_key handle_key(const void *library)
{
    return (struct table_key){ (uint32_t)(uintptr_t)library, (uint32_t)((uintptr_t)library >> 32), NULL };
}

/* A library that the process has for a reason of its own, such as the C library, is shared as it is. */
static void *open_own(const char *path, const char *temporary, bool *is_own, char **reason)
{
    pthread_mutex_lock(&libraries.opening);
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    *is_own = !library || table_get(&libraries.owned, handle_key(library));
    if (*is_own) {
        if (library)
            dlclose(library);
        library = library ? open_copy(path, temporary, reason) : open_shared(path, reason);
        if (library && !table_put(&libraries.owned, handle_key(library), true))
            library = NULL;
    }
    pthread_mutex_unlock(&libraries.opening);
    return library;
}

void jdk_close_library(void *library)
{
    pthread_mutex_lock(&libraries.opening);
    Dl_info info;
    struct link_map *map;
    const void *inside = dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0 ? map->l_ld : NULL;
    dlclose(library);
    /* The loader keeps some libraries, whose statics must then go on being kept from other isolates. */
    if (!dladdr(inside, &info))
        table_remove(&libraries.owned, handle_key(library));
    pthread_mutex_unlock(&libraries.opening);
}

static bool load_library(struct thread *self, handle record, handle name, bool is_builtin UNUSED, bool must_throw)
{
    AUTO_FREE char *path = string_text(self, name);
    if (!path)
        return false;
    const char *jdk_file = jdk_library_file(path);
    if (jdk_file && is_replaced(jdk_file))
        return record_library(self, record, libraries.base[0], JNI_VERSION_1_8);
    const char *temporary = options_property(&self->isolate->options, "java.io.tmpdir");
    AUTO_FREE char *reason = NULL;
    bool is_own = false;
    thread_become_safe(self);
    void *library =
        jdk_file ? open_shared(path, &reason) : open_own(path, temporary ? temporary : "/tmp", &is_own, &reason);
    thread_become_managed(self);
    if (thread_failed(self))
        return false;
    if (!library)
        return must_throw && throw_new(self, "java/lang/UnsatisfiedLinkError", "%s: %s", path, reason ? reason : "");
    const struct isolate_hooks *hooks = self->isolate->hooks;
    if (is_own && hooks && hooks->opened_library && !hooks->opened_library(library))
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
