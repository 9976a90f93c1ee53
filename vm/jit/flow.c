#include "vm/jit/flow.h"

#include "vm/classfile/bytecode.h"
#include "vm/jit/profiles.h"

enum { MAX_HANDLERS = 400, MAX_FLOW_BLOCKS = 4000, MAX_LIVENESS_ROUNDS = 40 };

struct back_branch {
    uint32_t from, to;
};

struct decoded {
    struct instruction *items;
    uint32_t count;
};

static struct decoded decode_all(struct compilation *c, const struct code_attribute *code)
{
    struct decoded all = { 0 };
    for (uint32_t bci = 0; bci < code->length; bci += bytecode_length(code->bytecode, bci))
        all.count++;
    all.items = NEW(c, struct instruction, all.count);
    for (uint32_t i = 0, bci = 0; i < all.count; bci += all.items[i++].length)
        all.items[i] = bytecode_decode(code->bytecode, bci);
    return all;
}

static void unite(uint64_t *set, const uint64_t *other, uint32_t words)
{
    for (uint32_t i = 0; i < words; i++)
        set[i] |= other[i];
}

static void find_live_before(const struct flow *flow, const uint64_t *live, const struct instruction *instruction,
                             char only_type, uint64_t *set)
{
    uint32_t words = flow->words;
    unsigned flags = bytecode_info[instruction->opcode].flags;
    if (!(flags & BC_STOPS))
        unite(set, live + (size_t)(instruction->bci + instruction->length) * words, words);
    for (uint32_t i = 0; i < instruction_target_count(instruction); i++)
        unite(set, live + (size_t)instruction_target(instruction, i) * words, words);
    if (flags & BC_STORES)
        set_remove(set, instruction->index);
    else if ((flags & BC_LOADS) || instruction->opcode == OP_iinc)
        if (!only_type || only_type == instruction_local_type(instruction))
            set_add(set, instruction->index);
    for (uint32_t i = 0; i < flow->code->handler_count; i++)
        if (handler_covers(&flow->code->handlers[i], instruction->bci))
            unite(set, live + (size_t)flow->code->handlers[i].handler * words, words);
}

/* NULL if it takes too long to settle. */
static uint64_t *find_liveness(struct compilation *c, const struct flow *flow, struct decoded all, char only_type)
{
    uint32_t words = flow->words;
    uint64_t *live = NEW(c, uint64_t, (size_t)(flow->code->length + 1) * words);
    bool needs_rounds = flow->back_branches.count || flow->code->handler_count;
    for (unsigned round = 0; round < MAX_LIVENESS_ROUNDS && compilation_may_go_on(c, all.count); round++) {
        bool has_changed = false;
        for (uint32_t i = all.count; i--;) {
            uint64_t set[MAX_STATE_WORDS / 64 + 1], *known_set = live + (size_t)all.items[i].bci * words;
            for (uint32_t word = 0; word < words; word++)
                set[word] = 0;
            find_live_before(flow, live, &all.items[i], only_type, set);
            for (uint32_t word = 0; word < words; word++) {
                has_changed |= known_set[word] != set[word];
                known_set[word] = set[word];
            }
        }
        if (!has_changed || !needs_rounds)
            return live;
    }
    return NULL;
}

const uint64_t *flow_live_as(struct compilation *c, const struct flow *flow, uint32_t bci, char type)
{
    const uint64_t *live = find_liveness(c, flow, decode_all(c, flow->code), type);
    if (!live)
        give_up(c, "its control flow is too tangled");
    return live ? live + (size_t)bci * flow->words : flow_live(flow, bci);
}

bool flow_drops_exception(const struct flow *flow, uint32_t bci)
{
    struct instruction first = bytecode_decode(flow->code->bytecode, bci);
    return first.opcode == OP_pop ||
           (first.opcode == OP_astore && !set_has(flow_live(flow, bci + first.length), first.index));
}

static void find_leaders(struct compilation *c, struct flow *flow, struct decoded all)
{
    flow->is_leader[flow->code->length] = true;
    for (const struct instruction *at = all.items; at < all.items + all.count; at++) {
        if (bytecode_info[at->opcode].flags & (BC_BRANCHES | BC_STOPS))
            flow->is_leader[at->bci + at->length] = true;
        for (uint32_t i = 0; i < instruction_target_count(at); i++) {
            uint32_t target = instruction_target(at, i);
            flow->is_leader[target] = true;
            if (target <= at->bci)
                PUSH(c, flow->back_branches, ((struct back_branch){ at->bci, target }));
        }
    }
    for (uint32_t i = 0; i < flow->code->handler_count; i++) {
        uint32_t bci = flow->code->handlers[i].handler;
        flow->is_leader[bci] = true;
        flow->is_handled[i] = failures_have(&flow->experience.failures, bci, REASON_CATCH);
    }
}

/* Compilers lay a loop out from its header to its last backward branch, which is enough to go by: a wrong guess only
 * costs speed. */
static struct flow_block *block_at(struct compilation *c, struct flow *flow, uint32_t bci, uint32_t limit)
{
    uint32_t floor = 0;
    for (uint32_t i = 0; limit && i < flow->back_branches.count; i++) {
        struct back_branch branch = flow->back_branches.items[i];
        if (branch.to < LESSER(limit, bci) && branch.from >= bci)
            floor = GREATER(floor, branch.to + 1);
    }
    struct flow_block *block = flow->at[bci];
    while (block && block->floor != floor)
        block = block->other_copy;
    if (block)
        return block;
    block = NEW(c, struct flow_block, 1);
    *block = (struct flow_block){ .start = bci, .end = bci + 1, .floor = floor, .other_copy = flow->at[bci] };
    while (!flow->is_leader[block->end])
        block->end++;
    for (uint32_t at = bci; at < block->end; at += bytecode_length(flow->code->bytecode, at))
        block->last_bci = at;
    return flow->at[bci] = block;
}

/* A coroutine or a generator starts with a switch that leads back into the middle of its loops. */
static bool resumes_loop(const struct flow *flow, const struct flow_block *from, uint32_t bci)
{
    enum opcode opcode = flow->code->bytecode[from->last_bci];
    for (uint32_t i = 0; (opcode == OP_tableswitch || opcode == OP_lookupswitch) && i < flow->back_branches.count;
         i++) {
        struct back_branch branch = flow->back_branches.items[i];
        if (from->last_bci < branch.to && branch.to < bci && bci <= branch.from)
            return true;
    }
    return false;
}

struct flow_block *flow_successor(struct compilation *c, struct flow *flow, const struct flow_block *from, uint32_t bci)
{
    return block_at(c, flow, bci, resumes_loop(flow, from, bci) ? bci : from->floor);
}

static void visit(struct compilation *c, struct flow *flow, struct flow_block *block, unsigned depth);

/* Returns whether the successor always throws. */
static bool follow(struct compilation *c, struct flow *flow, struct flow_block *from, uint32_t bci, unsigned depth)
{
    struct flow_block *to = flow_successor(c, flow, from, bci);
    if (!to->predecessors.count || to->predecessors.items[to->predecessors.count - 1] != from)
        PUSH(c, to->predecessors, from);
    if (!to->is_visited && flow->blocks.count + depth <= MAX_FLOW_BLOCKS)
        visit(c, flow, to, depth + 1);
    return to->always_throws;
}

/* Later bytecode is visited first, so that the reverse postorder is near the bytecode's own. */
static void visit(struct compilation *c, struct flow *flow, struct flow_block *block, unsigned depth)
{
    const struct code_attribute *code = flow->code;
    block->is_visited = true;
    for (uint32_t i = 0; i < code->handler_count; i++)
        if (flow->is_handled[i] && code->handlers[i].start < block->end && code->handlers[i].end > block->start)
            follow(c, flow, block, code->handlers[i].handler, depth);

    struct instruction last = bytecode_decode(code->bytecode, block->last_bci);
    unsigned flags = bytecode_info[last.opcode].flags;
    bool always_throws = !(flags & BC_RETURNS);
    for (uint32_t i = instruction_target_count(&last); i--;)
        always_throws &= follow(c, flow, block, instruction_target(&last, i), depth);
    if (!(flags & BC_STOPS))
        always_throws &= follow(c, flow, block, block->end, depth);
    block->always_throws = always_throws;
    PUSH(c, flow->blocks, block);
}

static void add_to_loop(const struct flow *flow, struct flow_block *header, struct flow_block *block)
{
    if (block->visit == header->order + 1 || block->order < header->order)
        return;
    block->visit = header->order + 1;
    block->loop_depth++;
    block->loop = header;
    header->last_order = GREATER(header->last_order, block->order);
    header->byte_count += block->end - block->start;
    for (uint32_t bci = block->start; bci < block->end;) {
        struct instruction instruction = bytecode_decode(flow->code->bytecode, bci);
        if ((bytecode_info[instruction.opcode].flags & BC_STORES) || instruction.opcode == OP_iinc)
            set_add(header->assigned, instruction.index);
        bci += instruction.length;
    }
    for (uint32_t i = 0; block != header && i < block->predecessors.count; i++)
        add_to_loop(flow, header, block->predecessors.items[i]);
}

static void find_loops(struct compilation *c, struct flow *flow)
{
    struct flow_block **blocks = flow->blocks.items;
    uint32_t count = flow->blocks.count;
    for (uint32_t i = 0; i < count / 2; i++) {
        struct flow_block *first = blocks[i];
        blocks[i] = blocks[count - 1 - i];
        blocks[count - 1 - i] = first;
    }
    for (uint32_t i = 0; i < count; i++)
        blocks[i]->order = i;
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t j = 0; j < blocks[i]->predecessors.count; j++) {
            struct flow_block *latch = blocks[i]->predecessors.items[j];
            if (latch->order < i || !compilation_may_go_on(c, latch->order - i))
                continue;
            if (!blocks[i]->assigned)
                blocks[i]->assigned = NEW(c, uint64_t, flow->words);
            add_to_loop(flow, blocks[i], latch);
        }
    }
}

struct flow *flow_analyse(struct compilation *c, struct method *method, int32_t loop_bci)
{
    const struct code_attribute *code = &method->info->code;
    if (code->length > MAX_COMPILED_BYTECODES || code->max_locals + code->max_stack > MAX_STATE_WORDS / 2 ||
        code->handler_count > MAX_HANDLERS)
        return NULL;
    struct flow *flow = NEW(c, struct flow, 1);
    *flow = (struct flow){
        .method = method,
        .code = code,
        .experience = profile_consult(c, method),
        .words = code->max_locals / 64U + 1,
        .is_leader = NEW(c, bool, code->length + 1),
        .is_handled = NEW(c, bool, code->handler_count),
        .at = NEW(c, struct flow_block *, code->length),
    };
    struct decoded all = decode_all(c, code);
    find_leaders(c, flow, all);
    uint32_t start = (uint32_t)GREATER(loop_bci, 0);
    visit(c, flow, block_at(c, flow, start, start), 0);
    if (flow->blocks.count > MAX_FLOW_BLOCKS || !(flow->live = find_liveness(c, flow, all, 0)))
        return NULL;
    find_loops(c, flow);
    if (flow->back_branches.count)
        flow_count_turns(c, flow);
    return flow;
}
