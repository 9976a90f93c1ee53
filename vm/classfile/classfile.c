/* The outline of a class file (JVMS 4.1): its version, its supertypes, its fields and its methods. */
#include "vm/classfile/classfile.h"

#include "vm/classfile/descriptor.h"
#include "vm/classfile/parser.h"

#include <stdio.h>

#define MAGIC 0xcafebabeU
#define OBJECT_NAME "java/lang/Object"

enum { PREVIEW_MINOR_VERSION = 65535 };

/* Steps and bytes that expanding subroutines may take in one file: a fixed sum, and so many for each byte of it. */
enum { EXPANSION_ALLOWANCE = 1 << 21, EXPANSION_PER_BYTE = 16 };

static bool parse_version(struct parser *parser, bool preview_enabled)
{
    const char *type = "java/lang/UnsupportedClassVersionError", *name = parser->name;
    uint32_t magic = parser_u32(parser);
    unsigned minor = parser->file->minor_version = parser_u16(parser);
    unsigned major = parser->file->major_version = parser_u16(parser);
    if (magic != MAGIC || parser->failed)
        return parser_fail(parser, "Incompatible magic value %u", magic);
    if (major < VERSION_OLDEST)
        return parser_raise(parser, type, "%s (class file version %u.%u) was compiled with an invalid major version",
                            name, major, minor);
    if (major > VERSION_NEWEST)
        return parser_raise(parser, type,
                            "%s has been compiled by a more recent version of the Java Runtime (class file version "
                            "%u.%u), this version of the Java Runtime only recognizes class file versions up to %d.0",
                            name, major, minor, VERSION_NEWEST);
    if (major < VERSION_PREVIEWS || minor == 0)
        return true;
    if (minor != PREVIEW_MINOR_VERSION)
        return parser_raise(parser, type,
                            "%s (class file version %u.%u) was compiled with an invalid non-zero minor version", name,
                            major, minor);
    if (major != VERSION_NEWEST)
        return parser_raise(
            parser, type,
            "%s (class file version %u.%u) was compiled with preview features that are unsupported. This "
            "version of the Java Runtime only recognizes preview features for class file version %d.%u",
            name, major, minor, VERSION_NEWEST, minor);
    return preview_enabled ||
           parser_raise(parser, type,
                        "Preview features are not enabled for %s (class file version %u.%u). Try running with "
                        "'--enable-preview'",
                        name, major, minor);
}

static bool parse_identity(struct parser *parser, bool is_named)
{
    struct classfile *file = parser->file;
    file->access = parse_class_modifiers(parser, false);
    if (parser->module_tag)
        return parser_fail(parser, "Unknown constant tag %u", parser->module_tag);
    file->this_class = parser_constant(parser, CONSTANT_CLASS, "Invalid this class index", " in constant pool");
    file->name = parser_text(parser, file->this_class);
    if (*file->name == '[')
        return parser_fail(parser, "Bad class name");
    if (!is_named)
        parser->name = file->name;

    unsigned super = file->super_class = parser_u16(parser);
    if (super ? !constant_is(file, super, CONSTANT_CLASS) : strcmp(file->name, OBJECT_NAME) != 0)
        return parser_fail(parser, "Invalid superclass index %u", super);
    if (*parser_text(parser, super) == '[')
        return parser_fail(parser, "Bad superclass name");
    if (file->access & ACC_INTERFACE && strcmp(parser_text(parser, super), OBJECT_NAME) != 0)
        return parser_fail(parser, "Interfaces must have java.lang.Object as superclass");
    return !parser->failed;
}

static bool parse_interfaces(struct parser *parser)
{
    uint16_t count = parser_u16(parser);
    uint16_t *items = parser_table(parser, count, sizeof *items, 2);
    parser->file->interfaces = (struct index_list){ items, count };
    if (count && !parser->file->super_class)
        return parser_fail(parser, "java.lang.Object cannot implement an interface");
    parser->keys.count = 0;
    for (unsigned i = 0; items && i < count && !parser->failed; i++) {
        items[i] = parser_constant(parser, CONSTANT_CLASS, "Interface name has bad constant pool index", "");
        if (*parser_text(parser, items[i]) == '[')
            return parser_fail(parser, "Bad interface name");
        uint64_t name = parser->facts[items[i]].text;
        parser_add_key(parser, name << 16 | name);
    }
    const uint64_t *duplicate = parser_duplicate_texts(parser);
    if (duplicate)
        return parser_fail(parser, "Duplicate interface name \"%s\"", parser_text(parser, (uint16_t)*duplicate));
    return !parser->failed;
}

/* `starts` holds where each member begins in the file. */
static bool check_members_are_distinct(struct parser *parser, const char *kind, const uint8_t **starts, unsigned count)
{
    if (parser->failed || parser->trusted)
        return !parser->failed;
    parser->keys.count = 0;
    for (unsigned i = 0; i < count; i++)
        parser_add_key(parser, read_u32(starts[i] + 2));
    const uint64_t *duplicate = parser_duplicate_texts(parser);
    if (duplicate)
        return parser_fail(parser, "Duplicate %s name \"%s\" with signature \"%s\"", kind,
                           parser_text(parser, (uint16_t)(*duplicate >> 16)),
                           parser_text(parser, (uint16_t)*duplicate));
    return !parser->failed;
}

static bool parse_field(struct parser *parser, void *item)
{
    struct member_info *field = item;
    field->access = check_field_modifiers(parser, parser_u16(parser));
    unsigned name = parser_constant(parser, CONSTANT_UTF8, "Invalid constant pool index", " for field name");
    unsigned descriptor = parser_constant(parser, CONSTANT_UTF8, "Invalid constant pool index", " for field signature");
    field->name = parser_text(parser, name);
    field->descriptor = parser_text(parser, descriptor);
    return check_field(parser, name, descriptor) && parse_field_attributes(parser, field);
}

static bool parse_method(struct parser *parser, void *item)
{
    struct method_info *method = item;
    struct member_info *member = &method->member;
    uint16_t flags = parser_u16(parser);
    unsigned name = parser_constant(parser, CONSTANT_UTF8, "Illegal constant pool index", " for method name");
    unsigned descriptor =
        parser_constant(parser, CONSTANT_UTF8, "Illegal constant pool index", " for method signature");
    member->name = parser_text(parser, name);
    member->descriptor = parser_text(parser, descriptor);
    if (!check_method(parser, name, descriptor))
        return false;
    member->access = check_method_modifiers(parser, flags, member->name);
    if (*member->name == '<' && !check_initializer(parser, name, descriptor))
        return false;
    unsigned slots = parser->facts[descriptor].slots + !(member->access & ACC_STATIC);
    if (slots > MAX_PARAMETER_SLOTS)
        return parser_fail(parser, "Too many arguments in method signature");
    return parse_method_attributes(parser, method, slots);
}

static const void *parse_members(struct parser *parser, const char *kind, uint16_t *count, size_t size,
                                 bool (*parse_member)(struct parser *, void *))
{
    *count = parser_u16(parser);
    char *members = parser_table(parser, *count, size, 8);
    if (!members || *count == 0)
        return members;
    AUTO_FREE const uint8_t **starts = calloc(*count, sizeof *starts);
    if (!starts) {
        parser_out_of_memory(parser);
        return NULL;
    }
    for (unsigned i = 0; i < *count; i++) {
        starts[i] = parser->at;
        if (!parse_member(parser, members + i * size))
            return NULL;
    }
    return check_members_are_distinct(parser, kind, starts, *count) ? members : NULL;
}

static bool parse_file(struct parser *parser, bool is_named, unsigned options)
{
    struct classfile *file = parser->file;
    if (!parse_version(parser, options & CLASSFILE_PREVIEW) || !parse_constant_pool(parser) ||
        !parse_identity(parser, is_named) || !parse_interfaces(parser))
        return false;
    file->fields = parse_members(parser, "field", &file->field_count, sizeof *file->fields, parse_field);
    file->methods = parse_members(parser, "method", &file->method_count, sizeof *file->methods, parse_method);
    if (!parse_class_attributes(parser))
        return false;
    return parser->at == parser->end ||
           parser_fail_plainly(parser, "Extra bytes at the end of class file %s", parser->name);
}

static struct classfile *create_file(struct bytes bytes, bool is_borrowed)
{
    struct arena arena = { 0 };
    size_t size = align_up(sizeof(struct classfile) + (is_borrowed ? 0 : bytes.length), 8);
    struct classfile *file = arena_reserve(&arena, size) ? arena_alloc(&arena, size) : NULL;
    if (!file) {
        arena_free(&arena);
        return NULL;
    }
    file->arena = arena;
    file->bytes = bytes;
    if (!is_borrowed && bytes.length)
        file->bytes.data = memcpy(file + 1, bytes.data, bytes.length);
    return file;
}

struct classfile *classfile_parse(struct bytes bytes, const char *name, unsigned options, struct class_error *error)
{
    struct parser parser = {
        .file = create_file(bytes, options & CLASSFILE_BORROWED),
        .name = name ? name : "<Unknown>",
        .error = error,
        .trusted = options & CLASSFILE_TRUSTED,
        .expansion_budget = EXPANSION_ALLOWANCE + (int64_t)bytes.length * EXPANSION_PER_BYTE,
    };
    if (!parser.file) {
        parser_out_of_memory(&parser);
        return NULL;
    }
    parser.at = parser.file->bytes.data;
    parser.end = bytes.length ? parser.at + bytes.length : parser.at;
    bool parsed = parse_file(&parser, name != NULL, options);
    free(parser.facts);
    free(parser.keys.items);
    free(parser.generic_variables.items);
    free(parser.lines.items);
    free(parser.variables.items);
    if (parsed)
        return parser.file;
    classfile_free(parser.file);
    return NULL;
}

void classfile_free(struct classfile *file)
{
    if (!file)
        return;
    struct arena arena = file->arena;
    arena_free(&arena);
}

void class_error_format(struct class_error *error, const char *type, const char *format, va_list arguments)
{
    error->type = type;
    size_t end = sizeof error->message - 1;
    if (vsnprintf(error->message, sizeof error->message, format, arguments) <= (int)end)
        return;
    while (end > 1 && (error->message[end - 1] & 0xc0) == 0x80)
        end--;
    error->message[end - 1] = '\0';
}

/* The table is in no order. Of entries with one start, the first counts at that very place and the last after it. */
int code_line_number(const struct code_attribute *code, uint32_t bci)
{
    int line = -1;
    uint32_t nearest = 0;
    for (uint32_t i = 0; i < code->line_count; i++) {
        struct line_number entry = code->lines[i];
        if (entry.start == bci)
            return entry.line;
        if (entry.start < bci && entry.start >= nearest) {
            nearest = entry.start;
            line = entry.line;
        }
    }
    return line;
}
