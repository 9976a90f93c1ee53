/* Calls from foreign code to a method handle of primitive values. A libffi closure receives the registers and the
 * stack's words, and the JDK's linker has said which of them is which argument. */
#include "vm/heap/roots.h"
#include "vm/jdk/jni_entry.h"
#include "vm/jdk/storage.h"

#include <ffi.h>

struct upcall {
    struct isolate *isolate;
    ref *target;
    ffi_closure *closure;
    ffi_cif cif;
    ffi_type pair, *pair_types[3], **types;
    struct word_counts counts;
    struct result_places results;
    uint16_t argument_count, words[];
};

/* Calling */

/* The closure's parameters are the integer registers, the vector registers and the stack's words that are in use. */
static unsigned parameter_of(const struct word_counts *counts, unsigned word)
{
    if (word < INTEGER_REGISTERS)
        return word;
    return word < REGISTERS ? counts->integers + word - INTEGER_REGISTERS
                            : counts->integers + counts->floats + word - REGISTERS;
}

static struct method *entry_of(struct thread *self, handle target)
{
    handle member = field_get(self, field_get(self, target, known.MethodHandle_form), known.LambdaForm_vmentry);
    return low_pointer(FIELD(self, member, known.MemberName_vm_member, uint32_t));
}

/* The handle may free the upcall, so nothing of that is read afterwards. */
static void run(struct thread *thread, const struct upcall *upcall, uint64_t *result, void **parameters)
{
    JNI_ENTRY(thread);
    struct result_places places = upcall->results;
    uint64_t buffer[4] = { 0 };
    jvalue arguments[1 + upcall->argument_count];
    arguments[0].l = handle_new(self, *upcall->target);
    for (unsigned i = 0; i < upcall->argument_count; i++) {
        unsigned word = upcall->words[i];
        arguments[1 + i].j =
            word == WORD_RETURN_BUFFER ? (jlong)buffer : *(jlong *)parameters[parameter_of(&upcall->counts, word)];
    }
    jvalue value = call_method_array(self, entry_of(self, arguments[0].l), NULL, arguments);
    if (places.count == 1) {
        result[0] = (uint64_t)value.j;
    } else if (places.count == 2) {
        result[0] = buffer[0];
        result[1] = buffer[second_result_index(&places)];
    }
}

static void call_up(ffi_cif *cif, void *result, void **parameters, void *context)
{
    const struct upcall *upcall = context;
    memset(result, 0, cif->rtype->size);
    /* A function that returns a struct in memory also returns its address, which came first. */
    if (!upcall->results.count)
        *(uint64_t *)result = *(uint64_t *)parameters[0];
    struct thread *current = thread_current();
    struct thread *self = current ? current : thread_attach(upcall->isolate, "Upcall", true);
    if (self && self->isolate == upcall->isolate)
        run(self, upcall, result, parameters);
    if (self && !current)
        thread_detach(self);
}

/* Linking */

static ffi_type *type_of_word(bool is_vector)
{
    return is_vector ? &ffi_type_double : &ffi_type_uint64;
}

static bool describe_to_libffi(struct thread *self, struct upcall *upcall)
{
    struct word_counts *counts = &upcall->counts;
    counts->integers = counts->stack ? INTEGER_REGISTERS : GREATER(counts->integers, 1);
    unsigned count = counts->integers + counts->floats + counts->stack;
    upcall->types = (ffi_type **)jdk_allocate(self, count * sizeof(ffi_type *), "upcall stub");
    if (!upcall->types)
        return false;
    for (unsigned i = 0; i < count; i++)
        upcall->types[i] = type_of_word(i >= counts->integers && i < counts->integers + counts->floats);
    for (unsigned i = 0; i < 2; i++)
        upcall->pair_types[i] = type_of_word(upcall->results.is_vector[i]);
    upcall->pair = (ffi_type){ .type = FFI_TYPE_STRUCT, .elements = upcall->pair_types };
    ffi_type *result = upcall->results.count == 2 ? &upcall->pair : upcall->pair_types[0];
    return ffi_prep_cif(&upcall->cif, FFI_DEFAULT_ABI, count, result, upcall->types) == FFI_OK;
}

static void free_upcall(struct upcall *upcall)
{
    if (upcall->closure)
        ffi_closure_free(upcall->closure);
    if (upcall->target)
        roots_delete_global(upcall->isolate, upcall->target);
    jdk_free(upcall->isolate, (void *)upcall->types);
    jdk_free(upcall->isolate, upcall);
}

static struct table_key key_of(jlong code)
{
    return (struct table_key){ (uint32_t)code, (uint32_t)(code >> 32), NULL };
}

/* Returns the address to call, or 0. */
static jlong install(struct thread *self, struct upcall *upcall)
{
    struct jdk_state *state = self->isolate->jdk;
    void *code;
    upcall->closure = ffi_closure_alloc(sizeof *upcall->closure, &code);
    if (!upcall->closure || ffi_prep_closure_loc(upcall->closure, &upcall->cif, call_up, upcall, code) != FFI_OK)
        return 0;
    pthread_mutex_lock(&state->lock);
    bool is_listed = table_put(&state->upcalls, key_of((jlong)code), (uintptr_t)upcall);
    pthread_mutex_unlock(&state->lock);
    return is_listed ? (jlong)code : 0;
}

/* Zero makes the caller throw OutOfMemoryError. */
static jlong make_stub(struct thread *self, handle target, handle abi UNUSED, handle registers)
{
    handle storages = named_get(self, registers, "argRegs");
    int32_t count = array_length(self, storages);
    struct upcall *upcall = jdk_allocate(self, sizeof *upcall + count * sizeof *upcall->words, "upcall stub");
    if (!upcall)
        return 0;
    upcall->isolate = self->isolate;
    upcall->results = result_places_of(self, named_get(self, registers, "retRegs"));
    while (upcall->argument_count < count) {
        HANDLE_SCOPE(self);
        handle storage = element_get(self, storages, upcall->argument_count);
        upcall->words[upcall->argument_count++] = storage_word(self, storage, &upcall->counts);
    }
    upcall->target = roots_new_global(self, deref(target), ROOT_STRONG);
    jlong code = upcall->target && describe_to_libffi(self, upcall) ? install(self, upcall) : 0;
    if (!code)
        free_upcall(upcall);
    return code;
}

static bool free_stub(struct thread *self, jlong code)
{
    struct jdk_state *state = self->isolate->jdk;
    pthread_mutex_lock(&state->lock);
    struct upcall *upcall = (struct upcall *)table_get(&state->upcalls, key_of(code));
    table_remove(&state->upcalls, key_of(code));
    pthread_mutex_unlock(&state->lock);
    if (upcall)
        free_upcall(upcall);
    return upcall != NULL;
}

void upcalls_forget(struct isolate *isolate)
{
    struct table *upcalls = &isolate->jdk->upcalls;
    for (uint32_t i = 0; i < upcalls->capacity; i++)
        if (upcalls->entries[i].value)
            free_upcall((struct upcall *)upcalls->entries[i].value);
    table_free(upcalls);
}

const struct binding upcall_bindings[] = {
    BIND_CLASS("jdk/internal/foreign/abi/UpcallLinker"),
    BIND("registerNatives", native_nothing),
    BIND("makeUpcallStub", make_stub),
    BIND_CLASS("jdk/internal/foreign/abi/UpcallStubs"),
    BIND("registerNatives", native_nothing),
    BIND("freeUpcallStub0", free_stub),
    BIND_END,
};
