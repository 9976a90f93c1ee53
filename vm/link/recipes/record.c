/* The recipe for ObjectMethods.bootstrap: a record's equals, hashCode and toString. */
#include "vm/link/recipes/recipes.h"
#include "vm/link/resolve.h"
#include "vm/runtime/objects.h"

#include <stdio.h>

#define OBJECT "Ljava/lang/Object;"
#define BUILDER "java/lang/StringBuilder"

enum { FIRST_GETTER = 2 };

struct record {
    struct recipe_site *site;
    struct class_writer writer;
    uint16_t class; /* the record's constant */
    unsigned count;
    const struct field *fields[MAX_PARAMETER_SLOTS];
};

static void write_component(struct record *record, unsigned local, const struct field *field)
{
    struct class_writer *writer = &record->writer;
    writer_load(writer, 'L', local);
    if (local)
        writer_op_with(writer, OP_checkcast, record->class);
    writer_op_with(writer, OP_getfield,
                   writer_member(writer, CONSTANT_FIELD, record->class, field->info->name, field->info->descriptor));
}

/* The last component comes first, as in the JDK. */
static void write_equals(struct record *record)
{
    struct class_writer *writer = &record->writer;
    struct writer_label same = { 0 }, different = { 0 };
    writer_load(writer, 'L', 0);
    writer_load(writer, 'L', 1);
    writer_jump(writer, OP_if_acmpeq, &same);
    writer_load(writer, 'L', 1);
    writer_op_with(writer, OP_instanceof, record->class);
    writer_jump(writer, OP_ifeq, &different);
    for (unsigned i = record->count; i-- > 0;) {
        char type = record->fields[i]->type;
        write_component(record, 0, record->fields[i]);
        write_component(record, 1, record->fields[i]);
        if (type == 'L')
            writer_call(writer, OP_invokestatic, "java/util/Objects", "equals", "(" OBJECT OBJECT ")Z");
        else if (type == 'F' || type == 'D')
            writer_call(writer, OP_invokestatic, box_shape(type)->name, "compare", type == 'F' ? "(FF)I" : "(DD)I");
        else if (type == 'J')
            writer_op(writer, OP_lcmp);
        writer_jump(writer, type == 'L' ? OP_ifeq : strchr("FDJ", type) ? OP_ifne : OP_if_icmpne, &different);
    }
    writer_place_label(writer, &same);
    writer_op(writer, OP_iconst_1);
    writer_return(writer, 'Z');
    writer_place_label(writer, &different);
    writer_op(writer, OP_iconst_0);
    writer_return(writer, 'Z');
}

static void write_hash(struct record *record)
{
    struct class_writer *writer = &record->writer;
    writer_op(writer, OP_iconst_0);
    for (unsigned i = 0; i < record->count; i++) {
        char type = record->fields[i]->type;
        writer_op_with(writer, OP_sipush, 31);
        writer_op(writer, OP_imul);
        write_component(record, 0, record->fields[i]);
        if (type == 'L')
            writer_call(writer, OP_invokestatic, "java/util/Objects", "hashCode", "(" OBJECT ")I");
        else
            writer_call(writer, OP_invokestatic, box_shape(type)->name, "hashCode", (char[]){ '(', type, ')', 'I', 0 });
        writer_op(writer, OP_iadd);
    }
    writer_return(writer, 'I');
}

static void write_append(struct class_writer *writer, char type)
{
    char descriptor[64], primitive[] = { (char)(strchr("BS", type) ? 'I' : type), 0 };
    snprintf(descriptor, sizeof descriptor, "(%s)L" BUILDER ";", type == 'L' ? OBJECT : primitive);
    writer_call(writer, OP_invokevirtual, BUILDER, "append", descriptor);
}

static void write_text(struct class_writer *writer, const char *before, const char *name, const char *after)
{
    AUTO_FREE char *text = format_text("%s%s%s", before, name, after);
    writer->has_failed |= !text;
    writer_op_with(writer, OP_ldc_w, writer_string(writer, text, text ? strlen(text) : 0));
    writer_call(writer, OP_invokevirtual, BUILDER, "append", "(Ljava/lang/String;)L" BUILDER ";");
}

static void write_description(struct record *record)
{
    struct class_writer *writer = &record->writer;
    writer_op_with(writer, OP_new, writer_class(writer, BUILDER));
    writer_op(writer, OP_dup);
    writer_op_with(writer, OP_ldc_w, record->class);
    writer_call(writer, OP_invokevirtual, "java/lang/Class", "getSimpleName", "()Ljava/lang/String;");
    writer_call(writer, OP_invokespecial, BUILDER, "<init>", "(Ljava/lang/String;)V");
    for (unsigned i = 0; i < record->count; i++) {
        write_text(writer, i ? ", " : "[", record->fields[i]->info->name, "=");
        write_component(record, 0, record->fields[i]);
        write_append(writer, record->fields[i]->type);
    }
    write_text(writer, record->count ? "" : "[", "", "]");
    writer_call(writer, OP_invokevirtual, BUILDER, "toString", "()Ljava/lang/String;");
    writer_return(writer, 'L');
}

static const struct record_method {
    const char *name, *after_receiver;
    void (*write)(struct record *record);
} record_methods[] = {
    { "equals", ";" OBJECT ")Z", write_equals },
    { "hashCode", ";)I", write_hash },
    { "toString", ";)Ljava/lang/String;", write_description },
};

static const struct record_method *find_method(const struct recipe_site *site)
{
    size_t length = strlen(site->holder->name);
    if (strncmp(site->descriptor, "(L", 2) != 0 || strncmp(site->descriptor + 2, site->holder->name, length) != 0)
        return NULL;
    for (const struct record_method *method = record_methods; method < record_methods + COUNT_OF(record_methods);
         method++)
        if (strcmp(method->name, site->name) == 0 && strcmp(method->after_receiver, site->descriptor + 2 + length) == 0)
            return method;
    return NULL;
}

/* Each getter must be of one of the holder's own fields, and `names` must list just those. */
static bool resolve_components(struct record *record, const char *names)
{
    struct recipe_site *site = record->site;
    const struct classfile *file = site->holder->file;
    for (unsigned i = 0; i < record->count; i++) {
        const union constant *getter = recipe_argument(site, FIRST_GETTER + i, CONSTANT_METHOD_HANDLE);
        if (!getter || getter->first != REF_GET_FIELD || file->constants[getter->second].first != file->this_class)
            return false;
        const char *name = constant_member_name(file, getter->second), *end = strchrnul(names, ';');
        const char *descriptor = constant_member_descriptor(file, getter->second);
        const struct field *field = record->fields[i] = shape_declared_field(site->holder, name, descriptor);
        if (!field || field->access & ACC_STATIC || strlen(name) != (size_t)(end - names) ||
            memcmp(name, names, end - names) != 0 || !resolve_type(site->self, site->holder, descriptor))
            return false;
        names = *end ? end + 1 : end;
    }
    return !*names;
}

struct method *recipe_for_record(struct recipe_site *site)
{
    const struct classfile *file = site->holder->file;
    const struct record_method *method = find_method(site);
    const union constant *names = recipe_argument(site, 1, CONSTANT_STRING);
    struct record record = { .site = site, .count = site->arguments->count - FIRST_GETTER };
    if (!method || !names || site->arguments->items[0] != file->this_class || record.count > COUNT_OF(record.fields) ||
        !resolve_components(&record, names->text))
        return NULL;
    recipe_begin_nestmate(site, &record.writer, "$$Record", NULL);
    record.class = writer_class(&record.writer, site->holder->name);
    method->write(&record);
    writer_add_method(&record.writer, ACC_PRIVATE | ACC_STATIC, RECIPE_ENTRY, site->descriptor, 4, 2);
    return recipe_entry(recipe_define(site, &record.writer, true));
}
