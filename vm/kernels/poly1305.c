#include "vm/kernels/poly1305.h"

#include <string.h>

#define MASK(bits) (((int64_t)1 << (bits)) - 1)

/* In signed limbs of 44, 44 and 42 bits. */
struct residue {
    int64_t low, middle, high;
};

/* 2^130 is 5. */
static inline struct residue carry(__int128 low, __int128 middle, __int128 high)
{
    middle += (int64_t)(low >> 44);
    high += (int64_t)(middle >> 44);
    int64_t first = ((int64_t)low & MASK(44)) + 5 * (int64_t)(high >> 42);
    return (struct residue){ first & MASK(44), ((int64_t)middle & MASK(44)) + (first >> 44), (int64_t)high & MASK(42) };
}

static __int128 times(int64_t left, int64_t right)
{
    return (__int128)left * right;
}

static struct residue from_limbs(const int64_t limbs[POLY1305_LIMBS])
{
    return carry(limbs[0] + times(limbs[1], 1 << 26), times(limbs[2], 1 << 8) + times(limbs[3], 1L << 34),
                 times(limbs[4], 1 << 16));
}

void poly1305_blocks(int64_t sum[POLY1305_LIMBS], const int64_t key[POLY1305_LIMBS], const uint8_t *data, size_t blocks)
{
    struct residue h = from_limbs(sum), r = from_limbs(key);
    int64_t wrapped_middle = r.middle * 20, wrapped_high = r.high * 20;
    for (; blocks; blocks--, data += 16) {
        uint64_t block[2];
        memcpy(block, data, sizeof block);
        h.low += (int64_t)block[0] & MASK(44);
        h.middle += (int64_t)(block[0] >> 44 | block[1] << 20) & MASK(44);
        h.high += (int64_t)(block[1] >> 24) | (int64_t)1 << 40;
        h = carry(times(h.low, r.low) + times(h.middle, wrapped_high) + times(h.high, wrapped_middle),
                  times(h.low, r.middle) + times(h.middle, r.low) + times(h.high, wrapped_high),
                  times(h.low, r.high) + times(h.middle, r.middle) + times(h.high, r.low));
    }
    __int128 rest = h.low + times(h.middle, 1L << 44);
    for (int i = 0; i < POLY1305_LIMBS - 1; i++) {
        if (i == 2)
            rest += times(h.high, 1L << (88 - 52));
        sum[i] = (int64_t)rest & MASK(26);
        rest >>= 26;
    }
    sum[POLY1305_LIMBS - 1] = (int64_t)rest;
}
