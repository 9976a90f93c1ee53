/* Verification by type inference (JVMS 4.10.2), for code without stack maps. Subroutines are already expanded.
 * References merge to sets of names, not to a common superclass, so a class is loaded only if a use depends on it. */
#include "vm/classfile/verification.h"

#include <string.h>

static struct type_frame *copy_frame(struct verifier *verifier, const struct type_frame *frame)
{
    size_t slots = (size_t)frame->local_count + frame->depth;
    struct type_frame *copy =
        verifier_allocate(verifier, &verifier->method_memory, sizeof *copy + slots * sizeof(vtype));
    if (!copy)
        return NULL;
    *copy = *frame;
    copy->locals = memcpy(copy + 1, frame->locals, frame->local_count * sizeof(vtype));
    copy->stack = memcpy(copy->locals + frame->local_count, frame->stack, frame->depth * sizeof(vtype));
    return copy;
}

/* Says whether `known` changed. */
static bool merge_slot(struct verifier *verifier, vtype *known, vtype arriving)
{
    vtype before = *known;
    if (before != arriving)
        *known = type_merge(verifier, before, arriving);
    return *known != before;
}

static bool merge_into(struct verifier *verifier, struct type_frame *known, const struct type_frame *frame)
{
    if (known->depth != frame->depth)
        return verifier_fail(verifier, "Inconsistent stack height %u != %u", frame->depth, known->depth);
    bool changed = frame->this_is_uninitialized && !known->this_is_uninitialized;
    known->this_is_uninitialized |= frame->this_is_uninitialized;
    for (uint32_t i = 0; i < known->depth; i++) {
        changed |= merge_slot(verifier, &known->stack[i], frame->stack[i]);
        if (known->stack[i] == TYPE_TOP && frame->stack[i] != TYPE_TOP)
            return verifier_fail(verifier, "Mismatched stack types");
    }
    for (uint32_t i = 0; i < known->local_count; i++)
        changed |= merge_slot(verifier, &known->locals[i], frame_local(frame, i));
    return verifier_spend(verifier, 1 + known->local_count + known->depth) && changed;
}

static void merge_frames(struct verifier *verifier, const struct type_frame *frame, uint32_t target,
                         UNUSED enum edge_kind kind)
{
    struct type_frame **known = &verifier->frames[target];
    if (frame->depth > verifier->method->code.max_stack)
        verifier_fail(verifier, "Stack size too large");
    else if (!*known)
        *known = copy_frame(verifier, frame);
    else if (!merge_into(verifier, *known, frame))
        return;
    verifier->positions[target] |= AT_CHANGED;
}

/* Walks from a frame to the end of its straight line of code. */
static void walk(struct verifier *verifier, uint32_t bci)
{
    const struct code_attribute *code = &verifier->method->code;
    verifier->positions[bci] &= ~AT_CHANGED;
    enter_frame(verifier, bci);
    do {
        struct instruction instruction = bytecode_decode(code->bytecode, bci);
        apply_rules(verifier, &instruction);
        if (bytecode_info[instruction.opcode].flags & BC_STOPS)
            return;
        bci += instruction.length;
        if (bci == code->length)
            verifier_fail(verifier, "Falling off the end of the code");
    } while (!verifier->failed && !(verifier->positions[bci] & AT_TARGET));
    if (!verifier->failed)
        merge_frames(verifier, &verifier->frame, bci, EDGE_FALL_THROUGH);
}

void infer_types(struct verifier *verifier)
{
    const struct code_attribute *code = &verifier->method->code;
    for (uint32_t bci = 0; bci < code->length;) {
        struct instruction instruction = bytecode_decode(code->bytecode, bci);
        if (!check_operands(verifier, &instruction))
            return;
        bci += instruction.length;
    }
    verifier->flow = merge_frames;
    merge_frames(verifier, &verifier->frame, 0, EDGE_FALL_THROUGH);

    /* Sweeps in the code's order settle compiled code in a few rounds. */
    for (bool changed = true; changed && verifier_spend(verifier, code->length / 2);) {
        changed = false;
        for (uint32_t bci = 0; bci < code->length && !verifier->failed; bci++) {
            if (verifier->positions[bci] & AT_CHANGED) {
                walk(verifier, bci);
                changed = true;
            }
        }
    }
}
