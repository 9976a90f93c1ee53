#include "vm/classfile/bytecode.h"

#include "vm/classfile/descriptor.h"

enum {
    LENGTH_FORMAT_NONE = 1,
    LENGTH_FORMAT_IMPLIED_LOCAL = 1,
    LENGTH_FORMAT_BYTE = 2,
    LENGTH_FORMAT_SHORT = 3,
    LENGTH_FORMAT_LOCAL = 2,
    LENGTH_FORMAT_INCREMENT = 3,
    LENGTH_FORMAT_CONSTANT8 = 2,
    LENGTH_FORMAT_CONSTANT = 3,
    LENGTH_FORMAT_DIMENSIONS = 4,
    LENGTH_FORMAT_LONG_CALL = 5,
    LENGTH_FORMAT_JUMP = 3,
    LENGTH_FORMAT_FAR_JUMP = 5,
    LENGTH_FORMAT_TABLE_SWITCH = 0,
    LENGTH_FORMAT_LOOKUP_SWITCH = 0,
    LENGTH_FORMAT_WIDE = 0,
};

#define AS_INFO(name, code, format, pops, pushes, flags) \
    [code] = { #name, pops, pushes, format, LENGTH_##format, flags },
const struct bytecode_info bytecode_info[256] = { BYTECODES(AS_INFO) };

static int32_t read_i32(const uint8_t *bytes)
{
    return (int32_t)read_u32(bytes);
}

/* Where a switch's operands begin. */
static uint32_t switch_start(uint32_t bci)
{
    return (bci + 4) & ~3U;
}

static uint32_t switch_length(const uint8_t *code, uint32_t length, uint32_t bci)
{
    bool is_table = code[bci] == OP_tableswitch;
    uint32_t start = switch_start(bci);
    uint32_t cases = start + (is_table ? 12 : 8);
    if (cases > length)
        return 0;
    int64_t count = read_i32(code + start + 4);
    if (is_table)
        count = read_i32(code + start + 8) - count + 1;
    int64_t end = cases + count * (is_table ? 4 : 8);
    return count < is_table || end > length ? 0 : (uint32_t)(end - bci);
}

uint32_t bytecode_checked_length(const uint8_t *code, uint32_t length, uint32_t bci)
{
    const struct bytecode_info *info = &bytecode_info[code[bci]];
    uint32_t size = info->length;
    if (info->format == FORMAT_TABLE_SWITCH || info->format == FORMAT_LOOKUP_SWITCH)
        return switch_length(code, length, bci);
    if (info->format == FORMAT_WIDE && bci + 1 < length) {
        const struct bytecode_info *widened = &bytecode_info[code[bci + 1]];
        if (widened->format == FORMAT_LOCAL || widened->format == FORMAT_INCREMENT)
            size = 2U * widened->length;
    }
    return size <= length - bci ? size : 0;
}

uint32_t bytecode_length(const uint8_t *code, uint32_t bci)
{
    uint32_t length = bytecode_info[code[bci]].length;
    return likely(length) ? length : bytecode_checked_length(code, UINT32_MAX, bci);
}

static void decode_implied_value(struct instruction *instruction)
{
    enum opcode opcode = instruction->opcode;
    if (opcode < OP_iconst_m1 || opcode > OP_dconst_1)
        return;
    enum opcode zero = opcode >= OP_dconst_0   ? OP_dconst_0
                       : opcode >= OP_fconst_0 ? OP_fconst_0
                       : opcode >= OP_lconst_0 ? OP_lconst_0
                                               : OP_iconst_0;
    instruction->value = (int)opcode - (int)zero;
}

static void decode_implied_local(struct instruction *instruction)
{
    bool is_load = instruction->opcode < OP_istore_0;
    unsigned form = instruction->opcode - (is_load ? OP_iload_0 : OP_istore_0);
    instruction->opcode = (is_load ? OP_iload : OP_istore) + form / 4;
    instruction->index = form % 4;
}

static void decode_switch(struct instruction *instruction, const uint8_t *operands)
{
    instruction->target = instruction->bci + read_u32(operands);
    if (instruction->opcode == OP_tableswitch) {
        instruction->value = read_i32(operands + 4);
        instruction->case_count = read_u32(operands + 8) - read_u32(operands + 4) + 1;
        instruction->cases = operands + 12;
    } else {
        instruction->case_count = read_u32(operands + 4);
        instruction->cases = operands + 8;
    }
}

struct instruction bytecode_decode(const uint8_t *code, uint32_t bci)
{
    const uint8_t *operands = code + bci + 1;
    struct instruction result = { .opcode = code[bci], .bci = bci, .length = bytecode_length(code, bci) };
    switch (bytecode_info[result.opcode].format) {
    case FORMAT_IMPLIED_LOCAL:
        decode_implied_local(&result);
        break;
    case FORMAT_BYTE:
        result.value = (int32_t)(int8_t)operands[0];
        break;
    case FORMAT_SHORT:
        result.value = (int16_t)read_u16(operands);
        break;
    case FORMAT_INCREMENT:
        result.index = operands[0];
        result.value = (int32_t)(int8_t)operands[1];
        break;
    case FORMAT_LOCAL:
    case FORMAT_CONSTANT8:
        result.index = operands[0];
        break;
    case FORMAT_DIMENSIONS:
    case FORMAT_LONG_CALL:
        result.index = read_u16(operands);
        result.value = operands[2];
        break;
    case FORMAT_CONSTANT:
        result.index = read_u16(operands);
        if (result.opcode == OP_ldc_w)
            result.opcode = OP_ldc;
        break;
    case FORMAT_JUMP:
        result.target = bci + (uint32_t)(int16_t)read_u16(operands);
        break;
    case FORMAT_FAR_JUMP:
        result.opcode = result.opcode == OP_goto_w ? OP_goto : OP_jsr;
        result.target = bci + read_u32(operands);
        break;
    case FORMAT_TABLE_SWITCH:
    case FORMAT_LOOKUP_SWITCH:
        decode_switch(&result, code + switch_start(bci));
        break;
    case FORMAT_WIDE:
        result.opcode = operands[0];
        result.index = read_u16(operands + 1);
        if (result.opcode == OP_iinc)
            result.value = (int16_t)read_u16(operands + 3);
        break;
    default:
        decode_implied_value(&result);
    }
    return result;
}

int32_t instruction_case_key(const struct instruction *instruction, uint32_t number)
{
    if (instruction->opcode == OP_tableswitch)
        return (int32_t)((uint32_t)instruction->value + number);
    return read_i32(instruction->cases + (size_t)number * 8);
}

uint32_t instruction_target(const struct instruction *instruction, uint32_t number)
{
    if (number == instruction->case_count)
        return instruction->target;
    size_t offset = instruction->opcode == OP_tableswitch ? (size_t)number * 4 : (size_t)number * 8 + 4;
    return instruction->bci + read_u32(instruction->cases + offset);
}

char instruction_local_type(const struct instruction *instruction)
{
    const struct bytecode_info *info = &bytecode_info[instruction->opcode];
    if (info->flags & BC_LOADS)
        return info->pushes[0];
    if (info->flags & BC_STORES)
        return info->pops[0];
    return instruction->opcode == OP_iinc ? 'I' : '\0';
}

const char *constant_descriptor(const struct classfile *file, unsigned index)
{
    static const char *const descriptors[] = {
        [CONSTANT_INTEGER] = "I",
        [CONSTANT_FLOAT] = "F",
        [CONSTANT_LONG] = "J",
        [CONSTANT_DOUBLE] = "D",
        [CONSTANT_CLASS] = "Ljava/lang/Class;",
        [CONSTANT_STRING] = "Ljava/lang/String;",
        [CONSTANT_METHOD_HANDLE] = "Ljava/lang/invoke/MethodHandle;",
        [CONSTANT_METHOD_TYPE] = "Ljava/lang/invoke/MethodType;",
    };
    uint8_t tag = file->tags[index];
    return tag == CONSTANT_DYNAMIC ? constant_member_descriptor(file, index) : descriptors[tag];
}

static struct stack_effect effect_with_result(unsigned pops, char result)
{
    return (struct stack_effect){ (uint16_t)pops, (uint16_t)descriptor_slots(result), descriptor_is_reference(result) };
}

static struct stack_effect varying_effect(const struct classfile *file, const struct instruction *instruction)
{
    enum opcode opcode = instruction->opcode;
    if (opcode == OP_multianewarray)
        return effect_with_result((unsigned)instruction->value, '[');
    if (opcode == OP_ldc || opcode == OP_ldc2_w)
        return effect_with_result(0, *constant_descriptor(file, instruction->index));

    const char *descriptor = constant_member_descriptor(file, instruction->index);
    if (opcode == OP_getstatic || opcode == OP_getfield)
        return effect_with_result(opcode == OP_getfield, *descriptor);
    if (opcode == OP_putstatic || opcode == OP_putfield)
        return effect_with_result((opcode == OP_putfield) + descriptor_slots(*descriptor), 'V');
    bool has_receiver = opcode != OP_invokestatic && opcode != OP_invokedynamic;
    return effect_with_result(has_receiver + descriptor_parameter_slots(descriptor), *descriptor_result(descriptor));
}

static uint16_t count_slots(const char *types)
{
    uint16_t slots = 0;
    for (; *types; types++)
        slots += descriptor_slots(*types);
    return slots;
}

struct stack_effect instruction_effect(const struct classfile *file, const struct instruction *instruction)
{
    const struct bytecode_info *info = &bytecode_info[instruction->opcode];
    if (info->flags & BC_VARIES)
        return varying_effect(file, instruction);
    return (struct stack_effect){ count_slots(info->pops), count_slots(info->pushes), info->pushes[0] == 'A' };
}
