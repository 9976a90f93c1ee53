/* Quicksort with no branch that depends on a comparison, which on unordered input is what takes the time. */
#include "vm/x86/kernels.h"

#include <immintrin.h>
#include <string.h>

enum { VECTOR = 32, BATCH = 4, FEW_VECTORS = 16, RUNS_MATTER_FROM = 512, LONG_RUN = 16 };

typedef int32_t words __attribute__((vector_size(VECTOR)));
typedef int64_t pairs __attribute__((vector_size(VECTOR)));
typedef int32_t stored_words __attribute__((vector_size(VECTOR), aligned(1), may_alias));

#define GENERIC KERNEL static inline __attribute__((always_inline))

/* Each function is compiled once for each of these. */
struct numbers {
    void *items;
    bool is_wide, is_float;
};

GENERIC int64_t greatest_key(struct numbers n)
{
    return n.is_wide ? INT64_MAX : INT32_MAX;
}

/* A float's bits are in the order of an integer's, once those of a negative one are turned round. */
GENERIC int64_t turn(struct numbers n, int64_t bits)
{
    return n.is_float ? bits ^ (bits >> 63 & greatest_key(n)) : bits;
}

GENERIC int64_t get(struct numbers n, size_t index)
{
    return turn(n, n.is_wide ? ((int64_t *)n.items)[index] : ((int32_t *)n.items)[index]);
}

GENERIC void set(struct numbers n, size_t index, int64_t key)
{
    if (n.is_wide)
        ((int64_t *)n.items)[index] = turn(n, key);
    else
        ((int32_t *)n.items)[index] = (int32_t)turn(n, key);
}

static int64_t lesser(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static int64_t greater(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

/* Vectors */

GENERIC size_t width(struct numbers n)
{
    return n.is_wide ? sizeof(int64_t) : sizeof(int32_t);
}

GENERIC size_t lanes(struct numbers n)
{
    return VECTOR / width(n);
}

GENERIC stored_words *vector_at(struct numbers n, size_t index)
{
    return (stored_words *)((char *)n.items + index * width(n));
}

GENERIC words spread(struct numbers n, int64_t key)
{
    return n.is_wide ? (words)((pairs){ 0 } + key) : (words){ 0 } + (int32_t)key;
}

GENERIC words turn_lanes(struct numbers n, words bits)
{
    if (!n.is_float)
        return bits;
    return bits ^ (n.is_wide ? (words)(((pairs)bits < 0) & INT64_MAX) : bits >> 31 & INT32_MAX);
}

GENERIC words are_below(struct numbers n, words left, words right)
{
    return n.is_wide ? (words)((pairs)left < (pairs)right) : left < right;
}

GENERIC words permute(words vector, words sources)
{
    return (words)_mm256_permutevar8x32_epi32((__m256i)vector, (__m256i)sources);
}

/* Each lane changes places with the one whose number differs in these bits. */
GENERIC words exchange(struct numbers n, words vector, size_t bits)
{
    return permute(vector, (words){ 0, 1, 2, 3, 4, 5, 6, 7 } ^ (int32_t)(bits << n.is_wide));
}

/* A bitonic network (Batcher, 1968) in which every step puts the lesser first, so that missing items can be skipped. */

GENERIC void order(struct numbers n, words *low, words *high)
{
    words left = *low, right = *high, difference = (left ^ right) & are_below(n, right, left);
    *low = n.is_wide ? left ^ difference : (words)_mm256_min_epi32((__m256i)left, (__m256i)right);
    *high = n.is_wide ? right ^ difference : (words)_mm256_max_epi32((__m256i)left, (__m256i)right);
}

GENERIC words order_lanes(struct numbers n, words low, size_t bits)
{
    if (bits >= lanes(n))
        return low;
    words high = exchange(n, low, bits);
    words is_later = ((words){ 0, 1, 2, 3, 4, 5, 6, 7 } & (int32_t)((bits & ~(bits >> 1)) << n.is_wide)) != 0;
    order(n, &low, &high);
    return (words)_mm256_blendv_epi8((__m256i)low, (__m256i)high, (__m256i)is_later);
}

GENERIC words sort_lanes(struct numbers n, words vector)
{
    vector = order_lanes(n, order_lanes(n, order_lanes(n, vector, 1), 3), 1);
    return n.is_wide ? vector : order_lanes(n, order_lanes(n, order_lanes(n, vector, 7), 2), 1);
}

GENERIC void merge_runs(struct numbers n, words *vectors, size_t count, size_t run)
{
    for (size_t i = run; i < count; i = (i + 1) | run) {
        words high = exchange(n, vectors[i], lanes(n) - 1);
        order(n, &vectors[i ^ (2 * run - 1)], &high);
        vectors[i] = exchange(n, high, lanes(n) - 1);
    }
    for (size_t gap = run / 2; gap; gap /= 2)
        for (size_t i = gap; i < count; i = (i + 1) | gap)
            order(n, &vectors[i - gap], &vectors[i]);
    for (size_t i = 0; i < count; i++)
        vectors[i] = order_lanes(n, order_lanes(n, order_lanes(n, vectors[i], 4), 2), 1);
}

GENERIC void sort_few(struct numbers n, size_t start, size_t end)
{
    words vectors[FEW_VECTORS];
    size_t bytes = (end - start) * width(n), count = (bytes + VECTOR - 1) / VECTOR;
    if (end - start < 2)
        return;
    vectors[count - 1] = spread(n, greatest_key(n));
    memcpy(vectors, vector_at(n, start), bytes);
    for (size_t i = 0; i < count; i++)
        vectors[i] = sort_lanes(n, turn_lanes(n, vectors[i]));
    for (size_t run = 1; run < count; run *= 2)
        merge_runs(n, vectors, count, run);
    for (size_t i = 0; n.is_float && i < count; i++)
        vectors[i] = turn_lanes(n, vectors[i]);
    memcpy(vector_at(n, start), vectors, bytes);
}

/* Partitioning */

/* For each set of words, their numbers and then those of the others, four bits for each. */
#define BEFORE(set, word) __builtin_popcount((set) & ((1 << (word)) - 1))
#define PLACED(set, word) \
    ((uint32_t)(word) << 4 * ((set) >> (word)&1 ? BEFORE(set, word) : BEFORE(set, 8) + BEFORE(~(set), word)))
#define ROW(set)                                                                                           \
    (PLACED(set, 1) | PLACED(set, 2) | PLACED(set, 3) | PLACED(set, 4) | PLACED(set, 5) | PLACED(set, 6) | \
     PLACED(set, 7))
#define FOUR(rows, set) rows(4 * (set)), rows(4 * (set) + 1), rows(4 * (set) + 2), rows(4 * (set) + 3)
#define ROWS_4(set) ROW(4 * (set)), ROW(4 * (set) + 1), ROW(4 * (set) + 2), ROW(4 * (set) + 3)
#define ROWS_16(set) ROWS_4(4 * (set)), ROWS_4(4 * (set) + 1), ROWS_4(4 * (set) + 2), ROWS_4(4 * (set) + 3)
static const uint32_t groupings[256] = { FOUR(ROWS_16, 0), FOUR(ROWS_16, 1), FOUR(ROWS_16, 2), FOUR(ROWS_16, 3) };

struct part {
    size_t start, end;
};

/* Puts the items at the two ends of a gap, each of which must have a vector's room, and narrows it. */
GENERIC void deal(struct numbers n, words vector, int64_t bound, struct part *gap)
{
    unsigned set = (unsigned)_mm256_movemask_ps((__m256)are_below(n, turn_lanes(n, vector), spread(n, bound)));
    size_t below = (size_t)__builtin_popcount(set) >> n.is_wide;
    vector = permute(vector, ((words){ 0 } + (int32_t)groupings[set]) >> (words){ 0, 4, 8, 12, 16, 20, 24, 28 });
    *vector_at(n, gap->start) = vector;
    *vector_at(n, gap->end - lanes(n)) = vector;
    gap->start += below;
    gap->end -= lanes(n) - below;
}

/* Returns where the keys that are below the bound end. A batch from each end is set aside, and the next is always read
 * at the end that has less room. */
GENERIC size_t partition(struct numbers n, size_t start, size_t end, int64_t bound)
{
    words aside[3 * BATCH];
    size_t batch = BATCH * lanes(n), bytes = batch * width(n);
    struct part gap = { start, end }, unread = { start + batch, end - batch };
    memcpy(aside, vector_at(n, start), bytes);
    memcpy(aside + BATCH, vector_at(n, unread.end), bytes);
    while (unread.end - unread.start >= batch) {
        bool reads_start = unread.start - gap.start <= batch;
        const stored_words *next = vector_at(n, reads_start ? unread.start : unread.end - batch);
        words first = next[0], second = next[1], third = next[2], fourth = next[3];
        unread.start += reads_start * batch;
        unread.end -= !reads_start * batch;
        deal(n, first, bound, &gap);
        deal(n, second, bound, &gap);
        deal(n, third, bound, &gap);
        deal(n, fourth, bound, &gap);
    }
    memcpy(&aside[2L * BATCH], vector_at(n, unread.start), bytes);
    size_t left = gap.end - gap.start;
    while (left % lanes(n)) {
        int64_t key = get((struct numbers){ aside, n.is_wide, n.is_float }, --left);
        set(n, gap.start, key);
        set(n, gap.end - 1, key);
        gap.start += key < bound;
        gap.end -= key >= bound;
    }
    for (size_t i = 0; i < left / lanes(n); i++)
        deal(n, aside[i], bound, &gap);
    return gap.start;
}

GENERIC int64_t choose_pivot(struct numbers n, size_t start, size_t count)
{
    int64_t first = get(n, start + count / 4), second = get(n, start + count / 2);
    return greater(lesser(first, second), lesser(greater(first, second), get(n, start + count - count / 4)));
}

GENERIC bool is_in_runs(struct numbers n, size_t count)
{
    size_t changes = 0;
    for (size_t i = 2; i < count && changes < count / LONG_RUN; i++)
        changes += (get(n, i - 2) > get(n, i - 1)) != (get(n, i - 1) > get(n, i));
    return count >= RUNS_MATTER_FROM && changes < count / LONG_RUN;
}

/* The longer part waits, so there are never more than a count has bits. */
GENERIC bool sort(struct numbers n, size_t count)
{
    struct part waiting[64] = { { 0, count } };
    size_t allowed_work = 4 * count * (size_t)(64 - __builtin_clzll(count | 1));
    if (is_in_runs(n, count))
        return false;
    for (size_t depth = 1; depth;) {
        struct part part = waiting[--depth];
        while (part.end - part.start > FEW_VECTORS * lanes(n)) {
            if (__builtin_sub_overflow(allowed_work, part.end - part.start, &allowed_work))
                return false;
            int64_t pivot = choose_pivot(n, part.start, part.end - part.start);
            size_t split = partition(n, part.start, part.end, pivot);
            if (split == part.start) {
                /* The pivot is the least, so all that equal it are in place once they come first. */
                part.start = pivot == greatest_key(n) ? part.end : partition(n, part.start, part.end, pivot + 1);
                continue;
            }
            struct part low = { part.start, split }, high = { split, part.end };
            bool is_low_shorter = split - part.start < part.end - split;
            waiting[depth++] = is_low_shorter ? high : low;
            part = is_low_shorter ? low : high;
        }
        sort_few(n, part.start, part.end);
    }
    return true;
}

KERNEL bool sort_ints(void *numbers, size_t count)
{
    return sort((struct numbers){ numbers, false, false }, count);
}

KERNEL bool sort_longs(void *numbers, size_t count)
{
    return sort((struct numbers){ numbers, true, false }, count);
}

KERNEL bool sort_floats(void *numbers, size_t count)
{
    return sort((struct numbers){ numbers, false, true }, count);
}

KERNEL bool sort_doubles(void *numbers, size_t count)
{
    return sort((struct numbers){ numbers, true, true }, count);
}
