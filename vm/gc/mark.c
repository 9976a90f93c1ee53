#include "vm/gc/mark.h"

#include "vm/gc/evacuation.h"
#include "vm/gc/root_walk.h"
#include "vm/heap/sizing.h"
#include "vm/link/class.h"

enum {
    QUEUE_LENGTH = 16, /* objects wait in a queue while the processor fetches them */
    CARDS_AT_A_TIME = 512,
    /* Passes over the cards go on until one finds so few that a pause can take the next. */
    FEW_CARDS_SHARE = 8, /* of the pause goal */
    MOST_PASSES = 8,
    WORK_LIST_SHARE = 64, /* of the budget */
    FEWEST_PACKETS = 16,
    STRESSED_PACKETS = 2,
};

struct marker {
    struct ref_visitor visitor;
    struct marking *marking;
    struct heap *heap;
    size_t bytes;
    struct work_stack stack;
};

/* What the inner loops keep in registers. */
struct finder {
    struct marker *marker;
    char *base;
    uint64_t *top;
    ref lowest, old_count;
    bool remembers;
};

static ALWAYS_INLINE struct finder finder_of(struct marker *marker)
{
    const struct heap *heap = marker->heap;
    ref lowest = offset_ref(heap->old.start);
    return (struct finder){ marker, heap->base, marker->stack.top, lowest, FIRST_YOUNG_REF - lowest, heap->groups };
}

static ALWAYS_INLINE bool is_unmarked(const struct finder *finder, ref object)
{
    return object - finder->lowest < finder->old_count && !bitmap_test(heap_marks(finder->base), object);
}

static ALWAYS_INLINE void find(struct finder *finder, ref object)
{
    if (is_unmarked(finder, object))
        finder->top = work_push(&finder->marker->stack, finder->top, ref_offset(object));
}

static ALWAYS_INLINE ref look_at(const struct finder *finder, const ref *place)
{
    ref object = gc_load(place);
    if (unlikely(finder->remembers) && object - finder->lowest < finder->old_count)
        evacuation_remember(finder->base, place, object);
    return object;
}

static ALWAYS_INLINE void find_in_place(void *finder, ref *place)
{
    find(finder, look_at(finder, place));
}

static ALWAYS_INLINE void find_referent(struct finder *finder, char *object, const struct shape *shape)
{
    ref referent = look_at(finder, referent_at(object)), reference = offset_ref((size_t)(object - finder->base));
    struct marker *marker = finder->marker;
    if (is_unmarked(finder, referent) &&
        !references_discover(&marker->marking->trace, marker->stack.worker, reference, shape))
        find(finder, referent);
}

static ALWAYS_INLINE void find_class(struct finder *finder, const struct shape *shape)
{
    if (!(shape->flags & SHAPE_BOOT))
        find(finder, gc_load(slot_address(finder->base, shape->mirror_slot)));
}

static ALWAYS_INLINE void scan_run(struct finder *finder, size_t offset, size_t count)
{
    finder->top = work_push_run(&finder->marker->stack, finder->top, offset, &count);
    for (ref *first = (ref *)(finder->base + offset); count > 0;)
        find_in_place(finder, first + --count);
}

/* Returns the object's size, or 0 if it was marked already. */
static ALWAYS_INLINE size_t claim(char *base, size_t offset, enum sharing sharing)
{
    size_t bytes = bytes_at(base + offset, shape_at(base + offset));
    return bitmap_claim_run(heap_marks(base), offset_ref(offset), bytes >> REF_SHIFT, sharing) ? bytes : 0;
}

static ALWAYS_INLINE size_t scan(struct finder *finder, size_t offset, enum sharing sharing)
{
    char *object = finder->base + offset;
    const struct shape *shape = shape_at(object);
    size_t bytes = claim(finder->base, offset, sharing);
    if (!bytes || shape->kind == SHAPE_PRIMITIVE_ARRAY)
        return bytes;
    find_class(finder, shape);
    if (shape->kind == SHAPE_REFERENCE_ARRAY) {
        scan_run(finder, offset + array_data_offset(2), length_at(object));
        return bytes;
    }
    gc_each_field(object, shape, find_in_place, finder);
    if (unlikely(shape->strength != STRENGTH_NONE))
        find_referent(finder, object, shape);
    return bytes;
}

static void scan_some(struct marker *marker)
{
    struct finder finder = finder_of(marker);
    enum sharing sharing = team_sharing(marker->heap->team);
    size_t queue[QUEUE_LENGTH], head = 0, tail = 0, bytes = 0;
    for (ptrdiff_t left = 4 * (ptrdiff_t)WORK_BETWEEN_LOOKS;;) {
        while (left > 0 && tail - head < QUEUE_LENGTH && finder.top > marker->stack.entries) {
            uint64_t entry = *--finder.top;
            if (unlikely(work_count(entry))) {
                scan_run(&finder, work_offset(entry), work_count(entry));
                left -= WORK_RUN_STEP / 8;
                continue;
            }
            __builtin_prefetch(finder.base + entry);
            queue[tail++ % QUEUE_LENGTH] = entry;
            left--;
        }
        if (head == tail)
            break;
        bytes += scan(&finder, queue[head++ % QUEUE_LENGTH], sharing);
    }
    marker->stack.top = finder.top;
    marker->bytes += bytes;
}

/* When the work list has grown too long, an entry is marked, and its places are left for a pass over the cards. */
static void leave_under_cards(struct work_stack *stack, uint64_t entry)
{
    struct heap *heap = stack->worker->heap;
    size_t offset = work_offset(entry), bytes = work_count(entry) * sizeof(ref);
    if (!bytes) {
        bytes = claim(heap->base, offset, SHARED);
        heap->marking->bytes += bytes;
        if (!bytes || shape_at(heap->base + offset)->kind == SHAPE_PRIMITIVE_ARRAY)
            return;
    }
    for (size_t at = offset & ~(CARD_BYTES - 1); at < offset + bytes; at += CARD_BYTES)
        card_add(heap->base, at, CARD_UNSHADED, SHARED);
    heap->marking->has_overflowed = true;
}

static ALWAYS_INLINE void scan_again(const struct window *window, char *object)
{
    const struct shape *shape = shape_at(object);
    find_class(window->context, shape);
    window_each_place(window, object, shape, find_in_place);
    if (unlikely(shape->strength != STRENGTH_NONE) && window_has(window, referent_at(object)))
        find_referent(window->context, object, shape);
}

/* False at the end of the pass. */
static bool shade_some_cards(struct marker *marker)
{
    static const struct card_rule rule = { CARD_DIRTY | CARD_UNSHADED, CARD_YOUNG | CARD_GROUPS, CARD_YOUNG };
    struct heap *heap = marker->heap;
    struct finder finder = finder_of(marker);
    struct card_batch batch;
    size_t card, end, found = 0;
    for (unsigned claims = 0; found == 0 && claims < WORK_BETWEEN_LOOKS; claims++) {
        if (!team_claim(&marker->marking->card_cursor, CARDS_AT_A_TIME, heap->old.top >> CARD_SHIFT, &card, &end))
            return false;
        for (; card < end; found += batch.count) {
            card = cards_take(heap, card, end, rule, team_sharing(heap->team), &batch);
            for (size_t i = 0; i < batch.count; i++) {
                char *low = finder.base + card_batch_offset(finder.base, &batch, i);
                struct window window = { low, low + CARD_BYTES, finder.lowest, &finder };
                window_each_object(heap, &window, ONLY_MARKED, scan_again);
            }
        }
    }
    marker->stack.top = finder.top;
    marker->marking->cards_found += found;
    return true;
}

static void shade_root(struct ref_visitor *visitor, ref *place) // NOLINT(readability-non-const-parameter)
{
    struct marker *marker = (struct marker *)visitor;
    if (heap_is_old(marker->heap, *place))
        mark_shade(&marker->stack, marker->heap->base, *place);
}

static struct marker *marker_begin(struct worker *worker)
{
    _Static_assert(sizeof(struct marker) <= WORKER_SCRATCH_BYTES, "a marker must fit");
    struct marker *marker = worker_scratch(worker);
    marker->visitor.visit = shade_root;
    marker->heap = worker->heap;
    marker->marking = worker->heap->marking;
    marker->bytes = 0;
    work_begin(&marker->stack, &marker->marking->list, worker);
    return marker;
}

/* True if no work is outstanding. */
static bool marker_end(struct marker *marker)
{
    marker->marking->bytes += marker->bytes;
    return work_end(&marker->stack);
}

/* Until the worker finds nothing more. False if it must stop before that. */
static bool work(struct marker *marker)
{
    struct work_stack *stack = &marker->stack;
    do {
        if (stack->top > stack->entries || work_take(stack)) {
            scan_some(marker);
            work_share(stack);
        } else if (!references_revive_some(&marker->marking->trace, stack->worker, &marker->visitor) &&
                   !shade_some_cards(marker)) {
            return true;
        }
    } while (worker_goes_on(stack->worker));
    return false;
}

static void begin_pass(struct heap *heap)
{
    heap->marking->has_overflowed = false;
    heap->marking->cards_found = 0;
    heap->marking->card_cursor = heap->old.start >> CARD_SHIFT;
}

/* Two workers may both take a pass for ended. No harm follows, as only mark_finish decides that marking is done. */
bool mark_in_background(struct worker *worker, bool *is_drained)
{
    struct marking *marking = worker->heap->marking;
    if (marking->is_judging) {
        bool has_more = references_judge(worker, &marking->trace);
        *is_drained = !references_await(&marking->trace, STRENGTH_SOFT, STRENGTH_FINAL);
        return has_more;
    }
    struct marker *marker = marker_begin(worker);
    bool is_idle = work(marker);
    *is_drained = marker_end(marker) && is_idle;
    if (!*is_drained)
        return !is_idle;
    size_t few = (size_t)worker->heap->pause_goal / FEW_CARDS_SHARE / NANOS_PER_CARD;
    if (!marking->has_overflowed && (marking->cards_found <= few || ++marking->passes >= MOST_PASSES))
        return false;
    *is_drained = false;
    begin_pass(worker->heap);
    return true;
}

static bool mark_in_pause(struct worker *worker, void *context UNUSED)
{
    struct marker *marker = marker_begin(worker);
    enum work_outcome outcome = WORK_FOUND;
    while (outcome == WORK_FOUND)
        outcome = work(marker) ? work_await(&marker->stack) : WORK_INTERRUPTED;
    marker_end(marker);
    return outcome == WORK_INTERRUPTED;
}

static bool has_reached(const struct trace *trace, ref *place)
{
    return heap_is_marked(trace->heap, gc_load(place));
}

void mark_begin(struct heap *heap, bool clears_soft)
{
    size_t packets = sizing_budget(heap) / WORK_LIST_SHARE / (PACKET_ENTRIES * sizeof(uint64_t));
    *heap->marking = (struct marking){
        .trace = { has_reached, heap, GENERATION_OLD, clears_soft ? INT64_MAX : references_soft_limit(heap), false },
        .list = { .team = heap->team,
                  .generation = GENERATION_OLD,
                  .most_packets =
                      heap_is_stressed(heap, STRESS_MARK) ? STRESSED_PACKETS : GREATER(packets, FEWEST_PACKETS),
                  .overflow = leave_under_cards },
    };
    begin_pass(heap);
}

static bool shade_roots(struct worker *worker, void *walk)
{
    struct marker *marker = marker_begin(worker);
    bool has_more = true;
    while (has_more && worker_goes_on(worker))
        has_more = root_walk_some(walk, &marker->visitor);
    marker_end(marker);
    return has_more;
}

void mark_roots(struct heap *heap, bool with_threads)
{
    struct marker *marker = marker_begin(team_leader(heap->team));
    cards_visit_template(heap, &marker->visitor);
    marker_end(marker);
    struct root_walk walk = root_walk_of(heap, ROOTS_STRONG | (with_threads ? ROOTS_OF_RUNTIME : 0));
    team_run(heap->team, shade_roots, &walk, TO_THE_END);
}

void mark_hide_unmarked(struct heap *heap, bool hides)
{
    *slot_address(heap->base, SLOT_JUDGED_START) = hides ? offset_ref(heap->old.start) : 0;
    *slot_address(heap->base, SLOT_JUDGED_END) = hides ? FIRST_YOUNG_REF : 0;
}

static void set_judging(struct heap *heap, bool is_judging)
{
    heap->marking->is_judging = is_judging;
    heap->marking->trace.is_reviving = !is_judging;
    heap->pace.attempts = 0;
    mark_hide_unmarked(heap, is_judging);
}

/* Native code could take an unmarked object from a weak global, so then the program is not to run meanwhile. */
static bool finish_judging(struct heap *heap, int64_t deadline)
{
    if (!team_run(heap->team, references_judge, &heap->marking->trace, heap->has_weak_handles ? TO_THE_END : deadline))
        return false;
    set_judging(heap, false);
    return true;
}

struct judge {
    struct ref_visitor visitor;
    const struct heap *heap;
};

static void clear_if_unmarked(struct ref_visitor *visitor, ref *place)
{
    const struct heap *heap = ((struct judge *)visitor)->heap;
    if (heap_is_marked(heap, *place))
        return;
    *place = 0;
    if (!heap->marking->has_cleared_roots)
        heap->marking->has_cleared_roots = true;
}

bool mark_finish(struct heap *heap, int64_t deadline)
{
    struct marking *marking = heap->marking;
    marking->passes = 0;
    do {
        if (marking->is_judging && !finish_judging(heap, deadline))
            return false;
        begin_pass(heap);
        if (!team_run(heap->team, mark_in_pause, NULL, deadline))
            return false;
        if (!marking->has_overflowed && references_await(&marking->trace, STRENGTH_FINAL, STRENGTH_FINAL))
            set_judging(heap, true);
        if (marking->is_judging && heap_is_stressed(heap, STRESS_MARK) && deadline != TO_THE_END &&
            !heap->has_weak_handles)
            return false;
    } while (marking->has_overflowed || marking->is_judging);
    gc_visit_roots_together(heap, ROOTS_WEAK, &(struct judge){ { clear_if_unmarked }, heap }.visitor);
    roots_begin_sweep(heap->roots);
    return true;
}

void mark_unload_classes(struct heap *heap)
{
    if (heap->marking->has_cleared_roots)
        classes_begin_unloading(heap->isolate);
}

bool mark_clear_dead(struct worker *worker, void *context UNUSED)
{
    struct heap *heap = worker->heap;
    if (references_clear(worker, &heap->marking->trace))
        return true;
    while (roots_sweep_interned(heap->roots) || classes_finish_unloading(heap->isolate))
        if (!worker_goes_on(worker))
            return true;
    return false;
}

void mark_abandon(struct heap *heap)
{
    char *marks = (char *)heap_marks(heap->base);
    if (heap->marking->is_judging)
        finish_judging(heap, TO_THE_END);
    worklist_drop(&heap->marking->list);
    references_forget(&heap->marking->trace);
    heap_zero(marks + (heap->old.start >> BITMAP_SHIFT), marks + (heap->old.top >> BITMAP_SHIFT));
}
