/* Methods of the class library that the compiler knows better than their bytecode or their native code. */
#include "vm/base/low_memory.h"
#include "vm/classfile/descriptor.h"
#include "vm/jit/builder.h"
#include "vm/jit/helpers.h"
#include "vm/link/class.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/stack.h"
#include "vm/x86/machine.h"

struct use {
    struct builder *b;
    struct compilation *c;
    const struct call *call;
    struct node **arguments;
    intptr_t detail;
};

static void finish(const struct use *use, struct node *result)
{
    build_result(use->b, use->call, result);
}

static struct node *not_null(const struct use *use, unsigned index)
{
    build_null_check(use->b, use->arguments[index]);
    return use->arguments[index];
}

/* The interpreter deals with the rest, and if that happens the intrinsic is not used here again. */
static void expect(const struct use *use, enum ir_test kind, struct node *left, int64_t right)
{
    build_guard(use->b, test_of(kind, left, make_constant(use->c, left->type, right)), REASON_INTRINSIC);
}

static struct node *second_argument(const struct use *use)
{
    return use->arguments[1 + type_is_wide(use->arguments[0]->type)];
}

/* Numbers */

static void unary(const struct use *use)
{
    if (machine_supports(use->detail))
        finish(use, make_unary(use->c, use->detail, use->arguments[0]));
}

static void binary(const struct use *use)
{
    finish(use, make_binary(use->c, use->detail, use->arguments[0], second_argument(use)));
}

static void round_double(const struct use *use)
{
    if (machine_supports(IR_ROUND))
        finish(use, make_pure(use->c, IR_ROUND, TYPE_DOUBLE, use->arguments[0], NULL, use->detail));
}

static void reinterpret(const struct use *use)
{
    finish(use, make_reinterpret(use->c, use->detail, use->arguments[0]));
}

static void least_or_greatest(const struct use *use)
{
    struct node *left = use->arguments[0], *right = second_argument(use);
    if (type_is_float(left->type)) {
        finish(use, make_binary(use->c, use->detail == TEST_LESS ? IR_FLOAT_MIN : IR_FLOAT_MAX, left, right));
        return;
    }
    struct node *chosen = make_select(use->c, test_of(use->detail, left, right), left, right);
    if (chosen->op == IR_SELECT && chosen != left && chosen != right && use->detail == TEST_LESS)
        chosen->high = LESSER(left->high, right->high);
    else if (chosen->op == IR_SELECT && chosen != left && chosen != right)
        chosen->low = GREATER(left->low, right->low);
    finish(use, chosen);
}

static void absolute_value(const struct use *use)
{
    struct compilation *c = use->c;
    struct node *value = use->arguments[0];
    if (type_is_float(value->type)) {
        finish(use, make_unary(c, IR_ABS, value));
        return;
    }
    struct test is_negative = test_of(TEST_LESS, value, make_constant(c, value->type, 0));
    finish(use, make_select(c, is_negative, make_unary(c, IR_NEG, value), value));
}

/* Helpers */

static struct node *call_helper(const struct use *use, enum ir_type type)
{
    struct node *arguments[REGISTER_ARGUMENTS];
    unsigned count = 0;
    for (unsigned i = 0; i < use->call->count; i += 1 + type_is_wide(use->arguments[i]->type))
        arguments[count++] = use->arguments[i];
    return build_leaf_call(use->b, (const void *)use->detail, type, count, arguments);
}

static void total_helper(const struct use *use)
{
    finish(use, call_helper(use, ir_type_of(use->call->site->type)));
}

static void fused_multiply_add(const struct use *use)
{
    enum ir_type type = use->arguments[0]->type;
    struct node *inputs[] = { use->arguments[0], second_argument(use), use->arguments[2L * (1 + type_is_wide(type))] };
    finish(use, machine_supports(IR_FUSED_MUL_ADD) ? append(use->c, IR_FUSED_MUL_ADD, type, COUNT_OF(inputs), inputs)
                                                   : call_helper(use, type));
}

/* The processors that shift without flags also gather and scatter bits. */
static void move_bits(const struct use *use)
{
    struct compilation *c = use->c;
    struct node *inputs[] = { make_convert(c, TYPE_LONG, use->arguments[0]),
                              make_convert(c, TYPE_LONG, second_argument(use)) };
    if (use->arguments[0]->type == TYPE_INT)
        inputs[1] = make_with(c, IR_AND, inputs[1], UINT32_MAX);
    if (machine_supports(IR_SHL))
        finish(use, make_convert(c, use->arguments[0]->type,
                                 build_leaf_call(use->b, (const void *)use->detail, TYPE_LONG, 2, inputs)));
}

static void power(const struct use *use)
{
    struct node *number = use->arguments[0], *two = make_convert(use->c, TYPE_DOUBLE, make_int(use->c, 2));
    finish(use,
           second_argument(use) == two ? make_binary(use->c, IR_MUL, number, number) : call_helper(use, TYPE_DOUBLE));
}

static void reading_helper(const struct use *use)
{
    struct node *result = call_helper(use, TYPE_INT);
    expect(use, TEST_NOT_EQUAL, result, HELPER_DECLINES);
    finish(use, result);
}

static uint32_t all_arrays(void)
{
    return (1U << ALIAS_FIRST_FIELD) - (1U << ALIAS_FIRST_ARRAY);
}

static void writing_helper(const struct use *use)
{
    builder_change_memory(use->b, all_arrays());
    reading_helper(use);
}

static struct node *byte_offset(const struct use *use, struct node *index, unsigned shift, int64_t start)
{
    return make_with(use->c, IR_ADD, make_with(use->c, IR_SHL, make_convert(use->c, TYPE_LONG, index), shift), start);
}

static void find_mismatch(const struct use *use)
{
    struct node **arguments = use->arguments, *shift = arguments[7];
    struct node *count = make_binary(use->c, IR_SHL, make_convert(use->c, TYPE_LONG, arguments[6]), shift);
    /* Raw memory may be a mapped file that has shrunk, and C code would not survive the fault. */
    expect(use, TEST_NOT_EQUAL, arguments[0], 0);
    expect(use, TEST_NOT_EQUAL, arguments[3], 0);
    struct node *inputs[] = { arguments[0], arguments[1], arguments[3], arguments[4], count };
    struct node *at = build_leaf_call(use->b, helper_mismatch, TYPE_LONG, COUNT_OF(inputs), inputs);
    finish(use, make_convert(use->c, TYPE_INT, make_binary(use->c, IR_SHR, at, shift)));
}

/* Arrays */

static void move_elements(const struct use *use, unsigned shift, struct node *source, struct node *source_index,
                          struct node *target, struct node *target_index, struct node *count)
{
    struct node *inputs[] = { source, byte_offset(use, source_index, shift, array_data_offset(shift)), target,
                              byte_offset(use, target_index, shift, array_data_offset(shift)),
                              byte_offset(use, count, shift, 0) };
    build_leaf_call(use->b, helper_move_bytes, TYPE_VOID, COUNT_OF(inputs), inputs);
}

/* Given a count that is not negative, the sum cannot wrap as an unsigned number. */
static void check_span(const struct use *use, struct node *array, struct node *index, struct node *count)
{
    struct node *length = build_length(use->b, array), *end = make_binary(use->c, IR_ADD, index, count);
    build_guard(use->b, test_of(TEST_GREATER_EQUAL, index, make_int(use->c, 0)), REASON_THROWS);
    build_guard(use->b, test_of(TEST_BELOW_EQUAL, end, length), REASON_THROWS);
}

static void copy_array(const struct use *use)
{
    struct node **arguments = use->arguments, *count = arguments[4];
    const struct shape *shape = fact_sum(use->c, arguments[0]).shape;
    if (!shape || shape->kind != SHAPE_PRIMITIVE_ARRAY || fact_sum(use->c, arguments[2]).shape != shape) {
        writing_helper(use);
        return;
    }
    expect(use, TEST_BELOW_EQUAL, count, LONGEST_LEAF_COPY);
    check_span(use, arguments[0], arguments[1], count);
    check_span(use, arguments[2], arguments[3], count);
    move_elements(use, shape->element_shift, arguments[0], arguments[1], arguments[2], arguments[3], count);
    builder_change_memory(use->b, 1U << alias_of_array(shape->component->type));
    finish(use, NULL);
}

static void copy_into_new(const struct use *use, struct node *source, struct node *index, struct node *target,
                          struct node *count)
{
    build_leaf_call(use->b, helper_copy_into_new, TYPE_VOID, 4, (struct node *[]){ source, index, target, count });
}

/* copyOf, or with `detail` copyOfRange, if the elements need no checks. */
static void copy_references(const struct use *use)
{
    struct builder *b = use->b;
    struct compilation *c = use->c;
    struct node *type = use->arguments[2 + use->detail], *zero = make_int(c, 0);
    struct node *start = use->detail ? use->arguments[1] : zero, *end = use->arguments[1 + use->detail];
    if (type->op != IR_MIRROR && !constant_class(type))
        return;
    struct node *source = not_null(use, 0), *shape = build_mirrored_shape(b, type);
    if (shape != build_shape_of(b, source) && !is_constant_of(shape, (intptr_t)known.Object->array))
        return;
    struct node *length = build_length(b, source);
    build_guard(b, test_of(TEST_BELOW_EQUAL, start, length), REASON_THROWS);
    build_guard(b, test_of(TEST_GREATER_EQUAL, end, start), REASON_THROWS);
    expect(use, TEST_BELOW_EQUAL, end, LONGEST_LEAF_COPY);
    struct node *copy = build_new_array(b, shape, type_shift('L'), make_binary(c, IR_SUB, end, start));
    end = make_select(c, test_of(TEST_LESS, end, length), end, length);
    copy_into_new(use, source, start, copy, make_binary(c, IR_SUB, end, start));
    finish(use, copy);
}

static void new_array_of_class(const struct use *use)
{
    struct builder *b = use->b;
    struct node *component = build_mirrored_shape(b, not_null(use, 0));
    const struct shape *constant = constant_pointer(component);
    if (constant && constant->kind == SHAPE_PRIMITIVE && constant->array) {
        finish(use, build_new_array(b, make_pointer(use->c, constant->array), type_shift(constant->type),
                                    use->arguments[1]));
        return;
    }
    struct shape *array = constant ? peek_hint(use->c, low_number(constant->array)) : NULL;
    if (array && array->component == constant && !use->c->is_portable) {
        struct node *mirror = make_class(use->c, array);
        builder_assume_object(b, mirror);
        if (mirror->assumption) {
            finish(use, build_new_array(b, make_pointer(use->c, array), array->element_shift, use->arguments[1]));
            return;
        }
    }
    struct edge *otherwise = NULL;
    struct node *shape = build_leaf_call(b, helper_array_shape, TYPE_INT, 1, &component);
    build_branch(b, test_of(TEST_NOT_EQUAL, shape, make_int(use->c, 0)), 0.999F, &otherwise);
    finish(use, build_new_array(b, shape, type_shift('L'), use->arguments[1]));
    builder_merge(b, otherwise, b->scope->bci);
}

static void length_of_array(const struct use *use)
{
    struct node *array = not_null(use, 0);
    expect(use, TEST_NOT_EQUAL,
           build_immutable(use->b, build_shape_of(use->b, array), offsetof(struct shape, component), 'I'), 0);
    fact_add(use->c, array, (struct fact){ .is_cast = true });
    finish(use, build_length(use->b, array));
}

static void bytes_equal(const struct use *use)
{
    struct node *inputs[] = { use->arguments[0], not_null(use, 1), build_length(use->b, use->arguments[0]) };
    struct node *result = append(use->c, IR_BYTES_EQUAL, TYPE_INT, COUNT_OF(inputs), inputs);
    result->low = 0;
    result->high = 1;
    finish(use, result);
}

/* The JDK checks the index before it calls these. */
static void access_utf16(const struct use *use)
{
    struct access access = { not_null(use, 0),
                             use->arguments[1],
                             (int32_t)array_data_offset(0),
                             1,
                             'C',
                             alias_of_array('B'),
                             NODE_PINNED,
                             NULL };
    if (use->detail)
        build_store(use->b, access, use->arguments[2]);
    finish(use, use->detail ? NULL : build_load(use->b, access));
}

/* The form of a search that takes two whole strings. */
static void find_in_whole_utf16(const struct use *use)
{
    struct node *units = use->arguments[0], *wanted = use->arguments[1];
    struct node *count = make_with(use->c, IR_USHR, build_length(use->b, units), 1);
    struct node *wanted_count =
        make_with(use->c, IR_USHR, build_length(use->b, wanted), use->detail == (intptr_t)helper_find_utf16);
    struct node *inputs[] = { units, count, wanted, wanted_count, make_int(use->c, 0) };
    struct node *result = build_leaf_call(use->b, (const void *)use->detail, TYPE_INT, COUNT_OF(inputs), inputs);
    expect(use, TEST_NOT_EQUAL, result, HELPER_DECLINES);
    finish(use, result);
}

static void utf16_of_chars(const struct use *use)
{
    struct node *count = use->arguments[2];
    expect(use, TEST_BELOW_EQUAL, count, LONGEST_LEAF_COPY);
    struct node *shape = make_pointer(use->c, shape_primitive('B')->array);
    struct node *units = build_new_array(use->b, shape, 0, make_with(use->c, IR_SHL, count, 1));
    struct node *inputs[] = { use->arguments[0], use->arguments[1],
                              make_binary(use->c, IR_ADD, use->arguments[1], count), units, make_int(use->c, 0) };
    expect(use, TEST_NOT_EQUAL, build_leaf_call(use->b, helper_copy_units, TYPE_INT, COUNT_OF(inputs), inputs),
           HELPER_DECLINES);
    finish(use, units);
}

static void check_index(const struct use *use)
{
    struct node *index = use->arguments[0], *length = second_argument(use);
    build_guard(use->b, test_of(TEST_GREATER_EQUAL, length, make_constant(use->c, length->type, 0)), REASON_THROWS);
    build_guard(use->b, test_of(TEST_BELOW, index, length), REASON_THROWS);
    finish(use, index);
}

/* Objects and classes */

static void construct_object(const struct use *use)
{
    struct fact fact = fact_sum(use->c, use->arguments[0]);
    bool is_known = fact.shape && (fact.is_exact || fact.shape->access & ACC_FINAL);
    if (fact.shape && fact.shape->flags & SHAPE_FINALIZABLE)
        return;
    if (!is_known) {
        struct node *shape = build_shape_of(use->b, use->arguments[0]);
        expect(use, TEST_NO_BITS, build_immutable(use->b, shape, offsetof(struct shape, flags), 'C'),
               SHAPE_FINALIZABLE);
    }
    finish(use, NULL);
}

static ref clone_object(struct thread *self, ref object)
{
    return deref(object_clone(self, handle_new(self, object)));
}

enum { MOST_BYTES_CLONED_IN_LINE = 96 };

/* No safepoint comes between a load and its store, and the copy is young, so references can go as plain bits. */
static void copy_words(const struct use *use, struct node *copy, size_t bytes)
{
    copy->flags |= NODE_PINNED; /* as a virtual object, it would keep those bits across safepoints */
    for (int32_t offset = OBJECT_HEADER_BYTES; offset < (int32_t)bytes; offset += sizeof(uint64_t)) {
        struct access access = { use->arguments[0], NULL, offset, .element = 'J', .flags = NODE_PINNED };
        struct node *bits = build_load(use->b, access);
        access.base = copy;
        build_access(use->b, IR_STORE, TYPE_VOID, access, bits, NULL);
    }
}

/* If the class is known and small. Returns NULL otherwise. */
static struct node *clone_instance(const struct use *use, struct fact fact)
{
    const struct shape *shape = fact.shape;
    if (!shape || !fact.is_exact || shape->kind != SHAPE_INSTANCE ||
        shape->instance_bytes > MOST_BYTES_CLONED_IN_LINE || shape->strength || (shape->flags & SHAPE_FINALIZABLE) ||
        !shape_is_subtype(shape, known.Cloneable))
        return NULL;
    struct node *copy = build_new(use->b, make_pointer(use->c, shape));
    copy_words(use, copy, shape->instance_bytes);
    return copy;
}

static struct node *clone_array(const struct use *use, const struct shape *shape)
{
    struct builder *b = use->b;
    struct node *array = use->arguments[0], *length = build_length(b, array), *zero = make_int(use->c, 0);
    expect(use, TEST_LESS_EQUAL, length, LONGEST_LEAF_COPY);
    struct node *copy = build_new_array(b, build_shape_of(b, array), shape->element_shift, length);
    size_t bytes = array_data_offset(shape->element_shift) + ((size_t)length->high << shape->element_shift);
    if (is_constant(length) && bytes <= MOST_BYTES_CLONED_IN_LINE)
        copy_words(use, copy, bytes);
    else if (shape->kind == SHAPE_PRIMITIVE_ARRAY)
        move_elements(use, shape->element_shift, array, zero, copy, zero, length);
    else
        copy_into_new(use, array, zero, copy, length);
    return copy;
}

/* The array class that the call names, as far as copying goes; the verifier has seen to it that the receiver is one. */
static const struct shape *named_array(const struct use *use)
{
    const struct site *site = use->call->site;
    const struct shape *holder = use->b->scope->method->holder;
    const char *name = site->kind == SITE_INVOKE_VIRTUAL ? constant_member_class(holder->file, site->constant) : "";
    if (name[0] != '[')
        return NULL;
    return shape_primitive(name[1]) ? shape_primitive(name[1])->array : known.Object->array;
}

static void make_clone(const struct use *use)
{
    struct node *object = use->arguments[0];
    struct fact fact = fact_sum(use->c, object);
    const struct shape *array = fact.shape && shape_is_array(fact.shape) ? fact.shape : named_array(use);
    struct node *copy = array ? clone_array(use, array) : clone_instance(use, fact);
    if (!copy)
        copy = build_runtime_call(use->b, clone_object, TYPE_REF, 1, &object);
    fact_add(use->c, copy, (struct fact){ .shape = fact.shape, .is_exact = fact.is_exact, .is_not_null = true });
    finish(use, copy);
}

static void identity_hash(const struct use *use)
{
    struct builder *b = use->b;
    struct node *object = use->arguments[0];
    struct edge *is_null = NULL, *has_none = NULL;
    build_branch(b, test_of(TEST_NOT_EQUAL, object, make_null(use->c)), 0.95F, &is_null);
    struct node *mark = build_load(b, (struct access){ .base = object, .element = 'I', .flags = NODE_PINNED });
    struct node *hash = make_with(use->c, IR_USHR, mark, HASH_SHIFT);
    build_branch(b, test_of(TEST_NOT_EQUAL, hash, make_int(use->c, 0)), 0.999F, &has_none);
    finish(use, hash);
    builder_merge(b, has_none, b->scope->bci);
    finish(use, build_leaf_call(b, helper_identity_hash, TYPE_INT, 1, &object));
    builder_merge(b, is_null, b->scope->bci);
    finish(use, make_int(use->c, 0));
}

static void get_class(const struct use *use)
{
    finish(use, make_mirror(use->c, build_shape_of(use->b, use->arguments[0])));
}

static void class_is_instance(const struct use *use)
{
    struct node *shape = build_mirrored_shape(use->b, use->arguments[0]);
    finish(use, make_test(use->c, test_of(TEST_INSTANCE, use->arguments[1], shape)));
}

static void class_cast(const struct use *use)
{
    struct node *shape = build_mirrored_shape(use->b, use->arguments[0]);
    build_guard(use->b, test_of(TEST_CASTS, use->arguments[1], shape), REASON_THROWS);
    finish(use, use->arguments[1]);
}

static void class_is_assignable(const struct use *use)
{
    struct node *sub = build_mirrored_shape(use->b, not_null(use, 1));
    finish(use, make_test(use->c, test_of(TEST_SUBTYPE, sub, build_mirrored_shape(use->b, use->arguments[0]))));
}

static void class_is_hidden(const struct use *use)
{
    struct node *flags =
        build_immutable(use->b, build_mirrored_shape(use->b, use->arguments[0]), offsetof(struct shape, flags), 'C');
    finish(use, make_test(use->c, test_of(TEST_SOME_BITS, flags, make_int(use->c, SHAPE_HIDDEN))));
}

static void class_superclass(const struct use *use)
{
    struct builder *b = use->b;
    struct node *shape = build_mirrored_shape(b, use->arguments[0]), *zero = make_int(use->c, 0);
    struct node *access = build_immutable(b, shape, offsetof(struct shape, access), 'C');
    struct node *super = build_immutable(b, shape, offsetof(struct shape, super), 'I');
    struct edge *has_none = NULL;
    build_branch(b, test_of(TEST_NO_BITS, access, make_int(use->c, ACC_INTERFACE)), 0.9F, &has_none);
    build_branch(b, test_of(TEST_NOT_EQUAL, super, zero), 0.9F, &has_none);
    /* Pinned, because there is a mirror only where the tests have passed. */
    struct node *mirror = append(use->c, IR_MIRROR, TYPE_REF, 1, &super);
    mirror->flags |= NODE_PINNED;
    finish(use, mirror);
    builder_merge(b, has_none, b->scope->bci);
    finish(use, make_null(use->c));
}

/* Known only if the method that asks has been inlined into its caller. */
static void caller_class(const struct use *use)
{
    const struct scope *scope = use->b->scope, *caller = scope->caller;
    while (caller && method_is_call_machinery(caller->method))
        caller = caller->caller;
    if (caller && (scope->method->info->member.annotated & ANNOTATED_CALLER_SENSITIVE))
        finish(use, make_class(use->c, shape_class(caller->method->holder)));
}

static void thread_member(const struct use *use)
{
    struct access access = { .offset = (int32_t)use->detail, .element = 'L', .alias = ALIAS_FIRST_FIELD };
    struct node *value = build_load(use->b, access);
    if (use->detail != offsetof(struct thread, scoped_value_cache))
        fact_add(use->c, value, (struct fact){ .shape = known.Thread, .is_not_null = true });
    finish(use, value);
}

static void refers_to(const struct use *use)
{
    struct access access = { use->arguments[0], NULL, (int32_t)known.Reference_referent, .element = 'L',
                             .flags = NODE_PINNED };
    finish(use, make_test(use->c, test_of(TEST_EQUAL, build_load(use->b, access), use->arguments[1])));
}

static void marker(const struct use *use)
{
    append(use->c, use->detail, TYPE_VOID, use->call->count, use->arguments);
    finish(use, NULL);
}

static void is_compile_constant(const struct use *use)
{
    finish(use, make_int(use->c, use->arguments[0]->assumption || node_is(use->arguments[0], FLOATS)));
}

static void nothing(const struct use *use)
{
    finish(use, NULL);
}

static void first_argument(const struct use *use)
{
    finish(use, use->arguments[0]);
}

#define FUNCTION(function) ((intptr_t)(function))

/* A row without a name starts a class. A descriptor may be just the start of one. */
static const struct intrinsic {
    const char *name, *descriptor;
    void (*build)(const struct use *use);
    intptr_t detail;
} intrinsics[] = {
    { NULL, "java/lang/Object", NULL, 0 },
    { "<init>", "", construct_object, 0 },
    { "getClass", "", get_class, 0 },
    { "hashCode", "", identity_hash, 0 },
    { "clone", "", make_clone, 0 },
    { NULL, "java/lang/System", NULL, 0 },
    { "identityHashCode", "", identity_hash, 0 },
    { "arraycopy", "", copy_array, FUNCTION(helper_array_copy) },
    { "currentTimeMillis", "", total_helper, FUNCTION(current_millis) },
    { "nanoTime", "", total_helper, FUNCTION(monotonic_nanos) },
    { NULL, "java/lang/Class", NULL, 0 },
    { "isInstance", "", class_is_instance, 0 },
    { "cast", "", class_cast, 0 },
    { "isAssignableFrom", "", class_is_assignable, 0 },
    { "getSuperclass", "", class_superclass, 0 },
    { "isHidden", "", class_is_hidden, 0 },
    { NULL, "java/lang/Thread", NULL, 0 },
    { "currentThread", "", thread_member, offsetof(struct thread, object) },
    { "currentCarrierThread", "", thread_member, offsetof(struct thread, carrier) },
    { "scopedValueCache", "", thread_member, offsetof(struct thread, scoped_value_cache) },
    { "onSpinWait", "", marker, IR_SPIN_WAIT },
    { "ensureMaterializedForStackWalk", "", nothing, 0 },
    { NULL, "java/lang/VirtualThread", NULL, 0 },
    { "notifyJvmtiStart", "", nothing, 0 },
    { "notifyJvmtiEnd", "", nothing, 0 },
    { "notifyJvmtiMount", "", nothing, 0 },
    { "notifyJvmtiUnmount", "", nothing, 0 },
    { "notifyJvmtiDisableSuspend", "", nothing, 0 },
    { NULL, "java/lang/ref/Reference", NULL, 0 },
    { "refersTo0", "", refers_to, 0 },
    { "reachabilityFence", "", marker, IR_KEEP_ALIVE },
    { NULL, "java/lang/ref/PhantomReference", NULL, 0 },
    { "refersTo0", "", refers_to, 0 },
    { NULL, "java/lang/reflect/Array", NULL, 0 },
    { "newArray", "", new_array_of_class, 0 },
    { "getLength", "", length_of_array, 0 },
    { NULL, "jdk/internal/reflect/Reflection", NULL, 0 },
    { "getCallerClass", "", caller_class, 0 },
    { NULL, "java/lang/invoke/MethodHandleImpl", NULL, 0 },
    { "isCompileConstant", "", is_compile_constant, 0 },
    { "profileBoolean", "", first_argument, 0 },
    { NULL, "java/util/Arrays", NULL, 0 },
    { "copyOf", "([Ljava/lang/Object;ILjava/lang/Class;)", copy_references, false },
    { "copyOfRange", "([Ljava/lang/Object;IILjava/lang/Class;)", copy_references, true },
    { NULL, "jdk/internal/util/Preconditions", NULL, 0 },
    { "checkIndex", "", check_index, 0 },
    { NULL, "jdk/internal/util/ArraysSupport", NULL, 0 },
    { "vectorizedMismatch", "", find_mismatch, 0 },
    { "vectorizedHashCode", "", reading_helper, FUNCTION(helper_hash_elements) },

    { NULL, "java/lang/Math", NULL, 0 },
    { "min", "", least_or_greatest, TEST_LESS },
    { "max", "", least_or_greatest, TEST_GREATER },
    { "abs", "", absolute_value, 0 },
    { "sqrt", "", unary, IR_SQRT },
    { "floor", "", round_double, ROUND_DOWN },
    { "ceil", "", round_double, ROUND_UP },
    { "rint", "", round_double, ROUND_NEAREST },
    { "multiplyHigh", "", binary, IR_MUL_HIGH },
    { "unsignedMultiplyHigh", "", binary, IR_UNSIGNED_MUL_HIGH },
    { "sin", "", total_helper, FUNCTION(helper_sin) },
    { "cos", "", total_helper, FUNCTION(helper_cos) },
    { "tan", "", total_helper, FUNCTION(helper_tan) },
    { "exp", "", total_helper, FUNCTION(helper_exp) },
    { "log", "", total_helper, FUNCTION(helper_log) },
    { "pow", "", power, FUNCTION(helper_pow) },
    { "fma", "(F", fused_multiply_add, FUNCTION(helper_float_fma) },
    { "fma", "(D", fused_multiply_add, FUNCTION(helper_double_fma) },
    { NULL, "java/lang/StrictMath", NULL, 0 },
    { "sqrt", "", unary, IR_SQRT },
    { NULL, "java/lang/Float", NULL, 0 },
    { "floatToRawIntBits", "", reinterpret, TYPE_INT },
    { "intBitsToFloat", "", reinterpret, TYPE_FLOAT },
    { NULL, "java/lang/Double", NULL, 0 },
    { "doubleToRawLongBits", "", reinterpret, TYPE_LONG },
    { "longBitsToDouble", "", reinterpret, TYPE_DOUBLE },
    { NULL, "java/lang/Integer", NULL, 0 },
    { NULL, "java/lang/Long", NULL, 0 },
    { "bitCount", "", unary, IR_BIT_COUNT },
    { "numberOfLeadingZeros", "", unary, IR_LEADING_ZEROS },
    { "numberOfTrailingZeros", "", unary, IR_TRAILING_ZEROS },
    { "reverseBytes", "", unary, IR_REVERSE_BYTES },
    { "compress", "", move_bits, FUNCTION(helper_gather_bits) },
    { "expand", "", move_bits, FUNCTION(helper_scatter_bits) },

    { NULL, "java/lang/StringLatin1", NULL, 0 },
    { "equals", "", bytes_equal, 0 },
    { "compareTo", "([B[B)", reading_helper, FUNCTION(helper_compare_latin1) },
    { "indexOfChar", "", reading_helper, FUNCTION(helper_find_latin1_char) },
    { "indexOf", "([BI[BII)", reading_helper, FUNCTION(helper_find_latin1) },
    { "inflate", "([BI[", writing_helper, FUNCTION(helper_inflate) },
    { NULL, "java/lang/StringUTF16", NULL, 0 },
    { "getChar", "", access_utf16, false },
    { "indexOfChar", "", reading_helper, FUNCTION(helper_find_utf16_char) },
    { "compareTo", "([B[B)", reading_helper, FUNCTION(helper_compare_utf16) },
    { "putChar", "", access_utf16, true },
    { "getChars", "", writing_helper, FUNCTION(helper_copy_units) },
    { "toBytes", "([CII)", utf16_of_chars, 0 },
    { "indexOf", "([B[B)", find_in_whole_utf16, FUNCTION(helper_find_utf16) },
    { "indexOf", "([BI[BII)", reading_helper, FUNCTION(helper_find_utf16) },
    { "indexOfLatin1", "([B[B)", find_in_whole_utf16, FUNCTION(helper_find_latin1_in_utf16) },
    { "indexOfLatin1", "([BI[BII)", reading_helper, FUNCTION(helper_find_latin1_in_utf16) },
    { "compress", "([CI[BII)", writing_helper, FUNCTION(helper_compress) },
    { "compress", "([BI[BII)", writing_helper, FUNCTION(helper_compress) },
    { NULL, "java/lang/StringCoding", NULL, 0 },
    { "countPositives", "([BII)", reading_helper, FUNCTION(helper_count_positives) },
    { "implEncodeISOArray", "", writing_helper, FUNCTION(helper_compress) },
    { "implEncodeAsciiArray", "", writing_helper, FUNCTION(helper_encode_ascii) },
};

static const struct intrinsic *find_intrinsic(const struct method *method)
{
    const struct intrinsic *row = intrinsics, *end = intrinsics + COUNT_OF(intrinsics);
    while (row < end && (row->name || strcmp(row->descriptor, method->holder->name) != 0))
        row++;
    while (row < end && !row->name)
        row++;
    for (; row < end && row->name; row++)
        if (strcmp(row->name, method_name(method)) == 0 &&
            strncmp(row->descriptor, method_descriptor(method), strlen(row->descriptor)) == 0)
            return row;
    return NULL;
}

void build_intrinsic(struct builder *b, const struct call *call, const struct method *method)
{
    bool is_bound_over = method->kind == METHOD_NATIVE && !(method->access & ACC_NATIVE) &&
                         method->holder != known.Object && strcmp(method->holder->name, "java/lang/Math") != 0;
    unsigned marks = ANNOTATED_INTRINSIC_CANDIDATE | ANNOTATED_FORCE_INLINE | ANNOTATED_HIDDEN;
    if (is_bound_over || !((method->info->member.annotated & marks) || method->kind == METHOD_NATIVE) ||
        builder_has_failed(b, REASON_INTRINSIC))
        return;
    if (strcmp(method->holder->name, "jdk/internal/misc/Unsafe") == 0) {
        build_unsafe_intrinsic(b, call, method);
        return;
    }
    const struct intrinsic *intrinsic = find_intrinsic(method);
    if (intrinsic)
        intrinsic->build(&(struct use){ b, b->c, call, call->arguments, intrinsic->detail });
}
