/* Moving work out of loops: what does not vary, and the range checks of counted loops.
 *
 * A check that moves may fail where the loop would never have reached it. It then deoptimises at the loop's header, and
 * the loop keeps its checks when it is compiled again. */
#include "vm/jit/induction.h"

/* Work is moved only if it is done in at least this share of turns. */
#define LEAST_SHARE 0.2F

struct hoister {
    struct compilation *c; /* its current block is the one before the loop */
    struct loop *loop;
    uint32_t changes;
    bool may_speculate;
};

/* Whether the object has, before the loop, every type that it is found to have inside it. */
static bool keeps_its_type(const struct hoister *h, const struct node *object)
{
    for (const struct fact *fact = object->facts; fact; fact = fact->next)
        if (fact->is_cast && loop_contains(h->loop, fact->block) &&
            !(fact->shape && fact_is_instance(h->c, object, fact->shape)))
            return false;
    return true;
}

/* Whether what made a dependent load's check needless is known before the loop too. */
static bool stays_in_range(const struct hoister *h, const struct node *load)
{
    struct node *index = load->inputs[1];
    if (!index)
        index = make_int(h->c, (load->value - (int64_t)array_data_offset(load->shift)) >> load->shift);
    struct test test = test_of(TEST_BELOW, index, load->check);
    return test_decide(h->c, &test) == HOLDS;
}

static bool can_hoist_load(const struct hoister *h, struct node *load)
{
    const struct node *base = load->inputs[0];
    if (load->flags & NODE_DEPENDENT)
        ir_follow(&load->check);
    if ((h->changes >> load->alias & 1) || !is_invariant(h->c, h->loop, load->check) ||
        ((load->flags & NODE_DEPENDENT) && !stays_in_range(h, load)))
        return false;
    if (base && base->op == IR_LOAD && base->type == TYPE_INT && load->value >= (int64_t)offsetof(struct shape, vtable))
        return base->inputs[0] && keeps_its_type(h, base->inputs[0]);
    if (!base || base->type != TYPE_REF)
        return true;
    return fact_sum(h->c, base).is_not_null && (load->value == OBJECT_SHAPE || keeps_its_type(h, base));
}

static bool can_hoist(const struct hoister *h, struct node *node, bool is_in_every_turn)
{
    if (node->flags & NODE_PINNED)
        return false;
    bool is_guard = node->op == IR_GUARD && is_in_every_turn && h->may_speculate;
    if (!is_guard && node->op != IR_LOAD && !node_is(node, PURE))
        return false;
    for (unsigned i = 0; i < node->input_count; i++)
        if (!is_invariant(h->c, h->loop, node->inputs[i]))
            return false;
    if (node_is(node, TESTS) && node->test >= TEST_INSTANCE && !(node->flags & NODE_MAYBE_NULL))
        return fact_sum(h->c, node->inputs[0]).is_not_null;
    return node->op != IR_LOAD || can_hoist_load(h, node);
}

static void become_entry_guard(const struct hoister *h, struct node *guard, enum reason reason)
{
    guard->state = h->loop->entry_state;
    guard->reason = reason;
    test_learn(h->c, test_of(guard->test, guard->inputs[0], guard->inputs[1]));
}

static void hoist(const struct hoister *h, struct node *node)
{
    struct test test = test_of(node->test, node->inputs[0], node->op == IR_GUARD ? node->inputs[1] : NULL);
    ir_remove(node);
    if (node->op == IR_GUARD && test_decide(h->c, &test) == HOLDS) {
        node->block = h->c->block;
        return;
    }
    for (struct fact *fact = node->facts; fact; fact = fact->next)
        if (fact->block == node->block && node->assumption)
            fact->block = h->c->block;
    ir_insert(h->c->block, NULL, node);
    if (node->op == IR_MIRROR)
        fact_add(h->c, node, (struct fact){ .is_not_null = true });
    if (node->op == IR_GUARD)
        become_entry_guard(h, node, REASON_HOISTED);
}

/* Counted loops */

/* The test that left + offset + extra <= right, without wrapping. `offset` may be NULL. */
static struct test at_most(struct compilation *c, struct node *left, struct node *offset, int64_t extra,
                           struct node *right)
{
    if (offset && is_constant(offset)) {
        extra += offset->value;
        offset = NULL;
    }
    if (!offset && (left->high + extra <= right->low || (left == right && extra <= 0)))
        return test_of(TEST_EQUAL, left, left);
    if (!offset && (extra == 0 || extra == 1))
        return test_of(extra ? TEST_LESS : TEST_LESS_EQUAL, left, right);
    struct node *sum = make_with(c, IR_ADD, make_convert(c, TYPE_LONG, left), extra);
    if (offset)
        sum = make_binary(c, IR_ADD, sum, make_convert(c, TYPE_LONG, offset));
    return test_of(TEST_LESS_EQUAL, sum, make_convert(c, TYPE_LONG, right));
}

/* The same for left + offset + extra >= right. */
static struct test at_least(struct compilation *c, struct node *left, struct node *offset, int64_t extra, int64_t right)
{
    if (!offset || is_constant(offset))
        return at_most(c, make_int(c, right), NULL, -extra - (offset ? offset->value : 0), left);
    return test_negate(at_most(c, left, offset, extra + 1, make_int(c, right)));
}

/* The index, without wrapping, where the counter is end + excess. */
static struct node *index_at(struct compilation *c, struct affine index, struct node *end, int64_t excess)
{
    struct node *counter = make_with(c, IR_ADD, make_convert(c, TYPE_LONG, end), excess);
    struct node *scaled = make_binary(c, IR_MUL, counter, make_convert(c, TYPE_LONG, index.scale));
    return make_binary(c, IR_ADD, scaled, make_convert(c, TYPE_LONG, index.offset));
}

enum { RANGE_TESTS = 5 };

/* An index that goes in step with a counter is in range throughout if it is at both ends, and the counter cannot wrap.
 */
static void list_range_tests(struct compilation *c, const struct counter *counter, struct affine index,
                             struct node *length, struct test tests[RANGE_TESTS])
{
    struct node *start = counter->phi->inputs[0], *bound = counter->bound, *zero = make_int(c, 0);
    bool counts_up = counter->step > 0, is_reversed = index.scale->high < 0, rises = counts_up != is_reversed;
    struct node *lowest = rises ? start : bound, *highest = rises ? bound : start;
    int64_t low_excess = rises ? 0 : counter->excess, high_excess = rises ? counter->excess : 0;
    if (is_constant_of(index.scale, 1)) {
        tests[0] = at_least(c, lowest, index.offset, low_excess, 0);
        tests[1] = at_most(c, highest, index.offset, 1 + high_excess, length);
    } else {
        tests[0] = test_of(TEST_GREATER_EQUAL, index_at(c, index, lowest, low_excess), make_constant(c, TYPE_LONG, 0));
        tests[1] = test_of(TEST_LESS, index_at(c, index, highest, high_excess), make_convert(c, TYPE_LONG, length));
    }
    tests[2] = counts_up ? at_most(c, bound, NULL, counter->excess + counter->step, make_int(c, INT32_MAX))
                         : at_least(c, bound, NULL, counter->excess + counter->step, INT32_MIN);
    tests[3] = test_of(TEST_GREATER_EQUAL, is_reversed ? zero : index.scale, zero);
    tests[4] =
        test_of(counts_up ? TEST_LESS_EQUAL : TEST_GREATER_EQUAL, start, counter->stops_on_equal ? bound : start);
}

static bool check_before_loop(const struct hoister *h, struct test tests[RANGE_TESTS], bool may_speculate)
{
    enum outcome outcomes[RANGE_TESTS];
    for (unsigned i = 0; i < RANGE_TESTS; i++) {
        outcomes[i] = test_decide(h->c, &tests[i]);
        if (outcomes[i] == FAILS || (outcomes[i] == UNDECIDED && !may_speculate))
            return false;
    }
    for (unsigned i = 0; i < RANGE_TESTS; i++)
        if (outcomes[i] == UNDECIDED)
            become_entry_guard(h, append_test(h->c, IR_GUARD, TYPE_VOID, tests[i]), REASON_RANGE);
    return true;
}

/* A guard that an index is below a length, as an unsigned number or as a signed one, or is not negative. */
static void remove_range_check(const struct hoister *h, struct node *guard, bool is_in_every_turn)
{
    struct compilation *c = h->c;
    if (guard->test > TEST_BELOW_EQUAL || guard->inputs[0]->type != TYPE_INT)
        return;
    struct test test = test_of(guard->test, guard->inputs[0], guard->inputs[1]);
    test = is_invariant(c, h->loop, test.left) ? test_swap(test) : test;
    bool is_sign_check = test.kind == TEST_GREATER_EQUAL && is_constant_of(test.right, 0);
    if ((test.kind != TEST_BELOW && test.kind != TEST_LESS && !is_sign_check) || !is_invariant(c, h->loop, test.right))
        return;
    FOR_PHIS (phi, h->loop->header) {
        struct counter counter;
        struct affine index;
        struct test tests[RANGE_TESTS];
        if (!compilation_may_go_on(c, 1) || !find_counter(c, h->loop, phi, guard->block, &counter) ||
            !find_affine(c, &counter, test.left, &index))
            continue;
        list_range_tests(c, &counter, index, is_sign_check ? make_int(c, INT32_MAX) : test.right, tests);
        if (check_before_loop(h, tests, is_in_every_turn && h->may_speculate && h->loop->may_check_ranges)) {
            ir_remove(guard);
            return;
        }
    }
}

/* How many nodes a turn may run, or 0 if it may take any time. */
static uint32_t count_work(const struct loop *loop)
{
    uint32_t count = 0;
    for (const struct block *block = loop->header; block != loop->last->next; block = block->next) {
        FOR_NODES (node, block) {
            if (block->loop != loop || node_is(node, CALLS) || node->op == IR_BYTES_EQUAL ||
                (node_is(node, THROWS) && node->op != IR_POLL))
                return 0;
            count++;
        }
    }
    return count;
}

/* A counted loop that ends within about a millisecond needs no poll. Whatever repeats it has one. */
static void remove_poll(const struct hoister *h)
{
    enum { MOST_WORK = 4 << 20 };
    struct compilation *c = h->c;
    uint32_t work = count_work(h->loop);
    struct counter counter = { 0 };
    if (!work || !find_loop_counter(c, h->loop, &counter) || counter.stops_on_equal ||
        (counter.step != 1 && counter.step != -1) || !counter.excess)
        return;
    struct node *start = counter.phi->inputs[0];
    struct test is_short = counter.step > 0 ? at_most(c, counter.bound, NULL, -(int64_t)(MOST_WORK / work), start)
                                            : at_most(c, start, NULL, -(int64_t)(MOST_WORK / work), counter.bound);
    enum outcome outcome = test_decide(c, &is_short);
    if (outcome == FAILS || (outcome == UNDECIDED && !h->loop->may_be_short))
        return;
    if (outcome == UNDECIDED)
        become_entry_guard(h, append_test(c, IR_GUARD, TYPE_VOID, is_short), REASON_LONG_LOOP);
    FOR_NODES (node, h->loop->header)
        if (node->op == IR_POLL)
            ir_remove(node);
}

static void optimise_loop(struct compilation *c, struct loop *loop)
{
    struct hoister h = { c, loop, 0, loop->may_speculate };
    for (uint32_t i = loop->header->order; i <= loop->last->order; i++)
        h.changes |= c->blocks[i]->changes;
    c->block = loop->header->predecessors[0];
    struct node *jump = c->block->last;
    ir_remove(jump);
    for (uint32_t i = loop->header->order; i <= loop->last->order; i++) {
        struct block *block = c->blocks[i];
        bool is_in_every_turn = ir_dominates(block, loop->last);
        if (!compilation_may_go_on(c, 1) || block->loop != loop ||
            block->frequency < LEAST_SHARE * loop->header->frequency)
            continue;
        FOR_NODES (node, block) {
            if (can_hoist(&h, node, is_in_every_turn))
                hoist(&h, node);
            else if (node->op == IR_GUARD && !(node->flags & NODE_PINNED))
                remove_range_check(&h, node, is_in_every_turn);
        }
    }
    remove_poll(&h);
    ir_insert(c->block, NULL, jump);
}

void optimise_loops(struct compilation *c)
{
    for (uint32_t i = 0; i < c->loops.count && !c->failure; i++)
        if (!c->loops.items[i]->last->is_cold)
            optimise_loop(c, c->loops.items[i]);
}
