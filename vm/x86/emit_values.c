/* Arithmetic and tests. A result may be in the same register as any input. */
#include "vm/jit/values.h"
#include "vm/x86/emitter.h"

static bool is_register(struct operand operand, enum reg number)
{
    return operand.kind == OPERAND_REGISTER && operand.base == number;
}

static enum x86_op instruction_for(const struct node *node)
{
    static const uint8_t integers[IR_UNREACHABLE + 1] = {
        [IR_ADD] = X86_ADD,
        [IR_SUB] = X86_SUB,
        [IR_MUL] = X86_IMUL,
        [IR_AND] = X86_AND,
        [IR_OR] = X86_OR,
        [IR_XOR] = X86_XOR,
        [IR_SHL] = X86_SHL,
        [IR_SHR] = X86_SAR,
        [IR_USHR] = X86_SHR,
        [IR_ROTATE_LEFT] = X86_ROL,
        [IR_NEG] = X86_NEG,
        [IR_BIT_COUNT] = X86_POPCNT,
        [IR_LEADING_ZEROS] = X86_LZCNT,
        [IR_TRAILING_ZEROS] = X86_TZCNT,
        [IR_REVERSE_BYTES] = X86_BSWAP,
    };
    static const uint8_t floats[IR_UNREACHABLE + 1] = {
        [IR_ADD] = X86_FADD, [IR_SUB] = X86_FSUB, [IR_MUL] = X86_FMUL, [IR_DIV] = X86_FDIV
    };
    return type_is_float(node->type) ? floats[node->op] : integers[node->op];
}

static void emit_binary(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    enum width width = width_of(node->type);
    enum reg result = result_of(node), work = result;
    struct operand left = input_of(node, 0), right = input_of(node, 1);
    if (node_is(node, COMMUTES) && is_register(right, result)) {
        right = left;
        left = reg(result);
    }
    enum x86_op op = instruction_for(node);
    if (type_is_float(node->type) && left.kind == OPERAND_REGISTER && left.base != result &&
        __builtin_cpu_supports("avx")) {
        asm_scalar_3(a, op, width, result, left.base, right);
        return;
    }
    if (op == X86_IMUL && right.kind == OPERAND_IMMEDIATE && left.kind != OPERAND_IMMEDIATE) {
        asm_3(a, X86_IMUL_BY, width, result, left, (int32_t)right.value);
        return;
    }
    if (op == X86_ADD && left.kind == OPERAND_REGISTER && left.base != result && right.kind != OPERAND_MEMORY) {
        asm_2(a, X86_LEA, width, reg(result), indexed(left.base, right.base, 0, right.value));
        return;
    }
    if (op == X86_IMUL && right.kind == OPERAND_IMMEDIATE) {
        emit_move(e, node->type, reg(SCRATCH_REG), right);
        right = reg(SCRATCH_REG);
    }
    if (is_register(right, result) && !is_register(left, result))
        work = type_is_float(node->type) ? FLOAT_SCRATCH_REG : SCRATCH_REG;
    emit_move(e, node->type, reg(work), left);
    asm_2(a, op, width, reg(work), right);
    emit_move(e, node->type, reg(result), reg(work));
}

static void emit_shift(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    enum width width = width_of(node->type);
    enum reg result = result_of(node);
    struct operand value = input_of(node, 0), count = input_of(node, 1);
    if (count.kind == OPERAND_IMMEDIATE) {
        emit_move(e, node->type, reg(result), value);
        asm_2(a, instruction_for(node), width, reg(result), count);
    } else if (node->op != IR_ROTATE_LEFT && machine_supports(IR_SHL)) {
        asm_shift_by(a, instruction_for(node), width, result, value, count.base);
    } else {
        emit_move(e, node->type, reg(RAX), value);
        asm_2(a, X86_XCHG, W64, reg(RCX), count);
        asm_2(a, instruction_for(node), width, reg(RAX), reg(RCX));
        asm_2(a, X86_XCHG, W64, reg(RCX), count);
        emit_move(e, node->type, reg(result), reg(RAX));
    }
}

static void emit_wide_operation(struct emitter *e, const struct node *node)
{
    enum width width = width_of(node->type);
    emit_move(e, node->type, reg(RAX), input_of(node, 0));
    if (node->op == IR_DIV || node->op == IR_REM)
        macro_divide(e->a, width, input_of(node, 1).base);
    else
        asm_1(e->a, node->op == IR_MUL_HIGH ? X86_IMUL_WIDE : X86_MUL, width, input_of(node, 1));
    emit_move(e, node->type, reg(result_of(node)), reg(node->op == IR_DIV ? RAX : RDX));
}

static void change_sign(struct emitter *e, const struct node *node)
{
    int64_t sign = node->type == TYPE_DOUBLE ? INT64_MIN : INT32_MIN;
    emit_move(e, node->type, reg(FLOAT_SCRATCH_REG), imm(node->op == IR_NEG ? sign : ~sign));
    emit_move(e, node->type, reg(result_of(node)), input_of(node, 0));
    asm_2(e->a, node->op == IR_NEG ? X86_FXOR : X86_FAND, W32, reg(result_of(node)), reg(FLOAT_SCRATCH_REG));
}

/* An instruction that writes only part of its register would otherwise wait for the last value there. */
static void break_dependence(struct emitter *e, enum reg result, struct operand source)
{
    if (!is_register(source, result))
        asm_2(e->a, X86_FXOR, W32, reg(result), reg(result));
}

static void emit_conversion(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    enum ir_type from = node->inputs[0]->type, to = node->type;
    enum reg result = result_of(node);
    struct operand source = input_of(node, 0);
    if (type_is_float(to)) {
        enum x86_op from_integer = to == TYPE_DOUBLE ? X86_CVTSI2SD : X86_CVTSI2SS;
        break_dependence(e, result, source);
        asm_2(a, type_is_float(from) ? X86_CVT_FLOAT : from_integer, width_of(from), reg(result), source);
    } else if (type_is_float(from)) {
        macro_float_to_integer(a, width_of(to), result, width_of(from), source.base);
    } else if (to == TYPE_LONG) {
        asm_2(a, X86_MOVSX32, W64, reg(result), source);
    } else {
        asm_move(a, W32, reg(result), source);
    }
}

static void emit_three_way(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    enum ir_type type = node->inputs[0]->type;
    enum reg result = result_of(node);
    if (type_is_float(type)) {
        macro_float_compare(a, width_of(type), result, input_of(node, 0).base, input_of(node, 1).base,
                            (int)node->value);
        return;
    }
    asm_2(a, X86_CMP, W64, input_of(node, 0), input_of(node, 1));
    asm_set_if(a, IF_LESS, RAX);
    asm_set_if(a, IF_GREATER, result);
    asm_2(a, X86_SUB, W8, reg(result), reg(RAX));
    asm_2(a, X86_MOVSX8, W32, reg(result), reg(result));
}

/* The processor's own instruction is right unless the two are equal, as zeros are, or unordered. */
static void emit_extreme(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    enum width width = width_of(node->type);
    struct operand left = input_of(node, 0), right = input_of(node, 1), work = reg(FLOAT_SCRATCH_REG);
    struct label done = { 0 };
    asm_2(a, X86_FCOMPARE, width, left, right);
    asm_move(a, width, work, left);
    asm_2(a, node->op == IR_FLOAT_MIN ? X86_FMIN : X86_FMAX, width, work, right);
    asm_branch_short(a, IF_NOT_EQUAL, &done);
    asm_2(a, X86_FADD, width, work, left);
    asm_branch_short(a, IF_PARITY, &done);
    asm_move(a, width, work, left);
    asm_2(a, node->op == IR_FLOAT_MIN ? X86_FOR : X86_FAND, width, work, right);
    asm_bind(a, &done);
    asm_move(a, width, reg(result_of(node)), work);
}

static void emit_fused(struct emitter *e, const struct node *node)
{
    enum { VFMADD231 = VEX(0x66, 0x38, 0xb9) };
    emit_move(e, node->type, reg(FLOAT_SCRATCH_REG), input_of(node, 2));
    asm_vex(e->a, VFMADD231 | (node->type == TYPE_DOUBLE ? VEX_WIDE : 0), false, FLOAT_SCRATCH_REG,
            input_of(node, 0).base, input_of(node, 1));
    emit_move(e, node->type, reg(result_of(node)), reg(FLOAT_SCRATCH_REG));
}

void emit_arithmetic(struct emitter *e, const struct node *node)
{
    enum { NO_PRECISION_EXCEPTION = 8 };
    struct assembler *a = e->a;
    struct operand result = reg(result_of(node)), input = input_of(node, 0);
    bool is_float = type_is_float(node->type);
    switch (node->op) {
    case IR_DIV:
    case IR_REM:
    case IR_MUL_HIGH:
    case IR_UNSIGNED_MUL_HIGH:
        (is_float ? emit_binary : emit_wide_operation)(e, node);
        break;
    case IR_SHL ... IR_ROTATE_LEFT:
        emit_shift(e, node);
        break;
    case IR_NEG:
    case IR_ABS:
    case IR_REVERSE_BYTES:
        if (is_float) {
            change_sign(e, node);
        } else {
            emit_move(e, node->type, result, input);
            asm_1(a, instruction_for(node), width_of(node->type), result);
        }
        break;
    case IR_SQRT:
        break_dependence(e, result.base, input);
        asm_2(a, X86_FSQRT, width_of(node->type), result, input);
        break;
    case IR_ROUND:
        break_dependence(e, result.base, input);
        asm_3(a, X86_ROUNDSD, W32, result.base, input, (int32_t)node->value | NO_PRECISION_EXCEPTION);
        break;
    case IR_BIT_COUNT ... IR_TRAILING_ZEROS:
        asm_2(a, instruction_for(node), width_of(node->inputs[0]->type), result, input);
        break;
    case IR_FLOAT_MIN:
    case IR_FLOAT_MAX:
        emit_extreme(e, node);
        break;
    case IR_FUSED_MUL_ADD:
        emit_fused(e, node);
        break;
    case IR_CONVERT:
        emit_conversion(e, node);
        break;
    case IR_REINTERPRET:
        emit_move(e, node->type, result, input);
        break;
    case IR_NARROW:
        asm_2(a, node->value == 'B' ? X86_MOVSX8 : node->value == 'C' ? X86_MOVZX16 : X86_MOVSX16, W32, result, input);
        break;
    case IR_COMPARE:
        emit_three_way(e, node);
        break;
    default:
        emit_binary(e, node);
    }
}

/* Tests */

/* For a test below TEST_SUBTYPE. Returns the condition under which it holds, leaving a NaN aside for equality. */
static enum condition set_flags(struct emitter *e, const struct node *node)
{
    static const uint8_t conditions[] = { IF_EQUAL, IF_LESS,  IF_GREATER,     IF_BELOW, IF_ABOVE,
                                          IF_EQUAL, IF_ABOVE, IF_ABOVE_EQUAL, IF_EQUAL };
    struct operand operands[] = { input_of(node, 0), input_of(node, 1) };
    enum width width = node->fused ? type_shift(node->element) : width_of(node->inputs[0]->type);
    if (node->fused) {
        struct operand *base = &operands[node->fused - 1];
        *base = node->inputs[node->fused - 1]->type == TYPE_REF ? in_object(base->base, node->value)
                                                                : mem(base->base, node->value);
        emit_may_fault(e, node);
    }
    bool is_with_zero =
        operands[0].kind == OPERAND_REGISTER && operands[1].kind == OPERAND_IMMEDIATE && !operands[1].value;
    if (node->test >= TEST_FLOAT_GREATER)
        asm_2(e->a, X86_FCOMPARE, width, operands[0], operands[1]);
    else if (node->test >= TEST_NO_BITS)
        asm_2(e->a, X86_TEST, width, operands[0], operands[1]);
    else
        asm_2(e->a, is_with_zero ? X86_TEST : X86_CMP, width, operands[0], operands[!is_with_zero]);
    return conditions[node->test / 2] ^ (node->test & 1);
}

/* For the first test of a pair. It may jump to either label, and returns the condition under which it holds if it does
 * not. */
static enum condition check_type(struct emitter *e, const struct node *node, struct label *passes, struct label *fails)
{
    struct assembler *a = e->a;
    enum ir_test kind = node->test & ~1U;
    enum reg tested = input_of(node, 0).base;
    struct operand super = input_of(node, 1);
    const struct shape *constant = constant_pointer(node->inputs[1]);
    if (node->flags & NODE_MAYBE_NULL) {
        asm_2(a, X86_TEST, W32, reg(tested), reg(tested));
        asm_branch(a, IF_EQUAL, kind == TEST_CASTS ? passes : fails);
    }
    struct operand shape = kind == TEST_SUBTYPE ? reg(tested) : in_object(tested, OBJECT_SHAPE);
    if (constant && shape_is_final(constant)) {
        asm_2(a, X86_CMP, W32, shape, super);
        return IF_EQUAL;
    }
    /* Against a constant the likely shape is the object's, and otherwise the supertype. */
    if (node->shape) {
        asm_2(a, X86_CMP, W32, constant ? shape : super, imm_pointer(node->shape));
        asm_branch(a, IF_EQUAL, passes);
    }
    asm_move(a, W32, reg(RAX), shape);
    if (constant && !shape_is_interface(constant) && shape_is_in_display(constant)) {
        asm_2(a, X86_CMP, W32, MEMBER(RAX, struct shape, display[constant->depth]), super);
        return IF_EQUAL;
    }
    macro_subtype_check(a, RAX, super, node->allocation->temporary, fails);
    return ALWAYS;
}

void emit_test(struct emitter *e, const struct node *node, bool negates, struct label *target)
{
    struct assembler *a = e->a;
    struct label other = { 0 };
    bool jumps_on_second = (node->test & 1) != negates;
    if (node->test >= TEST_SUBTYPE) {
        enum condition holds =
            check_type(e, node, jumps_on_second ? &other : target, jumps_on_second ? target : &other);
        if (holds != ALWAYS || !jumps_on_second)
            asm_branch(a, holds ^ jumps_on_second, target);
    } else {
        enum condition condition = set_flags(e, node) ^ negates;
        if (node->test >= TEST_FLOAT_EQUAL)
            asm_branch(a, IF_PARITY, jumps_on_second ? target : &other);
        asm_branch(a, condition, target);
    }
    asm_bind(a, &other);
}

void emit_test_value(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    enum reg result = result_of(node);
    if (node->test < TEST_FLOAT_EQUAL) {
        asm_2(a, X86_XOR, W32, reg(RAX), reg(RAX));
        asm_set_if(a, set_flags(e, node), RAX);
        asm_move(a, W32, reg(result), reg(RAX));
        return;
    }
    struct label second = { 0 }, done = { 0 };
    bool is_second = node->test & 1;
    emit_test(e, node, !is_second, &second);
    emit_move(e, TYPE_INT, reg(result), imm(!is_second));
    asm_branch_short(a, ALWAYS, &done);
    asm_bind(a, &second);
    emit_move(e, TYPE_INT, reg(result), imm(is_second));
    asm_bind(a, &done);
}

void emit_select(struct emitter *e, const struct node *node)
{
    enum width width = width_of(node->type);
    enum reg result = result_of(node);
    enum condition condition = set_flags(e, node);
    bool has_first = is_register(input_of(node, 2), result);
    emit_move(e, node->type, reg(result), input_of(node, has_first ? 2 : 3));
    asm_move_if(e->a, condition ^ has_first, width, result, input_of(node, has_first ? 3 : 2));
}
