/* The instruction set (JVMS 6): one table of facts, and a decoder. */
#pragma once

#include "vm/classfile/classfile.h"

/* What follows the opcode. */
enum bytecode_format {
    FORMAT_INVALID,
    FORMAT_NONE,
    FORMAT_IMPLIED_LOCAL, /* nothing: the opcode names local 0 to 3 */
    FORMAT_BYTE,
    FORMAT_SHORT,
    FORMAT_LOCAL,
    FORMAT_INCREMENT,  /* a local and a signed byte */
    FORMAT_CONSTANT8,  /* a one-byte constant index */
    FORMAT_CONSTANT,   /* a two-byte constant index */
    FORMAT_DIMENSIONS, /* a constant index and a count */
    FORMAT_LONG_CALL,  /* a constant index and two more bytes */
    FORMAT_JUMP,
    FORMAT_FAR_JUMP,
    FORMAT_TABLE_SWITCH,
    FORMAT_LOOKUP_SWITCH,
    FORMAT_WIDE,
};

enum bytecode_flag {
    BC_THROWS = 0x1,   /* may raise an exception of its own, or run other code */
    BC_BRANCHES = 0x2, /* has one or more targets */
    BC_STOPS = 0x4,    /* never goes on to the next instruction */
    BC_RETURNS = 0x8,
    BC_INVOKES = 0x10,
    BC_LOADS = 0x20,    /* copies a local to the stack */
    BC_STORES = 0x40,   /* pops into a local */
    BC_SHUFFLES = 0x80, /* rearranges stack entries of any type */
    BC_VARIES = 0x100,  /* the stack effect depends on the operands: see instruction_effect */
};

/* X(mnemonic, opcode, format, pops, pushes, flags). The stack effect lists values from the deepest up, as I, J, F, D
 * or A (a reference). For a shuffle it lists stack entries by number, 0 being the deepest that it takes. */
/* clang-format off */
#define BYTECODES(X) \
    X(nop,             0x00, FORMAT_NONE,          "",     "",       0) \
    X(aconst_null,     0x01, FORMAT_NONE,          "",     "A",      0) \
    X(iconst_m1,       0x02, FORMAT_NONE,          "",     "I",      0) \
    X(iconst_0,        0x03, FORMAT_NONE,          "",     "I",      0) \
    X(iconst_1,        0x04, FORMAT_NONE,          "",     "I",      0) \
    X(iconst_2,        0x05, FORMAT_NONE,          "",     "I",      0) \
    X(iconst_3,        0x06, FORMAT_NONE,          "",     "I",      0) \
    X(iconst_4,        0x07, FORMAT_NONE,          "",     "I",      0) \
    X(iconst_5,        0x08, FORMAT_NONE,          "",     "I",      0) \
    X(lconst_0,        0x09, FORMAT_NONE,          "",     "J",      0) \
    X(lconst_1,        0x0a, FORMAT_NONE,          "",     "J",      0) \
    X(fconst_0,        0x0b, FORMAT_NONE,          "",     "F",      0) \
    X(fconst_1,        0x0c, FORMAT_NONE,          "",     "F",      0) \
    X(fconst_2,        0x0d, FORMAT_NONE,          "",     "F",      0) \
    X(dconst_0,        0x0e, FORMAT_NONE,          "",     "D",      0) \
    X(dconst_1,        0x0f, FORMAT_NONE,          "",     "D",      0) \
    X(bipush,          0x10, FORMAT_BYTE,          "",     "I",      0) \
    X(sipush,          0x11, FORMAT_SHORT,         "",     "I",      0) \
    X(ldc,             0x12, FORMAT_CONSTANT8,     "",     "",       BC_THROWS | BC_VARIES) \
    X(ldc_w,           0x13, FORMAT_CONSTANT,      "",     "",       BC_THROWS | BC_VARIES) \
    X(ldc2_w,          0x14, FORMAT_CONSTANT,      "",     "",       BC_THROWS | BC_VARIES) \
    X(iload,           0x15, FORMAT_LOCAL,         "",     "I",      BC_LOADS) \
    X(lload,           0x16, FORMAT_LOCAL,         "",     "J",      BC_LOADS) \
    X(fload,           0x17, FORMAT_LOCAL,         "",     "F",      BC_LOADS) \
    X(dload,           0x18, FORMAT_LOCAL,         "",     "D",      BC_LOADS) \
    X(aload,           0x19, FORMAT_LOCAL,         "",     "A",      BC_LOADS) \
    X(iload_0,         0x1a, FORMAT_IMPLIED_LOCAL, "",     "I",      BC_LOADS) \
    X(iload_1,         0x1b, FORMAT_IMPLIED_LOCAL, "",     "I",      BC_LOADS) \
    X(iload_2,         0x1c, FORMAT_IMPLIED_LOCAL, "",     "I",      BC_LOADS) \
    X(iload_3,         0x1d, FORMAT_IMPLIED_LOCAL, "",     "I",      BC_LOADS) \
    X(lload_0,         0x1e, FORMAT_IMPLIED_LOCAL, "",     "J",      BC_LOADS) \
    X(lload_1,         0x1f, FORMAT_IMPLIED_LOCAL, "",     "J",      BC_LOADS) \
    X(lload_2,         0x20, FORMAT_IMPLIED_LOCAL, "",     "J",      BC_LOADS) \
    X(lload_3,         0x21, FORMAT_IMPLIED_LOCAL, "",     "J",      BC_LOADS) \
    X(fload_0,         0x22, FORMAT_IMPLIED_LOCAL, "",     "F",      BC_LOADS) \
    X(fload_1,         0x23, FORMAT_IMPLIED_LOCAL, "",     "F",      BC_LOADS) \
    X(fload_2,         0x24, FORMAT_IMPLIED_LOCAL, "",     "F",      BC_LOADS) \
    X(fload_3,         0x25, FORMAT_IMPLIED_LOCAL, "",     "F",      BC_LOADS) \
    X(dload_0,         0x26, FORMAT_IMPLIED_LOCAL, "",     "D",      BC_LOADS) \
    X(dload_1,         0x27, FORMAT_IMPLIED_LOCAL, "",     "D",      BC_LOADS) \
    X(dload_2,         0x28, FORMAT_IMPLIED_LOCAL, "",     "D",      BC_LOADS) \
    X(dload_3,         0x29, FORMAT_IMPLIED_LOCAL, "",     "D",      BC_LOADS) \
    X(aload_0,         0x2a, FORMAT_IMPLIED_LOCAL, "",     "A",      BC_LOADS) \
    X(aload_1,         0x2b, FORMAT_IMPLIED_LOCAL, "",     "A",      BC_LOADS) \
    X(aload_2,         0x2c, FORMAT_IMPLIED_LOCAL, "",     "A",      BC_LOADS) \
    X(aload_3,         0x2d, FORMAT_IMPLIED_LOCAL, "",     "A",      BC_LOADS) \
    X(iaload,          0x2e, FORMAT_NONE,          "AI",   "I",      BC_THROWS) \
    X(laload,          0x2f, FORMAT_NONE,          "AI",   "J",      BC_THROWS) \
    X(faload,          0x30, FORMAT_NONE,          "AI",   "F",      BC_THROWS) \
    X(daload,          0x31, FORMAT_NONE,          "AI",   "D",      BC_THROWS) \
    X(aaload,          0x32, FORMAT_NONE,          "AI",   "A",      BC_THROWS) \
    X(baload,          0x33, FORMAT_NONE,          "AI",   "I",      BC_THROWS) \
    X(caload,          0x34, FORMAT_NONE,          "AI",   "I",      BC_THROWS) \
    X(saload,          0x35, FORMAT_NONE,          "AI",   "I",      BC_THROWS) \
    X(istore,          0x36, FORMAT_LOCAL,         "I",    "",       BC_STORES) \
    X(lstore,          0x37, FORMAT_LOCAL,         "J",    "",       BC_STORES) \
    X(fstore,          0x38, FORMAT_LOCAL,         "F",    "",       BC_STORES) \
    X(dstore,          0x39, FORMAT_LOCAL,         "D",    "",       BC_STORES) \
    X(astore,          0x3a, FORMAT_LOCAL,         "A",    "",       BC_STORES) \
    X(istore_0,        0x3b, FORMAT_IMPLIED_LOCAL, "I",    "",       BC_STORES) \
    X(istore_1,        0x3c, FORMAT_IMPLIED_LOCAL, "I",    "",       BC_STORES) \
    X(istore_2,        0x3d, FORMAT_IMPLIED_LOCAL, "I",    "",       BC_STORES) \
    X(istore_3,        0x3e, FORMAT_IMPLIED_LOCAL, "I",    "",       BC_STORES) \
    X(lstore_0,        0x3f, FORMAT_IMPLIED_LOCAL, "J",    "",       BC_STORES) \
    X(lstore_1,        0x40, FORMAT_IMPLIED_LOCAL, "J",    "",       BC_STORES) \
    X(lstore_2,        0x41, FORMAT_IMPLIED_LOCAL, "J",    "",       BC_STORES) \
    X(lstore_3,        0x42, FORMAT_IMPLIED_LOCAL, "J",    "",       BC_STORES) \
    X(fstore_0,        0x43, FORMAT_IMPLIED_LOCAL, "F",    "",       BC_STORES) \
    X(fstore_1,        0x44, FORMAT_IMPLIED_LOCAL, "F",    "",       BC_STORES) \
    X(fstore_2,        0x45, FORMAT_IMPLIED_LOCAL, "F",    "",       BC_STORES) \
    X(fstore_3,        0x46, FORMAT_IMPLIED_LOCAL, "F",    "",       BC_STORES) \
    X(dstore_0,        0x47, FORMAT_IMPLIED_LOCAL, "D",    "",       BC_STORES) \
    X(dstore_1,        0x48, FORMAT_IMPLIED_LOCAL, "D",    "",       BC_STORES) \
    X(dstore_2,        0x49, FORMAT_IMPLIED_LOCAL, "D",    "",       BC_STORES) \
    X(dstore_3,        0x4a, FORMAT_IMPLIED_LOCAL, "D",    "",       BC_STORES) \
    X(astore_0,        0x4b, FORMAT_IMPLIED_LOCAL, "A",    "",       BC_STORES) \
    X(astore_1,        0x4c, FORMAT_IMPLIED_LOCAL, "A",    "",       BC_STORES) \
    X(astore_2,        0x4d, FORMAT_IMPLIED_LOCAL, "A",    "",       BC_STORES) \
    X(astore_3,        0x4e, FORMAT_IMPLIED_LOCAL, "A",    "",       BC_STORES) \
    X(iastore,         0x4f, FORMAT_NONE,          "AII",  "",       BC_THROWS) \
    X(lastore,         0x50, FORMAT_NONE,          "AIJ",  "",       BC_THROWS) \
    X(fastore,         0x51, FORMAT_NONE,          "AIF",  "",       BC_THROWS) \
    X(dastore,         0x52, FORMAT_NONE,          "AID",  "",       BC_THROWS) \
    X(aastore,         0x53, FORMAT_NONE,          "AIA",  "",       BC_THROWS) \
    X(bastore,         0x54, FORMAT_NONE,          "AII",  "",       BC_THROWS) \
    X(castore,         0x55, FORMAT_NONE,          "AII",  "",       BC_THROWS) \
    X(sastore,         0x56, FORMAT_NONE,          "AII",  "",       BC_THROWS) \
    X(pop,             0x57, FORMAT_NONE,          "0",    "",       BC_SHUFFLES) \
    X(pop2,            0x58, FORMAT_NONE,          "01",   "",       BC_SHUFFLES) \
    X(dup,             0x59, FORMAT_NONE,          "0",    "00",     BC_SHUFFLES) \
    X(dup_x1,          0x5a, FORMAT_NONE,          "01",   "101",    BC_SHUFFLES) \
    X(dup_x2,          0x5b, FORMAT_NONE,          "012",  "2012",   BC_SHUFFLES) \
    X(dup2,            0x5c, FORMAT_NONE,          "01",   "0101",   BC_SHUFFLES) \
    X(dup2_x1,         0x5d, FORMAT_NONE,          "012",  "12012",  BC_SHUFFLES) \
    X(dup2_x2,         0x5e, FORMAT_NONE,          "0123", "230123", BC_SHUFFLES) \
    X(swap,            0x5f, FORMAT_NONE,          "01",   "10",     BC_SHUFFLES) \
    X(iadd,            0x60, FORMAT_NONE,          "II",   "I",      0) \
    X(ladd,            0x61, FORMAT_NONE,          "JJ",   "J",      0) \
    X(fadd,            0x62, FORMAT_NONE,          "FF",   "F",      0) \
    X(dadd,            0x63, FORMAT_NONE,          "DD",   "D",      0) \
    X(isub,            0x64, FORMAT_NONE,          "II",   "I",      0) \
    X(lsub,            0x65, FORMAT_NONE,          "JJ",   "J",      0) \
    X(fsub,            0x66, FORMAT_NONE,          "FF",   "F",      0) \
    X(dsub,            0x67, FORMAT_NONE,          "DD",   "D",      0) \
    X(imul,            0x68, FORMAT_NONE,          "II",   "I",      0) \
    X(lmul,            0x69, FORMAT_NONE,          "JJ",   "J",      0) \
    X(fmul,            0x6a, FORMAT_NONE,          "FF",   "F",      0) \
    X(dmul,            0x6b, FORMAT_NONE,          "DD",   "D",      0) \
    X(idiv,            0x6c, FORMAT_NONE,          "II",   "I",      BC_THROWS) \
    X(ldiv,            0x6d, FORMAT_NONE,          "JJ",   "J",      BC_THROWS) \
    X(fdiv,            0x6e, FORMAT_NONE,          "FF",   "F",      0) \
    X(ddiv,            0x6f, FORMAT_NONE,          "DD",   "D",      0) \
    X(irem,            0x70, FORMAT_NONE,          "II",   "I",      BC_THROWS) \
    X(lrem,            0x71, FORMAT_NONE,          "JJ",   "J",      BC_THROWS) \
    X(frem,            0x72, FORMAT_NONE,          "FF",   "F",      0) \
    X(drem,            0x73, FORMAT_NONE,          "DD",   "D",      0) \
    X(ineg,            0x74, FORMAT_NONE,          "I",    "I",      0) \
    X(lneg,            0x75, FORMAT_NONE,          "J",    "J",      0) \
    X(fneg,            0x76, FORMAT_NONE,          "F",    "F",      0) \
    X(dneg,            0x77, FORMAT_NONE,          "D",    "D",      0) \
    X(ishl,            0x78, FORMAT_NONE,          "II",   "I",      0) \
    X(lshl,            0x79, FORMAT_NONE,          "JI",   "J",      0) \
    X(ishr,            0x7a, FORMAT_NONE,          "II",   "I",      0) \
    X(lshr,            0x7b, FORMAT_NONE,          "JI",   "J",      0) \
    X(iushr,           0x7c, FORMAT_NONE,          "II",   "I",      0) \
    X(lushr,           0x7d, FORMAT_NONE,          "JI",   "J",      0) \
    X(iand,            0x7e, FORMAT_NONE,          "II",   "I",      0) \
    X(land,            0x7f, FORMAT_NONE,          "JJ",   "J",      0) \
    X(ior,             0x80, FORMAT_NONE,          "II",   "I",      0) \
    X(lor,             0x81, FORMAT_NONE,          "JJ",   "J",      0) \
    X(ixor,            0x82, FORMAT_NONE,          "II",   "I",      0) \
    X(lxor,            0x83, FORMAT_NONE,          "JJ",   "J",      0) \
    X(iinc,            0x84, FORMAT_INCREMENT,     "",     "",       0) \
    X(i2l,             0x85, FORMAT_NONE,          "I",    "J",      0) \
    X(i2f,             0x86, FORMAT_NONE,          "I",    "F",      0) \
    X(i2d,             0x87, FORMAT_NONE,          "I",    "D",      0) \
    X(l2i,             0x88, FORMAT_NONE,          "J",    "I",      0) \
    X(l2f,             0x89, FORMAT_NONE,          "J",    "F",      0) \
    X(l2d,             0x8a, FORMAT_NONE,          "J",    "D",      0) \
    X(f2i,             0x8b, FORMAT_NONE,          "F",    "I",      0) \
    X(f2l,             0x8c, FORMAT_NONE,          "F",    "J",      0) \
    X(f2d,             0x8d, FORMAT_NONE,          "F",    "D",      0) \
    X(d2i,             0x8e, FORMAT_NONE,          "D",    "I",      0) \
    X(d2l,             0x8f, FORMAT_NONE,          "D",    "J",      0) \
    X(d2f,             0x90, FORMAT_NONE,          "D",    "F",      0) \
    X(i2b,             0x91, FORMAT_NONE,          "I",    "I",      0) \
    X(i2c,             0x92, FORMAT_NONE,          "I",    "I",      0) \
    X(i2s,             0x93, FORMAT_NONE,          "I",    "I",      0) \
    X(lcmp,            0x94, FORMAT_NONE,          "JJ",   "I",      0) \
    X(fcmpl,           0x95, FORMAT_NONE,          "FF",   "I",      0) \
    X(fcmpg,           0x96, FORMAT_NONE,          "FF",   "I",      0) \
    X(dcmpl,           0x97, FORMAT_NONE,          "DD",   "I",      0) \
    X(dcmpg,           0x98, FORMAT_NONE,          "DD",   "I",      0) \
    X(ifeq,            0x99, FORMAT_JUMP,          "I",    "",       BC_BRANCHES) \
    X(ifne,            0x9a, FORMAT_JUMP,          "I",    "",       BC_BRANCHES) \
    X(iflt,            0x9b, FORMAT_JUMP,          "I",    "",       BC_BRANCHES) \
    X(ifge,            0x9c, FORMAT_JUMP,          "I",    "",       BC_BRANCHES) \
    X(ifgt,            0x9d, FORMAT_JUMP,          "I",    "",       BC_BRANCHES) \
    X(ifle,            0x9e, FORMAT_JUMP,          "I",    "",       BC_BRANCHES) \
    X(if_icmpeq,       0x9f, FORMAT_JUMP,          "II",   "",       BC_BRANCHES) \
    X(if_icmpne,       0xa0, FORMAT_JUMP,          "II",   "",       BC_BRANCHES) \
    X(if_icmplt,       0xa1, FORMAT_JUMP,          "II",   "",       BC_BRANCHES) \
    X(if_icmpge,       0xa2, FORMAT_JUMP,          "II",   "",       BC_BRANCHES) \
    X(if_icmpgt,       0xa3, FORMAT_JUMP,          "II",   "",       BC_BRANCHES) \
    X(if_icmple,       0xa4, FORMAT_JUMP,          "II",   "",       BC_BRANCHES) \
    X(if_acmpeq,       0xa5, FORMAT_JUMP,          "AA",   "",       BC_BRANCHES) \
    X(if_acmpne,       0xa6, FORMAT_JUMP,          "AA",   "",       BC_BRANCHES) \
    X(goto,            0xa7, FORMAT_JUMP,          "",     "",       BC_BRANCHES | BC_STOPS) \
    X(jsr,             0xa8, FORMAT_JUMP,          "",     "A",      BC_BRANCHES | BC_STOPS) \
    X(ret,             0xa9, FORMAT_LOCAL,         "",     "",       BC_STOPS) \
    X(tableswitch,     0xaa, FORMAT_TABLE_SWITCH,  "I",    "",       BC_BRANCHES | BC_STOPS) \
    X(lookupswitch,    0xab, FORMAT_LOOKUP_SWITCH, "I",    "",       BC_BRANCHES | BC_STOPS) \
    X(ireturn,         0xac, FORMAT_NONE,          "I",    "",       BC_RETURNS | BC_STOPS) \
    X(lreturn,         0xad, FORMAT_NONE,          "J",    "",       BC_RETURNS | BC_STOPS) \
    X(freturn,         0xae, FORMAT_NONE,          "F",    "",       BC_RETURNS | BC_STOPS) \
    X(dreturn,         0xaf, FORMAT_NONE,          "D",    "",       BC_RETURNS | BC_STOPS) \
    X(areturn,         0xb0, FORMAT_NONE,          "A",    "",       BC_RETURNS | BC_STOPS) \
    X(return,          0xb1, FORMAT_NONE,          "",     "",       BC_RETURNS | BC_STOPS) \
    X(getstatic,       0xb2, FORMAT_CONSTANT,      "",     "",       BC_THROWS | BC_VARIES) \
    X(putstatic,       0xb3, FORMAT_CONSTANT,      "",     "",       BC_THROWS | BC_VARIES) \
    X(getfield,        0xb4, FORMAT_CONSTANT,      "",     "",       BC_THROWS | BC_VARIES) \
    X(putfield,        0xb5, FORMAT_CONSTANT,      "",     "",       BC_THROWS | BC_VARIES) \
    X(invokevirtual,   0xb6, FORMAT_CONSTANT,      "",     "",       BC_INVOKES | BC_THROWS | BC_VARIES) \
    X(invokespecial,   0xb7, FORMAT_CONSTANT,      "",     "",       BC_INVOKES | BC_THROWS | BC_VARIES) \
    X(invokestatic,    0xb8, FORMAT_CONSTANT,      "",     "",       BC_INVOKES | BC_THROWS | BC_VARIES) \
    X(invokeinterface, 0xb9, FORMAT_LONG_CALL,     "",     "",       BC_INVOKES | BC_THROWS | BC_VARIES) \
    X(invokedynamic,   0xba, FORMAT_LONG_CALL,     "",     "",       BC_INVOKES | BC_THROWS | BC_VARIES) \
    X(new,             0xbb, FORMAT_CONSTANT,      "",     "A",      BC_THROWS) \
    X(newarray,        0xbc, FORMAT_BYTE,          "I",    "A",      BC_THROWS) \
    X(anewarray,       0xbd, FORMAT_CONSTANT,      "I",    "A",      BC_THROWS) \
    X(arraylength,     0xbe, FORMAT_NONE,          "A",    "I",      BC_THROWS) \
    X(athrow,          0xbf, FORMAT_NONE,          "A",    "",       BC_THROWS | BC_STOPS) \
    X(checkcast,       0xc0, FORMAT_CONSTANT,      "A",    "A",      BC_THROWS) \
    X(instanceof,      0xc1, FORMAT_CONSTANT,      "A",    "I",      BC_THROWS) \
    X(monitorenter,    0xc2, FORMAT_NONE,          "A",    "",       BC_THROWS) \
    X(monitorexit,     0xc3, FORMAT_NONE,          "A",    "",       BC_THROWS) \
    X(wide,            0xc4, FORMAT_WIDE,          "",     "",       0) \
    X(multianewarray,  0xc5, FORMAT_DIMENSIONS,    "",     "",       BC_THROWS | BC_VARIES) \
    X(ifnull,          0xc6, FORMAT_JUMP,          "A",    "",       BC_BRANCHES) \
    X(ifnonnull,       0xc7, FORMAT_JUMP,          "A",    "",       BC_BRANCHES) \
    X(goto_w,          0xc8, FORMAT_FAR_JUMP,      "",     "",       BC_BRANCHES | BC_STOPS) \
    X(jsr_w,           0xc9, FORMAT_FAR_JUMP,      "",     "A",      BC_BRANCHES | BC_STOPS)
/* clang-format on */

#define AS_OPCODE(name, code, format, pops, pushes, flags) OP_##name = (code),
enum opcode { BYTECODES(AS_OPCODE) OPCODE_COUNT };
#undef AS_OPCODE

/* The operand of newarray. */
enum array_type {
    ARRAY_BOOLEAN = 4,
    ARRAY_CHAR,
    ARRAY_FLOAT,
    ARRAY_DOUBLE,
    ARRAY_BYTE,
    ARRAY_SHORT,
    ARRAY_INT,
    ARRAY_LONG
};

/* The descriptor of the elements that newarray makes. */
static inline char array_type_descriptor(enum array_type type)
{
    return "ZCFDBSIJ"[type - ARRAY_BOOLEAN];
}

struct bytecode_info {
    const char *name; /* NULL for a byte that is no opcode */
    char pops[5], pushes[7];
    uint8_t format; /* enum bytecode_format */
    uint8_t length; /* 0 for wide and the switches */
    uint16_t flags; /* enum bytecode_flag */
};

extern const struct bytecode_info bytecode_info[256];

/* An instruction in its plainest form: iload_2 and wide iload are iload, ldc_w is ldc, goto_w is goto. */
struct instruction {
    enum opcode opcode;
    uint32_t bci, length;
    uint16_t index;  /* a local or a constant */
    int32_t value;   /* of iconst, lconst, fconst, dconst, bipush, sipush and iinc; newarray's type; multianewarray's
                        dimensions; invokeinterface's count; tableswitch's lowest key */
    uint32_t target; /* of a jump, or a switch's default */
    uint32_t case_count;
    const uint8_t *cases;
};

/* Stack entries taken and left; a long or a double is two. */
struct stack_effect {
    uint16_t pops, pushes;
    bool pushes_reference;
};

/* The length of the instruction at `bci` in unchecked code, or 0 if it is none or does not end within `length`. */
uint32_t bytecode_checked_length(const uint8_t *code, uint32_t length, uint32_t bci);

/* These need an instruction that is known to be whole. */
uint32_t bytecode_length(const uint8_t *code, uint32_t bci);
struct instruction bytecode_decode(const uint8_t *code, uint32_t bci);

/* The key of a switch's case. Keys ascend. */
int32_t instruction_case_key(const struct instruction *instruction, uint32_t number);

/* Targets are numbered: a switch's cases from 0, and last of all `target`. */
uint32_t instruction_target(const struct instruction *instruction, uint32_t number);

static inline uint32_t instruction_target_count(const struct instruction *instruction)
{
    return bytecode_info[instruction->opcode].flags & BC_BRANCHES ? instruction->case_count + 1 : 0;
}

/* The type of the local that a load, a store or iinc touches (I, J, F, D or A), or 0. */
char instruction_local_type(const struct instruction *instruction);

/* These need a constant of the right kind, as in verified code. */
struct stack_effect instruction_effect(const struct classfile *file, const struct instruction *instruction);

/* The field descriptor of the value that ldc or ldc2_w pushes. */
const char *constant_descriptor(const struct classfile *file, unsigned index);
