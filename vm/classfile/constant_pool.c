/* Reading and checking the constant pool (JVMS 4.4). */
#include "vm/classfile/parser.h"

#include <string.h>

enum { CONSTANT_MODULE = 19, CONSTANT_PACKAGE = 20 };

static const struct constant_kind {
    uint8_t size; /* after the tag; a Utf8's text comes on top */
    uint8_t since;
} constant_kinds[256] = {
    [CONSTANT_UTF8] = { 2 },
    [CONSTANT_INTEGER] = { 4 },
    [CONSTANT_FLOAT] = { 4 },
    [CONSTANT_LONG] = { 8 },
    [CONSTANT_DOUBLE] = { 8 },
    [CONSTANT_CLASS] = { 2 },
    [CONSTANT_STRING] = { 2 },
    [CONSTANT_FIELD] = { 4 },
    [CONSTANT_METHOD] = { 4 },
    [CONSTANT_INTERFACE_METHOD] = { 4 },
    [CONSTANT_NAME_AND_TYPE] = { 4 },
    [CONSTANT_METHOD_HANDLE] = { 3, VERSION_INVOKE_DYNAMIC },
    [CONSTANT_METHOD_TYPE] = { 2, VERSION_INVOKE_DYNAMIC },
    [CONSTANT_DYNAMIC] = { 4, VERSION_DYNAMIC_CONSTANTS },
    [CONSTANT_INVOKE_DYNAMIC] = { 4, VERSION_INVOKE_DYNAMIC },
    [CONSTANT_MODULE] = { 2, VERSION_MODULES },
    [CONSTANT_PACKAGE] = { 2, VERSION_MODULES },
};

static bool check_tag(struct parser *parser, uint8_t tag)
{
    const struct constant_kind *kind = &constant_kinds[tag];
    if (likely(kind->size && parser_since(parser, kind->since)))
        return true;
    if (kind->size && tag < CONSTANT_MODULE)
        return parser_fail(parser, "Class file version does not support constant tag %u", tag);
    return parser_fail(parser, "Unknown constant tag %u", tag);
}

/* The text stays in the file, with no terminator, until copy_texts. */
static const char *read_text(struct parser *parser, uint16_t length)
{
    const uint8_t *text = parser_take(parser, length);
    if (text && !parser->trusted && !is_modified_utf8(text, length, !parser_since(parser, VERSION_SHORTEST_UTF8)))
        parser_fail(parser, "Illegal UTF8 string in constant pool");
    return (const char *)text;
}

/* Returns the room that the texts need. */
static size_t read_constants(struct parser *parser, uint8_t *tags, union constant *constants)
{
    size_t text_bytes = 0;
    unsigned count = parser->file->constant_count;
    for (unsigned index = 1; index < count; index++) {
        uint8_t tag = tags[index] = parser_u8(parser);
        const uint8_t *body = check_tag(parser, tag) ? parser_take(parser, constant_kinds[tag].size) : NULL;
        if (!body)
            break;
        union constant *constant = &constants[index];
        switch (tag) {
        case CONSTANT_UTF8:
            parser->facts[index].length = read_u16(body);
            constant->text = read_text(parser, read_u16(body));
            text_bytes += read_u16(body) + 1U;
            break;
        case CONSTANT_INTEGER:
        case CONSTANT_FLOAT:
            constant->bits = read_u32(body);
            break;
        case CONSTANT_LONG:
        case CONSTANT_DOUBLE:
            constant->bits = (uint64_t)read_u32(body) << 32 | read_u32(body + 4);
            if (++index == count)
                parser_fail(parser, "Invalid constant pool entry %u", index - 1);
            break;
        case CONSTANT_CLASS:
        case CONSTANT_STRING:
        case CONSTANT_METHOD_TYPE:
            parser->facts[index].text = read_u16(body);
            break;
        case CONSTANT_METHOD_HANDLE:
            constant->first = body[0];
            constant->second = read_u16(body + 1);
            break;
        case CONSTANT_MODULE:
        case CONSTANT_PACKAGE:
            parser->module_tag = parser->module_tag ? parser->module_tag : tag;
            break;
        default:
            constant->first = read_u16(body);
            constant->second = read_u16(body + 2);
        }
    }
    return text_bytes;
}

static bool copy_texts(struct parser *parser, union constant *constants, size_t text_bytes)
{
    char *copy = parser_table(parser, text_bytes, 1, 0);
    if (!copy)
        return false;
    for (unsigned index = 1; index < parser->file->constant_count; index++) {
        if (parser->file->tags[index] != CONSTANT_UTF8)
            continue;
        size_t length = parser->facts[index].length;
        constants[index].text = memcpy(copy, constants[index].text, length);
        copy += length + 1;
    }
    return true;
}

static bool expect(struct parser *parser, unsigned index, enum constant_tag tag)
{
    return likely(constant_is(parser->file, index, tag)) ||
           parser_fail(parser, "Invalid constant pool index %u", index);
}

static bool link_method_handle(struct parser *parser, unsigned index)
{
    const struct classfile *file = parser->file;
    unsigned kind = file->constants[index].first, member = file->constants[index].second;
    if (member == 0 || member >= file->constant_count)
        return expect(parser, member, CONSTANT_METHOD);
    if (kind < REF_GET_FIELD || kind > REF_INVOKE_INTERFACE)
        return parser_fail(parser, "Bad method handle kind at constant pool index %u", index);

    enum constant_tag tag = kind <= REF_PUT_STATIC         ? CONSTANT_FIELD
                            : kind == REF_INVOKE_INTERFACE ? CONSTANT_INTERFACE_METHOD
                                                           : CONSTANT_METHOD;
    bool may_be_interface =
        (kind == REF_INVOKE_STATIC || kind == REF_INVOKE_SPECIAL) && parser_since(parser, VERSION_DEFAULT_METHODS);
    if (file->tags[member] == tag || (may_be_interface && file->tags[member] == CONSTANT_INTERFACE_METHOD))
        return true;
    const char *wanted = tag == CONSTANT_FIELD    ? "a field"
                         : tag == CONSTANT_METHOD ? "a method"
                                                  : "an interface method";
    return parser_fail_plainly(parser, "Invalid constant pool index %u in class file %s (not %s)", member, parser->name,
                               wanted);
}

/* Checks that a constant's operands are constants of the right kinds. */
static bool link_constant(struct parser *parser, union constant *constants, unsigned index)
{
    union constant *constant = &constants[index];
    switch (parser->file->tags[index]) {
    case CONSTANT_CLASS:
    case CONSTANT_STRING:
    case CONSTANT_METHOD_TYPE:
        if (!expect(parser, parser->facts[index].text, CONSTANT_UTF8))
            return false;
        constant->text = constants[parser->facts[index].text].text;
        return true;
    case CONSTANT_FIELD:
    case CONSTANT_METHOD:
    case CONSTANT_INTERFACE_METHOD:
        return expect(parser, constant->first, CONSTANT_CLASS) &&
               expect(parser, constant->second, CONSTANT_NAME_AND_TYPE);
    case CONSTANT_NAME_AND_TYPE:
        return expect(parser, constant->first, CONSTANT_UTF8) && expect(parser, constant->second, CONSTANT_UTF8);
    case CONSTANT_METHOD_HANDLE:
        return link_method_handle(parser, index);
    case CONSTANT_DYNAMIC:
    case CONSTANT_INVOKE_DYNAMIC:
        parser->bootstraps_named = GREATER(parser->bootstraps_named, constant->first + 1U);
        return expect(parser, constant->second, CONSTANT_NAME_AND_TYPE);
    default:
        return true;
    }
}

static bool check_name_and_type(struct parser *parser, union constant pair)
{
    unsigned empty = !*parser_text(parser, pair.second)  ? pair.second
                     : !*parser_text(parser, pair.first) ? pair.first
                                                         : 0;
    if (empty)
        return parser_fail_plainly(parser, "Illegal zero length constant pool entry at %u in class %s", empty,
                                   parser->name);
    if (*parser_text(parser, pair.second) == '(')
        return check_method(parser, pair.first, pair.second);
    return check_field(parser, pair.first, pair.second);
}

static bool check_member(struct parser *parser, enum constant_tag tag, union constant pair)
{
    const char *name = parser_text(parser, pair.first);
    const char *kind = tag == CONSTANT_FIELD ? "Field" : tag == CONSTANT_DYNAMIC ? "CONSTANT_Dynamic" : "Method";
    if ((*parser_text(parser, pair.second) == '(') == (tag == CONSTANT_FIELD || tag == CONSTANT_DYNAMIC))
        return fail_descriptor(parser, kind, pair.first, pair.second);
    if (tag != CONSTANT_METHOD || *name != '<')
        return true;
    if (strcmp(name, "<init>") != 0)
        return parser_fail(parser, "Bad method name at constant pool index %u", pair.first);
    return check_initializer(parser, pair.first, pair.second);
}

static bool check_method_handle(struct parser *parser, union constant handle)
{
    const union constant *constants = parser->file->constants;
    unsigned name = constants[constants[handle.second].second].first;
    if (handle.first == REF_NEW_INVOKE_SPECIAL)
        return strcmp(constants[name].text, "<init>") == 0 ||
               parser_fail(parser, "Bad constructor name at constant pool index %u", name);
    return handle.first <= REF_PUT_STATIC || *constants[name].text != '<' ||
           parser_fail(parser, "Bad method name at constant pool index %u", name);
}

static bool check_constant(struct parser *parser, unsigned index)
{
    const union constant *constants = parser->file->constants;
    enum constant_tag tag = parser->file->tags[index];
    switch (tag) {
    case CONSTANT_CLASS:
        return check_class_name(parser, parser->facts[index].text);
    case CONSTANT_METHOD_TYPE:
        return check_method(parser, 0, parser->facts[index].text);
    case CONSTANT_NAME_AND_TYPE:
        return check_name_and_type(parser, constants[index]);
    case CONSTANT_FIELD:
    case CONSTANT_METHOD:
    case CONSTANT_INTERFACE_METHOD:
    case CONSTANT_DYNAMIC:
    case CONSTANT_INVOKE_DYNAMIC:
        return check_member(parser, tag, constants[constants[index].second]);
    case CONSTANT_METHOD_HANDLE:
        return check_method_handle(parser, constants[index]);
    default:
        return true;
    }
}

bool parse_constant_pool(struct parser *parser)
{
    struct classfile *file = parser->file;
    unsigned count = file->constant_count = parser_u16(parser);
    if (count == 0)
        return parser_fail(parser, "Illegal constant pool size 0");
    union constant *constants = parser_table(parser, count, sizeof *constants + sizeof *file->tags, 1);
    if (!constants)
        return false;
    parser->facts = calloc(count, sizeof *parser->facts);
    if (!parser->facts)
        return parser_out_of_memory(parser);
    uint8_t *tags = (uint8_t *)(constants + count);
    file->constants = constants;
    file->tags = tags;
    constants[0].text = ""; /* what an index stands for after a failed read */

    if (!copy_texts(parser, constants, read_constants(parser, tags, constants)))
        return false;
    for (unsigned index = 1; index < count; index++)
        if (!link_constant(parser, constants, index))
            return false;
    for (unsigned index = 1; index < count && !parser->trusted; index++)
        if (!check_constant(parser, index))
            return false;
    return true;
}
