/* Small jobs that many native methods share. */
#include "vm/jdk/internal.h"

uint32_t named_offset(struct thread *self, handle object, const char *name)
{
    /* An app's subclass may have a field of the same name. */
    for (const struct shape *shape = shape_of(self, object); shape; shape = shape->super) {
        const struct field *field = shape->flags & SHAPE_TRUSTED ? shape_declared_field(shape, name, NULL) : NULL;
        if (field)
            return field->offset;
    }
    FATAL("%s has no field %s", shape_of(self, object)->name, name);
}

handle named_get(struct thread *self, handle object, const char *name)
{
    return field_get(self, object, named_offset(self, object, name));
}

void named_set(struct thread *self, handle object, const char *name, handle value)
{
    field_set(self, object, named_offset(self, object, name), value);
}

handle instance_allocate(struct thread *self, struct shape *shape)
{
    if (thread_failed(self))
        return NULL;
    if (!shape->file || shape->access & (ACC_INTERFACE | ACC_ABSTRACT) || shape == known.Class)
        return throw_new(self,
                         shape == known.Class ? "java/lang/IllegalAccessException" : "java/lang/InstantiationException",
                         "%s", describe_class(shape).text);
    return class_initialise(self, shape) ? object_new(self, shape) : NULL;
}

handle boot_object_new(struct thread *self, const char *class_name)
{
    return thread_failed(self) ? NULL : instance_allocate(self, loader_load(self, NULL, class_name));
}

handle boot_array_new(struct thread *self, const char *component_name, int32_t length)
{
    struct shape *component = thread_failed(self) ? NULL : loader_load(self, NULL, component_name);
    return component ? array_new(self, component, length) : NULL;
}

handle optional_string(struct thread *self, const char *text)
{
    return text && !thread_failed(self) ? string_new(self, text) : NULL;
}

handle optional_bytes(struct thread *self, struct bytes bytes)
{
    return bytes.data && !thread_failed(self) ? array_from_bytes(self, bytes.data, bytes.length) : NULL;
}

handle optional_mirror(struct thread *self, const struct shape *shape)
{
    return shape ? class_mirror(self, shape) : NULL;
}

handle string_array(struct thread *self, const char *const *texts, size_t count)
{
    handle array = thread_failed(self) ? NULL : array_new(self, known.String, (int32_t)count);
    for (size_t i = 0; i < count && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        element_set(self, array, (int32_t)i, optional_string(self, texts[i]));
    }
    return thread_failed(self) ? NULL : array;
}

handle array_trimmed(struct thread *self, handle array, int32_t count)
{
    if (thread_failed(self))
        return NULL;
    if (count == array_length(self, array))
        return array;
    handle copy = array_new(self, shape_of(self, array)->component, count);
    if (copy)
        array_copy(self, array, 0, copy, 0, count);
    return copy;
}

bool array_check_range(struct thread *self, handle array, int32_t start, int32_t count)
{
    int32_t length = array_length(self, array);
    if (count < 0)
        return throw_new(self, INDEX_OUT_OF_BOUNDS, "Length %d is negative", count);
    return (start >= 0 && start <= length - count) ||
           throw_new(self, INDEX_OUT_OF_BOUNDS, "Array region %d..%ld out of bounds for length %d", start,
                     (long)start + count, length);
}

char *internal_name(struct thread *self, handle name)
{
    return name ? text_replace(string_text(self, name), '.', '/') : throw_null_pointer(self);
}

bool value_widen(jvalue *value, char from, char to)
{
    static const char order[] = "BSIJFD";
    if (from == to)
        return true;
    const char *source = from ? strchr(order, from == 'C' ? 'S' : from) : NULL, *target = strchr(order, to);
    if (!source || !target || source >= target)
        return false;
    if (from == 'F') {
        *value = (jvalue){ .d = value->f };
        return true;
    }
    jlong whole = from == 'B'   ? value->b
                  : from == 'C' ? value->c
                  : from == 'S' ? value->s
                  : from == 'I' ? value->i
                                : value->j;
    if (to == 'F')
        value->f = (jfloat)whole;
    else if (to == 'D')
        value->d = (jdouble)whole;
    else
        value->j = whole; /* the narrower members are its low bytes */
    return true;
}
