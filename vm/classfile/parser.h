/* What the parts of the class file parser share.
 * The first failure sticks: after it every read gives zero, so a caller tests `failed` only before it relies on a
 * value. Work is linear in the file's size, but for sorting: a text is checked once, however many places name it. */
#pragma once

#include "vm/base/vector.h"
#include "vm/classfile/classfile.h"

/* What is known of a constant while parsing. */
struct constant_facts {
    uint16_t length;   /* of a Utf8 */
    uint16_t text;     /* the Utf8 that a Class, String or MethodType names */
    uint16_t slots;    /* of a method descriptor's parameters, up to UINT16_MAX */
    uint16_t twin;     /* stands for all the Utf8s with this text while duplicates are sought, and is 0 otherwise */
    uint8_t passed;    /* a bit for each syntax that the text is known to have */
    uint8_t attribute; /* the attribute that the text names, or 0 before it is looked up */
};

struct parser {
    const uint8_t *at, *end;
    struct classfile *file;
    struct constant_facts *facts;
    const char *name; /* for messages */
    struct class_error *error;
    bool failed, trusted;
    uint8_t module_tag;        /* of a Module or Package constant, which no class may hold */
    unsigned bootstraps_named; /* one more than the highest index that a constant gives */
    int64_t expansion_budget;  /* for subroutines, in the whole file */

    /* Scratch space, reused from one table to the next. */
    VECTOR(uint64_t) keys, generic_variables;
    VECTOR(struct line_number) lines;
    VECTOR(struct local_variable) variables;
};

/* These return false. The first two raise ClassFormatError; `parser_fail` adds " in class file NAME". */
bool parser_fail(struct parser *parser, const char *format, ...) PRINTF_LIKE(2, 3);
bool parser_fail_plainly(struct parser *parser, const char *format, ...) PRINTF_LIKE(2, 3);
bool parser_raise(struct parser *parser, const char *type, const char *format, ...) PRINTF_LIKE(3, 4);
bool parser_out_of_memory(struct parser *parser);

/* Room in the result for a table whose entries take at least `encoded_size` bytes of the file each. */
void *parser_table(struct parser *parser, size_t count, size_t item_size, size_t encoded_size);
/* A copy in the result, or NULL if `size` is 0. */
const void *parser_keep(struct parser *parser, const void *items, size_t size);

void parser_add_key(struct parser *parser, uint64_t key);
/* Sorts the keys, and returns one that occurs twice, or NULL. */
const uint64_t *parser_duplicate_key(struct parser *parser);
/* The same for keys that hold two Utf8 indexes (`first << 16 | second`), which are compared by their texts. */
const uint64_t *parser_duplicate_texts(struct parser *parser);
int compare_keys(const void *first, const void *second);

/* The next `size` bytes, or NULL. */
static inline const uint8_t *parser_take(struct parser *parser, size_t size)
{
    if (unlikely(size > (size_t)(parser->end - parser->at))) {
        parser_fail_plainly(parser, "Truncated class file");
        return NULL;
    }
    parser->at += size;
    return parser->at - size;
}

static inline uint8_t parser_u8(struct parser *parser)
{
    const uint8_t *bytes = parser_take(parser, 1);
    return bytes ? *bytes : 0;
}

static inline uint16_t parser_u16(struct parser *parser)
{
    const uint8_t *bytes = parser_take(parser, 2);
    return bytes ? read_u16(bytes) : 0;
}

static inline uint32_t parser_u32(struct parser *parser)
{
    const uint8_t *bytes = parser_take(parser, 4);
    return bytes ? read_u32(bytes) : 0;
}

/* Reads the index of a constant of one kind. If it is none, fails with "BEFORE INDEX AFTER" and returns 0. */
static inline uint16_t parser_constant(struct parser *parser, enum constant_tag tag, const char *before,
                                       const char *after)
{
    uint16_t index = parser_u16(parser);
    if (likely(constant_is(parser->file, index, tag)))
        return index;
    parser_fail(parser, "%s %u%s", before, index, after);
    return 0;
}

static inline const char *parser_text(const struct parser *parser, unsigned index)
{
    return parser->file->constants[index].text;
}

static inline bool parser_since(const struct parser *parser, enum class_version version)
{
    return parser->file->major_version >= version;
}

/* constant_pool.c */
bool parse_constant_pool(struct parser *parser);

/* syntax.c: each takes Utf8 indexes, and passes at once in a trusted file or fails once the parser has. */
bool is_modified_utf8(const uint8_t *bytes, size_t length, bool allow_long_forms);
bool check_class_name(struct parser *parser, unsigned name);
bool check_field_name(struct parser *parser, unsigned name);
bool check_field(struct parser *parser, unsigned name, unsigned descriptor);
/* `name` is 0 for a MethodType. */
bool check_method(struct parser *parser, unsigned name, unsigned descriptor);
/* An initialiser's descriptor, which has passed check_method, must suit its name. */
bool check_initializer(struct parser *parser, unsigned name, unsigned descriptor);
bool fail_descriptor(struct parser *parser, const char *kind, unsigned name, unsigned descriptor);

/* modifiers.c: each reads the flags, or takes them, and returns those that count. */
uint16_t parse_class_modifiers(struct parser *parser, bool is_inner);
uint16_t check_field_modifiers(struct parser *parser, uint16_t flags);
uint16_t check_method_modifiers(struct parser *parser, uint16_t flags, const char *name);

/* attributes.c */
bool parse_class_attributes(struct parser *parser);
bool parse_field_attributes(struct parser *parser, struct member_info *field);
bool parse_method_attributes(struct parser *parser, struct method_info *method, unsigned argument_slots);

/* vm_annotations.c: the enum vm_annotation bits in the body of a RuntimeVisibleAnnotations attribute. */
uint16_t find_vm_annotations(const struct classfile *file, struct bytes annotations);

/* subroutines.c: rewrites code that has jsr or ret, and sets `code->subroutines`. */
void expand_subroutines(struct parser *parser, struct code_attribute *code);
