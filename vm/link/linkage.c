/* The life of an isolate's tables: opening, numbering and closing. */
#include "vm/link/linkage.h"

#include "vm/heap/roots.h"
#include "vm/link/shape_cache.h"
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

void linkage_release(struct isolate *isolate, struct shape *shape, bool is_ending)
{
    if (shape->flags & SHAPE_BOOT || !shape->file)
        return;
    isolate_refund(isolate, shape_charge(shape));
    shape_cache_release(shape, is_ending);
}

void classes_close(struct isolate *isolate)
{
    struct linkage *linkage = isolate->linkage;
    if (!linkage)
        return;
    while (classes_finish_unloading(isolate))
        continue;
    while (linkage->classes.count)
        linkage_release(isolate, linkage->classes.items[--linkage->classes.count], true);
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
    size_t listed = linkage->classes.count - linkage->unloading.gap;
    struct class_counts counts = { listed + linkage->unloaded_count, linkage->unloaded_count };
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
        roots_delete_global(self->isolate, numbered.object);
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
