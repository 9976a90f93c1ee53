/* A method's bytecode as a graph of blocks, with the liveness of its locals. */
#pragma once

#include "vm/jit/compilation.h"

enum { MAX_COMPILED_BYTECODES = 24000 };

struct flow_block {
    uint32_t start, last_bci, end;
    /* Code that is entered in the middle of nested loops has several copies of a block. In this one the loops whose
     * headers lie before `floor` have yet to be entered by their headers. */
    uint32_t floor;
    struct flow_block *other_copy;

    LIST(struct flow_block *) predecessors;
    uint32_t order, loop_depth, visit;
    const struct flow_block *loop; /* the innermost one's header */
    bool is_visited;
    bool always_throws;

    /* If it is a loop's header. */
    uint64_t *assigned; /* the locals that the loop writes */
    uint32_t last_order, byte_count;
    float turns; /* its runs for each time that the loop is entered, or 0 if the counts do not tell */
    bool has_inner_loop;
};

struct flow {
    struct method *method;
    const struct code_attribute *code;
    struct experience experience;
    uint32_t words;   /* in a set of locals */
    uint64_t *live;   /* a set for each bci */
    bool *is_leader;  /* for each bci */
    bool *is_handled; /* for each handler: whether it has caught something in compiled code */
    struct flow_block **at;
    LIST(struct flow_block *) blocks; /* those that can be reached, in reverse postorder */
    LIST(struct back_branch) back_branches;
    bool is_inlined;
    struct flow *next;
};

/* From the method's start, or from `loop_bci` if that is not negative. NULL if the method is too large. */
struct flow *flow_analyse(struct compilation *c, struct method *method, int32_t loop_bci);
/* flow_turns.c; a part of flow_analyse. */
void flow_count_turns(struct compilation *c, struct flow *flow);

struct flow_block *flow_successor(struct compilation *c, struct flow *flow, const struct flow_block *from,
                                  uint32_t bci);
/* The locals at `bci` that will be read as this type: I, J, F, D or A. */
const uint64_t *flow_live_as(struct compilation *c, const struct flow *flow, uint32_t bci, char type);

/* Whether the handler that starts here makes no use of its exception. */
bool flow_drops_exception(const struct flow *flow, uint32_t bci);

static inline bool set_has(const uint64_t *set, uint32_t member)
{
    return set[member / 64] >> (member % 64) & 1;
}

static inline void set_add(uint64_t *set, uint32_t member)
{
    set[member / 64] |= (uint64_t)1 << (member % 64);
}

static inline void set_remove(uint64_t *set, uint32_t member)
{
    set[member / 64] &= ~((uint64_t)1 << (member % 64));
}

static inline const uint64_t *flow_live(const struct flow *flow, uint32_t bci)
{
    return flow->live + (size_t)bci * flow->words;
}

static inline bool handler_covers(const struct exception_handler *handler, uint32_t bci)
{
    return handler->start <= bci && bci < handler->end;
}
