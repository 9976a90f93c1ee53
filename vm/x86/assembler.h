/* An x86-64 assembler. Operands are in Intel's order: the target comes first.
 *
 *     struct assembler a = { 0 };
 *     struct label done = { 0 };
 *     asm_2(&a, X86_CMP, W32, mem(RBX, 8), imm(0));
 *     asm_branch(&a, IF_EQUAL, &done);
 *     ...
 *     asm_bind(&a, &done);
 *     const uint8_t *code = asm_install(&a, NULL);
 *
 * Running out of memory is remembered, and only asm_install reports it. */
#pragma once

#include "vm/base/vector.h"

// clang-format off
enum reg {
    NO_REG = -1,
    RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15,
    XMM0, XMM1, XMM2, XMM3, XMM4, XMM5, XMM6, XMM7, XMM8, XMM9, XMM10, XMM11, XMM12, XMM13, XMM14, XMM15,
    REG_COUNT,
};

/* In the processor's order, so that flipping the lowest bit negates one. */
enum condition {
    IF_OVERFLOW, IF_NO_OVERFLOW, IF_BELOW, IF_ABOVE_EQUAL, IF_EQUAL, IF_NOT_EQUAL, IF_BELOW_EQUAL, IF_ABOVE,
    IF_SIGN, IF_NO_SIGN, IF_PARITY, IF_NO_PARITY, IF_LESS, IF_GREATER_EQUAL, IF_LESS_EQUAL, IF_GREATER,
    ALWAYS,
};

/* log2 of the size in bytes, like type_shift. For floating point, W32 is float and W64 is double. */
enum width { W8, W16, W32, W64 };

/* Name, form (see assembler.c), mandatory prefix, opcode bytes, opcode extension. */
#define X86_INSTRUCTIONS(X) \
    X(MOV, MOVE, 0, 0x89, 0) /* also to, from and between XMM registers; never changes the flags */ \
    X(ADD, ALU, 0, 0x01, 0) X(OR, ALU, 0, 0x09, 1) X(ADC, ALU, 0, 0x11, 2) X(SBB, ALU, 0, 0x19, 3) \
    X(AND, ALU, 0, 0x21, 4) X(SUB, ALU, 0, 0x29, 5) X(XOR, ALU, 0, 0x31, 6) X(CMP, ALU, 0, 0x39, 7) \
    X(LOCK_ADD, ALU, 0xf0, 0x01, 0) X(TEST, TEST, 0, 0x85, 0) \
    /* By an immediate, or by reg(RCX). */ \
    X(ROL, SHIFT, 0, 0xd3, 0) X(ROR, SHIFT, 0, 0xd3, 1) X(SHL, SHIFT, 0, 0xd3, 4) X(SHR, SHIFT, 0, 0xd3, 5) \
    X(SAR, SHIFT, 0, 0xd3, 7) \
    X(BT, BIT, 0, 0x0fba, 4) X(BTS, BIT, 0, 0x0fba, 5) X(BTR, BIT, 0, 0x0fba, 6) X(BTC, BIT, 0, 0x0fba, 7) \
    /* One operand. MUL, IMUL_WIDE, DIV and IDIV work on rdx:rax. */ \
    X(NOT, UNARY, 0, 0xf7, 2) X(NEG, UNARY, 0, 0xf7, 3) X(MUL, UNARY, 0, 0xf7, 4) X(IMUL_WIDE, UNARY, 0, 0xf7, 5) \
    X(DIV, UNARY, 0, 0xf7, 6) X(IDIV, UNARY, 0, 0xf7, 7) X(INC, UNARY, 0, 0xff, 0) X(DEC, UNARY, 0, 0xff, 1) \
    X(BSWAP, IN_OPCODE, 0, 0x0fc8, 0) \
    /* One operand; the width is ignored. */ \
    X(CALL, POINTER, 0, 0xff, 2) X(JMP, POINTER, 0, 0xff, 4) X(PUSH, POINTER, 0, 0xff, 6) X(POP, POINTER, 0, 0x8f, 0) \
    /* A register of the given width, from a register or memory. */ \
    X(LEA, LOAD, 0, 0x8d, 0) X(IMUL, LOAD, 0, 0x0faf, 0) X(IMUL_BY, LOAD, 0, 0x69, 0) /* asm_3 */ \
    X(MOVZX8, LOAD_BYTE, 0, 0x0fb6, 0) X(MOVSX8, LOAD_BYTE, 0, 0x0fbe, 0) X(MOVZX16, LOAD, 0, 0x0fb7, 0) \
    X(MOVSX16, LOAD, 0, 0x0fbf, 0) X(MOVSX32, LOAD, 0, 0x63, 0) X(BSF, LOAD, 0, 0x0fbc, 0) X(BSR, LOAD, 0, 0x0fbd, 0) \
    X(POPCNT, LOAD, 0xf3, 0x0fb8, 0) X(TZCNT, LOAD, 0xf3, 0x0fbc, 0) X(LZCNT, LOAD, 0xf3, 0x0fbd, 0) \
    /* Memory, and a register. */ \
    X(XCHG, STORE, 0, 0x87, 0) X(LOCK_CMPXCHG, STORE, 0xf0, 0x0fb1, 0) X(LOCK_XADD, STORE, 0xf0, 0x0fc1, 0) \
    X(BT_BY, STORE, 0, 0x0fa3, 0) /* of a register too, by the number in the second */ \
    /* Floating point. CVT_FLOAT converts from the given width to the other. */ \
    X(FADD, SCALAR, 0, 0x0f58, 0) X(FMUL, SCALAR, 0, 0x0f59, 0) X(FSUB, SCALAR, 0, 0x0f5c, 0) \
    X(FDIV, SCALAR, 0, 0x0f5e, 0) X(FSQRT, SCALAR, 0, 0x0f51, 0) X(FMIN, SCALAR, 0, 0x0f5d, 0) \
    X(FMAX, SCALAR, 0, 0x0f5f, 0) X(CVT_FLOAT, SCALAR, 0, 0x0f5a, 0) \
    X(FCOMPARE, PACKED, 0, 0x0f2e, 0) X(FAND, PACKED, 0, 0x0f54, 0) X(FOR, PACKED, 0, 0x0f56, 0) \
    X(FXOR, PACKED, 0, 0x0f57, 0) \
    /* The width is the integer's. */ \
    X(CVTSI2SS, LOAD, 0xf3, 0x0f2a, 0) X(CVTSI2SD, LOAD, 0xf2, 0x0f2a, 0) X(CVTTSS2SI, LOAD, 0xf3, 0x0f2c, 0) \
    X(CVTTSD2SI, LOAD, 0xf2, 0x0f2c, 0) \
    /* Give these W32. ROUNDSD is for asm_3. */ \
    X(ROUNDSD, LOAD, 0x66, 0x0f3a0b, 0) X(LOAD_128, LOAD, 0, 0x0f10, 0) X(STORE_128, STORE, 0, 0x0f11, 0) \
    /* No operands. */ \
    X(RET, PLAIN, 0, 0xc3, 0) X(LEAVE, PLAIN, 0, 0xc9, 0) X(CDQ, PLAIN, 0, 0x99, 0) X(CQO, PLAIN, 0, 0x4899, 0) \
    X(INT3, PLAIN, 0, 0xcc, 0) X(UD2, PLAIN, 0, 0x0f0b, 0) X(PAUSE, PLAIN, 0xf3, 0x90, 0) \
    X(REP_MOVSQ, PLAIN, 0xf3, 0x48a5, 0) X(REP_STOSQ, PLAIN, 0xf3, 0x48ab, 0) X(VZEROUPPER, PLAIN, 0, 0xc5f877, 0)
// clang-format on

#define AS_ENUM(name, form, prefix, opcode, extension) X86_##name,
enum x86_op { X86_INSTRUCTIONS(AS_ENUM) };
#undef AS_ENUM

enum operand_kind { OPERAND_REGISTER, OPERAND_MEMORY, OPERAND_IMMEDIATE };

struct operand {
    uint8_t kind;
    int8_t base, index; /* enum reg; a register operand is its `base` */
    uint8_t shift;
    int64_t value; /* the displacement or the immediate */
};

static inline struct operand reg(enum reg number)
{
    return (struct operand){ OPERAND_REGISTER, (int8_t)number, NO_REG, 0, 0 };
}

/* Only MOV to a register takes all 64 bits. */
static inline struct operand imm(int64_t value)
{
    return (struct operand){ OPERAND_IMMEDIATE, NO_REG, NO_REG, 0, value };
}

static inline struct operand imm_pointer(const void *pointer)
{
    return imm((intptr_t)pointer);
}

/* [base + (index << shift) + displacement]. Either register may be NO_REG. */
static inline struct operand indexed(enum reg base, enum reg index, unsigned shift, int64_t displacement)
{
    return (struct operand){ OPERAND_MEMORY, (int8_t)base, (int8_t)index, (uint8_t)shift, displacement };
}

static inline struct operand mem(enum reg base, int64_t displacement)
{
    return indexed(base, NO_REG, 0, displacement);
}

/* An address in low memory. */
static inline struct operand absolute(const void *address)
{
    return mem(NO_REG, (intptr_t)address);
}

/* A member of the structure that a register points at. */
#define MEMBER(base, type, member) mem(base, offsetof(type, member))

static inline bool reg_is_xmm(enum reg number)
{
    return number >= XMM0;
}

static inline enum condition condition_negate(enum condition condition)
{
    return condition ^ 1;
}

static inline bool fits_int32(int64_t value)
{
    return value == (int32_t)value;
}

/* A zeroed label is unbound. Until it is bound, its uses form chains through their displacement fields. */
struct label {
    uint32_t offset; /* from the start of the code, once it is bound */
    uint32_t last_use, last_short_use;
    bool is_bound;
};

struct relocation {
    uint32_t end; /* of a 32-bit displacement */
    const void *target;
};

/* A zeroed assembler is empty. */
struct assembler {
    uint8_t *bytes;
    uint32_t size, capacity; /* `size` is the offset of the next instruction */
    VECTOR(struct relocation) relocations;
    bool failed;
};

void asm_0(struct assembler *a, enum x86_op op);
void asm_1(struct assembler *a, enum x86_op op, enum width width, struct operand only);
void asm_2(struct assembler *a, enum x86_op op, enum width width, struct operand target, struct operand source);
void asm_3(struct assembler *a, enum x86_op op, enum width width, enum reg target, struct operand source,
           int32_t immediate);
/* An instruction with a VEX prefix, named by its mandatory prefix, the last byte of its escape, and its opcode. */
#define VEX(prefix, escape, opcode) \
    (((prefix) == 0x66   ? 1        \
      : (prefix) == 0xf3 ? 2        \
      : (prefix) == 0xf2 ? 3        \
                         : 0)       \
         << 10 |                    \
     ((escape) == 0x0f   ? 1        \
      : (escape) == 0x38 ? 2        \
                         : 3)       \
         << 8 |                     \
     (opcode))
enum { VEX_WIDE = 1 << 12 };

/* The operands are those of the ModRM byte's middle, of the prefix (or NO_REG), and of the ModRM byte's end. */
void asm_vex(struct assembler *a, uint16_t code, bool is_256, enum reg middle, enum reg extra, struct operand other);

/* Floating-point arithmetic that leaves both sources alone. Needs AVX. */
void asm_scalar_3(struct assembler *a, enum x86_op op, enum width width, enum reg target, enum reg left,
                  struct operand right);

/* SHL, SHR or SAR by any register, leaving the flags alone. Needs BMI2. */
void asm_shift_by(struct assembler *a, enum x86_op op, enum width width, enum reg target, struct operand source,
                  enum reg count);
void asm_move_if(struct assembler *a, enum condition condition, enum width width, enum reg target,
                 struct operand source);
/* Writes only the register's lowest byte. */
void asm_set_if(struct assembler *a, enum condition condition, enum reg target);

static inline void asm_move(struct assembler *a, enum width width, struct operand target, struct operand source)
{
    asm_2(a, X86_MOV, width, target, source);
}

static inline void asm_push(struct assembler *a, struct operand source)
{
    asm_1(a, X86_PUSH, W64, source);
}

static inline void asm_pop(struct assembler *a, struct operand target)
{
    asm_1(a, X86_POP, W64, target);
}

void asm_bind(struct assembler *a, struct label *label);
/* The condition may be ALWAYS. The short form promises that the label will be within 127 bytes. */
void asm_branch(struct assembler *a, enum condition condition, struct label *label);
void asm_branch_short(struct assembler *a, enum condition condition, struct label *label);
void asm_call_label(struct assembler *a, struct label *label);
void asm_label_address(struct assembler *a, enum reg target, struct label *label);
/* Data: the label's distance from the end of these four bytes. */
void asm_label_distance(struct assembler *a, struct label *label);
/* Loads an XMM register from data that lies at a label. */
void asm_load_at_label(struct assembler *a, enum width width, enum reg target, struct label *label);

static inline void asm_jump(struct assembler *a, struct label *label)
{
    asm_branch(a, ALWAYS, label);
}

/* To code that is already installed. For C functions, see macro_call_leaf. */
void asm_call_code(struct assembler *a, const void *code);
void asm_address_of_code(struct assembler *a, enum reg target, const void *code);
void asm_branch_to_code(struct assembler *a, enum condition condition, const void *code);

/* Pads with no-operations. `unit` is at most CODE_LINE_BYTES. */
void asm_align(struct assembler *a, unsigned unit);
void asm_data(struct assembler *a, enum width width, uint64_t value);

/* Copies the code into code memory (see code_allocate), and frees the assembler. NULL when memory is short. */
const uint8_t *asm_install(struct assembler *a, void *owner);
void asm_free(struct assembler *a);
