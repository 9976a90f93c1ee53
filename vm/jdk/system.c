/* Object, System, Runtime, references, properties, and the features that the VM reports as off. */
#include "config.h"
#include "vm/base/machine_limits.h"
#include "vm/heap/heap.h"
#include "vm/jdk/internal.h"
#include "vm/runtime/monitor.h"
#include "vm/runtime/vm.h"

#include <errno.h>
#include <sched.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static handle get_class(struct thread *self, handle object)
{
    return class_mirror(self, shape_of(self, object));
}

static jint identity_hash(struct thread *self, handle object)
{
    return object ? object_hash(self, deref(object)) : 0;
}

static void notify_one(struct thread *self, handle object)
{
    monitor_notify(self, object, false);
}

static void notify_all(struct thread *self, handle object)
{
    monitor_notify(self, object, true);
}

static void wait_for(struct thread *self, handle object, jlong millis)
{
    if (millis < 0)
        throw_new(self, ILLEGAL_ARGUMENT, "timeout value is negative");
    else
        monitor_wait(self, object, millis);
}

static jint float_to_bits(struct thread *self UNUSED, jfloat value)
{
    return (jvalue){ .f = value }.i;
}

static jfloat float_from_bits(struct thread *self UNUSED, jint bits)
{
    return (jvalue){ .i = bits }.f;
}

static jlong double_to_bits(struct thread *self UNUSED, jdouble value)
{
    return (jvalue){ .d = value }.j;
}

static jdouble double_from_bits(struct thread *self UNUSED, jlong bits)
{
    return (jvalue){ .j = bits }.d;
}

/* The time since a given second, or -1 if that is more than 2^32 seconds away. */
static jlong nanos_since(struct thread *self UNUSED, jlong second)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    jlong seconds = now.tv_sec - second, limit = (jlong)1 << 32;
    return seconds >= limit || seconds <= -limit ? -1 : seconds * 1000000000 + now.tv_nsec;
}

static jlong nanos_per_second(void)
{
    return 1000000000;
}

static jlong elapsed_nanos(struct thread *self)
{
    return monotonic_nanos() - self->isolate->started_nanos;
}

int32_t jdk_processor_count(const struct isolate *isolate)
{
    uint32_t limit = isolate->processors;
    return (int32_t)(limit ? limit : processors_allowed());
}

static jint available_processors(struct thread *self)
{
    return jdk_processor_count(self->isolate);
}

struct heap_usage system_heap_usage(struct thread *self)
{
    struct heap_usage usage;
    heap_get_usage(self->isolate, &usage);
    return usage;
}

static jlong free_memory(struct thread *self)
{
    struct heap_usage usage = system_heap_usage(self);
    return (jlong)(usage.committed - LESSER(usage.used, usage.committed));
}

static jlong total_memory(struct thread *self)
{
    return (jlong)system_heap_usage(self).committed;
}

static jlong max_memory(struct thread *self)
{
    return (jlong)system_heap_usage(self).maximum;
}

/* The library calls System.gc when direct buffers reach their limit, and needs only to learn which are dead. */
static bool seeks_dead_buffers(struct thread *self)
{
    struct stack_walk walk = stack_walk(self);
    for (unsigned depth = 0; depth < 3; depth++)
        if (!stack_walk_next(&walk))
            return false;
    return strcmp(walk.method->holder->name, "java/nio/Bits") == 0;
}

static void collect(struct thread *self)
{
    if (!self->isolate->options.no_explicit_gc)
        (seeks_dead_buffers(self) ? heap_collect_beside : heap_collect)(self, "System.gc()");
}

static void halt(struct thread *self, jint code)
{
    if (isolate_owns_process(self->isolate))
        exit(code);
    isolate_end(self->isolate, code);
    while (thread_poll(self))
        continue;
}

/* Most apps never need the finalizer's thread or the cleaner's, so each starts when there may be work for it. One that
 * a limit keeps from starting gets another chance with the next such reference. */
static handle take_pending_references(struct thread *self)
{
    handle list = handle_new(self, heap_take_pending_references(self));
    bool has[STRENGTH_PHANTOM + 1] = { 0 };
    for (ref *at = (ref *)handle_new(self, deref(list)); at && *at;) {
        has[object_shape(self->base, *at)->strength] = true;
        *at = *(ref *)(object_address(self->base, *at) + known.Reference_discovered);
        if (!thread_poll(self))
            return NULL;
    }
    if (has[STRENGTH_FINAL] && !thread_start_service(self, SERVICE_FINALIZER))
        exception_take(self);
    if (has[STRENGTH_PHANTOM] && !thread_start_service(self, SERVICE_CLEANER))
        exception_take(self);
    return list;
}

static bool refers_to(struct thread *self, handle reference, handle object)
{
    return deref(field_get(self, reference, known.Reference_referent)) == deref(object);
}

static void clear_reference(struct thread *self, handle reference)
{
    field_set(self, reference, known.Reference_referent, NULL);
}

static bool finalization_is_enabled(struct thread *self)
{
    return !self->isolate->options.no_finalization;
}

static bool preview_is_enabled(struct thread *self)
{
    return self->isolate->options.preview;
}

handle system_vm_arguments(struct thread *self)
{
    const text_list *arguments = &self->isolate->options.vm_arguments;
    return string_array(self, arguments->items, arguments->count);
}

/* Names and values in turn. Of two with the same name the later wins. */
static handle vm_properties(struct thread *self)
{
    const struct vm_options *options = &self->isolate->options;
    const char *inherited = isolate_owns_process(self->isolate) ? getenv("LD_LIBRARY_PATH") : NULL;
    AUTO_FREE char *boot_path = format_text("%s/lib", vm_jdk_home());
    AUTO_FREE char *library_path = format_text("%s%s/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib",
                                               inherited ? inherited : "", inherited ? ":" : "");
    const struct property defaults[] = {
        { "java.home", vm_jdk_home() },
        { "java.class.path", "" },
        { "java.library.path", library_path },
        { "sun.boot.library.path", boot_path },
        { "java.vm.info", options->interpret_only ? "interpreted mode" : "mixed mode" },
        { "java.vm.compressedOopsMode", "Non-zero based" },
        { "sun.management.compiler", "Sunda 64-Bit Compiler" },
    };
    const struct property fixed[] = {
        { "java.vm.specification.name", "Java Virtual Machine Specification" },
        { "java.vm.specification.vendor", "Oracle Corporation" },
        { "java.vm.specification.version", "25" },
        { "java.vm.name", "Sunda 64-Bit Server VM" },
        { "java.vm.vendor", "Sunda" },
        { "java.vm.version", PACKAGE_VERSION },
        { "jdk.debug", "release" },
    };
    size_t count = COUNT_OF(defaults) + options->properties.count + COUNT_OF(fixed);
    AUTO_FREE struct property *all = calloc(count, sizeof *all);
    if (!all || !boot_path || !library_path)
        return throw_out_of_memory(self, "system properties");
    memcpy(all, defaults, sizeof defaults);
    for (size_t i = 0; i < options->properties.count; i++)
        all[COUNT_OF(defaults) + i] = options->properties.items[i];
    memcpy(all + count - COUNT_OF(fixed), fixed, sizeof fixed);
    return string_array(self, (const char *const *)all, 2 * count);
}

/* Names and values in turn, as bytes. */
static handle get_environment(struct thread *self)
{
    char **entries = self->isolate->environment ? self->isolate->environment : environ;
    int32_t length = 0, count = 0;
    while (entries && entries[length])
        length++;
    handle parts = boot_array_new(self, "[B", 2 * length);
    for (int32_t i = 0; i < length && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        const char *equals = strchr(entries[i], '=');
        if (!equals)
            continue;
        element_set(self, parts, count++, array_from_bytes(self, entries[i], (size_t)(equals - entries[i])));
        element_set(self, parts, count++,
                    optional_bytes(self, (struct bytes){ (const uint8_t *)equals + 1, (uint32_t)strlen(equals + 1) }));
    }
    return array_trimmed(self, parts, count);
}

static handle same_object(struct thread *self UNUSED, handle object)
{
    return object;
}

static handle temporary_directory(struct thread *self)
{
    return string_new(self, "/tmp");
}

/* Counters are on the heap, so each copy of the template has its own. No tool outside reads them. */
static handle counter_buffer(struct thread *self, jint bytes)
{
    return call_static_named(self, "java/nio/ByteBuffer", "allocate", NULL, bytes).l;
}

static handle create_long_counter(struct thread *self, handle name UNUSED, jint variability UNUSED, jint units UNUSED,
                                  jlong value)
{
    handle buffer = counter_buffer(self, sizeof value);
    if (buffer)
        memcpy(array_data(self, named_get(self, buffer, "hb")), &value, sizeof value);
    return buffer;
}

static handle create_bytes_counter(struct thread *self, handle name UNUSED, jint variability UNUSED, jint units UNUSED,
                                   handle value, jint capacity)
{
    handle buffer = value ? counter_buffer(self, capacity) : throw_null_pointer(self);
    if (buffer)
        array_copy(self, value, 0, named_get(self, buffer, "hb"), 0, LESSER(capacity, array_length(self, value)));
    return buffer;
}

/* With no lanes the vector API runs as plain Java. */
static jint max_lane_count(void)
{
    return -1;
}

static handle no_cpu_features(struct thread *self)
{
    return string_new(self, "");
}

/* Puts a dead socket behind a descriptor that threads may be blocked on. libnio keeps one such socket in a C static,
 * but its number means nothing in another isolate's table. */
static void pre_close(struct thread *self, handle holder)
{
    int descriptor = NAMED_FIELD(self, holder, "fd", jint), pair[2] = { -1, -1 };
    thread_become_safe(self);
    bool succeeded = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 && dup2(pair[0], descriptor) >= 0;
    int error = errno;
    close(pair[0]);
    close(pair[1]);
    thread_become_managed(self);
    if (!succeeded && !thread_failed(self))
        throw_new(self, "java/io/IOException", "%s", strerrordesc_np(error));
}

const struct binding system_bindings[] = {
    BIND_CLASS("sun/nio/ch/UnixDispatcher"),
    BIND("init", native_nothing),
    BIND("preClose0", pre_close),

    BIND_CLASS("java/lang/Object"),
    BIND_OVER("<init>", "()V", object_constructed),
    BIND("getClass", get_class),
    BIND("hashCode", identity_hash),
    BIND("clone", object_clone),
    BIND("notify", notify_one),
    BIND("notifyAll", notify_all),
    BIND("wait0", wait_for),

    BIND_CLASS("java/lang/String"),
    BIND("intern", string_intern),
    BIND_CLASS("java/lang/Float"),
    BIND("floatToRawIntBits", float_to_bits),
    BIND("intBitsToFloat", float_from_bits),
    BIND_CLASS("java/lang/Double"),
    BIND("doubleToRawLongBits", double_to_bits),
    BIND("longBitsToDouble", double_from_bits),

    BIND_CLASS("java/lang/System"),
    BIND("registerNatives", native_nothing),
    BIND("currentTimeMillis", current_millis),
    BIND("nanoTime", monotonic_nanos),
    BIND("arraycopy", array_copy),
    BIND("identityHashCode", identity_hash),

    BIND_CLASS("java/lang/Runtime"),
    BIND("availableProcessors", available_processors),
    BIND("freeMemory", free_memory),
    BIND("totalMemory", total_memory),
    BIND("maxMemory", max_memory),
    BIND("gc", collect),
    BIND_CLASS("java/lang/Shutdown"),
    BIND("beforeHalt", native_nothing),
    BIND("halt0", halt),

    BIND_CLASS("java/lang/ref/Reference"),
    BIND("getAndClearReferencePendingList", take_pending_references),
    BIND("hasReferencePendingList", heap_has_pending_references),
    BIND("waitForReferencePendingList", heap_wait_for_pending_references),
    BIND("refersTo0", refers_to),
    BIND("clear0", clear_reference),
    BIND_CLASS("java/lang/ref/PhantomReference"),
    BIND("refersTo0", refers_to),
    BIND("clear0", clear_reference),
    BIND_CLASS("java/lang/ref/Finalizer"),
    BIND("isFinalizationEnabled", finalization_is_enabled),
    BIND("reportComplete", native_nothing),

    BIND_CLASS("java/lang/ProcessEnvironment"),
    BIND("environ", get_environment),
    BIND_CLASS("jdk/internal/util/SystemProps$Raw"),
    BIND("vmProperties", vm_properties),
    BIND_CLASS("jdk/internal/misc/VM"),
    BIND("initialize", native_nothing),
    BIND("getNanoTimeAdjustment", nanos_since),
    BIND("getRuntimeArguments", system_vm_arguments),
    BIND_CLASS("jdk/internal/misc/PreviewFeatures"),
    BIND("isPreviewEnabled", preview_is_enabled),
    BIND_CLASS("jdk/internal/vm/VMSupport"),
    BIND("initAgentProperties", same_object),
    BIND("getVMTemporaryDirectory", temporary_directory),

    BIND_CLASS_AS("jdk/internal/perf/Perf", BINDING_NO_RECEIVER),
    BIND("registerNatives", native_nothing),
    BIND("createLong", create_long_counter),
    BIND("createByteArray", create_bytes_counter),
    BIND("highResCounter", elapsed_nanos),
    BIND("highResFrequency", nanos_per_second),
    BIND("attach0", native_unsupported),
    BIND("detach", native_nothing),

    /* Class data sharing is off. */
    BIND_CLASS("jdk/internal/misc/CDS"),
    BIND("getCDSConfigStatus", native_nothing),
    BIND("initializeFromArchive", native_nothing),
    BIND("getRandomSeedForDumping", native_nothing),
    BIND("needsClassInitBarrier0", native_nothing),
    BIND("logLambdaFormInvoker", native_nothing),
    BIND("defineArchivedModules", native_unsupported),
    BIND("dumpClassList", native_unsupported),
    BIND("dumpDynamicArchive", native_unsupported),
    BIND_CLASS("java/lang/invoke/LambdaProxyClassArchive"),
    BIND("addToArchive", native_nothing),
    BIND("findFromArchive", native_nothing),

    /* An isolate's limits are its own, not the container's. */
    BIND_CLASS("jdk/internal/platform/CgroupMetrics"),
    BIND("isUseContainerSupport", native_nothing),
    BIND("isContainerized0", native_nothing),

    BIND_CLASS("jdk/internal/vm/vector/VectorSupport"),
    BIND("registerNatives", native_nothing),
    BIND("getMaxLaneCount", max_lane_count),
    BIND("getCPUFeatures", no_cpu_features),
    BIND_END,
};
