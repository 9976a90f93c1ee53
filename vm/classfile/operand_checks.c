/* The static constraints on code (JVMS 4.9.1). They hold for unreachable instructions too, so that the rest of the VM
 * may decode a verified method from end to end. */
#include "vm/classfile/descriptor.h"
#include "vm/classfile/verification.h"

#define TAG(name) (1U << CONSTANT_##name)

static bool starts_instruction(const struct verifier *verifier, uint32_t bci)
{
    return bci < verifier->method->code.length && verifier->positions[bci] & AT_INSTRUCTION;
}

static bool ends_instruction(const struct verifier *verifier, uint32_t bci)
{
    return bci == verifier->method->code.length || starts_instruction(verifier, bci);
}

static bool check_handler(struct verifier *verifier, struct exception_handler entry)
{
    if (!starts_instruction(verifier, entry.start))
        return verifier_fail_format(verifier, "Illegal exception table start_pc %u", entry.start);
    if (!ends_instruction(verifier, entry.end))
        return verifier_fail_format(verifier, "Illegal exception table end_pc %u", entry.end);
    if (!starts_instruction(verifier, entry.handler))
        return verifier_fail_format(verifier, "Illegal exception table handler_pc %u", entry.handler);
    verifier->positions[entry.start] |= AT_RANGE_START;
    verifier->positions[entry.handler] |= AT_TARGET;
    return !entry.catch_type ||
           type_is_assignable(verifier, type_of_class(verifier, entry.catch_type), TYPE_THROWABLE) ||
           verifier_fail(verifier, "Catch type is not a subclass of Throwable in exception handler %u", entry.handler);
}

bool check_code_layout(struct verifier *verifier)
{
    const struct code_attribute *code = &verifier->method->code;
    for (uint32_t bci = 0, length; bci < code->length; bci += length) {
        length = bytecode_checked_length(code->bytecode, code->length, bci);
        if (!length) {
            verifier->bci = bci;
            return verifier_fail(verifier, "Bad instruction");
        }
        verifier->positions[bci] = AT_INSTRUCTION;
    }
    for (uint32_t i = 0; i < code->handler_count; i++)
        if (!check_handler(verifier, code->handlers[i]))
            return false;
    for (uint32_t i = 0; i < code->variable_count && !verifier->is_inferring; i++) {
        struct local_variable entry = code->variables[i];
        if (!starts_instruction(verifier, entry.start))
            return verifier_fail_format(verifier, "Illegal local variable table start_pc %u", entry.start);
        if (!ends_instruction(verifier, (uint32_t)entry.start + entry.length))
            return verifier_fail_format(verifier, "Illegal local variable table length %u", entry.length);
    }
    return !verifier->failed;
}

static bool check_constant(struct verifier *verifier, unsigned index, unsigned tags)
{
    const struct classfile *file = verifier->file;
    if (index == 0 || index >= file->constant_count)
        return verifier_fail(verifier, "Illegal constant pool index %u in class %s", index, file->name);
    return tags >> file->tags[index] & 1 ||
           verifier_fail(verifier, "Illegal type at constant pool entry %u in class %s", index, file->name);
}

static bool check_load_constant(struct verifier *verifier, const struct instruction *instruction)
{
    unsigned slots = instruction->opcode == OP_ldc ? 1 : 2;
    unsigned narrow = TAG(INTEGER) | TAG(FLOAT) | TAG(STRING) | TAG(METHOD_HANDLE) | TAG(METHOD_TYPE) |
                      (verifier->file->major_version >= VERSION_JAVA_5 ? TAG(CLASS) : 0);
    if (!check_constant(verifier, instruction->index, TAG(DYNAMIC) | (slots == 1 ? narrow : TAG(LONG) | TAG(DOUBLE))))
        return false;
    return descriptor_slots(*constant_descriptor(verifier->file, instruction->index)) == slots ||
           verifier_fail(verifier, "Invalid type in ldc");
}

static bool check_field_access(struct verifier *verifier, const struct instruction *instruction)
{
    if (!check_constant(verifier, instruction->index, TAG(FIELD)))
        return false;
    bool is_static = instruction->opcode == OP_getstatic || instruction->opcode == OP_putstatic;
    return is_static || *constant_member_class(verifier->file, instruction->index) != '[' ||
           verifier_fail(verifier, "Expecting reference to class in class %s at constant pool index %u",
                         verifier->file->name, instruction->index);
}

static bool check_call(struct verifier *verifier, const struct instruction *instruction)
{
    enum opcode opcode = instruction->opcode;
    unsigned tags = opcode == OP_invokeinterface ? TAG(INTERFACE_METHOD)
                    : opcode == OP_invokedynamic ? TAG(INVOKE_DYNAMIC)
                                                 : TAG(METHOD);
    if ((opcode == OP_invokespecial || opcode == OP_invokestatic) &&
        verifier->file->major_version >= VERSION_DEFAULT_METHODS)
        tags |= TAG(INTERFACE_METHOD);
    const struct signature *signature =
        check_constant(verifier, instruction->index, tags) ? signature_of_member(verifier, instruction->index) : NULL;
    if (!signature)
        return false;

    const uint8_t *bytes = verifier->method->code.bytecode + instruction->bci;
    if (opcode == OP_invokeinterface && bytes[3] != signature->parameter_slots + 1)
        return verifier_fail(verifier, "Inconsistent args count operand in invokeinterface");
    if (opcode == OP_invokeinterface && bytes[4])
        return verifier_fail(verifier, "Fourth operand byte of invokeinterface must be zero");
    if (opcode == OP_invokedynamic && (bytes[3] || bytes[4]))
        return verifier_fail(verifier, "Third and fourth operand bytes of invokedynamic must be zero");
    const char *name = constant_member_name(verifier->file, instruction->index);
    if (*name == '<' && (opcode != OP_invokespecial || strcmp(name, "<init>") != 0 || signature->result != TYPE_TOP))
        return verifier_fail(verifier, "Illegal call to internal method");
    return true;
}

static bool check_class_operand(struct verifier *verifier, const struct instruction *instruction)
{
    if (!check_constant(verifier, instruction->index, TAG(CLASS)))
        return false;
    int dimensions = (int)type_dimensions(type_of_class(verifier, instruction->index));
    if (instruction->opcode == OP_new && dimensions)
        return verifier_fail(verifier, "Illegal new instruction");
    if (instruction->opcode == OP_anewarray && dimensions == MAX_ARRAY_DIMENSIONS)
        return verifier_fail(verifier, "Array with too many dimensions");
    if (instruction->opcode == OP_multianewarray && !dimensions)
        return verifier_fail(verifier, "Illegal constant pool index in multianewarray instruction");
    if (instruction->opcode == OP_multianewarray && (instruction->value == 0 || instruction->value > dimensions))
        return verifier_fail(verifier, "Illegal dimension in multianewarray instruction: %d", instruction->value);
    return !verifier->failed;
}

static bool check_switch(struct verifier *verifier, const struct instruction *instruction)
{
    for (uint32_t bci = instruction->bci + 1; bci % 4 && verifier->file->major_version < VERSION_INVOKE_DYNAMIC; bci++)
        if (verifier->method->code.bytecode[bci])
            return verifier_fail(verifier, "Nonzero padding byte in lookupswitch or tableswitch");
    for (uint32_t i = 1; i < instruction->case_count; i++)
        if (instruction_case_key(instruction, i - 1) >= instruction_case_key(instruction, i))
            return verifier_fail(verifier, "Bad lookupswitch instruction");
    return true;
}

static bool check_targets(struct verifier *verifier, const struct instruction *instruction)
{
    for (uint32_t i = 0; i < instruction_target_count(instruction); i++) {
        uint32_t target = instruction_target(instruction, i);
        if (starts_instruction(verifier, target))
            verifier->positions[target] |= AT_TARGET;
        else if (verifier->is_inferring)
            return verifier_fail(verifier, "Illegal target of jump or branch");
        else
            return verifier_fail(verifier, "Expecting a stackmap frame at branch target %d", (int32_t)target);
    }
    return true;
}

static bool check_local(struct verifier *verifier, const struct instruction *instruction)
{
    unsigned slots = descriptor_slots(instruction_local_type(instruction));
    if (instruction->index + slots <= verifier->method->code.max_locals)
        return true;
    if (verifier->is_inferring)
        return verifier_fail(verifier, "Illegal local variable number");
    if (slots == 2 && bytecode_info[instruction->opcode].flags & BC_LOADS)
        return verifier_fail(verifier, "get long/double overflows locals");
    return verifier_fail(verifier, "Local variable table overflow");
}

bool check_operands(struct verifier *verifier, const struct instruction *instruction)
{
    verifier->bci = instruction->bci;
    switch (instruction->opcode) {
    case OP_ldc:
    case OP_ldc2_w:
        return check_load_constant(verifier, instruction);
    case OP_getstatic ... OP_putfield:
        return check_field_access(verifier, instruction);
    case OP_invokevirtual ... OP_invokedynamic:
        return check_call(verifier, instruction);
    case OP_new:
    case OP_anewarray:
    case OP_multianewarray:
    case OP_checkcast:
    case OP_instanceof:
        return check_class_operand(verifier, instruction);
    case OP_newarray:
        return (instruction->value >= ARRAY_BOOLEAN && instruction->value <= ARRAY_LONG) ||
               verifier_fail(verifier, "Illegal newarray instruction");
    case OP_tableswitch:
    case OP_lookupswitch:
        return check_switch(verifier, instruction) && check_targets(verifier, instruction);
    case OP_jsr:
    case OP_ret:
        return verifier_fail(verifier, "Bad instruction: %02x", instruction->opcode);
    case OP_iload ... OP_aload:
    case OP_istore ... OP_astore:
    case OP_iinc:
        return check_local(verifier, instruction);
    default:
        return check_targets(verifier, instruction);
    }
}
