/* Entering and leaving methods: the one that is compiled, those that are inlined, and their handlers. */
#include "vm/base/low_memory.h"
#include "vm/classfile/descriptor.h"
#include "vm/classfile/reference_map.h"
#include "vm/interp/interp_frame.h"
#include "vm/jit/builder.h"
#include "vm/jit/routines.h"
#include "vm/x86/machine.h"

#define HANDLER_PROBABILITY 0.05F
enum { MAX_LANDINGS = 4 };

/* Words that an interpreted frame has above its locals, and that a call adds above those. */
enum { FRAME_HEADER_WORDS = sizeof(struct interp_frame) / sizeof(uint64_t), LINK_WORDS = 2 };

struct flow *builder_flow(struct builder *b, struct method *method)
{
    struct flow *flow = b->flows;
    while (flow && flow->method != method)
        flow = flow->next;
    if (!flow && (flow = flow_analyse(b->c, method, -1))) {
        flow->next = b->flows;
        b->flows = flow;
    }
    return flow;
}

static void open_scope(struct builder *b, struct scope *scope, struct flow *flow)
{
    scope->method = flow->method;
    scope->flow = flow;
    scope->local_count = GREATER(flow->code->max_locals, flow->method->argument_slots);
    scope->value_count = scope->local_count + flow->code->max_stack;
    scope->state_words += scope->value_count + FRAME_HEADER_WORDS + LINK_WORDS;
    scope->frequency = b->c->block->frequency;
    b->scope = scope;
    b->path.values = NEW(b->c, struct node *, scope->value_count);
    b->path.top = scope->local_count;
    b->path.block_locks = 0;
}

static void describe_arguments(struct builder *b)
{
    const struct method *method = b->scope->method;
    struct node **argument = b->path.values;
    if (!(method->access & ACC_STATIC)) {
        if (!fact_is_instance(b->c, *argument, method->holder))
            fact_add(b->c, *argument, (struct fact){ .shape = method->holder });
        argument++;
    }
    for (const char *type = method_descriptor(method) + 1; *type != ')'; type = descriptor_skip(type)) {
        if (descriptor_is_reference(*type))
            fact_add_declared(b->c, *argument, type);
        argument += descriptor_slots(*type);
    }
}

static void lock_method(struct builder *b)
{
    struct scope *scope = b->scope;
    if (!(scope->method->access & ACC_SYNCHRONIZED))
        return;
    struct node *object =
        scope->method->access & ACC_STATIC ? make_class(b->c, scope->method->holder) : *b->path.values;
    build_stop(b, IR_LOCK, TYPE_VOID, 1, &object, state_outside(b));
    builder_change_memory(b, ALL_ALIASES);
    scope->locked = object;
}

void build_inlined(struct builder *b, const struct call *call, struct method *method, bool counts)
{
    struct scope *caller = b->scope, scope = {
        .caller = caller,
        .caller_state = state_during_call(b),
        .caller_path = b->path,
        .call = call,
        .depth = caller->depth + counts,
        .nesting = caller->nesting + 1,
        .state_words = caller->state_words,
    };
    struct flow *flow = builder_flow(b, method);
    if (!flow->is_inlined)
        PUSH(b->c, b->c->inlined, low_number(method));
    flow->is_inlined = true;
    open_scope(b, &scope, flow);
    memcpy(b->path.values, call->arguments, method->argument_slots * sizeof(struct node *));
    describe_arguments(b);
    lock_method(b);
    build_scope(b);
    b->scope = caller;
    b->path = scope.caller_path;
    b->c->block = b->nowhere;
}

/* Goes on in the frame of the caller of `callee`, with memory as it is now. */
static void drop_to_caller(struct builder *b, const struct scope *callee)
{
    size_t count = callee->caller->value_count;
    b->scope = callee->caller;
    b->path.values = memcpy(NEW(b->c, struct node *, count), callee->caller_path.values, count * sizeof(struct node *));
    b->path.top = callee->caller_path.top;
    b->path.block_locks = callee->caller_path.block_locks;
}

void build_return(struct builder *b, struct node *result)
{
    struct scope *scope = b->scope;
    if (b->path.block_locks) {
        build_trap(b, REASON_UNSUPPORTED);
        return;
    }
    if (result && result->type == TYPE_INT)
        result = make_narrow(b->c, scope->method->result_type, result);
    if (scope->locked)
        build_stop(b, IR_UNLOCK, TYPE_VOID, 1, &scope->locked, state_outside(b));
    if (!scope->caller) {
        builder_end_block(b, append(b->c, IR_RETURN, TYPE_VOID, result != NULL, &result), 0);
        return;
    }
    drop_to_caller(b, scope);
    build_result(b, scope->call, result);
    b->scope = scope;
}

/* In the caller of `callee`, or in the current scope if that is NULL. The path's frame is left as it was. */
static void enter_handler(struct builder *b, const struct scope *callee, struct node *exception, uint32_t bci)
{
    struct scope *innermost = b->scope;
    struct path path = b->path;
    drop_to_caller(b, callee ? callee : &(struct scope){ .caller = innermost, .caller_path = path });
    b->path.top = b->scope->local_count;
    builder_push(b, exception);
    build_jump(b, bci);
    b->scope = innermost;
    b->path = path;
}

/* Whether a handler for the class with this name catches what is thrown. */
typedef enum outcome catch_test(const struct scope *scope, const char *name, const void *thrown);

struct catcher {
    const struct scope *callee; /* as for enter_handler */
    const struct flow *flow;    /* or NULL if it is not known, or a lock is in the way */
    uint32_t index;
};

static struct catcher find_catcher(const struct builder *b, catch_test *catches, const void *thrown)
{
    for (const struct scope *scope = b->scope, *callee = NULL; scope; callee = scope, scope = scope->caller) {
        const struct code_attribute *code = scope->flow->code;
        for (uint32_t i = 0; i < code->handler_count; i++) {
            uint16_t type = code->handlers[i].catch_type;
            if (!handler_covers(&code->handlers[i], scope->bci))
                continue;
            enum outcome outcome =
                type ? catches(scope, scope->method->holder->file->constants[type].text, thrown) : HOLDS;
            if (outcome != FAILS)
                return (struct catcher){ callee, outcome == HOLDS ? scope->flow : NULL, i };
        }
        if (scope->locked || (callee ? callee->caller_path : b->path).block_locks)
            break;
    }
    return (struct catcher){ 0 };
}

/* A name is only sure to mean a class if it is the boot loader's, or if the handler's class has just used it to make
 * one. */
static enum outcome catches_new(const struct scope *scope, const char *name, const void *thrown)
{
    const struct node *made = thrown;
    const struct shape *own = constant_pointer(made->inputs[0]), *named = shape_super_named(own, name);
    const struct method *maker = made->state->method;
    if (!named)
        return FAILS;
    bool is_made_alike = named == own && maker->holder == scope->method->holder &&
                         maker->info->code.bytecode[made->state->bci] == OP_new;
    return is_made_alike || strncmp(name, "java/", strlen("java/")) == 0 ? HOLDS : UNDECIDED;
}

void build_known_throw(struct builder *b, struct node *exception)
{
    if (exception->op != IR_NEW || !is_constant(exception->inputs[0]))
        return;
    struct catcher catcher = find_catcher(b, catches_new, exception);
    if (catcher.flow && catcher.flow->is_handled[catcher.index])
        enter_handler(b, catcher.callee, exception, catcher.flow->code->handlers[catcher.index].handler);
}

static enum outcome catches_raised(UNUSED const struct scope *scope, const char *name, const void *thrown)
{
    static const char package[] = "java/lang/";
    const char *raised = thrown, *parent = strstr(raised, "IndexOutOfBounds");
    const char *classes[] = { raised, parent ? parent : raised, "RuntimeException", "Exception", "Throwable" };
    for (size_t i = 0; i < COUNT_OF(classes) && strncmp(name, package, sizeof package - 1) == 0; i++)
        if (strcmp(name + sizeof package - 1, classes[i]) == 0)
            return HOLDS;
    return FAILS;
}

/* An exception that its handler never looks at need not be made. */
struct node *build_check(struct builder *b, struct test test, const char *exception)
{
    struct catcher catcher = find_catcher(b, catches_raised, exception);
    uint32_t bci = catcher.flow ? catcher.flow->code->handlers[catcher.index].handler : 0;
    if (!catcher.flow || !flow_drops_exception(catcher.flow, bci))
        return build_guard(b, test, REASON_THROWS);
    if (!catcher.flow->is_handled[catcher.index] || !builder_has_failed(b, REASON_IGNORED))
        return build_guard(b, test, REASON_IGNORED);
    struct edge *passes = NULL;
    build_branch(b, test_negate(test), HANDLER_PROBABILITY, &passes);
    if (builder_is_live(b))
        enter_handler(b, catcher.callee, make_null(b->c), bci);
    builder_merge(b, passes, b->scope->bci);
    return NULL;
}

static void add_landing(struct builder *b, const struct scope *callee, unsigned level, uint32_t bci)
{
    struct node *catch = append(b->c, IR_CATCH, TYPE_VOID, 0, NULL);
    catch->value = bci;
    catch->shift = level;
    builder_end_block(b, catch, 2);
    builder_start_successor(b, catch->block, 1, HANDLER_PROBABILITY);
    struct node *exception = append(b->c, IR_CAUGHT, TYPE_REF, 0, NULL);
    fact_add(b->c, exception, (struct fact){ .is_not_null = true });
    enter_handler(b, callee, exception, bci);
    builder_start_successor(b, catch->block, 0, 1);
}

/* The unwinder picks the handler, releases the locks of the methods that it leaves, and deoptimises for any handler
 * that has no landing. Nothing gets past a handler for all exceptions. */
void build_landing(struct builder *b)
{
    unsigned level = 0, count = 0;
    for (const struct scope *scope = b->scope, *callee = NULL; scope; callee = scope, scope = scope->caller, level++) {
        const struct code_attribute *code = scope->flow->code;
        for (uint32_t i = 0; i < code->handler_count; i++) {
            const struct exception_handler *handler = &code->handlers[i];
            if (!handler_covers(handler, scope->bci))
                continue;
            if (scope->flow->is_handled[i] && builder_is_live(b) && count++ < MAX_LANDINGS)
                add_landing(b, callee, level, handler->handler);
            if (!handler->catch_type)
                return;
        }
    }
}

static struct node *build_parameter(struct builder *b, enum ir_type type, int location)
{
    struct node *node = append(b->c, IR_PARAMETER, type, 0, NULL);
    node->value = location;
    return node;
}

static void receive_arguments(struct builder *b)
{
    const struct method *method = b->scope->method;
    char types[MAX_ARGUMENT_SLOTS + 1] = { 0 };
    unsigned count = 0;
    if (!(method->access & ACC_STATIC))
        types[count++] = 'L';
    for (const char *type = method_descriptor(method) + 1; *type != ')'; type = descriptor_skip(type)) {
        types[count] = descriptor_is_reference(*type) ? 'L' : *type;
        count += descriptor_slots(*type);
    }
    struct node **values = b->path.values;
    for (unsigned i = 0; i < count; i++) {
        enum ir_type type = ir_type_of(types[i]);
        char bits = type == TYPE_REF ? 'L' : type_is_wide(type) ? 'J' : 'I';
        struct access spilled = { .offset = offsetof(struct thread, arguments[i]),
                                  .element = bits,
                                  .flags = NODE_PINNED };
        if (types[i])
            values[i] = i < REGISTER_ARGUMENTS ? build_parameter(b, ir_type_of(bits), argument_registers[i])
                                               : build_load(b, spilled);
    }
    for (unsigned i = 0; i < count; i++)
        if (types[i])
            values[i] = make_reinterpret(b->c, ir_type_of(types[i]), values[i]);
    if (!(method->access & ACC_STATIC))
        fact_add(b->c, values[0], (struct fact){ .is_not_null = true });
    describe_arguments(b);
    build_stop(b, IR_POLL, TYPE_VOID, 0, NULL, state_outside(b));
    lock_method(b);
}

/* The interpreted frame becomes the compiled one, and each local stays where it is until it is needed. */
static void take_over_frame(struct builder *b)
{
    struct compilation *c = b->c;
    struct scope *scope = b->scope;
    const struct reference_maps *maps = method_reference_maps(c->method);
    uint64_t *references = NEW(c, uint64_t, scope->value_count / 64 + 1);
    if (!maps || reference_maps_at(maps, c->loop_bci, references) != 0) {
        give_up(c, "the loop has values on the stack");
        return;
    }
    for (const char *type = "IJFDA"; *type; type++) {
        const uint64_t *live = flow_live_as(c, scope->flow, c->loop_bci, *type);
        for (uint32_t i = 0; i < scope->local_count; i++) {
            if (!set_has(live, i) || (*type != 'A' && set_has(references, i)))
                continue;
            bool is_stale = *type == 'A' && !set_has(references, i);
            int location = LOCATION_STACK + FRAME_HEADER_WORDS + (int)i;
            b->path.values[i] = is_stale ? make_null(c) : build_parameter(b, ir_type_of(*type), location);
        }
    }
    _Static_assert(offsetof(struct interp_frame, locked) == 0, "it is the frame header's lowest word");
    if (c->method->access & ACC_SYNCHRONIZED)
        scope->locked = build_parameter(b, TYPE_REF, LOCATION_STACK + FRAME_HEADER_WORDS - 1);
    b->path.block_locks = c->block_locks;
}

static void build_routine(struct builder *b, routine *function)
{
    struct compilation *c = b->c;
    for (unsigned i = 0; i < c->method->argument_slots; i++)
        if (b->path.values[i])
            append(c, IR_ARGUMENT, TYPE_VOID, 1, &b->path.values[i])->value = i;
    struct node *address = make_constant(c, TYPE_LONG, (intptr_t)function);
    b->scope->top_before = b->path.top;
    build_guard(b, test_of(TEST_NOT_EQUAL, build_leaf_call(b, routine_run, TYPE_INT, 1, &address), make_int(c, 0)),
                REASON_UNSUPPORTED);
    struct access result = { .offset = offsetof(struct thread, arguments), .element = c->method->result_type };
    build_return(b, result.element == 'V' ? NULL : build_load(b, result));
}

void build_graph(struct compilation *c)
{
    struct flow *flow = flow_analyse(c, c->method, c->loop_bci);
    if (!flow) {
        give_up(c, "it is too large");
        return;
    }
    struct builder b = { .c = c };
    struct scope scope = { 0 };
    c->block = c->entry = ir_new_block(c, NULL, 1);
    b.nowhere = ir_new_block(c, c->entry, 0);
    open_scope(&b, &scope, flow);
    if (c->loop_bci < 0)
        receive_arguments(&b);
    else
        take_over_frame(&b);
    routine *function = c->loop_bci < 0 ? routine_for(c->method) : NULL;
    if (function)
        build_routine(&b, function);
    else
        build_scope(&b);
}
