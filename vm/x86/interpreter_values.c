/* Templates for constants, locals, the operand stack and arithmetic. */
#include "vm/classfile/descriptor.h"
#include "vm/runtime/entries.h"
#include "vm/x86/interpreter.h"

#include <math.h>

static enum width width_of(char type)
{
    return descriptor_slots(type) == 2 ? W64 : W32;
}

static bool is_floating(char type)
{
    return type == 'F' || type == 'D';
}

static void pop_value(struct generator *g, char type, enum reg target)
{
    for (unsigned i = 0; i < descriptor_slots(type); i++)
        asm_pop(&g->a, reg(reg_is_xmm(target) ? RAX : target));
    if (reg_is_xmm(target))
        asm_move(&g->a, width_of(type), reg(target), reg(RAX));
}

/* Pushes the opcode's result, and goes on. */
static void finish(struct generator *g, unsigned opcode, enum reg result)
{
    char type = bytecode_info[opcode].pushes[0];
    if (reg_is_xmm(result))
        asm_move(&g->a, width_of(type), reg(RAX), reg(result));
    template_push(g, reg_is_xmm(result) ? RAX : result, descriptor_slots(type));
    template_dispatch(g, bytecode_info[opcode].length);
}

/* Starts a template by popping its operands: the first into rax or xmm0, and any second into rcx or xmm1. */
static enum width begin_operation(struct generator *g, unsigned opcode)
{
    const char *pops = bytecode_info[opcode].pops;
    template_begin(g, opcode);
    if (pops[1])
        pop_value(g, pops[1], is_floating(pops[1]) ? XMM1 : RCX);
    pop_value(g, pops[0], is_floating(pops[0]) ? XMM0 : RAX);
    return width_of(pops[0]);
}

static void emit_constants(struct generator *g)
{
    /* aconst_null to dconst_1, as bits */
    static const int64_t values[] = { 0, UINT32_MAX,        0, 1, 2, 3, 4, 5, 0, 1, 0, 0x3f800000, 0x40000000,
                                      0, 0x3ff0000000000000 };
    for (unsigned opcode = OP_aconst_null; opcode <= OP_sipush; opcode++) {
        template_begin(g, opcode);
        if (opcode < OP_bipush)
            asm_move(&g->a, W64, reg(RAX), imm(values[opcode - OP_aconst_null]));
        else
            template_load_typed(g, opcode == OP_bipush ? 'B' : 'S', RAX, operand_at(1));
        finish(g, opcode, RAX);
    }
    template_begin(g, OP_nop);
    template_dispatch(g, 1);
    template_begin(g, QUICK_SKIP);
    template_dispatch(g, 2);
}

/* The local whose index is the instruction's operand. */
static struct operand named_local(struct generator *g, bool is_wide)
{
    asm_2(&g->a, is_wide ? X86_MOVZX16 : X86_MOVZX8, W32, reg(RCX), operand_at(is_wide ? 2 : 1));
    asm_1(&g->a, X86_NEG, W64, reg(RCX));
    return indexed(RBP, RCX, 3, FIRST_LOCAL);
}

static void emit_local_access(struct generator *g, unsigned opcode, struct operand local, unsigned length)
{
    const struct bytecode_info *info = &bytecode_info[opcode];
    if (opcode == OP_iinc) {
        template_load_typed(g, length > 3 ? 'S' : 'B', RAX, operand_at(length > 3 ? 4 : 2));
        asm_2(&g->a, X86_ADD, W32, reg(RAX), local);
        asm_move(&g->a, W64, local, reg(RAX));
    } else if (info->flags & BC_LOADS) {
        asm_move(&g->a, W64, reg(RAX), local);
        template_push(g, RAX, descriptor_slots(info->pushes[0]));
    } else {
        pop_value(g, info->pops[0], RAX);
        asm_move(&g->a, W64, local, reg(RAX));
    }
    template_dispatch(g, length);
}

static void emit_locals(struct generator *g)
{
    for (unsigned opcode = 0; opcode < OPCODE_COUNT; opcode++) {
        const struct bytecode_info *info = &bytecode_info[opcode];
        if (!(info->flags & (BC_LOADS | BC_STORES)) && opcode != OP_iinc)
            continue;
        template_begin(g, opcode);
        int64_t implied = (opcode - (info->flags & BC_LOADS ? OP_iload_0 : OP_istore_0)) % 4;
        emit_local_access(g, opcode,
                          info->format == FORMAT_IMPLIED_LOCAL ? mem(RBP, FIRST_LOCAL - implied * ENTRY_BYTES)
                                                               : named_local(g, false),
                          info->length);
    }
    template_begin(g, OP_wide);
    struct operand local = named_local(g, true);
    for (unsigned opcode = OP_iload; opcode <= OP_iinc; opcode++) {
        if (bytecode_info[opcode].format != FORMAT_LOCAL && opcode != OP_iinc)
            continue;
        struct label other = { 0 };
        asm_2(&g->a, X86_CMP, W8, operand_at(1), imm((int8_t)opcode));
        asm_branch_short(&g->a, IF_NOT_EQUAL, &other);
        emit_local_access(g, opcode, local, opcode == OP_iinc ? 6 : 4);
        asm_bind(&g->a, &other);
    }
    asm_0(&g->a, X86_UD2);
}

static void emit_shuffles(struct generator *g)
{
    static const enum reg entries[] = { RAX, RCX, RDX, RBX };
    for (unsigned opcode = OP_pop; opcode <= OP_swap; opcode++) {
        template_begin(g, opcode);
        for (size_t i = strlen(bytecode_info[opcode].pops); i-- > 0;)
            asm_pop(&g->a, reg(entries[i]));
        for (const char *entry = bytecode_info[opcode].pushes; *entry; entry++)
            asm_push(&g->a, reg(entries[*entry - '0']));
        template_dispatch(g, 1);
    }
}

/* An operation on int, and its twin on long which follows it. */
static void emit_integer_pair(struct generator *g, unsigned first, enum x86_op op)
{
    for (unsigned opcode = first; opcode <= first + 1; opcode++) {
        enum width width = begin_operation(g, opcode);
        if (op == X86_NEG)
            asm_1(&g->a, op, width, reg(RAX));
        else
            asm_2(&g->a, op, width, reg(RAX), reg(RCX));
        finish(g, opcode, RAX);
    }
}

static void emit_division(struct generator *g, unsigned first, enum reg result, struct label *by_zero)
{
    for (unsigned opcode = first; opcode <= first + 1; opcode++) {
        enum width width = begin_operation(g, opcode);
        asm_2(&g->a, X86_TEST, width, reg(RCX), reg(RCX));
        asm_branch(&g->a, IF_EQUAL, by_zero);
        macro_divide(&g->a, width, RCX);
        finish(g, opcode, result);
    }
}

static void emit_integer_arithmetic(struct generator *g)
{
    static const struct {
        uint8_t opcode, op;
    } pairs[] = { { OP_iadd, X86_ADD }, { OP_isub, X86_SUB }, { OP_imul, X86_IMUL }, { OP_ineg, X86_NEG },
                  { OP_ishl, X86_SHL }, { OP_ishr, X86_SAR }, { OP_iushr, X86_SHR }, { OP_iand, X86_AND },
                  { OP_ior, X86_OR },   { OP_ixor, X86_XOR } };
    struct label by_zero = { 0 };
    for (unsigned i = 0; i < COUNT_OF(pairs); i++)
        emit_integer_pair(g, pairs[i].opcode, pairs[i].op);
    emit_division(g, OP_idiv, RAX, &by_zero);
    emit_division(g, OP_irem, RDX, &by_zero);
    asm_bind(&g->a, &by_zero);
    template_call_runtime(g, runtime_throw_division_by_zero);

    begin_operation(g, OP_lcmp);
    asm_2(&g->a, X86_CMP, W64, reg(RAX), reg(RCX));
    asm_set_if(&g->a, IF_GREATER, RAX);
    asm_set_if(&g->a, IF_LESS, RCX);
    asm_2(&g->a, X86_SUB, W8, reg(RAX), reg(RCX));
    template_load_typed(g, 'B', RAX, reg(RAX));
    finish(g, OP_lcmp, RAX);
}

static void emit_floating_arithmetic(struct generator *g)
{
    static const struct {
        uint8_t opcode, op;
    } pairs[] = { { OP_fadd, X86_FADD }, { OP_fsub, X86_FSUB }, { OP_fmul, X86_FMUL }, { OP_fdiv, X86_FDIV } };
    for (unsigned is_double = 0; is_double < 2; is_double++) {
        for (unsigned i = 0; i < COUNT_OF(pairs); i++) {
            unsigned opcode = pairs[i].opcode + is_double;
            asm_2(&g->a, pairs[i].op, begin_operation(g, opcode), reg(XMM0), reg(XMM1));
            finish(g, opcode, XMM0);
        }
        begin_operation(g, OP_frem + is_double);
        macro_call_leaf(&g->a, is_double ? (const void *)fmod : (const void *)fmodf);
        finish(g, OP_frem + is_double, XMM0);

        asm_2(&g->a, X86_BTC, begin_operation(g, OP_fneg + is_double), reg(RAX), imm(is_double ? 63 : 31));
        finish(g, OP_fneg + is_double, RAX);
    }
    for (unsigned opcode = OP_fcmpl; opcode <= OP_dcmpg; opcode++) {
        macro_float_compare(&g->a, begin_operation(g, opcode), RAX, XMM0, XMM1, (opcode - OP_fcmpl) % 2 ? 1 : -1);
        finish(g, opcode, RAX);
    }
}

static void emit_conversions(struct generator *g)
{
    for (unsigned opcode = OP_i2l; opcode <= OP_i2s; opcode++) {
        char from = bytecode_info[opcode].pops[0], to = bytecode_info[opcode].pushes[0];
        enum width width = begin_operation(g, opcode);
        if (opcode >= OP_i2b)
            template_load_typed(g, "BCS"[opcode - OP_i2b], RAX, reg(RAX));
        else if (is_floating(from) && is_floating(to))
            asm_2(&g->a, X86_CVT_FLOAT, width, reg(XMM0), reg(XMM0));
        else if (is_floating(from))
            macro_float_to_integer(&g->a, width_of(to), RAX, width, XMM0);
        else if (is_floating(to))
            asm_2(&g->a, to == 'F' ? X86_CVTSI2SS : X86_CVTSI2SD, width, reg(XMM0), reg(RAX));
        else
            asm_2(&g->a, to == 'J' ? X86_MOVSX32 : X86_MOV, width_of(to), reg(RCX), reg(RAX));
        finish(g, opcode, is_floating(to) ? XMM0 : opcode == OP_i2l || opcode == OP_l2i ? RCX : RAX);
    }
}

void templates_for_values(struct generator *g)
{
    emit_constants(g);
    emit_locals(g);
    emit_shuffles(g);
    emit_integer_arithmetic(g);
    emit_floating_arithmetic(g);
    emit_conversions(g);
}
