/* Sites: the instructions that name a constant. A site is shared, and what it resolves to is in an isolate's slots.
 * A slot that is not zero never changes, and means that the instruction may go ahead with no further check. */
#pragma once

#include "vm/link/shape.h"

struct thread;

enum site_kind {                   /* `slot` holds:                       `extra` holds: */
                 SITE_CLASS,       /* a shape (ldc, casts, multianewarray) */
                 SITE_ARRAY_CLASS, /* the array's shape (anewarray) */
                 SITE_NEW,         /* a shape, once it is initialised     the same, from the start */
                 SITE_GET_STATIC,  /* a field, likewise                   the same, from the start */
                 SITE_PUT_STATIC,
                 SITE_INITIALISE_STATIC, /* putstatic where it may write a final */
                 SITE_INVOKE_STATIC,     /* a method, likewise */
                 SITE_GET_FIELD,         /* a field */
                 SITE_PUT_FIELD,
                 SITE_INITIALISE_FIELD,   /* putfield where it may write a final */
                 SITE_INVOKE_SPECIAL,     /* the selected method */
                 SITE_INVOKE_VIRTUAL,     /* the resolved method: see its `dispatch` */
                 SITE_INVOKE_INTERFACE,   /* the same                            the interface, which the receiver must
                                             have */
                 SITE_INVOKE_POLYMORPHIC, /* a method to call directly           a reference to append to the arguments,
                                             or 0 */
                 SITE_INVOKE_DYNAMIC,     /* the same                            the same */
                 SITE_REFERENCE,          /* a String, MethodType or MethodHandle */
                 SITE_DYNAMIC_CONSTANT,   /* an array that holds the value, or its box */
                 SITE_NUMBER,             /* no slots: see `number` */
};

struct site {
    union {
        struct {
            slot slot, extra;
        };
        uint64_t number;
    };
    /* Hints, written racily by all isolates: two shapes that a virtual or interface call, a checkcast or an
     * instanceof has often met (see shape_pin and prepared_receiver_counts). */
    uint32_t seen[2];
    uint16_t constant;
    uint8_t kind;           /* enum site_kind */
    uint8_t argument_slots; /* calls: with the receiver, without the appendix */
    uint8_t result_slots;   /* calls and constants */
    bool checks_receiver;   /* an interface's invokespecial: the verifier has let any object pass for the receiver */
    char type;              /* a field's, a constant's or a call's result's, as in struct field */
};

/* Whether the instruction initialises the class that declares its target. */
static inline bool site_initialises(enum site_kind kind)
{
    return kind >= SITE_NEW && kind <= SITE_INVOKE_STATIC;
}

static inline bool site_names_method(enum site_kind kind)
{
    return kind == SITE_INVOKE_STATIC || (kind >= SITE_INVOKE_SPECIAL && kind <= SITE_INVOKE_INTERFACE);
}

/* The class that declares the target of a site that names a member, or is the target of one that names a class. */
static inline struct shape *site_declaring_class(enum site_kind kind, const void *target)
{
    if (kind <= SITE_NEW)
        return (struct shape *)target;
    return site_names_method(kind) ? ((const struct method *)target)->holder : ((const struct field *)target)->holder;
}

/* The Class constant of a site that names a class or a member. */
static inline unsigned site_class_constant(const struct shape *holder, const struct site *site)
{
    return site->kind <= SITE_NEW ? site->constant : holder->file->constants[site->constant].first;
}

/* Gives a site whose `constant` and `kind` are set its slots. Sites that agree in both share them, but for those of
 * invokedynamic. False when slots or memory have run out. */
MUST_CHECK bool site_assign_slots(struct shape *holder, struct site *site);
/* Whether an invokevirtual of this constant is linked by the JDK (JVMS 2.9.3), in every isolate. */
bool site_is_polymorphic(const struct classfile *file, unsigned constant);

/* A slot that no site has, which lasts and is zeroed with the shape's others. */
MUST_CHECK bool site_take_slot(struct shape *holder, slot *number);

/* Resolves the site in this isolate, initialising a class if the instruction would. Returns what `slot` holds or, while
 * this thread is still initialising that class, will hold; for a dynamic constant, its value as a register holds it.
 * May run Java code, and may leave an exception pending. */
uint64_t site_resolve(struct thread *self, struct shape *holder, const struct site *site);
