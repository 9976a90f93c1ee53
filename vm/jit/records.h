/* A record describes a compiled frame at one stop, as a stream of variable-length numbers:
 *
 *     position, reason, saved registers
 *     the count of roots, and the location of each
 *     the count of virtual objects; for each its shape, length, block locks and count of fields, and for each field
 *     its offset, type and value
 *     the count of innermost activations that have no values
 *     for each other activation, innermost first: its block locks, its counts of values and of blanks
 *     after them, and the values
 *
 * The saved registers lie just below the frame's own words, the lowest number first. */
#pragma once

#include "vm/jit/compilation.h"
#include "vm/runtime/handle.h"

/* Of a node that has a state, with each value where the allocator has it now. Returns the record's offset. */
uint32_t records_add(struct compilation *c, const struct node *node, const int16_t *roots, uint32_t root_count);

struct record {
    const struct code *code;
    uint64_t *fp;
    const uint8_t *next;
    const struct position *position;
    enum reason reason;
    uint32_t saved, root_count, object_count;
    handle *objects;   /* once they have been made */
    bool lacks_object; /* a value that has been read is a virtual object that has not */
};

struct recorded_object {
    const struct shape *shape;
    uint32_t length, locks, field_count;
    bool is_box;
};

/* NULL if the address is no stop. Safe in a signal handler. */
const struct stop *records_find_stop(const struct code *code, const uint8_t *pc);
/* Reads as far as the roots. */
struct record record_open(const uint8_t *pc, uint64_t *fp);
uint64_t record_number(struct record *record);
uint64_t *record_root(struct record *record);
/* Goes from the roots to the first object, and from there to the activations. */
void record_skip_roots(struct record *record);
void record_skip_objects(struct record *record, char *base);
struct recorded_object record_object(struct record *record);
struct layout_field record_field(struct record *record);
/* As an interpreted frame holds it; 0 if it is dead. */
uint64_t record_value(struct record *record, char *base);

static inline const struct position *position_caller(const struct code *code, const struct position *position)
{
    return position->caller ? &code->positions[position->caller - 1] : NULL;
}
