/* Removing branches whose two sides meet again at once: those that do nothing, and those that only choose between
 * numbers in a way that the processor would often fail to predict. */
#include "vm/jit/values.h"

enum { MAX_SIDE_NODES = 3, MAX_CHOICES = 3 };

/* Each side of a branch that is worth removing has at least this share. */
#define UNPREDICTABLE_SHARE 0.12F

/* A run of blocks that nothing else leads into, up to a merge. */
struct side {
    struct block *first, *last;
    unsigned node_count, index; /* the second: among the merge's predecessors */
};

static bool is_cheap_anywhere(const struct node *node)
{
    bool is_dear = node->op == IR_MIRROR || node->op == IR_SQRT || node->op == IR_DIV;
    return node_is(node, PURE) && !is_dear && !(node->flags & NODE_PINNED) &&
           !(node_is(node, TESTS) && node->test >= TEST_SUBTYPE);
}

static bool find_side(struct block *first, struct side *side)
{
    *side = (struct side){ .first = first };
    for (struct block *block = first; block->predecessor_count == 1; block = block->successors[0]) {
        for (const struct node *node = block->first; node->op != IR_JUMP; node = node->next)
            if (!is_cheap_anywhere(node) || ++side->node_count > MAX_SIDE_NODES)
                return false;
        side->last = block;
    }
    if (!side->last)
        return false;
    while (side->last->successors[0]->predecessors[side->index] != side->last)
        side->index++;
    return true;
}

static bool is_worth_removing(const struct block *block, const struct side sides[2])
{
    unsigned choices = 0;
    FOR_PHIS (phi, sides[0].last->successors[0]) {
        if (phi->inputs[sides[0].index] == phi->inputs[sides[1].index])
            continue;
        if (type_is_float(phi->type))
            return false;
        choices++;
    }
    float first = sides[0].first->frequency, second = sides[1].first->frequency;
    return !choices || (choices <= MAX_CHOICES && block->last->test < TEST_FLOAT_EQUAL &&
                        LESSER(first, second) >= UNPREDICTABLE_SHARE * (first + second));
}

/* What `sum` adds to `other`, or NULL. */
static struct node *addend(const struct node *sum, const struct node *other)
{
    if (sum->op != IR_ADD || is_constant(other))
        return NULL;
    return sum->inputs[0] == other ? sum->inputs[1] : sum->inputs[1] == other ? sum->inputs[0] : NULL;
}

static struct node *choose(struct compilation *c, struct test test, struct node *holds, struct node *fails)
{
    if (holds == fails)
        return holds;
    /* Choosing what to add keeps a loop's running total out of the choice. */
    if (addend(holds, fails))
        return make_binary(c, IR_ADD, fails, choose(c, test, addend(holds, fails), make_constant(c, holds->type, 0)));
    if (addend(fails, holds) || (holds->type == TYPE_INT && is_constant_of(holds, 0) && is_constant_of(fails, 1)))
        return choose(c, test_negate(test), fails, holds);
    if (holds->type == TYPE_INT && is_constant_of(holds, 1) && is_constant_of(fails, 0))
        return make_test(c, test);
    struct node *choice = make_select(c, test, holds, fails);
    /* A reference may have its type only by a check that has been made here. */
    if (choice->op == IR_SELECT && choice->type == TYPE_REF)
        choice->flags |= NODE_PINNED;
    return choice;
}

/* The blocks are left without predecessors. */
static void absorb(struct block *block, const struct side *side)
{
    for (struct block *from = side->first;; from = from->successors[0]) {
        FOR_NODES (node, from) {
            ir_remove(node);
            if (node->op != IR_JUMP)
                ir_insert(block, NULL, node);
        }
        from->predecessor_count = 0;
        if (from == side->last)
            return;
    }
}

static bool remove_branch(struct compilation *c, struct block *block)
{
    struct node *branch = block->last;
    struct side sides[2];
    if (branch->op != IR_BRANCH || !find_side(block->successors[0], &sides[0]) ||
        !find_side(block->successors[1], &sides[1]) || sides[0].last->successors[0] != sides[1].last->successors[0] ||
        !is_worth_removing(block, sides))
        return false;
    struct block *merge = sides[0].last->successors[0];
    unsigned kept = sides[0].index, dropped = sides[1].index, last = --merge->predecessor_count;
    ir_remove(branch);
    absorb(block, &sides[0]);
    absorb(block, &sides[1]);
    c->block = block;
    struct test test = test_of(branch->test, branch->inputs[0], branch->inputs[1]);
    FOR_PHIS (phi, merge) {
        phi->inputs[kept] = choose(c, test, phi->inputs[kept], phi->inputs[dropped]);
        phi->inputs[dropped] = phi->inputs[--phi->input_count];
        if (phi->input_count == 1)
            ir_replace(phi, phi->inputs[0]);
    }
    merge->predecessors[kept] = block;
    merge->predecessors[dropped] = merge->predecessors[last];
    append(c, IR_JUMP, TYPE_VOID, 0, NULL);
    block->successors[0] = merge;
    block->successor_count = 1;
    return true;
}

void remove_branches(struct compilation *c)
{
    prune_graph(c);
    bool has_changed = false;
    for (uint32_t i = c->block_count; i-- && compilation_may_go_on(c, 1);)
        has_changed |= remove_branch(c, c->blocks[i]);
    if (!has_changed)
        return;
    uint32_t count = 1;
    for (uint32_t i = 1; i < c->block_count; i++) {
        struct block *block = c->blocks[i];
        if (block->predecessor_count) {
            block->order = count;
            c->blocks[count - 1]->next = c->blocks[count] = block;
            count++;
        }
    }
    c->blocks[count - 1]->next = c->blocks[count] = NULL;
    c->block_count = count;
    simplify_phis(c);
}
