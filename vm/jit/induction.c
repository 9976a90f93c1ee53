#include "vm/jit/induction.h"

enum { MAX_AFFINE_DEPTH = 4 };

/* A reference in a slot is only there for sure if the code assumes so. */
bool is_invariant(const struct compilation *c, const struct loop *loop, const struct node *value)
{
    if (value && value->op == IR_SLOT)
        return (value->assumption || value->shape) && !c->is_portable && c->assumptions.count < MAX_ASSUMPTIONS;
    return !value || !loop_contains(loop, value->block);
}

int64_t induction_step(const struct loop *loop, const struct node *phi)
{
    if (phi->op != IR_PHI || phi->block != loop->header || type_is_float(phi->type))
        return 0;
    const struct node *next = phi->inputs[1];
    return next->op == IR_ADD && next->inputs[0] == phi && is_constant(next->inputs[1]) ? next->inputs[1]->value : 0;
}

static bool is_bound(const struct compilation *c, struct counter *counter, struct test test)
{
    test = test.right == counter->phi ? test_swap(test) : test;
    if (test.left != counter->phi || !is_invariant(c, counter->loop, test.right))
        return false;
    counter->stops_on_equal = test.kind == TEST_NOT_EQUAL;
    if (counter->stops_on_equal && (counter->step == 1 || counter->step == -1))
        test.kind = counter->step > 0 ? TEST_LESS : TEST_GREATER;
    counter->bound = test.right;
    counter->excess = test.kind == TEST_LESS ? -1 : test.kind == TEST_GREATER;
    return counter->step > 0 ? test.kind == TEST_LESS || test.kind == TEST_LESS_EQUAL
                             : test.kind == TEST_GREATER || test.kind == TEST_GREATER_EQUAL;
}

bool find_counter(const struct compilation *c, const struct loop *loop, struct node *phi, const struct block *block,
                  struct counter *counter)
{
    *counter = (struct counter){ .loop = loop, .phi = phi, .step = induction_step(loop, phi) };
    for (; counter->step && phi->type == TYPE_INT && block != loop->header; block = block->dominator) {
        const struct node *branch = block->dominator->last;
        if (block->predecessor_count != 1 || branch->op != IR_BRANCH || branch->test > TEST_LESS_EQUAL ||
            !ir_dominates(block, loop->last))
            continue;
        struct test test = test_of(branch->test, branch->inputs[0], branch->inputs[1]);
        if (is_bound(c, counter, block == block->dominator->successors[0] ? test : test_negate(test)))
            return true;
    }
    return false;
}

bool find_loop_counter(const struct compilation *c, const struct loop *loop, struct counter *counter)
{
    FOR_PHIS (phi, loop->header)
        if (find_counter(c, loop, phi, loop->last, counter))
            return true;
    return false;
}

static bool affine_of_phi(struct compilation *c, const struct counter *counter, struct node *phi, struct affine *affine)
{
    int64_t step = induction_step(counter->loop, phi);
    if (!step || step % counter->step)
        return false;
    affine->scale = make_int(c, step / counter->step);
    affine->offset =
        make_binary(c, IR_SUB, phi->inputs[0], make_binary(c, IR_MUL, counter->phi->inputs[0], affine->scale));
    return true;
}

static bool affine_within(struct compilation *c, const struct counter *counter, struct node *value,
                          struct affine *affine, unsigned depth)
{
    if (is_invariant(c, counter->loop, value)) {
        *affine = (struct affine){ make_int(c, 0), value };
        return true;
    }
    if (value->op == IR_PHI)
        return affine_of_phi(c, counter, value, affine);
    enum ir_op op = value->op;
    struct affine left, right;
    if (!depth || (op != IR_ADD && op != IR_SUB && op != IR_MUL && op != IR_SHL) ||
        !affine_within(c, counter, value->inputs[0], &left, depth - 1) ||
        !affine_within(c, counter, value->inputs[1], &right, depth - 1))
        return false;
    if (op == IR_ADD || op == IR_SUB)
        affine->scale = make_binary(c, op, left.scale, right.scale);
    else if (is_constant_of(right.scale, 0))
        affine->scale = make_binary(c, op, left.scale, right.offset);
    else if (op == IR_MUL && is_constant_of(left.scale, 0))
        affine->scale = make_binary(c, op, right.scale, left.offset);
    else
        return false;
    affine->offset = make_binary(c, op, left.offset, right.offset);
    return true;
}

bool find_affine(struct compilation *c, const struct counter *counter, struct node *value, struct affine *affine)
{
    return value->type == TYPE_INT && affine_within(c, counter, value, affine, MAX_AFFINE_DEPTH);
}
