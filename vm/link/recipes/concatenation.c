/* The recipe for StringConcatFactory.makeConcatWithConstants. The method measures its parts, allocates the string's
 * bytes once, and fills them from the end, through java.lang.StringConcatHelper. A long holds the position, with the
 * string's coder above it. */
#include "vm/link/recipes/recipes.h"
#include "vm/link/resolve.h"

#include <stdio.h>

#define STRING "Ljava/lang/String;"
#define OBJECT "Ljava/lang/Object;"

enum { ARGUMENT_MARK = 1, CONSTANT_MARK = 2, MOST_SLOTS = 200, LAST_LATIN1_LEAD = 0xc3 };

struct part {
    const char *prefix; /* the text before the argument; it ends at the mark */
    uint8_t local;
    char type; /* as it is measured and written: one of "ZCIJL" */
};

struct concatenation {
    struct class_writer writer;
    const struct shape *helper;
    struct part parts[MOST_SLOTS + 1]; /* the last has only a prefix */
    unsigned count, local_count;
};

/* The helper is no public interface, so a JDK that lacks one of its methods links the site itself. */
static void call_helper(struct concatenation *sum, const char *name, const char *format, char type)
{
    char descriptor[64], primitive[] = { type, 0 };
    const char *hole = strchr(format, '?');
    if (hole)
        snprintf(descriptor, sizeof descriptor, "%.*s%s%s", (int)(hole - format), format,
                 type == 'L' ? STRING : primitive, hole + 1);
    const struct method *method = shape_declared_method(sum->helper, name, hole ? descriptor : format);
    if (method && method->access & ACC_STATIC)
        writer_call(&sum->writer, OP_invokestatic, sum->helper->name, name, method_descriptor(method));
    else
        sum->writer.has_failed = true;
}

static size_t prefix_bytes(const struct part *part)
{
    return strchrnul(part->prefix, ARGUMENT_MARK) - part->prefix;
}

static void write_prefix(struct concatenation *sum, const struct part *part)
{
    writer_op_with(&sum->writer, OP_ldc_w, writer_string(&sum->writer, part->prefix, prefix_bytes(part)));
}

/* Turns objects and floating-point numbers into strings, in their own locals and from left to right. */
static void write_conversions(struct concatenation *sum, const struct signature *signature)
{
    for (unsigned i = 0; i < sum->count; i++) {
        struct part *part = &sum->parts[i];
        char type = signature->parameters[i]->type;
        part->local = sum->local_count;
        part->type = (char)(strchr("BS", type) ? 'I' : strchr("FD", type) ? 'L' : type);
        sum->local_count += descriptor_slots(type);
        if (part->type == 'L') {
            writer_load(&sum->writer, type, part->local);
            call_helper(sum, "stringOf", type == 'L' ? "(" OBJECT ")" STRING : "(?)" STRING, type);
            writer_store(&sum->writer, 'L', part->local);
        }
    }
}

/* The length of all the text but the last piece, and the coder that all of it needs. */
static uint64_t measure_text(const struct concatenation *sum)
{
    uint64_t length = 0, coder = 0;
    const char *suffix = sum->parts[sum->count].prefix;
    for (const char *at = sum->parts[0].prefix; *at; at++) {
        length += at < suffix && *at != ARGUMENT_MARK && (*at & 0xc0) != 0x80;
        coder |= (uint8_t)*at > LAST_LATIN1_LEAD;
    }
    return coder << 32 | length;
}

static void write_assembly(struct concatenation *sum)
{
    struct class_writer *writer = &sum->writer;
    unsigned position = sum->local_count, bytes = position + 2;
    writer_op_with(writer, OP_ldc2_w, writer_long(writer, measure_text(sum)));
    for (const struct part *part = sum->parts; part < sum->parts + sum->count; part++) {
        writer_load(writer, part->type, part->local);
        call_helper(sum, "mix", "(J?)J", part->type);
    }
    writer_store(writer, 'J', position);
    write_prefix(sum, &sum->parts[sum->count]);
    writer_load(writer, 'J', position);
    call_helper(sum, "newArrayWithSuffix", "(" STRING "J)[B", 0);
    writer_op(writer, OP_dup);
    writer_store(writer, 'L', bytes);
    writer_load(writer, 'J', position);
    for (unsigned i = sum->count; i-- > 0;) {
        writer_load(writer, 'L', bytes);
        writer_load(writer, sum->parts[i].type, sum->parts[i].local);
        write_prefix(sum, &sum->parts[i]);
        call_helper(sum, "prepend", "(J[B?" STRING ")J", sum->parts[i].type);
    }
    call_helper(sum, "newString", "([BJ)" STRING, 0);
    writer_return(writer, 'L');
}

/* The class is the boot loader's, so it takes every object as an Object. */
static void write_entry(struct concatenation *sum, const struct signature *signature)
{
    char descriptor[MOST_SLOTS * sizeof OBJECT + sizeof "()" STRING], *end = stpcpy(descriptor, "(");
    for (unsigned i = 0; i < sum->count; i++) {
        char primitive[] = { signature->parameters[i]->type, 0 };
        end = stpcpy(end, *primitive == 'L' ? OBJECT : primitive);
    }
    stpcpy(end, ")" STRING);
    write_conversions(sum, signature);
    write_assembly(sum);
    writer_add_method(&sum->writer, ACC_STATIC, RECIPE_ENTRY, descriptor, 7, sum->local_count + 3);
}

static bool split_text(struct concatenation *sum, const char *text)
{
    for (unsigned i = 0; i < sum->count; i++) {
        sum->parts[i].prefix = text;
        text = strchr(text, ARGUMENT_MARK);
        if (!text++)
            return false;
    }
    sum->parts[sum->count].prefix = text;
    return !strchr(text, ARGUMENT_MARK);
}

struct method *recipe_for_concatenation(struct recipe_site *site)
{
    const union constant *text = recipe_argument(site, 0, CONSTANT_STRING);
    struct signature signature;
    if (!text || site->arguments->count != 1 || strchr(text->text, CONSTANT_MARK) ||
        descriptor_parameter_slots(site->descriptor) > MOST_SLOTS ||
        !resolve_signature(site->self, site->holder, site->descriptor, &signature) || signature.result != known.String)
        return NULL;
    struct concatenation sum = { .count = signature.count };
    sum.helper = loader_load(site->self, NULL, "java/lang/StringConcatHelper");
    if (!sum.helper || !split_text(&sum, text->text))
        return NULL;
    writer_begin_class(&sum.writer, "java/lang/String$$StringConcat", NULL);
    write_entry(&sum, &signature);
    return recipe_entry(recipe_define(site, &sum.writer, false));
}
