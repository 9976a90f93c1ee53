/* jdk.internal.misc.Unsafe. An offset is a plain one into an object, or with no object an address.
 * A static's base is its class's mirror. */
#include "vm/jdk/jni_entry.h"
#include "vm/jit/jit.h"

#include <byteswap.h>

/* A long copy polls after this many bytes. */
enum { CHUNK_BYTES = 1 << 20 };

static inline void *address_of(struct thread *self, handle object, jlong offset)
{
    return object ? field_address(self, object, (size_t)offset) : (void *)offset;
}

/* On x86-64 every load acquires, so only a volatile store needs more than the plain form. */
#define DEFINE_ACCESS(Name, type, member, letter)                                                   \
    static type get_##Name(struct thread *self, handle object, jlong offset)                        \
    {                                                                                               \
        return *(volatile type *)address_of(self, object, offset);                                  \
    }                                                                                               \
    static void put_##Name(struct thread *self, handle object, jlong offset, type value)            \
    {                                                                                               \
        *(volatile type *)address_of(self, object, offset) = value;                                 \
    }                                                                                               \
    static void put_##Name##_volatile(struct thread *self, handle object, jlong offset, type value) \
    {                                                                                               \
        __atomic_store((type *)address_of(self, object, offset), &value, __ATOMIC_SEQ_CST);         \
    }
JNI_PRIMITIVES(DEFINE_ACCESS) // NOLINT(bugprone-macro-parentheses)

static handle get_Reference(struct thread *self, handle object, jlong offset)
{
    return handle_new(self, surviving(self->base, *(volatile ref *)address_of(self, object, offset)));
}

static void mark_store(struct thread *self, handle object, jlong offset)
{
    card_mark(self->base, ((size_t)deref(object) << REF_SHIFT) + (size_t)offset);
}

static void put_Reference(struct thread *self, handle object, jlong offset, handle value)
{
    __atomic_store_n((ref *)address_of(self, object, offset), deref(value), __ATOMIC_RELEASE);
    mark_store(self, object, offset);
}

static void put_Reference_volatile(struct thread *self, handle object, jlong offset, handle value)
{
    __atomic_store_n((ref *)address_of(self, object, offset), deref(value), __ATOMIC_SEQ_CST);
    mark_store(self, object, offset);
}

static jint exchange_int(struct thread *self, handle object, jlong offset, jint expected, jint value)
{
    return __sync_val_compare_and_swap((jint *)address_of(self, object, offset), expected, value);
}

static jlong exchange_long(struct thread *self, handle object, jlong offset, jlong expected, jlong value)
{
    return __sync_val_compare_and_swap((jlong *)address_of(self, object, offset), expected, value);
}

static handle exchange_reference(struct thread *self, handle object, jlong offset, handle expected, handle value)
{
    ref found = __sync_val_compare_and_swap((ref *)address_of(self, object, offset), deref(expected), deref(value));
    mark_store(self, object, offset);
    return handle_new(self, surviving(self->base, found));
}

static bool set_int_if(struct thread *self, handle object, jlong offset, jint expected, jint value)
{
    return exchange_int(self, object, offset, expected, value) == expected;
}

static bool set_long_if(struct thread *self, handle object, jlong offset, jlong expected, jlong value)
{
    return exchange_long(self, object, offset, expected, value) == expected;
}

static bool set_reference_if(struct thread *self, handle object, jlong offset, handle expected, handle value)
{
    return deref(exchange_reference(self, object, offset, expected, value)) == deref(expected);
}

static void full_fence(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

static void *allocate_memory(struct thread *self, jlong bytes)
{
    return jdk_allocate(self, (size_t)bytes, "native memory");
}

static void free_memory(struct thread *self, void *memory)
{
    jdk_free(self->isolate, memory);
}

static void *reallocate_memory(struct thread *self, void *old, jlong bytes)
{
    void *memory = allocate_memory(self, bytes);
    if (memory) {
        memcpy(memory, old, LESSER(jdk_allocated_bytes(old), (size_t)bytes));
        free_memory(self, old);
    }
    return memory;
}

static void set_memory(struct thread *self, handle object, jlong offset, jlong bytes, jbyte value)
{
    for (jlong done = 0; done < bytes && (done == 0 || thread_poll(self)); done += CHUNK_BYTES)
        memset(address_of(self, object, offset + done), value, (size_t)LESSER(bytes - done, CHUNK_BYTES));
}

static void swap_bytes(void *memory, size_t bytes, jlong unit)
{
    for (char *at = memory; at < (char *)memory + bytes; at += unit) {
        if (unit == 2)
            *(uint16_t *)at = bswap_16(*(uint16_t *)at);
        else if (unit == 4)
            *(uint32_t *)at = bswap_32(*(uint32_t *)at);
        else
            *(uint64_t *)at = bswap_64(*(uint64_t *)at);
    }
}

/* Reverses the bytes of each `unit`. The ranges may overlap. */
static void copy_swapped(struct thread *self, handle source, jlong from, handle target, jlong to, jlong bytes,
                         jlong unit)
{
    bool backwards = (char *)address_of(self, target, to) > (char *)address_of(self, source, from);
    for (jlong done = 0; done < bytes && (done == 0 || thread_poll(self)); done += CHUNK_BYTES) {
        jlong size = LESSER(bytes - done, CHUNK_BYTES), start = backwards ? bytes - done - size : done;
        void *chunk =
            memmove(address_of(self, target, to + start), address_of(self, source, from + start), (size_t)size);
        if (unit > 1)
            swap_bytes(chunk, (size_t)size, unit);
    }
}

static void copy_memory(struct thread *self, handle source, jlong from, handle target, jlong to, jlong bytes)
{
    copy_swapped(self, source, from, target, to, bytes, 1);
}

static const struct field *checked_field(struct thread *self, handle reflected, unsigned staticness)
{
    const struct field *field = reflected_field(self, reflected);
    return (field->access & ACC_STATIC) == staticness ? field : throw_new(self, ILLEGAL_ARGUMENT, NULL);
}

static jlong instance_field_offset(struct thread *self, handle reflected)
{
    const struct field *field = checked_field(self, reflected, 0);
    return field ? field->offset : 0;
}

static jlong static_field_offset(struct thread *self, handle reflected)
{
    const struct field *field = checked_field(self, reflected, ACC_STATIC);
    if (field && !jit_final_may_change(self->isolate, field))
        throw_out_of_memory(self, "Metaspace");
    return field ? field->offset : 0;
}

static handle static_field_base(struct thread *self, handle reflected)
{
    const struct field *field = checked_field(self, reflected, ACC_STATIC);
    return field ? class_mirror(self, field->holder) : NULL;
}

static jlong named_field_offset(struct thread *self, handle mirror, handle name)
{
    AUTO_FREE char *text = string_text(self, name);
    const struct field *field = text ? shape_declared_field(mirror_shape(self, mirror), text, NULL) : NULL;
    if (text && !field)
        throw_new(self, INTERNAL_ERROR, "%s", text);
    return field ? field->offset : 0;
}

static bool should_be_initialised(struct thread *self, handle mirror)
{
    const struct shape *shape = mirror_shape(self, mirror);
    return shape->file && class_state(self->base, shape) != CLASS_INITIALISED;
}

static bool ensure_initialised(struct thread *self, handle mirror)
{
    return !should_be_initialised(self, mirror) || class_initialise(self, mirror_shape(self, mirror));
}

static const struct shape *checked_array(struct thread *self, handle mirror)
{
    const struct shape *shape = mirror_shape(self, mirror);
    return shape_is_array(shape) ? shape : throw_new(self, ILLEGAL_ARGUMENT, "not an array class");
}

static jint array_base_offset(struct thread *self, handle mirror)
{
    const struct shape *shape = checked_array(self, mirror);
    return shape ? (jint)array_data_offset(shape->element_shift) : 0;
}

static jint array_index_scale(struct thread *self, handle mirror)
{
    const struct shape *shape = checked_array(self, mirror);
    return shape ? 1 << shape->element_shift : 0;
}

static handle allocate_instance(struct thread *self, handle mirror)
{
    return mirror ? instance_allocate(self, mirror_shape(self, mirror)) : throw_null_pointer(self);
}

static void throw_exception(struct thread *self, handle exception)
{
    if (exception)
        throw_object(self, exception);
    else
        throw_null_pointer(self);
}

static void unpark(struct thread *self, handle object)
{
    struct thread *thread = is_instance(self, object, known.Thread) ? thread_of(self, object) : NULL;
    if (thread)
        thread_unpark(thread);
}

static jint get_load_average(struct thread *self, handle averages, jint count)
{
    return getloadavg(array_data(self, averages), count);
}

static bool is_accessing_memory(const struct thread *thread)
{
    enum { MAX_ACCESS_DEPTH = 10 }; /* the library keeps an access this close to its @Scoped method */
    struct stack_walk walk = stack_walk(thread);
    for (int depth = 0; depth < MAX_ACCESS_DEPTH && stack_walk_next(&walk); depth++)
        if (walk.method->info->member.annotated & ANNOTATED_SCOPED)
            return true;
    return false;
}

/* A shared arena is already marked closed, so new accesses fail. Its memory may go once each thread has been seen
 * outside any access. */
static void close_scope(struct thread *self)
{
    handle threads = threads_list(self);
    for (int32_t waiting = threads ? 1 : 0; waiting;) {
        waiting = 0;
        safepoint_begin(self);
        for (int32_t i = 0; i < array_length(self, threads); i++) {
            HANDLE_SCOPE(self);
            handle object = element_get(self, threads, i);
            const struct thread *thread = object ? thread_of(self, object) : NULL;
            if (thread && thread != self && is_accessing_memory(thread))
                waiting++;
            else
                element_set(self, threads, i, NULL);
        }
        safepoint_end(self);
        if (waiting && !thread_block(self, self->wakeups, monotonic_nanos() + 50000))
            return;
    }
}

#define BIND_ACCESS(Name, ...)                                                                              \
    BIND("get" #Name, get_##Name), BIND("get" #Name "Volatile", get_##Name), BIND("put" #Name, put_##Name), \
        BIND("put" #Name "Volatile", put_##Name##_volatile),

const struct binding unsafe_bindings[] = {
    BIND_CLASS_AS("jdk/internal/misc/Unsafe", BINDING_NO_RECEIVER | BINDING_RAW_MEMORY),
    BIND("compareAndExchangeInt", exchange_int),
    BIND("compareAndExchangeLong", exchange_long),
    BIND("compareAndExchangeReference", exchange_reference),
    BIND("compareAndSetInt", set_int_if),
    BIND("compareAndSetLong", set_long_if),
    BIND("compareAndSetReference", set_reference_if),
    BIND("setMemory0", set_memory),
    BIND("copyMemory0", copy_memory),
    BIND("copySwapMemory0", copy_swapped),
    JNI_PRIMITIVES(BIND_ACCESS) BIND_ACCESS(Reference)

        BIND_CLASS_AS("jdk/internal/misc/Unsafe", BINDING_NO_RECEIVER),
    BIND("registerNatives", native_nothing),
    BIND("fullFence", full_fence),
    BIND("allocateMemory0", allocate_memory),
    BIND("reallocateMemory0", reallocate_memory),
    BIND("freeMemory0", free_memory),
    BIND("objectFieldOffset0", instance_field_offset),
    BIND("objectFieldOffset1", named_field_offset),
    BIND("staticFieldOffset0", static_field_offset),
    BIND("staticFieldBase0", static_field_base),
    BIND("shouldBeInitialized0", should_be_initialised),
    BIND("ensureClassInitialized0", ensure_initialised),
    BIND("arrayBaseOffset0", array_base_offset),
    BIND("arrayIndexScale0", array_index_scale),
    BIND("allocateInstance", allocate_instance),
    BIND("throwException", throw_exception),
    BIND("park", thread_park),
    BIND("unpark", unpark),
    BIND("getLoadAverage0", get_load_average),

    BIND_CLASS("jdk/internal/misc/ScopedMemoryAccess"),
    BIND("registerNatives", native_nothing),
    BIND("closeScope0", close_scope),
    BIND_END,
};
