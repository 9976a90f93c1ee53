/* One run of the compiler: what it is asked, what its passes hand on, and the passes themselves. */
#pragma once

#include "vm/jit/code.h"

/* Memory comes from a workspace that the limits below keep it well within, so allocating cannot fail. */
enum {
    WORKSPACE_BYTES = 256 << 20,
    MEMORY_BUDGET = 16 << 20, /* for building the graph; all passes together may take three times this */
    NODE_BUDGET = 24000,
    BLOCK_BUDGET = 6000,
    TIME_BUDGET_MILLIS = 1000,
    MAX_VIRTUAL_OBJECTS = 128,
    MAX_STATE_WORDS = 1024, /* of the interpreted frames that one compiled frame stands for */
};

#define NEW(c, type, count) ((type *)compilation_alloc(c, sizeof(type) * (count)))

/* A growable array in the workspace. */
#define LIST(type)                \
    struct {                      \
        type *items;              \
        uint32_t count, capacity; \
    }
#define PUSH(c, list, item)                                                                                       \
    ((list).count == (list).capacity ? compilation_grow(c, &(list).items, &(list).capacity, sizeof *(list).items) \
                                     : (void)0,                                                                   \
     (void)((list).items[(list).count++] = (item)))

#define FOR_BLOCKS(variable, c) for (struct block *variable = (c)->entry; variable; variable = variable->next)

/* Counts below this say too little. */
enum { MIN_SAMPLES = 24 };

/* What is known of how a method runs. */
struct experience {
    const struct prepared_method *counts;
    struct failures failures;
};

struct compilation {
    /* The request. */
    struct method *method;
    struct isolate *isolate;
    int32_t loop_bci; /* as in struct code */
    uint32_t block_locks, number;
    slot heat_slot;     /* the method's: see policy.h */
    unsigned stress;    /* enum stress_mode */
    bool is_shared;     /* other isolates may run it */
    bool is_portable;   /* assume nothing: check each slot where it is used */
    bool is_cautious;   /* compile every path, rather than trap where none has gone yet */
    bool folds_numbers; /* assume the values of primitive constants too */
    bool is_generous;   /* inline more, and speculate on casts */
    bool may_grow;      /* a generous version may follow this one */
    uint64_t dice;
    FILE *listing; /* for the graph after each pass, or NULL */
    bool checks_graph;

    char *workspace;
    size_t used;
    int64_t deadline;    /* of the thread's CPU clock */
    const char *failure; /* why it gave up */
    bool may_retry;
    uint32_t work; /* since the clock was last read */

    LIST(struct pin) pins;
    LIST(struct assumption) assumptions;
    LIST(uint32_t) inlined; /* methods */
    LIST(struct guess) guesses;
    bool is_wary, forgoes_numbers, is_modest; /* as in struct code */

    struct block *entry;   /* once the blocks are in order, the others follow by `next` */
    struct block **blocks; /* the same, as an array */
    struct block *block;   /* where new nodes go */
    uint32_t block_count, blocks_made, node_count, virtual_count, visit;
    LIST(struct loop *) loops; /* each before those around it */
    struct value_entry **values;

    LIST(struct node *) live_values; /* by their bits in a live set */
    uint32_t frame_words;            /* below fp */
    LIST(struct position) positions;
    LIST(uint8_t) records;
    uint32_t last_record;

    struct code *code; /* the result */
};

_Noreturn void compilation_overflows(void);

/* Zeroed. */
static inline void *compilation_alloc(struct compilation *c, size_t size)
{
    void *memory = c->workspace + c->used;
    c->used += align_up(size, 8);
    if (unlikely(c->used > WORKSPACE_BYTES))
        compilation_overflows();
    return memory;
}

void compilation_grow(struct compilation *c, void *items, uint32_t *capacity, size_t item_size);

static inline void give_up(struct compilation *c, const char *why)
{
    if (!c->failure)
        c->failure = why;
}

/* For the stress modes. It depends only on the compilation's number, so a run can be repeated. */
static inline uint32_t compilation_random(struct compilation *c)
{
    c->dice = c->dice * 6364136223846793005U + c->number * 2 + 1;
    return (uint32_t)(c->dice >> 32);
}

int64_t compiler_cpu_nanos(void);
/* For a pass's outer loops: counts about how many instructions or nodes it has handled, and gives up past the budgets.
 */
bool compilation_may_go_on(struct compilation *c, uint32_t work);
/* The workspace is zeroed, and is left so. Sets `code`, or else `failure`. */
void compilation_run(struct compilation *c);

/* The passes, in order. Those from select_instructions on are the machine's. */
void build_graph(struct compilation *c);
void order_blocks(struct compilation *c);
void simplify_phis(struct compilation *c);
void replace_objects(struct compilation *c);
void remove_branches(struct compilation *c);
void optimise_loops(struct compilation *c);
void remove_dead_nodes(struct compilation *c);
void vectorise_loops(struct compilation *c);
void unroll_loops(struct compilation *c);
void join_locks(struct compilation *c);
void remove_card_marks(struct compilation *c);
void select_instructions(struct compilation *c);
void analyse_liveness(struct compilation *c);
void allocate_registers(struct compilation *c);
void emit_code(struct compilation *c);

/* As remove_dead_nodes, but keeps what a guard before a loop would need. Both count uses, and a state counts once
 * however many nodes have it. */
void prune_graph(struct compilation *c);

/* For emit_code: gives `code` its tables, and with them the pins. False when memory is short. */
MUST_CHECK bool code_add_tables(struct compilation *c, struct code *code, const struct stop *stops,
                                const struct landing *landings);
