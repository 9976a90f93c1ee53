/* Telling the initialisers that a template may run ahead of time: those that stay inside their own class, as the ones
 * for constant tables, enums and assertions do. */
#include "vm/classfile/bytecode.h"
#include "vm/link/class.h"
#include "vm/link/rehearsal.h"

#include <string.h>

enum { MOST_DEPTH = 4 };

static bool stays_inside(const struct shape *shape, const struct method *method, unsigned depth);

static bool is_member(const struct classfile *file, unsigned constant, const char *class_name, const char *name)
{
    return strcmp(constant_member_class(file, constant), class_name) == 0 &&
           strcmp(constant_member_name(file, constant), name) == 0;
}

static bool call_stays_inside(const struct shape *shape, struct instruction call, unsigned depth)
{
    const struct classfile *file = shape->file;
    /* An app with assertions in the boot loader's classes has no template. */
    if (call.opcode == OP_invokevirtual)
        return shape->flags & SHAPE_BOOT && is_member(file, call.index, "java/lang/Class", "desiredAssertionStatus");
    if (file->constants[call.index].first != file->this_class)
        return is_member(file, call.index, "java/lang/Object", "<init>") ||
               is_member(file, call.index, "java/lang/Enum", "<init>");
    const struct method *callee = shape_declared_method(shape, constant_member_name(file, call.index),
                                                        constant_member_descriptor(file, call.index));
    return callee && depth < MOST_DEPTH && stays_inside(shape, callee, depth + 1);
}

static bool instruction_stays_inside(const struct shape *shape, struct instruction instruction, unsigned depth)
{
    const struct classfile *file = shape->file;
    unsigned constant = instruction.index;
    switch (instruction.opcode) {
    case OP_ldc:
    case OP_ldc2_w:
        return file->tags[constant] <= CONSTANT_STRING;
    case OP_getstatic:
    case OP_putstatic:
    case OP_getfield:
    case OP_putfield:
        return file->constants[constant].first == file->this_class &&
               shape_declared_field(shape, constant_member_name(file, constant),
                                    constant_member_descriptor(file, constant));
    case OP_new:
        return !(shape->flags & SHAPE_FINALIZABLE) &&
               (constant == file->this_class || strcmp(file->constants[constant].text, "java/lang/Object") == 0);
    case OP_invokevirtual:
    case OP_invokespecial:
    case OP_invokestatic:
        return call_stays_inside(shape, instruction, depth);
    case OP_invokeinterface:
    case OP_invokedynamic:
    case OP_athrow:
        return false;
    default:
        return true;
    }
}

static bool stays_inside(const struct shape *shape, const struct method *method, unsigned depth)
{
    const struct code_attribute *code = &method->info->code;
    if (method->kind != METHOD_BYTECODE)
        return false;
    for (uint32_t bci = 0; bci < code->length; bci += bytecode_length(code->bytecode, bci))
        if (!instruction_stays_inside(shape, bytecode_decode(code->bytecode, bci), depth))
            return false;
    return true;
}

static bool own_initialiser_is_inert(char *base, const struct shape *shape)
{
    const struct method *initialiser = shape_declared_method(shape, "<clinit>", "()V");
    /* A hidden class's only takes the constants that the class was defined with. */
    return !initialiser || class_state(base, shape) == CLASS_INITIALISED || shape->flags & SHAPE_HIDDEN ||
           stays_inside(shape, initialiser, 0);
}

bool initialiser_is_inert(char *base, const struct shape *shape)
{
    for (uint32_t i = 0; !shape_is_interface(shape) && i < shape->all_interface_count; i++)
        if (shape->all_interfaces[i]->flags & SHAPE_HAS_DEFAULTS &&
            !own_initialiser_is_inert(base, shape->all_interfaces[i]))
            return false;
    for (; shape; shape = shape->super)
        if (!own_initialiser_is_inert(base, shape))
            return false;
    return true;
}
