/* The frame of the path that is being built: its stack, its states, and the checks that fall back on them. */
#include "vm/jit/builder.h"
#include "vm/jit/versions.h"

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

static struct state *capture(struct builder *b, uint32_t top)
{
    const struct scope *scope = b->scope;
    const struct code_attribute *code = scope->flow->code;
    const uint64_t *live = flow_live(scope->flow, scope->bci);
    struct state *state = new_state(b, 1 + top);
    state->block_locks = b->path.block_locks;
    state->values[0] = scope->locked;
    for (uint32_t i = 0; i < top; i++)
        if (i >= scope->local_count || set_has(live, i))
            state->values[1 + i] = b->path.values[i];
    bool catches = scope->locked || state->block_locks;
    for (uint32_t i = 0; i < code->handler_count && !catches; i++)
        catches = handler_covers(&code->handlers[i], scope->bci);
    if (catches)
        state->catcher = state;
    return state;
}

/* Popping leaves the values in place, and an instruction pushes nothing until its checks are done. */
struct state *state_before(struct builder *b)
{
    if (!b->scope->before)
        b->scope->before = capture(b, b->scope->top_before);
    return b->scope->before;
}

struct state *state_during_call(struct builder *b)
{
    return capture(b, b->path.top);
}

struct state *state_outside(struct builder *b)
{
    return new_state(b, 0);
}

bool builder_has_failed(const struct builder *b, enum reason reason)
{
    return versions_has_failed(b->scope->method, b->scope->bci, reason);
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
    guard->state = state_before(b);
    guard->reason = reason;
    test_learn(b->c, test);
    return guard;
}

/* A check with REASON_NULL may be left to the processor, which takes microseconds when it fails. */
void build_null_check(struct builder *b, struct node *object)
{
    if (fact_sum(b->c, object).is_not_null)
        return;
    bool has_failed = builder_has_failed(b, REASON_NULL);
    build_guard(b, test_of(TEST_NOT_EQUAL, object, make_null(b->c)), has_failed ? REASON_THROWS : REASON_NULL);
}

void builder_change_memory(struct builder *b, uint32_t aliases)
{
    b->c->block->changes |= aliases;
    b->version++;
    for (unsigned i = 0; i < ALIAS_COUNT; i++)
        if (aliases >> i & 1)
            b->path.versions[i] = b->version;
}
