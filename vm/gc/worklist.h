/* Work stealing. A worker pushes and pops on a private stack, with no atomic operation. When that overflows, or when
 * others may be idle, older entries go in a packet on the worker's shelf, from which any worker may take it.
 *
 * An entry is an offset in the heap, with a count above it if it stands for a run of places. */
#pragma once

#include "vm/gc/team.h"

enum {
    PACKET_ENTRIES = 254,
    WORK_COUNT_SHIFT = 35,
    WORK_RUN_STEP = 128,      /* places to take at a time */
    WORK_BETWEEN_LOOKS = 256, /* entries, between calls of worker_goes_on */
};

struct work_stack;

struct worklist {
    struct team *team;
    enum generation generation;
    _Atomic size_t packets;
    _Atomic size_t outstanding; /* the packets, and the workers that hold work or may yet make some */
    /* Past this many packets, entries go to `overflow`. 0 for no limit. */
    size_t most_packets;
    void (*overflow)(struct work_stack *stack, uint64_t entry);
};

/* Inner loops keep `top` in a register, and store it before any call but work_push and work_push_run. */
struct work_stack {
    struct worklist *list;
    struct worker *worker;
    uint64_t *top;
    uint64_t entries[2 * PACKET_ENTRIES];
};

void work_begin(struct work_stack *stack, struct worklist *list, struct worker *worker);
/* Shelves what is left. True if then no work is outstanding. */
bool work_end(struct work_stack *stack);
uint64_t *work_spill(struct work_stack *stack);
/* Shelves some, if others could want it. */
void work_share(struct work_stack *stack);
/* Fills an empty stack from a shelf, its own first. False if all are empty. */
bool work_take(struct work_stack *stack);

enum work_outcome { WORK_FOUND, WORK_FINISHED, WORK_INTERRUPTED };
/* In a pause, with an empty stack: waits until there is work to take, or until nobody has any. */
enum work_outcome work_await(struct work_stack *stack);

/* These two are for a pause, outside any job. The second gives the packets' memory back if no list has any. */
void worklist_drop(struct worklist *list);
void worklist_release_packets(struct team *team);

static inline size_t work_depth(const struct work_stack *stack)
{
    return (size_t)(stack->top - stack->entries);
}

static ALWAYS_INLINE uint64_t *work_push(struct work_stack *stack, uint64_t *top, uint64_t entry)
{
    if (unlikely(top == stack->entries + COUNT_OF(stack->entries))) {
        stack->top = top;
        top = work_spill(stack);
    }
    *top = entry;
    return top + 1;
}

static ALWAYS_INLINE size_t work_offset(uint64_t entry)
{
    return entry & (((uint64_t)1 << WORK_COUNT_SHIFT) - 1);
}

static ALWAYS_INLINE size_t work_count(uint64_t entry)
{
    return entry >> WORK_COUNT_SHIFT;
}

/* Pushes all but the first few of `*count` places, in halves, so that a thief gets a long run. */
static ALWAYS_INLINE uint64_t *work_push_run(struct work_stack *stack, uint64_t *top, size_t offset, size_t *count)
{
    while (unlikely(*count > WORK_RUN_STEP)) {
        size_t later = LESSER(*count / 2, work_count(UINT64_MAX));
        *count -= later;
        top = work_push(stack, top, (offset + *count * sizeof(ref)) | later << WORK_COUNT_SHIFT);
    }
    return top;
}
