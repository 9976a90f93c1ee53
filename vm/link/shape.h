/* Shapes: classes as far as they are the same in every isolate. Immutable once published, but for the fields that say
 * otherwise. Within one isolate a shape stands for exactly one class, so the VM names classes by their shapes; what
 * is private to the isolate (class.h) is reached through the shape's slots. */
#pragma once

#include "vm/base/vector.h"
#include "vm/classfile/classfile.h"
#include "vm/heap/object.h"

#include <string.h>

struct field {
    struct shape *holder;
    const struct member_info *info; /* also for a field that the VM injects */
    uint32_t offset;                /* in the object; for a static, in the holder's mirror */
    slot mirror_slot;               /* the holder's */
    uint16_t access;
    char type; /* the descriptor's first character, with 'L' for arrays too */
};

/* Of a static final. One that is a reference is followed by a copy of its value from when its class was initialised.
 * Compiled code relies on that object's class, so it reads the copy, which JNI and Unsafe leave alone. */
static inline uint32_t field_constant_offset(const struct field *field)
{
    return field->offset + (field->type == 'L' ? sizeof(ref) : 0);
}

enum method_kind {
    METHOD_BYTECODE,
    METHOD_NATIVE, /* declared so, or bound over by the VM */
    METHOD_ABSTRACT,
    /* Table entries that throw when called: several default methods fit, or the selected method is not public. */
    METHOD_CONFLICT,
    METHOD_INACCESSIBLE,
    /* MethodHandle's intrinsics. They have no frame, and there is one method for each count of argument slots. */
    METHOD_INVOKE_BASIC,
    METHOD_LINK_TO_STATIC,
    METHOD_LINK_TO_SPECIAL,
    METHOD_LINK_TO_VIRTUAL,
    METHOD_LINK_TO_INTERFACE,
};

/* How invokevirtual and invokeinterface get from a resolved method to the selected one. */
enum dispatch {
    DISPATCH_DIRECT, /* it cannot be overridden */
    DISPATCH_VTABLE, /* receiver's vtable[table_index] */
    DISPATCH_ITABLE, /* receiver's interface entry for `holder`, methods[table_index] */
};

/* What a method gets once some isolate has redefined it (see redefine.h). In low memory. */
struct redirect {
    const void *entry; /* the method's own code */
    slot slot;         /* an isolate's method to run in its place, or 0 */
};

struct method {
    const void *entry; /* changes: the code that every call goes to */
    /* The compiler's own: how far its entry slot (jit/versions.h) is from SLOT_NOTHING. */
    int32_t entry_slot_offset;
    uint32_t name_hash;
    struct shape *holder;
    const struct method_info *info;
    struct prepared_method *prepared; /* set once, before the first run: see interp/prepare.h */
    union {
        struct jit_method *jit;       /* METHOD_BYTECODE: the compiler's own record */
        struct native_method *native; /* METHOD_NATIVE: one malloc'd block, freed with the shape */
    };
    struct redirect *redirect; /* set at most once */
    uint32_t table_index;
    uint16_t counted_since; /* the compiler's own: when the prepared method's countdown began */
    uint16_t access;
    uint8_t argument_slots; /* with the receiver */
    uint8_t kind;           /* enum method_kind */
    uint8_t dispatch;       /* enum dispatch */
    bool overridden;        /* changes: some shape in the process overrides or implements it. Only a hint. */
    char result_type;       /* as field.type, or 'V' */
    bool is_downcall;       /* a METHOD_NATIVE that no class lists: see jdk/downcalls.c */
};

enum shape_kind { SHAPE_INSTANCE, SHAPE_MIRROR, SHAPE_REFERENCE_ARRAY, SHAPE_PRIMITIVE_ARRAY, SHAPE_PRIMITIVE };
enum reference_strength { STRENGTH_NONE, STRENGTH_SOFT, STRENGTH_WEAK, STRENGTH_FINAL, STRENGTH_PHANTOM };

enum shape_flag {
    SHAPE_HIDDEN = 0x1,
    SHAPE_TRUSTED = 0x2, /* its bytes are the JDK's, or the JDK made them for itself: not verified */
    /* From the JDK's image (or an array of such), for the boot loader. It is never freed or unloaded, and its names
     * resolve to the same shapes in every isolate in which they resolve. */
    SHAPE_BOOT = 0x4,
    SHAPE_FINALIZABLE = 0x8,   /* see object_constructed */
    SHAPE_HAS_DEFAULTS = 0x10, /* an interface that declares an instance method with a body */
};

enum { DISPLAY_DEPTH = 8 };

/* An open-addressed table: start at (interface->interface_hash & interface_mask), and step on until the interface or
 * an empty entry turns up. It never wraps. */
struct interface_entry {
    const struct shape *interface;
    struct method **methods;
};

struct shape {
    uint32_t instance_bytes; /* a multiple of 8 */
    uint8_t kind;            /* enum shape_kind */
    uint8_t element_shift;   /* arrays: log2 of an element's size */
    uint8_t strength;        /* enum reference_strength: of a subclass of Reference */
    char type;               /* primitives: their descriptor character; all others: 'L' */
    uint16_t flags;          /* enum shape_flag */
    uint16_t access;
    uint32_t depth;   /* superclasses above it; 1 for interfaces and arrays */
    slot mirror_slot; /* a reference slot: non-zero in the isolates that have this class */
    slot state_slot;  /* enum class_state */
    uint32_t interface_hash, interface_mask;
    struct interface_entry *interface_table;    /* all superinterfaces; an interface is in its own table */
    struct shape *component;                    /* arrays */
    const struct shape *display[DISPLAY_DEPTH]; /* its superclass of each depth; itself too, if it is a plain class */

    /* For the collector. A Reference's `referent` is not listed. A mirror is followed by its class's statics. */
    const uint32_t *reference_offsets;
    uint32_t reference_count;
    uint32_t mirror_bytes, static_references_offset, static_reference_count;

    const char *name;       /* as in a class file: "java/lang/String", "[I"; primitives: "int" */
    const char *package;    /* "java/lang"; of an array, its element's */
    struct classfile *file; /* NULL for arrays and primitives */
    struct shape *super;
    struct shape *original;    /* if it holds only new method bodies: the class that they are for */
    struct shape **interfaces; /* the direct ones */
    struct field *fields;      /* the file's, in its order; then the injected ones */
    struct method *methods;    /* in the file's order */
    uint32_t interface_count, field_count, method_count, vtable_length;
    struct shape *array; /* changes: the array of this shape, while there is one */

    uint8_t final_writes; /* changes: the compiler's note of whether the class writes its final statics again */

    /* The rest is link/'s own. */
    struct arena arena;
    struct shape **all_interfaces; /* direct ones first, each followed by its own; then the superclass's */
    uint16_t *method_index;        /* open-addressed by name_hash: a method's position plus one */
    uint32_t all_interface_count, method_mask;
    uint32_t low_bytes, fields_end, content_hash;
    uint32_t bytes;                   /* its memory when it was built, which each isolate that uses it is charged */
    const struct shape *package_mate; /* the nearest superclass in the same runtime package */
    VECTOR(struct method *) stand_ins;
    bool is_exported;                 /* changes: the template has shown that its module exports it to all */
    uint64_t serial;                  /* unlike its number, never used again */
    uint32_t users, pins, idle_since; /* the last in isolates that have ended */
    uint8_t idle_list;
    bool was_found_again;
    struct shape *next_alike, *previous_alike, *newer, *older;
    struct slot_run *slots;
    struct verification *verification;
    struct precedents *precedents;

    struct method *vtable[];
};

/* The class that a method's holder stands for. */
static inline struct shape *shape_class(struct shape *shape)
{
    return shape->original ? shape->original : shape;
}

/* The class itself or the superclass whose file has this name, or NULL. Not for an array. */
static inline const struct shape *shape_super_named(const struct shape *shape, const char *name)
{
    while (shape && (*shape->file->name != *name || strcmp(shape->file->name, name) != 0))
        shape = shape->super;
    return shape;
}

static inline bool shape_is_interface(const struct shape *shape)
{
    return shape->access & ACC_INTERFACE;
}

static inline bool shape_is_array(const struct shape *shape)
{
    return shape->component != NULL;
}

/* A subtype test against such a shape is one comparison: sub->display[shape->depth] == shape. */
static inline bool shape_is_in_display(const struct shape *shape)
{
    return shape->depth < DISPLAY_DEPTH && shape->display[shape->depth] == shape;
}

static inline const char *method_name(const struct method *method)
{
    return method->info->member.name;
}

static inline const char *method_descriptor(const struct method *method)
{
    return method->info->member.descriptor;
}

/* Touches nothing but the two shapes, so generated code may call it as a leaf. */
bool shape_is_subtype(const struct shape *sub, const struct shape *super);
const struct interface_entry *shape_find_interface(const struct shape *shape, const struct shape *interface);
/* The innermost component of an array; any other shape is its own. */
struct shape *shape_element(const struct shape *shape);
/* 'Z', 'B', 'C', 'S', 'I', 'J', 'F', 'D' or 'V'; NULL for another character. Each but void has its `array`. */
struct shape *shape_primitive(char type);
/* log2 of the size of a field or element of this type. */
unsigned type_shift(char type);

/* Declared by this very shape; NULL if not. A NULL descriptor matches any. */
struct field *shape_declared_field(const struct shape *shape, const char *name, const char *descriptor);
struct method *shape_declared_method(const struct shape *shape, const char *name, const char *descriptor);
/* Field and method lookup through the supertypes, as in JVMS 5.4.3.2 to 5.4.3.4, with no checks. NULL if not found. */
struct field *shape_lookup_field(const struct shape *shape, const char *name, const char *descriptor);
struct method *shape_lookup_method(const struct shape *shape, const char *name, const char *descriptor);
/* The method that a virtual call of `resolved` selects. NULL if the receiver lacks the method's interface. */
struct method *shape_select_method(const struct shape *receiver, struct method *resolved);

/* A pin keeps a shape's memory (with its supertypes', file and prepared methods) and its number from being reused,
 * after all isolates have dropped it. The number may be a stale hint: then the result is NULL, or some other live
 * shape. */
struct shape *shape_pin(uint32_t number);
void shape_unpin(struct shape *shape);
