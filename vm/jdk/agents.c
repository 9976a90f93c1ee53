/* java.lang.instrument: starting -javaagent JARs, and showing them classes. An agent sees only its own isolate. */
#include "vm/heap/roots.h"
#include "vm/jdk/internal.h"
#include "vm/jit/jit.h"
#include "vm/link/redefine.h"

#include <stdio.h>
#include <unistd.h>

#define INSTRUMENTATION "sun/instrument/InstrumentationImpl"

/* Its address is the library's `nativeAgent`. It is a block of jdk_allocate, so it goes with the isolate. */
struct agent {
    struct agent *_Atomic next;
    ref *instrumentation;
    bool can_retransform;
    _Atomic bool has_transformers[2]; /* plain ones, and those that retransform */
};

/* Transforming */

struct subject {
    handle module, loader, name, redefined, domain;
    handle bytes; /* a byte[], replaced as agents change it */
};

/* Returns whether any agent changed the bytes. The library has already dropped what transformers throw. */
static bool run_transformers(struct thread *self, struct subject *subject, bool retransforming)
{
    bool is_changed = false;
    for (const struct agent *agent = self->isolate->jdk->agents; agent; agent = agent->next) {
        if (!agent->has_transformers[retransforming])
            continue;
        bool was_transforming = self->is_transforming;
        self->is_transforming = true;
        handle result = call_virtual_named(self, handle_new(self, *agent->instrumentation), "transform", NULL,
                                           subject->module, subject->loader, subject->name, subject->redefined,
                                           subject->domain, object_clone(self, subject->bytes), retransforming)
                            .l;
        self->is_transforming = was_transforming;
        subject->bytes = result ? result : subject->bytes;
        is_changed |= result != NULL;
    }
    return is_changed;
}

/* Retransformation starts again from `*base`: the bytes as the plain transformers leave them. */
static bool transform(struct thread *self, struct subject *subject, bool is_retransformation, handle *base)
{
    bool is_changed = !is_retransformation && run_transformers(self, subject, false);
    *base = subject->bytes;
    is_changed |= run_transformers(self, subject, true);
    if (is_changed && subject->module && FIELD(self, subject->module, known.Module_name, ref))
        call_static_named(self, "jdk/internal/module/Modules", "transformedByAgent", NULL, subject->module);
    return is_changed && !thread_failed(self);
}

bool jdk_wants_classes(const struct thread *self)
{
    /* The classes that a transformer itself needs are not shown to it. */
    for (const struct agent *agent = self->isolate->jdk->agents; agent && !self->is_transforming; agent = agent->next)
        if (agent->has_transformers[false] || agent->has_transformers[true])
            return true;
    return false;
}

handle jdk_transform_class(struct thread *self, const struct class_definition *definition, handle module, handle *base)
{
    struct subject subject = { .module = module,
                               .loader = definition->loader,
                               .domain = definition->protection_domain };
    subject.name = optional_string(self, definition->name);
    subject.bytes = optional_bytes(self, definition->bytes);
    return subject.bytes && transform(self, &subject, false, base) ? subject.bytes : NULL;
}

static struct subject subject_of(struct thread *self, struct shape *shape, handle bytes)
{
    handle mirror = class_mirror(self, shape);
    return (struct subject){ class_module(self, shape),
                             class_loader(self, shape),
                             optional_string(self, shape->name),
                             mirror,
                             field_get(self, mirror, known.Class_protectionDomain),
                             bytes };
}

static struct shape *prepare(struct thread *self, struct shape *shape, handle array)
{
    AUTO_FREE uint8_t *bytes = thread_failed(self) ? NULL : array_to_bytes(self, array);
    return bytes ? redefine_prepare(self, shape, (struct bytes){ bytes, array_length(self, array) }) : NULL;
}

/* Boot shapes are process-wide, so a transformer can change only the code of such a class. */
bool jdk_transform_boot_class(struct thread *self, struct shape *shape)
{
    HANDLE_SCOPE(self);
    handle base, bytes = optional_bytes(self, shape->file->bytes);
    struct subject subject = subject_of(self, shape, bytes);
    subject.redefined = NULL;
    if (thread_failed(self) || !transform(self, &subject, false, &base))
        return !thread_failed(self);
    struct shape *bodies = prepare(self, shape, subject.bytes);
    if (bodies) {
        field_set(self, class_mirror(self, shape), known.Class_vm_agent_bytes, base);
        bool is_done = redefine_commit(self, bodies);
        jit_honour_redirects(self->isolate);
        return is_done;
    }
    handle error = exception_take(self);
    AUTO_FREE char *reason = error ? string_text(self, call_virtual_named(self, error, "toString", NULL).l) : NULL;
    if (reason)
        dprintf(STDERR_FILENO, "WARNING: An agent's change to %s was left out: %s\n", describe_class(shape).text,
                reason);
    return !thread_failed(self);
}

static bool is_modifiable(struct thread *self, UNUSED struct agent *agent, handle mirror)
{
    const struct shape *shape = mirror_shape(self, mirror);
    return shape->file && !(shape->flags & SHAPE_HIDDEN) && shape != known.Continuation;
}

/* `request` is a Class to retransform, or a ClassDefinition. Stores what retransformation will start from. */
static struct shape *prepare_request(struct thread *self, handle request, handle bases, int32_t index)
{
    HANDLE_SCOPE(self);
    if (!request)
        return throw_null_pointer(self);
    bool is_retransformation = shape_of(self, request) == known.Class;
    handle mirror = is_retransformation ? request : named_get(self, request, "mClass");
    if (!is_modifiable(self, NULL, mirror))
        return throw_new(self, "java/lang/instrument/UnmodifiableClassException", "Invalid class");
    struct shape *shape = mirror_shape(self, mirror);
    handle bytes = is_retransformation ? field_get(self, mirror, known.Class_vm_agent_bytes)
                                       : named_get(self, request, "mClassFile");
    struct subject subject = subject_of(self, shape, bytes ? bytes : optional_bytes(self, shape->file->bytes));
    if (thread_failed(self))
        return NULL;
    handle base;
    transform(self, &subject, is_retransformation, &base);
    element_set(self, bases, index, base);
    return prepare(self, shape, subject.bytes);
}

/* All the classes change, or none does. */
static void redefine_all(struct thread *self, UNUSED struct agent *agent, handle requests)
{
    int32_t count = array_length(self, requests);
    handle bases = array_new(self, known.Object, count);
    handle numbers = bases ? array_new(self, shape_primitive('I'), count) : NULL;
    for (int32_t i = 0; i < count && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        const struct shape *bodies = prepare_request(self, element_get(self, requests, i), bases, i);
        ((uint32_t *)array_data(self, numbers))[i] = low_number(bodies);
    }
    for (int32_t i = 0; i < count && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        struct shape *bodies = low_pointer(((uint32_t *)array_data(self, numbers))[i]);
        if (redefine_commit(self, bodies))
            field_set(self, class_mirror(self, bodies), known.Class_vm_agent_bytes, element_get(self, bases, i));
    }
    jit_honour_redirects(self->isolate);
}

/* Starting */

static handle attribute(struct thread *self, handle attributes, const char *name)
{
    return call_virtual_named(self, attributes, "getValue", "(Ljava/lang/String;)Ljava/lang/String;",
                              optional_string(self, name))
        .l;
}

static bool is_set(struct thread *self, handle attributes, const char *name)
{
    return call_static_named(self, "java/lang/Boolean", "parseBoolean", NULL, attribute(self, attributes, name)).z;
}

static handle read_manifest(struct thread *self, const char *path)
{
    handle jar = call_constructor(self, "java/util/jar/JarFile", "(Ljava/lang/String;)V", optional_string(self, path));
    handle manifest = jar ? call_virtual_named(self, jar, "getManifest", NULL).l : NULL;
    if (!manifest)
        return throw_caused(self, INTERNAL_ERROR, "Error opening zip file or JAR manifest missing : %s", path);
    call_virtual_named(self, jar, "close", "()V");
    return call_virtual_named(self, manifest, "getMainAttributes", NULL).l;
}

static void append_path(struct thread *self, UNUSED struct agent *agent, handle path, bool to_boot_loader)
{
    if (to_boot_loader)
        (void)!loader_append_boot_path(self, path);
    else
        call_virtual_named(self, call_static_named(self, "java/lang/ClassLoader", "getSystemClassLoader", NULL).l,
                           "appendToClassPathForInstrumentation", NULL, path);
}

/* Its entries are parted by spaces, and relative to the agent's own folder. */
static void append_boot_class_path(struct thread *self, handle entries, const char *jar)
{
    AUTO_FREE char *text = entries ? string_text(self, entries) : NULL;
    const char *slash = strrchr(jar, '/');
    for (char *rest = text; rest && !thread_failed(self);) {
        const char *entry = strsep(&rest, " ");
        AUTO_FREE char *path = format_text("%.*s%s", *entry == '/' || !slash ? 0 : (int)(slash + 1 - jar), jar, entry);
        if (*entry && path)
            append_path(self, NULL, optional_string(self, path), true);
    }
}

static struct agent *add_agent(struct thread *self, handle attributes)
{
    struct agent *agent = thread_failed(self) ? NULL : jdk_allocate(self, sizeof *agent, "agent");
    if (!agent)
        return NULL;
    *agent = (struct agent){ .can_retransform = is_set(self, attributes, "Can-Retransform-Classes") };
    handle instrumentation = call_constructor(self, INSTRUMENTATION, "(JZZZ)V", agent,
                                              is_set(self, attributes, "Can-Redefine-Classes"), false, false);
    agent->instrumentation = instrumentation ? roots_new_global(self, deref(instrumentation), ROOT_STRONG) : NULL;
    if (!agent->instrumentation)
        return instrumentation ? throw_out_of_memory(self, "agent") : NULL;
    pthread_mutex_lock(&self->isolate->jdk->lock);
    struct agent *_Atomic *link = &self->isolate->jdk->agents;
    while (*link)
        link = &(*link)->next;
    *link = agent;
    pthread_mutex_unlock(&self->isolate->jdk->lock);
    return agent;
}

static void start_agent(struct thread *self, const char *jar, const char *options, bool is_launchers)
{
    HANDLE_SCOPE(self);
    const char *key = is_launchers ? "Launcher-Agent-Class" : "Premain-Class";
    handle attributes = read_manifest(self, jar), class_name = attribute(self, attributes, key);
    if (!class_name) {
        if (!thread_failed(self))
            throw_new(self, INTERNAL_ERROR, "Failed to find %s manifest attribute in %s", key, jar);
        return;
    }
    append_boot_class_path(self, attribute(self, attributes, "Boot-Class-Path"), jar);
    if (!is_launchers)
        append_path(self, NULL, optional_string(self, jar), false);
    const struct agent *agent = add_agent(self, attributes);
    if (agent)
        call_virtual_named(self, handle_new(self, *agent->instrumentation),
                           is_launchers ? "loadClassAndCallAgentmain" : "loadClassAndCallPremain", NULL,
                           call_virtual_named(self, class_name, "trim", NULL).l, optional_string(self, options));
}

bool jdk_start_agents(struct thread *self)
{
    const text_list *agents = &self->isolate->options.agents;
    for (size_t i = 0; i < agents->count && !thread_failed(self); i++) {
        AUTO_FREE char *jar = strdup(agents->items[i]);
        char *options = jar;
        if (!jar)
            return throw_out_of_memory(self, "agent");
        strsep(&options, "=");
        start_agent(self, jar, options, false);
    }
    return !thread_failed(self);
}

static void start_launcher_agent(struct thread *self, handle path)
{
    AUTO_FREE char *jar = string_text(self, path);
    if (jar)
        start_agent(self, jar, "", true);
}

/* The rest of the natives */

static bool can_retransform(UNUSED struct thread *self, const struct agent *agent)
{
    return agent->can_retransform;
}

static void set_has_transformers(UNUSED struct thread *self, struct agent *agent, bool has)
{
    agent->has_transformers[false] = has;
}

static void set_has_retransformers(UNUSED struct thread *self, struct agent *agent, bool has)
{
    agent->has_transformers[true] = has;
}

static handle all_classes(struct thread *self)
{
    return loader_list_classes(self, NULL, true);
}

static handle initiated_classes(struct thread *self, UNUSED struct agent *agent, handle loader)
{
    return loader_list_classes(self, loader, false);
}

static jlong object_size(struct thread *self, UNUSED struct agent *agent, handle object)
{
    return (jlong)heap_object_bytes(self->base, deref(object));
}

const struct binding agent_bindings[] = {
    BIND_CLASS_AS(INSTRUMENTATION, BINDING_NO_RECEIVER),
    BIND("isModifiableClass0", is_modifiable),
    BIND("isRetransformClassesSupported0", can_retransform),
    BIND("setHasTransformers", set_has_transformers),
    BIND("setHasRetransformableTransformers", set_has_retransformers),
    BIND("retransformClasses0", redefine_all),
    BIND("redefineClasses0", redefine_all),
    BIND("getAllLoadedClasses0", all_classes),
    BIND("getInitiatedClasses0", initiated_classes),
    BIND("getObjectSize0", object_size),
    BIND("appendToClassLoaderSearch0", append_path),
    BIND("loadAgent0", start_launcher_agent),
    BIND_END,
};
