/* What each instruction requires of a frame, and what it leaves (JVMS 4.10.1.9). Its operands are already checked. */
#include "vm/classfile/verification.h"

#include <string.h>

#define BAD_OPERAND "Bad type on operand stack"

static vtype type_of_letter(char letter)
{
    static const uint8_t types[] = {
        ['I'] = TYPE_INT, ['F'] = TYPE_FLOAT, ['J'] = TYPE_LONG, ['D'] = TYPE_DOUBLE, ['A'] = TYPE_ANY_REFERENCE,
    };
    return types[(uint8_t)letter];
}

/* The stack and the locals */

static void push_slot(struct verifier *verifier, vtype type)
{
    struct type_frame *frame = &verifier->frame;
    if (frame->depth < verifier->method->code.max_stack)
        frame->stack[frame->depth++] = type;
    else
        verifier_fail(verifier, "Operand stack overflow");
}

/* TYPE_TOP stands for void. */
static void push(struct verifier *verifier, vtype type)
{
    if (type != TYPE_TOP)
        push_slot(verifier, type);
    if (type_slots(type) == 2)
        push_slot(verifier, TYPE_TOP);
}

static bool pop_slots(struct verifier *verifier, unsigned count)
{
    if (verifier->frame.depth < count)
        return verifier_fail(verifier, "Operand stack underflow");
    verifier->frame.depth -= count;
    return true;
}

/* Whether `found`, which was just popped, is a `wanted`. */
static bool require(struct verifier *verifier, vtype found, vtype wanted, const char *complaint)
{
    if (found == wanted || type_is_assignable(verifier, found, wanted))
        return true;
    if (!verifier->failed && !verifier_fail(verifier, "%s", complaint))
        verifier_explain(verifier, found, "stack", verifier->frame.depth, wanted);
    return false;
}

/* Returns the type found, or TYPE_NULL after a failure. */
static vtype pop(struct verifier *verifier, vtype wanted)
{
    if (!pop_slots(verifier, type_slots(wanted)))
        return TYPE_NULL;
    vtype found = verifier->frame.stack[verifier->frame.depth];
    return require(verifier, found, wanted, BAD_OPERAND) ? found : TYPE_NULL;
}

static vtype load(struct verifier *verifier, unsigned index, vtype wanted)
{
    vtype found = frame_local(&verifier->frame, index);
    if (!type_is_assignable(verifier, found, wanted) && !verifier->failed &&
        !verifier_fail(verifier, "Bad local variable type"))
        verifier_explain(verifier, found, "locals", index, wanted);
    return found;
}

static void store(struct verifier *verifier, unsigned index, vtype type)
{
    struct type_frame *frame = &verifier->frame;
    unsigned end = index + type_slots(type);
    if (frame_local(frame, index) == type)
        return;
    if (end > frame->local_count) {
        verifier_spend(verifier, (end - frame->local_count) / 4);
        memset(frame->locals + frame->local_count, 0, (end - frame->local_count) * sizeof type);
        frame->local_count = end;
    }
    if (index > 0 && type_slots(frame->locals[index - 1]) == 2)
        frame->locals[index - 1] = TYPE_TOP;
    frame->locals[end - 1] = TYPE_TOP;
    frame->locals[index] = type;
    verifier->handlers_are_stale = true;
}

/* Neither the entries taken nor those that move may start with the second half of a long or a double. */
static void shuffle(struct verifier *verifier, const struct bytecode_info *info)
{
    vtype taken[4];
    size_t count = strlen(info->pops);
    if (!pop_slots(verifier, count))
        return;
    memcpy(taken, verifier->frame.stack + verifier->frame.depth, count * sizeof *taken);
    if (taken[0] == TYPE_TOP || (*info->pushes && taken[*info->pushes - '0'] == TYPE_TOP))
        verifier_fail(verifier, BAD_OPERAND);
    for (const char *entry = info->pushes; *entry; entry++)
        push_slot(verifier, taken[*entry - '0']);
}

/* Arrays */

/* `element` is a primitive's descriptor, A for references, or 0 for any. */
static bool is_array_of(vtype type, char element)
{
    if (type_kind(type) != TYPE_NAMED || type_dimensions(type) == 0)
        return false;
    unsigned found = type_kind(type_component(type)) == TYPE_NAMED ? 'A' : type_number(type);
    return !element || found == (unsigned)element || (found == 'Z' && element == 'B');
}

/* Returns the type of the elements, if they are references. */
static vtype pop_array(struct verifier *verifier, enum opcode opcode, char element)
{
    vtype array = pop(verifier, TYPE_ANY_REFERENCE), component = TYPE_NULL;
    struct type_list members = type_members(verifier, &array);
    for (uint32_t i = 0; array != TYPE_NULL && i < members.count && verifier_spend(verifier, 1); i++) {
        if (!is_array_of(members.items[i], element))
            verifier_fail(verifier, BAD_OPERAND " in %s", bytecode_info[opcode].name);
        else if (opcode == OP_aaload)
            component = type_merge(verifier, component, type_component(members.items[i]));
    }
    return component;
}

static void access_array(struct verifier *verifier, enum opcode opcode)
{
    const struct bytecode_info *info = &bytecode_info[opcode];
    bool is_store = opcode >= OP_iastore;
    char element = "IJFDABCS"[opcode - (is_store ? OP_iastore : OP_iaload)];
    if (is_store)
        pop(verifier, element == 'A' ? TYPE_OBJECT : type_of_letter(info->pops[2]));
    pop(verifier, TYPE_INT);
    vtype component = pop_array(verifier, opcode, element);
    if (!is_store)
        push(verifier, element == 'A' ? component : type_of_letter(*info->pushes));
}

/* Members */

static vtype holder_of(struct verifier *verifier, unsigned member)
{
    return type_of_class(verifier, verifier->file->constants[member].first);
}

static bool is_protected_elsewhere(struct verifier *verifier, unsigned member)
{
    const struct classfile *file = verifier->file;
    vtype holder = holder_of(verifier, member);
    return holder != verifier->this_type && !type_dimensions(holder) &&
           verifier_ask(verifier, ASK_PROTECTED, holder, constant_member_name(file, member),
                        constant_member_descriptor(file, member));
}

/* JVMS 4.10.1.8: another package's protected member may be reached only through an object of this class. */
static void check_protected(struct verifier *verifier, const struct instruction *instruction, vtype receiver)
{
    const struct classfile *file = verifier->file;
    if (receiver == verifier->this_type || receiver == TYPE_NULL ||
        !is_protected_elsewhere(verifier, instruction->index))
        return;
    bool is_clone = instruction->opcode == OP_invokevirtual && holder_of(verifier, instruction->index) == TYPE_OBJECT &&
                    strcmp(constant_member_name(file, instruction->index), "clone") == 0;
    struct type_list members = type_members(verifier, &receiver);
    for (uint32_t i = 0; i < members.count && verifier_spend(verifier, 1); i++) {
        vtype member = members.items[i];
        bool allowed = type_dimensions(member)
                           ? is_clone
                           : member != TYPE_OBJECT && type_is_assignable(verifier, member, verifier->this_type);
        if (!allowed)
            verifier_fail(verifier, "Bad access to protected data in %s", bytecode_info[instruction->opcode].name);
    }
}

static bool declares_field(struct verifier *verifier, unsigned member)
{
    const struct classfile *file = verifier->file;
    const char *name = constant_member_name(file, member), *descriptor = constant_member_descriptor(file, member);
    size_t cost = 1 + (strlen(name) + strlen(descriptor)) / 32;
    for (unsigned i = 0; i < file->field_count && verifier_spend(verifier, cost); i++)
        if (strcmp(file->fields[i].name, name) == 0 && strcmp(file->fields[i].descriptor, descriptor) == 0)
            return true;
    return false;
}

static void access_field(struct verifier *verifier, const struct instruction *instruction)
{
    const struct signature *signature = signature_of_member(verifier, instruction->index);
    if (!signature)
        return;
    enum opcode opcode = instruction->opcode;
    if (opcode == OP_putstatic || opcode == OP_putfield)
        pop(verifier, signature->result);
    if (opcode == OP_getfield)
        check_protected(verifier, instruction, pop(verifier, holder_of(verifier, instruction->index)));
    if (opcode == OP_getstatic || opcode == OP_getfield)
        push(verifier, signature->result);
    if (opcode != OP_putfield || !pop_slots(verifier, 1))
        return;

    /* A constructor may set its own class's fields before it calls another. */
    vtype receiver = verifier->frame.stack[verifier->frame.depth], holder = holder_of(verifier, instruction->index);
    if (receiver == TYPE_UNINITIALIZED_THIS && holder == verifier->this_type &&
        declares_field(verifier, instruction->index))
        return;
    if (require(verifier, receiver, holder, BAD_OPERAND " in putfield"))
        check_protected(verifier, instruction, receiver);
}

static void flow_to_handlers(struct verifier *verifier)
{
    const struct code_attribute *code = &verifier->method->code;
    for (uint32_t i = 0; i < code->handler_count && verifier_spend(verifier, 1); i++) {
        struct exception_handler entry = code->handlers[i];
        if (verifier->bci < entry.start || verifier->bci >= entry.end)
            continue;
        vtype exception = entry.catch_type ? type_of_class(verifier, entry.catch_type) : TYPE_THROWABLE;
        struct type_frame frame = verifier->frame;
        frame.stack = &exception;
        frame.depth = 1;
        verifier->flow(verifier, &frame, entry.handler, EDGE_EXCEPTION);
    }
    verifier->handlers_are_stale = false;
}

static bool is_direct_superclass(struct verifier *verifier, vtype type)
{
    return verifier->file->super_class && type == type_of_class(verifier, verifier->file->super_class);
}

static void replace_type(vtype *types, uint32_t count, vtype old, vtype new)
{
    for (uint32_t i = 0; i < count; i++)
        if (types[i] == old)
            types[i] = new;
}

static void call_constructor(struct verifier *verifier, unsigned member)
{
    struct type_frame *frame = &verifier->frame;
    vtype receiver = pop(verifier, TYPE_ANY_REFERENCE), holder = holder_of(verifier, member);
    bool is_this = receiver == TYPE_UNINITIALIZED_THIS;
    if (is_this) {
        if (holder != verifier->this_type && !is_direct_superclass(verifier, holder))
            verifier_fail(verifier, "Bad <init> method call");
    } else if (type_kind(receiver) == TYPE_UNINITIALIZED) {
        /* A stack map may name a `new` further on, whose operand is not checked yet. */
        unsigned class = read_u16(verifier->method->code.bytecode + type_number(receiver) + 1);
        if (!constant_is(verifier->file, class, CONSTANT_CLASS) || type_of_class(verifier, class) != holder)
            verifier_fail(verifier, "Call to wrong <init> method");
        else if (is_protected_elsewhere(verifier, member))
            verifier_fail(verifier, "Bad access to protected <init> method");
    } else {
        verifier_fail(verifier, "Bad operand type when invoking <init>");
    }
    if (!verifier_spend(verifier, frame->local_count + frame->depth))
        return;
    replace_type(frame->locals, frame->local_count, receiver, is_this ? verifier->this_type : holder);
    replace_type(frame->stack, frame->depth, receiver, is_this ? verifier->this_type : holder);

    /* Handlers see the object both ways, so they can do nothing with one whose constructor threw. */
    flow_to_handlers(verifier);
    if (is_this)
        frame->this_is_uninitialized = false;
}

static void check_special_holder(struct verifier *verifier, vtype holder)
{
    const struct index_list *interfaces = &verifier->file->interfaces;
    if (holder == verifier->this_type || holder == TYPE_OBJECT || is_direct_superclass(verifier, holder))
        return;
    for (unsigned i = 0; i < interfaces->count && verifier_spend(verifier, 1); i++)
        if (type_of_class(verifier, interfaces->items[i]) == holder)
            return;
    if (!type_is_assignable(verifier, verifier->this_type, holder))
        verifier_fail(verifier, "Bad invokespecial instruction: current class isn't assignable to reference class.");
    else if (verifier_ask(verifier, ASK_INTERFACE, holder, NULL, NULL))
        verifier_fail(verifier,
                      "Bad invokespecial instruction: interface method to invoke is not in a direct superinterface.");
}

static void call(struct verifier *verifier, const struct instruction *instruction)
{
    unsigned member = instruction->index;
    const struct signature *signature = signature_of_member(verifier, member);
    if (!signature)
        return;
    bool is_constructor = *constant_member_name(verifier->file, member) == '<';
    if (instruction->opcode == OP_invokespecial && !is_constructor)
        check_special_holder(verifier, holder_of(verifier, member));
    for (uint32_t i = signature->parameter_count; i-- > 0 && !verifier->failed;)
        pop(verifier, signature->parameters[i]);

    if (is_constructor)
        call_constructor(verifier, member);
    else if (instruction->opcode == OP_invokespecial)
        pop(verifier, verifier->this_type);
    else if (instruction->opcode == OP_invokevirtual)
        check_protected(verifier, instruction, pop(verifier, holder_of(verifier, member)));
    else if (instruction->opcode == OP_invokeinterface)
        pop(verifier, holder_of(verifier, member));
    push(verifier, signature->result);
}

/* The rest */

static void load_constant(struct verifier *verifier, unsigned index)
{
    push(verifier, type_of_descriptor(verifier, constant_descriptor(verifier->file, index)));
}

static void return_value(struct verifier *verifier, char letter)
{
    vtype value = pop(verifier, type_of_letter(letter));
    if (verifier->result == TYPE_TOP)
        verifier_fail(verifier, "Method does not expect a return value");
    else
        require(verifier, value, verifier->result, "Bad return type");
}

static void return_nothing(struct verifier *verifier)
{
    if (verifier->result != TYPE_TOP)
        verifier_fail(verifier, "Method expects a return value");
    else if (verifier->frame.this_is_uninitialized)
        verifier_fail(verifier, "Constructor must call super() or this() before return");
}

static void apply_listed_effect(struct verifier *verifier, const struct bytecode_info *info)
{
    for (size_t i = strlen(info->pops); i-- > 0;)
        pop(verifier, type_of_letter(info->pops[i]));
    push(verifier, type_of_letter(*info->pushes));
}

static void execute(struct verifier *verifier, const struct instruction *instruction)
{
    const struct bytecode_info *info = &bytecode_info[instruction->opcode];
    unsigned index = instruction->index;
    switch (instruction->opcode) {
    case OP_aconst_null:
        push(verifier, TYPE_NULL);
        break;
    case OP_ldc:
    case OP_ldc2_w:
        load_constant(verifier, index);
        break;
    case OP_iload ... OP_aload:
        push(verifier, load(verifier, index, type_of_letter(*info->pushes)));
        break;
    case OP_istore ... OP_astore:
        store(verifier, index, pop(verifier, type_of_letter(*info->pops)));
        break;
    case OP_iinc:
        load(verifier, index, TYPE_INT);
        break;
    case OP_iaload ... OP_saload:
    case OP_iastore ... OP_sastore:
        access_array(verifier, instruction->opcode);
        break;
    case OP_arraylength:
        pop_array(verifier, OP_arraylength, 0);
        push(verifier, TYPE_INT);
        break;
    case OP_pop ... OP_swap:
        shuffle(verifier, info);
        break;
    case OP_ireturn ... OP_areturn:
        return_value(verifier, *info->pops);
        break;
    case OP_return:
        return_nothing(verifier);
        break;
    case OP_getstatic ... OP_putfield:
        access_field(verifier, instruction);
        break;
    case OP_invokevirtual ... OP_invokedynamic:
        call(verifier, instruction);
        break;
    case OP_new:
        push(verifier, instruction->bci * TYPE_NUMBER + TYPE_UNINITIALIZED);
        break;
    case OP_newarray:
        pop(verifier, TYPE_INT);
        push(verifier, NAMED_TYPE(array_type_descriptor(instruction->value)) + TYPE_DIMENSION);
        break;
    case OP_anewarray:
        pop(verifier, TYPE_INT);
        push(verifier, type_of_class(verifier, index) + TYPE_DIMENSION);
        break;
    case OP_multianewarray:
        for (int i = 0; i < instruction->value; i++)
            pop(verifier, TYPE_INT);
        push(verifier, type_of_class(verifier, index));
        break;
    case OP_athrow:
        pop(verifier, TYPE_THROWABLE);
        break;
    case OP_checkcast:
    case OP_instanceof:
        pop(verifier, TYPE_OBJECT);
        push(verifier, instruction->opcode == OP_checkcast ? type_of_class(verifier, index) : TYPE_INT);
        break;
    default:
        apply_listed_effect(verifier, info);
    }
}

void apply_rules(struct verifier *verifier, const struct instruction *instruction)
{
    verifier->bci = instruction->bci;
    if (verifier->handlers_are_stale || verifier->positions[instruction->bci] & AT_RANGE_START)
        flow_to_handlers(verifier);
    if (verifier_spend(verifier, 4))
        execute(verifier, instruction);
    for (uint32_t i = 0; i < instruction_target_count(instruction) && !verifier->failed; i++)
        verifier->flow(verifier, &verifier->frame, instruction_target(instruction, i), EDGE_BRANCH);
}

void enter_frame(struct verifier *verifier, uint32_t bci)
{
    const struct type_frame *source = verifier->frames[bci];
    struct type_frame *frame = &verifier->frame;
    verifier_spend(verifier, (source->local_count + source->depth) / 4);
    memcpy(frame->locals, source->locals, source->local_count * sizeof *frame->locals);
    memcpy(frame->stack, source->stack, source->depth * sizeof *frame->stack);
    frame->local_count = source->local_count;
    frame->depth = source->depth;
    frame->this_is_uninitialized = source->this_is_uninitialized;
    verifier->handlers_are_stale = true;
}
