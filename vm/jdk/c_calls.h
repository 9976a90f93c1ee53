/* Calling a C function whose signature is known only at run time.
 *
 * The System V ABI fills the integer registers, the vector registers and the stack independently, and a callee ignores
 * what it did not ask for. So one C type serves every signature: all the registers, then the stack's words as a struct.
 * The type is variadic, which tells a variadic callee to save the vector registers. */
#pragma once

#include "vm/jdk/internal.h"

enum { INTEGER_REGISTERS = 6, FLOAT_REGISTERS = 8, REGISTERS = INTEGER_REGISTERS + FLOAT_REGISTERS, FEW_WORDS = 6 };

struct few_words {
    uint64_t words[FEW_WORDS];
};

struct all_words {
    uint64_t words[MAX_ARGUMENT_SLOTS];
};

union outgoing {
    uint64_t words[REGISTERS + MAX_ARGUMENT_SLOTS];
    struct {
        uint64_t integers[INTEGER_REGISTERS];
        double floats[FLOAT_REGISTERS];
        union {
            struct few_words few;
            struct all_words all;
        };
    };
};

/* Returned in rax and xmm0. */
struct returned {
    uint64_t integer;
    double floating;
};

/* How much of `union outgoing` is in use. */
struct word_counts {
    uint16_t integers, floats, stack;
};

#define CALL_C(result_type, function, ...) ((result_type(*)(uint64_t, ...))(function))(__VA_ARGS__)
#define INTEGERS(out) \
    (out).integers[0], (out).integers[1], (out).integers[2], (out).integers[3], (out).integers[4], (out).integers[5]
#define REGISTER_VALUES(out)                                                                            \
    INTEGERS(out), (out).floats[0], (out).floats[1], (out).floats[2], (out).floats[3], (out).floats[4], \
        (out).floats[5], (out).floats[6], (out).floats[7]

// NOLINTBEGIN(clang-analyzer-core.CallAndMessage): the callee does not read the words that are not set

/* Apart, so that the usual call has a small frame. */
static __attribute__((noinline, unused)) struct returned call_c_with_all_words(void *function,
                                                                               const union outgoing *out)
{
    return CALL_C(struct returned, function, REGISTER_VALUES(*out), out->all);
}

static inline struct returned call_c(void *function, const union outgoing *out, const struct word_counts *counts)
{
    if (likely(!counts->stack && !counts->floats))
        return CALL_C(struct returned, function, INTEGERS(*out));
    if (counts->stack <= FEW_WORDS)
        return CALL_C(struct returned, function, REGISTER_VALUES(*out), out->few);
    return call_c_with_all_words(function, out);
}

// NOLINTEND(clang-analyzer-core.CallAndMessage)

static inline uint64_t result_bits(char type, struct returned result)
{
    uint64_t floating;
    memcpy(&floating, &result.floating, sizeof floating);
    switch (type) {
    case 'L':
        return deref((handle)result.integer);
    case 'Z':
        return (uint8_t)result.integer != 0;
    case 'B':
        return (uint32_t)(int8_t)result.integer;
    case 'C':
        return (uint16_t)result.integer;
    case 'S':
        return (uint32_t)(int16_t)result.integer;
    case 'J':
        return result.integer;
    case 'F':
        return (uint32_t)floating;
    case 'D':
        return floating;
    default:
        return (uint32_t)result.integer;
    }
}
