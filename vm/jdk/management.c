/* The platform MXBeans of the runtime, class loading and the operating system, and the VM's options. They describe the
 * calling isolate alone. The JDK's management libraries are never loaded: what is not bound fails to link. */
#include "vm/gc/dump.h"
#include "vm/heap/heap.h"
#include "vm/jdk/internal.h"
#include "vm/jit/jit.h"

#include <poll.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static handle get_version(struct thread *self)
{
    return string_new(self, "4.0");
}

static void declare_support(struct thread *self)
{
    const char *const supported[] = {
        "currentThreadCpuTimeSupport",       "otherThreadCpuTimeSupport", "objectMonitorUsageSupport",
        "threadAllocatedMemorySupport",      "gcNotificationSupport",     "synchronizerUsageSupport",
        "threadContentionMonitoringSupport", "compTimeMonitoringSupport"
    };
    struct shape *shape = loader_load(self, NULL, "sun/management/VMManagementImpl");
    for (size_t i = 0; shape && i < COUNT_OF(supported); i++)
        FIELD(self, class_mirror(self, shape), shape_declared_field(shape, supported[i], "Z")->offset, jboolean) = true;
}

static jlong uptime_millis(struct thread *self)
{
    return (monotonic_nanos() - self->isolate->started_nanos) / 1000000;
}

static jlong start_millis(struct thread *self)
{
    jlong unset = 0, start = current_millis() - uptime_millis(self);
    return atomic_compare_exchange_strong(&self->isolate->jdk->start_millis, &unset, start) ? start : unset;
}

static jint processor_count(struct thread *self)
{
    return jdk_processor_count(self->isolate);
}

static jlong loaded_class_count(struct thread *self)
{
    return (jlong)classes_count(self->isolate).loaded;
}

static jlong unloaded_class_count(struct thread *self)
{
    return (jlong)classes_count(self->isolate).unloaded;
}

static jlong compiler_millis(struct thread *self)
{
    return jit_get_usage(self->isolate).compiler_nanos / 1000000;
}

static bool get_verbose_class(struct thread *self)
{
    return self->isolate->options.verbose_class;
}

static void set_verbose_class(struct thread *self, bool is_verbose)
{
    self->isolate->options.verbose_class = is_verbose;
}

/* To an isolate with a memory limit, that is the machine's memory, and there is no swap. */
static struct sysinfo machine_memory(struct thread *self)
{
    size_t limit = self->isolate->memory_limit, used = self->isolate->memory_used;
    struct sysinfo info = { .totalram = limit, .freeram = limit - LESSER(used, limit) };
    if (!limit)
        sysinfo(&info); /* in bytes, on a 64-bit kernel */
    return info;
}

static jlong total_memory(struct thread *self)
{
    return (jlong)machine_memory(self).totalram;
}

static jlong free_memory(struct thread *self)
{
    return (jlong)machine_memory(self).freeram;
}

static jlong total_swap(struct thread *self)
{
    return (jlong)machine_memory(self).totalswap;
}

static jlong free_swap(struct thread *self)
{
    return (jlong)machine_memory(self).freeswap;
}

static jlong committed_memory(struct thread *self)
{
    return (jlong)self->isolate->memory_used;
}

static jlong max_descriptors(void)
{
    return sysconf(_SC_OPEN_MAX);
}

/* Asks about each number, as a sandbox may hide /proc. The lowest free one is always used first, so the count ends at a
 * batch with none open. */
static jlong open_descriptors(void)
{
    struct pollfd batch[256];
    jlong count = 0, before = -1;
    for (int first = 0; count > before; first += (int)COUNT_OF(batch)) {
        before = count;
        for (size_t i = 0; i < COUNT_OF(batch); i++)
            batch[i] = (struct pollfd){ .fd = first + (int)i };
        if (poll(batch, COUNT_OF(batch), 0) < 0)
            return -1;
        for (size_t i = 0; i < COUNT_OF(batch); i++)
            count += !(batch[i].revents & POLLNVAL);
    }
    return count;
}

static jlong cpu_nanos(struct thread *self)
{
    return isolate_cpu_nanos(self->isolate);
}

/* The share of its processors that the isolate has used since the last sample. */
static jdouble load_since(struct thread *self, struct load_sample *last)
{
    struct isolate *isolate = self->isolate;
    struct load_sample now = { isolate_cpu_nanos(isolate), monotonic_nanos() - isolate->started_nanos };
    pthread_mutex_lock(&isolate->jdk->lock);
    struct load_sample before = *last;
    *last = now;
    pthread_mutex_unlock(&isolate->jdk->lock);
    double available = (double)(now.elapsed_nanos - before.elapsed_nanos) * jdk_processor_count(isolate);
    double load = available > 0 ? (double)(now.cpu_nanos - before.cpu_nanos) / available : 0;
    return GREATER(LESSER(load, 1), 0);
}

static jdouble process_load(struct thread *self)
{
    return load_since(self, &self->isolate->jdk->process_load);
}

/* An isolate's machine has nothing else on it. */
static jdouble machine_load(struct thread *self)
{
    return load_since(self, &self->isolate->jdk->machine_load);
}

/* The options of HotSpot that libraries ask about to size things, and that are true of Sunda too. */
enum { FLAG_COMPRESSED_REFERENCES, FLAG_ALIGNMENT, FLAG_MAX_HEAP, FLAG_COUNT };
static const char *const flag_names[FLAG_COUNT] = { "UseCompressedOops", "ObjectAlignmentInBytes", "MaxHeapSize" };

static jint flag_count(void)
{
    return FLAG_COUNT;
}

static handle get_flag_names(struct thread *self)
{
    return string_array(self, flag_names, FLAG_COUNT);
}

static handle flag_new(struct thread *self, int flag)
{
    struct heap_usage usage;
    heap_get_usage(self->isolate, &usage);
    jvalue number = { .j = flag == FLAG_MAX_HEAP ? (jlong)usage.maximum : 1 << REF_SHIFT };
    handle value =
        flag == FLAG_COMPRESSED_REFERENCES ? box_new(self, 'Z', (jvalue){ .z = true }) : box_new(self, 'J', number);
    handle origin =
        call_static_named(self, "com/sun/management/VMOption$Origin", "valueOf",
                          "(Ljava/lang/String;)Lcom/sun/management/VMOption$Origin;", optional_string(self, "DEFAULT"))
            .l;
    return call_constructor(self, "com/sun/management/internal/Flag", NULL, optional_string(self, flag_names[flag]),
                            value, false, false, origin);
}

/* With no names, all of them. */
static jint get_flags(struct thread *self, handle names, handle flags)
{
    jint count = 0;
    AUTO_FREE char *wanted = names ? string_text(self, element_get(self, names, 0)) : NULL;
    for (int flag = 0; flag < FLAG_COUNT && !thread_failed(self); flag++)
        if (!wanted || strcmp(wanted, flag_names[flag]) == 0)
            element_set(self, flags, count++, flag_new(self, flag));
    return count;
}

static void dump_heap(struct thread *self, handle bean UNUSED, handle name)
{
    AUTO_FREE char *path = string_text(self, name);
    int error = path ? heap_dump(self, path) : 0;
    if (error)
        throw_new(self, "java/io/IOException", "%s", strerror(error));
}

const struct binding management_bindings[] = {
    BIND_CLASS_AS("sun/management/VMManagementImpl", BINDING_NO_RECEIVER),
    BIND("getVersion0", get_version),
    BIND("initOptionalSupportFields", declare_support),
    BIND("getProcessId", getpid),
    BIND("getVmArguments0", system_vm_arguments),
    BIND("getStartupTime", start_millis),
    BIND("getUptime0", uptime_millis),
    BIND("getAvailableProcessors", processor_count),
    BIND("getTotalClassCount", loaded_class_count),
    BIND("getUnloadedClassCount", unloaded_class_count),
    BIND("getTotalCompileTime", compiler_millis),
    BIND("getVerboseClass", get_verbose_class),
    BIND_CLASS("sun/management/ClassLoadingImpl"),
    BIND("setVerboseClass", set_verbose_class),

    BIND_CLASS_AS("com/sun/management/internal/OperatingSystemImpl", BINDING_NO_RECEIVER),
    BIND("initialize0", native_nothing),
    BIND("getTotalMemorySize0", total_memory),
    BIND("getFreeMemorySize0", free_memory),
    BIND("getTotalSwapSpaceSize0", total_swap),
    BIND("getFreeSwapSpaceSize0", free_swap),
    BIND("getCommittedVirtualMemorySize0", committed_memory),
    BIND("getMaxFileDescriptorCount0", max_descriptors),
    BIND("getOpenFileDescriptorCount0", open_descriptors),
    BIND("getProcessCpuTime0", cpu_nanos),
    BIND("getProcessCpuLoad0", process_load),
    BIND("getCpuLoad0", machine_load),

    BIND_CLASS("com/sun/management/internal/Flag"),
    BIND("initialize", native_nothing),
    BIND("getInternalFlagCount", flag_count),
    BIND("getAllFlagNames", get_flag_names),
    BIND("getFlags", get_flags),
    BIND_CLASS("com/sun/management/internal/HotSpotDiagnostic"),
    BIND("dumpHeap0", dump_heap),

    /* With no flight recorder, event classes load and record nothing. */
    BIND_CLASS("jdk/jfr/internal/JVMSupport"),
    BIND_OVER("checkAvailability", "()Z", native_nothing),
    BIND_END,
};
