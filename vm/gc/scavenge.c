/* The young collection: a depth-first copy, which leaves objects beside those that they name. An object that has moved
 * has zero for its shape, and its new reference for its mark. A worker copies an object only while it holds the lock
 * of the 16 KiB where that begins. Neighbours tend to come together, so it keeps that lock until it needs another, and
 * most objects cost no atomic operation.
 *
 * A promoted object may land under a card that another worker is scanning, so two workers may update one place. Both
 * write the same value. The copier publishes an object before it adds to its cards, and the scanner cleans a card
 * before it looks for objects, so one of them leaves the card right. */
#include "vm/gc/evacuation.h"
#include "vm/gc/lifetimes.h"
#include "vm/gc/mark.h"
#include "vm/gc/root_walk.h"
#include "vm/heap/sizing.h"

#include <sched.h>
#include <string.h>

enum {
    SURVIVOR_BUFFER_BYTES = 16 << 10,
    PLACES_IN_FLIGHT = 32, /* found under cards, and being fetched */
    WORTH_PROMOTING_BYTES = 32 << 10,
    WORTH_NOTING_BYTES = 4 << 10,
    CARD_SHARE = 32768,
    CARDS_AT_A_TIME = 256,
    /* For so many collections survivors are taken to be lasting, and in the last few that is put to the test. */
    LASTING_COLLECTIONS = 16,
    TESTING_COLLECTIONS = 3,
    COPY_LOOKAHEAD = 256,
    NEIGHBOUR_LINES = 4,
    LOCKS = 2048,
    LOCK_SHIFT = 14 - REF_SHIFT,
    SPINS_BEFORE_YIELDING = 256,
};

struct scavenge {
    struct trace trace;
    struct worklist list;
    ref from_start, from_count;
    uint32_t tenure_bits;
    bool is_marking; /* old objects that it meets are shaded, and those that it promotes are marked */
    uint8_t group;   /* of the regions that it evacuates, or 0 */
    struct card_rule card_rule;
    size_t card_end, survivor_end;

    struct root_walk roots;
    _Atomic size_t card_cursor, survivor_top;
    _Atomic size_t bytes_of_age[MAXIMUM_TENURE + 1], promoted, cards;
    _Alignas(CACHE_LINE) _Atomic bool locks[LOCKS];
};

/* One worker's turn. The stack holds places that name young objects, or old ones that move. */
struct copier {
    struct ref_visitor visitor;
    struct scavenge *scavenge;
    struct worker *worker;
    size_t bytes_of_age[MAXIMUM_TENURE + 1], promoted, noted, cards;
    int64_t nanos_draining; /* in the midst of roots */
    bool has_young_root;
    size_t unmarked, unmarked_end; /* promoted neighbours, which are marked together */
    struct work_stack stack, shaded;
};

/* What the inner loops keep in registers. */
struct registers {
    struct copier *copier;
    char *base;
    uint64_t *top;
    ref lowest;         /* references below this are of no interest */
    _Atomic bool *held; /* one of the locks, or NULL */
};

static ALWAYS_INLINE struct registers registers_of(struct copier *copier, bool wants_old)
{
    const struct heap *heap = copier->worker->heap;
    return (struct registers){ copier, heap->base, copier->stack.top,
                               wants_old ? offset_ref(heap->old.start) : FIRST_YOUNG_REF, NULL };
}

static ALWAYS_INLINE bool serves_cycle(const struct scavenge *scavenge)
{
    return scavenge->is_marking || scavenge->group;
}

static ALWAYS_INLINE bool is_condemned(const struct scavenge *scavenge, char *base, ref object)
{
    if (likely(object >= FIRST_YOUNG_REF))
        return object - scavenge->from_start < scavenge->from_count;
    return scavenge->group && region_of(base, object)->is_moving;
}

/* Tells the cycle of a place that names an old object. True if that object moves now. */
static bool note_old(struct copier *copier, const ref *place, ref object)
{
    const struct heap *heap = copier->worker->heap;
    if (copier->scavenge->is_marking)
        mark_shade(&copier->shaded, heap->base, object);
    else if (region_of(heap->base, object)->is_moving)
        return true;
    if (heap->groups)
        evacuation_remember(heap->base, place, object);
    return false;
}

static ALWAYS_INLINE void push_place(void *context, ref *place)
{
    struct registers *registers = context;
    ref object = gc_load(place);
    if (object >= registers->lowest &&
        (likely(object >= FIRST_YOUNG_REF) || note_old(registers->copier, place, object))) {
        __builtin_prefetch(object_address(registers->base, object), 1);
        registers->top =
            work_push(&registers->copier->stack, registers->top, (size_t)((char *)place - registers->base));
    }
}

static ALWAYS_INLINE void push_run(struct registers *registers, size_t offset, size_t count)
{
    registers->top = work_push_run(&registers->copier->stack, registers->top, offset, &count);
    for (ref *first = (ref *)(registers->base + offset); count > 0;)
        push_place(registers, first + --count);
}

static ALWAYS_INLINE void push_contents(struct registers *registers, size_t offset, const struct shape *shape)
{
    char *object = registers->base + offset;
    if (shape->kind == SHAPE_REFERENCE_ARRAY) {
        push_run(registers, offset + array_data_offset(2), length_at(object));
        return;
    }
    gc_each_field(object, shape, push_place, registers);
    if (unlikely(shape->strength != STRENGTH_NONE)) {
        const struct copier *copier = registers->copier;
        if (gc_load(referent_at(object)) < FIRST_YOUNG_REF ||
            !references_discover(&copier->scavenge->trace, copier->worker, offset_ref(offset), shape))
            push_place(registers, referent_at(object));
    }
}

/* False if the survivor space is too full. */
static bool refill_survivor_buffer(struct scavenge *scavenge, struct worker *worker, size_t bytes)
{
    size_t top = scavenge->survivor_top, taken;
    do {
        taken = LESSER(GREATER(bytes, SURVIVOR_BUFFER_BYTES), scavenge->survivor_end - top);
        if (taken < bytes)
            return false;
    } while (!atomic_compare_exchange_weak(&scavenge->survivor_top, &top, top + taken));
    if (top != worker->survivor_end)
        worker->survivor_top = top;
    worker->survivor_end = top + taken;
    return true;
}

/* All but the header, and not a byte more: a hole has live neighbours. */
static ALWAYS_INLINE void copy_body(char *to, const char *from, size_t bytes)
{
    if (bytes <= 16) {
        if (likely(bytes == 16))
            memcpy(to + 8, from + 8, 8);
    } else if (bytes <= 40) {
        memcpy(to + 8, from + 8, 16);
        memcpy(to + bytes - 16, from + bytes - 16, 16);
    } else if (bytes <= 72) {
        memcpy(to + 8, from + 8, 32);
        memcpy(to + bytes - 32, from + bytes - 32, 32);
    } else {
        memcpy(to + 8, from + 8, bytes - 8);
    }
}

static void mark_promoted(struct copier *copier)
{
    const struct heap *heap = copier->worker->heap;
    if (copier->unmarked_end > copier->unmarked)
        bitmap_set_run(heap_marks(heap->base), offset_ref(copier->unmarked),
                       offset_ref(copier->unmarked_end - copier->unmarked), team_sharing(heap->team));
    copier->unmarked = copier->unmarked_end;
}

static void serve_marking(struct copier *copier, const struct shape *shape, size_t offset, size_t bytes)
{
    const struct heap *heap = copier->worker->heap;
    if (offset < YOUNG_START) {
        if (offset != copier->unmarked_end) {
            mark_promoted(copier);
            copier->unmarked = offset;
        }
        copier->unmarked_end = offset + bytes;
        /* Once marking has ended, a worker that scans this card would take an unmarked object for dead. */
        if (heap->phase == PHASE_CLEARING)
            mark_promoted(copier);
    }
    ref mirror = shape->flags & SHAPE_BOOT ? 0 : gc_load(slot_address(heap->base, shape->mirror_slot));
    if (heap_is_old(heap, mirror))
        mark_shade(&copier->shaded, heap->base, mirror);
}

static ALWAYS_INLINE void let_go(struct registers *registers)
{
    if (registers->held)
        atomic_store_explicit(registers->held, false, memory_order_release);
    registers->held = NULL;
}

static void wait_for(const _Atomic bool *lock)
{
    for (unsigned spins = 0; atomic_load_explicit(lock, memory_order_relaxed); spins++) {
        __builtin_ia32_pause();
        if (spins >= SPINS_BEFORE_YIELDING)
            sched_yield();
    }
}

static ALWAYS_INLINE void hold(struct registers *registers, _Atomic bool *lock)
{
    let_go(registers);
    while (atomic_exchange_explicit(lock, true, memory_order_acquire))
        wait_for(lock);
    registers->held = lock;
}

static ALWAYS_INLINE ref evacuate(struct registers *registers, ref object, enum sharing sharing)
{
    struct copier *copier = registers->copier;
    struct scavenge *scavenge = copier->scavenge;
    struct worker *worker = copier->worker;
    char *base = registers->base, *from = object_address(base, object);
    _Atomic bool *lock = &scavenge->locks[(object >> LOCK_SHIFT) % LOCKS];
    if (sharing == SHARED && lock != registers->held && __atomic_load_n((uint64_t *)from, __ATOMIC_RELAXED) >> 32)
        hold(registers, lock);
    uint64_t header = __atomic_load_n((uint64_t *)from, __ATOMIC_ACQUIRE);
    const struct shape *shape = (const struct shape *)(uintptr_t)(header >> 32);
    if (!shape)
        return (ref)header;
    size_t bytes = bytes_at(from, shape), age = header & AGE_MASK, offset;
    bool stays_young = age < scavenge->tenure_bits && object >= FIRST_YOUNG_REF &&
                       (likely(worker->survivor_top + bytes <= worker->survivor_end) ||
                        refill_survivor_buffer(scavenge, worker, bytes));
    if (stays_young) {
        offset = worker->survivor_top;
        worker->survivor_top += bytes;
    } else {
        offset = old_allocate(worker->heap, &worker->allocator, bytes);
    }
    __builtin_prefetch(base + offset + COPY_LOOKAHEAD, 1);
    __atomic_store_n((uint64_t *)from, offset_ref(offset), __ATOMIC_RELEASE);
    *(uint64_t *)(base + offset) = header + (stays_young ? 1 << AGE_SHIFT : 0);
    copy_body(base + offset, from, bytes);
    copier->bytes_of_age[age >> AGE_SHIFT & MAXIMUM_TENURE] += bytes;
    if (unlikely(bytes >= BULKY_BYTES))
        worker->heap->bulky_survived += bytes;
    if (unlikely(scavenge->is_marking))
        serve_marking(copier, shape, offset, bytes);
    if (!stays_young) {
        copier->promoted += bytes;
        old_publish(base, offset, bytes, EXCLUSIVE);
    }
    if (shape->kind != SHAPE_PRIMITIVE_ARRAY)
        push_contents(registers, offset, shape);
    return offset_ref(offset);
}

static ALWAYS_INLINE void copy_some(struct copier *copier, enum sharing sharing)
{
    const struct scavenge *scavenge = copier->scavenge;
    struct registers registers = registers_of(copier, serves_cycle(scavenge));
    for (unsigned left = WORK_BETWEEN_LOOKS; left > 0 && registers.top > copier->stack.entries; left--) {
        uint64_t entry = *--registers.top;
        if (unlikely(work_count(entry))) {
            push_run(&registers, work_offset(entry), work_count(entry));
            continue;
        }
        ref *place = (ref *)(registers.base + entry), object = gc_load(place);
        if (likely(is_condemned(scavenge, registers.base, object)))
            gc_store(place, object = evacuate(&registers, object, sharing));
        if (entry < YOUNG_START && object >= FIRST_YOUNG_REF)
            card_add(registers.base, entry, CARD_YOUNG, sharing);
    }
    let_go(&registers);
    copier->stack.top = registers.top;
}

/* Empties the stack. False if the worker's turn ended first. */
static bool drain(struct copier *copier)
{
    for (struct work_stack *stack = &copier->stack;; work_share(stack)) {
        if (team_sharing(copier->worker->team) == SHARED)
            copy_some(copier, SHARED);
        else
            copy_some(copier, EXCLUSIVE);
        if (copier->promoted > copier->noted + WORTH_NOTING_BYTES) {
            lifetimes_note(copier->worker, copier->promoted - copier->noted);
            copier->noted = copier->promoted;
        }
        if (stack->top == stack->entries)
            return true;
        if (!worker_goes_on(copier->worker))
            return false;
    }
}

static void keep_root(struct ref_visitor *visitor, ref *place)
{
    struct copier *copier = (struct copier *)visitor;
    struct registers registers = registers_of(copier, serves_cycle(copier->scavenge));
    ref object = *place;
    if (object < registers.lowest || (object < FIRST_YOUNG_REF && !note_old(copier, place, object)))
        return;
    if (is_condemned(copier->scavenge, registers.base, object))
        gc_store(place, object = evacuate(&registers, object, team_sharing(copier->worker->team)));
    let_go(&registers);
    copier->has_young_root |= object >= FIRST_YOUNG_REF;
    copier->stack.top = registers.top;
    if (work_depth(&copier->stack) > PACKET_ENTRIES) {
        int64_t start = monotonic_nanos();
        drain(copier);
        copier->nanos_draining += monotonic_nanos() - start;
    }
}

/* What an object names was mostly made just before it, and will be wanted right after it. */
static ALWAYS_INLINE void push_old_place(void *context, ref *place)
{
    const struct registers *registers = context;
    ref object = gc_load(place);
    for (size_t line = 1; object >= FIRST_YOUNG_REF && line <= NEIGHBOUR_LINES; line++)
        __builtin_prefetch((char *)object_address(registers->base, object) - line * CACHE_LINE, 1);
    push_place(context, place);
}

static ALWAYS_INLINE void push_places_of(const struct window *window, char *object)
{
    window_each_reference(window, object, push_old_place);
}

/* Marking looks at the old objects under these cards for itself. */
static void scan_cards(struct copier *copier, size_t card, size_t end)
{
    struct heap *heap = copier->worker->heap;
    struct card_batch batch;
    while (card < end) {
        card = cards_take(heap, card, end, copier->scavenge->card_rule, team_sharing(heap->team), &batch);
        for (size_t i = 0; i < batch.count; i++) {
            struct registers registers = registers_of(copier, copier->scavenge->group);
            char *low = registers.base + card_batch_offset(registers.base, &batch, i);
            struct window window = { low, low + CARD_BYTES, registers.lowest, &registers };
            window_each_object(heap, &window, UNLESS_DEAD, push_places_of);
            copier->cards += registers.top != copier->stack.top;
            copier->stack.top = registers.top;
            if (work_depth(&copier->stack) >= PLACES_IN_FLIGHT)
                drain(copier);
        }
    }
}

/* Takes the clean cards at the start of a share, and a few more. False if the share is used up. */
static bool scan_from_share(struct copier *copier, struct worker *owner)
{
    uint64_t share = owner->card_share;
    size_t end = share >> 32;
    if ((uint32_t)share >= end)
        return false;
    size_t first = cards_find(owner->heap, (uint32_t)share, end, copier->scavenge->card_rule.wanted);
    size_t next = LESSER(first + CARDS_AT_A_TIME, end);
    if (atomic_compare_exchange_strong(&owner->card_share, &share, end << 32 | next))
        scan_cards(copier, first, next);
    return true;
}

/* A worker claims a large share, as most cards are clean. One share may hold much of the work, so others help with it
 * at the end. False if all cards have been claimed. */
static bool scan_some_cards(struct copier *copier)
{
    size_t card, end;
    if (scan_from_share(copier, copier->worker))
        return true;
    if (team_claim(&copier->scavenge->card_cursor, CARD_SHARE, copier->scavenge->card_end, &card, &end)) {
        copier->worker->card_share = end << 32 | card;
        return true;
    }
    FOR_WORKERS (owner, copier->worker->team)
        if (scan_from_share(copier, owner))
            return true;
    return false;
}

/* An old stack has been shaded already, as the cycle began or since. The leader times this part of the pause, which a
 * smaller eden would not shorten. */
static void scan_thread(struct copier *copier, struct thread *thread)
{
    if (thread->has_old_stack && !copier->scavenge->group) {
        isolate_visit_thread_fields(thread, &copier->visitor);
        return;
    }
    int64_t start = monotonic_nanos() - copier->nanos_draining;
    copier->has_young_root = false;
    isolate_visit_thread(thread, &copier->visitor);
    thread->has_old_stack = !copier->has_young_root && thread != thread->isolate->stopped_by;
    if (copier->worker == team_leader(copier->worker->team))
        copier->worker->heap->thread_nanos += monotonic_nanos() - copier->nanos_draining - start;
}

/* False if all the roots have been claimed. */
static bool scan_some_roots(struct copier *copier)
{
    struct scavenge *scavenge = copier->scavenge;
    struct thread *thread = root_walk_claim_thread(&scavenge->roots);
    if (thread) {
        scan_thread(copier, thread);
        return true;
    }
    return root_walk_some(&scavenge->roots, &copier->visitor) ||
           references_revive_some(&scavenge->trace, copier->worker, &copier->visitor) || scan_some_cards(copier);
}

static struct copier *copier_begin(struct scavenge *scavenge, struct worker *worker)
{
    _Static_assert(sizeof(struct copier) <= WORKER_SCRATCH_BYTES, "a copier must fit");
    struct copier *copier = worker_scratch(worker);
    memset(copier, 0, offsetof(struct copier, stack));
    copier->visitor.visit = keep_root;
    copier->scavenge = scavenge;
    copier->worker = worker;
    work_begin(&copier->stack, &scavenge->list, worker);
    if (scavenge->is_marking)
        work_begin(&copier->shaded, &worker->heap->marking->list, worker);
    return copier;
}

static void copier_end(struct copier *copier)
{
    struct scavenge *scavenge = copier->scavenge;
    for (size_t age = 0; age <= MAXIMUM_TENURE; age++)
        if (copier->bytes_of_age[age])
            scavenge->bytes_of_age[age] += copier->bytes_of_age[age];
    scavenge->promoted += copier->promoted;
    scavenge->cards += copier->cards;
    mark_promoted(copier);
    if (scavenge->is_marking)
        work_end(&copier->shaded);
    work_end(&copier->stack);
}

static bool copy_live_objects(struct worker *worker, void *context)
{
    struct scavenge *scavenge = context;
    struct copier *copier = copier_begin(scavenge, worker);
    enum work_outcome outcome = WORK_FOUND;
    while (outcome == WORK_FOUND) {
        if (!drain(copier) || !worker_goes_on(worker))
            outcome = WORK_INTERRUPTED;
        else if (!scan_some_roots(copier))
            outcome = work_await(&copier->stack);
    }
    copier_end(copier);
    return outcome == WORK_INTERRUPTED;
}

static bool has_reached(const struct trace *trace, ref *place)
{
    char *base = trace->heap->base;
    if (is_condemned((const struct scavenge *)trace, base, *place)) {
        const char *object = object_address(base, *place);
        if (shape_at(object))
            return false;
        *place = *(const ref *)object;
    }
    size_t offset = (size_t)((char *)place - base);
    if (offset < YOUNG_START && *place >= FIRST_YOUNG_REF)
        card_add(base, offset, CARD_YOUNG, SHARED);
    return true;
}

/* Objects are promoted at the age that leaves half of a survivor space to the next newcomers. If nearly all
 * that survive once do so again, they are promoted then. If they are many, even the first copy is wasted, and the next
 * few collections promote at once. */
static void choose_tenure(struct heap *heap, const struct scavenge *scavenge, size_t capacity)
{
    size_t newcomers = heap->newcomers, total = 0;
    heap->newcomers = scavenge->tenure_bits ? LESSER(scavenge->bytes_of_age[0], capacity) : 0;
    bool survivors_last = scavenge->bytes_of_age[1] > newcomers / 8 * 7;
    if (newcomers > capacity / 8 && survivors_last)
        heap->lasting_collections = LASTING_COLLECTIONS;
    heap->lasting_collections -= heap->lasting_collections > 0;
    if (heap->lasting_collections > TESTING_COLLECTIONS) {
        heap->tenure = 0;
        return;
    }
    for (heap->tenure = 1; heap->tenure < MAXIMUM_TENURE; heap->tenure++) {
        total += scavenge->bytes_of_age[heap->tenure - 1];
        if (total > capacity / 2 || (survivors_last && newcomers > WORTH_PROMOTING_BYTES))
            break;
    }
}

static struct card_rule card_rule_for(const struct scavenge *scavenge)
{
    uint8_t wanted = CARD_DIRTY | CARD_YOUNG;
    if (scavenge->is_marking)
        return (struct card_rule){ wanted, CARD_UNSHADED | CARD_GROUPS, CARD_UNSHADED };
    return (struct card_rule){ .wanted = scavenge->group ? wanted | CARD_UNSHADED | scavenge->group : wanted };
}

static void swap_survivors(struct heap *heap, size_t top)
{
    FOR_WORKERS (worker, heap->team) {
        if (worker->survivor_end == top)
            top = worker->survivor_top;
        worker->survivor_top = worker->survivor_end = 0;
    }
    heap->survivors[heap->occupied].top = heap->survivors[heap->occupied].start;
    heap->occupied = !heap->occupied;
    heap->survivors[heap->occupied].top = top;
}

void gc_scavenge(struct heap *heap, bool promotes_all)
{
    const struct space *from = &heap->survivors[heap->occupied], *to = &heap->survivors[!heap->occupied];
    size_t low = LESSER(from->start, EDEN_START), high = GREATER(from->top, heap->eden_top);
    size_t capacity = sizing_survivor_bytes(heap), cards = heap->old.top >> CARD_SHIFT;
    struct scavenge scavenge = {
        .trace = { has_reached, heap, GENERATION_YOUNG, INT64_MIN, false },
        .list = { .team = heap->team, .generation = GENERATION_YOUNG },
        .from_start = offset_ref(low),
        .from_count = offset_ref(high - low),
        .tenure_bits = promotes_all ? 0 : heap->tenure << AGE_SHIFT,
        .is_marking = heap->phase == PHASE_MARKING || heap->phase == PHASE_CLEARING,
        .group = heap->phase == PHASE_SWEEPING && heap->groups ? evacuation_begin_step(heap) : 0,
        .card_end = cards,
        .survivor_end = to->start + capacity,
        .card_cursor = NULL_GUARD_BYTES >> CARD_SHIFT,
        .survivor_top = to->start,
    };
    heap->bulky_survived = 0;
    heap->thread_nanos = 0;
    scavenge.card_rule = card_rule_for(&scavenge);
    scavenge.roots = root_walk_of(heap, scavenge.group ? ALL_ROOTS : ROOTS_OF_RUNTIME | ROOTS_YOUNG);
    team_run(heap->team, copy_live_objects, &scavenge, TO_THE_END);
    if (references_await(&scavenge.trace, STRENGTH_FINAL, STRENGTH_FINAL)) {
        team_run(heap->team, references_judge, &scavenge.trace, TO_THE_END);
        scavenge.trace.is_reviving = true;
        team_run(heap->team, copy_live_objects, &scavenge, TO_THE_END);
    }
    team_run(heap->team, references_clear, &scavenge.trace, TO_THE_END);

    roots_forget_promoted(heap->roots);
    heap->old.used += scavenge.promoted;
    if (scavenge.group)
        evacuation_end_step(heap, scavenge.group);
    swap_survivors(heap, scavenge.survivor_top);
    heap->promoted = scavenge.promoted;
    heap->survived = scavenge.promoted + space_used(to);
    heap->young_cards = scavenge.cards;
    choose_tenure(heap, &scavenge, capacity);
}
