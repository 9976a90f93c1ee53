/* Unloading an isolate's dead classes. The pause that ends marking zeroes their mirror slots, and nothing that the
 * program can reach names them any more. The rest goes afterwards, a little at a time. A state slot is cleared last,
 * so until all else is gone its shape serves no other class of the isolate. */
#include "vm/heap/roots.h"
#include "vm/jit/jit.h"
#include "vm/link/describe.h"
#include "vm/link/linkage.h"
#include "vm/link/slots.h"

enum { ENTRIES_AT_A_TIME = 512, CLASSES_AT_A_TIME = 128, SHAPES_AT_A_TIME = 32, LOOKAHEAD = 8 };

void classes_begin_unloading(struct isolate *isolate)
{
    struct unloading *unloading = &isolate->linkage->unloading;
    ASSERT(unloading->step == UNLOADING_DONE);
    unloading->step = UNLOADING_CLASSES;
    jit_forget_dying_classes(isolate);
}

bool classes_are_unloading(const struct isolate *isolate)
{
    return isolate->linkage->unloading.step != UNLOADING_DONE;
}

/* The living close up in their order, and leave a gap of nulls behind them. This and the other steps return whether
 * they have finished. */
static bool find_dead_classes(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage;
    struct unloading *unloading = &linkage->unloading;
    struct shape **classes = linkage->classes.items;
    size_t count = linkage->classes.count;
    for (size_t end = LESSER(unloading->cursor + CLASSES_AT_A_TIME, count); unloading->cursor < end;) {
        struct shape *shape = classes[unloading->cursor];
        __builtin_prefetch(&classes[LESSER(unloading->cursor + LOOKAHEAD, count - 1)]->mirror_slot);
        classes[unloading->cursor++] = NULL;
        bool lives = class_mirror_ref(isolate->base, shape);
        if (!lives)
            slots_clear_sites(shape, isolate->base);
        /* An array class comes back with its component, with no look at its state. */
        if (!lives && !shape->file)
            slots_clear_state(shape, isolate->base);
        if (lives || (shape->file && !VECTOR_PUSH(&unloading->shapes, shape))) {
            classes[unloading->cursor - unloading->gap - 1] = shape;
        } else {
            unloading->gap++;
            linkage->unloaded_count++;
            linkage->unloadable_bytes -= shape->bytes;
        }
    }
    if (unloading->cursor < count)
        return false;
    linkage->classes.count -= unloading->gap;
    unloading->gap = 0;
    linkage->bytes_after_unloading = linkage->unloadable_bytes;
    return true;
}

static bool is_dead(const struct isolate *isolate, uint32_t number)
{
    return table_get(&isolate->linkage->unloading.numbers, (struct table_key){ .owner = number });
}

static bool find_dead_numbers(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage;
    struct unloading *unloading = &linkage->unloading;
    for (unsigned i = 0; i < ENTRIES_AT_A_TIME && unloading->cursor < linkage->numbered.count; i++) {
        struct numbered *numbered = &linkage->numbered.items[unloading->cursor];
        if (*numbered->object || !table_put(&unloading->numbers, (struct table_key){ .owner = numbered->number }, 1)) {
            unloading->cursor++;
            continue;
        }
        roots_delete_global(isolate, numbered->object);
        *numbered = linkage->numbered.items[--linkage->numbered.count];
    }
    return unloading->cursor == linkage->numbered.count;
}

static bool names_the_living(struct table_entry *entry, void *isolate)
{
    return !is_dead(isolate, entry->key.owner) && !is_dead(isolate, entry->key.other);
}

static bool holds_a_living_class(struct table_entry *entry, void *isolate)
{
    return names_the_living(entry, isolate) &&
           class_mirror_ref(((struct isolate *)isolate)->base, (struct shape *)entry->value);
}

static bool constraint_matters(struct table_entry *entry, void *isolate)
{
    return constraints_need(entry, ((struct isolate *)isolate)->base, is_dead(isolate, entry->key.owner));
}

/* A table that has grown meanwhile has other places for its entries. */
static bool filter_some(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage;
    struct unloading *unloading = &linkage->unloading;
    if (!unloading->numbers.count && !unloading->shapes.count)
        return true;
    const struct {
        struct table *table;
        table_visitor *stays;
    } filters[] = {
        { &linkage->dictionary, holds_a_living_class }, { &linkage->constraints, constraint_matters },
        { &linkage->packages, names_the_living },       { &linkage->reads, names_the_living },
        { &linkage->exports, names_the_living },
    };
    _Static_assert(COUNT_OF(filters) == UNLOADING_SHAPES - UNLOADING_DICTIONARY, "each table has a step");
    size_t index = unloading->step - UNLOADING_DICTIONARY;
    struct table *table = filters[index].table;
    uint32_t first = table->capacity == unloading->capacity ? (uint32_t)unloading->cursor : 0;
    unloading->capacity = table->capacity;
    unloading->cursor = LESSER(first + ENTRIES_AT_A_TIME, table->capacity);
    table_filter_part(table, first, (uint32_t)unloading->cursor, filters[index].stays, isolate);
    return unloading->cursor == table->capacity;
}

static bool take_step(struct isolate *isolate)
{
    switch (atomic_load(&isolate->linkage->unloading.step)) {
    case UNLOADING_CLASSES:
        return find_dead_classes(isolate);
    case UNLOADING_ROOTS:
        return !roots_drop_empty_slots(isolate);
    case UNLOADING_NUMBERS:
        return find_dead_numbers(isolate);
    default:
        return filter_some(isolate);
    }
}

/* Subtypes come first. */
static size_t take_shapes(struct isolate *isolate, struct shape **shapes)
{
    struct unloading *unloading = &isolate->linkage->unloading;
    size_t count = 0;
    for (; count < SHAPES_AT_A_TIME && unloading->shapes.count; count++) {
        shapes[count] = unloading->shapes.items[--unloading->shapes.count];
        slots_clear_state(shapes[count], isolate->base);
    }
    if (!count) {
        table_free(&unloading->numbers);
        free((void *)unloading->shapes.items);
        *unloading = (struct unloading){ .step = UNLOADING_DONE };
    }
    return count;
}

static void release(struct isolate *isolate, struct shape **shapes, size_t count)
{
    jit_await_peeks(isolate);
    for (size_t i = 0; i < count; i++) {
        if (isolate->options.verbose_class)
            isolate_log(isolate, "class,unload", "unloading class %s", describe_class(shapes[i]).text);
        linkage_release(isolate, shapes[i], false);
    }
}

bool classes_finish_unloading(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage;
    struct unloading *unloading = &linkage->unloading;
    struct shape *shapes[SHAPES_AT_A_TIME];
    size_t count = 0;
    pthread_mutex_lock(&linkage->lock);
    if (unloading->step == UNLOADING_SHAPES) {
        count = take_shapes(isolate, shapes);
    } else if (unloading->step != UNLOADING_DONE && take_step(isolate)) {
        unloading->step++;
        unloading->cursor = 0;
    }
    bool has_more = unloading->step != UNLOADING_DONE;
    pthread_mutex_unlock(&linkage->lock);
    if (count)
        release(isolate, shapes, count);
    return has_more;
}
