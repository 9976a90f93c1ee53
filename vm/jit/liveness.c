/* Which values are live where, and where each is used and used last. */
#include "vm/jit/allocator.h"
#include "vm/x86/machine.h"

#include <string.h>

/* A call shapes a loop's use of registers if at least this share of its turns make it. */
#define CALLING_SHARE 0.4F

struct scan {
    struct compilation *c;
    uint64_t *live;
    uint32_t pressure[2];
};

static void number_nodes(struct compilation *c)
{
    uint32_t position = 0;
    FOR_BLOCKS (block, c) {
        FOR_NODES (node, block) {
            struct allocation *allocation =
                compilation_alloc(c, sizeof *allocation + node->input_count * sizeof(int16_t));
            allocation->position = allocation->last_position = ++position;
            allocation->home = allocation->hint = allocation->current = allocation->result = LOCATION_NONE;
            allocation->bit = c->live_values.count;
            node->allocation = allocation;
            if (node->type != TYPE_VOID)
                PUSH(c, c->live_values, node);
            for (struct loop *loop = block->loop; loop && node_is(node, CALLS); loop = loop->parent)
                if (!loop->first_call && block->frequency >= CALLING_SHARE * loop->header->frequency && !block->is_cold)
                    loop->first_call = position;
        }
    }
}

static unsigned predecessor_index(const struct block *block, const struct block *predecessor)
{
    unsigned index = 0;
    while (block->predecessors[index] != predecessor)
        index++;
    return index;
}

static void add_live(uint64_t *live, const struct node *value)
{
    if (needs_location(value))
        set_add(live, value->allocation->bit);
}

static void find_live_out(const struct compilation *c, const struct block *block, uint64_t *live)
{
    uint32_t words = live_set_words(c);
    memset(live, 0, words * sizeof *live);
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const struct block *successor = block->successors[i];
        for (uint32_t word = 0; word < words; word++)
            live[word] |= successor->live_in[word];
        unsigned index = predecessor_index(successor, block);
        FOR_PHIS (phi, successor)
            add_live(live, phi->inputs[index]);
    }
}

/* In SSA form, what is live at a loop's header is live throughout it, so one pass is enough (Wimmer and Franz, "Linear
 * scan register allocation on SSA form"). */
static void find_live_in(struct compilation *c, struct block *block)
{
    uint64_t *live = block->live_in;
    find_live_out(c, block, live);
    c->visit++;
    FOR_NODES_BACKWARDS (node, block) {
        if (node->type != TYPE_VOID)
            set_remove(live, node->allocation->bit);
        for (unsigned i = 0; node->op != IR_PHI && i < node->input_count; i++)
            add_live(live, node->inputs[i]);
        for (struct state *state = node_kept_state(node); state && state->visit != c->visit; state = state->caller) {
            state->visit = c->visit;
            for (uint32_t i = 0; i < state->value_count; i++)
                add_live(live, state->values[i]);
        }
    }
    for (uint32_t i = block->order + 1; block_is_header(block) && i <= block->loop->last->order; i++)
        for (uint32_t word = 0; word < live_set_words(c); word++)
            c->blocks[i]->live_in[word] |= live[word];
}

/* Returns whether it dies here. */
static bool note_need(struct scan *scan, struct node *value, const struct node *user, struct death **deaths)
{
    if (!needs_location(value) || set_has(scan->live, value->allocation->bit))
        return false;
    set_add(scan->live, value->allocation->bit);
    scan->pressure[type_is_float(value->type)]++;
    value->allocation->last_position = GREATER(value->allocation->last_position, user->allocation->position);
    struct death *death = NEW(scan->c, struct death, 1);
    *death = (struct death){ value, *deaths };
    *deaths = death;
    return true;
}

static void note_use(struct scan *scan, const struct node *value, const struct node *user)
{
    if (!needs_location(value) || user->block->is_cold)
        return;
    struct use_position *use = NEW(scan->c, struct use_position, 1);
    *use = (struct use_position){ user->allocation->position, value->allocation->uses };
    value->allocation->uses = use;
}

static void scan_inputs(struct scan *scan, struct node *node)
{
    for (unsigned i = 0; i < node->input_count; i++) {
        struct node *input = node->inputs[i];
        note_use(scan, input, node);
        bool dies = note_need(scan, input, node, &node->allocation->deaths);
        if (!needs_location(input) || node->block->is_cold)
            continue;
        if (node_is(node, CALLS) && !type_is_float(input->type))
            input->allocation->hint = machine_call_register(node, i);
        else if (dies && i == 0 && input->type == node->type && !input->allocation->partner)
            input->allocation->partner = node;
    }
}

static void scan_node(struct scan *scan, struct node *node)
{
    struct compilation *c = scan->c;
    struct allocation *allocation = node->allocation;
    if (node->type != TYPE_VOID && set_has(scan->live, allocation->bit)) {
        set_remove(scan->live, allocation->bit);
        scan->pressure[type_is_float(node->type)]--;
    }
    for (struct state *state = node_kept_state(node); state && state->visit != c->visit; state = state->caller) {
        state->visit = c->visit;
        for (uint32_t i = 0; i < state->value_count; i++)
            note_need(scan, state->values[i], node, &allocation->state_deaths);
    }
    scan_inputs(scan, node);
    for (struct loop *loop = node->block->loop; loop && !node->block->is_cold; loop = loop->parent)
        for (unsigned i = 0; i < 2; i++)
            loop->pressure[i] = GREATER(loop->pressure[i], scan->pressure[i]);
}

static void scan_block(struct scan *scan, struct block *block)
{
    struct compilation *c = scan->c;
    find_live_out(c, block, scan->live);
    scan->pressure[0] = scan->pressure[1] = 0;
    FOR_SET (bit, scan->live, live_set_words(c)) {
        const struct node *value = c->live_values.items[bit];
        value->allocation->last_position = GREATER(value->allocation->last_position, block_end(block));
        scan->pressure[type_is_float(value->type)]++;
    }
    if (block->last->op == IR_JUMP) {
        unsigned index = predecessor_index(block->successors[0], block);
        FOR_PHIS (phi, block->successors[0]) {
            struct node *input = phi->inputs[index];
            phi->allocation->last_position = GREATER(phi->allocation->last_position, block_end(block));
            note_use(scan, input, block->last);
            if (needs_location(input) && !block->is_cold)
                input->allocation->partner = phi;
        }
    }
    c->visit++;
    FOR_NODES_BACKWARDS (node, block)
        if (node->op != IR_PHI)
            scan_node(scan, node);
}

void analyse_liveness(struct compilation *c)
{
    number_nodes(c);
    FOR_BLOCKS (block, c)
        block->live_in = NEW(c, uint64_t, live_set_words(c));
    for (uint32_t i = c->block_count; i-- && compilation_may_go_on(c, live_set_words(c));)
        find_live_in(c, c->blocks[i]);
    struct scan scan = { .c = c, .live = NEW(c, uint64_t, live_set_words(c)) };
    for (uint32_t i = c->block_count; i-- && compilation_may_go_on(c, live_set_words(c));)
        scan_block(&scan, c->blocks[i]);
}
