#include "vm/classfile/parser.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FORMAT_ERROR "java/lang/ClassFormatError"

enum { LARGE_TABLE = 256 };

static void record_failure(struct parser *parser, const char *type, const char *format, va_list arguments)
{
    if (parser->failed)
        return;
    parser->failed = true;
    parser->at = parser->end;
    class_error_format(parser->error, type, format, arguments);
}

bool parser_raise(struct parser *parser, const char *type, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record_failure(parser, type, format, arguments);
    va_end(arguments);
    return false;
}

bool parser_fail_plainly(struct parser *parser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record_failure(parser, FORMAT_ERROR, format, arguments);
    va_end(arguments);
    return false;
}

bool parser_fail(struct parser *parser, const char *format, ...)
{
    struct class_error cause;
    va_list arguments;
    va_start(arguments, format);
    class_error_format(&cause, FORMAT_ERROR, format, arguments);
    va_end(arguments);
    return parser_fail_plainly(parser, "%s in class file %s", cause.message, parser->name);
}

bool parser_out_of_memory(struct parser *parser)
{
    return parser_raise(parser, "java/lang/OutOfMemoryError", "No memory to parse class file %s", parser->name);
}

/* The result lives long, so little room is left over: a large table gets a block of its own, and small ones share
 * blocks no larger than the rest of the file is likely to fill. */
static void *allocate(struct parser *parser, size_t size)
{
    struct arena *arena = &parser->file->arena;
    size = align_up(GREATER(size, 1), 8);
    if (size <= (size_t)(arena->end - arena->next))
        return arena_alloc(arena, size);
    char *next = arena->next, *end = arena->end;
    size_t spare = size >= LARGE_TABLE ? 0 : LESSER((size_t)(parser->end - parser->at) / 4, 4 * KIB);
    if (!arena_reserve(arena, size + align_up(spare, 8)))
        return NULL;
    void *table = arena_alloc(arena, size);
    if (!spare) {
        arena->next = next;
        arena->end = end;
    }
    return table;
}

void *parser_table(struct parser *parser, size_t count, size_t item_size, size_t encoded_size)
{
    if (!parser_take(parser, count * encoded_size) || parser->failed)
        return NULL;
    parser->at -= count * encoded_size;
    void *table = allocate(parser, count * item_size);
    if (!table)
        parser_out_of_memory(parser);
    return table;
}

const void *parser_keep(struct parser *parser, const void *items, size_t size)
{
    void *copy = size ? parser_table(parser, size, 1, 0) : NULL;
    return copy ? memcpy(copy, items, size) : NULL;
}

void parser_add_key(struct parser *parser, uint64_t key)
{
    if (!VECTOR_PUSH(&parser->keys, key))
        parser_out_of_memory(parser);
}

int compare_keys(const void *first, const void *second)
{
    uint64_t left = *(const uint64_t *)first, right = *(const uint64_t *)second;
    return (left > right) - (left < right);
}

const uint64_t *parser_duplicate_key(struct parser *parser)
{
    uint64_t *keys = parser->keys.items;
    if (parser->keys.count > 1)
        qsort(keys, parser->keys.count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < parser->keys.count; i++)
        if (keys[i] == keys[i - 1])
            return &keys[i];
    return NULL;
}

static int compare_texts(const void *first, const void *second, void *context)
{
    const struct parser *parser = context;
    uint16_t left = *(const uint16_t *)first, right = *(const uint16_t *)second;
    int difference = parser->facts[left].length - parser->facts[right].length;
    return difference ? difference : strcmp(parser_text(parser, left), parser_text(parser, right));
}

/* Sorting, where a hash table would do, leaves a hostile file no collisions to aim for. */
const uint64_t *parser_duplicate_texts(struct parser *parser)
{
    size_t count = parser->keys.count, text_count = 0;
    if (count < 2 || parser->trusted || parser->failed)
        return NULL;
    AUTO_FREE uint16_t *texts = calloc(count * 2, sizeof *texts);
    if (!texts) {
        parser_out_of_memory(parser);
        return NULL;
    }
    uint64_t *keys = parser->keys.items;
    struct constant_facts *facts = parser->facts;
    for (size_t i = 0; i < count * 2; i++) {
        uint16_t index = (uint16_t)(keys[i / 2] >> (i % 2 * 16));
        if (!facts[index].twin)
            texts[text_count++] = facts[index].twin = index;
    }
    qsort_r(texts, text_count, sizeof *texts, compare_texts, parser);
    for (size_t i = 1; i < text_count; i++)
        if (compare_texts(&texts[i - 1], &texts[i], parser) == 0)
            facts[texts[i]].twin = facts[texts[i - 1]].twin;
    for (size_t i = 0; i < count; i++)
        keys[i] = (uint64_t)facts[keys[i] >> 16].twin << 16 | facts[keys[i] & UINT16_MAX].twin;
    for (size_t i = 0; i < text_count; i++)
        facts[texts[i]].twin = 0;
    return parser_duplicate_key(parser);
}
