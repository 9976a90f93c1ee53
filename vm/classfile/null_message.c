/* Finds which instruction pushed each stack entry, then prints the null operand as an expression. */
#include "vm/classfile/null_message.h"

#include "vm/classfile/bytecode.h"
#include "vm/classfile/descriptor.h"

#include <stdio.h>
#include <stdlib.h>

#define UNKNOWN_SOURCE UINT32_MAX

/* Past these limits the message says less. */
enum { MAX_PATH_LENGTH = 5, MAX_TERMS = 64, MAX_STEPS = 1 << 20, TRACKED_LOCALS = 64 };

/* A stack entry. Entries never change, so stacks share their lower parts. */
struct operand {
    const struct operand *below;
    uint32_t source; /* the instruction that pushed it */
};

struct state {
    const struct operand *top;
    uint64_t written; /* locals that no longer hold what the caller passed */
    bool is_reached;
};

struct explanation {
    const struct classfile *file;
    const struct method_info *method;
    struct arena arena;
    struct state *states; /* by bci */
    long steps;
    unsigned terms;
    FILE *out;
};

/* Tracing operands. Wherever something is unknown, the stack just ends. */

static const struct operand *skip_operands(const struct operand *top, unsigned count)
{
    for (; top && count > 0; count--)
        top = top->below;
    return top;
}

static uint32_t source_of(const struct operand *top, unsigned depth)
{
    top = skip_operands(top, depth);
    return top ? top->source : UNKNOWN_SOURCE;
}

static struct operand *push(struct explanation *explanation, const struct operand *below, uint32_t source)
{
    struct operand *top = arena_alloc(&explanation->arena, sizeof *top);
    if (top)
        *top = (struct operand){ below, source };
    explanation->steps++;
    return top;
}

static const struct operand *merge(struct explanation *explanation, const struct operand *first,
                                   const struct operand *second)
{
    const struct operand *top = NULL, **link = &top;
    for (; first && second && first != second; first = first->below, second = second->below) {
        struct operand *entry =
            push(explanation, NULL, first->source == second->source ? first->source : UNKNOWN_SOURCE);
        if (!entry)
            return NULL;
        *link = entry;
        link = &entry->below;
    }
    *link = first == second ? first : NULL;
    return top;
}

static void flow(struct explanation *explanation, struct state state, uint32_t target)
{
    struct state *known = &explanation->states[target];
    if (++explanation->steps > MAX_STEPS)
        return;
    if (known->is_reached) {
        state.top = merge(explanation, state.top, known->top);
        state.written |= known->written;
    }
    *known = state;
}

static void trace(struct explanation *explanation, const struct instruction *instruction)
{
    const struct bytecode_info *info = &bytecode_info[instruction->opcode];
    struct state state = explanation->states[instruction->bci];
    if (instruction->opcode != OP_checkcast) {
        const struct operand *before = state.top;
        struct stack_effect effect = instruction_effect(explanation->file, instruction);
        explanation->steps += effect.pops;
        state.top = skip_operands(before, effect.pops);
        for (unsigned i = 0; i < effect.pushes; i++) {
            uint32_t source = info->flags & BC_SHUFFLES ? source_of(before, effect.pops - 1 - (info->pushes[i] - '0'))
                                                        : instruction->bci;
            state.top = push(explanation, state.top, source);
        }
    }
    if (info->flags & BC_STORES && instruction->index < TRACKED_LOCALS)
        state.written |= (uint64_t)(descriptor_slots(*info->pops) == 2 ? 3 : 1) << instruction->index;
    for (uint32_t i = 0; i < instruction_target_count(instruction); i++)
        flow(explanation, state, instruction_target(instruction, i));
    if (!(info->flags & BC_STOPS))
        flow(explanation, state, instruction->bci + instruction->length);
}

/* Sweeps the code in order until it comes to `goal` with a stack. */
static void trace_to(struct explanation *explanation, uint32_t goal)
{
    const struct code_attribute *code = &explanation->method->code;
    explanation->states[0].is_reached = true;
    for (uint32_t i = 0; i < code->handler_count; i++)
        explanation->states[code->handlers[i].handler].is_reached = true;
    for (uint32_t bci = 0; ++explanation->steps < MAX_STEPS;
         bci = (bci + bytecode_length(code->bytecode, bci)) % code->length) {
        if (!explanation->states[bci].is_reached)
            continue;
        if (bci == goal)
            return;
        struct instruction instruction = bytecode_decode(code->bytecode, bci);
        trace(explanation, &instruction);
    }
    explanation->states[goal].top = NULL;
}

/* Printing */

/* Object and String lose their package. Among parameters, so do all names that start like them. */
static void print_class(FILE *out, const char *name, size_t length, bool is_parameter)
{
    const size_t package = strlen("java/lang/"), whole = strlen("java/lang/Object");
    bool is_common = strncmp(name, "java/lang/Object", whole) == 0 || strncmp(name, "java/lang/String", whole) == 0;
    for (size_t i = is_common && (is_parameter || length == whole) ? package : 0; i < length; i++)
        fputc(name[i] == '/' ? '.' : name[i], out);
}

static void print_parameter(FILE *out, const char *type)
{
    static const char *const primitives[] = {
        ['Z'] = "boolean", ['B'] = "byte", ['C'] = "char",  ['S'] = "short",
        ['I'] = "int",     ['J'] = "long", ['F'] = "float", ['D'] = "double",
    };
    const char *element = type + strspn(type, "[");
    if (*element == 'L')
        print_class(out, element + 1, strcspn(element + 1, ";"), true);
    else
        fputs(primitives[(uint8_t)*element], out);
    for (; type < element; type++)
        fputs("[]", out);
}

static void print_member(const struct explanation *explanation, unsigned index)
{
    FILE *out = explanation->out;
    const char *class = constant_member_class(explanation->file, index);
    const char *descriptor = constant_member_descriptor(explanation->file, index);
    print_class(out, class, strlen(class), false);
    fprintf(out, ".%s", constant_member_name(explanation->file, index));
    if (*descriptor != '(')
        return;
    fputc('(', out);
    for (const char *type = descriptor + 1; *type != ')'; type = descriptor_skip(type)) {
        if (type != descriptor + 1)
            fputs(", ", out);
        print_parameter(out, type);
    }
    fputc(')', out);
}

static void print_local(const struct explanation *explanation, const struct instruction *load, uint64_t written)
{
    const struct method_info *method = explanation->method;
    for (uint32_t i = 0; i < method->code.variable_count; i++) {
        struct local_variable entry = method->code.variables[i];
        if (entry.index == load->index && load->bci >= entry.start && load->bci - entry.start <= entry.length) {
            fputs(explanation->file->constants[entry.name].text, explanation->out);
            return;
        }
    }
    if (load->index < TRACKED_LOCALS && !(written >> load->index & 1)) {
        unsigned end = !(method->member.access & ACC_STATIC), number = 1;
        if (load->index < end) {
            fputs("this", explanation->out);
            return;
        }
        for (const char *type = method->member.descriptor + 1; *type != ')'; type = descriptor_skip(type), number++) {
            end += descriptor_slots(*type);
            if (load->index < end) {
                fprintf(explanation->out, "<parameter%u>", number);
                return;
            }
        }
    }
    fprintf(explanation->out, "<local%u>", load->index);
}

/* The instruction that pushed an operand of the one at `bci`, or nop if that is unknown or has no wording. */
static struct instruction find_source(const struct explanation *explanation, uint32_t bci, unsigned depth)
{
    uint32_t source = source_of(explanation->states[bci].top, depth);
    if (source == UNKNOWN_SOURCE)
        return (struct instruction){ .opcode = OP_nop };
    struct instruction instruction = bytecode_decode(explanation->method->code.bytecode, source);
    switch (instruction.opcode) {
    case OP_aconst_null ... OP_iconst_5:
    case OP_bipush:
    case OP_sipush:
    case OP_iload:
    case OP_aload:
    case OP_iaload:
    case OP_aaload:
    case OP_getstatic:
    case OP_getfield:
    case OP_invokevirtual ... OP_invokeinterface:
        return instruction;
    default:
        return (struct instruction){ .opcode = OP_nop };
    }
}

/* False if nothing was printed. */
static bool print_operand(struct explanation *explanation, uint32_t bci, unsigned depth, unsigned path_left)
{
    FILE *out = explanation->out;
    struct instruction source = find_source(explanation, bci, depth);
    if (source.opcode == OP_nop || path_left == 0 || ++explanation->terms > MAX_TERMS)
        return false;
    switch (source.opcode) {
    case OP_aconst_null:
        fputs("null", out);
        break;
    case OP_iload:
    case OP_aload:
        print_local(explanation, &source, explanation->states[bci].written);
        break;
    case OP_iaload:
    case OP_aaload:
        fputs(print_operand(explanation, source.bci, 1, path_left - 1) ? "[" : "<array>[", out);
        fputs(print_operand(explanation, source.bci, 0, path_left) ? "]" : "...]", out);
        break;
    case OP_getfield:
        if (print_operand(explanation, source.bci, 0, path_left - 1))
            fputc('.', out);
        fputs(constant_member_name(explanation->file, source.index), out);
        break;
    case OP_getstatic:
    case OP_invokevirtual ... OP_invokeinterface:
        print_member(explanation, source.index);
        break;
    default:
        fprintf(out, "%d", source.value);
    }
    return true;
}

/* False if the instruction dereferences nothing. */
static bool print_action(const struct explanation *explanation, const struct instruction *instruction)
{
    static const char *const elements[] = {
        "int", "long", "float", "double", "object", "byte/boolean", "char", "short"
    };
    FILE *out = explanation->out;
    enum opcode opcode = instruction->opcode;
    switch (opcode) {
    case OP_iaload ... OP_saload:
        return fprintf(out, "Cannot load from %s array", elements[opcode - OP_iaload]) > 0;
    case OP_iastore ... OP_sastore:
        return fprintf(out, "Cannot store to %s array", elements[opcode - OP_iastore]) > 0;
    case OP_arraylength:
        return fputs("Cannot read the array length", out) >= 0;
    case OP_athrow:
        return fputs("Cannot throw exception", out) >= 0;
    case OP_monitorenter:
    case OP_monitorexit:
        return fprintf(out, "Cannot %s synchronized block", opcode == OP_monitorenter ? "enter" : "exit") > 0;
    case OP_getfield:
    case OP_putfield:
        return fprintf(out, "Cannot %s field \"%s\"", opcode == OP_getfield ? "read" : "assign",
                       constant_member_name(explanation->file, instruction->index)) > 0;
    case OP_invokevirtual:
    case OP_invokespecial:
    case OP_invokeinterface:
        if (*constant_member_name(explanation->file, instruction->index) == '<')
            return false;
        fputs("Cannot invoke \"", out);
        print_member(explanation, instruction->index);
        return fputc('"', out) != EOF;
    default:
        return false;
    }
}

/* What an instruction dereferences is always its deepest operand. */
static void print_cause(struct explanation *explanation, const struct instruction *instruction)
{
    unsigned depth = instruction_effect(explanation->file, instruction).pops - 1U;
    explanation->states =
        arena_alloc(&explanation->arena, (explanation->method->code.length + 1) * sizeof *explanation->states);
    if (!explanation->states)
        return;
    trace_to(explanation, instruction->bci);
    enum opcode source = find_source(explanation, instruction->bci, depth).opcode;
    if (source == OP_nop)
        return;
    fputs(bytecode_info[source].flags & BC_INVOKES ? " because the return value of \"" : " because \"",
          explanation->out);
    print_operand(explanation, instruction->bci, depth, MAX_PATH_LENGTH);
    fputs("\" is null", explanation->out);
}

char *null_pointer_message(const struct classfile *file, const struct method_info *method, uint32_t bci)
{
    if (bci >= method->code.length)
        return NULL;
    char *text = NULL;
    size_t length;
    struct explanation explanation = { .file = file, .method = method, .out = open_memstream(&text, &length) };
    if (!explanation.out)
        return NULL;
    struct instruction instruction = bytecode_decode(method->code.bytecode, bci);
    bool has_message = print_action(&explanation, &instruction);
    if (has_message)
        print_cause(&explanation, &instruction);
    arena_free(&explanation.arena);
    if (fclose(explanation.out) == 0 && has_message)
        return text;
    free(text);
    return NULL;
}
