#include "vm/jit/values.h"

#include <string.h>

#define AS_FLAGS(name, flags) flags,
const uint8_t ir_op_flags[] = { IR_OPS(AS_FLAGS) };

enum ir_type ir_type_of(char descriptor)
{
    switch (descriptor) {
    case 'V':
        return TYPE_VOID;
    case 'J':
        return TYPE_LONG;
    case 'F':
        return TYPE_FLOAT;
    case 'D':
        return TYPE_DOUBLE;
    case 'A':
    case 'L':
    case '[':
        return TYPE_REF;
    default:
        return TYPE_INT;
    }
}

uint8_t alias_of_array(char element)
{
    static const char elements[] = "BCSIJFDL";
    return ALIAS_FIRST_ARRAY + (element == 'Z' ? 0 : strchr(elements, element) - elements);
}

struct node *ir_new_node(struct compilation *c, enum ir_op op, enum ir_type type, unsigned input_count,
                         struct node *const *inputs)
{
    struct node *node = compilation_alloc(c, sizeof *node + input_count * sizeof *inputs);
    node->op = op;
    node->type = type;
    node->id = c->node_count++;
    node->low = INT32_MIN;
    node->high = INT32_MAX;
    node->input_count = input_count;
    node->inputs = (struct node **)(node + 1);
    for (unsigned i = 0; inputs && i < input_count; i++)
        node->inputs[i] = inputs[i];
    return node;
}

void ir_insert(struct block *block, struct node *before, struct node *node)
{
    node->block = block;
    node->flags &= ~NODE_IS_REMOVED;
    node->next = before;
    node->previous = before ? before->previous : block->last;
    *(before ? &before->previous : &block->last) = node;
    *(node->previous ? &node->previous->next : &block->first) = node;
}

void ir_remove(struct node *node)
{
    *(node->next ? &node->next->previous : &node->block->last) = node->previous;
    *(node->previous ? &node->previous->next : &node->block->first) = node->next;
    node->flags |= NODE_IS_REMOVED;
}

void ir_replace(struct node *node, struct node *value)
{
    ir_follow(&value);
    if (!is_constant(value)) {
        struct fact **end = &node->facts;
        while (*end)
            end = &(*end)->next;
        *end = value->facts;
        value->facts = node->facts;
    }
    node->replacement = value;
    ir_remove(node);
}

void ir_follow(struct node **value)
{
    while (*value && (*value)->replacement)
        *value = (*value)->replacement;
}

/* The far dominators are skew-binary jump pointers (Myers, "An applicative random-access stack"), which reach any
 * ancestor in logarithmic time while the tree is still growing. */
void ir_set_dominator(struct block *block, struct block *dominator)
{
    block->dominator = dominator;
    block->far_dominator = block;
    if (dominator) {
        const struct block *far = dominator->far_dominator;
        bool is_even = dominator->dominator_depth - far->dominator_depth ==
                       far->dominator_depth - far->far_dominator->dominator_depth;
        block->far_dominator = is_even ? far->far_dominator : dominator;
        block->dominator_depth = dominator->dominator_depth + 1;
    }
}

struct block *ir_new_block(struct compilation *c, struct block *dominator, float frequency)
{
    struct block *block = NEW(c, struct block, 1);
    block->id = c->blocks_made++;
    block->frequency = frequency;
    ir_set_dominator(block, dominator);
    return block;
}

bool ir_dominates(const struct block *dominator, const struct block *block)
{
    uint32_t depth = dominator->dominator_depth;
    while (block->dominator_depth > depth)
        block = block->far_dominator->dominator_depth >= depth ? block->far_dominator : block->dominator;
    return block == dominator;
}

struct block *ir_common_dominator(struct block *first, struct block *second)
{
    while (!ir_dominates(first, second))
        first = ir_dominates(first->far_dominator, second) ? first->dominator : first->far_dominator;
    return first;
}

static void check_use(const struct node *user, const struct block *block, const struct node *value)
{
    if (!value || node_is(value, FLOATS))
        return;
    if (value->type == TYPE_VOID || (value->flags & NODE_IS_REMOVED) || !ir_dominates(value->block, block))
        FATAL("v%u uses v%u, which is not available there", user->id, value->id);
}

void ir_check(const struct compilation *c)
{
    FOR_BLOCKS (block, c) {
        ASSERT(node_is(block->last, ENDS));
        FOR_NODES (node, block) {
            ASSERT(node->block == block && (node->op != IR_PHI || node->input_count == block->predecessor_count));
            for (unsigned i = 0; i < node->input_count; i++) {
                ASSERT(!node->inputs[i] || node->inputs[i]->op != IR_VIRTUAL);
                check_use(node, node->op == IR_PHI ? block->predecessors[i] : block, node->inputs[i]);
            }
            for (const struct state *state = node_kept_state(node); state; state = state->caller)
                for (uint32_t i = 0; i < state->value_count; i++)
                    check_use(node, block, state->values[i]);
        }
    }
}
