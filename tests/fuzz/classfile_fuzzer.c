/* A libFuzzer target: parses and verifies a class, then checks that accepted code is what the rest of the VM takes it
 * to be. Along every edge the reference maps must agree on the stack, and no local may come to life unassigned. */
#include "vm/classfile/bytecode.h"
#include "vm/classfile/null_message.h"
#include "vm/classfile/reference_map.h"
#include "vm/classfile/verifier.h"

#include <stdlib.h>

enum { MAX_CHECKED_SLOTS = 1024 };

struct frame_map {
    uint64_t bits[MAX_CHECKED_SLOTS / 64];
    unsigned depth;
};

struct walk {
    const struct code_attribute *code;
    const struct reference_maps *maps;
    uint8_t *is_seen;
    uint32_t *queue, queued;
};

struct moody_oracle {
    struct verifier_oracle base;
    uint32_t mood;
};

/* Mood 0 lets the most code through. The others answer by a hash of the question, and now and then fail. */
static enum verifier_answer answer(struct verifier_oracle *oracle, enum verifier_question question, const char *first,
                                   UNUSED const char *second, UNUSED const char *third)
{
    uint32_t mood = ((struct moody_oracle *)oracle)->mood;
    if (mood == 0)
        return question == ASK_ASSIGNABLE ? ANSWER_YES : ANSWER_NO;
    uint32_t choice = (hash_text(first) + question + mood) % 16;
    return choice == 0 ? ANSWER_FAILED : choice % 2 ? ANSWER_YES : ANSWER_NO;
}

static bool is_reference(const struct frame_map *map, unsigned slot)
{
    return map->bits[slot / 64] >> slot % 64 & 1;
}

static struct frame_map visit(struct walk *walk, uint32_t bci)
{
    if (!walk->is_seen[bci])
        walk->queue[walk->queued++] = bci;
    walk->is_seen[bci] = true;
    struct frame_map map;
    map.depth = reference_maps_at(walk->maps, bci, map.bits);
    ASSERT(map.depth <= walk->code->max_stack);
    return map;
}

static void check_edge(struct walk *walk, const struct frame_map *before, const struct instruction *instruction,
                       struct stack_effect effect, uint32_t target)
{
    struct frame_map after = visit(walk, target);
    unsigned locals = walk->code->max_locals;
    ASSERT(effect.pops <= before->depth && after.depth == before->depth - effect.pops + effect.pushes);
    for (unsigned slot = locals; slot < locals + before->depth - effect.pops; slot++)
        ASSERT(is_reference(&after, slot) == is_reference(before, slot));
    for (unsigned slot = 0; slot < locals; slot++) {
        if (bytecode_info[instruction->opcode].flags & BC_STORES && slot >= instruction->index &&
            slot - instruction->index < effect.pops)
            ASSERT(!is_reference(&after, slot) || is_reference(before, locals + before->depth - 1));
        else
            ASSERT(!is_reference(&after, slot) || is_reference(before, slot));
    }
}

static void check_handlers(struct walk *walk, const struct frame_map *before, uint32_t bci)
{
    for (uint32_t i = 0; i < walk->code->handler_count; i++) {
        struct exception_handler entry = walk->code->handlers[i];
        if (bci < entry.start || bci >= entry.end)
            continue;
        struct frame_map caught = visit(walk, entry.handler);
        ASSERT(caught.depth == 1 && is_reference(&caught, walk->code->max_locals));
        for (unsigned slot = 0; slot < walk->code->max_locals; slot++)
            ASSERT(!is_reference(&caught, slot) || is_reference(before, slot));
    }
}

static void check_method(const struct classfile *file, const struct method_info *method)
{
    const struct code_attribute *code = &method->code;
    size_t bytes;
    AUTO_FREE struct reference_maps *maps = reference_maps_compute(file, method, &bytes);
    AUTO_FREE uint8_t *is_seen = calloc(code->length, sizeof *is_seen);
    AUTO_FREE uint32_t *queue = calloc(code->length, sizeof *queue);
    if (!maps || !is_seen || !queue || code->max_locals + code->max_stack > MAX_CHECKED_SLOTS)
        return;
    struct walk walk = { code, maps, is_seen, queue, 0 };
    visit(&walk, 0);
    for (uint32_t done = 0; done < walk.queued; done++) {
        struct instruction instruction = bytecode_decode(code->bytecode, queue[done]);
        struct stack_effect effect = instruction_effect(file, &instruction);
        struct frame_map before = visit(&walk, instruction.bci);
        ASSERT(instruction.opcode != OP_aload || is_reference(&before, instruction.index));
        for (uint32_t i = 0; i < instruction_target_count(&instruction); i++)
            check_edge(&walk, &before, &instruction, effect, instruction_target(&instruction, i));
        if (!(bytecode_info[instruction.opcode].flags & BC_STOPS))
            check_edge(&walk, &before, &instruction, effect, instruction.bci + instruction.length);
        check_handlers(&walk, &before, instruction.bci);
        if (done % 16 == 3)
            free(null_pointer_message(file, method, instruction.bci));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct class_error error;
    uint32_t choices = hash_bytes(data, size);
    unsigned options = (choices & 1 ? CLASSFILE_BORROWED : 0) | (choices & 2 ? CLASSFILE_PREVIEW : 0);
    struct moody_oracle oracle = { { .ask = answer, .is_hidden = (choices & 28) == 0 },
                                   choices & 96 ? 0 : choices >> 8 };
    struct classfile *file =
        classfile_parse((struct bytes){ data, size }, choices & 128 ? "Name" : NULL, options, &error);
    ASSERT(file || (error.type && error.message[0]));
    if (file && verify_class(file, &oracle.base, &error))
        for (unsigned i = 0; i < file->method_count; i++)
            if (file->methods[i].code.bytecode)
                check_method(file, &file->methods[i]);
    classfile_free(file);
    return 0;
}
