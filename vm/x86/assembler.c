#include "vm/x86/assembler.h"

#include "vm/jit/code_memory.h"

#include <string.h>

enum form {
    FORM_MOVE,
    FORM_ALU,       /* the opcode stores; the one 2 above it loads */
    FORM_TEST,      /* as ALU, but symmetric and with no short immediate */
    FORM_SHIFT,     /* the opcode shifts by cl */
    FORM_BIT,       /* register or memory, and a bit number */
    FORM_UNARY,     /* register or memory */
    FORM_IN_OPCODE, /* a register, added to the opcode */
    FORM_POINTER,   /* register or memory, always 64 bits */
    FORM_LOAD,
    FORM_LOAD_BYTE,
    FORM_STORE,
    FORM_SCALAR, /* the width picks the prefix f3 or f2 */
    FORM_PACKED, /* the width picks no prefix, or 66 */
    FORM_PLAIN,
};

static const struct instruction_info {
    uint8_t form, prefix, extension;
    uint32_t opcode;
} instructions[] = {
#define AS_INFO(name, form, prefix, opcode, extension) { FORM_##form, prefix, extension, opcode },
    X86_INSTRUCTIONS(AS_INFO)
#undef AS_INFO
};

enum { REX = 0x40, REX_W = 0x48, REX_R = 0x44, REX_X = 0x42, REX_B = 0x41 };

static bool fits_int8(int64_t value)
{
    return value == (int8_t)value;
}

static bool grow(struct assembler *a)
{
    uint32_t capacity = a->capacity * 2 + 1024;
    uint8_t *bytes = a->failed ? NULL : realloc(a->bytes, capacity);
    if (!bytes) {
        a->failed = true;
        return false;
    }
    a->bytes = bytes;
    a->capacity = capacity;
    return true;
}

void asm_data(struct assembler *a, enum width width, uint64_t value)
{
    if (unlikely(a->size + sizeof value > a->capacity) && !grow(a))
        return;
    memcpy(a->bytes + a->size, &value, sizeof value);
    a->size += 1U << width;
}

static void put(struct assembler *a, unsigned byte)
{
    asm_data(a, W8, byte);
}

static void put_opcode(struct assembler *a, unsigned prefix, unsigned rex, uint32_t opcode)
{
    if (prefix)
        put(a, prefix);
    if (rex)
        put(a, rex);
    if (opcode >> 16)
        put(a, opcode >> 16);
    if (opcode >> 8)
        put(a, opcode >> 8);
    put(a, opcode);
}

static void put_immediate(struct assembler *a, enum width width, int64_t value)
{
    ASSERT(width != W64 || fits_int32(value));
    asm_data(a, LESSER(width, W32), (uint64_t)value);
}

static unsigned rex_if_high(int number, unsigned bit)
{
    return number != NO_REG && (number & 8) ? bit : 0;
}

/* Without a REX prefix, these four numbers would mean ah, ch, dh and bh. */
static unsigned rex_for_byte(struct operand operand)
{
    return operand.kind == OPERAND_REGISTER && operand.base >= RSP && operand.base <= RDI ? REX : 0;
}

static void put_address(struct assembler *a, unsigned middle, struct operand at)
{
    ASSERT(fits_int32(at.value) && at.index != RSP);
    unsigned scaled = at.index == NO_REG ? RSP << 3 : (unsigned)(at.shift << 6 | (at.index & 7) << 3);
    if (at.base == NO_REG) {
        put(a, middle | RSP);
        put(a, scaled | RBP);
        asm_data(a, W32, (uint64_t)at.value);
        return;
    }
    unsigned base = at.base & 7, mode = fits_int8(at.value) ? 0x40 : 0x80;
    if (at.value == 0 && base != RBP)
        mode = 0;
    if (at.index != NO_REG || base == RSP) {
        put(a, mode | middle | RSP);
        put(a, scaled | base);
    } else {
        put(a, mode | middle | base);
    }
    if (mode)
        asm_data(a, mode == 0x40 ? W8 : W32, (uint64_t)at.value);
}

static void put_operands(struct assembler *a, int middle, struct operand other)
{
    if (other.kind == OPERAND_REGISTER)
        put(a, 0xc0 | (middle & 7) << 3 | (other.base & 7));
    else
        put_address(a, (middle & 7) << 3, other);
}

/* An instruction with a ModRM byte, whose middle field is a register or an opcode extension. */
static void encode(struct assembler *a, unsigned prefix, unsigned rex, uint32_t opcode, int middle,
                   struct operand other)
{
    ASSERT(other.kind != OPERAND_IMMEDIATE);
    rex |= rex_if_high(middle, REX_R) | rex_if_high(other.index, REX_X) | rex_if_high(other.base, REX_B);
    put_opcode(a, prefix, rex, opcode);
    put_operands(a, middle, other);
}

/* The same for an integer instruction, whose byte form is the opcode below. */
static void encode_sized(struct assembler *a, unsigned prefix, enum width width, uint32_t opcode, int middle,
                         struct operand other)
{
    if (width == W16)
        put(a, 0x66);
    if (width == W8)
        encode(a, prefix, rex_for_byte(reg(middle)) | rex_for_byte(other), opcode - 1, middle, other);
    else
        encode(a, prefix, width == W64 ? REX_W : 0, opcode, middle, other);
}

static void encode_in_opcode(struct assembler *a, enum width width, uint32_t opcode, int number)
{
    put_opcode(a, 0, (width == W64 ? REX_W : 0) | rex_if_high(number, REX_B), opcode + (number & 7));
}

static unsigned scalar_prefix(enum width width)
{
    return width == W64 ? 0xf2 : 0xf3;
}

static bool is_xmm(struct operand operand)
{
    return operand.kind == OPERAND_REGISTER && reg_is_xmm(operand.base);
}

static void move_float(struct assembler *a, enum width width, struct operand target, struct operand source)
{
    bool loads = is_xmm(target);
    struct operand vector = loads ? target : source, other = loads ? source : target;
    if (is_xmm(other))
        encode(a, 0, 0, 0x0f28, vector.base, other);
    else if (other.kind == OPERAND_MEMORY)
        encode(a, scalar_prefix(width), 0, loads ? 0x0f10 : 0x0f11, vector.base, other);
    else
        encode(a, 0x66, width == W64 ? REX_W : 0, loads ? 0x0f6e : 0x0f7e, vector.base, other);
}

static void move_immediate(struct assembler *a, enum width width, struct operand target, int64_t value)
{
    bool to_register = target.kind == OPERAND_REGISTER;
    if (to_register && (width == W32 || (width == W64 && value == (uint32_t)value))) {
        encode_in_opcode(a, W32, 0xb8, target.base);
        asm_data(a, W32, (uint64_t)value);
    } else if (to_register && width == W64 && !fits_int32(value)) {
        encode_in_opcode(a, W64, 0xb8, target.base);
        asm_data(a, W64, (uint64_t)value);
    } else {
        encode_sized(a, 0, width, 0xc7, 0, target);
        put_immediate(a, width, value);
    }
}

static void arithmetic_immediate(struct assembler *a, const struct instruction_info *info, enum width width,
                                 struct operand target, int64_t value)
{
    if (width == W32)
        value = (int32_t)value;
    bool is_short = info->form == FORM_ALU && width != W8 && fits_int8(value);
    uint32_t long_opcode = info->form == FORM_TEST ? 0xf7 : 0x81;
    encode_sized(a, info->prefix, width, is_short ? 0x83 : long_opcode, info->extension, target);
    put_immediate(a, is_short ? W8 : width, value);
}

static void arithmetic(struct assembler *a, const struct instruction_info *info, enum width width,
                       struct operand target, struct operand source)
{
    if (source.kind == OPERAND_IMMEDIATE) {
        arithmetic_immediate(a, info, width, target, source.value);
    } else if (source.kind == OPERAND_REGISTER) {
        encode_sized(a, info->prefix, width, info->opcode, source.base, target);
    } else {
        ASSERT(target.kind == OPERAND_REGISTER);
        encode_sized(a, info->prefix, width, info->opcode + (info->form == FORM_TEST ? 0 : 2), target.base, source);
    }
}

void asm_0(struct assembler *a, enum x86_op op)
{
    ASSERT(instructions[op].form == FORM_PLAIN);
    put_opcode(a, instructions[op].prefix, 0, instructions[op].opcode);
}

void asm_1(struct assembler *a, enum x86_op op, enum width width, struct operand only)
{
    const struct instruction_info *info = &instructions[op];
    if (info->form == FORM_UNARY) {
        encode_sized(a, 0, width, info->opcode, info->extension, only);
    } else if (info->form == FORM_IN_OPCODE) {
        encode_in_opcode(a, width, info->opcode, only.base);
    } else if (only.kind == OPERAND_REGISTER && (op == X86_PUSH || op == X86_POP)) {
        encode_in_opcode(a, W32, op == X86_PUSH ? 0x50 : 0x58, only.base);
    } else if (only.kind == OPERAND_IMMEDIATE && op == X86_PUSH) {
        put(a, fits_int8(only.value) ? 0x6a : 0x68);
        put_immediate(a, fits_int8(only.value) ? W8 : W64, only.value);
    } else {
        ASSERT(info->form == FORM_POINTER);
        encode(a, 0, 0, info->opcode, info->extension, only);
    }
}

void asm_2(struct assembler *a, enum x86_op op, enum width width, struct operand target, struct operand source)
{
    const struct instruction_info *info = &instructions[op];
    bool is_immediate = source.kind == OPERAND_IMMEDIATE;
    switch (info->form) {
    case FORM_MOVE:
        if (is_xmm(target) || is_xmm(source))
            move_float(a, width, target, source);
        else if (is_immediate)
            move_immediate(a, width, target, source.value);
        else
            arithmetic(a, info, width, target, source);
        break;
    case FORM_ALU:
    case FORM_TEST:
        arithmetic(a, info, width, target, source);
        break;
    case FORM_SHIFT:
    case FORM_BIT:
        ASSERT(is_immediate || (info->form == FORM_SHIFT && source.base == RCX));
        encode_sized(a, 0, width, is_immediate && info->form == FORM_SHIFT ? 0xc1 : info->opcode, info->extension,
                     target);
        if (is_immediate)
            put(a, (unsigned)source.value);
        break;
    case FORM_LOAD:
        ASSERT(target.kind == OPERAND_REGISTER);
        encode_sized(a, info->prefix, width, info->opcode, target.base, source);
        break;
    case FORM_LOAD_BYTE:
        encode(a, 0, (width == W64 ? REX_W : 0) | rex_for_byte(source), info->opcode, target.base, source);
        break;
    case FORM_STORE:
        ASSERT(source.kind == OPERAND_REGISTER);
        encode_sized(a, info->prefix, width, info->opcode, source.base, target);
        break;
    case FORM_SCALAR:
        encode(a, scalar_prefix(width), 0, info->opcode, target.base, source);
        break;
    case FORM_PACKED:
        encode(a, width == W64 ? 0x66 : 0, 0, info->opcode, target.base, source);
        break;
    default:
        FATAL("instruction %d does not take two operands", op);
    }
}

void asm_3(struct assembler *a, enum x86_op op, enum width width, enum reg target, struct operand source,
           int32_t immediate)
{
    asm_2(a, op, width, reg(target), source);
    asm_data(a, op == X86_IMUL_BY ? W32 : W8, (uint32_t)immediate);
}

/* A three-byte VEX prefix holds the REX bits and the extra register inverted. */
void asm_vex(struct assembler *a, uint16_t code, bool is_256, enum reg middle, enum reg extra, struct operand other)
{
    unsigned rex = rex_if_high(middle, REX_R) | rex_if_high(other.index, REX_X) | rex_if_high(other.base, REX_B);
    put(a, 0xc4);
    put(a, (~rex & 7) << 5 | (code >> 8 & 3));
    put(a, (code & VEX_WIDE ? 0x80 : 0) | (extra == NO_REG ? 15 : ~extra & 15) << 3 | is_256 << 2 | (code >> 10 & 3));
    put(a, code & UINT8_MAX);
    put_operands(a, middle, other);
}

void asm_scalar_3(struct assembler *a, enum x86_op op, enum width width, enum reg target, enum reg left,
                  struct operand right)
{
    unsigned prefix = scalar_prefix(width);
    asm_vex(a, VEX(prefix, 0x0f, instructions[op].opcode & UINT8_MAX), false, target, left, right);
}

void asm_shift_by(struct assembler *a, enum x86_op op, enum width width, enum reg target, struct operand source,
                  enum reg count)
{
    unsigned prefix = op == X86_SHL ? 0x66 : op == X86_SAR ? 0xf3 : 0xf2;
    asm_vex(a, VEX(prefix, 0x38, 0xf7) | (width == W64 ? VEX_WIDE : 0), false, target, count, source);
}

void asm_move_if(struct assembler *a, enum condition condition, enum width width, enum reg target,
                 struct operand source)
{
    encode_sized(a, 0, width, 0x0f40 + condition, target, source);
}

void asm_set_if(struct assembler *a, enum condition condition, enum reg target)
{
    encode(a, 0, rex_for_byte(reg(target)), 0x0f90 + condition, 0, reg(target));
}

void asm_bind(struct assembler *a, struct label *label)
{
    ASSERT(!label->is_bound);
    label->is_bound = true;
    label->offset = a->size;
    if (a->failed)
        return;
    for (uint32_t end = label->last_use, previous; end; end = previous) {
        uint32_t distance = a->size - end;
        memcpy(&previous, a->bytes + end - 4, 4);
        memcpy(a->bytes + end - 4, &distance, 4);
    }
    for (uint32_t end = label->last_short_use; end;) {
        uint8_t back = a->bytes[end - 1];
        ASSERT(fits_int8(a->size - end));
        a->bytes[end - 1] = (uint8_t)(a->size - end);
        end = back ? end - back : 0;
    }
}

void asm_label_distance(struct assembler *a, struct label *label)
{
    asm_data(a, W32, label->is_bound ? label->offset - (a->size + 4) : label->last_use);
    if (!label->is_bound)
        label->last_use = a->size;
}

static void put_branch(struct assembler *a, enum condition condition)
{
    put_opcode(a, 0, 0, condition == ALWAYS ? 0xe9 : 0x0f80 + condition);
}

void asm_branch(struct assembler *a, enum condition condition, struct label *label)
{
    if (label->is_bound && fits_int8((int64_t)label->offset - (a->size + 2))) {
        asm_branch_short(a, condition, label);
        return;
    }
    put_branch(a, condition);
    asm_label_distance(a, label);
}

void asm_branch_short(struct assembler *a, enum condition condition, struct label *label)
{
    put(a, condition == ALWAYS ? 0xeb : 0x70 + condition);
    uint32_t end = a->size + 1;
    if (label->is_bound) {
        ASSERT(a->failed || fits_int8((int64_t)label->offset - end));
        put(a, label->offset - end);
    } else {
        put(a, label->last_short_use ? end - label->last_short_use : 0);
        label->last_short_use = end;
    }
}

void asm_call_label(struct assembler *a, struct label *label)
{
    put(a, 0xe8);
    asm_label_distance(a, label);
}

static void encode_at_label(struct assembler *a, unsigned prefix, unsigned rex, uint32_t opcode, enum reg target,
                            struct label *label)
{
    put_opcode(a, prefix, rex | rex_if_high(target, REX_R), opcode);
    put(a, (target & 7) << 3 | RBP);
    asm_label_distance(a, label);
}

void asm_label_address(struct assembler *a, enum reg target, struct label *label)
{
    encode_at_label(a, 0, REX_W, 0x8d, target, label);
}

void asm_load_at_label(struct assembler *a, enum width width, enum reg target, struct label *label)
{
    encode_at_label(a, scalar_prefix(width), 0, 0x0f10, target, label);
}

static void put_relocation(struct assembler *a, const void *code)
{
    ASSERT(code_contains(code));
    asm_data(a, W32, 0);
    if (!VECTOR_PUSH(&a->relocations, ((struct relocation){ a->size, code })))
        a->failed = true;
}

void asm_call_code(struct assembler *a, const void *code)
{
    put(a, 0xe8);
    put_relocation(a, code);
}

void asm_address_of_code(struct assembler *a, enum reg target, const void *code)
{
    put(a, 0x48 | (target >= R8) << 2);
    put(a, 0x8d);
    put(a, (target & 7U) << 3 | 5);
    put_relocation(a, code);
}

void asm_branch_to_code(struct assembler *a, enum condition condition, const void *code)
{
    put_branch(a, condition);
    put_relocation(a, code);
}

void asm_align(struct assembler *a, unsigned unit)
{
    /* The forms that Intel's manual recommends for 1 to 8 bytes, with the first byte lowest. */
    static const uint64_t no_operations[] = {
        0x90, 0x9066, 0x1f0f, 0x401f0f, 0x441f0f, 0x441f0f66, 0x801f0f, 0x841f0f
    };
    for (unsigned left = -(a->size + CODE_ALIGNMENT) & (unit - 1), length; left; left -= length) {
        length = LESSER(left, 8);
        for (unsigned i = 0; i < length; i++)
            put(a, (unsigned)(no_operations[length - 1] >> (8 * i)));
    }
}

const uint8_t *asm_install(struct assembler *a, void *owner)
{
    const uint8_t *code = a->failed ? NULL : code_allocate(a->size, owner);
    if (code) {
        for (size_t i = 0; i < a->relocations.count; i++) {
            const struct relocation *relocation = &a->relocations.items[i];
            int32_t distance = (int32_t)((const uint8_t *)relocation->target - (code + relocation->end));
            memcpy(a->bytes + relocation->end - 4, &distance, 4);
        }
        code_write(code, a->bytes, a->size);
    }
    asm_free(a);
    return code;
}

void asm_free(struct assembler *a)
{
    free(a->bytes);
    free(a->relocations.items);
    *a = (struct assembler){ 0 };
}
