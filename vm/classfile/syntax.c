/* The syntax of texts: modified UTF-8 (JVMS 4.4.7), names (4.2) and descriptors (4.3). */
#include "vm/classfile/descriptor.h"
#include "vm/classfile/parser.h"

enum syntax { CLASS_NAME = 1, FIELD_NAME = 2, METHOD_NAME = 4, FIELD_DESCRIPTOR = 8, METHOD_DESCRIPTOR = 16 };

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The length of the character that starts with a byte outside ASCII, or 0. */
static size_t multibyte_length(const uint8_t *bytes, size_t room, bool allow_long_forms)
{
    size_t length = bytes[0] >> 5 == 6 ? 2 : bytes[0] >> 4 == 14 ? 3 : 0;
    if (!length || length > room || !is_continuation(bytes[1]) || !is_continuation(bytes[length - 1]))
        return 0;
    bool is_shortest = length == 2 ? bytes[0] >= 0xc2 || read_u16(bytes) == 0xc080 : read_u16(bytes) >= 0xe0a0;
    return is_shortest || allow_long_forms ? length : 0;
}

bool is_modified_utf8(const uint8_t *bytes, size_t length, bool allow_long_forms)
{
    const uint64_t ones = 0x0101010101010101;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if ((word | (word - ones)) & ones << 7) /* some byte is zero, or outside ASCII */
            break;
    }
    while (at < length) {
        size_t size = bytes[at] < 0x80 ? bytes[at] != 0 : multibyte_length(bytes + at, length - at, allow_long_forms);
        if (!size)
            return false;
        at += size;
    }
    return true;
}

/* Before Java 5, names are Java identifiers. Every character outside ASCII passes for a letter. */
static const char *skip_identifier(const char *text, bool may_start_with_digit)
{
    for (;; text++, may_start_with_digit = true) {
        uint8_t byte = (uint8_t)*text;
        bool is_letter = ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte == '_' || byte == '$' || byte >= 0x80;
        if (!is_letter && !(may_start_with_digit && byte >= '0' && byte <= '9'))
            return text;
    }
}

/* Each of these returns the end of what starts at `text`, or NULL if nothing of the kind does. */
static const char *skip_simple_name(const struct parser *parser, const char *text, bool follows_slash)
{
    static const bool ends_name[256] = { [0] = true, ['.'] = true, [';'] = true, ['['] = true, ['/'] = true };
    const char *end = text;
    if (!parser_since(parser, VERSION_JAVA_5))
        end = skip_identifier(text, follows_slash);
    else
        while (!ends_name[(uint8_t)*end])
            end++;
    return end > text ? end : NULL;
}

static const char *skip_class_name(const struct parser *parser, const char *text)
{
    text = skip_simple_name(parser, text, false);
    while (text && *text == '/')
        text = skip_simple_name(parser, text + 1, true);
    return text;
}

static const char *skip_type(struct parser *parser, const char *text)
{
    const char *element = text;
    while (*element == '[')
        element++;
    if (element - text > MAX_ARRAY_DIMENSIONS) {
        parser_fail(parser, "Array type descriptor has more than %d dimensions", MAX_ARRAY_DIMENSIONS);
        return NULL;
    }
    if (*element != 'L')
        return *element && strchr("ZBCSIJFD", *element) ? element + 1 : NULL;
    const char *end = skip_class_name(parser, element + 1);
    if (end && *end == ';')
        return end + 1;
    if (parser_since(parser, VERSION_JAVA_5) && strchr(element, ';'))
        parser_fail(parser, "Class name is empty or contains illegal character in descriptor");
    return NULL;
}

static const char *skip_method_descriptor(struct parser *parser, const char *text, uint16_t *slots)
{
    if (*text++ != '(')
        return NULL;
    unsigned total = 0;
    for (; text && *text != ')'; text = skip_type(parser, text))
        total += descriptor_slots(*text);
    *slots = (uint16_t)LESSER(total, UINT16_MAX);
    if (!text)
        return NULL;
    return text[1] == 'V' ? text + 2 : skip_type(parser, text + 1);
}

static const char *skip_method_name(const struct parser *parser, const char *text)
{
    if (strcmp(text, "<init>") == 0 || strcmp(text, "<clinit>") == 0)
        return strchr(text, '\0');
    return strpbrk(text, "<>") ? NULL : skip_simple_name(parser, text, false);
}

static bool has_syntax(struct parser *parser, unsigned index, enum syntax syntax)
{
    struct constant_facts *facts = &parser->facts[index];
    if (parser->failed)
        return false;
    if (parser->trusted || facts->passed & syntax)
        return true;
    const char *text = parser_text(parser, index), *end = NULL;
    switch (syntax) {
    case CLASS_NAME:
        end = *text == '[' ? skip_type(parser, text) : skip_class_name(parser, text);
        break;
    case FIELD_NAME:
        end = skip_simple_name(parser, text, false);
        break;
    case METHOD_NAME:
        end = skip_method_name(parser, text);
        break;
    case FIELD_DESCRIPTOR:
        end = skip_type(parser, text);
        break;
    case METHOD_DESCRIPTOR:
        end = skip_method_descriptor(parser, text, &facts->slots);
        break;
    }
    if (!end || *end)
        return false;
    facts->passed |= syntax;
    return true;
}

bool fail_descriptor(struct parser *parser, const char *kind, unsigned name, unsigned descriptor)
{
    return parser_fail_plainly(parser, "%s \"%s\" in class %s has illegal signature \"%s\"", kind,
                               parser_text(parser, name), parser->name, parser_text(parser, descriptor));
}

bool check_class_name(struct parser *parser, unsigned name)
{
    return has_syntax(parser, name, CLASS_NAME) ||
           parser_fail(parser, "Illegal class name \"%s\"", parser_text(parser, name));
}

bool check_field_name(struct parser *parser, unsigned name)
{
    return has_syntax(parser, name, FIELD_NAME) || parser_fail_plainly(parser, "Illegal field name \"%s\" in class %s",
                                                                       parser_text(parser, name), parser->name);
}

bool check_field(struct parser *parser, unsigned name, unsigned descriptor)
{
    return check_field_name(parser, name) &&
           (has_syntax(parser, descriptor, FIELD_DESCRIPTOR) || fail_descriptor(parser, "Field", name, descriptor));
}

bool check_method(struct parser *parser, unsigned name, unsigned descriptor)
{
    if (name && !has_syntax(parser, name, METHOD_NAME))
        return parser_fail_plainly(parser, "Illegal method name \"%s\" in class %s", parser_text(parser, name),
                                   parser->name);
    return has_syntax(parser, descriptor, METHOD_DESCRIPTOR) || fail_descriptor(parser, "Method", name, descriptor);
}

bool check_initializer(struct parser *parser, unsigned name, unsigned descriptor)
{
    const char *text = parser_text(parser, descriptor);
    size_t length = parser->facts[descriptor].length;
    bool must_be_bare =
        parser_since(parser, VERSION_INVOKE_DYNAMIC) && strcmp(parser_text(parser, name), "<clinit>") == 0;
    if (length >= 3 && text[length - 1] == 'V' && (length == 3 || !must_be_bare))
        return true;
    return fail_descriptor(parser, "Method", name, descriptor);
}
