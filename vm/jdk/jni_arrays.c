/* JNI's arrays and strings. Objects move, so foreign code gets copies, except in a critical section. */
#include "vm/jdk/jni_entry.h"

static jsize get_length(JNIEnv *env, jarray array)
{
    JNI_ENTRY(env);
    return array_length(self, jni_local(self, array));
}

static jobjectArray new_object_array(JNIEnv *env, jsize length, jclass component, jobject initial)
{
    JNI_ENTRY(env);
    struct shape *shape = jni_shape(self, component);
    handle value = jni_local(self, initial);
    handle array = thread_failed(self) ? NULL : array_new(self, shape, length);
    for (jsize i = 0; array && value && i < length; i++)
        element_set(self, array, i, value);
    return jni_result(&entry, array);
}

static bool check_index(struct thread *self, handle array, jsize index)
{
    jsize length = array_length(self, array);
    return (uint32_t)index < (uint32_t)length ||
           throw_new(self, INDEX_OUT_OF_BOUNDS, "Index %d out of bounds for length %d", index, length);
}

static jobject get_element(JNIEnv *env, jobjectArray reference, jsize index)
{
    JNI_ENTRY(env);
    handle array = jni_local(self, reference);
    return check_index(self, array, index) ? jni_result(&entry, element_get(self, array, index)) : NULL;
}

static void set_element(JNIEnv *env, jobjectArray reference, jsize index, jobject value)
{
    JNI_ENTRY(env);
    handle array = jni_local(self, reference), element = jni_local(self, value);
    if (!check_index(self, array, index))
        return;
    if (element && !is_instance(self, element, shape_of(self, array)->component))
        throw_new(self, "java/lang/ArrayStoreException", "%s", shape_of(self, element)->name);
    else
        element_set(self, array, index, element);
}

static jarray new_primitive_array(JNIEnv *env, char type, jsize length)
{
    JNI_ENTRY(env);
    return thread_failed(self) ? NULL : jni_result(&entry, array_new(self, shape_primitive(type), length));
}

/* From the array to `to`, or from `from` to the array. */
static void copy_region(JNIEnv *env, jarray reference, jsize start, jsize count, void *to, const void *from)
{
    JNI_ENTRY(env);
    handle array = jni_local(self, reference);
    if (!array_check_range(self, array, start, count) || count == 0)
        return;
    unsigned shift = shape_of(self, array)->element_shift;
    char *data = (char *)array_data(self, array) + ((size_t)start << shift);
    if (to)
        memcpy(to, data, (size_t)count << shift);
    else if (from)
        memcpy(data, from, (size_t)count << shift);
}

static void *copy_new(struct thread *self, size_t bytes, jboolean *is_copy)
{
    if (is_copy)
        *is_copy = JNI_TRUE;
    void *copy = malloc(bytes + 1);
    return copy ? copy : throw_out_of_memory(self, "JNI copy");
}

static size_t data_bytes(struct thread *self, handle array)
{
    return (size_t)array_length(self, array) << shape_of(self, array)->element_shift;
}

static void *get_elements(JNIEnv *env, jarray reference, jboolean *is_copy)
{
    JNI_ENTRY(env);
    handle array = jni_local(self, reference);
    void *copy = copy_new(self, data_bytes(self, array), is_copy);
    return copy ? memcpy(copy, array_data(self, array), data_bytes(self, array)) : NULL;
}

static void release_elements(JNIEnv *env, jarray reference, void *copy, jint mode)
{
    JNI_ENTRY(env);
    handle array = jni_local(self, reference);
    if (mode != JNI_ABORT)
        memcpy(array_data(self, array), copy, data_bytes(self, array));
    if (mode != JNI_COMMIT)
        free(copy);
}

#define DEFINE_ARRAY_ACCESS(Name, type, member, letter)                                                     \
    static jarray new_##Name##_array(JNIEnv *env, jsize length)                                             \
    {                                                                                                       \
        return new_primitive_array(env, letter, length);                                                    \
    }                                                                                                       \
    static void get_##Name##_region(JNIEnv *env, jarray array, jsize start, jsize count, type to[])         \
    {                                                                                                       \
        copy_region(env, array, start, count, to, NULL);                                                    \
    }                                                                                                       \
    static void set_##Name##_region(JNIEnv *env, jarray array, jsize start, jsize count, const type from[]) \
    {                                                                                                       \
        copy_region(env, array, start, count, NULL, from);                                                  \
    }
JNI_PRIMITIVES(DEFINE_ARRAY_ACCESS)

/* The thread stays managed until the matching release, so nothing moves. The specification forbids it to block. */
static void *get_critical(JNIEnv *env, jarray reference, jboolean *is_copy)
{
    JNI_ENTRY(env);
    if (!self->jdk && !(self->jdk = calloc(1, sizeof *self->jdk)))
        return throw_out_of_memory(self, "JNI critical section");
    if (is_copy)
        *is_copy = JNI_FALSE;
    self->jdk->critical_depth++;
    entry.was_safe = false;
    return array_data(self, jni_local(self, reference));
}

static void release_critical(JNIEnv *env, jarray reference UNUSED, void *data UNUSED, jint mode UNUSED)
{
    struct thread *self = (struct thread *)(void *)env;
    if (--self->jdk->critical_depth == 0)
        thread_become_safe(self);
}

static jstring new_string(JNIEnv *env, const jchar *units, jsize count)
{
    JNI_ENTRY(env);
    return thread_failed(self) ? NULL : jni_result(&entry, string_from_utf16(self, units, (size_t)count));
}

static jstring new_string_utf8(JNIEnv *env, const char *text)
{
    JNI_ENTRY(env);
    return jni_result(&entry, optional_string(self, text));
}

static jsize get_string_length(JNIEnv *env, jstring string)
{
    JNI_ENTRY(env);
    return string_length(self, jni_local(self, string));
}

static jlong get_utf8_length_long(JNIEnv *env, jstring reference)
{
    JNI_ENTRY(env);
    handle string = jni_local(self, reference);
    return (jlong)string_get_utf8(self, string, 0, string_length(self, string), NULL);
}

static jsize get_utf8_length(JNIEnv *env, jstring string)
{
    jlong length = get_utf8_length_long(env, string);
    return (jsize)LESSER(length, INT32_MAX - 1);
}

static const jchar *get_units(JNIEnv *env, jstring reference, jboolean *is_copy)
{
    JNI_ENTRY(env);
    handle string = jni_local(self, reference);
    int32_t length = string_length(self, string);
    jchar *units = copy_new(self, ((size_t)length + 1) * sizeof *units, is_copy);
    if (units) {
        string_get_utf16(self, string, 0, length, units);
        units[length] = 0;
    }
    return units;
}

static void release_units(JNIEnv *env UNUSED, jstring string UNUSED, const jchar *units)
{
    free((void *)units);
}

static const char *get_utf8(JNIEnv *env, jstring reference, jboolean *is_copy)
{
    JNI_ENTRY(env);
    handle string = jni_local(self, reference);
    if (is_copy)
        *is_copy = JNI_TRUE;
    return string ? string_text(self, string) : NULL;
}

static void release_utf8(JNIEnv *env UNUSED, jstring string UNUSED, const char *text)
{
    free((void *)text);
}

static bool check_string_range(struct thread *self, handle string, jsize start, jsize count)
{
    return (start >= 0 && count >= 0 && start <= string_length(self, string) - count) ||
           throw_new(self, "java/lang/StringIndexOutOfBoundsException", NULL);
}

static void get_string_region(JNIEnv *env, jstring reference, jsize start, jsize count, jchar *units)
{
    JNI_ENTRY(env);
    handle string = jni_local(self, reference);
    if (check_string_range(self, string, start, count))
        string_get_utf16(self, string, start, count, units);
}

static void get_utf8_region(JNIEnv *env, jstring reference, jsize start, jsize count, char *text)
{
    JNI_ENTRY(env);
    handle string = jni_local(self, reference);
    if (check_string_range(self, string, start, count) && text)
        text[string_get_utf8(self, string, start, count, text)] = '\0';
}

#define ADD_ARRAY_ACCESS(Name, ...)                         \
    table->New##Name##Array = new_##Name##_array;           \
    table->Get##Name##ArrayRegion = get_##Name##_region;    \
    table->Set##Name##ArrayRegion = set_##Name##_region;    \
    table->Get##Name##ArrayElements = (void *)get_elements; \
    table->Release##Name##ArrayElements = (void *)release_elements;

void jni_add_arrays(struct JNINativeInterface_ *table)
{
    JNI_PRIMITIVES(ADD_ARRAY_ACCESS)
    table->GetArrayLength = get_length;
    table->NewObjectArray = new_object_array;
    table->GetObjectArrayElement = get_element;
    table->SetObjectArrayElement = set_element;
    table->GetPrimitiveArrayCritical = get_critical;
    table->ReleasePrimitiveArrayCritical = release_critical;
    table->NewString = new_string;
    table->NewStringUTF = new_string_utf8;
    table->GetStringLength = get_string_length;
    table->GetStringUTFLength = get_utf8_length;
    table->GetStringUTFLengthAsLong = get_utf8_length_long;
    table->GetStringChars = table->GetStringCritical = get_units;
    table->ReleaseStringChars = table->ReleaseStringCritical = release_units;
    table->GetStringUTFChars = get_utf8;
    table->ReleaseStringUTFChars = release_utf8;
    table->GetStringRegion = get_string_region;
    table->GetStringUTFRegion = get_utf8_region;
}
