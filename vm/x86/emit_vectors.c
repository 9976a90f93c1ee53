/* Vector loops (see jit/vectors.h), in AVX2. The node's temporary has the lowest counter of a group, as a long. */
#include "vm/jit/code_memory.h"
#include "vm/jit/vectors.h"
#include "vm/runtime/thread.h"
#include "vm/x86/emitter.h"

#include <string.h>

#define LANE_TYPES "BSIJFD"

enum {
    VMOVDQU_LOAD = VEX(0xf3, 0x0f, 0x6f),
    VMOVDQU_STORE = VEX(0xf3, 0x0f, 0x7f),
    VMOVD = VEX(0x66, 0x0f, 0x6e),
    VMOVQ = VMOVD | VEX_WIDE,
    VMOVQ_STORE = VEX(0x66, 0x0f, 0xd6),
    VPMOVZXBD = VEX(0x66, 0x38, 0x31),
    VPSHUFD = VEX(0x66, 0x0f, 0x70),
    VEXTRACTI128 = VEX(0x66, 0x3a, 0x39),
    VPACKUSDW = VEX(0x66, 0x38, 0x2b),
    VPACKUSWB = VEX(0x66, 0x0f, 0x67),
    VPBLENDVB = VEX(0x66, 0x3a, 0x4c),
};

#define PLAIN(opcode) VEX(0, 0x0f, opcode)
#define PACKED(opcode) VEX(0x66, 0x0f, opcode)
#define NEWER(opcode) VEX(0x66, 0x38, opcode)
#define BITWISE(opcode) PACKED(opcode), PACKED(opcode), PACKED(opcode), PACKED(opcode), PACKED(opcode), PACKED(opcode)

/* An instruction for each of LANE_TYPES, or 0. Loads that widen are listed as conversions. */
static const struct lane_instructions {
    uint8_t op;
    char other;
    uint16_t codes[sizeof LANE_TYPES - 1];
} lane_instructions[] = {
    { IR_ADD, 0, { PACKED(0xfc), PACKED(0xfd), PACKED(0xfe), PACKED(0xd4), PLAIN(0x58), PACKED(0x58) } },
    { IR_SUB, 0, { PACKED(0xf8), PACKED(0xf9), PACKED(0xfa), PACKED(0xfb), PLAIN(0x5c), PACKED(0x5c) } },
    { IR_MUL, 0, { 0, PACKED(0xd5), NEWER(0x40), 0, PLAIN(0x59), PACKED(0x59) } },
    { IR_DIV, 0, { [4] = PLAIN(0x5e), PACKED(0x5e) } },
    { IR_SQRT, 0, { [4] = PLAIN(0x51), PACKED(0x51) } },
    { IR_AND, 0, { BITWISE(0xdb) } },
    { IR_OR, 0, { BITWISE(0xeb) } },
    { IR_XOR, 0, { BITWISE(0xef) } },
    { IR_SHL, 0, { [2] = NEWER(0x47), NEWER(0x47) | VEX_WIDE } },
    { IR_USHR, 0, { [2] = NEWER(0x45), NEWER(0x45) | VEX_WIDE } },
    { IR_SHR, 0, { [2] = NEWER(0x46) } },
    { LANE_LEAST, 0, { [2] = NEWER(0x39), [4] = PLAIN(0x5d), PACKED(0x5d) } },
    { LANE_GREATEST, 0, { [2] = NEWER(0x3d), [4] = PLAIN(0x5f), PACKED(0x5f) } },
    { LANE_EQUAL, 0, { [2] = PACKED(0x76), NEWER(0x29) } },
    { LANE_GREATER, 0, { [2] = PACKED(0x66), NEWER(0x37) } },
    { LANE_COMPARE, 0, { [4] = PLAIN(0xc2), PACKED(0xc2) } },
    { IR_ROUND, 0, { [5] = VEX(0x66, 0x3a, 0x09) } },
    { IR_FUSED_MUL_ADD, 0, { [4] = NEWER(0xb8), NEWER(0xb8) | VEX_WIDE } },
    { LANE_SPREAD, 0, { NEWER(0x78), NEWER(0x79), NEWER(0x58), NEWER(0x59), NEWER(0x58), NEWER(0x59) } },
    { IR_CONVERT, 'I', { [3] = NEWER(0x25), PLAIN(0x5b), VEX(0xf3, 0x0f, 0xe6) } },
    { IR_CONVERT, 'F', { [2] = VEX(0xf3, 0x0f, 0x5b), [5] = PLAIN(0x5a) } },
    { IR_CONVERT, 'D', { [2] = PACKED(0xe6), [4] = PACKED(0x5a) } },
    { IR_LOAD, 'B', { [2] = NEWER(0x21) } },
    { IR_LOAD, 'S', { [2] = NEWER(0x23) } },
    { IR_LOAD, 'C', { [2] = NEWER(0x33) } },
};

static uint16_t code_for(unsigned op, char lane, char other)
{
    const char *type = strchr(LANE_TYPES, lane);
    for (size_t i = 0; type && i < COUNT_OF(lane_instructions); i++)
        if (lane_instructions[i].op == op && lane_instructions[i].other == other)
            return lane_instructions[i].codes[type - LANE_TYPES];
    return 0;
}

bool machine_has_lanes(unsigned op, char lane, char other)
{
    return __builtin_cpu_supports("avx2") && code_for(op, lane, other);
}

static enum reg vector_register(unsigned number)
{
    return XMM0 + (int)number;
}

/* Whether such lanes take a whole register, and not half of one. */
static bool is_whole(const struct node *node, char lane)
{
    return node->program->lane_count << type_shift(lane) == VECTOR_BYTES;
}

static void emit_spread(struct assembler *a, char lane, enum reg target, enum reg source)
{
    asm_vex(a, VMOVQ, false, target, NO_REG, reg(source));
    asm_vex(a, code_for(LANE_SPREAD, lane, 0), true, target, NO_REG, reg(target));
}

static void emit_preparation(struct emitter *e, const struct node *node, const struct vector_step *step)
{
    struct assembler *a = e->a;
    enum reg target = vector_register(step->target);
    if (step->op == LANE_NUMBERS) {
        asm_move(a, W64, reg(RAX), imm(0x0706050403020100));
        asm_vex(a, VMOVQ, false, target, NO_REG, reg(RAX));
        asm_vex(a, VPMOVZXBD, true, target, NO_REG, reg(target));
        return;
    }
    emit_move(e, node->inputs[step->input]->type, reg(RAX), input_of(node, step->input));
    /* These two would count the start once for each lane. */
    if (step->op == LANE_TOTAL && (step->combines == IR_ADD || step->combines == IR_XOR))
        asm_vex(a, step->lane == 'J' ? VMOVQ : VMOVD, false, target, NO_REG, reg(RAX));
    else
        emit_spread(a, step->lane, target, RAX);
}

static void emit_lane_access(struct assembler *a, const struct node *node, const struct vector_step *step)
{
    unsigned shift = type_shift(step->other);
    bool is_resized = shift != type_shift(step->lane), whole = is_whole(node, step->lane);
    asm_2(a, X86_LEA, W64, reg(RAX), in_object(input_of(node, step->input).base, 0));
    if (step->offset)
        asm_2(a, X86_LEA, W64, reg(RAX), indexed(RAX, input_of(node, step->offset).base, shift, 0));
    struct operand place = indexed(RAX, node->allocation->temporary, shift, step->displacement);
    if (step->op == IR_LOAD) {
        uint16_t code = is_resized ? code_for(IR_LOAD, step->lane, step->other) : VMOVDQU_LOAD;
        asm_vex(a, code, whole, vector_register(step->target), NO_REG, place);
        return;
    }
    enum reg value = vector_register(step->sources[0]);
    if (is_resized) {
        asm_vex(a, VEXTRACTI128, true, value, NO_REG, reg(FLOAT_SCRATCH_REG));
        asm_data(a, W8, 1);
        asm_vex(a, VPACKUSDW, false, value, value, reg(FLOAT_SCRATCH_REG));
        if (shift == W8)
            asm_vex(a, VPACKUSWB, false, value, value, reg(value));
    }
    asm_vex(a, is_resized && shift == W8 ? VMOVQ_STORE : VMOVDQU_STORE, whole && !is_resized, value, NO_REG, place);
}

static void emit_step(struct assembler *a, const struct node *node, const struct vector_step *step)
{
    enum reg target = vector_register(step->target), first = vector_register(step->sources[0]);
    struct operand second = reg(vector_register(step->sources[1]));
    bool whole = is_whole(node, step->lane);
    if (step->op == IR_LOAD || step->op == IR_STORE) {
        emit_lane_access(a, node, step);
    } else if (step->op == LANE_COUNTER) {
        emit_spread(a, step->lane, target, node->allocation->temporary);
        asm_vex(a, code_for(IR_ADD, step->lane, 0), whole, target, first, reg(target));
    } else if (step->op == LANE_BLEND) {
        asm_vex(a, VPBLENDVB, whole, target, first, second);
        asm_data(a, W8, step->sources[2] << 4);
    } else if (step->op == IR_CONVERT || step->op == IR_SQRT || step->op == IR_ROUND) {
        asm_vex(a, code_for(step->op, step->lane, step->other), whole || step->other == 'D', target, NO_REG,
                reg(first));
    } else {
        if (step->op == IR_FUSED_MUL_ADD) /* its sources are still taken, so the target is none of them */
            asm_vex(a, VMOVDQU_LOAD, whole, target, NO_REG, reg(vector_register(step->sources[2])));
        asm_vex(a, code_for(step->op, step->lane, 0), whole, target, first, second);
    }
    if (step->op == IR_ROUND || step->op == LANE_COMPARE)
        asm_data(a, W8, step->mode);
}

/* Folds the upper half of the lanes onto the lower, until one is left. */
static void emit_total(struct assembler *a, const struct node *node, const struct vector_step *step, struct operand to)
{
    enum reg total = vector_register(step->target);
    for (unsigned bytes = node->program->lane_count << type_shift(step->lane); bytes > 1U << type_shift(step->lane);
         bytes /= 2) {
        if (bytes == VECTOR_BYTES)
            asm_vex(a, VEXTRACTI128, true, total, NO_REG, reg(FLOAT_SCRATCH_REG));
        else
            asm_vex(a, VPSHUFD, false, FLOAT_SCRATCH_REG, NO_REG, reg(total));
        asm_data(a, W8, bytes == VECTOR_BYTES / 2 ? 0x0e : 1);
        asm_vex(a, code_for(step->combines, step->lane, 0), false, total, total, reg(FLOAT_SCRATCH_REG));
    }
    asm_vex(a, VMOVQ_STORE, false, total, NO_REG, to);
}

static void load_widened(struct assembler *a, struct operand target, struct operand source)
{
    asm_2(a, source.kind == OPERAND_IMMEDIATE ? X86_MOV : X86_MOVSX32, W64, target, source);
}

#define FOR_STEPS(step, program) \
    for (const struct vector_step *step = (program)->steps; step < (program)->steps + (program)->step_count; step++)

static enum condition is_past(const struct vector_program *program)
{
    return program->direction > 0 ? IF_GREATER : IF_LESS;
}

/* Makes `groups` at a time, for as long as the counter has not passed `last`. */
static void emit_turns(struct assembler *a, const struct node *node, unsigned groups, struct label *finish)
{
    struct operand counter = reg(node->allocation->temporary), last = reg(result_of(node));
    struct label turn = { 0 }, done = { 0 };
    asm_2(a, X86_CMP, W64, counter, last);
    asm_branch(a, is_past(node->program), &done);
    asm_align(a, CODE_LINE_BYTES);
    asm_bind(a, &turn);
    macro_poll(a, finish);
    for (unsigned i = 0; i < groups; i++) {
        FOR_STEPS (step, node->program)
            if (step->op < LANE_NUMBERS)
                emit_step(a, node, step);
        asm_2(a, X86_ADD, W64, counter, imm((int64_t)node->program->direction * node->program->lane_count));
    }
    asm_2(a, X86_CMP, W64, counter, last);
    asm_branch(a, node->program->direction > 0 ? IF_LESS_EQUAL : IF_GREATER_EQUAL, &turn);
    asm_bind(a, &done);
}

void emit_vector_loop(struct emitter *e, const struct node *node)
{
    enum { MANY_GROUPS = 4, FEW_STEPS = 12 };
    struct assembler *a = e->a;
    const struct vector_program *program = node->program;
    struct operand counter = reg(node->allocation->temporary), last = reg(result_of(node));
    struct label finish = { 0 }, done = { 0 };
    unsigned totals = 0;
    FOR_STEPS (step, program)
        if (step->op == LANE_TOTAL)
            emit_move(e, node->inputs[step->input]->type, THREAD(arguments[totals++]), input_of(node, step->input));
    load_widened(a, counter, input_of(node, 0));
    load_widened(a, last, input_of(node, 1));
    if (program->direction < 0)
        asm_2(a, X86_SUB, W64, counter, imm(program->lane_count - 1));
    asm_2(a, X86_SUB, W64, last, imm(program->direction > 0 ? (int64_t)program->lane_count : -1));
    asm_2(a, X86_CMP, W64, counter, last);
    asm_branch(a, is_past(node->program), &done);
    FOR_STEPS (step, program)
        if (step->op >= LANE_NUMBERS)
            emit_preparation(e, node, step);

    if (program->step_count <= FEW_STEPS) {
        struct operand further = imm((MANY_GROUPS - 1L) * program->direction * program->lane_count);
        asm_2(a, X86_SUB, W64, last, further);
        emit_turns(a, node, MANY_GROUPS, &finish);
        asm_2(a, X86_ADD, W64, last, further);
    }
    emit_turns(a, node, 1, &finish);

    asm_bind(a, &finish);
    totals = 0;
    FOR_STEPS (step, program)
        if (step->op == LANE_TOTAL)
            emit_total(a, node, step, THREAD(arguments[totals++]));
    asm_0(a, X86_VZEROUPPER);
    asm_bind(a, &done);
    asm_2(a, X86_LEA, W32, last, mem(counter.base, program->direction > 0 ? 0 : (int32_t)program->lane_count - 1));
}
