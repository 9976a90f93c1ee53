/* Paths: splitting them at branches, and joining them at merges and loops. */
#include "vm/jit/builder.h"
#include "vm/runtime/thread.h"

#include <stdlib.h>
#include <string.h>

enum { LOOP_TURNS = 8, UNKNOWN_TURNS = 64, MAX_TABLE_CASES = 2048, PRUNING_SAMPLES = 200 };
/* Turns are built ahead of their loop if it is known to make only a few, or mostly makes one. Sizes are of bytecode. */
enum { MAX_UNROLLED_TURNS = 8, MAX_UNROLLED_BYTES = 400, MAX_PEELED_BYTES = 200, NODES_FOR_PEELING = 3000 };
#define PEELED_TURNS 1.3F

#define RARELY 0.001F
/* The weight of a switch's case; all of them together weigh less than one that was taken once. */
#define NEVER_TAKEN (0.4F / MAX_TABLE_CASES)

void builder_end_block(struct builder *b, struct node *last, unsigned successor_count)
{
    last->block->successor_count = successor_count;
    last->block->successors = NEW(b->c, struct block *, successor_count);
    b->c->block = b->nowhere;
}

void builder_start_successor(struct builder *b, struct block *from, unsigned index, float probability)
{
    if (from == b->nowhere)
        return;
    struct block *block = ir_new_block(b->c, from, from->frequency * probability);
    block->predecessors = NEW(b->c, struct block *, 2);
    block->predecessors[block->predecessor_count++] = from;
    b->c->block = from->successors[index] = block;
}

static struct node **copy_values(struct builder *b, struct node *const *values)
{
    uint32_t count = b->scope->value_count;
    return memcpy(NEW(b->c, struct node *, count), values, count * sizeof *values);
}

void builder_leave(struct builder *b, struct edge **edges)
{
    if (!builder_is_live(b))
        return;
    struct edge *edge = NEW(b->c, struct edge, 1);
    *edge = (struct edge){ b->c->block, b->path, *edges };
    edge->path.values = copy_values(b, b->path.values);
    *edges = edge;
    b->c->block = b->nowhere;
}

static void take_up(struct builder *b, const struct edge *edge)
{
    b->c->block = edge->from;
    b->path = edge->path;
}

static void link_jump(struct builder *b, struct block *from, struct block *to)
{
    ir_insert(from, NULL, ir_new_node(b->c, IR_JUMP, TYPE_VOID, 0, NULL));
    from->successors = NEW(b->c, struct block *, 1);
    from->successors[from->successor_count++] = to;
    to->predecessors[to->predecessor_count++] = from;
}

/* Gives a phi what is known about all its inputs, each at the end of its predecessor. */
static void describe_phi(struct compilation *c, struct node *phi)
{
    struct block *block = c->block;
    struct fact common = { .is_not_null = true, .is_exact = true };
    bool has_shape = true;
    phi->low = INT32_MAX;
    phi->high = INT32_MIN;
    for (unsigned i = 0; i < phi->input_count; i++) {
        const struct node *input = phi->inputs[i];
        phi->low = LESSER(phi->low, input->low);
        phi->high = GREATER(phi->high, input->high);
        c->block = block->predecessors[i];
        struct fact fact = fact_sum(c, input);
        common.is_not_null &= fact.is_not_null;
        if (is_constant(input))
            continue;
        has_shape &= fact.shape && (!common.shape || common.shape == fact.shape);
        common.shape = fact.shape;
        common.is_exact &= fact.is_exact;
    }
    c->block = block;
    if (!has_shape || !common.shape)
        common = (struct fact){ .is_not_null = common.is_not_null };
    if (common.shape || common.is_not_null)
        fact_add(c, phi, common);
}

static struct node *merge_value(struct builder *b, const struct edge *edges, uint32_t index)
{
    struct node *first = edges->path.values[index];
    bool differs = false;
    for (const struct edge *edge = edges; edge; edge = edge->next) {
        const struct node *value = edge->path.values[index];
        if (!value || value->type != first->type)
            return NULL;
        differs |= value != first;
    }
    if (!differs)
        return first;
    struct node *phi = append(b->c, IR_PHI, first->type, b->c->block->predecessor_count, NULL), **input = phi->inputs;
    for (const struct edge *edge = edges; edge; edge = edge->next)
        *input++ = edge->path.values[index];
    describe_phi(b->c, phi);
    return phi;
}

static bool is_live_at(const struct scope *scope, uint32_t bci, uint32_t index)
{
    return index >= scope->local_count || set_has(flow_live(scope->flow, bci), index);
}

void builder_merge(struct builder *b, struct edge *edges, uint32_t bci)
{
    if (!edges)
        return;
    take_up(b, edges);
    if (!edges->next)
        return;
    struct block *dominator = edges->from;
    float frequency = 0;
    unsigned count = 0;
    for (const struct edge *edge = edges; edge; edge = edge->next, count++) {
        dominator = ir_common_dominator(dominator, edge->from);
        frequency += edge->from->frequency;
    }
    struct block *block = b->c->block = ir_new_block(b->c, dominator, frequency);
    block->predecessors = NEW(b->c, struct block *, count);
    b->version++;
    for (const struct edge *edge = edges; edge; edge = edge->next) {
        link_jump(b, edge->from, block);
        if (edge->path.block_locks != b->path.block_locks)
            give_up(b->c, "its locks are not balanced");
        for (unsigned i = 0; i < ALIAS_COUNT; i++)
            if (edge->path.versions[i] != b->path.versions[i])
                b->path.versions[i] = b->version;
    }
    for (uint32_t i = 0; i < b->path.top; i++)
        b->path.values[i] = is_live_at(b->scope, bci, i) ? merge_value(b, edges, i) : NULL;
}

void build_branch(struct builder *b, struct test test, float probability, struct edge **otherwise)
{
    enum outcome outcome = test_decide(b->c, &test);
    if (outcome == FAILS)
        builder_leave(b, otherwise);
    if (outcome != UNDECIDED || !builder_is_live(b))
        return;
    struct node *branch = append_test(b->c, IR_BRANCH, TYPE_VOID, test);
    builder_end_block(b, branch, 2);
    builder_start_successor(b, branch->block, 1, 1 - probability);
    test_learn(b->c, test_negate(test));
    builder_leave(b, otherwise);
    builder_start_successor(b, branch->block, 0, probability);
    test_learn(b->c, test);
}

static void stand_at(struct builder *b, uint32_t bci)
{
    b->scope->bci = bci;
    b->scope->top_before = b->path.top;
    b->scope->before = b->scope->before_throw = NULL;
}

/* A second way into a loop is left to the interpreter. */
void build_jump(struct builder *b, uint32_t bci)
{
    struct scope *scope = b->scope;
    if (!builder_is_live(b))
        return;
    const struct flow_block *to = flow_successor(b->c, scope->flow, scope->block, bci);
    struct target *target = &scope->targets[to->order];
    if (to->order > scope->block->order || target->is_peeling) {
        builder_leave(b, &target->edges);
    } else if (target->header && ir_dominates(target->header, b->c->block)) {
        builder_leave(b, &target->back_edges);
    } else {
        uint32_t from = scope->bci, top = scope->top_before;
        stand_at(b, bci);
        build_trap(b, REASON_UNSUPPORTED);
        stand_at(b, from);
        scope->top_before = top;
    }
}

static float guess_probability(const struct scope *scope, struct test test, const struct flow_block *to,
                               const struct flow_block *other)
{
    if (to->always_throws != other->always_throws)
        return to->always_throws ? RARELY : 1 - RARELY;
    if (to->loop_depth != other->loop_depth && LESSER(to->loop_depth, other->loop_depth) < scope->block->loop_depth)
        return to->loop_depth < other->loop_depth ? 1.0F / LOOP_TURNS : 1 - 1.0F / LOOP_TURNS;
    if (test.left->type == TYPE_REF)
        return test.kind == TEST_EQUAL ? 0.4F : 0.6F;
    return 0.5F;
}

/* A loop is taken to make at most LOOP_TURNS, so a longer one's exits get more weight, and what follows it is no colder
 * than what came before. If it has not ended yet, no exit is taken for rare. */
static float estimate(const struct scope *scope, const struct flow_block *to, uint32_t count, uint32_t total)
{
    const struct flow_block *from = scope->block;
    float probability = count ? (float)count / (float)total : RARELY;
    if (to->loop_depth >= from->loop_depth || to->always_throws)
        return probability;
    if (from->loop->turns == 0)
        return GREATER(probability, 1.0F / LOOP_TURNS);
    return count ? GREATER(probability, LESSER(probability * from->loop->turns / LOOP_TURNS, 0.5F)) : RARELY;
}

static float turns_of(const struct flow_block *header)
{
    return header->turns > 0 ? LESSER(header->turns, LOOP_TURNS) : LOOP_TURNS;
}

void build_if(struct builder *b, struct test test, const struct instruction *instruction)
{
    struct scope *scope = b->scope;
    uint32_t next = instruction->bci + instruction->length;
    const struct flow_block *taken = flow_successor(b->c, scope->flow, scope->block, instruction->target);
    const struct flow_block *passed = flow_successor(b->c, scope->flow, scope->block, next);
    struct branch_counts counts = prepared_branch_counts(scope->flow->experience.counts, instruction->bci);
    uint32_t total = counts.taken + counts.passed;
    float takes = guess_probability(scope, test, taken, passed), passes = 1 - takes;
    /* Many callers with different habits share a method handle's code. */
    if (total >= MIN_SAMPLES && !(scope->method->info->member.annotated & ANNOTATED_COMPILED_LAMBDA_FORM)) {
        takes = estimate(scope, taken, counts.taken, total);
        passes = estimate(scope, passed, counts.passed, total);
    }
    bool never_takes = !counts.taken && takes <= RARELY, never_passes = !counts.passed && passes <= 2 * RARELY;
    if ((never_takes || never_passes) && total && test_decide(b->c, &test) == UNDECIDED &&
        builder_may_speculate(b, REASON_UNREACHED)) {
        build_branch_guard(b, never_takes ? test_negate(test) : test, never_takes ? instruction->target : next,
                           never_takes);
        build_jump(b, never_takes ? next : instruction->target);
        return;
    }
    if (LESSER(takes, passes) < 0.1F && !taken->always_throws && !passed->always_throws)
        builder_note_guess(b, instruction->bci, takes < passes ? GUESS_RARELY_TAKEN : GUESS_RARELY_PASSED);
    struct edge *otherwise = NULL;
    build_branch(b, test_negate(test), passes / (takes + passes), &otherwise);
    build_jump(b, next);
    builder_merge(b, otherwise, instruction->bci);
    build_jump(b, instruction->target);
}

/* A switch, with how often each of its cases has been taken. The default comes last. */
struct choice {
    const struct instruction *instruction;
    struct node *key;
    float *weights;
    bool prunes; /* the cases that have never been taken */
};

static float weight_of(const struct choice *choice, uint32_t first, uint32_t count)
{
    float weight = 0;
    for (uint32_t i = first; i < first + count; i++)
        weight += choice->weights[i];
    return weight;
}

static void take_case(struct builder *b, const struct choice *choice, uint32_t target, float weight)
{
    if (choice->prunes && weight < 1 && builder_is_live(b))
        build_trap(b, REASON_UNREACHED);
    else
        build_jump(b, target);
}

static void search_cases(struct builder *b, const struct choice *choice, uint32_t first, uint32_t count)
{
    const struct instruction *instruction = choice->instruction;
    float misses = choice->weights[instruction->case_count];
    struct edge *otherwise = NULL;
    if (count == 0) {
        take_case(b, choice, instruction->target, misses);
        return;
    }
    uint32_t lower = count > 3 ? count / 2 : 1;
    float share =
        (weight_of(choice, first, lower) + (count > 3 ? misses / 2 : 0)) / (weight_of(choice, first, count) + misses);
    share = LESSER(GREATER(share, RARELY), 1 - RARELY);
    if (count > 3) {
        struct node *middle = make_int(b->c, instruction_case_key(instruction, first + lower));
        build_branch(b, test_of(TEST_LESS, choice->key, middle), share, &otherwise);
        search_cases(b, choice, first, lower);
    } else {
        struct node *only = make_int(b->c, instruction_case_key(instruction, first));
        build_branch(b, test_of(TEST_EQUAL, choice->key, only), share, &otherwise);
        take_case(b, choice, instruction_target(instruction, first), choice->weights[first]);
    }
    builder_merge(b, otherwise, instruction->bci);
    if (otherwise)
        search_cases(b, choice, first + lower, count - lower);
}

static void build_table(struct builder *b, const struct choice *choice, int32_t low, uint32_t length)
{
    const struct instruction *instruction = choice->instruction;
    uint16_t *cases = NEW(b->c, uint16_t, length);
    uint32_t *targets = NEW(b->c, uint32_t, instruction->case_count + 1), count = 0;
    float *weights = NEW(b->c, float, instruction->case_count + 1);
    weights[count] = choice->weights[instruction->case_count];
    targets[count++] = instruction->target;
    for (uint32_t i = 0; i < instruction->case_count; i++) {
        uint16_t index = 0;
        for (targets[count] = instruction_target(instruction, i); targets[index] != targets[count];)
            index++;
        count += index == count;
        weights[index] += choice->weights[i];
        cases[instruction_case_key(instruction, i) - low] = index;
    }
    struct node *node =
        append(b->c, IR_SWITCH, TYPE_VOID, 1, (struct node *[]){ make_with(b->c, IR_SUB, choice->key, low) });
    node->value = length;
    node->cases = cases;
    builder_end_block(b, node, count);
    float total = weight_of(choice, 0, instruction->case_count + 1);
    for (uint32_t i = 0; i < count; i++) {
        bool throws = flow_successor(b->c, b->scope->flow, b->scope->block, targets[i])->always_throws;
        builder_start_successor(b, node->block, i, throws ? RARELY : GREATER(weights[i] / total, 0.02F));
        take_case(b, choice, targets[i], weights[i]);
    }
}

/* A comparison is cheaper than a table, if it mostly decides. */
static void try_usual_case(struct builder *b, const struct choice *choice)
{
    const struct instruction *instruction = choice->instruction;
    float total = weight_of(choice, 0, instruction->case_count + 1);
    for (uint32_t i = 0; i < instruction->case_count && total >= MIN_SAMPLES; i++) {
        if (choice->weights[i] < 0.7F * total)
            continue;
        struct edge *otherwise = NULL;
        struct test is_usual = test_of(TEST_EQUAL, choice->key, make_int(b->c, instruction_case_key(instruction, i)));
        build_branch(b, is_usual, LESSER(choice->weights[i] / total, 0.98F), &otherwise);
        build_jump(b, instruction_target(instruction, i));
        builder_merge(b, otherwise, instruction->bci);
        choice->weights[i] = NEVER_TAKEN;
        return;
    }
}

void build_switch(struct builder *b, const struct instruction *instruction)
{
    uint32_t count = instruction->case_count;
    if (count > MAX_TABLE_CASES) {
        give_up(b->c, "a switch is too large");
        return;
    }
    struct choice choice = { instruction, builder_pop(b, TYPE_INT), NEW(b->c, float, count + 1), false };
    for (uint32_t i = 0; i <= count; i++) {
        uint32_t taken = prepared_case_count(b->scope->flow->experience.counts, instruction, i);
        choice.weights[i] = taken ? (float)taken : NEVER_TAKEN;
    }
    bool is_known = is_constant(choice.key);
    choice.prunes =
        !is_known && weight_of(&choice, 0, count + 1) >= PRUNING_SAMPLES && builder_may_speculate(b, REASON_UNREACHED);
    if (count > 1 && !is_known)
        try_usual_case(b, &choice);
    int64_t low = count ? instruction_case_key(instruction, 0) : 0;
    int64_t length = count ? instruction_case_key(instruction, count - 1) - low + 1 : 0;
    if (count > 4 && length <= LESSER(count * 8, MAX_TABLE_CASES) && !is_known)
        build_table(b, &choice, (int32_t)low, (uint32_t)length);
    else
        search_cases(b, &choice, 0, count);
}

/* A loop that goes on when there is better code leaves by way of the interpreter. */
static void count_turn(struct builder *b)
{
    struct compilation *c = b->c;
    build_stop(b, IR_COUNT, TYPE_VOID, 0, NULL, state_before(b));
    struct test is_cool = test_of(TEST_GREATER_EQUAL, make_slot(c, TYPE_INT, c->heat_slot), make_int(c, 0));
    struct node *guard = append_test(c, IR_GUARD, TYPE_VOID, is_cool);
    guard->state = state_before(b);
    guard->reason = REASON_HOT;
    guard->flags |= NODE_PINNED;
}

/* Only what the loop assigns gets a phi, so all else keeps what is known about it. */
static void start_loop(struct builder *b, struct target *target)
{
    struct compilation *c = b->c;
    const struct scope *scope = b->scope;
    struct block *header = ir_new_block(c, c->block, c->block->frequency * turns_of(scope->block));
    header->predecessors = NEW(c, struct block *, 2);
    header->loop = NEW(c, struct loop, 1);
    header->loop->header = header;
    stand_at(b, scope->block->start);
    header->loop->entry_state = state_before(b);
    header->loop->may_speculate = !builder_has_failed(b, REASON_HOISTED);
    header->loop->may_check_ranges = !builder_has_failed(b, REASON_RANGE);
    header->loop->may_be_short = !builder_has_failed(b, REASON_LONG_LOOP) && !c->is_portable;
    header->loop->uncounted_turns =
        (scope->block->turns > 0 ? scope->block->turns : UNKNOWN_TURNS) / turns_of(scope->block);
    link_jump(b, c->block, header);
    c->block = target->header = header;
    for (uint32_t i = 0; i < b->path.top; i++) {
        struct node **value = &b->path.values[i];
        if (!is_live_at(scope, scope->bci, i))
            *value = NULL;
        else if (*value && (i >= scope->local_count || set_has(scope->block->assigned, i)))
            *value = append(c, IR_PHI, (*value)->type, 2, (struct node *[]){ *value, *value });
    }
    target->header_values = copy_values(b, b->path.values);
    builder_change_memory(b, ALL_ALIASES);
    header->changes = 0;
    stand_at(b, scope->block->start);
    build_stop(b, IR_POLL, TYPE_VOID, 0, NULL, state_before(b));
    if (c->is_portable && c->is_shared)
        count_turn(b);
}

static void close_loop(struct builder *b, const struct target *target, uint32_t bci)
{
    struct block *header = target->header;
    if (!target->back_edges) {
        header->loop = NULL;
        FOR_NODES (node, header) {
            if (node->op == IR_PHI)
                node->input_count = 1;
            else if (node->op == IR_POLL)
                ir_remove(node);
        }
        return;
    }
    builder_merge(b, target->back_edges, bci);
    if (b->path.block_locks != header->loop->entry_state->block_locks)
        give_up(b->c, "its locks are not balanced");
    for (uint32_t i = 0; i < b->path.top; i++) {
        struct node *before = target->header_values[i], *after = b->path.values[i];
        if (before && before->op == IR_PHI && before->block == header && after && after->type == before->type)
            before->inputs[1] = after;
        else if (before && before != after)
            give_up(b->c, "a loop has two ways in");
    }
    link_jump(b, b->c->block, header);
    PUSH(b->c, b->c->loops, header->loop);
    b->c->block = b->nowhere;
}

/* For -Xstress:deopt: a guard that fails now and then. No call has so many arguments as to need the last. */
static void leave_at_random(struct builder *b)
{
    struct compilation *c = b->c;
    struct access dice = { .offset = offsetof(struct thread, arguments[MAX_ARGUMENT_SLOTS - 1]),
                           .element = 'I',
                           .flags = NODE_PINNED };
    struct node *roll = make_with(c, IR_ADD, make_with(c, IR_MUL, build_load(b, dice), 1664525), 1013904223);
    build_access(b, IR_STORE, TYPE_VOID, dice, roll, NULL);
    build_guard(b, test_of(TEST_SOME_BITS, roll, make_int(c, 0x1f000000)), REASON_UNSUPPORTED);
}

static uint32_t step(struct builder *b, uint32_t bci)
{
    struct compilation *c = b->c;
    if (c->node_count > NODE_BUDGET || c->blocks_made > BLOCK_BUDGET || c->used > MEMORY_BUDGET ||
        b->version > UINT16_MAX - NODE_BUDGET)
        give_up(c, "it is too large");
    compilation_may_go_on(c, 1);
    stand_at(b, bci);
    if ((c->stress & STRESS_DEOPT) && compilation_random(c) % 16 == 0)
        leave_at_random(b);
    return build_instruction(b, bci);
}

/* Whether to run the rest of the block on the current path alone, since that is as small as a merge and forgets less.
 * It makes plain branches out of the booleans, nulls and codes that calls and conditional expressions give. */
static bool goes_alone(struct builder *b, uint32_t bci)
{
    enum opcode opcode = b->scope->flow->code->bytecode[bci];
    struct test test;
    return opcode == OP_goto || ((bytecode_info[opcode].flags & BC_RETURNS) && !b->scope->locked) ||
           (builder_foresee(b, bci, &test) && test_decide(b->c, &test) != UNDECIDED);
}

static void go_on(struct builder *b, struct edge *edges, uint32_t bci)
{
    struct edge *together = NULL;
    bool has_several = edges && edges->next;
    for (struct edge *edge = edges, *next; edge; edge = next) {
        next = edge->next;
        take_up(b, edge);
        if (bci == b->scope->block->end) {
            build_jump(b, bci);
        } else if (has_several && goes_alone(b, bci)) {
            for (uint32_t at = bci; builder_is_live(b);)
                at = step(b, at);
        } else {
            edge->next = together;
            together = edge;
        }
        b->c->block = b->nowhere;
    }
    builder_merge(b, together, bci);
}

/* From its start, on the current path. */
static void run_block(struct builder *b)
{
    struct scope *scope = b->scope;
    uint32_t bci = scope->block->start;
    float most = scope->frequency;
    for (uint32_t i = 0; i < LESSER(scope->block->loop_depth, 5); i++)
        most *= LOOP_TURNS;
    b->c->block->frequency = LESSER(b->c->block->frequency, most);
    while (builder_is_live(b) && bci < scope->block->end) {
        bci = step(b, bci);
        struct edge *continuations = scope->continuations;
        scope->continuations = NULL;
        go_on(b, continuations, bci);
    }
    build_jump(b, bci);
}

static struct edge *take_edges(struct target *target)
{
    struct edge *edges = target->edges;
    target->edges = NULL;
    return edges;
}

static bool should_peel(struct builder *b, unsigned peeled)
{
    const struct flow_block *header = b->scope->block;
    struct test test;
    if (header->has_inner_loop || b->c->is_portable || b->c->node_count > NODES_FOR_PEELING ||
        b->c->block->frequency < 0.1F || peeled > MAX_UNROLLED_TURNS)
        return false;
    if (builder_foresee(b, header->start, &test) && is_constant(test.left) && is_constant(test.right)) {
        int64_t turns = llabs(test.left->value - test.right->value);
        return turns + peeled <= MAX_UNROLLED_TURNS && (turns + peeled) * header->byte_count <= MAX_UNROLLED_BYTES;
    }
    return !peeled && header->turns > 0 && header->turns < PEELED_TURNS && header->byte_count <= MAX_PEELED_BYTES;
}

static void peel_turn(struct builder *b, struct target *target)
{
    struct scope *scope = b->scope;
    struct flow_block *header = scope->block;
    target->is_peeling = true;
    run_block(b);
    for (uint32_t i = header->order + 1; i <= header->last_order && !b->c->failure; i++) {
        scope->block = scope->flow->blocks.items[i];
        if (scope->block->loop == header && scope->targets[i].edges) {
            go_on(b, take_edges(&scope->targets[i]), scope->block->start);
            run_block(b);
        }
    }
    target->is_peeling = false;
    scope->block = header;
}

static void build_block(struct builder *b, struct target *target)
{
    const struct flow_block *block = b->scope->block;
    if (!block->assigned) {
        go_on(b, take_edges(target), block->start);
        run_block(b);
        return;
    }
    for (unsigned peeled = 0; target->edges && !b->c->failure; peeled++) {
        builder_merge(b, take_edges(target), block->start);
        if (should_peel(b, peeled)) {
            peel_turn(b, target);
        } else {
            start_loop(b, target);
            run_block(b);
        }
    }
}

void build_scope(struct builder *b)
{
    struct scope *scope = b->scope;
    uint32_t count = scope->flow->blocks.count;
    scope->targets = NEW(b->c, struct target, count);
    builder_leave(b, &scope->targets[0].edges);
    for (uint32_t i = 0; i < count && !b->c->failure; i++) {
        scope->block = scope->flow->blocks.items[i];
        if (scope->targets[i].edges)
            build_block(b, &scope->targets[i]);
    }
    for (uint32_t i = count; i-- && !b->c->failure;)
        if (scope->targets[i].header)
            close_loop(b, &scope->targets[i], scope->flow->blocks.items[i]->start);
}
