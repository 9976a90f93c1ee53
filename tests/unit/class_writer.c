#include "tests/unit/class_writer.h"

#include "tests/unit/unit.h"
#include "vm/classfile/bytecode.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct buffer {
    uint8_t bytes[2 * MIB];
    size_t length;
};

static struct {
    struct buffer pool, body, file;
    struct arena keys;
    unsigned constant_count;
    size_t code_start, opcode_position;
} writer;

static void put(struct buffer *buffer, uint64_t value, unsigned size)
{
    assert_true(buffer->length + size <= sizeof buffer->bytes);
    while (size-- > 0)
        buffer->bytes[buffer->length++] = (uint8_t)(value >> size * 8);
}

static void put_bytes(struct buffer *buffer, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        put(buffer, ((const uint8_t *)bytes)[i], 1);
}

/* The number that goes with a label or a constant's word, which starts as 0. */
static uintptr_t *symbol(const char *prefix, const char *name, size_t length)
{
    AUTO_FREE char *key = format_text("%s%.*s", prefix, (int)length, name);
    ENTRY *entry = hsearch((ENTRY){ arena_text(&writer.keys, key, strlen(key)), NULL }, ENTER);
    return (uintptr_t *)&entry->data;
}

uint32_t written_label(const char *name)
{
    return *symbol(":", name, strlen(name));
}

static unsigned constant(enum constant_tag tag, const char *text, size_t length)
{
    uintptr_t *index = symbol((char[]){ (char)tag, 0 }, text, length);
    if (*index)
        return *index;
    uint64_t operands = 0;
    unsigned size = 4;
    if (tag == CONSTANT_UTF8) {
        operands = length;
        size = 2;
    } else if (tag == CONSTANT_CLASS || tag == CONSTANT_STRING) {
        operands = constant(CONSTANT_UTF8, text, length);
        size = 2;
    } else if (tag == CONSTANT_INTEGER || tag == CONSTANT_LONG) {
        operands = strtoll(text, NULL, 0);
        size = tag == CONSTANT_LONG ? 8 : 4;
    } else {
        bool is_pair = tag == CONSTANT_NAME_AND_TYPE;
        size_t first = strcspn(text, is_pair ? ":" : ".");
        operands = (uint64_t)constant(is_pair ? CONSTANT_UTF8 : CONSTANT_CLASS, text, first) << 16;
        operands |= constant(is_pair ? CONSTANT_UTF8 : CONSTANT_NAME_AND_TYPE, text + first + 1, length - first - 1);
    }
    put(&writer.pool, tag, 1);
    put(&writer.pool, operands, size);
    put_bytes(&writer.pool, text, tag == CONSTANT_UTF8 ? length : 0);
    *index = writer.constant_count;
    writer.constant_count += tag == CONSTANT_LONG ? 2 : 1;
    return *index;
}

static bool write_constant(struct buffer *out, const char *word)
{
    static const char *const prefixes[] = {
        [CONSTANT_UTF8] = "U=",          [CONSTANT_INTEGER] = "I=",
        [CONSTANT_LONG] = "J=",          [CONSTANT_CLASS] = "C=",
        [CONSTANT_STRING] = "S=",        [CONSTANT_FIELD] = "F=",
        [CONSTANT_METHOD] = "M=",        [CONSTANT_INTERFACE_METHOD] = "IM=",
        [CONSTANT_NAME_AND_TYPE] = "N=",
    };
    for (unsigned tag = 0; tag < COUNT_OF(prefixes); tag++) {
        if (prefixes[tag] && strncmp(word, prefixes[tag], strlen(prefixes[tag])) == 0) {
            word += strlen(prefixes[tag]);
            put(out, constant(tag, word, strlen(word)), 2);
            return true;
        }
    }
    return false;
}

static bool write_number(struct buffer *out, const char *word)
{
    unsigned size = *word == 'w' ? 2 : *word == 'i' ? 4 : 1;
    char *end;
    long value = strtol(word + (size > 1), &end, 0);
    if (!*end)
        put(out, value, size);
    return !*end;
}

static void write_word(struct buffer *out, const char *word)
{
    size_t length = strlen(word), position = out->length - writer.code_start;
    if (write_constant(out, word) || write_number(out, word))
        return;
    if (word[length - 1] == ':') {
        *symbol(":", word, length - 1) = position;
    } else if (*word == '@') {
        put(out, written_label(word + 1), 2);
    } else if (*word == '>') {
        put(out, written_label(word + strspn(word, ">")) - writer.opcode_position, word[1] == '>' ? 4 : 2);
    } else if (strcmp(word, "pad") == 0) {
        put(out, 0, -position % 4);
    } else {
        unsigned opcode = 0;
        while (opcode < OPCODE_COUNT && strcmp(bytecode_info[opcode].name, word) != 0)
            opcode++;
        if (opcode == OPCODE_COUNT)
            fail_msg("unknown word %s", word);
        writer.opcode_position = position;
        put(out, opcode, 1);
    }
}

static void write_text(struct buffer *out, const char *text)
{
    AUTO_FREE char *words = strdup(text);
    size_t starts[8] = { 0 }, depth = 0;
    char *rest;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        if (*word == '{') {
            put(out, 0, 4);
            starts[depth++] = out->length;
            if (strcmp(word, "{code") == 0)
                writer.code_start = out->length;
        } else if (*word == '}' && depth > 0) {
            size_t end = out->length, start = starts[--depth];
            out->length = start - 4;
            put(out, end - start, 4);
            out->length = end;
        } else {
            write_word(out, word);
        }
    }
}

static const char *either(const char *given, const char *fallback)
{
    return given ? given : fallback;
}

struct bytes write_class(const struct class_text *text)
{
    AUTO_FREE char *stack_map = text->stack_map ? format_text("w1 U=StackMapTable { %s }", text->stack_map) : NULL;
    AUTO_FREE char *method =
        format_text("w1 %s w1 U=Code { %s {code %s } %s %s }", either(text->method, "w8 U=m U=()V"),
                    either(text->limits, "w8 w8"), either(text->code, "return"), either(text->handlers, "w0"),
                    either(stack_map, either(text->code_attributes, "w0")));
    AUTO_FREE char *body =
        format_text("%s %s %s %s", either(text->header, "w0x21 C=T C=p/Base w0"), either(text->fields, "w0"),
                    either(text->methods, method), either(text->attributes, "w0"));
    hdestroy();
    arena_free(&writer.keys);
    assert_true(hcreate(strlen(body)));
    writer.pool.length = writer.file.length = 0;
    writer.constant_count = 1;
    for (int pass = 0; pass < 2; pass++) { /* the first finds the labels */
        writer.body.length = 0;
        write_text(&writer.body, body);
    }
    size_t body_length = writer.body.length;
    write_text(&writer.body, either(text->constant, ""));

    put(&writer.file, 0xcafebabe, 4);
    put(&writer.file, text->minor_version, 2);
    put(&writer.file, text->version ? text->version : VERSION_NEWEST, 2);
    put(&writer.file, writer.constant_count + (text->constant != NULL), 2);
    put_bytes(&writer.file, writer.pool.bytes, writer.pool.length);
    put_bytes(&writer.file, writer.body.bytes + body_length, writer.body.length - body_length);
    put_bytes(&writer.file, writer.body.bytes, body_length);
    return (struct bytes){ writer.file.bytes, writer.file.length };
}

struct classfile *parse_written_class(const struct class_text *text)
{
    struct class_error error;
    struct classfile *file = classfile_parse(write_class(text), "T", 0, &error);
    if (!file)
        fail_msg("%s: %s", error.type, error.message);
    return file;
}

void assert_outcome(const char *case_name, const struct class_error *error, const char *expected)
{
    AUTO_FREE char *outcome = error ? format_text("%s: %s", either(error->type, "oracle"), error->message) : NULL;
    if (outcome && expected ? !strstr(outcome, expected) : outcome != expected)
        fail_msg("%s: expected %s, got %s", case_name, either(expected, "success"), either(outcome, "success"));
}

char *repeat_text(const char *before, const char *pattern, unsigned count, const char *after)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    fputs(before, out);
    for (unsigned i = 0; i < count; i++)
        for (const char *at = pattern; *at; at++)
            *at == '#' ? fprintf(out, "%u", i) : fputc(*at, out);
    fputs(after, out);
    fclose(out);
    return text;
}
