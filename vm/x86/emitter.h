/* Turning an allocated graph into machine code. rax and xmm15 are free within any one node. */
#pragma once

#include "vm/jit/allocator.h"
#include "vm/x86/machine.h"

/* Code that a node needs out of line: a call that deoptimises, a call into the VM, or its table of cases. */
struct side_path {
    const struct node *node;
    struct label entry, back;
    struct side_path *next;
};

/* A floating-point constant, which lies after the code. */
struct literal {
    int64_t value;
    struct label label;
};

struct emitter {
    struct compilation *c;
    struct assembler *a;
    struct label *labels;         /* by the blocks' order */
    const struct block *follower; /* the block that is emitted next */
    struct side_path *side_paths, *last_side_path;
    LIST(struct stop) stops;
    LIST(struct landing) landings;
    LIST(struct literal) literals;
    struct label body;
    bool has_frame;
};

static inline enum width width_of(enum ir_type type)
{
    return type_is_wide(type) ? W64 : W32;
}

static inline enum reg result_of(const struct node *node)
{
    return node->allocation->result;
}

/* emit.c */
struct operand input_of(const struct node *node, unsigned index);
/* Any value, between any two operands. */
void emit_move(struct emitter *e, enum ir_type type, struct operand target, struct operand source);
struct side_path *emit_side_path(struct emitter *e, const struct node *node);
/* Where to jump to deoptimise with the node's state. */
struct label *emit_deoptimisation(struct emitter *e, const struct node *node);
/* Says that the next instruction is the node's access, which may fault. */
void emit_may_fault(struct emitter *e, const struct node *node);
void emit_runtime_call(struct emitter *e, const struct node *node, const void *function);

/* emit_values.c */
void emit_arithmetic(struct emitter *e, const struct node *node);
/* Jumps if the node's test, negated or not, holds. */
void emit_test(struct emitter *e, const struct node *node, bool negates, struct label *target);
void emit_test_value(struct emitter *e, const struct node *node);
void emit_select(struct emitter *e, const struct node *node);

/* emit_memory.c */
void emit_access(struct emitter *e, const struct node *node);
/* The nodes that call the VM only when they must, and that call. */
void emit_fast_path(struct emitter *e, const struct node *node);
void emit_slow_path(struct emitter *e, struct side_path *path);
void emit_bytes_equal(struct emitter *e, const struct node *node);
void emit_mirror(struct emitter *e, const struct node *node);
void emit_find_method(struct emitter *e, const struct node *node);

/* emit_vectors.c */
void emit_vector_loop(struct emitter *e, const struct node *node);
