/* Making values. Each function adds what it needs to the end of c->block, and first tries to do without: it folds
 * constants, applies identities, and reuses what a dominating block has computed or found out. */
#pragma once

#include "vm/jit/compilation.h"

/* The value table. */
struct value_key {
    uint8_t op, type;
    uint8_t detail;   /* a test, or an element type */
    uint32_t version; /* of the memory that a load reads */
    int64_t value;
    struct node *left, *right;
};

struct node *values_find(struct compilation *c, const struct value_key *key);
/* From here on, and in the blocks that this one dominates, `key` is `node`. */
void values_add(struct compilation *c, const struct value_key *key, struct node *node);

/* Appends a node as it is. */
struct node *append(struct compilation *c, enum ir_op op, enum ir_type type, unsigned input_count,
                    struct node *const *inputs);
/* Finds or appends a pure node. Either input may be NULL. */
struct node *make_pure(struct compilation *c, enum ir_op op, enum ir_type type, struct node *left, struct node *right,
                       int64_t value);

struct node *make_constant(struct compilation *c, enum ir_type type, int64_t value);
struct node *make_slot(struct compilation *c, enum ir_type type, slot number);
/* The isolate must have the class. */
struct node *make_class(struct compilation *c, struct shape *shape);
struct node *make_mirror(struct compilation *c, struct node *shape);

static inline struct node *make_int(struct compilation *c, int64_t value)
{
    return make_constant(c, TYPE_INT, value);
}

static inline struct node *make_null(struct compilation *c)
{
    return make_constant(c, TYPE_REF, 0);
}

/* A shape or a method. */
static inline struct node *make_pointer(struct compilation *c, const void *low)
{
    return make_int(c, (intptr_t)low);
}

static inline void *constant_pointer(const struct node *node)
{
    return is_constant(node) ? (void *)node->value : NULL;
}

/* The class of a constant mirror, or NULL. */
static inline struct shape *constant_class(const struct node *node)
{
    return node->op == IR_SLOT ? node->shape : NULL;
}

/* What is known about a reference or an integer in the blocks that `block` dominates. */
struct fact {
    struct block *block;
    struct shape *shape; /* it is null or an instance; may be NULL */
    bool is_exact, is_not_null;
    bool is_cast; /* its uses rely on a type that it need not have elsewhere */
    bool has_range;
    int64_t low, high;
    struct fact *next;
};

/* Whether it has no subtypes. */
bool shape_is_final(const struct shape *shape);

void fact_add(struct compilation *c, struct node *object, struct fact fact);
/* Adds what a descriptor says, without resolving it. */
void fact_add_declared(struct compilation *c, struct node *object, const char *descriptor);
/* The sum of the facts that hold in c->block. */
struct fact fact_sum(const struct compilation *c, const struct node *object);
bool fact_is_instance(const struct compilation *c, const struct node *object, const struct shape *shape);

/* arithmetic.c. A divisor is known not to be zero. */
struct node *make_binary(struct compilation *c, enum ir_op op, struct node *left, struct node *right);
struct node *make_unary(struct compilation *c, enum ir_op op, struct node *input);
/* With a constant of the left's type, or an int for a shift. */
struct node *make_with(struct compilation *c, enum ir_op op, struct node *left, int64_t right);
struct node *make_convert(struct compilation *c, enum ir_type type, struct node *input);
struct node *make_reinterpret(struct compilation *c, enum ir_type type, struct node *input);
/* As storing it in a field of that type and loading it again would leave it. */
struct node *make_narrow(struct compilation *c, char type, struct node *input);
struct node *make_compare(struct compilation *c, struct node *left, struct node *right, int unordered);
bool fits_type(const struct node *node, char type);
/* Narrows an int's range to that of a field of this type. */
void limit_to_type(struct node *node, char type);

/* tests.c */
struct test {
    enum ir_test kind;
    struct node *left, *right;
    struct shape *likely; /* for a type test, a shape that passes and is worth trying first */
};

enum outcome { FAILS, HOLDS, UNDECIDED };

static inline struct test test_of(enum ir_test kind, struct node *left, struct node *right)
{
    return (struct test){ kind, left, right, NULL };
}

static inline struct test test_negate(struct test test)
{
    test.kind ^= 1;
    return test;
}

/* The same test with its inputs exchanged; for the comparisons of integers. */
struct test test_swap(struct test test);
/* Simplifies the test, and decides it if it can. */
enum outcome test_decide(struct compilation *c, struct test *test);
/* A simplified test holds from here on. */
void test_learn(struct compilation *c, struct test test);
/* Appends a node that applies a simplified test. */
struct node *append_test(struct compilation *c, enum ir_op op, enum ir_type type, struct test test);
struct node *make_test(struct compilation *c, struct test test);
/* Of integers or references, by a comparison of those. */
struct node *make_select(struct compilation *c, struct test test, struct node *if_holds, struct node *if_fails);
