/* Calls: finding their targets, and choosing which to inline. */
#include "vm/base/low_memory.h"
#include "vm/classfile/descriptor.h"
#include "vm/jit/builder.h"
#include "vm/jit/helpers.h"
#include "vm/jit/holdings.h"
#include "vm/jit/policy.h"
#include "vm/jit/routines.h"
#include "vm/link/known.h"
#include "vm/x86/machine.h"

/* Sizes of methods are in bytes of bytecode. */
enum {
    TRIVIAL_SIZE = 12,
    SMALL_SIZE = 35,
    RECURSIVE_SIZE = 80, /* may be inlined into itself, once */
    WARM_SIZE = 150,
    HOT_SIZE = 325,
    MAX_NESTING = 40,
    NODES_FOR_FORCED = 10000,
};

/* A method's first version is modest, and it gets a generous one if it stays hot. */
struct appetite {
    float warm, hot; /* frequencies */
    uint32_t nodes_for_any, nodes_for_small, depth;
    uint32_t large_code_bytes; /* of a callee's own version */
};
static const struct appetite modest = { 0.2F, 2, 1800, 3200, 10, 2000 };
static const struct appetite generous = { 0.04F, 0.15F, 5000, 7000, 20, 8000 };

/* Where a call has many receivers, one is tried first if it has this share. */
#define GUARDED_SHARE 0.3F

static void call_method(struct builder *b, const struct call *call, struct method *method);

void build_result(struct builder *b, const struct call *call, struct node *result)
{
    enum ir_type type = ir_type_of(call->site->type);
    if (!builder_is_live(b))
        return;
    if (type != TYPE_VOID && (!result || result->type != type))
        give_up(b->c, "a method handle's result has another type");
    else if (type != TYPE_VOID)
        builder_push(b, result);
    builder_leave(b, &b->scope->continuations);
}

static struct node *finish_call(struct builder *b, struct node *node)
{
    node->reason = REASON_CATCH;
    builder_change_memory(b, ALL_ALIASES);
    build_landing(b);
    return node;
}

struct node *build_runtime_call(struct builder *b, const void *function, enum ir_type type, unsigned count,
                                struct node *const *arguments)
{
    struct node *node = build_stop(b, IR_CALL_RUNTIME, type, count, arguments, state_during_call(b));
    node->value = (intptr_t)function;
    return finish_call(b, node);
}

struct node *build_leaf_call(struct builder *b, const void *function, enum ir_type type, unsigned count,
                             struct node *const *arguments)
{
    struct node *node = append(b->c, IR_CALL_LEAF, type, count, arguments);
    node->value = (intptr_t)function;
    return node;
}

static void call_out(struct builder *b, const struct call *call, struct node *method)
{
    for (unsigned i = REGISTER_ARGUMENTS; i < call->count; i++)
        if (call->arguments[i])
            append(b->c, IR_ARGUMENT, TYPE_VOID, 1, &call->arguments[i])->value = i;
    unsigned count = LESSER(call->count, REGISTER_ARGUMENTS);
    struct node *node = build_stop(b, IR_CALL, ir_type_of(call->site->type), 1 + count, NULL, state_during_call(b));
    node->inputs[0] = method;
    memcpy(node->inputs + 1, call->arguments, count * sizeof method);
    struct method *callee = constant_pointer(method);
    if (callee && callee->kind == METHOD_BYTECODE && callee->result_type == 'Z' && node->type == TYPE_INT) {
        node->low = 0;
        node->high = 1;
    }
    finish_call(b, node);
    if (node->type == TYPE_REF && call->site->kind < SITE_INVOKE_POLYMORPHIC) {
        const char *descriptor = constant_member_descriptor(b->scope->method->holder->file, call->site->constant);
        fact_add_declared(b->c, node, descriptor_result(descriptor));
    }
    build_result(b, call, node);
}

/* Inlining */

static bool is_forced(const struct method *method)
{
    return method->info->member.annotated & (ANNOTATED_FORCE_INLINE | ANNOTATED_COMPILED_LAMBDA_FORM);
}

static unsigned size_limit(const struct builder *b, struct method *method, const struct appetite *appetite)
{
    float frequency = b->c->block->frequency;
    uint32_t nodes = b->c->node_count;
    if (is_forced(method) && nodes < NODES_FOR_FORCED && frequency > 0.002F)
        return MAX_COMPILED_BYTECODES;
    /* What comes first in a method must not leave nothing for its loops. */
    if (frequency >= 4 && appetite == &generous)
        nodes /= 2;
    if (nodes > appetite->nodes_for_small || frequency < 0.02F || b->scope->depth >= appetite->depth ||
        b->scope->block->always_throws)
        return nodes < NODES_FOR_FORCED && frequency > 0.002F ? TRIVIAL_SIZE : 0;
    if (nodes > appetite->nodes_for_any || frequency < appetite->warm ||
        policy_code_size(b->c, method) > appetite->large_code_bytes)
        return SMALL_SIZE;
    return frequency < appetite->hot ? WARM_SIZE : HOT_SIZE;
}

static bool is_small_enough(const struct builder *b, struct method *method)
{
    struct compilation *c = b->c;
    uint32_t size = method->info->code.length;
    if (size <= size_limit(b, method, c->is_generous ? &generous : &modest))
        return true;
    c->is_modest |= c->may_grow && size <= size_limit(b, method, &generous);
    return false;
}

static bool should_inline(struct builder *b, struct method *method)
{
    const struct code_attribute *code = &method->info->code;
    if (method->kind != METHOD_BYTECODE || is_redefined_in(b->c->isolate, method) ||
        !__atomic_load_n(&method->prepared, __ATOMIC_ACQUIRE) ||
        (method->info->member.annotated & (ANNOTATED_DONT_INLINE | ANNOTATED_RESERVED_STACK_ACCESS)) ||
        !is_small_enough(b, method) || b->scope->nesting >= MAX_NESTING ||
        b->scope->state_words + code->max_locals + code->max_stack + MAX_ARGUMENT_SLOTS > MAX_STATE_WORDS ||
        b->c->used > MEMORY_BUDGET / 2 || b->c->blocks_made > BLOCK_BUDGET / 2 || routine_for(method))
        return false;
    unsigned recursions = 0;
    for (const struct scope *scope = b->scope; scope; scope = scope->caller)
        recursions += scope->method == method;
    return (recursions <= (code->length <= RECURSIVE_SIZE) || is_forced(method)) && builder_flow(b, method);
}

static bool is_worth_a_guard(struct builder *b, struct method *method)
{
    bool may_be_intrinsic = method->info->member.annotated & ANNOTATED_INTRINSIC_CANDIDATE;
    return may_be_intrinsic || should_inline(b, method);
}

/* Virtual calls */

static bool is_callable(const struct method *method)
{
    return method && (method->kind == METHOD_BYTECODE || method->kind == METHOD_NATIVE);
}

/* NULL unless an object of this shape is a proper receiver. */
static struct method *select_for(const struct shape *shape, struct method *method, const struct shape *interface)
{
    bool fits = shape && !(shape->access & (ACC_INTERFACE | ACC_ABSTRACT) && !shape_is_array(shape)) &&
                shape_is_subtype(shape, method->holder) && (!interface || shape_is_subtype(shape, interface));
    struct method *selected = fits ? shape_select_method(shape, method) : NULL;
    return is_callable(selected) ? selected : NULL;
}

static struct node *look_up(struct builder *b, struct node *receiver, const struct method *method)
{
    struct node *shape = build_shape_of(b, receiver);
    if (method->dispatch == DISPATCH_VTABLE)
        return build_immutable(b, shape, offsetof(struct shape, vtable[method->table_index]), 'I');
    struct node *found = build_stop(b, IR_FIND_METHOD, TYPE_INT, 1, &shape, state_before(b));
    found->value = (intptr_t)method;
    found->reason = REASON_THROWS;
    return found;
}

/* Calls `method` where the test holds. Where it fails, deoptimises if `is_last`, or else goes on. */
static void call_if(struct builder *b, const struct call *call, struct test test, struct method *method, bool is_last,
                    float probability)
{
    struct edge *otherwise = NULL;
    if (is_last)
        build_guard(b, test, REASON_RECEIVER);
    else
        build_branch(b, test, probability, &otherwise);
    call_method(b, call, method);
    builder_merge(b, otherwise, b->scope->bci);
}

/* Tries the receivers that the site has seen. */
static void call_seen(struct builder *b, const struct call *call, struct method *method, const struct shape *interface)
{
    struct receivers seen = builder_receivers(b);
    struct node *receiver = call->arguments[0];
    struct shape *shapes[2];
    struct method *targets[2];
    float shares[2], rest = 1;
    bool is_complete = !seen.has_others && builder_may_speculate(b, REASON_RECEIVER);
    unsigned count = 0;
    for (unsigned i = 0; i < 2; i++) {
        shapes[count] = seen.has_others && seen.shares[i] < GUARDED_SHARE ? NULL : peek_hint(b->c, seen.shapes[i]);
        targets[count] = select_for(shapes[count], method, interface);
        shares[count] = seen.shares[i];
        bool is_good = targets[count] && (method->dispatch == DISPATCH_ITABLE || is_worth_a_guard(b, targets[count]));
        is_complete &= is_good || !seen.shapes[i];
        count += is_good;
    }
    if (seen.shapes[1] || seen.has_others)
        builder_note_guess(b, b->scope->bci, GUESS_MANY_RECEIVERS);
    bool is_one_target = count == 2 && targets[0] == targets[1];
    if (method->dispatch == DISPATCH_VTABLE && !interface &&
        (is_one_target || (count == 1 && seen.has_others) || (!method->overridden && (count != 1 || !is_complete)))) {
        struct method *target = count ? targets[0] : method;
        bool is_sure = is_complete || (!method->overridden && builder_may_speculate(b, REASON_RECEIVER));
        if (is_callable(target) && is_worth_a_guard(b, target))
            call_if(b, call, test_of(TEST_EQUAL, look_up(b, receiver, method), make_pointer(b->c, target)), target,
                    is_sure, count == 1 ? LESSER(GREATER(shares[0], 0.5F), 0.95F) : 0.8F);
        return;
    }
    for (unsigned i = 0; i < count && builder_is_live(b); i++) {
        struct test test = test_of(TEST_EQUAL, build_shape_of(b, receiver), make_pointer(b->c, shapes[i]));
        float probability = LESSER(GREATER(shares[i] / rest, 0.1F), 0.95F);
        call_if(b, call, test, targets[i], is_complete && i == count - 1, probability);
        rest = GREATER(rest - shares[i], 0.01F);
    }
}

/* `interface` is one that the receiver must be checked for, or NULL. */
static void call_virtual(struct builder *b, const struct call *call, struct method *method, struct shape *interface)
{
    struct node *receiver = call->arguments[0];
    build_null_check(b, receiver);
    struct fact fact = fact_sum(b->c, receiver);
    struct method *exact = fact.is_exact ? select_for(fact.shape, method, interface) : NULL;
    if (!exact && method->dispatch == DISPATCH_VTABLE && fact.shape && !interface && !shape_is_interface(fact.shape) &&
        shape_is_subtype(fact.shape, method->holder)) {
        struct method *narrowed = fact.shape->vtable[method->table_index];
        exact = is_callable(narrowed) && (narrowed->access & ACC_FINAL) ? narrowed : NULL;
    }
    if (exact)
        call_method(b, call, exact);
    else if (method->dispatch != DISPATCH_DIRECT && !fact.is_exact)
        call_seen(b, call, method, interface);
    if (!builder_is_live(b))
        return;
    if (interface && (interface != method->holder || method->dispatch != DISPATCH_ITABLE))
        build_guard(b, test_of(TEST_INSTANCE, receiver, make_pointer(b->c, interface)), REASON_THROWS);
    if (method->dispatch == DISPATCH_DIRECT)
        call_method(b, call, method);
    else
        call_out(b, call, look_up(b, receiver, method));
}

/* Method handles */

static struct node *load_handle_part(struct builder *b, struct node *object, uint32_t offset, char type)
{
    struct access access = { .base = object, .offset = (int32_t)offset, .element = type, .flags = NODE_PINNED };
    struct node *constant = b->c->is_portable ? NULL : build_assumed(b, access, HOLDS_METHOD, false);
    return constant ? constant : build_load(b, access);
}

static void call_any(struct builder *b, const struct call *call, struct node *method)
{
    if (is_constant(method))
        call_method(b, call, constant_pointer(method));
    else
        call_out(b, call, method);
}

static void invoke_basic(struct builder *b, const struct call *call)
{
    struct node *form = load_handle_part(b, call->arguments[0], known.MethodHandle_form, 'L');
    struct node *member = load_handle_part(b, form, known.LambdaForm_vmentry, 'L');
    call_any(b, call, load_handle_part(b, member, known.MemberName_vm_member, 'I'));
}

static void link_to(struct builder *b, const struct call *call, struct method *linker)
{
    struct call linked = { call->site, call->arguments, call->count - 1 };
    struct node *target = load_handle_part(b, call->arguments[linked.count], known.MemberName_vm_member, 'I');
    struct method *method = constant_pointer(target);
    /* A handle's code has no types, so they hold only from here on. */
    for (unsigned i = 0; method && i < linked.count; i++)
        if (linked.arguments[i] && linked.arguments[i]->type == TYPE_REF &&
            !fact_sum(b->c, linked.arguments[i]).is_exact)
            fact_add(b->c, linked.arguments[i], (struct fact){ .is_cast = true });
    if (linker->kind == METHOD_LINK_TO_SPECIAL)
        build_null_check(b, linked.arguments[0]);
    if (linker->kind <= METHOD_LINK_TO_SPECIAL)
        call_any(b, &linked, target);
    else if (method)
        call_virtual(b, &linked, method, shape_is_interface(method->holder) ? method->holder : NULL);
    else
        call_out(b, call, make_pointer(b->c, linker));
}

/* Whether a call through a handle passes what the method takes, slot by slot. */
static bool arguments_fit(const struct call *call, const struct method *method)
{
    if (call->count != method->argument_slots)
        return false;
    struct node *const *argument = call->arguments;
    if (!(method->access & ACC_STATIC) && (!*argument || (*argument++)->type != TYPE_REF))
        return false;
    for (const char *type = method_descriptor(method) + 1; *type != ')'; type = descriptor_skip(type)) {
        if (!*argument || (*argument)->type != ir_type_of(*type))
            return false;
        argument += descriptor_slots(*type);
    }
    return true;
}

static bool makes_box(const struct method *method)
{
    const struct shape *holder = method->holder;
    return (holder == known.Integer || holder == known.Long || holder == known.Short || holder == known.Character) &&
           strcmp(method_name(method), "valueOf") == 0 && method_descriptor(method)[2] == ')';
}

/* The result is from a cache or new, which would hide both what it holds and that it need not exist. */
static void inline_boxing(struct builder *b, const struct call *call, struct method *method)
{
    struct edge *others = b->scope->continuations;
    b->scope->continuations = NULL;
    build_inlined(b, call, method, false);
    builder_merge(b, b->scope->continuations, b->scope->bci);
    b->scope->continuations = others;
    if (builder_is_live(b))
        build_result(b, call, build_box(b, method->holder, call->arguments[0], builder_pop(b, TYPE_REF)));
}

/* Ends the path. */
static void call_method(struct builder *b, const struct call *call, struct method *method)
{
    if (!builder_is_live(b))
        return;
    if (method->kind == METHOD_INVOKE_BASIC) {
        invoke_basic(b, call);
    } else if (method->kind > METHOD_INVOKE_BASIC) {
        link_to(b, call, method);
    } else if (is_callable(method) && arguments_fit(call, method)) {
        if (method->holder->flags & SHAPE_BOOT)
            build_intrinsic(b, call, method);
        if (builder_is_live(b) && should_inline(b, method)) {
            if (makes_box(method) && !b->c->is_portable && call->site->type == 'L')
                inline_boxing(b, call, method);
            else
                build_inlined(b, call, method, !is_forced(method) && method->info->code.length > TRIVIAL_SIZE);
        }
    }
    if (builder_is_live(b))
        call_out(b, call, make_pointer(b->c, method));
}

static void append_appendix(struct builder *b, struct call *call, bool is_resolved)
{
    struct node *appendix = make_slot(b->c, TYPE_REF, call->site->extra);
    if (is_resolved && !peek_slot(b->c, call->site->extra, HOLDS_NUMBER))
        return;
    if (is_resolved)
        builder_assume_object(b, appendix);
    call->arguments[call->count++] = appendix;
}

static void call_unknown_virtual(struct builder *b, const struct call *call, struct node *method)
{
    struct compilation *c = b->c;
    bool has_interface = call->site->kind == SITE_INVOKE_INTERFACE;
    struct node *arguments[] = { call->arguments[0], method,
                                 has_interface ? make_slot(c, TYPE_INT, call->site->extra) : make_int(c, 0) };
    struct node *selected = build_leaf_call(b, helper_select_method, TYPE_INT, 3, arguments);
    build_guard(b, test_of(TEST_NOT_EQUAL, selected, make_int(c, 0)), REASON_THROWS);
    call_out(b, call, selected);
}

/* The interface that an invokeinterface names, or NULL if only run time can tell. */
static struct shape *named_interface(struct builder *b, const struct site *site)
{
    struct shape *interface = low_pointer(peek_slot(b->c, site->extra, HOLDS_SHAPE));
    const struct shape *from = b->scope->method->holder;
    if (interface && interface != from && !(from->flags & SHAPE_BOOT))
        builder_require(b, site->extra, low_number(interface));
    return interface;
}

void build_invoke(struct builder *b)
{
    const struct site *site = builder_site(b);
    struct node *resolved = build_site(b, HOLDS_METHOD, site->kind == SITE_INVOKE_STATIC);
    struct call *call = NEW(b->c, struct call, 1);
    *call = (struct call){ site, NEW(b->c, struct node *, site->argument_slots + 1), site->argument_slots };
    b->path.top -= call->count;
    memcpy(call->arguments, b->path.values + b->path.top, call->count * sizeof resolved);
    if (!builder_is_live(b))
        return;

    struct method *method = constant_pointer(resolved);
    bool is_virtual = site->kind == SITE_INVOKE_VIRTUAL || site->kind == SITE_INVOKE_INTERFACE;
    struct shape *interface = method && site->kind == SITE_INVOKE_INTERFACE ? named_interface(b, site) : NULL;
    /* With one state for both, a guard on the receiver's class can do the null check too. */
    if (is_virtual && method && method->dispatch != DISPATCH_DIRECT && builder_receivers(b).shapes[0] &&
        !builder_receivers(b).has_others)
        state_before(b);
    if (site->kind != SITE_INVOKE_STATIC && site->kind != SITE_INVOKE_DYNAMIC)
        build_dereference(b, call->arguments[0]);
    if (site->checks_receiver && builder_is_live(b))
        build_guard(
            b, test_of(TEST_INSTANCE, call->arguments[0], make_pointer(b->c, shape_class(b->scope->method->holder))),
            REASON_THROWS);
    if (site->kind >= SITE_INVOKE_POLYMORPHIC)
        append_appendix(b, call, method != NULL);
    if (!is_virtual)
        call_any(b, call, resolved);
    else if (method && (interface || site->kind == SITE_INVOKE_VIRTUAL))
        call_virtual(b, call, method, interface);
    else
        call_unknown_virtual(b, call, resolved);
}
