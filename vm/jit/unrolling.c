/* Unrolling short counted loops. A new loop makes several turns for each test of the counter, for as long as that many
 * are left. The old loop follows it unchanged and makes the rest, so nothing after it needs to know. */
#include "vm/jit/induction.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_UNROLLED_NODES = 96, MOST_COPIES = 4, LEAST_TURNS_PER_COPY = 4, MAX_STEP = 1 << 10 };

struct unroller {
    struct compilation *c; /* its current block is where copies go */
    const struct loop *loop;
    struct loop *unrolled;
    struct counter counter;
    struct node **copies, **first_copies; /* by id: in the turn that is being made, and in the first */
    struct block **block_copies;          /* by order, from the header's */
    struct block *last_block;             /* of the new ones, which are linked by `next` */
    uint32_t id_limit;
};

/* Calls and allocations cost more than unrolling would save. Returns 0 for a loop that has any, or a second exit. */
static uint32_t count_nodes(const struct loop *loop)
{
    uint32_t count = 0;
    for (const struct block *block = loop->header; block != loop->last->next; block = block->next) {
        for (uint32_t i = 0; block != loop->header && i < block->successor_count; i++)
            if (!loop_contains(loop, block->successors[i]))
                return 0;
        FOR_NODES (node, block) {
            bool is_dear =
                node_is(node, CALLS) || (node_is(node, THROWS) && (node->op < IR_LOCK || node->op > IR_POLL));
            if (block->loop != loop || is_dear || node->op == IR_SWITCH)
                return 0;
            count += node->op != IR_PHI && node->op != IR_JUMP;
        }
    }
    return count;
}

static struct node *copy_of(const struct unroller *u, struct node *node)
{
    return node && node->id < u->id_limit && u->copies[node->id] ? u->copies[node->id] : node;
}

/* Nodes that shared a state go on sharing one, and a state that names nothing from the loop stays as it is. */
static struct state *copy_state(const struct unroller *u, struct state *state)
{
    if (!state || state->visit == u->c->visit)
        return state ? state->copy : NULL;
    struct state *caller = copy_state(u, state->caller), *wrapped = copy_state(u, state->wrapped), *copy = state;
    bool differs = caller != state->caller || wrapped != state->wrapped;
    for (uint32_t i = 0; i < state->value_count; i++)
        differs |= copy_of(u, state->values[i]) != state->values[i];
    if (differs) {
        size_t bytes = sizeof *state + state->value_count * sizeof(struct node *);
        copy = memcpy(compilation_alloc(u->c, bytes), state, bytes);
        copy->caller = caller;
        copy->wrapped = wrapped;
        copy->catcher = state->catcher == state ? copy : copy_state(u, state->catcher);
        for (uint32_t i = 0; i < state->value_count; i++)
            copy->values[i] = copy_of(u, state->values[i]);
    }
    state->visit = u->c->visit;
    return state->copy = copy;
}

static struct node *copy_node(struct unroller *u, const struct node *node)
{
    struct node *copy = append(u->c, node->op, node->type, node->input_count, NULL), fresh = *copy;
    *copy = *node;
    copy->id = fresh.id;
    copy->inputs = fresh.inputs;
    copy->facts = NULL;
    copy->block = fresh.block;
    copy->previous = fresh.previous;
    copy->next = NULL;
    copy->state = copy_state(u, node->state);
    for (unsigned i = 0; i < node->input_count; i++)
        copy->inputs[i] = copy_of(u, node->inputs[i]);
    /* So that no turn waits for the count of the one before. */
    const struct node *left = node->op == IR_ADD && !type_is_float(node->type) ? copy->inputs[0] : NULL;
    if (left && left->op == IR_ADD && is_constant(left->inputs[1]) && is_constant(copy->inputs[1])) {
        copy->inputs[1] = make_binary(u->c, IR_ADD, left->inputs[1], copy->inputs[1]);
        copy->inputs[0] = left->inputs[0];
    }
    return u->copies[node->id] = copy;
}

/* How far an index moves in each turn, or 0 if that is not known. */
static int64_t stride_of(const struct unroller *u, const struct node *index)
{
    while (index->op == IR_ADD && is_invariant(u->c, u->loop, index->inputs[1]))
        index = index->inputs[0];
    int64_t step = induction_step(u->loop, index);
    return llabs(step) <= MAX_STEP ? step : 0;
}

/* The first turn's index and this one's are both in range, so they differ by the strides between with no wrapping. */
static void reuse_index(const struct unroller *u, const struct node *node, struct node *copy, unsigned turn)
{
    const struct node *index = node->op == IR_LOAD || node->op == IR_STORE ? node->inputs[1] : NULL;
    if (!turn || !index || index->type != TYPE_INT || (node->flags & (NODE_PINNED | NODE_MAYBE_NULL)) ||
        node->alias < ALIAS_FIRST_ARRAY || node->alias >= ALIAS_FIRST_FIELD ||
        !ir_dominates(node->block, u->loop->last) || !stride_of(u, index))
        return;
    copy->inputs[1] = u->first_copies[node->id]->inputs[1];
    copy->value += stride_of(u, index) * turn * (1 << node->shift);
}

static struct block *add_block(struct unroller *u, const struct block *model, uint32_t predecessor_count)
{
    struct block *block = ir_new_block(u->c, u->loop->header->dominator, model->frequency);
    block->changes = model->changes;
    block->is_cold = model->is_cold;
    block->loop = u->unrolled;
    block->predecessor_count = predecessor_count;
    block->predecessors = NEW(u->c, struct block *, predecessor_count);
    if (u->last_block)
        u->last_block->next = block;
    return u->c->block = u->last_block = block;
}

static void link_blocks(struct compilation *c, struct block *from, uint32_t successor, struct block *to,
                        uint32_t predecessor)
{
    if (!from->successors) {
        from->successor_count = from->last->op == IR_BRANCH ? 2 : 1;
        from->successors = NEW(c, struct block *, from->successor_count);
    }
    from->successors[successor] = to;
    to->predecessors[predecessor] = from;
}

static struct block **copy_place(const struct unroller *u, const struct block *block)
{
    return &u->block_copies[block->order - u->loop->header->order];
}

/* A block that only one other leads to, and only there, is joined to it. */
static void start_copy(struct unroller *u, const struct block *block)
{
    const struct block *first = block->predecessors[0];
    if (block->predecessor_count == 1 && (first->last->op == IR_JUMP || first == u->loop->header)) {
        u->c->block = *copy_place(u, block) = *copy_place(u, first);
        return;
    }
    struct block *copy = *copy_place(u, block) = add_block(u, block, block->predecessor_count);
    for (uint32_t i = 0; i < block->predecessor_count; i++) {
        const struct block *from = block->predecessors[i];
        if (from->last->op == IR_JUMP)
            ir_insert(*copy_place(u, from), NULL, ir_new_node(u->c, IR_JUMP, TYPE_VOID, 0, NULL));
        link_blocks(u->c, *copy_place(u, from), from->successors[0] != block, copy, i);
    }
}

/* The header's phis have their copies already, and get those for the next turn. */
static void copy_turn(struct unroller *u, unsigned turn)
{
    struct compilation *c = u->c;
    struct block *header = u->loop->header;
    c->visit++;
    *copy_place(u, header) = c->block;
    for (const struct block *block = header; block != u->loop->last->next; block = block->next) {
        if (block != header)
            start_copy(u, block);
        FOR_NODES (node, block) {
            bool is_dropped = block == header && (node->op == IR_PHI || node == block->last);
            if (!is_dropped && node->op != IR_JUMP && !(turn && node->op == IR_POLL))
                reuse_index(u, node, copy_node(u, node), turn);
        }
    }
    if (!turn)
        memcpy(u->first_copies, u->copies, u->id_limit * sizeof *u->copies);
    FOR_PHIS (phi, header)
        u->first_copies[phi->id] = copy_of(u, phi->inputs[1]);
    FOR_PHIS (phi, header)
        u->copies[phi->id] = u->first_copies[phi->id];
}

/* Whether `copies` more turns will be made. The limit stops at the end of the ints, where nothing passes it. */
static struct test has_turns_left(const struct unroller *u, struct node *count, unsigned copies)
{
    struct compilation *c = u->c;
    const struct counter *counter = &u->counter;
    bool counts_up = counter->step > 0;
    enum ir_test kind = counts_up ? TEST_LESS : TEST_GREATER;
    int64_t margin = counter->step * (copies - 1) - counter->excess - (counts_up ? 1 : -1);
    struct node *end = make_int(c, counts_up ? INT32_MIN : INT32_MAX);
    struct test wraps = test_of(kind, counter->bound, make_with(c, IR_ADD, end, margin));
    return test_of(kind, count, make_select(c, wraps, end, make_with(c, IR_SUB, counter->bound, margin)));
}

/* Returns the first of the new blocks. */
static struct block *unroll(struct unroller *u, unsigned copies)
{
    struct compilation *c = u->c;
    struct block *old = u->loop->header, *before = c->block = old->predecessors[0];
    struct node *jump = before->last;
    ir_remove(jump);
    struct test goes_on = has_turns_left(u, NULL, copies);
    ir_insert(before, NULL, jump);

    struct block *header = u->unrolled->header = add_block(u, old, 2);
    link_blocks(c, before, 0, header, 0);
    FOR_PHIS (phi, old) {
        u->copies[phi->id] = append(c, IR_PHI, phi->type, 2, phi->inputs);
        phi->inputs[0] = u->copies[phi->id];
    }
    goes_on.left = u->copies[u->counter.phi->id];
    append_test(c, IR_BRANCH, TYPE_VOID, goes_on);
    link_blocks(c, header, 0, add_block(u, u->loop->last, 1), 0);
    for (unsigned turn = 0; turn < copies; turn++)
        copy_turn(u, turn);
    FOR_PHIS (phi, old)
        phi->inputs[0]->inputs[1] = u->copies[phi->id];
    append(c, IR_JUMP, TYPE_VOID, 0, NULL);
    link_blocks(c, u->unrolled->last = c->block, 0, header, 1);

    struct block *exit = add_block(u, before, 1);
    exit->loop = u->loop->parent;
    append(c, IR_JUMP, TYPE_VOID, 0, NULL);
    link_blocks(c, header, 1, exit, 0);
    link_blocks(c, exit, 0, old, 0);
    return header;
}

static unsigned choose_copies(const struct loop *loop)
{
    const struct block *header = loop->header;
    uint32_t nodes = loop->last->is_cold || loop->is_remainder || header->last->op != IR_BRANCH ? 0 : count_nodes(loop);
    float turns = loop->uncounted_turns * header->frequency / header->predecessors[0]->frequency;
    unsigned copies = nodes && header->frequency >= 1 ? MOST_COPIES : 0;
    while (copies && (copies * nodes > MAX_UNROLLED_NODES || turns < (float)(copies * LEAST_TURNS_PER_COPY)))
        copies /= 2;
    return copies;
}

/* The counter must be tested in the header, and nowhere else may the loop end. */
static bool find_header_counter(const struct compilation *c, const struct loop *loop, struct counter *counter)
{
    struct block **next = loop->header->successors;
    if (loop_contains(loop, next[0]) == loop_contains(loop, next[1]))
        return false;
    FOR_PHIS (phi, loop->header)
        if (find_counter(c, loop, phi, next[!loop_contains(loop, next[0])], counter))
            return llabs(counter->step) <= MAX_STEP;
    return false;
}

/* The new blocks go in before their loops only once all are made, since loop_contains goes by the old order. */
static void place_blocks(struct compilation *c, struct block *const *added)
{
    struct block **old = c->blocks;
    uint32_t count = 0;
    c->blocks = NEW(c, struct block *, c->blocks_made + 1);
    for (uint32_t i = 0; i < c->block_count; i++) {
        for (struct block *block = added[i]; block; block = block->next)
            c->blocks[count++] = block;
        c->blocks[count++] = old[i];
    }
    c->block_count = count;
    for (uint32_t i = 0; i < count; i++) {
        struct block *block = c->blocks[i], *dominator = i ? block->predecessors[0] : NULL;
        block->order = i;
        block->next = c->blocks[i + 1];
        for (uint32_t j = 1; j < block->predecessor_count && !block_is_header(block); j++)
            dominator = ir_common_dominator(dominator, block->predecessors[j]);
        ir_set_dominator(block, dominator);
    }
}

void unroll_loops(struct compilation *c)
{
    struct block **added = NULL;
    struct loop **old = c->loops.items;
    uint32_t count = c->is_portable ? 0 : c->loops.count;
    typeof(c->loops) loops = { 0 };
    for (uint32_t i = 0; i < count; i++) {
        struct loop *loop = old[i];
        struct unroller u = { c, loop, .id_limit = c->node_count };
        bool has_room = c->node_count < NODE_BUDGET / 2 && c->used < MEMORY_BUDGET;
        unsigned copies = has_room ? choose_copies(loop) : 0;
        if (copies > 1 && find_header_counter(c, loop, &u.counter)) {
            added = added ? added : NEW(c, struct block *, c->block_count);
            u.copies = NEW(c, struct node *, u.id_limit);
            u.first_copies = NEW(c, struct node *, u.id_limit);
            u.block_copies = NEW(c, struct block *, loop->last->order - loop->header->order + 1);
            u.unrolled = NEW(c, struct loop, 1);
            *u.unrolled = (struct loop){ .parent = loop->parent, .uncounted_turns = loop->uncounted_turns };
            added[loop->header->order] = unroll(&u, copies);
            u.unrolled->uncounted_turns /= (float)copies;
            loop->uncounted_turns = 1;
            PUSH(c, loops, u.unrolled);
        }
        PUSH(c, loops, loop);
    }
    if (!added)
        return;
    c->loops = loops;
    place_blocks(c, added);
    remove_dead_nodes(c);
}
