/* Turns the class file's fuzzer into the verifier's. It changes only what the parser does not look into (instructions,
 * handlers, frame sizes, stack maps) and moves nothing, so that nearly every input gets as far as verification. */
#include "vm/classfile/bytecode.h"

enum { VERSION_POSITION = 7, HANDLER_BYTES = 8 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static uint32_t pick(uint32_t *seed, uint32_t count)
{
    *seed = hash_bytes(seed, sizeof *seed) + 1;
    return *seed % count;
}

static void mutate_within(const uint8_t *bytes, size_t length)
{
    if (length)
        LLVMFuzzerMutate((uint8_t *)bytes, length, length);
}

static uint32_t pick_instruction(const struct code_attribute *code, uint32_t *seed)
{
    uint32_t bci = 0, end = pick(seed, code->length);
    for (uint32_t length; (length = bytecode_checked_length(code->bytecode, code->length, bci)) && bci + length <= end;)
        bci += length;
    return bci;
}

static void write_u16(uint8_t *at, uint32_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

static void mutate_instruction(const struct classfile *file, const struct code_attribute *code, uint32_t *seed)
{
    uint32_t bci = pick_instruction(code, seed), room = code->length - bci;
    uint32_t length = GREATER(bytecode_checked_length(code->bytecode, code->length, bci), 1);
    uint8_t *at = (uint8_t *)code->bytecode + bci;
    if (pick(seed, 2)) {
        do
            *at = (uint8_t)pick(seed, OPCODE_COUNT);
        while (bytecode_info[*at].length > LESSER(GREATER(length, 3), room));
        for (uint32_t i = bytecode_info[*at].length; i > 0 && i < length; i++)
            at[i] = OP_nop;
    }
    const struct bytecode_info *info = &bytecode_info[*at];
    if (info->length > room)
        return;
    if (info->format == FORMAT_JUMP)
        write_u16(at + 1, pick_instruction(code, seed) - bci);
    else if (info->format == FORMAT_CONSTANT || info->format == FORMAT_LONG_CALL)
        write_u16(at + 1, pick(seed, file->constant_count));
    else if (info->format == FORMAT_LOCAL || info->format == FORMAT_INCREMENT)
        at[1] = (uint8_t)pick(seed, code->max_locals + 1);
    else
        mutate_within(at + 1, length - 1);
}

/* The code lies in the file, after max_stack, max_locals and its length, and before the count of handlers. */
static void mutate_method(const struct classfile *file, const struct code_attribute *code, uint32_t *seed)
{
    uint8_t *bytes = (uint8_t *)code->bytecode, *handlers = bytes + code->length + 2;
    uint32_t choice = pick(seed, 16);
    if (choice == 0)
        write_u16(bytes - 8 + 2 * pick(seed, 2), pick(seed, code->max_stack + code->max_locals + 3));
    else if (choice == 1 && code->handler_count)
        write_u16(handlers + HANDLER_BYTES * pick(seed, code->handler_count) + 2 * pick(seed, 3),
                  pick_instruction(code, seed));
    else if (choice <= 4 && code->stack_map_table.length)
        mutate_within(code->stack_map_table.data, code->stack_map_table.length);
    else if (choice <= 7)
        mutate_within(bytes, code->length);
    else
        mutate_instruction(file, code, seed);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    struct class_error error;
    struct classfile *file = classfile_parse((struct bytes){ data, size }, NULL, CLASSFILE_BORROWED, &error);
    const struct code_attribute *code =
        file && file->method_count ? &file->methods[pick(&seed, file->method_count)].code : NULL;
    if (file && pick(&seed, 32) == 0)
        data[VERSION_POSITION] = (uint8_t)(VERSION_JAVA_5 + pick(&seed, 4));
    else if (code && code->bytecode && code->subroutines != SUBROUTINES_EXPANDED)
        mutate_method(file, code, &seed);
    else
        size = LLVMFuzzerMutate(data, size, most);
    classfile_free(file);
    return size;
}
