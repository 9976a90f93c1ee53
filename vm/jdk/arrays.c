/* java.lang.reflect.Array. */
#include "vm/jdk/jni_entry.h"

static const struct shape *checked_component(struct thread *self, handle array)
{
    if (!array)
        return throw_null_pointer(self);
    const struct shape *component = shape_of(self, array)->component;
    return component ? component : throw_new(self, ILLEGAL_ARGUMENT, "Argument is not an array");
}

static jint get_length(struct thread *self, handle array)
{
    return checked_component(self, array) ? array_length(self, array) : 0;
}

/* The element's address, until the next safepoint. */
static void *checked_element(struct thread *self, handle array, jint index)
{
    if ((uint32_t)index >= (uint32_t)array_length(self, array))
        return throw_new(self, INDEX_OUT_OF_BOUNDS, NULL);
    return (char *)array_data(self, array) + ((size_t)index << shape_of(self, array)->element_shift);
}

static char checked_primitive_type(struct thread *self, handle array)
{
    const struct shape *component = checked_component(self, array);
    if (component && component->kind == SHAPE_PRIMITIVE)
        return component->type;
    if (component)
        throw_new(self, ILLEGAL_ARGUMENT, "Argument is not an array of primitive type");
    return 0;
}

static jvalue get_primitive(struct thread *self, handle array, jint index, char wanted)
{
    jvalue value = { .j = 0 };
    char type = checked_primitive_type(self, array);
    const void *element = type ? checked_element(self, array, index) : NULL;
    if (element && !value_widen(memcpy(&value, element, (size_t)1 << type_shift(type)), type, wanted))
        throw_new(self, ILLEGAL_ARGUMENT, "argument type mismatch");
    return value;
}

static void set_primitive(struct thread *self, handle array, jint index, jvalue value, char given)
{
    char type = checked_primitive_type(self, array);
    void *element = type ? checked_element(self, array, index) : NULL;
    if (element && value_widen(&value, given, type))
        memcpy(element, &value, (size_t)1 << type_shift(type));
    else if (element)
        throw_new(self, ILLEGAL_ARGUMENT, "argument type mismatch");
}

#define DEFINE_ACCESS(Name, type, member, letter)                                     \
    static type get_##Name(struct thread *self, handle array, jint index)             \
    {                                                                                 \
        return get_primitive(self, array, index, letter).member;                      \
    }                                                                                 \
    static void set_##Name(struct thread *self, handle array, jint index, type value) \
    {                                                                                 \
        set_primitive(self, array, index, (jvalue){ .member = value }, letter);       \
    }
JNI_PRIMITIVES(DEFINE_ACCESS)

static handle get_boxed(struct thread *self, handle array, jint index)
{
    const struct shape *component = checked_component(self, array);
    if (!component || !checked_element(self, array, index))
        return NULL;
    if (component->kind != SHAPE_PRIMITIVE)
        return element_get(self, array, index);
    return box_new(self, component->type, get_primitive(self, array, index, component->type));
}

static void set_boxed(struct thread *self, handle array, jint index, handle value)
{
    const struct shape *component = checked_component(self, array);
    if (!component)
        return;
    if (component->kind == SHAPE_PRIMITIVE) {
        jvalue primitive = { .j = 0 };
        char type = box_open(self, value, &primitive);
        set_primitive(self, array, index, primitive, type);
    } else if (checked_element(self, array, index)) {
        if (value && !is_instance(self, value, component))
            throw_new(self, ILLEGAL_ARGUMENT, "array element type mismatch");
        else
            element_set(self, array, index, value);
    }
}

/* The class with that many more dimensions, after checking their lengths. */
static struct shape *array_class(struct thread *self, handle element, const jint *lengths, jint dimensions)
{
    for (jint i = 0; i < dimensions; i++)
        if (lengths[i] < 0)
            return throw_new(self, "java/lang/NegativeArraySizeException", "%d", lengths[i]);
    struct shape *shape = mirror_shape(self, element);
    if (shape->type == 'V' || strspn(shape->name, "[") + (size_t)dimensions > MAX_ARRAY_DIMENSIONS)
        return throw_new(self, ILLEGAL_ARGUMENT, NULL);
    for (jint i = 0; shape && i < dimensions; i++)
        shape = class_array_of(self, shape);
    return shape;
}

static handle new_array(struct thread *self, handle component, jint length)
{
    struct shape *shape = component ? array_class(self, component, &length, 1) : throw_null_pointer(self);
    return shape ? array_new(self, shape->component, length) : NULL;
}

static handle new_multi_array(struct thread *self, handle element, handle given)
{
    if (!element || !given)
        return throw_null_pointer(self);
    jint lengths[MAX_ARRAY_DIMENSIONS], dimensions = array_length(self, given);
    if (dimensions == 0 || dimensions > MAX_ARRAY_DIMENSIONS)
        return throw_new(self, ILLEGAL_ARGUMENT, "Wrong number of dimensions");
    memcpy(lengths, array_data(self, given), (size_t)dimensions * sizeof *lengths);
    struct shape *shape = array_class(self, element, lengths, dimensions);
    return shape ? array_new_multi(self, shape, lengths, (unsigned)dimensions) : NULL;
}

#define BIND_ACCESS(Name, ...) BIND("get" #Name, get_##Name), BIND("set" #Name, set_##Name),

const struct binding array_bindings[] = {
    BIND_CLASS("java/lang/reflect/Array"),
    BIND("getLength", get_length),
    BIND("get", get_boxed),
    BIND("set", set_boxed),
    BIND("newArray", new_array),
    BIND("multiNewArray", new_multi_array),
    JNI_PRIMITIVES(BIND_ACCESS) BIND_END,
};
