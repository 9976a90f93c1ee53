/* Reading and checking attributes (JVMS 4.7). One table says where each may stand and which function reads it. */
#include "vm/classfile/parser.h"

#include <string.h>

#define BAD_TYPE " has bad constant type"

enum place { IN_CLASS = 1, IN_FIELD = 2, IN_METHOD = 4, IN_CODE = 8, IN_COMPONENT = 16 };
enum { IN_FLAGGED = IN_CLASS | IN_FIELD | IN_METHOD, IN_DECLARATION = IN_FLAGGED | IN_COMPONENT };

/* What a list of attributes belongs to. A class has a stand-in `member` for what it shares with members. */
struct owner {
    enum place place;
    struct member_info *member;
    struct method_info *method;
    unsigned argument_slots;
    struct bytes body; /* of the attribute being read */
};

static bool parse_attributes(struct parser *parser, struct owner *owner);

static const char *place_name(enum place place)
{
    switch (place) {
    case IN_CLASS:
        return "classfile";
    case IN_FIELD:
        return "field";
    case IN_METHOD:
        return "method";
    case IN_CODE:
        return "code";
    default:
        return "Record component";
    }
}

static struct bytes take_body(struct parser *parser, const struct owner *owner)
{
    parser_take(parser, owner->body.length);
    return owner->body;
}

static void skip_body(struct parser *parser, struct owner *owner)
{
    take_body(parser, owner);
}

/* Reads the count of a table that fills its attribute. */
static unsigned read_count(struct parser *parser, const struct owner *owner, unsigned entry_size, const char *complaint)
{
    unsigned count = parser_u16(parser);
    return owner->body.length == 2 + count * entry_size ? count : parser_fail(parser, "%s", complaint);
}

static void expect_end(struct parser *parser, const struct owner *owner, const char *complaint)
{
    if (parser->at != owner->body.data + owner->body.length)
        parser_fail(parser, "%s", complaint);
}

/* Declarations of every kind */

static void read_synthetic(struct parser *parser, struct owner *owner)
{
    if (owner->body.length)
        parser_fail(parser, "Invalid Synthetic %s attribute length %u", place_name(owner->place), owner->body.length);
    owner->member->access |= ACC_SYNTHETIC;
}

static void read_deprecated(struct parser *parser, struct owner *owner)
{
    if (owner->body.length)
        parser_fail(parser, "Invalid Deprecated %s attribute length %u", place_name(owner->place), owner->body.length);
}

static void read_signature(struct parser *parser, struct owner *owner)
{
    if (owner->body.length != 2)
        parser_fail(parser, "Invalid Signature attribute length %u", owner->body.length);
    unsigned index = parser_constant(parser, CONSTANT_UTF8, "Invalid Signature attribute at constant pool index", "");
    owner->member->signature = parser_text(parser, index);
}

static void read_annotations(struct parser *parser, struct owner *owner)
{
    owner->member->annotations = take_body(parser, owner);
    if (parser->trusted)
        owner->member->annotated = find_vm_annotations(parser->file, owner->body);
}

static void read_type_annotations(struct parser *parser, struct owner *owner)
{
    owner->member->type_annotations = take_body(parser, owner);
}

/* Fields */

static void read_constant_value(struct parser *parser, struct owner *owner)
{
    static const uint8_t tags[256] = {
        ['Z'] = CONSTANT_INTEGER, ['B'] = CONSTANT_INTEGER, ['C'] = CONSTANT_INTEGER,
        ['S'] = CONSTANT_INTEGER, ['I'] = CONSTANT_INTEGER, ['J'] = CONSTANT_LONG,
        ['F'] = CONSTANT_FLOAT,   ['D'] = CONSTANT_DOUBLE,  ['L'] = CONSTANT_STRING,
    };
    struct member_info *field = owner->member;
    if (!(field->access & ACC_STATIC)) {
        skip_body(parser, owner);
        return;
    }
    if (field->constant_value)
        parser_fail(parser, "Duplicate ConstantValue attribute");
    if (owner->body.length != 2)
        parser_fail(parser, "Invalid ConstantValue field attribute length %u", owner->body.length);
    unsigned index = field->constant_value = parser_u16(parser);
    uint8_t tag = tags[(uint8_t)*field->descriptor];
    if (index == 0 || index >= parser->file->constant_count)
        parser_fail(parser, "Bad initial value index %u in ConstantValue attribute", index);
    else if (!tag)
        parser_fail(parser, "Unable to set initial value %u", index);
    else if (tag == CONSTANT_STRING &&
             (parser->file->tags[index] != tag || strcmp(field->descriptor, "Ljava/lang/String;") != 0))
        parser_fail(parser, "Bad string initial value");
    else if (parser->file->tags[index] != tag)
        parser_fail(parser, "Inconsistent constant value type");
}

/* Code */

static void read_lines(struct parser *parser, struct owner *owner)
{
    unsigned count = read_count(parser, owner, 4, "LineNumberTable attribute has wrong length");
    for (; count > 0 && !parser->failed; count--) {
        struct line_number entry;
        entry.start = parser_u16(parser);
        entry.line = parser_u16(parser);
        if (entry.start >= owner->method->code.length)
            parser_fail(parser, "Invalid pc in LineNumberTable");
        if (!VECTOR_PUSH(&parser->lines, entry))
            parser_out_of_memory(parser);
    }
}

static struct local_variable read_variable(struct parser *parser, const struct code_attribute *code, bool is_generic)
{
    const char *table = is_generic ? "LocalVariableTypeTable" : "LocalVariableTable";
    struct local_variable entry;
    entry.start = parser_u16(parser);
    entry.length = parser_u16(parser);
    entry.name = parser_u16(parser);
    entry.descriptor = parser_u16(parser);
    entry.index = parser_u16(parser);
    if (entry.start >= code->length)
        parser_fail(parser, "Invalid start_pc %u in %s", entry.start, table);
    else if (entry.length > code->length - entry.start)
        parser_fail(parser, "Invalid length %u in %s", entry.length, table);
    else if (!constant_is(parser->file, entry.name, CONSTANT_UTF8))
        parser_fail(parser, "Name index %u in %s" BAD_TYPE, entry.name, table);
    else if (!constant_is(parser->file, entry.descriptor, CONSTANT_UTF8))
        parser_fail(parser, "Signature index %u in %s" BAD_TYPE, entry.descriptor, table);
    else if (is_generic ? check_field_name(parser, entry.name) : check_field(parser, entry.name, entry.descriptor)) {
        char type = *parser_text(parser, entry.descriptor);
        if (entry.index + (!is_generic && (type == 'J' || type == 'D')) >= code->max_locals)
            parser_fail(parser, "Invalid index %u in %s", entry.index, table);
    }
    return entry;
}

/* What tells one variable from another, with the name in the low bits. */
static uint64_t variable_key(struct local_variable entry)
{
    return (uint64_t)entry.start << 48 | (uint64_t)entry.length << 32 | (uint64_t)entry.index << 16 | entry.name;
}

static void read_variables(struct parser *parser, struct owner *owner)
{
    unsigned count = read_count(parser, owner, 10, "LocalVariableTable has wrong length");
    for (; count > 0 && !parser->failed; count--)
        if (!VECTOR_PUSH(&parser->variables, read_variable(parser, &owner->method->code, false)))
            parser_out_of_memory(parser);
}

static void read_generic_variables(struct parser *parser, struct owner *owner)
{
    unsigned count = read_count(parser, owner, 10, "LocalVariableTypeTable has wrong length");
    for (; count > 0 && !parser->failed; count--)
        if (!VECTOR_PUSH(&parser->generic_variables, variable_key(read_variable(parser, &owner->method->code, true))))
            parser_out_of_memory(parser);
}

static void check_variables_are_distinct(struct parser *parser)
{
    if (parser->trusted || parser->failed || !parser->variables.count || !parser_since(parser, VERSION_JAVA_5))
        return;
    parser->keys.count = 0;
    for (size_t i = 0; i < parser->variables.count; i++)
        parser_add_key(parser, variable_key(parser->variables.items[i]));
    const uint64_t *duplicate = parser_duplicate_key(parser);
    if (duplicate)
        parser_fail(parser, "Duplicated LocalVariableTable attribute entry for '%s'",
                    parser_text(parser, (uint16_t)*duplicate));

    const uint64_t *generic = parser->generic_variables.items;
    for (size_t i = 0; i < parser->generic_variables.count && !parser->failed; i++)
        if (!bsearch(&generic[i], parser->keys.items, parser->keys.count, sizeof *generic, compare_keys))
            parser_fail_plainly(parser, "LVTT entry for '%s' in class file %s does not match any LVT entry",
                                parser_text(parser, (uint16_t)generic[i]), parser->name);
    parser->keys.count = 0;
    for (size_t i = 0; i < parser->generic_variables.count; i++)
        parser_add_key(parser, generic[i]);
    duplicate = parser_duplicate_key(parser);
    if (duplicate)
        parser_fail(parser, "Duplicated LocalVariableTypeTable attribute entry for '%s'",
                    parser_text(parser, (uint16_t)*duplicate));
}

static void read_stack_map_table(struct parser *parser, struct owner *owner)
{
    owner->method->code.stack_map_table = take_body(parser, owner);
}

static void read_handlers(struct parser *parser, struct code_attribute *code)
{
    unsigned count = parser_u16(parser);
    struct exception_handler *handlers = count ? parser_table(parser, count, sizeof *handlers, 8) : NULL;
    if (!handlers)
        return;
    code->handlers = handlers;
    code->handler_count = count;
    for (struct exception_handler *entry = handlers; entry < handlers + count && !parser->failed; entry++) {
        entry->start = parser_u16(parser);
        entry->end = parser_u16(parser);
        entry->handler = parser_u16(parser);
        entry->catch_type = parser_u16(parser);
        if (entry->start >= entry->end || entry->end > code->length)
            parser_fail(parser, "Illegal exception table range");
        else if (entry->handler >= code->length)
            parser_fail(parser, "Illegal exception table handler");
        else if (entry->catch_type && !constant_is(parser->file, entry->catch_type, CONSTANT_CLASS))
            parser_fail(parser, "Catch type in exception table" BAD_TYPE);
    }
}

/* Methods */

static void read_code(struct parser *parser, struct owner *owner)
{
    struct code_attribute *code = &owner->method->code;
    if (owner->member->access & (ACC_NATIVE | ACC_ABSTRACT))
        parser_fail(parser, "Code attribute in native or abstract methods");
    code->max_stack = parser_u16(parser);
    code->max_locals = parser_u16(parser);
    code->length = parser_u32(parser);
    if (owner->argument_slots > code->max_locals)
        parser_fail(parser, "Arguments can't fit into locals");
    if (code->length == 0 || code->length > UINT16_MAX)
        parser_fail(parser, "Invalid method Code length %u", code->length);
    code->bytecode = parser_take(parser, code->length);
    read_handlers(parser, code);

    parser->lines.count = parser->variables.count = parser->generic_variables.count = 0;
    parse_attributes(parser, &(struct owner){ .place = IN_CODE, .method = owner->method });
    expect_end(parser, owner, "Code segment has wrong length");
    check_variables_are_distinct(parser);
    code->lines = parser_keep(parser, parser->lines.items, parser->lines.count * sizeof *code->lines);
    code->line_count = (uint32_t)parser->lines.count;
    code->variables = parser_keep(parser, parser->variables.items, parser->variables.count * sizeof *code->variables);
    code->variable_count = (uint32_t)parser->variables.count;
    if (!parser->failed && !parser_since(parser, VERSION_INVOKE_DYNAMIC))
        expand_subroutines(parser, code);
}

static void read_exceptions(struct parser *parser, struct owner *owner)
{
    unsigned count = read_count(parser, owner, 2, "Exceptions attribute has wrong length");
    for (; count > 0 && !parser->failed; count--)
        parser_constant(parser, CONSTANT_CLASS, "Exception name has bad type at constant pool", "");
    owner->method->exceptions = owner->body;
}

/* Reflection checks the names, as it must throw MalformedParametersException for a bad one. */
static void read_parameters(struct parser *parser, struct owner *owner)
{
    if (owner->body.length == 0 || owner->body.length != 1U + 4U * owner->body.data[0])
        parser_fail_plainly(parser, "Invalid MethodParameters method attribute length %u in class file",
                            owner->body.length);
    owner->method->parameters = take_body(parser, owner);
}

static void read_parameter_annotations(struct parser *parser, struct owner *owner)
{
    owner->method->parameter_annotations = take_body(parser, owner);
}

static void read_annotation_default(struct parser *parser, struct owner *owner)
{
    owner->method->annotation_default = take_body(parser, owner);
}

/* Classes */

static void read_source_file(struct parser *parser, struct owner *owner)
{
    if (owner->body.length != 2)
        parser_fail(parser, "Wrong SourceFile attribute length");
    unsigned index = parser_constant(parser, CONSTANT_UTF8, "Invalid SourceFile attribute at constant pool index", "");
    parser->file->source_file = parser_text(parser, index);
}

static uint16_t read_optional_constant(struct parser *parser, enum constant_tag tag, const char *role)
{
    uint16_t index = parser_u16(parser);
    if (index && !constant_is(parser->file, index, tag))
        return parser_fail(parser, "%s %u" BAD_TYPE, role, index);
    return index;
}

static void read_inner_classes(struct parser *parser, struct owner *owner)
{
    struct classfile *file = parser->file;
    unsigned count = file->inner_class_count = parser_u16(parser);
    struct inner_class *entries = parser_table(parser, count, sizeof *entries, 8);
    file->inner_classes = entries;
    parser->keys.count = 0;
    for (unsigned i = 0; entries && i < count && !parser->failed; i++) {
        struct inner_class *entry = &entries[i];
        entry->inner = parser_constant(parser, CONSTANT_CLASS, "inner_class_info_index", BAD_TYPE);
        entry->outer = read_optional_constant(parser, CONSTANT_CLASS, "outer_class_info_index");
        if (*parser_text(parser, entry->outer) == '[')
            parser_fail(parser, "Outer class is an array class");
        entry->name = read_optional_constant(parser, CONSTANT_UTF8, "inner_name_index");
        if (entry->inner == entry->outer)
            parser_fail(parser, "Class is both outer and inner class");
        entry->access = parse_class_modifiers(parser, true);
        parser_add_key(parser, (uint64_t)entry->inner << 48 | (uint64_t)entry->outer << 32 |
                                   (uint64_t)entry->name << 16 | entry->access);
    }
    if (parser_since(parser, VERSION_JAVA_5)) {
        if (!parser->trusted && parser_duplicate_key(parser))
            parser_fail(parser, "Duplicate entry in InnerClasses attribute");
        expect_end(parser, owner, "Wrong InnerClasses attribute length");
    } else if (!parser->failed) {
        parser->at = owner->body.data + owner->body.length;
    }
}

static void read_enclosing_method(struct parser *parser, struct owner *owner)
{
    struct classfile *file = parser->file;
    if (owner->body.length != 4)
        parser_fail(parser, "Wrong EnclosingMethod attribute length %u", owner->body.length);
    file->enclosing_class = parser_u16(parser);
    file->enclosing_method = parser_u16(parser);
    if (!file->enclosing_class)
        parser_fail(parser, "Invalid class index in EnclosingMethod attribute");
    else if (!constant_is(file, file->enclosing_class, CONSTANT_CLASS))
        parser_fail(parser, "Invalid or out-of-bounds class index in EnclosingMethod attribute");
    else if (file->enclosing_method && !constant_is(file, file->enclosing_method, CONSTANT_NAME_AND_TYPE))
        parser_fail(parser, "Invalid or out-of-bounds method index in EnclosingMethod attribute");
}

static bool is_loadable(const struct classfile *file, unsigned index)
{
    unsigned tag = index < file->constant_count ? file->tags[index] : 0;
    return (tag >= CONSTANT_INTEGER && tag <= CONSTANT_STRING) ||
           (tag >= CONSTANT_METHOD_HANDLE && tag <= CONSTANT_DYNAMIC);
}

static void read_bootstraps(struct parser *parser, struct owner *owner)
{
    struct classfile *file = parser->file;
    if (owner->body.length < 2)
        parser_fail(parser, "Invalid BootstrapMethods attribute length %u", owner->body.length);
    unsigned count = file->bootstrap_count = parser_u16(parser);
    if (count < parser->bootstraps_named)
        parser_fail(parser, "Short length on BootstrapMethods");
    struct bootstrap_method *entries = parser_table(parser, count, sizeof *entries, 4);
    file->bootstraps = entries;
    for (unsigned i = 0; entries && i < count && !parser->failed; i++) {
        entries[i].handle = parser_constant(parser, CONSTANT_METHOD_HANDLE, "bootstrap_method_index", BAD_TYPE);
        uint16_t argument_count = parser_u16(parser);
        uint16_t *arguments = parser_table(parser, argument_count, sizeof *arguments, 2);
        entries[i].arguments = (struct index_list){ arguments, argument_count };
        for (unsigned j = 0; arguments && j < argument_count && !parser->failed; j++) {
            arguments[j] = parser_u16(parser);
            if (!is_loadable(file, arguments[j]))
                parser_fail(parser, "argument_index %u" BAD_TYPE, arguments[j]);
        }
    }
    expect_end(parser, owner, "Bad length on BootstrapMethods");
}

static struct index_list read_classes(struct parser *parser, unsigned count, const char *role)
{
    uint16_t *items = parser_table(parser, count, sizeof *items, 2);
    for (unsigned i = 0; items && i < count && !parser->failed; i++)
        items[i] = parser_constant(parser, CONSTANT_CLASS, role, BAD_TYPE);
    return (struct index_list){ items, (uint16_t)count };
}

static void read_nest_host(struct parser *parser, struct owner *owner)
{
    if (parser->file->nest_members.items)
        parser_fail(parser, "Conflicting NestMembers and NestHost attributes");
    if (owner->body.length != 2)
        parser_fail(parser, "Wrong NestHost attribute length");
    parser->file->nest_host = parser_constant(parser, CONSTANT_CLASS, "Nest-host class_info_index", BAD_TYPE);
}

static void read_nest_members(struct parser *parser, struct owner *owner)
{
    if (parser->file->nest_host)
        parser_fail(parser, "Conflicting NestHost and NestMembers attributes");
    unsigned count = read_count(parser, owner, 2, "Wrong NestMembers attribute length");
    parser->file->nest_members = read_classes(parser, count, "Nest member class_info_index");
}

static void read_permitted_subclasses(struct parser *parser, struct owner *owner)
{
    if (parser->file->access & ACC_FINAL)
        parser_fail_plainly(parser, "PermittedSubclasses attribute in final class file %s", parser->name);
    unsigned count = read_count(parser, owner, 2, "Wrong PermittedSubclasses attribute length");
    parser->file->permitted_subclasses = read_classes(parser, count, "Permitted subclass class_info_index");
}

static void read_record(struct parser *parser, struct owner *owner)
{
    struct classfile *file = parser->file;
    const char *invalid = "Invalid constant pool index";
    unsigned count = file->component_count = parser_u16(parser);
    struct member_info *components = parser_table(parser, count, sizeof *components, 6);
    file->components = components;
    file->is_record = true;
    for (unsigned i = 0; components && i < count && !parser->failed; i++) {
        unsigned name = parser_constant(parser, CONSTANT_UTF8, invalid, " for name in Record attribute");
        unsigned descriptor = parser_constant(parser, CONSTANT_UTF8, invalid, " for descriptor in Record attribute");
        check_field(parser, name, descriptor);
        components[i].name = parser_text(parser, name);
        components[i].descriptor = parser_text(parser, descriptor);
        parse_attributes(parser, &(struct owner){ .place = IN_COMPONENT, .member = &components[i] });
    }
    expect_end(parser, owner, "Record attribute has wrong length");
}

/* An attribute in another place, or in an older file, is skipped like an unknown one. */
static const struct attribute_kind {
    const char *name;
    void (*read)(struct parser *parser, struct owner *owner);
    uint8_t places, since;
    bool repeats;
} attribute_kinds[] = {
    { "Code", read_code, IN_METHOD, 0, false },
    { "LineNumberTable", read_lines, IN_CODE, 0, true },
    { "LocalVariableTable", read_variables, IN_CODE, 0, true },
    { "LocalVariableTypeTable", read_generic_variables, IN_CODE, VERSION_JAVA_5, true },
    { "StackMapTable", read_stack_map_table, IN_CODE, VERSION_STACK_MAPS, false },
    { "SourceFile", read_source_file, IN_CLASS, 0, false },
    { "Signature", read_signature, IN_DECLARATION, VERSION_JAVA_5, false },
    { "InnerClasses", read_inner_classes, IN_CLASS, 0, false },
    { "Exceptions", read_exceptions, IN_METHOD, 0, false },
    { "ConstantValue", read_constant_value, IN_FIELD, 0, true },
    { "BootstrapMethods", read_bootstraps, IN_CLASS, VERSION_INVOKE_DYNAMIC, false },
    { "NestHost", read_nest_host, IN_CLASS, VERSION_NESTS, false },
    { "NestMembers", read_nest_members, IN_CLASS, VERSION_NESTS, false },
    { "MethodParameters", read_parameters, IN_METHOD, 0, false },
    { "EnclosingMethod", read_enclosing_method, IN_CLASS, VERSION_JAVA_5, false },
    { "RuntimeVisibleAnnotations", read_annotations, IN_DECLARATION, VERSION_JAVA_5, false },
    { "RuntimeInvisibleAnnotations", skip_body, IN_DECLARATION, VERSION_JAVA_5, false },
    { "RuntimeVisibleTypeAnnotations", read_type_annotations, IN_DECLARATION, VERSION_JAVA_5, false },
    { "RuntimeInvisibleTypeAnnotations", skip_body, IN_DECLARATION, VERSION_JAVA_5, false },
    { "RuntimeVisibleParameterAnnotations", read_parameter_annotations, IN_METHOD, VERSION_JAVA_5, false },
    { "RuntimeInvisibleParameterAnnotations", skip_body, IN_METHOD, VERSION_JAVA_5, false },
    { "AnnotationDefault", read_annotation_default, IN_METHOD, VERSION_JAVA_5, false },
    { "Deprecated", read_deprecated, IN_FLAGGED, 0, true },
    { "Synthetic", read_synthetic, IN_FLAGGED, 0, true },
    { "Record", read_record, IN_CLASS, VERSION_RECORDS, false },
    { "PermittedSubclasses", read_permitted_subclasses, IN_CLASS, VERSION_SEALED, false },
    { "SourceDebugExtension", skip_body, IN_CLASS, 0, false },
    { NULL, skip_body, 0, 0, true },
};

static unsigned find_kind(struct parser *parser, unsigned name)
{
    struct constant_facts *facts = &parser->facts[name];
    if (!facts->attribute) {
        uint8_t kind = 0;
        while (attribute_kinds[kind].name && strcmp(attribute_kinds[kind].name, parser_text(parser, name)) != 0)
            kind++;
        facts->attribute = kind + 1;
    }
    return facts->attribute - 1U;
}

static void fail_attribute_name(struct parser *parser, enum place place, unsigned name)
{
    if (place == IN_CLASS)
        parser_fail(parser, "Attribute name has bad constant pool index %u", name);
    else if (place == IN_FIELD)
        parser_fail(parser, "Invalid field attribute index %u", name);
    else
        parser_fail(parser, "Invalid %s attribute name index %u", place == IN_COMPONENT ? "Record" : place_name(place),
                    name);
}

static void fail_repeated(struct parser *parser, enum place place, const struct attribute_kind *kind)
{
    if (place != IN_CLASS && kind->since == VERSION_JAVA_5)
        parser_fail(parser, "Multiple %s attributes for %s", kind->name, place_name(place));
    else
        parser_fail(parser, "Multiple %s attributes", kind->name);
}

static bool parse_attributes(struct parser *parser, struct owner *owner)
{
    _Static_assert(COUNT_OF(attribute_kinds) <= 32, "`seen` has a bit for each kind");
    uint32_t seen = 0;
    for (unsigned count = parser_u16(parser); count > 0 && !parser->failed; count--) {
        unsigned name = parser_u16(parser);
        owner->body.length = parser_u32(parser);
        if (!constant_is(parser->file, name, CONSTANT_UTF8))
            fail_attribute_name(parser, owner->place, name);
        owner->body.data = parser_take(parser, owner->body.length);
        if (parser->failed)
            break;
        unsigned number = find_kind(parser, name);
        const struct attribute_kind *kind = &attribute_kinds[number];
        if (!(kind->places & owner->place) || !parser_since(parser, kind->since))
            continue;
        parser->at = owner->body.data;
        if (seen >> number & 1 && !kind->repeats)
            fail_repeated(parser, owner->place, kind);
        else
            kind->read(parser, owner);
        seen |= 1U << number;
    }
    return !parser->failed;
}

bool parse_field_attributes(struct parser *parser, struct member_info *field)
{
    return parse_attributes(parser, &(struct owner){ .place = IN_FIELD, .member = field });
}

bool parse_method_attributes(struct parser *parser, struct method_info *method, unsigned argument_slots)
{
    struct owner owner = { IN_METHOD, &method->member, method, argument_slots, { NULL, 0 } };
    if (!parse_attributes(parser, &owner))
        return false;
    return method->code.bytecode || method->member.access & (ACC_NATIVE | ACC_ABSTRACT) ||
           parser_fail(parser, "Absent Code attribute in method that is not native or abstract");
}

bool parse_class_attributes(struct parser *parser)
{
    struct classfile *file = parser->file;
    struct member_info shared = { .access = file->access };
    if (!parse_attributes(parser, &(struct owner){ .place = IN_CLASS, .member = &shared }))
        return false;
    file->access = shared.access;
    file->signature = shared.signature;
    file->annotations = shared.annotations;
    file->annotated = shared.annotated;
    file->type_annotations = shared.type_annotations;
    return file->bootstraps || !parser->bootstraps_named || parser_fail(parser, "Missing BootstrapMethods attribute");
}
