#include "vm/kernels/sorting.h"

#include <stdint.h>

enum { SMALL_COUNT = 12, RUNS_MATTER_FROM = 512, LONG_RUN = 16 };

#define GENERIC static inline __attribute__((always_inline))

/* Each function is compiled once for each of these. */
struct numbers {
    void *items;
    bool is_wide, is_float;
};

/* A float's bits are in the order of an integer's, once those of a negative one are turned round. */
GENERIC int64_t turn(struct numbers n, int64_t bits)
{
    return n.is_float ? bits ^ (bits >> 63 & (n.is_wide ? INT64_MAX : INT32_MAX)) : bits;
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

/* Insertion, in which each key passes all those before it. */
GENERIC void sort_few(struct numbers n, size_t start, size_t end)
{
    for (size_t i = start + 1; i < end; i++) {
        int64_t key = get(n, i);
        for (size_t j = start; j < i; j++) {
            int64_t other = get(n, j);
            set(n, j, lesser(key, other));
            key = greater(key, other);
        }
        set(n, i, key);
    }
}

/* Lomuto's. Returns where the keys that are below the bound end. */
GENERIC size_t partition(struct numbers n, size_t start, size_t end, int64_t bound)
{
    size_t split = start;
    for (size_t i = start; i < end; i++) {
        int64_t key = get(n, i);
        set(n, i, get(n, split));
        set(n, split, key);
        split += key < bound;
    }
    return split;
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
    struct part {
        size_t start, end;
    } waiting[64] = { { 0, count } };
    size_t allowed_work = 4 * count * (size_t)(64 - __builtin_clzll(count | 1));
    if (is_in_runs(n, count))
        return false;
    for (size_t depth = 1; depth;) {
        struct part part = waiting[--depth];
        while (part.end - part.start > SMALL_COUNT) {
            if (__builtin_sub_overflow(allowed_work, part.end - part.start, &allowed_work))
                return false;
            int64_t pivot = choose_pivot(n, part.start, part.end - part.start);
            size_t split = partition(n, part.start, part.end, pivot);
            if (split == part.start) {
                /* The pivot is the least, so all that equal it are in place once they come first. */
                part.start = pivot == INT64_MAX ? part.end : partition(n, part.start, part.end, pivot + 1);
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

bool sort_ints(void *numbers, size_t count)
{
    return sort((struct numbers){ numbers, false, false }, count);
}

bool sort_longs(void *numbers, size_t count)
{
    return sort((struct numbers){ numbers, true, false }, count);
}

bool sort_floats(void *numbers, size_t count)
{
    return sort((struct numbers){ numbers, false, true }, count);
}

bool sort_doubles(void *numbers, size_t count)
{
    return sort((struct numbers){ numbers, true, true }, count);
}
