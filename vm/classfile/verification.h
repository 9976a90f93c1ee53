/* What the parts of the verifier share. Type checking and type inference run the same rules for each instruction, and
 * differ in what they do with a frame that flows to a branch target: one compares, the other merges.
 * The first failure sticks. Work after it is harmless, so a caller tests `failed` only to stop early. */
#pragma once

#include "vm/base/vector.h"
#include "vm/classfile/bytecode.h"
#include "vm/classfile/verifier.h"

/* A verification type (JVMS 4.10.1.2) in 32 bits: number (20), array dimensions (8), kind (4).
 * A long or a double takes two slots, of which the second is TYPE_TOP. Nothing else puts TYPE_TOP on the stack. */
typedef uint32_t vtype;

/* Up to TYPE_UNINITIALIZED these are the StackMapTable's tags. Those without a number are types as they stand. */
enum type_kind {
    TYPE_TOP,
    TYPE_INT,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_LONG,
    TYPE_NULL,
    TYPE_UNINITIALIZED_THIS,
    TYPE_NAMED,         /* a class or an array; the number is that of its element's name */
    TYPE_UNINITIALIZED, /* the number is the position of its `new` */
    TYPE_SET,           /* any one of several named types, which inference merged without loading them */
    TYPE_ANY_REFERENCE, /* only as a requirement: it admits uninitialised objects too */
};

enum { TYPE_DIMENSION = 1 << 4, TYPE_NUMBER = 1 << 12, TYPE_NUMBER_LIMIT = 1 << 20 };

/* The numbers of names. A primitive array's element has the number of its descriptor character. */
enum { NAME_OBJECT = 128, NAME_THROWABLE, NAME_CLONEABLE, NAME_SERIALIZABLE };

#define NAMED_TYPE(number) ((vtype)(number)*TYPE_NUMBER + TYPE_NAMED)
#define TYPE_OBJECT NAMED_TYPE(NAME_OBJECT)
#define TYPE_THROWABLE NAMED_TYPE(NAME_THROWABLE)

struct type_list {
    const vtype *items;
    uint32_t count;
};

struct type_frame {
    vtype *locals, *stack;
    uint32_t local_count; /* those beyond it are TYPE_TOP */
    uint32_t depth;
    bool this_is_uninitialized;
};

/* A descriptor's types. A field's is its `result`, and void is TYPE_TOP. */
struct signature {
    vtype result;
    uint32_t parameter_count, parameter_slots;
    vtype parameters[];
};

enum position_flag {
    AT_INSTRUCTION = 1,
    AT_RANGE_START = 2, /* a handler's range starts here */
    AT_TARGET = 4,      /* of a branch or a handler */
    AT_CHANGED = 8,     /* its inferred frame has changed since the code was last walked from here */
};

enum edge_kind { EDGE_FALL_THROUGH, EDGE_BRANCH, EDGE_EXCEPTION };

struct verifier {
    const struct classfile *file;
    struct verifier_oracle *oracle;
    struct class_error *error;
    bool failed, is_inferring;
    bool table_is_unreadable; /* a StackMapTable is malformed, which rules out falling back to inference */
    int64_t budget;           /* steps of work left for this class */
    struct arena class_memory, method_memory;

    VECTOR(const char *) names; /* by number, from NAME_OBJECT */
    uint32_t *name_table, name_table_size;
    VECTOR(struct type_list) sets; /* each is sorted */
    struct constant_types *constants;
    uint64_t known_assignable[64]; /* the oracle's recent yeses, as `from << 32 | to` */
    vtype this_type;

    /* The method in hand. */
    const struct method_info *method;
    vtype result;
    uint32_t bci;
    uint8_t *positions;         /* by bci, and one past the end: enum position_flag */
    struct type_frame **frames; /* by bci: declared or inferred */
    struct type_frame frame;    /* before the instruction at `bci`, then after it */
    bool handlers_are_stale;    /* they have not seen these locals */
    void (*flow)(struct verifier *verifier, const struct type_frame *frame, uint32_t target, enum edge_kind kind);
};

static inline enum type_kind type_kind(vtype type)
{
    return type % TYPE_DIMENSION;
}

static inline unsigned type_dimensions(vtype type)
{
    return type % TYPE_NUMBER / TYPE_DIMENSION;
}

static inline unsigned type_number(vtype type)
{
    return type / TYPE_NUMBER;
}

static inline unsigned type_slots(vtype type)
{
    return type == TYPE_LONG || type == TYPE_DOUBLE ? 2 : 1;
}

static inline vtype frame_local(const struct type_frame *frame, uint32_t index)
{
    return index < frame->local_count ? frame->locals[index] : TYPE_TOP;
}

/* verifier.c. The first four return false. */
bool verifier_fail(struct verifier *verifier, const char *format, ...) PRINTF_LIKE(2, 3);
bool verifier_fail_format(struct verifier *verifier, const char *format, ...) PRINTF_LIKE(2, 3); /* ClassFormatError */
bool verifier_fail_limit(struct verifier *verifier);
bool verifier_out_of_memory(struct verifier *verifier);
/* Adds to the failure just raised that `found`, in `place` (as "stack") at `index`, is not a `wanted`. */
void verifier_explain(struct verifier *verifier, vtype found, const char *place, uint32_t index, vtype wanted);
/* NULL after a failure. */
void *verifier_allocate(struct verifier *verifier, struct arena *arena, size_t size);
/* False for no, and when the oracle fails. */
bool verifier_ask(struct verifier *verifier, enum verifier_question question, vtype first, const char *second,
                  const char *third);

/* False after any failure. */
static inline bool verifier_spend(struct verifier *verifier, size_t steps)
{
    verifier->budget -= (int64_t)steps;
    return unlikely(verifier->budget < 0) ? verifier_fail_limit(verifier) : !verifier->failed;
}

/* verification_types.c */
bool types_start(struct verifier *verifier);
const char *type_name(const struct verifier *verifier, vtype named);
void type_describe(const struct verifier *verifier, vtype type, char *text, size_t size);
vtype type_of_descriptor(struct verifier *verifier, const char *descriptor);
vtype type_of_class(struct verifier *verifier, unsigned constant);
/* NULL after a failure. */
const struct signature *signature_parse(struct verifier *verifier, const char *descriptor, struct arena *arena);
const struct signature *signature_of_member(struct verifier *verifier, unsigned constant);
/* The named types that a set holds, or else `*type` alone. */
struct type_list type_members(const struct verifier *verifier, const vtype *type);
/* The type that an array's elements have on the stack. */
vtype type_component(vtype array);
bool type_is_assignable(struct verifier *verifier, vtype from, vtype to);
/* The least type that both are assignable to. */
vtype type_merge(struct verifier *verifier, vtype first, vtype second);

/* operand_checks.c: the static constraints (JVMS 4.9.1), which the rules rely on. */
bool check_code_layout(struct verifier *verifier);
bool check_operands(struct verifier *verifier, const struct instruction *instruction);

/* instruction_rules.c: takes `frame` through an instruction, and passes it to `flow` for each handler and target. */
void apply_rules(struct verifier *verifier, const struct instruction *instruction);
/* Makes `frame` a copy of the one at `bci`. */
void enter_frame(struct verifier *verifier, uint32_t bci);

/* type_checking.c and type_inference.c: each verifies the method in hand, starting from `frame`. */
void check_types(struct verifier *verifier);
void infer_types(struct verifier *verifier);
