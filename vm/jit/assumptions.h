/* What the compiler learns by looking at the isolate that asked, and how another isolate checks the same of itself.
 *
 * An assumption names a slot, or a field of the object that an earlier one names. Both kinds of place keep their value
 * once it is set, so assumptions that hold in an isolate go on holding until it unloads a class. */
#pragma once

#include "vm/link/shape.h"

struct compilation;
struct isolate;

enum { MAX_ASSUMPTIONS = 1024 };

enum assumption_kind {
    ASSUME_NUMBER, /* the place holds `expected` */
    ASSUME_OBJECT, /* it holds an object whose shape is `expected`, or null if that is 0 */
    ASSUME_SAME,   /* the objects of `parent` and `offset` are the same one, if `expected` is 1, or else not */
};

struct assumption {
    uint8_t kind;
    uint8_t shift;   /* log2 of the place's size */
    uint16_t parent; /* 1 + the index of the object's assumption, or 0 for a slot */
    int32_t offset;  /* in the object, or the slot */
    uint64_t expected;
};

/* A shape that code embeds. Most are kept loaded by the classes that name them; the code keeps the others loaded. */
struct pin {
    uint32_t shape;
    bool keeps_loaded;
};

enum verdict { ASSUMPTIONS_HOLD, ASSUMPTIONS_UNRESOLVED, ASSUMPTIONS_DIFFER };

/* Objects must not move meanwhile. */
enum verdict assumptions_check(const struct assumption *assumptions, uint32_t count, char *base);

/* For a thread that is not the isolate's: between these two nothing moves and no class is freed. False if a
 * collection is taking too long to wait for. */
MUST_CHECK bool peek_begin(struct isolate *isolate);
void peek_end(struct isolate *isolate);

enum slot_content { HOLDS_NUMBER, HOLDS_SHAPE, HOLDS_FIELD, HOLDS_METHOD };

/* The slot's value in the requesting isolate, with the shape that it names pinned; 0 if it is unresolved. */
uint32_t peek_slot(struct compilation *c, slot number, enum slot_content content);
/* The pinned shape that a site's hint names, or NULL if the requesting isolate has no such class. */
struct shape *peek_hint(struct compilation *c, uint32_t number);
/* False if there is no room for it. */
MUST_CHECK bool assume_slot(struct compilation *c, slot number, uint32_t value);

/* Reads a place, given as in struct assumption, and assumes what it finds there. Returns 1 + the assumption's index, or
 * 0 if it cannot, or if the place holds zero and `is_set` does not say that zero is its final value. */
uint16_t assume_content(struct compilation *c, struct assumption place, enum slot_content content, bool is_set);
/* Has an assumed CallSite keep its present target for good. Returns the offset of the field that does so, or 0 if the
 * site has had too many targets. */
int32_t assume_call_target(struct compilation *c, uint16_t site);
