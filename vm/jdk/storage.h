/* Where the JDK's linker puts a value of a foreign call: its VMStorage, as a word of `union outgoing`. */
#pragma once

#include "vm/jdk/c_calls.h"

/* These are no arguments of the C function. The first three are in the order of StubLocations. */
enum { WORD_TARGET = REGISTERS + MAX_ARGUMENT_SLOTS, WORD_RETURN_BUFFER, WORD_CAPTURED_STATE, WORD_UNUSED, WORD_END };

enum storage_type { STORAGE_INTEGER, STORAGE_VECTOR, STORAGE_X87, STORAGE_STACK, STORAGE_PLACEHOLDER };

/* Of an argument. `counts` grows to cover it. */
static inline uint16_t storage_word(struct thread *self, handle storage, struct word_counts *counts)
{
    static const uint8_t argument_registers[INTEGER_REGISTERS] = { 7, 6, 2, 1, 8, 9 };
    int32_t index = NAMED_FIELD(self, storage, "indexOrOffset", int32_t);
    switch (NAMED_FIELD(self, storage, "type", int8_t)) {
    case STORAGE_INTEGER: {
        const uint8_t *found = memchr(argument_registers, index, sizeof argument_registers);
        if (!found) /* the count of vector registers */
            return WORD_UNUSED;
        counts->integers = GREATER(counts->integers, found - argument_registers + 1);
        return found - argument_registers;
    }
    case STORAGE_VECTOR:
        counts->floats = GREATER(counts->floats, index + 1);
        return INTEGER_REGISTERS + index;
    case STORAGE_STACK:
        ASSERT(index / 8 < MAX_ARGUMENT_SLOTS);
        counts->stack = GREATER(counts->stack, index / 8 + 1);
        return REGISTERS + index / 8;
    default:
        return WORD_TARGET + index;
    }
}

/* A result takes up to two registers. Two go through a buffer, where a vector register has 16 bytes. */
struct result_places {
    uint8_t count;
    bool is_vector[2];
};

static inline struct result_places result_places_of(struct thread *self, handle storages)
{
    struct result_places places = { .count = (uint8_t)array_length(self, storages) };
    ASSERT(places.count <= COUNT_OF(places.is_vector));
    for (int32_t i = 0; i < places.count; i++)
        places.is_vector[i] = NAMED_FIELD(self, element_get(self, storages, i), "type", int8_t) == STORAGE_VECTOR;
    return places;
}

static inline size_t second_result_index(const struct result_places *places)
{
    return places->is_vector[0] ? 2 : 1;
}
