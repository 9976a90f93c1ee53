/* The foreign function API, through the JDK's portable linker: its Java half is in java.base, and this is the half that
 * it expects on top of libffi. */
#include "vm/heap/roots.h"
#include "vm/jdk/jni_entry.h"
#include "vm/runtime/fault.h"

#include <errno.h>
#include <ffi.h>

#define LIBRARY_CLASS "jdk/internal/foreign/abi/fallback/LibFallback"

enum { CAPTURE_ERRNO = 4 }; /* in CapturableState's mask */

static jint prepare(struct thread *self UNUSED, ffi_cif *cif, jint abi, jint count, ffi_type *result, ffi_type **types)
{
    return (jint)ffi_prep_cif(cif, abi, (unsigned)count, result, types);
}

static jint prepare_variadic(struct thread *self UNUSED, ffi_cif *cif, jint abi, jint fixed, jint count,
                             ffi_type *result, ffi_type **types)
{
    return (jint)ffi_prep_cif_var(cif, abi, (unsigned)fixed, (unsigned)count, result, types);
}

static jint get_struct_offsets(struct thread *self UNUSED, jint abi, ffi_type *type, size_t *offsets)
{
    return (jint)ffi_get_struct_offsets(abi, type, offsets);
}

struct downcall {
    ffi_cif *cif;
    void (*function)(void);
    void *result, **arguments;
};

static void run_downcall(void *context)
{
    const struct downcall *call = context;
    ffi_call(call->cif, call->function, call->result, call->arguments);
}

/* An argument with an entry in `arrays` holds an offset into that array. Such a call is a critical one: the function
 * has promised to be brief, and the thread stays managed so that nothing moves. */
static void call_down(struct thread *self, ffi_cif *cif, void (*function)(void), void *result, void **arguments,
                      handle state_array, jlong state, jint captured, handle arrays)
{
    for (unsigned i = 0; arrays && i < cif->nargs; i++) {
        handle array = element_get(self, arrays, (int32_t)i);
        if (array)
            *(uintptr_t *)arguments[i] += (uintptr_t)array_data(self, array);
    }
    /* libffi widens a small result to a whole register. */
    ffi_arg word;
    bool is_small = result && cif->rtype->size < sizeof word;
    class_mirror(self, known.Object); /* as in jni_begin_frame */
    if (!arrays)
        thread_become_safe(self);
    fault_guard_foreign(self, run_downcall, &(struct downcall){ cif, function, is_small ? &word : result, arguments });
    int error = errno;
    if (!arrays)
        thread_become_managed(self);
    if (is_small)
        memcpy(result, &word, cif->rtype->size);
    if (captured & CAPTURE_ERRNO)
        *(int *)((state_array ? (uintptr_t)array_data(self, state_array) : 0) + (uintptr_t)state) = error;
}

struct upcall {
    struct isolate *isolate;
    ref *target;
};

static void run_upcall(struct thread *thread, const struct upcall *upcall, void *result, void **arguments)
{
    JNI_ENTRY(thread);
    call_static_named(self, LIBRARY_CLASS, "doUpcall", NULL, (jlong)result, (jlong)arguments, (handle)upcall->target);
}

static void call_up(ffi_cif *cif, void *result, void **arguments, void *context)
{
    const struct upcall *upcall = context;
    if (cif->rtype != &ffi_type_void)
        memset(result, 0, cif->rtype->type == FFI_TYPE_STRUCT ? cif->rtype->size : sizeof(ffi_arg));
    struct thread *current = thread_current();
    struct thread *self = current ? current : thread_attach(upcall->isolate, "Upcall", true);
    if (self && self->isolate == upcall->isolate)
        run_upcall(self, upcall, result, arguments);
    if (self && !current)
        thread_detach(self);
}

/* `addresses` gets the closure's, its code's and that of what it calls. */
static jint create_closure(struct thread *self, ffi_cif *cif, handle target, handle addresses)
{
    struct upcall *upcall = jdk_allocate(self, sizeof *upcall, "upcall stub");
    if (!upcall)
        return FFI_OK;
    *upcall = (struct upcall){ self->isolate, roots_new_global(self, deref(target), ROOT_STRONG) };
    void *code = NULL;
    ffi_closure *closure = upcall->target ? ffi_closure_alloc(sizeof *closure, &code) : NULL;
    if (!closure) {
        if (upcall->target)
            roots_delete_global(self->isolate, upcall->target);
        jdk_free(self->isolate, upcall);
        throw_out_of_memory(self, "upcall stub");
        return FFI_OK;
    }
    memcpy(array_data(self, addresses), (void *[]){ closure, code, upcall }, 3 * sizeof(void *));
    return (jint)ffi_prep_closure_loc(closure, cif, call_up, upcall, code);
}

static void free_closure(struct thread *self, ffi_closure *closure, struct upcall *upcall)
{
    ffi_closure_free(closure);
    roots_delete_global(self->isolate, upcall->target);
    jdk_free(self->isolate, upcall);
}

#define CONSTANTS(X)                          \
    X(sizeofCif, sizeof(ffi_cif))             \
    X(ffi_default_abi, FFI_DEFAULT_ABI)       \
    X(ffi_type_struct, FFI_TYPE_STRUCT)       \
    X(ffi_type_void, &ffi_type_void)          \
    X(ffi_type_uint8, &ffi_type_uint8)        \
    X(ffi_type_sint8, &ffi_type_sint8)        \
    X(ffi_type_uint16, &ffi_type_uint16)      \
    X(ffi_type_sint16, &ffi_type_sint16)      \
    X(ffi_type_uint32, &ffi_type_uint32)      \
    X(ffi_type_sint32, &ffi_type_sint32)      \
    X(ffi_type_uint64, &ffi_type_uint64)      \
    X(ffi_type_sint64, &ffi_type_sint64)      \
    X(ffi_type_float, &ffi_type_float)        \
    X(ffi_type_double, &ffi_type_double)      \
    X(ffi_type_pointer, &ffi_type_pointer)    \
    X(ffi_sizeof_short, sizeof(short))        \
    X(ffi_sizeof_int, sizeof(int))            \
    X(ffi_sizeof_long, sizeof(long))          \
    X(ffi_sizeof_wchar, sizeof(wchar_t))      \
    X(alignof_long_long, _Alignof(long long)) \
    X(alignof_double, _Alignof(double))

#define DEFINE_GETTER(name, value) \
    static jlong get_##name(void)  \
    {                              \
        return (jlong)(value);     \
    }
CONSTANTS(DEFINE_GETTER)
#define BIND_GETTER(name, value) BIND(#name, get_##name),

const struct binding foreign_bindings[] = {
    /* This is about HotSpot's generated stubs. */
    BIND_CLASS("jdk/internal/vm/ForeignLinkerSupport"),
    BIND("isSupported0", native_nothing),

    BIND_CLASS(LIBRARY_CLASS),
    BIND_OVER("tryLoadLibrary", "()Z", native_true),
    BIND("ffi_prep_cif", prepare),
    BIND("ffi_prep_cif_var", prepare_variadic),
    BIND("ffi_get_struct_offsets", get_struct_offsets),
    BIND("doDowncall", call_down),
    BIND("createClosure", create_closure),
    BIND("freeClosure", free_closure),
    CONSTANTS(BIND_GETTER) BIND_END,
};
