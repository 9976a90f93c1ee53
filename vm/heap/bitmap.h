/* Bitmaps that threads share. Bit n of the heap's bitmaps stands for reference n, so a word covers one card. */
#pragma once

#include "vm/base/base.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define COUNTS_BITS __attribute__((target("popcnt")))
#define ALL_BITS (~(uint64_t)0)

enum { WORD_BITS = 64 };

/* Whether other threads may be writing the same words. */
enum sharing { EXCLUSIVE, SHARED };

static ALWAYS_INLINE uint64_t bitmap_word(const uint64_t *bits, size_t word)
{
    return __atomic_load_n(&bits[word], __ATOMIC_ACQUIRE);
}

static ALWAYS_INLINE bool bitmap_test(const uint64_t *bits, size_t index)
{
    return bitmap_word(bits, index / WORD_BITS) >> (index % WORD_BITS) & 1;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static ALWAYS_INLINE void bitmap_or(uint64_t *word, uint64_t mask, enum sharing sharing)
{
    if (sharing == SHARED)
        __atomic_fetch_or(word, mask, __ATOMIC_SEQ_CST);
    else
        __atomic_store_n(word, __atomic_load_n(word, __ATOMIC_RELAXED) | mask, __ATOMIC_RELEASE);
}

static ALWAYS_INLINE void bitmap_set(uint64_t *bits, size_t index, enum sharing sharing)
{
    bitmap_or(&bits[index / WORD_BITS], (uint64_t)1 << (index % WORD_BITS), sharing);
}

/* The bits of its word from `index` on; and those up to and including it. */
static ALWAYS_INLINE uint64_t bits_from(size_t index)
{
    return ALL_BITS << (index % WORD_BITS);
}

static ALWAYS_INLINE uint64_t bits_through(size_t index)
{
    return ALL_BITS >> (WORD_BITS - 1 - index % WORD_BITS);
}

static ALWAYS_INLINE void bitmap_set_run(uint64_t *bits, size_t first, size_t count, enum sharing sharing)
{
    size_t last = first + count - 1, word = first / WORD_BITS;
    if (likely(word == last / WORD_BITS)) {
        bitmap_or(&bits[word], bits_from(first) & bits_through(last), sharing);
        return;
    }
    bitmap_or(&bits[word], bits_from(first), sharing);
    while (++word < last / WORD_BITS)
        __atomic_store_n(&bits[word], ALL_BITS, __ATOMIC_RELAXED);
    bitmap_or(&bits[word], bits_through(last), sharing);
}

/* The same, unless the first bit is set already. True for the one thread that sets it. */
static ALWAYS_INLINE bool bitmap_claim_run(uint64_t *bits, size_t first, size_t count, enum sharing sharing)
{
    if (bitmap_test(bits, first))
        return false;
    size_t here = LESSER(count, WORD_BITS - first % WORD_BITS);
    uint64_t *word = &bits[first / WORD_BITS], mask = bits_from(first) & bits_through(first + here - 1);
    if (sharing == EXCLUSIVE)
        bitmap_or(word, mask, EXCLUSIVE);
    else if (__atomic_fetch_or(word, mask, __ATOMIC_SEQ_CST) & mask)
        return false;
    if (unlikely(count > here))
        bitmap_set_run(bits, first + here, count - here, sharing);
    return true;
}

/* The first index in [index, end) whose bit is `value`, or else `end`, which is a multiple of WORD_BITS. */
static ALWAYS_INLINE size_t bitmap_find(const uint64_t *bits, size_t index, size_t end, bool value)
{
    for (; index < end; index = align_up(index + 1, WORD_BITS)) {
        uint64_t rest = (bitmap_word(bits, index / WORD_BITS) ^ (value ? 0 : ALL_BITS)) >> (index % WORD_BITS);
        if (rest)
            return index + (size_t)__builtin_ctzll(rest);
    }
    return end;
}
