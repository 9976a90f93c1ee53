/* JNI's local, global and weak references.
 *
 * The JDK's libraries keep global references in C statics, which all isolates share. So a global reference to what
 * every isolate has is a process-wide constant, told from the address of a place by its low bits. */
#include "vm/heap/roots.h"
#include "vm/jdk/jni_entry.h"

enum reference_tag {
    TAG_PLACE,
    TAG_BOOT_CLASS, /* a shape */
    TAG_CHARSET,    /* the name of one of the JDK's charsets: libjava keeps the one for file names */
    TAG_MASK = 3,
};

/* From a name to its copy. There are few, and none is freed. */
static struct {
    pthread_mutex_t lock;
    struct table table;
} charset_names = { .lock = PTHREAD_MUTEX_INITIALIZER };

handle jni_local(struct thread *self, jobject reference)
{
    uintptr_t bits = (uintptr_t)reference;
    void *pointer = (void *)(bits & ~(uintptr_t)TAG_MASK);
    switch (bits & TAG_MASK) {
    case TAG_PLACE:
        return handle_new(self, deref(reference));
    case TAG_BOOT_CLASS:
        if (!class_mirror_ref(self->base, pointer) && (thread_failed(self) || !class_adopt_boot(self, pointer)))
            return NULL;
        return class_mirror(self, pointer);
    default:
        return call_static_named(self, "java/nio/charset/Charset", "forName",
                                 "(Ljava/lang/String;)Ljava/nio/charset/Charset;", optional_string(self, pointer))
            .l;
    }
}

jclass jni_boot_class(const struct shape *shape)
{
    return (jclass)((uintptr_t)shape | TAG_BOOT_CLASS);
}

struct shape *jni_shape(struct thread *self, jclass reference)
{
    handle mirror = jni_local(self, reference);
    if (mirror)
        return mirror_shape(self, mirror);
    return thread_failed(self) ? NULL : throw_null_pointer(self);
}

static bool ensure_room(struct thread *self, jint count)
{
    return self->handles_end - self->next_handle - SPARE_HANDLES >= count ||
           throw_out_of_memory(self, "too many JNI local references");
}

jobject jni_result(struct jni_entry *entry, handle object)
{
    struct thread *self = entry->thread;
    ref value = deref(object);
    self->next_handle = entry->mark;
    if (!value || !ensure_room(self, 1))
        return NULL;
    handle result = handle_new(self, value);
    entry->mark = self->next_handle;
    return result;
}

static bool is_local(const struct thread *self, jobject reference)
{
    return !((uintptr_t)reference & TAG_MASK) && (ref *)reference >= self->handles &&
           (ref *)reference < self->next_handle;
}

static jobject new_local(JNIEnv *env, jobject reference)
{
    JNI_ENTRY(env);
    return jni_result(&entry, jni_local(self, reference));
}

static void delete_local(JNIEnv *env, jobject reference)
{
    JNI_ENTRY(env);
    if (!is_local(self, reference))
        return;
    *(ref *)reference = 0;
    while (entry.mark > self->handles && !entry.mark[-1])
        entry.mark--;
}

static jint ensure_local_capacity(JNIEnv *env, jint count)
{
    JNI_ENTRY(env);
    return count >= 0 && ensure_room(self, count) ? JNI_OK : JNI_ERR;
}

/* A local frame starts with a handle to the SLOT_DEATH object, which foreign code is never shown. */
static jint push_local_frame(JNIEnv *env, jint count)
{
    JNI_ENTRY(env);
    return count >= 0 && ensure_room(self, count) && jni_result(&entry, slot_get(self, SLOT_DEATH)) ? JNI_OK : JNI_ERR;
}

static jobject pop_local_frame(JNIEnv *env, jobject kept)
{
    JNI_ENTRY(env);
    handle result = jni_local(self, kept);
    for (ref *place = entry.mark; place-- > self->handles;) {
        if (*place == *slot_address(self->base, SLOT_DEATH)) {
            entry.mark = place;
            break;
        }
    }
    return jni_result(&entry, result);
}

static const char *lasting_charset_name(struct thread *self, handle charset)
{
    char *name = string_text(self, named_get(self, charset, "name"));
    if (!name)
        return NULL;
    struct table_key key = { .name = name };
    pthread_mutex_lock(&charset_names.lock);
    char *lasting = (char *)table_get(&charset_names.table, key);
    if (!lasting && table_put(&charset_names.table, key, (uintptr_t)name))
        lasting = name;
    pthread_mutex_unlock(&charset_names.lock);
    if (lasting != name)
        free(name);
    return lasting;
}

static bool is_jdk_charset(const struct shape *shape)
{
    return shape->flags & SHAPE_BOOT && shape->depth >= 2 &&
           strcmp(shape->display[1]->name, "java/nio/charset/Charset") == 0;
}

static jobject new_place(struct thread *self, handle object, enum root_strength strength)
{
    if (!object)
        return NULL;
    ref *place = roots_new_global(self, deref(object), strength);
    return place ? (jobject)place : throw_out_of_memory(self, "JNI global reference");
}

static jobject new_global(JNIEnv *env, jobject reference)
{
    JNI_ENTRY(env);
    handle object = jni_local(self, reference);
    if (!object)
        return NULL;
    const struct shape *shape = shape_of(self, object);
    if (shape == known.Class && mirror_shape(self, object)->flags & SHAPE_BOOT)
        return jni_boot_class(mirror_shape(self, object));
    const char *name = is_jdk_charset(shape) ? lasting_charset_name(self, object) : NULL;
    if (name)
        return (jobject)((uintptr_t)name | TAG_CHARSET);
    return new_place(self, object, ROOT_STRONG);
}

static jweak new_weak_global(JNIEnv *env, jobject reference)
{
    JNI_ENTRY(env);
    roots_note_weak_handle(self->isolate);
    return new_place(self, jni_local(self, reference), ROOT_WEAK);
}

static void delete_global(JNIEnv *env, jobject reference)
{
    JNI_ENTRY(env);
    enum root_strength strength;
    if (reference && !((uintptr_t)reference & TAG_MASK) && roots_global_strength(self, (ref *)reference, &strength))
        roots_delete_global(self->isolate, (ref *)reference);
}

static jobjectRefType reference_type(JNIEnv *env, jobject reference)
{
    JNI_ENTRY(env);
    enum root_strength strength;
    if (!reference)
        return JNIInvalidRefType;
    if ((uintptr_t)reference & TAG_MASK)
        return JNIGlobalRefType;
    if (roots_global_strength(self, (ref *)reference, &strength))
        return strength == ROOT_WEAK ? JNIWeakGlobalRefType : JNIGlobalRefType;
    return JNILocalRefType;
}

static jboolean is_same_object(JNIEnv *env, jobject first, jobject second)
{
    JNI_ENTRY(env);
    handle left = jni_local(self, first), right = jni_local(self, second);
    return deref(left) == deref(right);
}

void jni_add_references(struct JNINativeInterface_ *table)
{
    table->NewLocalRef = new_local;
    table->DeleteLocalRef = delete_local;
    table->EnsureLocalCapacity = ensure_local_capacity;
    table->PushLocalFrame = push_local_frame;
    table->PopLocalFrame = pop_local_frame;
    table->NewGlobalRef = new_global;
    table->NewWeakGlobalRef = new_weak_global;
    table->DeleteGlobalRef = table->DeleteWeakGlobalRef = delete_global;
    table->GetObjectRefType = reference_type;
    table->IsSameObject = is_same_object;
}
