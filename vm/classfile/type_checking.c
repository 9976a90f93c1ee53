/* Verification by type checking (JVMS 4.10.1): one pass over the code, against the frames of its StackMapTable. */
#include "vm/classfile/verification.h"

#include <string.h>

#define NO_POSITION UINT32_MAX
#define FORMAT_ERROR "StackMapTable format error: "

/* The first of each range of frame types (JVMS 4.7.4). */
enum frame_type {
    FRAME_SAME = 0,
    FRAME_ONE_ITEM = 64,
    FRAME_RESERVED = 128,
    FRAME_ONE_ITEM_EXTENDED = 247,
    FRAME_CHOP = 248,
    FRAME_SAME_EXTENDED = 251,
    FRAME_FULL = 255,
};

struct table_reader {
    struct verifier *verifier;
    struct bytes rest;
};

static bool fail_reading(const struct table_reader *reader, const char *problem)
{
    reader->verifier->table_is_unreadable |= !reader->verifier->failed;
    return verifier_fail_format(reader->verifier, FORMAT_ERROR "%s", problem);
}

static unsigned read_number(struct table_reader *reader, unsigned size)
{
    if (reader->rest.length < size)
        return fail_reading(reader, "access beyond the end of attribute");
    const uint8_t *bytes = reader->rest.data;
    reader->rest = (struct bytes){ bytes + size, reader->rest.length - size };
    return size == 1 ? *bytes : read_u16(bytes);
}

static vtype read_type(struct table_reader *reader)
{
    struct verifier *verifier = reader->verifier;
    const struct code_attribute *code = &verifier->method->code;
    unsigned tag = read_number(reader, 1);
    if (tag < TYPE_NAMED)
        return tag;
    if (tag > TYPE_UNINITIALIZED)
        return fail_reading(reader, "bad verification type");
    unsigned operand = read_number(reader, 2);
    if (tag == TYPE_NAMED && constant_is(verifier->file, operand, CONSTANT_CLASS))
        return type_of_class(verifier, operand);
    if (tag == TYPE_NAMED)
        return fail_reading(reader, "bad class index");
    if (operand < code->length && verifier->positions[operand] & AT_INSTRUCTION && code->bytecode[operand] == OP_new)
        return operand * TYPE_NUMBER + TYPE_UNINITIALIZED;
    return verifier_fail_format(verifier, FORMAT_ERROR "bad offset for Uninitialized");
}

/* Adds `count` types to a frame's stack, or to a new copy of its locals. */
static void read_types(struct table_reader *reader, struct type_frame *frame, unsigned count, bool is_stack)
{
    struct verifier *verifier = reader->verifier;
    uint32_t *length = is_stack ? &frame->depth : &frame->local_count;
    uint32_t room =
        LESSER(*length + 2 * count, is_stack ? verifier->method->code.max_stack : verifier->method->code.max_locals);
    vtype **types = is_stack ? &frame->stack : &frame->locals;
    vtype *copy = count ? verifier_allocate(verifier, &verifier->method_memory, room * sizeof *copy) : NULL;
    if (!copy)
        return;
    *types = memcpy(copy, *types, *length * sizeof *copy);
    for (; count > 0 && !verifier->failed; count--) {
        vtype type = read_type(reader);
        if (*length + type_slots(type) > room) {
            verifier_fail_format(verifier, FORMAT_ERROR "bad type array size");
            return;
        }
        /* No instruction could ever take such an entry. Refusing it spares the collector and the compilers a stack on
         * which a reference on one path is a number on another. */
        if (is_stack && type == TYPE_TOP)
            verifier_fail(verifier, "Bad type on operand stack: a stack map frame has top there");
        copy[*length] = type;
        *length += type_slots(type);
        frame->this_is_uninitialized |= type == TYPE_UNINITIALIZED_THIS;
    }
}

static void chop_locals(struct verifier *verifier, struct type_frame *frame, unsigned count)
{
    for (; count > 0 && frame->local_count > 0; count--)
        frame->local_count -= frame->local_count > 1 ? type_slots(frame->locals[frame->local_count - 2]) : 1;
    if (count > 0)
        verifier_fail_format(verifier, FORMAT_ERROR "bad type array size");
    verifier_spend(verifier, frame->local_count);
    frame->this_is_uninitialized = false;
    for (uint32_t i = 0; i < frame->local_count; i++)
        frame->this_is_uninitialized |= frame->locals[i] == TYPE_UNINITIALIZED_THIS;
}

/* Turns a copy of the previous frame into the next, and returns its offset delta. Frames share unchanged locals. */
static unsigned read_frame(struct table_reader *reader, struct type_frame *frame)
{
    unsigned type = read_number(reader, 1);
    if (type >= FRAME_RESERVED && type < FRAME_ONE_ITEM_EXTENDED)
        return fail_reading(reader, "reserved frame type");
    unsigned delta = type < FRAME_RESERVED ? type % FRAME_ONE_ITEM : read_number(reader, 2);
    frame->depth = 0;
    if (type == FRAME_FULL) {
        frame->local_count = 0;
        frame->this_is_uninitialized = false;
        read_types(reader, frame, read_number(reader, 2), false);
        read_types(reader, frame, read_number(reader, 2), true);
    } else if (type >= FRAME_SAME_EXTENDED) {
        read_types(reader, frame, type - FRAME_SAME_EXTENDED, false);
    } else if (type >= FRAME_CHOP) {
        chop_locals(reader->verifier, frame, FRAME_SAME_EXTENDED - type);
    } else if (type >= FRAME_ONE_ITEM) {
        read_types(reader, frame, 1, true);
    }
    return delta;
}

static bool read_table(struct verifier *verifier)
{
    const struct code_attribute *code = &verifier->method->code;
    if (!code->stack_map_table.length)
        return true;
    struct table_reader reader = { verifier, code->stack_map_table };
    struct type_frame frame = verifier->frame;
    vtype *locals = verifier_allocate(verifier, &verifier->method_memory, frame.local_count * sizeof *locals);
    if (!locals)
        return false;
    frame.locals = memcpy(locals, frame.locals, frame.local_count * sizeof *locals);

    uint32_t bci = NO_POSITION;
    unsigned count = read_number(&reader, 2);
    for (; count > 0 && reader.rest.length; count--) {
        bci += read_frame(&reader, &frame) + 1;
        if (bci >= code->length || !(verifier->positions[bci] & AT_INSTRUCTION))
            return verifier_fail(verifier, "StackMapTable error: bad offset");
        verifier->frames[bci] = verifier_allocate(verifier, &verifier->method_memory, sizeof frame);
        if (!verifier->frames[bci])
            return false;
        *verifier->frames[bci] = frame;
    }
    bool has_excess = reader.rest.length && bci != NO_POSITION; /* HotSpot ignores what follows a count of zero */
    return count || has_excess ? fail_reading(&reader, "wrong attribute size") : !verifier->failed;
}

static void fail_edge(struct verifier *verifier, uint32_t target, enum edge_kind kind)
{
    if (kind == EDGE_BRANCH)
        verifier_fail(verifier, "Inconsistent stackmap frames at branch target %u", target);
    else if (kind == EDGE_EXCEPTION)
        verifier_fail(verifier, "Stack map does not match the one at exception handler %u", target);
    else
        verifier_fail(verifier, "Instruction type does not match stack map");
}

static void compare_frames(struct verifier *verifier, const struct type_frame *frame, uint32_t target,
                           enum edge_kind kind)
{
    const struct type_frame *declared = verifier->frames[target];
    if (!declared) {
        verifier_fail(verifier, "Expecting a stackmap frame at branch target %u", target);
        return;
    }
    if (frame->depth != declared->depth || (frame->this_is_uninitialized && !declared->this_is_uninitialized))
        fail_edge(verifier, target, kind);
    uint32_t slots = declared->local_count + declared->depth;
    verifier_spend(verifier, 1 + slots);
    for (uint32_t slot = 0; slot < slots && !verifier->failed; slot++) {
        bool is_local = slot < declared->local_count;
        uint32_t index = is_local ? slot : slot - declared->local_count;
        vtype found = is_local ? frame_local(frame, index) : frame->stack[index];
        vtype wanted = is_local ? declared->locals[index] : declared->stack[index];
        if (found != wanted && !type_is_assignable(verifier, found, wanted) && !verifier->failed) {
            fail_edge(verifier, target, kind);
            verifier_explain(verifier, found, is_local ? "locals" : "stack", index, wanted);
        }
    }
}

void check_types(struct verifier *verifier)
{
    const struct code_attribute *code = &verifier->method->code;
    if (!read_table(verifier))
        return;
    verifier->flow = compare_frames;
    bool is_reached = true;
    for (uint32_t bci = 0; bci < code->length && !verifier->failed;) {
        verifier->bci = bci;
        if (verifier->frames[bci]) {
            if (is_reached)
                compare_frames(verifier, &verifier->frame, bci, EDGE_FALL_THROUGH);
            enter_frame(verifier, bci);
        } else if (!is_reached) {
            verifier_fail(verifier, "Expecting a stack map frame");
        }
        struct instruction instruction = bytecode_decode(code->bytecode, bci);
        if (check_operands(verifier, &instruction))
            apply_rules(verifier, &instruction);
        is_reached = !(bytecode_info[instruction.opcode].flags & BC_STOPS);
        bci += instruction.length;
    }
    if (is_reached)
        verifier_fail(verifier, "Control flow falls through code end");
}
