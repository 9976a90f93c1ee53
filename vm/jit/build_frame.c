/* The frame of the path that is being built: its stack, its states, and the checks that fall back on them. */
#include "vm/base/low_memory.h"
#include "vm/jit/builder.h"

#include <math.h>

enum { NODES_OF_CALL = 15 };

struct node *builder_pop(struct builder *b, enum ir_type type)
{
    b->path.top -= 1 + type_is_wide(type);
    return b->path.values[b->path.top];
}

void builder_push(struct builder *b, struct node *value)
{
    b->path.values[b->path.top++] = value;
    if (type_is_wide(value->type))
        b->path.values[b->path.top++] = NULL;
}

static struct state *new_state(struct builder *b, uint32_t value_count)
{
    const struct scope *scope = b->scope;
    struct state *state = compilation_alloc(b->c, sizeof *state + value_count * sizeof(struct node *));
    state->method = scope->method;
    state->caller = scope->caller_state;
    state->catcher = state->caller ? state->caller->catcher : NULL;
    state->bci = scope->bci;
    state->value_count = value_count;
    return state;
}

/* A constant need not be loaded just in case the interpreter wants it. */
static struct node *for_state(struct builder *b, struct node *value)
{
    if (!value || !value->assumption || value->op != IR_LOAD)
        return value;
    return make_pure(b->c, IR_STATIC, TYPE_REF, NULL, NULL, value->assumption);
}

static bool catches_here(const struct builder *b)
{
    const struct code_attribute *code = b->scope->flow->code;
    bool catches = b->scope->locked || b->path.block_locks;
    for (uint32_t i = 0; i < code->handler_count && !catches; i++)
        catches = handler_covers(&code->handlers[i], b->scope->bci);
    return catches;
}

/* With the locals that are in `live`, which may be NULL. */
static struct state *capture(struct builder *b, uint32_t top, const uint64_t *live)
{
    const struct scope *scope = b->scope;
    struct state *state = new_state(b, 1 + top);
    state->block_locks = b->path.block_locks;
    state->values[0] = scope->locked;
    for (uint32_t i = 0; i < top; i++)
        if (i >= scope->local_count || (live && set_has(live, i)))
            state->values[1 + i] = for_state(b, b->path.values[i]);
    if (catches_here(b))
        state->catcher = state;
    return state;
}

/* Popping leaves the values in place, and an instruction pushes nothing until its checks are done. */
struct state *state_before(struct builder *b)
{
    struct scope *scope = b->scope;
    if (!scope->before)
        scope->before = capture(b, scope->top_before, flow_live(scope->flow, scope->bci));
    return scope->before;
}

/* An activation that an exception will leave at once needs no values. */
static struct state *doom(struct compilation *c, struct state *state)
{
    if (!state || state->catcher == state)
        return state;
    if (!state->doomed) {
        state->doomed = compilation_alloc(c, sizeof *state + sizeof(struct node *));
        *state->doomed = (struct state){ .method = state->method,
                                         .caller = doom(c, state->caller),
                                         .bci = state->bci,
                                         .value_count = 1,
                                         .blank_count = state->value_count - 1 };
    }
    return state->doomed;
}

/* For a check whose failure means that the instruction throws. */
static struct state *state_before_throw(struct builder *b)
{
    struct scope *scope = b->scope;
    if (scope->before || catches_here(b))
        return state_before(b);
    if (!scope->before_throw) {
        scope->before_throw = capture(b, scope->top_before, NULL);
        scope->before_throw->caller = doom(b->c, scope->caller_state);
    }
    return scope->before_throw;
}

struct state *state_during_call(struct builder *b)
{
    return capture(b, b->path.top, flow_live(b->scope->flow, b->scope->bci));
}

struct state *state_outside(struct builder *b)
{
    return new_state(b, 0);
}

bool builder_has_failed(const struct builder *b, enum reason reason)
{
    bool has_failed = failures_have(&b->scope->flow->experience.failures, b->scope->bci, reason);
    b->c->is_wary |= has_failed && (reason == REASON_HOISTED || reason == REASON_RANGE || reason == REASON_INTRINSIC);
    return has_failed;
}

void builder_note_guess(struct builder *b, uint32_t bci, enum guess_kind kind)
{
    const struct scope *scope = b->scope;
    float frequency = b->c->block->frequency;
    if (!b->c->is_shared || b->c->is_portable || frequency < 0.05F)
        return;
    /* It costs a call, unless it may hide a loop or most of the method. */
    bool is_bounded = scope->caller && (kind == GUESS_MANY_RECEIVERS || !scope->flow->back_branches.count);
    for (const struct scope *outer = scope; outer; outer = outer->caller)
        is_bounded &= !outer->block->loop_depth;
    float cost = is_bounded ? frequency * NODES_OF_CALL : INFINITY;
    PUSH(b->c, b->c->guesses, ((struct guess){ low_number(scope->method), bci, kind, cost }));
}

bool builder_may_speculate(const struct builder *b, enum reason reason)
{
    bool is_about_paths = reason == REASON_UNRESOLVED || reason == REASON_UNREACHED || reason == REASON_RECEIVER;
    return !(is_about_paths && b->c->is_cautious) && !builder_has_failed(b, reason);
}

struct node *build_stop(struct builder *b, enum ir_op op, enum ir_type type, unsigned input_count,
                        struct node *const *inputs, struct state *state)
{
    struct node *node = append(b->c, op, type, input_count, inputs);
    node->state = state;
    return node;
}

void build_trap(struct builder *b, enum reason reason)
{
    struct node *trap = build_stop(b, IR_TRAP, TYPE_VOID, 0, NULL, state_before(b));
    trap->reason = reason;
    builder_end_block(b, trap, 0);
}

struct node *build_guard(struct builder *b, struct test test, enum reason reason)
{
    enum outcome outcome = test_decide(b->c, &test);
    if (outcome == FAILS)
        build_trap(b, reason);
    if (outcome != UNDECIDED)
        return NULL;
    struct node *guard = append_test(b->c, IR_GUARD, TYPE_VOID, test);
    bool throws = reason == REASON_THROWS || reason == REASON_NULL || reason == REASON_IGNORED;
    guard->state = throws ? state_before_throw(b) : state_before(b);
    guard->reason = reason;
    test_learn(b->c, test);
    return guard;
}

/* On the way out, the operands of the branch need only be such that it goes the same way. */
static void replace_operands(struct builder *b, struct state *state, bool is_taken)
{
    const uint8_t *bytecode = b->scope->flow->code->bytecode + b->scope->bci;
    const char *pops = bytecode_info[*bytecode].pops;
    enum ir_type type = ir_type_of(pops[0]);
    enum ir_test kind = branch_test(bytecode[*bytecode < OP_ifeq]) ^ !is_taken;
    if (type_is_float(type) || (type == TYPE_REF && kind != TEST_EQUAL))
        return;
    struct node **left = &state->values[1 + b->path.top];
    *left = make_constant(b->c, type, kind == TEST_LESS ? -1 : kind == TEST_NOT_EQUAL || kind == TEST_GREATER);
    if (pops[1])
        left[1 + type_is_wide(type)] = make_constant(b->c, type, 0);
}

void build_branch_guard(struct builder *b, struct test test, uint32_t otherwise, bool is_taken)
{
    struct scope *scope = b->scope;
    scope->before = capture(b, scope->top_before, flow_live(scope->flow, catches_here(b) ? scope->bci : otherwise));
    replace_operands(b, scope->before, is_taken);
    build_guard(b, test, REASON_UNREACHED);
}

/* A check with REASON_NULL may be left to the processor, which takes microseconds when it fails. */
void build_null_check(struct builder *b, struct node *object)
{
    if (fact_sum(b->c, object).is_not_null)
        return;
    bool has_failed = builder_has_failed(b, REASON_NULL);
    build_guard(b, test_of(TEST_NOT_EQUAL, object, make_null(b->c)), has_failed ? REASON_THROWS : REASON_NULL);
}

void build_dereference(struct builder *b, struct node *object)
{
    if (builder_has_failed(b, REASON_NULL))
        build_check(b, test_of(TEST_NOT_EQUAL, object, make_null(b->c)), "NullPointerException");
    else
        build_null_check(b, object);
}

void builder_change_memory(struct builder *b, uint32_t aliases)
{
    b->c->block->changes |= aliases;
    b->version++;
    for (unsigned i = 0; i < ALIAS_COUNT; i++)
        if (aliases >> i & 1)
            b->path.versions[i] = b->version;
}
