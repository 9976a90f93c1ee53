/* The compiler's intermediate form: SSA values in basic blocks, with the interpreter's state wherever it may be needed.
 *
 * The graph is reducible. A loop's header has two predecessors, the way in and then the way back. Each successor of a
 * block that has several has no other predecessor. A check that fails never throws: it deoptimises, and the interpreter
 * runs the instruction again. An int or a reference is zero-extended wherever it is kept. */
#pragma once

#include "vm/link/shape.h"

#include <stdio.h>

struct compilation;

/* A shape or a method is an int, since it lies in low memory. */
enum ir_type { TYPE_VOID, TYPE_INT, TYPE_LONG, TYPE_FLOAT, TYPE_DOUBLE, TYPE_REF };

enum op_flag {
    FLOATS = 0x1,   /* in no block and no register: made anew at each use */
    PURE = 0x2,     /* depends on its inputs alone */
    COMMUTES = 0x4, /* in its two inputs */
    KEPT = 0x8,     /* stays even if its value is not used */
    THROWS = 0x10,  /* a safepoint, whose state is for stack traces and handlers; any other state is for deoptimising */
    CALLS = 0x20,   /* changes the registers */
    TESTS = 0x40,   /* applies `test` to its first two inputs */
    ENDS = 0x80,    /* the last node of a block */
};

/* A memory access's first two inputs are a base and an index, and its address is base + (index << shift) + value.
 * The base is an object, a raw address, or NULL for the thread. The index may be NULL. */
// clang-format off
#define IR_OPS(X) \
    X(CONSTANT, FLOATS)              /* value: an int is sign-extended, a float is its bits */ \
    X(SLOT, FLOATS)                  /* value: a slot of the running isolate */ \
    X(STATIC, FLOATS)                /* only in states: the object of the assumption whose number is `value` */ \
    X(VIRTUAL, FLOATS)               /* only in states: an object that has not been made */ \
    X(PARAMETER, 0)                  /* value: where it is on entry */ \
    X(PHI, 0)                        /* an input for each predecessor */ \
    X(BOX, 0)                        /* a shape, a number, and valueOf that, which it is; value: the number's offset */ \
    X(CAUGHT, KEPT)                  /* the exception, first in the second successor of a CATCH */ \
    X(ADD, PURE | COMMUTES) X(SUB, PURE) X(MUL, PURE | COMMUTES) X(DIV, PURE) X(REM, PURE) \
    X(AND, PURE | COMMUTES) X(OR, PURE | COMMUTES) X(XOR, PURE | COMMUTES) \
    X(SHL, PURE) X(SHR, PURE) X(USHR, PURE) X(ROTATE_LEFT, PURE) \
    X(MUL_HIGH, PURE | COMMUTES) X(UNSIGNED_MUL_HIGH, PURE | COMMUTES) \
    X(NEG, PURE) X(ABS, PURE) X(SQRT, PURE) X(FLOAT_MIN, PURE) X(FLOAT_MAX, PURE) X(FUSED_MUL_ADD, PURE) \
    X(ROUND, PURE)                   /* value: enum rounding */ \
    X(BIT_COUNT, PURE) X(LEADING_ZEROS, PURE) X(TRAILING_ZEROS, PURE) X(REVERSE_BYTES, PURE) \
    X(CONVERT, PURE)                 /* as Java does, from the input's type */ \
    X(REINTERPRET, PURE)             /* the same bits */ \
    X(NARROW, PURE)                  /* value: 'B', 'C' or 'S' */ \
    X(COMPARE, PURE)                 /* -1, 0 or 1; value: the result for a NaN */ \
    X(MIRROR, PURE)                  /* a shape's Class */ \
    X(TEST, PURE | TESTS)            /* 1 or 0 */ \
    X(SELECT, PURE | TESTS)          /* the third input if the test holds, else the fourth */ \
    X(GUARD, KEPT | TESTS)           /* deoptimises unless the test holds */ \
    X(LOAD, 0) \
    X(STORE, KEPT)                   /* third input: the value */ \
    X(EXCHANGE, KEPT) X(FETCH_ADD, KEPT) \
    X(COMPARE_EXCHANGE, KEPT) X(COMPARE_SET, KEPT) /* fourth input: the expected value */ \
    X(BYTES_EQUAL, 0) /* two arrays of bytes, and the first one's length */ \
    X(ADDRESS, 0) /* of an object, which holds until the next safepoint */ \
    X(FENCE, KEPT) X(SPIN_WAIT, KEPT) X(KEEP_ALIVE, KEPT) \
    X(FIND_METHOD, KEPT)             /* from a shape; value: an interface's method; deoptimises if there is none */ \
    X(RESOLVE, KEPT | THROWS)        /* value: a site of `shape` */ \
    X(NEW, KEPT | THROWS)            /* from a shape */ \
    X(NEW_ARRAY, KEPT | THROWS)      /* from a shape and a length; `shift` is the elements' */ \
    X(LOCK, KEPT | THROWS) X(UNLOCK, KEPT | THROWS) X(POLL, KEPT | THROWS) \
    X(COUNT, KEPT | THROWS)          /* warms the method in this isolate by a loop's turn */ \
    X(ARGUMENT, KEPT)                /* value: its index in thread->arguments */ \
    X(CALL, KEPT | THROWS | CALLS)   /* a method, then the argument slots that travel in registers, or NULL */ \
    X(CALL_RUNTIME, KEPT | THROWS | CALLS) /* value: a function for stubs.call_runtime */ \
    X(CALL_LEAF, KEPT | CALLS)       /* value: a C function that is no safepoint */ \
    X(VECTOR_LOOP, KEPT) /* see vectors.h */ \
    X(JUMP, KEPT | ENDS) \
    X(BRANCH, KEPT | ENDS | TESTS)   /* to the first successor if the test holds */ \
    X(SWITCH, KEPT | ENDS)           /* to successor cases[input], or the first if the input is not below `value` */ \
    X(CATCH, KEPT | ENDS)            /* follows a call or a CATCH; value: the handler's bci, in the activation `shift` levels up */ \
    X(RETURN, KEPT | ENDS) X(TRAP, KEPT | ENDS) X(UNREACHABLE, KEPT | ENDS)

/* In pairs, so that flipping the lowest bit negates one. */
#define IR_TESTS(X) \
    X(EQUAL) X(NOT_EQUAL) X(LESS) X(GREATER_EQUAL) X(GREATER) X(LESS_EQUAL) \
    X(BELOW) X(ABOVE_EQUAL) X(ABOVE) X(BELOW_EQUAL) /* unsigned */ \
    X(NO_BITS) X(SOME_BITS)                         /* in common */ \
    X(FLOAT_GREATER) X(NOT_FLOAT_GREATER) X(FLOAT_AT_LEAST) X(NOT_FLOAT_AT_LEAST) X(FLOAT_EQUAL) X(NOT_FLOAT_EQUAL) \
    X(SUBTYPE) X(NOT_SUBTYPE)                       /* two shapes */ \
    X(INSTANCE) X(NOT_INSTANCE)                     /* an object and a shape */ \
    X(CASTS) X(NOT_CASTS)                           /* the same, and null passes */

/* Why compiled code went back to the interpreter. From TARGET on, compiling again can prevent it, and from NULL on the
 * place is noted for that. */
#define REASONS(X) \
    X(THROWS) X(UNSUPPORTED) X(HOT) X(TARGET) \
    X(NULL) X(UNRESOLVED) X(SLOT) X(UNREACHED) X(RECEIVER) X(HOISTED) X(RANGE) X(LONG_LOOP) X(INTRINSIC) X(CATCH) \
    X(IGNORED)
// clang-format on

#define AS_OP(name, flags) IR_##name,
#define AS_TEST(name) TEST_##name,
#define AS_REASON(name) REASON_##name,
enum ir_op { IR_OPS(AS_OP) };
enum ir_test { IR_TESTS(AS_TEST) };
enum reason { REASONS(AS_REASON) };
#undef AS_OP
#undef AS_TEST
#undef AS_REASON

extern const uint8_t ir_op_flags[];
/* Each ends with NULL. */
extern const char *const ir_op_names[], *const ir_test_names[], *const reason_names[];

enum rounding { ROUND_NEAREST, ROUND_DOWN, ROUND_UP };

/* Two accesses in different alias classes never touch the same place. */
enum {
    ALIAS_IMMUTABLE,
    ALIAS_FIRST_ARRAY,
    ALIAS_FIRST_FIELD = ALIAS_FIRST_ARRAY + 8,
    ALIAS_COUNT = 32,
};
#define ALL_ALIASES (~(1U << ALIAS_IMMUTABLE))

enum node_flag {
    NODE_PINNED = 0x1,     /* not to be numbered or moved */
    NODE_MAYBE_NULL = 0x2, /* a test's object; or an access's base, which then makes the index a raw address */
    NODE_FAULTS = 0x4,     /* deoptimises if its access faults */
    NODE_DEPENDENT = 0x8,  /* a load of an element whose index was already known to be below `check`, the length */
    NODE_STABLE = 0x10,    /* an array whose elements never change once they are set */
    NODE_INTO_NEW = 0x20,  /* a store into an object that is surely young */
    NODE_IS_LIVE = 0x40,
    NODE_IS_REMOVED = 0x80,
};

/* The fields of a VIRTUAL that the code touches. */
struct layout {
    struct shape *shape;
    uint32_t length, field_count;
    bool is_box;
    struct layout_field {
        uint32_t offset;
        char element;
    } fields[];
};

struct node {
    uint8_t op, type, test, reason;
    uint8_t flags;        /* enum node_flag */
    char element;         /* memory: the type there, as in struct field */
    uint8_t shift, alias; /* memory */
    uint8_t fused;        /* a test: 1 + the input that is the base of a load, at `value`, in place of its result */
    uint16_t input_count;
    uint16_t assumption; /* 1 + the assumption that says which object this is, or 0 */
    uint32_t id, use_count;
    int32_t low, high; /* an int's range */
    int64_t value;
    struct node **inputs;
    struct state *state;
    union {
        struct shape *shape;   /* SLOT: the class whose mirror it holds; a type test: a likely shape; RESOLVE */
        const uint16_t *cases; /* SWITCH */
        const struct vector_program *program; /* VECTOR_LOOP */
        struct layout *layout;                /* VIRTUAL */
        struct node *check;                   /* LOAD: the guard that makes it safe, other than a test of its base */
    };
    struct fact *facts;
    struct node *replacement;
    struct block *block;
    struct node *next, *previous;
    struct allocation *allocation; /* see allocator.h */
};

/* An activation as the interpreter would have it: before the instruction at `bci`, or during its call.
 *
 * Or else a wrapper, which describes a VIRTUAL. A node's wrappers come first, each its own `catcher`, and their
 * `caller` leads on to the innermost activation whose values are kept. */
struct state {
    struct method *method;
    struct state *caller;
    struct state *wrapped; /* a wrapper: the node's innermost activation */
    uint64_t candidates;   /* for escape analysis */
    struct state *catcher; /* the innermost, from this one out, that has a handler here or holds a lock */
    union {
        struct state *doomed; /* the same for when an exception is about to pass through; made when first needed */
        struct state *copy;   /* while unrolling */
    };
    uint32_t bci, block_locks;
    uint32_t value_count, blank_count; /* the second: further entries that hold nothing */
    uint32_t visit, position;          /* for walks, and 1 + its index in the code's positions */
    struct node *values[]; /* the method's lock, the locals and then the stack; NULL where there is nothing live */
};

/* A wrapper's values. */
enum { WRAPPED_OBJECT, WRAPPED_LOCKS, WRAPPED_FIELDS };

struct loop {
    struct block *header, *last; /* its blocks are these two and all between them in the order */
    struct loop *parent;
    struct state *entry_state; /* at the header, with the values that come in */
    float uncounted_turns;     /* how many times more it makes than its frequency says */
    bool may_speculate;        /* no check that was moved out of it has failed */
    bool may_check_ranges;     /* nor has a check of a range as a whole */
    bool may_be_short;         /* nor has it been found too long to go without polls */
    bool is_remainder;         /* of a vector loop */
    struct block *ready;       /* while ordering */
    uint32_t first_call;       /* the position of the first call that most turns make, or 0 */
    uint32_t pressure[2];      /* the most values that are live at once: integers, and floating point */
};

struct block {
    struct node *first, *last;
    struct block **predecessors, **successors;
    uint32_t predecessor_count, successor_count;
    uint32_t id, order;
    float frequency;  /* runs for each call of the method */
    uint32_t changes; /* a bit for each alias class that it may write */
    bool is_cold;
    struct loop *loop; /* the innermost */

    struct block *dominator, *far_dominator;
    uint32_t dominator_depth;

    struct block *next;
    uint32_t waiting;
    uint64_t *live_in;
    struct register_file *entry, *exit;
};

#define FOR_NODES(node, block) \
    for (struct node *node = (block)->first, *following; node && (following = node->next, true); node = following)
#define FOR_NODES_BACKWARDS(node, block) \
    for (struct node *node = (block)->last, *preceding; node && (preceding = node->previous, true); node = preceding)
#define FOR_PHIS(phi, block) for (struct node *phi = (block)->first; phi->op == IR_PHI; phi = phi->next)

static inline bool node_is(const struct node *node, enum op_flag flag)
{
    return ir_op_flags[node->op] & flag;
}

static inline bool is_constant(const struct node *node)
{
    return node->op == IR_CONSTANT;
}

static inline bool is_constant_of(const struct node *node, int64_t value)
{
    return is_constant(node) && node->value == value;
}

static inline bool type_is_float(enum ir_type type)
{
    return type == TYPE_FLOAT || type == TYPE_DOUBLE;
}

static inline bool type_is_wide(enum ir_type type)
{
    return type == TYPE_LONG || type == TYPE_DOUBLE;
}

static inline bool block_is_header(const struct block *block)
{
    return block->loop && block->loop->header == block;
}

/* Needs the blocks in order. */
static inline bool loop_contains(const struct loop *loop, const struct block *block)
{
    return block->order >= loop->header->order && block->order <= loop->last->order;
}

/* The innermost state whose values must be at hand; those of its callers must be too. */
static inline struct state *node_kept_state(const struct node *node)
{
    return node->state && node_is(node, THROWS) ? node->state->catcher : node->state;
}

static inline struct state *state_unwrapped(struct state *state)
{
    return state->wrapped ? state->wrapped : state;
}

/* Also takes the bytecode table's 'A'. */
enum ir_type ir_type_of(char descriptor);
uint8_t alias_of_array(char element);

/* In no block yet. `inputs` is copied, or may be NULL to leave them NULL. */
struct node *ir_new_node(struct compilation *c, enum ir_op op, enum ir_type type, unsigned input_count,
                         struct node *const *inputs);
/* `before` is NULL for the block's end. */
void ir_insert(struct block *block, struct node *before, struct node *node);
void ir_remove(struct node *node);
/* Removes a node, whose uses are to have `value`. They get it from ir_follow, or at the next simplify_phis. */
void ir_replace(struct node *node, struct node *value);
void ir_follow(struct node **value);

/* A NULL dominator is for the entry. */
struct block *ir_new_block(struct compilation *c, struct block *dominator, float frequency);
/* Each block that it dominates needs the same afterwards. */
void ir_set_dominator(struct block *block, struct block *dominator);
bool ir_dominates(const struct block *dominator, const struct block *block);
struct block *ir_common_dominator(struct block *first, struct block *second);

void ir_print(const struct compilation *c, FILE *out);
/* Takes the place of build_graph, and sets c->failure if the text is no graph. order_blocks and simplify_phis come
 * next. */
void ir_parse(struct compilation *c, const char *text);
/* Needs the blocks in order. Ends the process if a value is used where its definition does not dominate. */
void ir_check(const struct compilation *c);
