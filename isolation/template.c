#include "isolation/template.h"
#include "vm/heap/heap.h"
#include "vm/heap/roots.h"
#include "vm/link/loader.h"
#include "vm/link/shape_cache.h"
#include "vm/runtime/call.h"
#include "vm/runtime/strings.h"
#include "vm/runtime/vm.h"

#include <semaphore.h>
#include <string.h>

#define HELPER "java/lang/SundaTemplate"

__asm__(".pushsection .rodata\n"
        "helper_class: .incbin \"isolation/" HELPER ".class\"\n"
        "helper_class_end:\n"
        ".popsection");
extern const uint8_t helper_class[] __attribute__((visibility("hidden")));
extern const uint8_t helper_class_end[] __attribute__((visibility("hidden")));

/* Written once, before any app starts. */
static struct {
    struct isolate *isolate;
    ref main_thread;
    struct vm_options booted_with; /* only the properties: all that the JDK had */
    const char *failure;
    sem_t finished;
} template;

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
    "java/util/TimeZone",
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

/* The name of something in the sealed template that each app must have for itself, or NULL. */
static const char *find_frozen_state(struct thread *self)
{
    for (size_t i = 0; i < COUNT_OF(private_classes); i++) {
        const struct shape *shape = loader_find_loaded(self, NULL, private_classes[i]);
        if (shape && class_state(self->base, shape) > CLASS_LINKED)
            return shape->name;
    }
    for (size_t i = 0; i < COUNT_OF(private_instances); i++) {
        const struct shape *shape = loader_find_loaded(self, NULL, private_instances[i]);
        for (ref object = 0; shape && (object = heap_next_sealed(self->isolate, object));)
            if (shape_is_subtype(object_shape(self->base, object), shape))
                return shape->name;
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
        if (!options_set_property(&template.booted_with, name, value))
            return false;
    }
    return texts != NULL;
}

static bool warm(struct thread *self)
{
    HANDLE_SCOPE(self);
    struct class_definition helper = { .name = HELPER, .bytes = { helper_class, helper_class_end - helper_class } };
    if (!boot_library(self) || !loader_define(self, &helper))
        return false;
    call_static_named(self, HELPER, "warm", NULL);
    return record_properties(self);
}

static const char *seal(struct thread *self)
{
    /* No thread enqueues references here, so what is pending would keep its garbage for ever. */
    do
        heap_collect(self, "Template");
    while (heap_take_pending_references(self));
    self->isolate->image = heap_seal(self);
    if (!self->isolate->image)
        return "cannot seal the boot template in a memory file";
    template.main_thread = self->object;
    const char *frozen = find_frozen_state(self);
    return frozen ? format_text("the boot template would share the state of %s between apps", frozen) : NULL;
}

static void build(struct thread *self, void *argument UNUSED)
{
    if (warm(self)) {
        template.failure = seal(self);
    } else {
        boot_report_failure(self);
        template.failure = "the JDK failed to boot";
    }
    isolate_end(self->isolate, 0);
    sem_post(&template.finished);
}

bool template_set_defaults(struct vm_options *options)
{
    static const char *const encodings[] = { "stdin.encoding", "stdout.encoding", "stderr.encoding" };
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        if (!options_set_property(options, encodings[i], "UTF-8"))
            return false;
    return true;
}

const char *template_build(void)
{
    struct vm_options options = { 0 };
    if (!template_set_defaults(&options) || !(template.isolate = isolate_new(&options, NULL)))
        return "cannot reserve memory for the boot template";
    static char *no_variables[] = { NULL };
    template.isolate->environment = no_variables;
    template.isolate->is_template = true;
    sem_init(&template.finished, 0, 0);
    if (!thread_spawn(template.isolate, 0, build, NULL))
        return "cannot start a thread for the boot template";
    while (sem_wait(&template.finished) != 0)
        continue;
    return template.failure;
}

/* The JDK names the properties that it reads with literals, and a literal is interned when its code first runs. So a
 * name that is not interned in the template has had no effect on it. */
static bool would_change_template(struct property property)
{
    const char *frozen = options_property(&template.booted_with, property.name);
    return strchr(property.name, '.') && (!frozen || strcmp(frozen, property.value) != 0) &&
           !is_listed(property.name, renewed_properties, COUNT_OF(renewed_properties)) &&
           roots_template_has_interned(template.isolate, property.name);
}

static bool names_the_jdk(const char *name)
{
    size_t length = strcspn(name, ".");
    return length > 0 && (strncmp(name, "java", length) == 0 || strncmp(name, "jdk", length) == 0 ||
                          strncmp(name, "sun", length) == 0);
}

const struct isolate *template_for(const struct vm_options *options, const char *directory)
{
    if (options->shapes_modules || options->preview || options->no_finalization || options->system_assertions ||
        strcmp(options_property(options, "user.dir"), directory) != 0)
        return NULL;
    for (size_t i = 0; i < options->assertion_rules.count; i++)
        if (options->assertion_rules.items[i].enabled && names_the_jdk(options->assertion_rules.items[i].name))
            return NULL;
    for (size_t i = 0; i < options->properties.count; i++)
        if (would_change_template(options->properties.items[i]))
            return NULL;
    return template.isolate;
}

bool template_resume(struct thread *self)
{
    HANDLE_SCOPE(self);
    thread_bind_object(self, self, handle_new(self, template.main_thread));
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
    for (size_t i = 0; i < template.isolate->deferred_threads.count && !thread_failed(self); i++)
        thread_start(self, handle_new(self, *template.isolate->deferred_threads.items[i]));
    return !thread_failed(self);
}
