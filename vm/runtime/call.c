#include "vm/runtime/call.h"

#include "vm/classfile/descriptor.h"
#include "vm/link/describe.h"
#include "vm/link/loader.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"
#include "vm/x86/stubs.h"

uint64_t value_to_bits(char type, jvalue value)
{
    switch (type) {
    case 'Z':
        return value.z != 0;
    case 'B':
        return (uint32_t)value.b;
    case 'C':
        return value.c;
    case 'S':
        return (uint32_t)value.s;
    case 'I':
    case 'F':
        return (uint32_t)value.i;
    case 'J':
    case 'D':
        return value.j;
    case 'V':
        return 0;
    default:
        return deref(value.l);
    }
}

jvalue value_from_bits(struct thread *self, char type, uint64_t bits)
{
    return descriptor_is_reference(type) ? (jvalue){ .l = handle_new(self, (ref)bits) } : (jvalue){ .j = (jlong)bits };
}

jvalue call_method_array(struct thread *self, struct method *method, handle receiver, const jvalue *arguments)
{
    bool is_static = method->access & ACC_STATIC;
    if (thread_failed(self) || (is_static && !class_initialise(self, method->holder)) || !thread_poll(self))
        return (jvalue){ 0 };
    uint64_t *place = self->arguments;
    if (!is_static)
        *place++ = deref(receiver);
    for (const char *type = method_descriptor(method) + 1; *type != ')'; type = descriptor_skip(type)) {
        *place = value_to_bits(*type, *arguments++);
        place += descriptor_slots(*type);
    }
    uint64_t result = stubs.call_java(self, method);
    return thread_failed(self) ? (jvalue){ 0 } : value_from_bits(self, method->result_type, result);
}

void call_read_arguments(const struct method *method, va_list list, jvalue *arguments)
{
    for (const char *type = method_descriptor(method) + 1; *type != ')'; type = descriptor_skip(type), arguments++) {
        if (descriptor_is_reference(*type))
            arguments->l = va_arg(list, handle);
        else if (*type == 'J')
            arguments->j = va_arg(list, jlong);
        else if (*type == 'D')
            arguments->d = va_arg(list, double);
        else if (*type == 'F')
            arguments->f = (float)va_arg(list, double);
        else
            arguments->i = va_arg(list, int);
    }
}

/* A NULL method means that an exception is pending. */
static jvalue call_with_list(struct thread *self, struct method *method, handle receiver, va_list list)
{
    if (!method)
        return (jvalue){ 0 };
    jvalue arguments[method->argument_slots + 1];
    call_read_arguments(method, list, arguments);
    return call_method_array(self, method, receiver, arguments);
}

static bool can_receive(struct thread *self, handle receiver)
{
    return !thread_failed(self) && (receiver || throw_null_pointer(self));
}

static struct method *select_method(struct thread *self, struct method *method, handle receiver)
{
    if (!method || !can_receive(self, receiver))
        return NULL;
    struct method *selected = shape_select_method(shape_of(self, receiver), method);
    return selected ? selected
                    : throw_new(self, "java/lang/IncompatibleClassChangeError",
                                "Class %s does not implement the requested interface %s",
                                describe_class(shape_of(self, receiver)).text, describe_class(method->holder).text);
}

static struct method *find_method(struct thread *self, const struct shape *shape, const char *name,
                                  const char *descriptor)
{
    struct method *method = shape ? shape_lookup_method(shape, name, descriptor) : NULL;
    return method || !shape ? method : throw_new(self, "java/lang/NoSuchMethodError", "%s.%s", shape->name, name);
}

static struct shape *find_class(struct thread *self, const char *name)
{
    return thread_failed(self) ? NULL : loader_load(self, NULL, name);
}

jvalue call_static(struct thread *self, struct method *method, ...)
{
    va_list list;
    va_start(list, method);
    jvalue result = call_with_list(self, method, NULL, list);
    va_end(list);
    return result;
}

jvalue call_virtual(struct thread *self, struct method *method, handle receiver, ...)
{
    va_list list;
    va_start(list, receiver);
    jvalue result = call_with_list(self, select_method(self, method, receiver), receiver, list);
    va_end(list);
    return result;
}

jvalue call_static_named(struct thread *self, const char *class_name, const char *name, const char *descriptor, ...)
{
    va_list list;
    va_start(list, descriptor);
    jvalue result = call_with_list(self, find_method(self, find_class(self, class_name), name, descriptor), NULL, list);
    va_end(list);
    return result;
}

jvalue call_virtual_named(struct thread *self, handle receiver, const char *name, const char *descriptor, ...)
{
    va_list list;
    va_start(list, descriptor);
    struct method *method =
        can_receive(self, receiver) ? find_method(self, shape_of(self, receiver), name, descriptor) : NULL;
    jvalue result = call_with_list(self, select_method(self, method, receiver), receiver, list);
    va_end(list);
    return result;
}

handle call_constructor(struct thread *self, const char *class_name, const char *descriptor, ...)
{
    struct shape *shape = find_class(self, class_name);
    struct method *constructor = find_method(self, shape, "<init>", descriptor);
    handle object = constructor && class_initialise(self, shape) ? object_new(self, shape) : NULL;
    va_list list;
    va_start(list, descriptor);
    call_with_list(self, object ? constructor : NULL, object, list);
    va_end(list);
    return thread_failed(self) ? NULL : object;
}
