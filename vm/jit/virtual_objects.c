#include "vm/jit/virtual_objects.h"

#include "vm/link/class.h"
#include "vm/link/shape_cache.h"
#include "vm/runtime/monitor.h"
#include "vm/runtime/objects.h"

#include <string.h>

/* What valueOf would return, if that is no new box. The code has run valueOf, so the cache is there if it is needed. */
static handle cached_box(struct thread *self, const struct shape *shape, uint64_t bits)
{
    char name[64];
    snprintf(name, sizeof name, "%s$%sCache", shape->name, strrchr(shape->name, '/') + 1);
    const struct shape *holder = shape_cache_boot(name, &(struct class_error){ 0 });
    const struct field *field = holder ? shape_declared_field(holder, "cache", NULL) : NULL;
    handle mirror = field ? class_mirror(self, holder) : NULL;
    handle cache = mirror ? field_get(self, mirror, field->offset) : NULL;
    uint64_t index = (shape == known.Long ? bits : (uint64_t)(int32_t)bits) - (shape == known.Character ? 0 : INT8_MIN);
    return cache && index < (uint64_t)array_length(self, cache) ? element_get(self, cache, (int32_t)index) : NULL;
}

static handle allocate(struct thread *self, struct record *record)
{
    struct recorded_object object = record_object(record);
    uint64_t last = 0;
    for (uint32_t i = 0; i < object.field_count; i++) {
        record_field(record);
        last = record_value(record, self->base);
    }
    handle cached = object.is_box ? cached_box(self, object.shape, last) : NULL;
    if (cached || thread_failed(self))
        return cached;
    return shape_is_array(object.shape) ? array_new_shaped(self, object.shape, (int32_t)object.length)
                                        : object_new(self, object.shape);
}

/* A cached box gets the value that it has. */
static void fill(struct thread *self, struct record *record, handle target)
{
    struct recorded_object object = record_object(record);
    for (uint32_t i = 0; i < object.field_count; i++) {
        HANDLE_SCOPE(self);
        struct layout_field field = record_field(record);
        uint64_t value = record_value(record, self->base);
        if (field.element == 'L')
            field_set(self, target, field.offset, handle_new(self, (ref)value));
        else
            memcpy(field_address(self, target, field.offset), &value, 1U << type_shift(field.element));
    }
    for (uint32_t i = 0; i < object.locks; i++)
        monitor_enter(self, target);
}

void virtual_objects_make(struct thread *self, struct record *record, handle *objects)
{
    const uint8_t *first = record->next;
    for (uint32_t i = 0; i < record->object_count; i++)
        objects[i] = allocate(self, record);
    record->objects = objects;
    record->next = first;
    bool has_all = true;
    for (uint32_t i = 0; i < record->object_count; i++)
        has_all &= objects[i] != NULL;
    for (uint32_t i = 0; i < record->object_count; i++) {
        if (has_all)
            fill(self, record, objects[i]);
        else
            objects[i] = NULL;
    }
}
