/* Finding the function behind a native method: a binding, or a symbol with its JNI name. */
#include "vm/jdk/internal.h"

#include <ctype.h>
#include <stdio.h>

enum layer { LAYER_OWN, LAYER_ADDED };

/* From (layer, ordinal, class name) to a class's row. It does not change once classes are being loaded. */
static struct table binding_table;

static const struct binding *class_row(enum layer layer, uint32_t ordinal, const char *class_name)
{
    return (const struct binding *)table_get(&binding_table, (struct table_key){ layer, ordinal, class_name });
}

static bool add_rows(enum layer layer, const struct binding *row)
{
    for (; row->name; row++) {
        if (row->function)
            continue;
        uint32_t ordinal = 0;
        while (class_row(layer, ordinal, row->name))
            ordinal++;
        if (!table_put(&binding_table, (struct table_key){ layer, ordinal, row->name }, (uintptr_t)row))
            return false;
    }
    return true;
}

#define AS_ELEMENT(topic) topic##_bindings,

bool bindings_start(void)
{
    const struct binding *const lists[] = { BINDING_LISTS(AS_ELEMENT) };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (!add_rows(LAYER_OWN, lists[i]))
            return false;
    return true;
}

bool jdk_add_bindings(const struct binding *rows)
{
    return add_rows(LAYER_ADDED, rows);
}

struct match {
    const struct binding *row;
    enum binding_mode mode;
};

static struct match find_row(enum layer layer, const char *class_name, const char *name, const char *descriptor,
                             bool is_native)
{
    const struct binding *head;
    for (uint32_t ordinal = 0; (head = class_row(layer, ordinal, class_name)); ordinal++)
        for (const struct binding *row = head + 1; row->function; row++)
            if ((strcmp(row->name, name) == 0 || *row->name == *BINDING_ANY_NATIVE) &&
                (row->descriptor ? !strcmp(row->descriptor, descriptor) : is_native))
                return (struct match){ row, head->mode };
    return (struct match){ 0 };
}

bool jdk_binds_class(const char *class_name)
{
    return class_row(LAYER_OWN, 0, class_name) || class_row(LAYER_ADDED, 0, class_name);
}

bool jdk_binds_method(const char *class_name, const char *name, const char *descriptor)
{
    return find_row(LAYER_OWN, class_name, name, descriptor, false).row ||
           find_row(LAYER_ADDED, class_name, name, descriptor, false).row;
}

/* Escapes a name as the JNI specification's "Resolving Native Method Names" says. */
static char *mangle(char *out, const char *text, const char *end)
{
    const uint8_t *at = (const uint8_t *)text;
    while (at < (const uint8_t *)end) {
        unsigned unit = *at++;
        if (unit >= 0xe0) {
            unit = (unit & 0xf) << 12 | (at[0] & 0x3fU) << 6 | (at[1] & 0x3fU);
            at += 2;
        } else if (unit >= 0x80) {
            unit = (unit & 0x1f) << 6 | (*at++ & 0x3fU);
        }
        if (unit < 0x80 && isalnum((int)unit))
            *out++ = (char)unit;
        else if (unit == '/')
            *out++ = '_';
        else if (unit == '_' || unit == ';' || unit == '[')
            out += sprintf(out, "_%d", unit == '_' ? 1 : unit == ';' ? 2 : 3);
        else
            out += sprintf(out, "_0%04x", unit);
    }
    *out = '\0';
    return out;
}

static char *jni_name(const struct method *method, bool is_long)
{
    const char *holder = method->holder->name, *name = method_name(method), *type = method_descriptor(method);
    char *symbol = malloc(6 * (strlen(holder) + strlen(name) + strlen(type)) + sizeof "Java____");
    if (!symbol)
        return NULL;
    char *end = mangle(stpcpy(symbol, "Java_"), holder, holder + strlen(holder));
    end = mangle(stpcpy(end, "_"), name, name + strlen(name));
    if (is_long)
        mangle(stpcpy(end, "__"), type + 1, descriptor_result(type) - 1);
    return symbol;
}

static void *find_in_base_libraries(const struct method *method)
{
    void *function = NULL;
    for (int is_long = 0; is_long <= 1 && !function && method->holder->flags & SHAPE_BOOT; is_long++) {
        AUTO_FREE char *symbol = jni_name(method, is_long);
        function = symbol ? libraries_find(symbol) : NULL;
    }
    return function;
}

struct native_target binding_find(const struct method *method)
{
    if (!(method->holder->flags & SHAPE_TRUSTED))
        return (struct native_target){ 0 };
    const char *holder = method->holder->name, *name = method_name(method), *type = method_descriptor(method);
    bool is_native = method->info->member.access & ACC_NATIVE;
    struct match own = find_row(LAYER_OWN, holder, name, type, is_native);
    struct match added = find_row(LAYER_ADDED, holder, name, type, is_native);
    struct match match = added.row ? added : own;
    if (!match.row)
        return (struct native_target){ 0 };
    if (match.row->original)
        *match.row->original = added.row && own.row ? own.row->function : find_in_base_libraries(method);
    return (struct native_target){ match.row->function, match.mode };
}

void *binding_find_jni(struct thread *self, struct method *method)
{
    void *function = find_in_base_libraries(method);
    for (int is_long = 0; is_long <= 1 && !function; is_long++) {
        HANDLE_SCOPE(self);
        AUTO_FREE char *symbol = jni_name(method, is_long);
        if (!symbol)
            return throw_out_of_memory(self, "native method name");
        handle entry = optional_string(self, symbol), name = optional_string(self, method_name(method));
        function = (void *)call_static_named(self, "java/lang/ClassLoader", "findNative", NULL,
                                             class_loader(self, method->holder), class_mirror(self, method->holder),
                                             entry, name)
                       .j;
        if (thread_failed(self))
            return NULL;
    }
    if (function)
        return function;
    return throw_new(self, "java/lang/UnsatisfiedLinkError", "%s", describe_method(method).text);
}

uint64_t native_nothing(void)
{
    return 0;
}

bool native_true(void)
{
    return true;
}

void native_unsupported(struct thread *self)
{
    struct stack_walk walk = stack_walk(self);
    stack_walk_next(&walk);
    throw_new(self, UNSUPPORTED, "Sunda does not support %s", describe_method(walk.method).text);
}
