/* jdk.internal.reflect.ConstantPool, through which annotations are read. The token of a pool is its class's mirror. */
#include "vm/jdk/internal.h"
#include "vm/link/resolve.h"

#define TAG(name) (1U << CONSTANT_##name)
#define METHOD_TAGS (TAG(METHOD) | TAG(INTERFACE_METHOD))
#define MEMBER_TAGS (TAG(FIELD) | METHOD_TAGS)

static handle get_pool(struct thread *self, handle mirror)
{
    handle pool = mirror_shape(self, mirror)->file ? boot_object_new(self, "jdk/internal/reflect/ConstantPool") : NULL;
    if (pool)
        named_set(self, pool, "constantPoolOop", mirror);
    return pool;
}

static const struct classfile *file_of(struct thread *self, handle token)
{
    return mirror_shape(self, token)->file;
}

/* `tags` has a bit for each tag that will do. */
static const union constant *checked(struct thread *self, handle token, jint index, unsigned tags)
{
    const struct classfile *file = file_of(self, token);
    if (index <= 0 || index >= file->constant_count)
        return throw_new(self, ILLEGAL_ARGUMENT, "Constant pool index out of bounds");
    if (!(tags >> file->tags[index] & 1))
        return throw_new(self, ILLEGAL_ARGUMENT, "Wrong type at constant pool index");
    return &file->constants[index];
}

static jint get_size(struct thread *self, handle token)
{
    return file_of(self, token)->constant_count;
}

static jbyte get_tag(struct thread *self, handle token, jint index)
{
    return (jbyte)(checked(self, token, index, ~0U) ? file_of(self, token)->tags[index] : 0);
}

static jvalue number(struct thread *self, handle token, jint index, unsigned tag)
{
    const union constant *constant = checked(self, token, index, tag);
    return (jvalue){ .j = constant ? (jlong)constant->bits : 0 };
}

static jint get_int(struct thread *self, handle token, jint index)
{
    return number(self, token, index, TAG(INTEGER)).i;
}

static jlong get_long(struct thread *self, handle token, jint index)
{
    return number(self, token, index, TAG(LONG)).j;
}

static jfloat get_float(struct thread *self, handle token, jint index)
{
    return number(self, token, index, TAG(FLOAT)).f;
}

static jdouble get_double(struct thread *self, handle token, jint index)
{
    return number(self, token, index, TAG(DOUBLE)).d;
}

static handle get_string(struct thread *self, handle token, jint index)
{
    const union constant *constant = checked(self, token, index, TAG(STRING));
    return constant ? string_interned(self, constant->text) : NULL;
}

static handle get_utf8(struct thread *self, handle token, jint index)
{
    const union constant *constant = checked(self, token, index, TAG(UTF8));
    return constant ? string_new(self, constant->text) : NULL;
}

static struct shape *class_at(struct thread *self, handle token, jint index, bool may_load)
{
    const union constant *constant = checked(self, token, index, TAG(CLASS));
    struct shape *from = mirror_shape(self, token);
    if (!constant)
        return NULL;
    return may_load ? resolve_class(self, from, (unsigned)index)
                    : loader_find_loaded(self, class_loader(self, from), constant->text);
}

static handle member_at(struct thread *self, handle token, jint index, unsigned tags, bool may_load)
{
    const union constant *constant = checked(self, token, index, tags);
    struct shape *owner = constant ? class_at(self, token, constant->first, may_load) : NULL;
    if (!owner)
        return NULL;
    const char *name = constant_member_name(file_of(self, token), (unsigned)index);
    const char *descriptor = constant_member_descriptor(file_of(self, token), (unsigned)index);
    struct field *field = tags == TAG(FIELD) ? shape_lookup_field(owner, name, descriptor) : NULL;
    struct method *method = tags == TAG(FIELD) ? NULL : shape_lookup_method(owner, name, descriptor);
    if (!field && !method)
        return throw_new(self, "java/lang/RuntimeException", "Unable to look up %s in target class", name);
    return field ? reflect_field(self, field) : reflect_method(self, method);
}

static handle get_class(struct thread *self, handle token, jint index)
{
    return optional_mirror(self, class_at(self, token, index, true));
}

static handle get_loaded_class(struct thread *self, handle token, jint index)
{
    return optional_mirror(self, class_at(self, token, index, false));
}

static handle get_method(struct thread *self, handle token, jint index)
{
    return member_at(self, token, index, METHOD_TAGS, true);
}

static handle get_loaded_method(struct thread *self, handle token, jint index)
{
    return member_at(self, token, index, METHOD_TAGS, false);
}

static handle get_field(struct thread *self, handle token, jint index)
{
    return member_at(self, token, index, TAG(FIELD), true);
}

static handle get_loaded_field(struct thread *self, handle token, jint index)
{
    return member_at(self, token, index, TAG(FIELD), false);
}

static jint get_class_index(struct thread *self, handle token, jint index)
{
    const union constant *constant = checked(self, token, index, MEMBER_TAGS);
    return constant ? constant->first : 0;
}

static jint get_name_and_type_index(struct thread *self, handle token, jint index)
{
    const union constant *constant = checked(self, token, index, MEMBER_TAGS | TAG(INVOKE_DYNAMIC));
    return constant ? constant->second : 0;
}

static handle get_member_texts(struct thread *self, handle token, jint index)
{
    const struct classfile *file = file_of(self, token);
    if (!checked(self, token, index, MEMBER_TAGS))
        return NULL;
    const char *texts[] = { constant_member_class(file, (unsigned)index), constant_member_name(file, (unsigned)index),
                            constant_member_descriptor(file, (unsigned)index) };
    return string_array(self, texts, COUNT_OF(texts));
}

static handle get_name_and_type_texts(struct thread *self, handle token, jint index)
{
    const union constant *constants = file_of(self, token)->constants;
    const union constant *pair = checked(self, token, index, TAG(NAME_AND_TYPE));
    return pair ? string_array(self, (const char *[]){ constants[pair->first].text, constants[pair->second].text }, 2)
                : NULL;
}

const struct binding constant_pool_bindings[] = {
    BIND_CLASS("java/lang/Class"),
    BIND("getConstantPool", get_pool),
    BIND_CLASS_AS("jdk/internal/reflect/ConstantPool", BINDING_NO_RECEIVER),
    BIND("getSize0", get_size),
    BIND("getTagAt0", get_tag),
    BIND("getIntAt0", get_int),
    BIND("getLongAt0", get_long),
    BIND("getFloatAt0", get_float),
    BIND("getDoubleAt0", get_double),
    BIND("getStringAt0", get_string),
    BIND("getUTF8At0", get_utf8),
    BIND("getClassAt0", get_class),
    BIND("getClassAtIfLoaded0", get_loaded_class),
    BIND("getMethodAt0", get_method),
    BIND("getMethodAtIfLoaded0", get_loaded_method),
    BIND("getFieldAt0", get_field),
    BIND("getFieldAtIfLoaded0", get_loaded_field),
    BIND("getClassRefIndexAt0", get_class_index),
    BIND("getNameAndTypeRefIndexAt0", get_name_and_type_index),
    BIND("getMemberRefInfoAt0", get_member_texts),
    BIND("getNameAndTypeRefInfoAt0", get_name_and_type_texts),
    BIND_END,
};
