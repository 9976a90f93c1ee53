/* JNI's fields and calls. An ID is a struct field or struct method, so a boot class's are good in every isolate;
 * its class is therefore loaded and initialised where an ID is used, not only where it is made. */
#include "vm/jdk/jni_entry.h"
#include "vm/jit/jit.h"

static bool holder_is_ready(struct thread *self, struct shape *holder)
{
    if (likely(class_state(self->base, holder) == CLASS_INITIALISED))
        return true;
    if (thread_failed(self) || (!class_mirror_ref(self->base, holder) && !class_adopt_boot(self, holder)))
        return false;
    return class_initialise(self, holder);
}

/* The JDK stores IDs in C statics before it checks them. So an isolate that is dying or out of memory still gets a boot
 * class's, with its exception pending, and never writes NULL over what its neighbours use. */
static struct shape *initialised_shape(struct thread *self, jclass class)
{
    struct shape *shape = jni_shape(self, class);
    return shape && (!shape->file || holder_is_ready(self, shape) || shape->flags & SHAPE_BOOT) ? shape : NULL;
}

static jfieldID find_field(JNIEnv *env, jclass class, const char *name, const char *descriptor, unsigned staticness)
{
    JNI_ENTRY(env);
    struct shape *shape = initialised_shape(self, class);
    if (!shape)
        return NULL;
    struct field *field = shape_lookup_field(shape, name, descriptor);
    if (field && (field->access & ACC_STATIC) == staticness)
        return (jfieldID)field;
    return throw_new(self, "java/lang/NoSuchFieldError", "%s", name);
}

static jmethodID find_method(JNIEnv *env, jclass class, const char *name, const char *descriptor, unsigned staticness)
{
    JNI_ENTRY(env);
    struct shape *shape = initialised_shape(self, class);
    if (!shape)
        return NULL;
    struct method *method = (name[0] == '<' ? shape_declared_method : shape_lookup_method)(shape, name, descriptor);
    if (method && (method->access & ACC_STATIC) == staticness)
        return (jmethodID)method;
    return throw_new(self, "java/lang/NoSuchMethodError", "%s", name);
}

static jfieldID get_field_id(JNIEnv *env, jclass class, const char *name, const char *descriptor)
{
    return find_field(env, class, name, descriptor, 0);
}

static jfieldID get_static_field_id(JNIEnv *env, jclass class, const char *name, const char *descriptor)
{
    return find_field(env, class, name, descriptor, ACC_STATIC);
}

static jmethodID get_method_id(JNIEnv *env, jclass class, const char *name, const char *descriptor)
{
    return find_method(env, class, name, descriptor, 0);
}

static jmethodID get_static_method_id(JNIEnv *env, jclass class, const char *name, const char *descriptor)
{
    return find_method(env, class, name, descriptor, ACC_STATIC);
}

/* The object that holds the field: a static's is its class's mirror. */
static handle field_base(struct thread *self, jobject object, const struct field *field)
{
    if (field->access & ACC_STATIC)
        return holder_is_ready(self, field->holder) ? class_mirror(self, field->holder) : NULL;
    handle base = jni_local(self, object);
    return base || thread_failed(self) ? base : throw_null_pointer(self);
}

static handle base_to_write(struct thread *self, jobject object, const struct field *field)
{
    handle base = field_base(self, object, field);
    return !base || jit_final_may_change(self->isolate, field) ? base : throw_out_of_memory(self, "Metaspace");
}

#define DEFINE_FIELD_ACCESS(Name, type, member, letter)                                                         \
    static type get_##Name##_field(JNIEnv *env, jobject object, jfieldID id)                                    \
    {                                                                                                           \
        JNI_ENTRY(env);                                                                                         \
        const struct field *field = (const struct field *)id;                                                   \
        handle base = field_base(self, object, field);                                                          \
        return base ? FIELD(self, base, field->offset, volatile type) : 0;                                      \
    }                                                                                                           \
    static void set_##Name##_field(JNIEnv *env, jobject object, jfieldID id, type value)                        \
    {                                                                                                           \
        JNI_ENTRY(env);                                                                                         \
        const struct field *field = (const struct field *)id;                                                   \
        handle base = base_to_write(self, object, field);                                                       \
        if (base)                                                                                               \
            FIELD(self, base, field->offset, volatile type) = (letter) == 'Z' ? (type)((int)value & 1) : value; \
    }
JNI_PRIMITIVES(DEFINE_FIELD_ACCESS)

static jobject get_Object_field(JNIEnv *env, jobject object, jfieldID id)
{
    JNI_ENTRY(env);
    const struct field *field = (const struct field *)id;
    handle base = field_base(self, object, field);
    return base ? jni_result(&entry, field_get(self, base, field->offset)) : NULL;
}

static void set_Object_field(JNIEnv *env, jobject object, jfieldID id, jobject value)
{
    JNI_ENTRY(env);
    const struct field *field = (const struct field *)id;
    handle base = base_to_write(self, object, field), local = jni_local(self, value);
    if (base)
        field_set(self, base, field->offset, local);
}

enum call_style { CALL_VIRTUAL, CALL_EXACT, CALL_NEW };

/* `target` is the receiver, or the class for a static method or CALL_NEW. */
static jvalue call_array(JNIEnv *env, enum call_style style, jobject target, jmethodID id, const jvalue *given)
{
    JNI_ENTRY(env);
    struct method *method = (struct method *)id;
    jvalue arguments[MAX_ARGUMENT_SLOTS], result = { .j = 0 };
    size_t count = 0;
    for (const char *type = method_descriptor(method) + 1; *type != ')'; type = descriptor_skip(type), count++)
        arguments[count] =
            descriptor_is_reference(*type) ? (jvalue){ .l = jni_local(self, given[count].l) } : given[count];

    handle receiver = NULL;
    if (method->access & ACC_STATIC) {
        if (!holder_is_ready(self, method->holder))
            return result;
    } else {
        struct shape *shape = style == CALL_NEW ? jni_shape(self, target) : NULL;
        receiver = shape ? instance_allocate(self, shape) : jni_local(self, target);
        if (!receiver && !thread_failed(self))
            throw_null_pointer(self);
        if (thread_failed(self))
            return result;
        if (style == CALL_VIRTUAL && !(method = shape_select_method(shape_of(self, receiver), method))) {
            throw_new(self, "java/lang/IncompatibleClassChangeError", "the receiver lacks the method's interface");
            return result;
        }
    }
    result = call_method_array(self, method, receiver, arguments);
    if (style == CALL_NEW || method->result_type == 'L')
        result.l = thread_failed(self) ? NULL : jni_result(&entry, style == CALL_NEW ? receiver : result.l);
    return result;
}

static jvalue call_list(JNIEnv *env, enum call_style style, jobject target, jmethodID id, va_list list)
{
    jvalue arguments[MAX_ARGUMENT_SLOTS];
    call_read_arguments((struct method *)id, list, arguments);
    return call_array(env, style, target, id, arguments);
}

/* The three forms of a call. `take` turns `result` into what it returns; the rest is any parameter before the ID. */
#define DEFINE_CALL_FORMS(name, type, take, style, ...)                                                         \
    static type name##_array(JNIEnv *env, jobject target, ##__VA_ARGS__, jmethodID id, const jvalue *arguments) \
    {                                                                                                           \
        jvalue result = call_array(env, style, target, id, arguments);                                          \
        take;                                                                                                   \
    }                                                                                                           \
    static type name##_list(JNIEnv *env, jobject target, ##__VA_ARGS__, jmethodID id, va_list list)             \
    {                                                                                                           \
        jvalue result = call_list(env, style, target, id, list);                                                \
        take;                                                                                                   \
    }                                                                                                           \
    static type name(JNIEnv *env, jobject target, ##__VA_ARGS__, jmethodID id, ...)                             \
    {                                                                                                           \
        va_list list;                                                                                           \
        va_start(list, id);                                                                                     \
        jvalue result = call_list(env, style, target, id, list);                                                \
        va_end(list);                                                                                           \
        take;                                                                                                   \
    }
#define DEFINE_CALLS_TAKING(Name, type, take)                \
    DEFINE_CALL_FORMS(call_##Name, type, take, CALL_VIRTUAL) \
    DEFINE_CALL_FORMS(call_exact_##Name, type, take, CALL_EXACT, jclass class UNUSED)
#define DEFINE_CALLS(Name, type, member, letter) DEFINE_CALLS_TAKING(Name, type, return result.member)
JNI_PRIMITIVES(DEFINE_CALLS)
DEFINE_CALLS_TAKING(Object, jobject, return result.l)
DEFINE_CALLS_TAKING(Void, void, (void)result)
DEFINE_CALL_FORMS(new_object, jobject, return result.l, CALL_NEW)

static jfieldID from_reflected_field(JNIEnv *env, jobject field)
{
    JNI_ENTRY(env);
    return (jfieldID)reflected_field(self, jni_local(self, field));
}

static jmethodID from_reflected_method(JNIEnv *env, jobject method)
{
    JNI_ENTRY(env);
    return (jmethodID)reflected_method(self, jni_local(self, method));
}

static jobject to_reflected_field(JNIEnv *env, jclass class, jfieldID id, jboolean is_static UNUSED)
{
    JNI_ENTRY(env);
    return jni_shape(self, class) ? jni_result(&entry, reflect_field(self, (struct field *)id)) : NULL;
}

static jobject to_reflected_method(JNIEnv *env, jclass class, jmethodID id, jboolean is_static UNUSED)
{
    JNI_ENTRY(env);
    return jni_shape(self, class) ? jni_result(&entry, reflect_method(self, (struct method *)id)) : NULL;
}

static jint register_natives(JNIEnv *env, jclass class, const JNINativeMethod *natives, jint count)
{
    JNI_ENTRY(env);
    struct shape *shape = jni_shape(self, class);
    for (jint i = 0; shape && i < count; i++) {
        struct method *method = shape_lookup_method(shape, natives[i].name, natives[i].signature);
        if (!method || method->kind != METHOD_NATIVE)
            shape = throw_new(self, "java/lang/NoSuchMethodError", "Method %s.%s%s is missing, or is not native",
                              shape->name, natives[i].name, natives[i].signature);
        else if (!native_register(self, method, natives[i].fnPtr))
            shape = NULL;
    }
    return shape ? JNI_OK : JNI_ERR;
}

static jint unregister_natives(JNIEnv *env, jclass class)
{
    JNI_ENTRY(env);
    struct shape *shape = jni_shape(self, class);
    for (uint32_t i = 0; shape && i < shape->method_count; i++)
        if (shape->methods[i].kind == METHOD_NATIVE && !native_register(self, &shape->methods[i], NULL))
            shape = NULL;
    return shape ? JNI_OK : JNI_ERR;
}

#define ADD_FORMS(Entry, name)     \
    table->Entry = name;           \
    table->Entry##V = name##_list; \
    table->Entry##A = name##_array;
#define ADD_CALLS(Name)                              \
    ADD_FORMS(Call##Name##Method, call_##Name)       \
    ADD_FORMS(CallStatic##Name##Method, call_##Name) \
    ADD_FORMS(CallNonvirtual##Name##Method, call_exact_##Name)
#define ADD_TYPE(Name, ...)                                                       \
    ADD_CALLS(Name)                                                               \
    table->Get##Name##Field = table->GetStatic##Name##Field = get_##Name##_field; \
    table->Set##Name##Field = table->SetStatic##Name##Field = set_##Name##_field;

void jni_add_members(struct JNINativeInterface_ *table)
{
    JNI_PRIMITIVES(ADD_TYPE)
    ADD_TYPE(Object)
    ADD_CALLS(Void)
    ADD_FORMS(NewObject, new_object)
    table->GetFieldID = get_field_id;
    table->GetStaticFieldID = get_static_field_id;
    table->GetMethodID = get_method_id;
    table->GetStaticMethodID = get_static_method_id;
    table->FromReflectedField = from_reflected_field;
    table->FromReflectedMethod = from_reflected_method;
    table->ToReflectedField = to_reflected_field;
    table->ToReflectedMethod = to_reflected_method;
    table->RegisterNatives = register_natives;
    table->UnregisterNatives = unregister_natives;
}
