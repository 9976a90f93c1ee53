/* Removing what is not needed: phis that have only one value, nodes that nothing uses, locking again, and card marks.
 */
#include "vm/jit/values.h"

static struct node *only_input(struct node *phi)
{
    struct node *only = NULL;
    for (unsigned i = 0; i < phi->input_count; i++) {
        ir_follow(&phi->inputs[i]);
        if (phi->inputs[i] == phi || phi->inputs[i] == only)
            continue;
        if (only)
            return NULL;
        only = phi->inputs[i];
    }
    return only;
}

static void follow_in_states(struct compilation *c, struct state *state)
{
    for (; state && state->visit != c->visit; state = state->caller) {
        state->visit = c->visit;
        for (uint32_t i = 0; i < state->value_count; i++)
            ir_follow(&state->values[i]);
    }
}

void simplify_phis(struct compilation *c)
{
    for (bool has_changed = true; has_changed && compilation_may_go_on(c, c->block_count);) {
        has_changed = false;
        FOR_BLOCKS (block, c) {
            FOR_PHIS (phi, block) {
                struct node *only = only_input(phi);
                if (only)
                    ir_replace(phi, only);
                has_changed |= only != NULL;
            }
        }
    }
    c->visit++;
    FOR_BLOCKS (block, c) {
        if (block_is_header(block))
            follow_in_states(c, block->loop->entry_state);
        FOR_NODES (node, block) {
            for (unsigned i = 0; i < node->input_count; i++)
                ir_follow(&node->inputs[i]);
            follow_in_states(c, node->state);
        }
    }
}

struct marker {
    struct node **pending;
    uint32_t count;
};

static void mark(struct marker *marker, struct node *node)
{
    if (!(node->flags & NODE_IS_LIVE))
        marker->pending[marker->count++] = node;
    node->flags |= NODE_IS_LIVE;
}

static void mark_use(struct marker *marker, struct node *value)
{
    if (!value)
        return;
    value->use_count++;
    mark(marker, value);
}

static void mark_states(struct compilation *c, struct marker *marker, struct state *state)
{
    for (; state && state->visit != c->visit; state = state->caller) {
        state->visit = c->visit;
        for (uint32_t i = 0; i < state->value_count; i++)
            mark_use(marker, state->values[i]);
    }
}

static void remove_unused(struct compilation *c, bool keeps_loop_entries)
{
    struct marker marker = { NEW(c, struct node *, c->node_count), 0 };
    FOR_BLOCKS (block, c) {
        FOR_NODES (node, block) {
            node->use_count = 0;
            node->flags &= ~NODE_IS_LIVE;
            if (node_is(node, KEPT) || (node->flags & NODE_FAULTS))
                mark(&marker, node);
        }
    }
    c->visit++;
    for (uint32_t i = 0; keeps_loop_entries && i < c->loops.count; i++)
        mark_states(c, &marker, c->loops.items[i]->entry_state);
    while (marker.count) {
        const struct node *node = marker.pending[--marker.count];
        for (unsigned i = 0; i < node->input_count; i++)
            mark_use(&marker, node->inputs[i]);
        mark_states(c, &marker, node_kept_state(node));
    }
    FOR_BLOCKS (block, c)
        FOR_NODES (node, block)
            if (!(node->flags & NODE_IS_LIVE))
                ir_remove(node);
}

void prune_graph(struct compilation *c)
{
    remove_unused(c, true);
}

void remove_dead_nodes(struct compilation *c)
{
    remove_unused(c, false);
}

/* A lock that is released and at once taken again is kept instead. It is surely held if it is a method's own, or has
 * just been taken. */
void join_locks(struct compilation *c)
{
    FOR_BLOCKS (block, c) {
        const struct node *held = NULL;
        struct node *release = NULL;
        FOR_NODES (node, block) {
            if (node->op == IR_LOCK && release && release->inputs[0] == node->inputs[0]) {
                ir_remove(release);
                ir_remove(node);
            }
            bool is_held =
                node->op == IR_UNLOCK && (node->inputs[0] == held || !state_unwrapped(node->state)->value_count);
            if (node->state || node_is(node, CALLS))
                release = is_held ? node : NULL;
            if (node_is(node, THROWS))
                held = node->op == IR_LOCK ? node->inputs[0] : NULL;
        }
    }
}

static bool is_small_allocation(const struct node *node)
{
    const struct shape *shape = node->op == IR_NEW ? constant_pointer(node->inputs[0]) : NULL;
    if (node->op == IR_NEW_ARRAY)
        return node->inputs[1]->high <= (int32_t)(SURELY_YOUNG_BYTES - array_data_offset(node->shift)) >> node->shift;
    return shape && shape->instance_bytes <= SURELY_YOUNG_BYTES;
}

void remove_card_marks(struct compilation *c)
{
    const struct node **young_at_end = NEW(c, const struct node *, c->block_count);
    FOR_BLOCKS (block, c) {
        const struct node *young = block->predecessor_count ? young_at_end[block->predecessors[0]->order] : NULL;
        for (uint32_t i = 1; i < block->predecessor_count; i++)
            young = young == young_at_end[block->predecessors[i]->order] ? young : NULL;
        FOR_NODES (node, block) {
            if (node_is(node, THROWS))
                young = is_small_allocation(node) ? node : NULL;
            else if (node->op == IR_STORE && young && node->inputs[0] == young)
                node->flags |= NODE_INTO_NEW;
        }
        young_at_end[block->order] = young;
    }
}
