/* Natives that set C statics, and leave them broken for every isolate if their own fails half way. Each runs until it
 * has once succeeded, and never again. */
#include "vm/jdk/jni_entry.h"

static struct {
    void (*init_interfaces)(JNIEnv *, jclass);
    _Atomic bool has_interfaces;
    jobjectArray (*read_properties)(JNIEnv *, jclass);
    char **_Atomic properties;
    _Atomic int32_t property_count;
} once;

static void init_interfaces(JNIEnv *env, jclass class)
{
    if (once.has_interfaces)
        return;
    once.init_interfaces(env, class);
    if (!(*env)->ExceptionCheck(env))
        once.has_interfaces = true;
}

static void keep_properties(JNIEnv *env, jobjectArray array)
{
    JNI_ENTRY(env);
    int32_t count = array_length(self, array);
    char **texts = calloc((size_t)count, sizeof *texts);
    for (int32_t i = 0; texts && i < count && !thread_failed(self); i++) {
        handle text = element_get(self, array, i);
        texts[i] = text ? string_text(self, text) : NULL;
    }
    once.property_count = count;
    once.properties = texts;
}

/* The original also sets the encoding of file names. The first isolate has the process to itself while it boots, and
 * the process ends if that fails. */
static jobjectArray platform_properties(JNIEnv *env, jclass class)
{
    if (!once.properties) {
        jobjectArray array = once.read_properties(env, class);
        if (array)
            keep_properties(env, array);
        return array;
    }
    JNI_ENTRY(env);
    return jni_result(&entry, string_array(self, (const char *const *)once.properties, (size_t)once.property_count));
}

const struct binding once_bindings[] = {
    BIND_CLASS_AS("java/net/NetworkInterface", BINDING_JNI),
    BIND_AROUND("init", init_interfaces, &once.init_interfaces),
    BIND_CLASS_AS("jdk/internal/util/SystemProps$Raw", BINDING_JNI),
    BIND_AROUND("platformProperties", platform_properties, &once.read_properties),
    BIND_END,
};
