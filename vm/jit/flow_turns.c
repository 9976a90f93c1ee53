/* How many turns each loop makes, by the interpreter's counts: the share of a header's runs that come back to it is
 * passed along the blocks (Wu and Larus, "Static branch frequency and program profile analysis"). */
#include "vm/classfile/bytecode.h"
#include "vm/interp/prepare.h"
#include "vm/jit/flow.h"

#define MOST_TURNS 1000.0F

struct survey {
    struct compilation *c;
    struct flow *flow;
    const struct flow_block *header;
    float *shares; /* by the blocks' order */
    float comes_back;
    uint32_t samples;
};

static void pass_on(struct survey *s, const struct flow_block *from, uint32_t bci, float share)
{
    const struct flow_block *to = flow_successor(s->c, s->flow, from, bci);
    if (to == s->header)
        s->comes_back += share;
    else if (to->order > from->order)
        s->shares[to->order] += share;
}

/* The way past a conditional branch comes after its one target. */
static uint32_t count_of(const struct survey *s, const struct instruction *last, uint32_t way)
{
    const struct prepared_method *counts = s->flow->experience.counts;
    if (last->opcode == OP_tableswitch || last->opcode == OP_lookupswitch)
        return prepared_case_count(counts, last, way);
    return way ? prepared_branch_counts(counts, last->bci).passed : prepared_branch_counts(counts, last->bci).taken;
}

static void leave_block(struct survey *s, const struct flow_block *block, float share)
{
    struct instruction last = bytecode_decode(s->flow->code->bytecode, block->last_bci);
    uint32_t targets = instruction_target_count(&last), total = 0;
    uint32_t ways = targets + !(bytecode_info[last.opcode].flags & BC_STOPS);
    for (uint32_t i = 0; ways > 1 && i < ways; i++)
        total += count_of(s, &last, i);
    s->samples = GREATER(s->samples, total);
    for (uint32_t i = 0; i < ways; i++)
        pass_on(s, block, i < targets ? instruction_target(&last, i) : block->end,
                share * (total ? (float)count_of(s, &last, i) / (float)total : 1 / (float)ways));
    compilation_may_go_on(s->c, ways);
}

void flow_count_turns(struct compilation *c, struct flow *flow)
{
    float *shares = NEW(c, float, flow->blocks.count);
    for (uint32_t i = flow->blocks.count; i-- && !c->failure;) {
        struct flow_block *header = flow->blocks.items[i];
        if (!header->assigned)
            continue;
        struct survey s = { c, flow, header, shares, 0, 0 };
        for (uint32_t j = i; j <= header->last_order; j++)
            shares[j] = j == i;
        for (uint32_t j = i; j <= header->last_order; j++) {
            const struct flow_block *block = flow->blocks.items[j];
            if (shares[j] > 0)
                leave_block(&s, block, shares[j] * (j > i && block->assigned ? GREATER(block->turns, 1) : 1));
            header->has_inner_loop |= j > i && block->assigned;
        }
        bool has_ended = 1 - s.comes_back > 1 / MOST_TURNS;
        header->turns = s.samples >= MIN_SAMPLES && has_ended ? 1 / (1 - s.comes_back) : 0;
    }
}
