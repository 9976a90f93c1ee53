/* Fields, methods, constructors and record components as java.lang.reflect shows them, in their class file's order.
 * A reflected member's `slot` is its index in its shape. */
#include "vm/jdk/internal.h"
#include "vm/link/recipes/recipes.h"
#include "vm/link/resolve.h"

enum {
    FIELD_MODIFIERS = 0x50df, /* the flags that JVMS 4.5 and 4.6 define */
    METHOD_MODIFIERS = 0x1dff,
};

static handle type_mirror(struct thread *self, const struct shape *holder, const char *type)
{
    return thread_failed(self) ? NULL : optional_mirror(self, loader_load_type(self, class_loader(self, holder), type));
}

static handle interned_name(struct thread *self, const char *name)
{
    return thread_failed(self) ? NULL : string_interned(self, name);
}

static handle parameter_types(struct thread *self, const struct method *method)
{
    const char *first = method_descriptor(method) + 1;
    int32_t count = 0;
    for (const char *type = first; *type != ')'; type = descriptor_skip(type))
        count++;
    handle types = thread_failed(self) ? NULL : array_new(self, known.Class, count);
    for (int32_t i = 0; types && i < count; i++, first = descriptor_skip(first)) {
        HANDLE_SCOPE(self);
        element_set(self, types, i, type_mirror(self, method->holder, first));
    }
    return types;
}

static handle exception_types(struct thread *self, const struct method *method)
{
    const uint8_t *list = method->info->exceptions.data;
    int32_t count = list ? read_u16(list) : 0;
    handle types = thread_failed(self) ? NULL : array_new(self, known.Class, count);
    for (int32_t i = 0; i < count && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        const char *name = method->holder->file->constants[read_u16(list + 2 + 2 * (size_t)i)].text;
        element_set(self, types, i, optional_mirror(self, loader_load(self, class_loader(self, method->holder), name)));
    }
    return types;
}

bool field_is_trusted_final(const struct field *field)
{
    return field->access & ACC_FINAL &&
           (field->access & ACC_STATIC || field->holder->flags & SHAPE_HIDDEN || class_is_record(field->holder));
}

handle reflect_field(struct thread *self, struct field *field)
{
    handle result = instance_allocate(self, known.Field);
    if (!result)
        return NULL;
    HANDLE_SCOPE(self);
    const struct member_info *info = field->info;
    FIELD(self, result, known.Field_slot, jint) = (jint)(field - field->holder->fields);
    FIELD(self, result, known.Field_modifiers, jint) = info->access & FIELD_MODIFIERS;
    FIELD(self, result, known.Field_trustedFinal, jboolean) = field_is_trusted_final(field);
    field_set(self, result, known.Field_clazz, class_mirror(self, field->holder));
    field_set(self, result, known.Field_name, interned_name(self, info->name));
    field_set(self, result, known.Field_type, type_mirror(self, field->holder, info->descriptor));
    field_set(self, result, known.Field_signature, optional_string(self, info->signature));
    field_set(self, result, known.Field_annotations, optional_bytes(self, info->annotations));
    return thread_failed(self) ? NULL : result;
}

/* Method and Constructor each declare these fields for themselves. */
#define EXECUTABLE_OFFSET(is_constructor, name) ((is_constructor) ? known.Constructor_##name : known.Method_##name)

handle reflect_method(struct thread *self, struct method *method)
{
    bool is_constructor = method_is_constructor(method);
    handle result = instance_allocate(self, is_constructor ? known.Constructor : known.Method);
    if (!result)
        return NULL;
    HANDLE_SCOPE(self);
    const struct method_info *info = method->info;
    FIELD(self, result, EXECUTABLE_OFFSET(is_constructor, slot), jint) = (jint)(method - method->holder->methods);
    FIELD(self, result, EXECUTABLE_OFFSET(is_constructor, modifiers), jint) = info->member.access & METHOD_MODIFIERS;
    field_set(self, result, EXECUTABLE_OFFSET(is_constructor, clazz), class_mirror(self, method->holder));
    field_set(self, result, EXECUTABLE_OFFSET(is_constructor, parameterTypes), parameter_types(self, method));
    field_set(self, result, EXECUTABLE_OFFSET(is_constructor, exceptionTypes), exception_types(self, method));
    field_set(self, result, EXECUTABLE_OFFSET(is_constructor, signature),
              optional_string(self, info->member.signature));
    field_set(self, result, EXECUTABLE_OFFSET(is_constructor, annotations),
              optional_bytes(self, info->member.annotations));
    field_set(self, result, EXECUTABLE_OFFSET(is_constructor, parameterAnnotations),
              optional_bytes(self, info->parameter_annotations));
    if (!is_constructor) {
        field_set(self, result, known.Method_name, interned_name(self, info->member.name));
        field_set(self, result, known.Method_returnType,
                  type_mirror(self, method->holder, descriptor_result(info->member.descriptor)));
        field_set(self, result, known.Method_annotationDefault, optional_bytes(self, info->annotation_default));
    }
    return thread_failed(self) ? NULL : result;
}

struct field *reflected_field(struct thread *self, handle field)
{
    return &mirror_shape(self, field_get(self, field, known.Field_clazz))
                ->fields[FIELD(self, field, known.Field_slot, jint)];
}

struct method *reflected_method(struct thread *self, handle executable)
{
    bool is_constructor = shape_of(self, executable) == known.Constructor;
    struct shape *holder = mirror_shape(self, field_get(self, executable, EXECUTABLE_OFFSET(is_constructor, clazz)));
    return &holder->methods[FIELD(self, executable, EXECUTABLE_OFFSET(is_constructor, slot), jint)];
}

static handle get_fields(struct thread *self, handle mirror, bool public_only)
{
    struct shape *shape = mirror_shape(self, mirror);
    int32_t count = 0, declared = shape->file ? shape->file->field_count : 0;
    handle array = !shape->file || class_link(self, shape) ? array_new(self, known.Field, declared) : NULL;
    for (int32_t i = 0; i < declared && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        if (!public_only || shape->fields[i].access & ACC_PUBLIC)
            element_set(self, array, count++, reflect_field(self, &shape->fields[i]));
    }
    return array_trimmed(self, array, count);
}

static handle get_executables(struct thread *self, handle mirror, bool public_only, struct shape *kind)
{
    struct shape *shape = mirror_shape(self, mirror);
    int32_t count = 0, declared = shape->file ? shape->file->method_count : 0;
    handle array = !shape->file || class_link(self, shape) ? array_new(self, kind, declared) : NULL;
    for (int32_t i = 0; i < declared && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        struct method *method = &shape->methods[i];
        bool is_of_kind = kind == known.Constructor ? method_is_constructor(method)
                                                    : method_name(method)[0] != '<' && !method_is_recipe_entry(method);
        if (is_of_kind && (!public_only || method->access & ACC_PUBLIC))
            element_set(self, array, count++, reflect_method(self, method));
    }
    return array_trimmed(self, array, count);
}

static handle get_methods(struct thread *self, handle mirror, bool public_only)
{
    return get_executables(self, mirror, public_only, known.Method);
}

static handle get_constructors(struct thread *self, handle mirror, bool public_only)
{
    return get_executables(self, mirror, public_only, known.Constructor);
}

static handle reflect_component(struct thread *self, struct shape *record, const struct member_info *info)
{
    AUTO_FREE char *descriptor = format_text("()%s", info->descriptor);
    handle result = descriptor ? boot_object_new(self, "java/lang/reflect/RecordComponent")
                               : throw_out_of_memory(self, "record component");
    if (!result)
        return NULL;
    struct method *accessor = shape_declared_method(record, info->name, descriptor);
    named_set(self, result, "clazz", class_mirror(self, record));
    named_set(self, result, "name", interned_name(self, info->name));
    named_set(self, result, "type", type_mirror(self, record, info->descriptor));
    named_set(self, result, "accessor", accessor ? reflect_method(self, accessor) : NULL);
    named_set(self, result, "signature", info->signature ? interned_name(self, info->signature) : NULL);
    named_set(self, result, "annotations", optional_bytes(self, info->annotations));
    named_set(self, result, "typeAnnotations", optional_bytes(self, info->type_annotations));
    return result;
}

static handle get_record_components(struct thread *self, handle mirror)
{
    struct shape *shape = mirror_shape(self, mirror);
    if (!shape->file || !shape->file->is_record)
        return NULL;
    handle array = boot_array_new(self, "java/lang/reflect/RecordComponent", shape->file->component_count);
    for (int32_t i = 0; i < shape->file->component_count && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        element_set(self, array, i, reflect_component(self, shape, &shape->file->components[i]));
    }
    return array;
}

static handle get_parameters(struct thread *self, handle executable)
{
    const struct method *method = reflected_method(self, executable);
    const struct classfile *file = method->holder->file;
    const uint8_t *list = method->info->parameters.data;
    handle array = list ? boot_array_new(self, "java/lang/reflect/Parameter", list[0]) : NULL;
    for (int32_t i = 0; array && i < list[0] && !thread_failed(self); i++) {
        HANDLE_SCOPE(self);
        const uint8_t *entry = list + 1 + 4 * (size_t)i;
        unsigned name = read_u16(entry);
        if (name >= file->constant_count)
            return throw_new(self, ILLEGAL_ARGUMENT, "Constant pool index out of bounds");
        if (name && file->tags[name] != CONSTANT_UTF8)
            return throw_new(self, ILLEGAL_ARGUMENT, "Wrong type at constant pool index");
        handle text = optional_string(self, name ? file->constants[name].text : NULL);
        element_set(self, array, i,
                    call_constructor(self, "java/lang/reflect/Parameter",
                                     "(Ljava/lang/String;ILjava/lang/reflect/Executable;I)V", text,
                                     (jint)read_u16(entry + 2), executable, i));
    }
    return array;
}

static handle method_type_annotations(struct thread *self, handle executable)
{
    return optional_bytes(self, reflected_method(self, executable)->info->member.type_annotations);
}

static handle field_type_annotations(struct thread *self, handle field)
{
    return optional_bytes(self, reflected_field(self, field)->info->type_annotations);
}

static bool unpack_arguments(struct thread *self, handle types, handle given, jvalue *arguments)
{
    int32_t count = array_length(self, types), given_count = given ? array_length(self, given) : 0;
    if (given_count != count)
        return throw_new(self, ILLEGAL_ARGUMENT, "wrong number of arguments: %d expected: %d", given_count, count);
    for (int32_t i = 0; i < count; i++) {
        const struct shape *type = mirror_shape(self, element_get(self, types, i));
        handle value = arguments[i].l = element_get(self, given, i);
        bool fits = type->kind == SHAPE_PRIMITIVE
                        ? value_widen(&arguments[i], box_open(self, value, &arguments[i]), type->type)
                        : !value || is_instance(self, value, type);
        if (!fits)
            return throw_new(self, ILLEGAL_ARGUMENT, "argument type mismatch");
    }
    return true;
}

static handle call_reflectively(struct thread *self, struct method *method, handle receiver, const jvalue *arguments)
{
    jvalue result = call_method_array(self, method, receiver, arguments);
    if (!thread_failed(self))
        return method->result_type == 'V'   ? NULL
               : method->result_type == 'L' ? result.l
                                            : box_new(self, method->result_type, result);
    handle wrapper = call_constructor(self, "java/lang/reflect/InvocationTargetException", "(Ljava/lang/Throwable;)V",
                                      exception_take(self));
    return wrapper ? throw_object(self, wrapper) : NULL;
}

static handle invoke_method(struct thread *self, handle reflected, handle receiver, handle given)
{
    struct method *method = reflected_method(self, reflected);
    jvalue arguments[MAX_ARGUMENT_SLOTS];
    if (!class_initialise(self, method->holder))
        return NULL;
    if (!(method->access & ACC_STATIC)) {
        if (!receiver)
            return throw_null_pointer(self);
        if (!is_instance(self, receiver, method->holder))
            return throw_new(self, ILLEGAL_ARGUMENT, "object is not an instance of declaring class");
        method = shape_select_method(shape_of(self, receiver), method);
    }
    if (!unpack_arguments(self, field_get(self, reflected, known.Method_parameterTypes), given, arguments))
        return NULL;
    return call_reflectively(self, method, receiver, arguments);
}

static handle invoke_constructor(struct thread *self, handle reflected, handle given)
{
    struct method *method = reflected_method(self, reflected);
    jvalue arguments[MAX_ARGUMENT_SLOTS];
    handle object = instance_allocate(self, method->holder);
    if (object &&
        unpack_arguments(self, field_get(self, reflected, known.Constructor_parameterTypes), given, arguments))
        call_reflectively(self, method, object, arguments);
    return object;
}

const struct binding reflection_bindings[] = {
    BIND_CLASS("java/lang/Class"),
    BIND("getDeclaredFields0", get_fields),
    BIND("getDeclaredMethods0", get_methods),
    BIND("getDeclaredConstructors0", get_constructors),
    BIND("getRecordComponents0", get_record_components),
    BIND_CLASS("java/lang/reflect/Executable"),
    BIND("getParameters0", get_parameters),
    BIND("getTypeAnnotationBytes0", method_type_annotations),
    BIND_CLASS("java/lang/reflect/Field"),
    BIND("getTypeAnnotationBytes0", field_type_annotations),
    BIND_CLASS("jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor"),
    BIND("invoke0", invoke_method),
    BIND_CLASS("jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor"),
    BIND("newInstance0", invoke_constructor),
    BIND_END,
};
