/* A parsed class file (JVMS 4): immutable, and the same for every isolate.
 * All text is modified UTF-8, which holds no zero byte, so it is kept as C strings. */
#pragma once

#include "vm/base/arena.h"

#include <stdarg.h>

enum access_flag {
    ACC_PUBLIC = 0x1,
    ACC_PRIVATE = 0x2,
    ACC_PROTECTED = 0x4,
    ACC_STATIC = 0x8,
    ACC_FINAL = 0x10,
    ACC_SYNCHRONIZED = 0x20,
    ACC_SUPER = 0x20,
    ACC_VOLATILE = 0x40,
    ACC_BRIDGE = 0x40,
    ACC_TRANSIENT = 0x80,
    ACC_VARARGS = 0x80,
    ACC_NATIVE = 0x100,
    ACC_INTERFACE = 0x200,
    ACC_ABSTRACT = 0x400,
    ACC_STRICT = 0x800,
    ACC_SYNTHETIC = 0x1000,
    ACC_ANNOTATION = 0x2000,
    ACC_ENUM = 0x4000,
    ACC_MODULE = 0x8000,
};

/* The JDK's annotations that speak to the VM. They are read from trusted class files only. */
enum vm_annotation {
    ANNOTATED_CALLER_SENSITIVE = 0x1,
    ANNOTATED_FORCE_INLINE = 0x2,
    ANNOTATED_DONT_INLINE = 0x4,
    ANNOTATED_HIDDEN = 0x8,
    ANNOTATED_COMPILED_LAMBDA_FORM = 0x10,
    ANNOTATED_INTRINSIC_CANDIDATE = 0x20,
    ANNOTATED_STABLE = 0x40,
    ANNOTATED_SCOPED = 0x80,
    ANNOTATED_RESERVED_STACK_ACCESS = 0x100,
    ANNOTATED_CHANGES_CURRENT_THREAD = 0x200,
    ANNOTATED_CONTENDED = 0x400,
};

enum constant_tag {
    CONSTANT_UTF8 = 1,
    CONSTANT_INTEGER = 3,
    CONSTANT_FLOAT = 4,
    CONSTANT_LONG = 5,
    CONSTANT_DOUBLE = 6,
    CONSTANT_CLASS = 7,
    CONSTANT_STRING = 8,
    CONSTANT_FIELD = 9,
    CONSTANT_METHOD = 10,
    CONSTANT_INTERFACE_METHOD = 11,
    CONSTANT_NAME_AND_TYPE = 12,
    CONSTANT_METHOD_HANDLE = 15,
    CONSTANT_METHOD_TYPE = 16,
    CONSTANT_DYNAMIC = 17,
    CONSTANT_INVOKE_DYNAMIC = 18,
};

enum reference_kind {
    REF_GET_FIELD = 1,
    REF_GET_STATIC,
    REF_PUT_FIELD,
    REF_PUT_STATIC,
    REF_INVOKE_VIRTUAL,
    REF_INVOKE_STATIC,
    REF_INVOKE_SPECIAL,
    REF_NEW_INVOKE_SPECIAL,
    REF_INVOKE_INTERFACE,
};

union constant {
    const char *text; /* Utf8; Class, String and MethodType hold their Utf8's text directly */
    uint64_t bits;    /* Integer and Float (zero-extended), Long, Double */
    struct {
        uint16_t first, second; /* the two operands of the other kinds, in the file's order */
    };
};

/* A stretch of the class file. `data` is NULL for an attribute that is absent. */
struct bytes {
    const uint8_t *data;
    uint32_t length;
};

struct exception_handler {
    uint16_t start, end, handler, catch_type;
};

struct line_number {
    uint16_t start, line;
};

struct local_variable {
    uint16_t start, length, name, descriptor, index;
};

/* What became of a method's jsr and ret. Past EXPANDED the code is as it came, and the verifier refuses it. */
enum subroutine_status {
    SUBROUTINES_NONE,
    SUBROUTINES_EXPANDED,
    SUBROUTINES_MALFORMED,
    SUBROUTINES_FALL_OFF,
    SUBROUTINES_RECURSIVE,
    SUBROUTINES_BAD_RETURN,
    SUBROUTINES_TOO_LARGE,
};

/* A Code attribute. Subroutines are expanded while parsing, so verified `bytecode` never holds jsr or ret. */
struct code_attribute {
    const uint8_t *bytecode; /* NULL for an abstract or native method */
    uint32_t length;
    uint16_t max_stack, max_locals;
    uint32_t handler_count, line_count, variable_count;
    uint8_t subroutines; /* enum subroutine_status */
    const struct exception_handler *handlers;
    const struct line_number *lines;
    const struct local_variable *variables;
    struct bytes stack_map_table;
};

/* A field, a method or a record component. */
struct member_info {
    const char *name, *descriptor;
    const char *signature; /* generic, or NULL */
    uint16_t access;
    uint16_t annotated;      /* enum vm_annotation */
    uint16_t constant_value; /* a static field's constant, or 0 */
    struct bytes annotations, type_annotations;
};

struct method_info {
    struct member_info member;
    struct code_attribute code;
    struct bytes exceptions, parameters; /* the checked bodies of Exceptions and MethodParameters, count included */
    struct bytes parameter_annotations, annotation_default;
};

struct inner_class {
    uint16_t inner, outer, name, access;
};

/* Indexes into the constant pool. `items` is NULL for an attribute that is absent. */
struct index_list {
    const uint16_t *items;
    uint16_t count;
};

struct bootstrap_method {
    uint16_t handle;
    struct index_list arguments;
};

struct classfile {
    struct arena arena; /* holds this struct and all that it points to */
    struct bytes bytes; /* the file itself */
    uint16_t minor_version, major_version;
    uint16_t access;
    uint16_t annotated;               /* enum vm_annotation */
    uint16_t this_class, super_class; /* super_class is 0 for Object */
    uint16_t constant_count, field_count, method_count, inner_class_count, bootstrap_count, component_count;
    uint16_t nest_host, enclosing_class, enclosing_method; /* constant indexes, or 0 */
    bool is_record;                                        /* has a Record attribute */
    const uint8_t *tags; /* enum constant_tag; 0 for index 0 and the second half of a Long or Double */
    const union constant *constants;
    const char *name, *source_file, *signature;
    struct index_list interfaces, nest_members, permitted_subclasses;
    const struct member_info *fields, *components;
    const struct method_info *methods;
    const struct inner_class *inner_classes;
    const struct bootstrap_method *bootstraps;
    struct bytes annotations, type_annotations;
};

/* Why a class was refused: the Java error to throw, as in "java/lang/ClassFormatError", and its message. */
struct class_error {
    const char *type;
    char message[1024];
};

/* A message that is too long is cut between characters. */
void class_error_format(struct class_error *error, const char *type, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);

/* The first major version with each feature. */
enum class_version {
    VERSION_OLDEST = 45,
    VERSION_SHORTEST_UTF8 = 48,
    VERSION_JAVA_5 = 49,
    VERSION_STACK_MAPS = 50,
    VERSION_INVOKE_DYNAMIC = 51,
    VERSION_DEFAULT_METHODS = 52,
    VERSION_MODULES = 53,
    VERSION_NESTS = 55,
    VERSION_DYNAMIC_CONSTANTS = 55,
    VERSION_PREVIEWS = 56,
    VERSION_RECORDS = 60,
    VERSION_SEALED = 61,
    VERSION_ALWAYS_STRICT = 61,
    VERSION_NEWEST = 69,
};

enum classfile_option {
    CLASSFILE_TRUSTED = 1,  /* from the JDK: read its VM annotations, and skip the costly checks on names */
    CLASSFILE_PREVIEW = 2,  /* --enable-preview is in force */
    CLASSFILE_BORROWED = 4, /* the bytes outlive the result, so they are not copied */
};

/* Parses and format-checks a class file. `name` is only for messages and may be NULL. Returns NULL with `error` set. */
struct classfile *classfile_parse(struct bytes bytes, const char *name, unsigned options, struct class_error *error);
void classfile_free(struct classfile *file);

/* The source line of a bytecode index, or -1. */
int code_line_number(const struct code_attribute *code, uint32_t bci);

static inline bool constant_is(const struct classfile *file, unsigned index, enum constant_tag tag)
{
    return index < file->constant_count && file->tags[index] == tag;
}

/* The name and descriptor of a Field, Method, InterfaceMethod, Dynamic or InvokeDynamic constant. */
static inline const char *constant_member_name(const struct classfile *file, unsigned index)
{
    return file->constants[file->constants[file->constants[index].second].first].text;
}

static inline const char *constant_member_descriptor(const struct classfile *file, unsigned index)
{
    return file->constants[file->constants[file->constants[index].second].second].text;
}

/* The class that a Field, Method or InterfaceMethod constant names. */
static inline const char *constant_member_class(const struct classfile *file, unsigned index)
{
    return file->constants[file->constants[index].first].text;
}
