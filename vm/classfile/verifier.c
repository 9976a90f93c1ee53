/* Chooses how a class is verified, sets up each method, and words the errors. */
#include "vm/classfile/verification.h"

#include <stdio.h>
#include <string.h>

#define VERIFY_ERROR "java/lang/VerifyError"

/* A class is refused when it needs more steps than a fixed sum and so many for each byte of its file, or more memory.
 * A step takes a few nanoseconds. */
enum { STEP_ALLOWANCE = 1 << 25, STEPS_PER_BYTE = 64, STEPS_PER_QUESTION = 64 };
#define MEMORY_LIMIT (64 * MIB)

PRINTF_LIKE(3, 4) static void set_error(struct verifier *verifier, const char *type, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    class_error_format(verifier->error, type, format, arguments);
    va_end(arguments);
    verifier->failed = true;
}

static void record_failure(struct verifier *verifier, const char *type, const char *format, va_list arguments)
{
    if (verifier->failed)
        return;
    struct class_error cause;
    class_error_format(&cause, type, format, arguments);
    const char *class = verifier->file->name;
    const struct method_info *method = verifier->method;
    if (!method) {
        set_error(verifier, type, "(class: %s) %s", class, cause.message);
        return;
    }
    const char *name = method->member.name, *descriptor = method->member.descriptor;
    if (verifier->is_inferring) {
        set_error(verifier, type, "(class: %s, method: %s signature: %s) %s", class, name, descriptor, cause.message);
    } else if (strcmp(type, VERIFY_ERROR) != 0) {
        set_error(verifier, type, "%s in method %s.%s%s", cause.message, class, name, descriptor);
    } else {
        const char *mnemonic = bytecode_info[method->code.bytecode[verifier->bci]].name;
        set_error(verifier, type, "%s\nException Details:\n  Location:\n    %s.%s%s @%u: %s", cause.message, class,
                  name, descriptor, verifier->bci, mnemonic ? mnemonic : "<illegal>");
    }
}

bool verifier_fail(struct verifier *verifier, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record_failure(verifier, VERIFY_ERROR, format, arguments);
    va_end(arguments);
    return false;
}

bool verifier_fail_format(struct verifier *verifier, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record_failure(verifier, "java/lang/ClassFormatError", format, arguments);
    va_end(arguments);
    return false;
}

bool verifier_fail_limit(struct verifier *verifier)
{
    verifier->budget = -1;
    return verifier_fail(verifier, "Class is too complex to verify");
}

bool verifier_out_of_memory(struct verifier *verifier)
{
    if (!verifier->failed)
        set_error(verifier, "java/lang/OutOfMemoryError", "No memory to verify class %s", verifier->file->name);
    verifier->budget = -1;
    return false;
}

void verifier_explain(struct verifier *verifier, vtype found, const char *place, uint32_t index, vtype wanted)
{
    char found_text[512], wanted_text[512];
    type_describe(verifier, found, found_text, sizeof found_text);
    type_describe(verifier, wanted, wanted_text, sizeof wanted_text);
    struct class_error error = *verifier->error;
    set_error(verifier, error.type, "%s\n  Reason:\n    Type %s (current frame, %s[%u]) is not assignable to %s",
              error.message, found_text, place, index, wanted_text);
}

void *verifier_allocate(struct verifier *verifier, struct arena *arena, size_t size)
{
    if (arena->bytes + size > MEMORY_LIMIT)
        verifier_fail_limit(verifier);
    if (!verifier_spend(verifier, size / 16))
        return NULL;
    void *memory = arena_alloc(arena, size);
    if (!memory)
        verifier_out_of_memory(verifier);
    return memory;
}

bool verifier_ask(struct verifier *verifier, enum verifier_question question, vtype first, const char *second,
                  const char *third)
{
    if (verifier->failed)
        return false;
    const char *name = type_name(verifier, first);
    size_t length = strlen(name) + (second ? strlen(second) : 0) + (third ? strlen(third) : 0);
    if (!verifier_spend(verifier, STEPS_PER_QUESTION + length / 4))
        return false;
    enum verifier_answer answer = verifier->oracle->ask(verifier->oracle, question, name, second, third);
    if (answer == ANSWER_FAILED)
        set_error(verifier, NULL, "A class that %s needs could not be loaded", verifier->file->name);
    return answer == ANSWER_YES;
}

static bool check_subroutines(struct verifier *verifier)
{
    static const char *const problems[] = {
        [SUBROUTINES_MALFORMED] = "Illegal instruction, branch target or exception range in a method with subroutines",
        [SUBROUTINES_FALL_OFF] = "Falling off the end of the code",
        [SUBROUTINES_RECURSIVE] = "Recursive call to jsr entry",
        [SUBROUTINES_BAD_RETURN] = "Illegal return from subroutine",
        [SUBROUTINES_TOO_LARGE] = "Method is too large once its subroutines are expanded",
    };
    const char *problem = problems[verifier->method->code.subroutines];
    return !problem || verifier_fail(verifier, "%s", problem);
}

static bool make_initial_frame(struct verifier *verifier)
{
    const struct method_info *method = verifier->method;
    struct arena *arena = &verifier->method_memory;
    struct type_frame *frame = &verifier->frame;
    const struct signature *signature = signature_parse(verifier, method->member.descriptor, arena);
    vtype *slots =
        verifier_allocate(verifier, arena, (method->code.max_locals + method->code.max_stack) * sizeof *slots);
    if (!signature || !slots)
        return false;
    *frame = (struct type_frame){ .locals = slots, .stack = slots + method->code.max_locals };
    if (!(method->member.access & ACC_STATIC)) {
        frame->this_is_uninitialized = *method->member.name == '<' && verifier->file->super_class;
        slots[frame->local_count++] = frame->this_is_uninitialized ? TYPE_UNINITIALIZED_THIS : verifier->this_type;
    }
    /* The parser has seen to it that the parameters fit, but not in a trusted file. */
    if (frame->local_count + signature->parameter_slots > method->code.max_locals)
        return verifier_fail_format(verifier, "Arguments can't fit into locals");
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        slots[frame->local_count] = signature->parameters[i];
        frame->local_count += type_slots(signature->parameters[i]);
    }
    verifier->result = signature->result;
    verifier->handlers_are_stale = true;
    return true;
}

static void verify_method(struct verifier *verifier, const struct method_info *method)
{
    struct arena *arena = &verifier->method_memory;
    size_t positions = method->code.length + 1;
    verifier->method = method;
    verifier->bci = 0;
    if (!arena_reserve(arena, 768 + positions * 12))
        verifier_out_of_memory(verifier);
    verifier->positions = verifier_allocate(verifier, arena, positions);
    verifier->frames = verifier_allocate(verifier, arena, positions * sizeof *verifier->frames);
    if (check_subroutines(verifier) && make_initial_frame(verifier) && check_code_layout(verifier))
        (verifier->is_inferring ? infer_types : check_types)(verifier);
    verifier->sets.count = 0;
    arena_free(arena);
}

static bool verify_methods(struct verifier *verifier, bool by_inference)
{
    const struct classfile *file = verifier->file;
    verifier->is_inferring = by_inference;
    verifier->failed = false;
    for (unsigned i = 0; i < file->method_count && !verifier->failed; i++)
        if (file->methods[i].code.bytecode)
            verify_method(verifier, &file->methods[i]);
    return !verifier->failed;
}

static bool verify(struct verifier *verifier)
{
    const struct classfile *file = verifier->file;
    bool has_stack_maps = file->major_version >= VERSION_STACK_MAPS;
    for (unsigned i = 0; i < file->method_count; i++)
        has_stack_maps &= file->methods[i].code.subroutines == SUBROUTINES_NONE;
    if (verify_methods(verifier, !has_stack_maps))
        return true;
    bool may_fall_back = has_stack_maps && file->major_version == VERSION_STACK_MAPS;
    if (!may_fall_back || verifier->table_is_unreadable || !verifier->error->type || verifier->budget < 0)
        return false;
    /* If inference refuses the code too, the first complaint stands. */
    struct class_error first = *verifier->error;
    if (verify_methods(verifier, true))
        return true;
    if (verifier->error->type && verifier->budget >= 0)
        *verifier->error = first;
    return false;
}

bool verify_class(const struct classfile *file, struct verifier_oracle *oracle, struct class_error *error)
{
    struct verifier verifier = {
        .file = file,
        .oracle = oracle,
        .error = error,
        .budget = STEP_ALLOWANCE + (int64_t)file->bytes.length * STEPS_PER_BYTE,
    };
    bool verified = types_start(&verifier) && verify(&verifier);
    free(verifier.names.items);
    free(verifier.sets.items);
    arena_free(&verifier.class_memory);
    return verified;
}
