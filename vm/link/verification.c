/* Verifying a class in an isolate. The first isolate runs the verifier and leaves its questions and their answers with
 * the shape. The others only ask the questions again, which also loads the same classes. */
#include "vm/classfile/verifier.h"
#include "vm/link/linkage.h"
#include "vm/link/loader.h"
#include "vm/runtime/exceptions.h"

#include <string.h>

/* Each fact is a question and an answer, a byte each, and three C strings. */
struct verification {
    size_t length;
    char facts[];
};

struct inquiry {
    struct verifier_oracle oracle;
    struct thread *self;
    struct shape *shape;
    struct table asked;
    VECTOR(char) facts;
};

static struct shape *load(struct inquiry *inquiry, const char *name)
{
    struct thread *self = inquiry->self;
    HANDLE_SCOPE(self);
    if (!inquiry->oracle.is_hidden && strcmp(name, inquiry->shape->file->name) == 0)
        return shape_class(inquiry->shape);
    return loader_load(self, class_loader(self, inquiry->shape), name);
}

static bool is_foreign_protected(struct inquiry *inquiry, const char *owner_name, const char *name,
                                 const char *descriptor)
{
    const struct shape *owner = inquiry->shape->super;
    while (owner && strcmp(owner->name, owner_name) != 0)
        owner = owner->super;
    if (!owner)
        return false;
    const struct method *method = *descriptor == '(' ? shape_lookup_method(owner, name, descriptor) : NULL;
    const struct field *field = *descriptor == '(' ? NULL : shape_lookup_field(owner, name, descriptor);
    if (!method && !field)
        return false;
    return (method ? method->access : field->access) & ACC_PROTECTED &&
           !class_same_package(inquiry->self, inquiry->shape, method ? method->holder : field->holder);
}

static enum verifier_answer answer(struct inquiry *inquiry, enum verifier_question question, const char *first,
                                   const char *second, const char *third)
{
    if (question == ASK_PROTECTED)
        return is_foreign_protected(inquiry, first, second, third) ? ANSWER_YES : ANSWER_NO;
    const struct shape *target = load(inquiry, question == ASK_INTERFACE ? first : second);
    if (!target)
        return ANSWER_FAILED;
    if (shape_is_interface(target))
        return ANSWER_YES;
    if (question == ASK_INTERFACE)
        return ANSWER_NO;
    const struct shape *source = load(inquiry, first);
    if (!source)
        return ANSWER_FAILED;
    return shape_is_subtype(source, target) ? ANSWER_YES : ANSWER_NO;
}

static bool record(struct inquiry *inquiry, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!VECTOR_PUSH(&inquiry->facts, bytes[i]))
            return false;
    return true;
}

static enum verifier_answer ask(struct verifier_oracle *oracle, enum verifier_question question, const char *first,
                                const char *second, const char *third)
{
    struct inquiry *inquiry = (struct inquiry *)oracle;
    const char *words[] = { first, second ? second : "", third ? third : "" };
    /* No name holds a dot, so this spells the question out unambiguously. */
    AUTO_FREE char *text = format_text("%s.%s.%s", words[0], words[1], words[2]);
    struct table_key key = { .owner = question, .name = text };
    uintptr_t earlier = text ? table_get(&inquiry->asked, key) : 0;
    if (earlier)
        return earlier - 1;
    enum verifier_answer result = answer(inquiry, question, first, second, third);
    if (result == ANSWER_FAILED)
        return result;
    bool recorded = text && table_put(&inquiry->asked, key, result + 1) &&
                    record(inquiry, (char[]){ (char)question, (char)result }, 2);
    for (unsigned i = 0; i < COUNT_OF(words); i++)
        recorded = recorded && record(inquiry, words[i], strlen(words[i]) + 1);
    return recorded || throw_metaspace(inquiry->self) ? result : ANSWER_FAILED;
}

static bool facts_hold(struct inquiry *inquiry, const struct verification *verification)
{
    for (const char *fact = verification->facts; fact < verification->facts + verification->length;) {
        const char *first = fact + 2, *second = strchr(first, 0) + 1, *third = strchr(second, 0) + 1;
        if (answer(inquiry, fact[0], first, second, third) != (enum verifier_answer)fact[1])
            return false;
        fact = strchr(third, 0) + 1;
    }
    return true;
}

static void share_facts(struct inquiry *inquiry)
{
    struct verification *verification = malloc(sizeof *verification + inquiry->facts.count), *none = NULL;
    if (!verification)
        return;
    verification->length = inquiry->facts.count;
    if (verification->length)
        memcpy(verification->facts, inquiry->facts.items, verification->length);
    if (!__atomic_compare_exchange_n(&inquiry->shape->verification, &none, verification, false, __ATOMIC_RELEASE,
                                     __ATOMIC_RELAXED))
        free(verification);
}

bool class_verify(struct thread *self, struct shape *shape)
{
    if (shape->flags & SHAPE_TRUSTED)
        return true;
    struct inquiry inquiry = { .oracle = { ask, shape->flags & SHAPE_HIDDEN }, .self = self, .shape = shape };
    const struct verification *verification = __atomic_load_n(&shape->verification, __ATOMIC_ACQUIRE);
    if (verification && facts_hold(&inquiry, verification))
        return true;
    if (thread_failed(self))
        return false;
    struct class_error error;
    bool verified = verify_class(shape->file, &inquiry.oracle, &error);
    if (verified)
        share_facts(&inquiry);
    else if (error.type)
        throw_new(self, error.type, "%s", error.message);
    table_free(&inquiry.asked);
    free(inquiry.facts.items);
    return verified;
}
