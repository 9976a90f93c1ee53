#include "isolation/sandbox/guards.h"
#include "isolation/environment.h"
#include "vm/link/class.h"
#include "vm/link/describe.h"
#include "vm/link/image.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/strings.h"
#include "vm/runtime/vm.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SECURITY "java/lang/SecurityException"
#define UNSATISFIED_LINK "java/lang/UnsatisfiedLinkError"
#define NEEDS(grant) " is refused by the sandbox: the tenant needs the \"" grant "\" grant"

/* What the guarded methods would have been bound to. Each is written before its guard first runs. */
static struct {
    bool (*load_library)(struct thread *, handle, handle, bool, bool);
    jboolean (*load_raw_library)(JNIEnv *, jclass, jobject, jstring);
    jlong (*link_downcall)(struct thread *, handle, handle, handle, handle, bool, jint, bool);
    void (*export_to_one)(struct thread *, handle, handle, handle);
    void (*dump_heap)(struct thread *, handle, handle);
    jint (*start_process)(JNIEnv *, jobject, jint, jobject, jobject, jobject, jint, jobject, jint, jobject, jobject,
                          jboolean);
    jboolean (*destroy_process)(JNIEnv *, jclass, jlong, jlong, jboolean);
    jlong (*process_start_time)(JNIEnv *, jclass, jlong);
    void (*read_search_path)(JNIEnv *, jclass);
} unguarded;

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    while (count > 0 && !starts_with(text, prefixes[count - 1]))
        count--;
    return count > 0;
}

static bool is_listed(const char *name, const char *const *list, size_t count)
{
    while (count > 0 && strcmp(name, list[count - 1]) != 0)
        count--;
    return count > 0;
}

static int throw_from_jni(JNIEnv *env, const char *class_name, const char *message)
{
    jclass type = (*env)->FindClass(env, class_name);
    if (type)
        (*env)->ThrowNew(env, type, message);
    return 0;
}

static void warn_about_manifest(struct thread *self, const char *action, const char *name)
{
    thread_become_safe(self);
    dprintf(STDERR_FILENO, "WARNING: %s%s, as the manifest asks," NEEDS("internals") "\n", action, name);
    thread_become_managed(self);
}

/* native */

/* The others open libraries that the app names, reach other processes, or parse the app's data in C. */
static const char *const harmless_libraries[] = { "java",  "nio",    "net",        "extnet",
                                                  "zip",   "jimage", "management", "management_ext",
                                                  "prefs", "rmi",    "jaas" };

static const char *const harmless_modules[] = { "jdk.net",    "java.management", "jdk.management",
                                                "java.prefs", "java.rmi",        "jdk.security.auth" };

/* Images, colours and shapes are written in Java, but their classes load libawt and tell it of their fields. */
static bool pretend_to_load(struct thread *self, handle record)
{
    NAMED_FIELD(self, record, "jniVersion", jint) = JNI_VERSION_1_8;
    return true;
}

/* A library that one app has loaded is there for all, and a class of the JDK's may call it without loading it. */
bool guards_admit_native(struct thread *self, const struct method *method)
{
    if (sandbox_grants(GRANT_NATIVE))
        return true;
    const char *module = image_package_module(method->holder->package), *name = method_name(method);
    if (module && is_listed(module, harmless_modules, COUNT_OF(harmless_modules)))
        return true;
    bool only_tells = strcmp(name, "initIDs") == 0 && method->result_type == 'V';
    if (!only_tells || !module || strcmp(module, "java.desktop") != 0)
        throw_new(self, UNSATISFIED_LINK, "%s" NEEDS("native"), describe_method(method).text);
    return false;
}

static bool is_jdk_library(const char *path, const char *name)
{
    AUTO_FREE char *expected = format_text("%s/lib/lib%s.so", vm_jdk_home(), name);
    AUTO_FREE char *real =
        expected && strcmp(basename(path), basename(expected)) == 0 ? realpath(expected, NULL) : NULL;
    return real && strcmp(real, path) == 0;
}

static bool load_library(struct thread *self, handle record, handle name, bool is_builtin, bool must_throw)
{
    AUTO_FREE char *path = string_text(self, name);
    if (!path)
        return false;
    bool is_for_agents = is_jdk_library(path, "instrument");
    bool is_allowed = sandbox_grants(is_for_agents ? GRANT_INTERNALS : GRANT_NATIVE);
    for (size_t i = 0; !is_allowed && i < COUNT_OF(harmless_libraries); i++)
        is_allowed = is_jdk_library(path, harmless_libraries[i]);
    if (is_allowed)
        return unguarded.load_library(self, record, name, is_builtin, must_throw);
    if (is_jdk_library(path, "awt"))
        return pretend_to_load(self, record);
    if (is_for_agents) /* the launcher does not show the exception */
        warn_about_manifest(self, "starting ", "an agent");
    return !thread_failed(self) &&
           throw_new(self, UNSATISFIED_LINK, "loading %s" NEEDS("%s"), path, is_for_agents ? "internals" : "native");
}

static jboolean load_raw_library(JNIEnv *env, jclass type, jobject record, jstring name)
{
    return sandbox_grants(GRANT_NATIVE) ? unguarded.load_raw_library(env, type, record, name)
                                        : throw_from_jni(env, UNSATISFIED_LINK, "loading a library" NEEDS("native"));
}

/* Every restricted method comes here, as does the binding of a native method outside the boot loader. The grant takes
 * the place of --enable-native-access. Code that can do without its library expects UnsatisfiedLinkError. */
static void ensure_native_access(struct thread *self, handle owner, handle method, handle caller, bool is_jni)
{
    if (sandbox_grants(GRANT_NATIVE))
        return;
    const struct shape *from = caller ? mirror_shape(self, caller) : NULL, *holder = mirror_shape(self, owner);
    bool is_about_jni =
        is_jni || strcmp(holder->name, "java/lang/System") == 0 || strcmp(holder->name, "java/lang/Runtime") == 0;
    if (from && from->flags & SHAPE_TRUSTED && (is_about_jni || starts_with(from->name, "jdk/internal/foreign/")))
        return;
    AUTO_FREE char *class_name = class_external_name(holder);
    AUTO_FREE char *name = string_text(self, method);
    if (name)
        throw_new(self, is_about_jni ? UNSATISFIED_LINK : "java/lang/IllegalCallerException", "%s.%s" NEEDS("native"),
                  class_name ? class_name : "", name);
}

static jlong link_downcall(struct thread *self, handle type, handle abi, handle arguments, handle results,
                           bool has_buffer, jint captured, bool needs_transition)
{
    if (sandbox_grants(GRANT_NATIVE))
        return unguarded.link_downcall(self, type, abi, arguments, results, has_buffer, captured, needs_transition);
    throw_new(self, "java/lang/IllegalCallerException", "a foreign call" NEEDS("native"));
    return 0;
}

/* internals */

static const char *const harmless_module_properties[] = {
    "jdk.module.addmods.",
    "jdk.module.limitmods",
    "jdk.module.addreads.",
    "jdk.module.showModuleResolution",
    "jdk.module.enable.native.access.",
    "jdk.module.illegal.native.access",
};

/* They open the JDK's modules, or say where its code comes from. */
static const char *const internal_properties[] = { "jdk.module.", "jdk.system.module.", "jdk.boot.", "java.home",
                                                   "sun.boot." };

const char *guards_find_internal_option(const struct vm_options *options)
{
    if (options->agents.count)
        return "-javaagent";
    for (size_t i = 0; i < options->properties.count; i++) {
        const char *name = options->properties.items[i].name;
        if (starts_with_any(name, internal_properties, COUNT_OF(internal_properties)) &&
            !starts_with_any(name, harmless_module_properties, COUNT_OF(harmless_module_properties)))
            return starts_with(name, "jdk.module.addopens.")     ? "--add-opens"
                   : starts_with(name, "jdk.module.addexports.") ? "--add-exports"
                   : strcmp(name, "jdk.module.path") == 0        ? "--module-path"
                                                                 : name;
    }
    return NULL;
}

bool guards_admit_to_jdk(struct thread *self, const char *class_name)
{
    return sandbox_grants(GRANT_INTERNALS) ||
           throw_new(self, SECURITY, "defining %s in a module of the JDK" NEEDS("internals"), class_name);
}

/* Many a manifest opens a package that its app can do without, so this one is passed over with a notice. */
static void widen_for_manifest(struct thread *self, handle module, handle package, const char *method)
{
    if (sandbox_grants(GRANT_INTERNALS)) {
        call_virtual_named(self, module, method, "(Ljava/lang/String;)V", package);
        return;
    }
    AUTO_FREE char *name = string_text(self, package);
    if (name)
        warn_about_manifest(self, "opening ", name);
}

static void open_to_unnamed(struct thread *self, handle module, handle package)
{
    widen_for_manifest(self, module, package, "implAddOpensToAllUnnamed");
}

static void export_to_unnamed(struct thread *self, handle module, handle package)
{
    widen_for_manifest(self, module, package, "implAddExportsToAllUnnamed");
}

static bool has_jdk_loader(struct thread *self, handle module)
{
    handle loader = named_get(self, module, "loader");
    return !loader || deref(loader) == deref(slot_get(self, SLOT_PLATFORM_LOADER));
}

/* Without the grant there is no module path, so the app's loader has no named module but the JDK's tools. */
static bool is_in_boot_layer(struct thread *self, handle module)
{
    return named_get(self, module, "layer") &&
           (has_jdk_loader(self, module) ||
            deref(named_get(self, module, "loader")) == deref(slot_get(self, SLOT_APP_LOADER)));
}

/* The first holds no privilege to pass on, and the second's classes are not the app's. */
static const struct {
    const char *from, *to;
} harmless_exports[] = { { "java.xml", "jdk.translet" }, { "java.management.rmi", "jdk.remoteref" } };

static bool is_named(struct thread *self, handle module, const char *name)
{
    handle given = named_get(self, module, "name");
    AUTO_FREE char *text = given ? string_text(self, given) : NULL;
    return text && strcmp(text, name) == 0;
}

/* Proxy, javac and others export what is internal to a module that the app names, or whose loader it owns. */
static void export_to_one(struct thread *self, handle from, handle package, handle to)
{
    bool is_booting = !slot_get(self, SLOT_APP_LOADER);
    bool is_allowed = is_booting || sandbox_grants(GRANT_INTERNALS) ||
                      !(has_jdk_loader(self, from) || is_in_boot_layer(self, from)) || has_jdk_loader(self, to) ||
                      is_in_boot_layer(self, to);
    for (size_t i = 0; !is_allowed && i < COUNT_OF(harmless_exports); i++)
        is_allowed = is_named(self, from, harmless_exports[i].from) && is_named(self, to, harmless_exports[i].to);
    if (thread_failed(self))
        return;
    AUTO_FREE char *name = is_allowed ? NULL : string_text(self, package);
    if (is_allowed)
        unguarded.export_to_one(self, from, package, to);
    else if (name)
        throw_new(self, SECURITY, "exporting %s from the JDK" NEEDS("internals"), name);
}

/* JMX, XMLDecoder and others call by reflection whatever an app names. So what java.base exports to the JDK's other
 * modules is closed to their reflection; their own code links to it. */
static bool may_reflect(struct thread *self, handle caller_module, handle member_class)
{
    handle module = class_module(self, mirror_shape(self, member_class));
    if (deref(module) == deref(caller_module))
        return true;
    handle package = call_virtual_named(self, member_class, "getPackageName", NULL).l;
    if (deref(module) == deref(slot_get(self, SLOT_BASE_MODULE)) && !sandbox_grants(GRANT_INTERNALS) &&
        is_in_boot_layer(self, caller_module))
        return call_virtual_named(self, module, "isExported", "(Ljava/lang/String;)Z", package).z;
    return call_virtual_named(self, module, "isExported", "(Ljava/lang/String;Ljava/lang/Module;)Z", package,
                              caller_module)
        .z;
}

static void dump_heap(struct thread *self, handle bean, handle path)
{
    if (sandbox_grants(GRANT_INTERNALS))
        unguarded.dump_heap(self, bean, path);
    else
        throw_new(self, SECURITY, "a heap dump" NEEDS("internals"));
}

static bool has_internals(void)
{
    return sandbox_grants(GRANT_INTERNALS);
}

/* exec */

/* The JDK keeps the PATH that it searches in a C static, so it is read at each start, and not before. */
static void read_search_path(JNIEnv *env UNUSED, jclass type UNUSED)
{
}

static bool set_search_path(JNIEnv *env)
{
    static char *current;
    const char *own = environment_own("PATH");
    AUTO_FREE char *wanted = format_text("%s%s", own ? "=" : "", own ? own : "");
    if (wanted && current && strcmp(wanted, current) == 0)
        return true;
    free(current);
    current = NULL;
    unguarded.read_search_path(env, NULL);
    if ((*env)->ExceptionCheck(env))
        return false;
    current = wanted ? strdup(wanted) : NULL;
    return true;
}

static jint start_process(JNIEnv *env, jobject process, jint mode, jobject helper, jobject program, jobject arguments,
                          jint argument_count, jobject variables, jint variable_count, jobject directory,
                          jobject descriptors, jboolean merges_errors)
{
    if (!sandbox_grants(GRANT_EXEC))
        return throw_from_jni(env, "java/io/IOException", "starting a process" NEEDS("exec"));
    static pthread_mutex_t search_path_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&search_path_lock);
    jint child = set_search_path(env)
                     ? unguarded.start_process(env, process, mode, helper, program, arguments, argument_count,
                                               variables, variable_count, directory, descriptors, merges_errors)
                     : -1;
    pthread_mutex_unlock(&search_path_lock);
    return child;
}

/* To the kernel the id of any thread names the server, and zero or less names a group. */
static jboolean destroy_process(JNIEnv *env, jclass type, jlong id, jlong start_time, jboolean is_forced)
{
    if (!sandbox_grants(GRANT_EXEC))
        return throw_from_jni(env, SECURITY, "ending a process" NEEDS("exec"));
    return (pid_t)id > 0 && tgkill(getpid(), (pid_t)id, 0) != 0 &&
           unguarded.destroy_process(env, type, id, start_time, is_forced);
}

/* The JDK reads it in /proc, which an app cannot. Zero stands for a live process whose start is not known. */
static jlong process_start_time(JNIEnv *env, jclass type, jlong id)
{
    if (!sandbox_current())
        return unguarded.process_start_time(env, type, id);
    return id == getpid() || ((pid_t)id > 0 && sandbox_grants(GRANT_EXEC) && kill((pid_t)id, 0) == 0) ? 0 : -1;
}

#define GUARD(method, function) BIND_AROUND(method, function, &unguarded.function)
#define MODULE_AND_PACKAGE "(Ljava/lang/Module;Ljava/lang/String;)V"

const struct binding guard_bindings[] = {
    BIND_CLASS("jdk/internal/loader/NativeLibraries"),
    GUARD("load", load_library),
    BIND_CLASS_AS("jdk/internal/loader/RawNativeLibraries", BINDING_JNI),
    GUARD("load0", load_raw_library),
    BIND_CLASS("jdk/internal/foreign/abi/NativeEntryPoint"),
    GUARD("makeDowncallStub", link_downcall),
    BIND_CLASS_AS("java/lang/Module", BINDING_NO_RECEIVER),
    BIND_OVER("ensureNativeAccess", "(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/Class;Z)V", ensure_native_access),
    GUARD("addExports0", export_to_one),
    BIND_CLASS("jdk/internal/module/Modules"),
    BIND_OVER("addOpensToAllUnnamed", MODULE_AND_PACKAGE, open_to_unnamed),
    BIND_OVER("addExportsToAllUnnamed", MODULE_AND_PACKAGE, export_to_unnamed),
    BIND_CLASS("jdk/internal/reflect/Reflection"),
    BIND_OVER("verifyModuleAccess", "(Ljava/lang/Module;Ljava/lang/Class;)Z", may_reflect),
    BIND_CLASS("com/sun/management/internal/HotSpotDiagnostic"),
    GUARD("dumpHeap0", dump_heap),
    BIND_CLASS("jdk/internal/misc/Internals"),
    BIND("isGranted", has_internals),
    BIND_CLASS_AS("java/lang/ProcessImpl", BINDING_JNI),
    GUARD("init", read_search_path),
    GUARD("forkAndExec", start_process),
    BIND_CLASS_AS("java/lang/ProcessHandleImpl", BINDING_JNI),
    GUARD("destroy0", destroy_process),
    GUARD("isAlive0", process_start_time),
    BIND_END,
};
