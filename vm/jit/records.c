#include "vm/jit/records.h"

#include "vm/base/low_memory.h"
#include "vm/jit/allocator.h"
#include "vm/jit/code_memory.h"
#include "vm/x86/machine.h"

#include <string.h>

/* A value is a number whose low bits say what the rest is. Zero stands for nothing. After a slot come
 * the offsets of the fields that lead from its object to the value, and then 0. The last tag is also for a virtual
 * object, with 1 + its index. */
enum value_tag { IN_SLOT, NARROW_AT, WIDE_AT, NUMBER_FOLLOWS, TAG_BITS = 2 };

/* Deoptimising saves them all, and nothing else does. */
enum { SAVES_ALL = 1 };
_Static_assert(!(ALL_REGISTERS & SAVES_ALL), "it is no set of registers");

static void put(struct compilation *c, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        PUSH(c, c->records, (uint8_t)(number | 0x80));
    PUSH(c, c->records, (uint8_t)number);
}

uint64_t record_number(struct record *record)
{
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *record->next++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

static uint32_t position_of(struct compilation *c, struct state *state)
{
    if (state && !state->position) {
        struct position position = { low_number(state->method), state->bci, position_of(c, state->caller) };
        PUSH(c, c->positions, position);
        state->position = c->positions.count;
    }
    return state ? state->position : 0;
}

static void put_slot(struct compilation *c, slot number)
{
    put(c, (uint64_t)-number / sizeof(uint32_t) << TAG_BITS | IN_SLOT);
}

static void put_path(struct compilation *c, uint16_t number)
{
    const struct assumption *place = &c->assumptions.items[number - 1];
    if (place->parent) {
        put_path(c, place->parent);
        put(c, (uint64_t)place->offset);
    } else {
        put_slot(c, place->offset);
    }
}

static void put_value(struct compilation *c, const struct node *value)
{
    if (!value || is_constant_of(value, 0)) {
        put(c, 0);
    } else if (is_constant(value)) {
        put(c, NUMBER_FOLLOWS);
        put(c, type_is_wide(value->type) ? (uint64_t)value->value : (uint32_t)value->value);
    } else if (value->op == IR_VIRTUAL) {
        put(c, (uint64_t)value->value << TAG_BITS | NUMBER_FOLLOWS);
    } else if (node_is(value, FLOATS)) {
        if (value->op == IR_STATIC)
            put_path(c, (uint16_t)value->value);
        else
            put_slot(c, (slot)value->value);
        put(c, 0);
    } else {
        const struct allocation *allocation = value->allocation;
        int location = allocation->current != LOCATION_NONE ? allocation->current : allocation->home;
        ASSERT(location != LOCATION_NONE);
        put(c, (uint64_t)location << TAG_BITS | (type_is_wide(value->type) ? WIDE_AT : NARROW_AT));
    }
}

/* Returns the state that follows the wrappers. */
static const struct state *put_objects(struct compilation *c, const struct state *state)
{
    uint32_t count = 0;
    for (const struct state *wrapper = state; wrapper && wrapper->wrapped; wrapper = wrapper->caller)
        wrapper->values[WRAPPED_OBJECT]->value = ++count;
    put(c, count);
    for (; count--; state = state->caller) {
        const struct layout *layout = state->values[WRAPPED_OBJECT]->layout;
        struct node *const *values = state->values + WRAPPED_FIELDS;
        uint32_t set_count = 0;
        for (uint32_t i = 0; i < layout->field_count; i++)
            set_count += !is_constant_of(values[i], 0);
        put(c, low_number(layout->shape) | layout->is_box);
        put(c, layout->length);
        put(c, (uint64_t)state->values[WRAPPED_LOCKS]->value);
        put(c, set_count);
        for (uint32_t i = 0; i < layout->field_count; i++) {
            if (is_constant_of(values[i], 0))
                continue;
            put(c, layout->fields[i].offset);
            put(c, (uint8_t)layout->fields[i].element);
            put_value(c, values[i]);
        }
    }
    return state;
}

uint32_t records_add(struct compilation *c, const struct node *node, const int16_t *roots, uint32_t root_count)
{
    uint32_t start = c->records.count, skipped = 0;
    put(c, position_of(c, state_unwrapped(node->state)) - 1);
    put(c, node->reason);
    put(c, node->allocation->saved == ALL_REGISTERS ? SAVES_ALL : node->allocation->saved);
    put(c, root_count);
    for (uint32_t i = 0; i < root_count; i++)
        put(c, (uint64_t)roots[i]);
    const struct state *state = state_unwrapped(node->state), *kept = put_objects(c, node_kept_state(node));
    for (; state != kept; state = state->caller)
        skipped++;
    put(c, skipped);
    for (; state; state = state->caller) {
        put(c, state->block_locks);
        uint32_t count = state->value_count;
        while (count > 1 && !state->values[count - 1])
            count--;
        put(c, count);
        put(c, state->value_count - count + state->blank_count);
        for (uint32_t i = 0; i < count; i++)
            put_value(c, state->values[i]);
    }
    uint32_t length = c->records.count - start;
    if (start - c->last_record == length &&
        memcmp(c->records.items + c->last_record, c->records.items + start, length) == 0)
        c->records.count = start;
    else
        c->last_record = start;
    return c->last_record;
}

const struct stop *records_find_stop(const struct code *code, const uint8_t *pc)
{
    uint32_t offset = (uint32_t)(pc - code->start), low = 0, high = code->stop_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (code->stops[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < code->stop_count && code->stops[low].offset == offset ? &code->stops[low] : NULL;
}

struct record record_open(const uint8_t *pc, uint64_t *fp)
{
    const struct code *code = code_owner(pc - 1);
    const struct stop *stop = code ? records_find_stop(code, pc) : NULL;
    ASSERT(stop);
    struct record record = { .code = code, .fp = fp, .next = code->records + stop->record };
    record.position = &code->positions[record_number(&record)];
    record.reason = record_number(&record);
    record.saved = record_number(&record);
    record.saved = record.saved == SAVES_ALL ? ALL_REGISTERS : record.saved;
    record.root_count = record_number(&record);
    return record;
}

static uint64_t *address_of(const struct record *record, uint64_t location)
{
    if (location >= LOCATION_STACK)
        return record->fp - 1 - (location - LOCATION_STACK);
    return record->fp - 1 - record->code->frame_words - __builtin_popcount(record->saved & (REG_BIT(location) - 1));
}

uint64_t *record_root(struct record *record)
{
    return address_of(record, record_number(record));
}

void record_skip_roots(struct record *record)
{
    for (uint32_t i = 0; i < record->root_count; i++)
        record_number(record);
    record->object_count = record_number(record);
}

struct recorded_object record_object(struct record *record)
{
    uint32_t shape = record_number(record);
    struct recorded_object object = { .shape = low_pointer(shape & ~1U), .is_box = shape & 1 };
    object.length = record_number(record);
    object.locks = record_number(record);
    object.field_count = record_number(record);
    return object;
}

struct layout_field record_field(struct record *record)
{
    uint32_t offset = record_number(record);
    return (struct layout_field){ offset, (char)record_number(record) };
}

void record_skip_objects(struct record *record, char *base)
{
    for (uint32_t i = 0; i < record->object_count; i++) {
        for (uint32_t left = record_object(record).field_count; left; left--) {
            record_field(record);
            record_value(record, base);
        }
    }
}

static ref read_object(struct record *record, uint64_t index)
{
    ref object = record->objects ? deref(record->objects[index]) : 0;
    record->lacks_object |= !object;
    return object;
}

static ref read_from_slot(struct record *record, char *base, slot number)
{
    ref object = *slot_address(base, number);
    for (uint64_t offset; (offset = record_number(record));)
        object = object ? *(ref *)((char *)object_address(base, object) + offset) : 0;
    return object;
}

uint64_t record_value(struct record *record, char *base)
{
    uint64_t tagged = record_number(record), rest = tagged >> TAG_BITS;
    switch (tagged & ((1 << TAG_BITS) - 1)) {
    case IN_SLOT:
        return rest ? read_from_slot(record, base, (slot)(-rest * sizeof(uint32_t))) : 0;
    case NARROW_AT:
        return (uint32_t)*address_of(record, rest);
    case WIDE_AT:
        return *address_of(record, rest);
    default:
        return rest ? read_object(record, rest - 1) : record_number(record);
    }
}
