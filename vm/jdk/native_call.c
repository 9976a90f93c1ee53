/* Calling a native method's C function. */
#include "vm/jdk/c_calls.h"
#include "vm/jdk/jni_entry.h"
#include "vm/link/image.h"
#include "vm/runtime/fault.h"

struct move {
    uint16_t word; /* in union outgoing */
    uint8_t local;
    bool is_reference;
};

/* A method's plan, shared by all isolates. */
struct native_method {
    /* NULL until bound. Only a binding or a boot class's function is kept here: each isolate binds the others. */
    void *_Atomic function;
    bool is_binding, is_jni, is_guarded, passes_class, needs_admission;
    uint16_t move_count;
    struct word_counts counts;
    struct move moves[];
};

static void plan_argument(struct native_method *plan, unsigned local, char type)
{
    bool is_float = type == 'F' || type == 'D';
    unsigned word;
    if (is_float && plan->counts.floats < FLOAT_REGISTERS)
        word = INTEGER_REGISTERS + plan->counts.floats++;
    else if (!is_float && plan->counts.integers < INTEGER_REGISTERS)
        word = plan->counts.integers++;
    else
        word = REGISTERS + plan->counts.stack++;
    plan->moves[plan->move_count++] = (struct move){ (uint16_t)word, (uint8_t)local, descriptor_is_reference(type) };
}

static bool is_in_optional_module(const struct shape *holder)
{
    const char *module = holder->flags & SHAPE_TRUSTED ? image_package_module(holder->package) : NULL;
    return module && strcmp(module, "java.base") != 0;
}

static struct native_method *make_plan(struct thread *self, struct method *method)
{
    struct native_method *published = NULL;
    ASSERT(method->kind == METHOD_NATIVE);
    struct native_method *plan = calloc(1, sizeof *plan + method->argument_slots * sizeof(struct move));
    if (!plan)
        return throw_out_of_memory(self, "native method");
    struct native_target target = binding_find(method);
    plan->function = target.function;
    plan->is_binding = target.function != NULL;
    plan->is_jni = !plan->is_binding || target.mode == BINDING_JNI;
    plan->needs_admission = !plan->is_binding && is_in_optional_module(method->holder);
    plan->is_guarded = target.mode & BINDING_RAW_MEMORY || !(method->holder->flags & SHAPE_TRUSTED);
    plan->passes_class = plan->is_jni && method->access & ACC_STATIC;
    plan->counts.integers = 1 + plan->passes_class;

    unsigned local = method->access & ACC_STATIC ? 0 : 1;
    if (local && !(target.mode & BINDING_NO_RECEIVER))
        plan_argument(plan, 0, 'L');
    for (const char *type = method_descriptor(method) + 1; *type != ')'; type = descriptor_skip(type)) {
        plan_argument(plan, local, *type);
        local += descriptor_slots(*type);
    }
    if (__atomic_compare_exchange_n(&method->native, &published, plan, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return plan;
    free(plan);
    return published;
}

static inline struct native_method *plan_of(struct thread *self, struct method *method)
{
    struct native_method *plan = __atomic_load_n(&method->native, __ATOMIC_ACQUIRE);
    return likely(plan) ? plan : make_plan(self, method);
}

/* The mirror's hash tells a method from an unloaded one that had its address. */
static struct table_key function_key(struct thread *self, const struct method *method)
{
    int32_t hash = object_hash(self, class_mirror_ref(self->base, method->holder));
    return (struct table_key){ low_number(method), (uint32_t)hash, NULL };
}

bool native_register(struct thread *self, struct method *method, void *function)
{
    struct native_method *plan = plan_of(self, method);
    if (!plan || plan->is_binding)
        return plan != NULL;
    if (method->holder->flags & SHAPE_BOOT) {
        plan->function = function;
        return true;
    }
    struct jdk_state *state = self->isolate->jdk;
    struct table_key key = function_key(self, method);
    pthread_mutex_lock(&state->lock);
    table_remove(&state->functions, key);
    bool stored = !function || table_put(&state->functions, key, (uintptr_t)function);
    pthread_mutex_unlock(&state->lock);
    return stored || throw_out_of_memory(self, "native method");
}

static void *bind_function(struct thread *self, struct method *method)
{
    struct jdk_state *state = self->isolate->jdk;
    struct table_key key = function_key(self, method);
    pthread_mutex_lock(&state->lock);
    void *function = (void *)table_get(&state->functions, key);
    pthread_mutex_unlock(&state->lock);
    if (function)
        return function;
    function = binding_find_jni(self, method);
    return function && native_register(self, method, function) ? function : NULL;
}

struct guarded_call {
    const struct native_method *plan;
    void *function;
    const union outgoing *out;
    struct returned result;
};

static void run_guarded(void *context)
{
    struct guarded_call *call = context;
    call->result = call_c(call->function, call->out, &call->plan->counts);
}

static struct returned call_guarded(struct thread *self, const struct native_method *plan, void *function,
                                    const union outgoing *out)
{
    struct guarded_call call = { plan, function, out, { 0 } };
    (plan->is_binding ? fault_guard : fault_guard_foreign)(self, run_guarded, &call);
    return call.result;
}

uint64_t jdk_call_native(struct thread *self, struct method *method, uint64_t *locals)
{
    if (unlikely(method->is_downcall))
        return downcall_run(self, method, locals);
    HANDLE_SCOPE(self);
    struct native_method *plan = plan_of(self, method);
    if (unlikely(!plan))
        return 0;
    const struct isolate_hooks *hooks = unlikely(plan->needs_admission) ? self->isolate->hooks : NULL;
    if (hooks && hooks->admit_native && !hooks->admit_native(self, method))
        return 0;
    void *function = plan->function;
    if (unlikely(!function) && !(function = bind_function(self, method)))
        return 0;

    union outgoing out;
    out.words[0] = (uintptr_t)self;
    for (const struct move *move = plan->moves; move < plan->moves + plan->move_count; move++) {
        uint64_t *local = locals - move->local;
        out.words[move->word] = !move->is_reference ? *local : (ref)*local ? (uintptr_t)local : 0;
    }
    bool is_jni = plan->is_jni;
    if (is_jni) {
        jni_begin_frame(self, method);
        if (plan->passes_class)
            out.words[1] = (uintptr_t)class_mirror(self, method->holder);
        thread_become_safe(self);
    }
    struct returned result =
        plan->is_guarded ? call_guarded(self, plan, function, &out) : call_c(function, &out, &plan->counts);
    if (is_jni) {
        jni_end_frame(self);
        if (method->result_type == 'L' && !thread_failed(self))
            result.integer = (uintptr_t)jni_local(self, (jobject)result.integer);
    }
    return unlikely(thread_failed(self)) ? 0 : result_bits(method->result_type, result);
}
