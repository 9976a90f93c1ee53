/* What each bytecode means. */
#include "vm/jit/builder.h"
#include "vm/jit/helpers.h"
#include "vm/runtime/entries.h"

#include <string.h>

static void push_number(struct builder *b, enum ir_type type, int32_t value)
{
    int64_t bits = value;
    if (type == TYPE_FLOAT)
        memcpy(&bits, &(float){ (float)value }, sizeof(float));
    else if (type == TYPE_DOUBLE)
        memcpy(&bits, &(double){ value }, sizeof(double));
    builder_push(b, make_constant(b->c, type, bits));
}

static void shuffle(struct builder *b, const struct bytecode_info *info)
{
    struct node *taken[4];
    size_t count = strlen(info->pops);
    b->path.top -= count;
    memcpy(taken, b->path.values + b->path.top, count * sizeof *taken);
    for (const char *entry = info->pushes; *entry; entry++)
        b->path.values[b->path.top++] = taken[*entry - '0'];
}

static void build_arithmetic(struct builder *b, enum ir_op op, const struct bytecode_info *info)
{
    struct node *right = builder_pop(b, ir_type_of(info->pops[1]));
    struct node *left = builder_pop(b, ir_type_of(info->pops[0]));
    if (info->flags & BC_THROWS)
        build_check(b, test_of(TEST_NOT_EQUAL, right, make_constant(b->c, right->type, 0)), "ArithmeticException");
    if (op == IR_REM && type_is_float(left->type)) {
        const void *function = left->type == TYPE_FLOAT ? (void *)helper_float_remainder : helper_double_remainder;
        builder_push(b, build_leaf_call(b, function, left->type, 2, (struct node *[]){ left, right }));
    } else {
        builder_push(b, make_binary(b->c, op, left, right));
    }
}

/* In the order of ifeq to ifle, and of if_icmpeq to if_acmpne. */
enum ir_test branch_test(enum opcode opcode)
{
    _Static_assert(TEST_EQUAL == 0 && TEST_GREATER == OP_ifgt - OP_ifeq, "the tests are in the bytecodes' order");
    return (opcode - (opcode >= OP_ifnull ? OP_ifnull : OP_ifeq)) % (OP_if_icmpeq - OP_ifeq);
}

/* With the branch that follows it, so that no state holds the three-way result. */
static uint32_t build_compare(struct builder *b, const struct instruction *instruction, enum ir_type type)
{
    struct node *right = builder_pop(b, type), *left = builder_pop(b, type);
    bool is_greater = instruction->opcode == OP_fcmpg || instruction->opcode == OP_dcmpg;
    struct node *result = make_compare(b->c, left, right, is_greater ? 1 : -1);
    struct instruction next = bytecode_decode(b->scope->flow->code->bytecode, instruction->bci + 1);
    if (next.bci == b->scope->block->end || next.opcode < OP_ifeq || next.opcode > OP_ifle) {
        builder_push(b, result);
        return next.bci;
    }
    build_if(b, test_of(branch_test(next.opcode), result, make_int(b->c, 0)), &next);
    return next.bci + next.length;
}

static void build_conditional(struct builder *b, const struct instruction *instruction)
{
    const char *pops = bytecode_info[instruction->opcode].pops;
    enum ir_type type = ir_type_of(pops[0]);
    struct node *right = pops[1] ? builder_pop(b, type) : make_constant(b->c, type, 0), *left = builder_pop(b, type);
    build_if(b, test_of(branch_test(instruction->opcode), left, right), instruction);
}

static void build_throw(struct builder *b)
{
    struct node *exception = builder_pop(b, TYPE_REF);
    build_known_throw(b, exception);
    build_runtime_call(b, runtime_throw, TYPE_VOID, 1, &exception);
    builder_end_block(b, append(b->c, IR_UNREACHABLE, TYPE_VOID, 0, NULL), 0);
}

static void build_object_instruction(struct builder *b, const struct instruction *instruction)
{
    switch (instruction->opcode) {
    case OP_getstatic ... OP_putfield:
        build_field_access(b, instruction->opcode);
        break;
    case OP_invokevirtual ... OP_invokedynamic:
        build_invoke(b);
        break;
    case OP_new:
        builder_push(b, build_new(b, build_site(b, HOLDS_SHAPE, true)));
        break;
    case OP_newarray: {
        const struct shape *shape = shape_primitive(array_type_descriptor(instruction->value))->array;
        builder_push(b, build_new_array(b, make_pointer(b->c, shape), shape->element_shift, builder_pop(b, TYPE_INT)));
        break;
    }
    case OP_anewarray: {
        struct node *shape = build_site(b, HOLDS_SHAPE, true);
        builder_push(b, build_new_array(b, shape, type_shift('L'), builder_pop(b, TYPE_INT)));
        break;
    }
    case OP_multianewarray:
        build_multi_array(b, instruction->value);
        break;
    case OP_arraylength:
        build_dereference(b, b->path.values[b->path.top - 1]);
        builder_push(b, build_length(b, builder_pop(b, TYPE_REF)));
        break;
    case OP_athrow:
        build_throw(b);
        break;
    case OP_checkcast:
    case OP_instanceof:
        build_type_test(b, instruction->opcode == OP_checkcast);
        break;
    case OP_monitorenter:
    case OP_monitorexit:
        build_monitor(b, instruction->opcode == OP_monitorenter);
        break;
    default:
        build_constant(b);
    }
}

static void build_local_access(struct builder *b, const struct instruction *instruction)
{
    struct node **local = &b->path.values[instruction->index];
    enum ir_type type = ir_type_of(instruction_local_type(instruction));
    if (bytecode_info[instruction->opcode].flags & BC_STORES)
        *local = builder_pop(b, type);
    else if (!*local || (*local)->type != type)
        give_up(b->c, "a local is read as the wrong type");
    else if (instruction->opcode == OP_iinc)
        *local = make_with(b->c, IR_ADD, *local, instruction->value);
    else
        builder_push(b, *local);
}

uint32_t build_instruction(struct builder *b, uint32_t bci)
{
    static const uint8_t by_fours[] = { IR_ADD, IR_SUB, IR_MUL, IR_DIV, IR_REM };
    static const uint8_t by_twos[] = { IR_SHL, IR_SHR, IR_USHR, IR_AND, IR_OR, IR_XOR };
    static const char elements[] = "IJFDLBCS";
    struct instruction instruction = bytecode_decode(b->scope->flow->code->bytecode, bci);
    enum opcode opcode = instruction.opcode;
    const struct bytecode_info *info = &bytecode_info[opcode];
    enum ir_type popped = ir_type_of(info->pops[0]), pushed = ir_type_of(info->pushes[0]);
    switch (opcode) {
    case OP_nop:
        break;
    case OP_aconst_null ... OP_sipush:
        push_number(b, pushed, opcode == OP_aconst_null ? 0 : instruction.value);
        break;
    case OP_iload ... OP_aload:
    case OP_istore ... OP_astore:
    case OP_iinc:
        build_local_access(b, &instruction);
        break;
    case OP_iaload ... OP_saload:
        build_array_load(b, elements[opcode - OP_iaload]);
        break;
    case OP_iastore ... OP_sastore:
        build_array_store(b, elements[opcode - OP_iastore]);
        break;
    case OP_pop ... OP_swap:
        shuffle(b, info);
        break;
    case OP_iadd ... OP_drem:
        build_arithmetic(b, by_fours[(opcode - OP_iadd) / 4], info);
        break;
    case OP_ishl ... OP_lxor:
        build_arithmetic(b, by_twos[(opcode - OP_ishl) / 2], info);
        break;
    case OP_ineg ... OP_dneg:
        builder_push(b, make_unary(b->c, IR_NEG, builder_pop(b, popped)));
        break;
    case OP_i2l ... OP_d2f:
        builder_push(b, make_convert(b->c, pushed, builder_pop(b, popped)));
        break;
    case OP_i2b ... OP_i2s:
        builder_push(b, make_narrow(b->c, "BCS"[opcode - OP_i2b], builder_pop(b, popped)));
        break;
    case OP_lcmp ... OP_dcmpg:
        return build_compare(b, &instruction, popped);
    case OP_ifeq ... OP_if_acmpne:
    case OP_ifnull:
    case OP_ifnonnull:
        build_conditional(b, &instruction);
        break;
    case OP_goto:
        build_jump(b, instruction.target);
        break;
    case OP_tableswitch:
    case OP_lookupswitch:
        build_switch(b, &instruction);
        break;
    case OP_ireturn ... OP_return:
        build_return(b, opcode == OP_return ? NULL : builder_pop(b, popped));
        break;
    default:
        build_object_instruction(b, &instruction);
    }
    return bci + instruction.length;
}
