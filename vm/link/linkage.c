/* The life of an isolate's tables: opening, numbering, unloading and closing. */
#include "vm/link/linkage.h"

#include "vm/heap/roots.h"
#include "vm/jit/jit.h"
#include "vm/link/describe.h"
#include "vm/link/shape_cache.h"
#include "vm/link/slots.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"

bool classes_open(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage = calloc(1, sizeof *linkage);
    if (!linkage)
        return false;
    pthread_mutex_init(&linkage->lock, NULL);
    linkage->dictionary.borrows_names = true;
    if (isolate->origin) {
        const struct linkage *origin = isolate->origin->linkage;
        linkage->dictionary.under = &origin->dictionary;
        linkage->constraints.under = &origin->constraints;
        linkage->packages.under = &origin->packages;
        linkage->reads.under = &origin->reads;
        linkage->exports.under = &origin->exports;
        linkage->last_number = origin->last_number;
    }
    return true;
}

static void release(struct isolate *isolate, struct shape *shape, bool is_ending)
{
    if (shape->flags & SHAPE_BOOT || !shape->file)
        return;
    isolate_refund(isolate, shape_charge(shape));
    shape_cache_release(shape, is_ending);
}

/* Subtypes go first, so that they are evicted before the shapes that they pin, and arrays before their elements. */
static void release_all(struct isolate *isolate, struct shape **shapes, size_t count, bool is_ending)
{
    while (count--)
        release(isolate, shapes[count], is_ending);
}

void classes_close(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage;
    if (!linkage)
        return;
    release_all(isolate, linkage->classes.items, linkage->classes.count, true);
    shape_cache_note_ending();
    table_free(&linkage->dictionary);
    table_free(&linkage->constraints);
    table_free(&linkage->packages);
    table_free(&linkage->reads);
    table_free(&linkage->exports);
    free((void *)linkage->classes.items);
    free(linkage->numbered.items);
    pthread_mutex_destroy(&linkage->lock);
    free(linkage);
}

struct class_counts classes_count(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage;
    pthread_mutex_lock(&linkage->lock);
    struct class_counts counts = { linkage->classes.count + linkage->unloaded_count, linkage->unloaded_count };
    pthread_mutex_unlock(&linkage->lock);
    counts.loaded += isolate->origin ? isolate->origin->linkage->classes.count : 0;
    return counts;
}

void *throw_metaspace(struct thread *self)
{
    return throw_out_of_memory(self, "Metaspace");
}

bool linkage_number(struct thread *self, handle object, uint32_t offset, ref **global)
{
    if (!object || FIELD(self, object, offset, uint32_t))
        return true;
    struct numbered numbered = { .object = roots_new_global(self, deref(object), ROOT_WEAK) };
    if (!numbered.object)
        return throw_metaspace(self);
    struct linkage *linkage = linkage_lock(self);
    numbered.number = ++linkage->last_number;
    bool is_new = !FIELD(self, object, offset, uint32_t) && VECTOR_PUSH(&linkage->numbered, numbered);
    if (is_new)
        FIELD(self, object, offset, uint32_t) = numbered.number;
    linkage_unlock(self);
    if (!is_new)
        roots_delete_global(self, numbered.object);
    else if (global)
        *global = numbered.object;
    return FIELD(self, object, offset, uint32_t) || throw_metaspace(self);
}

bool linkage_keep(struct thread *self, handle owner, uint32_t offset, handle object)
{
    return linkage_keep_unless_loaded(self, owner, offset, object, NULL);
}

bool linkage_keep_unless_loaded(struct thread *self, handle owner, uint32_t offset, handle object,
                                const struct table_key *class)
{
    HANDLE_SCOPE(self);
    handle cell = array_new(self, known.Object, 2);
    if (!cell)
        return false;
    element_set(self, cell, 0, object);
    struct linkage *linkage = linkage_lock(self);
    if (!class || !table_get(&linkage->dictionary, *class)) {
        element_set(self, cell, 1, field_get(self, owner, offset));
        field_set(self, owner, offset, cell);
    }
    linkage_unlock(self);
    return true;
}

struct sweep {
    char *base;
    struct table dead_numbers;
};

static bool names_the_living(struct table_entry *entry, void *context)
{
    const struct table *dead = &((struct sweep *)context)->dead_numbers;
    return !table_get(dead, (struct table_key){ .owner = entry->key.owner }) &&
           !table_get(dead, (struct table_key){ .owner = entry->key.other });
}

static bool holds_a_living_class(struct table_entry *entry, void *context)
{
    return class_mirror_ref(((struct sweep *)context)->base, (struct shape *)entry->value) &&
           names_the_living(entry, context);
}

static void sweep_tables(struct isolate *isolate, bool classes_died)
{
    struct linkage *linkage = isolate->linkage;
    struct sweep sweep = { .base = isolate->base };
    size_t kept = 0;
    for (size_t i = 0; i < linkage->numbered.count; i++) {
        struct numbered numbered = linkage->numbered.items[i];
        if (*numbered.object || !table_put(&sweep.dead_numbers, (struct table_key){ .owner = numbered.number }, 1))
            linkage->numbered.items[kept++] = numbered;
        else
            roots_delete_global(thread_current(), numbered.object);
    }
    if (classes_died || kept < linkage->numbered.count) {
        table_filter(&linkage->dictionary, holds_a_living_class, &sweep);
        table_filter(&linkage->packages, names_the_living, &sweep);
        table_filter(&linkage->reads, names_the_living, &sweep);
        table_filter(&linkage->exports, names_the_living, &sweep);
        constraints_sweep(isolate, &sweep.dead_numbers);
    }
    linkage->numbered.count = kept;
    table_free(&sweep.dead_numbers);
}

void classes_unload_dead(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage;
    VECTOR(struct shape *) dead = { 0 };
    pthread_mutex_lock(&linkage->lock);
    size_t kept = 0;
    for (size_t i = 0; i < linkage->classes.count; i++) {
        struct shape *shape = linkage->classes.items[i];
        if (class_mirror_ref(isolate->base, shape) || !VECTOR_PUSH(&dead, shape))
            linkage->classes.items[kept++] = shape;
        else
            linkage->unloadable_bytes -= shape->bytes;
    }
    linkage->bytes_after_unloading = linkage->unloadable_bytes;
    linkage->classes.count = kept;
    linkage->unloaded_count += dead.count;
    sweep_tables(isolate, dead.count > 0);
    pthread_mutex_unlock(&linkage->lock);
    for (size_t i = 0; i < dead.count; i++) {
        if (isolate->options.verbose_class && dead.items[i]->file)
            isolate_log(isolate, "class,unload", "unloading class %s", describe_class(dead.items[i]).text);
        slots_clear(dead.items[i], isolate->base);
    }
    if (dead.count)
        jit_check_again(isolate);
    release_all(isolate, dead.items, dead.count, false);
    free((void *)dead.items);
}
