/* Calls through the foreign function API. The JDK's linker takes a call apart into primitive values and says where each
 * goes. For every such arrangement there is a static native method, which a direct method handle calls. Compiled code
 * names these methods, so they are process-wide and stay. */
#include "vm/jdk/storage.h"
#include "vm/runtime/fault.h"
#include "vm/x86/stubs.h"

#include <errno.h>

enum { CAPTURE_ERRNO = 4 }; /* in CapturableState's mask */

struct move {
    uint16_t word;
    uint8_t local;
    bool is_in_heap; /* the local is an array or null, and the next one an offset from that */
};

struct arrangement {
    struct word_counts counts;
    struct result_places results;
    bool captures_errno, is_critical;
    uint8_t move_count;
    struct move moves[MAX_ARGUMENT_SLOTS];
};

struct downcall {
    struct method method;
    struct method_info info;
    struct downcall *next;
    struct arrangement arrangement;
};

static struct {
    pthread_mutex_t lock;
    struct table by_descriptor; /* to a list */
} downcalls = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Calling */

struct call {
    const struct arrangement *arrangement;
    struct returned result;
    union {
        union outgoing out;
        uint64_t words[WORD_END];
    };
};

static void *pointer_in(const struct call *call, unsigned word)
{
    return (void *)(uintptr_t)call->words[word];
}

/* A pair of one kind comes back in other registers than struct returned does. */
static __attribute__((noinline)) void call_for_two_results(struct call *call)
{
    struct integers {
        uint64_t first, second;
    };
    struct vectors {
        double first, second;
    };
    union {
        struct integers integers;
        struct vectors vectors;
        struct returned mixed;
        uint64_t words[2];
    } result;
    const struct result_places *places = &call->arrangement->results;
    void *function = pointer_in(call, WORD_TARGET);
    if (places->is_vector[0] != places->is_vector[1])
        result.mixed = call_c(function, &call->out, &call->arrangement->counts);
    else if (places->is_vector[0])
        result.vectors = CALL_C(struct vectors, function, REGISTER_VALUES(call->out), call->out.all);
    else
        result.integers = CALL_C(struct integers, function, REGISTER_VALUES(call->out), call->out.all);
    bool is_swapped = places->is_vector[0] && !places->is_vector[1];
    uint64_t *buffer = pointer_in(call, WORD_RETURN_BUFFER);
    buffer[0] = result.words[is_swapped];
    buffer[second_result_index(places)] = result.words[!is_swapped];
}

static void make_call(void *context)
{
    struct call *call = context;
    if (unlikely(call->arrangement->results.count == 2))
        call_for_two_results(call);
    else
        call->result = call_c(pointer_in(call, WORD_TARGET), &call->out, &call->arrangement->counts);
    if (call->arrangement->captures_errno)
        *(int *)pointer_in(call, WORD_CAPTURED_STATE) = errno;
}

/* A critical function has promised to be brief, and the thread stays managed so that nothing moves. */
uint64_t downcall_run(struct thread *self, const struct method *method, const uint64_t *locals)
{
    HANDLE_SCOPE(self);
    const struct arrangement *arrangement = &((const struct downcall *)method)->arrangement;
    struct call call;
    call.arrangement = arrangement;
    call.result = (struct returned){ 0 };
    for (const struct move *move = arrangement->moves; move < arrangement->moves + arrangement->move_count; move++) {
        const uint64_t *local = locals - move->local;
        call.words[move->word] =
            !move->is_in_heap ? *local
                              : local[-1] + ((ref)*local ? (uintptr_t)object_address(self->base, (ref)*local) : 0);
    }
    class_mirror(self, known.Object); /* as in jni_begin_frame */
    if (!arrangement->is_critical)
        thread_become_safe(self);
    fault_guard_foreign(self, make_call, &call);
    if (!arrangement->is_critical)
        thread_become_managed(self);
    return unlikely(thread_failed(self)) ? 0 : result_bits(method->result_type, call.result);
}

/* Linking */

static void arrange_arguments(struct thread *self, struct arrangement *arrangement, const char *descriptor,
                              handle storages)
{
    int32_t index = 0;
    unsigned local = 0;
    for (const char *type = descriptor + 1; *type != ')'; type = descriptor_skip(type)) {
        HANDLE_SCOPE(self);
        handle storage = element_get(self, storages, index++);
        if (storage)
            arrangement->moves[arrangement->move_count++] =
                (struct move){ storage_word(self, storage, &arrangement->counts), (uint8_t)local,
                               descriptor_is_reference(*type) };
        local += descriptor_slots(*type);
    }
}

static void set_up_method(struct downcall *downcall, const char *descriptor)
{
    uint16_t access = ACC_PRIVATE | ACC_STATIC | ACC_NATIVE;
    downcall->info.member = (struct member_info){
        .name = "linkToNative", .descriptor = descriptor, .access = access, .annotated = ANNOTATED_HIDDEN
    };
    downcall->method = (struct method){ .entry = stubs.entries[METHOD_NATIVE],
                                        .holder = known.MethodHandle,
                                        .info = &downcall->info,
                                        .access = access,
                                        .argument_slots = (uint8_t)descriptor_parameter_slots(descriptor),
                                        .kind = METHOD_NATIVE,
                                        .dispatch = DISPATCH_DIRECT,
                                        .result_type = strchr(descriptor, ')')[1],
                                        .is_downcall = true };
}

/* With the lock held. NULL when the system has no memory. */
static struct downcall *find_or_add(const char *descriptor, const struct arrangement *arrangement)
{
    struct table_key key = { .name = descriptor };
    struct downcall *first = (struct downcall *)table_get(&downcalls.by_descriptor, key);
    for (struct downcall *downcall = first; downcall; downcall = downcall->next)
        if (memcmp(&downcall->arrangement, arrangement, sizeof *arrangement) == 0)
            return downcall;
    size_t bytes = sizeof(struct downcall) + strlen(descriptor) + 1;
    struct downcall *downcall = low_alloc(bytes);
    if (!downcall)
        return NULL;
    *downcall = (struct downcall){ .next = first, .arrangement = *arrangement };
    set_up_method(downcall, memcpy(downcall + 1, descriptor, bytes - sizeof *downcall));
    if (table_put(&downcalls.by_descriptor, key, (uintptr_t)downcall))
        return downcall;
    low_free(downcall, bytes);
    return NULL;
}

/* Zero makes the caller throw OutOfMemoryError. */
static jlong make_stub(struct thread *self, handle type, handle abi UNUSED, handle arguments, handle results,
                       bool needs_return_buffer UNUSED, jint captured, bool needs_transition)
{
    handle text = call_virtual_named(self, type, "toMethodDescriptorString", NULL).l;
    char *descriptor = text ? string_text(self, text) : NULL;
    if (!descriptor)
        return 0;
    struct arrangement arrangement = { .results = result_places_of(self, results),
                                       .captures_errno = captured & CAPTURE_ERRNO,
                                       .is_critical = !needs_transition };
    arrange_arguments(self, &arrangement, descriptor, arguments);
    pthread_mutex_lock(&downcalls.lock);
    struct downcall *downcall = find_or_add(descriptor, &arrangement);
    pthread_mutex_unlock(&downcalls.lock);
    free(descriptor);
    return (jlong)downcall;
}

static handle make_handle(struct thread *self, handle entry_point)
{
    struct method *method = (struct method *)NAMED_FIELD(self, entry_point, "downcallStubAddress", jlong);
    handle member = member_new(self, method, named_get(self, entry_point, "methodType"));
    return call_static_named(self, "java/lang/invoke/DirectMethodHandle", "make",
                             "(Ljava/lang/invoke/MemberName;)Ljava/lang/invoke/DirectMethodHandle;", member)
        .l;
}

const struct binding downcall_bindings[] = {
    BIND_CLASS("jdk/internal/vm/ForeignLinkerSupport"),
    BIND("isSupported0", native_true),
    BIND_CLASS("jdk/internal/foreign/abi/NativeEntryPoint"),
    BIND("registerNatives", native_nothing),
    BIND("makeDowncallStub", make_stub),
    BIND("freeDowncallStub0", native_true),
    BIND_CLASS("java/lang/invoke/NativeMethodHandle"),
    BIND_OVER("make", "(Ljdk/internal/foreign/abi/NativeEntryPoint;)Ljava/lang/invoke/MethodHandle;", make_handle),
    BIND_END,
};
