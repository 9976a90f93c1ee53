/* Unloading an isolate's dead classes. The pause that ends marking only clears their slots. Their table entries and
 * shapes go afterwards, a little at a time: until then an entry of a dead loader is merely never asked for. */
#include "vm/heap/roots.h"
#include "vm/jit/jit.h"
#include "vm/link/describe.h"
#include "vm/link/linkage.h"
#include "vm/link/slots.h"

enum { ENTRIES_AT_A_TIME = 512, SHAPES_AT_A_TIME = 32, LOOKAHEAD = 8 };

void classes_unload_dead(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage;
    struct unloading *unloading = &linkage->unloading;
    struct shape **classes = linkage->classes.items;
    pthread_mutex_lock(&linkage->lock);
    ASSERT(unloading->step == UNLOADING_DONE);
    size_t kept = 0, count = linkage->classes.count;
    for (size_t i = 0; i < count; i++) {
        struct shape *shape = classes[i];
        __builtin_prefetch(&classes[LESSER(i + LOOKAHEAD, count - 1)]->mirror_slot);
        if (class_mirror_ref(isolate->base, shape) || !VECTOR_PUSH(&unloading->shapes, shape))
            classes[kept++] = shape;
        else
            linkage->unloadable_bytes -= shape->bytes;
    }
    linkage->bytes_after_unloading = linkage->unloadable_bytes;
    linkage->classes.count = kept;
    linkage->unloaded_count += count - kept;
    unloading->step = UNLOADING_NUMBERS;
    unloading->cursor = linkage->numbered.count;
    pthread_mutex_unlock(&linkage->lock);
    struct shape **dead = unloading->shapes.items;
    for (size_t i = 0; i < count - kept && isolate->options.verbose_class; i++)
        if (dead[i]->file)
            isolate_log(isolate, "class,unload", "unloading class %s", describe_class(dead[i]).text);
    slots_clear(dead, count - kept, isolate->base);
    if (kept < count)
        jit_check_again(isolate);
}

static bool is_dead(const struct isolate *isolate, uint32_t number)
{
    return table_get(&isolate->linkage->unloading.numbers, (struct table_key){ .owner = number });
}

/* From the end down, since new ones are added there. Returns whether it has finished. */
static bool find_dead_numbers(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage;
    struct unloading *unloading = &linkage->unloading;
    for (unsigned i = 0; i < ENTRIES_AT_A_TIME && unloading->cursor; i++) {
        struct numbered *numbered = &linkage->numbered.items[--unloading->cursor];
        if (*numbered->object || !table_put(&unloading->numbers, (struct table_key){ .owner = numbered->number }, 1))
            continue;
        roots_delete_global(isolate, numbered->object);
        *numbered = linkage->numbered.items[--linkage->numbered.count];
    }
    return !unloading->cursor;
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

/* Returns whether it has finished the table. One that has grown meanwhile has other places for its entries. */
static bool filter_some(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage;
    struct unloading *unloading = &linkage->unloading;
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

bool classes_finish_unloading(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage;
    struct unloading *unloading = &linkage->unloading;
    struct shape *shapes[SHAPES_AT_A_TIME];
    size_t count = 0;
    pthread_mutex_lock(&linkage->lock);
    if (unloading->step == UNLOADING_NUMBERS) {
        if (find_dead_numbers(isolate))
            unloading->step =
                unloading->numbers.count || unloading->shapes.count ? UNLOADING_DICTIONARY : UNLOADING_SHAPES;
    } else if (unloading->step == UNLOADING_SHAPES) {
        for (; count < SHAPES_AT_A_TIME && unloading->shapes.count; count++)
            shapes[count] = unloading->shapes.items[--unloading->shapes.count];
        if (!count) {
            table_free(&unloading->numbers);
            free((void *)unloading->shapes.items);
            *unloading = (struct unloading){ .step = UNLOADING_DONE };
        }
    } else if (unloading->step != UNLOADING_DONE && filter_some(isolate)) {
        unloading->step++;
        unloading->cursor = 0;
    }
    bool has_more = unloading->step != UNLOADING_DONE;
    pthread_mutex_unlock(&linkage->lock);
    for (size_t i = 0; i < count; i++)
        linkage_release(isolate, shapes[i], false);
    return has_more;
}
