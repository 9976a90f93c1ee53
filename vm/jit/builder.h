/* Building the graph by running the bytecode on values in place of numbers, inlining as it goes.
 *
 * Where control cannot go on, c->block is `nowhere`, which nothing leads to. What is added to it is simply lost, so
 * only the loops need to ask builder_is_live. */
#pragma once

#include "vm/classfile/bytecode.h"
#include "vm/interp/prepare.h"
#include "vm/jit/flow.h"
#include "vm/jit/values.h"

/* What one path through a method has in its frame. The second entry of a long or a double is NULL. */
struct path {
    struct node **values; /* the locals, then the stack */
    uint32_t top;         /* the first free entry */
    uint32_t block_locks;
    uint16_t versions[ALIAS_COUNT]; /* each changes when its class of memory may have */
};

/* A path that waits at the end of a block, which has no last node yet. */
struct edge {
    struct block *from;
    struct path path;
    struct edge *next;
};

/* What is being built for a flow block. */
struct target {
    struct edge *edges, *back_edges;
    struct block *header;
    struct node **header_values;
    bool is_peeling; /* a turn is being built ahead of the loop, so ways back lead in */
};

/* The method that is being compiled, or one that is being inlined. */
struct scope {
    struct method *method;
    struct flow *flow;
    struct scope *caller;
    struct state *caller_state;
    struct path caller_path; /* without the arguments */
    const struct call *call;
    struct node *locked;
    uint32_t local_count, value_count;
    unsigned depth, nesting; /* inlined calls that count towards the limit, and all of them */
    uint32_t state_words;
    float frequency;

    struct target *targets;
    struct flow_block *block;
    uint32_t bci, top_before;
    struct state *before, *before_throw; /* made when first needed */
    struct edge *continuations;          /* the paths that have finished the current call */
};

struct builder {
    struct compilation *c;
    struct scope *scope;
    struct path path;
    struct block *nowhere;
    struct flow *flows;
    uint16_t version;
};

struct call {
    const struct site *site;
    struct node **arguments; /* by slot */
    unsigned count;
};

/* build_frame.c: the stack, states and checks. */
struct node *builder_pop(struct builder *b, enum ir_type type);
void builder_push(struct builder *b, struct node *value);
struct state *state_before(struct builder *b);
/* With the stack as it is now, which is to be without the call's arguments. */
struct state *state_during_call(struct builder *b);
/* For taking and releasing the method's own lock, outside its handlers. */
struct state *state_outside(struct builder *b);
bool builder_has_failed(const struct builder *b, enum reason reason);
void builder_note_guess(struct builder *b, uint32_t bci, enum guess_kind kind);
/* Whether code for the current instruction may deoptimise for this reason, in place of handling the case. */
bool builder_may_speculate(const struct builder *b, enum reason reason);
/* Returns the guard, or NULL if there is no need of one. REASON_THROWS promises that the instruction throws if the
 * test fails. */
struct node *build_guard(struct builder *b, struct test test, enum reason reason);
/* Guards in place of the current branch, which goes to `otherwise`, taken or not, if the test fails. */
void build_branch_guard(struct builder *b, struct test test, uint32_t otherwise, bool is_taken);
void build_null_check(struct builder *b, struct node *object);
/* The same, where null surely makes the instruction throw NullPointerException. */
void build_dereference(struct builder *b, struct node *object);
void build_trap(struct builder *b, enum reason reason);
/* Appends a node that has a state. */
struct node *build_stop(struct builder *b, enum ir_op op, enum ir_type type, unsigned input_count,
                        struct node *const *inputs, struct state *state);
/* A bit for each alias class that may have been written. */
void builder_change_memory(struct builder *b, uint32_t aliases);

/* build_control.c */
static inline bool builder_is_live(const struct builder *b)
{
    return b->c->block != b->nowhere && !b->c->failure;
}

/* Ends the block with a node that has these successors, and leaves no path current. */
void builder_end_block(struct builder *b, struct node *last, unsigned successor_count);
/* Starts the next successor of a block, as the current one. */
void builder_start_successor(struct builder *b, struct block *from, unsigned index, float probability);
/* Sets the current path aside, at the front of a list. */
void builder_leave(struct builder *b, struct edge **edges);
/* Joins the paths, at `bci`, into the current one. None may be current. */
void builder_merge(struct builder *b, struct edge *edges, uint32_t bci);
/* Goes on where the test holds, and sets aside the path where it fails. */
void build_branch(struct builder *b, struct test test, float probability, struct edge **otherwise);
void build_jump(struct builder *b, uint32_t bci);
void build_if(struct builder *b, struct test test, const struct instruction *instruction);
void build_switch(struct builder *b, const struct instruction *instruction);
/* Runs the current scope from the current path, until every path has left it. */
void build_scope(struct builder *b);

/* build_foresight.c. Whether the instructions from `bci` only move values about, up to a branch that applies `test`. */
bool builder_foresee(struct builder *b, uint32_t bci, struct test *test);

/* build_method.c */
/* NULL if the method cannot be compiled. */
struct flow *builder_flow(struct builder *b, struct method *method);
/* Ends the path, like build_result. */
void build_inlined(struct builder *b, const struct call *call, struct method *method, bool counts);
void build_return(struct builder *b, struct node *result);
/* After a call: gives it a way into each of its handlers that has caught an exception before. */
void build_landing(struct builder *b);
/* Jumps to the handler if it is known which that is, and it has caught something before; or else leaves the path
 * current. */
void build_known_throw(struct builder *b, struct node *exception);
/* A check whose failure makes the instruction throw one of java.lang's runtime exceptions. Returns as build_guard does.
 */
struct node *build_check(struct builder *b, struct test test, const char *exception);

/* build_bytecode.c. Returns the next instruction's bci. */
uint32_t build_instruction(struct builder *b, uint32_t bci);
/* Under which a conditional branch is taken. */
enum ir_test branch_test(enum opcode opcode);

/* build_memory.c */
struct access {
    struct node *base, *index;
    int32_t offset;
    uint8_t shift;
    char element;
    uint8_t alias, flags; /* a pinned access may alias anything */
    struct node *check;
};

struct node *build_load(struct builder *b, struct access access);
void build_store(struct builder *b, struct access access, struct node *value);
/* Appends an access as it is. The inputs after the base and the index may be NULL. */
struct node *build_access(struct builder *b, enum ir_op op, enum ir_type type, struct access access, struct node *value,
                          struct node *expected);
/* Of what never changes: an object, or the VM's own structures. */
struct node *build_immutable(struct builder *b, struct node *base, size_t offset, char element);
struct node *build_shape_of(struct builder *b, struct node *object);
struct node *build_length(struct builder *b, struct node *array);
struct node *build_mirrored_shape(struct builder *b, struct node *mirror);
/* If `object` is a constant, assumes what the place holds. NULL if it cannot. */
struct node *build_assumed(struct builder *b, struct access access, enum slot_content content, bool is_set);
/* Makes an object that lies in a slot a constant, if it can. */
void builder_assume_object(struct builder *b, struct node *object);
/* `box` is what valueOf has given for the number. */
struct node *build_box(struct builder *b, struct shape *shape, struct node *number, struct node *box);
struct node *build_unbox(struct builder *b, const struct shape *shape, struct node *box);
void build_field_access(struct builder *b, enum opcode opcode);
void build_array_load(struct builder *b, char element);
void build_array_store(struct builder *b, char element);

/* build_objects.c */
const struct site *builder_site(const struct builder *b);
/* The classes that the current call or cast has met, the more frequent first. */
struct receivers {
    uint32_t shapes[2]; /* for peek_hint, or 0 */
    float shares[2];
    uint32_t count;
    bool has_others; /* at a cast, null is another */
};
struct receivers builder_receivers(const struct builder *b);
/* What the current instruction's site resolves to: a constant if that is known, or else found at run time. */
struct node *build_site(struct builder *b, enum slot_content content, bool needs_class);
/* The code is only to go on where the slot has this value. */
void builder_require(struct builder *b, slot number, uint32_t value);
struct node *build_new(struct builder *b, struct node *shape);
struct node *build_new_array(struct builder *b, struct node *shape, unsigned element_shift, struct node *length);
void build_constant(struct builder *b);
void build_type_test(struct builder *b, bool is_cast);
void build_multi_array(struct builder *b, unsigned dimensions);
void build_monitor(struct builder *b, bool enters);

/* build_calls.c */
void build_invoke(struct builder *b);
/* The current path has finished the call. `result` is NULL for none. */
void build_result(struct builder *b, const struct call *call, struct node *result);
struct node *build_runtime_call(struct builder *b, const void *function, enum ir_type type, unsigned count,
                                struct node *const *arguments);
/* The function takes the isolate's base first. */
struct node *build_leaf_call(struct builder *b, const void *function, enum ir_type type, unsigned count,
                             struct node *const *arguments);

/* intrinsics.c. Finishes the call on the paths that it can, and leaves any other current. */
void build_intrinsic(struct builder *b, const struct call *call, const struct method *method);
/* intrinsics_unsafe.c. The same, for the methods of jdk.internal.misc.Unsafe. */
void build_unsafe_intrinsic(struct builder *b, const struct call *call, const struct method *method);
