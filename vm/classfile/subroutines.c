/* Expands jsr and ret in place, so that nothing after the parser knows of subroutines.
 *
 * Each jsr gets a copy of the instructions that its subroutine reaches, leaving out those that the copies around it
 * have: a jump or an exception to one of these leaves the subroutine. jsr becomes aconst_null and goto, and ret becomes
 * goto. The result is verified like any other code, so safety rests on nothing here.
 *
 * Limits: 65,535 bytes and as many handlers after expansion, MAX_DEPTH subroutines within one another, and the file's
 * `expansion_budget`. */
#include "vm/classfile/bytecode.h"
#include "vm/classfile/parser.h"

#include <string.h>

enum { MAX_DEPTH = 32, MAX_SETUP_INSTRUCTIONS = 16, NO_LOCAL = -1, NO_LINE = -1 };

/* A place in the new code. Label 0 is none. */
struct label {
    uint32_t start, end;
};

/* An offset to fill in once all labels are placed. */
struct patch {
    uint32_t position, origin, label;
    bool is_far;
};

/* What is known of a position in the old code. */
struct source {
    uint32_t label; /* of its copy in the current chain of calls */
    int32_t line;
    bool starts_instruction, starts_subroutine;
};

/* One copy of a subroutine, or of the method's main body. */
struct copy {
    const struct copy *caller;
    unsigned depth;
    uint32_t entry;
    uint32_t return_label;
    int address_local;
    VECTOR(uint64_t) members; /* the old positions of its instructions */
    VECTOR(uint64_t) calls;   /* for each jsr: its old position << 32 | the label that it jumps to */
};

struct expansion {
    struct parser *parser;
    const struct code_attribute *old;
    struct source *sources;
    enum subroutine_status status;
    bool far_jumps;
    VECTOR(uint8_t) code;
    VECTOR(struct label) labels;
    VECTOR(struct patch) patches;
    VECTOR(struct exception_handler) handlers;
    VECTOR(struct line_number) lines;
    VECTOR(struct local_variable) variables;
};

static bool is_going_well(const struct expansion *expansion)
{
    return expansion->status == SUBROUTINES_EXPANDED;
}

static bool give_up(struct expansion *expansion, enum subroutine_status status)
{
    if (is_going_well(expansion))
        expansion->status = status;
    return false;
}

static bool spend(struct expansion *expansion, size_t cost)
{
    expansion->parser->expansion_budget -= (int64_t)cost;
    return expansion->parser->expansion_budget < 0 ? give_up(expansion, SUBROUTINES_TOO_LARGE)
                                                   : is_going_well(expansion);
}

/* Takes the result of a VECTOR_PUSH. */
static bool added(struct expansion *expansion, bool pushed)
{
    return pushed || parser_out_of_memory(expansion->parser) || give_up(expansion, SUBROUTINES_TOO_LARGE);
}

static uint32_t new_label(struct expansion *expansion)
{
    return added(expansion, VECTOR_PUSH(&expansion->labels, (struct label){ 0 })) ? expansion->labels.count - 1 : 0;
}

static bool starts_instruction(const struct expansion *expansion, uint32_t bci)
{
    return bci < expansion->old->length && expansion->sources[bci].starts_instruction;
}

/* Finding a copy's instructions */

static void claim(struct expansion *expansion, struct copy *copy, uint32_t bci)
{
    if (!starts_instruction(expansion, bci))
        give_up(expansion, bci == expansion->old->length ? SUBROUTINES_FALL_OFF : SUBROUTINES_MALFORMED);
    else if (!expansion->sources[bci].label && added(expansion, VECTOR_PUSH(&copy->members, bci)))
        expansion->sources[bci].label = new_label(expansion);
}

static void claim_successors(struct expansion *expansion, struct copy *copy, uint32_t bci)
{
    struct instruction instruction = bytecode_decode(expansion->old->bytecode, bci);
    uint32_t next = bci + instruction.length;
    if (!spend(expansion, instruction.length))
        return;
    if (instruction.opcode == OP_jsr) {
        /* A call that never returns may be followed by another subroutine, or by nothing. */
        if (next < expansion->old->length && !expansion->sources[next].starts_subroutine)
            claim(expansion, copy, next);
        return;
    }
    for (uint32_t i = 0; i < instruction_target_count(&instruction); i++)
        claim(expansion, copy, instruction_target(&instruction, i));
    if (!(bytecode_info[instruction.opcode].flags & BC_STOPS))
        claim(expansion, copy, next);
}

/* How many of the first `count` members, which are sorted, come before `bci`. */
static size_t members_before(const struct copy *copy, size_t count, uint32_t bci)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (copy->members.items[middle] < bci)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Leaves the members sorted. */
static void find_members(struct expansion *expansion, struct copy *copy)
{
    const struct code_attribute *old = expansion->old;
    claim(expansion, copy, copy->entry);
    for (size_t done = 0; done < copy->members.count && spend(expansion, done + old->handler_count);) {
        for (; done < copy->members.count; done++)
            claim_successors(expansion, copy, (uint32_t)copy->members.items[done]);
        qsort(copy->members.items, done, sizeof *copy->members.items, compare_keys);
        for (const struct exception_handler *entry = old->handlers; entry < old->handlers + old->handler_count; entry++)
            if (members_before(copy, done, entry->start) < members_before(copy, done, entry->end))
                claim(expansion, copy, entry->handler);
    }
}

/* The local in which a subroutine's first instructions store its return address, or NO_LOCAL. */
static int find_address_local(const struct expansion *expansion, uint32_t bci)
{
    uint64_t holders = 1; /* bit i is set if the stack entry i from the top is the address */
    for (unsigned step = 0; step < MAX_SETUP_INSTRUCTIONS && starts_instruction(expansion, bci); step++) {
        struct instruction instruction = bytecode_decode(expansion->old->bytecode, bci);
        const struct bytecode_info *info = &bytecode_info[instruction.opcode];
        if (instruction.opcode == OP_astore && holders & 1)
            return holders == 1 ? instruction.index : NO_LOCAL;
        if (info->flags & BC_VARIES || (info->flags & BC_STOPS && instruction.opcode != OP_goto))
            break;
        struct stack_effect effect = instruction_effect(NULL, &instruction);
        uint64_t taken = holders;
        holders >>= effect.pops;
        for (unsigned i = 0; i < effect.pushes; i++)
            holders =
                holders << 1 | (info->flags & BC_SHUFFLES && taken >> (effect.pops - 1 - (info->pushes[i] - '0')) & 1);
        bci = instruction.opcode == OP_goto ? instruction.target : bci + instruction.length;
    }
    return NO_LOCAL;
}

/* Where `ret local` goes. It may return from several subroutines at once. */
static uint32_t find_return_label(const struct copy *copy, int local)
{
    const struct copy *unsure = NULL;
    for (; copy->caller; copy = copy->caller) {
        if (copy->address_local == local)
            return copy->return_label;
        if (copy->address_local == NO_LOCAL && !unsure)
            unsure = copy;
    }
    return unsure ? unsure->return_label : 0;
}

/* Writing the new code */

static void emit(struct expansion *expansion, uint32_t value, unsigned size)
{
    while (size-- > 0)
        added(expansion, VECTOR_PUSH(&expansion->code, (uint8_t)(value >> size * 8)));
}

static void emit_offset(struct expansion *expansion, uint32_t origin, uint32_t label, bool is_far)
{
    struct patch patch = { (uint32_t)expansion->code.count, origin, label, is_far };
    added(expansion, VECTOR_PUSH(&expansion->patches, patch));
    emit(expansion, 0, is_far ? 4 : 2);
}

static void emit_jump(struct expansion *expansion, enum opcode opcode, uint32_t label)
{
    if (expansion->far_jumps && opcode != OP_goto) {
        /* Opposite conditions are neighbours. The opposite one skips a goto_w. */
        emit(expansion, opcode >= OP_ifnull ? opcode ^ 1 : OP_ifeq + ((opcode - OP_ifeq) ^ 1), 1);
        emit(expansion, bytecode_info[opcode].length + bytecode_info[OP_goto_w].length, 2);
    }
    emit(expansion, expansion->far_jumps ? OP_goto_w : opcode, 1);
    emit_offset(expansion, (uint32_t)expansion->code.count - 1, label, expansion->far_jumps);
}

static void emit_switch(struct expansion *expansion, const struct instruction *instruction)
{
    uint32_t origin = (uint32_t)expansion->code.count;
    bool is_table = instruction->opcode == OP_tableswitch;
    emit(expansion, instruction->opcode, 1);
    emit(expansion, 0, ~origin & 3);
    emit_offset(expansion, origin, expansion->sources[instruction->target].label, true);
    if (is_table)
        emit(expansion, (uint32_t)instruction->value, 4);
    emit(expansion, is_table ? (uint32_t)instruction->value + instruction->case_count - 1 : instruction->case_count, 4);
    for (uint32_t i = 0; i < instruction->case_count; i++) {
        if (!is_table)
            emit(expansion, (uint32_t)instruction_case_key(instruction, i), 4);
        emit_offset(expansion, origin, expansion->sources[instruction_target(instruction, i)].label, true);
    }
}

static void emit_instruction(struct expansion *expansion, struct copy *copy, const struct instruction *instruction)
{
    if (instruction->opcode == OP_jsr) {
        uint32_t label = new_label(expansion);
        added(expansion, VECTOR_PUSH(&copy->calls, (uint64_t)instruction->bci << 32 | label));
        emit(expansion, OP_aconst_null, 1);
        emit_jump(expansion, OP_goto, label);
    } else if (instruction->opcode == OP_ret) {
        uint32_t label = find_return_label(copy, instruction->index);
        if (!label)
            give_up(expansion, SUBROUTINES_BAD_RETURN);
        emit_jump(expansion, OP_goto, label);
    } else if (instruction->cases) {
        emit_switch(expansion, instruction);
    } else if (instruction_target_count(instruction)) {
        emit_jump(expansion, instruction->opcode, expansion->sources[instruction->target].label);
    } else {
        for (uint32_t i = 0; i < instruction->length; i++)
            emit(expansion, expansion->old->bytecode[instruction->bci + i], 1);
    }
}

static void emit_members(struct expansion *expansion, struct copy *copy)
{
    for (size_t i = 0; i < copy->members.count && is_going_well(expansion); i++) {
        struct instruction instruction = bytecode_decode(expansion->old->bytecode, (uint32_t)copy->members.items[i]);
        const struct source *source = &expansion->sources[instruction.bci];
        uint32_t start = (uint32_t)expansion->code.count, next = instruction.bci + instruction.length;
        size_t lines = expansion->lines.count;
        if (source->line != NO_LINE && (!lines || expansion->lines.items[lines - 1].line != source->line))
            added(expansion, VECTOR_PUSH(&expansion->lines, ((struct line_number){ start, source->line })));
        emit_instruction(expansion, copy, &instruction);
        expansion->labels.items[source->label] = (struct label){ start, (uint32_t)expansion->code.count };

        bool next_follows = i + 1 < copy->members.count && copy->members.items[i + 1] == next;
        if (!next_follows && !(bytecode_info[instruction.opcode].flags & BC_STOPS))
            emit_jump(expansion, OP_goto, expansion->sources[next].label);
        if (expansion->code.count > UINT16_MAX)
            give_up(expansion, SUBROUTINES_TOO_LARGE);
    }
}

/* The stretch of new code that a copy has for a stretch of the old. It may be empty. */
static struct label translate_range(const struct expansion *expansion, const struct copy *copy, uint32_t start,
                                    uint32_t end)
{
    size_t first = members_before(copy, copy->members.count, start);
    size_t last = members_before(copy, copy->members.count, end);
    if (first >= last)
        return (struct label){ 0 };
    const struct label *labels = expansion->labels.items;
    return (struct label){ labels[expansion->sources[copy->members.items[first]].label].start,
                           labels[expansion->sources[copy->members.items[last - 1]].label].end };
}

static void translate_tables(struct expansion *expansion, const struct copy *copy)
{
    const struct code_attribute *old = expansion->old;
    if (!copy->members.items)
        return;
    for (uint32_t i = 0; i < old->handler_count && spend(expansion, 1); i++) {
        struct exception_handler entry = old->handlers[i];
        struct label range = translate_range(expansion, copy, entry.start, entry.end);
        uint32_t handler = expansion->labels.items[expansion->sources[entry.handler].label].start;
        entry = (struct exception_handler){ range.start, range.end, handler, entry.catch_type };
        if (range.end && spend(expansion, sizeof entry))
            added(expansion, VECTOR_PUSH(&expansion->handlers, entry));
    }
    if (expansion->handlers.count > UINT16_MAX)
        give_up(expansion, SUBROUTINES_TOO_LARGE);
    for (uint32_t i = 0; i < old->variable_count && spend(expansion, 1); i++) {
        struct local_variable entry = old->variables[i];
        struct label range = translate_range(expansion, copy, entry.start, (uint32_t)entry.start + entry.length);
        entry.start = (uint16_t)range.start;
        entry.length = (uint16_t)(range.end - range.start);
        if (range.end && spend(expansion, sizeof entry))
            added(expansion, VECTOR_PUSH(&expansion->variables, entry));
    }
}

static struct label expand_copy(struct expansion *expansion, struct copy *copy);

static struct label expand_call(struct expansion *expansion, const struct copy *caller, uint32_t bci)
{
    struct instruction jsr = bytecode_decode(expansion->old->bytecode, bci);
    for (const struct copy *active = caller; active->caller; active = active->caller)
        if (active->entry == jsr.target)
            give_up(expansion, SUBROUTINES_RECURSIVE);
    if (caller->depth == MAX_DEPTH)
        give_up(expansion, SUBROUTINES_TOO_LARGE);
    struct copy callee = {
        .caller = caller,
        .depth = caller->depth + 1,
        .entry = jsr.target,
        .return_label = expansion->sources[bci + jsr.length].label,
        .address_local = find_address_local(expansion, jsr.target),
    };
    return expand_copy(expansion, &callee);
}

/* Returns where the copy is entered. */
static struct label expand_copy(struct expansion *expansion, struct copy *copy)
{
    struct label entry = { 0 };
    find_members(expansion, copy);
    emit_members(expansion, copy);
    translate_tables(expansion, copy);
    for (size_t i = 0; i < copy->calls.count && is_going_well(expansion); i++) {
        struct label callee = expand_call(expansion, copy, (uint32_t)(copy->calls.items[i] >> 32));
        expansion->labels.items[(uint32_t)copy->calls.items[i]] = callee;
    }
    if (is_going_well(expansion))
        entry = expansion->labels.items[expansion->sources[copy->entry].label];
    for (size_t i = 0; i < copy->members.count; i++)
        expansion->sources[copy->members.items[i]].label = 0;
    free(copy->members.items);
    free(copy->calls.items);
    return entry;
}

/* False if a jump does not reach. */
static bool apply_patches(struct expansion *expansion)
{
    for (size_t i = 0; i < expansion->patches.count; i++) {
        struct patch patch = expansion->patches.items[i];
        int32_t offset = (int32_t)(expansion->labels.items[patch.label].start - patch.origin);
        if (!patch.is_far && offset != (int16_t)offset)
            return false;
        for (unsigned size = patch.is_far ? 4 : 2; size > 0; size--, offset >>= 8)
            expansion->code.items[patch.position + size - 1] = (uint8_t)offset;
    }
    return true;
}

/* False if it should be tried again with far jumps. */
static bool expand_method(struct expansion *expansion)
{
    expansion->code.count = expansion->labels.count = expansion->patches.count = 0;
    expansion->handlers.count = expansion->lines.count = expansion->variables.count = 0;
    new_label(expansion);
    if (is_going_well(expansion))
        expand_copy(expansion, &(struct copy){ 0 });
    return !is_going_well(expansion) || apply_patches(expansion);
}

/* Fills `sources`, and says whether the code has subroutines. */
static bool survey(struct expansion *expansion)
{
    const struct code_attribute *old = expansion->old;
    struct source *sources = expansion->sources;
    bool found = false;
    for (uint32_t bci = 0, length; bci < old->length; bci += length) {
        length = bytecode_checked_length(old->bytecode, old->length, bci);
        if (!length) {
            give_up(expansion, SUBROUTINES_MALFORMED);
            break;
        }
        struct instruction instruction = bytecode_decode(old->bytecode, bci);
        sources[bci].starts_instruction = true;
        found |= instruction.opcode == OP_jsr || instruction.opcode == OP_ret;
        if (instruction.opcode == OP_jsr && instruction.target < old->length)
            sources[instruction.target].starts_subroutine = true;
    }
    sources[old->length].starts_instruction = true;
    for (const struct exception_handler *entry = old->handlers; entry < old->handlers + old->handler_count; entry++)
        if (!sources[entry->start].starts_instruction || !sources[entry->end].starts_instruction)
            give_up(expansion, SUBROUTINES_MALFORMED);

    for (uint32_t bci = 0; bci < old->length; bci++)
        sources[bci].line = NO_LINE;
    for (uint32_t i = old->line_count; i-- > 0;)
        sources[old->lines[i].start].line = old->lines[i].line;
    for (uint32_t bci = 1; bci < old->length; bci++)
        if (sources[bci].line == NO_LINE)
            sources[bci].line = sources[bci - 1].line;
    return found;
}

static void install(const struct expansion *expansion, struct code_attribute *code)
{
    struct parser *parser = expansion->parser;
    code->length = (uint32_t)expansion->code.count;
    code->handler_count = (uint32_t)expansion->handlers.count;
    code->line_count = (uint32_t)expansion->lines.count;
    code->variable_count = (uint32_t)expansion->variables.count;
    code->bytecode = parser_keep(parser, expansion->code.items, code->length);
    code->handlers = parser_keep(parser, expansion->handlers.items, code->handler_count * sizeof *code->handlers);
    code->lines = parser_keep(parser, expansion->lines.items, code->line_count * sizeof *code->lines);
    code->variables = parser_keep(parser, expansion->variables.items, code->variable_count * sizeof *code->variables);
    code->stack_map_table = (struct bytes){ NULL, 0 };
}

void expand_subroutines(struct parser *parser, struct code_attribute *code)
{
    if (!memchr(code->bytecode, OP_jsr, code->length) && !memchr(code->bytecode, OP_jsr_w, code->length) &&
        !memchr(code->bytecode, OP_ret, code->length))
        return;
    AUTO_FREE struct source *sources = calloc(code->length + 1, sizeof *sources);
    struct expansion expansion = { .parser = parser, .old = code, .sources = sources, .status = SUBROUTINES_EXPANDED };
    if (!sources)
        parser_out_of_memory(parser);
    if (!sources || !survey(&expansion))
        return;
    if (!expand_method(&expansion)) {
        expansion.far_jumps = true;
        expand_method(&expansion);
    }
    code->subroutines = expansion.status;
    if (is_going_well(&expansion))
        install(&expansion, code);
    free(expansion.code.items);
    free(expansion.labels.items);
    free(expansion.patches.items);
    free(expansion.handlers.items);
    free(expansion.lines.items);
    free(expansion.variables.items);
}
