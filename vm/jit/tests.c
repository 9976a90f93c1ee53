/* Simplifying and deciding tests, and learning from those that are known to hold. */
#include "vm/jit/values.h"

#include "vm/link/known.h"

static enum outcome outcome_of(bool holds)
{
    return holds ? HOLDS : FAILS;
}

static enum outcome negate_if(enum outcome outcome, bool negates)
{
    return outcome == UNDECIDED ? outcome : outcome ^ negates;
}

static bool is_equality(enum ir_test kind)
{
    return kind == TEST_EQUAL || kind == TEST_NOT_EQUAL;
}

struct test test_swap(struct test test)
{
    static const uint8_t swapped[] = { TEST_EQUAL, TEST_NOT_EQUAL,     TEST_GREATER, TEST_LESS_EQUAL,
                                       TEST_LESS,  TEST_GREATER_EQUAL, TEST_ABOVE,   TEST_BELOW_EQUAL,
                                       TEST_BELOW, TEST_ABOVE_EQUAL,   TEST_NO_BITS, TEST_SOME_BITS };
    return test_of(swapped[test.kind], test.right, test.left);
}

/* The one form in which the value table knows a test and its negation. `negates` says which of them this is. */
static struct value_key key_of(struct test test, bool *negates)
{
    enum ir_test positive = test.kind & ~1U;
    if (positive == TEST_GREATER || positive == TEST_ABOVE ||
        (positive == TEST_EQUAL && test.left->id > test.right->id))
        test = test_swap(test);
    *negates = test.kind & 1;
    return (struct value_key){ .op = IR_GUARD, .detail = test.kind & ~1U, .left = test.left, .right = test.right };
}

static enum outcome recall(struct compilation *c, struct test test)
{
    bool negates;
    struct value_key key = key_of(test, &negates);
    const struct node *found = values_find(c, &key);
    return found ? negate_if(outcome_of(found->value), negates) : UNDECIDED;
}

static void remember(struct compilation *c, struct test test)
{
    bool negates;
    struct value_key key = key_of(test, &negates);
    values_add(c, &key, make_int(c, !negates));
}

/* `kind` compares the result of fcmp or dcmp with zero. */
static struct test float_test(enum ir_test kind, const struct node *compare)
{
    if (is_equality(kind))
        return test_of(TEST_FLOAT_EQUAL + kind, compare->inputs[0], compare->inputs[1]);
    /* Take whichever of the test and its negation a NaN fails. */
    bool wants_less = kind == TEST_LESS || kind == TEST_LESS_EQUAL, negates = wants_less == (compare->value < 0);
    kind ^= negates;
    bool swaps = wants_less != negates, is_strict = kind == TEST_LESS || kind == TEST_GREATER;
    return test_of((is_strict ? TEST_FLOAT_GREATER : TEST_FLOAT_AT_LEAST) ^ negates, compare->inputs[swaps],
                   compare->inputs[!swaps]);
}

/* If the node is (x + bias & mask) - bias, where the bias has no bits outside the mask, returns x. That is how a
 * remainder by a power of two is made, and it is 0 when x & mask is. */
static struct node *dividend_of(const struct node *node)
{
    if (node->op != IR_SUB || node->inputs[0]->op != IR_AND || node->inputs[1]->op != IR_USHR)
        return NULL;
    const struct node *sum = node->inputs[0]->inputs[0], *bias = node->inputs[1], *count = bias->inputs[1];
    uint64_t all = node->type == TYPE_LONG ? UINT64_MAX : UINT32_MAX;
    if (sum->op != IR_ADD || !is_constant(count) ||
        !is_constant_of(node->inputs[0]->inputs[1], (int64_t)(all >> count->value)))
        return NULL;
    return sum->inputs[0] == bias ? sum->inputs[1] : sum->inputs[1] == bias ? sum->inputs[0] : NULL;
}

/* Looks through one layer of the left input. False if there is none. */
static bool unwrap(struct compilation *c, struct test *test)
{
    struct node *left = test->left, *right = test->right;
    bool is_zero = is_constant_of(right, 0), is_equal = test->kind == TEST_EQUAL, equates = is_equality(test->kind);
    if (left->op == IR_COMPARE && is_zero && test->kind < TEST_BELOW) {
        *test = left->inputs[0]->type == TYPE_LONG ? test_of(test->kind, left->inputs[0], left->inputs[1])
                                                   : float_test(test->kind, left);
    } else if (left->op == IR_CONVERT && left->type == TYPE_LONG && left->inputs[0]->type == TYPE_INT &&
               is_constant(right) && right->value == (int32_t)right->value && test->kind < TEST_BELOW) {
        *test = test_of(test->kind, left->inputs[0], make_int(c, right->value));
    } else if (equates && left->op == IR_TEST && (is_zero || is_constant_of(right, 1))) {
        *test = (struct test){ left->test ^ (is_equal == is_zero), left->inputs[0], left->inputs[1], left->shape };
    } else if (equates && left->op == IR_AND && is_zero) {
        *test = test_of(is_equal ? TEST_NO_BITS : TEST_SOME_BITS, left->inputs[0], left->inputs[1]);
    } else if (equates && is_zero && dividend_of(left)) {
        *test = test_of(is_equal ? TEST_NO_BITS : TEST_SOME_BITS, dividend_of(left), left->inputs[0]->inputs[1]);
    } else if (equates && left->op == IR_MIRROR && (right->op == IR_MIRROR || constant_class(right))) {
        right = right->op == IR_MIRROR ? right->inputs[0] : make_pointer(c, constant_class(right));
        *test = test_of(test->kind, left->inputs[0], right);
    } else {
        return false;
    }
    return true;
}

static void simplify(struct compilation *c, struct test *test)
{
    do {
        if (test->kind <= TEST_SOME_BITS && node_is(test->left, FLOATS) && !is_constant(test->right))
            *test = test_swap(*test);
    } while (unwrap(c, test));
    if (test->kind >= TEST_CASTS && fact_sum(c, test->left).is_not_null)
        test->kind += TEST_INSTANCE - TEST_CASTS;
}

static enum outcome decide_identity(struct compilation *c, const struct node *left, const struct node *right)
{
    struct fact one = fact_sum(c, left), other = fact_sum(c, right);
    if (is_constant(right))
        return one.is_not_null ? FAILS : UNDECIDED;
    if (constant_class(left) && constant_class(right))
        return FAILS;
    if (one.is_exact && other.is_exact && one.shape != other.shape && (one.is_not_null || other.is_not_null))
        return FAILS;
    if (!left->assumption || !right->assumption)
        return UNDECIDED;
    struct assumption same = { .kind = ASSUME_SAME, .parent = left->assumption, .offset = right->assumption };
    uint16_t number = assume_content(c, same, HOLDS_NUMBER, true);
    return number ? outcome_of(c->assumptions.items[number - 1].expected) : UNDECIDED;
}

static enum outcome decide_instance(struct compilation *c, const struct node *object, const struct shape *shape,
                                    bool null_passes)
{
    if (is_constant(object))
        return outcome_of(null_passes);
    if (!shape)
        return UNDECIDED;
    struct fact fact = fact_sum(c, object);
    if (fact_is_instance(c, object, shape))
        return null_passes || fact.is_not_null ? HOLDS : UNDECIDED;
    return fact.is_exact && !null_passes ? FAILS : UNDECIDED;
}

struct range {
    int64_t low, high;
};

static struct range whole_range(enum ir_type type)
{
    return type == TYPE_LONG ? (struct range){ INT64_MIN, INT64_MAX } : (struct range){ INT32_MIN, INT32_MAX };
}

/* In c->block. */
static struct range range_of(const struct compilation *c, const struct node *node, unsigned depth)
{
    if (is_constant(node))
        return (struct range){ node->value, node->value };
    struct range range = node->type == TYPE_INT ? (struct range){ node->low, node->high } : whole_range(node->type);
    bool is_offset = node->op == IR_ADD && node->type == TYPE_INT && is_constant(node->inputs[1]);
    if (depth && (is_offset || (node->op == IR_CONVERT && !type_is_float(node->inputs[0]->type)))) {
        struct range inner = range_of(c, node->inputs[0], depth - 1);
        int64_t offset = is_offset ? node->inputs[1]->value : 0;
        if (inner.low >= INT32_MIN - offset && inner.high <= INT32_MAX - offset)
            range = (struct range){ GREATER(range.low, inner.low + offset), LESSER(range.high, inner.high + offset) };
    }
    for (const struct fact *fact = node->facts; fact; fact = fact->next)
        if (fact->has_range && ir_dominates(fact->block, c->block))
            range = (struct range){ GREATER(range.low, fact->low), LESSER(range.high, fact->high) };
    return range;
}

static struct range range_here(const struct compilation *c, const struct node *node)
{
    return range_of(c, node, 2);
}

static enum outcome decide_less(const struct compilation *c, const struct node *left, const struct node *right)
{
    struct range one = range_here(c, left), other = range_here(c, right);
    if (left == right || one.low >= other.high)
        return FAILS;
    return one.high < other.low ? HOLDS : UNDECIDED;
}

static enum outcome decide_equal(const struct compilation *c, const struct node *left, const struct node *right)
{
    struct range one = range_here(c, left), other = range_here(c, right);
    if (one.high < other.low || one.low > other.high)
        return FAILS;
    return one.low == one.high && other.low == other.high ? HOLDS : UNDECIDED;
}

/* From a signed comparison that holds. The least number has nothing below it, but then no code runs here. */
static void learn_range(struct compilation *c, struct test test)
{
    struct range before = range_here(c, test.left), bound = range_here(c, test.right), range = before;
    if (test.kind == TEST_LESS || test.kind == TEST_LESS_EQUAL || test.kind == TEST_EQUAL)
        range.high = LESSER(range.high, bound.high - (test.kind == TEST_LESS));
    if (test.kind == TEST_GREATER || test.kind == TEST_GREATER_EQUAL || test.kind == TEST_EQUAL)
        range.low = GREATER(range.low, bound.low + (test.kind == TEST_GREATER));
    if (test.kind == TEST_NOT_EQUAL && bound.low == bound.high)
        range = (struct range){ range.low + (range.low == bound.low), range.high - (range.high == bound.low) };
    /* A slot may change. */
    if (!node_is(test.left, FLOATS) && (range.low != before.low || range.high != before.high))
        fact_add(c, test.left, (struct fact){ .has_range = true, .low = range.low, .high = range.high });
}

static bool is_one_less(const struct node *node, const struct node *other)
{
    return node->op == IR_ADD && node->inputs[0] == other && is_constant_of(node->inputs[1], -1);
}

static enum outcome decide_below(struct compilation *c, struct node *left, struct node *right)
{
    if (is_constant(left) && is_constant(right))
        return outcome_of((uint64_t)left->value < (uint64_t)right->value);
    if (left->op == IR_AND && (is_one_less(left->inputs[0], right) || is_one_less(left->inputs[1], right)) &&
        range_here(c, right).low > 0)
        return HOLDS;
    if (range_here(c, left).low < 0 || range_here(c, right).low < 0)
        return UNDECIDED;
    enum outcome outcome = decide_less(c, left, right);
    return outcome == UNDECIDED ? recall(c, test_of(TEST_LESS, left, right)) : outcome;
}

/* For the first test of each pair. */
static enum outcome decide(struct compilation *c, enum ir_test kind, struct node *left, struct node *right)
{
    bool are_constant = is_constant(left) && is_constant(right);
    switch (kind) {
    case TEST_EQUAL:
        if (left == right || are_constant)
            return outcome_of(left == right);
        if (left->type == TYPE_REF)
            return decide_identity(c, left, right);
        return decide_equal(c, left, right);
    case TEST_LESS:
        return decide_less(c, left, right);
    case TEST_GREATER:
        return decide_less(c, right, left);
    case TEST_BELOW:
        return decide_below(c, left, right);
    case TEST_ABOVE:
        return decide_below(c, right, left);
    case TEST_NO_BITS:
        return are_constant ? outcome_of(!(left->value & right->value)) : UNDECIDED;
    case TEST_SUBTYPE:
        if (are_constant)
            return outcome_of(shape_is_subtype(constant_pointer(left), constant_pointer(right)));
        return left == right ? HOLDS : UNDECIDED;
    case TEST_INSTANCE:
    case TEST_CASTS:
        return decide_instance(c, left, constant_pointer(right), kind == TEST_CASTS);
    default:
        return UNDECIDED;
    }
}

enum outcome test_decide(struct compilation *c, struct test *test)
{
    simplify(c, test);
    enum outcome outcome = negate_if(decide(c, test->kind & ~1U, test->left, test->right), test->kind & 1);
    if (outcome != UNDECIDED)
        return outcome;
    bool asks_instance = (test->kind & ~1U) == TEST_INSTANCE && is_constant(test->right);
    if (asks_instance && fact_is_instance(c, test->left, constant_pointer(test->right)))
        *test = test_of(TEST_NOT_EQUAL ^ (test->kind & 1), test->left, make_null(c));
    return recall(c, *test);
}

static bool is_shape_of_object(const struct node *node)
{
    return node->op == IR_LOAD && node->alias == ALIAS_IMMUTABLE && node->value == OBJECT_SHAPE && node->inputs[0] &&
           !node->inputs[1] && node->inputs[0]->type == TYPE_REF && !(node->flags & NODE_PINNED);
}

static bool is_vtable_entry(const struct node *node)
{
    return node->op == IR_LOAD && node->inputs[0] && is_shape_of_object(node->inputs[0]) &&
           node->value >= (int64_t)offsetof(struct shape, vtable);
}

void test_learn(struct compilation *c, struct test test)
{
    struct node *left = test.left, *right = test.right;
    struct fact fact = { .shape = constant_pointer(right), .is_cast = true };
    remember(c, test);
    if (test.kind == TEST_NOT_EQUAL && left->type == TYPE_REF && is_constant(right)) {
        fact_add(c, left, (struct fact){ .is_not_null = true });
    } else if (test.kind == TEST_INSTANCE || test.kind == TEST_CASTS) {
        fact.is_not_null = test.kind == TEST_INSTANCE;
        fact_add(c, left, fact);
    } else if ((test.kind == TEST_EQUAL || test.kind == TEST_SUBTYPE) && is_shape_of_object(left)) {
        fact.is_exact = test.kind == TEST_EQUAL && fact.shape;
        fact_add(c, left->inputs[0], fact);
    } else if (test.kind == TEST_EQUAL && is_vtable_entry(left) && fact.shape) {
        fact.shape = ((const struct method *)constant_pointer(right))->holder;
        fact_add(c, left->inputs[0]->inputs[0], fact);
    } else if (test.kind == TEST_BELOW && range_here(c, right).low >= 0) {
        test_learn(c, test_of(TEST_LESS, left, right));
        learn_range(c, test_of(TEST_GREATER_EQUAL, left, make_constant(c, left->type, 0)));
    } else if (test.kind == TEST_ABOVE) {
        test_learn(c, test_swap(test));
    } else if (test.kind <= TEST_LESS_EQUAL && left->type != TYPE_REF) {
        learn_range(c, test);
        learn_range(c, test_swap(test));
    }
}

struct node *append_test(struct compilation *c, enum ir_op op, enum ir_type type, struct test test)
{
    struct node *node = append(c, op, type, op == IR_SELECT ? 4 : 2, NULL);
    node->inputs[0] = test.left;
    node->inputs[1] = test.right;
    node->test = test.kind;
    node->shape = test.likely;
    if (test.kind >= TEST_INSTANCE && !fact_sum(c, test.left).is_not_null)
        node->flags |= NODE_MAYBE_NULL;
    return node;
}

struct node *make_test(struct compilation *c, struct test test)
{
    enum outcome outcome = test_decide(c, &test);
    if (outcome != UNDECIDED)
        return make_int(c, outcome == HOLDS);
    struct node *node = append_test(c, IR_TEST, TYPE_INT, test);
    node->low = 0;
    node->high = 1;
    return node;
}

struct node *make_select(struct compilation *c, struct test test, struct node *if_holds, struct node *if_fails)
{
    enum outcome outcome = test_decide(c, &test);
    if (outcome != UNDECIDED || if_holds == if_fails)
        return outcome == HOLDS ? if_holds : if_fails;
    if (test.kind >= TEST_FLOAT_EQUAL)
        test = test_of(TEST_NOT_EQUAL, make_test(c, test), make_int(c, 0));
    struct node *node = append_test(c, IR_SELECT, if_holds->type, test);
    node->inputs[2] = if_holds;
    node->inputs[3] = if_fails;
    node->low = LESSER(if_holds->low, if_fails->low);
    node->high = GREATER(if_holds->high, if_fails->high);
    return node;
}
