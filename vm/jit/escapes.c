/* Escape analysis: an object that only this code can see is not made, its fields become values, and its locks go.
 *
 * Its allocation turns into a VIRTUAL, which only states name. Each state that does is wrapped in one that has the
 * object's fields as they are at that point, so that deoptimising can make it after all (see virtual_objects.c). An
 * object that another holds escapes for as long as the holder is real, so each round may free more for the next. */
#include "vm/jit/values.h"

#include <string.h>

enum { MAX_ROUNDS = 5, PER_ROUND = 64, MAX_FIELDS = 24, MAX_ELEMENTS = 24 };

/* In a block's row of values an object has its count of block locks, and then its fields. */
struct candidate {
    struct node *node;
    struct layout *layout;
    uint32_t last_stores[MAX_FIELDS]; /* 1 + the order of the last block that writes each field, or 0 */
    uint32_t first;                   /* in a row */
    uint64_t bit;
    bool escapes;
};

struct analysis {
    struct compilation *c;
    struct candidate **by_id;
    uint32_t id_count, row_length;
    LIST(struct candidate *) candidates;
    struct node **row, ***rows;      /* the current one, and each block's at its end */
    struct state *wrapped, *wrapper; /* the last pair, while no field has changed */
    const struct state *wrapped_from;
};

static struct candidate *candidate_of(const struct analysis *a, const struct node *value)
{
    struct candidate *candidate = value && value->id < a->id_count ? a->by_id[value->id] : NULL;
    return candidate && !candidate->escapes ? candidate : NULL;
}

static bool can_be_virtual(const struct node *node)
{
    bool is_allocation = node->op == IR_NEW || node->op == IR_NEW_ARRAY || node->op == IR_BOX;
    const struct shape *shape =
        is_allocation && !(node->flags & NODE_PINNED) ? constant_pointer(node->inputs[0]) : NULL;
    if (shape && node->op == IR_NEW_ARRAY)
        return is_constant(node->inputs[1]) && (uint64_t)node->inputs[1]->value <= MAX_ELEMENTS;
    return shape && shape->kind == SHAPE_INSTANCE && !shape->strength && !(shape->flags & SHAPE_FINALIZABLE);
}

static void add_candidate(struct analysis *a, struct node *node)
{
    struct candidate *candidate = a->by_id[node->id] = NEW(a->c, struct candidate, 1);
    struct layout *layout = compilation_alloc(a->c, sizeof *layout + MAX_FIELDS * sizeof *layout->fields);
    *candidate = (struct candidate){ .node = node, .layout = layout };
    layout->shape = constant_pointer(node->inputs[0]);
    layout->length = node->op == IR_NEW_ARRAY ? (uint32_t)node->inputs[1]->value : 0;
    layout->is_box = node->op == IR_BOX;
    if (layout->is_box)
        layout->fields[layout->field_count++] = (struct layout_field){ (uint32_t)node->value, node->element };
    PUSH(a->c, a->candidates, candidate);
}

/* What an access of a candidate touches */

/* Negative if it is not known. */
static int64_t offset_of(const struct node *access)
{
    const struct node *index = access->inputs[1];
    if (index && !(is_constant(index) && (uint64_t)index->value <= UINT16_MAX))
        return -1;
    return access->value + (index ? index->value << access->shift : 0);
}

static bool reads_header(const struct layout *layout, const struct node *access)
{
    int64_t offset = offset_of(access);
    return access->op == IR_LOAD && access->element == 'I' &&
           (offset == OBJECT_SHAPE || (offset == ARRAY_LENGTH && shape_is_array(layout->shape)));
}

/* The field's index, which is new if need be; or -1 if the access does not agree with the others. */
static int find_field(struct layout *layout, const struct node *access)
{
    const struct shape *shape = layout->shape;
    int64_t start = shape_is_array(shape) ? array_data_offset(shape->element_shift) : OBJECT_HEADER_BYTES;
    int64_t end = shape_is_array(shape) ? start + (layout->length << shape->element_shift) : shape->instance_bytes;
    int64_t offset = offset_of(access), after = offset + (1 << type_shift(access->element));
    for (uint32_t i = 0; i < layout->field_count; i++) {
        const struct layout_field *field = &layout->fields[i];
        if (field->offset < after && offset < field->offset + (1 << type_shift(field->element)))
            return field->offset == offset && field->element == access->element ? (int)i : -1;
    }
    if (offset < start || after > end || layout->field_count == MAX_FIELDS || layout->is_box)
        return -1;
    layout->fields[layout->field_count] = (struct layout_field){ (uint32_t)offset, access->element };
    return (int)layout->field_count++;
}

/* Whether the use can do without the object. A box may be a shared one, so its identity is not known. */
static bool is_harmless(struct candidate *candidate, const struct node *user, unsigned input)
{
    bool is_box = candidate->layout->is_box;
    if (node_is(user, TESTS) && input < 2) {
        bool is_other_constant = is_constant(user->inputs[!input]);
        return user->test <= TEST_NOT_EQUAL ? !is_box || is_other_constant : is_other_constant;
    }
    if (user->op == IR_LOCK || user->op == IR_UNLOCK)
        return !is_box;
    if (input || (user->op != IR_LOAD && (user->op != IR_STORE || is_box)))
        return false;
    if (reads_header(candidate->layout, user))
        return true;
    int field = find_field(candidate->layout, user);
    if (field >= 0 && user->op == IR_STORE)
        candidate->last_stores[field] = user->block->order + 1;
    return field >= 0;
}

static void find_candidates(struct analysis *a)
{
    FOR_BLOCKS (block, a->c) {
        FOR_NODES (node, block) {
            for (unsigned i = 0; i < node->input_count; i++) {
                struct candidate *candidate = candidate_of(a, node->inputs[i]);
                if (candidate)
                    candidate->escapes = !is_harmless(candidate, node, i);
            }
            if (can_be_virtual(node))
                add_candidate(a, node);
        }
        /* A loop's phis come before what they take from its end. */
        if (block->loop && block->loop->last == block)
            FOR_PHIS (phi, block->loop->header)
                if (candidate_of(a, phi->inputs[1]))
                    candidate_of(a, phi->inputs[1])->escapes = true;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < a->candidates.count; i++) {
        struct candidate *candidate = a->candidates.items[i];
        candidate->escapes |= count == PER_ROUND || a->c->virtual_count == MAX_VIRTUAL_OBJECTS;
        if (candidate->escapes)
            continue;
        candidate->bit = (uint64_t)1 << count;
        candidate->first = a->row_length;
        a->row_length += 1 + candidate->layout->field_count;
        a->candidates.items[count++] = candidate;
        a->c->virtual_count++;
    }
    a->candidates.count = count;
}

/* States */

static uint64_t named_in(struct analysis *a, struct state *state)
{
    if (state && state->visit != a->c->visit) {
        state->visit = a->c->visit;
        state->candidates = named_in(a, state->caller);
        for (uint32_t i = 0; i < state->value_count; i++)
            state->candidates |= candidate_of(a, state->values[i]) ? candidate_of(a, state->values[i])->bit : 0;
    }
    return state ? state->candidates : 0;
}

static struct state *wrap(struct analysis *a, struct state *state, struct state *kept)
{
    uint64_t named = named_in(a, kept);
    if (!named)
        return state;
    if (a->wrapped == state && a->wrapped_from == kept)
        return a->wrapper;
    a->wrapped = state;
    a->wrapped_from = kept;
    for (; named; named &= named - 1) {
        const struct candidate *candidate = a->candidates.items[__builtin_ctzll(named)];
        uint32_t count = 1 + candidate->layout->field_count;
        struct state *wrapper = compilation_alloc(a->c, sizeof *wrapper + (1 + count) * sizeof(struct node *));
        *wrapper = (struct state){
            .caller = kept, .catcher = wrapper, .wrapped = state_unwrapped(state), .value_count = 1 + count
        };
        wrapper->values[WRAPPED_OBJECT] = candidate->node;
        memcpy(wrapper->values + WRAPPED_LOCKS, a->row + candidate->first, count * sizeof(struct node *));
        kept = wrapper;
    }
    return a->wrapper = kept;
}

/* Replacing the uses */

static void merge_field(struct analysis *a, struct block *block, uint32_t index, bool is_written_in_loop)
{
    bool is_header = block_is_header(block), differs = is_header && is_written_in_loop;
    for (uint32_t i = 1; !is_header && i < block->predecessor_count; i++)
        differs |= a->rows[block->predecessors[i]->order][index] != a->row[index];
    if (!differs)
        return;
    struct node *phi = ir_new_node(a->c, IR_PHI, a->row[index]->type, block->predecessor_count, NULL);
    for (uint32_t i = 0; i < block->predecessor_count; i++)
        phi->inputs[i] = a->rows[block->predecessors[is_header ? 0 : i]->order][index];
    phi->value = is_header ? 1 + index : 0; /* until the loop is closed */
    ir_insert(block, block->first, phi);
    a->row[index] = phi;
}

static void enter_block(struct analysis *a, struct block *block)
{
    a->row = a->rows[block->order] = NEW(a->c, struct node *, a->row_length);
    a->wrapped = NULL;
    if (block->predecessor_count)
        memcpy(a->row, a->rows[block->predecessors[0]->order], a->row_length * sizeof *a->row);
    if (block_is_header(block))
        block->loop->entry_state = wrap(a, block->loop->entry_state, block->loop->entry_state);
    a->wrapped = NULL;
    for (uint32_t i = 0; i < a->candidates.count && block->predecessor_count > 1; i++) {
        const struct candidate *candidate = a->candidates.items[i];
        if (!ir_dominates(candidate->node->block, block->dominator))
            continue;
        merge_field(a, block, candidate->first, false);
        if (!is_constant(a->row[candidate->first]))
            give_up(a->c, "its locks are not balanced");
        for (uint32_t field = 0; field < candidate->layout->field_count; field++)
            merge_field(a, block, candidate->first + 1 + field, candidate->last_stores[field] > block->order);
    }
}

static void close_loop(const struct analysis *a, const struct loop *loop)
{
    FOR_PHIS (phi, loop->header) {
        if (phi->value)
            phi->inputs[1] = a->row[phi->value - 1];
        phi->value = 0;
    }
}

static void set_value(struct analysis *a, uint32_t index, struct node *value)
{
    a->row[index] = value;
    a->wrapped = NULL;
}

static void make_virtual(struct analysis *a, const struct candidate *candidate)
{
    struct node *node = candidate->node;
    set_value(a, candidate->first, make_int(a->c, 0));
    for (uint32_t i = 0; i < candidate->layout->field_count; i++) {
        enum ir_type type = ir_type_of(candidate->layout->fields[i].element);
        set_value(a, candidate->first + 1 + i, node->op == IR_BOX ? node->inputs[1] : make_constant(a->c, type, 0));
    }
    ir_remove(node);
    node->op = IR_VIRTUAL;
    node->input_count = 0;
    node->state = NULL;
    node->layout = candidate->layout;
}

static void replace_access(struct analysis *a, const struct candidate *candidate, struct node *access)
{
    struct layout *layout = candidate->layout;
    if (reads_header(layout, access)) {
        bool is_shape = offset_of(access) == OBJECT_SHAPE;
        ir_replace(access, is_shape ? make_pointer(a->c, layout->shape) : make_int(a->c, layout->length));
        return;
    }
    uint32_t index = candidate->first + 1 + (uint32_t)find_field(layout, access);
    if (access->op == IR_LOAD) {
        ir_replace(access, a->row[index]);
        return;
    }
    struct node *value = access->inputs[2];
    if (value->type == TYPE_INT && !fits_type(value, access->element)) {
        value = ir_new_node(a->c, IR_NARROW, TYPE_INT, 1, &value);
        value->value = (uint8_t)access->element;
        ir_insert(access->block, access, value);
    }
    set_value(a, index, value);
    ir_remove(access);
}

/* A method's own lock needs no count, since each activation that holds one names the object. */
static void remove_lock(struct analysis *a, const struct candidate *candidate, struct node *lock)
{
    int64_t count = a->row[candidate->first]->value + (lock->op == IR_LOCK ? 1 : -1);
    if (state_unwrapped(lock->state)->value_count) {
        if (count < 0)
            give_up(a->c, "its locks are not balanced");
        set_value(a, candidate->first, make_int(a->c, count));
    }
    ir_remove(lock);
}

static void settle_test(struct analysis *a, const struct candidate *candidate, struct node *node)
{
    bool first_holds = node->test <= TEST_NOT_EQUAL
                           ? node->inputs[0] == node->inputs[1]
                           : shape_is_subtype(candidate->layout->shape, constant_pointer(node->inputs[1]));
    node->test = first_holds != (node->test & 1) ? TEST_EQUAL : TEST_NOT_EQUAL;
    node->inputs[0] = node->inputs[1] = make_int(a->c, 0);
    node->flags &= ~NODE_MAYBE_NULL;
}

static bool always_passes(struct compilation *c, const struct node *node)
{
    if (node->op != IR_GUARD || node->test > TEST_SOME_BITS || !is_constant(node->inputs[0]) ||
        !is_constant(node->inputs[1]))
        return false;
    struct test test = test_of(node->test, node->inputs[0], node->inputs[1]);
    return test_decide(c, &test) == HOLDS;
}

static void replace_in_node(struct analysis *a, struct node *node)
{
    for (unsigned i = 0; i < node->input_count; i++)
        ir_follow(&node->inputs[i]);
    struct candidate *candidate = node->input_count ? candidate_of(a, node->inputs[0]) : NULL;
    if (node_is(node, TESTS) && (candidate || (candidate = candidate_of(a, node->inputs[1])))) {
        settle_test(a, candidate, node);
        candidate = NULL;
    }
    if (candidate_of(a, node))
        make_virtual(a, candidate_of(a, node));
    else if (candidate && (node->op == IR_LOCK || node->op == IR_UNLOCK))
        remove_lock(a, candidate, node);
    else if (candidate)
        replace_access(a, candidate, node);
    else if (always_passes(a->c, node))
        ir_remove(node);
    else if (node->state)
        node->state = wrap(a, node->state, node_kept_state(node));
}

static bool run_round(struct compilation *c)
{
    struct analysis a = { .c = c, .by_id = NEW(c, struct candidate *, c->node_count), .id_count = c->node_count };
    find_candidates(&a);
    if (!a.candidates.count)
        return false;
    a.rows = NEW(c, struct node **, c->block_count);
    c->visit++;
    for (c->block = c->entry; c->block && compilation_may_go_on(c, a.row_length); c->block = c->block->next) {
        enter_block(&a, c->block);
        FOR_NODES (node, c->block)
            if (compilation_may_go_on(c, 1))
                replace_in_node(&a, node);
        if (c->block->loop && c->block->loop->last == c->block)
            close_loop(&a, c->block->loop);
    }
    return !c->failure;
}

static bool has_allocations(const struct compilation *c)
{
    FOR_BLOCKS (block, c)
        FOR_NODES (node, block)
            if (can_be_virtual(node))
                return true;
    return false;
}

void replace_objects(struct compilation *c)
{
    if (c->is_portable || !has_allocations(c))
        return;
    for (unsigned round = 0; round < MAX_ROUNDS && !c->failure; round++) {
        prune_graph(c);
        if (!run_round(c))
            break;
        simplify_phis(c);
    }
    FOR_BLOCKS (block, c)
        FOR_NODES (node, block)
            if (node->op == IR_BOX)
                ir_replace(node, node->inputs[2]);
    simplify_phis(c);
}
