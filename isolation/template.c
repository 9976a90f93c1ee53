#include "isolation/template.h"
#include "isolation/embedded.h"
#include "vm/heap/heap.h"
#include "vm/heap/roots.h"
#include "vm/link/loader.h"
#include "vm/link/rehearsal.h"
#include "vm/link/shape_cache.h"
#include "vm/runtime/call.h"
#include "vm/runtime/strings.h"
#include "vm/runtime/vm.h"

#include <semaphore.h>
#include <string.h>

#define HELPER "java/lang/SundaTemplate"

EMBED_CLASS(helper, "isolation/" HELPER)

/* Only the properties: all that the JDK has in a template. Written once, before any app starts. */
static struct vm_options booted_with;
static sem_t finished;

/* A copy runs these initialisers again: they read properties, limits, or an address in the isolate. */
static const char *const renewed_classes[] = {
    "jdk/internal/util/StaticProperty",
    "java/lang/Thread$ThreadIdentifiers",
};

/* The template has read these, but a copy renews all that was made of them. */
static const char *const renewed_properties[] = {
    "java.class.path",
    "sun.java.command",
    "sun.java.launcher",
    "java.io.tmpdir",
    "user.dir",
    "user.home",
    "user.name",
    "sun.nio.MaxDirectMemorySize",
    "jdk.serialFilter",
    "jdk.serialFilterFactory",
    "java.properties.date",
    "http.proxyHost",
    "http.proxyPort",
    "https.proxyHost",
    "https.proxyPort",
    "http.nonProxyHosts",
};

/* Their initialisers take seeds, the environment, the processor count, a limit or a grant, so the template must not run
 * them. */
static const char *const private_classes[] = {
    "java/io/File$TempDirectory",
    "java/lang/Math$RandomNumberGeneratorHolder",
    "java/lang/ProcessEnvironment",
    "java/lang/VirtualThread",
    "java/nio/file/TempFileHelper",
    "java/security/SecureRandom",
    "java/util/SplittableRandom",
    "java/util/concurrent/ForkJoinPool",
    "java/util/concurrent/Phaser",
    "java/util/concurrent/ThreadLocalRandom",
    "java/util/concurrent/atomic/Striped64",
    "jdk/internal/misc/Internals",
};

/* Their instances hold a seed, native memory or a descriptor, so the template must have none. */
static const char *const private_instances[] = {
    "java/io/RandomAccessFile", "java/nio/DirectByteBuffer$Deallocator",
    "java/util/Random",         "java/util/zip/Deflater",
    "java/util/zip/Inflater",   "sun/nio/ch/FileChannelImpl",
    "sun/nio/fs/NativeBuffer",
};

static bool is_listed(const char *name, const char *const *list, size_t count)
{
    while (count > 0 && strcmp(list[count - 1], name) != 0)
        count--;
    return count > 0;
}

static const struct shape *find_private_class(struct thread *self)
{
    for (size_t i = 0; i < COUNT_OF(private_classes); i++) {
        const struct shape *shape = loader_find_loaded(self, NULL, private_classes[i]);
        if (shape && class_state(self->base, shape) > CLASS_LINKED)
            return shape;
    }
    return NULL;
}

/* In the sealed template. */
static const struct shape *find_private_instance(struct thread *self)
{
    for (size_t i = 0; i < COUNT_OF(private_instances); i++) {
        const struct shape *shape = loader_find_loaded(self, NULL, private_instances[i]);
        for (ref object = 0; shape && (object = heap_next_sealed(self->isolate, object));)
            if (shape_is_subtype(object_shape(self->base, object), shape))
                return shape;
    }
    return NULL;
}

static bool record_properties(struct thread *self)
{
    handle texts = call_static_named(self, HELPER, "properties", NULL).l;
    for (int32_t i = 0; texts && i < array_length(self, texts); i += 2) {
        HANDLE_SCOPE(self);
        AUTO_FREE char *name = string_text(self, element_get(self, texts, i));
        AUTO_FREE char *value = string_text(self, element_get(self, texts, i + 1));
        if (!options_set_property(&booted_with, name, value))
            return false;
    }
    return texts != NULL;
}

static bool warm(struct thread *self)
{
    HANDLE_SCOPE(self);
    struct class_definition helper = { .name = HELPER, .bytes = { helper_start, helper_end - helper_start } };
    if (!boot_library(self) || !loader_define(self, &helper))
        return false;
    call_static_named(self, HELPER, "warm", NULL);
    return !thread_failed(self) && (booted_with.properties.count || record_properties(self));
}

static const char *seal(struct thread *self)
{
    const struct shape *frozen = find_private_class(self);
    rehearsal_run(self);
    /* No thread enqueues references here, so what is pending would keep its garbage for ever. */
    do
        heap_collect(self, "Template");
    while (heap_take_pending_references(self));
    self->isolate->image = heap_seal(self);
    if (!self->isolate->image)
        return "cannot seal the boot template in a memory file";
    self->isolate->main_thread = self->object;
    frozen = frozen ? frozen : find_private_instance(self);
    return frozen ? format_text("the boot template would share the state of %s between apps", frozen->name) : NULL;
}

static void run_build(struct thread *self, void *argument)
{
    const char **failure = argument;
    if (warm(self)) {
        *failure = seal(self);
    } else {
        boot_report_failure(self);
        *failure = "the JDK failed to boot";
    }
    isolate_end(self->isolate, 0);
}

static void finish_build(struct isolate *isolate UNUSED)
{
    sem_post(&finished);
}

bool template_set_defaults(struct vm_options *options)
{
    static const char *const encodings[] = { "stdin.encoding", "stdout.encoding", "stderr.encoding" };
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        if (!options_set_property(options, encodings[i], "UTF-8"))
            return false;
    return true;
}

const char *template_build(struct isolate **built)
{
    static const struct isolate_hooks hooks = { .ended = finish_build };
    static char *no_variables[] = { NULL };
    struct vm_options options = { 0 };
    struct isolate *isolate = *built = template_set_defaults(&options) ? isolate_new(&options, NULL) : NULL;
    if (!isolate) {
        options_free(&options);
        return "cannot reserve memory for the boot template";
    }
    isolate->hooks = &hooks;
    isolate->environment = no_variables;
    isolate->is_template = true;
    sem_init(&finished, 0, 0);
    const char *failure = "cannot start a thread for the boot template";
    if (thread_spawn(isolate, 0, run_build, (void *)&failure))
        while (sem_wait(&finished) != 0)
            continue;
    if (failure)
        isolate_free(isolate);
    return failure;
}

/* The JDK names the properties that it reads with literals, and a literal is interned when its code first runs. So a
 * name that is not interned in the template has had no effect on it. */
static bool would_change_template(const struct isolate *first, struct property property)
{
    const char *frozen = options_property(&booted_with, property.name);
    return strchr(property.name, '.') && (!frozen || strcmp(frozen, property.value) != 0) &&
           !is_listed(property.name, renewed_properties, COUNT_OF(renewed_properties)) &&
           roots_template_has_interned(first, property.name);
}

/* Whether a rule for this class or package may reach one of the boot loader's. */
static bool names_the_jdk(const char *name)
{
    static const char *const roots[] = { "java.", "javax.", "jdk.", "sun.", "com.sun.", "org.w3c.", "org.xml." };
    size_t length = strlen(name);
    for (size_t i = 0; length && i < COUNT_OF(roots); i++)
        if (strncmp(name, roots[i], LESSER(length, strlen(roots[i]))) == 0)
            return true;
    return false;
}

bool template_suits(const struct isolate *first, const struct vm_options *options, const char *directory)
{
    if (options->shapes_modules || options->preview || options->no_finalization || options->system_assertions ||
        strcmp(options_property(options, "user.dir"), directory) != 0)
        return false;
    for (size_t i = 0; i < options->assertion_rules.count; i++)
        if (options->assertion_rules.items[i].enabled && names_the_jdk(options->assertion_rules.items[i].name))
            return false;
    for (size_t i = 0; i < options->properties.count; i++)
        if (would_change_template(first, options->properties.items[i]))
            return false;
    return true;
}

bool template_resume(struct thread *self)
{
    HANDLE_SCOPE(self);
    thread_bind_object(self, self, handle_new(self, self->isolate->origin->main_thread));
    const struct vm_options *options = &self->isolate->options;
    for (size_t i = 0; i < options->properties.count && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        handle name = string_new(self, options->properties.items[i].name);
        handle value = name ? string_new(self, options->properties.items[i].value) : NULL;
        call_static_named(self, HELPER, "setProperty", NULL, name, value);
    }
    for (size_t i = 0; i < COUNT_OF(renewed_classes) && !thread_failed(self); i++) {
        call_static_named(self, renewed_classes[i], "<clinit>", NULL);
        class_fix_constants(self, shape_cache_boot(renewed_classes[i], &(struct class_error){ 0 }));
    }
    call_static_named(self, HELPER, "renew", NULL);
    call_static_named(self, HELPER, "addZones", NULL);
    return !thread_failed(self) && thread_start_service(self, SERVICE_REFERENCES);
}
