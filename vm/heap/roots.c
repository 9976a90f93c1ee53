#include "vm/heap/root_tables.h"
#include "vm/heap/spaces.h"

#include <string.h>

enum { FIRST_BLOCK_GLOBALS = 32, GLOBAL_BLOCKS = 24, FIRST_INTERNED_CAPACITY = 64 };
enum { INTERNED_AT_A_TIME = 2048, SLOTS_AT_A_TIME = 2048 };
/* Stands in the table where an interned string has died. No object has this reference. */
enum { VACATED = 1 };

struct global {
    ref object; /* of a free one: the number of the next free one, plus one */
    bool in_use, is_listed;
    uint8_t strength;
};

struct interned {
    uint32_t hash;
    ref string;
};

/* The young part comes last. */
struct slot_list {
    VECTOR(slot) slots;
    size_t old_count;
};

typedef VECTOR(uint32_t) number_list;

struct roots {
    struct isolate *isolate;
    const struct roots *under;
    pthread_mutex_t lock; /* never held across a safepoint */

    struct slot_list slots[ROOT_WEAK + 1];
    size_t checked_slots; /* by roots_drop_empty_slots */

    struct global *blocks[GLOBAL_BLOCKS]; /* each twice as large as the one before */
    uint32_t global_count, first_free;
    number_list young_globals;

    struct interned *interned;                                 /* open addressing */
    uint32_t interned_count, interned_capacity, vacated_count; /* the first includes the last */
    uint32_t unswept_count; /* entries below this may be of strings that marking has found dead */
    number_list young_interned;

    size_t charged;
};

/* What a root names is charged as part of the heap, so the tables grow even past the limit, which the heap then
 * makes up for. */
static void charge(struct roots *roots, ptrdiff_t bytes)
{
    roots->charged += (size_t)bytes;
    isolate_charge_anyway(roots->isolate, bytes);
}

struct roots *roots_open(struct isolate *isolate, const struct roots *under)
{
    struct roots *roots = calloc(1, sizeof *roots);
    if (roots) {
        roots->isolate = isolate;
        roots->under = under;
        pthread_mutex_init(&roots->lock, NULL);
    }
    return roots;
}

void roots_close(struct roots *roots)
{
    if (!roots)
        return;
    for (size_t i = 0; i < COUNT_OF(roots->slots); i++)
        free(roots->slots[i].slots.items);
    for (size_t i = 0; i < GLOBAL_BLOCKS; i++)
        free(roots->blocks[i]);
    free(roots->young_globals.items);
    free(roots->interned);
    free(roots->young_interned.items);
    isolate_refund(roots->isolate, roots->charged);
    pthread_mutex_destroy(&roots->lock);
    free(roots);
}

static struct roots *lock_roots(struct thread *self)
{
    struct roots *roots = self->isolate->heap->roots;
    pthread_mutex_lock(&roots->lock);
    return roots;
}

ref roots_publish_slot(struct thread *self, slot number, ref object, enum root_strength strength)
{
    struct roots *roots = lock_roots(self);
    ref *place = slot_address(self->base, number);
    if (*place == 0 && (heap_is_immortal(self->isolate, object) || VECTOR_PUSH(&roots->slots[strength].slots, number)))
        __atomic_store_n(place, object, __ATOMIC_RELEASE);
    ref held = *place;
    pthread_mutex_unlock(&roots->lock);
    return held;
}

static uint32_t first_number(unsigned block)
{
    return FIRST_BLOCK_GLOBALS * ((1U << block) - 1);
}

static unsigned block_of(uint32_t number)
{
    return 31U - (unsigned)__builtin_clz(number / FIRST_BLOCK_GLOBALS + 1);
}

static struct global *global_at(const struct roots *roots, uint32_t number)
{
    unsigned block = block_of(number);
    return &roots->blocks[block][number - first_number(block)];
}

/* The number of the live global at `place`, or -1. */
static int64_t find_global(const struct roots *roots, const ref *place)
{
    for (unsigned block = 0; block < GLOBAL_BLOCKS && roots->blocks[block]; block++) {
        size_t distance = (uintptr_t)place - (uintptr_t)roots->blocks[block], index = distance / sizeof(struct global);
        if (index < (size_t)FIRST_BLOCK_GLOBALS << block && distance % sizeof(struct global) == 0)
            return roots->blocks[block][index].in_use ? (int64_t)(first_number(block) + index) : -1;
    }
    return -1;
}

static bool add_free_global(struct roots *roots)
{
    unsigned block = block_of(roots->global_count);
    if (block == GLOBAL_BLOCKS)
        return false;
    if (!roots->blocks[block]) {
        size_t count = (size_t)FIRST_BLOCK_GLOBALS << block;
        roots->blocks[block] = calloc(count, sizeof(struct global));
        if (!roots->blocks[block])
            return false;
        charge(roots, (ptrdiff_t)(count * sizeof(struct global)));
    }
    roots->first_free = ++roots->global_count;
    return true;
}

ref *roots_new_global(struct thread *self, ref object, enum root_strength strength)
{
    struct roots *roots = lock_roots(self);
    ref *place = NULL;
    if (roots->first_free || add_free_global(roots)) {
        uint32_t number = roots->first_free - 1;
        struct global *global = global_at(roots, number);
        if (global->is_listed || VECTOR_PUSH(&roots->young_globals, number)) {
            roots->first_free = global->object;
            *global = (struct global){ object, .in_use = true, .is_listed = true, .strength = (uint8_t)strength };
            place = &global->object;
        }
    }
    pthread_mutex_unlock(&roots->lock);
    return place;
}

void roots_note_weak_handle(struct isolate *isolate)
{
    isolate->heap->has_weak_handles = true;
}

void roots_delete_global(struct isolate *isolate, ref *place)
{
    struct roots *roots = isolate->heap->roots;
    pthread_mutex_lock(&roots->lock);
    int64_t number = find_global(roots, place);
    if (number >= 0) {
        ((struct global *)place)->in_use = false;
        *place = roots->first_free;
        roots->first_free = (uint32_t)number + 1;
    }
    pthread_mutex_unlock(&roots->lock);
}

bool roots_global_strength(struct thread *self, const ref *place, enum root_strength *strength)
{
    struct roots *roots = lock_roots(self);
    bool found = find_global(roots, place) >= 0 || (roots->under && find_global(roots->under, place) >= 0);
    if (found)
        *strength = ((const struct global *)place)->strength;
    pthread_mutex_unlock(&roots->lock);
    return found;
}

struct characters {
    const void *bytes;
    size_t length;
    bool is_utf16;
};

static struct characters characters_of(char *base, ref string)
{
    const char *object = object_address(base, string);
    const char *value = object_address(base, *(const ref *)(object + known.String_value));
    return (struct characters){ value + array_data_offset(0), length_at(value), object[known.String_coder] != 0 };
}

static bool holds_string(const struct heap *heap, const struct interned *entry)
{
    return (heap->phase == PHASE_MARKING ? entry->string : surviving(heap->base, entry->string)) > VACATED;
}

static ref find_in(const struct roots *roots, const struct heap *heap, struct characters wanted, uint32_t hash)
{
    if (!roots || !roots->interned)
        return 0;
    uint32_t mask = roots->interned_capacity - 1;
    for (uint32_t i = hash & mask; roots->interned[i].string; i = (i + 1) & mask) {
        if (roots->interned[i].hash != hash || !holds_string(heap, &roots->interned[i]))
            continue;
        struct characters found = characters_of(heap->base, roots->interned[i].string);
        if (found.length == wanted.length && found.is_utf16 == wanted.is_utf16 &&
            memcmp(found.bytes, wanted.bytes, wanted.length) == 0)
            return roots->interned[i].string;
    }
    return 0;
}

/* While references are judged, the program must not get hold of an unmarked object. A string names only its bytes. */
static void keep_string(const struct heap *heap, ref string)
{
    ref parts[] = { *(const ref *)((char *)object_address(heap->base, string) + known.String_value), string };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (!surviving(heap->base, parts[i]))
            bitmap_set_run(heap_marks(heap->base), parts[i], heap_object_bytes(heap->base, parts[i]) >> REF_SHIFT,
                           SHARED);
    card_mark(heap->base, ref_offset(string) + known.String_value); /* so that marking looks at it */
}

static ref find_interned(const struct roots *roots, struct characters wanted, uint32_t hash)
{
    const struct heap *heap = roots->isolate->heap;
    ref string = find_in(roots->under, heap, wanted, hash);
    string = string ? string : find_in(roots, heap, wanted, hash);
    if (string && !surviving(heap->base, string))
        keep_string(heap, string);
    return string;
}

/* The list of young entries must have room. */
static void place_interned(struct roots *roots, struct interned entry)
{
    uint32_t mask = roots->interned_capacity - 1, i = entry.hash & mask;
    while (roots->interned[i].string)
        i = (i + 1) & mask;
    roots->interned[i] = entry;
    roots->interned_count++;
    if (entry.string >= FIRST_YOUNG_REF)
        roots->young_interned.items[roots->young_interned.count++] = i;
}

/* Into a table that is at most half full, and has no vacated entries. */
static bool rehash_interned(struct roots *roots)
{
    uint32_t capacity = FIRST_INTERNED_CAPACITY, capacity_before = roots->interned_capacity;
    while (capacity / 2 < roots->interned_count - roots->vacated_count)
        capacity *= 2;
    struct interned *before = roots->interned, *after = calloc(capacity, sizeof *after);
    if (!after)
        return false;
    roots->interned = after;
    roots->interned_capacity = capacity;
    roots->interned_count = roots->vacated_count = roots->unswept_count = 0;
    roots->young_interned.count = 0;
    for (uint32_t i = 0; i < capacity_before; i++)
        if (holds_string(roots->isolate->heap, &before[i]))
            place_interned(roots, before[i]);
    free(before);
    charge(roots, ((ptrdiff_t)capacity - (ptrdiff_t)capacity_before) * (ptrdiff_t)sizeof *after);
    return true;
}

ref roots_find_interned(struct thread *self, const void *bytes, size_t length, bool is_utf16)
{
    uint32_t hash = hash_bytes(bytes, length);
    struct roots *roots = lock_roots(self);
    ref string = find_interned(roots, (struct characters){ bytes, length, is_utf16 }, hash);
    pthread_mutex_unlock(&roots->lock);
    return string;
}

bool roots_template_has_interned(const struct isolate *template, const char *text)
{
    return find_interned(template->heap->roots, (struct characters){ text, strlen(text), false }, hash_text(text));
}

static bool make_room_to_intern(struct roots *roots)
{
    number_list *young = &roots->young_interned;
    return vector_grow(&young->items, young->count, &young->capacity, sizeof *young->items) &&
           (roots->interned_count < roots->interned_capacity / 4 * 3 || rehash_interned(roots));
}

ref roots_intern(struct thread *self, ref string)
{
    struct characters wanted = characters_of(self->base, string);
    uint32_t hash = hash_bytes(wanted.bytes, wanted.length);
    struct roots *roots = lock_roots(self);
    ref found = find_interned(roots, wanted, hash);
    if (!found && make_room_to_intern(roots)) {
        place_interned(roots, (struct interned){ hash, string });
        found = string;
    }
    pthread_mutex_unlock(&roots->lock);
    return found;
}

/* Both lists of slots come first, then the globals, and then the interned strings. */
size_t roots_count_young(const struct roots *roots)
{
    size_t count = roots->young_globals.count + roots->young_interned.count;
    for (const struct slot_list *list = roots->slots; list < roots->slots + COUNT_OF(roots->slots); list++)
        count += list->slots.count - list->old_count;
    return count;
}

void roots_visit_young(struct roots *roots, size_t first, size_t end, struct ref_visitor *visitor)
{
    size_t at = first, start = 0;
    for (const struct slot_list *list = roots->slots; list < roots->slots + COUNT_OF(roots->slots); list++) {
        size_t count = list->slots.count - list->old_count;
        for (; at < LESSER(end, start + count); at++)
            visitor->visit(visitor,
                           slot_address(roots->isolate->base, list->slots.items[list->old_count + at - start]));
        start += count;
    }
    for (; at < LESSER(end, start + roots->young_globals.count); at++) {
        struct global *global = global_at(roots, roots->young_globals.items[at - start]);
        if (global->in_use)
            visitor->visit(visitor, &global->object);
    }
    for (start += roots->young_globals.count; at < end; at++)
        visitor->visit(visitor, &roots->interned[roots->young_interned.items[at - start]].string);
}

void roots_forget_promoted(struct roots *roots)
{
    for (struct slot_list *list = roots->slots; list < roots->slots + COUNT_OF(roots->slots); list++) {
        slot *slots = list->slots.items;
        for (size_t i = list->old_count; i < list->slots.count; i++) {
            slot number = slots[i];
            if (*slot_address(roots->isolate->base, number) < FIRST_YOUNG_REF) {
                slots[i] = slots[list->old_count];
                slots[list->old_count++] = number;
            }
        }
    }
    for (size_t i = roots->young_globals.count; i-- > 0;) {
        struct global *global = global_at(roots, roots->young_globals.items[i]);
        global->is_listed = global->in_use && global->object >= FIRST_YOUNG_REF;
        if (!global->is_listed)
            roots->young_globals.items[i] = roots->young_globals.items[--roots->young_globals.count];
    }
    for (size_t i = roots->young_interned.count; i-- > 0;)
        if (roots->interned[roots->young_interned.items[i]].string < FIRST_YOUNG_REF)
            roots->young_interned.items[i] = roots->young_interned.items[--roots->young_interned.count];
}

/* The slots come first, then the globals, and then the interned strings. */
size_t roots_count(const struct roots *roots, enum root_strength strength, bool has_strings)
{
    return roots->slots[strength].slots.count + roots->global_count + (has_strings ? roots->interned_capacity : 0);
}

void roots_visit(struct roots *roots, enum root_strength strength, size_t first, size_t end,
                 struct ref_visitor *visitor)
{
    const struct slot_list *list = &roots->slots[strength];
    size_t at = first, globals = list->slots.count, strings = globals + roots->global_count;
    for (; at < LESSER(end, globals); at++)
        visitor->visit(visitor, slot_address(roots->isolate->base, list->slots.items[at]));
    for (; at < LESSER(end, strings); at++) {
        struct global *global = global_at(roots, (uint32_t)(at - globals));
        if (global->in_use && global->strength == strength)
            visitor->visit(visitor, &global->object);
    }
    for (; at < end; at++)
        if (holds_string(roots->isolate->heap, &roots->interned[at - strings]))
            visitor->visit(visitor, &roots->interned[at - strings].string);
}

void roots_begin_sweep(struct roots *roots)
{
    roots->unswept_count = roots->interned_capacity;
}

/* Young collections add to the old part, and shuffle the young one, which is therefore done at one go. */
bool roots_drop_empty_slots(struct isolate *isolate)
{
    struct roots *roots = isolate->heap->roots;
    struct slot_list *list = &roots->slots[ROOT_WEAK];
    pthread_mutex_lock(&roots->lock);
    slot *slots = list->slots.items;
    size_t at = roots->checked_slots;
    for (unsigned i = 0; at < list->slots.count && (i < SLOTS_AT_A_TIME || at > list->old_count); i++) {
        if (*slot_address(isolate->base, slots[at])) {
            at++;
        } else if (at < list->old_count) {
            slots[at] = slots[--list->old_count];
            slots[list->old_count] = slots[--list->slots.count];
        } else {
            slots[at] = slots[--list->slots.count];
        }
    }
    bool has_more = at < list->slots.count;
    roots->checked_slots = has_more ? at : 0;
    pthread_mutex_unlock(&roots->lock);
    return has_more;
}

bool roots_sweep_interned(struct roots *roots)
{
    pthread_mutex_lock(&roots->lock);
    for (unsigned i = 0; i < INTERNED_AT_A_TIME && roots->unswept_count; i++) {
        struct interned *entry = &roots->interned[--roots->unswept_count];
        if (!heap_is_marked(roots->isolate->heap, entry->string)) {
            entry->string = VACATED;
            roots->vacated_count++;
        }
    }
    bool has_more = roots->unswept_count > 0;
    pthread_mutex_unlock(&roots->lock);
    return has_more;
}

void roots_shrink(struct roots *roots)
{
    if (roots->interned_capacity > FIRST_INTERNED_CAPACITY &&
        roots->interned_count - roots->vacated_count < roots->interned_capacity / 8)
        rehash_interned(roots);
}
