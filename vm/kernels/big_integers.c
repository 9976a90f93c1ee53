#include "vm/kernels/big_integers.h"

#include <stddef.h>

enum { MAX_LIMBS = MAX_SHORT_WORDS / 2 };

typedef unsigned __int128 wide;

static uint32_t limb_count(struct magnitude number)
{
    return (number.count + 1) / 2;
}

/* Limbs are numbered from the least significant. */
static uint64_t get_limb(struct magnitude number, uint32_t index)
{
    uint32_t low = number.count - 1 - 2 * index;
    return (low ? (uint64_t)number.words[low - 1] << 32 : 0) | number.words[low];
}

/* What lies beyond the number is dropped. */
static void set_limb(struct magnitude number, uint32_t index, uint64_t limb)
{
    if (2 * index < number.count)
        number.words[number.count - 1 - 2 * index] = (uint32_t)limb;
    if (2 * index + 1 < number.count)
        number.words[number.count - 2 - 2 * index] = (uint32_t)(limb >> 32);
}

static void get_limbs(struct magnitude number, uint64_t *limbs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        limbs[i] = get_limb(number, (uint32_t)i);
}

/* A column of partial products, in three limbs. */
struct column {
    wide low;
    uint64_t high;
};

static inline void add_product(struct column *column, uint64_t left, uint64_t right)
{
    column->high += __builtin_add_overflow(column->low, (wide)left * right, &column->low);
}

/* Returns the finished limb, and leaves the carry. */
static inline uint64_t next_column(struct column *column)
{
    uint64_t limb = (uint64_t)column->low;
    *column = (struct column){ column->low >> 64 | (wide)column->high << 64, 0 };
    return limb;
}

/* The longer factor passes through a ring that holds its latest limbs twice over, so that they are always in a row. */
void magnitude_multiply(struct magnitude product, struct magnitude left, struct magnitude right)
{
    struct magnitude longer = left.count > right.count ? left : right,
                     shorter = left.count > right.count ? right : left;
    uint32_t count = limb_count(shorter), long_count = limb_count(longer);
    uint64_t limbs[MAX_LIMBS], ring[2 * MAX_LIMBS];
    get_limbs(shorter, limbs, count);
    struct column column = { 0 };
    for (uint32_t i = 0, newest = 0; i < count + long_count; i++) {
        newest = (newest ? newest : count) - 1;
        ring[newest] = ring[newest + count] = i < long_count ? get_limb(longer, i) : 0;
        const uint64_t *latest = ring + newest;
        size_t end = i < count ? i + 1 : count;
#pragma GCC unroll 4
        for (size_t j = i < long_count ? 0 : i - long_count + 1; j < end; j++)
            add_product(&column, limbs[j], latest[j]);
        set_limb(product, i, next_column(&column));
    }
}

/* Finely integrated product scanning (Koc, Acar and Kaliski, "Analyzing and comparing Montgomery multiplication
 * algorithms"). The result takes the place of the multiples as they are finished with. */
void magnitude_montgomery(struct magnitude product, struct magnitude left, struct magnitude right,
                          struct magnitude modulus, uint64_t inverse)
{
    size_t count = limb_count(modulus);
    uint64_t a[MAX_LIMBS], b[MAX_LIMBS], n[MAX_LIMBS], m[MAX_LIMBS];
    get_limbs(left, a, count);
    get_limbs(right, b, count);
    get_limbs(modulus, n, count);
    struct column column = { 0 };
    for (size_t i = 0; i < 2 * count; i++) {
        struct column multiples = { 0 };
        size_t end = i < count ? i : count;
#pragma GCC unroll 2
        for (size_t j = i < count ? 0 : i - count + 1; j < end; j++) {
            add_product(&column, a[j], b[i - j]);
            add_product(&multiples, m[j], n[i - j]);
        }
        column.high += multiples.high + __builtin_add_overflow(column.low, multiples.low, &column.low);
        if (i < count) {
            add_product(&column, a[i], b[0]);
            m[i] = (uint64_t)column.low * inverse;
            add_product(&column, m[i], n[0]);
            next_column(&column);
        } else {
            m[i - count] = next_column(&column);
        }
    }
    /* The choice takes no branch, since the numbers may be secret. */
    uint64_t borrow = 0;
    for (size_t i = 0; i < count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the columns have set every limb
        wide difference = (wide)m[i] - n[i] - borrow;
        a[i] = (uint64_t)difference;
        borrow = (uint64_t)(difference >> 127);
    }
    uint64_t keeps = -(borrow & ~(uint64_t)column.low);
    for (size_t i = 0; i < count; i++)
        set_limb(product, (uint32_t)i, (m[i] & keeps) | (a[i] & ~keeps));
}
