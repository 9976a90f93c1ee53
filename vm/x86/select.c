/* Fitting the graph to x86-64: which nodes share an instruction, and what each asks of the register allocator. */
#include "vm/jit/values.h"
#include "vm/jit/vectors.h"
#include "vm/x86/machine.h"

bool machine_supports(enum ir_op op)
{
    switch (op) {
    case IR_ROUND:
        return __builtin_cpu_supports("sse4.1");
    case IR_FUSED_MUL_ADD:
        return __builtin_cpu_supports("fma");
    case IR_BIT_COUNT:
        return __builtin_cpu_supports("popcnt");
    case IR_LEADING_ZEROS: /* no processor has BMI2 without these two */
    case IR_TRAILING_ZEROS:
    case IR_SHL:
        return __builtin_cpu_supports("bmi2");
    default:
        return true;
    }
}

bool machine_is_immediate(const struct node *constant)
{
    return !type_is_float(constant->type) && fits_int32(constant->value);
}

enum reg machine_call_register(const struct node *call, unsigned input)
{
    if (call->op == IR_CALL)
        return input ? argument_registers[input - 1] : METHOD_REG;
    /* After its first, C's integer arguments are in the same registers as Java's. */
    bool is_float = type_is_float(call->inputs[input]->type);
    unsigned earlier = 0;
    for (unsigned i = 0; i < input; i++)
        earlier += type_is_float(call->inputs[i]->type) == is_float;
    return is_float ? XMM0 + (int)earlier : argument_registers[earlier];
}

uint32_t machine_call_keeps(const struct node *call)
{
    return call->op == IR_CALL_LEAF ? REG_BIT(RBX) | REG_BIT(R12) | REG_BIT(R13) : 0;
}

static struct constraints test_constraints(const struct node *node)
{
    if (node->test >= TEST_SUBTYPE)
        return (struct constraints){ .inputs = "ri", .needs_temporary = true };
    if (node->test >= TEST_FLOAT_GREATER)
        return (struct constraints){ .inputs = "rmmm" };
    if (node->fused)
        return (struct constraints){ .inputs = node->fused == 1 ? "ri" : "rr" };
    return (struct constraints){ .inputs = is_constant(node->inputs[1]) && machine_is_immediate(node->inputs[1])
                                               ? "mimm"
                                               : "ramm" };
}

struct constraints machine_constraints(const struct node *node)
{
    if (node_is(node, TESTS))
        return test_constraints(node);
    switch (node->op) {
    case IR_DIV:
    case IR_REM:
    case IR_MUL_HIGH:
    case IR_UNSIGNED_MUL_HIGH:
        return type_is_float(node->type) ? (struct constraints){ .inputs = "mm" }
                                         : (struct constraints){ .inputs = "ar", .changes = REG_BIT(RDX) };
    case IR_ADD:
    case IR_SUB:
    case IR_MUL:
    case IR_AND:
    case IR_OR:
    case IR_XOR:
        return (struct constraints){ .inputs = is_constant(node->inputs[1]) ? "ma" : "aa" };
    case IR_SHL:
    case IR_SHR:
    case IR_USHR:
    case IR_ROTATE_LEFT:
        return (struct constraints){ .inputs = "mi" };
    case IR_VECTOR_LOOP:
        return (struct constraints){ node->program->constraints, node->program->registers << XMM0, true, true };
    case IR_FUSED_MUL_ADD:
        return (struct constraints){ .inputs = "rmm" };
    case IR_BYTES_EQUAL:
        return (struct constraints){ .inputs = "rra", .needs_temporary = true, .writes_early = true };
    case IR_STORE:
        return (struct constraints){ .inputs = "rri" };
    case IR_COMPARE_EXCHANGE:
    case IR_COMPARE_SET:
        return (struct constraints){ .inputs = "rrra", .needs_temporary = true };
    case IR_EXCHANGE:
    case IR_FETCH_ADD:
        return (struct constraints){ .inputs = "rra", .writes_early = true };
    case IR_NEW:
    case IR_NEW_ARRAY:
    case IR_RESOLVE:
        return (struct constraints){ .inputs = "ii", .writes_early = true };
    case IR_LOCK:
    case IR_UNLOCK:
    case IR_SWITCH:
        return (struct constraints){ .inputs = "r", .needs_temporary = true };
    case IR_RETURN:
    case IR_ARGUMENT:
    case IR_KEEP_ALIVE:
        return (struct constraints){ .inputs = "a" };
    case IR_LOAD:
    case IR_COMPARE:
    case IR_FLOAT_MIN:
    case IR_FLOAT_MAX:
    case IR_FIND_METHOD:
    case IR_MIRROR:
    case IR_ADDRESS:
        return (struct constraints){ .inputs = "rr" };
    case IR_CONVERT:
        return (struct constraints){ .inputs = type_is_float(node->inputs[0]->type) ? "r" : "m" };
    default:
        return (struct constraints){ .inputs = "m" };
    }
}

static bool is_plain_access(const struct node *node)
{
    return (node->op == IR_LOAD || node->op == IR_STORE) && node->inputs[0] && !node->inputs[1] && !node->state &&
           !(node->flags & NODE_MAYBE_NULL);
}

/* An access through null faults, so the access that follows a null check can do the checking. */
static bool fold_null_check(struct node *guard)
{
    struct node *access = guard->next;
    if (guard->reason != REASON_NULL || guard->test != TEST_NOT_EQUAL || !is_plain_access(access) ||
        access->inputs[0] != guard->inputs[0] || access->value < 0 || access->value >= NULL_GUARD_BYTES)
        return false;
    access->state = guard->state;
    access->reason = REASON_NULL;
    access->flags |= NODE_FAULTS;
    ir_remove(guard);
    return true;
}

/* A comparison can read one operand from memory. */
static void fold_load(struct node *test)
{
    struct node *load = test->previous;
    if (!load || load->op != IR_LOAD || load->use_count != 1 || !load->inputs[0] || load->inputs[1] ||
        (load->flags & NODE_MAYBE_NULL) || (load != test->inputs[0] && load != test->inputs[1]))
        return;
    unsigned side = load == test->inputs[1];
    const struct node *other = test->inputs[!side];
    bool is_small = is_constant(other) && other->value >= 0 && other->value <= INT8_MAX && test->test <= TEST_NOT_EQUAL;
    if ((type_shift(load->element) < W32 && (!is_small || side)) ||
        (load->state && test->state && load->state != test->state))
        return;
    if (!test->state) {
        test->state = load->state;
        test->reason = load->reason;
    }
    test->flags |= load->flags & NODE_FAULTS;
    test->fused = 1 + side;
    test->inputs[side] = load->inputs[0];
    test->value = load->value;
    test->element = load->element;
    ir_remove(load);
}

/* The mask becomes the load, so that its users stay as they are. */
static void fold_mask(struct node *mask)
{
    struct node *load = mask->previous;
    if (!load || load != mask->inputs[0] || load->op != IR_LOAD || load->use_count != 1 || load->element != 'B' ||
        !is_constant_of(mask->inputs[1], UINT8_MAX))
        return;
    mask->op = IR_LOAD;
    mask->element = 'Z';
    mask->inputs = load->inputs;
    mask->value = load->value;
    mask->shift = load->shift;
    mask->flags = load->flags;
    mask->state = load->state;
    mask->reason = load->reason;
    ir_remove(load);
}

/* Only a call can make the stack deep, or keep a thread from its next poll. */
static void drop_entry_poll(struct compilation *c)
{
    FOR_BLOCKS (block, c)
        FOR_NODES (node, block)
            if (node->op == IR_CALL)
                return;
    FOR_NODES (node, c->entry)
        if (node->op == IR_POLL)
            ir_remove(node);
}

static bool has_safepoint(const struct loop *loop)
{
    for (const struct block *block = loop->header; block != loop->last->next; block = block->next)
        FOR_NODES (node, block)
            if (node_is(node, THROWS))
                return true;
    return false;
}

static struct node *address_before(struct compilation *c, struct node *jump, struct node *array)
{
    for (struct node *node = jump->previous; node && node->op == IR_ADDRESS; node = node->previous)
        if (node->inputs[0] == array)
            return node;
    struct node *address = ir_new_node(c, IR_ADDRESS, TYPE_LONG, 1, &array);
    ir_insert(jump->block, jump, address);
    return address;
}

/* An element's address has one part more than an instruction can add. Where nothing can move, two are added ahead. */
static void hoist_addresses(struct compilation *c, const struct loop *loop)
{
    for (const struct block *block = loop->header; block != loop->last->next; block = block->next) {
        FOR_NODES (node, block) {
            bool is_element = (node->op == IR_LOAD || (node->op == IR_STORE && node->element != 'L')) &&
                              node->inputs[1] && node->alias >= ALIAS_FIRST_ARRAY && node->alias < ALIAS_FIRST_FIELD &&
                              !(node->flags & NODE_MAYBE_NULL);
            if (is_element && !block->is_cold && node->inputs[0]->type == TYPE_REF &&
                !node_is(node->inputs[0], FLOATS) && !loop_contains(loop, node->inputs[0]->block))
                node->inputs[0] = address_before(c, loop->header->predecessors[0]->last, node->inputs[0]);
        }
    }
}

void select_instructions(struct compilation *c)
{
    drop_entry_poll(c);
    for (uint32_t i = 0; i < c->loops.count; i++)
        if (!has_safepoint(c->loops.items[i]))
            hoist_addresses(c, c->loops.items[i]);
    FOR_BLOCKS (block, c) {
        c->block = block;
        FOR_NODES (node, block) {
            if (node->op == IR_STORE && is_constant(node->inputs[2]) && type_is_float(node->inputs[2]->type))
                node->inputs[2] = make_reinterpret(c, node->element == 'D' ? TYPE_LONG : TYPE_INT, node->inputs[2]);
            if (node->op == IR_AND)
                fold_mask(node);
            if (node->op == IR_GUARD && fold_null_check(node))
                continue;
            if (node_is(node, TESTS) && node->op != IR_SELECT && node->test < TEST_FLOAT_GREATER)
                fold_load(node);
        }
    }
}
