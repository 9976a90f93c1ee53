/* jdk.internal.misc.Unsafe, whose accessors are named by an operation, a type and an ordering. */
#include "vm/jit/builder.h"
#include "vm/jit/helpers.h"
#include "vm/link/class.h"
#include "vm/runtime/fault.h"

#include <string.h>

/* The receiver, the object and the offset. */
enum { PLACE_SLOTS = 4 };

/* No name begins with an earlier one. */
static const struct operation {
    const char *name;
    enum ir_op op;
    unsigned value_count;
} operations[] = {
    { "getAndSet", IR_EXCHANGE, 1 },
    { "getAndAdd", IR_FETCH_ADD, 1 },
    { "get", IR_LOAD, 0 },
    { "put", IR_STORE, 1 },
    { "compareAndSet", IR_COMPARE_SET, 2 },
    { "weakCompareAndSet", IR_COMPARE_SET, 2 },
    { "compareAndExchange", IR_COMPARE_EXCHANGE, 2 },
};

/* Each starts with its descriptor character. */
static const char *const types[] = { "LReference", "IInt",  "JLong",  "ZBoolean", "BByte",
                                     "SShort",     "CChar", "FFloat", "DDouble" };

static bool skip(const char **text, const char *prefix)
{
    size_t length = strlen(prefix);
    bool matches = strncmp(*text, prefix, length) == 0;
    *text += matches ? length : 0;
    return matches;
}

static struct access place_of(struct builder *b, struct node *object, struct node *offset, char element)
{
    struct access access = { .base = object, .index = offset, .element = element, .flags = NODE_PINNED };
    if (element == 'L')
        build_guard(b, test_of(TEST_NOT_EQUAL, object, make_null(b->c)), REASON_INTRINSIC);
    struct fact fact = fact_sum(b->c, object);
    if (fact.shape && fact.shape->kind == SHAPE_PRIMITIVE_ARRAY)
        access.alias = alias_of_array(fact.shape->component->type);
    if (!fact.is_not_null)
        access.flags |= NODE_MAYBE_NULL | NODE_FAULTS;
    if (is_constant(offset) && offset->value == (int32_t)offset->value && !is_constant(object)) {
        access.offset = (int32_t)offset->value;
        access.index = NULL;
        return access;
    }
    if (offset->op == IR_ADD && is_constant(offset->inputs[1]) && (uint64_t)offset->inputs[1]->value <= UINT16_MAX) {
        access.offset = (int32_t)offset->inputs[1]->value;
        access.index = offset = offset->inputs[0];
    }
    /* Raw memory is no field, and only pinned loads read it. */
    if (is_constant(object))
        return (struct access){ offset, NULL, access.offset, 0, element, alias_of_array('B'), NODE_PINNED | NODE_FAULTS,
                                NULL };
    if (offset->op == IR_SHL && is_constant(offset->inputs[1]) && offset->inputs[1]->value <= 3) {
        access.shift = (uint8_t)offset->inputs[1]->value;
        access.index = offset->inputs[0];
    }
    return access;
}

static void build_accessor(struct builder *b, const struct call *call, enum ir_op op, char element, const char *order)
{
    struct compilation *c = b->c;
    struct access access = place_of(b, call->arguments[1], call->arguments[2], element);
    struct node *const *values = call->arguments + PLACE_SLOTS, *result = NULL;
    enum ir_type type = ir_type_of(element);
    bool is_plain = (op == IR_LOAD || op == IR_STORE) && (!*order || strcmp(order, "Unaligned") == 0);
    if (op == IR_LOAD) {
        result = build_load(b, access);
        if (element == 'Z')
            result = make_test(c, test_of(TEST_NOT_EQUAL, result, make_int(c, 0)));
    } else if (op == IR_STORE) {
        build_store(b, access, values[0]);
        if (strcmp(order, "Volatile") == 0)
            append(c, IR_FENCE, TYPE_VOID, 0, NULL);
    } else if (op == IR_EXCHANGE || op == IR_FETCH_ADD) {
        result = build_access(b, op, type, access, values[0], NULL);
    } else {
        result = build_access(b, op, op == IR_COMPARE_SET ? TYPE_INT : type, access, values[1 + type_is_wide(type)],
                              values[0]);
    }
    if (op == IR_COMPARE_SET) {
        result->low = 0;
        result->high = 1;
    }
    if (!is_plain)
        builder_change_memory(b, ALL_ALIASES);
    build_result(b, call, result);
}

static void try_accessor(struct builder *b, const struct call *call, const struct method *method)
{
    const char *name = method_name(method), *descriptor = method_descriptor(method);
    const struct operation *operation = operations;
    while (operation < operations + COUNT_OF(operations) && !skip(&name, operation->name))
        operation++;
    unsigned type = 0;
    while (type < COUNT_OF(types) && !skip(&name, types[type] + 1))
        type++;
    if (operation == operations + COUNT_OF(operations) || type == COUNT_OF(types) ||
        !skip(&descriptor, "(Ljava/lang/Object;J"))
        return;
    char element = types[type][0];
    bool is_atomic = operation->op != IR_LOAD && operation->op != IR_STORE;
    unsigned value_slots = operation->value_count * (1 + type_is_wide(ir_type_of(element)));
    if (call->count == PLACE_SLOTS + value_slots && (!is_atomic || strchr("LIJ", element)))
        build_accessor(b, call, operation->op, element, name);
}

static void allocate_instance(struct builder *b, const struct call *call)
{
    struct shape *shape = constant_class(call->arguments[1]);
    if (!shape || shape->kind != SHAPE_INSTANCE || (shape->access & (ACC_INTERFACE | ACC_ABSTRACT)) ||
        peek_slot(b->c, shape->state_slot, HOLDS_NUMBER) != CLASS_INITIALISED)
        return;
    builder_require(b, shape->state_slot, CLASS_INITIALISED);
    build_result(b, call, build_new(b, make_pointer(b->c, shape)));
}

struct copy {
    char *base;
    ref source, target;
    int64_t source_offset, target_offset, count;
};

static void run_copy(void *context)
{
    const struct copy *copy = context;
    helper_move_bytes(copy->base, copy->source, copy->source_offset, copy->target, copy->target_offset, copy->count);
}

static void copy_guarded(struct thread *self, ref source, int64_t from, ref target, int64_t to, int64_t count)
{
    fault_guard(self, run_copy, &(struct copy){ self->base, source, target, from, to, count });
}

/* A long copy is left to the native method, which polls. */
static void copy_memory(struct builder *b, const struct call *call)
{
    enum { MOST_BYTES = 1 << 16 };
    struct node **given = call->arguments, *arguments[] = { given[1], given[2], given[4], given[5], given[7] };
    struct edge *is_long = NULL;
    build_branch(b, test_of(TEST_BELOW, given[7], make_constant(b->c, TYPE_LONG, MOST_BYTES)), 0.999F, &is_long);
    build_runtime_call(b, copy_guarded, TYPE_VOID, COUNT_OF(arguments), arguments);
    build_result(b, call, NULL);
    builder_merge(b, is_long, b->scope->bci);
}

void build_unsafe_intrinsic(struct builder *b, const struct call *call, const struct method *method)
{
    const char *name = method_name(method), *fence = strstr(name, "Fence");
    if (fence && call->count == 1) {
        /* The processor keeps every other order by itself. */
        if (strcmp(name, "fullFence") == 0)
            append(b->c, IR_FENCE, TYPE_VOID, 0, NULL);
        if (strncmp(name, "store", strlen("store")) != 0)
            builder_change_memory(b, ALL_ALIASES);
        build_result(b, call, NULL);
    } else if (strcmp(name, "copyMemory0") == 0) {
        copy_memory(b, call);
    } else if (strcmp(name, "allocateInstance") == 0) {
        allocate_instance(b, call);
    } else {
        try_accessor(b, call, method);
    }
}
