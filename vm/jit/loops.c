/* Moving work out of loops: what does not vary, and the range checks of counted loops.
 *
 * A check that moves may fail where the loop would never have reached it. It then deoptimises at the loop's header, and
 * the loop keeps its checks when it is compiled again. */
#include "vm/jit/values.h"

/* Work is moved only if it is done in at least this share of turns. */
#define LEAST_SHARE 0.2F

struct hoister {
    struct compilation *c; /* its current block is the one before the loop */
    struct loop *loop;
    uint32_t changes;
    bool may_speculate;
};

/* A reference in a slot is only there for sure if the code assumes so. */
static bool is_invariant(const struct hoister *h, const struct node *value)
{
    if (value && value->op == IR_SLOT)
        return (value->assumption || value->shape) && !h->c->is_portable && h->c->assumptions.count < MAX_ASSUMPTIONS;
    return !value || !loop_contains(h->loop, value->block);
}

/* Whether the object has, before the loop, every type that it is found to have inside it. */
static bool keeps_its_type(const struct hoister *h, const struct node *object)
{
    for (const struct fact *fact = object->facts; fact; fact = fact->next)
        if (fact->is_cast && loop_contains(h->loop, fact->block) &&
            !(fact->shape && fact_is_instance(h->c, object, fact->shape)))
            return false;
    return true;
}

static bool can_hoist_load(const struct hoister *h, const struct node *load)
{
    const struct node *base = load->inputs[0];
    if ((load->flags & NODE_DEPENDENT) || (h->changes >> load->alias & 1) || !is_invariant(h, load->check))
        return false;
    if (base && base->op == IR_LOAD && base->type == TYPE_INT && load->value >= (int64_t)offsetof(struct shape, vtable))
        return base->inputs[0] && keeps_its_type(h, base->inputs[0]);
    if (!base || base->type != TYPE_REF)
        return true;
    return fact_sum(h->c, base).is_not_null && (load->value == OBJECT_SHAPE || keeps_its_type(h, base));
}

static bool can_hoist(const struct hoister *h, const struct node *node, bool is_in_every_turn)
{
    if (node->flags & NODE_PINNED)
        return false;
    bool is_guard = node->op == IR_GUARD && is_in_every_turn && h->may_speculate;
    if (!is_guard && node->op != IR_LOAD && !node_is(node, PURE))
        return false;
    for (unsigned i = 0; i < node->input_count; i++)
        if (!is_invariant(h, node->inputs[i]))
            return false;
    if (node_is(node, TESTS) && node->test >= TEST_INSTANCE && !(node->flags & NODE_MAYBE_NULL))
        return fact_sum(h->c, node->inputs[0]).is_not_null;
    return node->op != IR_LOAD || can_hoist_load(h, node);
}

static void become_entry_guard(const struct hoister *h, struct node *guard)
{
    guard->state = h->loop->entry_state;
    guard->reason = REASON_HOISTED;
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
        become_entry_guard(h, node);
}

/* Counted loops */

/* A phi that goes up or down by a constant, and the last value that it may have in a block. */
struct counter {
    struct node *phi, *bound;
    int64_t step, excess; /* the last value is bound + excess */
};

static bool find_bound(const struct hoister *h, struct counter *counter, const struct block *block)
{
    for (; block != h->loop->header; block = block->dominator) {
        const struct node *branch = block->dominator->last;
        if (block->predecessor_count != 1 || branch->op != IR_BRANCH || branch->test < TEST_LESS ||
            branch->test > TEST_LESS_EQUAL || !ir_dominates(block, h->loop->last))
            continue;
        struct test test = test_of(branch->test, branch->inputs[0], branch->inputs[1]);
        test = block == block->dominator->successors[0] ? test : test_negate(test);
        test = test.right == counter->phi ? test_swap(test) : test;
        bool limits_above = test.kind == TEST_LESS || test.kind == TEST_LESS_EQUAL;
        if (test.left != counter->phi || !is_invariant(h, test.right) || limits_above != (counter->step > 0))
            continue;
        counter->bound = test.right;
        counter->excess = test.kind == TEST_LESS ? -1 : test.kind == TEST_GREATER;
        return true;
    }
    return false;
}

static bool find_counter(const struct hoister *h, struct node *phi, const struct block *block, struct counter *counter)
{
    if (phi->op != IR_PHI || phi->block != h->loop->header)
        return false;
    const struct node *next = phi->inputs[1];
    if (next->op != IR_ADD || next->inputs[0] != phi || !is_constant(next->inputs[1]))
        return false;
    *counter = (struct counter){ .phi = phi, .step = next->inputs[1]->value };
    return find_bound(h, counter, block);
}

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

/* An index that is a counter plus something invariant is in range throughout if it is at both ends. */
static void remove_range_check(const struct hoister *h, struct node *guard, bool is_in_every_turn)
{
    struct compilation *c = h->c;
    struct node *index = guard->inputs[0], *length = guard->inputs[1], *offset = NULL;
    if (guard->test != TEST_BELOW || index->type != TYPE_INT || !is_invariant(h, length))
        return;
    if (index->op == IR_ADD && is_invariant(h, index->inputs[0]) != is_invariant(h, index->inputs[1])) {
        offset = index->inputs[is_invariant(h, index->inputs[1])];
        index = index->inputs[!is_invariant(h, index->inputs[1])];
    }
    struct counter counter;
    if (!find_counter(h, index, guard->block, &counter))
        return;
    struct node *start = index->inputs[0], *bound = counter.bound;
    bool rises = counter.step > 0;
    struct test tests[] = {
        at_least(c, rises ? start : bound, offset, rises ? 0 : counter.excess, 0),
        at_most(c, rises ? bound : start, offset, 1 + (rises ? counter.excess : 0), length),
        rises ? at_most(c, bound, NULL, counter.excess + counter.step, make_int(c, INT32_MAX))
              : at_least(c, bound, NULL, counter.excess + counter.step, INT32_MIN),
    };
    enum outcome outcomes[COUNT_OF(tests)];
    for (unsigned i = 0; i < COUNT_OF(tests); i++) {
        outcomes[i] = test_decide(c, &tests[i]);
        if (outcomes[i] == FAILS || (outcomes[i] == UNDECIDED && !(is_in_every_turn && h->may_speculate)))
            return;
    }
    for (unsigned i = 0; i < COUNT_OF(tests); i++)
        if (outcomes[i] == UNDECIDED)
            become_entry_guard(h, append_test(c, IR_GUARD, TYPE_VOID, tests[i]));
    ir_remove(guard);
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
            else if (node->op == IR_GUARD)
                remove_range_check(&h, node, is_in_every_turn);
        }
    }
    ir_insert(c->block, NULL, jump);
}

void optimise_loops(struct compilation *c)
{
    for (uint32_t i = 0; i < c->loops.count && !c->failure; i++)
        if (!c->loops.items[i]->last->is_cold)
            optimise_loop(c, c->loops.items[i]);
}
